//! The control graph as an automaton: its traces, its reduced form, and liveness with witnesses.

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;
use serde_json::json;
use sinopia_flow::{Adjacency, Graph, Letter, Node, Traces, reaching, witness};

use sinopia_ir::Opcode;

use super::{FunctionReport, LineFacts, arrows, sorted};
use crate::model::{Body, Line};

/// The longest regular expression, in bytes. They can grow exponentially.
const MAX_EXPRESSION: usize = 20_000;
/// There is a search for each line and variable, so their product with the points is limited.
const MAX_SEARCH: usize = 50_000_000;

/// The lines that come right after `point`. Zero stands for leaving the function.
fn next_lines(body: &Body, point: Node) -> BTreeSet<u32> {
    let (mut lines, mut seen, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![point]);
    while let Some(point) = pending.pop() {
        let mut successors = body.points.graph.successors(point).peekable();
        lines.extend(successors.peek().is_none().then_some(0));
        for next in successors {
            match body.points.line(next) {
                Some(line) => _ = lines.insert(line),
                None => pending.extend(seen.insert(next).then_some(next)),
            }
        }
    }
    lines
}

/// The edges between reachable lines, with zero for the outside of the function. A line leads to
/// itself only if it holds a whole loop.
pub(super) fn line_edges(body: &Body) -> Vec<(u32, u32)> {
    let (points, graph) = (&body.points, &body.points.graph);
    let mut edges: BTreeSet<_> =
        next_lines(body, graph.entry()).into_iter().map(|line| (0, line)).collect();
    for &point in body.order.reverse_postorder() {
        let Some(line) = points.line(point) else { continue };
        let read = |(), next| match points.line(next) {
            _ if next == point => Letter::Accept,
            other if other.is_none_or(|other| other == line) => Letter::Continue(()),
            _ => Letter::Reject,
        };
        let back = graph.successors(point).filter(|&next| body.order.retreats(point, next));
        let loops = witness(graph, back, (), read).is_some();
        edges.extend(
            next_lines(body, point)
                .into_iter()
                .filter(|&next| next != line || loops)
                .map(|next| (line, next)),
        );
    }
    edges.into_iter().collect()
}

/// The regular expression of the traces, with a label for each of `lines`, or none to leave it out.
fn traces(body: &Body, lines: &[Line], labels: &[Option<u32>]) -> Option<String> {
    // The outside comes after the lines.
    let node = |line: u32| {
        Node::new(lines.binary_search_by_key(&line, |line| line.number).unwrap_or(lines.len()))
    };
    let (leaving, inner): (Vec<_>, Vec<_>) =
        line_edges(body).into_iter().partition(|edge| edge.1 == 0);
    let edges: Vec<_> = inner.into_iter().map(|(from, to)| (node(from), node(to))).collect();
    let graph = Adjacency::new(lines.len() + 1, node(0), &edges);
    let gap = if labels.iter().flatten().all(|&label| label < 10) { "" } else { " " };
    let name = |place: usize| {
        labels.get(place).copied().flatten().map_or(String::new(), |label| label.to_string())
    };
    Traces::new(&graph, leaving.into_iter().map(|edge| node(edge.0))).to_text(
        name,
        gap,
        MAX_EXPRESSION,
    )
}

/// A shortest path from one of `starts` that reads `variable` before anything overwrites it.
fn live_path(
    body: &Body,
    starts: impl IntoIterator<Item = Node>,
    variable: usize,
) -> Option<Vec<Node>> {
    witness(&body.points.graph, starts, (), |(), point| {
        let mut own = body.effects(point).filter(|effect| effect.2 == variable);
        own.find_map(|(_, effect, _)| {
            if effect.reads() {
                Some(Letter::Accept)
            } else {
                effect.overwrites().then_some(Letter::Reject)
            }
        })
        .unwrap_or(Letter::Continue(()))
    })
}

pub(super) fn report(body: &Body) -> FunctionReport {
    let (points, graph) = (&body.points, &body.points.graph);
    let (lines, mut report) = (body.lines(), FunctionReport::default());
    let by_line = traces(body, &lines, &Vec::from_iter(lines.iter().map(|line| Some(line.number))));
    let is_jump = |line: &Line| {
        body.func.opcode(body.start_of(line)) == Opcode::Jump && line.points.len() == 1
    };
    let mut numbers = 1..;
    let by_statement = traces(
        body,
        &lines,
        &Vec::from_iter(lines.iter().map(|line| if is_jump(line) { None } else { numbers.next() })),
    );
    report.summary.push(format!("traces: {}", by_line.as_deref().unwrap_or("(too long to show)")));
    report.summary.extend(
        by_statement
            .iter()
            .filter(|_| by_statement != by_line)
            .map(|text| format!("numbering the statements from 1, without bare jumps: {text}")),
    );
    report.detail("traces", by_line);
    report.detail("numbered_traces", by_statement);

    let leaving =
        reaching(graph, points.all().filter(|&point| graph.successors(point).next().is_none()));
    let written = points.lines(
        points.all().filter(|&point| body.order.is_reachable(point) || body.is_statement(point)),
    );
    let lines_without = |lines: &[Line], test: &dyn Fn(Node) -> bool| {
        Vec::from_iter(
            lines
                .iter()
                .filter(|line| !line.points.iter().any(|&point| test(point)))
                .map(|line| line.number),
        )
    };
    let mut unreachable = lines_without(&written, &|point| body.order.is_reachable(point));
    unreachable.extend(body.dropped_statements().iter().map(|position| position.line));
    unreachable.sort_unstable();
    let stuck = lines_without(&lines, &|point| leaving.contains(point.index()));
    for (lines, fine, fault) in [
        (&unreachable, "every line is reachable", "unreachable"),
        (&stuck, "every line reaches an exit", "reaching no exit"),
    ] {
        let list = lines.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
        report.summary.push(if lines.is_empty() {
            fine.into()
        } else {
            format!("lines {fault}: {list}")
        });
    }
    report.detail("reduced", unreachable.is_empty() && stuck.is_empty());
    report.detail("unreachable", unreachable);
    report.detail("no_exit", stuck);

    let variables = 0..body.variables.all.len();
    if lines.len() * variables.len() * graph.node_count() > MAX_SEARCH {
        report.summary.push(
            "too large for a search from each line; `--analysis liveness` gives the same sets"
                .into(),
        );
        return report;
    }
    let name = |variable: usize| body.variables[variable].name.clone();
    let mut witnesses = Vec::new();
    for line in &lines {
        let paths: Vec<_> = variables
            .clone()
            .filter_map(|variable| {
                Some((name(variable), live_path(body, [line.points[0]], variable)?))
            })
            .collect();
        let after = variables
            .clone()
            .filter(|&variable| live_path(body, points.after(line), variable).is_some());
        for (name, path) in &paths {
            let path = points.lines_of(path);
            report.summary.push(format!(
                "{name} is live at line {}: {}",
                line.number,
                arrows(&path)
            ));
            witnesses.push(json!({ "variable": name, "line": line.number, "path": path }));
        }
        report.points.push(LineFacts {
            line: line.number,
            before: sorted(paths.into_iter().map(|path| path.0)),
            after: sorted(after.map(name)),
        });
    }
    report.detail("witnesses", witnesses);
    report
}
