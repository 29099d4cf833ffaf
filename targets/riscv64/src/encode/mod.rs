//! Turns allocated steps into instructions.

mod branch;
mod frame;
mod integer;

use sinopia_codegen::buffer::{BranchEncoding, Label};
use sinopia_codegen::mir::{Move, Operand, Place, Step};
use sinopia_codegen::{Emission, Referent, Relocation, RelocationKind, branch_plan};
use sinopia_ir::Opcode;

pub(crate) use self::integer::integer_steps;
use crate::Riscv64;
use crate::isa::Mnemonic::{self, *};
use crate::isa::immediate::split;
use crate::isa::{FP, Instruction, RA, SCRATCH, SP, TP, ZERO};
use crate::op::{Base, Kind, Op};
use crate::registers::{TAIL_CALLEE, is_float, number};

pub(crate) struct Encoder<'a, 'f>(pub(crate) &'a mut Emission<'f, Riscv64>);

impl Encoder<'_, '_> {
    fn put(&mut self, mnemonic: Mnemonic, registers: [u8; 3], immediate: i64) {
        mnemonic.of(registers, immediate).encode(&mut self.0.code.bytes);
    }

    /// Appends an instruction whose immediate the linker fills in.
    fn put_relocated(
        &mut self,
        inst: Instruction,
        kind: RelocationKind,
        to: Referent,
        addend: i64,
    ) {
        self.0.code.relocate(Relocation { offset: 0, kind, referent: to, addend });
        inst.encode_wide(&mut self.0.code.bytes);
    }

    fn branch(&mut self, branch: Mnemonic, a: u8, b: u8, to: Label) {
        self.0.code.branch(branch::condition(branch, a, b), to);
    }

    fn integer(&mut self, to: u8, number: i64) {
        let mut from = ZERO;
        for (mnemonic, operand) in integer_steps(number) {
            self.put(mnemonic, [to, std::mem::replace(&mut from, to), ZERO], operand);
        }
    }

    fn copy(&mut self, to: u8, from: u8, float: bool) {
        match () {
            () if to == from => {}
            () if float => self.put(FsgnjD, [to, from, from], 0),
            () => self.put(Add, [to, ZERO, from], 0),
        }
    }

    fn add(&mut self, to: u8, from: u8, number: i64) {
        match split(number) {
            (0, 0) if from != ZERO => self.copy(to, from, false),
            (0, _) => self.put(Addi, [to, from, ZERO], number),
            _ => {
                let term = if to == from { SCRATCH } else { to };
                self.integer(term, number);
                self.put(Add, [to, to, if to == from { term } else { from }], 0);
            }
        }
    }

    /// A load to `to`, a store of `data` or an `addi`, at any offset from `base`.
    fn access(&mut self, mnemonic: Mnemonic, [to, mut base, data]: [u8; 3], offset: i64) {
        if mnemonic == Addi {
            return self.add(to, base, offset);
        }
        let (high, low) = split(offset);
        if high != 0 {
            self.put(Lui, [SCRATCH, ZERO, ZERO], high);
            self.put(Add, [SCRATCH, SCRATCH, base], 0);
            base = SCRATCH;
        }
        self.put(mnemonic, [to, base, data], low);
    }

    fn access_at(&mut self, mnemonic: Mnemonic, op: &Op, [to, reg, data]: [u8; 3]) {
        let (kind, referent) = match op.base {
            Base::Near(referent) => (RelocationKind::High, referent),
            Base::Got(symbol) => (RelocationKind::Got, Referent::Symbol(symbol)),
            Base::Thread(symbol) => (RelocationKind::ThreadOffset, Referent::Symbol(symbol)),
            base => {
                let (base, start) = match base {
                    Base::Slot(slot) => self.in_frame(self.0.frame.slots[slot]),
                    Base::Incoming => self.caller_frame(),
                    Base::Outgoing => (SP, 0),
                    _ => (reg, 0),
                };
                return self.access(mnemonic, [to, base, data], start + op.immediate);
            }
        };
        let stores = matches!(mnemonic, Sb | Sh | Sw | Sd | Fsw | Fsd);
        let page = if stores || mnemonic.gives_float() { SCRATCH } else { to };
        self.put_relocated(Auipc.of([page, ZERO, ZERO], 0), kind, referent, op.immediate);
        let low = if stores { RelocationKind::LowStore } else { RelocationKind::Low };
        self.put_relocated(mnemonic.of([to, page, data], 0), low, Referent::Text, 0);
        if kind == RelocationKind::ThreadOffset {
            self.put(Add, [to, to, TP], 0);
        }
    }

    pub(crate) fn block(&mut self) {
        let Emission { func, ops, allocation, block, .. } = *self.0;
        for &step in allocation.steps_of(block) {
            self.0.code.start_step();
            match step {
                Step::Move(copy) => self.transfer(copy),
                Step::Inst(inst) => {
                    let op = &ops[func.insts[inst as usize].op as usize];
                    let operands = func.operands_of(inst as usize);
                    let result = operands.first().filter(|first| first.is_def());
                    let inputs = &operands[usize::from(result.is_some())..];
                    let float = result.is_some_and(|result| is_float(result.reg));
                    self.operation(op, result.map_or(ZERO, |r| number(r.reg)), float, inputs);
                }
            }
        }
    }

