//! Finds the internal data that are only ever loaded and stored by name.
//!
//! No other pointer can reach such a datum, and if nothing stores to it, it is a constant.

use std::cell::LazyCell;

use sinopia_analysis::{Table, Use, users};
use sinopia_ir::{Function, Linkage, Module, Opcode, Symbol, SymbolKind, SymbolTraits, Value};

use crate::{Usage, Usages};

/// A larger datum of zeros stays writable, so that it takes no room in the file.
const MAX_BLANK_BYTES: u64 = 4096;

/// The worst that is done with a datum.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Treatment {
    Read,
    Written,
    Escapes,
}

pub(super) fn run(module: &mut Module, usages: &mut Usages) -> bool {
    let mut treatments = Table::new(module.symbols.len(), Treatment::Escapes);
    for (symbol, data) in module.live_symbols() {
        let is_plain = data.linkage == Linkage::Internal
            && data.section.is_none()
            && !data.traits.contains(SymbolTraits::RETAINED);
        if is_plain && module.data_of(symbol).is_some_and(|data| data.writable) {
            treatments[symbol] = Treatment::Read;
        }
    }
    for data in module.symbols.values() {
        data.kind.mentions().for_each(|symbol| treatments[symbol] = Treatment::Escapes);
    }
    module
        .functions()
        .for_each(|func| follow_addresses(func, &usages[func.symbol], &mut treatments));
    let mut changed = false;
    for (symbol, about) in
        module.symbols.iter_mut().filter(|&(symbol, _)| treatments[symbol] != Treatment::Escapes)
    {
        changed |= !about.traits.contains(SymbolTraits::UNESCAPED);
        about.traits |= SymbolTraits::UNESCAPED;
        if let SymbolKind::Data(Some(data)) = &mut about.kind
            && treatments[symbol] == Treatment::Read
            && !about.traits.contains(SymbolTraits::THREADLOCAL)
            && (data.size <= MAX_BLANK_BYTES || !data.is_blank())
        {
            (data.writable, changed) = (false, true);
        }
    }
    changed
}

fn follow_addresses(func: &Function, usage: &Usage, treatments: &mut Table<Symbol, Treatment>) {
    let users = LazyCell::new(|| {
        users(func, &Vec::from_iter(func.blocks()), |used| func.opcode(used) == Opcode::Ptradd)
    });
    let mut pending = Vec::new();
    for &(symbol, inst) in &usage.mentions {
        if treatments[symbol] == Treatment::Escapes {
            continue;
        }
        Use::for_each(func, inst, |place, used| {
            pending.extend((func.as_symbol(used) == Some(symbol)).then_some(place))
        });
        while let Some(place) = pending.pop() {
            let treatment = match place {
                Use::Operand(sum, _) if func.opcode(sum) == Opcode::Ptradd => {
                    pending.extend(&users[sum]);
                    continue;
                }
                Use::Operand(user, index) => treatment_by(func, user, index),
                Use::Argument(..) => Treatment::Escapes,
            };
            treatments[symbol] = treatments[symbol].max(treatment);
        }
    }
}

fn treatment_by(func: &Function, user: Value, operand: u32) -> Treatment {
    match (func.opcode(user), operand) {
        _ if func.is_volatile(user) => Treatment::Escapes,
        (Opcode::Load, _) | (Opcode::Memcpy | Opcode::Memmove, 1) => Treatment::Read,
        (opcode, 0) if opcode.has_access() => Treatment::Written,
        _ => Treatment::Escapes,
    }
}
