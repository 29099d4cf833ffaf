//! Reads the arguments that a variadic function was given.

use sinopia_ir::{Access, Align, Builder, Opcode, Type, Value};

use crate::Abi;

impl Abi {
    /// The bytes of a `va_list`, which is aligned like a pointer.
    pub fn list_size(self) -> u64 {
        match self {
            Self::SystemV => 24,
            Self::Lp64d => 8,
        }
    }

    /// C's `va_arg`, for a scalar of at most 64 bits, on the `va_list` at `list`.
    pub fn next_argument(self, builder: &mut Builder, list: Value, ty: Type) -> Value {
        let access = |ty| Access::aligned(Align::natural(ty));
        let field = |builder: &mut Builder, offset, ty| {
            let address = builder.offset(list, offset);
            (address, builder.load(ty, address, access(ty)))
        };
        let (stack_field, stack) =
            field(builder, if self == Self::SystemV { 8 } else { 0 }, Type::PTR);
        let word = builder.func.int(Type::I64, 8);
        let (mut address, mut rest) = (stack, builder.binary(Opcode::Ptradd, stack, word));
        if self == Self::SystemV {
            // Each class has a count of its bytes in the area where the registers were saved.
            let (offset, step, end) = if ty.is_float() { (4, 16, 176) } else { (0, 8, 48) };
            let ((used_field, used), (_, area)) =
                (field(builder, offset, Type::I32), field(builder, 16, Type::PTR));
            let is_saved = builder.binary_imm(Opcode::Ult, used, end);
            let distance = builder.resize(used, Type::I64, false);
            let saved = builder.binary(Opcode::Ptradd, area, distance);
            (address, rest) =
                (builder.select(is_saved, saved, stack), builder.select(is_saved, stack, rest));
            let more = builder.binary_imm(Opcode::Add, used, step);
            let used = builder.select(is_saved, more, used);
            builder.store(used_field, used, access(Type::I32));
        }
        builder.store(stack_field, rest, access(Type::PTR));
        builder.load(ty, address, access(ty))
    }
}
