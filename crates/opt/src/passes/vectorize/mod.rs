//! Vectorises innermost loops of one block.
//!
//! A vector loop goes before the original, and makes as many trips as it can several at a time.
//! The original then does the rest, or all of them if the arrays turn out to overlap. The vector
//! body is built first and counted, and is thrown away unless it is clearly the shorter.

mod plan;
mod widen;
mod widths;

use rustc_hash::FxHashMap;
use sinopia_analysis::{LoopView, Uses};
use sinopia_ir::{Builder, Edge, Function, Opcode, Type, Value};

use self::plan::{Hazard, Plan};
use self::widen::Widener;
use crate::edit::{Duplicator, advance, distance_to_bound, preheader};
use crate::{Context, Goal, Outcome, size};

/// The largest loop that is tried.
const MAX_SIZE: usize = 160;
/// The most vector instructions that are worth having, for each scalar one that they replace.
const MAX_RATIO: f32 = 0.7;
/// The weights of the back edge and of the exit of the loop that does the rest. They also keep it
/// from being vectorised again.
const REMAINDER_WEIGHTS: [u32; 2] = [3, 1];
/// The weights of the edges to the vector loop, and past it.
const ENTRY_WEIGHTS: [u32; 2] = [15, 1];

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    if context.machine.vector_bytes == 0
        || context.goal == Goal::Size
        || !context.analyses.has_cycle(func)
    {
        return Outcome::Unchanged;
    }
    let uses = Uses::new(func);
    let is_candidate = |view: &LoopView<'_>| {
        view.body().len() == 1 && size::within(func, view.body(), MAX_SIZE).is_some()
    };
    let candidates = LoopView::inner_first(context.analyses.loops(func)).filter(is_candidate);
    let plans: Vec<_> =
        candidates.filter_map(|view| Plan::new(func, context, view, &uses)).collect();
    let mut duplicator = Duplicator::default();
    let vectorized = plans.iter().filter(|plan| vectorize(func, plan, &mut duplicator)).count();
    if context.count("loops vectorised", vectorized) {
        let repaired = duplicator.repair(func, context);
        context.tidy(func, repaired, &[super::combine::run])
    } else {
        Outcome::Unchanged
    }
}

fn vectorize(func: &mut Function, plan: &Plan<'_>, duplicator: &mut Duplicator) -> bool {
    let header = plan.view.header();
    let [setup, body] = [(); 2].map(|()| func.add_block());
    let position = func.position(func.terminator(header));
    let mut widener =
        Widener::new(Builder { position, ..Builder::at_end(func, body) }, setup, plan);
    let scalar_size =
        size::within(widener.builder.func, &[header], MAX_SIZE).unwrap_or(0) * plan.lanes as usize;
    let built = widener.body().filter(|_| widener.cost as f32 <= MAX_RATIO * scalar_size as f32);
    let Some(carried) = built else {
        [body, setup].into_iter().for_each(|block| func.remove_block(block));
        return false;
    };

    let before = preheader(func, plan.view, &mut Outcome::Control);
    func.resolve_args(func.terminator(before));
    let starts = func.edge_args(func.succs(before)[0]).to_vec();
    func.remove_terminator(before);
    let builder = &mut Builder { position, ..Builder::at_end(func, before) };
    let (trips, is_safe) = guard(builder, plan, &starts);
    let edges = builder.branch(is_safe, (setup, &[]), (header, &starts));
    weigh(builder.func, edges, ENTRY_WEIGHTS);

    builder.switch_to(setup);
    let available = if plan.can_finish { trips } else { builder.binary_imm(Opcode::Sub, trips, 1) };
    let done = builder.binary_imm(Opcode::And, available, -i64::from(plan.lanes));
    let start_of = |builder: &Builder<'_>, param| starts[builder.func.param_index(param)];
    let mut resumed = starts.clone();
    let mut initial = Vec::new();
    for induction in &plan.inductions {
        initial.push(start_of(builder, induction.param));
        resumed[builder.func.param_index(induction.param)] =
            advance(builder, start_of(builder, induction.param), done, induction.step);
    }
    for reduction in &plan.reductions {
        let start = start_of(builder, reduction.param);
        let vector = builder.func.ty(start).vector().expect("it was widened");
        let neutral = if reduction.is_idempotent() {
            builder.cast(Opcode::Splat, vector, start)
        } else {
            builder.func.constant(vector, 0)
        };
        initial.extend(std::iter::repeat_n(neutral, (plan.lanes / vector.lanes()) as usize));
    }
    builder.jump(body, &initial);

    // The first induction variable is the loop's own counter, which does not lap itself.
    builder.switch_to(body);
    let (after, end) =
        (builder.func.add_block(), resumed[builder.func.param_index(plan.inductions[0].param)]);
    let goes_on = builder.binary(Opcode::Ne, carried[0], end);
    builder.branch(goes_on, (body, &carried), (after, &[]));

    builder.switch_to(after);
    let mut parts = &carried[plan.inductions.len()..];
    let mut totals = FxHashMap::default();
    for reduction in &plan.reductions {
        let (place, lanes) =
            (builder.func.param_index(reduction.param), builder.func.ty(parts[0]).lanes());
        let own = parts.split_off(..(plan.lanes / lanes) as usize).expect("it has its parts");
        resumed[place] = fold_lanes(builder, reduction.opcode, own, starts[place]);
        totals.insert(reduction.result, resumed[place]);
    }
    let exit = plan.test.exit;
    if plan.can_finish {
        let results: Vec<_> = builder
            .func
            .edge_args(exit)
            .iter()
            .map(|arg| *totals.get(arg).unwrap_or(arg))
            .collect();
        let is_finished = builder.binary(Opcode::Eq, done, trips);
        builder.branch(is_finished, (builder.func.target(exit), &results), (header, &resumed));
        plan.reductions
            .iter()
            .for_each(|reduction| duplicator.add_copy(reduction.result, totals[&reduction.result]));
    } else {
        builder.jump(header, &resumed);
    }
    weigh(func, [plan.back_edge, exit], REMAINDER_WEIGHTS);
    true
}

