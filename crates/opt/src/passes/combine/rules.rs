//! The matcher that is generated from `crates/rules`, and what it calls.

use sinopia_ir::{Class, Expr, Flags, Opcode, Operation, Resize, Type, Value, evaluate_inline};

use super::{Combiner, Rewrite};

pub(super) fn apply_rules(combiner: &mut Combiner<'_>, inst: Value) -> Option<Rewrite> {
    generated::apply_rules(combiner, inst)
}

#[allow(unused_variables, clippy::all, reason = "generated code")]
mod generated {
    use super::*;

    include!(concat!(env!("OUT_DIR"), "/matcher.rs"));
}

impl Combiner<'_> {
    /// The opcodes of `inst` and of its operands.
    #[inline]
    fn opcodes(&self, inst: Value) -> (Opcode, [Opcode; 3]) {
        let expr = self.func.expr(inst);
        let mut operands = [Opcode::Poison; 3];
        for (opcode, &operand) in operands.iter_mut().zip(expr.operands()) {
            *opcode = self.func.opcode(operand);
        }
        (expr.opcode, operands)
    }

    /// The operands of `value`, if it has this opcode and at least these flags.
    #[inline]
    fn matching(&self, value: Value, opcode: Opcode, flags: Flags) -> Option<[Value; 3]> {
        let expr = self.func.expr(value);
        (expr.opcode == opcode && self.func.flags(value).contains(flags)).then_some(expr.args)
    }

    #[inline]
    fn is_used_once(&self, value: Value) -> bool {
        self.facts[value].uses == 1
    }
}

/// A constant part of a rule; none if it is poison or undefined.
#[inline]
fn fold<const OPCODE: usize>(
    flags: Flags,
    ty: Type,
    operand_ty: Type,
    operands: &[Option<u128>],
) -> Option<u128> {
    let opcode = Opcode::ALL[OPCODE];
    evaluate_inline(Operation { opcode, flags, ty, operand_ty }, operands).ok()?
}

fn fitted(ty: Type, number: u128) -> Option<u128> {
    (number <= ty.mask()).then_some(number)
}
