//! What ELF and DWARF say of each architecture.

use gimli::Register;
use gimli::write::CallFrameInstruction;
use object::elf;
use sinopia_codegen::RelocationKind;
use target_lexicon::Architecture;

use crate::Error;

pub(crate) struct Machine {
    pub(crate) architecture: object::Architecture,
    pub(crate) flags: elf::FileFlags,
    /// The extensions that the code needs, as `.riscv.attributes` states them.
    pub(crate) extensions: Option<&'static str>,
    pub(crate) relocation_type: fn(RelocationKind) -> (elf::RelocationType, &'static str),
    /// The relocation of an offset into a section, in 32 bits.
    pub(crate) section_offset: elf::RelocationType,
    /// Fills the gaps between functions: an instruction that traps.
    pub(crate) padding: u8,
    pub(crate) return_address: Register,
    /// The unwind rules at a function's first instruction.
    pub(crate) on_entry: &'static [CallFrameInstruction],
}

/// A type of relocation, with its name.
macro_rules! named {
    ($name:ident) => {
        (elf::$name, stringify!($name))
    };
}

const X86_64: Machine = Machine {
    architecture: object::Architecture::X86_64,
    flags: elf::FileFlags(0),
    extensions: None,
    relocation_type: |kind| match kind {
        RelocationKind::Absolute => named!(R_X86_64_64),
        RelocationKind::Relative => named!(R_X86_64_PC32),
        RelocationKind::Call => named!(R_X86_64_PLT32),
        RelocationKind::Got => named!(R_X86_64_REX_GOTPCRELX),
        RelocationKind::ThreadOffset => named!(R_X86_64_GOTTPOFF),
        _ => unreachable!("x86-64 has no {kind:?} relocation"),
    },
    section_offset: elf::R_X86_64_32,
    padding: 0xcc,
    return_address: gimli::X86_64::RA,
    on_entry: &[
        CallFrameInstruction::Cfa(gimli::X86_64::RSP, 8),
        CallFrameInstruction::Offset(gimli::X86_64::RA, -8),
    ],
};

const RISCV64: Machine = Machine {
    architecture: object::Architecture::Riscv64,
    flags: elf::FileFlags(elf::EF_RISCV_RVC.0 | elf::EF_RISCV_FLOAT_ABI_DOUBLE.0),
    extensions: Some("rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_zicsr2p0_zifencei2p0"),
    relocation_type: |kind| match kind {
        RelocationKind::Absolute => named!(R_RISCV_64),
        RelocationKind::Relative => named!(R_RISCV_32_PCREL),
        RelocationKind::Call => named!(R_RISCV_CALL_PLT),
        RelocationKind::Got => named!(R_RISCV_GOT_HI20),
        RelocationKind::ThreadOffset => named!(R_RISCV_TLS_GOT_HI20),
        RelocationKind::ShortCall => named!(R_RISCV_JAL),
        RelocationKind::High => named!(R_RISCV_PCREL_HI20),
        RelocationKind::Low => named!(R_RISCV_PCREL_LO12_I),
        RelocationKind::LowStore => named!(R_RISCV_PCREL_LO12_S),
    },
    section_offset: elf::R_RISCV_32,
    padding: 0,
    return_address: gimli::RiscV::RA,
    on_entry: &[CallFrameInstruction::Cfa(gimli::RiscV::SP, 0)],
};

impl Machine {
    /// The contents of `.riscv.attributes`: one vendor's subsection, with one list for the file.
    pub(crate) fn attributes(&self) -> Option<Vec<u8>> {
        const TAG_FILE: u8 = 1;
        const TAG_ARCH: u8 = 5;
        let sized = |before: usize, body: &[u8]| {
            [&((before + 4 + body.len()) as u32).to_le_bytes(), body].concat()
        };
        let list = [&[TAG_ARCH], self.extensions?.as_bytes(), &[0]].concat();
        let subsection = [b"riscv\0", &[TAG_FILE][..], &sized(1, &list)].concat();
        Some([b"A", &sized(0, &subsection)[..]].concat())
    }

    pub(crate) fn of(architecture: Architecture) -> Result<Machine, Error> {
        match architecture {
            Architecture::X86_64 => Ok(X86_64),
            Architecture::Riscv64(_) => Ok(RISCV64),
            other => Err(Error::Architecture(other)),
        }
    }
}
