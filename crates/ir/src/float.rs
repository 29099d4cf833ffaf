//! Floating-point operations on bits, done in software so that every format works on every host.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{Double, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Status};

use crate::{Opcode, Type};

/// Evaluates `$body` with `$format` naming the format of the type `$ty`.
macro_rules! in_format {
    ($ty:expr, $format:ident => $body:expr) => {
        in_format!(@ $ty, $format, $body, Type::F32 => Single, Type::F64 => Double, Type::F80 => X87DoubleExtended, _ => Quad)
    };
    (@ $ty:expr, $format:ident, $body:expr, $($pattern:pat => $actual:ty),*) => {
        match $ty { $($pattern => { type $format = $actual; $body })* }
    };
}

pub(crate) fn arithmetic(opcode: Opcode, ty: Type, a: u128, b: u128) -> u128 {
    match opcode {
        Opcode::Fneg => a ^ ty.sign_bit(),
        Opcode::Fabs => a & !ty.sign_bit(),
        // An `f64` has over twice the precision of an `f32`, so rounding twice does no harm.
        Opcode::Sqrt => ty.float_bits(ty.float_value(a).sqrt()),
        _ => in_format!(ty, F => {
            let (x, y) = (F::from_bits(a), F::from_bits(b));
            let result = match opcode {
                Opcode::Fadd => x + y,
                Opcode::Fsub => x - y,
                Opcode::Fmul => x * y,
                _ => x / y,
            };
            result.value.to_bits()
        }),
    }
}

pub(crate) fn compare(ty: Type, a: u128, b: u128) -> Option<Ordering> {
    in_format!(ty, F => F::from_bits(a).partial_cmp(&F::from_bits(b)))
}

/// The nearest value in another format.
pub(crate) fn convert(from: Type, to: Type, bits: u128) -> u128 {
    if from == to {
        return bits;
    }
    // Every format fits in the widest.
    let exact: Quad = in_format!(from, F => F::from_bits(bits).convert(&mut false).value);
    in_format!(to, F => FloatConvert::<F>::convert(exact, &mut false).value.to_bits())
}

/// The integer toward zero, if that fits `to`.
pub(crate) fn to_int(from: Type, to: Type, bits: u128, signed: bool) -> Option<u128> {
    // The library cannot convert to one signed bit, so the width is checked here.
    let whole = in_format!(from, F => match signed {
        true => F::from_bits(bits).to_i128(128).map(|whole| whole as u128),
        false => F::from_bits(bits).to_u128(128),
    });
    let kept = if signed { to.signed(whole.value) as u128 } else { whole.value & to.mask() };
    (!whole.status.contains(Status::INVALID_OP) && kept == whole.value).then_some(whole.value)
}

pub(crate) fn from_int(from: Type, to: Type, bits: u128, signed: bool) -> u128 {
    in_format!(to, F => if signed { F::from_i128(from.signed(bits)) } else { F::from_u128(bits) }.value.to_bits())
}
