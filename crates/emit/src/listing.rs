//! A module as text for the GNU assembler: everything but the instructions, which a target writes.

use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::iter::Peekable;

use sinopia_codegen::{MachineCode, Referent, Relocation, RelocationKind, UnwindRule};
use sinopia_ir::{Data, Linkage, Module, Symbol, SymbolKind};

use crate::machine::Machine;
use crate::sections::{Sections, visibility};

/// A module as text for the assembler.
#[derive(Clone, Debug)]
pub struct Assembly {
    /// The text.
    pub text: String,
    /// For each instruction: its function, its offset there, and where its line starts in `text`.
    pub instructions: Vec<(Symbol, u32, usize)>,
}

/// The assembly of `module`, whose compiled bodies are `functions`, after `header`. For each of them,
/// `instructions` writes the code, given the offsets that its jump tables lead to. The addend of a
/// reference to a table falls short of it by `bias`.
pub fn assembly(
    module: &Module,
    functions: &[MachineCode],
    header: &str,
    bias: i64,
    mut instructions: impl FnMut(&mut Listing, &MachineCode, BTreeSet<u64>) -> fmt::Result,
) -> Assembly {
    let (sections, out) = (Sections::new(module), header.into());
    let mut listing = Listing { module, sections, out, instructions: Vec::new() };
    if functions.iter().any(|code| !code.map.origins.is_empty()) {
        for (number, path) in (1..).zip(module.files.values()) {
            _ = writeln!(listing.out, "\t.file {number} {}", string(path));
        }
    }
    let written = functions.iter().try_for_each(|code| {
        let align = module.symbols[code.symbol].code_align.bytes().max(code.align.into());
        listing.define(code.symbol, "function", align)?;
        writeln!(listing.out, "\t.cfi_startproc")?;
        let tables = table_entries(code, bias);
        match &code.listing {
            Some(text) => listing.foreign(code, text)?,
            None => instructions(
                &mut listing,
                code,
                tables.iter().map(|&(_, _, target)| target).collect(),
            )?,
        }
        writeln!(listing.out, "\t.cfi_endproc\n\t.size {0},.-{0}", listing.name(code.symbol))?;
        listing.pool(code, &tables)
    });
    written.and_then(|()| listing.symbols()).expect("writing to a string cannot fail");
    Assembly { text: listing.out, instructions: listing.instructions }
}

/// Assembly text that is being written.
pub struct Listing<'a> {
    module: &'a Module,
    sections: Sections<'a>,
    /// The text so far.
    pub out: String,
    instructions: Vec<(Symbol, u32, usize)>,
}

