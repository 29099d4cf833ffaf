//! Loads, stores, and updates in place.

use sinopia_codegen::Source;
use sinopia_codegen::lower::class_of;
use sinopia_codegen::mir::{Effects, Role, VReg};
use sinopia_codegen::registers::Class;
use sinopia_ir::{Opcode, Value};

use super::integer::alu_of;
use super::{Address, Draft, Input, Selector};
use crate::op::{Kind, Library, Size};

/// The offsets and sizes of the accesses that make up `bytes` bytes.
fn pieces(bytes: u32) -> impl Iterator<Item = (u32, Size)> {
    [Size::Octa, Size::Quad, Size::Long, Size::Word, Size::Byte]
        .into_iter()
        .filter(move |size| bytes & (size.bits() / 8) != 0)
        .map(move |size| (bytes & !(size.bits() / 4 - 1), size))
}

fn chunk_size(bytes: u32) -> Size {
    Size::exactly(8 * bytes).expect("a chunk is a power of two")
}

impl Selector<'_, '_> {
    pub(super) fn load(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (ty, address) = (ir.ty(inst), self.address(ir.arg(inst, 0)));
        let class = class_of(ty);
        let kind = if class == Class::Float { Kind::FloatMove } else { Kind::Move };
        let mut whole = None;
        for (offset, size) in pieces(ty.bytes()) {
            let mut draft = Draft::new(kind, size);
            if ir.is_volatile(inst) {
                draft.effects |= Effects::STORE;
            }
            let part =
                self.compute(class, draft.input(Input::Memory(address.plus(offset)), Role::Use));
            whole = Some(whole.map_or(part, |low| {
                let high =
                    self.binary(Opcode::Shl, Size::Quad, part, Input::Imm((8 * offset).into()));
                self.binary(Opcode::Or, Size::Quad, low, Input::Reg(high))
            }));
        }
        whole.expect("a type has bytes")
    }

    pub(super) fn store(&mut self, inst: Value) {
        if !self.update(inst) {
            let address = self.address(self.ir.arg(inst, 0));
            self.store_value(address, self.ir.arg(inst, 1));
        }
    }

    fn store_value(&mut self, address: Address, value: Value) {
        let ty = self.ir.ty(value);
        let constant = self.ir.as_constant(value).map(|bits| bits as i64);
        if ty.is_vector()
            || ty.is_float()
                && constant.is_none_or(|bits| ty.bits() == 64 && i32::try_from(bits).is_err())
        {
            let value = Input::Reg(self.reg(value));
            return self.write(Kind::FloatStore, Size::holding(ty), address, value);
        }
        let whole = match constant {
            Some(bits) => Input::Imm(bits),
            None if ty.bits().is_multiple_of(8) => Input::Reg(self.reg(value)),
            None => Input::Reg(self.extend(value, false, Size::holding(ty))),
        };
        for (offset, size) in pieces(ty.bytes()) {
            let part = match whole {
                Input::Reg(reg) => Input::Reg(self.binary(
                    Opcode::Lshr,
                    Size::Quad,
                    reg,
                    Input::Imm((8 * offset).into()),
                )),
                _ => Input::Imm(constant.unwrap_or(0) >> (8 * offset)),
            };
            self.write(Kind::Store, size, address.plus(offset), part);
        }
    }

    pub(super) fn write(&mut self, kind: Kind, size: Size, address: Address, data: Input) {
        let data = self.encodable(data, size);
        self.finish(
            None,
            Draft::new(kind, size).input(Input::Memory(address), Role::Use).input(data, Role::Use),
        );
    }

    /// Selects `store p, (load p) op x` as one instruction, if `inst` is that.
    fn update(&mut self, inst: Value) -> bool {
        let ir = self.ir;
        let (pointer, value) = (ir.arg(inst, 0), ir.arg(inst, 1));
        let (Some(alu), Some(size)) = (
            alu_of(ir.opcode(value)),
            Size::exactly(ir.ty(value).bits()).filter(|&size| size != Size::Octa),
        ) else {
            return false;
        };
        let reloads = |side| self.foldable_load(ir.arg(value, side)) == Some(pointer);
        let other = match () {
            () if self.uses(value) != 1 || ir.is_volatile(inst) => {
                return false;
            }
            () if reloads(0) => ir.arg(value, 1),
            () if reloads(1) && ir.opcode(value) != Opcode::Sub => ir.arg(value, 0),
            () => return false,
        };
        let data = ir.as_int(other).map_or_else(|| Input::Reg(self.reg(other)), Input::Imm);
        let address = self.address(pointer);
        self.write(Kind::Update(alu), size, address, data);
        true
    }

    pub(crate) fn load_chunk(&mut self, from: Address, bytes: u32) -> VReg {
        let size = chunk_size(bytes);
        if size != Size::Octa {
            return self.convert(Class::Int, Kind::Move, size, Input::Memory(from));
        }
        let chunk = self.convert(Class::Float, Kind::FloatMove, size, Input::Memory(from));
        self.widen(chunk)
    }

    pub(crate) fn store_chunk(&mut self, to: Address, bytes: u32, data: Source) {
        let size = chunk_size(bytes);
        let data = match data {
            Source::Reg(reg) => Input::Reg(reg),
            Source::Imm(bits) if size == Size::Octa => {
                Input::Reg(self.float(size, u128::from(bits as u64) * (1 << 64 | 1)))
            }
            Source::Imm(bits) => Input::Imm(bits),
        };
        self.write(if size == Size::Octa { Kind::FloatStore } else { Kind::Store }, size, to, data);
    }

    pub(super) fn block_operation(&mut self, inst: Value) {
        if self.small_block_operation(inst) {
            return;
        }
        let ir = self.ir;
        let function = match ir.opcode(inst) {
            Opcode::Memcpy => Library::Memcpy,
            Opcode::Memmove => Library::Memmove,
            _ => Library::Memset,
        };
        let args = [0, 1, 2].map(|index| self.reg(ir.arg(inst, index)));
        self.call_library(function, args);
    }
}
