//! Instruction selection.
//!
//! Integers of up to 32 bits are computed with 32-bit instructions, and wider ones with 64-bit
//! instructions. The bits above a value's width are arbitrary, and are extended only where an
//! instruction would read them and [`extension`] cannot show them to be right already.

mod address;
mod call;
mod condition;
mod constant;
mod extension;
mod float;
mod integer;
mod memory;
mod pairs;
mod system;
mod vector;
mod x87;

use std::ops::{Deref, DerefMut};

use sinopia_codegen::cpu::Timing;
use sinopia_codegen::lower::Lower;
use sinopia_codegen::mir::{Effects, Inst, Operand, Role, VReg};
use sinopia_codegen::registers::Class;
use sinopia_codegen::{Error, Source};
use sinopia_ir::{Opcode, Type, Value};
use smallvec::SmallVec;

pub(crate) use self::address::Address;
pub(crate) use self::call::stack_bytes;
use crate::X86_64;
use crate::op::{Form, Kind, Op, Size};
use crate::registers::{RBP, RSP};

pub(crate) struct Selector<'a, 'f>(pub(crate) &'a mut Lower<'f, X86_64>);

impl<'f> Deref for Selector<'_, 'f> {
    type Target = Lower<'f, X86_64>;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl DerefMut for Selector<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0
    }
}

/// What an instruction reads.
#[derive(Clone, Copy)]
pub(crate) enum Input {
    Reg(VReg),
    Imm(i64),
    Memory(Address),
}

impl From<Source> for Input {
    fn from(source: Source) -> Input {
        match source {
            Source::Reg(reg) => Input::Reg(reg),
            Source::Imm(number) => Input::Imm(number),
        }
    }
}

/// An instruction that is being put together, in the order that [`Op`] describes.
struct Draft {
    op: Op,
    operands: SmallVec<[Operand; 8]>,
    effects: Effects,
}

impl Draft {
    fn new(kind: Kind, size: Size) -> Draft {
        Draft { op: Op::new(kind, size), operands: SmallVec::new(), effects: Effects::empty() }
    }

    /// Adds an input. If it is in a register, it must be.
    fn input(&mut self, input: Input, role: Role) -> &mut Self {
        let form = match input {
            Input::Reg(reg) => {
                self.operands.push(Operand::new(reg, role));
                Form::Reg
            }
            Input::Imm(number) => {
                self.op.imm = number;
                Form::Imm
            }
            Input::Memory(address) => {
                let role = if role == Role::Tied { Role::Late } else { role };
                self.operands.extend(address.registers().map(|reg| Operand::new(reg, role)));
                self.op.memory = address.memory;
                if address.memory.base.is_in_frame() {
                    self.effects |= Effects::FRAME;
                }
                self.effects |= match self.op.kind {
                    Kind::LoadAddress => Effects::empty(),
                    Kind::Store | Kind::FloatStore => Effects::STORE,
                    Kind::Update(_) => Effects::LOAD | Effects::STORE,
                    _ => Effects::LOAD,
                };
                Form::Memory
            }
        };
        self.op.forms[usize::from(self.op.forms[0] != Form::Absent)] = form;
        self
    }

    /// Adds an input that the instruction can also read from a spill slot.
    fn input_or_memory(&mut self, input: Input, role: Role) -> &mut Self {
        self.input(input, role);
        if let (Input::Reg(_), Some(operand)) = (input, self.operands.last_mut()) {
            operand.foldable = true;
        }
        self
    }

    /// Adds the inputs of a two-address instruction.
    fn two_address(&mut self, a: VReg, b: Input, commutes: bool) -> &mut Self {
        if commutes && matches!(b, Input::Reg(_)) {
            self.input_or_memory(Input::Reg(a), Role::Tied).input_or_memory(b, Role::Tied)
        } else {
            self.input(Input::Reg(a), Role::Tied).input_or_memory(b, Role::Late)
        }
    }

    fn operand(&mut self, operand: Operand) -> &mut Self {
        self.operands.push(operand);
        self
    }
}

impl Selector<'_, '_> {
    /// Emits `draft`, after the operand of its result if it has one.
    fn finish(&mut self, result: Option<Operand>, draft: &Draft) -> &mut Inst {
        let inst = self.emit(draft.op, result.into_iter().chain(draft.operands.iter().copied()));
        let is_move = matches!(draft.op.kind, Kind::Move | Kind::FloatMove | Kind::SignExtend(_));
        let only_loads = is_move && draft.effects.contains(Effects::LOAD);
        inst.timing = if only_loads { Timing::Load } else { draft.op.kind.timing() };
        inst.effects = draft.effects;
        inst
    }

    /// Emits `draft` with a new result.
    fn compute(&mut self, class: Class, draft: &Draft) -> VReg {
        let result = self.temporary(class);
        self.finish(Some(Operand::new(result, Role::Def)), draft);
        result
    }

