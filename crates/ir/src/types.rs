//! The types of values. Aggregates are never values: they live in memory.

use std::fmt;
use std::str::FromStr;

/// The type of a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type {
    /// An integer's width, or one of the codes above [`Type::MAX_INT_BITS`].
    lane: u8,
    /// One for a scalar; the rest are kept for vectors.
    lanes: u8,
}

const NAMED: [(Type, &str); 4] =
    [(Type::VOID, "void"), (Type::PTR, "ptr"), (Type::F32, "f32"), (Type::F64, "f64")];

impl Type {
    /// The width of the widest integer type.
    pub const MAX_INT_BITS: u32 = 128;

    /// The type of an instruction that has no result.
    pub const VOID: Self = Self::scalar(0);
    /// A truth value. In memory it is a byte that holds 0 or 1.
    pub const I1: Self = Self::int(1);
    /// An 8-bit integer.
    pub const I8: Self = Self::int(8);
    /// A 16-bit integer.
    pub const I16: Self = Self::int(16);
    /// A 32-bit integer.
    pub const I32: Self = Self::int(32);
    /// A 64-bit integer.
    pub const I64: Self = Self::int(64);
    /// A 128-bit integer.
    pub const I128: Self = Self::int(128);
    /// A 64-bit address of anything.
    pub const PTR: Self = Self::scalar(129);
    /// IEEE 754 binary32.
    pub const F32: Self = Self::scalar(130);
    /// IEEE 754 binary64.
    pub const F64: Self = Self::scalar(131);

    const fn scalar(lane: u8) -> Self {
        Self { lane, lanes: 1 }
    }

    /// The integer type of this width, which has no sign of its own.
    ///
    /// # Panics
    /// If `bits` is zero or above [`Type::MAX_INT_BITS`].
    #[inline]
    pub const fn int(bits: u32) -> Self {
        assert!(bits >= 1 && bits <= Self::MAX_INT_BITS);
        Self::scalar(bits as u8)
    }

    /// Whether this is an integer type.
    #[inline]
    pub const fn is_int(self) -> bool {
        self.lane >= 1 && self.lane as u32 <= Self::MAX_INT_BITS
    }

    /// Whether this is a floating-point type.
    #[inline]
    pub const fn is_float(self) -> bool {
        self.lane >= Self::F32.lane
    }

    /// The width in bits.
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Self::F32 => 32,
            Self::PTR | Self::F64 => 64,
            _ => self.lane as u32,
        }
    }

    /// How many bytes a load or a store of this type touches.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// The value with every bit set. Values are kept with the bits above their width clear.
    #[inline]
    pub const fn mask(self) -> u128 {
        match u128::MAX.checked_shr(128 - self.bits()) {
            Some(mask) => mask,
            None => 0,
        }
    }

    /// The value with only the highest bit set: the least signed value.
    #[inline]
    pub const fn sign_bit(self) -> u128 {
        1 << (self.bits() - 1)
    }

    /// The bits of a value of this type, read as two's complement.
    #[inline]
    pub const fn signed(self, bits: u128) -> i128 {
        let spare = 128 - self.bits();
        (bits << spare) as i128 >> spare
    }

    /// The number that the bits of a value of this float type stand for.
    pub fn float_value(self, bits: u128) -> f64 {
        if self == Self::F32 {
            f32::from_bits(bits as u32).into()
        } else {
            f64::from_bits(bits as u64)
        }
    }

    /// The bits of the value of this float type that is nearest to `number`.
    pub fn float_bits(self, number: f64) -> u128 {
        if self == Self::F32 { (number as f32).to_bits().into() } else { number.to_bits().into() }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match NAMED.iter().find(|(ty, _)| ty == self) {
            Some((_, name)) => f.write_str(name),
            None => write!(f, "i{}", self.lane),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Type {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text.strip_prefix('i').map(str::parse) {
            Some(Ok(bits @ 1..=Self::MAX_INT_BITS)) => Ok(Self::int(bits)),
            _ => NAMED.iter().find(|(_, name)| *name == text).map(|&(ty, _)| ty).ok_or(()),
        }
    }
}
