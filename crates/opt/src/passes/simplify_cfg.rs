//! Tidies the control-flow graph.
//!
//! Each round first drops the edges that cannot be taken. It then makes the changes that leave
//! every block reachable: parameters with one value go, straight lines merge, and edges skip the
//! blocks that only jump on.

use sinopia_flow::DepthFirst;
use sinopia_ir::{Block, Edge, Function, Opcode, Value};
use smallvec::SmallVec;

use crate::edit::{Way, decided_edge, end_with_switch, replace_trivial_params};
use crate::{Context, Outcome};

/// A chain of branches that decide each other takes a round for each; long ones are for `sccp`.
const MAX_ROUNDS: usize = 4;

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let mut outcome = Outcome::Unchanged;
    for round in 0..MAX_ROUNDS {
        let blocks = context.analyses.order(func).reverse_postorder();
        let folded = blocks.iter().rev().filter(|&&block| simplify_terminator(func, block)).count();
        if folded == 0 && round > 0 {
            break;
        }
        outcome |= context
            .settle(func, Outcome::Control.when(context.count("terminators simplified", folded)));

        let order = context.analyses.order(func);
        let blocks = order.reverse_postorder();
        let params = blocks[1..].iter().map(|&block| replace_trivial_params(func, block)).sum();
        let merged = blocks.iter().map(|&block| merge_successors(func, block)).sum();
        let bypassed =
            blocks[1..].iter().rev().filter(|&&block| bypass(func, order, block)).count();
        let reshaped =
            context.count("blocks merged", merged) | context.count("blocks bypassed", bypassed);
        let change = Outcome::Instructions.when(context.count("parameters removed", params))
            | Outcome::Control.when(reshaped);
        if change == Outcome::Unchanged {
            break;
        }
        outcome = context.settle(func, change);
    }
    outcome
}

fn are_alike(func: &Function, a: Edge, b: Edge) -> bool {
    func.target(a) == func.target(b) && func.edge_args(a) == func.edge_args(b)
}

fn simplify_terminator(func: &mut Function, block: Block) -> bool {
    let terminator = func.terminator(block);
    let opcode = func.opcode(terminator);
    if !matches!(opcode, Opcode::Branch | Opcode::Switch) {
        return false;
    }
    let edges = func.succs(block);
    let mut possible = edges.iter().copied().filter(|&edge| !func.is_impossible(edge));
    let first = possible.next().unwrap_or(edges[0]);
    let only = possible.all(|edge| are_alike(func, edge, first)).then_some(first);
    if let Some(edge) = decided_edge(func, block, func.arg(terminator, 0)).or(only) {
        func.keep_only_edge(edge);
        return true;
    }
    match opcode {
        Opcode::Switch => simplify_switch(func, block, terminator),
        _ => pass_outcome(func, block, func.arg(terminator, 0)),
    }
}

/// An edge that passes the `condition` of its own branch passes a constant.
fn pass_outcome(func: &mut Function, block: Block, condition: Value) -> bool {
    let mut changed = false;
    for (side, truth) in [true, false].into_iter().enumerate() {
        let edge = func.succs(block)[side];
        if func.edge_args(edge).contains(&condition) && !func.opcode(condition).is_floating() {
            let known = func.bool(truth);
            let args = func.edge_args_mut(edge).iter_mut();
            args.filter(|arg| **arg == condition).for_each(|arg| *arg = known);
            changed = true;
        }
    }
    changed
}

/// Drops the cases that are impossible or go where the default does. One case makes a branch.
fn simplify_switch(func: &mut Function, block: Block, switch: Value) -> bool {
    let default = func.succs(block)[0];
    let cases = func.args(switch)[1..].iter().copied().zip(func.succs(block)[1..].iter().copied());
    let kept: Vec<_> = cases
        .filter(|&(_, edge)| !func.is_impossible(edge) && !are_alike(func, edge, default))
        .collect();
    if kept.len() + 1 == func.succs(block).len() && kept.len() > 1 {
        return false;
    }
    let cases: Vec<_> = kept.into_iter().map(|(case, edge)| (case, Way::of(func, edge))).collect();
    end_with_switch(func, block, func.arg(switch, 0), Way::of(func, default), cases);
    true
}

fn merge_successors(func: &mut Function, block: Block) -> usize {
    let mut merged = 0;
    while let &[edge] = func.succs(block)
        && func.pred_count(func.target(edge)) == 1
        && func.opcode(func.terminator(block)) == Opcode::Jump
    {
        func.merge_blocks(edge);
        merged += 1;
    }
    merged
}

/// Removes `block` if it only jumps, by sending the edges into it straight on.
fn bypass(func: &mut Function, order: &DepthFirst<Block>, block: Block) -> bool {
    if func.first(block).is_none_or(|first| func.opcode(first) != Opcode::Jump) {
        return false;
    }
    let jump = func.succs(block)[0];
    let target = func.target(jump);
    let retreats = |edge| order.retreats(func.source(edge), func.target(edge));
    let is_header = |block| func.preds(block).any(retreats);
    // A loop keeps one way in and one way round. That also shows that `block` does not dominate
    // its target, so that only its jump can use its parameters.
    let is_plain = func.pred_count(block) == 1 && func.params(block).is_empty();
    if target == block
        || !is_plain && (func.pred_count(target) == 1 || is_header(block) || is_header(target))
    {
        return false;
    }
    let onward: SmallVec<[Value; 8]> =
        func.edge_args(jump).iter().map(|&arg| func.resolve(arg)).collect();
    for edge in func.preds(block).collect::<SmallVec<[Edge; 4]>>() {
        let through = |&arg: &Value| func.before_edge(edge, arg);
        let args: SmallVec<[Value; 8]> = onward.iter().map(through).collect();
        func.redirect(edge, target, &args);
    }
    func.remove_block(block);
    true
}
