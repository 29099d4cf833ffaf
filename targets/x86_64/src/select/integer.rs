//! Integer arithmetic. Each 32-bit operation ends in an instruction that clears the upper half.

use sinopia_codegen::lower::count_ones;
use sinopia_codegen::mir::{Operand, Role, VReg};
use sinopia_codegen::registers::{Class, Reg};
use sinopia_ir::{Opcode, Value};

use super::Input::{self, Imm};
use super::{Address, Draft, Selector};
use crate::op::{Alu, Count, Kind, Shift, Size};
use crate::registers::{RAX, RCX, RDX};

pub(super) fn alu_of(opcode: Opcode) -> Option<Alu> {
    Some(match opcode {
        Opcode::Add => Alu::Add,
        Opcode::Sub => Alu::Sub,
        Opcode::And => Alu::And,
        Opcode::Or => Alu::Or,
        Opcode::Xor => Alu::Xor,
        _ => return None,
    })
}

impl Selector<'_, '_> {
    /// An operation on registers, with the best instructions for a constant operand.
    pub(crate) fn binary(&mut self, opcode: Opcode, size: Size, a: VReg, b: Input) -> VReg {
        match (opcode, b) {
            (Opcode::Mul, Imm(factor)) => self.multiply_by(size, a, factor),
            (Opcode::Mul, _) => {
                self.compute(Class::Int, Draft::new(Kind::Multiply, size).two_address(a, b, true))
            }
            (Opcode::Umulh | Opcode::Smulh, _) => {
                let kind = Kind::MultiplyHigh { signed: opcode == Opcode::Smulh };
                // A constant is made in `rax`, which is lost anyway.
                let (a, b) = if let Imm(factor) = b {
                    (self.integer(factor), Input::Reg(a))
                } else {
                    (a, b)
                };
                self.accumulate(Draft::new(kind, size).input_or_memory(b, Role::Use), a, RDX)
            }
            (Opcode::And, Imm(0xff)) => self.low_part(Size::Byte, a),
            (Opcode::And, Imm(0xffff)) => self.low_part(Size::Word, a),
            (Opcode::And, Imm(0xffff_ffff)) => self.low_part(Size::Long, a),
            (Opcode::And, Imm(0..=0xffff_ffff)) if size == Size::Quad => {
                self.binary(opcode, Size::Long, a, b)
            }
            (Opcode::Xor, Imm(-1)) => self.unary(Kind::Not, size, a),
            (Opcode::Sub, Imm(number)) => {
                self.binary(Opcode::Add, size, a, Imm(number.wrapping_neg()))
            }
            (Opcode::Shl, Imm(1)) => self.binary(Opcode::Add, size, a, Input::Reg(a)),
            (Opcode::Shl, _) => self.shift_by(Shift::Left, size, a, b),
            (Opcode::Lshr, _) => self.shift_by(Shift::Right, size, a, b),
            (Opcode::Ashr, _) => self.shift_by(Shift::RightSigned, size, a, b),
            _ => {
                let alu = alu_of(opcode).expect("a binary integer operation");
                let b = self.encodable(b, size);
                self.compute(
                    Class::Int,
                    Draft::new(Kind::Alu(alu), size).two_address(a, b, alu != Alu::Sub),
                )
            }
        }
    }

    fn unary(&mut self, kind: Kind, size: Size, a: VReg) -> VReg {
        self.compute(Class::Int, Draft::new(kind, size).input(Input::Reg(a), Role::Tied))
    }

    pub(super) fn negate(&mut self, size: Size, a: VReg) -> VReg {
        self.unary(Kind::Negate, size, a)
    }

    /// Emits an instruction that reads `a` from `rax`, and writes both `rax` and `rdx`.
    fn accumulate(&mut self, draft: &mut Draft, a: VReg, wanted: Reg) -> VReg {
        let result = self.temporary(Class::Int);
        draft.operand(Operand::new(a, Role::Use).at(RAX));
        let inst = self.finish(Some(Operand::new(result, Role::Def).at(wanted)), draft);
        inst.clobbers = if wanted == RAX { RDX.into() } else { RAX.into() };
        result
    }

