//! The sizes of branches and jumps.
//!
//! A jump reaches 2 KiB in two bytes, 1 MiB in four, and anywhere in eight. A branch reaches 256
//! bytes in two and 4 KiB in four; beyond that, the opposite branch skips a jump.

use sinopia_codegen::buffer::BranchEncoding;

use crate::Riscv64;
use crate::isa::Mnemonic::{self, *};
use crate::isa::immediate::{self, split};
use crate::isa::{Instruction, SCRATCH, ZERO};

/// A branch on two registers, as a condition of the code buffer.
pub(super) fn condition(branch: Mnemonic, a: u8, b: u8) -> u32 {
    let (a, b) = if a == ZERO && matches!(branch, Beq | Bne) { (b, a) } else { (a, b) };
    u32::from_le_bytes([branch as u8, a, b, 0])
}

fn instruction(condition: u32, distance: i64) -> Instruction {
    let [mnemonic, a, b, _] = condition.to_le_bytes();
    Mnemonic::ALL[usize::from(mnemonic)].of([ZERO, a, b], distance)
}

/// The size of the branch that skips a jump.
fn skip_size(condition: u32) -> u32 {
    match instruction(condition, 0) {
        Instruction { mnemonic: Jal, .. } => 0,
        branch if branch.is_compressible() => 2,
        _ => 4,
    }
}

impl BranchEncoding for Riscv64 {
    const ALWAYS: u32 = Jal as u32;

    fn branch_size(condition: u32, distance: i64) -> u32 {
        let direct = instruction(condition, distance);
        if direct.is_encodable() {
            return if direct.is_compressible() { 2 } else { 4 };
        }
        let skip = skip_size(condition);
        skip + if immediate::J.holds(distance - i64::from(skip)) { 4 } else { 8 }
    }

    fn encode_branch(condition: u32, distance: i64, size: u32, text: &mut Vec<u8>) {
        let direct = instruction(condition, distance);
        match size {
            2 => return direct.encode(text),
            4 => return direct.encode_wide(text),
            _ => {}
        }
        let skip = skip_size(condition);
        if skip != 0 {
            direct.mnemonic.inverse().of(direct.registers, size.into()).encode(text);
        }
        let distance = distance - i64::from(skip);
        if size - skip == 4 {
            return Jal.of([ZERO; 3], distance).encode_wide(text);
        }
        let (high, low) = split(distance);
        Auipc.of([SCRATCH, ZERO, ZERO], high).encode_wide(text);
        Jalr.of([ZERO, SCRATCH, ZERO], low).encode_wide(text);
    }

    fn encode_padding(size: u32, text: &mut Vec<u8>) {
        (0..size / 2).for_each(|_| Addi.of([ZERO; 3], 0).encode(text));
    }
}
