//! Physical registers, as numbers whose meaning only the target knows.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

/// A physical register. Among equally good registers the allocator takes the lowest number.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Reg(pub u8);

impl Reg {
    /// Register numbers are below this.
    pub const LIMIT: usize = 64;
    /// No register.
    pub const NONE: Reg = Reg(u8::MAX);

    /// The number, for indexing tables.
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// Whether this is a register, and not [`Reg::NONE`].
    pub fn is_some(self) -> bool {
        self != Reg::NONE
    }
}

/// A set of physical registers. It iterates from the lowest number.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct RegSet(pub u64);

impl RegSet {
    /// The set of no registers.
    pub const EMPTY: RegSet = RegSet(0);

    /// The set of these registers.
    pub const fn of(regs: &[Reg]) -> RegSet {
        let (mut bits, mut i) = (0, 0);
        while i < regs.len() {
            bits |= 1 << regs[i].0;
            i += 1;
        }
        RegSet(bits)
    }

    /// Whether `reg` is a member. [`Reg::NONE`] never is.
    pub fn has(self, reg: Reg) -> bool {
        reg.index() < Reg::LIMIT && self.0 >> reg.0 & 1 != 0
    }

    /// Whether there are no members.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The number of members.
    pub fn size(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The member with the lowest number.
    pub fn first(mut self) -> Option<Reg> {
        self.next()
    }
}

impl Iterator for RegSet {
    type Item = Reg;

    fn next(&mut self) -> Option<Reg> {
        let reg = (self.0 != 0).then(|| Reg(self.0.trailing_zeros() as u8))?;
        self.0 &= self.0 - 1;
        Some(reg)
    }
}

impl From<Reg> for RegSet {
    fn from(reg: Reg) -> RegSet {
        RegSet(1u64.checked_shl(reg.0.into()).unwrap_or(0))
    }
}

impl<T: Into<RegSet>> BitOr<T> for RegSet {
    type Output = RegSet;

    fn bitor(self, other: T) -> RegSet {
        RegSet(self.0 | other.into().0)
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;

    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }
}

impl<T: Into<RegSet>> Sub<T> for RegSet {
    type Output = RegSet;

    fn sub(self, other: T) -> RegSet {
        RegSet(self.0 & !other.into().0)
    }
}

impl<T: Into<RegSet>> BitOrAssign<T> for RegSet {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl<T: Into<RegSet>> SubAssign<T> for RegSet {
    fn sub_assign(&mut self, other: T) {
        *self = *self - other;
    }
}

/// A family of interchangeable registers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Class {
    /// Integers and pointers.
    Int,
    /// Floats and vectors.
    Float,
}

impl Class {
    /// Every class.
    pub const ALL: [Class; 2] = [Class::Int, Class::Float];
}

/// The registers that one function may use.
#[derive(Clone, Copy, Default, Debug)]
pub struct RegisterFile {
    /// What the allocator may hand out, for each [`Class`].
    pub allocatable: [RegSet; 2],
    /// Those that the function must give back as it found them.
    pub callee_saved: RegSet,
}

impl RegisterFile {
    /// The allocatable registers of `class`.
    pub fn of(&self, class: Class) -> RegSet {
        self.allocatable[class as usize]
    }
}
