//! Instruction selection.
//!
//! An `i32` is computed with the word instructions, and every other integer with 64-bit ones. The
//! bits above a value's width are arbitrary, except as [`extension`] states.

mod atomic;
mod bits;
mod call;
mod condition;
mod constant;
mod extension;
mod float;
mod integer;
mod memory;

use std::ops::{Deref, DerefMut};

use sinopia_codegen::Error;
use sinopia_codegen::Source::{self, Imm, Reg};
use sinopia_codegen::cpu::Timing;
use sinopia_codegen::lower::Lower;
use sinopia_codegen::mir::{Effects, Inst, Operand, Role, VReg};
use sinopia_codegen::registers::Class;
use sinopia_ir::{Opcode, Value};
use smallvec::SmallVec;

pub(crate) use self::condition::Condition;
pub(crate) use self::memory::Address;
use crate::Riscv64;
use crate::isa::Mnemonic;
use crate::op::{Kind, Op};

pub(crate) struct Selector<'a, 'f>(pub(crate) &'a mut Lower<'f, Riscv64>);

impl<'f> Deref for Selector<'_, 'f> {
    type Target = Lower<'f, Riscv64>;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl DerefMut for Selector<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0
    }
}

/// How `kind` reads its input of this index. Sharing a register with the result allows a two-byte
/// form, or saves a copy.
fn role(kind: Kind, index: usize) -> Role {
    use Mnemonic::*;
    match (kind, index) {
        (Kind::Plain(Addi | Addiw | Slli | Srli | Srai | Andi | Sub | Subw), 0) => Role::Tied,
        (Kind::Plain(mnemonic), _) if mnemonic.commutes() => Role::Tied,
        (Kind::Choose(_), 2..) => Role::Tied,
        (Kind::Choose(_), _) => Role::Late,
        _ => Role::Use,
    }
}

impl Selector<'_, '_> {
    /// Emits `op` on `inputs`. A number that it cannot hold is put in a register.
    fn operation(&mut self, mut op: Op, result: Option<Operand>, inputs: &[Source]) -> &mut Inst {
        let mut operands: SmallVec<[Operand; 5]> = result.into_iter().collect();
        for (index, &input) in inputs.iter().enumerate() {
            let is_arm = index >= 2 && matches!(op.kind, Kind::Choose(_));
            let reg = match input {
                Imm(0) => continue,
                Imm(number @ -2048..2048) if is_arm => {
                    op.numbers[index] = Some(number as i16);
                    continue;
                }
                Imm(number) => self.integer(number),
                Reg(reg) => reg,
            };
            op.numbers[index] = None;
            operands.push(Operand::new(reg, role(op.kind, index)));
        }
        let inst = self.emit(op, operands);
        inst.timing = match op.kind {
            Kind::Plain(mnemonic) | Kind::Access(mnemonic) => mnemonic.timing(),
            _ => Timing::Branch,
        };
        inst
    }

    /// Emits `op` with a new result.
    fn compute(&mut self, op: Op, class: Class, inputs: &[Source], effects: Effects) -> VReg {
        let result = self.temporary(class);
        self.operation(op, Some(Operand::new(result, Role::Def)), inputs).effects = effects;
        result
    }

    fn instruction(&mut self, mnemonic: Mnemonic, inputs: &[Source]) -> VReg {
        let class = if mnemonic.gives_float() { Class::Float } else { Class::Int };
        self.compute(Op::new(Kind::Plain(mnemonic), 0), class, inputs, Effects::empty())
    }

    fn with_immediate(&mut self, mnemonic: Mnemonic, a: Source, immediate: i64) -> VReg {
        self.compute(Op::new(Kind::Plain(mnemonic), immediate), Class::Int, &[a], Effects::empty())
    }

    /// Emits an instruction that nothing may pass.
    pub(crate) fn barrier(&mut self, kind: Kind) {
        self.operation(Op::new(kind, 0), None, &[]).effects = Effects::BARRIER;
    }

    fn on_stack_pointer(&mut self, kind: Kind, inputs: &[Source]) -> VReg {
        self.use_dynamic_frame();
        self.compute(Op::new(kind, 0), Class::Int, inputs, Effects::BARRIER | Effects::FRAME)
    }

    /// `value`, as a number if it is an integer constant.
    fn source(&mut self, value: Value) -> Source {
        self.number(value).map_or_else(|| Reg(self.reg(value)), Imm)
    }

    pub(crate) fn select(&mut self, inst: Value) -> Result<Option<VReg>, Error> {
        use Opcode::*;
        let ir = self.ir;
        let opcode = ir.opcode(inst);
        let result = match opcode {
            Add | Sub | Mul | And | Or | Xor => self.arithmetic(inst),
            Ptradd => self.pointer_sum(inst),
            Umulh | Smulh => self.multiply_high(inst),
            Udiv | Sdiv | Urem | Srem => self.divide(inst),
            Shl | Lshr | Ashr => self.shift(inst),
            Rotl | Rotr => self.rotate(inst),
            Smin | Smax | Umin | Umax => self.extremum(inst),
            Abs => self.absolute(inst),
            Clz | Ctz | Popcnt => self.count_bits(inst),
            Bswap => self.swap_bytes(inst),
            Fadd | Fsub | Fmul | Fdiv | Sqrt | Fneg | Fabs => self.float_arithmetic(inst),
            Bitcast if self.foldable_load(ir.arg(inst, 0)).is_some() => {
                self.load(ir.arg(inst, 0), ir.ty(inst))
            }
            Fptrunc | Fpext | Fptosi | Fptoui | Sitofp | Uitofp | Bitcast => self.float_cast(inst),
            Trunc | Ptrtoint | Inttoptr | Freeze => self.reg(ir.arg(inst, 0)),
            Zext | Sext => self.extend(ir.arg(inst, 0), self.extends_sign(inst)),
            Select => self.choice(inst),
            Load => self.load(inst, ir.ty(inst)),
            AtomicAdd | AtomicSwap | AtomicCas => self.atomic(inst),
            Alloca => {
                let bytes = self.reg(ir.arg(inst, 0));
                let bytes = self.by(Add, bytes, 15);
                let bytes = Reg(self.by(And, bytes, -16));
                self.on_stack_pointer(Kind::Allocate, &[bytes])
            }
            FrameAddress => self.on_stack_pointer(Kind::FrameAddress, &[]),
            StackSave => self.on_stack_pointer(Kind::SaveStack, &[]),
            _ if opcode.inverse().is_some() => self.truth(inst),
            _ => return self.select_effect(inst).map(|()| None),
        };
        Ok(Some(self.settle(inst, result)))
    }

    fn select_effect(&mut self, inst: Value) -> Result<(), Error> {
        match self.ir.opcode(inst) {
            Opcode::Store => self.store(inst),
            Opcode::Call => self.call(inst, false)?,
            Opcode::Memcpy | Opcode::Memmove | Opcode::Memset => self.block_operation(inst),
            Opcode::Fence => self.barrier(Kind::Plain(Mnemonic::Fence)),
            Opcode::LightFence => self.barrier(Kind::Plain(Mnemonic::FenceTso)),
            Opcode::Barrier => self.barrier(Kind::Marker),
            Opcode::StackRestore => {
                let mark = self.source(self.ir.arg(inst, 0));
                self.on_stack_pointer(Kind::RestoreStack, &[mark]);
            }
            Opcode::VaStart => self.start_variadic(inst),
            Opcode::Trap => self.barrier(Kind::Plain(Mnemonic::Unimp)),
            other => return Err(Error::Unsupported(format!("the instruction `{}`", other.name()))),
        }
        Ok(())
    }
}