    /// Takes up to two one-cycle instructions rather than a multiplication.
    fn multiply_by(&mut self, size: Size, a: VReg, factor: i64) -> VReg {
        let zeros = factor.trailing_zeros();
        let log = |number: i64| Imm(number.ilog2().into());
        let is_power = |number: i64| number > 1 && number.count_ones() == 1;
        if factor == -1 {
            self.negate(size, a)
        } else if is_power(factor) {
            self.binary(Opcode::Shl, size, a, log(factor))
        } else if let Some(odd @ (3 | 5 | 9)) = factor.checked_shr(zeros) {
            let product =
                self.address_value(Address::in_reg(a, 0).indexed(a, odd.ilog2() as u8), size);
            if zeros == 0 {
                product
            } else {
                self.binary(Opcode::Shl, size, product, Imm(zeros.into()))
            }
        } else if let Some(near) =
            [1, -1].map(|by| factor.wrapping_add(by)).into_iter().find(|&n| n > 2 && is_power(n))
        {
            let shifted = self.binary(Opcode::Shl, size, a, log(near));
            self.binary(
                if near > factor { Opcode::Sub } else { Opcode::Add },
                size,
                shifted,
                Input::Reg(a),
            )
        } else {
            let mut draft = Draft::new(Kind::Multiply, size);
            match self.encodable(Imm(factor), size) {
                factor @ Imm(_) => {
                    draft.input_or_memory(Input::Reg(a), Role::Use).input(factor, Role::Use)
                }
                factor => draft.two_address(a, factor, true),
            };
            self.compute(Class::Int, &draft)
        }
    }

    fn shift_by(&mut self, shift: Shift, size: Size, a: VReg, count: Input) -> VReg {
        let mut draft = Draft::new(Kind::Shift(shift), size);
        match count {
            Imm(count) => {
                let count = count & i64::from(size.bits() - 1);
                if count == 0 {
                    return if size == Size::Quad { a } else { self.low_part(size, a) };
                }
                draft.input(Input::Reg(a), Role::Tied).input(Imm(count), Role::Use)
            }
            _ if self.target.v3 && !matches!(shift, Shift::RotateLeft | Shift::RotateRight) => {
                draft.op.kind = Kind::ShiftAny(shift);
                draft.input_or_memory(Input::Reg(a), Role::Use).input(count, Role::Use)
            }
            _ => {
                draft.input(Input::Reg(a), Role::Tied).input(count, Role::Late);
                draft.operands[1] = draft.operands[1].at(RCX);
                &mut draft
            }
        };
        self.compute(Class::Int, &draft)
    }

    pub(super) fn add(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let size = Size::holding(ir.ty(inst));
        let (a, b) = self.ordered_operands(inst);
        let is_scaled = |value| self.uses(value) == 1 && self.as_scaled(value).is_some();
        let is_plain =
            |value| ir.opcode(value) != Opcode::Const && self.foldable_load(value).is_none();
        let offset = ir.as_int(b).and_then(|b| i16::try_from(b).ok());
        let (base, index, offset) = match offset {
            Some(offset)
                if self.absorbs(a, Opcode::Add) && ir.args(a).iter().all(|&v| is_plain(v)) =>
            {
                (ir.arg(a, 0), ir.arg(a, 1), offset)
            }
            None if is_plain(b) && (is_scaled(a) || is_scaled(b)) => (a, b, 0),
            _ => return self.arithmetic(inst),
        };
        let (base, index) = if is_scaled(base) { (index, base) } else { (base, index) };
        let (index, shift) =
            self.as_scaled(index).filter(|_| is_scaled(index)).unwrap_or((index, 0));
        let address =
            Address::in_reg(self.reg(base), offset.into()).indexed(self.reg(index), shift);
        self.address_value(address, size)
    }

    pub(super) fn arithmetic(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (opcode, ty) = (ir.opcode(inst), ir.ty(inst));
        let size = Size::holding(ty);
        let (a, b) = self.ordered_operands(inst);
        if opcode == Opcode::Sub && ir.as_constant(a) == Some(0) {
            let b = self.reg(b);
            return self.negate(size, b);
        }
        let is_logic = matches!(opcode, Opcode::And | Opcode::Or | Opcode::Xor);
        let b = match ir.as_constant(b) {
            // Logic must not set the bits above the width.
            Some(bits) if is_logic && ty.bits() < size.bits() => Imm(bits as i64),
            _ => self.input(b, size),
        };
        let a = self.reg(a);
        self.binary(opcode, size, a, b)
    }

    pub(super) fn multiply_high(&mut self, inst: Value) -> VReg {
        let (opcode, spare) = (self.ir.opcode(inst), 64 - self.ir.ty(inst).bits());
        let (a, b) = self.ordered_operands(inst);
        let (a, b) = (self.reg(a), self.extend(b, opcode == Opcode::Smulh, Size::Quad));
        let a = self.binary(Opcode::Shl, Size::Quad, a, Imm(spare.into()));
        self.binary(opcode, Size::Quad, b, Input::Reg(a))
    }

