//! Moves a computation down to the one branch arm that uses it.

use sinopia_analysis::Table;
use sinopia_ir::{Block, Effects, Function, Opcode, Place, Value};

use crate::{Context, Outcome};

/// How many blocks up from its uses a place for an instruction is looked for.
const MAX_CLIMB: usize = 16;

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let analyses = &context.analyses;
    let (order, tree, loops) =
        (analyses.order(func), analyses.dominators(func), analyses.loops(func));
    // The deepest block that dominates all the uses seen so far.
    let mut needed_in: Table<Value, Option<Block>> = Table::new(func.value_count(), None);
    let mut sunk = 0;
    for &block in order.reverse_postorder().iter().rev() {
        let mut is_written_later = false;
        let mut cursor = func.cursor_backward(block);
        while let Some(inst) = cursor.next(func) {
            let effects = func.effects(inst);
            is_written_later |= effects.contains(Effects::WRITES);
            let is_load = func.opcode(inst) == Opcode::Load;
            let is_movable = func.opcode(inst).is_pure() || is_load && !is_written_later;
            let is_good = |&lower: &Block| {
                let is_near = !is_load
                    || func.single_pred(lower).is_some_and(|edge| func.source(edge) == block);
                let frequencies = analyses.frequencies(func);
                is_near
                    && loops.innermost(lower) == loops.innermost(block)
                    && frequencies.block(lower) < 0.9 * frequencies.block(block)
            };
            let below = std::iter::successors(needed_in[inst].filter(|_| is_movable), |&lower| {
                tree.parent(lower)
            });
            let home = below
                .take_while(|&lower| lower != block)
                .take(MAX_CLIMB)
                .find(is_good)
                .unwrap_or(block);
            if home != block {
                func.move_to(
                    inst,
                    Place::Before(func.first(home).expect("a block has a terminator")),
                );
                sunk += 1;
            }
            func.for_each_use(inst, |used| {
                if func.is_placed(used) {
                    needed_in[used] = Some(
                        needed_in[used].map_or(home, |other| tree.common_ancestor(other, home)),
                    );
                }
            });
        }
    }
    Outcome::Instructions.when(context.count("instructions sunk", sunk))
}
