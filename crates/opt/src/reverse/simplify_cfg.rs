//! Adds control flow: a select becomes a diamond, a branch on `and` or `or` two branches, and a
//! block that has neither is split in the middle.

use sinopia_ir::{Block, Builder, Function, Opcode, Value};
use smallvec::SmallVec;

use super::without_poison;
use crate::{Context, Outcome};

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let mut changed = false;
    for &block in context.analyses.order(func).reverse_postorder() {
        let insts: Vec<_> = func.insts(block).collect();
        let mut has_other_sites = false;
        // Last first, so that splitting never moves an instruction twice.
        for &inst in insts.iter().rev() {
            let expand = match func.opcode(inst) {
                Opcode::Select => select_to_diamond,
                Opcode::Branch if is_joined_test(func, func.resolve(func.arg(inst, 0))) => {
                    part_tests
                }
                _ => continue,
            };
            has_other_sites = true;
            if context.takes_site() {
                func.resolve_args(inst);
                expand(func, block, inst);
                changed = true;
            }
        }
        if !has_other_sites && insts.len() > 1 && context.takes_site() {
            let middle = insts[insts.len() / 2];
            let rest = func.split_block(middle);
            func.add_jump(block, rest, &[], func.position(middle));
            changed = true;
        }
    }
    Outcome::Control.when(changed)
}

fn is_joined_test(func: &Function, condition: Value) -> bool {
    matches!(func.opcode(condition), Opcode::And | Opcode::Or)
}

fn select_to_diamond(func: &mut Function, block: Block, select: Value) {
    let ([condition, yes, no], position) = (func.expr(select).args, func.position(select));
    let join = func.split_block(select);
    let arms = [yes, no].map(|value| {
        let arm = func.add_block();
        func.add_jump(arm, join, &[value], position);
        arm
    });
    let mut builder = Builder { position, ..Builder::at_end(func, block) };
    let condition = without_poison(&mut builder, condition);
    builder.branch(condition, (arms[0], &[]), (arms[1], &[]));
    let chosen = func.add_param(join, func.ty(select));
    func.replace(select, chosen);
}

/// The joined test is poison if either part is, so neither needs freezing.
fn part_tests(func: &mut Function, block: Block, branch: Value) {
    let joined = func.expr(func.arg(branch, 0));
    let [first, second, _] = joined.args;
    let decided = func.succs(block)[usize::from(joined.opcode == Opcode::And)];
    let (target, args) = (func.target(decided), SmallVec::<[_; 8]>::from(func.edge_args(decided)));
    let undecided = func.split_block(branch);
    func.args_mut(branch)[0] = second;
    let mut builder = Builder { position: func.position(branch), ..Builder::at_end(func, block) };
    if joined.opcode == Opcode::And {
        builder.branch(first, (undecided, &[]), (target, &args));
    } else {
        builder.branch(first, (target, &args), (undecided, &[]));
    }
}
