//! Comparisons and their users. Each user makes its comparison afresh, wherever that was computed.

use sinopia_codegen::lower::class_of;
use sinopia_codegen::mir::{Effects, Operand, Role, VReg};
use sinopia_codegen::registers::Class;
use sinopia_ir::{Opcode, Type, Value};

use super::{Address, Draft, Input, Selector};
use crate::op::{Base, Cond, Kind, Probe, Size, Test};

/// A test with its inputs.
#[derive(Clone, Copy)]
pub(crate) struct Condition {
    test: Test,
    a: Input,
    b: Input,
}

impl Condition {
    pub(super) fn new(probe: Probe, size: Size, cond: Cond, a: Input, b: Input) -> Condition {
        Condition { test: Test { probe, size, cond }, a, b }
    }

    fn with(self, cond: Cond) -> Condition {
        Condition { test: Test { cond, ..self.test }, ..self }
    }

    /// Begins the instruction that `user` makes of the test.
    fn draft(self, user: fn(Test) -> Kind, size: Size) -> Draft {
        let mut draft = Draft::new(user(self.test), size);
        match (self.test.probe, self.a, self.b) {
            (Probe::BitTest, ..) | (_, Input::Memory(_), _) | (_, _, Input::Memory(_)) => {
                draft.input(self.a, Role::Use).input(self.b, Role::Use)
            }
            (Probe::FloatCompare, ..) => {
                draft.input(self.a, Role::Use).input_or_memory(self.b, Role::Use)
            }
            _ => draft.input_or_memory(self.a, Role::Use).input_or_memory(self.b, Role::Use),
        };
        draft.effects |= Effects::FUSES;
        draft
    }
}

impl Selector<'_, '_> {
    /// The test that holds when the `i1` `value` is true.
    pub(crate) fn condition(&mut self, value: Value) -> Condition {
        let ir = self.ir;
        let negates =
            ir.opcode(value) == Opcode::Xor && ir.as_constant(ir.arg(value, 1)) == Some(1);
        let value = if negates { ir.arg(value, 0) } else { value };
        let condition = match ir.opcode(value) {
            opcode if opcode.is_int_compare() => self.integer_condition(value),
            opcode if opcode.inverse().is_some() && ir.ty(ir.arg(value, 0)) != Type::F80 => {
                self.float_condition(value)
            }
            _ => {
                let truth = match self.foldable_load(value) {
                    Some(pointer) => Input::Memory(self.address(pointer)),
                    None => Input::Reg(self.reg(value)),
                };
                Condition::new(Probe::Test, Size::Byte, Cond::UNEQUAL, truth, Input::Imm(1))
            }
        };
        if negates { condition.with(condition.test.cond.inverse()) } else { condition }
    }

    pub(crate) fn compare(&mut self, opcode: Opcode, size: Size, a: Input, b: Input) -> Condition {
        let cond = Cond::of(opcode).expect("an integer comparison");
        let (cond, b) = match (opcode, b) {
            (Opcode::Slt, Input::Imm(0)) | (Opcode::Sle, Input::Imm(-1)) => {
                (Cond::SIGN, Input::Imm(0))
            }
            (Opcode::Sge, Input::Imm(0)) | (Opcode::Sgt, Input::Imm(-1)) => {
                (Cond::SIGN.inverse(), Input::Imm(0))
            }
            _ => (cond, self.encodable(b, size)),
        };
        Condition::new(Probe::Compare, size, cond, a, b)
    }

    fn integer_condition(&mut self, value: Value) -> Condition {
        let ir = self.ir;
        let (mut opcode, mut a, mut b) = (ir.opcode(value), ir.arg(value, 0), ir.arg(value, 1));
        if self.folds_better(a, b) {
            (opcode, a, b) = (opcode.swapped().expect("a comparison"), b, a);
        }
        let Some(size) = Size::exactly(ir.ty(a).bits()) else {
            let signed = matches!(opcode, Opcode::Slt | Opcode::Sle | Opcode::Sgt | Opcode::Sge);
            let [a, b] = [a, b].map(|side| Input::Reg(self.extend(side, signed, Size::Quad)));
            return self.compare(opcode, Size::Quad, a, b);
        };
        if matches!(opcode, Opcode::Eq | Opcode::Ne)
            && ir.as_constant(b) == Some(0)
            && self.absorbs(a, Opcode::And)
        {
            let any = self.any_common_bit(a, size);
            return if opcode == Opcode::Ne { any } else { any.with(any.test.cond.inverse()) };
        }
        let b = self.input(b, size);
        let a = if matches!(b, Input::Memory(_)) {
            Input::Reg(self.reg(a))
        } else {
            self.reg_or_memory(a, size)
        };
        self.compare(opcode, size, a, b)
    }

    /// The test that the result of `and` is not zero.
    fn any_common_bit(&mut self, and: Value, size: Size) -> Condition {
        let ir = self.ir;
        let (a, b) = self.ordered_operands(and);
        let is_one = |value| ir.as_constant(value) == Some(1);
        let bit = [(a, b), (b, a)].into_iter().find_map(|(x, y)| match () {
            () if is_one(y) && self.absorbs(x, Opcode::Lshr) => Some((ir.arg(x, 0), ir.arg(x, 1))),
            () if self.absorbs(y, Opcode::Shl) && is_one(ir.arg(y, 0)) => Some((x, ir.arg(y, 1))),
            () => None,
        });
        if let Some((word, index)) = bit.filter(|_| size >= Size::Long) {
            let (word, index) = (self.reg(word), self.shift_count(index, size.bits() - 1));
            return Condition::new(Probe::BitTest, size, Cond::BELOW, Input::Reg(word), index);
        }
        let (a, b, size) = match self.input(b, size) {
            Input::Imm(mask) => {
                let a = self.reg_or_memory(a, size);
                let is_byte = (0..0x80).contains(&mask) && matches!(a, Input::Reg(_));
                (a, self.encodable(Input::Imm(mask), size), if is_byte { Size::Byte } else { size })
            }
            b => (Input::Reg(self.reg(a)), b, size),
        };
        Condition::new(Probe::Test, size, Cond::UNEQUAL, a, b)
    }

