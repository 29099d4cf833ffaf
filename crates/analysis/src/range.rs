//! Intervals of machine integers, and the orders that two of them can be in.

use sinopia_ir::{Flags, Function, Opcode, Type, Value};

/// The bounds of an integer, unless it is poison, read both as signed and as unsigned. Pointers
/// count as 64-bit integers. Nothing is known of any other type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    /// The least and the greatest signed value.
    pub signed: (i64, i64),
    /// The least and the greatest unsigned value.
    pub unsigned: (u64, u64),
}

/// A set of the five ways that two integers can compare: equal, or less or greater as signed
/// numbers and, independently, as unsigned ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Orders(u8);

impl Orders {
    /// Nothing is known.
    pub const ANY: Self = Self(0b11111);
    const EQUAL: u8 = 0b00001;
    const SIGNED_LESS: u8 = 0b00110;
    const SIGNED_GREATER: u8 = 0b11000;
    const UNSIGNED_LESS: u8 = 0b01010;
    const UNSIGNED_GREATER: u8 = 0b10100;

    /// Those in which an integer comparison is true.
    pub fn of(opcode: Opcode) -> Self {
        Self(match opcode {
            Opcode::Eq => Self::EQUAL,
            Opcode::Ne => Self::SIGNED_LESS | Self::SIGNED_GREATER,
            Opcode::Slt => Self::SIGNED_LESS,
            Opcode::Sle => Self::SIGNED_LESS | Self::EQUAL,
            Opcode::Sgt => Self::SIGNED_GREATER,
            Opcode::Sge => Self::SIGNED_GREATER | Self::EQUAL,
            Opcode::Ult => Self::UNSIGNED_LESS,
            Opcode::Ule => Self::UNSIGNED_LESS | Self::EQUAL,
            Opcode::Ugt => Self::UNSIGNED_GREATER,
            Opcode::Uge => Self::UNSIGNED_GREATER | Self::EQUAL,
            _ => return Self::ANY,
        })
    }

    /// Those that values in these ranges can be in.
    pub fn between(a: Range, b: Range) -> Self {
        let when = |possible: bool, orders: u8| if possible { orders } else { 0 };
        let signed = when(a.signed.0 < b.signed.1, Self::SIGNED_LESS)
            | when(a.signed.1 > b.signed.0, Self::SIGNED_GREATER);
        let unsigned = when(a.unsigned.0 < b.unsigned.1, Self::UNSIGNED_LESS)
            | when(a.unsigned.1 > b.unsigned.0, Self::UNSIGNED_GREATER);
        let agreeing =
            Self::SIGNED_LESS & Self::UNSIGNED_LESS | Self::SIGNED_GREATER & Self::UNSIGNED_GREATER;
        let possible =
            if a.is_nonnegative() && b.is_nonnegative() { agreeing } else { Self::ANY.0 };
        Self(signed & unsigned & possible | when(a.overlap(b).is_some(), Self::EQUAL))
    }

    /// Those that are in both sets.
    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// The result of an integer comparison, if all of these agree on it.
    pub fn decide(self, opcode: Opcode) -> Option<bool> {
        match self.0 & Self::of(opcode).0 {
            0 => Some(false),
            agreeing => (agreeing == self.0).then_some(true),
        }
    }
}

/// The exact bounds of a result, before any wrapping.
pub(crate) type Bounds = (i128, i128);

impl Range {
    /// Whether ranges say anything of `ty`.
    #[inline]
    pub fn tracks(ty: Type) -> bool {
        ty == Type::PTR || ty.is_int() && ty.bits() <= 64
    }

    /// How many of the 64 bits of a bound lie above the values of `ty`.
    #[inline]
    fn spare_bits(ty: Type) -> u32 {
        if ty.is_int() { 64u32.saturating_sub(ty.bits()) } else { 0 }
    }

    /// Every value of `ty`.
    #[inline]
    pub fn full(ty: Type) -> Self {
        let spare = Self::spare_bits(ty);
        Self { signed: (i64::MIN >> spare, i64::MAX >> spare), unsigned: (0, u64::MAX >> spare) }
    }

