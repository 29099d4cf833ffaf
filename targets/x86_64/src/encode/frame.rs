//! Prologues and epilogues, with their unwind rules, and all else that moves the stack pointer.
//!
//! Below the return address come `rbp` if it is the frame pointer, the saved registers, padding, and
//! the frame proper.

use sinopia_codegen::UnwindRule::{Cfa, CfaOffset, Restored, Saved};
use sinopia_codegen::frame::PROBE_INTERVAL;
use sinopia_codegen::registers::Reg;
use smallvec::SmallVec;

use super::Encoder;
use super::assembler::{Arg, put};
use super::operands::{based, number};
use crate::op::{Alu, Cond, Probe, Size};
use crate::registers::{ARGUMENTS, R11, RAX, RBP, RSP, SAVE_AREA, dwarf, is_xmm};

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

    /// Where an offset that [`Frame`](sinopia_codegen::frame::Frame) gives is.
    pub(crate) fn in_frame(&self, offset: u32) -> (Reg, i32) {
        match self.frame.base_pointer {
            None if self.frame.dynamic => {
                let (pushed, reserved) = self.extent();
                (RBP, 2 * WORD - pushed - reserved + offset as i32)
            }
            base => (base.unwrap_or(RSP), offset as i32),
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
        if self.frame.needs_probes() {
            // While the stack pointer descends, its goal in `r11` finds the caller's frame.
            self.asm.load_address(Size::Quad, R11.0, based(RSP.0, -reserved));
            if has_pointer {
                self.align(R11);
            } else {
                self.asm.code.unwind(Cfa(dwarf(R11), pushed + reserved));
            }
            self.descend_to(R11.0);
            if !has_pointer {
                self.asm.code.unwind(Cfa(dwarf(RSP), pushed + reserved));
            }
        } else {
            if reserved != 0 {
                self.asm.alu(Alu::Sub, Size::Quad, Arg::Reg(RSP.0), Arg::Imm(reserved.into()));
                if !has_pointer {
                    self.asm.code.unwind(CfaOffset(pushed + reserved));
                }
            }
            self.align(RSP);
        }
        if let Some(base) = self.frame.base_pointer {
            self.asm.load(Size::Quad, base.0, Arg::Reg(RSP.0));
        }
    }

    /// Rounds `reg` down, if the frame asks for more than the ABI's alignment.
    fn align(&mut self, reg: Reg) {
        if self.frame.align > 16 {
            let mask = Arg::Imm(-i64::from(self.frame.align));
            self.asm.alu(Alu::And, Size::Quad, Arg::Reg(reg.0), mask);
        }
    }

    /// Lowers the stack pointer to `goal` a page at a time, and touches each.
    fn descend_to(&mut self, goal: u8) {
        let again = self.asm.code.new_label();
        let (top, touch) = (Arg::Reg(RSP.0), Arg::Memory(based(RSP.0, 0)));
        self.asm.code.bind(again);
        self.asm.probe(Probe::Test, Size::Long, touch, top);
        self.asm.alu(Alu::Sub, Size::Quad, top, Arg::Imm(PROBE_INTERVAL.into()));
        self.asm.probe(Probe::Compare, Size::Quad, top, Arg::Reg(goal));
        self.asm.code.branch(Cond::ABOVE.0.into(), again);
        self.asm.load(Size::Quad, RSP.0, Arg::Reg(goal));
    }

    /// Takes as many bytes of stack as `reg` says, and leaves their address in it.
    pub(super) fn allocate(&mut self, reg: u8) {
        put!(&mut self.asm, negq_m(reg));
        self.asm.alu(Alu::Add, Size::Quad, Arg::Reg(reg), Arg::Reg(RSP.0));
        self.align(Reg(reg));
        self.descend_to(reg);
        self.asm.load_address(Size::Quad, reg, based(RSP.0, self.frame.outgoing as i32));
    }

    /// Saves the argument registers that follow the `named` ones. `al` says if any holds a float.
    pub(super) fn save_arguments(&mut self, named: [u8; 2]) {
        let ((base, area), done) = (self.in_frame(self.frame.save_area), self.asm.code.new_label());
        for (class, (start, bytes)) in SAVE_AREA.into_iter().enumerate() {
            if is_xmm(ARGUMENTS[class][0]) {
                self.asm.probe(Probe::Compare, Size::Byte, Arg::Reg(RAX.0), Arg::Imm(0));
                self.asm.code.branch(Cond::EQUAL.0.into(), done);
            }
            for (index, &reg) in (0..).zip(ARGUMENTS[class]).skip(named[class].into()) {
                let place = Arg::Memory(based(base.0, area + start + bytes * index));
                if is_xmm(reg) {
                    self.asm.float_store(Size::Octa, place, number(reg));
                } else {
                    self.asm.store(Size::Quad, place, Arg::Reg(reg.0));
                }
            }
        }
        self.asm.code.bind(done);
    }

    pub(super) fn epilogue(&mut self) {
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
