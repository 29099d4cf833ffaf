//! Statements that control never comes to, and loops that it never leaves.

use cranelift_entity::EntityRef;

use sinopia_analysis::numeric::{Invariants, Unrelated};
use sinopia_flow::{Adjacency, BitSet, reaching};
use sinopia_ir::{Attrs, Block, Edge, Function, Opcode, Symbol, Value};

use super::{Finding, Rule};
use crate::across::Supergraph;
use crate::model::{Body, Trap};

/// The functions of C's library that end a loop by never coming back, even if not declared so.
const ENDINGS: &[&str] = &[
    "_Exit",
    "_exit",
    "abort",
    "exit",
    "kill",
    "longjmp",
    "pthread_exit",
    "quick_exit",
    "raise",
    "siglongjmp",
];

/// The graph of the edges that `keep` accepts, or its reverse.
fn subgraph(func: &Function, is_reversed: bool, keep: impl Fn(Edge) -> bool) -> Adjacency<Block> {
    let edges =
        func.blocks().flat_map(|block| func.succs(block)).copied().filter(|&edge| keep(edge));
    let ends = |edge| {
        if is_reversed {
            (func.target(edge), func.source(edge))
        } else {
            (func.source(edge), func.target(edge))
        }
    };
    Adjacency::new(func.block_count(), func.entry(), &edges.map(ends).collect::<Vec<_>>())
}

/// Reports the first of each run of lines that cannot run.
pub(super) fn unreachable(
    body: &Body,
    invariants: &Invariants<Unrelated>,
    found: &mut Vec<Finding>,
) {
    let (func, points) = (body.func, &body.points);
    let block = |point| func.block_of(points.insts(point)[0]);
    let can_run = |point| invariants.entering(block(point)).is_some();
    let mut follows_dead = false;
    for line in points.lines(points.all().filter(|&point| body.is_statement(point))) {
        let is_dead = !line.points.iter().any(|&point| can_run(point));
        let positions = line
            .points
            .iter()
            .flat_map(|&point| points.insts(point))
            .map(|&inst| func.position(inst));
        let first = positions
            .filter(|position| position.line == line.number)
            .min_by_key(|position| position.column);
        if let Some(position) =
            first.or(points.position(line.points[0])).filter(|_| is_dead && !follows_dead)
        {
            let why = if body.order.is_reachable(line.points[0]) {
                "the conditions that lead here are never true"
            } else {
                "no path leads here"
            };
            found.push(body.finding(
                Rule::Unreachable,
                position,
                format!("unreachable code: {why}"),
            ));
        }
        follows_dead = is_dead;
    }
    let dropped = body.dropped_statements().into_iter();
    found.extend(dropped.map(|position| {
        body.finding(Rule::Unreachable, position, "unreachable code: no path leads here".into())
    }));
}

/// The functions that may end the program, or jump out of their callers.
pub(super) struct Stopping(BitSet);

impl Stopping {
    pub(super) fn new(graph: &Supergraph) -> Self {
        let (symbols, none) = (&graph.module.symbols, Self(BitSet::default()));
        let mut stopping: Vec<_> = symbols
            .keys()
            .filter(|&symbol| ENDINGS.contains(&symbols[symbol].name.as_str()))
            .collect();
        let mut calls = Vec::new();
        for body @ &Body { func, .. } in graph.bodies {
            calls.extend(
                func.all_insts().filter_map(|inst| Some((func.symbol, func.direct_callee(inst)?))),
            );
            let returns = func.all_insts().any(|inst| func.opcode(inst) == Opcode::Return);
            stopping.extend(
                (!returns || func.all_insts().any(|inst| none.includes(body, inst)))
                    .then_some(func.symbol),
            );
        }
        Self(reaching(&Adjacency::new(symbols.len(), Symbol::new(0), &calls), stopping))
    }

    /// Whether `inst` is a trap, or a call that may not come back. A failed check does not count.
    pub(super) fn includes(&self, body: &Body, inst: Value) -> bool {
        let func = body.func;
        func.opcode(inst) == Opcode::Trap
            || func.as_call(inst).is_some_and(|call| {
                let may_stop = call.attrs.contains(Attrs::NORETURN)
                    || func
                        .direct_callee(inst)
                        .is_none_or(|callee| self.0.contains(callee.index()));
                may_stop && Trap::of(body.module, func, func.block_of(inst)).is_none()
            })
    }
}

/// Reports each set of blocks that all lead to each other, and to nothing else.
pub(super) fn endless_loops(
    body: &Body,
    invariants: &Invariants<Unrelated>,
    stopping: &Stopping,
    found: &mut Vec<Finding>,
) {
    let (func, order) = (body.func, body.analyses.order(body.func));
    let is_taken = |edge| {
        invariants.is_feasible(edge) && Trap::of(body.module, func, func.target(edge)).is_none()
    };
    let ends = |&block: &Block| {
        matches!(func.opcode(func.terminator(block)), Opcode::Return | Opcode::Unreachable)
            || func.insts(block).any(|inst| stopping.includes(body, inst))
    };
    let forward = subgraph(func, false, is_taken);
    let blocks = order.reverse_postorder().iter().copied();
    let mut settled = reaching(&forward, blocks.clone().filter(ends));
    for head in blocks {
        let comes_back = |edge| is_taken(edge) && order.retreats(func.source(edge), head);
        if settled.contains(head.index()) || !func.preds(head).any(comes_back) {
            continue;
        }
        let (before, after) =
            (reaching(&forward, [head]), reaching(&subgraph(func, true, is_taken), [head]));
        if after.is_subset(&before) {
            settled.union(&after);
            // The jump into a loop has the position of its keyword.
            let entries = func
                .preds(head)
                .filter(|&edge| is_taken(edge) && !comes_back(edge))
                .map(|edge| func.terminator(func.source(edge)));
            let mut positions = entries
                .filter(|&entry| func.opcode(entry) == Opcode::Jump)
                .chain(func.insts(head))
                .map(|inst| func.position(inst));
            let position = positions
                .find(|position| position.is_known())
                .unwrap_or(func.position(func.terminator(head)));
            found.push(body.finding(Rule::NoExit, position, "this loop has no exit".into()));
        }
    }
}
