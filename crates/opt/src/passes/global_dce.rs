//! Removes the internal functions and data, and the declarations, that nothing visible leads to.

use sinopia_analysis::Table;
use sinopia_ir::{Linkage, Module, Symbol, SymbolTraits};

use crate::Usages;

pub(super) fn run(module: &mut Module, usages: &mut Usages) -> bool {
    let is_root = |symbol| {
        let data = &module.symbols[symbol];
        (data.linkage != Linkage::Internal || data.traits.contains(SymbolTraits::RETAINED))
            && module.defines(symbol)
    };
    let mut pending: Vec<Symbol> =
        module.symbols.keys().filter(|&symbol| is_root(symbol)).collect();
    let mut used = Table::new(module.symbols.len(), false);
    while let Some(symbol) = pending.pop() {
        if !std::mem::replace(&mut used[symbol], true) {
            pending.extend(usages[symbol].symbols());
            pending.extend(module.symbols[symbol].kind.mentions());
        }
    }
    let unused: Vec<_> =
        module.live_symbols().map(|(symbol, _)| symbol).filter(|&symbol| !used[symbol]).collect();
    for &symbol in &unused {
        module.remove_symbol(symbol);
        usages[symbol] = Default::default();
    }
    !unused.is_empty()
}
