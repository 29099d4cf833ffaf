//! Where each value is live, and where it is used.
//!
//! Instruction `i` reads at point `2i` and writes at `2i + 1`. A value's life is a sorted list of
//! intervals of points, found by walking back from its uses to its definition. No block keeps a set
//! of values. A loop that does not hold the definition is crossed in one step, since the value is
//! live in all of it.
//!
//! Many values that each cross many blocks would still take quadratic time. Once the walks have
//! spent their budget, a long one is abandoned for a single interval that covers the true ones.

use cranelift_entity::EntityRef;
use sinopia_flow::Groups;

use crate::mir::{Function, Span, VReg};
use crate::regions::Regions;
use crate::table::{ByBlock, key, reset};

/// Steps that all walks together may take, for each instruction.
const BUDGET_PER_INST: usize = 32;
/// Steps that each walk may take when that is spent.
const BUDGET_PER_VALUE: usize = 32;

/// No walk is tried in a graph so irreducible that one edge enters more loops than this.
const MAX_LOOPS_ENTERED: usize = 32;

pub(super) type Point = u32;

pub(super) fn read_point(inst: usize) -> Point {
    2 * inst as Point
}

pub(super) fn block_start(func: &Function, block: usize) -> Point {
    2 * func.blocks[block].insts.start
}

pub(super) fn block_end(func: &Function, block: usize) -> Point {
    2 * func.blocks[block].insts.end
}

/// The points `from..to`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(super) struct Interval {
    pub(super) from: Point,
    pub(super) to: Point,
}

