//! `f80`, on the x87's stack.
//!
//! The legaliser has put these values in the order of the stack, so each instruction is emitted where
//! it stands, and is never folded, repeated or moved. The values have no registers.

use sinopia_codegen::Error;
use sinopia_codegen::mir::{Role, VReg};
use sinopia_codegen::registers::Class;
use sinopia_ir::{Opcode, Type, Value};

use super::condition::Condition;
use super::{Draft, Input, Selector};
use crate::op::{Cond, Kind, Probe, Size, X87};

impl Selector<'_, '_> {
    /// Says that `value` is popped, so that it will be pushed.
    pub(super) fn take_from_x87(&mut self, value: Value) {
        self.reg(value);
    }

    pub(super) fn x87(&mut self, inst: Value) -> Result<Option<VReg>, Error> {
        use Opcode::*;
        let ir = self.ir;
        let (opcode, first) = (ir.opcode(inst), ir.arg(inst, 0));
        for &operand in ir.args(inst).iter().filter(|&&operand| ir.ty(operand) == Type::F80) {
            self.take_from_x87(operand);
        }
        let draft = |operation, ty| Draft::pinned(Kind::X87(operation), Size::holding(ty));
        let (mut draft, input) = match opcode {
            Load => (draft(X87::Load, Type::F80), Some(Input::Memory(self.address(first)))),
            Store => (draft(X87::Store, Type::F80), Some(Input::Memory(self.address(first)))),
            Fpext => (draft(X87::FromXmm, ir.ty(first)), Some(Input::Reg(self.reg(first)))),
            Fadd | Fsub | Fmul | Fdiv => (draft(X87::Binary(opcode), Type::F80), None),
            Fptrunc => {
                return Ok(Some(self.compute(Class::Float, &draft(X87::ToXmm, ir.ty(inst)))));
            }
            _ => return self.x87_comparison(opcode).map(Some),
        };
        input.into_iter().for_each(|input| _ = draft.input(input, Role::Use));
        self.finish(None, &draft);
        Ok(None)
    }

    /// A choice between 1 and 0 reads even a pair of flags after one comparison.
    fn x87_comparison(&mut self, opcode: Opcode) -> Result<VReg, Error> {
        let exchanged = opcode.swapped().and_then(Cond::of);
        let cond = exchanged.or_else(|| Cond::of(opcode)).ok_or_else(|| {
            Error::Unsupported(format!("`{}` on an `f80` that is not legalised", opcode.name()))
        })?;
        let probe = Probe::X87 { top_first: exchanged.is_some() };
        let condition = Condition::new(probe, Size::Quad, cond, Input::Imm(0), Input::Imm(0));
        let (yes, no) = (self.integer(1), self.integer(0));
        Ok(self.choose(Class::Int, Size::Long, condition, yes, no))
    }
}
