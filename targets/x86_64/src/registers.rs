//! The registers, and their parts in the System V calling convention.
//!
//! The general registers have their encodings as numbers, and `xmm0` is 16.

use sinopia_codegen::registers::{Reg, RegSet, RegisterFile};

pub(crate) const RAX: Reg = Reg(0);
pub(crate) const RCX: Reg = Reg(1);
pub(crate) const RDX: Reg = Reg(2);
pub(crate) const RSP: Reg = Reg(4);
pub(crate) const RBP: Reg = Reg(5);
pub(crate) const R11: Reg = Reg(11);

const GENERAL: RegSet = RegSet(0xffff & !(1 << RSP.0));
const XMM: RegSet = RegSet(0xffff_0000);
const CALLEE_SAVED: RegSet = RegSet::of(&[Reg(3), RBP, Reg(12), Reg(13), Reg(14), Reg(15)]);
pub(crate) const CALLER_SAVED: RegSet = RegSet((GENERAL.0 | XMM.0) & !CALLEE_SAVED.0);

/// The registers of arguments, for each class.
pub(crate) const ARGUMENTS: [&[Reg]; 2] = [
    &[Reg(7), Reg(6), RDX, RCX, Reg(8), Reg(9)],
    &[Reg(16), Reg(17), Reg(18), Reg(19), Reg(20), Reg(21), Reg(22), Reg(23)],
];
/// The registers of results, for each class.
pub(crate) const RESULTS: [&[Reg]; 2] = [&[RAX, RDX], &[Reg(16), Reg(17), Reg(18), Reg(19)]];
/// Where each class starts in a variadic function's save area, and the bytes of each register there.
pub(crate) const SAVE_AREA: [(i32, i32); 2] = [(0, 8), (48, 16)];
pub(crate) const SAVE_AREA_BYTES: u64 = 176;

pub(crate) fn file(frame_pointer: bool) -> RegisterFile {
    let general = if frame_pointer { GENERAL - RBP } else { GENERAL };
    RegisterFile { allocatable: [general, XMM], callee_saved: CALLEE_SAVED & general }
}

pub(crate) fn is_xmm(reg: Reg) -> bool {
    XMM.has(reg)
}

/// The DWARF number of `reg`. The return address has the one before `xmm0`.
pub(crate) fn dwarf(reg: Reg) -> u16 {
    let number = u16::from(reg.0) + u16::from(is_xmm(reg));
    [0, 2, 1, 3, 7, 6, 4, 5].get(reg.index()).copied().unwrap_or(number)
}

pub(crate) fn name(reg: Reg) -> String {
    match ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"].get(reg.index()) {
        Some(name) => format!("r{name}"),
        None if is_xmm(reg) => format!("xmm{}", reg.0 - 16),
        None => format!("r{}", reg.0),
    }
}
