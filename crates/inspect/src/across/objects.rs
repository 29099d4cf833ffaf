//! The pieces of memory that the analyses tell apart.

use sinopia_ir::{Function, Slot, Symbol, Value};

use super::Supergraph;

/// A whole variable or allocation. Its fields and elements are not told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Object {
    /// A slot, in every call of its function.
    Local(Symbol, Slot),
    /// A global variable or a function.
    Global(Symbol),
    /// What a call that leaves the program gives, or what a caller outside it passes.
    Foreign(Symbol, Value),
}

impl Object {
    /// The object that `address` plainly is the start of.
    pub(crate) fn at(func: &Function, address: Value) -> Option<Self> {
        let local = func.as_slot(address).map(|slot| Self::Local(func.symbol, slot));
        local.or_else(|| func.as_symbol(address).map(Self::Global))
    }

    /// Its name as seen from the function `from`, unless it is a temporary.
    pub(crate) fn name(self, graph: &Supergraph, from: Symbol) -> Option<String> {
        let (owner, name) = match self {
            Self::Local(owner, _) => (owner, graph.variable(self)?.name.clone()),
            Self::Global(symbol) => {
                let name = &graph.module.symbols[symbol].name;
                let is_text = name.starts_with(".str") || name.starts_with("text.");
                return Some(if is_text { "(a string)".into() } else { name.clone() });
            }
            Self::Foreign(owner, value) => {
                let (body, func) = (graph.body(owner), graph.body(owner).func);
                let holder = body.variables.all.iter().find(|variable| {
                    variable.only_store.is_some_and(|store| func.arg(store, 1) == value)
                });
                let name = match func.as_call(value) {
                    Some(_) => format!(
                        "{}@{}",
                        body.callee_name(value).unwrap_or("call"),
                        func.position(value).line
                    ),
                    None => holder.map_or_else(
                        || format!("*(parameter {})", func.param_index(value) + 1),
                        |holder| format!("*{}", holder.name),
                    ),
                };
                (owner, name)
            }
        };
        Some(if owner == from { name } else { format!("{}::{name}", graph.body(owner).name()) })
    }
}
