//! The pieces of memory that the analyses tell apart.

use sinopia_ir::{Function, Opcode, Slot, Symbol, Value};

use super::Supergraph;

/// A whole variable or allocation. Its fields and elements are not told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Object {
    /// A slot, in every call of its function.
    Local(Symbol, Slot),
    /// A global variable or a function.
    Global(Symbol),
    /// What `alloca` or a call that leaves the program gives, or what a caller outside it passes.
    Foreign(Symbol, Value),
    /// Every string literal.
    Text,
}

impl Object {
    /// The object that `address` plainly is the start of.
    pub(crate) fn at(func: &Function, address: Value) -> Option<Self> {
        let local = func.as_slot(address).map(|slot| Self::Local(func.symbol, slot));
        local.or_else(|| func.as_symbol(address).map(Self::Global))
    }

    /// The object that stands for it in sets of targets.
    pub(super) fn representative(self, graph: &Supergraph) -> Self {
        let Self::Global(symbol) = self else { return self };
        let is_literal = [".str", "text."]
            .iter()
            .any(|start| graph.module.symbols[symbol].name.starts_with(start));
        if is_literal && graph.module.constant_data(symbol).is_some() { Self::Text } else { self }
    }

    /// Its name as seen from the function `from`, unless it is a temporary.
    pub(crate) fn name(self, graph: &Supergraph, from: Symbol) -> Option<String> {
        let (owner, name) = match self {
            Self::Local(owner, _) => (owner, graph.variable(self)?.name.clone()),
            Self::Global(symbol) => return Some(graph.module.symbols[symbol].name.clone()),
            Self::Text => return Some("(a string)".into()),
            Self::Foreign(owner, value) => {
                let (body, func) = (graph.body(owner), graph.body(owner).func);
                let holder = body.variables.all.iter().find(|variable| {
                    variable.only_store.is_some_and(|store| func.arg(store, 1) == value)
                });
                let name = match (func.opcode(value), holder) {
                    (Opcode::Param, Some(holder)) => format!("*{}", holder.name),
                    (Opcode::Param, None) => {
                        format!("*(parameter {})", func.param_index(value) + 1)
                    }
                    (opcode, _) => {
                        let maker = body.callee_name(func.producer(value)).unwrap_or(opcode.name());
                        format!("{maker}@{}", func.position(func.producer(value)).line)
                    }
                };
                (owner, name)
            }
        };
        Some(if owner == from { name } else { format!("{}::{name}", graph.body(owner).name()) })
    }
}
