//! How often each block and edge is expected to run in one call.
//!
//! Edges get probabilities from their weights, or else from the heuristics of Ball and Larus.
//! Mass then flows from each loop's header through its body. What returns to the header gives the
//! loop's expected number of trips, as in Wu and Larus, and the loop acts as one node from outside.

use sinopia_flow::{DepthFirst, Graph, Loop, Loops};
use sinopia_ir::{Attrs, Block, Edge, Function, Opcode, Type};

use crate::Table;

/// The weight of an edge that nothing is known of.
const ORDINARY: f32 = 1.0;
/// An edge that leads only to cold code.
const COLD: f32 = 1.0 / 65536.0;
/// An edge that leaves a loop.
const LOOP_EXIT: f32 = 1.0 / 15.0;
/// An edge on which a number is zero or negative, or two pointers are equal.
const SPECIAL_VALUE: f32 = 0.6;
/// The most trips that a loop is expected to make.
const MAX_TRIPS: f32 = 4096.0;
/// Frequencies stay in this range, so that sums and ratios of them are finite.
const RANGE: (f32, f32) = (1e-12, 1e24);

/// Expected counts for one call of the function. They are positive for reachable code.
#[derive(Clone, Debug)]
pub struct Frequencies {
    blocks: Table<Block, f32>,
    probabilities: Table<Edge, f32>,
}

impl Frequencies {
    /// The estimates for `func`.
    pub fn new(
        func: &Function,
        order: &DepthFirst<Block>,
        loops: &Loops<Block>,
        cold: &Table<Block, bool>,
    ) -> Self {
        let mut probabilities = Table::new(func.edge_count(), 0.0);
        for &block in order.reverse_postorder() {
            let edges = func.succs(block);
            let weighted = edges.iter().any(|&edge| func.weight(edge) != 0);
            for &edge in edges {
                probabilities[edge] = if weighted {
                    func.weight(edge).max(1) as f32
                } else {
                    guess_weight(func, edge, loops, cold)
                };
            }
            let total: f32 = edges.iter().map(|&edge| probabilities[edge]).sum();
            edges.iter().for_each(|&edge| probabilities[edge] /= total);
        }
        Self { blocks: propagate(func, loops, &probabilities), probabilities }
    }

    /// How often `block` runs; the entry runs once.
    #[inline]
    pub fn block(&self, block: Block) -> f32 {
        self.blocks[block]
    }

    /// The chance that the source of `edge` takes it.
    #[inline]
    pub fn probability(&self, edge: Edge) -> f32 {
        self.probabilities[edge]
    }

    /// How often `edge` is taken.
    #[inline]
    pub fn edge(&self, func: &Function, edge: Edge) -> f32 {
        self.block(func.source(edge)) * self.probability(edge)
    }
}

pub(crate) fn cold_blocks(func: &Function, order: &DepthFirst<Block>) -> Table<Block, bool> {
    let mut cold = Table::new(func.block_count(), false);
    for (inst, call) in func.calls() {
        cold[func.block_of(inst)] |= call.attrs.contains(Attrs::COLD);
    }
    for &block in order.reverse_postorder().iter().rev() {
        // The way round a loop is not yet known to be cold.
        let leads_to_cold = |next| cold[next] && !order.retreats(block, next);
        cold[block] |= func.opcode(func.terminator(block)) != Opcode::Return
            && func.successors(block).all(leads_to_cold);
    }
    cold
}

fn guess_weight(
    func: &Function,
    edge: Edge,
    loops: &Loops<Block>,
    cold: &Table<Block, bool>,
) -> f32 {
    let (from, to) = (func.source(edge), func.target(edge));
    if cold[to] {
        COLD
    } else if loops.innermost(from).is_some_and(|inside| !loops.contains(inside, to)) {
        LOOP_EXIT
    } else if special_value_edge(func, from) == Some(edge) {
        SPECIAL_VALUE
    } else {
        ORDINARY
    }
}

fn special_value_edge(func: &Function, block: Block) -> Option<Edge> {
    let branch = func.terminator(block);
    let test = (func.opcode(branch) == Opcode::Branch).then(|| func.expr(func.arg(branch, 0)))?;
    let &[_, right] = test.operands() else { return None };
    let side = match (test.opcode, func.as_int(right)) {
        (Opcode::Eq | Opcode::Slt | Opcode::Sle, Some(0 | -1)) => 0,
        (Opcode::Ne | Opcode::Sgt | Opcode::Sge, Some(0 | -1)) => 1,
        (Opcode::Eq, _) if func.ty(right) == Type::PTR => 0,
        (Opcode::Ne, _) if func.ty(right) == Type::PTR => 1,
        _ => return None,
    };
    Some(func.succs(block)[side])
}

/// A loop whose body is being walked. Masses in it are for one run of its header.
struct OpenLoop {
    id: Loop,
    entering: f32,
    /// The edges that leave the body or return to the header.
    outgoing: Vec<Edge>,
}

fn propagate(
    func: &Function,
    loops: &Loops<Block>,
    probabilities: &Table<Edge, f32>,
) -> Table<Block, f32> {
    let mut blocks = Table::new(func.block_count(), 0.0);
    let mut masses = Table::new(func.edge_count(), 0.0f32);
    let mut scales = Table::new(loops.len(), 1.0);
    let mut open = Vec::<OpenLoop>::new();
    let note = |open: &mut Vec<OpenLoop>, edge: Edge| {
        let to = func.target(edge);
        if let Some(inner) = open
            .last_mut()
            .filter(|inner| to == loops.header(inner.id) || !loops.contains(inner.id, to))
        {
            inner.outgoing.push(edge);
        }
    };
    for &block in loops.nested_order() {
        let mut mass = if block == func.entry() {
            1.0
        } else {
            func.preds(block).map(|edge| masses[edge]).sum()
        };
        if let Some(id) = loops.headed_by(block) {
            open.push(OpenLoop {
                id,
                entering: std::mem::replace(&mut mass, 1.0),
                outgoing: Vec::new(),
            });
        }
        blocks[block] = mass;
        for &edge in func.succs(block) {
            masses[edge] = mass * probabilities[edge];
            note(&mut open, edge);
        }
        while let Some(OpenLoop { id, entering, outgoing }) =
            open.pop_if(|inner| loops.body(inner.id).last() == Some(&block))
        {
            let returns = |edge: &&Edge| func.target(**edge) == loops.header(id);
            let returning: f32 = outgoing.iter().filter(returns).map(|&edge| masses[edge]).sum();
            scales[id] = entering / (1.0 - returning).max(1.0 / MAX_TRIPS);
            for &edge in outgoing.iter().filter(|edge| !returns(edge)) {
                masses[edge] *= scales[id];
                note(&mut open, edge);
            }
        }
    }
    for id in loops.inner_first().rev() {
        scales[id] =
            (scales[id] * loops.parent(id).map_or(1.0, |parent| scales[parent])).min(RANGE.1);
    }
    for &block in loops.nested_order() {
        blocks[block] = (blocks[block] * loops.innermost(block).map_or(1.0, |id| scales[id]))
            .clamp(RANGE.0, RANGE.1);
    }
    blocks
}
