//! Finished code as text for the GNU assembler. It is a disassembly, so it shows the very bytes.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use sinopia_codegen::{MachineCode, RelocationKind};
use sinopia_emit::{Assembly, Listing, with_addend};
use sinopia_ir::Module;

use crate::isa::{Instruction, Mnemonic, RA, SCRATCH, ZERO};

/// The assembly text of `module`, whose compiled bodies are `functions`.
pub fn assembly(module: &Module, functions: &[MachineCode]) -> Assembly {
    sinopia_emit::assembly(module, functions, "\t.option pic\n\t.option norelax\n", 0, instructions)
}

/// Each instruction with its offset. A call or a far jump, which is two, is given as its first.
fn decode(code: &MachineCode) -> Vec<(u64, Instruction)> {
    let (mut insts, mut offset) = (Vec::<(u64, Instruction)>::new(), 0);
    while let Some((inst, size)) = Instruction::decode(&code.text[offset..]) {
        match (insts.last_mut(), inst.mnemonic) {
            (Some((_, first)), Mnemonic::Jalr) if first.mnemonic == Mnemonic::Auipc => {
                if first.registers[0] == SCRATCH {
                    *first = Mnemonic::Jal.of([ZERO; 3], (first.immediate << 12) + inst.immediate);
                }
            }
            _ => insts.push((offset as u64, inst)),
        }
        offset += size;
    }
    assert_eq!(offset, code.text.len(), "all that is encoded can be decoded");
    insts
}

fn instructions(
    listing: &mut Listing,
    code: &MachineCode,
    mut labels: BTreeSet<u64>,
) -> fmt::Result {
    let insts = decode(code);
    let target = |at: u64, inst: Instruction| at.wrapping_add_signed(inst.immediate);
    let jumps =
        insts.iter().filter(|(_, inst)| inst.mnemonic.is_jump() && inst.registers[0] == ZERO);
    labels.extend(jumps.map(|&(at, inst)| target(at, inst)));

    let mut relocations = code.relocations.iter().peekable();
    let mut rules = code.unwind.iter().peekable();
    for (at, inst) in insts {
        listing.arrive(code, at, &labels, &mut rules)?;
        let text = match relocations.next_if(|relocation| u64::from(relocation.offset) == at) {
            Some(relocation) => {
                let name =
                    with_addend(listing.referent(code, relocation.referent), relocation.addend);
                let high =
                    |operator| format!("1: {}", inst.text(Some(&format!("%{operator}({name})"))));
                match relocation.kind {
                    RelocationKind::Call if inst.registers[0] != RA => format!("tail    {name}"),
                    RelocationKind::ShortCall if inst.registers[0] != RA => {
                        format!("jal     zero, {name}")
                    }
                    RelocationKind::Call => format!("call    {name}"),
                    RelocationKind::ShortCall => format!("jal     {name}"),
                    RelocationKind::High => high("pcrel_hi"),
                    RelocationKind::Got => high("got_pcrel_hi"),
                    RelocationKind::ThreadOffset => high("tls_ie_pcrel_hi"),
                    _ => inst.text(Some("%pcrel_lo(1b)")),
                }
            }
            None if inst.mnemonic.is_jump() => {
                let label = Listing::label(code, target(at, inst));
                if inst.is_encodable() {
                    inst.text(Some(&label))
                } else {
                    format!("jump    {label}, t6")
                }
            }
            None => inst.text(None),
        };
        match text.strip_prefix("1: ") {
            Some(text) => writeln!(listing.out, "1:\t{text}")?,
            None => writeln!(listing.out, "\t{text}")?,
        }
    }
    Ok(())
}
