//! Reads an operation's allocated operands as the assembler's.

use std::slice::Iter;

use cranelift_assembler_x64::{
    Amode, AmodeOffset, AmodeOffsetPlusKnownOffset, DeferredTarget, NonRspGpr, Scale,
};
use sinopia_codegen::mir::{Operand, Place};
use sinopia_codegen::registers::Reg;
use sinopia_codegen::{Relocation, RelocationKind};

use super::Encoder;
use super::assembler::Arg;
use crate::op::{Base, Form, Memory, Op};
use crate::registers::RSP;

/// The encoding of a register of either class.
pub(super) fn number(reg: Reg) -> u8 {
    reg.0 % 16
}

pub(super) fn based(base: u8, offset: i32) -> Amode<u8> {
    let simm32 = AmodeOffsetPlusKnownOffset { simm32: AmodeOffset::new(offset), offset: None };
    Amode::ImmReg { base, simm32, trap: None }
}

fn indexed(base: u8, index: u8, shift: u8, offset: i32) -> Amode<u8> {
    // `rbp` and `r13` need a displacement as a base, but not as an index.
    let (base, index) = if shift == 0 && base % 8 == 5 { (index, base) } else { (base, index) };
    let (index, scale) = (NonRspGpr::new(index), Scale::new(shift));
    Amode::ImmRegRegShift { base, index, scale, simm32: AmodeOffset::new(offset), trap: None }
}

/// `a + b` as an address, unless either is in memory.
pub(super) fn sum(a: Arg, b: Arg) -> Option<Amode<u8>> {
    match (a, b) {
        (Arg::Reg(a), Arg::Reg(b)) => Some(indexed(a, b, 0, 0)),
        (Arg::Reg(a), Arg::Imm(b)) => Some(based(a, b as i32)),
        _ => None,
    }
}

fn next(operands: &mut Iter<Operand>) -> Operand {
    *operands.next().expect("the operands match the operation")
}

impl Encoder<'_> {
    /// The inputs of `op`, taking their registers from `operands`. An absent one reads as zero.
    pub(super) fn inputs(&mut self, op: &Op, operands: &mut Iter<Operand>) -> [Arg; 2] {
        let mut input = |form| match form {
            Form::Absent => Arg::Imm(0),
            Form::Imm => Arg::Imm(op.imm),
            Form::Reg => self.place(self.allocation.place(self.func, next(operands))),
            Form::Memory => self.memory(op.memory, operands),
        };
        [input(op.forms[0]), input(op.forms[1])]
    }

    pub(super) fn place(&mut self, place: Place) -> Arg {
        match place {
            Place::Reg(reg) => Arg::Reg(number(reg)),
            Place::Slot(slot) => {
                let (base, offset) = self.in_frame(self.frame.spills[slot as usize]);
                Arg::Memory(based(base.0, offset))
            }
            Place::Constant(value) => self
                .memory(self.ops[self.func.values[value].recipe as usize].memory, &mut [].iter()),
        }
    }

    fn memory(&mut self, memory: Memory, operands: &mut Iter<Operand>) -> Arg {
        if let Some(referent) = memory.base.referent() {
            let kind = match memory.base {
                Base::Got(_) => RelocationKind::Got,
                Base::ThreadOffset(_) => RelocationKind::ThreadOffset,
                _ => RelocationKind::Relative,
            };
            self.asm.reference =
                Some(Relocation { offset: 0, kind, referent, addend: memory.offset.into() });
            return Arg::Memory(Amode::RipRelative { target: DeferredTarget::None });
        }
        let (base, start) = match memory.base {
            Base::Slot(slot) => self.in_frame(self.frame.slots[slot]),
            Base::SaveArea => self.in_frame(self.frame.save_area),
            Base::Incoming => self.caller_frame(),
            Base::Outgoing => (RSP, 0),
            _ => (next(operands).reg, 0),
        };
        Arg::Memory(match memory.shift {
            Some(shift) => indexed(base.0, next(operands).reg.0, shift, start + memory.offset),
            None => based(base.0, start + memory.offset),
        })
    }
}
