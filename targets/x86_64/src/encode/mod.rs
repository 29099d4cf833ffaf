//! Turns allocated steps into instructions.
//!
//! This is where a three-address operation becomes a copy and a two-address one, or a `lea`, and where
//! a comparison is left out because the flags already hold its answer.

mod assembler;
mod float;
mod frame;
mod operands;
mod system;
mod vector;
mod vex;

use cranelift_assembler_x64::inst;
use sinopia_codegen::buffer::{BranchEncoding, Label};
use sinopia_codegen::frame::Frame;
use sinopia_codegen::mir::{Allocation, Function, Move, Operand, Place, Step};
use sinopia_codegen::registers::Class;
use sinopia_codegen::{Emission, Relocation, RelocationKind};

use self::assembler::{Arg, Assembler, TRAP, put};
use self::operands::{number, sum};
use crate::X86_64;
use crate::op::{Alu, Atomic, Cond, Form, Kind, Op, Probe, Size, Test, X87};
use crate::registers::{RSP, is_xmm};

const SHORT_JUMP: u32 = 2;

impl BranchEncoding for X86_64 {
    const ALWAYS: u32 = u32::MAX;

    fn branch_size(condition: u32, distance: i64) -> u32 {
        match i8::try_from(distance - i64::from(SHORT_JUMP)) {
            Ok(_) => SHORT_JUMP,
            Err(_) if condition == Self::ALWAYS => 5,
            Err(_) => 6,
        }
    }

    fn encode_branch(condition: u32, distance: i64, size: u32, text: &mut Vec<u8>) {
        assembler::jump(condition, size == SHORT_JUMP, (distance - i64::from(size)) as i32, text);
    }

    fn encode_padding(size: u32, text: &mut Vec<u8>) {
        assembler::padding(size, text);
    }
}

/// What the flags are known to say.
#[derive(Clone, Copy, PartialEq)]
enum Flags {
    Unknown,
    /// The zero and sign flags describe this register.
    Result(Size, u8),
    /// All flags are as this instruction would set them. Its inputs are not in memory.
    Probed(Probe, Size, Arg, Arg),
}

pub(crate) struct Encoder<'a> {
    asm: Assembler<'a>,
    func: &'a Function,
    ops: &'a [Op],
    allocation: &'a Allocation,
    frame: &'a Frame,
    framed: &'a mut bool,
    block: usize,
    next: Option<Label>,
    flags: Flags,
}

impl<'a> Encoder<'a> {
    pub(crate) fn new(cx: &'a mut Emission<X86_64>) -> Self {
        let Emission { func, ops, allocation, frame, block, next, .. } = *cx;
        let (asm, framed) = (Assembler::new(cx.code, cx.target.v3), &mut cx.framed);
        Encoder { asm, func, ops, allocation, frame, framed, block, next, flags: Flags::Unknown }
    }

    pub(crate) fn block(&mut self) {
        for &step in self.allocation.steps_of(self.block) {
            self.asm.code.start_step();
            match step {
                Step::Move(copy) => self.transfer(copy),
                Step::Inst(inst) => {
                    let op = &self.ops[self.func.insts[inst as usize].op as usize];
                    self.operation(op, self.func.operands_of(inst as usize));
                }
            }
        }
    }

    /// Notes that a register of this number is written by an instruction that keeps the flags.
    fn overwrite(&mut self, reg: u8) {
        let is_stale = match self.flags {
            Flags::Result(_, result) => result == reg,
            Flags::Probed(_, _, a, b) => a.reads(reg) || b.reads(reg),
            Flags::Unknown => false,
        };
        if is_stale {
            self.flags = Flags::Unknown;
        }
    }

