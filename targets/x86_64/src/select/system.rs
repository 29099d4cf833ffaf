//! Atomics, fences, and moves of the stack pointer. The scheduler moves nothing past any of them.

use sinopia_codegen::mir::{Effects, Operand, Role, VReg};
use sinopia_codegen::registers::{Class, Reg};
use sinopia_ir::{Opcode, Value};

use super::{Draft, Input, Selector};
use crate::op::{Atomic, Kind, Size};
use crate::registers::RAX;

impl Draft {
    pub(super) fn pinned(kind: Kind, size: Size) -> Draft {
        Draft { effects: Effects::BARRIER, ..Draft::new(kind, size) }
    }
}

impl Selector<'_, '_> {
    pub(super) fn barrier(&mut self, kind: Kind) {
        self.finish(None, &Draft::pinned(kind, Size::Quad));
    }

    pub(super) fn atomic(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let size = Size::exactly(ir.ty(inst).bits()).expect("an atomic has a natural size");
        let (place, value) =
            (Input::Memory(self.address(ir.arg(inst, 0))), self.reg(ir.arg(inst, 1)));
        let atomic = match ir.opcode(inst) {
            Opcode::AtomicAdd => Atomic::Add,
            Opcode::AtomicSwap => Atomic::Swap,
            _ => Atomic::CompareAndSwap,
        };
        let mut draft = Draft::pinned(Kind::Atomic(atomic), size);
        if atomic != Atomic::CompareAndSwap {
            draft.input(Input::Reg(value), Role::Tied).input(place, Role::Late);
            return self.compute(Class::Int, &draft);
        }
        let (new, old) = (self.reg(ir.arg(inst, 2)), self.temporary(Class::Int));
        draft.input(Input::Reg(new), Role::Use).input(place, Role::Use);
        draft.operand(Operand::new(value, Role::Use).at(RAX));
        self.finish(Some(Operand::new(old, Role::Def).at(RAX)), &draft);
        old
    }

    fn on_stack_pointer(&mut self, kind: Kind) -> Draft {
        self.use_dynamic_frame();
        Draft { effects: Effects::BARRIER | Effects::FRAME, ..Draft::new(kind, Size::Quad) }
    }

    pub(super) fn allocate(&mut self, inst: Value) -> VReg {
        let bytes = self.0.reg(self.0.ir.arg(inst, 0));
        let bytes = self.binary(Opcode::Add, Size::Quad, bytes, Input::Imm(15));
        let bytes = self.binary(Opcode::And, Size::Quad, bytes, Input::Imm(-16));
        let mut draft = self.on_stack_pointer(Kind::Allocate);
        self.compute(Class::Int, draft.input(Input::Reg(bytes), Role::Tied))
    }

    pub(super) fn copy_of(&mut self, pointer: Reg) -> VReg {
        let draft = self.on_stack_pointer(Kind::CopyOf(pointer));
        self.compute(Class::Int, &draft)
    }

    pub(super) fn restore_stack(&mut self, inst: Value) {
        let mark = Input::Reg(self.0.reg(self.0.ir.arg(inst, 0)));
        let mut draft = self.on_stack_pointer(Kind::RestoreStack);
        self.finish(None, draft.input_or_memory(mark, Role::Use));
    }
}
