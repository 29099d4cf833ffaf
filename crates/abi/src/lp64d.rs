//! The LP64D convention for RISC-V (psABI, "Procedure Calling Convention").
//!
//! A struct that flattens to one or two floats, or to a float and an integer, goes in a register for
//! each, if it is a named argument and those registers are left. Any other aggregate of up to 16
//! bytes goes as one or two integers, and a larger one as the address of a copy. A float goes as an
//! integer once the float registers are used up, and always if it is a variadic argument.

use sinopia_ir::{Param, Signature, Type};
use smallvec::SmallVec;

use crate::{CType, Layout, Piece, Route};

const ARGUMENT_REGISTERS: usize = 8;
const RESULT_REGISTERS: usize = 2;

/// Where a value of a lowered signature is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// In the register of this index, from `a0`.
    General(usize),
    /// In the register of this index, from `fa0`.
    Float(usize),
    /// In the eight bytes at this offset from the stack pointer.
    Stack(u64),
}

/// Hands out the places of lowered arguments, in order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Locator {
    /// The general registers that are taken, and then the words of the stack.
    words: usize,
    floats: usize,
}

impl Locator {
    /// The place of the next argument, which is `named` unless it matches a `...`.
    pub fn next(&mut self, ty: Type, named: bool) -> Location {
        if ty.is_float() && named && self.floats < ARGUMENT_REGISTERS {
            self.floats += 1;
            return Location::Float(self.floats - 1);
        }
        self.words += 1;
        match (self.words - 1).checked_sub(ARGUMENT_REGISTERS) {
            Some(word) => Location::Stack(8 * word as u64),
            None => Location::General(self.words - 1),
        }
    }

    /// The place of each parameter, and the bytes of stack that they take.
    pub fn params(signature: &Signature) -> (SmallVec<[Location; 8]>, u64) {
        let (mut locator, named) = (Self::default(), signature.fixed_params.unwrap_or(u32::MAX));
        let params = (0..).zip(&signature.params);
        let locations =
            params.map(|(index, param)| locator.next(param.ty, index < named)).collect();
        (locations, 8 * locator.words.saturating_sub(ARGUMENT_REGISTERS) as u64)
    }

    /// The place of each result, unless there are too many.
    pub fn results(results: &[Param]) -> Option<SmallVec<[Location; 2]>> {
        let mut locator = Self::default();
        let locations = results.iter().map(|result| locator.next(result.ty, true)).collect();
        (locator.words.max(locator.floats) <= RESULT_REGISTERS).then_some(locations)
    }

    /// The fields of `layout`, if they go in registers of their own classes.
    fn flatten(&self, layout: &Layout) -> Option<SmallVec<[Piece; 2]>> {
        let scalars = layout.scalars()?;
        let floats = scalars.iter().filter(|scalar| scalar.1.is_float()).count();
        let integers = scalars.iter().filter(|scalar| scalar.1.is_int()).count();
        let fits = matches!((scalars.len(), floats, integers), (1, 1, _) | (2, 2, _) | (2, 1, 1))
            && self.floats + floats <= ARGUMENT_REGISTERS
            && (integers == 0 || self.words < ARGUMENT_REGISTERS);
        let piece = |&(offset, ty): &(u8, Type)| Piece {
            ty,
            offset: offset.into(),
            size: ty.bytes(),
            align: layout.align(),
        };
        fits.then(|| scalars.iter().map(piece).collect())
    }

    fn route(&mut self, param: &CType, named: bool) -> Route {
        let route = match param {
            // Thirty-two bits are extended with their sign, whether or not the type has one.
            &CType::Scalar { ty, signed } if ty.is_int() && ty.bits() < 64 => {
                Route::extended(ty, signed || ty == Type::I32)
            }
            &CType::Scalar { ty, .. } => Route::Direct(ty.into()),
            CType::Aggregate(layout) => (self.flatten(layout).filter(|_| named))
                .or_else(|| as_integers(layout))
                .map_or_else(|| Route::copied(layout), Route::Pieces),
        };
        route.values().for_each(|value| _ = self.next(value.ty, named));
        route
    }
}

fn as_integers(layout: &Layout) -> Option<SmallVec<[Piece; 2]>> {
    let mut pieces = layout.eightbytes()?;
    for piece in pieces.iter_mut().filter(|piece| piece.ty.is_float()) {
        piece.ty = Type::int(piece.ty.bits());
    }
    Some(pieces)
}

pub(crate) fn classify(
    params: &[CType],
    result: Option<&CType>,
    fixed: Option<usize>,
) -> (Vec<Route>, Option<Route>) {
    let mut locator = Locator::default();
    let result = result.map(|result| match Locator::default().route(result, true) {
        Route::Memory(_) => {
            locator.next(Type::PTR, true);
            Route::STRUCT_RETURN
        }
        route => route,
    });
    let is_named = |index| fixed.is_none_or(|fixed| index < fixed);
    let routes =
        params.iter().enumerate().map(|(index, param)| locator.route(param, is_named(index)));
    (routes.collect(), result)
}
