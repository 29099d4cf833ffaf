//! Replacing values without use lists: the old value forwards to the new, until a sweep.

use std::mem::take;

use super::Function;
use crate::{Opcode, Value};

impl Function {
    /// Makes every use of `old` a use of `new`, and takes `old` out of its block if it is an
    /// instruction. Replace a call's further results before its first. A replaced parameter stays
    /// in its list until [`Function::retain_params`] drops it.
    ///
    /// Operands still name `old` until [`Function::resolve_args`] or [`Function::resolve_all`].
    #[inline]
    pub fn replace(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        debug_assert!(
            old != new && self.ty(old) == self.ty(new) && !self.opcode(old).is_floating()
        );
        if self.is_placed(old) {
            self.remove(old);
        }
        let node = &mut self.nodes[old];
        (node.opcode, node.args[0], node.block) = (Opcode::Forward, new, None.into());
        self.has_forwards = true;
    }

    /// What stands for `value` now, after any replacements.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while self.nodes[value].opcode == Opcode::Forward {
            value = self.nodes[value].args[0];
        }
        value
    }

    /// Like [`Function::resolve`], and shortens the chain that it follows.
    #[inline]
    fn settle(&mut self, mut value: Value) -> Value {
        let last = self.resolve(value);
        while value != last {
            value = std::mem::replace(&mut self.nodes[value].args[0], last);
        }
        last
    }

    /// Brings the operands of `inst` up to date; for a terminator, the arguments on its edges too.
    #[inline]
    pub fn resolve_args(&mut self, inst: Value) {
        if self.has_forwards && self.may_be_stale(inst) {
            self.settle_uses(inst);
        }
    }

    /// False if no operand of `inst` was replaced. Most need no more than this look.
    #[inline]
    fn may_be_stale(&self, inst: Value) -> bool {
        let mut any = false;
        self.for_each_field(inst, |used, _| any |= self.opcode(used) == Opcode::Forward);
        any
    }

    #[inline(never)]
    fn settle_uses(&mut self, inst: Value) {
        self.map_uses(inst, Self::settle);
    }

    /// Brings every operand up to date. It costs nothing if no value was replaced.
    pub fn resolve_all(&mut self) {
        if !take(&mut self.has_forwards) {
            return;
        }
        for inst in self.users_by_field(|value| self.opcode(value) == Opcode::Forward, false) {
            self.settle_uses(inst);
        }
        // The lists are swept whole, with those that nothing owns any more.
        let mut lists = [take(&mut self.operand_lists), take(&mut self.argument_lists)];
        for value in lists.iter_mut().flatten() {
            *value = self.settle(*value);
        }
        [self.operand_lists, self.argument_lists] = lists;
    }

    /// Spares the next [`Function::resolve_all`] its sweep. A pass may say this if it called
    /// [`Function::resolve_args`] on every instruction after replacing whatever dominates that.
    pub fn assume_resolved(&mut self) {
        self.has_forwards = false;
    }
}
