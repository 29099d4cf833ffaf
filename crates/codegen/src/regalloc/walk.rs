//! The walk over the blocks, in dominance order, that keeps track of what each register holds.
//!
//! Its invariant: a live value that is in no register is in its spill slot, or is a constant. Until
//! slots are coloured, a value's slot is named by the value's own number.

use cranelift_entity::EntityRef;

use super::colour::Hint;
use super::interference::Interference;
use super::join::Candidate;
use super::liveness::{Interval, Point, block_end, read_point};
use super::moves::Resolver;
use super::pressure::Pressure;
use crate::mir::{Function, Move, Origin, Place, Role, Span, Step, VReg};
use crate::regions::Regions;
use crate::registers::{Reg, RegSet, RegisterFile};
use crate::table::reset;

/// A constant stays in its register if its next use is within this many points of the block's end.
const CONSTANT_REACH: Point = 24;

/// A value in a register at the boundary of a block.
#[derive(Clone, Copy)]
pub(super) struct Resident {
    pub(super) value: VReg,
    pub(super) reg: Reg,
    /// Whether the register may be the only copy.
    pub(super) dirty: bool,
}

#[derive(Clone, Copy)]
pub(super) struct ValueState {
    /// Where the value is now.
    pub(super) reg: Reg,
    /// For a web, the register that its members should have; for others, the last one they had.
    pub(super) colour: Reg,
    pub(super) hint: Hint,
    /// Whether a constraint drove it from one register to another.
    pub(super) relocated: bool,
    /// For a constant that a loop keeps in a register, the end of that loop.
    pub(super) hoisted_until: Point,
    /// How often the stores that have been placed for it will run.
    pub(super) store_frequency: f32,
}

/// What the walk leaves for the resolution of edges, and its scratch memory.
#[derive(Default)]
pub(super) struct Trail {
    pub(super) values: Vec<ValueState>,
    pub(super) steps: Vec<Step>,
    pub(super) block_steps: Vec<Span>,
    pub(super) residents: Vec<Resident>,
    /// The residents on entry to each block, unless it merely continues its predecessor.
    pub(super) entries: Vec<Span>,
    pub(super) exits: Vec<Span>,
    /// Callee-saved registers that nothing has paid for yet.
    pub(super) untouched: RegSet,
    pub(super) candidates: Vec<Candidate>,
    /// For each value, its index among the candidates, if the candidate there agrees.
    pub(super) candidate_of: Vec<u32>,
    pub(super) resolver: Resolver,
    pub(super) moves: Vec<Move>,
}

