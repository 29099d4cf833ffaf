//! What each operator and conversion means, in IR.
//!
//! Operations on constants fold as they are made. That drops the guards and masks that a constant
//! decides, and it is also how constant expressions are evaluated.

use crate::syntax::ast::{BinaryOp, UnaryOp};
use crate::types::Type;
use sinopia_ir::{self as ir, Builder, Flags, Opcode, Operation, Value, evaluate};

/// A pure instruction, or its value if the operands are constants.
#[inline]
pub(crate) fn fold(
    builder: &mut Builder,
    opcode: Opcode,
    flags: Flags,
    ty: ir::Type,
    operands: &[Value],
) -> Value {
    let func = &mut *builder.func;
    if operands.iter().all(|&operand| func.opcode(operand) <= Opcode::Poison) {
        let mut bits = [None; 3];
        bits.iter_mut()
            .zip(operands)
            .for_each(|(bits, &operand)| *bits = func.as_constant(operand));
        let operation = Operation { opcode, flags, ty, operand_ty: func.ty(operands[0]) };
        match evaluate(operation, &bits[..operands.len()]) {
            Ok(Some(bits)) => return func.constant(ty, bits),
            Ok(None) => return func.poison(ty),
            // A division by zero, which a trap precedes.
            Err(_) => return func.constant(ty, 0),
        }
    }
    builder.inst(opcode, flags, ty, operands)
}

fn combine(builder: &mut Builder, opcode: Opcode, a: Value, b: Value) -> Value {
    fold(builder, opcode, Flags::empty(), builder.func.ty(a), &[a, b])
}

pub(crate) fn compare(builder: &mut Builder, opcode: Opcode, a: Value, b: Value) -> Value {
    fold(builder, opcode, Flags::empty(), ir::Type::I1, &[a, b])
}

pub(crate) fn select(builder: &mut Builder, condition: Value, yes: Value, no: Value) -> Value {
    match builder.func.as_constant(condition) {
        Some(0) => no,
        Some(_) => yes,
        None => builder.select(condition, yes, no),
    }
}

fn cast(builder: &mut Builder, opcode: Opcode, ty: ir::Type, operand: Value) -> Value {
    fold(builder, opcode, Flags::empty(), ty, &[operand])
}

pub(crate) fn resize(builder: &mut Builder, integer: Value, ty: ir::Type, signed: bool) -> Value {
    match builder.func.as_constant(integer) {
        Some(bits) if signed => {
            builder.func.constant(ty, builder.func.ty(integer).signed(bits) as u128)
        }
        Some(bits) => builder.func.constant(ty, bits),
        None => builder.resize(integer, ty, signed),
    }
}

/// `-` or `!`.
pub(crate) fn unary(builder: &mut Builder, op: UnaryOp, operand: Value) -> Value {
    let ty = builder.func.ty(operand);
    if ty.is_float() {
        cast(builder, Opcode::Fneg, ty, operand)
    } else if op == UnaryOp::Negate {
        let zero = builder.func.int(ty, 0);
        combine(builder, Opcode::Sub, zero, operand)
    } else {
        let ones = builder.func.int(ty, -1);
        combine(builder, Opcode::Xor, operand, ones)
    }
}

/// Whether `op` on operands of type `ty` traps when the right one is zero.
pub(crate) fn traps_on_zero(op: BinaryOp, ty: Type) -> bool {
    matches!(op, BinaryOp::Div | BinaryOp::Rem) && ty.is_integer()
}

