//! The value of each pure operation. The interpreter, constant propagation and folding all ask here.

use std::cmp::Ordering;

use crate::{Class, Flags, Opcode, Shape, Type, float};

/// A pure instruction, without its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    /// An opcode that [`Opcode::is_pure`].
    pub opcode: Opcode,
    /// Its flags.
    pub flags: Flags,
    /// The type of the result.
    pub ty: Type,
    /// The type of the first operand.
    pub operand_ty: Type,
}

/// Operands on which an operation has no meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UndefinedBehaviour {
    /// The divisor is zero.
    #[error("division by zero")]
    DivisionByZero,
    /// The least value is divided by -1.
    #[error("signed division overflows")]
    DivisionOverflow,
    /// The divisor is poison.
    #[error("division by poison")]
    DivisionByPoison,
}

/// The result of `operation`. Each value is its bits, clear above its width, or `None` for poison.
pub fn evaluate(
    operation: Operation,
    operands: &[Option<u128>],
) -> Result<Option<u128>, UndefinedBehaviour> {
    evaluate_inline(operation, operands)
}

/// [`evaluate`] for a caller that knows the opcode, and so keeps only a few instructions of it.
#[inline(always)]
pub fn evaluate_inline(
    operation: Operation,
    operands: &[Option<u128>],
) -> Result<Option<u128>, UndefinedBehaviour> {
    use Opcode::*;
    let Operation { opcode, ty, operand_ty, .. } = operation;
    match opcode {
        Select => {
            return Ok(
                operands[0].and_then(|condition| operands[if condition != 0 { 1 } else { 2 }])
            );
        }
        Freeze => return Ok(operands[0].or(Some(0))),
        Udiv | Urem | Sdiv | Srem => check_division(operation, operands[0], operands[1])?,
        _ => {}
    }
    let (Some(a), Some(b)) = (operands[0], operands[operands.len() - 1]) else { return Ok(None) };
    let lane_bits = |ty: Type, index: u128| ty.lane().bits() * (index as u32 % ty.lanes());
    let result = match opcode.shape() {
        Shape::Splat => Some(a * (u128::MAX / operand_ty.mask())),
        Shape::ExtractLane => Some(a >> lane_bits(operand_ty, b)),
        Shape::InsertLane => operands[1]
            .map(|lane| a & !(ty.lane().mask() << lane_bits(ty, b)) | lane << lane_bits(ty, b)),
        _ if ty.is_vector() && opcode != Bitcast => lane_by_lane(operation, a, b),
        Shape::Compare(Class::Float) => {
            Some(compare_floats(opcode, float::compare(operand_ty, a, b)).into())
        }
        Shape::Compare(_) => Some(compare_ints(opcode, operand_ty, a, b).into()),
        Shape::Cast(..) => cast(operation, a),
        Shape::Unary(Class::Float) | Shape::Binary(Class::Float) => {
            Some(float::arithmetic(opcode, ty, a, b))
        }
        _ => int_arithmetic(operation, a, b),
    };
    Ok(result.map(|bits| bits & ty.mask()))
}

fn lane_by_lane(operation: Operation, a: u128, b: u128) -> Option<u128> {
    use Opcode::*;
    let (ty, count, operand_ty) =
        (operation.ty.lane(), operation.ty.lanes(), operation.operand_ty.lane());
    let lane = |vector: u128, index: u32| vector >> (index * ty.bits()) & ty.mask();
    (0..count).try_fold(0, |result, index| {
        let (x, y) = (lane(a, index), lane(b, index));
        let scalar = |opcode, ty| {
            evaluate(Operation { opcode, ty, operand_ty, ..operation }, &[Some(x), Some(y)]).ok()?
        };
        let bits = match operation.opcode {
            InterleaveLow => lane([a, b][index as usize % 2], index / 2),
            InterleaveHigh => lane([a, b][index as usize % 2], (count + index) / 2),
            EvenLanes => lane([a, b][(2 * index / count) as usize], 2 * index % count),
            LanesEqual => scalar(if ty.is_float() { Foeq } else { Eq }, Type::I1)? * ty.mask(),
            LanesGreater => scalar(if ty.is_float() { Fogt } else { Sgt }, Type::I1)? * ty.mask(),
            MulLowHalves => u128::from(x as u32) * u128::from(y as u32),
            opcode => scalar(opcode, ty)?,
        };
        Some(result | bits << (index * ty.bits()))
    })
}

