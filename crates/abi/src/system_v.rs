//! The System V convention for x86-64 (psABI, "Parameter Passing").
//!
//! An aggregate of up to 16 bytes is cut into eightbytes. One that holds only floats goes in a
//! vector register, any other in a general one. If the registers that are left cannot take all of
//! an argument, it goes on the stack whole, and later arguments may still use those registers.

use sinopia_ir::{Param, Passing, Type};
use smallvec::SmallVec;

use crate::{CType, Layout, Piece, Route};

const GENERAL_REGISTERS: usize = 6;
const VECTOR_REGISTERS: usize = 8;

pub(crate) fn classify(params: &[CType], result: Option<&CType>) -> (Vec<Route>, Option<Route>) {
    let result = result.map(|result| match result {
        // GCC leaves the high bits of a narrow result undefined, but for those of a `_Bool`'s byte.
        &CType::Scalar { ty: ty @ Type::I1, .. } => Route::Direct(extended(ty, false)),
        &CType::Scalar { ty, .. } => Route::Direct(ty.into()),
        CType::Aggregate(layout) => eightbytes(layout).map_or(
            Route::Memory(Param { ty: Type::PTR, passing: Passing::StructReturn, noalias: true }),
            Route::Pieces,
        ),
    });
    let mut general = GENERAL_REGISTERS - usize::from(matches!(result, Some(Route::Memory(_))));
    let mut vector = VECTOR_REGISTERS;
    let mut take = |floats: usize, all: usize| {
        let fits = floats <= vector && all - floats <= general;
        if fits {
            vector -= floats;
            general -= all - floats;
        }
        fits
    };
    let routes = params.iter().map(|param| match param {
        &CType::Scalar { ty, signed } => {
            take(ty.is_float().into(), 1);
            Route::Direct(extended(ty, signed))
        }
        CType::Aggregate(layout) => eightbytes(layout)
            .filter(|pieces| take(pieces.iter().filter(|p| p.ty.is_float()).count(), pieces.len()))
            .map_or_else(|| on_stack(layout), Route::Pieces),
    });
    (routes.collect(), result)
}

fn extended(ty: Type, signed: bool) -> Param {
    let passing = match signed {
        _ if ty.bits() >= 32 => Passing::Plain,
        true => Passing::SignExtended,
        false => Passing::ZeroExtended,
    };
    Param { passing, ..ty.into() }
}

fn on_stack(layout: &Layout) -> Route {
    let size = layout.size().try_into().unwrap_or(u32::MAX);
    Route::Memory(Param {
        passing: Passing::ByValue { size, align: layout.align() },
        ..Type::PTR.into()
    })
}

fn eightbytes(layout: &Layout) -> Option<SmallVec<[Piece; 2]>> {
    let groups = layout.scalars()?.chunk_by(|a, b| a.0 / 8 == b.0 / 8);
    let pieces = groups.map(|scalars| {
        let (last_offset, last) = scalars[scalars.len() - 1];
        let offset = u32::from(last_offset) & !7;
        let width = (u32::from(last_offset) - offset + last.bytes()).next_power_of_two();
        let ty = match scalars {
            [_] if width == last.bytes() => last,
            _ if scalars.iter().all(|scalar| scalar.1.is_float()) => Type::F64,
            _ => Type::int(8 * width),
        };
        Piece { ty, offset, size: width.min(layout.size() as u32 - offset), align: layout.align() }
    });
    Some(pieces.collect())
}

#[cfg(test)]
mod tests {
    use crate::{Abi, CType, Layout};
    use sinopia_ir::{Passing, Type};

    fn structure(fields: &[Type]) -> CType {
        CType::Aggregate(Layout::structure(fields.iter().map(|&ty| Layout::scalar(ty))).0)
    }

    fn lowered(params: &[CType]) -> Vec<Type> {
        Abi::SystemV.lower(params, None, None).signature.params.iter().map(|p| p.ty).collect()
    }

    #[test]
    fn an_eightbyte_with_any_integer_is_an_integer() {
        assert_eq!(
            lowered(&[structure(&[Type::F32, Type::I8, Type::F32])]),
            [Type::I64, Type::F32]
        );
        assert_eq!(
            lowered(&[structure(&[Type::F32, Type::F32, Type::PTR])]),
            [Type::F64, Type::PTR]
        );
        assert_eq!(lowered(&[structure(&[Type::I8; 3])]), [Type::I32]);
    }

    #[test]
    fn a_struct_is_never_split_between_registers_and_stack() {
        let pair = structure(&[Type::I64; 2]);
        let big = structure(&[Type::I64; 3]);
        let params = [pair.clone(), pair.clone(), pair, structure(&[Type::I32])];
        let signature = Abi::SystemV.lower(&params, Some(&big), None).signature;
        assert_eq!(signature.params[0].passing, Passing::StructReturn);
        assert!(matches!(signature.params[5].passing, Passing::ByValue { size: 16, .. }));
        assert_eq!(signature.params[6].ty, Type::I32);
    }
}
