//! Floating point, in SSE2.

use sinopia_codegen::lower::class_of;
use sinopia_codegen::mir::{Role, VReg};
use sinopia_codegen::registers::Class;
use sinopia_ir::{Opcode, Value};

use super::{Draft, Input, Selector};
use crate::op::{Float, Kind, Size};

impl Selector<'_, '_> {
    fn float_binary(&mut self, float: Float, size: Size, a: VReg, b: Input) -> VReg {
        self.compute(
            Class::Float,
            Draft::new(Kind::Float(float), size).two_address(a, b, float.commutes()),
        )
    }

    /// Logic reads sixteen bytes, which is more than a spill slot has.
    fn float_logic(&mut self, float: Float, a: VReg, b: VReg) -> VReg {
        let mut draft = Draft::new(Kind::Float(float), Size::Octa);
        draft.two_address(a, Input::Reg(b), float.commutes());
        draft.operands.iter_mut().for_each(|operand| operand.foldable = false);
        self.compute(Class::Float, &draft)
    }

    /// An instruction that keeps the rest of its destination, and so is best done in place.
    fn float_unary(&mut self, kind: Kind, size: Size, value: Value) -> VReg {
        let input = self.reg_or_memory(value, Size::holding(self.ir.ty(value)));
        self.compute(Class::Float, Draft::new(kind, size).input_or_memory(input, Role::Tied))
    }

    pub(super) fn float_arithmetic(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (size, sign) = (Size::holding(ir.ty(inst)), ir.ty(inst).sign_bit());
        let (float, mask) = match ir.opcode(inst) {
            Opcode::Sqrt => return self.float_unary(Kind::SquareRoot, size, ir.arg(inst, 0)),
            Opcode::Fneg => (Float::Xor, Some(sign)),
            Opcode::Fabs => (Float::And, Some(sign - 1)),
            Opcode::Fadd => (Float::Add, None),
            Opcode::Fsub => (Float::Sub, None),
            Opcode::Fmul => (Float::Mul, None),
            _ => (Float::Div, None),
        };
        if let Some(mask) = mask {
            let (a, mask) = (self.reg(ir.arg(inst, 0)), Input::Reg(self.float(Size::Octa, mask)));
            return self.compute(
                Class::Float,
                Draft::new(Kind::Float(float), Size::Octa).two_address(a, mask, false),
            );
        }
        let (a, b) = self.ordered_operands(inst);
        let (a, b) = (self.reg(a), self.reg_or_memory(b, size));
        self.float_binary(float, size, a, b)
    }

    pub(super) fn float_cast(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let value = ir.arg(inst, 0);
        let (opcode, from, to) = (ir.opcode(inst), ir.ty(value), ir.ty(inst));
        let (from_size, to_size) = (Size::holding(from), Size::holding(to));
        match opcode {
            Opcode::Fptrunc | Opcode::Fpext => self.float_unary(Kind::Reprecise, to_size, value),
            Opcode::Bitcast if from == to => self.reg(value),
            Opcode::Bitcast => {
                let kind = if to.is_float() { Kind::BitsToFloat } else { Kind::FloatToBits };
                let input = Input::Reg(self.reg(value));
                self.compute(class_of(to), Draft::new(kind, to_size).input(input, Role::Use))
            }
            Opcode::Uitofp if from.bits() == 64 && self.occupied_bits(value) == 64 => {
                let value = self.reg(value);
                self.unsigned_to_float(to_size, value)
            }
            Opcode::Sitofp | Opcode::Uitofp => {
                let size = if opcode == Opcode::Sitofp { from_size } else { Size::Quad };
                let input = Input::Reg(self.extend(value, opcode == Opcode::Sitofp, size));
                self.convert(Class::Float, Kind::IntToFloat(size), to_size, input)
            }
            Opcode::Fptoui if to.bits() == 64 => {
                let limit = self.float(from_size, from.float_bits(2f64.powi(63)));
                let value = self.reg(value);
                self.float_to_unsigned(from_size, value, limit)
            }
            _ => {
                let input = self.reg_or_memory(value, from_size);
                let size = if opcode == Opcode::Fptosi { to_size } else { Size::Quad };
                self.convert(Class::Int, Kind::FloatToInt(from_size), size, input)
            }
        }
    }

    /// A number with its top bit set is halved, keeping its last bit for the rounding, and doubled.
    fn unsigned_to_float(&mut self, size: Size, value: VReg) -> VReg {
        let half = self.binary(Opcode::Lshr, Size::Quad, value, Input::Imm(1));
        let odd = self.binary(Opcode::And, Size::Quad, value, Input::Imm(1));
        let half = self.binary(Opcode::Or, Size::Quad, half, Input::Reg(odd));
        let is_large = self.compare(Opcode::Slt, Size::Quad, Input::Reg(value), Input::Imm(0));
        let signed = self.choose(Class::Int, Size::Quad, is_large, half, value);
        let float =
            self.convert(Class::Float, Kind::IntToFloat(Size::Quad), size, Input::Reg(signed));
        let doubled = self.float_binary(Float::Add, size, float, Input::Reg(float));
        self.choose(Class::Float, size, is_large, doubled, float)
    }

    /// From 2⁶³ up the conversion gives just the top bit, and the rest comes from `value - 2⁶³`.
    fn float_to_unsigned(&mut self, size: Size, value: VReg, limit: VReg) -> VReg {
        let excess = self.float_binary(Float::Sub, size, value, Input::Reg(limit));
        let [direct, excess] = [value, excess].map(|float| {
            self.convert(Class::Int, Kind::FloatToInt(size), Size::Quad, Input::Reg(float))
        });
        let overflowed = self.binary(Opcode::Ashr, Size::Quad, direct, Input::Imm(63));
        let excess = self.binary(Opcode::And, Size::Quad, excess, Input::Reg(overflowed));
        self.binary(Opcode::Or, Size::Quad, direct, Input::Reg(excess))
    }

    /// A choice between floats by a comparison of floats like them, which needs no branch.
    pub(super) fn float_choice(&mut self, inst: Value) -> Option<VReg> {
        use Opcode::*;
        let ir = self.ir;
        let (ty, &[test, yes, no]) = (ir.ty(inst), ir.args(inst)) else { return None };
        if !ty.is_float() || ir.opcode(test).inverse().is_none() || ir.ty(ir.arg(test, 0)) != ty {
            return None;
        }
        let (opcode, a, b, size) =
            (ir.opcode(test), ir.arg(test, 0), ir.arg(test, 1), Size::holding(ty));
        let orders = [(opcode, a, b), (opcode.swapped()?, b, a)];
        if let Some(&(opcode, ..)) =
            orders.iter().find(|o| (o.1, o.2) == (yes, no) && matches!(o.0, Folt | Fogt))
        {
            let (yes, no) = (self.reg(yes), Input::Reg(self.reg(no)));
            return Some(self.float_binary(
                if opcode == Folt { Float::Min } else { Float::Max },
                size,
                yes,
                no,
            ));
        }
        let predicates = [Foeq, Folt, Fole, Funo, Fune, Fuge, Fugt, Ford];
        let (predicate, a, b) = orders.into_iter().find_map(|(opcode, a, b)| {
            Some((predicates.iter().position(|&p| p == opcode)?, a, b))
        })?;
        let [a, b, yes, no] = [a, b, yes, no].map(|value| self.reg(value));
        let mask = self.float_binary(Float::Mask(predicate as u8), size, a, Input::Reg(b));
        let yes = self.float_logic(Float::And, yes, mask);
        let no = self.float_logic(Float::AndNot, mask, no);
        Some(self.float_logic(Float::Or, no, yes))
    }
}
