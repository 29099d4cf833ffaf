//! Replaces calls by their callees.
//!
//! Callees are already simplified, and have had their own calls inlined, so their size is what the
//! caller will pay. A call earns a larger callee by being in a loop, by passing constants or local
//! addresses that the callee can fold, and most of all by being the only use of its callee.
//!
//! An indirect call cannot be judged, and is marked. `inline-resolved` takes the marked calls whose
//! callees have since become known.

use sinopia_analysis::{Analyses, split_constant_offset};
use sinopia_ir::{
    Access, Attrs, Block, Builder, Copies, Function, Linkage, Module, Opcode, Passing, Position,
    SlotData, Value,
};
use smallvec::SmallVec;

use crate::call_graph::Callee;
use crate::{Context, Goal, Outcome};

/// The size of callee that any call that is not cold may take, beyond the size of the call.
const BASE_LIMIT: usize = 16;
/// Added for a call in a loop, and for a callee marked `inlinehint`.
const LOOP_BONUS: usize = 64;
const HINT_BONUS: usize = 40;
/// Added for a call that a profile found hot.
const HOT_BONUS: usize = 400;
/// Added for each argument that is a constant, and for each that points into a slot.
const CONSTANT_BONUS: usize = 4;
const SLOT_BONUS: usize = 12;
/// The size of a callee that is inlined because the original can then go.
const ONLY_USE_LIMIT: usize = 2500;
/// How deep a chain of such callees may be, since each link optimises all the earlier ones again.
const ONLY_USE_DEPTH: usize = 12;
/// A caller of this many instructions takes only callees that are no larger than their calls.
const CALLER_LIMIT: usize = 40_000;
/// The most stack that a callee may bring along, so that recursion does not run out of it.
const MAX_STACK_BYTES: u64 = 4096;

/// What the inliner needs to know of a callee.
#[derive(Debug)]
pub(crate) struct Summary {
    blocks: Vec<Block>,
    /// About the number of machine instructions, where cold ones count for less.
    size: usize,
    stack_bytes: u64,
    has_cycle: bool,
    /// Whether it calls itself, or does something that needs a frame of its own.
    must_stay: bool,
}

impl Summary {
    fn new(func: &Function) -> Self {
        let analyses = Analyses::default();
        let blocks = analyses.order(func).reverse_postorder().to_vec();
        let mut slots = Vec::new();
        let (mut size, mut must_stay) = (0, false);
        for &block in &blocks {
            let mut block_size = 0;
            for inst in func.insts(block) {
                block_size += crate::size::of_inst(func, inst);
                if !func.opcode(inst).is_pure() {
                    must_stay |=
                        func.direct_callee(inst) == Some(func.symbol) || func.needs_own_frame(inst);
                }
                if !func.slots.is_empty() {
                    func.for_each_use(inst, |used| slots.extend(func.as_slot(used)));
                }
            }
            size += if func.opcode(func.terminator(block)) == Opcode::Unreachable {
                block_size / 4
            } else {
                block_size
            };
        }
        slots.sort_unstable();
        slots.dedup();
        let stack_bytes =
            slots.iter().fold(0, |total: u64, &slot| total.saturating_add(func.slots[slot].size));
        Self { has_cycle: analyses.has_cycle(func), blocks, size, stack_bytes, must_stay }
    }
}

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    inline_calls(func, context, Attrs::empty())
}

pub(super) fn run_on_resolved(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    inline_calls(func, context, Attrs::INLINEHINT)
}

/// Inlines the calls that pay, among those that have `marks`.
fn inline_calls(func: &mut Function, context: &mut Context<'_>, marks: Attrs) -> Outcome {
    let mut size = func.inst_count();
    let (mut chosen, mut indirect) = (Vec::new(), Vec::new());
    for &block in context.analyses.order(func).reverse_postorder() {
        for call in func.insts(block) {
            let Some(parts) = func.as_call(call).filter(|parts| parts.attrs.contains(marks)) else {
                continue;
            };
            let Some(symbol) = func.as_symbol(parts.callee) else {
                indirect.extend(
                    (!parts.attrs.contains(Attrs::INLINEHINT)).then_some((call, parts.attrs)),
                );
                continue;
            };
            let Some(callee) = context.callee(symbol) else { continue };
            // Most large callees can be refused unseen.
            let is_large = callee.body.inst_count() > 4 * (BASE_LIMIT + LOOP_BONUS + HINT_BONUS);
            if is_large
                && !(callee.attrs | parts.attrs).intersects(Attrs::ALWAYSINLINE | Attrs::HOT)
                && !is_only_use(context, callee)
            {
                continue;
            }
            let summary = callee.summary.get_or_init(|| Summary::new(&callee.body));
            if is_possible(func, context.module, call, callee, summary)
                && pays(func, context, call, callee, summary, size)
            {
                size += callee.body.inst_count();
                chosen.push((call, callee, summary));
            }
        }
    }
    indirect.iter().for_each(|&(call, attrs)| func.set_call_attrs(call, attrs | Attrs::INLINEHINT));
    let total = |count: fn(&Function) -> usize| {
        chosen.iter().map(|each| count(&each.1.body) + 2).sum::<usize>()
    };
    func.reserve(total(Function::inst_count) * 3 / 2, total(Function::block_count));
    let mut copies = Copies::default();
    // Last first, so that splitting a block never moves an instruction twice.
    for &(call, callee, summary) in chosen.iter().rev() {
        splice(func, context.module, call, &callee.body, &summary.blocks, &mut copies);
        context.inline_depth = context.inline_depth.max(callee.inline_depth + 1);
        if summary.has_cycle && !callee.attrs.contains(Attrs::MUSTPROGRESS) {
            context.attrs.remove(Attrs::MUSTPROGRESS);
        }
    }
    Outcome::Control.when(context.count("calls inlined", chosen.len()))
        | Outcome::Instructions.when(!indirect.is_empty())
}