    fn transfer(&mut self, copy: Move) {
        let size = match self.func.values[copy.value].bytes {
            32 => Size::Pair,
            16 => Size::Octa,
            _ => Size::Quad,
        };
        match (copy.from, copy.to) {
            (Place::Constant(value), Place::Reg(to)) => {
                let recipe = &self.ops[self.func.values[value].recipe as usize];
                let [input, _] = self.inputs(recipe, &mut [].iter());
                self.compute(recipe, number(to), input, input, &[]);
            }
            (from, Place::Reg(to)) => {
                let from = self.place(from);
                self.overwrite(number(to));
                if is_xmm(to) {
                    self.asm.float_load(size, number(to), from)
                } else {
                    self.asm.load(size, number(to), from)
                }
            }
            (Place::Reg(from), to) => {
                let to = self.place(to);
                if is_xmm(from) {
                    self.asm.float_store(size, to, number(from));
                } else {
                    self.asm.store(size, to, Arg::Reg(number(from)));
                }
            }
            _ => unreachable!("one side of a move is a register"),
        }
    }

    fn operation(&mut self, op: &Op, operands: &[Operand]) {
        let result = operands.first().filter(|first| first.is_def());
        let mut rest = operands[usize::from(result.is_some())..].iter();
        let [a, b] = self.inputs(op, &mut rest);
        if matches!(op.kind, Kind::Call | Kind::TailCall | Kind::Return)
            && self.func.widest_bytes(Class::Float) > 16
        {
            self.asm.clear_high_halves();
        }
        match op.kind {
            Kind::Entry | Kind::Barrier => {}
            Kind::VariadicEntry(named) => self.save_arguments(named),
            Kind::Fence => inst::mfence_zo::new().encode(&mut self.asm),
            Kind::RestoreStack => self.asm.load(Size::Quad, RSP.0, a),
            Kind::X87(operation) if operation != X87::ToXmm => self.asm.x87(operation, op.size, a),
            Kind::Store => self.asm.store(op.size, a, b),
            Kind::FloatStore => self.asm.float_store(op.size, a, b.reg()),
            Kind::Update(alu) => {
                self.flags = Flags::Unknown;
                self.asm.alu(alu, op.size, a, b);
            }
            Kind::Call => self.call(op, a),
            Kind::TailCall => {
                self.epilogue();
                self.call(op, a);
            }
            Kind::Branch(test) => {
                self.probe(test, a, b);
                self.branch(test.cond);
            }
            Kind::JumpIndirect => put!(&mut self.asm, jmpq_m(a.gpr())),
            Kind::Return => {
                self.epilogue();
                inst::retq_zo::new().encode(&mut self.asm);
            }
            Kind::Trap => inst::ud2_zo::new(TRAP).encode(&mut self.asm),
            _ => self.compute(op, number(operands[0].reg), a, b, rest.as_slice()),
        }
    }

    fn call(&mut self, op: &Op, callee: Arg) {
        self.flags = Flags::Unknown;
        match op.memory.base.referent().filter(|_| op.forms[0] == Form::Absent) {
            Some(referent) => {
                let kind = RelocationKind::Call;
                self.asm.code.relocate(Relocation { offset: 1, kind, referent, addend: -4 });
                if op.kind == Kind::TailCall {
                    inst::jmp_d32::new(0).encode(&mut self.asm);
                } else {
                    inst::callq_d::new(0).encode(&mut self.asm);
                }
            }
            None if op.kind == Kind::TailCall => put!(&mut self.asm, jmpq_m(callee.gpr())),
            None => put!(&mut self.asm, callq_m(callee.gpr())),
        }
    }

    /// Gets one input of a two-address instruction into `to`, and returns the other.
    fn two_address(&mut self, op: &Op, to: u8, a: Arg, b: Arg, commutes: bool) -> Arg {
        let exchange = commutes && (b == Arg::Reg(to) || matches!(a, Arg::Memory(_)));
        let (a, b) = if exchange { (b, a) } else { (a, b) };
        match op.kind {
            _ if a == Arg::Reg(to) => {}
            Kind::Float(_) | Kind::Packed(..) => self.asm.float_load(op.size, to, a),
            _ => self.asm.load(op.size.max(Size::Long), to, a),
        }
        b
    }

    /// Whether a sum by `lea` would save a copy, or keep flags that the block's branch can use.
    fn prefers_lea(&self, to: u8, a: Arg, b: Arg) -> bool {
        let is_tested = |reg: u8| {
            let Some(&Step::Inst(last)) = self.allocation.steps_of(self.block).last() else {
                return false;
            };
            let op = &self.ops[self.func.insts[last as usize].op as usize];
            matches!(op.kind, Kind::Branch(_))
                && (op.forms, op.imm) == ([Form::Reg, Form::Imm], 0)
                && self.func.operands_of(last as usize)[0].reg.0 == reg
        };
        !(a.reads(to) || b.reads(to))
            || matches!(self.flags, Flags::Result(_, reg) if reg != to && is_tested(reg))
    }

