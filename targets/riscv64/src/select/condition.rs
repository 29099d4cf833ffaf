//! Comparisons, and what depends on them: branches, choices and truth values.

use sinopia_codegen::Referent;
use sinopia_codegen::Source::{self, Imm, Reg};
use sinopia_codegen::lower::class_of;
use sinopia_codegen::mir::{Effects, VReg};
use sinopia_ir::{Opcode, Type, Value};

use super::{Address, Selector};
use crate::isa::Mnemonic::{self, *};
use crate::isa::immediate;
use crate::op::{Base, Kind, Op};

/// A branch instruction with its operands.
#[derive(Clone, Copy)]
pub(crate) struct Condition {
    branch: Mnemonic,
    a: Source,
    b: Source,
}

impl Condition {
    /// A comparison of 64 bits. One with a neighbour of zero is made with zero, which has a register.
    pub(crate) fn new(opcode: Opcode, a: Source, b: Source) -> Condition {
        use Opcode::*;
        let (opcode, b) = match (opcode, b) {
            (Slt, Imm(1)) => (Sle, Imm(0)),
            (Sge, Imm(1)) => (Sgt, Imm(0)),
            (Sgt, Imm(-1)) => (Sge, Imm(0)),
            (Sle, Imm(-1)) => (Slt, Imm(0)),
            (Ult, Imm(1)) | (Ule, Imm(0)) => (Eq, Imm(0)),
            (Uge, Imm(1)) | (Ugt, Imm(0)) => (Ne, Imm(0)),
            other => other,
        };
        let (branch, a, b) = match opcode {
            Eq => (Beq, a, b),
            Ne => (Bne, a, b),
            Slt => (Blt, a, b),
            Sge => (Bge, a, b),
            Sgt => (Blt, b, a),
            Sle => (Bge, b, a),
            Ult => (Bltu, a, b),
            Uge => (Bgeu, a, b),
            Ugt => (Bltu, b, a),
            Ule => (Bgeu, b, a),
            _ => unreachable!("{opcode:?} compares no integers"),
        };
        Condition { branch, a, b }
    }

    fn is_set(reg: VReg, set: bool) -> Condition {
        Condition { branch: if set { Bne } else { Beq }, a: Reg(reg), b: Imm(0) }
    }
}

impl Selector<'_, '_> {
    /// The condition that the `i1` `value` is true.
    pub(crate) fn condition(&mut self, value: Value) -> Condition {
        let ir = self.ir;
        let opcode = ir.opcode(value);
        if opcode.is_int_compare() && (self.is_local(value) || self.absorbs(value, opcode)) {
            return self.comparison(value);
        }
        if opcode.inverse().is_some() && self.absorbs(value, opcode) {
            let (reg, holds) = self.float_comparison(value);
            return Condition::is_set(reg, holds);
        }
        let is_not = self.absorbs(value, Opcode::Xor) && self.number(ir.arg(value, 1)) == Some(1);
        let tested = if is_not { ir.arg(value, 0) } else { value };
        Condition::is_set(self.extend(tested, false), !is_not)
    }

    /// Extension with the sign keeps the unsigned order too, so the cheaper kind is used.
    fn comparison(&mut self, inst: Value) -> Condition {
        use Opcode::*;
        let ir = self.ir;
        let (opcode, sides) = (ir.opcode(inst), [ir.arg(inst, 0), ir.arg(inst, 1)]);
        let is_free = |&side: &Value| ir.opcode(side) == Const || self.is_extended(side, true);
        let signed = matches!(opcode, Slt | Sle | Sgt | Sge)
            || ir.ty(sides[0]).bits() >= 32
            || (ir.ty(sides[0]) != Type::I1 && sides.iter().all(is_free));
        let [a, b] = sides.map(|side| self.extended_source(side, signed));
        Condition::new(opcode, a, b)
    }

    pub(crate) fn branch(&mut self, condition: Condition) {
        let Condition { branch, a, b } = condition;
        self.operation(Op::new(Kind::Branch(branch), 0), None, &[a, b]);
    }

    pub(super) fn choose(
        &mut self,
        ty: Type,
        condition: Condition,
        yes: Source,
        no: Source,
    ) -> VReg {
        let Condition { branch, a, b } = condition;
        let op = Op::new(Kind::Choose(branch), 0);
        self.compute(op, class_of(ty), &[a, b, yes, no], Effects::empty())
    }

    pub(super) fn choice(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (ty, test) = (ir.ty(inst), ir.arg(inst, 0));
        let (yes, no) = (self.source(ir.arg(inst, 1)), self.source(ir.arg(inst, 2)));
        let (opcode, other) = match (ty, yes, no) {
            (Type::I1, _, Imm(0)) => (Opcode::And, yes),
            (Type::I1, Imm(1), _) => (Opcode::Or, no),
            _ => {
                let condition = self.condition(test);
                return self.choose(ty, condition, yes, no);
            }
        };
        let test = self.extend(test, false);
        self.binary(opcode, false, test, other)
    }

    /// The comparison `inst` as 0 or 1.
    pub(super) fn truth(&mut self, inst: Value) -> VReg {
        let (reg, holds) = if self.ir.opcode(inst).is_int_compare() {
            let condition = self.comparison(inst);
            self.set_if(condition)
        } else {
            self.float_comparison(inst)
        };
        if holds { reg } else { self.by(Opcode::Xor, reg, 1) }
    }

    /// A register that is 0 or 1, and whether it is 1 that means that `condition` holds.
    fn set_if(&mut self, condition: Condition) -> (VReg, bool) {
        let Condition { branch, a, b } = condition;
        if matches!(branch, Beq | Bne) {
            let a = self.in_register(a);
            let difference = Reg(match b {
                Imm(0) => a,
                Imm(_) => self.binary(Opcode::Sub, false, a, b),
                Reg(b) => self.with(Opcode::Xor, a, b),
            });
            return match branch {
                Beq => (self.with_immediate(Sltiu, difference, 1), true),
                _ => (self.instruction(Sltu, &[Imm(0), difference]), true),
            };
        }
        let (less, less_than) =
            if matches!(branch, Blt | Bge) { (Slt, Slti) } else { (Sltu, Sltiu) };
        let holds = matches!(branch, Blt | Bltu);
        match (a, b) {
            (_, Imm(bound)) if immediate::I.holds(bound) => {
                (self.with_immediate(less_than, a, bound), holds)
            }
            (Imm(bound @ 0..2047), _) if !holds => {
                (self.with_immediate(less_than, b, bound + 1), true)
            }
            _ => (self.instruction(less, &[a, b]), holds),
        }
    }

    pub(crate) fn test_bit_and_branch(&mut self, mask: i64, index: VReg) {
        let shifted = self.instruction(Srl, &[Imm(mask), Reg(index)]);
        let bit = self.by(Opcode::And, shifted, 1);
        self.branch(Condition::is_set(bit, true));
    }

    /// An entry of a table in the pool, and the address of that table.
    pub(crate) fn table_entry(&mut self, index: VReg, table: u32) -> (VReg, VReg) {
        let table = self.constant_address(Base::Near(Referent::Pool), table.into());
        let offset = self.by(Opcode::Shl, index, 2);
        let entry = self.with(Opcode::Add, offset, table);
        (self.load_chunk(Address::in_reg(entry, 0), 4, true), table)
    }

    pub(crate) fn jump_table(&mut self, index: VReg, table: u32) {
        let (distance, table) = self.table_entry(index, table);
        let target = self.with(Opcode::Add, distance, table);
        self.operation(Op::new(Kind::Plain(Jalr), 0), None, &[Reg(target)]);
    }
}