pub(super) struct Walk<'a> {
    pub(super) func: &'a mut Function,
    pub(super) file: &'a RegisterFile,
    pub(super) regions: &'a Regions,
    pub(super) graph: &'a Interference,
    pub(super) pressure: &'a Pressure,
    pub(super) trail: &'a mut Trail,
    pub(super) holder: [VReg; Reg::LIMIT],
    /// The last web that was given each register.
    pub(super) claimant: [Option<VReg>; Reg::LIMIT],
    pub(super) occupied: RegSet,
    pub(super) dirty: RegSet,
    pub(super) block: usize,
    pub(super) block_end: Point,
    pub(super) frequency: f32,
    pub(super) innermost_loop: Option<Interval>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(
        func: &'a mut Function,
        file: &'a RegisterFile,
        regions: &'a Regions,
        graph: &'a Interference,
        pressure: &'a Pressure,
        trail: &'a mut Trail,
    ) -> Self {
        let blank = ValueState {
            reg: Reg::NONE,
            colour: Reg::NONE,
            hint: Hint::NONE,
            relocated: false,
            hoisted_until: 0,
            store_frequency: 0.0,
        };
        reset(&mut trail.values, func.values.len(), blank);
        trail.candidate_of.resize(func.values.len(), 0);
        trail.steps.clear();
        trail.block_steps.clear();
        trail.residents.clear();
        trail.entries.clear();
        trail.exits.clear();
        trail.untouched = file.callee_saved;
        Walk {
            func,
            file,
            regions,
            graph,
            pressure,
            trail,
            holder: [VReg::default(); Reg::LIMIT],
            claimant: [None; Reg::LIMIT],
            occupied: RegSet::EMPTY,
            dirty: RegSet::EMPTY,
            block: 0,
            block_end: 0,
            frequency: 1.0,
            innermost_loop: None,
        }
    }

    pub(super) fn run(mut self) {
        self.find_hints();
        for block in 0..self.func.blocks.len() {
            let data = self.func.blocks[block];
            self.block = block;
            self.block_end = block_end(self.func, block);
            self.frequency = data.frequency;
            let header = self.regions.innermost(block);
            self.innermost_loop = header.map(|h| Interval::of_loop(self.func, self.regions, h));

            self.enter_block();
            let entry = if self.regions.continues(self.func, block) {
                Span::default()
            } else {
                self.snapshot()
            };
            self.trail.entries.push(entry);
            let first = self.trail.steps.len();
            for inst in data.insts.range() {
                self.allocate(inst);
            }
            self.trail.block_steps.push(Span::new(first, self.trail.steps.len()));
            let exit = self.snapshot();
            self.trail.exits.push(exit);
            for reg in self.occupied {
                self.release(reg);
            }
        }
    }

    fn snapshot(&mut self) -> Span {
        let resident = |reg: Reg| Resident {
            value: self.holder[reg.index()],
            reg,
            dirty: self.dirty.has(reg),
        };
        Span::append(&mut self.trail.residents, self.occupied.map(resident))
    }

    pub(super) fn state(&self, value: VReg) -> &ValueState {
        &self.trail.values[value.index()]
    }

    pub(super) fn state_mut(&mut self, value: VReg) -> &mut ValueState {
        &mut self.trail.values[value.index()]
    }

    pub(super) fn registers_for(&self, value: VReg) -> RegSet {
        self.file.of(self.func.values[value].class)
    }

    pub(super) fn place(&self, value: VReg) -> Place {
        place(self.func, value, self.state(value).reg)
    }

    /// Whether `value` is still wanted at `point` of the current block.
    pub(super) fn is_wanted(&self, value: VReg, point: Point) -> bool {
        if self.func.values[value].is_constant() {
            let is_near = |next| next < self.block_end + CONSTANT_REACH;
            point < self.state(value).hoisted_until
                || self.graph.liveness.next_use(value, point).is_some_and(is_near)
        } else {
            self.graph.liveness.is_live(value, point)
        }
    }

    pub(super) fn is_used_in_block(&self, value: VReg, from: Point) -> bool {
        self.graph.liveness.next_use(value, from).is_some_and(|next| next < self.block_end)
    }

    pub(super) fn assign(&mut self, value: VReg, reg: Reg, dirty: bool) {
        debug_assert!(!self.occupied.has(reg) && !self.state(value).reg.is_some());
        self.holder[reg.index()] = value;
        self.state_mut(value).reg = reg;
        self.occupied |= reg;
        self.trail.untouched -= reg;
        if dirty {
            self.dirty |= reg;
        }
    }

    pub(super) fn release(&mut self, reg: Reg) {
        let value = self.holder[reg.index()];
        self.state_mut(value).reg = Reg::NONE;
        self.occupied -= reg;
        self.dirty -= reg;
    }

    fn allocate(&mut self, inst: usize) {
        let data = self.func.insts[inst];
        let point = read_point(inst);
        if !data.clobbers.is_empty() || self.func.operands_of(inst).iter().any(|o| o.fixed) {
            self.meet_constraints(inst);
        } else {
            self.load_inputs(inst);
        }

        let (mut read, mut tied, mut late, mut results) = Default::default();
        for index in data.operands.range() {
            let operand = self.func.operands[index];
            let set: &mut RegSet = match operand.role {
                Role::Use => &mut read,
                Role::Tied => &mut tied,
                Role::Late => &mut late,
                Role::Def | Role::Early => &mut results,
            };
            *set |= operand.reg;
            let reg = self.state(operand.value).reg;
            if reg.is_some() && !self.is_wanted(operand.value, point + 1) {
                self.release(reg);
            }
        }
        let (inputs, late): (RegSet, RegSet) = (read | tied | late, late - tied);
        let mut dead = RegSet::EMPTY;
        for index in data.operands.range() {
            let operand = self.func.operands[index];
            if !operand.is_def() {
                continue;
            }
            let mut reg = operand.reg;
            if !operand.fixed {
                let barred = if operand.role == Role::Early { inputs } else { late };
                let allowed = self.registers_for(operand.value) - barred - results - data.clobbers;
                reg = self.take_register(operand.value, allowed, tied, point + 1);
                self.func.operands[index].reg = reg;
                results |= reg;
            }
            self.assign(operand.value, reg, true);
            self.note_colour(operand.value, reg);
            if !self.graph.liveness.is_used(operand.value) {
                dead |= reg;
            }
        }
        self.trail.steps.push(Step::Inst(inst as u32));
        for reg in dead {
            self.release(reg);
        }
    }

    /// Brings the inputs of an instruction that demands no particular register into registers.
    fn load_inputs(&mut self, inst: usize) {
        let point = read_point(inst);
        let operands = self.func.insts[inst].operands;
        let (mut locked, mut missing) = (RegSet::EMPTY, false);
        for operand in self.func.operands[operands.range()].iter_mut().filter(|o| !o.is_def()) {
            operand.reg = self.trail.values[operand.value.index()].reg;
            locked |= operand.reg;
            missing |= !operand.reg.is_some();
        }
        if !missing {
            return;
        }
        let mut folded = false;
        for index in operands.range().rev() {
            let operand = self.func.operands[index];
            let value = operand.value;
            if operand.is_def() {
                continue;
            }
            if !self.state(value).reg.is_some() {
                if !folded && self.can_fold(index) && self.should_fold(value, point) {
                    folded = true;
                    continue;
                }
                let allowed = self.registers_for(value) - locked;
                let reg = self.take_register(value, allowed, RegSet::EMPTY, point);
                let reload = Move { from: self.place(value), to: Place::Reg(reg), value };
                self.trail.steps.push(Step::Move(reload));
                self.assign(value, reg, false);
                locked |= reg;
            }
            self.func.operands[index].reg = self.state(value).reg;
        }
    }

    pub(super) fn can_fold(&self, operand: usize) -> bool {
        let operand = self.func.operands[operand];
        operand.foldable && self.func.values[operand.value].origin != Origin::Constant
    }

    /// Frees a register among `allowed` if none is free, and then picks the best.
    fn take_register(&mut self, value: VReg, allowed: RegSet, tied: RegSet, point: Point) -> Reg {
        if (allowed - self.occupied).is_empty() {
            let (victim, _) = self.cheapest_to_evict(allowed, point).expect("too few registers");
            self.evict(victim);
        }
        self.choose(value, allowed - self.occupied, tied, point)
    }
}

/// Where `value` is, given its register or the lack of one.
pub(super) fn place(func: &Function, value: VReg, reg: Reg) -> Place {
    if reg.is_some() {
        Place::Reg(reg)
    } else if func.values[value].is_constant() {
        Place::Constant(value)
    } else {
        Place::Slot(value.as_u32())
    }
}