fn weigh(func: &mut Function, edges: [Edge; 2], weights: [u32; 2]) {
    edges.into_iter().zip(weights).for_each(|(edge, weight)| func.set_weight(edge, weight));
}

/// `start`, combined with every lane of `parts`.
fn fold_lanes(builder: &mut Builder<'_>, opcode: Opcode, parts: &[Value], start: Value) -> Value {
    let ty = builder.func.ty(parts[0]);
    let merged = opcode
        .works_on(ty)
        .then(|| parts.iter().copied().reduce(|a, b| builder.binary(opcode, a, b)))
        .flatten();
    let lanes = merged
        .as_ref()
        .map_or(parts, std::slice::from_ref)
        .iter()
        .flat_map(|&part| (0..ty.lanes()).map(move |index| (part, index)));
    lanes.fold(start, |total, (part, index)| {
        let lane = builder.lane(part, index);
        builder.binary(opcode, total, lane)
    })
}

/// How many trips the loop is certain to make, and whether the vector loop may make them.
fn guard(builder: &mut Builder<'_>, plan: &Plan<'_>, starts: &[Value]) -> (Value, Value) {
    let header = plan.view.header();
    let mut first_trip: FxHashMap<_, _> =
        builder.func.params(header).iter().copied().zip(starts.iter().copied()).collect();
    let (counter, bound) = (plan.test.induction, plan.test.bound);
    let start = first_trip[&counter.param];
    let distance = distance_to_bound(builder, &plan.test, start);
    let distance = builder.resize(distance, Type::I64, false);
    let trips =
        builder.binary_imm(Opcode::Lshr, distance, counter.step.unsigned_abs().ilog2().into());

    let mut conditions = vec![
        builder.binary(plan.test.opcode, start, bound),
        builder.binary_imm(Opcode::Ugt, trips, i64::from(plan.lanes) - i64::from(plan.can_finish)),
    ];
    for &Hazard { earlier, later } in &plan.hazards {
        let [a, b] =
            [earlier, later].map(|access| plan.recompute(builder, &mut first_trip, access.address));
        if earlier.stride == later.stride {
            // The later access may not be a little ahead, where the earlier one has yet to be.
            let [a, b] = [a, b].map(|address| builder.reinterpret(address, Type::I64));
            let ahead = builder.binary(Opcode::Sub, b, a);
            let ahead = builder.binary_imm(Opcode::Sub, ahead, 1);
            conditions.push(builder.binary_imm(
                Opcode::Uge,
                ahead,
                earlier.stride * i64::from(plan.lanes) - 1,
            ));
        } else {
            let [a_end, b_end] = [(a, earlier), (b, later)].map(|(address, access)| {
                if access.stride == 0 {
                    builder.offset(address, access.size)
                } else {
                    advance(builder, address, trips, access.stride)
                }
            });
            let (is_below, is_above) =
                (builder.binary(Opcode::Ule, a_end, b), builder.binary(Opcode::Ule, b_end, a));
            conditions.push(builder.binary(Opcode::Or, is_below, is_above));
        }
    }
    let all = conditions.into_iter().reduce(|a, b| builder.binary(Opcode::And, a, b));
    (trips, all.expect("there are conditions"))
}
