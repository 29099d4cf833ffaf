//! Keeps track of where the source's variables are.

use super::Function;
use crate::Opcode;
use crate::debug::{Binding, Home};

impl Function {
    /// Where the variable of `binding` is now, after any replacements.
    pub fn home(&self, binding: &Binding) -> Home {
        let replacement =
            |&old: &_| (self.opcode(old) == Opcode::Forward).then(|| self.nodes[old].args[0]);
        let latest = |value| {
            let mut chain = std::iter::successors(Some(value), replacement);
            chain.try_fold(value, |_, next| (!self.duplicated.contains(next)).then_some(next))
        };
        match binding.home.map(latest) {
            Home::In(value)
                if let Some(bits) =
                    self.as_constant(value).filter(|_| self.ty(value).bits() <= 64) =>
            {
                Home::Constant(bits as u64)
            }
            home => home,
        }
    }

    /// Moves each variable to what `map` makes of its home.
    pub fn rebind(&mut self, map: impl Fn(&Self, Home) -> Home) {
        for index in 0..self.bindings.len() {
            self.bindings[index].home = map(self, self.home(&self.bindings[index]));
        }
    }
}
