//! Finished code as text for the GNU assembler. It is a disassembly, so it shows the very bytes.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, Instruction, Mnemonic, OpKind};
use sinopia_codegen::{MachineCode, Referent, Relocation, RelocationKind, UnwindRule};
use sinopia_ir::{Data, Linkage, Module, Symbol};

/// The assembly text of `module`, whose compiled bodies are `functions`.
pub fn assembly(module: &Module, functions: &[MachineCode]) -> String {
    let mut formatter = GasFormatter::new();
    let options = formatter.options_mut();
    options.set_gas_show_mnemonic_size_suffix(true);
    options.set_space_after_operand_separator(true);
    options.set_uppercase_hex(false);
    options.set_rip_relative_addresses(true);
    options.set_first_operand_char_index(8);
    let mut printer = Printer { module, formatter, out: String::new() };
    printer.module(functions).expect("writing to a string cannot fail");
    printer.out
}

struct Printer<'a> {
    module: &'a Module,
    formatter: GasFormatter,
    out: String,
}

/// `name` as the assembler reads it.
fn quoted(name: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '.';
    if name.chars().all(is_plain) && name.starts_with(|c: char| !c.is_ascii_digit() && c != '.') {
        name.into()
    } else {
        format!("\"{}\"", name.escape_debug())
    }
}

fn with_addend(name: String, addend: i64) -> String {
    if addend == 0 { name } else { format!("{name}{addend:+}") }
}

