//! What each function uses of the module, and of its own parameters.
//!
//! It is noted as a function leaves a run of passes, while that is in the cache and on any thread.
//! The call graph and the module passes then read few bodies.

use cranelift_entity::SecondaryMap;
use sinopia_ir::{Function, Opcode, Symbol, Value};

/// The usage of each defined function. A module pass that changes a body must renew its entry.
pub type Usages = SecondaryMap<Symbol, Usage>;

/// What one function uses.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// Each operand that is the address of a symbol, with its instruction.
    pub mentions: Vec<(Symbol, Value)>,
    /// A bit for each of the first parameters.
    used_params: u64,
}

impl Usage {
    /// The usage of `func`.
    pub fn of(func: &Function) -> Self {
        let is_symbol = |value| func.opcode(value) == Opcode::Symbol;
        let is_param =
            |value| (func.opcode(value) == Opcode::Param) & func.is_in(value, func.entry());
        let users = func.possible_users(|value| is_symbol(value) | is_param(value));
        let mut usage = Self { mentions: Vec::with_capacity(users.len() / 2), used_params: 0 };
        for inst in users {
            func.for_each_use(
                inst,
                #[inline(always)]
                |used| match func.opcode(used) {
                    Opcode::Symbol => {
                        usage.mentions.extend(func.as_symbol(used).map(|symbol| (symbol, inst)))
                    }
                    _ if is_param(used) => {
                        usage.used_params |= 1u64.unbounded_shl(func.param_index(used) as u32)
                    }
                    _ => {}
                },
            );
        }
        usage
    }

    /// The symbols that it mentions, with repeats.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.mentions.iter().map(|&(symbol, _)| symbol)
    }

    /// Whether the parameter at `index` is known to have no use.
    pub fn ignores_param(&self, index: usize) -> bool {
        index < 64 && self.used_params >> index & 1 == 0
    }
}
