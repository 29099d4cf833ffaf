//! Schedules the loops of an in-order processor before allocation.
//!
//! Afterwards, reuse of registers has tied most instructions together. In SSA form only true
//! dependences do, and the allocator then gives the overlapping values registers of their own.

use cranelift_entity::EntityRef;

use super::{DependenceGraph, Nodes, Resource};
use crate::cpu::CpuModel;
use crate::mir::{Effects, Function, Inst, VReg};
use crate::table::reset;

/// A block is scheduled if it runs this often for each call, which is to say in a loop.
const HOT: f32 = 1.5;

#[derive(Default)]
pub(crate) struct EarlyScheduler {
    graph: DependenceGraph,
    values: Vec<Resource>,
    /// For each value that the block passes on, the parameter that it replaces.
    replaces: Vec<Option<VReg>>,
    insts: Vec<Inst>,
}

impl EarlyScheduler {
    /// Returns the number of runs of code that it reordered.
    pub(crate) fn run(&mut self, func: &mut Function, cpu: &CpuModel) -> u64 {
        if cpu.out_of_order || func.blocks.iter().all(|block| block.frequency < HOT) {
            return 0;
        }
        reset(&mut self.values, func.values.len(), Resource::default());
        reset(&mut self.replaces, func.values.len(), None);
        for (param, arg) in func.edges.iter().flat_map(|edge| func.bindings(edge)) {
            self.replaces[arg.index()] = Some(param);
        }
        let mut reordered = 0;
        for block in 0..func.blocks.len() {
            let data = func.blocks[block];
            let mut first = data.insts.start as usize;
            for index in data.insts.range().filter(|_| data.frequency >= HOT) {
                let is_pinned =
                    func.insts[index].effects.intersects(Effects::BARRIER | Effects::CALL);
                if is_pinned || index + 1 - first == DependenceGraph::CAPACITY {
                    if index - first >= 2 {
                        reordered += u64::from(self.reorder(func, cpu, first..index + 1));
                    }
                    first = index + 1;
                }
            }
        }
        reordered
    }

    /// Reorders `run`, whose last instruction stays last.
    fn reorder(
        &mut self,
        func: &mut Function,
        cpu: &CpuModel,
        run: std::ops::Range<usize>,
    ) -> bool {
        let mut memory = Resource::default();
        self.graph.clear();
        for (index, inst) in run.clone().enumerate() {
            let (data, this) = (func.insts[inst], 1 << index);
            let (mut inputs, mut after): (Nodes, Nodes) =
                (0, if inst + 1 == run.end { this - 1 } else { 0 });
            for operand in func.operands_of(inst) {
                let value = operand.value.index();
                if operand.is_def() {
                    // The two can share a register only if the old value is dead by then.
                    after |= self.replaces[value].map_or(0, |old| self.values[old.index()].readers);
                    self.values[value].write(this);
                } else {
                    inputs |= self.values[value].read(this);
                }
            }
            if data.effects.contains(Effects::STORE) {
                after |= memory.write(this);
            } else if data.effects.contains(Effects::LOAD) {
                after |= memory.read(this);
            }
            self.graph.push(
                data.timing,
                cpu.cost(data.timing).latency.into(),
                inputs,
                after & !this,
            );
        }
        for operand in run.clone().flat_map(|inst| func.operands_of(inst)) {
            self.values[operand.value.index()] = Resource::default();
        }
        let Some(order) = self.graph.schedule(cpu) else { return false };
        self.insts.clear();
        self.insts.extend(order.iter().map(|&index| func.insts[run.start + index]));
        func.insts[run].copy_from_slice(&self.insts);
        true
    }
}
