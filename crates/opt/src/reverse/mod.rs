//! The reverse passes. Each makes a function worse in a way that its namesake could mend, so that
//! the passes which follow meet another spelling of it.
//!
//! Each asks [`Context::takes_site`](crate::Context::takes_site) at every place where it could act.

mod combine;
mod dse;
mod licm;
mod reassociate;
mod simplify_cfg;
mod sroa;
mod vectorize;

use sinopia_ir::{Builder, Function, Opcode, Value};

use crate::Action::Function as OnFunction;
use crate::passes::passes;
use crate::{Context, Outcome, Pass};

/// How many operands deep a value is followed to show that it is not poison.
const POISON_DEPTH: usize = 6;

/// The reverse passes.
pub static REVERSE_PASSES: &[Pass] = passes! {
    "reverse-combine" OnFunction(combine::run), "applies the two-way rewrite rules backwards";
    "reverse-simplify-cfg" OnFunction(simplify_cfg::run), "turns selects and joined tests into branches, and splits blocks";
    "reverse-reassociate" OnFunction(reassociate::run), "regroups sums and products out of their canonical order";
    "reverse-licm" OnFunction(licm::run), "sinks invariant computations into the loops that use them";
    "reverse-sroa" OnFunction(sroa::run), "demotes values to stack slots";
    "reverse-vectorize" OnFunction(vectorize::run), "does vector arithmetic, loads and stores one lane at a time";
    "reverse-dse" OnFunction(dse::run), "moves stores down, and leaves dead ones in their places";
};

/// Every instruction, after those that dominate it.
fn insts_in_order(func: &Function, context: &Context<'_>) -> Vec<Value> {
    let blocks = context.analyses.order(func).reverse_postorder();
    blocks.iter().flat_map(|&block| func.insts(block)).collect()
}

/// Whether `value` could be poison, which may not be stored or branched on.
fn may_be_poison(func: &Function, value: Value) -> bool {
    fn within(func: &Function, value: Value, depth: usize) -> bool {
        use Opcode::*;
        let value = func.resolve(value);
        let shifts_too_far = || {
            let count = func.as_constant(func.resolve(func.arg(value, 1)));
            count.is_none_or(|count| count >= func.ty(value).bits().into())
        };
        match func.opcode(value) {
            Const | Symbol | Slot | Load | Freeze => false,
            Fptosi | Fptoui => true,
            Shl | Lshr | Ashr if func.ty(value).is_vector() || shifts_too_far() => true,
            opcode if opcode.is_pure() && func.flags(value).is_empty() && depth > 0 => {
                func.args(value).iter().any(|&operand| within(func, operand, depth - 1))
            }
            _ => true,
        }
    }
    within(func, value, POISON_DEPTH)
}

/// `value`, frozen if it could be poison.
fn without_poison(builder: &mut Builder<'_>, value: Value) -> Value {
    if may_be_poison(builder.func, value) { builder.unary(Opcode::Freeze, value) } else { value }
}

/// If instructions have `changed`, removes the pure ones that nothing uses now.
fn swept(func: &mut Function, context: &Context<'_>, changed: bool) -> Outcome {
    if !changed {
        return Outcome::Unchanged;
    }
    func.resolve_all();
    let mut uses = sinopia_analysis::use_counts(func);
    for inst in insts_in_order(func, context).into_iter().rev() {
        if uses[inst] == 0 && func.opcode(inst).is_pure() {
            func.for_each_use(inst, |used| uses[used] -= 1);
            func.remove(inst);
        }
    }
    Outcome::Instructions
}
