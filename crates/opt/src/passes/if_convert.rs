//! Replaces short branches by selects.
//!
//! Where both arms of a branch are cheap, cannot fault and rejoin at once, both are computed, and
//! a load or a store that each ends in becomes one. Two
//! tests of one value in a row also become one, which `combine` can then turn into a range check.

use sinopia_analysis::Location;
use sinopia_ir::{Block, Builder, Edge, Effects, Function, Module, Opcode, Place, Type, Value};
use smallvec::SmallVec;

use crate::edit::absorb;
use crate::{Context, Outcome, size};

/// The most instructions, selects included, that replace a branch.
const MAX_COST: usize = 6;
/// A branch that is known to go one way this many times more often is left to the predictor,
/// unless this little replaces it. A loop without it may be vectorised.
const PREDICTABLE: u32 = 32;
const MAX_PREDICTABLE_COST: usize = 2;
/// How many steps and extensions are looked through to find the cursor of a scan.
const MAX_SCAN_STEPS: usize = 6;
/// A longer block stays apart, since each branch in a row before it would move it all again.
const MAX_MERGED: usize = 64;

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let (mut selects, mut tests) = (0, 0);
    for &block in context.analyses.order(func).reverse_postorder().iter().rev() {
        while !func.is_removed(block) && func.opcode(func.terminator(block)) == Opcode::Branch {
            if flatten(func, context.module, block) {
                selects += 1;
            } else if join_tests(func, block) {
                tests += 1;
            } else {
                break;
            }
        }
    }
    Outcome::Control
        .when(context.count("branches flattened", selects) | context.count("tests joined", tests))
}

/// One side of a branch: the block that it runs, if any, and the edge that it ends in.
#[derive(Clone, Copy)]
struct Arm {
    block: Option<Block>,
    out: Edge,
    cost: usize,
    /// A last load or store that must not run always. It can merge with one in the other arm.
    access: Option<Value>,
}

fn arm(func: &Function, module: &Module, edge: Edge) -> Arm {
    let block = func.target(edge);
    let can_run_always = |inst: Value| match func.opcode(inst) {
        Opcode::Jump => true,
        Opcode::Load if func.effects(inst).is_observable() => false,
        Opcode::Load => Location::read_by(func, inst)
            .is_some_and(|read| read.is_always_readable(func, module, func.access(inst).align)),
        Opcode::Udiv | Opcode::Sdiv | Opcode::Urem | Opcode::Srem | Opcode::Fdiv | Opcode::Sqrt => {
            false
        }
        opcode => opcode.is_pure() && func.effects(inst) == Effects::empty(),
    };
    let is_access = |&inst: &Value| {
        matches!(func.opcode(inst), Opcode::Load | Opcode::Store) && func.flags(inst).is_empty()
    };
    let last_access = func.prev(func.terminator(block)).filter(is_access);
    let is_private = func.pred_count(block) == 1 && func.params(block).is_empty();
    match is_private.then(|| size::within(func, &[block], MAX_COST)).flatten() {
        Some(cost)
            if func.insts(block).all(|inst| can_run_always(inst) || Some(inst) == last_access) =>
        {
            Arm {
                block: Some(block),
                out: func.succs(block)[0],
                cost,
                access: last_access.filter(|&last| !can_run_always(last)),
            }
        }
        _ => Arm { block: None, out: edge, cost: 0, access: None },
    }
}

/// Whether one access, on selected operands, can do for both.
fn are_twins(func: &Function, a: Value, b: Value) -> bool {
    let types = |inst| {
        func.args(inst)
            .iter()
            .chain([&inst])
            .map(|&value| func.ty(value))
            .collect::<SmallVec<[_; 3]>>()
    };
    // A slot whose address is selected could no longer be promoted or be private.
    let is_in_slot =
        |inst| func.as_slot(Location::whole_object(func, func.arg(inst, 0)).object).is_some();
    types(a) == types(b) && (func.arg(a, 0) == func.arg(b, 0) || !is_in_slot(a) && !is_in_slot(b))
}

fn resolved_args(func: &Function, edge: Edge) -> SmallVec<[Value; 8]> {
    func.edge_args(edge).iter().map(|&arg| func.resolve(arg)).collect()
}

/// Moves all of `block` but its terminator to just before `terminator`.
fn speculate(func: &mut Function, block: Block, terminator: Value) {
    while let Some(inst) = func.first(block).filter(|&inst| !func.opcode(inst).is_terminator()) {
        func.move_to(inst, Place::Before(terminator));
    }
}

/// Whether `block` looks for one special element, and then goes on at `a` or at `b`. Such a branch
/// is predictable, while a select would make each load wait for the last.
fn steers_a_scan(func: &Function, block: Block, [a, b]: [Value; 2]) -> bool {
    let origin = |value| {
        let inner = |&value: &Value| {
            let expr = func.expr(value);
            let is_step = matches!(expr.opcode, Opcode::Add | Opcode::Ptradd)
                && func.as_constant(expr.args[1]).is_some();
            (is_step || matches!(expr.opcode, Opcode::Zext | Opcode::Sext)).then_some(expr.args[0])
        };
        std::iter::successors(Some(value), inner).take(MAX_SCAN_STEPS).last().unwrap_or(value)
    };
    let test = func.expr(func.arg(func.terminator(block), 0));
    if !matches!(test.opcode, Opcode::Eq | Opcode::Ne) || func.as_constant(test.args[1]).is_none() {
        return false;
    }
    let (element, cursor) = (func.expr(origin(test.args[0])), origin(a));
    let is_index = || {
        let address = func.expr(origin(element.args[0]));
        address.opcode == Opcode::Ptradd && origin(address.args[1]) == cursor
    };
    func.opcode(cursor) == Opcode::Param
        && origin(b) == cursor
        && (func.ty(cursor) == Type::PTR || element.opcode == Opcode::Load && is_index())
}

