//! Turns `while` loops into `do … while` loops behind a guard.
//!
//! The header is copied for the way in, and the original is left at the bottom. A trip then takes
//! one branch instead of two, and the body is certain to run once the guard is passed, which lets
//! `licm` hoist what can fault.

use sinopia_analysis::LoopView;
use sinopia_ir::{Edge, Function, Opcode, Value};
use smallvec::SmallVec;

use crate::edit::Duplicator;
use crate::{Context, Goal, Outcome, size};

/// The largest header that is copied, for speed and for size.
const MAX_HEADER: [usize; 2] = [16, 2];
/// A value that is defined this deep in loops may need a parameter in each of them.
const MAX_DEPTH: usize = 32;

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    if !context.analyses.has_cycle(func) {
        return Outcome::Unchanged;
    }
    let limit = MAX_HEADER[usize::from(context.goal == Goal::Size)];
    let loops = context.analyses.loops(func);
    let views = LoopView::inner_first(loops).filter(|view| loops.depth(view.header()) <= MAX_DEPTH);
    // Outer loops go first: the copy of an inner header would look like a way into the outer loop.
    let chosen: Vec<_> =
        views.rev().filter_map(|view| Some((view, edge_into_body(func, view, limit)?))).collect();
    let mut duplicator = Duplicator::default();
    for &(view, into_body) in &chosen {
        let entries: SmallVec<[Edge; 2]> = view.entries(func).collect();
        if func.pred_count(func.target(into_body)) > 1 {
            func.split_edge(into_body);
        }
        duplicator.copy_for(func, view.header(), &entries);
    }
    if context.count("loops rotated", chosen.len()) {
        duplicator.repair(func, context)
    } else {
        Outcome::Unchanged
    }
}

/// The edge from the header to the rest of the loop, if the loop tests at the top only, or if
/// the first test there needs no guard.
fn edge_into_body(func: &Function, view: LoopView<'_>, limit: usize) -> Option<Edge> {
    let is_real_exit = |&edge: &Edge| {
        !view.contains(func.target(edge))
            && func.opcode(func.terminator(func.target(edge))) != Opcode::Unreachable
    };
    let into_body = match *func.succs(view.header()) {
        [a, b] if is_real_exit(&a) => b,
        [a, b] if is_real_exit(&b) => a,
        _ => return None,
    };
    let tests_at_bottom =
        view.back_edges(func).all(|edge| func.succs(func.source(edge)).iter().any(is_real_exit));
    let is_copyable = size::within(func, &[view.header()], limit).is_some();
    let pays = !tests_at_bottom || starts_with_constants(func, view);
    (pays && is_copyable && func.target(into_body) != view.header()).then_some(into_body)
}

/// Whether the header only compares constants in the first trip.
fn starts_with_constants(func: &Function, view: LoopView<'_>) -> bool {
    let test = func.expr(func.arg(func.terminator(view.header()), 0));
    let is_constant = |&operand: &Value| {
        view.entries(func).all(|edge| func.opcode(func.before_edge(edge, operand)) == Opcode::Const)
    };
    test.opcode.is_int_compare()
        && func.insts(view.header()).count() == 2
        && test.operands().iter().all(is_constant)
}
