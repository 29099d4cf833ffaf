//! Where each part of an object goes in its mapping.

use std::ops::Range;

use object::read::elf::ElfSection64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolIndex};
use rustc_hash::FxHashMap;

use crate::{Elf, LoadError};

const PAGE: usize = 4096;
/// The size of a symbol's jump, and of its entry in the table of addresses.
pub(crate) const ENTRY: usize = 8;

/// Code, constants and variables, each on pages of their own.
pub(crate) struct Layout {
    pub size: usize,
    pub code: Range<usize>,
    pub constants: Range<usize>,
    /// For each symbol, a jump through its entry of `table`, for calls that cannot reach it.
    pub jumps: usize,
    /// The address of each symbol.
    pub table: usize,
    pub commons: FxHashMap<SymbolIndex, usize>,
    sections: FxHashMap<usize, usize>,
}

impl Layout {
    pub(crate) fn new(elf: &Elf<'_>) -> Result<Self, LoadError> {
        let (sections, commons) = Default::default();
        let mut layout =
            Self { size: 0, code: 0..0, constants: 0..0, jumps: 0, table: 0, commons, sections };
        if elf.sections().any(|section| {
            matches!(section.kind(), SectionKind::Tls | SectionKind::UninitializedTls)
        }) {
            return Err(LoadError::Unsupported("thread-local data".into()));
        }
        let table_size = ((elf.symbols().count() + 1) * ENTRY) as u64;
        layout.place_sections(elf, |flags| flags.executable);
        layout.jumps = layout.reserve(table_size, ENTRY as u64);
        layout.code = 0..layout.reserve(0, PAGE as u64);
        layout.place_sections(elf, |flags| !flags.executable && !flags.writable);
        layout.table = layout.reserve(table_size, ENTRY as u64);
        layout.constants = layout.code.end..layout.reserve(0, PAGE as u64);
        layout.place_sections(elf, |flags| !flags.executable && flags.writable);
        for symbol in elf.symbols().filter(ObjectSymbol::is_common) {
            let offset =
                layout.reserve(symbol.size(), symbol.elf_symbol().st_value.get(LittleEndian));
            layout.commons.insert(symbol.index(), offset);
        }
        Ok(layout)
    }

    fn reserve(&mut self, size: u64, align: u64) -> usize {
        let start = self.size.next_multiple_of(align.max(1) as usize);
        self.size = start + size as usize;
        start
    }

    fn place_sections(&mut self, elf: &Elf<'_>, wanted: impl Fn(Permissions) -> bool) {
        for section in
            elf.sections().filter(|section| Permissions::of(section).is_some_and(&wanted))
        {
            // The spare zeros end the unwind tables.
            let offset = self.reserve(section.size() + 4, section.align());
            self.sections.insert(section.index().0, offset);
        }
    }

    /// The bytes of `section`, if it is loaded.
    pub(crate) fn range(
        &self,
        section: &ElfSection64<'_, '_, LittleEndian>,
    ) -> Option<Range<usize>> {
        self.sections.get(&section.index().0).map(|&start| start..start + section.size() as usize)
    }
}

struct Permissions {
    executable: bool,
    writable: bool,
}

impl Permissions {
    fn of(section: &ElfSection64<'_, '_, LittleEndian>) -> Option<Self> {
        let flags = section.elf_section_header().sh_flags.get(LittleEndian);
        let is_relocated_constant =
            section.name().is_ok_and(|name| name.starts_with(".data.rel.ro"));
        flags.contains(object::elf::SHF_ALLOC).then_some(Self {
            executable: flags.contains(object::elf::SHF_EXECINSTR),
            writable: flags.contains(object::elf::SHF_WRITE) && !is_relocated_constant,
        })
    }
}
