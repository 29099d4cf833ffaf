//! Granger's domain of congruences.

use sinopia_ir::{Opcode, Type};

use crate::location::gcd;

/// The numbers `modulus·ℤ + residue`. With a modulus of zero that is one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Congruence {
    /// Never negative.
    pub modulus: i64,
    /// Below the modulus and not negative, unless the modulus is zero.
    pub residue: i64,
}

impl Congruence {
    pub(super) const ANY: Self = Self { modulus: 1, residue: 0 };
    /// The largest power of two that a modulus can be.
    const MAX_BITS: u32 = 62;

    /// The class of `residue` modulo the greatest common divisor of `moduli`, or one that holds it.
    pub(super) fn new(moduli: &[i128], residue: i128) -> Self {
        let small = |number: i128| match i64::try_from(number) {
            Ok(number) if number != i64::MIN => number.unsigned_abs(),
            _ => 1 << number.trailing_zeros().min(Self::MAX_BITS),
        };
        match (moduli.iter().map(|&modulus| small(modulus)).fold(0, gcd), i64::try_from(residue)) {
            (1, _) => Self::ANY,
            (0, Ok(residue)) => Self { modulus: 0, residue },
            (0, Err(_)) => Self::new(&[1 << Self::MAX_BITS], residue),
            (modulus, _) => {
                Self { modulus: modulus as i64, residue: residue.rem_euclid(modulus.into()) as i64 }
            }
        }
    }

    fn wide(self) -> (i128, i128) {
        (self.modulus.into(), self.residue.into())
    }

    /// Whether `number` is in the class.
    pub fn contains(self, number: i128) -> bool {
        let (modulus, residue) = self.wide();
        (number - residue).checked_rem(modulus).unwrap_or(number - residue) == 0
    }

    pub(super) fn join(self, other: Self) -> Self {
        let ((m, a), (n, b)) = (self.wide(), other.wide());
        if self == other { self } else { Self::new(&[m, n, a - b], a) }
    }

    /// The finer of two classes that hold one number.
    pub(super) fn meet(self, other: Self) -> Self {
        if self.modulus == 0 || other.modulus != 0 && self.modulus >= other.modulus {
            self
        } else {
            other
        }
    }

    pub(super) fn overlaps(self, other: Self) -> bool {
        let ((m, a), (n, b)) = (self.wide(), other.wide());
        Self::new(&[m, n], a).contains(b)
    }

    /// What survives adding any multiple of the size of `ty`.
    pub(super) fn wrapped(self, ty: Type) -> Self {
        Self::new(&[self.modulus.into(), 1 << ty.bits()], self.residue.into())
    }

    /// The class of a signed operation's result, before any wrapping.
    pub(super) fn binary(self, opcode: Opcode, other: Self, ty: Type) -> Self {
        let ((m, a), (n, b)) = (self.wide(), other.wide());
        // The number of low bits that are known.
        let known = |modulus: i128| modulus.trailing_zeros().min(Self::MAX_BITS);
        let both = known(m).min(known(n));
        match opcode {
            Opcode::Add => Self::new(&[m, n], a + b),
            Opcode::Sub => Self::new(&[m, n], a - b),
            Opcode::Mul => Self::new(&[m * n, m * b, a * n], a * b),
            Opcode::Shl if n == 0 && (0..ty.bits().into()).contains(&b) => {
                Self::new(&[m << b], a << b)
            }
            Opcode::Srem => Self::new(&[m, n, b], a),
            Opcode::And => {
                let zeros = known(m).min(a.trailing_zeros()).max(known(n).min(b.trailing_zeros()));
                Self::new(&[1 << both.max(zeros)], if zeros > both { 0 } else { a & b })
            }
            Opcode::Or => {
                let ones = known(m).min(a.trailing_ones()).max(known(n).min(b.trailing_ones()));
                Self::new(&[1 << both.max(ones)], if ones > both { -1 } else { a | b })
            }
            Opcode::Xor => Self::new(&[1 << both], a ^ b),
            _ => Self::ANY,
        }
    }
}