    fn float_condition(&mut self, value: Value) -> Condition {
        let ir = self.ir;
        let (opcode, (a, b)) = (ir.opcode(value), self.ordered_operands(value));
        let (cond, a, b) = match Cond::of(opcode) {
            Some(cond) => (cond, a, b),
            None => (opcode.swapped().and_then(Cond::of).expect("one order has a condition"), b, a),
        };
        let size = Size::holding(ir.ty(a));
        let (a, b) = (self.reg(a), self.reg_or_memory(b, size));
        Condition::new(Probe::FloatCompare, size, cond, Input::Reg(a), b)
    }

    pub(crate) fn branch(&mut self, condition: Condition) {
        self.finish(None, &condition.draft(Kind::Branch, Size::Quad));
    }

    /// The result of a comparison, as 0 or 1.
    pub(super) fn truth(&mut self, inst: Value) -> VReg {
        let condition = self.condition(inst);
        let mut set =
            |cond| self.compute(Class::Int, &condition.with(cond).draft(Kind::Set, Size::Long));
        let (opcode, a, b) = match condition.test.cond {
            Cond::EQUAL_AND_ORDERED => (Opcode::And, set(Cond::EQUAL), set(Cond::PARITY.inverse())),
            Cond::UNEQUAL_OR_UNORDERED => (Opcode::Or, set(Cond::UNEQUAL), set(Cond::PARITY)),
            cond => return set(cond),
        };
        self.binary(opcode, Size::Long, a, Input::Reg(b))
    }

    pub(super) fn choose(
        &mut self,
        class: Class,
        size: Size,
        condition: Condition,
        yes: VReg,
        no: VReg,
    ) -> VReg {
        if condition.test.cond == Cond::EQUAL_AND_ORDERED {
            return self.choose(class, size, condition.with(Cond::UNEQUAL_OR_UNORDERED), no, yes);
        }
        // Two conditional moves in a row cannot be inverted, so only `no` can be overwritten.
        let role = if condition.test.cond.is_pair() { Role::Late } else { Role::Tied };
        let mut draft = condition.draft(Kind::Choose, size);
        self.compute(
            class,
            draft.operand(Operand::new(yes, role)).operand(Operand::new(no, Role::Tied)),
        )
    }

    pub(super) fn choice(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let ty = ir.ty(inst);
        if let Some(result) = self.float_choice(inst) {
            return result;
        }
        let condition = self.condition(ir.arg(inst, 0));
        let [yes, no] = [1, 2].map(|index| self.reg(ir.arg(inst, index)));
        self.choose(class_of(ty), Size::holding(ty), condition, yes, no)
    }

    pub(super) fn extremum(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (keeps_first, signed) = match ir.opcode(inst) {
            Opcode::Smin => (Opcode::Slt, true),
            Opcode::Smax => (Opcode::Sge, true),
            Opcode::Umin => (Opcode::Ult, false),
            _ => (Opcode::Uge, false),
        };
        let size = Size::holding(ir.ty(inst));
        let [a, b] = [0, 1].map(|index| self.extend(ir.arg(inst, index), signed, size));
        let condition = self.compare(keeps_first, size, Input::Reg(a), Input::Reg(b));
        self.choose(Class::Int, size, condition, a, b)
    }

    pub(super) fn absolute(&mut self, inst: Value) -> VReg {
        let size = Size::holding(self.ir.ty(inst));
        let a = self.extend(self.ir.arg(inst, 0), true, size);
        let negated = self.negate(size, a);
        let condition = self.compare(Opcode::Slt, size, Input::Reg(negated), Input::Imm(0));
        self.choose(Class::Int, size, condition, a, negated)
    }

    pub(crate) fn test_bit_and_branch(&mut self, mask: i64, index: VReg) {
        let mask = Input::Reg(self.integer(mask));
        self.branch(Condition::new(
            Probe::BitTest,
            Size::Quad,
            Cond::BELOW,
            mask,
            Input::Reg(index),
        ));
    }

    /// An entry of a table in the pool, and the address of that table.
    pub(crate) fn table_entry(&mut self, index: VReg, table: u32) -> (VReg, VReg) {
        let table = self.constant_address(Base::Pool, table as i32);
        let entry = Input::Memory(Address::in_reg(table, 0).indexed(index, 2));
        (self.convert(Class::Int, Kind::SignExtend(Size::Long), Size::Quad, entry), table)
    }

    pub(crate) fn jump_table(&mut self, index: VReg, table: u32) {
        let (distance, table) = self.table_entry(index, table);
        let target = self.binary(Opcode::Add, Size::Quad, distance, Input::Reg(table));
        self.finish(
            None,
            Draft::new(Kind::JumpIndirect, Size::Quad).input(Input::Reg(target), Role::Use),
        );
    }
}
