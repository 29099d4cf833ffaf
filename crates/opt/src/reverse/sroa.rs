//! Gives a value a stack slot: it is stored where it is defined, and loaded for each use.
//!
//! Poison may not be stored, and no pass can remove a `freeze` again. So only values that are never
//! poison are demoted, unless the function has none.

use sinopia_analysis::{Use, users};
use sinopia_ir::{Access, Align, Builder, Function, Opcode, SlotData, Value};

use super::{may_be_poison, without_poison};
use crate::{Context, Outcome};

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let blocks = context.analyses.order(func).reverse_postorder();
    let users = users(func, blocks, |value| !func.opcode(value).is_floating());
    let defined_in = |&block| {
        let results = func.insts(block).flat_map(|inst| func.results(inst));
        func.params(block).iter().copied().chain(results)
    };
    let is_demoted =
        |value| func.opcode(value) == Opcode::Load && func.as_slot(func.arg(value, 0)).is_some();
    let fits = |&value: &Value| {
        !users[value].is_empty() && func.ty(value).bits().is_power_of_two() && !is_demoted(value)
    };
    let (doubtful, sound): (Vec<_>, Vec<_>) = (blocks.iter().flat_map(defined_in).filter(fits))
        .partition(|&value| may_be_poison(func, value));
    let mut values = if sound.is_empty() { doubtful } else { sound };
    values.retain(|_| context.takes_site());
    values.iter().for_each(|&value| demote(func, value, &users[value]));
    Outcome::Instructions.when(!values.is_empty())
}

fn demote(func: &mut Function, value: Value, uses: &[Use]) {
    let ty = func.ty(value);
    let access = Access::aligned(Align::natural(ty));
    let slot =
        func.slots.push(SlotData { size: ty.bytes().into(), align: access.align, name: None });
    let address = func.slot_address(slot);
    let after = match func.opcode(value) {
        Opcode::Param => func.first(func.block_of(value)),
        _ => func.next(func.producer(value)),
    };
    let builder = &mut Builder::before(func, after.expect("a block ends in a terminator"));
    let stored = without_poison(builder, value);
    builder.store(address, stored, access);
    for &place in uses {
        let user = match place {
            Use::Operand(inst, _) => inst,
            Use::Argument(edge, _) => func.terminator(func.source(edge)),
        };
        let loaded = Builder::before(func, user).load(ty, address, access);
        place.set(func, loaded);
    }
}
