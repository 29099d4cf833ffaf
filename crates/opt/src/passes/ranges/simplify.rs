//! What one instruction can become, given the facts where it stands.

use sinopia_analysis::Range;
use sinopia_ir::{Builder, Expr, Flags, Function, Opcode, Type, Value};

use super::Facts;

/// Simplifies `inst` and records its range. Tells whether it changed.
#[inline]
pub(super) fn instruction(func: &mut Function, facts: &mut Facts, inst: Value) -> bool {
    let mut changed = false;
    if matches!(func.opcode(inst), Opcode::Load | Opcode::Jump | Opcode::Call) {
        return false;
    }
    for index in 0..func.opcode(inst).arity().unwrap_or(func.args(inst).len().min(1)) {
        let operand = func.arg(inst, index);
        let is_variable = func.ty(operand).is_int() && !func.opcode(operand).is_floating();
        if let Some(bits) = is_variable.then(|| facts.range(func, operand).single()).flatten() {
            func.args_mut(inst)[index] = func.constant(func.ty(operand), bits.into());
            changed = true;
        }
    }
    if !func.opcode(inst).is_pure() || !func.ty(inst).is_int() {
        return changed;
    }
    if let Some(value) = equal_value(func, facts, inst) {
        func.replace(inst, value);
        return true;
    }
    changed |= make_unsigned(func, facts, inst);
    let (range, proved) = Range::of(func, inst, |operand| facts.range(func, operand));
    facts.define(inst, range);
    changed |= !func.flags(inst).contains(proved);
    func.set_flags(inst, func.flags(inst) | proved);
    changed | divide_narrow(func, facts, inst, range)
}

/// A constant or an operand that `inst` is equal to.
fn equal_value(func: &mut Function, facts: &Facts, inst: Value) -> Option<Value> {
    let Expr { opcode, args: [a, b, _], .. } = func.expr(inst);
    let pick = |test| facts.decide(func, test, a, b).map(|first| if first { a } else { b });
    let first_if = |test| facts.decide(func, test, a, b)?.then_some(a);
    match opcode {
        Opcode::Smin => pick(Opcode::Sle),
        Opcode::Smax => pick(Opcode::Sge),
        Opcode::Umin => pick(Opcode::Ule),
        Opcode::Umax => pick(Opcode::Uge),
        Opcode::Urem => first_if(Opcode::Ult),
        Opcode::And if func.as_constant(b)?.wrapping_add(1).is_power_of_two() => {
            first_if(Opcode::Ule)
        }
        Opcode::Abs => facts.range(func, a).is_nonnegative().then_some(a),
        _ if opcode.is_int_compare() => {
            facts.decide(func, opcode, a, b).map(|truth| func.bool(truth))
        }
        _ => None,
    }
}

fn make_unsigned(func: &mut Function, facts: &Facts, inst: Value) -> bool {
    let expr = func.expr(inst);
    let (opcode, signed_operands) = match expr.opcode {
        Opcode::Sext => (Opcode::Zext, 1),
        Opcode::Ashr => (Opcode::Lshr, 1),
        Opcode::Sdiv => (Opcode::Udiv, 2),
        Opcode::Srem => (Opcode::Urem, 2),
        _ => return false,
    };
    let applies = expr.args[..signed_operands]
        .iter()
        .all(|&operand| facts.range(func, operand).is_nonnegative());
    if applies {
        func.rewrite(inst, Expr { opcode, ..expr }, func.flags(inst));
    }
    applies
}

/// A 32-bit division is quicker than a 64-bit one.
fn divide_narrow(func: &mut Function, facts: &mut Facts, inst: Value, range: Range) -> bool {
    let Expr { opcode, ty, args: [a, b, _] } = func.expr(inst);
    let is_small = |operand| facts.range(func, operand).unsigned.1 <= u32::MAX.into();
    let applies = matches!(opcode, Opcode::Udiv | Opcode::Urem)
        && ty == Type::I64
        && is_small(a)
        && is_small(b)
        && func.as_constant(b).is_none();
    if applies {
        let mut builder = Builder::before(func, inst);
        let [a, b] = [a, b].map(|operand| builder.cast(Opcode::Trunc, Type::I32, operand));
        let narrow = builder.binary(opcode, a, b);
        func.rewrite(inst, Expr::new(Opcode::Zext, ty, &[narrow]), Flags::empty());
        facts.define(narrow, range.before_extension(Opcode::Zext, Type::I32));
    }
    applies
}