    /// The one value of a tracked type with these bits.
    #[inline]
    pub fn exactly(ty: Type, bits: u64) -> Self {
        let signed = (bits as i64) << Self::spare_bits(ty) >> Self::spare_bits(ty);
        Self { signed: (signed, signed), unsigned: (bits, bits) }
    }

    /// The bits of its only value, if it has just one.
    #[inline]
    pub fn single(self) -> Option<u64> {
        (self.unsigned.0 == self.unsigned.1).then_some(self.unsigned.0)
    }

    /// Whether the sign bit is clear.
    #[inline]
    pub fn is_nonnegative(self) -> bool {
        self.signed.0 >= 0
    }

    /// The least range that holds both.
    pub fn join(self, other: Self) -> Self {
        Self {
            signed: (self.signed.0.min(other.signed.0), self.signed.1.max(other.signed.1)),
            unsigned: (
                self.unsigned.0.min(other.unsigned.0),
                self.unsigned.1.max(other.unsigned.1),
            ),
        }
    }

    /// A range that holds both, where each bound that `other` passes jumps to the next of the sorted
    /// `thresholds`, or else to the end of `ty`.
    pub fn widen(self, other: Self, thresholds: &[i64], ty: Type) -> Self {
        let stops = || thresholds.iter().map(|&stop| i128::from(stop));
        let widen = |old: Bounds, new: Bounds| {
            let low =
                if new.0 < old.0 { stops().rfind(|&stop| stop <= new.0) } else { Some(old.0) };
            let high =
                if new.1 > old.1 { stops().find(|&stop| stop >= new.1) } else { Some(old.1) };
            (low.unwrap_or(i128::MIN), high.unwrap_or(i128::MAX))
        };
        Self::signed_between(ty, widen(self.signed_bounds(), other.signed_bounds())).meet(
            Self::unsigned_between(ty, widen(self.unsigned_bounds(), other.unsigned_bounds())),
            ty,
        )
    }

    #[inline]
    fn overlap(self, other: Self) -> Option<Self> {
        let signed = (self.signed.0.max(other.signed.0), self.signed.1.min(other.signed.1));
        let unsigned =
            (self.unsigned.0.max(other.unsigned.0), self.unsigned.1.min(other.unsigned.1));
        (signed.0 <= signed.1 && unsigned.0 <= unsigned.1).then_some(Self { signed, unsigned })
    }

    /// What two ranges of one `ty` say together. If no value is in both, the code is dead or the
    /// value poison, and any answer will do.
    #[inline]
    pub fn meet(self, other: Self, ty: Type) -> Self {
        let Some(both) = self.overlap(other) else { return self };
        // Within one half of the circle, the two readings bound each other.
        let (mut implied, spare) = (both, Self::spare_bits(ty));
        if (both.signed.0 < 0) == (both.signed.1 < 0) {
            let unsigned = |bound: i64| bound as u64 & u64::MAX >> spare;
            implied.unsigned = (unsigned(both.signed.0), unsigned(both.signed.1));
        }
        let signed = |bound: u64| (bound as i64) << spare >> spare;
        let (low, high) = (signed(both.unsigned.0), signed(both.unsigned.1));
        if low <= high {
            implied.signed = (low, high);
        }
        both.overlap(implied).unwrap_or(both)
    }

    /// The values of `ty` between signed bounds, which may lie outside it.
    pub fn signed_between(ty: Type, (low, high): Bounds) -> Self {
        let clamp = |bound: i128| bound.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        Self::full(ty).meet(Self { signed: (clamp(low), clamp(high)), unsigned: (0, u64::MAX) }, ty)
    }

    /// The values of `ty` between unsigned bounds, which may lie outside it.
    pub fn unsigned_between(ty: Type, (low, high): Bounds) -> Self {
        let clamp = |bound: i128| bound.clamp(0, u64::MAX.into()) as u64;
        Self::full(ty)
            .meet(Self { signed: (i64::MIN, i64::MAX), unsigned: (clamp(low), clamp(high)) }, ty)
    }

    pub(crate) fn signed_bounds(self) -> Bounds {
        (self.signed.0.into(), self.signed.1.into())
    }

    pub(crate) fn unsigned_bounds(self) -> Bounds {
        (self.unsigned.0.into(), self.unsigned.1.into())
    }

