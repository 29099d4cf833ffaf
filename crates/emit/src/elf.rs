//! Sections, symbols and relocations.

use cranelift_entity::SecondaryMap;
use object::write::{self, Object, SectionId, StandardSection, SymbolId, SymbolSection};
use object::{BinaryFormat, Endianness, RelocationFlags, SectionKind, SymbolFlags, SymbolScope};
use sinopia_codegen::{MachineCode, Referent, Relocation, RelocationKind};
use sinopia_ir::{Data, Linkage, Module, Symbol, SymbolKind};

use crate::machine::Machine;
use crate::{Error, unwind};

/// Code reaches data by 32-bit distances, so all of it must lie within this many bytes.
const MAX_DATA: u64 = (1 << 31) - (1 << 24);

/// The object that holds `functions`, which are the compiled bodies of `module`, and its data.
pub fn write_object(module: &Module, functions: &[MachineCode]) -> Result<Vec<u8>, Error> {
    let machine = Machine::of(module.triple.architecture)?;
    let object = Object::new(BinaryFormat::Elf, machine.architecture, Endianness::Little);
    let mut writer =
        Writer { module, machine, object, symbols: SecondaryMap::new(), library: Vec::new() };
    writer.check_symbols()?;
    let data = writer.define_data();
    writer.define_functions(functions)?;
    for (section, start, data) in data {
        for relocation in &data.relocations {
            let symbol = writer.symbol(relocation.symbol);
            let offset = start + relocation.offset;
            writer.relocate(
                section,
                offset,
                RelocationKind::Absolute,
                symbol,
                relocation.addend,
            )?;
        }
    }
    // Without this section, linkers make the stack executable.
    writer.object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
    Ok(writer.object.write()?)
}

struct Writer<'a> {
    module: &'a Module,
    machine: Machine,
    object: Object<'a>,
    symbols: SecondaryMap<Symbol, Option<SymbolId>>,
    library: Vec<(&'static str, SymbolId)>,
}

impl<'a> Writer<'a> {
    fn check_symbols(&self) -> Result<(), Error> {
        let mut total = 0u64;
        for (symbol, data) in self.module.live_symbols() {
            let size =
                self.module.data_of(symbol).map_or(0, |d| d.size.saturating_add(d.align.bytes()));
            total = total.saturating_add(size);
            let why = match () {
                () if data.name.contains('\0') => "has a zero byte in its name",
                () if total > MAX_DATA => {
                    "does not fit: an object's data must be under 2 GiB in all"
                }
                () => continue,
            };
            return Err(Error::Symbol { name: data.name.clone(), why });
        }
        Ok(())
    }

    /// The object's symbol for `symbol`. One that nothing asks for is left out.
    fn symbol(&mut self, symbol: Symbol) -> SymbolId {
        if let Some(id) = self.symbols[symbol] {
            return id;
        }
        let data = &self.module.symbols[symbol];
        let kind = match data.kind {
            SymbolKind::Function { .. } => object::SymbolKind::Text,
            _ => object::SymbolKind::Data,
        };
        let id = self.declare(&data.name, kind, data.linkage);
        self.symbols[symbol] = Some(id);
        id
    }

    fn declare(&mut self, name: &str, kind: object::SymbolKind, linkage: Linkage) -> SymbolId {
        self.object.add_symbol(write::Symbol {
            name: name.into(),
            value: 0,
            size: 0,
            kind,
            scope: match linkage {
                Linkage::Internal => SymbolScope::Compilation,
                _ => SymbolScope::Dynamic,
            },
            weak: false,
            section: SymbolSection::Undefined,
            flags: SymbolFlags::None,
        })
    }

