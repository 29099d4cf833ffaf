//! Joins neighbouring stores of constants into one.

use sinopia_analysis::split_constant_offset;
use sinopia_ir::{Opcode, Value};
use smallvec::SmallVec;

use super::Lower;
use crate::{Source, Target};

/// How many instructions are searched for the other stores.
const REACH: usize = 24;

#[derive(Clone, Copy)]
struct Store {
    inst: Value,
    base: Value,
    offset: i64,
    bytes: u32,
    bits: u64,
}

impl<T: Target> Lower<'_, T> {
    /// `inst`, if it stores a constant of less than a word.
    fn short_store(&self, inst: Value) -> Option<Store> {
        let ir = self.ir;
        if ir.opcode(inst) != Opcode::Store || ir.is_volatile(inst) {
            return None;
        }
        let (bits, bytes) =
            (ir.as_constant(ir.arg(inst, 1))? as u64, ir.ty(ir.arg(inst, 1)).bytes());
        let (base, offset) = split_constant_offset(ir, ir.arg(inst, 0));
        (bytes < 8).then_some(Store { inst, base, offset, bytes, bits })
    }

    /// Selects `inst` together with the stores just before it, if they fill a wider access exactly.
    pub(super) fn join_stores(&mut self, inst: Value) -> bool {
        let ir = self.ir;
        let Some(last) = self.short_store(inst) else { return false };
        let earlier = std::iter::successors(ir.prev(inst), |&later| ir.prev(later)).take(REACH);
        let mut run = SmallVec::<[Store; 8]>::from_slice(&[last]);
        let (mut low, mut bits, mut bytes, mut best) = (last, last.bits, last.bytes, None);
        for other in earlier.filter(|&other| !ir.opcode(other).is_pure()) {
            let Some(store) = self.short_store(other).filter(|store| store.base == last.base)
            else {
                break;
            };
            match store.offset.wrapping_sub(low.offset) {
                _ if bytes + store.bytes > 8 => break,
                above if above == bytes.into() => bits |= store.bits << (8 * bytes),
                below if below == -i64::from(store.bytes) => {
                    (low, bits) = (store, bits << (8 * store.bytes) | store.bits);
                }
                _ => break,
            }
            bytes += store.bytes;
            run.push(store);
            let widest = self.target.widest_access(ir.access(low.inst).align.bytes()).0;
            // A constant of more than 32 bits is no cheaper than two stores.
            if bytes.is_power_of_two()
                && bytes <= widest
                && (bytes < 8 || i32::try_from(bits as i64).is_ok())
            {
                best = Some((run.len(), low.inst, bytes, bits));
            }
        }
        let Some((count, lowest, bytes, bits)) = best else { return false };
        run[..count].iter().for_each(|store| self.absorb(store.inst));
        let address = T::address(self, ir.arg(lowest, 0));
        T::store_chunk(self, address, 0, bytes, Source::Imm(bits as i64));
        true
    }
}
