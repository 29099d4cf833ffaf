//! From a problem on points to facts on lines.

use serde_json::json;
use sinopia_flow::{
    Confluence, Direction, GenKill, Graph, Node, Problem, Refusal, Solution, Steps,
};

use super::render::table;
use super::{FunctionReport, LineFacts, Request};
use crate::Error;
use crate::model::Body;

/// The most statements times facts of a gen/kill problem, each of which takes several bits.
const MAX_BITS: usize = 1 << 30;

/// A problem on the points of `body` that has no effects yet, unless it would be too large.
pub(super) fn gen_kill(
    body: &Body,
    direction: Direction,
    confluence: Confluence,
    facts: usize,
) -> Result<GenKill<Node>, Error> {
    let (points, name) = (body.points.graph.node_count(), body.name());
    if points.saturating_mul(facts) > MAX_BITS {
        return Err(Error::Program(format!(
            "the function `{name}` is too large: {points} statements times {facts} facts is over {MAX_BITS}"
        )));
    }
    Ok(GenKill::new(direction, confluence, points, facts))
}

/// Solves `problem` as `request` says, and reports each fact as `show` words it.
pub(super) fn solve<P: Problem<Node, Fact: PartialEq>>(
    body: &Body,
    request: &Request,
    problem: &P,
    show: impl Fn(&P::Fact) -> Vec<String>,
) -> Result<(FunctionReport, Solution<Node, P::Fact>), Error> {
    let (solver, graph) = (request.solver, &body.points.graph);
    let refuse = |why: Refusal| match why {
        Refusal::NotGenKill => Error::Request(format!(
            "the solver `{}` cannot take `{}`: {why}",
            solver.name(),
            request.analysis.name()
        )),
        _ => Error::Program(format!(
            "the solver `{}` cannot take the function `{}`: {why}",
            solver.name(),
            body.name()
        )),
    };
    let mut report = FunctionReport::default();
    let solution = if request.steps {
        let (solution, steps) = solver.solve_in_steps(problem, graph).map_err(refuse)?;
        tell_steps(body, &steps, &show, &mut report);
        report.summary.push(format!("{}: {} evaluations", solver.name(), steps.evaluations));
        solution
    } else {
        solver.solve(problem, graph).map_err(refuse)?
    };
    for line in body.lines() {
        let mut after = problem.bottom();
        let mut onward = body.points.after(&line).peekable();
        if problem.direction() == Direction::Backward && onward.peek().is_some() {
            onward.for_each(|next| _ = problem.join(&mut after, solution.on_entry(next)));
            let exits =
                line.points.iter().filter(|&&point| graph.successors(point).next().is_none());
            exits.for_each(|&exit| _ = problem.join(&mut after, solution.on_exit(exit)));
        } else {
            body.points
                .last_of(&line)
                .into_iter()
                .for_each(|last| _ = problem.join(&mut after, solution.on_exit(last)));
        }
        report.points.push(LineFacts {
            line: line.number,
            before: show(solution.on_entry(line.points[0])),
            after: show(&after),
        });
    }
    Ok((report, solution))
}

fn tell_steps<F>(
    body: &Body,
    steps: &Steps<Node, F>,
    show: impl Fn(&F) -> Vec<String>,
    report: &mut FunctionReport,
) {
    let mut regions = Vec::new();
    for region in &steps.regions {
        let lines = body.points.lines_of(&region.nodes);
        if !lines.is_empty() {
            report.summary.push(format!(
                "{}: {}",
                region.kind,
                lines.iter().map(u32::to_string).collect::<Vec<_>>().join(", ")
            ));
            regions.push(json!({ "kind": region.kind, "lines": lines }));
        }
    }
    let mut rows = vec![["iteration", "line", "in", "out"].map(String::from)];
    let mut iterations = Vec::new();
    for (number, evaluations) in (1..).zip(&steps.iterations) {
        let facts = evaluations.iter().filter_map(|evaluation| {
            let line = body.points.line(evaluation.node)?;
            Some(LineFacts {
                line,
                before: show(&evaluation.on_entry),
                after: show(&evaluation.on_exit),
            })
        });
        let facts: Vec<_> = facts.collect();
        rows.extend(facts.iter().map(|facts| {
            [
                number.to_string(),
                facts.line.to_string(),
                facts.before.join(", "),
                facts.after.join(", "),
            ]
        }));
        iterations.push(json!({ "iteration": number, "points": facts }));
    }
    report.summary.extend(table(&rows));
    report.detail("steps", iterations);
    report.detail("regions", regions);
    report.detail("iterations", steps.iterations.len());
    report.detail("evaluations", steps.evaluations);
}