fn check_division(
    operation: Operation,
    a: Option<u128>,
    b: Option<u128>,
) -> Result<(), UndefinedBehaviour> {
    let ty = operation.ty;
    let signed = matches!(operation.opcode, Opcode::Sdiv | Opcode::Srem);
    match b {
        None => Err(UndefinedBehaviour::DivisionByPoison),
        Some(0) => Err(UndefinedBehaviour::DivisionByZero),
        // Poison may be refined to any value, the least among them.
        Some(b) if signed && b == ty.mask() && a.is_none_or(|a| a == ty.sign_bit()) => {
            Err(UndefinedBehaviour::DivisionOverflow)
        }
        Some(_) => Ok(()),
    }
}

/// The bits of the result, with anything above its width.
#[inline(always)]
fn int_arithmetic(
    Operation { opcode, flags, ty, .. }: Operation,
    a: u128,
    b: u128,
) -> Option<u128> {
    use Opcode::*;
    let width = ty.bits();
    let (signed_a, signed_b) = (ty.signed(a), ty.signed(b));
    let unless =
        |flag, broken: bool, result: u128| (!(broken && flags.contains(flag))).then_some(result);
    // Each pair is the exact result modulo 2¹²⁸, and whether that already wrapped.
    let no_wrap = |unsigned: (u128, bool), signed: (i128, bool)| {
        unless(Flags::NUW, unsigned.1 || unsigned.0 > ty.mask(), unsigned.0)?;
        unless(Flags::NSW, signed.1 || signed.0 != ty.signed(signed.0 as u128), unsigned.0)
    };
    let count = (b < width.into()).then_some(b as u32);
    let rotate_left = |count: u32| a << count | a.unbounded_shr(width - count);
    let high_product = || {
        let (low, high) = a.carrying_mul(b, 0);
        low.unbounded_shr(width) | high << (128 - width)
    };
    Some(match opcode {
        Add => no_wrap(a.overflowing_add(b), signed_a.overflowing_add(signed_b))?,
        Sub => no_wrap(a.overflowing_sub(b), signed_a.overflowing_sub(signed_b))?,
        Mul => no_wrap(a.overflowing_mul(b), signed_a.overflowing_mul(signed_b))?,
        Ptradd => a.wrapping_add(b),
        Umulh => high_product(),
        Smulh => high_product()
            .wrapping_sub(if signed_a < 0 { b } else { 0 })
            .wrapping_sub(if signed_b < 0 { a } else { 0 }),
        Udiv => unless(Flags::EXACT, !a.is_multiple_of(b), a / b)?,
        Sdiv => unless(Flags::EXACT, signed_a % signed_b != 0, (signed_a / signed_b) as u128)?,
        Urem => a % b,
        Srem => (signed_a % signed_b) as u128,
        And => a & b,
        Or => unless(Flags::DISJOINT, a & b != 0, a | b)?,
        Xor => a ^ b,
        Shl => {
            let shifted = a << count? & ty.mask();
            unless(Flags::NUW, shifted >> count? != a, shifted)?;
            unless(Flags::NSW, ty.signed(shifted) >> count? != signed_a, shifted)?
        }
        Lshr => unless(Flags::EXACT, a.trailing_zeros() < count?, a >> count?)?,
        Ashr => unless(Flags::EXACT, a.trailing_zeros() < count?, (signed_a >> count?) as u128)?,
        Rotl => rotate_left((b % u128::from(width)) as u32),
        Rotr => rotate_left((width - (b % u128::from(width)) as u32) % width),
        Smin => signed_a.min(signed_b) as u128,
        Smax => signed_a.max(signed_b) as u128,
        Umin => a.min(b),
        Umax => a.max(b),
        Abs => unless(Flags::NSW, a == ty.sign_bit(), signed_a.unsigned_abs())?,
        Clz => (a.leading_zeros() - (128 - width)).into(),
        Ctz => a.trailing_zeros().min(width).into(),
        Popcnt => a.count_ones().into(),
        Bswap => a.swap_bytes() >> (128 - width),
        _ => unreachable!("{opcode:?} is not pure"),
    })
}

#[inline(always)]
fn compare_ints(opcode: Opcode, ty: Type, a: u128, b: u128) -> bool {
    use Opcode::*;
    let order = if matches!(opcode, Slt | Sle | Sgt | Sge) {
        ty.signed(a).cmp(&ty.signed(b))
    } else {
        a.cmp(&b)
    };
    match order {
        Ordering::Less => matches!(opcode, Ne | Slt | Sle | Ult | Ule),
        Ordering::Equal => matches!(opcode, Eq | Sle | Sge | Ule | Uge),
        Ordering::Greater => matches!(opcode, Ne | Sgt | Sge | Ugt | Uge),
    }
}

