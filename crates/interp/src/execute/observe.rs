//! Shows a running program to an observer.

use sinopia_ir::{Function, Type, Value};

use super::Frame;
use crate::memory::Memory;
use crate::{Interpreter, Scalar};

pub(crate) type Observer<'m> = Box<dyn FnMut(&Moment<'_, 'm>) + 'm>;

/// The running function, just before one of its instructions.
pub struct Moment<'a, 'm> {
    /// The function.
    pub func: &'a Function,
    /// The instruction.
    pub inst: Value,
    values: &'a [Option<Scalar>],
    memory: &'a Memory<'m>,
}

impl Moment<'_, '_> {
    /// The latest value of `value` in this call, if it has had one.
    pub fn value(&self, value: Value) -> Option<Scalar> {
        self.values[value.as_u32() as usize]
    }

    /// What a load of `ty` from `address` would give, if it is defined.
    pub fn load(&self, address: Value, ty: Type) -> Option<Scalar> {
        self.memory.load(self.value(address)?, ty).ok()
    }
}

impl<'m> Interpreter<'m> {
    /// Calls `observer` before each instruction from now on.
    pub fn observe(&mut self, observer: impl FnMut(&Moment<'_, 'm>) + 'm) {
        self.observer = Some(Box::new(observer));
    }

    #[inline]
    pub(super) fn notify(&mut self) {
        if let (Some(observer), Some(&Frame { func, inst, first_value, .. })) =
            (&mut self.observer, self.stack.frames.last())
        {
            observer(&Moment {
                func,
                inst,
                values: &self.stack.values[first_value..],
                memory: &self.memory,
            });
        }
    }
}
