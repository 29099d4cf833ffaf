//! Integer arithmetic. That on an `i32` ends in a word instruction, which extends the sign.

use sinopia_codegen::Source::{self, Imm, Reg};
use sinopia_codegen::mir::VReg;
use sinopia_ir::{Opcode, Type, Value};

use super::{Condition, Selector};
use crate::isa::Mnemonic::{self, *};

/// The instructions for `opcode` on two registers, and on one and an immediate.
fn instructions(opcode: Opcode, is_word: bool) -> (Mnemonic, Option<Mnemonic>) {
    let [whole, word] = match opcode {
        Opcode::Add => [(Add, Some(Addi)), (Addw, Some(Addiw))],
        Opcode::Sub => [(Sub, None), (Subw, None)],
        Opcode::Mul => [(Mul, None), (Mulw, None)],
        Opcode::Umulh => [(Mulhu, None); 2],
        Opcode::Smulh => [(Mulh, None); 2],
        Opcode::Udiv => [(Divu, None), (Divuw, None)],
        Opcode::Sdiv => [(Div, None), (Divw, None)],
        Opcode::Urem => [(Remu, None), (Remuw, None)],
        Opcode::Srem => [(Rem, None), (Remw, None)],
        Opcode::And => [(And, Some(Andi)); 2],
        Opcode::Or => [(Or, Some(Ori)); 2],
        Opcode::Xor => [(Xor, Some(Xori)); 2],
        Opcode::Shl => [(Sll, Some(Slli)), (Sllw, Some(Slliw))],
        Opcode::Lshr => [(Srl, Some(Srli)), (Srlw, Some(Srliw))],
        Opcode::Ashr => [(Sra, Some(Srai)), (Sraw, Some(Sraiw))],
        _ => unreachable!("{opcode:?} is no binary integer operation"),
    };
    if is_word { word } else { whole }
}

/// How many ones `mask` has, if they are its lowest bits and too many for an immediate.
fn wide_mask(mask: i64) -> Option<u32> {
    (mask >= 2048 && mask & mask.wrapping_add(1) == 0).then(|| mask.count_ones())
}

impl Selector<'_, '_> {
    /// An operation on a register, with the best instructions for a constant operand.
    pub(crate) fn binary(&mut self, opcode: Opcode, is_word: bool, a: VReg, b: Source) -> VReg {
        let (on_registers, on_immediate) = instructions(opcode, is_word);
        match (opcode, b, on_immediate) {
            (Opcode::Mul, Imm(factor), _) => self.multiply_by(is_word, a, factor),
            (Opcode::Sub, Imm(number), _) => {
                self.binary(Opcode::Add, is_word, a, Imm(number.wrapping_neg()))
            }
            (_, Imm(number), Some(mnemonic)) if mnemonic.of([0; 3], number).is_encodable() => {
                self.with_immediate(mnemonic, Reg(a), number)
            }
            // In a loop, the mask can be made once.
            (Opcode::And, Imm(mask), _)
                if let Some(bits) = wide_mask(mask)
                    && !self.in_loop() =>
            {
                self.bit_field(a, bits, 64 - bits, false)
            }
            _ => self.instruction(on_registers, &[Reg(a), b]),
        }
    }

    /// A 64-bit operation on a register and a number.
    pub(super) fn by(&mut self, opcode: Opcode, a: VReg, number: impl Into<i64>) -> VReg {
        self.binary(opcode, false, a, Imm(number.into()))
    }

    /// A 64-bit operation on two registers.
    pub(super) fn with(&mut self, opcode: Opcode, a: VReg, b: VReg) -> VReg {
        self.binary(opcode, false, a, Reg(b))
    }

    /// Takes up to two one-cycle instructions rather than a constant and a multiplication.
    fn multiply_by(&mut self, is_word: bool, a: VReg, factor: i64) -> VReg {
        let log = |number: i64| (number > 0 && number.count_ones() == 1).then(|| number.ilog2());
        let neighbours = [(Opcode::Add, -1), (Opcode::Sub, 1)];
        let mut near =
            neighbours.into_iter().map(|(undo, by)| (undo, log(factor.wrapping_add(by))));
        if factor == -1 {
            self.instruction(instructions(Opcode::Sub, is_word).0, &[Imm(0), Reg(a)])
        } else if let Some(log) = log(factor) {
            self.binary(Opcode::Shl, is_word, a, Imm(log.into()))
        } else if let Some((undo, log)) = near.find_map(|(undo, log)| Some((undo, log?))) {
            let shifted = self.by(Opcode::Shl, a, log);
            self.binary(undo, is_word, shifted, Reg(a))
        } else {
            self.instruction(instructions(Opcode::Mul, is_word).0, &[Reg(a), Imm(factor)])
        }
    }

    pub(super) fn arithmetic(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (opcode, is_word) = (ir.opcode(inst), ir.ty(inst) == Type::I32);
        let (mut a, mut b) = (ir.arg(inst, 0), ir.arg(inst, 1));
        if ir.as_constant(a).is_some() {
            if opcode == Opcode::Sub {
                let inputs = [self.source(a), self.source(b)];
                return self.instruction(instructions(opcode, is_word).0, &inputs);
            }
            (a, b) = (b, a);
        }
        let b = match ir.as_int(b) {
            Some(number) if matches!(opcode, Opcode::Add | Opcode::Sub | Opcode::Mul) => {
                Imm(number)
            }
            _ => self.source(b),
        };
        let a = self.reg(a);
        self.binary(opcode, is_word, a, b)
    }

