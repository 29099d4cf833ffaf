//! Addresses, loads and stores. An access that may be misaligned is made in aligned pieces.

use sinopia_codegen::Referent;
use sinopia_codegen::Source::{self, Imm, Reg};
use sinopia_codegen::lower::{chunks, is_near};
use sinopia_codegen::mir::{Effects, VReg};
use sinopia_codegen::registers::Class;
use sinopia_ir::{Opcode, Type, Value};

use super::Selector;
use super::float::precision;
use crate::isa::Mnemonic::{self, *};
use crate::isa::immediate;
use crate::op::{Base, Op};

/// Offsets from a slot or a symbol stay below this, which leaves room to add a place in the frame.
const MAX_OFFSET: u64 = 1 << 28;
/// Chains of sums are followed this far.
const MAX_DEPTH: usize = 6;

/// An address with its register.
#[derive(Clone, Copy)]
pub struct Address {
    base: Base,
    reg: Source,
    offset: i64,
}

impl Address {
    pub(super) fn at(base: Base, offset: i64) -> Address {
        Address { base, reg: Imm(0), offset }
    }

    pub(super) fn in_reg(reg: VReg, offset: i64) -> Address {
        Address { base: Base::Reg, reg: Reg(reg), offset }
    }

    pub(crate) fn plus(self, offset: u32) -> Address {
        Address { offset: self.offset + i64::from(offset), ..self }
    }

    fn effects(self) -> Effects {
        match self.base {
            Base::Slot(_) | Base::Outgoing | Base::Incoming => Effects::FRAME,
            _ => Effects::empty(),
        }
    }
}

impl Selector<'_, '_> {
    /// The base for `pointer`, if it is a slot or a symbol that needs no table to be found.
    pub(super) fn fixed_base(&mut self, pointer: Value) -> Option<Base> {
        if let Some(slot) = self.ir.as_slot(pointer) {
            self.use_slot(slot);
            return Some(Base::Slot(slot));
        }
        let symbol = self.ir.as_symbol(pointer)?;
        is_near(self.module, symbol).then_some(Base::Near(Referent::Symbol(symbol)))
    }

    /// `pointer` as another and an offset. The offset fits an instruction unless the other is constant.
    fn split_offset(&self, mut pointer: Value) -> (Value, i64) {
        let (ir, mut offset) = (self.ir, 0i64);
        for _ in 0..MAX_DEPTH {
            if ir.opcode(pointer) != Opcode::Ptradd || self.is_carried(pointer) {
                break;
            }
            let base = ir.arg(pointer, 0);
            let Some(sum) = ir.as_int(ir.arg(pointer, 1)).and_then(|n| n.checked_add(offset))
            else {
                break;
            };
            let is_fixed = ir.opcode(base).is_floating() && sum.unsigned_abs() < MAX_OFFSET;
            if !is_fixed && !immediate::I.holds(sum) {
                break;
            }
            (pointer, offset) = (base, sum);
        }
        (pointer, offset)
    }

    /// `pointer` as an address. Only for a `single` access may that be made from the program counter.
    pub(crate) fn address(&mut self, pointer: Value, single: bool) -> Address {
        let (base, offset) = self.split_offset(pointer);
        let is_small = immediate::I.holds(offset);
        match self.fixed_base(base) {
            Some(slot @ Base::Slot(_)) => Address::at(slot, offset),
            Some(near) if single && !self.in_loop() => Address::at(near, offset),
            Some(near) if !is_small => Address::in_reg(self.constant_address(near, offset), 0),
            _ => Address::in_reg(self.reg(base), offset),
        }
    }

    pub(super) fn pointer_sum(&mut self, inst: Value) -> VReg {
        let (base, offset) = self.split_offset(inst);
        if let Some(base) = self.fixed_base(base) {
            return self.constant_address(base, offset);
        }
        let ir = self.ir;
        // The passes leave equal sums apart when they take constants out of addresses.
        if let Some(twin) = self.earlier(inst, Opcode::Ptradd) {
            return self.reg(twin);
        }
        let (base, term) = (self.reg(ir.arg(inst, 0)), self.source(ir.arg(inst, 1)));
        self.binary(Opcode::Add, false, base, term)
    }

    /// The address itself.
    pub(super) fn address_value(&mut self, address: Address) -> VReg {
        let op = Op::access(Addi, address.base, address.offset);
        self.compute(op, Class::Int, &[address.reg], address.effects())
    }

    fn read(&mut self, load: Mnemonic, from: Address, effects: Effects) -> VReg {
        let class = if load.gives_float() { Class::Float } else { Class::Int };
        let effects = effects | from.effects() | Effects::LOAD;
        self.compute(Op::access(load, from.base, from.offset), class, &[from.reg], effects)
    }

