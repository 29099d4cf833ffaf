//! Copying blocks within a function, and mending SSA form afterwards.
//!
//! A value and its copies are the definitions of one variable, and until the repair a use of any of
//! them means whichever ran last. So a pass can copy and rewire as much as it likes, and pay for
//! one scan of the function at the end. Until then it must not replace values that were copied.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use sinopia_analysis::{LoopView, Use};
use sinopia_ir::{Block, Copies, Edge, Function, Value};
use smallvec::SmallVec;

use crate::edit::Variable;
use crate::{Context, Outcome};

#[derive(Default)]
pub(crate) struct Duplicator {
    copies: Copies,
    /// For each value that was copied or is a copy, the first original.
    family: SecondaryMap<Value, PackedOption<Value>>,
    /// Each such value, after that original.
    members: Vec<(Value, Value)>,
}

impl Duplicator {
    /// Copies `blocks`, which are listed after their dominators.
    pub(crate) fn copy(&mut self, func: &mut Function, blocks: &[Block]) -> &Copies {
        if self.members.is_empty() {
            self.family.resize(func.value_count() + func.value_count() / 4);
        }
        func.duplicate(blocks, &mut self.copies);
        let copies = std::mem::take(&mut self.copies);
        copies.pairs().for_each(|(original, copy)| self.add_copy(original, copy));
        self.copies = copies;
        &self.copies
    }

    /// Notes that `copy`, in a block of its own, is another definition of `original`.
    pub(crate) fn add_copy(&mut self, original: Value, copy: Value) {
        let first = self.family[original].expand().unwrap_or_else(|| {
            self.members.push((original, original));
            original
        });
        (self.family[original], self.family[copy]) = (first.into(), first.into());
        self.members.push((first, copy));
    }

    /// Copies `block` for `edges`, which led to it.
    pub(crate) fn copy_for(&mut self, func: &mut Function, block: Block, edges: &[Edge]) -> Block {
        let copy = self.copy(func, &[block]).block(block);
        edges.iter().for_each(|&edge| retarget(func, edge, copy));
        copy
    }

    /// Puts a copy of the loop's first trip before it.
    pub(crate) fn peel(&mut self, func: &mut Function, view: LoopView<'_>) -> &Copies {
        let entries: SmallVec<[Edge; 2]> = view.entries(func).collect();
        let first_header = self.copy(func, view.body()).block(view.header());
        for back_edge in func.preds(first_header).collect::<SmallVec<[Edge; 2]>>() {
            retarget(func, back_edge, view.header());
        }
        entries.into_iter().for_each(|edge| retarget(func, edge, first_header));
        &self.copies
    }

    /// Gives each use of a copied value the definition that reaches it.
    pub(crate) fn repair(mut self, func: &mut Function, context: &mut Context<'_>) -> Outcome {
        _ = context.settle(func, Outcome::Control);
        let mut uses = Vec::new();
        for inst in func.possible_users(|value| self.family[value].is_some()) {
            Use::for_each(func, inst, |place, used| {
                if let Some(first) = self.family[used].expand()
                    && func.defining_block(used) != Some(func.block_of(inst))
                {
                    uses.push((first, place));
                }
            });
        }
        uses.sort_by_key(|&(first, _)| first);
        self.members.sort_unstable();
        let mut variable = Variable::new(func, &context.analyses);
        for uses in uses.chunk_by(|a, b| a.0 == b.0) {
            let first = uses[0].0;
            variable.start(func.ty(first));
            let members = &self.members[self.members.partition_point(|member| member.0 < first)..];
            for &(_, member) in members.iter().take_while(|member| member.0 == first) {
                func.defining_block(member)
                    .into_iter()
                    .for_each(|block| variable.define(block, member));
            }
            for &(_, place) in uses {
                let value = variable.on_entry(func, place.block(func));
                place.set(func, value);
            }
        }
        context.settle(func, Outcome::Instructions)
    }
}

/// Makes `edge` lead to a block with the same parameters as its target.
pub(crate) fn retarget(func: &mut Function, edge: Edge, to: Block) {
    let args = SmallVec::<[Value; 8]>::from_slice(func.edge_args(edge));
    func.redirect(edge, to, &args);
}
