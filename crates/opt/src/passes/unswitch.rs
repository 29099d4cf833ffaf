//! Takes branches on invariant conditions out of innermost loops, by making two versions.
//!
//! All the branches that would leave the loop are assumed not to, together, and the original loop
//! is kept for when one does. If there is none, one ordinary branch is decided in each version.

use sinopia_analysis::LoopView;
use sinopia_ir::{Block, Builder, Function, Opcode};
use smallvec::SmallVec;

use crate::edit::{Duplicator, enter_either, preheader};
use crate::{Context, Goal, Outcome, size};

/// The largest loop that is copied to lose its exits, and to lose an ordinary branch.
const MAX_FOR_EXITS: usize = 120;
const MAX_FOR_BRANCH: usize = 48;
/// The weights of the edges to the version without exits, and to the original.
const WEIGHTS: [u32; 2] = [64, 1];

/// Blocks with an invariant branch, and the edge of each that the new version takes.
type Assumptions = SmallVec<[(Block, usize); 4]>;

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    if context.goal == Goal::Size || !context.analyses.has_cycle(func) {
        return Outcome::Unchanged;
    }
    let loops = context.analyses.loops(func);
    let leaves = LoopView::inner_first(loops).filter(|view| loops.is_leaf(view.id));
    let chosen: Vec<_> = leaves.filter_map(|view| Some((view, plan(func, view)?))).collect();
    let mut duplicator = Duplicator::default();
    for (view, (assumptions, are_exits)) in &chosen {
        let before = preheader(func, *view, &mut Outcome::Control);

        let copies = duplicator.copy(func, view.body());

        let mut builder = Builder::before(func, func.terminator(before));
        let mut all_hold = builder.func.bool(true);
        for &(block, side) in assumptions {
            // The loop might never have branched on it, so it may be poison.
            let condition = builder.func.arg(builder.func.terminator(block), 0);
            let frozen = builder.unary(Opcode::Freeze, condition);
            let holds = builder.binary_imm(Opcode::Xor, frozen, side as i64);
            all_hold = builder.binary(Opcode::And, all_hold, holds);
            builder.func.keep_only_edge(builder.func.succs(copies.block(block))[side]);
        }
        let edges = enter_either(func, before, all_hold, copies.block(view.header()));
        if let [(block, side)] = assumptions[..] {
            func.keep_only_edge(func.succs(block)[1 - side]);
        }
        if *are_exits {
            edges.into_iter().zip(WEIGHTS).for_each(|(edge, weight)| func.set_weight(edge, weight));
        }
    }
    if context.count("loops unswitched", chosen.len()) {
        duplicator.repair(func, context)
    } else {
        Outcome::Unchanged
    }
}

/// What the new version assumes, and whether that is about exits.
fn plan(func: &Function, view: LoopView<'_>) -> Option<(Assumptions, bool)> {
    let size = size::within(func, view.body(), MAX_FOR_EXITS)?;
    let is_invariant_branch = |&block: &Block| {
        let branch = func.expr(func.terminator(block));
        branch.opcode == Opcode::Branch
            && !func.opcode(branch.args[0]).is_floating()
            && view.is_invariant(func, branch.args[0])
    };
    let mut branches = view.body().iter().copied().filter(is_invariant_branch);
    let staying_side = |block| {
        func.succs(block)
            .iter()
            .position(|&edge| !view.contains(func.target(edge)))
            .map(|exit| (block, 1 - exit))
    };
    let exits: Assumptions = branches.clone().filter_map(staying_side).collect();
    if exits.is_empty() {
        return branches
            .next()
            .filter(|_| size <= MAX_FOR_BRANCH)
            .map(|block| (Assumptions::from_elem((block, 0), 1), false));
    }
    Some((exits, true))
}
