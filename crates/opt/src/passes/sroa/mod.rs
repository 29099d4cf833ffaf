//! Scalar replacement of aggregates: stack slots become SSA values.
//!
//! A slot qualifies if it is only loaded, stored, copied and filled, at constant offsets. First
//! `split` rewrites copies, fills and overlapping accesses until any two accesses of the slot are
//! to the same bytes or to none in common. Then each such piece is promoted as one variable.

mod scan;
mod split;

use sinopia_ir::debug::Home;
use sinopia_ir::{Builder, Function, Opcode, Slot, Type, Value};

use self::scan::{Scan, Touch};
use crate::edit::{Variable, convert};
use crate::{Context, Outcome};

/// Promotion can free a slot whose address was held in another, and splitting can take two goes.
const MAX_ROUNDS: usize = 6;
/// The block arguments that a round may add, besides some for each value of the function. They can
/// grow with variables times edges, so the slots that are left then stay in memory.
const ARGUMENT_BUDGET: usize = 1 << 17;
const ARGUMENTS_PER_VALUE: usize = 4;

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let mut outcome = Outcome::Unchanged;
    for _ in 0..MAX_ROUNDS {
        if func.slots.is_empty() {
            break;
        }
        let scan = Scan::new(func, context.analyses.dominators(func));
        let (regular, irregular): (Vec<Slot>, Vec<Slot>) =
            scan.candidates().partition(|&slot| scan.is_regular(func, slot));
        if context.count("accesses split", split::split(func, &scan, &irregular)) {
            outcome = context.settle(func, Outcome::Instructions);
            continue;
        }
        // A variable that is written once is that value, for a debugger.
        func.rebind(|func, home| {
            let slot = home.value().and_then(|address| func.as_slot(address));
            let slot = slot.filter(|slot| regular.binary_search(slot).is_ok());
            match (home, slot.and_then(|slot| only_value(func, &scan, slot))) {
                (Home::At(_), Some(value)) => Home::In(value),
                (Home::Behind(_), Some(address)) => Home::At(address),
                _ => home,
            }
        });
        let mut variable = Variable::new(func, &context.analyses);
        let budget = ARGUMENT_BUDGET + ARGUMENTS_PER_VALUE * func.value_count();
        let (mut freed_address, mut promoted) = (false, 0);
        for &slot in &regular {
            if variable.arguments > budget {
                break;
            }
            promoted += 1;
            freed_address |= scan.holds_address[slot];
            promote_slot(func, &mut variable, &scan.touches[slot]);
        }
        outcome |= context
            .settle(func, Outcome::Instructions.when(context.count("slots promoted", promoted)));
        if !freed_address {
            break;
        }
    }
    outcome
}

/// What `slot` holds, if just one store writes it, and writes all of it.
fn only_value(func: &Function, scan: &Scan, slot: Slot) -> Option<Value> {
    let mut stores =
        scan.touches[slot].iter().filter(|touch| func.opcode(touch.inst) == Opcode::Store);
    let only = stores.next().filter(|first| u64::from(first.size) == func.slots[slot].size)?;
    stores.next().is_none().then(|| func.arg(only.inst, 1))
}

fn promote_slot(func: &mut Function, variable: &mut Variable<'_>, touches: &[Touch]) {
    let mut accesses = touches.iter().filter(|touch| touch.size > 0);
    let first = accesses.next().map(|touch| touch.offset);
    if accesses.all(|touch| Some(touch.offset) == first) {
        promote_piece(func, variable, touches.iter());
    } else {
        let mut order: Vec<_> =
            (0..touches.len()).filter(|&index| touches[index].size > 0).collect();
        order.sort_by_key(|&index| touches[index].offset);
        let is_start = |&index: &usize| func.opcode(touches[index].inst) == Opcode::LifetimeStart;
        let starts: Vec<_> = (0..touches.len()).filter(is_start).collect();
        for piece in order.chunk_by(|&a, &b| touches[a].offset == touches[b].offset) {
            let mut events = [piece, &starts].concat();
            events.sort();
            promote_piece(func, variable, events.iter().map(|&index| &touches[index]));
        }
    }
    for touch in touches {
        if func.is_placed(touch.inst) {
            func.remove(touch.inst);
        }
    }
}

/// Replaces the loads among `touches`, which are in the dominator tree's preorder.
fn promote_piece<'t>(
    func: &mut Function,
    variable: &mut Variable<'_>,
    touches: impl Iterator<Item = &'t Touch> + Clone,
) {
    let Some(ty) = touches.clone().filter_map(|touch| touch.scalar_type(func)).reduce(common_type)
    else {
        return;
    };
    variable.start(ty);
    // Loads that follow a store in their block need no search.
    let mut latest = None;
    for &Touch { inst, .. } in touches.clone() {
        let block = func.block_of(inst);
        let value = match func.opcode(inst) {
            Opcode::Store => {
                let stored = func.arg(inst, 1);
                if func.ty(stored) == ty {
                    stored
                } else {
                    convert(&mut Builder::before(func, inst), stored, ty)
                }
            }
            Opcode::LifetimeStart => func.constant(ty, 0),
            Opcode::Load => {
                if let Some((_, value)) = latest.filter(|&(defined_in, _)| defined_in == block) {
                    replace_load(func, inst, value);
                }
                continue;
            }
            _ => continue,
        };
        latest = Some((block, value));
        variable.define(block, value);
    }
    for &Touch { inst, .. } in touches {
        if func.opcode(inst) == Opcode::Load {
            let value = variable.on_entry(func, func.block_of(inst));
            replace_load(func, inst, value);
        }
    }
}

#[inline]
fn replace_load(func: &mut Function, load: Value, mut value: Value) {
    let ty = func.ty(load);
    if func.ty(value) != ty {
        value = convert(&mut Builder::before(func, load), value, ty);
    }
    func.replace(load, value);
}

/// A type that holds the bytes of either of two types of one size. A pointer keeps what it points
/// to, and a float its register class, so these win over an integer.
fn common_type(a: Type, b: Type) -> Type {
    match (a.is_int(), b.is_int()) {
        _ if a == b => a,
        (true, true) => Type::int(8 * a.bytes()),
        _ if a == Type::PTR || b.is_int() => a,
        _ => b,
    }
}
