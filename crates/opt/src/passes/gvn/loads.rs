//! Finds what memory holds, from the write that MemorySSA leads to.

use sinopia_analysis::{Definition, Key, Location, MemoryState, Overlap, split_constant_offset};
use sinopia_ir::{Access, Block, Builder, Function, Opcode, Type, Value};

use super::Numbering;
use crate::edit::{constant_in_data, extract, splat};

/// How many copies the bytes of a load are followed back through.
const MAX_COPIES: usize = 3;

/// A load, apart from any instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Read {
    pub ty: Type,
    pub anchor: Value,
    pub distance: i64,
    pub access: Access,
}

impl Read {
    /// A load of `ty` from where the load or store `inst` points.
    pub(super) fn new(func: &Function, inst: Value, ty: Type) -> Self {
        let (anchor, distance) = split_constant_offset(func, func.arg(inst, 0));
        Self { ty, anchor, distance, access: func.access(inst) }
    }

    pub(super) fn location(self, func: &Function) -> Location {
        Location::at(func, self.anchor, self.distance, self.ty.bytes().into(), self.access.tag)
    }

    pub(super) fn key(self, clobber: MemoryState) -> Option<Key> {
        Key::load(self.ty, (self.anchor, self.distance), clobber.as_u32())
    }
}

/// What a read would give.
#[derive(Clone, Copy)]
pub(super) enum Contents {
    /// This value.
    Value(Value),
    /// The bytes of this value, from this offset.
    Part(Value, u64),
    /// This byte, repeated.
    Filled(Value),
    /// Whatever has been there since this state.
    Unknown(MemoryState),
}

impl Contents {
    /// The value for `load`, if it is known.
    pub(super) fn build(self, func: &mut Function, load: Value) -> Option<Value> {
        let ty = func.ty(load);
        match self {
            Self::Value(value) => Some(value),
            Self::Part(value, offset) => {
                Some(extract(&mut Builder::before(func, load), value, offset, ty))
            }
            Self::Filled(byte) => Some(splat(&mut Builder::before(func, load), byte, ty)),
            Self::Unknown(_) => None,
        }
    }
}

impl Numbering<'_> {
    /// What `read` gives in `state`, which is a state in `block`.
    pub(super) fn contents(&mut self, read: Read, state: MemoryState, block: Block) -> Contents {
        self.trace(read, state, block, MAX_COPIES)
    }

    fn trace(&mut self, read: Read, state: MemoryState, block: Block, copies: usize) -> Contents {
        if let Some(constant) =
            constant_in_data(self.func, self.module, (read.anchor, read.distance), read.ty)
        {
            return Contents::Value(constant);
        }
        let clobber = self.memory.clobber(
            self.func,
            &self.aliasing,
            self.tree,
            state,
            read.location(self.func),
        );
        let known = match self.memory.definition(clobber.state) {
            Definition::Write(write, before) if self.func.is_placed(write) => {
                self.written(read, &clobber.location, write, before, block, copies)
            }
            Definition::Entry if self.func.as_slot(clobber.location.object).is_some() => {
                Some(self.arbitrary(read))
            }
            _ => None,
        };
        known.unwrap_or(Contents::Unknown(clobber.state))
    }

    fn arbitrary(&mut self, read: Read) -> Contents {
        Contents::Value(self.func.constant(read.ty, 0))
    }

    /// What `write` leaves in `location`, if it covers all of that.
    fn written(
        &mut self,
        read: Read,
        location: &Location,
        write: Value,
        before: MemoryState,
        block: Block,
        copies: usize,
    ) -> Option<Contents> {
        let written =
            Location::written_by(self.func, write).filter(|_| !self.func.is_volatile(write))?;
        if self.func.opcode(write) == Opcode::LifetimeStart {
            return (written.object == location.object).then(|| self.arbitrary(read));
        }
        let Overlap::At(offset @ 0..) = self.aliasing.overlap(self.func, &written, location) else {
            return None;
        };
        if written.size == Location::UNBOUNDED || offset as u64 + location.size > written.size {
            return None;
        }
        let source = self.func.resolve(self.func.arg(write, 1));
        let bits = self.func.as_constant(source);
        Some(match (self.func.opcode(write), bits) {
            (Opcode::Store, _) if self.func.ty(source) == read.ty => Contents::Value(source),
            (Opcode::Store, Some(bits)) => {
                Contents::Value(self.func.constant(read.ty, bits >> (8 * offset)))
            }
            (Opcode::Store, None) => Contents::Part(source, offset as u64),
            (Opcode::Memset, Some(_)) => {
                Contents::Value(splat(&mut Builder::before(self.func, write), source, read.ty))
            }
            (Opcode::Memset, None) => Contents::Filled(source),
            _ => {
                let (anchor, distance) = split_constant_offset(self.func, source);
                let original = Read {
                    anchor,
                    distance: distance.checked_add(offset)?,
                    access: Access::default(),
                    ..read
                };
                match self.trace(original, before, block, copies.checked_sub(1)?) {
                    Contents::Unknown(clobber) => Contents::Value(
                        self.func.resolve(self.available.find(&original.key(clobber)?, block)?),
                    ),
                    known => known,
                }
            }
        })
    }

    /// Whether `store` writes what is already there.
    pub(super) fn changes_nothing(&mut self, store: Value, state: MemoryState) -> bool {
        let (stored, block) = (self.func.arg(store, 1), self.func.block_of(store));
        if self.func.opcode(stored) != Opcode::Load
            || self.func.access(stored).tag != self.func.access(store).tag
        {
            return false;
        }
        let mut read = Read::new(self.func, store, self.func.ty(stored));
        // A write of another type may have come between.
        read.access.tag = None;
        let is_same_place = split_constant_offset(self.func, self.func.arg(stored, 0))
            == (read.anchor, read.distance);
        is_same_place
            && matches!(self.contents(read, state, block), Contents::Unknown(clobber)
                if read.key(clobber).and_then(|key| self.available.find(&key, block)) == Some(stored))
    }
}
