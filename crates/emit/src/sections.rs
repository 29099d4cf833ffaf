//! Which section each definition goes in.

use cranelift_entity::SecondaryMap;
use object::elf;
use rustc_hash::FxHashMap;
use sinopia_ir::{Data, Linkage, Module, Symbol, SymbolTraits};

/// The sections that ELF gives a type of their own, with the assembler's word for it.
const SPECIAL: [(&str, elf::SectionType, &str); 4] = [
    (".init_array", elf::SHT_INIT_ARRAY, "init_array"),
    (".fini_array", elf::SHT_FINI_ARRAY, "fini_array"),
    (".preinit_array", elf::SHT_PREINIT_ARRAY, "preinit_array"),
    (".note", elf::SHT_NOTE, "note"),
];

/// A section, with all that any of its members asks of it.
#[derive(Default)]
pub(crate) struct Section<'a> {
    pub(crate) name: &'a str,
    pub(crate) executable: bool,
    pub(crate) writable: bool,
    pub(crate) thread_local: bool,
    has_contents: bool,
}

impl Section<'_> {
    fn is_kind_of(&self, family: &str) -> bool {
        self.name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// Whether it takes no room in the file.
    pub(crate) fn is_zeroed(&self) -> bool {
        !self.has_contents && (self.is_kind_of(".bss") || self.is_kind_of(".tbss"))
    }

    /// Its type, and the assembler's word for that.
    pub(crate) fn elf_type(&self) -> (elf::SectionType, &'static str) {
        match SPECIAL.iter().find(|(family, ..)| self.is_kind_of(family)) {
            Some(&(_, number, word)) => (number, word),
            None if self.is_zeroed() => (elf::SHT_NOBITS, "nobits"),
            None => (elf::SHT_PROGBITS, "progbits"),
        }
    }

    /// Its flags, each with the assembler's letter.
    pub(crate) fn flags(&self) -> impl Iterator<Item = (elf::SectionFlags, char)> + use<> {
        let all = [
            (true, (elf::SHF_ALLOC, 'a')),
            (self.writable, (elf::SHF_WRITE, 'w')),
            (self.executable, (elf::SHF_EXECINSTR, 'x')),
            (self.thread_local, (elf::SHF_TLS, 'T')),
        ];
        all.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag))
    }
}

/// The sections of a module.
pub(crate) struct Sections<'a> {
    pub(crate) all: Vec<Section<'a>>,
    /// An index of `all`, for each function and datum that is defined and is not common.
    pub(crate) of: SecondaryMap<Symbol, Option<usize>>,
}

impl<'a> Sections<'a> {
    /// The index of the section that holds the pools of the functions.
    pub(crate) const POOLS: usize = 0;

    pub(crate) fn new(module: &'a Module) -> Self {
        let mut all = vec![Section { name: ".rodata", ..Section::default() }];
        let mut by_name = FxHashMap::from_iter([(".rodata", Self::POOLS)]);
        let mut of = SecondaryMap::new();
        for (symbol, about) in module.live_symbols() {
            let thread_local = about.traits.contains(SymbolTraits::THREADLOCAL);
            let data = module.data_of(symbol);
            let usual = match data {
                Some(data) if about.linkage != Linkage::Common => usual_section(data, thread_local),
                None if module.bodies[symbol].is_some() => ".text",
                _ => continue,
            };
            let name = about.section.as_deref().unwrap_or(usual);
            let index = *by_name.entry(name).or_insert_with(|| {
                all.push(Section { name, ..Section::default() });
                all.len() - 1
            });
            let section = &mut all[index];
            section.executable |= data.is_none();
            section.writable |= !matches!(usual, ".text" | ".rodata");
            section.thread_local |= thread_local;
            section.has_contents |= !data.is_some_and(Data::is_all_zeros);
            of[symbol] = Some(index);
        }
        Sections { all, of }
    }
}

fn usual_section(data: &Data, thread_local: bool) -> &'static str {
    match () {
        () if thread_local && data.is_all_zeros() => ".tbss",
        () if thread_local => ".tdata",
        () if data.is_blank() => ".bss",
        () if data.writable => ".data",
        () if data.relocations.is_empty() => ".rodata",
        () => ".data.rel.ro",
    }
}

/// The visibility of a symbol with these traits and the assembler's word for it, if it is unusual.
pub(crate) fn visibility(traits: SymbolTraits) -> Option<(elf::SymbolVisibility, &'static str)> {
    match () {
        () if traits.contains(SymbolTraits::HIDDEN) => Some((elf::STV_HIDDEN, "hidden")),
        () if traits.contains(SymbolTraits::PROTECTED) => Some((elf::STV_PROTECTED, "protected")),
        () => None,
    }
}
