//! What a target may ask about the function while it selects.

use cranelift_entity::EntityRef;
use sinopia_ir::{Linkage, Module, Opcode, Symbol, SymbolTraits, Type, Value};

use super::Lower;
use crate::Target;
use crate::registers::Class;

/// The class of register that holds a value of type `ty`.
pub fn class_of(ty: Type) -> Class {
    if ty.is_float() || ty.is_vector() { Class::Float } else { Class::Int }
}

/// Whether each thread has its own `symbol`.
pub fn is_thread_local(module: &Module, symbol: Symbol) -> bool {
    module.symbols[symbol].traits.contains(SymbolTraits::THREADLOCAL)
}

/// Whether `symbol` is at a distance from the module's code that the linker knows. One that other
/// modules can see may not be, once this one is in a shared library.
pub fn is_near(module: &Module, symbol: Symbol) -> bool {
    let about = &module.symbols[symbol];
    let may_be_null = about.linkage == Linkage::Weak && !module.defines(symbol);
    let is_own = about.linkage == Linkage::Internal || about.traits.contains(SymbolTraits::NEARBY);
    is_own && !may_be_null && !is_thread_local(module, symbol)
}

impl<T: Target> Lower<'_, T> {
    /// How many times `value` is used.
    pub fn uses(&self, value: Value) -> u32 {
        self.out.values[value.index()].uses
    }

    /// Whether `value` is passed to a loop's next iteration. Its operands should not outlive it.
    pub fn is_carried(&self, value: Value) -> bool {
        self.out.values[value.index()].carried
    }

    /// Whether something that runs later has asked for the register of `value`.
    pub fn is_wanted(&self, value: Value) -> bool {
        self.out.values[value.index()].reg.is_some()
    }

    /// Asks the definition of `value`, which is yet to be selected, to extend it as the target likes.
    pub fn demand_extension(&mut self, value: Value) {
        self.out.values[value.index()].demanded = true;
    }

    /// Whether that has been asked. It always has of the argument of an edge.
    pub fn is_extension_demanded(&self, value: Value) -> bool {
        self.out.values[value.index()].demanded
    }

    /// Whether `value` is the argument of an edge. It is asked before any extension is demanded.
    pub(super) fn is_passed_on(&self, value: Value) -> bool {
        self.is_extension_demanded(value)
    }

    /// Whether the last thing before the current block's terminator is a call.
    pub fn ends_in_call(&self) -> bool {
        let last = self.ir.prev(self.ir.terminator(self.block));
        last.is_some_and(|last| self.ir.opcode(last) == Opcode::Call)
    }

    /// Whether the current block is in a loop.
    pub fn in_loop(&self) -> bool {
        self.loops.innermost(self.block).is_some()
    }

    /// Whether the instruction `value` is in the current block.
    pub fn is_local(&self, value: Value) -> bool {
        self.ir.defining_block(value) == Some(self.block)
    }

    /// Whether the work of the instruction `value` can be done here without entering a loop.
    pub fn can_sink(&self, value: Value) -> bool {
        let here = self.loops.innermost(self.block);
        let block = self.ir.defining_block(value);
        block.is_some_and(|block| here.is_none_or(|here| self.loops.contains(here, block)))
    }

    /// The address of `value`, if it is a load that its one user, being selected, may do itself.
    pub fn foldable_load(&self, value: Value) -> Option<Value> {
        let info = self.out.values[value.index()];
        let folds = self.ir.opcode(value) == Opcode::Load
            && info.uses == 1
            && info.epoch == self.epoch
            && !self.ir.is_volatile(value);
        folds.then(|| self.ir.arg(value, 0))
    }
}
