//! Tells programs apart by their structure.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;
use sinopia_analysis::{Analyses, Table};
use sinopia_ir::{Function, Opcode, Value};

/// A hash that two functions of one module share if they differ only in how values, blocks and slots
/// are numbered, in source positions, or in what is unreachable.
pub fn structural_hash(func: &Function) -> u64 {
    let analyses = Analyses::default();
    let order = analyses.order(func);
    let mut hasher = FixedState::default().build_hasher();
    // Each value is known by when it was first met.
    let (mut names, mut count) = (Table::new(func.value_count(), 0u32), 0);
    let mut mention = |value: Value, hasher: &mut _| {
        if names[value] == 0 {
            count += 1;
            names[value] = count;
            describe(func, value, hasher);
        }
        names[value].hash(hasher);
    };
    for &block in order.reverse_postorder() {
        func.params(block).iter().for_each(|&param| mention(param, &mut hasher));
        for inst in func.insts(block) {
            mention(inst, &mut hasher);
            func.results(inst).skip(1).for_each(|result| mention(result, &mut hasher));
            func.for_each_use(inst, |used| mention(used, &mut hasher));
        }
        for &edge in func.succs(block) {
            (order.rank(func.target(edge)) as u32, func.weight(edge)).hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// All that there is to `value` besides its operands.
fn describe(func: &Function, value: Value, hasher: &mut impl Hasher) {
    let opcode = func.opcode(value);
    (opcode as u8, func.flags(value), func.ty(value)).hash(hasher);
    match opcode {
        Opcode::Const => func.as_constant(value).hash(hasher),
        Opcode::Symbol => func.as_symbol(value).hash(hasher),
        Opcode::Slot => {
            let slot = func.as_slot(value).map(|slot| &func.slots[slot]);
            slot.map(|slot| (slot.size, slot.align)).hash(hasher);
        }
        Opcode::Call => func.as_call(value).map(|call| (call.signature, call.attrs)).hash(hasher),
        _ if opcode.has_access() => func.access(value).hash(hasher),
        _ => {}
    }
}
