//! Folds sums into `base + index * scale + offset`.
//!
//! A constant part is always folded. A variable part is folded unless it was hoisted out of the loop.
//! Neither is if the sum goes round a loop, since its operands would then outlive it and need a
//! register of their own.

use sinopia_codegen::lower::is_near;
use sinopia_codegen::mir::{Role, VReg};
use sinopia_codegen::registers::Class;
use sinopia_ir::{Flags, Opcode, Value};

use super::{Draft, Input, Selector};
use crate::op::{Base, Kind, Memory, Size};

/// Offsets stay below this, which leaves room to add a place in the frame.
const MAX_OFFSET: u64 = 1 << 28;
/// Chains of sums are followed this far.
const MAX_DEPTH: usize = 6;

/// An address with its registers.
#[derive(Clone, Copy)]
pub struct Address {
    pub(super) memory: Memory,
    base: Option<VReg>,
    index: Option<VReg>,
}

impl Address {
    pub(super) fn at(base: Base, offset: i32) -> Address {
        Address { memory: Memory::at(base, offset), base: None, index: None }
    }

    pub(super) fn in_reg(base: VReg, offset: i32) -> Address {
        Address { base: Some(base), ..Address::at(Base::Reg, offset) }
    }

    pub(super) fn indexed(self, index: VReg, shift: u8) -> Address {
        Address { memory: Memory { shift: Some(shift), ..self.memory }, index: Some(index), ..self }
    }

    pub(crate) fn plus(mut self, offset: u32) -> Address {
        self.memory.offset += offset as i32;
        self
    }

    pub(super) fn registers(self) -> impl Iterator<Item = VReg> {
        self.base.into_iter().chain(self.index)
    }
}

impl Selector<'_, '_> {
    /// Takes constant terms off `value`, and adds them to `offset`, scaled by `shift`.
    fn strip_constants(&self, mut value: Value, shift: u8, offset: &mut i32) -> Value {
        let ir = self.ir;
        for _ in 0..MAX_DEPTH {
            let is_sum = match ir.opcode(value) {
                Opcode::Ptradd | Opcode::Add => true,
                opcode => opcode == Opcode::Or && ir.flags(value).contains(Flags::DISJOINT),
            };
            if !is_sum
                || self.is_carried(value)
                || !self.add_offset(ir.arg(value, 1), shift, offset)
            {
                break;
            }
            value = ir.arg(value, 0);
        }
        value
    }

    fn add_offset(&self, term: Value, shift: u8, offset: &mut i32) -> bool {
        let term = self.ir.as_int(term).filter(|term| term.unsigned_abs() < MAX_OFFSET);
        let sum = term.map(|term| (term << shift) + i64::from(*offset));
        let sum = sum.filter(|sum| sum.unsigned_abs() < MAX_OFFSET);
        sum.inspect(|&sum| *offset = sum as i32).is_some()
    }

    /// `value` as something times 2, 4 or 8.
    pub(super) fn as_scaled(&self, value: Value) -> Option<(Value, u8)> {
        let ir = self.ir;
        let shift = match ir.opcode(value) {
            Opcode::Shl => {
                ir.as_int(ir.arg(value, 1)).filter(|count| (1..=3).contains(count))? as u8
            }
            Opcode::Mul => {
                ir.as_int(ir.arg(value, 1)).filter(|by| matches!(by, 2 | 4 | 8))?.ilog2() as u8
            }
            _ => return None,
        };
        (self.can_sink(value) && !self.is_carried(value)).then(|| (ir.arg(value, 0), shift))
    }

    pub(crate) fn address(&mut self, pointer: Value) -> Address {
        self.address_plus(pointer, 0)
    }

    fn address_plus(&mut self, pointer: Value, mut offset: i32) -> Address {
        let ir = self.ir;
        let pointer = self.strip_constants(pointer, 0, &mut offset);
        if ir.opcode(pointer) == Opcode::Ptradd
            && self.can_sink(pointer)
            && !self.is_carried(pointer)
        {
            return self.indexed_address(ir.arg(pointer, 0), ir.arg(pointer, 1), offset);
        }
        match ir.as_symbol(pointer).filter(|&symbol| is_near(self.module, symbol)) {
            Some(symbol) => Address::at(Base::Symbol(symbol), offset),
            None => self.base_address(pointer, offset),
        }
    }

    fn base_address(&mut self, base: Value, offset: i32) -> Address {
        let Some(slot) = self.ir.as_slot(base) else {
            return Address::in_reg(self.reg(base), offset);
        };
        self.use_slot(slot);
        Address::at(Base::Slot(slot), offset)
    }

    /// The sum of two values, which need be no pointer.
    pub(super) fn indexed_address(
        &mut self,
        base: Value,
        index: Value,
        mut offset: i32,
    ) -> Address {
        let base = self.strip_constants(base, 0, &mut offset);
        let index = self.strip_constants(index, 0, &mut offset);
        let (index, shift) = self.as_scaled(index).unwrap_or((index, 0));
        let index = self.strip_constants(index, shift, &mut offset);
        let index = self.reg(index);
        self.base_address(base, offset).indexed(index, shift)
    }

    pub(super) fn pointer_sum(&mut self, inst: Value) -> VReg {
        let (base, term) = (self.ir.arg(inst, 0), self.ir.arg(inst, 1));
        let mut offset = 0;
        let address = if self.add_offset(term, 0, &mut offset) {
            let shares = self.ir.opcode(base) == Opcode::Ptradd && self.uses(base) > 1;
            if shares {
                Address::in_reg(self.reg(base), offset)
            } else {
                self.address_plus(base, offset)
            }
        } else if self.foldable_load(term).is_some() {
            let (base, term) = (self.reg(base), self.input(term, Size::Quad));
            return self.binary(Opcode::Add, Size::Quad, base, term);
        } else {
            self.indexed_address(base, term, 0)
        };
        self.address_value(address, Size::Quad)
    }

    /// The address itself, by `add` if that is enough.
    pub(super) fn address_value(&mut self, address: Address, size: Size) -> VReg {
        let Memory { shift, offset, .. } = address.memory;
        match (address.base, address.index) {
            (Some(base), None) => self.binary(Opcode::Add, size, base, Input::Imm(offset.into())),
            (Some(base), Some(index)) if shift == Some(0) && offset == 0 => {
                self.binary(Opcode::Add, size, base, Input::Reg(index))
            }
            _ => {
                let mut draft = Draft::new(Kind::LoadAddress, size);
                self.compute(Class::Int, draft.input(Input::Memory(address), Role::Use))
            }
        }
    }
}
