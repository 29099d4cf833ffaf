//! Signatures, already lowered for the target's C ABI: every parameter and result is a scalar.

use smallvec::SmallVec;

use crate::{Align, Type};

/// How a value crosses a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Passing {
    /// As it is.
    Plain,
    /// A narrow integer that the sender extends with its sign, as far as the ABI says.
    SignExtended,
    /// A narrow integer that the sender extends with zeros, as far as the ABI says.
    ZeroExtended,
    /// A pointer to bytes that the call copies onto the stack. The callee gets the copy's address.
    ByValue {
        /// The number of bytes.
        size: u32,
        /// The alignment of the original and of the copy.
        align: Align,
    },
    /// A pointer to where the callee puts a result that does not fit in registers.
    StructReturn,
}

impl Passing {
    /// Whether the value is the address of a copy or of a result, which the ABI treats specially.
    pub fn is_indirect(self) -> bool {
        matches!(self, Self::ByValue { .. } | Self::StructReturn)
    }
}

/// A parameter or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    /// Its type.
    pub ty: Type,
    /// How it is passed.
    pub passing: Passing,
    /// While the call lasts, memory that is written and is reached through this pointer is
    /// reached through no other.
    pub noalias: bool,
}

impl From<Type> for Param {
    fn from(ty: Type) -> Self {
        Self { ty, passing: Passing::Plain, noalias: false }
    }
}

/// The parameters and results of a function, or the arguments and results of a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// The parameters. A variadic call lists every argument that it passes.
    pub params: SmallVec<[Param; 4]>,
    /// The results.
    pub results: SmallVec<[Param; 2]>,
    /// For a variadic function or call, how many of `params` come before the `...`.
    pub fixed_params: Option<u32>,
}

impl Signature {
    /// Whether neither is variadic, and they pass the same types in the same ways.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let agree = |a: &[Param], b: &[Param]| {
            a.iter().map(|a| (a.ty, a.passing)).eq(b.iter().map(|b| (b.ty, b.passing)))
        };
        self.fixed_params.or(other.fixed_params).is_none()
            && agree(&self.params, &other.params)
            && agree(&self.results, &other.results)
    }

    /// A signature that is not variadic and passes everything as it is.
    pub fn new(params: &[Type], results: &[Type]) -> Self {
        let plain = |&ty: &Type| Param::from(ty);
        Self {
            params: params.iter().map(plain).collect(),
            results: results.iter().map(plain).collect(),
            fixed_params: None,
        }
    }
}
