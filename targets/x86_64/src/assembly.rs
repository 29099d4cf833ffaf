//! Finished code as text for the GNU assembler. It is a disassembly, so it shows the very bytes.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, Instruction, Mnemonic, OpKind};
use sinopia_codegen::{MachineCode, Relocation, RelocationKind};
use sinopia_emit::{Assembly, Listing, with_addend};
use sinopia_ir::Module;

/// The assembly text of `module`, whose compiled bodies are `functions`.
pub fn assembly(module: &Module, functions: &[MachineCode]) -> Assembly {
    let mut formatter = GasFormatter::new();
    let options = formatter.options_mut();
    options.set_gas_show_mnemonic_size_suffix(true);
    options.set_space_after_operand_separator(true);
    options.set_uppercase_hex(false);
    options.set_rip_relative_addresses(true);
    options.set_first_operand_char_index(8);
    // A table's address is taken by `lea`, which has no immediate after its displacement.
    sinopia_emit::assembly(module, functions, "", 4, |listing, code, labels| {
        instructions(listing, &mut formatter, code, labels)
    })
}

fn instructions(
    listing: &mut Listing,
    formatter: &mut GasFormatter,
    code: &MachineCode,
    mut labels: BTreeSet<u64>,
) -> fmt::Result {
    let insts: Vec<Instruction> =
        Decoder::new(64, &code.text, DecoderOptions::NONE).into_iter().collect();
    // A call, or a jump to another function, has a relocation.
    let is_relocated = |inst: &Instruction| {
        code.relocations.binary_search_by_key(&(inst.ip() + 1), |each| each.offset.into()).is_ok()
    };
    let is_jump =
        |inst: &Instruction| inst.op0_kind() == OpKind::NearBranch64 && !is_relocated(inst);
    let jumps = insts.iter().filter(|inst| is_jump(inst)).map(Instruction::near_branch64);
    labels.extend(jumps);

    let (mut relocations, mut unwind) =
        (code.relocations.iter().peekable(), code.unwind.iter().peekable());
    for inst in &insts {
        listing.arrive(code, inst.ip(), &labels, &mut unwind)?;
        let mut text = String::new();
        if is_jump(inst) {
            formatter.format_mnemonic(inst, &mut text);
            text = format!("{text:7} {}", Listing::label(code, inst.near_branch64()));
        } else {
            formatter.format(inst, &mut text);
        }
        if let Some(relocation) = relocations.next_if(|r| u64::from(r.offset) < inst.next_ip()) {
            text = relocated(&text, listing.referent(code, relocation.referent), inst, relocation);
        }
        writeln!(listing.out, "\t{text}")?;
    }
    Ok(())
}

/// The `text` of `inst`, with `name` in the field that `relocation` fills.
fn relocated(text: &str, name: String, inst: &Instruction, relocation: &Relocation) -> String {
    let to_end = (inst.next_ip() - u64::from(relocation.offset)) as i64;
    let operand = match relocation.kind {
        RelocationKind::Call if inst.mnemonic() == Mnemonic::Jmp => {
            return format!("jmp     {name}@PLT");
        }
        RelocationKind::Call => return format!("callq   {name}@PLT"),
        RelocationKind::Got => format!("{name}@GOTPCREL"),
        RelocationKind::ThreadOffset => format!("{name}@GOTTPOFF"),
        _ => with_addend(name, relocation.addend + to_end),
    };
    text.replacen("(%rip)", &format!("{operand}(%rip)"), 1)
}
