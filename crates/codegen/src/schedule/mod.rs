//! List scheduling, on any dependence graph and then on allocated code. See also [`early`].
//!
//! The scheduler steps through cycles of a [`CpuModel`], and in each starts the ready nodes with the
//! longest way to the end. Its order is kept only if the model finds it faster than the one given.
//!
//! A processor that reorders instructions itself gains little, so for one of those only the blocks of
//! hot loops are tried, and the gain must be large. A compare and its user are one instruction here
//! and cannot be parted; one that may reuse the flags of its neighbour stays beside it.

mod early;

pub(crate) use self::early::EarlyScheduler;
use crate::cpu::{CpuModel, Timing};
use crate::mir::{Allocation, Effects, Function, Place, Step};
use crate::registers::{Reg, RegSet};

/// The next node is one of the first so many that wait. This bounds the work, and the growth in
/// the number of live values.
const LOOKAHEAD: usize = 16;

/// A set of the nodes of one graph.
type Nodes = u64;

#[derive(Clone, Copy)]
struct Node {
    timing: Timing,
    latency: u32,
    /// Earlier nodes whose results it needs.
    inputs: Nodes,
    /// Those, and the others that must merely start first.
    after: Nodes,
}

fn members(nodes: Nodes) -> impl Iterator<Item = usize> {
    RegSet(nodes).map(Reg::index)
}

/// Operations and the order that they must keep. Longer runs of code are scheduled in pieces.
#[derive(Default)]
pub struct DependenceGraph {
    nodes: Vec<Node>,
    order: Vec<usize>,
}

/// The state of the modelled processor.
struct Pipeline<'a> {
    cpu: &'a CpuModel,
    cycle: u32,
    issued: u8,
    unit_free: [u32; 16],
    done: [u32; DependenceGraph::CAPACITY],
    finish: u32,
}

impl<'a> Pipeline<'a> {
    fn new(cpu: &'a CpuModel) -> Self {
        let done = [0; DependenceGraph::CAPACITY];
        Pipeline { cpu, cycle: 0, issued: 0, unit_free: [0; 16], done, finish: 0 }
    }

    fn operands_ready(&self, node: &Node) -> u32 {
        let done = members(node.inputs).map(|input| self.done[input]).fold(0, u32::max);
        done.saturating_sub(self.cpu.cost(node.timing).read_delay.into())
    }

    /// The first cycle in which `node` could start, and the unit that it would take.
    fn slot(&self, node: &Node, ready: u32) -> (u32, usize) {
        let units = members(self.cpu.cost(node.timing).units.into());
        let (free, unit) = units.map(|unit| (self.unit_free[unit], unit)).min().unwrap_or((0, 0));
        let open = self.cycle + u32::from(self.issued == self.cpu.issue_width);
        // An in-order processor also writes its results in order.
        let waits = !self.cpu.out_of_order && node.timing != Timing::Store;
        let in_turn = if waits { self.finish.saturating_sub(node.latency) } else { 0 };
        (open.max(free).max(ready).max(in_turn), unit)
    }

    fn issue(&mut self, index: usize, node: &Node) {
        let (cycle, unit) = self.slot(node, self.operands_ready(node));
        self.issued = if cycle == self.cycle { self.issued + 1 } else { 1 };
        self.cycle = cycle;
        self.unit_free[unit] = cycle + u32::from(self.cpu.cost(node.timing).occupancy);
        self.done[index] = cycle + node.latency;
        self.finish = self.finish.max(self.done[index]);
    }
}

impl DependenceGraph {
    /// The most nodes that a graph holds.
    pub const CAPACITY: usize = Nodes::BITS as usize;

    /// Removes every node.
    pub fn clear(&mut self) {
        self.nodes.clear();
    }