    pub(super) fn write(&mut self, store: Mnemonic, to: Address, data: Source) {
        let inst = self.operation(Op::access(store, to.base, to.offset), None, &[to.reg, data]);
        inst.effects = to.effects() | Effects::STORE;
    }

    pub(crate) fn load_chunk(&mut self, from: Address, bytes: u32, signed: bool) -> VReg {
        self.read(integer_load(bytes, signed), from, Effects::empty())
    }

    pub(crate) fn store_chunk(&mut self, to: Address, bytes: u32, data: Source) {
        let spare = 64 - 8 * bytes;
        let data = if let Imm(bits) = data { Imm(bits << spare >> spare) } else { data };
        self.write([Sb, Sh, Sw, Sd][bytes.ilog2() as usize], to, data);
    }

    /// The address of the access `inst` of this many bytes, and the widest piece that it may use.
    fn place_of(&mut self, inst: Value, bytes: u32) -> (Address, u32) {
        let widest = self.ir.access(inst).align.bytes().min(8) as u32;
        let single = bytes <= widest && bytes.is_power_of_two();
        (self.address(self.ir.arg(inst, 0), single), widest)
    }

    /// A volatile load is kept in order with others, as a store is.
    fn load_effects(&self, inst: Value) -> Effects {
        if self.ir.is_volatile(inst) { Effects::STORE } else { Effects::empty() }
    }

    /// The `bytes` that the load `inst` reads, extended.
    pub(super) fn load_integer(&mut self, inst: Value, bytes: u32, signed: bool) -> VReg {
        let (address, widest) = self.place_of(inst, bytes);
        let mut whole = None;
        for (offset, size) in chunks(bytes, widest, false) {
            let load = integer_load(size, signed && offset + size == bytes);
            let part = self.read(load, address.plus(offset), self.load_effects(inst));
            whole = Some(whole.map_or(part, |low| {
                let high = self.by(Opcode::Shl, part, 8 * offset);
                self.with(Opcode::Or, low, high)
            }));
        }
        whole.expect("a type has bytes")
    }

    fn is_aligned(&self, inst: Value, ty: Type) -> bool {
        self.ir.access(inst).align.bytes() >= ty.bytes().into()
    }

    /// What the load `inst` reads, as a `ty` of that size.
    pub(super) fn load(&mut self, inst: Value, ty: Type) -> VReg {
        if ty.is_float() && self.is_aligned(inst, ty) {
            let (address, _) = self.place_of(inst, ty.bytes());
            return self.read(precision(ty, [Flw, Fld]), address, self.load_effects(inst));
        }
        let bits = self.load_integer(inst, ty.bytes(), ty == Type::I32);
        if ty.is_float() { self.float_unary(ty, [FmvWX, FmvDX], bits) } else { bits }
    }

    pub(super) fn store(&mut self, inst: Value) {
        let mut value = self.ir.arg(inst, 1);
        if self.absorbs(value, Opcode::Bitcast) {
            value = self.ir.arg(value, 0);
        }
        let ty = self.ir.ty(value);
        let (address, widest) = self.place_of(inst, ty.bytes());
        let whole = match self.ir.as_constant(value) {
            Some(bits) => Imm(bits as i64),
            None if ty.is_float() => {
                let float = self.reg(value);
                if self.is_aligned(inst, ty) {
                    return self.write(precision(ty, [Fsw, Fsd]), address, Reg(float));
                }
                Reg(self.float_unary(ty, [FmvXW, FmvXD], float))
            }
            None if ty.bits().is_multiple_of(8) => Reg(self.reg(value)),
            None => Reg(self.extend(value, false)),
        };
        for (offset, size) in chunks(ty.bytes(), widest, false) {
            let part = match whole {
                Imm(bits) => Imm(bits >> (8 * offset)),
                Reg(reg) if offset > 0 => Reg(self.by(Opcode::Lshr, reg, 8 * offset)),
                Reg(_) => whole,
            };
            self.store_chunk(address.plus(offset), size, part);
        }
    }

    pub(super) fn block_operation(&mut self, inst: Value) {
        if !self.small_block_operation(inst) {
            let ir = self.ir;
            let args = [0, 1, 2].map(|index| self.extend(ir.arg(inst, index), false));
            // The instructions are named after the library's functions.
            self.call_library(ir.opcode(inst).name(), args);
        }
    }
}

fn integer_load(bytes: u32, signed: bool) -> Mnemonic {
    (if signed { [Lb, Lh, Lw, Ld] } else { [Lbu, Lhu, Lwu, Ld] })[bytes.ilog2() as usize]
}
