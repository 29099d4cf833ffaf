//! Extends narrow integers, unless the instruction that made them has done it.

use sinopia_codegen::mir::{Role, VReg};
use sinopia_codegen::registers::Class;
use sinopia_ir::{Flags, Opcode, Type, Value};

use super::{Draft, Input, Selector};
use crate::op::{Kind, Size};

/// How far back [`Selector::occupied_bits`] looks, and through how many edges of one block.
const MAX_DEPTH: u32 = 3;
const MAX_EDGES: usize = 4;

impl Selector<'_, '_> {
    /// How many low bits of the register of `value` can be set.
    ///
    /// This states what the rest of selection emits, and holds of the register even if the value is
    /// poison. A change to either must be made in both.
    pub(super) fn occupied_bits(&self, value: Value) -> u32 {
        self.occupied_within(value, MAX_DEPTH)
    }

    fn occupied_within(&self, value: Value, depth: u32) -> u32 {
        use Opcode::*;
        let ir = self.ir;
        let (ty, opcode) = (ir.ty(value), ir.opcode(value));
        let computed = Size::holding(ty).bits();
        let of = |other| if depth == 0 { 64 } else { self.occupied_within(other, depth - 1) };
        let arg = |index| of(ir.arg(value, index));
        match opcode {
            Const => 128 - ir.as_constant(value).unwrap_or(0).leading_zeros(),
            Poison => 0,
            Load if ty != Type::I1 => 8 * ty.bytes(),
            Zext => ir.ty(ir.arg(value, 0)).bits(),
            Trunc | Freeze => arg(0),
            And => computed.min(arg(1)).min(arg(0)),
            Or | Xor if ty.bits() < 32 => computed.min(arg(0).max(arg(1))),
            Select => computed.min(arg(1).max(arg(2))),
            Lshr => match ir.as_constant(ir.arg(value, 1)) {
                Some(count) if count < ty.bits().into() => ty.bits() - count as u32,
                _ => ty.bits(),
            },
            Udiv | Urem if !ir.flags(value).contains(Flags::EXACT) => ty.bits(),
            Add | Sub | Mul | Or | Xor | Shl | Ashr | Smin | Smax | Umin | Umax | Abs | Bswap => {
                computed
            }
            Rotl | Rotr if ty == Type::I32 => 32,
            Clz | Ctz | Popcnt => 7,
            Param
                if ir.block_of(value) != ir.entry()
                    && ir.pred_count(ir.block_of(value)) <= MAX_EDGES =>
            {
                ir.incoming(value)
                    .filter(|&(_, arg)| arg != value)
                    .map(|(_, arg)| of(arg))
                    .fold(0, u32::max)
            }
            Load => 1,
            _ if opcode.inverse().is_some() => 1,
            _ => 64,
        }
    }

    /// As [`Self::extend`], for the one user of `value`: a load is then done by the extension.
    pub(super) fn extend_folding(&mut self, value: Value, signed: bool, to: Size) -> VReg {
        let from = Size::exactly(self.ir.ty(value).bits()).filter(|&from| signed && from < to);
        let Some((from, pointer)) = from.zip(self.foldable_load(value)) else {
            // A result of `zext` is known to be clear to the top of its register.
            return self.extend(value, signed, if signed { to } else { Size::Quad });
        };
        let address = self.address(pointer);
        self.convert(Class::Int, Kind::SignExtend(from), to, Input::Memory(address))
    }

    /// `value`, extended to fill `to`.
    pub(crate) fn extend(&mut self, value: Value, signed: bool, to: Size) -> VReg {
        let bits = self.ir.ty(value).bits();
        if let Some(number) = self.ir.as_int(value).filter(|_| signed && bits < to.bits()) {
            return self.integer(number);
        }
        let reg = self.reg(value);
        if bits >= to.bits() {
            return reg;
        }
        let occupied = self.occupied_bits(value);
        if occupied + u32::from(signed) <= bits {
            return reg;
        }
        match (Size::exactly(bits), signed) {
            (Some(from), true) => {
                self.convert(Class::Int, Kind::SignExtend(from), to, Input::Reg(reg))
            }
            (_, false) => self.binary(
                Opcode::And,
                Size::Quad,
                reg,
                Input::Imm((u64::MAX >> (64 - bits)) as i64),
            ),
            (None, true) if occupied == 1 => self.negate(to, reg),
            (None, true) => {
                let spare = Input::Imm((to.bits() - bits).into());
                let high = self.binary(Opcode::Shl, to, reg, spare);
                self.binary(Opcode::Ashr, to, high, spare)
            }
        }
    }

    /// The low part of `reg`, extended with zeros.
    pub(super) fn low_part(&mut self, size: Size, reg: VReg) -> VReg {
        self.compute(
            Class::Int,
            Draft::new(Kind::Move, size).input_or_memory(Input::Reg(reg), Role::Use),
        )
    }
}
