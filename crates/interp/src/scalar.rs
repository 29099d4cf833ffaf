//! Values at run time, and how doubt about their bits spreads.

use sinopia_ir::{Opcode, Operation, evaluate};

use crate::Cause;
use crate::memory::ObjectId;

/// A value at run time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scalar {
    /// Its bits, clear above its width.
    pub bits: u128,
    /// The bits that another run could find different.
    pub arbitrary: u128,
    /// Whether it is poison, and the bits mean nothing.
    pub poison: bool,
    /// For a pointer, the object that it was derived from, if that has been followed.
    pub(crate) object: Option<ObjectId>,
}

impl Scalar {
    pub(crate) const POISON: Self = Self { poison: true, ..Self::new(0) };

    /// A value of which every bit is certain.
    pub const fn new(bits: u128) -> Self {
        Self { bits, arbitrary: 0, poison: false, object: None }
    }

    /// Whether a correct optimisation may give this where the original gave `original`.
    pub fn refines(self, original: Self) -> bool {
        original.poison || !self.poison && (self.bits ^ original.bits) & !original.arbitrary == 0
    }

    /// The bits, for a `purpose` that needs every one.
    #[inline]
    pub(crate) fn certain(self, purpose: &'static str) -> Result<u128, Cause> {
        match self {
            Self { poison: true, .. } => Err(Cause::undefined(format_args!("{purpose} is poison"))),
            Self { arbitrary: 0, bits, .. } => Ok(bits),
            _ => Err(Cause::Arbitrary(purpose)),
        }
    }

    /// The address `bytes` further on.
    pub(crate) fn offset(self, bytes: u64) -> Self {
        Self { bits: (self.bits as u64).wrapping_add(bytes).into(), ..self }
    }
}

/// The result of a pure operation. `frozen` is what is arbitrary of the `freeze` of poison.
#[inline]
pub(crate) fn compute(
    operation: Operation,
    operands: &[Scalar],
    frozen: u128,
) -> Result<Scalar, Cause> {
    let (first, last, mask) = (operands[0], operands[operands.len() - 1], operation.ty.mask());
    match operation.opcode {
        Opcode::Freeze if first.poison => {
            return Ok(Scalar { arbitrary: frozen & mask, ..Scalar::new(0) });
        }
        Opcode::Freeze => return Ok(first),
        Opcode::Select if !first.poison && first.arbitrary == 0 => {
            return Ok(if first.bits != 0 { operands[1] } else { last });
        }
        _ => {}
    }
    let mut bits = [None; 3];
    bits.iter_mut()
        .zip(operands)
        .for_each(|(bits, operand)| *bits = (!operand.poison).then_some(operand.bits));
    let mut arbitrary = 0;
    let result = evaluate(operation, &bits[..operands.len()]).map_err(Cause::undefined)?;
    if operands.iter().any(|operand| operand.arbitrary != 0) {
        if !operation.opcode.effects().is_empty() && (last.arbitrary != 0 || last.bits == mask) {
            return Err(Cause::Arbitrary("whether a division is defined"));
        }
        let Some(spread) = spread(operation, operands) else { return Ok(Scalar::POISON) };
        arbitrary = spread & mask;
    }
    let object = first.object.filter(|_| operation.opcode == Opcode::Ptradd);
    Ok(result.map_or(Scalar::POISON, |bits| Scalar { bits, arbitrary, poison: false, object }))
}

/// The bits of the result that arbitrary operand bits can reach; none if they can make it poison.
fn spread(operation: Operation, operands: &[Scalar]) -> Option<u128> {
    use Opcode::*;
    let (a, b) = (operands[0], operands[operands.len() - 1]);
    let either = a.arbitrary | b.arbitrary;
    let moved_alike = |rest: &[Option<u128>]| {
        evaluate(operation, &[&[Some(a.arbitrary)], rest].concat()).ok().flatten()
    };
    match operation.opcode {
        _ if !operation.flags.is_empty() || operands.iter().any(|operand| operand.poison) => None,
        Fptosi | Fptoui => None,
        Shl | Lshr | Ashr if b.arbitrary != 0 => None,
        Shl | Lshr | Ashr | Rotl | Rotr if b.arbitrary == 0 => moved_alike(&[Some(b.bits)]),
        Trunc | Zext | Sext | Bswap | Bitcast | Ptrtoint | Inttoptr => moved_alike(&[]),
        And => Some(either & (a.bits | a.arbitrary) & (b.bits | b.arbitrary)),
        Or => Some(either & (!a.bits | a.arbitrary) & (!b.bits | b.arbitrary)),
        Xor => Some(either),
        Add | Sub | Mul => Some(either | either.wrapping_neg()),
        _ => Some(u128::MAX),
    }
}

#[cfg(test)]
mod tests {
    use sinopia_ir::{Flags, Type};

    use super::*;

    #[test]
    fn a_bad_divisor_is_undefined_whatever_the_dividend() {
        let operation = Operation {
            opcode: Opcode::Udiv,
            flags: Flags::EXACT,
            ty: Type::I8,
            operand_ty: Type::I8,
        };
        let dividend = Scalar { arbitrary: 0xff, ..Scalar::new(0) };
        for divisor in [Scalar::POISON, Scalar::new(0)] {
            assert!(compute(operation, &[dividend, divisor], u128::MAX).is_err());
        }
    }
}