/// `text` in quotes, with each awkward byte in octal.
fn string(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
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

/// The address `addend` bytes past `name`.
pub fn with_addend(name: String, addend: i64) -> String {
    if addend == 0 { name } else { format!("{name}{addend:+}") }
}

impl Listing<'_> {
    fn name(&self, symbol: Symbol) -> String {
        quoted(&self.module.symbols[symbol].name)
    }

    /// The label of this offset in the text of `code`.
    pub fn label(code: &MachineCode, offset: u64) -> String {
        format!(".L{}_{offset:x}", code.symbol.as_u32())
    }

    /// The name of what a relocation in `code` refers to.
    pub fn referent(&self, code: &MachineCode, referent: Referent) -> String {
        match referent {
            Referent::Symbol(symbol) => self.name(symbol),
            Referent::Library(name) => name.into(),
            Referent::Text => self.name(code.symbol),
            Referent::Pool => format!(".L{}_pool", code.symbol.as_u32()),
        }
    }

    fn enter(&mut self, section: usize, align: u64) -> fmt::Result {
        let section = &self.sections.all[section];
        let (name, kind) = (section.name.escape_debug(), section.elf_type().1);
        let flags: String = section.flags().map(|(_, letter)| letter).collect();
        writeln!(self.out, "\t.section \"{name}\",\"{flags}\",@{kind}\n\t.balign {align}")
    }

    /// States who can see `symbol`.
    fn declare(&mut self, symbol: Symbol) -> fmt::Result {
        let (name, about) = (self.name(symbol), &self.module.symbols[symbol]);
        let binding = match about.linkage {
            Linkage::External if self.module.defines(symbol) => Some("globl"),
            Linkage::Weak => Some("weak"),
            _ => None,
        };
        let mut words = binding.into_iter().chain(visibility(about.traits).map(|(_, word)| word));
        words.try_for_each(|word| writeln!(self.out, "\t.{word} {name}"))
    }

    fn define(&mut self, symbol: Symbol, kind: &str, align: u64) -> fmt::Result {
        self.enter(self.sections.of[symbol].expect("a definition has a section"), align)?;
        self.declare(symbol)?;
        writeln!(self.out, "\t.type {0},@{kind}\n{0}:", self.name(symbol))
    }

    /// Writes the code of another back end: its `text` as a comment, and then the bytes.
    fn foreign(&mut self, code: &MachineCode, text: &str) -> fmt::Result {
        let machine = Machine::of(self.module.triple.architecture).map_err(|_| fmt::Error)?;
        text.lines().try_for_each(|line| writeln!(self.out, "# {line}"))?;
        let relocated = code.relocations.iter().map(|relocation| u64::from(relocation.offset));
        let labels: BTreeSet<u64> = relocated.chain([0]).collect();
        let changes = code.unwind.iter().map(|&(offset, _)| offset.into());
        let stops: BTreeSet<u64> =
            changes.chain([code.text.len() as u64]).chain(labels.clone()).collect();
        let (mut rules, mut done) = (code.unwind.iter().peekable(), 0);
        let (mut relocations, mut previous) = (code.relocations.iter().peekable(), 0);
        for stop in stops {
            self.bytes(&code.text[std::mem::replace(&mut done, stop as usize)..stop as usize])?;
            self.arrive(code, stop, &labels, &mut rules)?;
            let Some(relocation) = relocations.next_if(|next| u64::from(next.offset) == stop)
            else {
                continue;
            };
            let high = Self::label(code, std::mem::replace(&mut previous, stop));
            if let (RelocationKind::Low, Some(&word)) =
                (relocation.kind, code.text[done..].first_chunk())
            {
                // `.reloc` would lose the label, which the linker needs.
                let field = |at: u32, bits: u32| u32::from_le_bytes(word) >> at & ((1 << bits) - 1);
                let (opcode, kind, to, from) =
                    (field(0, 7), field(12, 3), field(7, 5), field(15, 5));
                writeln!(
                    self.out,
                    "\t.insn i {opcode}, {kind}, x{to}, x{from}, %pcrel_lo({high})"
                )?;
                done += word.len();
                continue;
            }
            let target = match relocation.referent {
                Referent::Text => Self::label(code, 0),
                referent => self.referent(code, referent),
            };
            let name = (machine.relocation_type)(relocation.kind).1;
            writeln!(self.out, "\t.reloc ., {name}, {}", with_addend(target, relocation.addend))?;
        }
        Ok(())
    }

    fn pool(&mut self, code: &MachineCode, tables: &[(usize, u64, u64)]) -> fmt::Result {
        if !code.pool.is_empty() {
            let (pool, mut done) = (self.referent(code, Referent::Pool), 0);
            self.enter(Sections::POOLS, code.pool_align.into())?;
            writeln!(self.out, "{pool}:")?;
            for &(offset, table, target) in tables {
                self.bytes(&code.pool[done..offset])?;
                writeln!(self.out, "\t.long {}-{pool}-{table}", Self::label(code, target))?;
                done = offset + 4;
            }
            self.bytes(&code.pool[done..])?;
        }
        writeln!(self.out)
    }

    /// Writes all that is not a function with a body.
    fn symbols(&mut self) -> fmt::Result {
        let module = self.module;
        for (symbol, about) in module.live_symbols().filter(|&(id, _)| module.bodies[id].is_none())
        {
            let name = self.name(symbol);
            match &about.kind {
                SymbolKind::Data(Some(data)) if about.linkage == Linkage::Common => {
                    writeln!(
                        self.out,
                        "\t.comm {name},{},{}",
                        data.size.max(1),
                        data.align.bytes()
                    )?;
                }
                SymbolKind::Data(Some(data)) => {
                    self.datum(symbol, data)?;
                    continue;
                }
                &SymbolKind::Alias { target, offset } => {
                    let place = with_addend(self.name(target), offset as i64);
                    writeln!(self.out, "\t.set {name},{place}")?;
                }
                _ => {}
            }
            self.declare(symbol)?;
        }
        writeln!(self.out, "\t.section .note.GNU-stack,\"\",@progbits")
    }

    /// Writes what stands before the instruction at `offset`: the `rules` that are due, and its label.
    pub fn arrive<'r>(
        &mut self,
        code: &MachineCode,
        offset: u64,
        labels: &BTreeSet<u64>,
        rules: &mut Peekable<impl Iterator<Item = &'r (u32, UnwindRule)>>,
    ) -> fmt::Result {
        while let Some(&(_, rule)) = rules.next_if(|row| u64::from(row.0) <= offset) {
            self.unwind(rule)?;
        }
        if labels.contains(&offset) {
            writeln!(self.out, "{}:", Self::label(code, offset))?;
        }
        self.source_line(code, offset as u32)?;
        self.instructions.push((code.symbol, offset as u32, self.out.len()));
        Ok(())
    }

    fn source_line(&mut self, code: &MachineCode, offset: u32) -> fmt::Result {
        let origins = &code.map.origins;
        if let Ok(index) = origins.binary_search_by_key(&offset, |origin| origin.0)
            && let Some(func) = &self.module.bodies[code.symbol]
            && let at = func.position(origins[index].1)
            && at.is_known()
        {
            let file = func.frames[at.frame].file.as_u32() + 1;
            writeln!(self.out, "\t.loc {file} {} {}", at.line, at.column)?;
        }
        Ok(())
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
        self.define(symbol, "object", data.align.bytes())?;
        let mut done = 0;
        for relocation in &data.relocations {
            self.contents(data, done, relocation.offset)?;
            let address = with_addend(self.name(relocation.symbol), relocation.addend);
            writeln!(self.out, "\t.quad {address}")?;
            done = relocation.offset + 8;
        }
        let is_listed = self.module.symbols[symbol].section.is_some();
        self.contents(data, done, data.size.max(u64::from(!is_listed)))?;
        writeln!(self.out, "\t.size {},{}\n", self.name(symbol), data.size)
    }
}

/// For each entry of a jump table: its offset in the pool, its table's, and the code it leads to.
fn table_entries(code: &MachineCode, bias: i64) -> Vec<(usize, u64, u64)> {
    let referenced = code.relocations.iter().filter(|r| r.referent == Referent::Pool);
    let starts: BTreeSet<u64> = referenced.map(|r| (r.addend + bias) as u64).collect();
    let entry = |relocation: &Relocation| {
        let offset = u64::from(relocation.offset);
        let table = starts.range(..=offset).next_back().copied().unwrap_or(0);
        (offset as usize, table, relocation.addend as u64 - (offset - table))
    };
    code.pool_relocations.iter().map(entry).collect()
}