    /// Adds a node. `inputs` has a bit for each earlier node whose result it needs, and `after` for
    /// each that must merely start before it.
    pub fn push(&mut self, timing: Timing, latency: u32, inputs: u64, after: u64) {
        assert!(self.nodes.len() < Self::CAPACITY && (inputs | after) >> self.nodes.len() == 0);
        self.nodes.push(Node { timing, latency, inputs, after: after | inputs });
    }

    /// A better order of the nodes than that in which they were added, if one is found.
    pub fn schedule(&mut self, cpu: &CpuModel) -> Option<&[usize]> {
        let count = self.nodes.len();
        let mut height = [0; Self::CAPACITY];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            height[index] += node.latency;
            for input in members(node.inputs) {
                let path = height[index] - u32::from(cpu.cost(node.timing).read_delay);
                height[input] = height[input].max(path);
            }
        }
        let mut given = Pipeline::new(cpu);
        self.nodes.iter().enumerate().for_each(|(index, node)| given.issue(index, node));
        let to_beat = if cpu.out_of_order { given.finish * 2 / 3 } else { given.finish };
        if height.iter().any(|&path| path >= to_beat) {
            return None;
        }

        let mut pipeline = Pipeline::new(cpu);
        let mut waiting = Nodes::MAX >> (Self::CAPACITY - count);
        self.order.clear();
        while let Some(index) = members(waiting)
            .take(LOOKAHEAD)
            .filter(|&index| self.nodes[index].after & waiting == 0)
            .min_by_key(|&index| {
                let node = &self.nodes[index];
                (pipeline.slot(node, pipeline.operands_ready(node)).0, !height[index])
            })
        {
            pipeline.issue(index, &self.nodes[index]);
            waiting &= !(1 << index);
            self.order.push(index);
        }
        (pipeline.finish < to_beat).then_some(&self.order)
    }
}

/// Schedules allocated code.
#[derive(Default)]
pub(crate) struct Scheduler {
    graph: DependenceGraph,
    steps: Vec<Step>,
}

/// For a register or a part of memory: the last node to write it, and those that have read it since.
#[derive(Clone, Copy, Default)]
struct Resource {
    writer: Nodes,
    readers: Nodes,
}

impl Resource {
    /// Notes that `node` reads it, and returns the node that wrote it.
    fn read(&mut self, node: Nodes) -> Nodes {
        self.readers |= node;
        self.writer
    }

    /// Notes that `node` writes it, and returns the nodes that must come first.
    fn write(&mut self, node: Nodes) -> Nodes {
        let old = std::mem::replace(self, Resource { writer: node, readers: 0 });
        old.writer | old.readers
    }
}

const MEMORY: usize = Reg::LIMIT;
/// Spill slots are told apart by their number modulo this.
const SPILL_CLASSES: usize = 16;

impl Scheduler {
    /// Returns the number of runs of code that it reordered.
    pub(crate) fn run(
        &mut self,
        func: &Function,
        cpu: &CpuModel,
        allocation: &mut Allocation,
    ) -> u64 {
        let (least_frequency, least_steps) = if cpu.out_of_order { (64.0, 8) } else { (0.0, 3) };
        let effects = |step: Option<&Step>| match step {
            Some(&Step::Inst(inst)) => func.insts[inst as usize].effects,
            _ => Effects::empty(),
        };
        let mut reordered = 0;
        for (block, _) in
            func.blocks.iter().enumerate().filter(|(_, b)| b.frequency >= least_frequency)
        {
            let span = allocation.blocks[block].range();
            let mut first = span.start;
            for index in span.start..=span.end {
                let steps = &allocation.steps[..span.end];
                let pinned = index == span.end
                    || effects(steps.get(index))
                        .intersects(Effects::BARRIER | Effects::CALL | Effects::FUSES)
                    || effects(steps.get(index + 1)).contains(Effects::FUSES);
                if pinned || index - first == DependenceGraph::CAPACITY {
                    if index - first >= least_steps {
                        reordered += u64::from(self.reorder(func, cpu, allocation, first..index));
                    }
                    first = index + usize::from(pinned);
                }
            }
        }
        reordered
    }