impl Interval {
    pub(super) fn of_loop(func: &Function, regions: &Regions, header: usize) -> Interval {
        Interval { from: block_start(func, header), to: block_end(func, regions.end(header) - 1) }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Use {
    pub(super) point: Point,
    block: u32,
    /// The frequency of this use and all earlier ones.
    total: f32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Life {
    /// From the definition to the last point at which the value is live.
    pub(super) hull: Interval,
    pub(super) block: u32,
    /// Empty when the hull is the only interval.
    intervals: Span,
    /// Whether the intervals may hold points where the value is dead.
    pub(super) widened: bool,
}

#[derive(Default)]
pub(super) struct Liveness {
    lives: Vec<Life>,
    intervals: Vec<Interval>,
    uses: Groups<VReg, Use>,
    /// For each header, the edges that enter its loop from outside.
    entries: ByBlock<u32>,
    found_uses: Vec<(VReg, Use)>,
    found: Vec<Interval>,
    pending: Vec<(usize, Point)>,
    visited: Vec<Option<VReg>>,
}

impl Liveness {
    pub(super) fn compute(&mut self, func: &Function, regions: &Regions) {
        self.find_uses(func);
        let mut tangled = false;
        if regions.has_loops {
            let entered = func.edges.iter().enumerate().flat_map(|(i, edge)| {
                std::iter::successors(regions.innermost(edge.to as usize), |&h| regions.parent(h))
                    .take_while(|&header| header > edge.from as usize)
                    .take(MAX_LOOPS_ENTERED)
                    .map(move |header| (key(header), i as u32))
            });
            self.entries.refill(func.blocks.len(), entered);
            tangled = func.edges.iter().any(|edge| {
                let outermost = regions.outermost_after(edge.to as usize, edge.from as usize);
                let innermost = regions.innermost(edge.to as usize);
                outermost
                    .zip(innermost)
                    .is_some_and(|(a, b)| regions.depth(b) - regions.depth(a) >= MAX_LOOPS_ENTERED)
            });
        }
        self.intervals.clear();
        reset(&mut self.visited, func.blocks.len(), None);
        let mut budget = BUDGET_PER_INST * func.insts.len();
        for (value, data) in func.values.iter() {
            let mut total = 0.0;
            let uses = &mut self.uses[value];
            for used in uses.iter_mut() {
                total += used.total;
                used.total = total;
            }
            let Some(&last) = uses.last().filter(|_| !data.is_constant()) else { continue };
            let life = &mut self.lives[value.index()];
            life.hull.to = last.point + 1;
            if last.block == life.block {
                continue;
            }
            if let Some(header) = regions.outermost_after(last.block as usize, life.block as usize)
            {
                life.hull.to = Interval::of_loop(func, regions, header).to;
            }
            let allowed = budget + BUDGET_PER_VALUE;
            let spent = if tangled { usize::MAX } else { self.walk(func, regions, value, allowed) };
            budget = budget.saturating_sub(spent);
            if spent > allowed {
                self.lives[value.index()].widened = true;
            } else {
                self.keep_found(value);
            }
        }
    }

    fn find_uses(&mut self, func: &Function) {
        reset(&mut self.lives, func.values.len(), Life::default());
        self.found_uses.clear();
        for (b, data) in func.blocks.iter().enumerate() {
            let block = b as u32;
            let born =
                |from| Life { hull: Interval { from, to: from + 1 }, block, ..Life::default() };
            for &param in func.params(b) {
                self.lives[param.index()] = born(block_start(func, b));
            }
            for inst in data.insts.range() {
                let point = read_point(inst);
                for operand in func.operands_of(inst) {
                    if operand.is_def() {
                        self.lives[operand.value.index()] = born(point + 1);
                    } else {
                        let used = Use { point, block, total: data.frequency };
                        self.found_uses.push((operand.value, used));
                    }
                }
            }
            for edge in func.edges_of(b) {
                let used = Use { point: block_end(func, b) - 1, block, total: edge.frequency };
                // A constant argument is made on the edge, straight into its parameter.
                let args = func.lists[edge.args.range()].iter();
                let computed = args.filter(|&&arg| !func.values[arg].is_constant());
                self.found_uses.extend(computed.map(|&arg| (arg, used)));
            }
        }
        self.uses.refill(func.values.len(), self.found_uses.iter().copied());
    }

    /// Collects the intervals of `value` in `found`, giving up after `allowed` steps.
    fn walk(&mut self, func: &Function, regions: &Regions, value: VReg, allowed: usize) -> usize {
        let life = &mut self.lives[value.index()];
        let home = life.block as usize;
        self.found.clear();
        self.pending.clear();
        let uses = &self.uses[value];
        self.pending.extend(uses.iter().map(|used| (used.block as usize, used.point + 1)));
        let mut spent = 0;
        while let Some((block, to)) = self.pending.pop() {
            if block <= home {
                if block == home {
                    self.found.push(Interval { from: life.hull.from, to });
                }
                continue;
            }
            let (first, interval, edges) = match regions.outermost_after(block, home) {
                Some(h) => (h, Interval::of_loop(func, regions, h), &self.entries[key(h)]),
                None => (
                    block,
                    Interval { from: block_start(func, block), to },
                    regions.incoming(block),
                ),
            };
            // The walk mostly goes to the block just before, so merging here leaves little to sort.
            match self.found.last_mut() {
                Some(last) if interval.from <= last.to && last.from <= interval.to => {
                    (last.from, last.to) = (last.from.min(interval.from), last.to.max(interval.to));
                }
                _ => self.found.push(interval),
            }
            if self.visited[first].replace(value) == Some(value) {
                continue;
            }
            spent += edges.len();
            if spent > allowed {
                break;
            }
            for edge in edges.iter().map(|&edge| &func.edges[edge as usize]) {
                life.widened |= edge.to as usize != first;
                self.pending.push((edge.from as usize, block_end(func, edge.from as usize)));
            }
        }
        spent
    }

    fn keep_found(&mut self, value: VReg) {
        self.found.sort_unstable_by_key(|interval| interval.from);
        self.found.dedup_by(|next, kept| {
            let touches = next.from <= kept.to;
            if touches {
                kept.to = kept.to.max(next.to);
            }
            touches
        });
        let life = &mut self.lives[value.index()];
        life.hull.to = self.found[self.found.len() - 1].to;
        if self.found.len() > 1 {
            life.intervals = Span::append(&mut self.intervals, self.found.iter().copied());
        }
    }

    pub(super) fn life(&self, value: VReg) -> &Life {
        &self.lives[value.index()]
    }

    /// The intervals of `value`, in order. A constant has one, which is empty.
    pub(super) fn intervals(&self, value: VReg) -> &[Interval] {
        let life = self.life(value);
        if life.intervals.is_empty() {
            std::slice::from_ref(&life.hull)
        } else {
            &self.intervals[life.intervals.range()]
        }
    }

    pub(super) fn is_live(&self, value: VReg, point: Point) -> bool {
        let life = self.life(value);
        if point >= life.hull.to || point < life.hull.from {
            return false;
        }
        life.intervals.is_empty() || {
            let intervals = &self.intervals[life.intervals.range()];
            intervals[intervals.partition_point(|interval| interval.to <= point)].from <= point
        }
    }

    pub(super) fn is_used(&self, value: VReg) -> bool {
        !self.uses[value].is_empty()
    }

    /// The first use at or after `point`.
    pub(super) fn next_use(&self, value: VReg, point: Point) -> Option<Point> {
        let uses = &self.uses[value];
        uses.get(uses.partition_point(|used| used.point < point)).map(|used| used.point)
    }

    /// How often `value` is used within `interval`.
    pub(super) fn weight(&self, value: VReg, interval: Interval) -> f32 {
        let uses = &self.uses[value];
        let before = |point| match uses.partition_point(|used| used.point < point) {
            0 => 0.0,
            count => uses[count - 1].total,
        };
        before(interval.to) - before(interval.from)
    }
}
