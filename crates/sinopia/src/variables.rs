//! Gives each of C's variables a lasting place at `-O0`, whether or not a debugger will ask for it.

use std::collections::HashMap;

use sinopia_ir::debug::Home;
use sinopia_ir::{Access, Align, Builder, Function, Opcode, SlotData, Type};

pub(crate) fn keep(func: &mut Function) {
    let (mut unused, mut arrays) = (Vec::from_iter(func.slots.keys().map(Some)), Vec::new());
    for inst in func.all_insts() {
        arrays.extend((func.opcode(inst) == Opcode::Alloca).then_some(inst));
        func.for_each_use(inst, |used| {
            func.as_slot(used).into_iter().for_each(|slot| unused[slot.as_u32() as usize] = None);
        });
    }
    // The frame has room only for the slots that code mentions.
    let first = func.first(func.entry()).expect("a block has a terminator");
    for slot in unused.into_iter().flatten() {
        if func.slots[slot].size > 0 {
            let (address, zero) = (func.slot_address(slot), func.int(Type::I8, 0));
            Builder::before(func, first).store(address, zero, Access::default());
        }
    }
    // The address of a variable-length array would otherwise be gone after its last use.
    let mut holders = HashMap::new();
    for array in arrays {
        let align = Align::natural(Type::PTR);
        let slot = func.slots.push(SlotData { size: align.bytes(), align, name: None });
        let (address, next) = (func.slot_address(slot), func.next(array).expect("one follows"));
        Builder::before(func, next).store(address, array, Access::aligned(align));
        holders.insert(array, address);
    }
    func.rebind(|_, home| match home {
        Home::At(array) if let Some(&holder) = holders.get(&array) => Home::Behind(holder),
        other => other,
    });
}
