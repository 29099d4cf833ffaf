//! Steps addresses round a loop, instead of computing them afresh on each trip.
//!
//! Where addresses can scale an index, one that moves with the loop's counter becomes a base from
//! before the loop plus that counter. Any other gets a pointer of its own. If the counter is then
//! left with only the loop's test, a pointer takes that over.

use sinopia_analysis::{Evolution, Extension, Induction, LoopView, Uses, split_constant_offset};
use sinopia_ir::{Block, Builder, Edge, Flags, Function, Opcode, Type, Value};

use super::dce;
use crate::edit::{Trips, expand, preheader};
use crate::{Context, Goal, Outcome, size};

const MAX_SIZE: usize = 200;
/// Each address takes a register throughout the loop.
const MAX_ADDRESSES: usize = 6;
/// An address must be needed on this share of the trips.
const MIN_SHARE: f32 = 0.45;

struct Address {
    anchor: Value,
    evolution: Evolution,
    /// The counter that can be its index, and the scale.
    index: Option<(Induction, i64)>,
    /// Whether it is accessed on every trip.
    is_certain: bool,
}

struct Plan<'a> {
    view: LoopView<'a>,
    back_edge: Edge,
    addresses: Vec<Address>,
    /// The test that a pointer takes over, and which address that is.
    handover: Option<(Trips, usize)>,
}

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    if context.goal == Goal::Size || !context.analyses.has_cycle(func) {
        return Outcome::Unchanged;
    }
    let (loops, uses) = (context.analyses.loops(func), Uses::new(func));
    let leaves = LoopView::inner_first(loops).filter(|view| loops.is_leaf(view.id));
    let plans: Vec<_> = leaves.filter_map(|view| plan(func, context, view, &uses)).collect();
    let count = plans.iter().map(|plan| plan.addresses.len()).sum();
    let mut outcome = Outcome::Instructions.when(context.count("addresses reduced", count));
    for plan in &plans {
        let before = preheader(func, plan.view, &mut outcome);
        rewrite(func, plan, before);
    }
    let frees_counter = plans.iter().any(|plan| plan.handover.is_some());
    context.tidy(
        func,
        outcome,
        if frees_counter { &[super::combine::run, dce::run] } else { &[super::combine::run] },
    )
}

fn plan<'a>(
    func: &Function,
    context: &Context<'_>,
    view: LoopView<'a>,
    uses: &Uses<'_>,
) -> Option<Plan<'a>> {
    let back_edge = view.only_back_edge(func)?;
    let counters =
        || func.params(view.header()).iter().filter_map(|&param| view.induction(func, param));
    counters().next().and_then(|_| size::within(func, view.body(), MAX_SIZE))?;
    if view.insts(func).any(|inst| func.opcode(inst) == Opcode::Call) {
        return None;
    }
    let (tree, scales) = (context.analyses.dominators(func), context.machine.scales_indices);
    let mut addresses = Vec::<Address>::new();
    for inst in
        view.insts(func).filter(|&inst| matches!(func.opcode(inst), Opcode::Load | Opcode::Store))
    {
        let anchor = split_constant_offset(func, func.arg(inst, 0)).0;
        if func.opcode(anchor) != Opcode::Ptradd
            || view.is_invariant(func, anchor)
            || addresses.iter().any(|known| known.anchor == anchor)
        {
            continue;
        }
        let Some(evolution) = Evolution::of(func, view, anchor) else { continue };
        let stride = evolution.stride(func);
        let as_index = |counter: Induction| {
            let scale = stride?
                .checked_div(counter.step)
                .filter(|scale| scale * counter.step == stride.unwrap_or(0))?;
            (scales && matches!(scale, 1 | 2 | 4 | 8) && extends_freely(func, counter))
                .then_some((counter, scale))
        };
        let index = counters().find_map(as_index);
        let is_certain = tree.dominates(func.block_of(inst), func.source(back_edge));
        let is_common = || {
            let frequencies = context.analyses.frequencies(func);
            frequencies.block(func.block_of(inst)) >= MIN_SHARE * frequencies.block(view.header())
        };
        let pays = !scales || work(func, view, anchor, uses, true) > u32::from(index.is_none());
        if pays && (is_certain || is_common()) {
            addresses.push(Address { anchor, evolution, index, is_certain });
        }
    }
    (1..=MAX_ADDRESSES).contains(&addresses.len()).then_some(())?;
    let handover = Trips::of(func, view, tree)
        .and_then(|trips| Some((trips, heir(func, view, trips, &addresses, uses)?)));
    Some(Plan { view, back_edge, addresses, handover })
}

