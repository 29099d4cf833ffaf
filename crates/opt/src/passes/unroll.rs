//! Unrolls the small innermost loops whose number of trips is a constant.
//!
//! Each trip is peeled off in turn with its exit test decided, until none is left. The counter is
//! then a constant in each copy. That is folded at once, so that a loop around it is seen at its true size.

use sinopia_analysis::{ExitTest, LoopView};
use sinopia_ir::{Attrs, Function, Opcode, Value};

use super::{combine, early_cse, simplify_cfg, sroa};
use crate::edit::Duplicator;
use crate::{Context, Goal, Outcome, size};

/// The most code that a loop may become, for speed and for size.
const MAX_UNROLLED: [usize; 2] = [150, 8];
/// Allowed on top if the loop indexes a slot or constant data, which then dissolves.
const FOLDING_BONUS: usize = 200;
/// Allowed on top in a function that a profile found hot.
const HOT_BONUS: usize = 250;
/// A small core gets one part in this many of that.
const SMALL_CORE_SHARE: usize = 4;
/// How many loops of one nest are unrolled, from the inside out.
const MAX_LEVELS: usize = 3;
const MAX_TRIPS: u64 = 32;

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let mut outcome = Outcome::Unchanged;
    for _ in 0..MAX_LEVELS {
        let Some(were_nested) =
            context.analyses.has_cycle(func).then(|| unroll_leaves(func, context)).flatten()
        else {
            break;
        };
        outcome = Outcome::Settled;
        if !were_nested {
            break;
        }
    }
    outcome
}

/// Unrolls what it can. If that is anything, tells whether a loop around it might be next.
fn unroll_leaves(func: &mut Function, context: &mut Context<'_>) -> Option<bool> {
    let loops = context.analyses.loops(func);
    let leaves = LoopView::inner_first(loops).filter(|view| loops.is_leaf(view.id));
    let chosen: Vec<_> =
        leaves.filter_map(|view| Some((view, plan(func, context, view)?))).collect();
    let mut duplicator = Duplicator::default();
    for &(view, (test, passes)) in &chosen {
        let tester = func.source(test.exit);
        let exit_side = usize::from(func.succs(tester)[1] == test.exit);
        for _ in 0..passes {
            let copy = duplicator.peel(func, view).block(tester);
            func.keep_only_edge(func.succs(copy)[1 - exit_side]);
        }
        func.keep_only_edge(test.exit);
    }
    let were_nested = chosen.iter().any(|(view, _)| loops.parent(view.id).is_some());
    context.count("loops unrolled", chosen.len()).then(|| {
        let repaired = duplicator.repair(func, context);
        _ = context.tidy(
            func,
            repaired,
            &[simplify_cfg::run, combine::run, simplify_cfg::run, sroa::run, early_cse::run],
        );
        were_nested
    })
}

/// The test that ends the loop, and how often it passes first.
fn plan(func: &Function, context: &Context<'_>, view: LoopView<'_>) -> Option<(ExitTest, u64)> {
    let tests = view.exit_tests(func, context.analyses.dominators(func));
    let (test, passes) = tests
        .filter_map(|test| Some((test, test.passes(func)?)))
        .min_by_key(|&(_, passes)| passes)?;
    let is_hot = context.goal == Goal::Speed && context.attrs.contains(Attrs::HOT);
    let limit =
        MAX_UNROLLED[usize::from(context.goal == Goal::Size)] + if is_hot { HOT_BONUS } else { 0 };
    size::within(func, view.body(), limit).filter(|_| passes < MAX_TRIPS)?;
    let trip = surviving_size(func, view);
    let dissolves = |inst| {
        let base = (func.opcode(inst) == Opcode::Ptradd).then(|| func.arg(inst, 0));
        let data = base.and_then(|base| context.module.data_of(func.as_symbol(base)?));
        data.is_some_and(|data| !data.writable)
            || base.is_some_and(|base| func.as_slot(base).is_some())
    };

    let bonus = if context.goal == Goal::Speed && view.insts(func).any(dissolves) {
        FOLDING_BONUS
    } else {
        0
    };
    let share =
        if context.machine.is_small && context.goal == Goal::Speed { SMALL_CORE_SHARE } else { 1 };
    (passes == 0 || trip * (passes as usize + 1) <= (limit + bonus) / share)
        .then_some((test, passes))
}

/// The size of one trip, without what folds once the counters are constants.
fn surviving_size(func: &Function, view: LoopView<'_>) -> usize {
    let is_constant = |value| func.opcode(value) == Opcode::Const;
    let is_counter = |&param: &Value| {
        view.induction(func, param).is_some_and(|counter| is_constant(counter.start))
    };
    let mut folded: Vec<_> =
        func.params(view.header()).iter().copied().filter(is_counter).collect();
    let mut size = 0;
    for inst in view.insts(func) {
        let folds = |operand: &Value| is_constant(*operand) || folded.contains(operand);
        match func.opcode(inst) {
            opcode
                if (opcode.is_pure() || opcode == Opcode::Branch)
                    && func.args(inst).iter().all(folds) =>
            {
                folded.push(inst)
            }
            Opcode::Ptradd if folds(&func.arg(inst, 1)) => {}
            _ => size += size::of_inst(func, inst),
        }
    }
    size
}
