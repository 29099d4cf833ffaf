//! Meets fixed operands and clobbers with one parallel copy before the instruction.
//!
//! Inputs are copied to where the instruction wants them. Values that outlive it and stand in its
//! way move to a safe register, or to memory. This is where ranges are split around calls: a call on
//! a cold path spills there, and leaves the registers of the hot path as they were.

use smallvec::SmallVec;

use super::colour::SAVE_COST;
use super::liveness::{Interval, Point, read_point};
use super::moves::Spare;
use super::walk::Walk;
use crate::mir::{Move, Place, Role, VReg};
use crate::registers::{Reg, RegSet};

impl Walk<'_> {
    pub(super) fn meet_constraints(&mut self, inst: usize) {
        let point = read_point(inst);
        let operands = self.func.insts[inst].operands;
        let mut destroyed = self.func.insts[inst].clobbers;
        // The registers that inputs are read from, and those of them whose content is replaced.
        let (mut inputs, mut overwritten) = (RegSet::EMPTY, RegSet::EMPTY);
        self.trail.moves.clear();

        for index in operands.range() {
            let operand = self.func.operands[index];
            if operand.fixed && operand.is_def() {
                destroyed |= operand.reg;
            } else if operand.fixed {
                inputs |= operand.reg;
                overwritten |= self.copy_input(operand.value, operand.reg);
            }
        }
        let mut homeless = SmallVec::<[usize; 4]>::new();
        let mut folded = false;
        let barred = |role| if role == Role::Late { destroyed } else { RegSet::EMPTY };
        for index in operands.range() {
            let operand = self.func.operands[index];
            if operand.fixed || operand.is_def() {
                continue;
            }
            let reg = self.state(operand.value).reg;
            if reg.is_some() && !(overwritten | barred(operand.role)).has(reg) {
                self.func.operands[index].reg = reg;
                inputs |= reg;
            } else if !reg.is_some() && !folded && self.can_fold(index) {
                folded = true;
            } else {
                homeless.push(index);
            }
        }
        for index in homeless {
            let operand = self.func.operands[index];
            let allowed = self.registers_for(operand.value) - inputs - barred(operand.role);
            let free = allowed - self.occupied;
            let reg = (free - self.file.callee_saved).first().or(free.first());
            let reg = reg.or_else(|| Some(self.cheapest_to_evict(allowed, point + 1)?.0));
            let reg = reg.expect("too few registers");
            self.func.operands[index].reg = reg;
            self.trail.untouched -= reg;
            inputs |= reg;
            overwritten |= self.copy_input(operand.value, reg);
        }

        let before = self.occupied;
        for index in operands.range() {
            let value = self.func.operands[index].value;
            let reg = self.state(value).reg;
            if reg.is_some() && !self.is_wanted(value, point + 1) {
                self.release(reg);
            }
        }
        self.evacuate(destroyed | overwritten, inputs, point);

        let busy = before | inputs | self.occupied | self.trail.untouched;
        let trail = &mut *self.trail;
        let spare = Spare::new(self.file, busy, self.func.values.len() as u32);
        trail.resolver.resolve(self.func, &mut trail.moves, spare, &mut trail.steps);
    }

    /// Plans a copy of `value` to `reg`. Returns the register if that replaces its content.
    fn copy_input(&mut self, value: VReg, reg: Reg) -> RegSet {
        let (from, to) = (self.place(value), Place::Reg(reg));
        if from == to {
            return RegSet::EMPTY;
        }
        self.trail.moves.push(Move { from, to, value });
        reg.into()
    }

    /// Moves the values in `lost` out of harm's way, the most valuable first.
    fn evacuate(&mut self, lost: RegSet, inputs: RegSet, point: Point) {
        let mut displaced: SmallVec<[(f32, Reg); 16]> =
            (lost & self.occupied).map(|reg| (self.worth_of(reg, point + 1), reg)).collect();
        displaced.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.0.cmp(&b.1.0)));
        let header = self.regions.innermost(self.block).unwrap_or(0);
        let is_cold = self.frequency < 0.25 * self.func.blocks[header].frequency;
        let mut arrived = RegSet::EMPTY;
        for (worth, from) in displaced {
            let value = self.holder[from.index()];
            let safe = self.registers_for(value) - lost - inputs - arrived;
            let mut free = safe - self.occupied;
            if self.func.values[value].is_constant() {
                let hoisted = point < self.state(value).hoisted_until;
                free = if hoisted { free - self.trail.untouched } else { RegSet::EMPTY };
            } else if !(free & self.trail.untouched).is_empty() && !self.repays_saving(value, point)
            {
                free -= self.trail.untouched;
            } else if free.is_empty() && !is_cold {
                let rival = self.cheapest_to_evict(safe, point + 1);
                if let Some((reg, _)) = rival.filter(|&(_, rival)| 2.0 * rival < worth) {
                    self.evict(reg);
                    free = reg.into();
                }
            }
            if free.is_empty() {
                self.evict(from);
                continue;
            }
            let (to, dirty) =
                (self.choose(value, free, RegSet::EMPTY, point + 1), self.dirty.has(from));
            self.trail.moves.push(Move { from: Place::Reg(from), to: Place::Reg(to), value });
            self.release(from);
            self.assign(value, to, dirty);
            self.state_mut(value).relocated = true;
            arrived |= to;
        }
    }

    /// Whether `value` crosses enough hazards from here on to pay for a callee-saved register.
    fn repays_saving(&self, value: VReg, point: Point) -> bool {
        let mut crossed = 0.0;
        let ahead = Interval { from: point, to: self.graph.liveness.life(value).hull.to };
        self.pressure.hazards(ahead, |_, frequency| crossed += frequency);
        4.0 * crossed > SAVE_COST
    }
}
