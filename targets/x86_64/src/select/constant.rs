//! Recipes for constants. An integer is always extended with zeros.

use sinopia_codegen::lower::{class_of, is_near, is_thread_local};
use sinopia_codegen::mir::{Origin, VReg};
use sinopia_codegen::registers::Class;
use sinopia_ir::Value;

use super::{Input, Selector};
use crate::op::{Base, Form, Kind, Memory, Op, Size};

impl Selector<'_, '_> {
    pub(crate) fn floating(&mut self, value: Value) -> VReg {
        let ir = self.ir;
        if let Some(slot) = ir.as_slot(value) {
            self.use_slot(slot);
            return self.constant_address(Base::Slot(slot), 0);
        }
        match ir.as_symbol(value) {
            Some(symbol) if is_near(self.module, symbol) => {
                self.constant_address(Base::Symbol(symbol), 0)
            }
            Some(symbol) if is_thread_local(self.module, symbol) => {
                let distance = Memory::at(Base::ThreadOffset(symbol), 0);
                let op = reading(Kind::ThreadAddress, Size::Quad, distance);
                self.constant(Class::Int, Origin::Constant, op, false)
            }
            // The linker can only turn this into `lea` if it is a plain load.
            Some(symbol) => {
                let op = reading(Kind::Move, Size::Quad, Memory::at(Base::Got(symbol), 0));
                self.constant(Class::Int, Origin::Constant, op, false)
            }
            None => {
                let (ty, bits) = (ir.ty(value), ir.as_constant(value).unwrap_or(0));
                match class_of(ty) {
                    Class::Int => self.integer(bits as i64),
                    Class::Float => self.float(Size::holding(ty), bits),
                }
            }
        }
    }

    pub(super) fn constant_address(&mut self, base: Base, offset: i32) -> VReg {
        let op = reading(Kind::LoadAddress, Size::Quad, Memory::at(base, offset));
        self.constant(Class::Int, Origin::Constant, op, base.is_in_frame())
    }

    /// What is in memory that never changes.
    pub(super) fn constant_load(&mut self, class: Class, size: Size, memory: Memory) -> VReg {
        let kind = if class == Class::Int { Kind::Move } else { Kind::FloatMove };
        let reg =
            self.constant(class, Origin::ConstantInMemory, reading(kind, size, memory), false);
        if size == Size::Octa { self.widen(reg) } else { reg }
    }

    pub(super) fn integer(&mut self, number: i64) -> VReg {
        self.shared_constant((u8::MAX, number as u128), |cx| {
            let op = Op {
                forms: [Form::Imm, Form::Absent],
                imm: number,
                ..Op::new(Kind::Move, Size::Quad)
            };
            cx.constant(Class::Int, Origin::Constant, op, false)
        })
    }

    pub(super) fn float(&mut self, size: Size, bits: u128) -> VReg {
        self.shared_constant((size as u8, bits), |cx| {
            if bits == 0 {
                let op = Op { forms: [Form::Imm, Form::Absent], ..Op::new(Kind::FloatMove, size) };
                let zero = cx.constant(Class::Float, Origin::Constant, op, false);
                return if size == Size::Octa { cx.widen(zero) } else { zero };
            }
            let offset = cx.pool(bits, size.bits() / 8);
            Selector(cx).constant_load(Class::Float, size, Memory::at(Base::Pool, offset as i32))
        })
    }

    /// `input`, with a number that no instruction of this size can hold put in a register.
    pub(super) fn encodable(&mut self, input: Input, size: Size) -> Input {
        match input {
            Input::Imm(number) if size < Size::Quad => Input::Imm((number as i32).into()),
            Input::Imm(number) if i32::try_from(number).is_err() => {
                Input::Reg(self.integer(number))
            }
            other => other,
        }
    }
}

fn reading(kind: Kind, size: Size, memory: Memory) -> Op {
    Op { forms: [Form::Memory, Form::Absent], memory, ..Op::new(kind, size) }
}