    /// What is left of it where `self OPCODE other` is true.
    pub fn given(self, opcode: Opcode, other: Self, ty: Type) -> Self {
        let strict =
            i128::from(matches!(opcode, Opcode::Slt | Opcode::Sgt | Opcode::Ult | Opcode::Ugt));
        let (signed, unsigned) = (other.signed_bounds(), other.unsigned_bounds());
        let without = |(low, high): Bounds, (hole, _): Bounds| {
            (low + i128::from(low == hole), high - i128::from(high == hole))
        };
        let limit = match opcode {
            Opcode::Eq => other,
            Opcode::Ne if other.single().is_some() => {
                Self::signed_between(ty, without(self.signed_bounds(), signed))
                    .meet(Self::unsigned_between(ty, without(self.unsigned_bounds(), unsigned)), ty)
            }
            Opcode::Slt | Opcode::Sle => Self::signed_between(ty, (i128::MIN, signed.1 - strict)),
            Opcode::Sgt | Opcode::Sge => Self::signed_between(ty, (signed.0 + strict, i128::MAX)),
            Opcode::Ult | Opcode::Ule => Self::unsigned_between(ty, (0, unsigned.1 - strict)),
            Opcode::Ugt | Opcode::Uge => {
                Self::unsigned_between(ty, (unsigned.0 + strict, i128::MAX))
            }
            _ => return self,
        };
        self.meet(limit, ty)
    }

    /// The range of `inst`, given its operands', and the no-wrap flags that those prove of it.
    #[inline]
    pub fn of(func: &Function, inst: Value, operand: impl Fn(Value) -> Self) -> (Self, Flags) {
        Self::of_promising(func, inst, func.flags(inst), operand)
    }

    /// Like [`Range::of`], with `flags` for those of `inst`.
    #[inline]
    pub(crate) fn of_promising(
        func: &Function,
        inst: Value,
        flags: Flags,
        operand: impl Fn(Value) -> Self,
    ) -> (Self, Flags) {
        let expr = func.expr(inst);
        let is_tracked = expr.ty.is_int() && Self::tracks(expr.ty);
        match *expr.operands() {
            [a] if is_tracked && func.ty(a).is_int() && Self::tracks(func.ty(a)) => {
                operand(a).unary(expr.opcode, func.ty(a), expr.ty)
            }
            [a, b] if is_tracked && func.ty(a) == expr.ty => {
                operand(a).binary(expr.opcode, flags, operand(b), expr.ty)
            }
            [_, a, b] if is_tracked => (operand(a).join(operand(b)), Flags::empty()),
            _ => (Self::full(expr.ty), Flags::empty()),
        }
    }

    /// The range of the operand of `zext` or `sext` that this is the range of the result of.
    pub fn before_extension(self, opcode: Opcode, narrow: Type) -> Self {
        if opcode == Opcode::Zext {
            Self::unsigned_between(narrow, self.unsigned_bounds())
        } else {
            Self::signed_between(narrow, self.signed_bounds())
        }
    }

    fn unary(self, opcode: Opcode, from: Type, ty: Type) -> (Self, Flags) {
        let range = match opcode {
            Opcode::Trunc => {
                return Self::wrapping(
                    ty,
                    Flags::empty(),
                    self.signed_bounds(),
                    self.unsigned_bounds(),
                );
            }
            Opcode::Zext => {
                let proved = if self.is_nonnegative() { Flags::NNEG } else { Flags::empty() };
                return (Self::unsigned_between(ty, self.unsigned_bounds()), proved);
            }
            Opcode::Sext => Self::signed_between(ty, self.signed_bounds()),
            Opcode::Abs => Self::unsigned_between(ty, (0, self.magnitude())),
            Opcode::Clz | Opcode::Ctz | Opcode::Popcnt => {
                Self::unsigned_between(ty, (0, from.bits().into()))
            }
            _ => Self::full(ty),
        };
        (range, Flags::empty())
    }

    fn magnitude(self) -> i128 {
        self.signed.0.unsigned_abs().max(self.signed.1.unsigned_abs()).into()
    }

