//! The control graph whose nodes are statements.
//!
//! A point is a straight run of instructions from one line. What a front end adds by itself, such as
//! the jump at a closing brace or a check's way to its trap, is left out.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, PrimaryMap};
use sinopia_analysis::Table;
use sinopia_flow::{Adjacency, Graph, Node};
use sinopia_ir::{Function, Module, Opcode, Position, Value};

use super::{Sources, Trap};

#[derive(Default)]
struct Point {
    /// None if it stands for no statement.
    position: Option<Position>,
    insts: Vec<Value>,
    successors: Vec<Node>,
}

impl Point {
    fn line(&self) -> Option<u32> {
        self.position.map(|position| position.line)
    }
}

/// The entry point receives the parameters.
pub(crate) struct Points {
    points: PrimaryMap<Node, Point>,
    pub graph: Adjacency<Node>,
}

/// The points of one line. They are in reverse postorder, so control enters at the first.
pub(crate) struct Line {
    pub number: u32,
    pub points: Vec<Node>,
}

impl Points {
    /// Without debug information, the instructions count as lines.
    pub(super) fn new(module: &Module, sources: &Sources, func: &Function) -> Self {
        let blocks = || {
            func.blocks().filter(|&block| {
                func.is_terminated(block) && Trap::of(module, func, block).is_none()
            })
        };
        let mut count = 0;
        let mut statement = |inst: Value| {
            count += 1;
            let position = if func.frames.is_empty() {
                Position { line: count, ..Position::unknown() }
            } else {
                func.position(inst)
            };
            let is_written = match func.opcode(inst) {
                // It ends an arm of an expression.
                Opcode::Jump if !func.edge_args(func.succs(func.block_of(inst))[0]).is_empty() => {
                    true
                }
                Opcode::Jump => sources
                    .around(module, func, position)
                    .is_some_and(|(_, text)| Sources::starts_with_jump(text)),
                opcode => !opcode.is_lifetime_marker(),
            };
            (position.is_known() && is_written).then_some(position)
        };
        let mut points = PrimaryMap::<Node, Point>::new();
        let prologue = prologue(func);
        points.push(Point {
            insts: func.insts(func.entry()).take(prologue).collect(),
            ..Point::default()
        });
        let mut spans = Table::new(func.block_count(), None);
        for block in blocks() {
            let first = points.push(Point::default());
            let mut last = first;
            for inst in func.insts(block).skip(if block == func.entry() { prologue } else { 0 }) {
                match (points[last].line(), statement(inst)) {
                    (None, position) => points[last].position = position,
                    (Some(line), position @ Some(new)) if new.line != line => {
                        let next = points.push(Point { position, ..Point::default() });
                        points[std::mem::replace(&mut last, next)].successors.push(next);
                    }
                    _ => {}
                }
                points[last].insts.push(inst);
            }
            spans[block] = Some((first, last));
        }
        points[Node::new(0)].successors.extend(spans[func.entry()].map(|span| span.0));
        for (block, (_, last)) in blocks().filter_map(|block| Some((block, spans[block]?))) {
            let targets = func.succs(block).iter().filter_map(|&edge| spans[func.target(edge)]);
            points[last].successors.extend(targets.map(|span| span.0));
        }
        bypass_jumps(func, &mut points);
        merge_runs(&mut points);
        let edges = points
            .iter()
            .flat_map(|(from, point)| point.successors.iter().map(move |&to| (from, to)));
        Self {
            graph: Adjacency::new(points.len(), Node::new(0), &edges.collect::<Vec<_>>()),
            points,
        }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Node> {
        self.points.keys()
    }

    pub(crate) fn insts(&self, point: Node) -> &[Value] {
        &self.points[point].insts
    }

    /// Where the statement at `point` is, if there is one.
    pub(crate) fn position(&self, point: Node) -> Option<Position> {
        self.points[point].position
    }

    pub(crate) fn line(&self, point: Node) -> Option<u32> {
        self.points[point].line()
    }

    /// The lines that `path` goes through.
    pub(crate) fn lines_of(&self, path: &[Node]) -> Vec<u32> {
        let mut lines: Vec<_> = path.iter().filter_map(|&point| self.line(point)).collect();
        lines.dedup();
        lines
    }

    /// The lines of `points`, in order.
    pub(crate) fn lines(&self, points: impl IntoIterator<Item = Node>) -> Vec<Line> {
        let mut lines = BTreeMap::<u32, Vec<Node>>::new();
        for point in points {
            self.line(point)
                .into_iter()
                .for_each(|line| lines.entry(line).or_default().push(point));
        }
        lines.into_iter().map(|(number, points)| Line { number, points }).collect()
    }

    /// The points outside `line` that it leads to.
    pub(crate) fn after(&self, line: &Line) -> impl Iterator<Item = Node> {
        let all = line.points.iter().flat_map(|&point| self.graph.successors(point));
        all.filter(|&next| self.line(next) != Some(line.number))
    }

    /// The points from which control leaves `line`; all of them if it never does.
    pub(crate) fn last_of(&self, line: &Line) -> Vec<Node> {
        let leaves = |point: &Node| {
            let successors = &self.points[*point].successors;
            successors.is_empty()
                || successors.iter().any(|&next| self.line(next) != Some(line.number))
        };
        let last: Vec<_> = line.points.iter().copied().filter(leaves).collect();
        if last.is_empty() { line.points.clone() } else { last }
    }
}

/// How many of the first instructions only put the parameters in their slots.
fn prologue(func: &Function) -> usize {
    let is_param = |mut value: Value| {
        while func.opcode(value).is_pure() {
            value = func.arg(value, 0);
        }
        func.opcode(value) == Opcode::Param
    };
    // Clang gives these no position.
    let is_hidden = |inst| !func.frames.is_empty() && !func.position(inst).is_known();
    let early = func.insts(func.entry()).take_while(|&inst| {
        is_hidden(inst) || func.opcode(inst).is_pure() || func.opcode(inst) == Opcode::Store
    });
    let receives = |&(_, inst): &(usize, Value)| match func.opcode(inst) {
        Opcode::Store => is_hidden(inst) || is_param(func.arg(inst, 1)),
        Opcode::Memcpy => true,
        _ => false,
    };
    early.enumerate().filter(receives).last().map_or(0, |(index, _)| index + 1)
}

/// Takes out each bare jump, unless it is all that its line does or it closes a cycle of jumps.
fn bypass_jumps(func: &Function, points: &mut PrimaryMap<Node, Point>) {
    let mut sources = vec![Vec::new(); points.len()];
    for (from, point) in points.iter() {
        point.successors.iter().for_each(|to| sources[to.index()].push(from));
    }
    for node in points.keys() {
        let Point { insts, successors, .. } = &points[node];
        let (&[jump], &[next]) = (&insts[..], &successors[..]) else { continue };
        if func.opcode(jump) != Opcode::Jump
            || !func.edge_args(func.succs(func.block_of(jump))[0]).is_empty()
        {
            continue;
        }
        let (line, before) = (points[node].line(), &sources[node.index()]);
        if next == node {
            points[node].position =
                Some(func.position(jump)).filter(|position| position.is_known());
        } else if line.is_none()
            || !before.is_empty() && before.iter().all(|&from| points[from].line() == line)
        {
            for from in std::mem::take(&mut sources[node.index()]) {
                points[from]
                    .successors
                    .iter_mut()
                    .filter(|to| **to == node)
                    .for_each(|to| *to = next);
                sources[next.index()].push(from);
            }
            sources[next.index()].retain(|&from| from != node);
            points[node] = Point::default();
        }
    }
}

/// Joins each point to the one that it alone leads to, if that is on the same line or on none.
fn merge_runs(points: &mut PrimaryMap<Node, Point>) {
    let mut entries = vec![0; points.len()];
    points.values().flat_map(|point| &point.successors).for_each(|to| entries[to.index()] += 1);
    for node in points.keys().skip(1) {
        while let [next] = points[node].successors[..]
            && next != node
            && entries[next.index()] == 1
            && points[next].line().is_none_or(|line| points[node].line() == Some(line))
        {
            let Point { insts, successors, .. } = std::mem::take(&mut points[next]);
            points[node].insts.extend(insts);
            points[node].successors = successors;
        }
    }
}
