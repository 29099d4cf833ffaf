//! Picks the colour of a value among the registers that none of its neighbours holds.
//!
//! In dominance order the neighbours that already have a colour are exactly the values in registers,
//! so any free register is correct. The choice is about moves, as in Braun, Mallon and Hack: each
//! register is priced by the copies it would save and the calls and fixed operands it would collide
//! with, all weighed by frequency.

use super::liveness::{Interval, Point, read_point};
use super::walk::Walk;
use crate::mir::{Role, VReg};
use crate::registers::{Reg, RegSet};

/// The cost of saving and restoring a callee-saved register, in moves for each call of the function.
pub(super) const SAVE_COST: f32 = 0.9;
/// Hazards are sought in at most this many intervals of a value.
const MAX_INTERVALS: usize = 16;

/// Where a value is headed.
#[derive(Clone, Copy)]
pub(super) struct Hint {
    /// The register of a fixed operand.
    reg: Reg,
    /// A web that it flows into through tied operands.
    web: Option<VReg>,
}

impl Hint {
    pub(super) const NONE: Hint = Hint { reg: Reg::NONE, web: None };
}

/// The price of each register.
pub(super) struct Prices([f32; Reg::LIMIT]);

impl Prices {
    pub(super) fn add(&mut self, regs: RegSet, price: f32) {
        regs.for_each(|reg| self.0[reg.index()] += price);
    }

    fn cheapest(&self, among: RegSet) -> Reg {
        let cheaper = |a: Reg, b: Reg| if self.0[b.index()] < self.0[a.index()] { b } else { a };
        among.reduce(cheaper).expect("a register is free")
    }
}

impl Walk<'_> {
    /// Carries the wishes of fixed operands and webs backwards, through tied operands.
    pub(super) fn find_hints(&mut self) {
        let graph = self.graph;
        for inst in (0..self.func.insts.len()).rev() {
            let operands = self.func.insts[inst].operands;
            let dies = |value| !graph.liveness.is_live(value, read_point(inst) + 1);
            let (mut result, mut source) = (None, None);
            for index in operands.range() {
                let operand = self.func.operands[index];
                let (value, web) = (operand.value, graph.web(operand.value));
                if operand.is_def() {
                    result = result.or(Some(value));
                } else if operand.fixed {
                    if dies(value) || self.func.insts[inst].clobbers.is_empty() {
                        self.state_mut(value).hint.reg = operand.reg;
                        self.state_mut(web).hint.reg = operand.reg;
                    }
                } else if operand.role == Role::Tied && dies(value) {
                    let same_web = result.is_some_and(|result| graph.web(result) == web);
                    source = if same_web { Some(value) } else { source.or(Some(value)) };
                }
            }
            if let (Some(result), Some(source)) = (result, source) {
                let web = graph.web(result);
                let mut hint = self.state(result).hint;
                if graph.is_coalesced(web) {
                    hint = Hint { reg: self.state(web).hint.reg, web: Some(web) };
                }
                if hint.reg.is_some() || hint.web.is_some() {
                    self.state_mut(source).hint = hint;
                }
            }
        }
    }

    /// The web whose register `value` should have, if any.
    fn web_to_follow(&self, value: VReg) -> Option<VReg> {
        let web = self.graph.web(value);
        if self.graph.is_coalesced(web) { Some(web) } else { self.state(value).hint.web }
    }

    /// Lets the first member of a web to get a register decide for the others.
    pub(super) fn note_colour(&mut self, value: VReg, reg: Reg) {
        if !self.state(self.graph.web(value)).colour.is_some() {
            self.set_colour(value, reg);
        }
    }

    pub(super) fn set_colour(&mut self, value: VReg, reg: Reg) {
        let web = self.graph.web(value);
        self.state_mut(web).colour = reg;
        if self.graph.is_coalesced(web) {
            self.claimant[reg.index()] = Some(web);
        }
    }

    /// The best of `free` for `value` from `point` on. Each of `tied` would save a copy here.
    pub(super) fn choose(&self, value: VReg, free: RegSet, tied: RegSet, point: Point) -> Reg {
        let web = self.web_to_follow(value);
        let colour = self.state(web.unwrap_or(value)).colour;
        let wish = self.state(value).hint.reg;
        let wish = if wish.is_some() { wish } else { self.state(web.unwrap_or(value)).hint.reg };
        // The first of a web to be coloured chooses for all of it.
        let own = self.graph.liveness.intervals(value);
        let lives = match web.filter(|_| !colour.is_some()) {
            Some(web) if web == self.graph.web(value) => [self.graph.web_intervals(web), &[]],
            Some(web) => [own, self.graph.web_intervals(web)],
            None => [own, &[]],
        };
        let end = lives.iter().filter_map(|life| life.last()).fold(0, |end, last| last.to.max(end));
        let ahead = Interval { from: point, to: end };
        if !self.pressure.has_hazard(ahead) {
            // Nothing to weigh: the usual case.
            let cheap = free - self.file.callee_saved;
            let favourites = [free & colour.into(), free & tied & wish.into(), free & tied];
            let mut ranked = favourites.into_iter().chain([free & wish.into(), cheap]).flatten();
            if let Some(reg) = ranked.find(|&reg| !self.is_claimed(reg, value, point)) {
                return reg;
            }
        }

        let mut prices = self.base_prices(free);
        let remaining =
            lives.map(|life| &life[life.partition_point(|interval| interval.to <= point)..]);
        for interval in remaining.into_iter().flatten().take(MAX_INTERVALS) {
            let from = interval.from.max(point);
            self.price_hazards(&mut prices, free, Interval { from, to: interval.to });
        }
        prices.add(free & tied, -self.frequency);
        prices.add(free & colour.into(), -1.25 * self.frequency);
        prices.add(free & wish.into(), -0.5 * self.frequency.min(1.0));
        self.cheapest(prices, free, value, point, self.frequency)
    }

    pub(super) fn base_prices(&self, free: RegSet) -> Prices {
        let mut prices = Prices([0.0; Reg::LIMIT]);
        prices.add(free & self.trail.untouched, SAVE_COST);
        // Leave them to the values that cross calls.
        prices.add(free & self.file.callee_saved, 1e-3 * self.frequency.min(1.0));
        prices
    }

    pub(super) fn price_hazards(&self, prices: &mut Prices, free: RegSet, interval: Interval) {
        self.pressure.hazards(interval, |regs, frequency| prices.add(free & regs, 1.5 * frequency));
    }

    /// The cheapest of `free`, once a register that another web will want costs a `copy` more.
    pub(super) fn cheapest(
        &self,
        mut prices: Prices,
        free: RegSet,
        value: VReg,
        at: Point,
        copy: f32,
    ) -> Reg {
        let mut examined = RegSet::EMPTY;
        loop {
            let reg = prices.cheapest(free);
            if examined.has(reg) || !self.is_claimed(reg, value, at) {
                return reg;
            }
            examined |= reg;
            prices.add(reg.into(), 1.1 * copy);
        }
    }

    /// Whether another web will want `reg` while `value` is still in it.
    fn is_claimed(&self, reg: Reg, value: VReg, point: Point) -> bool {
        self.claimant[reg.index()].is_some_and(|web| {
            self.graph.web_hull(web).to > point
                && web != self.graph.web(value)
                && self.state(web).colour == reg
                && self.graph.interferes_with_web(value, web)
        })
    }
}
