//! Sections, symbols and relocations.

use cranelift_entity::{EntityRef, SecondaryMap};
use gimli::write::RelocationTarget;
use object::write::{self, Object, SectionId, StandardSection, SymbolId, SymbolSection};
use object::{
    BinaryFormat, Endianness, FileFlags, RelocationFlags, SectionFlags, SectionKind, SymbolFlags,
    SymbolScope, elf,
};
use sinopia_codegen::{MachineCode, Referent, Relocation, RelocationKind};
use sinopia_ir::{Data, Linkage, Module, Symbol, SymbolKind, SymbolTraits};

use crate::machine::Machine;
use crate::sections::{Section, Sections, visibility};
use crate::{Error, dwarf, unwind};

/// Code reaches data by 32-bit distances, so all of it must lie within this many bytes.
const MAX_DATA: u64 = (1 << 31) - (1 << 24);

/// A section, and an offset in it.
type Place = (SectionId, u64);

/// The object that holds `functions`, which are the compiled bodies of `module`, and its data.
pub fn write_object(module: &Module, functions: &[MachineCode]) -> Result<Vec<u8>, Error> {
    Ok(lay_out(module, functions)?.object.write()?)
}

/// Like [`write_object`], with DWARF that describes the source.
pub fn write_object_for_debugging(
    module: &Module,
    functions: &[MachineCode],
) -> Result<Vec<u8>, Error> {
    let mut writer = lay_out(module, functions)?;
    writer.describe_source(functions)?;
    Ok(writer.object.write()?)
}

fn lay_out<'a>(module: &'a Module, functions: &[MachineCode]) -> Result<Writer<'a>, Error> {
    let machine = Machine::of(module.triple.architecture)?;
    let mut object = Object::new(BinaryFormat::Elf, machine.architecture, Endianness::Little);
    object.flags =
        FileFlags::Elf { os_abi: elf::ELFOSABI_NONE, abi_version: 0, e_flags: machine.flags };
    if let Some(attributes) = machine.attributes() {
        let id = object.add_section(Vec::new(), b".riscv.attributes".to_vec(), SectionKind::Other);
        let section = object.section_mut(id);
        section.flags =
            SectionFlags::Elf { sh_type: elf::SHT_RISCV_ATTRIBUTES, sh_flags: Default::default() };
        section.set_data(attributes, 1);
    }
    let Sections { all, of } = Sections::new(module);
    let sections: Vec<_> = all.iter().map(|section| add_section(&mut object, section)).collect();
    let (symbols, places, library) = Default::default();
    let mut writer = Writer { module, machine, object, symbols, places, library };
    writer.check_symbols()?;
    let section_of = |symbol| of[symbol].map(|index| sections[index]);
    let data =
        || module.symbols.keys().filter_map(|symbol| Some((symbol, module.data_of(symbol)?)));

    data().for_each(|(symbol, data)| writer.define_datum(symbol, data, section_of(symbol)));
    for code in functions {
        writer.define_function(code, section_of(code.symbol).expect("it has a body"));
    }
    writer.define_aliases();
    data().try_for_each(|(symbol, data)| writer.relocate_datum(symbol, data))?;
    for code in functions {
        writer.relocate_function(code, sections[Sections::POOLS])?;
    }
    writer.describe_frames(functions)?;
    // Without this section, linkers make the stack executable.
    writer.object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
    Ok(writer)
}

fn add_section(object: &mut Object, section: &Section) -> SectionId {
    let kind = if section.is_zeroed() { SectionKind::UninitializedData } else { SectionKind::Data };
    let id = object.add_section(Vec::new(), section.name.into(), kind);
    let sh_flags = section.flags().fold(elf::SHF_ALLOC, |all, (flag, _)| all | flag);
    object.section_mut(id).flags = SectionFlags::Elf { sh_type: section.elf_type().0, sh_flags };
    id
}

struct Writer<'a> {
    module: &'a Module,
    machine: Machine,
    object: Object<'a>,
    symbols: SecondaryMap<Symbol, Option<SymbolId>>,
    /// Where each definition went, and its size.
    places: SecondaryMap<Symbol, Option<(Place, u64)>>,
    library: Vec<(&'static str, SymbolId)>,
}

