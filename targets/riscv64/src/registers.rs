//! The registers, and their parts in the LP64D calling convention.
//!
//! The allocator takes low numbers first, so it sees those that two-byte instructions can name first.

use sinopia_codegen::registers::{Reg, RegSet, RegisterFile};

use crate::isa::FP;

/// The encoding of each of the allocator's registers. The last five general ones are never allocated.
const NUMBERS: [u8; Reg::LIMIT] = [
    15, 14, 13, 12, 11, 10, 8, 9, 16, 17, 6, 7, 28, 29, 30, 5, //
    18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 31, 0, 1, 2, 3, 4, //
    15, 14, 13, 12, 11, 10, 8, 9, 16, 17, 0, 1, 2, 3, 4, 5, //
    18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 6, 7, 28, 29, 30, 31,
];

const GENERAL: RegSet = RegSet((1 << 26) - 1);
const FLOAT: RegSet = RegSet(0xffff_ffff << 32);
const CALLEE_SAVED: RegSet = RegSet(0x03ff_00c0_03ff_00c0);
pub(crate) const CALLER_SAVED: RegSet = RegSet((GENERAL.0 | FLOAT.0) & !CALLEE_SAVED.0);

/// `a0` to `a7`. The first two also carry results.
pub(crate) const ARGUMENTS: [Reg; 8] =
    [Reg(5), Reg(4), Reg(3), Reg(2), Reg(1), Reg(0), Reg(8), Reg(9)];

/// `t1`, through which a last call jumps. No epilogue touches it.
pub(crate) const TAIL_CALLEE: Reg = Reg(10);

/// `fa0` to `fa7`.
pub(crate) fn float_argument(index: usize) -> Reg {
    Reg(32 + ARGUMENTS[index].0)
}

pub(crate) fn file(frame_pointer: bool) -> RegisterFile {
    let pointer = GENERAL.into_iter().find(|&reg| frame_pointer && number(reg) == FP);
    let general = GENERAL - pointer.unwrap_or(Reg::NONE);
    RegisterFile { allocatable: [general, FLOAT], callee_saved: CALLEE_SAVED & (general | FLOAT) }
}

pub(crate) fn is_float(reg: Reg) -> bool {
    FLOAT.has(reg)
}

/// The encoding of `reg`.
pub(crate) fn number(reg: Reg) -> u8 {
    NUMBERS[reg.index()]
}

/// DWARF numbers the float registers from here.
pub(crate) const FIRST_FLOAT: u8 = 32;

pub(crate) fn dwarf(reg: Reg) -> u8 {
    number(reg) + if is_float(reg) { FIRST_FLOAT } else { 0 }
}

pub(crate) fn name(reg: Reg) -> String {
    crate::isa::register_name(number(reg), is_float(reg)).into()
}
