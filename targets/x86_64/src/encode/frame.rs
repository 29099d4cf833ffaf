//! Prologues and epilogues, with their unwind rules.
//!
//! Below the return address come `rbp` if it is the frame pointer, the saved registers, padding, and
//! the frame proper.

use cranelift_assembler_x64::inst;
use sinopia_codegen::UnwindRule::{Cfa, CfaOffset, Restored, Saved};
use sinopia_codegen::registers::Reg;
use smallvec::SmallVec;

use super::Encoder;
use super::assembler::{Arg, put};
use super::operands::based;
use crate::op::{Alu, Size};
use crate::registers::{RBP, RSP, dwarf};

const WORD: i32 = 8;

impl Encoder<'_> {
    /// Each register that is pushed, in order, and how far the caller's frame is above it.
    fn pushes(&self) -> SmallVec<[(Reg, i32); 8]> {
        let frame_pointer = self.frame.frame_pointer.then_some(RBP);
        frame_pointer
            .into_iter()
            .chain(self.frame.saved)
            .zip((2..).map(|words| WORD * words))
            .collect()
    }

    /// The bytes that the return address and the pushes take, and the bytes below those.
    fn extent(&self) -> (i32, i32) {
        let pushed = WORD as u32
            * (1 + u32::from(self.frame.frame_pointer) + self.frame.saved.size() as u32);
        let total = (pushed + self.frame.size).next_multiple_of(self.frame.align.clamp(8, 16));
        (pushed as i32, (total - pushed) as i32)
    }

    /// Where the caller's stack pointer was before its call, as a register and an offset.
    pub(super) fn caller_frame(&self) -> (Reg, i32) {
        let (pushed, reserved) = self.extent();
        match (*self.framed, self.frame.frame_pointer) {
            (false, _) => (RSP, WORD),
            (true, true) => (RBP, 2 * WORD),
            (true, false) => (RSP, pushed + reserved),
        }
    }

    pub(crate) fn prologue(&mut self) {
        let (has_pointer, (pushed, reserved)) = (self.frame.frame_pointer, self.extent());
        for (reg, depth) in self.pushes() {
            put!(&mut self.asm, pushq_o(reg.0));
            if !has_pointer || reg == RBP {
                self.asm.code.unwind(CfaOffset(depth));
            }
            self.asm.code.unwind(Saved(dwarf(reg), -depth));
            if has_pointer && reg == RBP {
                self.asm.load(Size::Quad, RBP.0, Arg::Reg(RSP.0));
                self.asm.code.unwind(Cfa(dwarf(RBP), depth));
            }
        }
        if reserved != 0 {
            self.asm.alu(Alu::Sub, Size::Quad, Arg::Reg(RSP.0), Arg::Imm(reserved.into()));
        }
        if has_pointer {
            self.asm.alu(
                Alu::And,
                Size::Quad,
                Arg::Reg(RSP.0),
                Arg::Imm(-i64::from(self.frame.align)),
            );
        } else if reserved != 0 {
            self.asm.code.unwind(CfaOffset(pushed + reserved));
        }
    }

    pub(super) fn ret(&mut self) {
        if std::mem::take(self.framed) {
            let (has_pointer, (pushed, reserved)) = (self.frame.frame_pointer, self.extent());
            if has_pointer {
                self.asm.load_address(Size::Quad, RSP.0, based(RBP.0, 2 * WORD - pushed));
            } else if reserved != 0 {
                self.asm.alu(Alu::Add, Size::Quad, Arg::Reg(RSP.0), Arg::Imm(reserved.into()));
                self.asm.code.unwind(CfaOffset(pushed));
            }
            for (reg, depth) in self.pushes().into_iter().rev() {
                put!(&mut self.asm, popq_o(reg.0));
                self.asm.code.unwind(Restored(dwarf(reg)));
                if !has_pointer {
                    self.asm.code.unwind(CfaOffset(depth - WORD));
                } else if reg == RBP {
                    self.asm.code.unwind(Cfa(dwarf(RSP), WORD));
                }
            }
        }
        inst::retq_zo::new().encode(&mut self.asm);
    }

    pub(crate) fn restate_unwind(&mut self) {
        let (reg, offset) = self.caller_frame();
        self.asm.code.unwind(Cfa(dwarf(reg), offset));
        for (reg, depth) in self.pushes() {
            self.asm.code.unwind(if *self.framed {
                Saved(dwarf(reg), -depth)
            } else {
                Restored(dwarf(reg))
            });
        }
    }
}
