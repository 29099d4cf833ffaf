//! Patterns and expansions that several targets use.

use sinopia_ir::{Opcode, Value};

use super::Lower;
use crate::Source::{self, Imm, Reg};
use crate::Target;
use crate::mir::VReg;

/// Counts the ones among the low 32 or 64 `bits` of `a`, by summing pairs of bits, then nibbles, then
/// bytes. `apply` emits an operation of that width.
pub fn count_ones(bits: u32, a: VReg, mut apply: impl FnMut(Opcode, VReg, Source) -> VReg) -> VReg {
    let each_byte = |byte: i64| Imm(byte.wrapping_mul(0x0101_0101_0101_0101) >> (64 - bits));
    let halves = apply(Opcode::Lshr, a, Imm(1));
    let halves = apply(Opcode::And, halves, each_byte(0x55));
    let pairs = apply(Opcode::Sub, a, Reg(halves));
    let low = apply(Opcode::And, pairs, each_byte(0x33));
    let high = apply(Opcode::Lshr, pairs, Imm(2));
    let high = apply(Opcode::And, high, each_byte(0x33));
    let nibbles = apply(Opcode::Add, low, Reg(high));
    let high = apply(Opcode::Lshr, nibbles, Imm(4));
    let bytes = apply(Opcode::Add, high, Reg(nibbles));
    let bytes = apply(Opcode::And, bytes, each_byte(0x0f));
    let total = apply(Opcode::Mul, bytes, each_byte(1));
    apply(Opcode::Lshr, total, Imm((bits - 8).into()))
}

impl<T: Target> Lower<'_, T> {
    /// Whether `value` is an `opcode` that its one user should absorb.
    pub fn absorbs(&self, value: Value, opcode: Opcode) -> bool {
        self.ir.opcode(value) == opcode && self.uses(value) == 1 && self.can_sink(value)
    }

    /// An `opcode` on the operands of `inst`, among the few instructions before it.
    pub fn earlier(&self, inst: Value, opcode: Opcode) -> Option<Value> {
        self.earlier_within(inst, opcode, 16)
    }

    pub(super) fn earlier_within(
        &self,
        inst: Value,
        opcode: Opcode,
        reach: usize,
    ) -> Option<Value> {
        let ir = self.ir;
        let mut earlier = std::iter::successors(ir.prev(inst), |&later| ir.prev(later)).take(reach);
        earlier.find(|&other| ir.opcode(other) == opcode && ir.args(other) == ir.args(inst))
    }

    /// A count of which the processor reads only the bits of `read`, without what changes no others.
    pub fn bare_count(&self, mut count: Value, read: u32) -> Value {
        let ir = self.ir;
        for _ in 0..4 {
            let keeps = match ir.opcode(count) {
                Opcode::And => {
                    ir.as_constant(ir.arg(count, 1)).is_some_and(|mask| mask as u32 & read == read)
                }
                Opcode::Zext | Opcode::Sext | Opcode::Trunc => true,
                _ => false,
            };
            if !keeps || ir.ty(count).bits().min(ir.ty(ir.arg(count, 0)).bits()) < 8 {
                break;
            }
            count = ir.arg(count, 0);
        }
        count
    }
}
