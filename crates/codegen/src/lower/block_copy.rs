//! Small copies and fills, as a few loads and stores.

use sinopia_ir::{Function, Opcode, Value};
use smallvec::SmallVec;

use super::Lower;
use crate::{Source, Target};

/// Longer operations go to the C library.
const MAX_CHUNKS: u64 = 12;
/// A move holds all its chunks in registers at once.
const MAX_MOVED_CHUNKS: u64 = 4;

/// The offsets and sizes of accesses that cover `length` bytes. The last may overlap the one before.
pub fn chunks(length: u32, widest: u32, may_overlap: bool) -> impl Iterator<Item = (u32, u32)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let left = length - done;
        let (fitting, covering) =
            (1 << left.min(widest).checked_ilog2()?, left.next_power_of_two());
        let (offset, size) = if may_overlap && fitting < left && covering <= widest.min(length) {
            (length - covering, covering)
        } else {
            (done, fitting)
        };
        done = offset + size;
        Some((offset, size))
    })
}

/// The length of the block operation `inst`, if a few accesses of `widest` bytes should replace it.
pub fn small_length(ir: &Function, inst: Value, widest: u32) -> Option<u32> {
    let most = if ir.opcode(inst) == Opcode::Memmove { MAX_MOVED_CHUNKS } else { MAX_CHUNKS };
    let length = ir.as_constant(ir.arg(inst, 2))?;
    let is_small = length <= u128::from(most) * u128::from(widest);
    (is_small && !ir.is_volatile(inst)).then_some(length as u32)
}

impl<T: Target> Lower<'_, T> {
    /// Whether `length` bytes of this alignment are few enough for [`Self::copy_chunks`].
    pub fn is_small_copy(&self, length: u64, align: u64) -> bool {
        length <= MAX_CHUNKS * u64::from(self.target.widest_access(align).0)
    }

    /// Copies bytes between ranges that are equal or apart.
    pub fn copy_chunks(&mut self, to: T::Address, from: T::Address, length: u32, align: u64) {
        let (widest, may_overlap) = self.target.widest_access(align);
        for (offset, size) in chunks(length, widest, may_overlap) {
            let data = T::load_chunk(self, from, offset, size);
            T::store_chunk(self, to, offset, size, Source::Reg(data));
        }
    }

    /// Lowers the `memcpy`, `memmove` or `memset` `inst` in line, if it is small. Tells whether it did.
    pub fn small_block_operation(&mut self, inst: Value) -> bool {
        let ir = self.ir;
        let (opcode, source, align) =
            (ir.opcode(inst), ir.arg(inst, 1), ir.access(inst).align.bytes());
        let (mut widest, may_overlap) = self.target.widest_access(align);
        let fill = ir.as_constant(source).filter(|_| opcode == Opcode::Memset);
        if opcode == Opcode::Memset && fill.is_none() {
            widest = widest.min(8);
        }
        let Some(length) = small_length(ir, inst, widest) else { return false };
        let to = T::address(self, ir.arg(inst, 0));
        let chunks = chunks(length, widest, may_overlap);
        if opcode == Opcode::Memset {
            const ONES: i64 = 0x0101_0101_0101_0101;
            let data = match fill {
                Some(byte) => Source::Imm(ONES.wrapping_mul(byte as i64)),
                None => {
                    let byte = T::extend(self, source, false);
                    Source::Reg(T::arithmetic(self, Opcode::Mul, byte, Source::Imm(ONES)))
                }
            };
            chunks.for_each(|(offset, size)| T::store_chunk(self, to, offset, size, data));
            return true;
        }
        let from = T::address(self, source);
        if opcode == Opcode::Memcpy {
            self.copy_chunks(to, from, length, align);
        } else {
            let loaded: SmallVec<[_; 8]> = chunks
                .map(|(offset, size)| (offset, size, T::load_chunk(self, from, offset, size)))
                .collect();
            for (offset, size, data) in loaded {
                T::store_chunk(self, to, offset, size, Source::Reg(data));
            }
        }
        true
    }
}
