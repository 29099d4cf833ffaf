//! An invented world for one function to run in: its arguments, all memory, and its callees.
//!
//! Whatever the function asks for is made up from a seed, so a run touches nothing real and is the
//! same on every machine. Memory is made up when it is first loaded, to suit the type of that load.

use std::hash::{BuildHasher, Hash};

use cranelift_entity::EntityRef;
use rustc_hash::{FxBuildHasher, FxHashMap};
use sinopia_ir::{Align, Module, Symbol, Type};

use crate::{Cause, Scalar};

/// Where invented pointers, symbols and the stack start. Nothing is below the first.
const HEAP: u64 = 1 << 32;
const SYMBOLS: u64 = 1 << 56;
const STACK: u64 = 1 << 60;
/// Each symbol has 2 to this power bytes.
const SYMBOL_BITS: u32 = 32;

pub(crate) struct World<'m> {
    module: &'m Module,
    seed: u64,
    /// Numbers that the function mentions, and so may treat specially.
    mentioned: &'m [u128],
    /// What memory held before the run, where that has been decided.
    initial: FxHashMap<u64, u8>,
    /// Whether more of it may still be decided, as it may in the first run.
    is_open: bool,
    /// The bytes that this run has written, each with its arbitrary bits.
    pub(crate) written: FxHashMap<u64, (u8, u8)>,
    /// The calls with effects that this run has made: each callee, and all that it was given.
    pub(crate) calls: Vec<Vec<Scalar>>,
    stack_end: u64,
}

impl<'m> World<'m> {
    /// The most bytes that one copy or fill may have.
    pub(crate) const MAX_SPAN: u64 = 1 << 14;

    pub(crate) fn new(module: &'m Module, seed: u64, mentioned: &'m [u128]) -> Self {
        let (initial, written, calls) = Default::default();
        Self { module, seed, mentioned, initial, is_open: true, written, calls, stack_end: STACK }
    }

    /// The world as this run found it.
    pub(crate) fn again(&self) -> Self {
        let fresh = Self::new(self.module, self.seed, self.mentioned);
        Self { initial: self.initial.clone(), is_open: false, ..fresh }
    }

    pub(crate) fn address_of(symbol: Symbol) -> u64 {
        SYMBOLS + ((symbol.index() as u64) << SYMBOL_BITS)
    }

    /// Whether `bits` are an address on the stack, which no two versions of a function agree on.
    pub(crate) fn is_on_stack(bits: u128) -> bool {
        bits >> 40 == u128::from(STACK >> 40)
    }

    pub(crate) fn allocate(&mut self, size: u64, align: Align) -> Result<u64, Cause> {
        let start = (self.stack_end + 16).next_multiple_of(align.bytes());
        self.stack_end = start + size;
        if size > 1 << 20 { Err(Cause::Exhausted("stack")) } else { Ok(start) }
    }

    /// A likely value of `ty`, the same for the same `key`.
    pub(crate) fn value(&self, key: impl Hash, ty: Type) -> u128 {
        let mut random = fastrand::Rng::with_seed(FxBuildHasher.hash_one((self.seed, key)));
        // Worlds differ in how much of them is zero, so that some go deep and some end early.
        let is_zero = random.u64(..8) < self.seed % 4 + u64::from(ty != Type::PTR);
        let bits = match random.u8(..8) {
            _ if is_zero => 0,
            _ if ty == Type::PTR => (HEAP + (random.u64(..1 << 28) << 20)).into(),
            _ if ty.is_float() => ty.float_bits(f64::from(random.i16(..)) / 8.0),
            0..4 => random.u128(..8),
            4..7 => {
                let near = random.choice(self.mentioned).copied().unwrap_or(ty.sign_bit());
                near.wrapping_add_signed(random.i128(-3..=3) / 2)
            }
            _ => random.u128(..),
        };
        bits & ty.mask()
    }

    /// Decides the bytes of a `ty` at `address` that nothing has decided yet.
    pub(crate) fn invent(&mut self, address: u64, ty: Type) {
        if self.is_open && (HEAP..STACK).contains(&address) {
            let bytes = self.value(address, ty).to_le_bytes();
            for (at, byte) in (address..).zip(bytes).take(ty.bytes() as usize) {
                self.initial.entry(at).or_insert(byte);
            }
        }
    }

    fn constant_byte(&self, address: u64) -> Option<u8> {
        let index = (address.checked_sub(SYMBOLS)? >> SYMBOL_BITS) as usize;
        let symbol = (index < self.module.symbols.len()).then(|| Symbol::new(index))?;
        let (data, offset) = (self.module.constant_data(symbol)?, address % (1 << SYMBOL_BITS));
        let after = data.relocations.partition_point(|relocation| relocation.offset <= offset);
        Some(match data.relocations[..after].last().filter(|last| offset < last.offset + 8) {
            Some(holder) => {
                let target = Self::address_of(holder.symbol).wrapping_add_signed(holder.addend);
                target.to_le_bytes()[(offset - holder.offset) as usize]
            }
            None => data.bytes.get(offset as usize).copied().unwrap_or(0),
        })
    }

    /// The byte at `address`, and its arbitrary bits.
    pub(crate) fn byte(&self, address: u64) -> (u8, u8) {
        let before = || self.constant_byte(address).or(self.initial.get(&address).copied());
        self.written.get(&address).copied().unwrap_or_else(|| (before().unwrap_or(0), 0))
    }

    /// Reads bytes. Those that are copied before anything has loaded them are decided here.
    pub(crate) fn read(
        &mut self,
        address: u64,
        bytes: &mut [u8],
        arbitrary: &mut [u8],
    ) -> Result<(), Cause> {
        for (at, (byte, arbitrary)) in valid(address)?.zip(bytes.iter_mut().zip(arbitrary)) {
            if self.is_open && !self.initial.contains_key(&at) {
                self.invent(at & !7, Type::PTR);
            }
            (*byte, *arbitrary) = self.byte(at);
        }
        Ok(())
    }

    pub(crate) fn write(
        &mut self,
        address: u64,
        bytes: &[u8],
        arbitrary: &[u8],
    ) -> Result<(), Cause> {
        if self.constant_byte(address).is_some() {
            return Err(Cause::undefined("constant data is written"));
        }
        // The stack's objects keep their own arbitrary bits.
        let arbitrary = arbitrary.iter().map(|&bits| if address < STACK { bits } else { 0 });
        self.written.extend(valid(address)?.zip(bytes.iter().copied().zip(arbitrary)));
        Ok(())
    }
}

fn valid(address: u64) -> Result<std::ops::RangeFrom<u64>, Cause> {
    let exists = (HEAP..2 * STACK).contains(&address);
    exists.then_some(address..).ok_or_else(|| Cause::undefined("there is no such memory"))
}
