//! Tainted values that reach sinks.

use rustc_hash::FxHashSet;
use sinopia_flow::Tabulation;
use sinopia_ir::Opcode;

use super::{Finding, Place, Rule};
use crate::Taint;
use crate::across::{Fact, Marks, Site, Supergraph};

/// Where each of `sites` is.
pub(super) fn places(
    graph: &Supergraph,
    sites: impl IntoIterator<Item = Site>,
) -> impl Iterator<Item = Place> {
    sites.into_iter().filter_map(|site| {
        let body = graph.body(site.function);
        let inst = site.inst.filter(|&inst| body.func.opcode(inst) != Opcode::Jump)?;
        Some(body.place(body.func.position(inst)))
    })
}

/// A finding for each call of a sink with a tainted argument. Its path has the statements that moved
/// the taint along.
pub(crate) fn tainted_sinks<'a>(
    marks: &Marks<'a>,
    table: &Tabulation<Marks<'a>>,
    taint: &Taint,
) -> Vec<Finding> {
    let (graph, mut reported, mut found) = (marks.graph, FxHashSet::default(), Vec::new());
    for (number, site, fact, ()) in table.facts() {
        let body = graph.body(site.function);
        let Some(call) =
            site.inst.filter(|&inst| fact != Fact::Zero && marks.calls(body, inst, &taint.sinks))
        else {
            continue;
        };
        let Some(argument) = body
            .func
            .as_call(call)
            .map_or(body.func.args(call), |call| call.args)
            .iter()
            .position(|&arg| marks.carries(body, arg, fact))
        else {
            continue;
        };
        if !reported.insert(site) {
            continue;
        }
        let (mut steps, mut later) = (vec![site], fact);
        for (earlier, fact) in table.history(number) {
            steps.extend((fact != std::mem::replace(&mut later, fact)).then_some(earlier));
            if fact == Fact::Zero {
                break;
            }
        }
        steps.reverse();
        let name = |site: Site, names: &[String]| {
            let is_called = |name: &&String| {
                site.inst.is_some_and(|inst| marks.calls(graph.body(site.function), inst, &[name]))
            };
            names.iter().find(is_called).map_or("a source".into(), |name| format!("`{name}`"))
        };
        let message = format!(
            "argument {} of {} may be tainted by {}",
            argument + 1,
            name(site, &taint.sinks),
            name(steps[0], &taint.sources)
        );
        found.push(
            body.finding(Rule::Taint, body.func.position(call), message)
                .along(places(graph, steps)),
        );
    }
    found.sort_by(|a, b| a.place.cmp(&b.place));
    found
}