    /// Emits an instruction of one input, which may be in memory.
    fn convert(&mut self, class: Class, kind: Kind, size: Size, input: Input) -> VReg {
        self.compute(class, Draft::new(kind, size).input_or_memory(input, Role::Use))
    }

    /// `value` in a register, or in memory if it is a load of `size` that can be folded.
    fn reg_or_memory(&mut self, value: Value, size: Size) -> Input {
        match self.foldable_load(value).filter(|_| self.ir.ty(value).bits() == size.bits()) {
            Some(pointer) => Input::Memory(self.address(pointer)),
            None => Input::Reg(self.reg(value)),
        }
    }

    /// As [`Self::reg_or_memory`], or an integer constant, read as signed.
    fn input(&mut self, value: Value, size: Size) -> Input {
        match self.ir.as_int(value) {
            Some(number) => Input::Imm(number),
            None => self.reg_or_memory(value, size),
        }
    }

    /// The operands of `inst`, exchanged if it commutes and the first would fold better.
    fn ordered_operands(&self, inst: Value) -> (Value, Value) {
        let (opcode, a, b) = (self.ir.opcode(inst), self.ir.arg(inst, 0), self.ir.arg(inst, 1));
        let exchange = opcode.swapped() == Some(opcode) && self.folds_better(a, b);
        if exchange { (b, a) } else { (a, b) }
    }

    fn folds_better(&self, a: Value, b: Value) -> bool {
        let rank = |value| match self.ir.opcode(value) {
            Opcode::Const if self.ir.ty(value).is_float() => 1,
            Opcode::Const => 3,
            _ => 2 * u8::from(self.foldable_load(value).is_some()),
        };
        rank(a) > rank(b)
    }

    pub(crate) fn select(&mut self, inst: Value) -> Result<Option<VReg>, Error> {
        use Opcode::*;
        let ir = self.ir;
        let opcode = ir.opcode(inst);
        if opcode.is_pure() || matches!(opcode, Load | Store) {
            let types = [ir.ty(inst), ir.ty(ir.arg(inst, usize::from(opcode == Store)))];
            if types.contains(&Type::F80) {
                return self.x87(inst);
            } else if types[1].is_vector() || types[0].is_vector() {
                return Ok(self.vector(inst));
            }
        }
        Ok(Some(match opcode {
            Add => self.add(inst),
            Sub | Mul | And | Or | Xor => self.arithmetic(inst),
            Umulh | Smulh => self.multiply_high(inst),
            Udiv | Sdiv | Urem | Srem => self.divide(inst),
            Shl | Lshr | Ashr => self.shift(inst),
            Rotl | Rotr => self.rotate(inst),
            Smin | Smax | Umin | Umax => self.extremum(inst),
            Abs => self.absolute(inst),
            Clz | Ctz | Popcnt => self.count_bits(inst),
            Bswap => self.swap_bytes(inst),
            Eq | Ne | Slt | Sle | Sgt | Sge | Ult | Ule | Ugt | Uge | Foeq | Fone | Folt | Fole
            | Fogt | Foge | Ford | Fueq | Fune | Fult | Fule | Fugt | Fuge | Funo => {
                self.truth(inst)
            }
            Fadd | Fsub | Fmul | Fdiv | Sqrt | Fneg | Fabs => self.float_arithmetic(inst),
            Fptrunc | Fpext | Fptosi | Fptoui | Sitofp | Uitofp | Bitcast => self.float_cast(inst),
            Trunc | Ptrtoint | Inttoptr | Freeze => self.reg(ir.arg(inst, 0)),
            Zext | Sext => {
                self.extend_folding(ir.arg(inst, 0), opcode == Sext, Size::holding(ir.ty(inst)))
            }
            Select => self.choice(inst),
            Ptradd => self.pointer_sum(inst),
            Load => self.load(inst),
            AtomicAdd | AtomicSwap | AtomicCas => self.atomic(inst),
            Alloca => self.allocate(inst),
            StackSave => self.copy_of(RSP),
            FrameAddress => self.copy_of(RBP),
            _ => {
                match opcode {
                    Store => self.store(inst),
                    Call => self.call(inst, Kind::Call)?,
                    Memcpy | Memmove | Memset => self.block_operation(inst),
                    StackRestore => self.restore_stack(inst),
                    VaStart => self.start_variadic(inst),
                    Fence => self.barrier(Kind::Fence),
                    LightFence | Barrier => self.barrier(Kind::Barrier),
                    Trap => self.barrier(Kind::Trap),
                    _ => unreachable!("`{}` is selected elsewhere", opcode.name()),
                }
                return Ok(None);
            }
        }))
    }

    pub(crate) fn trap(&mut self) {
        self.finish(None, &Draft::new(Kind::Trap, Size::Quad));
    }
}
