//! Vectors, in SSE2. A register that holds one is [widened](sinopia_codegen::lower::Lower::widen), so
//! that all of it is spilled, and never stands for a scalar as well.

use sinopia_codegen::mir::{Role, VReg};
use sinopia_codegen::registers::Class;
use sinopia_ir::{Opcode, Type, Value};

use super::{Draft, Input, Selector};
use crate::op::{Kind, Packed, Size};

fn packed(operation: Packed, lane: Type, immediate: u32) -> Draft {
    let mut draft = Draft::new(Kind::Packed(operation, lane), Size::Octa);
    draft.op.imm = immediate.into();
    draft
}

impl Selector<'_, '_> {
    /// Selects a load or a pure instruction that makes or reads a vector.
    pub(super) fn vector(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (opcode, ty, first) = (ir.opcode(inst), ir.ty(inst), ir.arg(inst, 0));
        let index =
            |at| ir.as_constant(ir.arg(inst, at)).unwrap_or(0) as u32 % ir.ty(first).lanes();
        let result = match opcode {
            Opcode::Bitcast | Opcode::Freeze => return self.reg(first),
            Opcode::ExtractLane => return self.extract(ty, first, index(1)),
            Opcode::InsertLane => self.insert(first, ir.arg(inst, 1), index(2)),
            Opcode::Load => self.load(inst),
            Opcode::Select => self.choice(inst),
            Opcode::Splat => {
                let scalar = Input::Reg(self.in_xmm(first));
                self.compute(
                    Class::Float,
                    packed(Packed::Splat, ty.lane(), 0).input(scalar, Role::Tied),
                )
            }
            _ => self.lanewise(inst),
        };
        self.widen(result)
    }

    fn lanewise(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (opcode, lane) = (ir.opcode(inst), ir.ty(inst).lane());
        let mut draft = packed(Packed::Lanewise(opcode), lane, 0);
        if let Opcode::Sqrt | Opcode::Sitofp | Opcode::Shl | Opcode::Lshr | Opcode::Ashr = opcode {
            let count = ir.args(inst).get(1).and_then(|&count| ir.as_constant(count));
            draft.op.imm = count.unwrap_or(0) as u8 as i64;
            draft.input(Input::Reg(self.reg(ir.arg(inst, 0))), Role::Tied);
        } else if opcode == Opcode::EvenLanes && lane != Type::I32 {
            let [a, b] = [0, 1].map(|index| self.even_lanes_extended(ir.arg(inst, index)));
            draft.two_address(a, Input::Reg(b), false);
        } else if opcode == Opcode::LanesGreater && lane.is_float() {
            // There is only "less".
            let (a, b) = (self.reg(ir.arg(inst, 1)), self.reg(ir.arg(inst, 0)));
            draft.two_address(a, Input::Reg(b), false);
        } else {
            let (a, b) = self.ordered_operands(inst);
            // These instructions fault on an address that is not aligned.
            let folds = ir.opcode(b) == Opcode::Load && ir.access(b).align.bytes() >= 16;
            let b = if folds { self.reg_or_memory(b, Size::Octa) } else { Input::Reg(self.reg(b)) };
            draft.two_address(self.reg(a), b, opcode.swapped() == Some(opcode));
        }
        self.compute(Class::Float, &draft)
    }

    /// Each even lane extended over the odd one after it, since the packing instructions saturate.
    fn even_lanes_extended(&mut self, vector: Value) -> VReg {
        let bits = self.ir.ty(vector).lane().bits();
        [Opcode::Shl, Opcode::Ashr].into_iter().fold(self.reg(vector), |reg, shift| {
            let mut draft = packed(Packed::Lanewise(shift), Type::int(2 * bits), bits);
            let shifted = self.compute(Class::Float, draft.input(Input::Reg(reg), Role::Tied));
            self.widen(shifted)
        })
    }

    fn in_xmm(&mut self, scalar: Value) -> VReg {
        let (ty, reg) = (self.ir.ty(scalar), self.reg(scalar));
        if ty.is_float() { reg } else { self.cross(Class::Float, ty, reg) }
    }

    /// Copies the bits of a `ty` to a register of class `to`, from one of the other.
    fn cross(&mut self, to: Class, ty: Type, reg: VReg) -> VReg {
        let kind = if to == Class::Float { Kind::BitsToFloat } else { Kind::FloatToBits };
        self.compute(to, Draft::new(kind, Size::holding(ty)).input(Input::Reg(reg), Role::Use))
    }

    fn word(&mut self, vector: VReg, index: u32) -> VReg {
        let mut draft = packed(Packed::ExtractWord, Type::I16, index);
        self.compute(Class::Int, draft.input(Input::Reg(vector), Role::Use))
    }

    fn extract(&mut self, lane: Type, vector: Value, index: u32) -> VReg {
        let mut vector = self.reg(vector);
        if lane.bits() <= 16 {
            let (word, shift) =
                (self.word(vector, index * lane.bits() / 16), index * lane.bits() % 16);
            return self.binary(Opcode::Lshr, Size::Quad, word, Input::Imm(shift.into()));
        }
        if index != 0 || lane.is_float() {
            let mut draft = packed(Packed::ToFront, lane, index);
            vector = self.compute(Class::Float, draft.input(Input::Reg(vector), Role::Use));
        }
        if lane.is_float() { vector } else { self.cross(Class::Int, lane, vector) }
    }

    fn replace_lane(&mut self, lane: Type, vector: VReg, scalar: VReg, index: u32) -> VReg {
        let mut draft = packed(Packed::Insert, lane, index);
        draft.input(Input::Reg(vector), Role::Tied).input(Input::Reg(scalar), Role::Late);
        let result = self.compute(Class::Float, &draft);
        self.widen(result)
    }

    /// SSE2 can insert only 16 and 64 bits, so other lanes are made of words.
    fn insert(&mut self, vector: Value, scalar: Value, index: u32) -> VReg {
        let (lane, vector) = (self.ir.ty(scalar), self.reg(vector));
        match lane.bits() {
            8 => {
                let (shift, old) = (i64::from(8 * (index % 2)), self.word(vector, index / 2));
                let kept = self.binary(Opcode::And, Size::Long, old, Input::Imm(0xff00 >> shift));
                let byte = self.extend(scalar, false, Size::Long);
                let byte = self.binary(Opcode::Shl, Size::Quad, byte, Input::Imm(shift));
                let word = self.binary(Opcode::Or, Size::Long, kept, Input::Reg(byte));
                self.replace_lane(Type::I16, vector, word, index / 2)
            }
            32 => {
                let low = self.reg(scalar);
                let low = if lane.is_float() { self.cross(Class::Int, lane, low) } else { low };
                let high = self.binary(Opcode::Lshr, Size::Long, low, Input::Imm(16));
                let vector = self.replace_lane(Type::I16, vector, low, 2 * index);
                self.replace_lane(Type::I16, vector, high, 2 * index + 1)
            }
            bits => {
                let scalar = if bits == 64 { self.in_xmm(scalar) } else { self.reg(scalar) };
                self.replace_lane(lane, vector, scalar, index)
            }
        }
    }
}
