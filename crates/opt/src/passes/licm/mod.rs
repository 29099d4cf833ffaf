//! Loop-invariant code motion.
//!
//! One walk hoists each instruction straight to the outermost loop in which it is invariant. For a
//! load, the write that MemorySSA leads to counts as one more operand. An instruction that can
//! fault leaves a loop only if it runs before anything there could end the loop or the program.
//! Afterwards [`promote`] keeps in a register what the loop alone reads and writes.

mod promote;

use sinopia_analysis::{Analyses, Definition, Location, LoopView, Table};
use sinopia_flow::{Dominators, Loop, Loops};
use sinopia_ir::{Block, Effects, Function, Module, Place, Value};

use crate::{Context, Outcome};

/// How many loops one instruction can leave in one run of the pass.
const MAX_LEVELS: usize = 8;

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    if !context.analyses.has_cycle(func) {
        return Outcome::Unchanged;
    }
    let moves = plan_hoists(func, context.module, &context.analyses);
    let loops = context.analyses.loops(func);
    let promotions = promote::plan(func, context.module, &context.analyses, &moves);

    let mut outcome = Outcome::Instructions.when(
        context.count("hoisted", moves.order.len())
            | context.count("places promoted", promotions.len()),
    );
    let mut preheaders = Table::new(loops.len(), None);
    for &(inst, id) in &moves.order {
        let preheader = *preheaders[id].get_or_insert_with(|| {
            crate::edit::preheader(func, LoopView { loops, id }, &mut outcome)
        });
        func.move_to(inst, Place::Before(func.terminator(preheader)));
    }
    if promotions.is_empty() {
        return outcome;
    }
    promotions.iter().for_each(|promotion| promotion.move_to_slot(func, &mut outcome));
    context.tidy(func, outcome, &[super::sroa::run])
}

/// The instructions that move, each to just before a loop.
struct Hoists {
    /// Operands come before their users.
    order: Vec<(Value, Loop)>,
    before: Table<Value, Option<Loop>>,
}

impl Hoists {
    /// Whether `value` will be defined outside the loop `id`.
    fn is_invariant(&self, func: &Function, loops: &Loops<Block>, id: Loop, value: Value) -> bool {
        match self.before[value] {
            Some(left) => left == id || !loops.contains(id, loops.header(left)),
            None => LoopView { loops, id }.is_invariant(func, value),
        }
    }
}

fn plan_hoists(func: &Function, module: &Module, analyses: &Analyses) -> Hoists {
    let (loops, tree) = (analyses.loops(func), analyses.dominators(func));
    let mut hoists = Hoists { order: Vec::new(), before: Table::new(func.value_count(), None) };
    // Whether each trip of the block's loop is certain to reach the end of the block.
    let mut always_finishes = Table::new(func.block_count(), false);
    for &block in loops.nested_order() {
        let Some(innermost) = loops.innermost(block) else { continue };
        let mut is_certain = loops.header(innermost) == block
            || func
                .single_pred(block)
                .map(|edge| func.source(edge))
                .is_some_and(|from| func.succs(from).len() == 1 && always_finishes[from]);
        for inst in func.insts(block) {
            let (opcode, effects) = (func.opcode(inst), func.effects(inst));
            let is_movable = !effects.is_observable() && func.results(inst).len() == 1;
            let is_invariant = |id| {
                func.args(inst).iter().all(|&operand| hoists.is_invariant(func, loops, id, operand))
            };
            if !is_movable || !is_invariant(innermost) {
                is_certain &=
                    opcode.is_terminator() || !effects.contains(Effects::MAY_NOT_CONTINUE);
                continue;
            }
            let location = Location::read_by(func, inst);
            let cannot_fault = !effects.contains(Effects::MAY_FAULT)
                || location.is_some_and(|location| {
                    location.is_always_readable(func, module, func.access(inst).align)
                });
            if !cannot_fault && !is_certain {
                continue;
            }
            let last_write = effects
                .contains(Effects::READS)
                .then(|| last_write(func, module, analyses, tree, inst, location));
            let pays = |id| {
                let frequencies = analyses.frequencies(func);
                frequencies.block(block)
                    >= LoopView { loops, id }
                        .entries(func)
                        .map(|edge| frequencies.edge(func, edge))
                        .sum()
            };
            let outermost = std::iter::successors(Some(innermost), |&id| loops.parent(id))
                .take(if cannot_fault { MAX_LEVELS } else { 1 })
                .take_while(|&id| {
                    is_invariant(id)
                        && last_write.is_none_or(|written_in| !loops.contains(id, written_in))
                        && pays(id)
                })
                .last();
            hoists.before[inst] = outermost;
            hoists.order.extend(outermost.map(|id| (inst, id)));
        }
        always_finishes[block] = is_certain;
    }
    hoists
}

/// The block since which what `reader` reads is unchanged.
fn last_write(
    func: &Function,
    module: &Module,
    analyses: &Analyses,
    tree: &Dominators<Block>,
    reader: Value,
    location: Option<Location>,
) -> Block {
    let memory = analyses.memory_ssa(func);
    let state = memory.before(reader).expect("nothing has changed yet");
    let clobber = location.map_or(state, |location| {
        memory.clobber(func, &analyses.aliasing(func, module), tree, state, location).state
    });
    match memory.definition(clobber) {
        Definition::Entry => func.entry(),
        Definition::Meet(join) => join,
        Definition::Write(write, _) => func.block_of(write),
    }
}
