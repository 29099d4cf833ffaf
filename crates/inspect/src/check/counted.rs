//! Indices that are certain to reach an end of their interval, because a loop counts up or down to it.

use sinopia_analysis::numeric::{Invariants, Unrelated};
use sinopia_flow::Loop;
use sinopia_ir::{Block, Expr, Opcode, Value};

use super::control::Stopping;
use crate::model::{Body, Trap};

/// The end of its interval that `index`, used in `block`, has on the last trip of a loop that is
/// sure to get there: true for the upper one.
pub(super) fn last_trip(
    body: &Body,
    invariants: &Invariants<Unrelated>,
    stopping: &Stopping,
    block: Block,
    mut index: Value,
) -> Option<bool> {
    let (func, loops, tree) =
        (body.func, body.analyses.loops(body.func), body.analyses.dominators(body.func));
    // The index must rise with one variable, and depend on nothing else.
    while func.opcode(index) != Opcode::Load {
        let Expr { opcode, args: [a, b, _], .. } = func.expr(index);
        let rises = match opcode {
            Opcode::Sext | Opcode::Zext => true,
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl => {
                func.as_int(b).is_some_and(|constant| (1..1 << 16).contains(&constant))
            }
            _ => false,
        };
        index = rises.then_some(a)?;
    }
    let counter = body
        .variables
        .loaded_by(func, index)
        .filter(|&counter| !body.variables[counter].escapes)?;
    let cycle = loops.innermost(block).filter(|_| !loops.is_irreducible())?;
    let (header, step) = (loops.header(cycle), only_step(body, cycle, counter, stopping)?);

    let branch = func.terminator(header);
    let test =
        func.expr(*func.args(branch).first().filter(|_| func.opcode(branch) == Opcode::Branch)?);
    let is_upward = match test.opcode {
        Opcode::Slt | Opcode::Sle | Opcode::Ult | Opcode::Ule => true,
        Opcode::Sgt | Opcode::Sge => false,
        _ => return None,
    };
    let mut is_bound_fixed = false;
    invariants.walk(header, |inst, known| {
        is_bound_fixed |= inst == branch && known.number(test.args[1]).range.single().is_some()
    });
    let mut latches = func
        .preds(header)
        .map(|edge| func.source(edge))
        .filter(|&from| loops.contains(cycle, from));
    let is_each_trip = latches.all(|latch| tree.dominates(func.block_of(step.0), latch));
    // A call that only some trips make is often one that gives up.
    let is_guard = |&block: &Block| {
        !tree.dominates(block, func.block_of(step.0))
            && func.insts(block).any(|inst| func.opcode(inst) == Opcode::Call)
    };
    let is_before_step = match func.block_of(step.0) == block {
        true => func.insts(block).take_while(|&inst| inst != step.0).any(|inst| inst == index),
        false => tree.dominates(block, func.block_of(step.0)),
    };
    let is_counted = body.variables.loaded_by(func, test.args[0]) == Some(counter)
        && loops.contains(cycle, func.target(func.succs(header)[0]));
    (is_counted
        && is_bound_fixed
        && is_each_trip
        && !loops.body(cycle).iter().any(is_guard)
        && is_before_step
        && block != header
        && step.1 == is_upward)
        .then_some(is_upward)
}

/// The one store to `counter` in `cycle`, and whether it adds one or else takes one away, if the
/// loop can be left only at its header.
fn only_step(
    body: &Body,
    cycle: Loop,
    counter: usize,
    stopping: &Stopping,
) -> Option<(Value, bool)> {
    let (func, loops) = (body.func, body.analyses.loops(body.func));
    let blocks = loops.body(cycle);
    let stays =
        |block| loops.contains(cycle, block) || Trap::of(body.module, func, block).is_some();
    let insts = blocks.iter().flat_map(|&block| func.insts(block));
    let is_closed = blocks[1..]
        .iter()
        .flat_map(|&block| func.succs(block))
        .all(|&edge| stays(func.target(edge)))
        && !insts.clone().any(|inst| stopping.includes(body, inst));
    let mut stores = insts.filter(|&inst| {
        body.variables
            .effects(inst)
            .iter()
            .any(|&(effect, variable)| variable as usize == counter && !effect.reads())
    });
    let store = stores.next().filter(|&store| {
        is_closed
            && stores.next().is_none()
            && func.opcode(store) == Opcode::Store
            && loops.innermost(func.block_of(store)) == Some(cycle)
    })?;
    let Expr { opcode, args: [old, amount, _], .. } = func.expr(func.arg(store, 1));
    let amount = matches!(opcode, Opcode::Add | Opcode::Sub).then(|| func.as_int(amount))??;
    (matches!(amount, 1 | -1) && body.variables.loaded_by(func, old) == Some(counter))
        .then_some((store, (opcode == Opcode::Add) == (amount == 1)))
}