/// `a op b`, where `a` has type `ty`. The caller sees to traps and to short-circuiting.
pub(crate) fn binary(builder: &mut Builder, op: BinaryOp, ty: Type, a: Value, b: Value) -> Value {
    use Opcode::*;
    let [unsigned, signed, float] = match op {
        BinaryOp::Mul => [Mul, Mul, Fmul],
        BinaryOp::Div => [Udiv, Sdiv, Fdiv],
        BinaryOp::Rem => [Urem, Srem, Srem],
        BinaryOp::Add => [Add, Add, Fadd],
        BinaryOp::Sub => [Sub, Sub, Fsub],
        BinaryOp::Shl => [Shl; 3],
        BinaryOp::Shr => [Lshr, Ashr, Ashr],
        BinaryOp::And | BinaryOp::AndThen => [And; 3],
        BinaryOp::Xor => [Xor; 3],
        BinaryOp::Or | BinaryOp::OrElse => [Or; 3],
        BinaryOp::Eq => [Eq, Eq, Foeq],
        BinaryOp::Ne => [Ne, Ne, Fune],
        BinaryOp::Lt => [Ult, Slt, Folt],
        BinaryOp::Le => [Ule, Sle, Fole],
        BinaryOp::Gt => [Ugt, Sgt, Fogt],
        BinaryOp::Ge => [Uge, Sge, Foge],
    };
    let opcode = match ty {
        Type::Float { .. } => float,
        Type::Integer { signed: true, .. } => signed,
        _ => unsigned,
    };
    match opcode {
        _ if op.compares() => compare(builder, opcode, a, b),
        Sdiv | Srem => signed_division(builder, opcode, a, b),
        Shl | Lshr | Ashr => {
            let ty = ty.in_register();
            let count = resize(builder, b, ty, false);
            let mask = builder.func.constant(ty, (ty.bits() - 1).into());
            let count = combine(builder, And, count, mask);
            combine(builder, opcode, a, count)
        }
        _ => combine(builder, opcode, a, b),
    }
}

/// The IR leaves `MIN / -1` undefined, so `a / -1` becomes `-a / 1`.
fn signed_division(builder: &mut Builder, opcode: Opcode, mut a: Value, mut b: Value) -> Value {
    let ty = builder.func.ty(a);
    let may_be = |value, bits| builder.func.as_constant(value).is_none_or(|known| known == bits);
    if may_be(a, ty.sign_bit()) && may_be(b, ty.mask()) {
        let (one, minus_one) = (builder.func.int(ty, 1), builder.func.int(ty, -1));
        let negates = compare(builder, Opcode::Eq, b, minus_one);
        b = select(builder, negates, one, b);
        if opcode == Opcode::Sdiv {
            let negated = unary(builder, UnaryOp::Negate, a);
            a = select(builder, negates, negated, a);
        }
    }
    combine(builder, opcode, a, b)
}

/// `value as to`, where `value` has type `from`.
pub(crate) fn convert(builder: &mut Builder, value: Value, from: Type, to: Type) -> Value {
    let (source, target) = (from.in_register(), to.in_register());
    let opcode = match (source, target) {
        _ if source == target => return value,
        (ir::Type::PTR, _) => Opcode::Ptrtoint,
        (_, ir::Type::PTR) => Opcode::Inttoptr,
        (ir::Type::F32, ir::Type::F64) => Opcode::Fpext,
        (ir::Type::F64, ir::Type::F32) => Opcode::Fptrunc,
        _ if source.is_float() => return saturate(builder, value, target, to.is_signed()),
        _ if target.is_int() => return resize(builder, value, target, from.is_signed()),
        _ if from.is_signed() => Opcode::Sitofp,
        _ => Opcode::Uitofp,
    };
    cast(builder, opcode, target, value)
}

/// A float as an integer. The plain conversion is poison out of range, where it is not selected.
fn saturate(builder: &mut Builder, float: Value, ty: ir::Type, signed: bool) -> Value {
    let highest = if signed { ty.sign_bit() - 1 } else { ty.mask() };
    let limit = (highest + 1) as f64;
    let opcode = if signed { Opcode::Fptosi } else { Opcode::Fptoui };
    let mut result = cast(builder, opcode, ty, float);
    let mut clamp = |opcode, bound: f64, bits| {
        let bound = builder.func.float(builder.func.ty(float), bound);
        let beyond = compare(builder, opcode, float, bound);
        let clamped = builder.func.constant(ty, bits);
        result = select(builder, beyond, clamped, result);
    };
    clamp(Opcode::Foge, limit, highest);
    if signed {
        clamp(Opcode::Folt, -limit, ty.sign_bit());
        clamp(Opcode::Funo, 0.0, 0);
    } else {
        clamp(Opcode::Fult, 0.0, 0);
    }
    result
}
