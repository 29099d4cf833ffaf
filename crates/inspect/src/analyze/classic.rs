//! The gen/kill problems on variables, and what is built from their solutions.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use serde_json::json;
use sinopia_flow::{BitSet, Confluence, Direction, GenKill, Interference, Node};

use super::solving::{gen_kill, solve};
use super::{Analysis, FunctionReport, Request, sorted};
use crate::Error;
use crate::model::{Body, Effect};

fn names(body: &Body, variables: &BitSet) -> Vec<String> {
    sorted(variables.iter().map(|variable| body.variables[variable].name.clone()))
}

fn liveness_problem(body: &Body) -> Result<GenKill<Node>, Error> {
    let mut problem =
        gen_kill(body, Direction::Backward, Confluence::Union, body.variables.all.len())?;
    for point in body.points.all() {
        for (_, effect, variable) in body.effects(point).rev() {
            if effect.reads() {
                problem.generate(point, variable);
            } else if effect.overwrites() {
                problem.kill(point, variable);
            }
        }
    }
    Ok(problem)
}

pub(super) fn liveness(body: &Body, request: &Request) -> Result<FunctionReport, Error> {
    Ok(solve(body, request, &liveness_problem(body)?, |live| names(body, live))?.0)
}

pub(super) fn definite_init(body: &Body, request: &Request) -> Result<FunctionReport, Error> {
    let mut problem =
        gen_kill(body, Direction::Forward, Confluence::Intersection, body.variables.all.len())?;
    for point in body.points.all() {
        for (_, effect, variable) in body.effects(point) {
            match effect {
                Effect::Define | Effect::DefinePart => problem.generate(point, variable),
                Effect::Declare => problem.kill(point, variable),
                _ => {}
            }
        }
    }
    Ok(solve(body, request, &problem, |set| names(body, set))?.0)
}

/// Variables interfere if they are live together, or if one is set while the other is live.
pub(super) fn interference(body: &Body, request: &Request) -> Result<FunctionReport, Error> {
    let (mut report, live) =
        solve(body, request, &liveness_problem(body)?, |live| names(body, live))?;
    let count = body.variables.all.len();
    let mut scalars = BitSet::empty(count);
    (0..count)
        .filter(|&variable| body.variables[variable].scalar.is_some())
        .for_each(|variable| _ = scalars.insert(variable));
    let mut graph = Interference::new(count);
    for &point in body.order.reverse_postorder() {
        let mut together = live.on_exit(point).clone();
        together.intersect(&scalars);
        for (_, effect, variable) in
            body.effects(point).rev().filter(|effect| scalars.contains(effect.2))
        {
            if effect == Effect::Define {
                graph.add_edges(variable, &together);
            }
            if effect.reads() && together.insert(variable) {
                graph.add_edges(variable, &together);
            } else if effect.overwrites() {
                together.remove(variable);
            }
        }
    }
    // Namesakes in separate scopes are told apart as `i`, `i (2)` and so on.
    let mut seen = FxHashMap::<&str, usize>::default();
    let distinct = body.variables.all.iter().map(|variable| {
        match *seen.entry(&variable.name).and_modify(|count| *count += 1).or_insert(1) {
            1 => variable.name.clone(),
            nth => format!("{} ({nth})", variable.name),
        }
    });
    let (distinct, colours) = (Vec::from_iter(distinct), graph.colour());
    let mut edges: Vec<_> =
        graph.edges().map(|(a, b)| sorted([distinct[a].clone(), distinct[b].clone()])).collect();
    edges.sort();
    let colours: BTreeMap<_, _> =
        scalars.iter().map(|variable| (&distinct[variable], colours[variable])).collect();
    let registers = colours.values().max().map_or(0, |last| last + 1);
    report.summary.push(format!(
        "interfering: {}",
        edges.iter().map(|edge| edge.join("–")).collect::<Vec<_>>().join(", ")
    ));
    report.summary.push(format!("registers: {registers}"));
    for register in 0..registers {
        let sharing =
            colours.iter().filter(|entry| *entry.1 == register).map(|entry| entry.0.as_str());
        report.summary.push(format!("  r{register}: {}", sharing.collect::<Vec<_>>().join(", ")));
    }
    report.detail("edges", edges);
    report.detail("colors", colours);
    report.detail("registers", registers);
    Ok(report)
}

/// A variable and a line. The parameters get their values at line 0.
type Site = (usize, u32);

fn site_name(body: &Body, (variable, line): Site) -> String {
    let name = &body.variables[variable].name;
    if line == 0 { format!("{name}@entry") } else { format!("{name}@{line}") }
}

/// Reaching definitions, or the def-use chains that they give.
pub(super) fn definitions(body: &Body, request: &Request) -> Result<FunctionReport, Error> {
    let line = |point| body.points.line(point).unwrap_or(0);
    let written = |point| {
        body.effects(point)
            .filter(|effect| effect.1.writes())
            .map(move |effect| (effect.2, line(point)))
    };
    let sites = Vec::from_iter(body.points.all().flat_map(written).collect::<BTreeSet<Site>>());
    let place = |site: Site| sites.partition_point(|&other| other < site);
    let all_of = |variable: usize| place((variable, 0))..place((variable + 1, 0));
    let mut problem = gen_kill(body, Direction::Forward, Confluence::Union, sites.len())?;
    for point in body.points.all() {
        for (_, effect, variable) in body.effects(point) {
            if effect.overwrites() {
                all_of(variable).for_each(|site| problem.kill(point, site));
            }
            if effect.writes() {
                problem.generate(point, place((variable, line(point))));
            }
        }
    }
    let show = |sites: &mut dyn Iterator<Item = Site>| {
        let mut sites: Vec<_> = sites.collect();
        sites.sort_by_key(|&(variable, line)| (&body.variables[variable].name, line));
        sites.dedup();
        sites.into_iter().map(|site| site_name(body, site)).collect()
    };
    let (mut report, reaching) =
        solve(body, request, &problem, |set| show(&mut set.iter().map(|site| sites[site])))?;
    if request.analysis == Analysis::ReachingDefinitions {
        return Ok(report);
    }

    let mut uses = vec![BTreeSet::new(); sites.len()];
    for &point in body.order.reverse_postorder() {
        let mut here = reaching.on_entry(point).clone();
        for (_, effect, variable) in body.effects(point) {
            if effect.reads() {
                all_of(variable)
                    .filter(|&site| here.contains(site))
                    .for_each(|site| _ = uses[site].insert(line(point)));
            } else if effect.overwrites() {
                all_of(variable).for_each(|site| _ = here.remove(site));
            }
            if effect.writes() {
                here.insert(place((variable, line(point))));
            }
        }
    }
    // For each line, the definitions that it reads and the reads that it feeds.
    let mut links = FxHashMap::<u32, [Vec<Site>; 2]>::default();
    let mut chains = Vec::new();
    for (&site @ (variable, defined), uses) in sites.iter().zip(&uses) {
        for &used in uses {
            links.entry(used).or_default()[0].push(site);
            links.entry(defined).or_default()[1].push((variable, used));
        }
        let lines = uses.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
        report.summary.push(format!(
            "{} → {}",
            site_name(body, site),
            if uses.is_empty() { "no use" } else { &lines }
        ));
        chains.push(json!({ "variable": body.variables[variable].name, "definition": defined, "uses": uses }));
    }
    for facts in &mut report.points {
        [facts.before, facts.after] =
            links.remove(&facts.line).unwrap_or_default().map(|sites| show(&mut sites.into_iter()));
    }
    report.detail("chains", chains);
    Ok(report)
}