    pub(super) fn divide(&mut self, inst: Value) -> VReg {
        if let Some(result) = self.divide_by_constant(inst) {
            return result;
        }
        let ir = self.ir;
        let (opcode, size) = (ir.opcode(inst), Size::holding(ir.ty(inst)));
        let signed = matches!(opcode, Opcode::Sdiv | Opcode::Srem);
        let [a, b] = [0, 1].map(|index| self.extend(ir.arg(inst, index), signed, size));
        let wanted = if matches!(opcode, Opcode::Udiv | Opcode::Sdiv) { RAX } else { RDX };
        let mut draft = Draft::new(Kind::Divide { signed }, size);
        self.accumulate(draft.input_or_memory(Input::Reg(b), Role::Late), a, wanted)
    }

    /// A count of which the processor reads only the bits of `read`.
    pub(super) fn shift_count(&mut self, count: Value, read: u32) -> Input {
        let (ir, count) = (self.ir, self.bare_count(count, read));
        match ir.as_constant(count) {
            Some(count) => Imm(count as i64),
            None if ir.ty(count).bits() < 8 => Input::Reg(self.extend(count, false, Size::Long)),
            None => Input::Reg(self.reg(count)),
        }
    }

    pub(super) fn shift(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (opcode, size, value) = (ir.opcode(inst), Size::holding(ir.ty(inst)), ir.arg(inst, 0));
        let count = self.shift_count(ir.arg(inst, 1), size.bits() - 1);
        let a = if opcode == Opcode::Shl {
            self.reg(value)
        } else {
            self.extend(value, opcode == Opcode::Ashr, size)
        };
        self.binary(opcode, size, a, count)
    }

    pub(super) fn rotate(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (left, bits) = (ir.opcode(inst) == Opcode::Rotl, ir.ty(inst).bits());
        if let Some(size) = Size::exactly(bits) {
            let (a, count) =
                (self.reg(ir.arg(inst, 0)), self.shift_count(ir.arg(inst, 1), bits - 1));
            return self.shift_by(
                if left { Shift::RotateLeft } else { Shift::RotateRight },
                size,
                a,
                count,
            );
        }
        let [a, count] = [0, 1].map(|index| self.extend(ir.arg(inst, index), false, Size::Quad));
        let width = self.integer(bits.into());
        let mut remainder = Draft::new(Kind::Divide { signed: false }, Size::Quad);
        let count = self.accumulate(remainder.input(Input::Reg(width), Role::Late), count, RDX);
        let rest = self.binary(Opcode::Sub, Size::Quad, width, Input::Reg(count));
        let (up, down) = if left { (count, rest) } else { (rest, count) };
        let high = self.binary(Opcode::Shl, Size::Quad, a, Input::Reg(up));
        let low = self.binary(Opcode::Lshr, Size::Quad, a, Input::Reg(down));
        self.binary(Opcode::Or, Size::Quad, high, Input::Reg(low))
    }

    pub(super) fn count_bits(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (bits, size) = (ir.ty(inst).bits(), Size::holding(ir.ty(inst)));
        let a = self.extend(ir.arg(inst, 0), false, size);
        let count = |this: &mut Self, what, a| {
            this.convert(Class::Int, Kind::Count(what), size, Input::Reg(a))
        };
        let scan = |this: &mut Self, highest, for_zero: i64| {
            let for_zero = Input::Reg(this.integer(for_zero));
            let mut draft = Draft::new(Kind::Scan { highest }, size);
            this.compute(
                Class::Int,
                draft.input(Input::Reg(a), Role::Tied).input(for_zero, Role::Late),
            )
        };
        match ir.opcode(inst) {
            Opcode::Popcnt if self.target.popcnt => count(self, Count::Ones, a),
            Opcode::Popcnt => {
                count_ones(size.bits(), a, |opcode, a, b| self.binary(opcode, size, a, b.into()))
            }
            Opcode::Ctz if self.target.v3 && bits == size.bits() => {
                count(self, Count::TrailingZeros, a)
            }
            Opcode::Ctz => scan(self, false, bits.into()),
            _ if self.target.v3 && bits == size.bits() => count(self, Count::LeadingZeros, a),
            _ => {
                let highest = scan(self, true, (2 * size.bits() - 1).into());
                let zeros =
                    self.binary(Opcode::Xor, Size::Long, highest, Imm((size.bits() - 1).into()));
                match size.bits() - bits {
                    0 => zeros,
                    spare => self.binary(Opcode::Sub, Size::Long, zeros, Imm(spare.into())),
                }
            }
        }
    }

    pub(super) fn swap_bytes(&mut self, inst: Value) -> VReg {
        let (ty, a) = (self.ir.ty(inst), self.0.reg(self.0.ir.arg(inst, 0)));
        let size = Size::holding(ty);
        let swapped = self.unary(Kind::SwapBytes, size, a);
        match size.bits() - ty.bits() {
            0 => swapped,
            spare => self.binary(Opcode::Lshr, size, swapped, Imm(spare.into())),
        }
    }
}
