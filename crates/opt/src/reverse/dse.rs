//! Moves a store down past what cannot tell, and leaves a dead store of zero where it was.

use sinopia_analysis::Location;
use sinopia_ir::{Builder, Effects, Function, Opcode, Place, Value};

use crate::{Context, Outcome};

/// How many instructions a store passes at most.
const MAX_DISTANCE: usize = 8;

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let aliasing = context.analyses.aliasing(func, context.module);
    let destination = |store: Value| {
        let is_plain = func.opcode(store) == Opcode::Store && !func.is_volatile(store);
        let location = is_plain.then(|| Location::written_by(func, store))??;
        let is_blind = |&later: &Value| {
            !func.effects(later).contains(Effects::MAY_NOT_CONTINUE)
                && matches!(func.opcode(later), opcode if opcode.is_pure() || opcode.has_access())
                && !aliasing.may_read(func, later, &location)
                && !aliasing.may_write(func, later, &location.untagged())
        };
        let below = std::iter::successors(func.next(store), |&inst| func.next(inst));
        let passed = below.take(MAX_DISTANCE).take_while(is_blind).last();
        func.next(passed.unwrap_or(store))
    };
    let moves: Vec<_> = (super::insts_in_order(func, context).into_iter())
        .filter_map(|inst| Some((inst, destination(inst)?)))
        .filter(|_| context.takes_site())
        .collect();
    // In this order, what a store stops at has not moved yet.
    for &(store, stop) in &moves {
        let ([address, value, _], access) = (func.expr(store).args, func.access(store));
        let zero = func.constant(func.ty(value), 0);
        Builder::before(func, store).store(address, zero, access);
        func.move_to(store, Place::Before(stop));
    }
    Outcome::Instructions.when(!moves.is_empty())
}
