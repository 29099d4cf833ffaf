//! Does vector arithmetic, loads and stores one lane at a time.

use rustc_hash::FxHashMap;
use sinopia_ir::{Builder, Class, Flags, Function, Opcode, Shape, Type, Value};

use crate::{Context, Outcome};

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    // The lanes of each vector that was put together here, so that a chain stays scalar.
    let mut known: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    let mut changed = false;
    for inst in super::insts_in_order(func, context) {
        func.resolve_args(inst);
        let Some(ty) = vector_type(func, inst).filter(|_| context.takes_site()) else { continue };
        let builder = &mut Builder::before(func, inst);
        let lanes: Vec<_> =
            (0..ty.lanes()).map(|index| one_lane(builder, &known, inst, ty, index)).collect();
        if builder.func.opcode(inst) == Opcode::Store {
            func.remove(inst);
        } else {
            let vector = builder.vector(ty, &lanes);
            func.replace(inst, vector);
            known.insert(vector, lanes);
        }
        changed = true;
    }
    super::swept(func, context, changed)
}

/// The vector that `inst` works on, if it does the same to each lane.
fn vector_type(func: &Function, inst: Value) -> Option<Type> {
    let ty = match func.opcode(inst).shape() {
        _ if func.is_volatile(inst) => return None,
        Shape::Store => func.ty(func.arg(inst, 1)),
        Shape::Load | Shape::Unary(Class::Float) | Shape::Binary(Class::Int | Class::Float) => {
            func.ty(inst)
        }
        _ if func.opcode(inst) == Opcode::Sitofp => func.ty(inst),
        _ => return None,
    };
    ty.is_vector().then_some(ty)
}

/// Does for lane `index` what `inst` does for a whole `ty`.
fn one_lane(
    builder: &mut Builder<'_>,
    known: &FxHashMap<Value, Vec<Value>>,
    inst: Value,
    ty: Type,
    index: u32,
) -> Value {
    let (expr, offset) = (builder.func.expr(inst), index * ty.lane().bytes());
    let operands = expr.map(|operand| match (builder.func.ty(operand), known.get(&operand)) {
        (Type::PTR, _) => builder.offset(operand, offset.into()),
        (_, Some(lanes)) => lanes[index as usize],
        (_, None) => builder.lane(operand, index),
    });
    let lane = builder.inst(expr.opcode, Flags::empty(), expr.ty.lane(), operands.operands());
    if expr.opcode.has_access() {
        builder.func.set_access(lane, builder.func.access(inst).at_offset(offset.into()));
    }
    lane
}