fn compare_floats(opcode: Opcode, order: Option<Ordering>) -> bool {
    use Opcode::*;
    match order {
        Some(Ordering::Less) => matches!(opcode, Fone | Folt | Fole | Ford | Fune | Fult | Fule),
        Some(Ordering::Equal) => matches!(opcode, Foeq | Fole | Foge | Ford | Fueq | Fule | Fuge),
        Some(Ordering::Greater) => matches!(opcode, Fone | Fogt | Foge | Ford | Fune | Fugt | Fuge),
        None => matches!(opcode, Fueq | Fune | Fult | Fule | Fugt | Fuge | Funo),
    }
}

fn cast(Operation { opcode, flags, ty, operand_ty }: Operation, a: u128) -> Option<u128> {
    use Opcode::*;
    let signed = operand_ty.signed(a);
    match opcode {
        Trunc if flags.contains(Flags::NUW) && a > ty.mask() => None,
        Trunc if flags.contains(Flags::NSW) && ty.signed(a) != signed => None,
        Zext if flags.contains(Flags::NNEG) && signed < 0 => None,
        Trunc | Zext | Ptrtoint | Inttoptr | Bitcast => Some(a),
        Sext => Some(signed as u128),
        Fptrunc | Fpext => Some(float::convert(operand_ty, ty, a)),
        Fptosi | Fptoui => float::to_int(operand_ty, ty, a, opcode == Fptosi),
        Sitofp | Uitofp => Some(float::from_int(operand_ty, ty, a, opcode == Sitofp)),
        _ => unreachable!("{opcode:?} is not a cast"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(opcode: Opcode, flags: Flags, ty: Type, a: u128, b: u128) -> Option<u128> {
        evaluate(Operation { opcode, flags, ty, operand_ty: ty }, &[Some(a), Some(b)]).unwrap()
    }

    #[test]
    fn bytes_agree_with_the_host() {
        let none = Flags::empty();
        for (a, b) in (0..=u8::MAX).flat_map(|a| (0..=u8::MAX).map(move |b| (a, b))) {
            let (x, y) = (a as i8, b as i8);
            let unsigned = |result: Option<i8>| result.map(|result| result as u8);
            let cases = [
                (Opcode::Add, Flags::NUW, a.checked_add(b)),
                (Opcode::Add, Flags::NSW, unsigned(x.checked_add(y))),
                (Opcode::Sub, Flags::NUW, a.checked_sub(b)),
                (Opcode::Sub, Flags::NSW, unsigned(x.checked_sub(y))),
                (Opcode::Mul, Flags::NUW, a.checked_mul(b)),
                (Opcode::Mul, Flags::NSW, unsigned(x.checked_mul(y))),
                (Opcode::Umulh, none, Some(((u16::from(a) * u16::from(b)) >> 8) as u8)),
                (Opcode::Smulh, none, Some(((i16::from(x) * i16::from(y)) >> 8) as u8)),
                (Opcode::Shl, none, a.checked_shl(b.into())),
                (Opcode::Ashr, none, unsigned(x.checked_shr(b.into()))),
                (Opcode::Rotl, none, Some(a.rotate_left(b.into()))),
                (Opcode::Rotr, none, Some(a.rotate_right(b.into()))),
            ];
            for (opcode, flags, expected) in cases {
                let found = run(opcode, flags, Type::I8, a.into(), b.into());
                assert_eq!(found, expected.map(u128::from), "{opcode:?} {flags:?} {a} {b}");
            }
        }
    }

    #[test]
    fn the_widest_type_wraps_and_carries() {
        assert_eq!(run(Opcode::Add, Flags::NUW, Type::I128, u128::MAX, 1), None);
        assert_eq!(run(Opcode::Add, Flags::NSW, Type::I128, u128::MAX, 1), Some(0));
        assert_eq!(run(Opcode::Umulh, Flags::empty(), Type::I128, u128::MAX, 4), Some(3));
        assert_eq!(run(Opcode::Smulh, Flags::empty(), Type::I128, u128::MAX, 4), Some(u128::MAX));
    }

    #[test]
    fn related_comparisons_agree() {
        let values = [0.0, -0.0, 1.5, -2.0, f64::NAN].map(|number| u128::from(number.to_bits()));
        for &opcode in Opcode::ALL {
            let Some(inverse) = opcode.inverse() else { continue };
            let operand_ty = if opcode.is_int_compare() { Type::I64 } else { Type::F64 };
            let test = |opcode, a, b| {
                let operation =
                    Operation { opcode, flags: Flags::empty(), ty: Type::I1, operand_ty };
                evaluate(operation, &[Some(a), Some(b)])
            };
            for (a, b) in values.iter().flat_map(|&a| values.map(|b| (a, b))) {
                assert_ne!(test(opcode, a, b), test(inverse, a, b));
                assert_eq!(test(opcode, a, b), test(opcode.swapped().unwrap(), b, a));
            }
        }
    }
}
