//! Prologues and epilogues, with their unwind rules.
//!
//! Below the caller's frame come the argument registers of a variadic function, the saved registers,
//! padding, and the frame proper. A large frame is made in two steps, so that the saved registers
//! stay within reach of the two-byte instructions.

use sinopia_codegen::UnwindRule::{Cfa, CfaOffset, Restored, Saved};
use sinopia_codegen::buffer::BranchEncoding;
use sinopia_codegen::frame::PROBE_INTERVAL;
use smallvec::SmallVec;

use super::Encoder;
use crate::Riscv64;
use crate::isa::Mnemonic::*;
use crate::isa::{FP, RA, SCRATCH, SP, ZERO};
use crate::registers::{FIRST_FLOAT, dwarf, number};

/// The most that a two-byte instruction can add to `sp`.
const MAX_FIRST_STEP: i64 = 496;

impl Encoder<'_, '_> {
    /// The DWARF number of each register that is saved, and how far the caller's frame is above it.
    fn saves(&self) -> SmallVec<[(u8, i64); 28]> {
        let frame = self.0.frame;
        let links = [(RA, frame.calls || frame.frame_pointer), (FP, frame.frame_pointer)];
        let links = links.into_iter().filter_map(|(reg, is_saved)| is_saved.then_some(reg));
        links
            .chain(frame.saved.map(dwarf))
            .zip((1..).map(|words| i64::from(frame.adjoining) + 8 * words))
            .collect()
    }

    /// The bytes that the first step takes, and those that both do.
    fn extent(&self) -> (i64, i64) {
        let frame = self.0.frame;
        let links = if frame.frame_pointer { 2 } else { u32::from(frame.calls) };
        let saved = frame.adjoining + 8 * (links + frame.saved.size() as u32);
        let total = i64::from((saved + frame.size).next_multiple_of(16));
        (if total <= MAX_FIRST_STEP { total } else { saved.next_multiple_of(16).into() }, total)
    }

    /// Where the stack pointer was on entry, as a register and an offset.
    pub(super) fn caller_frame(&self) -> (u8, i64) {
        match (self.0.framed, self.0.frame.frame_pointer) {
            (false, _) => (SP, 0),
            (true, true) => (FP, self.0.frame.adjoining.into()),
            (true, false) => (SP, self.extent().1),
        }
    }

    /// Moves the stack pointer from `from` bytes below the caller's frame to `to` bytes below it.
    fn step(&mut self, from: i64, to: i64) {
        if from != to {
            self.add(SP, SP, from - to);
            self.0.code.unwind(CfaOffset(to as i32));
        }
    }

    pub(crate) fn prologue(&mut self) {
        let (first, total) = self.extent();
        self.step(0, first);
        for (reg, depth) in self.saves() {
            let store = if reg < FIRST_FLOAT { Sd } else { Fsd };
            self.put(store, [ZERO, SP, reg % FIRST_FLOAT], first - depth);
        }
        for (reg, depth) in self.saves() {
            self.0.code.unwind(Saved(reg.into(), -depth as i32));
        }
        let frame = self.0.frame;
        if frame.frame_pointer {
            // It points just above the saved `ra`, where a walk of the frames expects it.
            self.add(FP, SP, first - i64::from(frame.adjoining));
            self.0.code.unwind(Cfa(FP.into(), frame.adjoining as i32));
        }
        if frame.needs_probes() {
            // While the stack pointer descends, its goal finds the caller's frame.
            self.add(SCRATCH, SP, first - total);
            self.find_caller_from(SCRATCH, total);
            self.descend();
            self.find_caller_from(SP, total);
        } else if frame.frame_pointer {
            self.add(SP, SP, first - total);
            if frame.align > 16 {
                self.put(Andi, [SP, SP, ZERO], -i64::from(frame.align));
            }
        } else {
            self.step(first, total);
        }
        if let Some(base) = frame.base_pointer {
            self.add(number(base), SP, 0);
        }
    }

    fn find_caller_from(&mut self, reg: u8, offset: i64) {
        if !self.0.frame.frame_pointer {
            self.0.code.unwind(Cfa(reg.into(), offset as i32));
        }
    }

    /// Lowers the stack pointer to the goal in the scratch register, aligned, and touches each page.
    fn descend(&mut self) {
        let (again, align) = (self.0.code.new_label(), self.0.frame.align);
        for shift in [Srli, Slli].into_iter().filter(|_| align > 16) {
            self.put(shift, [SCRATCH, SCRATCH, ZERO], align.ilog2().into());
        }
        self.0.code.bind(again);
        self.put(Ld, [ZERO, SP, ZERO], 0);
        self.put(Addi, [SP, SP, ZERO], -i64::from(PROBE_INTERVAL / 2));
        self.branch(Bltu, SCRATCH, SP, again);
        self.add(SP, SCRATCH, 0);
    }

    pub(super) fn allocate(&mut self, to: u8, bytes: u8) {
        self.put(Sub, [SCRATCH, SP, bytes], 0);
        self.descend();
        self.add(to, SP, self.0.frame.outgoing.into());
    }

    /// A place in the frame, as a register and an offset.
    pub(crate) fn in_frame(&self, offset: u32) -> (u8, i64) {
        match self.0.frame.base_pointer {
            None if self.0.frame.dynamic => {
                (FP, i64::from(self.0.frame.adjoining + offset) - self.extent().1)
            }
            base => (base.map_or(SP, number), offset.into()),
        }
    }

    /// The first return, which the layout makes the likeliest, has the epilogue for all.
    pub(super) fn ret(&mut self) {
        if let Some(epilogue) = self.0.epilogue.filter(|_| self.0.framed) {
            return self.0.code.branch(Riscv64::ALWAYS, epilogue);
        }
        if self.0.framed {
            let epilogue = *self.0.epilogue.insert(self.0.code.new_label());
            self.0.code.bind(epilogue);
        }
        self.epilogue();
        self.put(Jalr, [ZERO, RA, ZERO], 0);
    }

    pub(super) fn epilogue(&mut self) {
        if std::mem::take(&mut self.0.framed) {
            let (first, total) = self.extent();
            if self.0.frame.frame_pointer {
                self.add(SP, FP, i64::from(self.0.frame.adjoining) - first);
                self.0.code.unwind(Cfa(SP.into(), first as i32));
            } else {
                self.step(total, first);
            }
            for (reg, depth) in self.saves() {
                let load = if reg < FIRST_FLOAT { Ld } else { Fld };
                self.put(load, [reg % FIRST_FLOAT, SP, ZERO], first - depth);
            }
            for (reg, _) in self.saves() {
                self.0.code.unwind(Restored(reg.into()));
            }
            self.step(first, 0);
        }
    }

    pub(crate) fn restate_unwind(&mut self) {
        let (reg, offset) = self.caller_frame();
        self.0.code.unwind(Cfa(reg.into(), offset as i32));
        for (reg, depth) in self.saves() {
            let rule =
                if self.0.framed { Saved(reg.into(), -depth as i32) } else { Restored(reg.into()) };
            self.0.code.unwind(rule);
        }
    }
}
