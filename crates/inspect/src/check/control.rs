//! Statements that control never comes to, and loops that it never leaves.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;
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

/// Reports the first of each run of lines that cannot run, unless a `doomed` check explains it.
pub(super) fn unreachable(
    body: &Body,
    invariants: &Invariants<Unrelated>,
    doomed: &[Block],
    found: &mut Vec<Finding>,
) {
    let (func, points) = (body.func, &body.points);
    let block = |point| func.block_of(points.insts(point)[0]);
    let explained = if doomed.is_empty() {
        BitSet::default()
    } else {
        reaching(&subgraph(func, true, |_| true), doomed.iter().copied())
    };
    let can_run = |point| {
        invariants.entering(block(point)).is_some() || explained.contains(block(point).index())
    };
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

/// Whether `inst` is a call that may not come back, given that those of `stopping` may not.
fn may_stop(body: &Body, inst: Value, stopping: &FxHashSet<Symbol>) -> bool {
    let Some(call) = body
        .func
        .as_call(inst)
        .filter(|_| Trap::of(body.module, body.func, body.func.block_of(inst)).is_none())
    else {
        return false;
    };
    call.attrs.contains(Attrs::NORETURN)
        || body.func.direct_callee(inst).is_none_or(|callee| stopping.contains(&callee))
}

/// The functions that may end the program, or jump out of their callers.
pub(super) fn stopping_functions(graph: &Supergraph) -> FxHashSet<Symbol> {
    let symbols = graph.module.symbols.iter();
    let mut stopping: FxHashSet<_> = symbols
        .filter(|(_, data)| ENDINGS.contains(&data.name.as_str()))
        .map(|(symbol, _)| symbol)
        .collect();
    let mut calls = Vec::new();
    for body in graph.bodies {
        calls.extend(
            body.func
                .all_insts()
                .filter_map(|inst| Some((body.func.symbol, body.func.direct_callee(inst)?))),
        );
        if body.func.all_insts().any(|inst| may_stop(body, inst, &stopping)) {
            stopping.insert(body.func.symbol);
        }
    }
    let calls = Adjacency::new(graph.module.symbols.len(), Symbol::new(0), &calls);
    reaching(&calls, stopping).iter().map(Symbol::new).collect()
}

/// Reports each set of blocks that all lead to each other, and to nothing else.
pub(super) fn endless_loops(
    body: &Body,
    invariants: &Invariants<Unrelated>,
    doomed: &[Block],
    stopping: &FxHashSet<Symbol>,
    found: &mut Vec<Finding>,
) {
    let (func, order) = (body.func, body.analyses.order(body.func));
    let is_taken = |edge| {
        invariants.is_feasible(edge) && Trap::of(body.module, func, func.target(edge)).is_none()
    };
    let ends = |&block: &Block| {
        matches!(func.opcode(func.terminator(block)), Opcode::Return | Opcode::Unreachable)
            || func.insts(block).any(|inst| may_stop(body, inst, stopping))
    };
    let forward = subgraph(func, false, is_taken);
    let blocks = order.reverse_postorder().iter().copied();
    let mut settled = reaching(&forward, blocks.clone().filter(ends).chain(doomed.iter().copied()));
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
