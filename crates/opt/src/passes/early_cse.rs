//! Reuses available expressions, in one cheap walk of the dominator tree.
//!
//! It needs no alias analysis: any write, and any join, starts a new generation of memory, and
//! loads match only within one. A store makes its value available in the generation it starts.

use sinopia_analysis::{AvailableExpressions, Key, Table, split_constant_offset};
use sinopia_ir::{Effects, Expr, Function, Opcode, Value};

use crate::edit::absorb;
use crate::{Context, Outcome};

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let tree = context.analyses.dominators(func);
    let mut available = AvailableExpressions::new(func, tree);
    let mut leaving = Table::new(func.block_count(), 0);
    // The write that began each generation, if one did.
    let mut writes = Vec::with_capacity(func.inst_count() / 2);
    let new_generation = |writes: &mut Vec<_>, write: Option<Value>| {
        writes.push(write);
        writes.len() as u32 - 1
    };
    let (mut reused, mut stores, mut swapped) = (0, 0, 0);
    for &block in tree.preorder() {
        let mut generation = func
            .single_pred(block)
            .map_or_else(|| new_generation(&mut writes, None), |edge| leaving[func.source(edge)]);
        let mut cursor = func.cursor(block);
        while let Some(inst) = cursor.next(func) {
            func.resolve_args(inst);
            let key = key_of(func, inst, generation);
            if func.effects(inst).contains(Effects::WRITES) {
                let stored = key.map(|_| func.arg(inst, 1));
                if key.is_some_and(|key| available.find(&key, block) == stored)
                    && !may_retype(func, inst, [stored, writes[generation as usize]])
                {
                    func.remove(inst);
                    stores += 1;
                    continue;
                }
                generation = new_generation(&mut writes, Some(inst));
                if let Some((key, stored)) = key_of(func, inst, generation).zip(stored) {
                    available.add(key, stored, block);
                }
            } else if let Some(known) = key.and_then(|key| available.find_or_add(key, inst, block))
            {
                absorb(func, known, inst);
                func.replace(inst, known);
                reused += 1;
            } else if let Some(opposite) = opposite_condition(func, &available, inst) {
                func.args_mut(inst)[0] = opposite;
                func.swap_succs(block);
                swapped += 1;
            }
        }
        leaving[block] = generation;
    }
    func.assume_resolved();
    Outcome::Instructions
        .when(context.count("expressions reused", reused) | context.count("stores removed", stores))
        | Outcome::Control.when(context.count("opposite conditions reused", swapped))
}

/// Whether `store` has another tag than one of the accesses that may have shown what is in its place.
fn may_retype(func: &Function, store: Value, witnesses: [Option<Value>; 2]) -> bool {
    let mut accesses =
        witnesses.into_iter().flatten().filter(|&inst| func.opcode(inst).has_access());
    accesses.any(|inst| func.access(inst).tag != func.access(store).tag)
}

/// If `inst` branches on a comparison of integers, the opposite one from an earlier block.
fn opposite_condition(
    func: &Function,
    available: &AvailableExpressions<'_>,
    inst: Value,
) -> Option<Value> {
    let condition = (func.opcode(inst) == Opcode::Branch).then(|| func.arg(inst, 0))?;
    let test = func.expr(condition);
    let opcode = test.opcode.inverse().filter(|opcode| opcode.is_int_compare())?;
    // Of two that are both available only the later gives way, or they would change places for ever.
    let block = func.block_of(condition);
    let opposite = available.find(&Key::pure(Expr { opcode, ..test }), block)?;
    (func.block_of(opposite) != block).then_some(opposite)
}

/// What `inst` computes; for a store, the load that would read it back.
#[inline]
fn key_of(func: &Function, inst: Value, generation: u32) -> Option<Key> {
    let expr = func.expr(inst);
    let ty = match expr.opcode {
        opcode if opcode.is_pure() => return Some(Key::pure(expr)),
        Opcode::Call => return Key::call(func, inst, generation),
        Opcode::Load => expr.ty,
        Opcode::Store => func.ty(expr.args[1]),
        _ => return None,
    };
    Key::load(ty, split_constant_offset(func, expr.args[0]), generation)
        .filter(|_| !func.is_volatile(inst))
}
