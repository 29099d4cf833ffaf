//! The types of values. Aggregates are never values: they live in memory.

use std::fmt;
use std::str::FromStr;

/// The type of a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type {
    /// An integer's width, or one of the codes above [`Type::MAX_INT_BITS`].
    lane: u8,
    /// One for a scalar.
    lanes: u8,
}

const NAMED: [(Type, &str); 12] = [
    (Type::VOID, "void"),
    (Type::PTR, "ptr"),
    (Type::F32, "f32"),
    (Type::F64, "f64"),
    (Type::F80, "f80"),
    (Type::F128, "f128"),
    (Type::VECTORS[0], "i8x16"),
    (Type::VECTORS[1], "i16x8"),
    (Type::VECTORS[2], "i32x4"),
    (Type::VECTORS[3], "i64x2"),
    (Type::VECTORS[4], "f32x4"),
    (Type::VECTORS[5], "f64x2"),
];

/// The width of each lane's code.
const WIDTHS: &[u8; 256] = &{
    let (mut widths, mut code) = ([0; 256], 0);
    while code <= Type::F128.lane {
        widths[code as usize] = match Type::scalar(code) {
            Type::F32 => 32,
            Type::PTR | Type::F64 => 64,
            Type::F80 => 80,
            Type::F128 => 128,
            _ => code,
        };
        code += 1;
    }
    widths
};

/// The mask of each width. Looking it up is quicker than shifting 128 bits.
const MASKS: &[u128; 256] = &{
    let (mut masks, mut bits) = ([0; 256], 1);
    while bits <= 128 {
        masks[bits] = u128::MAX >> (128 - bits);
        bits += 1;
    }
    masks
};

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
    /// The x87's extended format: C's `long double` on x86-64.
    pub const F80: Self = Self::scalar(132);
    /// IEEE 754 binary128: C's `long double` on RISC-V.
    pub const F128: Self = Self::scalar(133);
    /// The vectors. Each fills a 128-bit register, with its first lane lowest. Only x86-64 has them.
    pub const VECTORS: [Self; 6] = [
        Self::I8.filling(),
        Self::I16.filling(),
        Self::I32.filling(),
        Self::I64.filling(),
        Self::F32.filling(),
        Self::F64.filling(),
    ];

    const fn filling(self) -> Self {
        Self { lane: self.lane, lanes: (128 / self.bits()) as u8 }
    }

    /// The vector whose lanes have this type, if there is one.
    pub fn vector(self) -> Option<Self> {
        Self::VECTORS.into_iter().find(|vector| vector.lane() == self)
    }

    /// Whether this is a vector. A vector is neither an integer nor a float.
    #[inline]
    pub const fn is_vector(self) -> bool {
        self.lanes > 1
    }

    /// The type of one lane; a scalar's is itself.
    #[inline]
    pub const fn lane(self) -> Self {
        Self::scalar(self.lane)
    }

    /// The number of lanes; one for a scalar.
    #[inline]
    pub const fn lanes(self) -> u32 {
        self.lanes as u32
    }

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
        u16::from_le_bytes([self.lane, self.lanes]).wrapping_sub(0x101) < Self::MAX_INT_BITS as u16
    }

    /// Whether this is a floating-point type.
    #[inline]
    pub const fn is_float(self) -> bool {
        self.lane >= Self::F32.lane && !self.is_vector()
    }

    /// The width in bits.
    #[inline]
    pub const fn bits(self) -> u32 {
        WIDTHS[self.lane as usize] as u32 * self.lanes as u32
    }

    /// How many bytes a load or a store of this type touches.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// The value with every bit set. Values are kept with the bits above their width clear.
    #[inline]
    pub const fn mask(self) -> u128 {
        MASKS[self.bits() as u8 as usize]
    }

    /// The value with only the highest bit set: the least signed value.
    #[inline]
    pub const fn sign_bit(self) -> u128 {
        1 << (self.bits() - 1)
    }

    /// The bits of a value of this type, read as two's complement.
    #[inline]
    pub const fn signed(self, bits: u128) -> i128 {
        let sign = self.mask() ^ self.mask() >> 1;
        (bits & self.mask() ^ sign).wrapping_sub(sign) as i128
    }

    /// The `f64` nearest to the value of this float type that has these bits.
    pub fn float_value(self, bits: u128) -> f64 {
        f64::from_bits(crate::float::convert(self, Self::F64, bits) as u64)
    }

    /// The bits of the value of this float type that is nearest to `number`.
    pub fn float_bits(self, number: f64) -> u128 {
        crate::float::convert(Self::F64, self, number.to_bits().into())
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