    fn reorder(
        &mut self,
        func: &Function,
        cpu: &CpuModel,
        allocation: &mut Allocation,
        run: std::ops::Range<usize>,
    ) -> bool {
        let mut resources = [Resource::default(); MEMORY + 1 + SPILL_CLASSES];
        let resource = |place| match place {
            Place::Reg(reg) => Some(reg.index()),
            Place::Slot(slot) => Some(MEMORY + 1 + slot as usize % SPILL_CLASSES),
            Place::Constant(_) => None,
        };
        self.graph.clear();
        for (index, &step) in allocation.steps[run.clone()].iter().enumerate() {
            let (this, mut inputs, mut after) = (1 << index, 0, 0);
            let mut touch = |resource: Option<usize>, writes: bool| {
                let Some(state) = resource.map(|resource| &mut resources[resource]) else { return };
                if writes {
                    after |= state.write(this);
                } else {
                    inputs |= state.read(this);
                }
            };
            let (timing, loads) = match step {
                Step::Move(copy) => {
                    touch(resource(copy.from), false);
                    touch(resource(copy.to), true);
                    match (copy.from, copy.to) {
                        (Place::Slot(_), _) => (Timing::Load, false),
                        (_, Place::Slot(_)) => (Timing::Store, false),
                        _ => (Timing::Alu, false),
                    }
                }
                Step::Inst(inst) => {
                    let data = func.insts[inst as usize];
                    for writes in [false, true] {
                        for &operand in func.operands_of(inst as usize) {
                            if operand.is_def() == writes {
                                touch(resource(allocation.place(func, operand)), writes);
                            }
                        }
                    }
                    data.clobbers.for_each(|reg| touch(Some(reg.index()), true));
                    if data.effects.intersects(Effects::LOAD | Effects::STORE) {
                        touch(Some(MEMORY), data.effects.contains(Effects::STORE));
                    }
                    (
                        data.timing,
                        data.effects.contains(Effects::LOAD) && data.timing != Timing::Load,
                    )
                }
            };
            let latency =
                cpu.cost(timing).latency + if loads { cpu.cost(Timing::Load).latency } else { 0 };
            self.graph.push(timing, latency.into(), inputs & !this, after & !this);
        }
        let Some(order) = self.graph.schedule(cpu) else { return false };
        self.steps.clear();
        self.steps.extend(order.iter().map(|&index| allocation.steps[run.start + index]));
        allocation.steps[run].copy_from_slice(&self.steps);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::Cost;

    const IN_ORDER: CpuModel = CpuModel {
        issue_width: 1,
        out_of_order: false,
        loop_align: 4,
        costs: [Cost::new(1, 1, 1); Timing::COUNT],
    };

    #[test]
    fn independent_work_fills_the_wait_for_a_load() {
        let mut graph = DependenceGraph::default();
        for load in [0, 2] {
            graph.push(Timing::Load, 3, 0, 0);
            graph.push(Timing::Alu, 1, 1 << load, 0);
        }
        assert_eq!(graph.schedule(&IN_ORDER), Some(&[0, 2, 1, 3][..]));
    }

    #[test]
    fn every_order_keeps_the_dependences() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut reordered = 0;
        for _ in 0..300 {
            let mut graph = DependenceGraph::default();
            for index in 0..rng.usize(..=DependenceGraph::CAPACITY) {
                let [inputs, after] = [(); 2].map(|()| (1 << rng.usize(..=index)) >> 1);
                graph.push(Timing::Alu, rng.u32(1..6), inputs, after);
            }
            let nodes = graph.nodes.clone();
            let Some(order) = graph.schedule(&IN_ORDER) else { continue };
            let mut done = 0;
            for &index in order {
                assert_eq!(nodes[index].after & !done, 0);
                done |= 1 << index;
            }
            assert_eq!(done.count_ones() as usize, nodes.len());
            reordered += 1;
        }
        assert!(reordered > 100);
    }
}
