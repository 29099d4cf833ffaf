//! The results of the analyses that follow calls, function by function.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use sinopia_flow::lattice::{Flat, Map};
use sinopia_flow::{EdgeFunction, Interprocedural, Lattice, Tabulation};
use sinopia_ir::{Type, Value};

use super::{Analysis, FunctionReport, LineFacts, Request, sorted};
use crate::Error;
use crate::across::{
    Fact, LinearConstants, Mark, Marks, Object, PointsTo, Scope, Site, Supergraph,
};
use crate::check::tainted_sinks;
use crate::model::Body;

pub(super) type Reporter<'a> = Box<dyn Fn(&Body) -> FunctionReport + 'a>;

/// Runs the analysis on the whole program, if it is one of these.
pub(super) fn reporter<'a>(
    graph: &'a Supergraph,
    request: &'a Request,
) -> Option<Result<Reporter<'a>, Error>> {
    Some(match request.analysis {
        Analysis::PointsTo => points_to(graph, request),
        Analysis::Uninitialized => uninitialized(graph, request),
        Analysis::Taint => taint(graph, request),
        Analysis::LinearConstants => linear_constants(graph, request),
        _ => return None,
    })
}

/// What memory holds at each site, and how many path edges it took to find that.
struct Holdings<V> {
    sites: FxHashMap<Site, Map<Object, V>>,
    evaluations: usize,
}

impl<V: Lattice> Holdings<V> {
    fn of<P: Interprocedural<Node = Site, Fact = Fact, Edge: EdgeFunction<Value = V>>>(
        table: &Tabulation<P>,
    ) -> Self {
        let mut sites = FxHashMap::<Site, Map<Object, V>>::default();
        for (_, site, fact, value) in table.facts() {
            if let Fact::Held(object) = fact {
                sites.entry(site).or_default().join(&Map::from([(object, value)]));
            }
        }
        Self { sites, evaluations: table.evaluations }
    }

    /// The facts of each line of `body`, as `show` words them.
    fn report(
        &self,
        body: &Body,
        request: &Request,
        show: impl Fn(Object, &V) -> Option<String>,
    ) -> FunctionReport {
        let words = |insts: Vec<Value>| {
            let sites =
                insts.into_iter().map(|inst| Site { function: body.func.symbol, inst: Some(inst) });
            let mut held = Map::new();
            sites.filter_map(|site| self.sites.get(&site)).for_each(|more| _ = held.join(more));
            sorted(held.iter().filter_map(|(&object, value)| show(object, value)))
        };
        let mut report = FunctionReport::default();
        for line in body.lines() {
            let (before, after) =
                (words(vec![body.start_of(&line)]), words(body.ends_of(&line).collect()));
            report.points.push(LineFacts { line: line.number, before, after });
        }
        report.count_evaluations(request, self.evaluations, "path edges of the whole program");
        report
    }
}

fn uninitialized<'a>(graph: &'a Supergraph, request: &'a Request) -> Result<Reporter<'a>, Error> {
    let held = Holdings::of(&Marks::new(graph, Mark::Uninitialized)?.solve()?);
    Ok(Box::new(move |body| {
        held.report(body, request, |object, ()| object.name(graph, body.func.symbol))
    }))
}

fn taint<'a>(graph: &'a Supergraph, request: &'a Request) -> Result<Reporter<'a>, Error> {
    let (mut held, mut findings) =
        (Holdings { sites: FxHashMap::default(), evaluations: 0 }, Vec::new());
    if !request.taint.sources.is_empty() {
        let marks = Marks::new(graph, Mark::Tainted(&request.taint))?;
        let table = marks.solve()?;
        (held, findings) = (Holdings::of(&table), tainted_sinks(&marks, &table, &request.taint));
    }
    Ok(Box::new(move |body| {
        let mut report =
            held.report(body, request, |object, ()| object.name(graph, body.func.symbol));
        let own: Vec<_> =
            findings.iter().filter(|finding| finding.function == body.name()).collect();
        report.summary.extend(
            own.iter().map(|finding| format!("line {}: {}", finding.place.line, finding.message)),
        );
        report.summary.extend(
            request
                .taint
                .sources
                .is_empty()
                .then(|| "nothing is tainted until a source is named".into()),
        );
        report.detail("flows", own);
        report
    }))
}

fn linear_constants<'a>(
    graph: &'a Supergraph,
    request: &'a Request,
) -> Result<Reporter<'a>, Error> {
    let problem = LinearConstants::new(graph);
    let held = Holdings::of(&problem.solve()?);
    let globals: FxHashMap<_, _> =
        problem.globals.iter().map(|&(symbol, ty, _)| (Object::Global(symbol), ty)).collect();
    Ok(Box::new(move |body| {
        held.report(body, request, |object, value| {
            let &Flat::Exactly(bits) = value else { return None };
            let cut = |ty: Type| u128::from(bits) & ty.mask();
            let text = match graph.variable(object) {
                Some(variable) => variable.show(variable.scalar?, cut(variable.scalar?)),
                None => globals[&object].signed(cut(globals[&object])).to_string(),
            };
            Some(format!("{} = {text}", object.name(graph, body.func.symbol)?))
        })
    }))
}

/// The sets are the same at every line, so each line shows those of the pointers that it names.
fn points_to<'a>(graph: &'a Supergraph, request: &'a Request) -> Result<Reporter<'a>, Error> {
    let pointers = PointsTo::new(graph, Scope::Everything)?;
    Ok(Box::new(move |body| {
        let (func, mut all) = (body.func, BTreeMap::<String, Vec<String>>::new());
        let mut facts_of = |object: Object| {
            let is_pointer = graph
                .variable(object)
                .is_none_or(|variable| variable.scalar.is_none_or(|ty| ty == Type::PTR));
            let targets = sorted(
                pointers.inside(object).iter().filter_map(|target| target.name(graph, func.symbol)),
            );
            let name =
                object.name(graph, func.symbol).filter(|_| is_pointer && !targets.is_empty())?;
            let known = all.entry(name.clone()).or_default();
            *known = sorted(known.iter().chain(&targets).cloned());
            Some(targets.into_iter().map(move |target| format!("{name} -> {target}")))
        };
        let mut report = FunctionReport::default();
        for line in body.lines() {
            let operands = line
                .points
                .iter()
                .flat_map(|&point| body.points.insts(point))
                .flat_map(|&inst| func.args(inst));
            let facts = sorted(
                operands.filter_map(|&operand| facts_of(Object::at(func, operand)?)).flatten(),
            );
            report.points.push(LineFacts {
                line: line.number,
                before: facts.clone(),
                after: facts,
            });
        }
        body.variables
            .all
            .iter()
            .for_each(|variable| _ = facts_of(Object::Local(func.symbol, variable.slot)));
        report.summary.extend(
            all.iter().map(|(name, targets)| format!("{name} -> {{{}}}", targets.join(", "))),
        );
        report.detail("points_to", all);
        report.count_evaluations(
            request,
            pointers.derivations,
            "tuples derived for the whole program",
        );
        report
    }))
}
