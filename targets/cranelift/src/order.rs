//! Orders a block for an in-order processor. Cranelift has no scheduler, and keeps the order it is given.

use sinopia_codegen::cpu::{CpuModel, Timing};
use sinopia_codegen::schedule::DependenceGraph;
use sinopia_ir::{Effects, Function, Opcode, Value};

/// Reorders `insts`, which are those of one block.
pub(crate) fn schedule(func: &Function, cpu: &CpuModel, insts: &mut [Value]) {
    let is_pinned = |&inst: &Value| {
        let moves = func.opcode(inst).is_pure()
            || matches!(func.opcode(inst), Opcode::Load | Opcode::Store);
        !moves || func.is_volatile(inst)
    };
    let mut graph = DependenceGraph::default();
    for run in insts.split_mut(is_pinned).flat_map(|run| run.chunks_mut(DependenceGraph::CAPACITY))
    {
        graph.clear();
        let (mut writes, mut others) = (0, 0);
        for (index, &inst) in run.iter().enumerate() {
            let earlier =
                func.args(inst).iter().filter_map(|arg| run[..index].iter().position(|i| i == arg));
            let inputs = earlier.fold(0, |inputs, earlier| inputs | 1 << earlier);
            let (effects, mut after) = (func.effects(inst), 0);
            if effects.contains(Effects::WRITES) {
                (after, writes) = (writes | others, writes | 1 << index);
            } else if !effects.is_empty() {
                (after, others) = (writes, others | 1 << index);
            }
            let timing = Timing::of(func.opcode(inst));
            graph.push(timing, cpu.cost(timing).latency.into(), inputs, after);
        }
        if let Some(order) = graph.schedule(cpu) {
            let ordered: Vec<_> = order.iter().map(|&index| run[index]).collect();
            run.copy_from_slice(&ordered);
        }
    }
}