impl Printer<'_> {
    fn module(&mut self, functions: &[MachineCode]) -> fmt::Result {
        for code in functions {
            self.function(code)?;
        }
        for symbol in self.module.symbols.keys() {
            if let Some(data) = self.module.data_of(symbol) {
                self.datum(symbol, data)?;
            }
        }
        writeln!(self.out, "\t.section .note.GNU-stack,\"\",@progbits")
    }

    fn name(&self, symbol: Symbol) -> String {
        quoted(&self.module.symbols[symbol].name)
    }

    fn define(&mut self, symbol: Symbol, section: &str, kind: &str, align: u64) -> fmt::Result {
        let name = self.name(symbol);
        writeln!(self.out, "\t.section {section}\n\t.balign {align}")?;
        if self.module.symbols[symbol].linkage == Linkage::External {
            writeln!(self.out, "\t.globl {name}")?;
        }
        writeln!(self.out, "\t.type {name},@{kind}\n{name}:")
    }

    fn function(&mut self, code: &MachineCode) -> fmt::Result {
        let id = code.symbol.as_u32();
        let insts: Vec<Instruction> =
            Decoder::new(64, &code.text, DecoderOptions::NONE).into_iter().collect();
        let is_jump = |inst: &Instruction| {
            inst.op0_kind() == OpKind::NearBranch64 && inst.mnemonic() != Mnemonic::Call
        };
        let tables = table_entries(code);
        let jumps = insts.iter().filter(|inst| is_jump(inst)).map(Instruction::near_branch64);
        let labels: BTreeSet<u64> =
            jumps.chain(tables.iter().map(|&(_, _, target)| target)).collect();

        self.define(code.symbol, ".text", "function", code.align.into())?;
        writeln!(self.out, "\t.cfi_startproc")?;
        let (mut relocations, mut unwind) =
            (code.relocations.iter().peekable(), code.unwind.iter().peekable());
        for inst in &insts {
            while let Some(&(_, rule)) = unwind.next_if(|row| u64::from(row.0) <= inst.ip()) {
                self.unwind(rule)?;
            }
            if labels.contains(&inst.ip()) {
                writeln!(self.out, ".L{id}_{:x}:", inst.ip())?;
            }
            let mut text = String::new();
            if let Some(relocation) = relocations.next_if(|r| u64::from(r.offset) < inst.next_ip())
            {
                text = self.relocated(code, inst, relocation);
            } else if is_jump(inst) {
                self.formatter.format_mnemonic(inst, &mut text);
                text = format!("{text:7} .L{id}_{:x}", inst.near_branch64());
            } else {
                self.formatter.format(inst, &mut text);
            }
            writeln!(self.out, "\t{text}")?;
        }
        writeln!(self.out, "\t.cfi_endproc\n\t.size {0},.-{0}", self.name(code.symbol))?;

        if !code.pool.is_empty() {
            writeln!(self.out, "\t.section .rodata\n\t.balign {}\n.L{id}_pool:", code.pool_align)?;
            let mut done = 0;
            for (offset, table, target) in tables {
                self.bytes(&code.pool[done..offset])?;
                writeln!(self.out, "\t.long .L{id}_{target:x}-.L{id}_pool-{table}")?;
                done = offset + 4;
            }
            self.bytes(&code.pool[done..])?;
        }
        writeln!(self.out)
    }

    fn relocated(
        &mut self,
        code: &MachineCode,
        inst: &Instruction,
        relocation: &Relocation,
    ) -> String {
        let name = match relocation.referent {
            Referent::Symbol(symbol) => self.name(symbol),
            Referent::Library(name) => name.into(),
            Referent::Text => self.name(code.symbol),
            Referent::Pool => format!(".L{}_pool", code.symbol.as_u32()),
        };
        let operand = match relocation.kind {
            RelocationKind::Call => return format!("callq   {name}@PLT"),
            RelocationKind::Got => format!("{name}@GOTPCREL"),
            _ => with_addend(
                name,
                relocation.addend + (inst.next_ip() - u64::from(relocation.offset)) as i64,
            ),
        };
        let mut text = String::new();
        self.formatter.format(inst, &mut text);
        text.replacen("(%rip)", &format!("{operand}(%rip)"), 1)
    }

    fn unwind(&mut self, rule: UnwindRule) -> fmt::Result {
        match rule {
            UnwindRule::Cfa(reg, offset) => writeln!(self.out, "\t.cfi_def_cfa {reg}, {offset}"),
            UnwindRule::CfaOffset(offset) => writeln!(self.out, "\t.cfi_def_cfa_offset {offset}"),
            UnwindRule::Saved(reg, offset) => writeln!(self.out, "\t.cfi_offset {reg}, {offset}"),
            UnwindRule::Restored(reg) => writeln!(self.out, "\t.cfi_restore {reg}"),
        }
    }

    fn bytes(&mut self, bytes: &[u8]) -> fmt::Result {
        for line in bytes.chunks(16) {
            let numbers: Vec<_> = line.iter().map(u8::to_string).collect();
            writeln!(self.out, "\t.byte {}", numbers.join(","))?;
        }
        Ok(())
    }

    /// The bytes `from..to` of a datum.
    fn contents(&mut self, data: &Data, from: u64, to: u64) -> fmt::Result {
        let given = data.bytes.len() as u64;
        self.bytes(&data.bytes[from.min(given) as usize..to.min(given) as usize])?;
        match to.saturating_sub(from.max(given)) {
            0 => Ok(()),
            zeros => writeln!(self.out, "\t.zero {zeros}"),
        }
    }

    fn datum(&mut self, symbol: Symbol, data: &Data) -> fmt::Result {
        let section = match (data.writable, data.relocations.is_empty()) {
            (true, true) if data.bytes.is_empty() => ".bss",
            (true, _) => ".data",
            (false, true) => ".rodata",
            (false, false) => ".data.rel.ro,\"aw\"",
        };
        self.define(symbol, section, "object", data.align.bytes())?;
        let mut done = 0;
        for relocation in &data.relocations {
            self.contents(data, done, relocation.offset)?;
            writeln!(
                self.out,
                "\t.quad {}",
                with_addend(self.name(relocation.symbol), relocation.addend)
            )?;
            done = relocation.offset + 8;
        }
        self.contents(data, done, data.size.max(1))?;
        writeln!(self.out, "\t.size {},{}\n", self.name(symbol), data.size)
    }
}

/// For each entry of a jump table: its offset in the pool, its table's, and the code it leads to.
fn table_entries(code: &MachineCode) -> Vec<(usize, u64, u64)> {
    let referenced = code.relocations.iter().filter(|r| r.referent == Referent::Pool);
    // A table's address is taken by `lea`, which has no immediate after its displacement.
    let starts: BTreeSet<u64> = referenced.map(|r| (r.addend + 4) as u64).collect();
    let entry = |relocation: &Relocation| {
        let offset = u64::from(relocation.offset);
        let table = starts.range(..=offset).next_back().copied().unwrap_or(0);
        (offset as usize, table, relocation.addend as u64 - (offset - table))
    };
    code.pool_relocations.iter().map(entry).collect()
}
