//! The bits of an integer that are the same on every run.

use sinopia_ir::{Flags, Function, Opcode, Type, Value};

/// What is known of an integer, unless it is poison. Nothing is known of one wider than 64 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KnownBits {
    /// The bits that are clear, within the integer's width.
    pub zeros: u64,
    /// The bits that are set.
    pub ones: u64,
}

impl KnownBits {
    /// What holds of a value that is either.
    #[inline]
    pub fn join(self, other: Self) -> Self {
        Self { zeros: self.zeros & other.zeros, ones: self.ones & other.ones }
    }

    /// What is known of `value`, given what `operand` knows of its operands.
    #[inline]
    pub fn of(func: &Function, value: Value, operand: impl Fn(Value) -> Self) -> Self {
        let expr = func.expr(value);
        if !is_tracked(expr.ty) {
            return Self::default();
        }
        let mask = expr.ty.mask() as u64;
        let known = match *expr.operands() {
            [] => func
                .as_constant(value)
                .map_or(Self::default(), |bits| Self { zeros: !bits as u64, ones: bits as u64 }),
            [a] if is_tracked(func.ty(a)) => unary(expr.opcode, func.ty(a), operand(a)),
            [a, b] if func.ty(a) == expr.ty => {
                binary(expr.opcode, func.flags(value), expr.ty, operand(a), operand(b))
            }
            [_, a, b] => operand(a).join(operand(b)),
            _ => Self::default(),
        };
        Self { zeros: known.zeros & mask, ones: known.ones & mask }
    }

    /// What is known of `value` from the operations that are at most `depth` deep in it.
    pub fn within(func: &Function, value: Value, depth: u32) -> Self {
        Self::of(func, value, |operand| match depth {
            0 => Self::default(),
            _ => Self::within(func, operand, depth - 1),
        })
    }

    fn at_most(bound: u64) -> Self {
        Self { zeros: !u64::MAX.unbounded_shr(bound.leading_zeros()), ones: 0 }
    }

    fn map(self, map: impl Fn(u64) -> u64) -> Self {
        Self { zeros: map(self.zeros), ones: map(self.ones) }
    }

    fn not(self) -> Self {
        Self { zeros: self.ones, ones: self.zeros }
    }

    /// The sum with a carry in. A carry between bits is known where the least and the greatest
    /// possible operands both give it.
    fn add(self, other: Self, carry: u64) -> Self {
        let least = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let greatest = (!self.zeros).wrapping_add(!other.zeros).wrapping_add(carry);
        let carries = !(greatest ^ self.zeros ^ other.zeros) | (least ^ self.ones ^ other.ones);
        let known = carries & (self.zeros | self.ones) & (other.zeros | other.ones);
        Self { zeros: !least & known, ones: least & known }
    }
}

fn is_tracked(ty: Type) -> bool {
    ty.is_int() && ty.bits() <= 64
}

fn unary(opcode: Opcode, from: Type, a: KnownBits) -> KnownBits {
    match opcode {
        Opcode::Trunc => a,
        Opcode::Zext => KnownBits { zeros: a.zeros | !from.mask() as u64, ..a },
        Opcode::Sext => a.map(|bits| from.signed(bits.into()) as u64),
        Opcode::Bswap => a.map(|bits| bits.swap_bytes() >> (64 - from.bits())),
        Opcode::Clz | Opcode::Ctz | Opcode::Popcnt => KnownBits::at_most(from.bits().into()),
        _ => KnownBits::default(),
    }
}

fn binary(opcode: Opcode, flags: Flags, ty: Type, a: KnownBits, b: KnownBits) -> KnownBits {
    let (mask, sign) = (ty.mask() as u64, ty.sign_bit() as u64);
    let (most_a, most_b) = (!a.zeros & mask, !b.zeros & mask);
    let count = (most_b == b.ones && b.ones < ty.bits().into()).then_some(b.ones as u32);
    let both_positive = a.zeros & b.zeros & sign;
    let kept_sign = if flags.contains(Flags::NSW) { both_positive } else { 0 };
    let low_zeros = |count: u32| !u64::MAX.unbounded_shl(count);
    let with_zeros = |known: KnownBits, zeros: u64| KnownBits {
        zeros: known.zeros | zeros,
        ones: known.ones & !zeros,
    };
    match (opcode, count) {
        (Opcode::And, _) => KnownBits { zeros: a.zeros | b.zeros, ones: a.ones & b.ones },
        (Opcode::Or, _) => KnownBits { zeros: a.zeros & b.zeros, ones: a.ones | b.ones },
        (Opcode::Xor, _) => KnownBits {
            zeros: a.zeros & b.zeros | a.ones & b.ones,
            ones: a.zeros & b.ones | a.ones & b.zeros,
        },
        (Opcode::Add, _) => with_zeros(a.add(b, 0), kept_sign),
        (Opcode::Sub, _) => a.add(b.not(), 1),
        (Opcode::Mul, _) => {
            let bound = most_a.checked_mul(most_b).map_or(KnownBits::default(), KnownBits::at_most);
            with_zeros(
                bound,
                kept_sign | low_zeros(a.zeros.trailing_ones() + b.zeros.trailing_ones()),
            )
        }
        (Opcode::Shl, Some(count)) => {
            with_zeros(a.map(|bits| bits << count), low_zeros(count) | kept_sign)
        }
        (Opcode::Shl, None) => KnownBits { zeros: low_zeros(a.zeros.trailing_ones()), ones: 0 },
        (Opcode::Lshr, Some(count)) => with_zeros(a.map(|bits| bits >> count), !(mask >> count)),
        (Opcode::Ashr, Some(count)) => a.map(|bits| (ty.signed(bits.into()) >> count) as u64),
        (Opcode::Lshr, None) => KnownBits::at_most(most_a),
        (Opcode::Udiv, _) => KnownBits::at_most(most_a / b.ones.max(1)),
        (Opcode::Urem, _) => KnownBits::at_most(most_a.min(most_b.saturating_sub(1))),
        (Opcode::Umin, _) => KnownBits::at_most(most_a.min(most_b)),
        (Opcode::Smax, _) => with_zeros(a.join(b), (a.zeros | b.zeros) & sign),
        (Opcode::Smin | Opcode::Umax, _) => a.join(b),
        _ => KnownBits::default(),
    }
}
