//! The `.eh_frame` section, which lets debuggers, profilers and exceptions walk the stack.

use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, EndianVec,
    FrameDescriptionEntry, FrameTable, RelocateWriter, Relocation,
};
use gimli::{Encoding, Format, LittleEndian, Register};
use sinopia_codegen::{MachineCode, UnwindRule};

use crate::Error;
use crate::machine::Machine;

/// A section that `gimli` writes.
#[derive(Clone)]
pub(crate) struct Section {
    pub(crate) bytes: EndianVec<LittleEndian>,
    pub(crate) relocations: Vec<Relocation>,
}

impl Section {
    pub(crate) fn new() -> Self {
        Self { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() }
    }
}

impl RelocateWriter for Section {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

/// Describes `functions`, with a reference to each in turn, which is relative, in 32 bits.
pub(crate) fn eh_frame(machine: &Machine, functions: &[MachineCode]) -> Result<Section, Error> {
    let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: 8 };
    let mut common = CommonInformationEntry::new(encoding, 1, -8, machine.return_address);
    common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    machine.on_entry.iter().for_each(|rule| common.add_instruction(rule.clone()));
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for (symbol, code) in functions.iter().enumerate() {
        let start = Address::Symbol { symbol, addend: 0 };
        let mut entry = FrameDescriptionEntry::new(start, code.text.len() as u32);
        for &(offset, rule) in &code.unwind {
            entry.add_instruction(offset, instruction(rule));
        }
        table.add_fde(common, entry);
    }
    let mut section = EhFrame(Section::new());
    table.write_eh_frame(&mut section)?;
    Ok(section.0)
}

fn instruction(rule: UnwindRule) -> CallFrameInstruction {
    match rule {
        UnwindRule::Cfa(reg, offset) => CallFrameInstruction::Cfa(Register(reg), offset),
        UnwindRule::CfaOffset(offset) => CallFrameInstruction::CfaOffset(offset),
        UnwindRule::Saved(reg, offset) => CallFrameInstruction::Offset(Register(reg), offset),
        UnwindRule::Restored(reg) => CallFrameInstruction::Restore(Register(reg)),
    }
}