    /// Places each datum, and returns where those with relocations went.
    fn define_data(&mut self) -> Vec<(SectionId, u64, &'a Data)> {
        let module = self.module;
        let mut relocated = Vec::new();
        for (symbol, data) in module.symbols.keys().filter_map(|s| Some((s, module.data_of(s)?))) {
            let (id, align) = (self.symbol(symbol), data.align.bytes());
            let is_plain = data.relocations.is_empty();
            let (section, start);
            // Even an empty datum has an address of its own.
            let room = data.size.max(1);
            if data.writable && is_plain && data.bytes.iter().all(|&byte| byte == 0) {
                section = self.object.section_id(StandardSection::UninitializedData);
                start = self.object.append_section_bss(section, room, align);
            } else {
                section = self.object.section_id(match (data.writable, is_plain) {
                    (true, _) => StandardSection::Data,
                    (false, true) => StandardSection::ReadOnlyData,
                    (false, false) => StandardSection::ReadOnlyDataWithRel,
                });
                start = self.object.append_section_data(section, &data.bytes, align);
                self.object.append_section_data(
                    section,
                    &vec![0; room as usize - data.bytes.len()],
                    1,
                );
            }
            self.object.set_symbol_data(id, section, start, data.size);
            if !is_plain {
                relocated.push((section, start, data));
            }
        }
        relocated
    }

    fn define_functions(&mut self, functions: &[MachineCode]) -> Result<(), Error> {
        if functions.is_empty() {
            return Ok(());
        }
        let text = self.object.section_id(StandardSection::Text);
        let mut bytes = Vec::with_capacity(functions.iter().map(|f| f.text.len() + 16).sum());
        let mut starts = Vec::with_capacity(functions.len());
        for code in functions {
            bytes.resize(bytes.len().next_multiple_of(code.align as usize), self.machine.padding);
            starts.push(bytes.len() as u64);
            let id = self.symbol(code.symbol);
            self.object.set_symbol_data(id, text, bytes.len() as u64, code.text.len() as u64);
            bytes.extend_from_slice(&code.text);
        }
        let align = functions.iter().map(|code| code.align).fold(1, u32::max);
        self.object.set_section_data(text, bytes, align.into());

        for (code, &start) in functions.iter().zip(&starts) {
            let mut pool = (text, 0);
            if !code.pool.is_empty() {
                let section = self.object.section_id(StandardSection::ReadOnlyData);
                pool = (
                    section,
                    self.object.append_section_data(section, &code.pool, code.pool_align.into()),
                );
            }
            for (relocations, place) in
                [(&code.relocations, (text, start)), (&code.pool_relocations, pool)]
            {
                for &Relocation { offset, kind, referent, addend } in relocations {
                    let (symbol, base) = match referent {
                        Referent::Symbol(symbol) => (self.symbol(symbol), 0),
                        Referent::Library(name) => (self.library_function(name), 0),
                        Referent::Text => (self.object.section_symbol(text), start),
                        Referent::Pool => (self.object.section_symbol(pool.0), pool.1),
                    };
                    self.relocate(
                        place.0,
                        place.1 + u64::from(offset),
                        kind,
                        symbol,
                        addend + base as i64,
                    )?;
                }
            }
        }

        let frames = unwind::eh_frame(&self.machine, functions.iter().zip(starts))?;
        let section = self.object.section_id(StandardSection::EhFrame);
        self.object.set_section_data(section, frames.bytes.into_vec(), 8);
        let symbol = self.object.section_symbol(text);
        for relocation in frames.relocations {
            let offset = relocation.offset as u64;
            self.relocate(section, offset, RelocationKind::Relative, symbol, relocation.addend)?;
        }
        Ok(())
    }

    /// The C library's function of this name, which a private symbol of the module does not hide.
    fn library_function(&mut self, name: &'static str) -> SymbolId {
        if let Some(&(_, id)) = self.library.iter().find(|(known, _)| *known == name) {
            return id;
        }
        let declared = self.module.find_symbol(name);
        let id = match declared
            .filter(|&symbol| self.module.symbols[symbol].linkage == Linkage::External)
        {
            Some(symbol) => self.symbol(symbol),
            None => self.declare(name, object::SymbolKind::Text, Linkage::External),
        };
        self.library.push((name, id));
        id
    }

    fn relocate(
        &mut self,
        section: SectionId,
        offset: u64,
        kind: RelocationKind,
        symbol: SymbolId,
        addend: i64,
    ) -> Result<(), Error> {
        let flags = RelocationFlags::Elf { r_type: (self.machine.relocation_type)(kind) };
        Ok(self
            .object
            .add_relocation(section, write::Relocation { offset, symbol, addend, flags })?)
    }
}
