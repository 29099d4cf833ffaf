//! A function's read-only data: constants and jump tables.

use rustc_hash::FxHashMap;

use crate::mir::{Span, VReg};

/// A table of 32-bit distances, which are filled in once the code is laid out.
pub(crate) struct JumpTable {
    pub(crate) offset: u32,
    /// The block that jumps through it.
    pub(crate) block: u32,
    /// In [`Pool::entries`], for each entry, which of that block's edges it takes.
    pub(crate) entries: Span,
}

#[derive(Default)]
pub(crate) struct Pool {
    pub(crate) bytes: Vec<u8>,
    pub(crate) align: u32,
    pub(crate) tables: Vec<JumpTable>,
    pub(crate) entries: Vec<u32>,
    offsets: FxHashMap<(u128, u32), u32>,
    pub(super) registers: FxHashMap<(u8, u128), VReg>,
}

impl Pool {
    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.align = 1;
        self.tables.clear();
        self.entries.clear();
        self.offsets.clear();
        self.registers.clear();
    }

    fn reserve(&mut self, size: usize, align: u32) -> u32 {
        let offset = self.bytes.len().next_multiple_of(align as usize);
        self.bytes.resize(offset + size, 0);
        self.align = self.align.max(align);
        offset as u32
    }

    pub(super) fn add_array(&mut self, bytes: &[u8], align: u32) -> u32 {
        let offset = self.reserve(bytes.len(), align);
        self.bytes[offset as usize..].copy_from_slice(bytes);
        offset
    }

    pub(super) fn add(&mut self, bits: u128, bytes: u32) -> u32 {
        if let Some(&offset) = self.offsets.get(&(bits, bytes)) {
            return offset;
        }
        let offset = self.add_array(&bits.to_le_bytes()[..bytes as usize], bytes);
        self.offsets.insert((bits, bytes), offset);
        offset
    }

    pub(super) fn add_table(&mut self, block: u32, entries: impl Iterator<Item = u32>) -> u32 {
        let entries = Span::append(&mut self.entries, entries);
        let offset = self.reserve(4 * entries.len(), 4);
        self.tables.push(JumpTable { offset, block, entries });
        offset
    }
}
