//! Preheaders: the one block that leads into a loop, and nowhere else.

use sinopia_analysis::LoopView;
use sinopia_ir::{Block, Builder, Edge, Function, Value};
use smallvec::SmallVec;

use crate::Outcome;
use crate::edit::{replace_trivial_params, retarget};

/// The preheader of a loop. If it has to be made, `outcome` says so; `view` then still describes
/// the loop, but the loops around it lack the new block.
pub(crate) fn preheader(func: &mut Function, view: LoopView<'_>, outcome: &mut Outcome) -> Block {
    match view.entries(func).collect::<SmallVec<[Edge; 2]>>()[..] {
        [only] if func.succs(func.source(only)).len() == 1 => func.source(only),
        ref entries => {
            *outcome = Outcome::Control;
            funnel(func, entries)
        }
    }
}

/// Makes `preheader` go to `other` if `condition` holds, with the same arguments. Gives both edges.
pub(crate) fn enter_either(
    func: &mut Function,
    preheader: Block,
    condition: Value,
    other: Block,
) -> [Edge; 2] {
    let (jump, entry) = (func.terminator(preheader), func.succs(preheader)[0]);
    func.resolve_args(jump);
    let (header, args, position) =
        (func.target(entry), func.edge_args(entry).to_vec(), func.position(jump));
    func.remove_terminator(preheader);
    Builder { position, ..Builder::at_end(func, preheader) }.branch(
        condition,
        (other, &args),
        (header, &args),
    )
}

/// Sends `edges`, which share a target, through one new block.
fn funnel(func: &mut Function, edges: &[Edge]) -> Block {
    if let &[only] = edges {
        return func.split_edge(only);
    }
    let target = func.target(edges[0]);
    let block = func.add_block();
    let params: SmallVec<[_; 8]> = (0..func.params(target).len())
        .map(|index| func.add_param(block, func.ty(func.params(target)[index])))
        .collect();
    func.add_jump(block, target, &params, func.position(func.terminator(func.source(edges[0]))));
    edges.iter().for_each(|&edge| retarget(func, edge, block));
    replace_trivial_params(func, block);
    block
}