    fn compute(&mut self, op: &Op, to: u8, a: Arg, b: Arg, further: &[Operand]) {
        let size = op.size;
        let flags = match op.kind {
            Kind::Move => {
                self.asm.load(size, to, a);
                (a == Arg::Imm(0)).then_some(Flags::Unknown)
            }
            Kind::SignExtend(from) => {
                self.asm.sign_extend(from, size, to, a);
                None
            }
            Kind::LoadAddress => {
                self.asm.load_address(size, to, a.address());
                None
            }
            Kind::Alu(alu) => {
                match sum(a, b).filter(|_| alu == Alu::Add && self.prefers_lea(to, a, b)) {
                    Some(address) => {
                        self.asm.load_address(size, to, address);
                        None
                    }
                    None => {
                        let b = self.two_address(op, to, a, b, alu != Alu::Sub);
                        self.asm.alu(alu, size, Arg::Reg(to), b);
                        Some(Flags::Result(size, to))
                    }
                }
            }
            Kind::Negate => {
                self.two_address(op, to, a, b, false);
                put!(&mut self.asm, size => negl_m | negq_m(to));
                Some(Flags::Result(size, to))
            }
            Kind::Set(test) => {
                self.set(test, to, a, b);
                None
            }
            Kind::Choose(test) => {
                self.probe(test, a, b);
                self.choose(test.cond, size, to, further);
                None
            }
            Kind::Packed(packed, lane) => {
                self.packed(op, packed, lane, to, [a, b]);
                None
            }
            Kind::FloatMove
            | Kind::X87(_)
            | Kind::Float(_)
            | Kind::SquareRoot
            | Kind::Reprecise
            | Kind::IntToFloat(_)
            | Kind::FloatToInt(_)
            | Kind::BitsToFloat
            | Kind::FloatToBits => {
                self.compute_float(op, to, a, b);
                None
            }
            _ => {
                self.compute_integer(op, to, a, b);
                Some(Flags::Unknown)
            }
        };
        match flags {
            Some(flags) => self.flags = flags,
            None => self.overwrite(to),
        }
    }

    fn compute_integer(&mut self, op: &Op, to: u8, a: Arg, b: Arg) {
        let (size, rax, rdx) = (op.size, 0, 2);
        let b = match op.kind {
            Kind::Multiply if op.forms[1] != Form::Imm => self.two_address(op, to, a, b, true),
            Kind::Shift(_)
            | Kind::Not
            | Kind::SwapBytes
            | Kind::Atomic(Atomic::Add | Atomic::Swap) => self.two_address(op, to, a, b, false),
            _ => b,
        };
        let asm = &mut self.asm;
        match op.kind {
            Kind::Multiply => asm.multiply(size, to, a, b),
            Kind::MultiplyHigh { signed: true } => put!(asm, imulq_m(rax, rdx, a.gpr())),
            Kind::MultiplyHigh { signed: false } => put!(asm, mulq_m(rax, rdx, a.gpr())),
            Kind::Divide { signed } => asm.divide(signed, size, a),
            Kind::Shift(shift) => asm.shift(shift, size, to, b),
            Kind::ShiftAny(shift) => asm.shift_any(shift, size, to, a, b.reg()),
            Kind::Not => put!(asm, size => notl_m | notq_m(to)),
            Kind::SwapBytes => put!(asm, size => bswapl_o | bswapq_o(to)),
            Kind::Count(count) => asm.count(count, size, to, a),
            Kind::Scan { highest } => {
                if highest {
                    put!(asm, size => bsrl_rm | bsrq_rm(to, a.gpr()));
                } else {
                    put!(asm, size => bsfl_rm | bsfq_rm(to, a.gpr()));
                }
                asm.move_if(Cond::EQUAL, Size::Long, to, b.reg());
            }
            Kind::Atomic(atomic @ Atomic::CompareAndSwap) => {
                asm.atomic(atomic, size, b.address(), a.reg())
            }
            Kind::Atomic(atomic) => asm.atomic(atomic, size, b.address(), to),
            Kind::ThreadAddress => asm.thread_address(to, a),
            Kind::CopyOf(pointer) => asm.load(size, to, Arg::Reg(pointer.0)),
            Kind::Allocate => {
                self.two_address(op, to, a, b, false);
                self.allocate(to);
            }
            other => unreachable!("{other:?} computes no integer"),
        }
    }

