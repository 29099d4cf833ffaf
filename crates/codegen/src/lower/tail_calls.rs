//! Finds the calls that can be jumps.

use sinopia_ir::{Block, Opcode, Param, Signature, Type, Value};

use super::Lower;
use crate::Target;

impl<T: Target> Lower<'_, T> {
    /// The call that ends `block`, if the function only returns what that gives.
    pub(super) fn tail_call(&self, block: Block) -> Option<Value> {
        let ir = self.ir;
        let call = ir
            .prev(ir.terminator(block))
            .filter(|&last| self.may_jump && ir.opcode(last) == Opcode::Call)?;
        let returned = ir.returned_after(block)?;
        let [own, theirs] = [ir.signature, ir.as_call(call)?.signature]
            .map(|signature| self.module.signature(signature));
        let passing = |result: &Param| result.passing;
        let hands_on = returned.is_empty()
            || returned.into_iter().eq(ir.results(call))
                && own.results.iter().map(passing).eq(theirs.results.iter().map(passing));
        (hands_on && is_plain(own) && is_plain(theirs) && T::passes_in_registers(theirs))
            .then_some(call)
    }

    /// Whether every way to `block` has become a jump to another function.
    pub(super) fn is_jumped_over(&self, block: Block) -> bool {
        let ir = self.ir;
        ir.first(block).is_some_and(|first| ir.opcode(first) == Opcode::Return)
            && block != ir.entry()
            && ir
                .preds(block)
                .map(|edge| ir.source(edge))
                .all(|from| !self.order.is_reachable(from) || self.tail_call(from).is_some())
    }
}

fn is_plain(signature: &Signature) -> bool {
    !signature.params.iter().any(|param| param.passing.is_indirect())
        && signature.results.iter().all(|result| result.ty != Type::F80)
}
