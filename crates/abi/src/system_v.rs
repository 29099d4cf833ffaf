//! The System V convention for x86-64 (psABI, "Parameter Passing").
//!
//! An aggregate of up to 16 bytes is cut into eightbytes. One that holds only floats goes in a
//! vector register, any other in a general one. If the registers that are left cannot take all of
//! an argument, it goes on the stack whole, and later arguments may still use those registers.

use sinopia_ir::Type;

use crate::{CType, Route};

const GENERAL_REGISTERS: usize = 6;
const VECTOR_REGISTERS: usize = 8;

pub(crate) fn classify(params: &[CType], result: Option<&CType>) -> (Vec<Route>, Option<Route>) {
    let result = result.map(|result| match result {
        // GCC leaves the high bits of a narrow result undefined, but for those of a `_Bool`'s byte.
        &CType::Scalar { ty: ty @ Type::I1, .. } => extended(ty, false),
        &CType::Scalar { ty, .. } => Route::Direct(ty.into()),
        CType::Aggregate(layout) => layout.eightbytes().map_or(Route::STRUCT_RETURN, Route::Pieces),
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
            extended(ty, signed)
        }
        CType::Aggregate(layout) => layout
            .eightbytes()
            .filter(|pieces| take(pieces.iter().filter(|p| p.ty.is_float()).count(), pieces.len()))
            .map_or_else(|| Route::copied(layout), Route::Pieces),
    });
    (routes.collect(), result)
}

fn extended(ty: Type, signed: bool) -> Route {
    if ty.bits() < 32 { Route::extended(ty, signed) } else { Route::Direct(ty.into()) }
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
