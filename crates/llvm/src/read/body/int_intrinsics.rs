//! Intrinsics on integers, in terms of the IR's operations.

use sinopia_ir::{Builder, Opcode, Type, Value};

use super::{Body, Values, one};

impl Body<'_, '_> {
    /// The results of the intrinsic `name`, of which the first is a `ty`; none if it is not known.
    pub(super) fn int_intrinsic(
        &mut self,
        name: &str,
        ty: Type,
        operands: &[Value],
    ) -> Option<Values> {
        let builder = &mut self.builder;
        if !ty.is_int() {
            return None;
        }
        if let (Some(operation), &[a, b]) = (name.strip_suffix(".with.overflow"), operands) {
            return with_overflow(builder, operation, a, b)
                .map(|results| results.into_iter().collect());
        }
        Some(one(match (name, operands) {
            ("smin" | "smax" | "umin" | "umax", &[a, b]) => {
                builder.binary(Opcode::from_name(name)?, a, b)
            }
            ("abs" | "bswap", &[a, ..]) => builder.unary(Opcode::from_name(name)?, a),
            ("ctlz", &[a, _]) => builder.unary(Opcode::Clz, a),
            ("cttz", &[a, _]) => builder.unary(Opcode::Ctz, a),
            ("ctpop", &[a]) => builder.unary(Opcode::Popcnt, a),
            ("bitreverse", &[a]) => reverse_bits(builder, a),
            ("fshl" | "fshr", &[high, low, count]) => {
                funnel_shift(builder, name == "fshl", high, low, count)
            }
            ("scmp" | "ucmp", &[a, b]) => {
                let tests = if name == "scmp" {
                    [Opcode::Sgt, Opcode::Slt]
                } else {
                    [Opcode::Ugt, Opcode::Ult]
                };
                let [greater, less] = tests
                    .map(|test| builder.binary(test, a, b))
                    .map(|truth| builder.resize(truth, ty, false));
                builder.binary(Opcode::Sub, greater, less)
            }
            ("uadd.sat" | "usub.sat" | "sadd.sat" | "ssub.sat", &[a, b]) => {
                let [result, overflows] = with_overflow(builder, &name[..4], a, b)?;
                let limit = if name.starts_with('s') {
                    let sign = builder.binary_imm(Opcode::Ashr, a, i64::from(ty.bits()) - 1);
                    let most = builder.func.constant(ty, ty.sign_bit() - 1);
                    builder.binary(Opcode::Xor, sign, most)
                } else {
                    builder.func.int(ty, if name == "uadd.sat" { -1 } else { 0 })
                };
                builder.select(overflows, limit, result)
            }
            _ => return None,
        }))
    }
}

/// The wrapped result of an operation such as `sadd`, and whether it wrapped.
fn with_overflow(
    builder: &mut Builder<'_>,
    operation: &str,
    a: Value,
    b: Value,
) -> Option<[Value; 2]> {
    let result = builder.binary(
        Opcode::from_name(operation.get(1..)?)
            .filter(|opcode| (Opcode::Add..=Opcode::Mul).contains(opcode))?,
        a,
        b,
    );
    let overflows = match operation {
        "uadd" => builder.binary(Opcode::Ult, result, a),
        "usub" => builder.binary(Opcode::Ult, a, b),
        "sadd" | "ssub" => {
            // The result moved the other way than the sign of `b` says.
            let moved = builder.binary(
                if operation == "sadd" { Opcode::Slt } else { Opcode::Sgt },
                result,
                a,
            );
            let is_negative = builder.binary_imm(Opcode::Slt, b, 0);
            builder.binary(Opcode::Xor, moved, is_negative)
        }
        "umul" => {
            let high = builder.binary(Opcode::Umulh, a, b);
            builder.binary_imm(Opcode::Ne, high, 0)
        }
        _ => {
            let (high, sign) = (
                builder.binary(Opcode::Smulh, a, b),
                builder.binary_imm(Opcode::Ashr, result, i64::from(builder.func.ty(a).bits()) - 1),
            );
            builder.binary(Opcode::Ne, high, sign)
        }
    };
    Some([result, overflows])
}

fn funnel_shift(
    builder: &mut Builder<'_>,
    leftward: bool,
    high: Value,
    low: Value,
    count: Value,
) -> Value {
    if high == low {
        return builder.binary(if leftward { Opcode::Rotl } else { Opcode::Rotr }, high, count);
    }
    let ty = builder.func.ty(high);
    let (kept, toward, other, away) = if leftward {
        (high, Opcode::Shl, low, Opcode::Lshr)
    } else {
        (low, Opcode::Lshr, high, Opcode::Shl)
    };
    if ty == Type::I1 {
        return kept;
    }
    let count = builder.binary_imm(Opcode::Urem, count, ty.bits().into());
    let last = builder.func.int(ty, i64::from(ty.bits()) - 1);
    // The other half moves in two steps, so that neither is by the whole width.
    let (rest, other) =
        (builder.binary(Opcode::Sub, last, count), builder.binary_imm(away, other, 1));
    let (kept, other) = (builder.binary(toward, kept, count), builder.binary(away, other, rest));
    builder.binary(Opcode::Or, kept, other)
}

fn reverse_bits(builder: &mut Builder<'_>, value: Value) -> Value {
    let ty = builder.func.ty(value);
    let wide = Type::int(ty.bits().next_multiple_of(16));
    let widened = builder.resize(value, wide, false);
    let mut bits = builder.unary(Opcode::Bswap, widened);
    for (distance, pattern) in [(4, 0x0f), (2, 0x33), (1, 0x55)] {
        let mask = builder.func.constant(wide, u128::MAX / 0xff * pattern);
        let (low, high) = (
            builder.binary(Opcode::And, bits, mask),
            builder.binary_imm(Opcode::Lshr, bits, distance),
        );
        let (low, high) = (
            builder.binary_imm(Opcode::Shl, low, distance),
            builder.binary(Opcode::And, high, mask),
        );
        bits = builder.binary(Opcode::Or, low, high);
    }
    let bits = builder.binary_imm(Opcode::Lshr, bits, (wide.bits() - ty.bits()).into());
    builder.resize(bits, ty, false)
}