    pub(super) fn multiply_high(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (opcode, spare) = (ir.opcode(inst), 64 - ir.ty(inst).bits());
        let (mut a, b) =
            (self.reg(ir.arg(inst, 0)), self.extend(ir.arg(inst, 1), opcode == Opcode::Smulh));
        if spare != 0 {
            a = self.by(Opcode::Shl, a, spare);
        }
        self.with(opcode, a, b)
    }

    /// `value` as an instruction of this size must see it.
    fn operand(&mut self, value: Value, signed: bool) -> VReg {
        if self.ir.ty(value) == Type::I32 { self.reg(value) } else { self.extend(value, signed) }
    }

    pub(super) fn divide(&mut self, inst: Value) -> VReg {
        if let Some(result) = self.divide_by_constant(inst) {
            return result;
        }
        let ir = self.ir;
        let signed = matches!(ir.opcode(inst), Opcode::Sdiv | Opcode::Srem);
        let [a, b] = [0, 1].map(|index| self.operand(ir.arg(inst, index), signed));
        self.binary(ir.opcode(inst), ir.ty(inst) == Type::I32, a, Reg(b))
    }

    /// The count of the shift or rotation `inst`, modulo the width, if it is a constant.
    pub(super) fn constant_count(&self, inst: Value) -> Option<u32> {
        let count = self.ir.as_constant(self.ir.arg(inst, 1))? as u64;
        Some((count % u64::from(self.ir.ty(inst).bits())) as u32)
    }

    /// The count of `inst`, of which the processor reads five bits for a word and else six.
    fn variable_count(&mut self, inst: Value) -> VReg {
        let read = if self.ir.ty(inst) == Type::I32 { 31 } else { 63 };
        let count = self.bare_count(self.ir.arg(inst, 1), read);
        if self.ir.ty(count).bits() < 6 { self.extend(count, false) } else { self.reg(count) }
    }

    pub(super) fn shift(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (opcode, ty, value) = (ir.opcode(inst), ir.ty(inst), ir.arg(inst, 0));
        let (signed, is_word) = (opcode == Opcode::Ashr, ty == Type::I32);
        let count = match self.constant_count(inst) {
            Some(count) => {
                let field = match opcode {
                    _ if is_word => None,
                    Opcode::Shl => self.masked(value).filter(|&(_, bits)| bits + count < 64),
                    _ => (!self.is_extended(value, signed)).then_some((value, ty.bits())),
                };
                if let Some((whole, bits)) = field {
                    let down =
                        if opcode == Opcode::Shl { 64 - bits - count } else { 64 - bits + count };
                    let whole = self.reg(whole);
                    return self.bit_field(whole, bits, down, signed);
                }
                Imm(count.into())
            }
            None => Reg(self.variable_count(inst)),
        };
        let a = if opcode == Opcode::Shl { self.reg(value) } else { self.operand(value, signed) };
        self.binary(opcode, is_word, a, count)
    }

    /// What `value` is the low bits of, and how many, if it would take two shifts that a third can join.
    fn masked(&self, value: Value) -> Option<(Value, u32)> {
        let ir = self.ir;
        if self.absorbs(value, Opcode::And) {
            return Some((ir.arg(value, 0), wide_mask(self.number(ir.arg(value, 1))?)?));
        }
        let narrow = self.absorbs(value, Opcode::Zext).then(|| ir.arg(value, 0))?;
        let is_free = self.extends_sign(value)
            || self.is_extended(narrow, false)
            || self.is_extending_load(narrow);
        (!is_free).then(|| (narrow, ir.ty(narrow).bits()))
    }

    pub(super) fn rotate(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (bits, is_word) = (ir.ty(inst).bits(), ir.ty(inst) == Type::I32);
        let a = self.operand(ir.arg(inst, 0), false);
        let (count, rest) = match self.constant_count(inst) {
            Some(count) => (Imm(count.into()), Imm(((bits - count) % bits).into())),
            None if is_word || bits == 64 => {
                let count = Reg(self.variable_count(inst));
                (count, Reg(self.instruction(Sub, &[Imm(0), count])))
            }
            None => {
                let count = self.extend(ir.arg(inst, 1), false);
                let count = Reg(match bits.is_power_of_two() {
                    true => self.by(Opcode::And, count, bits - 1),
                    false => self.by(Opcode::Urem, count, bits),
                });
                (count, Reg(self.instruction(Sub, &[Imm(bits.into()), count])))
            }
        };
        let (up, down) =
            if ir.opcode(inst) == Opcode::Rotl { (count, rest) } else { (rest, count) };
        let low = self.binary(Opcode::Lshr, is_word, a, down);
        let high = self.binary(Opcode::Shl, is_word, a, up);
        self.with(Opcode::Or, high, low)
    }

    pub(super) fn extremum(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (opcode, signed) = match ir.opcode(inst) {
            Opcode::Smin => (Opcode::Slt, true),
            Opcode::Smax => (Opcode::Sgt, true),
            Opcode::Umin => (Opcode::Ult, ir.ty(inst) == Type::I32),
            _ => (Opcode::Ugt, ir.ty(inst) == Type::I32),
        };
        let [a, b] = [0, 1].map(|index| self.extended_source(ir.arg(inst, index), signed));
        self.choose(ir.ty(inst), Condition::new(opcode, a, b), a, b)
    }

    pub(super) fn absolute(&mut self, inst: Value) -> VReg {
        let is_word = self.ir.ty(inst) == Type::I32;
        let a = self.operand(self.ir.arg(inst, 0), true);
        let sign = self.binary(Opcode::Ashr, is_word, a, Imm(if is_word { 31 } else { 63 }));
        let flipped = self.with(Opcode::Xor, a, sign);
        self.binary(Opcode::Sub, is_word, flipped, Reg(sign))
    }
}