/// Whether `counter`, extended with zeros at no cost, steps as evenly as it does itself.
fn extends_freely(func: &Function, counter: Induction) -> bool {
    let (ty, flags) = (func.ty(counter.param), func.flags(counter.next));
    let stays_positive = flags.contains(Flags::NUW)
        || flags.contains(Flags::NSW) && func.as_int(counter.start) >= Some(0);
    ty == Type::I64 || ty == Type::I32 && counter.step > 0 && stays_positive
}

/// About how many instructions of the loop would go with `value`, where addresses scale an index.
fn work(func: &Function, view: LoopView<'_>, value: Value, uses: &Uses<'_>, is_root: bool) -> u32 {
    if view.is_invariant(func, value) || func.opcode(value) == Opcode::Param {
        return 0;
    }
    let count = func.args(value).get(1).and_then(|&operand| func.as_int(operand));
    let own = match func.opcode(value) {
        _ if is_root => 0,
        Opcode::Zext => 0,
        Opcode::Shl if matches!(count, Some(1..=3)) => 0,
        Opcode::Add | Opcode::Ptradd if count.is_some() && func.ty(value).bits() == 64 => 0,
        // One that something else uses stays.
        _ if uses.of(value) > 1 => return 0,
        Opcode::Mul | Opcode::Shl => 2,
        _ => 1,
    };
    own + func
        .args(value)
        .iter()
        .map(|&operand| work(func, view, operand, uses, false))
        .sum::<u32>()
}

/// The address that can take over the test, if the counter has no other use.
fn heir(
    func: &Function,
    view: LoopView<'_>,
    trips: Trips,
    addresses: &[Address],
    uses: &Uses<'_>,
) -> Option<usize> {
    let counter = trips.test.induction;
    let mut released = rustc_hash::FxHashMap::<Value, u32>::default();
    let mut pending: Vec<_> =
        addresses.iter().flat_map(|address| func.args(address.anchor)).copied().collect();
    pending.push(func.arg(func.terminator(func.source(trips.test.exit)), 0));
    while let Some(value) = pending.pop() {
        let count = released.entry(value).and_modify(|count| *count += 1).or_insert(1);
        if *count == uses.of(value)
            && !view.is_invariant(func, value)
            && addresses.iter().all(|address| address.anchor != value)
        {
            pending.extend(func.args(value));
        }
    }
    let is_free = [counter.param, counter.next]
        .iter()
        .all(|&value| uses.of(value) == released.get(&value).unwrap_or(&0) + 1);
    // The pointer must not come round to its end early. It cannot if the trips are few, or if it
    // would have to pass over all of memory.
    let is_short = func.ty(counter.param).bits() <= 32
        || trips.test.passes(func).is_some_and(|passes| passes < 1 << 32);
    let cannot_lap = is_short || view.exits(func).count() == 1;
    let steps = |address: &Address| {
        address.is_certain
            && address
                .evolution
                .stride(func)
                .is_some_and(|stride| (1..1 << 31).contains(&stride.unsigned_abs()))
    };
    let has_pointers = addresses.iter().all(|address| address.index.is_none());
    (is_free && cannot_lap && has_pointers).then(|| addresses.iter().position(steps))?
}

fn rewrite(func: &mut Function, plan: &Plan<'_>, before: Block) {
    let (entry, latch) = (func.succs(before)[0], func.terminator(func.source(plan.back_edge)));
    for (number, Address { anchor, evolution, index, .. }) in plan.addresses.iter().enumerate() {
        let builder = &mut Builder::before(func, func.terminator(before));
        let [start, step] = expand(builder, evolution);
        if let Some((counter, scale)) = *index {
            let [first, _] = expand(builder, &Evolution::Counter(counter, Extension::Unsigned));
            let base = crate::edit::advance(builder, start, first, -scale);
            let builder = &mut Builder::before(func, *anchor);
            let index = builder.resize(counter.param, Type::I64, false);
            let address = crate::edit::advance(builder, base, index, scale);
            func.replace(*anchor, address);
            continue;
        }
        let end = plan.handover.filter(|&(_, heir)| heir == number).map(|(trips, _)| {
            let count = trips.build(builder);
            let distance = builder.binary(Opcode::Mul, count, step);
            builder.binary(Opcode::Ptradd, start, distance)
        });
        let pointer = func.add_param(plan.view.header(), Type::PTR);
        let builder = &mut Builder::before(func, latch);
        let next = builder.binary(Opcode::Ptradd, pointer, step);
        if let Some(end) = end {
            let goes_round_if_true = builder.func.succs(builder.block())[0] == plan.back_edge;
            let test =
                builder.binary(if goes_round_if_true { Opcode::Ne } else { Opcode::Eq }, next, end);
            func.args_mut(latch)[0] = test;
        }
        func.push_edge_arg(entry, start);
        func.push_edge_arg(plan.back_edge, next);
        func.replace(*anchor, pointer);
    }
}
