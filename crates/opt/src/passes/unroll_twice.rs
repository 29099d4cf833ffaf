//! Makes a small counted loop do two trips for each test.
//!
//! If the number of trips is odd, a copy of one goes first.

use sinopia_analysis::LoopView;
use sinopia_ir::{Builder, Function, Opcode, Type};

use crate::edit::{Duplicator, Trips, enter_either, has_few_trips, preheader, retarget};
use crate::{Context, Goal, Outcome, size};

/// In a larger loop, the test is too small a part.
const MAX_SIZE: usize = 16;
/// In a function with more such loops, few can be hot, and each would triple its code.
const MAX_LOOPS: usize = 256;

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    if context.goal == Goal::Size || context.machine.is_small || !context.analyses.has_cycle(func) {
        return Outcome::Unchanged;
    }
    let plan = |view: LoopView<'_>| {
        let is_simple = |inst| func.opcode(inst) != Opcode::Call && !func.ty(inst).is_vector();
        size::within(func, view.body(), MAX_SIZE).filter(|_| {
            view.loops.is_leaf(view.id)
                && !has_few_trips(func, view)
                && view.insts(func).all(is_simple)
        })?;
        Trips::of(func, view, context.analyses.dominators(func))
            .filter(|_| view.exits(func).count() == 1)
    };
    let chosen: Vec<_> = LoopView::inner_first(context.analyses.loops(func))
        .filter_map(|view| Some((view, plan(view)?)))
        .take(MAX_LOOPS)
        .collect();
    let mut duplicator = Duplicator::default();
    chosen.iter().for_each(|&(view, trips)| double(func, view, trips, &mut duplicator));
    if !context.count("loops unrolled", chosen.len()) {
        return Outcome::Unchanged;
    }
    let repaired = duplicator.repair(func, context);
    context.tidy(
        func,
        repaired,
        &[super::combine::run, super::simplify_cfg::run, super::combine::run],
    )
}

fn double(func: &mut Function, view: LoopView<'_>, trips: Trips, duplicator: &mut Duplicator) {
    let (header, latch) = (view.header(), func.source(trips.test.exit));
    let round = usize::from(func.succs(latch)[0] == trips.test.exit);
    let before = preheader(func, view, &mut Outcome::Control);
    let builder = &mut Builder::before(func, func.terminator(before));
    let count = trips.build(builder);
    let is_odd = builder.cast(Opcode::Trunc, Type::I1, count);
    let mut copy_of_trip = |func: &mut Function| {
        let copies = duplicator.copy(func, view.body());
        retarget(func, func.succs(copies.block(latch))[round], header);
        copies.block(header)
    };
    let (odd_one, second) = (copy_of_trip(func), copy_of_trip(func));
    enter_either(func, before, is_odd, odd_one);
    let back_edge = func.succs(latch)[round];
    func.keep_only_edge(back_edge);
    retarget(func, back_edge, second);
}
