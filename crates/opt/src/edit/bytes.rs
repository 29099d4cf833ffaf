//! Values as the bytes that memory would hold, for passes that take memory away.

use sinopia_ir::{Builder, Opcode, Type, Value};

/// What a load of `ty` would read, `offset` bytes into where `value` was stored.
pub(crate) fn extract(builder: &mut Builder<'_>, value: Value, offset: u64, ty: Type) -> Value {
    if offset == 0 {
        return convert(builder, value, ty);
    }
    let whole = convert(builder, value, Type::int(8 * builder.func.ty(value).bytes()));
    let shifted = builder.binary_imm(Opcode::Lshr, whole, 8 * offset as i64);
    convert(builder, shifted, ty)
}

/// The low bits of `value` as a `ty`, with zeros above them if that is wider.
pub(crate) fn convert(builder: &mut Builder<'_>, mut value: Value, ty: Type) -> Value {
    if let Some(bits) = builder.func.as_constant(value) {
        return builder.func.constant(ty, bits);
    }
    let from = builder.func.ty(value);
    if from.bits() != ty.bits() {
        value = builder.reinterpret(value, Type::int(from.bits()));
        value = builder.resize(value, Type::int(ty.bits()), false);
    }
    builder.reinterpret(value, ty)
}

/// The `ty` whose every byte is `byte`.
pub(crate) fn splat(builder: &mut Builder<'_>, byte: Value, ty: Type) -> Value {
    const ONES: u128 = u128::MAX / 0xff;
    if let Some(byte) = builder.func.as_constant(byte) {
        return builder.func.constant(ty, byte * ONES);
    }
    let wide = Type::int(8 * ty.bytes());
    let (byte, ones) = (builder.resize(byte, wide, false), builder.func.constant(wide, ONES));
    let repeated = builder.binary(Opcode::Mul, byte, ones);
    convert(builder, repeated, ty)
}

/// The address `distance` bytes from `anchor`, with no promise that `anchor` is in its object.
pub(crate) fn displaced(builder: &mut Builder<'_>, anchor: Value, distance: i64) -> Value {
    if distance == 0 {
        return anchor;
    }
    let distance = builder.func.int(Type::I64, distance);
    builder.binary(Opcode::Ptradd, anchor, distance)
}
