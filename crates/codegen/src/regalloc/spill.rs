//! Lowers the pressure: which value leaves its register, and whether it comes back to one.
//!
//! This is Belady's rule as Braun and Hack extend it to graphs: evict what is needed last, counting
//! the way round the enclosing loop, with a use beyond the loop further than any inside it. The
//! distance is weighed by how likely the use is, and by what the eviction costs.

use super::liveness::{Interval, Point};
use super::walk::Walk;
use crate::mir::{Move, Place, Step, VReg};
use crate::registers::{Reg, RegSet};

/// Outside the current block, numbering says little of distance beyond this many points.
const HORIZON: Point = 128;
/// How much less a use after the current loop matters than one inside it.
const BEYOND_LOOP: f32 = 1.0 / 4096.0;

impl Walk<'_> {
    /// What it is worth to keep `value` in a register at `point`.
    pub(super) fn worth(&self, value: VReg, dirty: bool, point: Point) -> f32 {
        let liveness = &self.graph.liveness;
        let constant = self.func.values[value].is_constant();
        let scope = self.innermost_loop.unwrap_or(Interval { from: 0, to: Point::MAX });
        let invariant = self.innermost_loop.is_some()
            && (constant || liveness.life(value).hull.from < scope.from);
        // The store of a loop's invariant is moved to its definition, so only the reload counts.
        let cost = match () {
            () if constant => 0.5,
            () if invariant || !dirty => 1.0,
            () if self.graph.is_coalesced(self.graph.web(value)) => 4.0,
            () => 2.0,
        };
        let nearness = |distance: Point| cost / (distance + 8) as f32;
        let next = liveness.next_use(value, point);
        if let Some(next) = next.filter(|&next| next < self.block_end) {
            return nearness(next - point);
        }
        let ahead = Interval { from: if invariant { scope.from } else { point }, to: scope.to };
        let weight = liveness.weight(value, ahead);
        if weight <= 0.0 {
            let later = next.map_or(HORIZON, |next| (next - point).min(16 * HORIZON));
            return BEYOND_LOOP * nearness(later);
        }
        let beyond = match next.filter(|&next| next < scope.to) {
            Some(next) => next - self.block_end,
            None => {
                let first = liveness.next_use(value, scope.from).unwrap_or(scope.from);
                (scope.to - self.block_end).saturating_add(first - scope.from)
            }
        };
        let likelihood = weight / (weight + 0.25 * self.frequency);
        likelihood * nearness(self.block_end - point + beyond.min(HORIZON))
    }

    pub(super) fn worth_of(&self, reg: Reg, point: Point) -> f32 {
        self.worth(self.holder[reg.index()], self.dirty.has(reg), point)
    }

    /// The occupied register of `among` whose value is worth least, and that worth.
    pub(super) fn cheapest_to_evict(&self, among: RegSet, point: Point) -> Option<(Reg, f32)> {
        let worths = (among & self.occupied).map(|reg| (reg, self.worth_of(reg, point)));
        worths.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// Empties `reg`, storing its value first unless the slot already has it.
    pub(super) fn evict(&mut self, reg: Reg) {
        if self.dirty.has(reg) {
            self.store(self.holder[reg.index()], reg);
        }
        self.release(reg);
    }

    pub(super) fn store(&mut self, value: VReg, reg: Reg) {
        let store = Move { from: Place::Reg(reg), to: Place::Slot(value.as_u32()), value };
        self.trail.steps.push(Step::Move(store));
        self.state_mut(value).store_frequency += self.frequency;
    }

    /// Whether an operand that can read `value` from memory should, rather than reload it.
    pub(super) fn should_fold(&self, value: VReg, point: Point) -> bool {
        let spare = (self.registers_for(value) - self.occupied - self.trail.untouched).size();
        let Some(next) = self.graph.liveness.next_use(value, point + 1) else { return true };
        let hoisted = point < self.state(value).hoisted_until;
        spare < 2
            || !(hoisted || next < self.block_end)
            || self.pressure.has_hazard(Interval { from: point, to: next + 1 })
    }
}
