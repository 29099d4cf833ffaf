//! What ELF and DWARF say of each architecture.

use gimli::Register;
use gimli::write::CallFrameInstruction;
use object::elf;
use sinopia_codegen::RelocationKind;
use target_lexicon::Architecture;

use crate::Error;

pub(crate) struct Machine {
    pub(crate) architecture: object::Architecture,
    pub(crate) relocation_type: fn(RelocationKind) -> elf::RelocationType,
    /// Fills the gaps between functions: an instruction that traps.
    pub(crate) padding: u8,
    pub(crate) return_address: Register,
    /// The unwind rules at a function's first instruction.
    pub(crate) on_entry: &'static [CallFrameInstruction],
}

const X86_64: Machine = Machine {
    architecture: object::Architecture::X86_64,
    relocation_type: |kind| match kind {
        RelocationKind::Absolute => elf::R_X86_64_64,
        RelocationKind::Relative => elf::R_X86_64_PC32,
        RelocationKind::Call => elf::R_X86_64_PLT32,
        RelocationKind::Got => elf::R_X86_64_REX_GOTPCRELX,
        RelocationKind::ThreadOffset => elf::R_X86_64_GOTTPOFF,
    },
    padding: 0xcc,
    return_address: gimli::X86_64::RA,
    on_entry: &[
        CallFrameInstruction::Cfa(gimli::X86_64::RSP, 8),
        CallFrameInstruction::Offset(gimli::X86_64::RA, -8),
    ],
};

impl Machine {
    pub(crate) fn of(architecture: Architecture) -> Result<Machine, Error> {
        match architecture {
            Architecture::X86_64 => Ok(X86_64),
            other => Err(Error::Architecture(other)),
        }
    }
}
