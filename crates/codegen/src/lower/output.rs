//! What a target makes while it selects: registers, constants, instructions and room in the frame.

use cranelift_entity::EntityRef;
use sinopia_ir::{Slot, Value};

use super::{Lower, class_of};
use crate::Target;
use crate::mir::{Inst, Operand, Origin, Span, VReg, VRegData};
use crate::registers::Class;

impl<T: Target> Lower<'_, T> {
    /// The register of `value`. Asking for it is what makes its instruction needed.
    pub fn reg(&mut self, value: Value) -> VReg {
        if let Some(reg) = self.out.values[value.index()].reg.expand() {
            return reg;
        }
        let reg = if self.ir.opcode(value).is_floating() {
            T::constant(self, value)
        } else {
            let ty = self.ir.ty(value);
            let bytes = if ty.is_vector() { 16 } else { 8 };
            self.new_reg(VRegData { bytes, ..VRegData::word(class_of(ty)) })
        };
        self.out.values[value.index()].reg = reg.into();
        reg
    }

    /// Says that `value`, whose register may have been asked for, is in `reg`.
    pub fn bind(&mut self, value: Value, reg: VReg) {
        let wanted = self.reg(value);
        self.out.aliases[wanted.index()] = reg;
    }

    /// A new register of any kind.
    pub fn new_reg(&mut self, data: VRegData) -> VReg {
        let reg = self.out.func.values.push(data);
        self.out.aliases.push(reg);
        reg
    }

    /// A new register of one word.
    pub fn temporary(&mut self, class: Class) -> VReg {
        let reg = self.new_reg(VRegData::word(class));
        self.last_temporary = Some(reg);
        reg
    }

    /// Makes the new register `reg` one that holds a whole vector, and returns it.
    pub fn widen(&mut self, reg: VReg) -> VReg {
        self.out.func.values[reg].bytes = 16;
        reg
    }

    /// Makes `reg` one that holds a pair of vectors, and returns it.
    pub fn double(&mut self, reg: VReg) -> VReg {
        self.out.func.values[reg].bytes = 32;
        reg
    }

    /// A new constant, which `recipe` makes wherever the allocator likes.
    pub fn constant(
        &mut self,
        class: Class,
        origin: Origin,
        recipe: T::Op,
        in_frame: bool,
    ) -> VReg {
        let recipe = self.add_op(recipe);
        self.out.needs.recipes.resize(recipe as usize + 1, false);
        self.out.needs.recipes[recipe as usize] = in_frame;
        self.new_reg(VRegData { origin, recipe, ..VRegData::word(class) })
    }

    /// The constant that `key` names, which `make` makes the first time.
    pub fn shared_constant(
        &mut self,
        key: (u8, u128),
        make: impl FnOnce(&mut Self) -> VReg,
    ) -> VReg {
        if let Some(&reg) = self.out.pool.registers.get(&key) {
            return reg;
        }
        let reg = make(self);
        self.out.pool.registers.insert(key, reg);
        reg
    }

    /// Puts the low `bytes` bytes of `bits` in the pool, aligned to their size. Returns their offset.
    pub fn pool(&mut self, bits: u128, bytes: u32) -> u32 {
        self.out.pool.add(bits, bytes)
    }

    /// Puts two vectors in the pool, one after the other. Returns their offset.
    pub fn pool_pair(&mut self, halves: [u128; 2]) -> u32 {
        self.out.pool.add_array(halves.map(u128::to_le_bytes).as_flattened(), 16)
    }

    fn add_op(&mut self, op: T::Op) -> u32 {
        self.out.ops.push(op);
        self.out.ops.len() as u32 - 1
    }

    /// Appends an instruction. The caller fills in its clobbers, effects and timing.
    pub fn emit(&mut self, op: T::Op, operands: impl IntoIterator<Item = Operand>) -> &mut Inst {
        let op = self.add_op(op);
        let operands = Span::append(&mut self.out.func.operands, operands);
        self.out.draft.insts.push_mut(Inst::new(op, operands))
    }

    /// Makes room for `slot` in the frame.
    pub fn use_slot(&mut self, slot: Slot) {
        let needs = &mut self.out.needs;
        if needs.slots.last() != Some(&slot) {
            needs.slots.push(slot);
            needs.align = needs.align.max(self.ir.slots[slot].align.bytes());
        }
    }

    /// Makes room for the argument registers of a variadic function.
    pub fn use_save_area(&mut self, bytes: u64) {
        self.out.needs.save_area = bytes;
    }

    /// Whether anything that runs later has asked for that room.
    pub fn has_save_area(&self) -> bool {
        self.out.needs.save_area > 0
    }

    /// Says that the stack pointer moves after the prologue.
    pub fn use_dynamic_frame(&mut self) {
        let needs = &mut self.out.needs;
        (needs.dynamic, needs.align) = (true, needs.align.max(T::STACK_ALIGN.into()));
    }

    /// Makes room for a call's stack arguments.
    pub fn use_outgoing(&mut self, bytes: u64, align: u64) {
        let needs = &mut self.out.needs;
        (needs.outgoing, needs.align) = (needs.outgoing.max(bytes), needs.align.max(align));
    }
}