impl Writer<'_> {
    fn check_symbols(&self) -> Result<(), Error> {
        let mut total = 0u64;
        for (symbol, data) in self.module.live_symbols() {
            let size =
                self.module.data_of(symbol).map_or(0, |d| d.size.saturating_add(d.align.bytes()));
            total = total.saturating_add(size);
            let why = match () {
                () if data.name.contains('\0') => "has a zero byte in its name",
                () if data.section.as_ref().is_some_and(|name| name.contains('\0')) => {
                    "has a zero byte in the name of its section"
                }
                () if matches!(data.kind, SymbolKind::Alias { target, .. }
                    if self.module.symbols[target].linkage == Linkage::Common) =>
                {
                    "is an alias of a common symbol, which has no place yet"
                }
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
        let about = &self.module.symbols[symbol];
        let named = if let SymbolKind::Alias { target, .. } = about.kind { target } else { symbol };
        let kind = match () {
            () if about.traits.contains(SymbolTraits::THREADLOCAL) => elf::STT_TLS,
            () if !self.module.defines(symbol) => elf::STT_NOTYPE,
            () if self.module.bodies[named].is_some() => elf::STT_FUNC,
            () => elf::STT_OBJECT,
        };
        let id = self.declare(&about.name, kind, about.linkage, about.traits);
        self.symbols[symbol] = Some(id);
        id
    }

    fn declare(
        &mut self,
        name: &str,
        kind: elf::SymbolType,
        linkage: Linkage,
        traits: SymbolTraits,
    ) -> SymbolId {
        let (scope, binding) = match linkage {
            Linkage::Internal => (SymbolScope::Compilation, elf::STB_LOCAL),
            Linkage::Weak => (SymbolScope::Dynamic, elf::STB_WEAK),
            Linkage::External | Linkage::Common => (SymbolScope::Dynamic, elf::STB_GLOBAL),
        };
        let st_other = visibility(traits).map_or(elf::STV_DEFAULT, |(number, _)| number).into();
        self.object.add_symbol(write::Symbol {
            name: name.into(),
            value: 0,
            size: 0,
            kind: object::SymbolKind::Data,
            scope,
            weak: linkage == Linkage::Weak,
            section: SymbolSection::Undefined,
            flags: SymbolFlags::Elf { st_info: binding | kind, st_other },
        })
    }

    fn define(&mut self, symbol: Symbol, place: Place, size: u64) {
        let id = self.symbol(symbol);
        self.object.set_symbol_data(id, place.0, place.1, size);
        self.places[symbol] = Some((place, size));
    }

    fn place(&self, symbol: Symbol) -> Place {
        self.places[symbol].expect("it has been defined").0
    }

    fn define_datum(&mut self, symbol: Symbol, data: &Data, section: Option<SectionId>) {
        // Even an empty datum has an address of its own, unless its section is read as an array.
        let is_listed = self.module.symbols[symbol].section.is_some();
        let (room, align) = (data.size.max(u64::from(!is_listed)), data.align.bytes());
        let Some(id) = section else {
            let common = self.symbol(symbol);
            let common = self.object.symbol_mut(common);
            return (common.section, common.size, common.value) =
                (SymbolSection::Common, room, align);
        };
        let section = self.object.section_mut(id);
        let start;
        if section.is_bss() {
            start = section.append_bss(room, align);
        } else {
            start = section.append_data(&data.bytes, align);
            section.append_data(&vec![0; room as usize - data.bytes.len()], 1);
        }
        self.define(symbol, (id, start), data.size);
    }

    fn define_function(&mut self, code: &MachineCode, id: SectionId) {
        let align = self.module.symbols[code.symbol].code_align.bytes().max(code.align.into());
        let section = self.object.section_mut(id);
        let end = section.data().len();
        let start = section.append_data(&code.text, align);
        section.data_mut()[end..start as usize].fill(self.machine.padding);
        self.define(code.symbol, (id, start), code.text.len() as u64);
    }

    fn define_aliases(&mut self) {
        for (symbol, about) in self.module.live_symbols() {
            if let SymbolKind::Alias { target, offset } = about.kind {
                let ((section, start), size) =
                    self.places[target].expect("an alias names a definition");
                self.define(symbol, (section, start + offset), size.saturating_sub(offset));
            }
        }
    }

    fn relocate_datum(&mut self, symbol: Symbol, data: &Data) -> Result<(), Error> {
        data.relocations.iter().try_for_each(|relocation| {
            let ((section, start), target) = (self.place(symbol), self.symbol(relocation.symbol));
            let offset = start + relocation.offset;
            self.relocate(section, offset, RelocationKind::Absolute, target, relocation.addend)
        })
    }

    fn relocate_function(&mut self, code: &MachineCode, pools: SectionId) -> Result<(), Error> {
        let text = self.place(code.symbol);
        let pool = match &code.pool[..] {
            [] => (pools, 0),
            bytes => (pools, self.object.append_section_data(pools, bytes, code.pool_align.into())),
        };
        for (relocations, place) in [(&code.relocations, text), (&code.pool_relocations, pool)] {
            for (index, &Relocation { offset, kind, referent, addend }) in
                relocations.iter().enumerate()
            {
                let (symbol, base) = match referent {
                    _ if matches!(kind, RelocationKind::Low | RelocationKind::LowStore) => {
                        (self.label(place, relocations[index - 1].offset), 0)
                    }
                    Referent::Symbol(symbol) => (self.symbol(symbol), 0),
                    Referent::Library(name) => (self.library_function(name), 0),
                    Referent::Text => (self.object.section_symbol(text.0), text.1),
                    Referent::Pool => (self.object.section_symbol(pool.0), pool.1),
                };
                let offset = place.1 + u64::from(offset);
                self.relocate(place.0, offset, kind, symbol, addend + base as i64)?;
            }
        }
        Ok(())
    }

    /// A local symbol for an offset from `start`. The lower part of a distance names its upper so.
    fn label(&mut self, start: Place, offset: u32) -> SymbolId {
        let id = self.declare(".Lhigh", elf::STT_NOTYPE, Linkage::Internal, SymbolTraits::empty());
        self.object.set_symbol_data(id, start.0, start.1 + u64::from(offset), 0);
        id
    }

    fn describe_frames(&mut self, functions: &[MachineCode]) -> Result<(), Error> {
        if functions.is_empty() {
            return Ok(());
        }
        let frames = unwind::eh_frame(&self.machine, functions)?;
        let section = self.object.section_id(StandardSection::EhFrame);
        self.object.set_section_data(section, frames.bytes.into_vec(), 8);
        for (relocation, code) in frames.relocations.iter().zip(functions) {
            let (text, start) = self.place(code.symbol);
            let (offset, symbol) = (relocation.offset as u64, self.object.section_symbol(text));
            self.relocate(section, offset, RelocationKind::Relative, symbol, start as i64)?;
        }
        Ok(())
    }

    fn describe_source(&mut self, functions: &[MachineCode]) -> Result<(), Error> {
        let mut sections = Vec::new();
        dwarf::describe(self.module, functions)?.for_each_mut(|name, section| {
            let (bytes, relocations) =
                (section.bytes.take(), std::mem::take(&mut section.relocations));
            if !bytes.is_empty() {
                let is_text = name == gimli::SectionId::DebugStr;
                let kind = if is_text { SectionKind::DebugString } else { SectionKind::Debug };
                let id = self.object.add_section(Vec::new(), name.name().into(), kind);
                self.object.set_section_data(id, bytes, 1);
                sections.push((name, id, relocations));
            }
            Ok::<_, Error>(())
        })?;
        for (_, section, relocations) in &sections {
            for relocation in relocations {
                let (symbol, start) = match relocation.target {
                    RelocationTarget::Section(name) => {
                        let target = sections.iter().find(|other| other.0 == name);
                        (self.object.section_symbol(target.expect("it was written").1), 0)
                    }
                    // A weak symbol may come to name something else, so its place is used.
                    RelocationTarget::Symbol(index) => match self.places[Symbol::new(index)] {
                        Some(((section, start), _)) => (self.object.section_symbol(section), start),
                        None => (self.symbol(Symbol::new(index)), 0),
                    },
                };
                let r_type = match relocation.size {
                    4 => self.machine.section_offset,
                    _ => (self.machine.relocation_type)(RelocationKind::Absolute).0,
                };
                let (offset, addend) = (relocation.offset as u64, relocation.addend + start as i64);
                let flags = RelocationFlags::Elf { r_type };
                self.object.add_relocation(
                    *section,
                    write::Relocation { offset, symbol, addend, flags },
                )?;
            }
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
            .filter(|&symbol| self.module.symbols[symbol].linkage != Linkage::Internal)
        {
            Some(symbol) => self.symbol(symbol),
            None => self.declare(name, elf::STT_NOTYPE, Linkage::External, SymbolTraits::empty()),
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
        let flags = RelocationFlags::Elf { r_type: (self.machine.relocation_type)(kind).0 };
        Ok(self
            .object
            .add_relocation(section, write::Relocation { offset, symbol, addend, flags })?)
    }
}
