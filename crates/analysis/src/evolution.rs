//! Addresses that move by the same distance on every trip of a loop.
//!
//! An extension is pushed down to the leaves, through the operations whose flags say that they do
//! not wrap. What is left is 64-bit arithmetic, and agrees with the original unless that is poison.

use sinopia_ir::{Flags, Function, Opcode, Value};

use crate::{Induction, LoopView};

/// How many operations deep an address is followed.
const MAX_DEPTH: u32 = 8;

/// How a leaf is brought to 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    /// It has them.
    None,
    /// With its sign.
    Signed,
    /// With zeros.
    Unsigned,
}

impl Extension {
    /// What an operation must promise for the extension to pass through it.
    fn needs(self) -> Flags {
        match self {
            Self::None => Flags::empty(),
            Self::Signed => Flags::NSW,
            Self::Unsigned => Flags::NUW,
        }
    }
}

/// A 64-bit integer or a pointer, as a linear function of the trip.
#[derive(Clone, Debug)]
pub enum Evolution {
    /// A value from outside the loop.
    Invariant(Value, Extension),
    /// An induction variable.
    Counter(Induction, Extension),
    /// An `add`, `sub` or `ptradd`; or a `mul` or `shl`, whose second operand is invariant.
    Operation(Opcode, Box<[Self; 2]>),
}

impl Evolution {
    /// How `value`, which has 64 bits, changes in the loop, if it does so evenly.
    pub fn of(func: &Function, view: LoopView<'_>, value: Value) -> Option<Self> {
        Self::extended(func, view, value, Extension::None, MAX_DEPTH)
    }

    fn extended(
        func: &Function,
        view: LoopView<'_>,
        value: Value,
        extension: Extension,
        depth: u32,
    ) -> Option<Self> {
        if view.is_invariant(func, value) {
            return Some(Self::Invariant(value, extension));
        }
        let (expr, flags, depth) = (func.expr(value), func.flags(value), depth.checked_sub(1)?);
        let inner = |value, extension| Self::extended(func, view, value, extension, depth);
        let [mut a, mut b, _] = expr.args;
        let opcode = match expr.opcode {
            Opcode::Param => {
                let counter = view.induction(func, value)?;
                let is_even = func.flags(counter.next).contains(extension.needs())
                    && (extension != Extension::Unsigned || counter.step > 0);
                return is_even.then_some(Self::Counter(counter, extension));
            }
            Opcode::Sext if extension != Extension::Unsigned => return inner(a, Extension::Signed),
            Opcode::Zext => {
                let signed =
                    flags.contains(Flags::NNEG).then(|| inner(a, Extension::Signed)).flatten();
                return signed.or_else(|| inner(a, Extension::Unsigned));
            }
            Opcode::Or if flags.contains(Flags::DISJOINT) => Opcode::Add,
            _ if !flags.contains(extension.needs()) => return None,
            Opcode::Add | Opcode::Sub | Opcode::Ptradd => expr.opcode,
            Opcode::Shl
                if func
                    .as_constant(b)
                    .is_some_and(|count| count < expr.ty.bits().min(32).into()) =>
            {
                Opcode::Shl
            }
            Opcode::Mul if view.is_invariant(func, b) => Opcode::Mul,
            Opcode::Mul if view.is_invariant(func, a) => {
                (a, b) = (b, a);
                Opcode::Mul
            }
            _ => return None,
        };
        let second = inner(b, if opcode == Opcode::Shl { Extension::Unsigned } else { extension })?;
        Some(Self::Operation(opcode, Box::new([inner(a, extension)?, second])))
    }

    /// What each trip adds, if that is a constant.
    pub fn stride(&self, func: &Function) -> Option<i64> {
        let (opcode, [a, b]) = match self {
            Self::Invariant(..) => return Some(0),
            Self::Counter(counter, _) => return Some(counter.step),
            Self::Operation(opcode, operands) => (opcode, &**operands),
        };
        let stride = a.stride(func)?;
        match opcode {
            Opcode::Sub => stride.checked_sub(b.stride(func)?),
            Opcode::Mul | Opcode::Shl if stride == 0 => Some(0),
            Opcode::Mul => stride.checked_mul(b.number(func)?),
            Opcode::Shl => stride.checked_mul(1 << b.number(func)?),
            _ => stride.checked_add(b.stride(func)?),
        }
    }

    /// The constant that it is.
    pub fn number(&self, func: &Function) -> Option<i64> {
        match *self {
            Self::Invariant(value, Extension::Unsigned) => {
                func.as_constant(value).map(|bits| bits as i64)
            }
            Self::Invariant(value, _) => func.as_int(value),
            _ => None,
        }
    }
}
