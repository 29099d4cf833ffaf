//! Global value numbering.
//!
//! A value's number is the first value that computes the same. One walk of the dominator tree
//! replaces all that is fully redundant: congruent parameters, available expressions, and loads
//! whose bytes MemorySSA traces to a store or to another load. With every computation then known,
//! `partial` looks across joins for what is available on some paths or on all.

mod loads;
mod params;
mod partial;

use sinopia_analysis::{Aliasing, Analyses, AvailableExpressions, Key, MemorySsa};
use sinopia_flow::Dominators;
use sinopia_ir::{Block, Effects, Function, Module, Opcode};

use self::loads::{Contents, Read};
use self::partial::{Candidate, Wanted};
use crate::edit::absorb;
use crate::{Context, Outcome};

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let analyses = &context.analyses;
    let tree = analyses.dominators(func);
    let mut numbering = Numbering {
        module: context.module,
        analyses,
        tree,
        memory: analyses.memory_ssa(func),
        aliasing: analyses.aliasing(func, context.module),
        available: AvailableExpressions::new(func, tree),
        func,
    };
    let mut candidates = Vec::with_capacity(numbering.func.inst_count() / 3);
    let (mut params, mut redundant) = (0, 0);
    for &block in tree.preorder() {
        params += params::merge_congruent(numbering.func, block);
        redundant += numbering.block(block, &mut candidates);
    }
    numbering.func.assume_resolved();
    let (partial, reshaped) = partial::eliminate(&mut numbering, &candidates);
    let changed = context.count("parameters merged", params)
        | context.count("full redundancies", redundant)
        | context.count("partial redundancies", partial);
    Outcome::Instructions.when(changed) | reshaped
}

struct Numbering<'a> {
    func: &'a mut Function,
    module: &'a Module,
    analyses: &'a Analyses,
    tree: &'a Dominators<Block>,
    memory: &'a MemorySsa,
    aliasing: Aliasing<'a>,
    available: AvailableExpressions<'a>,
}

impl Numbering<'_> {
    /// Removes what is fully redundant in `block`, and lists what may be partly so.
    fn block(&mut self, block: Block, candidates: &mut Vec<Candidate>) -> usize {
        let is_join = self.func.pred_count(block) > 1;
        // Whether the instruction runs whenever the block starts.
        let mut is_certain = true;
        let mut removed = 0;
        let mut cursor = self.func.cursor(block);
        while let Some(inst) = cursor.next(self.func) {
            self.func.resolve_args(inst);
            let expr = self.func.expr(inst);
            let state = self.memory.before(inst).expect("the walk skips new instructions");
            let mut wanted = None;
            let known = match expr.opcode {
                opcode if opcode.is_pure() => {
                    wanted = (is_join && partial::is_worth_a_parameter(self.func, expr))
                        .then_some(Wanted::Pure(expr));
                    self.available.find_or_add(Key::pure(expr), inst, block)
                }
                Opcode::Call => Key::call(self.func, inst, state.as_u32())
                    .and_then(|key| self.available.find_or_add(key, inst, block)),
                _ if self.func.is_volatile(inst) => None,
                Opcode::Load => {
                    let read = Read::new(self.func, inst, expr.ty);
                    match self.contents(read, state, block) {
                        Contents::Unknown(clobber) => {
                            wanted = Some(Wanted::Load(read, clobber));
                            read.key(clobber)
                                .and_then(|key| self.available.find_or_add(key, inst, block))
                        }
                        contents => contents.build(self.func, inst),
                    }
                }
                Opcode::Store if self.changes_nothing(inst, state) => {
                    self.func.remove(inst);
                    removed += 1;
                    continue;
                }
                _ => None,
            };
            if let Some(known) = known {
                absorb(self.func, known, inst);
                self.func.replace(inst, known);
                removed += 1;
            } else {
                candidates.extend(wanted.map(|wanted| Candidate { inst, wanted, is_certain }));
                is_certain &= !self.func.effects(inst).contains(Effects::MAY_NOT_CONTINUE);
            }
        }
        removed
    }
}
