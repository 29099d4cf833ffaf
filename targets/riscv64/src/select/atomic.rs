//! Atomic operations. One on a byte or two is a loop on the word around them.

use sinopia_codegen::Source::{Imm, Reg};
use sinopia_codegen::mir::{Effects, Operand, Role, VReg};
use sinopia_codegen::registers::Class;
use sinopia_ir::{Opcode, Value};

use super::Selector;
use crate::isa::Mnemonic;
use crate::op::{Kind, Op};

impl Selector<'_, '_> {
    pub(super) fn atomic(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (opcode, ty, args) = (ir.opcode(inst), ir.ty(inst), ir.args(inst));
        let (double, is_part) = (ty.bits() == 64, ty.bits() < 32);
        let (mut address, mut mask, mut shift) = (self.reg(args[0]), Imm(0), None);
        if is_part {
            let byte = self.by(Opcode::And, address, 3);
            let (bit, ones) = (self.by(Opcode::Shl, byte, 3), self.integer(ty.mask() as i64));
            (mask, shift) = (Reg(self.with(Opcode::Shl, ones, bit)), Some(bit));
            address = self.by(Opcode::And, address, -4);
        }
        let mut in_place = |value| {
            let reg = self.extend(value, !is_part);
            Reg(shift.map_or(reg, |shift| self.with(Opcode::Shl, reg, shift)))
        };
        let expected = if opcode == Opcode::AtomicCas { in_place(args[1]) } else { Imm(0) };
        let inputs = [Reg(address), in_place(args[args.len() - 1]), expected, mask];
        let kind = match (opcode, ty.bits()) {
            (Opcode::AtomicAdd, 32) => Kind::Plain(Mnemonic::AmoaddW),
            (Opcode::AtomicAdd, 64) => Kind::Plain(Mnemonic::AmoaddD),
            (Opcode::AtomicSwap, 32) => Kind::Plain(Mnemonic::AmoswapW),
            (Opcode::AtomicSwap, 64) => Kind::Plain(Mnemonic::AmoswapD),
            _ => Kind::Atomic { opcode, double },
        };
        let old = self.temporary(Class::Int);
        self.operation(Op::new(kind, 0), Some(Operand::new(old, Role::Early)), &inputs).effects =
            Effects::LOAD | Effects::STORE | Effects::BARRIER;
        shift.map_or(old, |shift| self.with(Opcode::Lshr, old, shift))
    }
}