    fn transfer(&mut self, copy: Move) {
        let Emission { func, ops, frame, .. } = *self.0;
        match (copy.from, copy.to) {
            (Place::Constant(value), Place::Reg(to)) => {
                let recipe = &ops[func.values[value].recipe as usize];
                self.operation(recipe, number(to), is_float(to), &[]);
            }
            (Place::Reg(from), Place::Reg(to)) => self.copy(number(to), number(from), is_float(to)),
            (Place::Slot(slot), Place::Reg(to)) => {
                let load = if is_float(to) { Fld } else { Ld };
                let (base, offset) = self.in_frame(frame.spills[slot as usize]);
                self.access(load, [number(to), base, ZERO], offset);
            }
            (Place::Reg(from), Place::Slot(slot)) => {
                let store = if is_float(from) { Fsd } else { Sd };
                let (base, offset) = self.in_frame(frame.spills[slot as usize]);
                self.access(store, [ZERO, base, number(from)], offset);
            }
            _ => unreachable!("one side of a move is a register"),
        }
    }

    fn operation(&mut self, op: &Op, to: u8, float: bool, operands: &[Operand]) {
        let mut registers = operands.iter().map(|operand| number(operand.reg));
        let inputs = op.numbers.map(|number| match number {
            Some(_) => ZERO,
            None => registers.next().expect("an input has an operand"),
        });
        let [a, b, ..] = inputs;
        match op.kind {
            Kind::Marker => {}
            Kind::Plain(Addi) => self.add(to, a, op.immediate),
            Kind::Plain(mnemonic) if b == to && mnemonic.commutes() => {
                self.put(mnemonic, [to, b, a], 0)
            }
            Kind::Plain(mnemonic) => self.put(mnemonic, [to, a, b], op.immediate),
            Kind::Access(mnemonic) => self.access_at(mnemonic, op, [to, a, b]),
            Kind::Integer => self.integer(to, op.immediate),
            Kind::FloatBits(mnemonic) if op.immediate == 0 => {
                self.put(mnemonic, [to, ZERO, ZERO], 0)
            }
            Kind::FloatBits(mnemonic) => {
                self.integer(SCRATCH, op.immediate);
                self.put(mnemonic, [to, SCRATCH, ZERO], 0);
            }
            Kind::Choose(branch) => self.choose(branch, op, to, float, inputs),
            Kind::Branch(branch) => {
                let (inverted, taken, otherwise) =
                    branch_plan(self.0.func, self.0.block, self.0.next);
                self.branch(if inverted { branch.inverse() } else { branch }, a, b, taken);
                if let Some(otherwise) = otherwise {
                    self.0.code.branch(Riscv64::ALWAYS, otherwise);
                }
            }
            Kind::Atomic { opcode, double } => self.atomic(opcode, double, to, inputs),
            Kind::Allocate => self.allocate(to, a),
            Kind::FrameAddress => self.add(to, FP, 0),
            Kind::SaveStack => self.add(to, SP, 0),
            Kind::RestoreStack => self.add(SP, a, 0),
            Kind::Call { is_short, is_last } => self.call(op.base, a, is_short, is_last),
            Kind::Return => self.ret(),
        }
    }

    fn call(&mut self, base: Base, address: u8, is_short: bool, is_last: bool) {
        if is_last {
            self.epilogue();
        }
        let (link, page) = if is_last { (ZERO, number(TAIL_CALLEE)) } else { (RA, RA) };
        match base {
            Base::Near(callee) if is_short => self.put_relocated(
                Jal.of([link, ZERO, ZERO], 0),
                RelocationKind::ShortCall,
                callee,
                0,
            ),
            Base::Near(callee) => {
                self.put_relocated(
                    Auipc.of([page, ZERO, ZERO], 0),
                    RelocationKind::Call,
                    callee,
                    0,
                );
                Jalr.of([link, page, ZERO], 0).encode_wide(&mut self.0.code.bytes);
            }
            _ => self.put(Jalr, [link, address, ZERO], 0),
        }
    }

    /// A branch over one instruction, which the U74 runs as a conditional move.
    fn choose(&mut self, branch: Mnemonic, op: &Op, to: u8, float: bool, inputs: [u8; 4]) {
        let is_in_place = |arm: usize| op.numbers[arm].is_none() && inputs[arm] == to;
        let (branch, first, second) =
            if is_in_place(2) { (branch, 2, 3) } else { (branch.inverse(), 3, 2) };
        let take = |this: &mut Self, arm: usize| match op.numbers[arm] {
            Some(number) => this.integer(to, number.into()),
            None => this.copy(to, inputs[arm], float),
        };
        let done = self.0.code.new_label();
        take(self, first);
        self.branch(branch, inputs[0], inputs[1], done);
        take(self, second);
        self.0.code.bind(done);
    }

    fn atomic(&mut self, opcode: Opcode, double: bool, old: u8, inputs: [u8; 4]) {
        let [address, mut new, expected, mask] = inputs;
        let (load, store) = if double { (LrD, ScD) } else { (LrW, ScW) };
        let (again, done) = (self.0.code.new_label(), self.0.code.new_label());
        self.0.code.bind(again);
        self.put(load, [old, address, ZERO], 0);
        if opcode == Opcode::AtomicAdd {
            self.put(Add, [SCRATCH, old, std::mem::replace(&mut new, SCRATCH)], 0);
        } else if opcode == Opcode::AtomicCas && mask == ZERO {
            self.branch(Bne, old, expected, done);
        } else if opcode == Opcode::AtomicCas {
            self.put(And, [SCRATCH, old, mask], 0);
            self.branch(Bne, SCRATCH, expected, done);
        }
        if mask != ZERO {
            self.put(Xor, [SCRATCH, std::mem::replace(&mut new, SCRATCH), old], 0);
            self.put(And, [SCRATCH, SCRATCH, mask], 0);
            self.put(Xor, [SCRATCH, SCRATCH, old], 0);
        }
        self.put(store, [SCRATCH, address, new], 0);
        self.branch(Bne, SCRATCH, ZERO, again);
        self.0.code.bind(done);
    }
}