fn is_possible(
    func: &Function,
    module: &Module,
    call: Value,
    callee: &Callee,
    summary: &Summary,
) -> bool {
    let Some(call) = func.as_call(call) else { return false };
    !(call.attrs | callee.attrs).contains(Attrs::NOINLINE)
        && !summary.must_stay
        && module.signature(call.signature).agrees_with(module.signature(callee.body.signature))
}

fn is_only_use(context: &Context<'_>, callee: &Callee) -> bool {
    let symbol = callee.body.symbol;
    context.module.symbols[symbol].linkage == Linkage::Internal
        && context.callees.is_some_and(|all| all.mentions(symbol) == 1)
        && callee.inline_depth < ONLY_USE_DEPTH
}

fn pays(
    func: &Function,
    context: &Context<'_>,
    call: Value,
    callee: &Callee,
    summary: &Summary,
    caller_size: usize,
) -> bool {
    let excess = summary.size.saturating_sub(crate::size::of_inst(func, call));
    if callee.attrs.contains(Attrs::ALWAYSINLINE)
        || excess == 0 && callee.body.inst_count() <= 2 * BASE_LIMIT
    {
        return true;
    }
    let is_only_use = is_only_use(context, callee);
    if caller_size > CALLER_LIMIT
        || summary.stack_bytes > MAX_STACK_BYTES
        || callee.attrs.contains(Attrs::COLD)
    {
        return false;
    }
    if is_only_use || context.goal == Goal::Size {
        return is_only_use && summary.size <= ONLY_USE_LIMIT;
    }
    let bonus = |&arg: &Value| match func.opcode(split_constant_offset(func, arg).0) {
        Opcode::Const | Opcode::Symbol => CONSTANT_BONUS,
        Opcode::Slot => SLOT_BONUS,
        _ => 0,
    };
    let attrs = callee.attrs | func.as_call(call).map_or(Attrs::empty(), |call| call.attrs);
    let earned = |attr, bonus| if attrs.contains(attr) { bonus } else { 0 };
    let limit = BASE_LIMIT
        + earned(Attrs::INLINEHINT, HINT_BONUS)
        + earned(Attrs::HOT, HOT_BONUS)
        + func.args(call)[1..].iter().map(bonus).sum::<usize>();
    let block = func.block_of(call);
    excess <= limit + LOOP_BONUS
        && !context.analyses.frequencies(func).is_cold(block)
        && (excess <= limit || context.analyses.loops(func).depth(block) > 0)
}

/// Puts the `blocks` of `callee` in the place of `call`.
fn splice(
    func: &mut Function,
    module: &Module,
    call: Value,
    callee: &Function,
    blocks: &[Block],
    copies: &mut Copies,
) {
    let (before, position): (_, Position) = (func.block_of(call), func.position(call));
    let after = func.split_block(call);
    let mut args = SmallVec::<[Value; 8]>::from_slice(&func.args(call)[1..]);
    let mut builder = Builder { position, ..Builder::at_end(func, before) };
    for (arg, param) in args.iter_mut().zip(&module.signature(callee.signature).params) {
        if let Passing::ByValue { size, align } = param.passing {
            let slot = builder.func.slots.push(SlotData { size: size.into(), align, name: None });
            let copy = builder.func.slot_address(slot);
            builder.memcpy(copy, std::mem::replace(arg, copy), size.into(), Access::aligned(align));
        }
    }
    func.import(callee, blocks, position, copies);
    let into_body = func.add_jump(before, copies.block(callee.entry()), &args, position);
    for block in blocks.iter().map(|&block| copies.block(block)) {
        let terminator = func.terminator(block);
        if func.opcode(terminator) == Opcode::Return {
            let (results, position) = (
                SmallVec::<[Value; 2]>::from_slice(func.args(terminator)),
                func.position(terminator),
            );
            func.remove(terminator);
            func.add_jump(block, after, &results, position);
        }
    }
    let results: SmallVec<[_; 2]> =
        func.results(call).map(|result| (result, func.add_param(after, func.ty(result)))).collect();
    if results.is_empty() {
        func.remove(call);
    }
    results.into_iter().rev().for_each(|(result, param)| func.replace(result, param));
    func.merge_blocks(into_body);
}
