//! Regroups two steps of one associative operation, so that another pair of terms meets first.

use sinopia_ir::{Builder, Function, Opcode, Value};

use crate::passes::family;
use crate::{Context, Outcome};

/// A value, and whether it is subtracted.
type Term = (Value, bool);

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let mut changed = false;
    for inst in super::insts_in_order(func, context) {
        func.resolve_args(inst);
        let Some(opcode) = family(func.opcode(inst)).filter(|_| func.ty(inst).is_int()) else {
            continue;
        };
        let [left, right] = terms(func, (inst, false));
        let groupings = [(left, right), (right, left)]
            .into_iter()
            .filter(|(inner, _)| family(func.opcode(inner.0)) == Some(opcode))
            .flat_map(|(inner, outer)| {
                let [a, b] = terms(func, inner);
                [(a, outer, b), (b, outer, a)]
            });
        let chosen = groupings.into_iter().find(|_| context.takes_site());
        if let Some((first, second, last)) = chosen {
            let builder = &mut Builder::before(func, inst);
            let pair = join(builder, opcode, first, second);
            // The leftmost of the three terms is added, so the whole never comes out negated.
            let (whole, _) = join(builder, opcode, pair, last);
            func.replace(inst, whole);
            changed = true;
        }
    }
    super::swept(func, context, changed)
}

fn terms(func: &Function, (step, is_subtracted): Term) -> [Term; 2] {
    let subtracts = func.opcode(step) == Opcode::Sub;
    [(func.arg(step, 0), is_subtracted), (func.arg(step, 1), is_subtracted != subtracts)]
}

fn join(builder: &mut Builder<'_>, opcode: Opcode, a: Term, b: Term) -> Term {
    match (a.1, b.1) {
        (false, true) => (builder.binary(Opcode::Sub, a.0, b.0), false),
        (true, false) => (builder.binary(Opcode::Sub, b.0, a.0), false),
        (is_subtracted, _) => (builder.binary(opcode, a.0, b.0), is_subtracted),
    }
}
