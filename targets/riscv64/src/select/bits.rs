//! Counting and reversing, for which RV64GC has no instructions.

use sinopia_codegen::Source::{Imm, Reg};
use sinopia_codegen::lower::count_ones;
use sinopia_codegen::mir::VReg;
use sinopia_ir::Opcode::{self, And, Lshr, Or, Shl, Xor};
use sinopia_ir::Value;

use super::Selector;
use crate::isa::Mnemonic;

/// The powers of two from `first` that are below `limit`.
fn doubling(first: u32, limit: u32) -> impl Iterator<Item = u32> {
    (first.ilog2()..6).map(|log| 1 << log).take_while(move |&step| step < limit)
}

impl Selector<'_, '_> {
    pub(super) fn count_bits(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (opcode, bits) = (ir.opcode(inst), ir.ty(inst).bits());
        let mut a = self.extend(ir.arg(inst, 0), false);
        if opcode == Opcode::Ctz {
            let (below, zeros) =
                (self.by(Opcode::Sub, a, 1), self.by(Xor, a, ir.ty(inst).mask() as i64));
            a = self.with(And, below, zeros);
        } else if opcode == Opcode::Clz {
            for step in doubling(1, bits) {
                let lower = self.by(Lshr, a, step);
                a = self.with(Or, a, lower);
            }
        }
        let is_word = bits <= 32;
        let size = if is_word { 32 } else { 64 };
        let ones = count_ones(size, a, |opcode, a, b| self.binary(opcode, is_word, a, b));
        match opcode {
            Opcode::Clz => self.instruction(Mnemonic::Sub, &[Imm(bits.into()), Reg(ones)]),
            _ => ones,
        }
    }

    /// Exchanges neighbouring bytes, then pairs of them, then words.
    pub(super) fn swap_bytes(&mut self, inst: Value) -> VReg {
        let bits = self.ir.ty(inst).bits();
        let (size, mut a) = (bits.next_power_of_two(), self.0.reg(self.0.ir.arg(inst, 0)));
        for step in doubling(8, size) {
            let mask = ((u64::MAX >> (64 - size)) / ((1 << step) + 1)) as i64;
            // The last shift left leaves nothing unwanted within the width.
            let low = if 2 * step == size { a } else { self.by(And, a, mask) };
            let (raised, high) = (self.by(Shl, low, step), self.by(Lshr, a, step));
            let lowered = self.by(And, high, mask);
            a = self.with(Or, raised, lowered);
        }
        if size == bits { a } else { self.by(Lshr, a, size - bits) }
    }
}
