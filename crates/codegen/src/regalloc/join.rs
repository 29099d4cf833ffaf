//! Decides what the registers hold on entry to a block.
//!
//! A block with one predecessor inherits its registers. A join follows its most frequent
//! predecessor, so that the moves fall on the other edges. A loop's header starts afresh: it takes
//! the values that the loop uses most, constants included, for as long as each saves more reloads
//! than the loop's crowded blocks would cause by evicting it again. Everything else stays in memory
//! from before the loop until after it.

use cranelift_entity::EntityRef;

use super::liveness::{Interval, Point, block_start};
use super::walk::Walk;
use crate::mir::{Edge, VReg};
use crate::registers::{Class, Reg, RegSet};

/// A constant that a loop does not use stays only if this many registers are left over.
const IDLE_MARGIN: usize = 2;

/// A value that may begin the block in a register.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    value: VReg,
    is_param: bool,
    /// Where the most frequent predecessor has it, or has its argument.
    reg: Reg,
    dirty: bool,
    /// The frequency of the edges on which it arrives in a register.
    held: f32,
    worth: f32,
}

impl Walk<'_> {
    pub(super) fn enter_block(&mut self) {
        let block = self.block;
        let start = block_start(self.func, block);
        let incoming = self.regions.incoming(block);
        let edges = incoming.iter().map(|&edge| self.func.edges[edge as usize]);
        let forward = edges.filter(|edge| (edge.from as usize) < block);
        let total: f32 = forward.clone().map(|edge| edge.frequency).sum();
        let Some(main) = forward.max_by(|a, b| a.frequency.total_cmp(&b.frequency)) else { return };

        if self.regions.continues(self.func, block) {
            for index in self.trail.exits[main.from as usize].range() {
                let resident = self.trail.residents[index];
                if self.is_wanted(resident.value, start) {
                    self.assign(resident.value, resident.reg, resident.dirty);
                }
            }
            return;
        }

        let mut candidates = std::mem::take(&mut self.trail.candidates);
        candidates.clear();
        self.gather(&mut candidates, &main, start);
        if self.regions.is_header(block) {
            self.admit_to_loop(&mut candidates, total);
            self.colour_header(&mut candidates, total, start);
        } else {
            self.admit_to_join(&mut candidates, total, start);
            self.colour_join(&candidates, start);
        }
        self.trail.candidates = candidates;
    }

    fn candidate(&self, candidates: &[Candidate], value: VReg) -> Option<usize> {
        let index = self.trail.candidate_of[value.index()] as usize;
        candidates.get(index).is_some_and(|found| found.value == value).then_some(index)
    }

    fn propose(&mut self, candidates: &mut Vec<Candidate>, value: VReg, is_param: bool, reg: Reg) {
        self.trail.candidate_of[value.index()] = candidates.len() as u32;
        candidates.push(Candidate { value, is_param, reg, dirty: is_param, held: 0.0, worth: 0.0 });
    }

    /// Proposes the parameters and what `main` brings, and sees how the other edges bring them.
    fn gather(&mut self, candidates: &mut Vec<Candidate>, main: &Edge, start: Point) {
        for index in self.func.blocks[self.block].params.range() {
            self.propose(candidates, self.func.lists[index], true, Reg::NONE);
        }
        for index in self.trail.exits[main.from as usize].range() {
            let resident = self.trail.residents[index];
            if self.is_wanted(resident.value, start) {
                self.propose(candidates, resident.value, false, resident.reg);
            }
        }
        for &edge in self.regions.incoming(self.block) {
            let edge = self.func.edges[edge as usize];
            let Some(exit) = self.trail.exits.get(edge.from as usize) else { continue };
            let residents = &self.trail.residents[exit.range()];
            for resident in residents {
                if let Some(index) = self.candidate(candidates, resident.value) {
                    candidates[index].held += edge.frequency;
                    candidates[index].dirty |= resident.dirty;
                }
            }
            for (param, &arg) in candidates.iter_mut().zip(&self.func.lists[edge.args.range()]) {
                let found = residents.iter().find(|resident| resident.value == arg);
                if found.is_some() || self.func.values[arg].is_constant() {
                    param.held += edge.frequency;
                }
                if let Some(found) =
                    found.filter(|_| edge.from == main.from || !param.reg.is_some())
                {
                    param.reg = found.reg;
                }
            }
        }
        let liveness = &self.graph.liveness;
        for unused in candidates.iter_mut().filter(|c| c.is_param && !liveness.is_used(c.value)) {
            unused.worth = -1.0;
        }
    }

    fn admit_to_join(&mut self, candidates: &mut Vec<Candidate>, total: f32, start: Point) {
        let liveness = &self.graph.liveness;
        candidates.retain(|c| {
            let used_in_loop =
                || self.innermost_loop.is_some_and(|l| liveness.weight(c.value, l) > 0.0);
            let is_constant = self.func.values[c.value].is_constant();
            c.worth >= 0.0
                && (c.held >= 0.75 * total
                    || (!is_constant && self.is_used_in_block(c.value, start))
                    || (c.held >= 0.5 * total && (c.is_param || used_in_loop())))
        });
        let class_of = |c: &Candidate| self.func.values[c.value].class as usize;
        let mut room = self.file.allocatable.map(|regs| regs.size() as i32);
        candidates.iter().for_each(|c| room[class_of(c)] -= 1);
        if room.iter().any(|&room| room < 0) {
            candidates.iter_mut().for_each(|c| c.worth = self.worth(c.value, c.dirty, start));
            candidates.sort_by(|a, b| a.worth.total_cmp(&b.worth));
            candidates.retain(|c| {
                room[class_of(c)] += 1;
                room[class_of(c)] > 0
            });
        }
    }

    fn colour_join(&mut self, candidates: &[Candidate], start: Point) {
        for c in candidates.iter().filter(|c| !c.is_param) {
            self.assign(c.value, c.reg, c.dirty);
        }
        // First those that can stay where their argument is, lest another take that place.
        for c in candidates.iter().filter(|c| c.is_param) {
            if c.reg == self.state(self.graph.web(c.value)).colour
                && (self.registers_for(c.value) - self.occupied).has(c.reg)
            {
                self.assign(c.value, c.reg, true);
            }
        }
        for c in candidates.iter().filter(|c| c.is_param) {
            if !self.state(c.value).reg.is_some() {
                let free = self.registers_for(c.value) - self.occupied;
                let reg = self.choose(c.value, free, c.reg.into(), start);
                self.assign(c.value, reg, true);
                self.note_colour(c.value, reg);
            }
        }
    }

    fn admit_to_loop(&mut self, candidates: &mut Vec<Candidate>, entered: f32) {
        let (header, regions) = (self.block, self.regions);
        let span = Interval::of_loop(self.func, regions, header);
        let liveness = &self.graph.liveness;
        // How often the loop has room for exactly this many of the values that enter it.
        let mut room = [[0.0f32; Reg::LIMIT + 1]; 2];
        for block in regions.members(header) {
            let data = self.func.blocks[block];
            let is_inner = block != header && regions.is_header(block);
            let excess = if is_inner { &self.pressure.of_loop } else { &self.pressure.of_block };
            for class in Class::ALL {
                let fit =
                    self.pressure.live_in(self.func, header, class) - excess[block][class as usize];
                let fit = fit.clamp(0, Reg::LIMIT as i32) as usize;
                room[class as usize][fit] += data.frequency.min(self.frequency);
            }
            for inst in data.insts.range().filter(|_| !is_inner) {
                for index in self.func.insts[inst].operands.range() {
                    let operand = self.func.operands[index];
                    let value = operand.value;
                    // A constant is as cheap to make in a fixed register as to copy there.
                    let enters = match self.func.values[value].is_constant() {
                        true => !operand.fixed,
                        false => liveness.life(value).hull.from < span.from,
                    };
                    if enters && self.candidate(candidates, value).is_none() {
                        self.propose(candidates, value, false, Reg::NONE);
                    }
                }
            }
        }

        candidates.retain(|c| c.worth >= 0.0);
        for c in candidates.iter_mut() {
            let uses = liveness.weight(c.value, span);
            c.worth = match () {
                () if c.is_param => 2.0 * uses + entered,
                () if self.func.values[c.value].is_constant() => {
                    // One that an outer loop keeps would otherwise be made again on each way out.
                    let is_kept = self.state(c.value).hoisted_until > span.to;
                    0.5 * (uses - entered) + if is_kept { 0.75 * c.held } else { c.held / 2.0 }
                }
                () => uses - entered + 2.0 * c.held,
            };
        }
        candidates.sort_by(|a, b| b.worth.total_cmp(&a.worth));
        let (mut admitted, mut evictions) = ([0; 2], [room[0][0], room[1][0]]);
        candidates.retain(|c| {
            let class = self.func.values[c.value].class as usize;
            let fits = admitted[class] < self.file.allocatable[class].size();
            // Constants that were not admitted need registers too, which the pressure leaves out.
            let is_idle = self.func.values[c.value].is_constant() && c.worth <= 0.25 * entered;
            let margin = if is_idle { IDLE_MARGIN } else { 0 };
            let crowded: f32 = room[class].iter().skip(admitted[class] + 1).take(margin).sum();
            let cost = (1.1 * (evictions[class] + crowded)).min(3.0 * self.frequency);
            let admit = fits && c.worth > cost;
            if admit {
                admitted[class] += 1;
                evictions[class] += room[class][admitted[class]];
            }
            admit
        });
    }

    fn colour_header(&mut self, candidates: &mut [Candidate], entered: f32, start: Point) {
        let span = Interval::of_loop(self.func, self.regions, self.block);
        // Where each would like to stay. Others pay to take that from it.
        let mut present = RegSet::EMPTY;
        candidates.iter().filter(|c| !c.is_param).for_each(|c| present |= c.reg);
        for param in candidates.iter_mut().filter(|c| c.is_param) {
            if present.has(param.reg) {
                param.reg = Reg::NONE;
            }
            present |= param.reg;
        }
        for c in candidates.iter() {
            let free = self.registers_for(c.value) - self.occupied;
            let mut prices = self.base_prices(free);
            let web = self.graph.web(c.value);
            let intervals = if c.is_param { self.graph.web_intervals(web) } else { &[span] };
            let first = intervals.partition_point(|interval| interval.to <= span.from);
            for interval in intervals[first..].iter().take_while(|i| i.from < span.to).take(16) {
                let (from, to) = (interval.from.max(span.from), interval.to.min(span.to));
                self.price_hazards(&mut prices, free, Interval { from, to });
            }
            prices.add(free & present, entered);
            prices.add(free & c.reg.into(), -2.0 * entered);
            prices.add(free & self.state(web).colour.into(), -0.5 * entered);
            let reg = self.cheapest(prices, free, c.value, start, entered);
            self.assign(c.value, reg, c.dirty);
            self.set_colour(c.value, reg);
            if self.func.values[c.value].is_constant() {
                let until = &mut self.state_mut(c.value).hoisted_until;
                *until = span.to.max(*until);
            }
        }
    }
}
