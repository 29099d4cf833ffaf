//! What the allocator and the scheduler did with a function, for showing to people.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use sinopia_ir::{Function, Value};

use crate::cpu::Timing;
use crate::mir::{Move, Place, Step, VReg};
use crate::registers::Reg;
use crate::{Compiler, Target};

/// The interference graph and the schedule of a function.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The most used nodes of the interference graph, in the order of the code.
    pub nodes: Vec<Node>,
    /// How many nodes it has in all.
    pub node_count: usize,
    /// The edges between `nodes`, by index.
    pub edges: Vec<(usize, usize)>,
    /// The steps of each block, all in the order of the code.
    pub blocks: Vec<Vec<Scheduled>>,
}

/// A virtual register.
#[derive(Clone, Debug)]
pub struct Node {
    /// The value of the IR that it holds, unless it is a temporary.
    pub value: Option<Value>,
    /// The name and the DWARF number of the register that it starts in.
    pub register: Option<(String, u16)>,
    /// Whether it is ever in memory.
    pub is_spilled: bool,
}

/// An instruction, or a move that the allocator added.
#[derive(Clone, Debug)]
pub struct Scheduled {
    /// Its code.
    pub bytes: Range<u32>,
    /// The instruction of the IR that it is for.
    pub origin: Option<Value>,
    /// What kind of move it is, if it is one.
    pub role: Option<&'static str>,
    /// How many instructions the scheduler moved it down, or if negative, up.
    pub shift: i32,
    /// From the cycle of its block in which it can start to that of its result, counting only the
    /// issue width and the latencies through registers.
    pub cycles: Range<u32>,
}

impl<T: Target> Compiler<T> {
    /// The trace of `source`, which has just been compiled with [`Options::debug`](crate::Options),
    /// with at most `max_nodes` nodes.
    pub fn trace(&self, source: &Function, max_nodes: usize) -> Trace {
        let (func, blocks) = (&self.selection.func, self.placed_blocks());
        let mut weights = SecondaryMap::<VReg, f32>::new();
        let (mut defined, mut spilled) = (Vec::new(), SecondaryMap::<VReg, bool>::new());
        for block in blocks.iter().map(|placed| placed.block) {
            let residents = self.allocator.resident_params(func, block);
            for &param in func.params(block) {
                defined.push((
                    param,
                    residents.iter().find(|each| each.1 == param).map(|each| each.0),
                ));
            }
            for &step in self.allocation.steps_of(block) {
                match step {
                    Step::Move(copy) => spilled[copy.value] |= matches!(copy.to, Place::Slot(_)),
                    Step::Inst(inst) => {
                        for operand in func.operands_of(inst as usize) {
                            weights[operand.value] += func.blocks[block].frequency;
                            defined.extend(
                                operand.is_def().then_some((operand.value, Some(operand.reg))),
                            );
                        }
                    }
                }
            }
        }
        let mut heaviest: Vec<_> = (0..defined.len()).collect();
        heaviest.sort_by(|&a, &b| weights[defined[b].0].total_cmp(&weights[defined[a].0]));
        heaviest.truncate(max_nodes);
        heaviest.sort_unstable();
        let chosen: Vec<_> = heaviest.into_iter().map(|index| defined[index]).collect();

        let mut values = SecondaryMap::<VReg, Option<Value>>::new();
        for value in (0..source.value_count() as u32).map(Value::from_u32) {
            self.selection
                .reg_of(value)
                .into_iter()
                .for_each(|reg| _ = values[reg].get_or_insert(value));
        }
        let index = |reg| chosen.iter().position(|each| each.0 == reg).expect("it was chosen");
        let edges = self.allocator.edges(chosen.iter().map(|each| each.0)).into_iter();
        let mut edges: Vec<_> =
            edges.map(|(a, b)| (index(a).min(index(b)), index(a).max(index(b)))).collect();
        edges.sort_unstable();
        edges.dedup();
        let node = |&(reg, colour): &(VReg, Option<Reg>)| Node {
            value: values[reg],
            register: colour.map(T::describe),
            is_spilled: spilled[reg] || colour.is_none(),
        };
        Trace {
            nodes: chosen.iter().map(node).collect(),
            node_count: defined.len(),
            edges,
            blocks: blocks
                .iter()
                .map(|placed| self.schedule_of(placed.block, &placed.offsets))
                .collect(),
        }
    }

    fn schedule_of(&self, block: usize, offsets: &[u32]) -> Vec<Scheduled> {
        let (func, cpu) = (&self.selection.func, self.target.cpu());
        let (mut ready, mut issued, mut rank) =
            ([0; Reg::LIMIT], 0, func.blocks[block].insts.start as i32);
        let width = u32::from(cpu.issue_width);
        let schedule = |(&step, span): (&Step, &[u32])| {
            let (places, timing, role, shift): (Vec<_>, _, _, _) = match step {
                Step::Move(copy) => {
                    let (timing, role) = copy.describe();
                    (vec![(copy.from, false), (copy.to, true)], timing, Some(role), 0)
                }
                Step::Inst(inst) => {
                    let operands = func.operands_of(inst as usize).iter();
                    let places =
                        operands.map(|&each| (self.allocation.place(func, each), each.is_def()));
                    rank += 1;
                    (
                        places.collect(),
                        func.insts[inst as usize].timing,
                        None,
                        rank - 1 - inst as i32,
                    )
                }
            };
            let registers = |written: bool| {
                places.iter().filter_map(move |&(place, is_def)| match place {
                    Place::Reg(reg) if is_def == written => Some(reg.index()),
                    _ => None,
                })
            };
            let start = registers(false).map(|reg| ready[reg]).fold(issued / width, u32::max);
            let takes_time = u32::from(span[0] < span[1]);
            let end = start + takes_time * u32::from(cpu.cost(timing).latency);
            issued = takes_time + if cpu.out_of_order { issued } else { issued.max(start * width) };
            registers(true).for_each(|reg| ready[reg] = end);
            Scheduled {
                bytes: span[0]..span[1],
                origin: self.origin(step),
                role,
                shift,
                cycles: start..end,
            }
        };
        self.allocation.steps_of(block).iter().zip(offsets.windows(2)).map(schedule).collect()
    }
}

impl Move {
    fn describe(self) -> (Timing, &'static str) {
        use Timing::{Alu, Load, Store};
        match (self.from, self.to) {
            (Place::Constant(_), _) => (Alu, "constant"),
            (Place::Slot(_), _) => (Load, "reload"),
            (_, Place::Slot(_)) => (Store, "spill"),
            _ => (Alu, "copy"),
        }
    }
}