    /// The range of a binary operation on values in `self` and `other`, and the flags that hold.
    pub fn binary(self, opcode: Opcode, flags: Flags, other: Self, ty: Type) -> (Self, Flags) {
        let ((sa, sb), (ua, ub)) = (
            (self.signed_bounds(), other.signed_bounds()),
            (self.unsigned_bounds(), other.unsigned_bounds()),
        );
        let corners = |a: Bounds, b: Bounds, apply: fn(i128, i128) -> i128| {
            let results = [apply(a.0, b.0), apply(a.0, b.1), apply(a.1, b.0), apply(a.1, b.1)];
            results.into_iter().fold((i128::MAX, i128::MIN), |(low, high), result| {
                (low.min(result), high.max(result))
            })
        };
        let counts = (ub.0.min(63), ub.1.min(i128::from(ty.bits()) - 1).max(ub.0.min(63)));
        let powers = (1 << counts.0, 1 << counts.1);
        let product = |signed, unsigned: Bounds| {
            // Only the unsigned bounds can have a product of more than 127 bits.
            let times = |a: i128, b: i128| (a as u128 * b as u128).min(i128::MAX as u128) as i128;
            let unsigned = (times(ua.0, unsigned.0), times(ua.1, unsigned.1));
            Self::wrapping(ty, flags, corners(sa, signed, i128::wrapping_mul), unsigned)
        };
        let all_ones = i128::from(
            u64::MAX.unbounded_shr((self.unsigned.1 | other.unsigned.1).leading_zeros()),
        );
        let (signed, unsigned) = (
            |bounds| Self::signed_between(ty, bounds),
            |bounds| Self::unsigned_between(ty, bounds),
        );
        let range = match opcode {
            Opcode::Add => {
                return Self::wrapping(
                    ty,
                    flags,
                    (sa.0 + sb.0, sa.1 + sb.1),
                    (ua.0 + ub.0, ua.1 + ub.1),
                );
            }
            Opcode::Sub => {
                return Self::wrapping(
                    ty,
                    flags,
                    (sa.0 - sb.1, sa.1 - sb.0),
                    (ua.0 - ub.1, ua.1 - ub.0),
                );
            }
            Opcode::Mul => return product(sb, ub),
            Opcode::Shl => return product(powers, powers),
            Opcode::And => unsigned((0, ua.1.min(ub.1))),
            Opcode::Or => unsigned((ua.0.max(ub.0), all_ones)),
            Opcode::Xor => unsigned((0, all_ones)),
            Opcode::Lshr => unsigned((ua.0 >> counts.1, ua.1 >> counts.0)),
            Opcode::Ashr => signed(corners(sa, counts, |a, count| a >> count)),
            Opcode::Udiv => unsigned((ua.0 / ub.1.max(1), ua.1 / ub.0.max(1))),
            Opcode::Urem => unsigned((0, ua.1.min(ub.1 - 1))),
            Opcode::Sdiv if sb.0 > 0 => signed(corners(sa, sb, |a, b| a / b)),
            Opcode::Srem => signed((
                sa.0.min(0).max(1 - other.magnitude()),
                sa.1.max(0).min(other.magnitude() - 1),
            )),
            Opcode::Smin => signed((sa.0.min(sb.0), sa.1.min(sb.1))),
            Opcode::Smax => signed((sa.0.max(sb.0), sa.1.max(sb.1))),
            Opcode::Umin => unsigned((ua.0.min(ub.0), ua.1.min(ub.1))),
            Opcode::Umax => unsigned((ua.0.max(ub.0), ua.1.max(ub.1))),
            _ => Self::full(ty),
        };
        (range, Flags::empty())
    }

    /// Each reading's exact bounds hold if they fit the type, or if wrapping would be poison.
    fn wrapping(ty: Type, promised: Flags, signed: Bounds, unsigned: Bounds) -> (Self, Flags) {
        let mut range = Self::full(ty);
        let fits = |bounds: Bounds, limits: Bounds| limits.0 <= bounds.0 && bounds.1 <= limits.1;
        let mut proved = Flags::empty();
        proved.set(Flags::NSW, fits(signed, range.signed_bounds()));
        proved.set(Flags::NUW, fits(unsigned, range.unsigned_bounds()));
        if (proved | promised).contains(Flags::NSW) {
            range = Self::signed_between(ty, signed);
        }
        if (proved | promised).contains(Flags::NUW) {
            range = range.meet(Self::unsigned_between(ty, unsigned), ty);
        }
        (range, proved)
    }
}
