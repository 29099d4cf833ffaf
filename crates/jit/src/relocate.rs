//! Copies sections into their places, and fills in the addresses.

use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, elf};

use crate::layout::{ENTRY, Layout};
use crate::{Elf, LoadError};

/// The opcode of `jmp *disp32(%rip)`.
const JUMP_THROUGH_MEMORY: [u8; 2] = [0xff, 0x25];

pub(crate) struct Relocator<'a> {
    elf: &'a Elf<'a>,
    layout: &'a Layout,
    base: usize,
    memory: &'a mut [u8],
    /// By index of symbol. One that has none matters only if it is used.
    addresses: Vec<Option<usize>>,
}

impl<'a> Relocator<'a> {
    pub(crate) fn new(
        elf: &'a Elf<'a>,
        layout: &'a Layout,
        base: usize,
        memory: &'a mut [u8],
        resolve: &dyn Fn(&str) -> Option<usize>,
    ) -> Result<Self, LoadError> {
        let mut relocator =
            Self { elf, layout, base, memory, addresses: vec![None; elf.symbols().count() + 1] };
        for symbol in elf.symbols() {
            let address = match symbol.section_index() {
                Some(section) => layout
                    .range(&elf.section_by_index(section)?)
                    .map(|range| base + range.start + symbol.address() as usize),
                None if symbol.is_undefined() => {
                    resolve(symbol.name()?).or(symbol.is_weak().then_some(0))
                }
                None => layout.commons.get(&symbol.index()).map(|offset| base + offset),
            };
            let (index, jump) = (symbol.index().0, layout.jumps + ENTRY * symbol.index().0);
            relocator.addresses[index] = address;
            relocator.write(layout.table + ENTRY * index, &address.unwrap_or(0).to_le_bytes());
            relocator.write(jump, &JUMP_THROUGH_MEMORY);
            relocator.write(jump + 2, &((layout.table - layout.jumps - 6) as u32).to_le_bytes());
        }
        Ok(relocator)
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) {
        self.memory[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Fills the mapping, and gives the address of each symbol.
    pub(crate) fn finish(mut self) -> Result<Vec<Option<usize>>, LoadError> {
        for section in self.elf.sections() {
            let Some(range) = self.layout.range(&section) else { continue };
            self.write(range.start, section.data()?);
            for (offset, relocation) in section.relocations() {
                if offset.saturating_add(relocation.size().div_ceil(8).into()) > section.size() {
                    return Err(LoadError::Unsupported("a relocation outside its section".into()));
                }
                self.apply(range.start + offset as usize, &relocation)?;
            }
        }
        Ok(self.addresses)
    }

    fn apply(&mut self, place: usize, relocation: &object::Relocation) -> Result<(), LoadError> {
        let unsupported =
            || LoadError::Unsupported(format!("the relocation {:?}", relocation.flags()));
        let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
            (relocation.target(), relocation.flags())
        else {
            return Err(unsupported());
        };
        let name = self.elf.symbol_by_index(symbol)?.name()?;
        let address = self.addresses[symbol.0].ok_or_else(|| LoadError::Undefined(name.into()))?;
        let with_addend =
            |address: usize| address.wrapping_add_signed(relocation.addend() as isize);
        let distance = |target: usize| {
            i32::try_from(with_addend(target).wrapping_sub(self.base + place) as isize).ok()
        };
        let entry = |table: usize| self.base + table + ENTRY * symbol.0;
        let distance = match r_type {
            elf::R_X86_64_64 => {
                self.write(place, &with_addend(address).to_le_bytes());
                return Ok(());
            }
            elf::R_X86_64_PC32 => distance(address),
            elf::R_X86_64_PLT32 => distance(address).or(distance(entry(self.layout.jumps))),
            elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
                distance(entry(self.layout.table))
            }
            _ => return Err(unsupported()),
        };
        let distance = distance
            .ok_or_else(|| LoadError::Unsupported(format!("code that needs `{name}` nearby")))?;
        self.write(place, &distance.to_le_bytes());
        Ok(())
    }
}
