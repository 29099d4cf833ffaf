//! What is promised about an instruction, a memory access, a call or a function.

use bitflags::bitflags;

use crate::AliasTag;

bitflags! {
    /// Marks on an instruction. All but `VOLATILE` make the result poison if they are untrue.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u8 {
        /// The result does not wrap as a signed number.
        const NSW = 1;
        /// The result does not wrap as an unsigned number.
        const NUW = 1 << 1;
        /// A division or a right shift leaves no remainder.
        const EXACT = 1 << 2;
        /// The operands of `or` share no bit.
        const DISJOINT = 1 << 3;
        /// The operand of `zext` is not negative.
        const NNEG = 1 << 4;
        /// `ptradd` stays in the object that it starts from, or just past it.
        const INBOUNDS = 1 << 5;
        /// The access is an effect in itself: never added, removed, merged or reordered.
        const VOLATILE = 1 << 6;
    }
}

bitflags! {
    /// Promises and wishes about a function, or about one call. Those about memory say nothing of
    /// a call that never comes back.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Attrs: u16 {
        /// It reads no memory but its own stack and constant data.
        const NOREAD = 1;
        /// It writes no memory but its own stack, and does no input or output.
        const NOWRITE = 1 << 1;
        /// It always comes back.
        const WILLRETURN = 1 << 2;
        /// It never comes back.
        const NORETURN = 1 << 3;
        /// It seldom runs.
        const COLD = 1 << 4;
        /// Never inline it.
        const NOINLINE = 1 << 5;
        /// Inline it wherever that is possible.
        const ALWAYSINLINE = 1 << 6;
        /// Its author expects inlining to pay.
        const INLINEHINT = 1 << 7;
        /// Each of its loops ends or has an effect, so a loop without effects may be removed.
        const MUSTPROGRESS = 1 << 8;
        /// Of the memory that the module can name, it touches only the objects that its pointer
        /// arguments are in.
        const ARGMEMONLY = 1 << 9;
        /// No pointer argument outlives it or is returned, whole or in part.
        const NOCAPTURE = 1 << 10;
        /// Its result is null or a new object that nothing else points to, like `malloc`'s.
        const ALLOCATES = 1 << 11;
        /// Like `ARGMEMONLY`, but it may also touch C's `errno`.
        const ERRNOMEMONLY = 1 << 12;
        /// It can come back a second time, as `setjmp` does.
        const RETURNSTWICE = 1 << 13;
        /// It is not the C library's function of that name, and its loops do not become calls of those.
        const NOBUILTIN = 1 << 14;
        /// A profile found that this call is among those that take most of the time.
        const HOT = 1 << 15;
    }
}

bitflags! {
    /// What running an instruction can do besides giving its results.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Effects: u8 {
        /// Some operands are undefined behaviour, so it may not run where it did not.
        const MAY_FAULT = 1;
        /// Its result depends on memory.
        const READS = 1 << 1;
        /// It changes memory or the world outside.
        const WRITES = 1 << 2;
        /// Control may never reach the next instruction.
        const MAY_NOT_CONTINUE = 1 << 3;
    }
}

impl Effects {
    /// Whether the instruction matters even if its results are unused.
    #[inline]
    pub fn is_observable(self) -> bool {
        self.intersects(Self::WRITES.union(Self::MAY_NOT_CONTINUE))
    }
}

/// A power of two that an address is a multiple of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align(u8);

impl Align {
    /// No alignment at all.
    pub const ONE: Self = Self(0);

    /// The bytes that a slot, a datum or a parameter can be aligned to, at most.
    pub const LIMIT: u64 = 4096;

    /// The alignment of this many bytes, if that is a power of two below 2³².
    pub const fn new(bytes: u64) -> Option<Self> {
        if bytes.is_power_of_two() && bytes < 1 << 32 {
            Some(Self(bytes.ilog2() as u8))
        } else {
            None
        }
    }

    /// The alignment that C gives to `ty`.
    pub const fn natural(ty: crate::Type) -> Self {
        Self(ty.bytes().next_power_of_two().ilog2() as u8)
    }

    /// The alignment in bytes.
    pub const fn bytes(self) -> u64 {
        1 << self.0
    }

    /// What is still known `offset` bytes on.
    pub fn at_offset(self, offset: u64) -> Self {
        Self(self.0.min(offset.trailing_zeros() as u8))
    }
}

/// What is known of the addresses of a load, a store or a block operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// A less aligned address is undefined behaviour.
    pub align: Align,
    /// Accesses whose tags are unrelated do not overlap. One with no tag may overlap any.
    pub tag: Option<AliasTag>,
}

impl Access {
    /// That of the part which starts `offset` bytes in.
    #[inline]
    pub fn at_offset(self, offset: u64) -> Self {
        Self { align: self.align.at_offset(offset), ..self }
    }

    /// An access with no tag.
    pub const fn aligned(align: Align) -> Self {
        Self { align, tag: None }
    }

    /// What holds for an access that stands for both.
    pub fn merge(self, other: Self) -> Self {
        Self { align: self.align.min(other.align), tag: self.tag.filter(|_| self.tag == other.tag) }
    }

    pub(crate) fn pack(self) -> u32 {
        u32::from(self.align.0) | self.tag.map_or(0, |tag| tag.as_u32() + 1) << 8
    }

    pub(crate) fn unpack(bits: u32) -> Self {
        Self { align: Align(bits as u8), tag: (bits >> 8).checked_sub(1).map(AliasTag::from_u32) }
    }
}
