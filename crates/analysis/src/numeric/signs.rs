//! The domain of signs.

use std::fmt;

use crate::Range;
use crate::range::Bounds;

/// A subset of {negative, zero, positive}. Unlike an interval it can say "not zero".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signs(u8);

/// The numbers of each sign.
const PARTS: [Bounds; 3] = [(i128::MIN, -1), (0, 0), (1, i128::MAX)];

impl Signs {
    pub(super) const NONE: Self = Self(0);
    pub(super) const NONZERO: Self = Self(0b101);
    pub(super) const ANY: Self = Self(0b111);

    /// The signs of the numbers in `range`.
    pub(super) fn of(range: Range) -> Self {
        let (low, high) = range.signed;
        Self(u8::from(low < 0) | u8::from(range.unsigned.0 == 0) << 1 | u8::from(high > 0) << 2)
    }

    pub(super) fn join(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn meet(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// The signs of the same bits as an unsigned number.
    pub(super) fn unsigned(self) -> Self {
        Self(self.0 & 0b110 | (self.0 & 1) << 2)
    }

    /// The bounds of each of its signs.
    pub(super) fn parts(self) -> impl Iterator<Item = Bounds> {
        (0..3).filter(move |part| self.0 >> part & 1 != 0).map(|part| PARTS[part])
    }

    /// Whether `number` has one of these signs.
    pub fn contains(self, number: i128) -> bool {
        self.parts().any(|(low, high)| (low..=high).contains(&number))
    }

    /// Whether it says nothing.
    pub fn is_any(self) -> bool {
        self == Self::ANY
    }
}

/// As a comparison with zero, such as `>= 0`.
impl fmt::Display for Signs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            ["none", "< 0", "== 0", "<= 0", "> 0", "!= 0", ">= 0", "any"][usize::from(self.0)],
        )
    }
}
