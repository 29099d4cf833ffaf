//! Computes an invariant operand again inside the loop, just before its user.

use sinopia_ir::{Builder, Function, Opcode};

use crate::{Context, Outcome};

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let loops = context.analyses.loops(func);
    let mut changed = false;
    for inst in super::insts_in_order(func, context) {
        let Some(inner) = loops.innermost(func.block_of(inst)) else { continue };
        for index in 0..func.args(inst).len() {
            let operand = func.arg(inst, index);
            // Two freezes of one poison may differ.
            let can_repeat =
                func.opcode(operand).is_pure() && func.opcode(operand) != Opcode::Freeze;
            if can_repeat && !loops.contains(inner, func.block_of(operand)) && context.takes_site()
            {
                let (expr, flags) = (func.expr(operand), func.flags(operand));
                func.args_mut(inst)[index] = Builder::before(func, inst).expr(expr, flags);
                changed = true;
            }
        }
    }
    super::swept(func, context, changed)
}
