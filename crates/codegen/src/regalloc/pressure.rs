//! What the code ahead will ask of the registers: how many, and which ones.

use super::liveness::{Interval, Liveness, Point, block_start, read_point};
use crate::mir::Function;
use crate::regions::Regions;
use crate::registers::{Class, RegSet, RegisterFile};
use crate::table::reset;

/// A block that runs less often than this, for each iteration, does not speak for its loop.
const RARE: f32 = 0.25;

/// For each class, how many more values are live than there are registers. It may be negative.
pub(super) type Excess = [i32; 2];

/// The instructions that take one set of registers away.
#[derive(Default)]
struct Hazard {
    regs: RegSet,
    /// Each one's read point, and the frequency of it and all earlier ones.
    points: Vec<(Point, f64)>,
}

#[derive(Default)]
pub(super) struct Pressure {
    hazards: Vec<Hazard>,
    hazards_used: usize,
    /// For each instruction, the read point of the next hazard, itself included.
    next_hazard: Vec<Point>,
    /// For each point, the number of live values. Like the rest, only computed if there are loops.
    live: Vec<[i32; 2]>,
    pub(super) of_block: Vec<Excess>,
    pub(super) of_loop: Vec<Excess>,
}

impl Pressure {
    pub(super) fn compute(
        &mut self,
        func: &Function,
        regions: &Regions,
        liveness: &Liveness,
        file: &RegisterFile,
    ) {
        self.find_hazards(func);
        if regions.has_loops {
            self.count_live(func, liveness);
            self.find_excess(func, regions, file);
        }
    }

    fn find_hazards(&mut self, func: &Function) {
        self.hazards_used = 0;
        self.next_hazard.clear();
        for block in &func.blocks {
            for inst in block.insts.range() {
                let mut regs = func.insts[inst].clobbers;
                func.operands_of(inst).iter().filter(|o| o.fixed).for_each(|o| regs |= o.reg);
                // Nothing lives across the first instruction, nor across a return.
                let last = inst + 1 == block.insts.end as usize && block.edges.is_empty();
                if regs.is_empty() || inst == 0 || last {
                    continue;
                }
                self.next_hazard.resize(inst + 1, read_point(inst));
                let points = self.hazard(regs);
                let total = points.last().map_or(0.0, |last| last.1) + f64::from(block.frequency);
                points.push((read_point(inst), total));
            }
        }
        self.next_hazard.resize(func.insts.len() + 1, Point::MAX - 1);
    }

    fn hazard(&mut self, regs: RegSet) -> &mut Vec<(Point, f64)> {
        let known = self.hazards[..self.hazards_used].iter().position(|h| h.regs == regs);
        let index = known.unwrap_or(self.hazards_used);
        if known.is_none() {
            self.hazards_used += 1;
            if self.hazards.len() < self.hazards_used {
                self.hazards.push(Hazard::default());
            }
            self.hazards[index].regs = regs;
            self.hazards[index].points.clear();
        }
        &mut self.hazards[index].points
    }

    fn count_live(&mut self, func: &Function, liveness: &Liveness) {
        reset(&mut self.live, 2 * func.insts.len() + 1, [0; 2]);
        for (value, data) in func.values.iter() {
            for interval in liveness.intervals(value) {
                self.live[interval.from as usize][data.class as usize] += 1;
                self.live[interval.to as usize][data.class as usize] -= 1;
            }
        }
        let mut sum = [0; 2];
        for live in &mut self.live {
            sum = [sum[0] + live[0], sum[1] + live[1]];
            *live = sum;
        }
    }

    fn find_excess(&mut self, func: &Function, regions: &Regions, file: &RegisterFile) {
        reset(&mut self.of_block, func.blocks.len(), [i32::MIN / 2; 2]);
        reset(&mut self.of_loop, func.blocks.len(), [i32::MIN / 2; 2]);
        let sizes = file.allocatable.map(|regs| regs.size() as i32);
        let worst = |a: Excess, b: Excess| [a[0].max(b[0]), a[1].max(b[1])];
        for (b, block) in func.blocks.iter().enumerate().rev() {
            let Some(header) = regions.innermost(b) else { continue };
            let mut excess = self.of_block[b];
            for inst in block.insts.range() {
                let after = self.live[2 * inst + 1];
                let most = worst(self.live[2 * inst], after);
                excess = worst(excess, [most[0] - sizes[0], most[1] - sizes[1]]);
                let clobbers = func.insts[inst].clobbers;
                if !clobbers.is_empty() {
                    let mut across = after;
                    for result in func.operands_of(inst).iter().filter(|o| o.is_def()) {
                        across[func.values[result.value].class as usize] -= 1;
                    }
                    let safe = file.allocatable.map(|regs| (regs - clobbers).size() as i32);
                    excess = worst(excess, [across[0] - safe[0], across[1] - safe[1]]);
                }
            }
            self.of_block[b] = excess;
            if block.frequency >= RARE * func.blocks[header].frequency {
                self.of_loop[header] = worst(self.of_loop[header], excess);
            }
            if let Some(parent) = regions.parent(header).filter(|_| header == b) {
                self.of_loop[parent] = worst(self.of_loop[parent], self.of_loop[header]);
            }
        }
    }

    /// The number of values of `class` that are live on entry to a loop's header.
    pub(super) fn live_in(&self, func: &Function, header: usize, class: Class) -> i32 {
        self.live[block_start(func, header) as usize][class as usize]
    }

    /// Whether a value that lives through `interval` outlasts some hazard.
    pub(super) fn has_hazard(&self, interval: Interval) -> bool {
        self.next_hazard[interval.from.div_ceil(2) as usize] + 1 < interval.to
    }

    /// Reports each set of registers that is taken away within `interval`, and how often.
    pub(super) fn hazards(&self, interval: Interval, mut report: impl FnMut(RegSet, f32)) {
        if !self.has_hazard(interval) {
            return;
        }
        for Hazard { regs, points } in &self.hazards[..self.hazards_used] {
            let before = |point| match points.partition_point(|hazard| hazard.0 < point) {
                0 => 0.0,
                count => points[count - 1].1,
            };
            let frequency = before(interval.to - 1) - before(interval.from);
            if frequency > 0.0 {
                report(*regs, frequency as f32);
            }
        }
    }
}