fn flatten(func: &mut Function, module: &Module, block: Block) -> bool {
    let edges = [func.succs(block)[0], func.succs(block)[1]];
    let [light, heavy] =
        [u32::min, u32::max].map(|pick| pick(func.weight(edges[0]), func.weight(edges[1])));
    let [yes, no] = edges.map(|edge| arm(func, module, edge));
    let join = func.target(yes.out);
    if join != func.target(no.out) {
        return false;
    }
    let (mut args, mut others) = (resolved_args(func, yes.out), resolved_args(func, no.out));
    if args.iter().zip(&others).any(|(&a, &b)| a != b && steers_a_scan(func, block, [a, b])) {
        return false;
    }
    let twins = match (yes.access, no.access) {
        (None, None) => None,
        (Some(a), Some(b)) if are_twins(func, a, b) => Some((a, b)),
        _ => return false,
    };
    if let Some((a, b)) = twins {
        others.iter_mut().filter(|other| **other == b).for_each(|other| *other = a);
    }
    let select_cost = |(&a, &b): (&Value, &Value)| {
        usize::from(a != b) * if func.ty(a).is_float() { 3 } else { 1 }
    };
    let is_predictable = heavy > light.saturating_mul(PREDICTABLE);
    let limit = if is_predictable { MAX_PREDICTABLE_COST } else { MAX_COST };
    if yes.cost + no.cost + args.iter().zip(&others).map(select_cost).sum::<usize>() > limit {
        return false;
    }
    let branch = func.terminator(block);
    for arm in [yes.block, no.block].into_iter().flatten() {
        speculate(func, arm, branch);
    }
    let condition = func.arg(branch, 0);
    if let Some((kept, dropped)) = twins {
        func.remove(dropped);
        absorb(func, kept, dropped);
        for index in 0..func.args(kept).len() {
            let (a, b) = (func.arg(kept, index), func.arg(dropped, index));
            func.args_mut(kept)[index] = Builder::before(func, branch).select(condition, a, b);
        }
        func.move_to(kept, Place::Before(branch));
    }
    for (arg, &other) in args.iter_mut().zip(&others).filter(|(arg, other)| **arg != **other) {
        *arg = Builder::before(func, branch).select(condition, *arg, other);
    }
    func.keep_only_edge(edges[0]);
    func.redirect(edges[0], join, &args);
    [yes.block, no.block].into_iter().flatten().for_each(|arm| func.remove_block(arm));
    if func.pred_count(join) == 1 && join != block && func.insts(join).nth(MAX_MERGED).is_none() {
        func.merge_blocks(edges[0]);
    }
    true
}

/// The value that the branch of `block` compares with a constant.
fn subject(func: &Function, block: Block) -> Option<Value> {
    let branch =
        Some(func.expr(func.terminator(block))).filter(|branch| branch.opcode == Opcode::Branch)?;
    let test = func.expr(branch.args[0]);
    let is_bound = matches!(test.opcode, Opcode::Slt | Opcode::Sgt | Opcode::Ult | Opcode::Ugt);
    (is_bound && func.as_constant(test.args[1]).is_some()).then_some(test.args[0])
}

/// Merges the next block's test into that of `block`, if they bound one value and fail alike.
fn join_tests(func: &mut Function, block: Block) -> bool {
    let Some(value) = subject(func, block) else { return false };
    for side in 0..2 {
        let (onward, out) = (func.succs(block)[side], func.succs(block)[1 - side]);
        let next = func.target(onward);
        if func.pred_count(next) != 1
            || !func.params(next).is_empty()
            || subject(func, next) != Some(value)
        {
            continue;
        }
        let second_branch = func.terminator(next);
        let second = func.arg(second_branch, 0);
        let is_like_out = |&edge: &Edge| {
            func.target(edge) == func.target(out)
                && resolved_args(func, edge) == resolved_args(func, out)
        };
        let second_out = func.succs(next).iter().position(is_like_out);
        let Some(second_out) = second_out.filter(|_| {
            func.first(next) == Some(second) && func.next(second) == Some(second_branch)
        }) else {
            continue;
        };
        // Both are poison only together, so plain logic serves.
        let first = func.arg(func.terminator(block), 0);
        let mut builder = Builder::before(func, second_branch);
        let first = builder.binary_imm(Opcode::Xor, first, i64::from(1 - side != second_out));
        let joined =
            builder.binary(if second_out == 0 { Opcode::Or } else { Opcode::And }, first, second);
        func.args_mut(second_branch)[0] = joined;
        func.keep_only_edge(onward);
        func.merge_blocks(onward);
        return true;
    }
    false
}
