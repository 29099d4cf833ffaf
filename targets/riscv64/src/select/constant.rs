//! Recipes for constants.

use sinopia_codegen::Referent;
use sinopia_codegen::lower::is_thread_local;
use sinopia_codegen::mir::{Origin, VReg};
use sinopia_codegen::registers::Class;
use sinopia_ir::{Type, Value};

use super::Selector;
use crate::encode::integer_steps;
use crate::isa::Mnemonic;
use crate::op::{Base, Kind, Op};

/// An integer that takes more instructions than this is loaded from the pool.
const MAX_STEPS: usize = 3;

/// The kinds of shared constant.
#[derive(Clone, Copy)]
enum Key {
    Integer,
    Single,
    Double,
    Address,
}

impl Selector<'_, '_> {
    /// What the register of `value` holds, if it is a constant that is no float: an `i32` is
    /// extended with its sign, and other widths with zeros.
    pub(super) fn number(&self, value: Value) -> Option<i64> {
        let (bits, ty) = (self.ir.as_constant(value)?, self.ir.ty(value));
        (!ty.is_float()).then_some(if ty == Type::I32 { (bits as i32).into() } else { bits as i64 })
    }

    pub(crate) fn floating(&mut self, value: Value) -> VReg {
        let ir = self.ir;
        if let Some(base) = self.fixed_base(value) {
            return self.constant_address(base, 0);
        }
        if let Some(symbol) = ir.as_symbol(value) {
            let is_local = is_thread_local(self.module, symbol);
            let base = if is_local { Base::Thread(symbol) } else { Base::Got(symbol) };
            return self.recipe(Class::Int, Op::access(Mnemonic::Ld, base, 0));
        }
        match ir.ty(value) {
            ty if ty.is_float() => self.float(ty, ir.as_constant(value).unwrap_or(0)),
            _ => self.integer(self.number(value).unwrap_or(0)),
        }
    }

    pub(super) fn recipe(&mut self, class: Class, op: Op) -> VReg {
        self.constant(class, Origin::Constant, op, matches!(op.base, Base::Slot(_)))
    }

    fn shared(&mut self, key: Key, bits: u128, make: impl FnOnce(&mut Selector) -> Op) -> VReg {
        let class =
            if matches!(key, Key::Single | Key::Double) { Class::Float } else { Class::Int };
        self.shared_constant((key as u8, bits), |cx| {
            let op = make(&mut Selector(cx));
            Selector(cx).recipe(class, op)
        })
    }

    pub(super) fn constant_address(&mut self, base: Base, offset: i64) -> VReg {
        let op = Op::access(Mnemonic::Addi, base, offset);
        let name = match base {
            Base::Slot(slot) => u64::from(slot.as_u32()),
            Base::Near(Referent::Symbol(symbol)) => u64::from(symbol.as_u32()) | 1 << 32,
            _ => return self.recipe(Class::Int, op),
        };
        self.shared(Key::Address, u128::from(name) << 64 | u128::from(offset as u64), |_| op)
    }

    fn pooled(&mut self, load: Mnemonic, bits: u128) -> Op {
        Op::access(load, Base::Near(Referent::Pool), self.pool(bits, 8).into())
    }

    pub(super) fn integer(&mut self, number: i64) -> VReg {
        self.shared(Key::Integer, number as u128, |this| {
            if i32::try_from(number).is_err() && integer_steps(number).len() > MAX_STEPS {
                this.pooled(Mnemonic::Ld, (number as u64).into())
            } else {
                Op::new(Kind::Integer, number)
            }
        })
    }

    fn float(&mut self, ty: Type, bits: u128) -> VReg {
        if ty == Type::F32 {
            let op = Op::new(Kind::FloatBits(Mnemonic::FmvWX), (bits as i32).into());
            return self.shared(Key::Single, bits, |_| op);
        }
        self.shared(Key::Double, bits, |this| match bits {
            0 => Op::new(Kind::FloatBits(Mnemonic::FmvDX), 0),
            _ => this.pooled(Mnemonic::Fld, bits),
        })
    }
}