    fn is_known(&self, test: Test, a: Arg, b: Arg) -> bool {
        let Test { probe, size, cond } = test;
        let reads_result = matches!(Cond(cond.0 & !1), Cond::EQUAL | Cond::SIGN);
        match (self.flags, a) {
            (Flags::Result(known, result), Arg::Reg(reg)) => {
                (probe, size, reg, b) == (Probe::Compare, known, result, Arg::Imm(0))
                    && reads_result
            }
            _ => self.flags == Flags::Probed(probe, size, a, b),
        }
    }

    fn probe(&mut self, test: Test, a: Arg, b: Arg) {
        if !self.is_known(test, a, b) {
            self.asm.probe(test.probe, test.size, a, b);
            let in_memory = matches!(a, Arg::Memory(_)) || matches!(b, Arg::Memory(_));
            let has_popped = matches!(test.probe, Probe::X87 { .. });
            self.flags = if in_memory || has_popped {
                Flags::Unknown
            } else {
                Flags::Probed(test.probe, test.size, a, b)
            };
        }
    }

    /// `setcc` writes one byte, so the rest is cleared before it if possible, and else after.
    fn set(&mut self, test: Test, to: u8, a: Arg, b: Arg) {
        let clears_first = !a.reads(to) && !b.reads(to) && !self.is_known(test, a, b);
        if clears_first {
            self.asm.load(Size::Long, to, Arg::Imm(0));
            self.flags = Flags::Unknown;
        }
        self.probe(test, a, b);
        self.asm.set(test.cond, to);
        if !clears_first {
            self.asm.load(Size::Byte, to, Arg::Reg(to));
        }
    }

    fn choose(&mut self, cond: Cond, size: Size, to: u8, sides: &[Operand]) {
        let (yes, no) = (number(sides[0].reg), number(sides[1].reg));
        let (cond, yes, no) =
            if to == yes && to != no { (cond.inverse(), no, yes) } else { (cond, yes, no) };
        if is_xmm(sides[0].reg) {
            if to != no {
                self.asm.float_load(size, to, Arg::Reg(no));
            }
            let done = self.asm.code.new_label();
            self.jump_if(cond.inverse(), done);
            self.asm.float_load(size, to, Arg::Reg(yes));
            return self.asm.code.bind(done);
        }
        if to != no {
            self.asm.load(size, to, Arg::Reg(no));
        }
        if cond == Cond::UNEQUAL_OR_UNORDERED {
            self.asm.move_if(Cond::UNEQUAL, size, to, yes);
            self.asm.move_if(Cond::PARITY, size, to, yes);
        } else {
            self.asm.move_if(cond, size, to, yes);
        }
    }

    fn jump_if(&mut self, cond: Cond, to: Label) {
        let code = &mut *self.asm.code;
        match cond {
            Cond::UNEQUAL_OR_UNORDERED => {
                code.branch(Cond::UNEQUAL.0.into(), to);
                code.branch(Cond::PARITY.0.into(), to);
            }
            Cond::EQUAL_AND_ORDERED => {
                let unordered = code.new_label();
                code.branch(Cond::PARITY.0.into(), unordered);
                code.branch(Cond::EQUAL.0.into(), to);
                code.bind(unordered);
            }
            _ => code.branch(cond.0.into(), to),
        }
    }

    fn branch(&mut self, cond: Cond) {
        let (inverted, taken, otherwise) =
            sinopia_codegen::branch_plan(self.func, self.block, self.next);
        self.jump_if(if inverted { cond.inverse() } else { cond }, taken);
        if let Some(otherwise) = otherwise {
            self.asm.code.branch(X86_64::ALWAYS, otherwise);
        }
    }
}
