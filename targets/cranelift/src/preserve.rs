//! Keeps `fs1` for the caller on RISC-V.
//!
//! The psABI makes that register callee-saved, but Cranelift 0.135 takes it for a temporary. A function
//! that may write it is therefore called from a wrapper, at its own address, that saves it.

use sinopia_abi::lp64d::Locator;
use sinopia_codegen::UnwindRule::{CfaOffset, Restored, Saved};
use sinopia_codegen::{MachineCode, Referent, RelocationKind};
use sinopia_ir::{Function, Module, Value};

use crate::Error;

const RA: u32 = 1;
const SP: u32 = 2;
const T0: u32 = 5;
const FS1: u32 = 9;
const DWARF_FS1: u16 = 32 + FS1 as u16;
/// The wrapper copies the arguments on the stack, and reaches them by 12-bit offsets.
const MAX_STACK: u64 = 1000;

/// Whether these two bytes could begin an instruction that writes `fs1`. Data may look like one.
fn may_write(half: u16) -> bool {
    let is_float = matches!(half & 0x7f, 0x07 | 0x43 | 0x47 | 0x4b | 0x4f | 0x53);
    let (is_short_load, is_stack_load) = (half & 0xe003 == 0x2000, half & 0xe003 == 0x2002);
    let target = if is_short_load { 8 + (half >> 2 & 7) } else { half >> 7 & 31 };
    (is_float || is_short_load || is_stack_load) && u32::from(target) == FS1
}

fn from_sp(opcode: u32, to: u32, offset: i32) -> u32 {
    opcode | to << 7 | SP << 15 | (offset as u32) << 20
}

fn store(opcode: u32, data: u32, offset: i32) -> u32 {
    opcode | (offset as u32 & 31) << 7 | SP << 15 | data << 20 | (offset as u32 >> 5) << 25
}

pub(crate) fn preserve_fs1(
    module: &Module,
    func: &Function,
    code: &mut MachineCode,
) -> Result<(), Error> {
    const ADDI: u32 = 0x0013;
    const LD: u32 = 0x3003;
    const FLD: u32 = 0x3007;
    const SD: u32 = 0x3023;
    const FSD: u32 = 0x3027;
    const JAL: u32 = 0x006f;
    const RET: u32 = 0x8067;

    let has_floats =
        (0..func.value_count() as u32).any(|index| func.ty(Value::from_u32(index)).is_float());
    if !has_floats
        || !code.text.as_chunks().0.iter().any(|&half| may_write(u16::from_le_bytes(half)))
    {
        return Ok(());
    }
    let (_, stack) = Locator::params(module.signature(func.signature));
    if stack > MAX_STACK {
        return Err(Error::Declined("this many arguments"));
    }
    let frame = (stack + 16).next_multiple_of(16) as i32;
    let mut words =
        vec![from_sp(ADDI, SP, -frame), store(SD, RA, frame - 8), store(FSD, FS1, frame - 16)];
    for offset in (0..stack as i32).step_by(8) {
        words.extend([from_sp(LD, T0, frame + offset), store(SD, T0, offset)]);
    }
    let leave =
        [from_sp(FLD, FS1, frame - 16), from_sp(LD, RA, frame - 8), from_sp(ADDI, SP, frame), RET];
    let call = 4 * words.len() as u32;
    let start = (call + 4 + 4 * leave.len() as u32).next_multiple_of(code.align);
    words.push(JAL | RA << 7 | (start - call) << 20);
    words.extend(leave);
    words.resize(start as usize / 4, 0);

    code.text.splice(..0, words.into_iter().flat_map(u32::to_le_bytes));
    for relocation in &mut code.relocations {
        relocation.offset += start;
        if relocation.referent == Referent::Text && relocation.kind == RelocationKind::Call {
            relocation.addend += i64::from(start);
        }
    }
    code.map.origins.iter_mut().for_each(|(offset, _)| *offset += start);
    code.unwind.iter_mut().for_each(|(offset, _)| *offset += start);
    let saved = [Saved(RA as u16, -8), Saved(DWARF_FS1, -16)].map(|rule| (12, rule));
    let left =
        [CfaOffset(0), Restored(RA as u16), Restored(DWARF_FS1)].map(|rule| (call + 16, rule));
    code.unwind.splice(..0, [(4, CfaOffset(frame))].into_iter().chain(saved).chain(left));
    Ok(())
}
