//! Replaces calls by their callees.
//!
//! Callees are already simplified, and have had their own calls inlined, so their size is what the
//! caller will pay. A call earns a larger callee by being in a loop, by passing constants or local
//! addresses that the callee can fold, and most of all by being the only use of its callee, or by
//! passing a small function that the callee calls in a loop.
//!
//! `inline-small` takes only the callees that need none of these reasons. It suits a run with other
//! passes, which would go over a large body again in each function of a chain of such calls.

use sinopia_analysis::{Analyses, split_constant_offset};
use sinopia_ir::{
    Access, Attrs, Block, Builder, Call, Copies, Function, Linkage, Module, Opcode, Passing,
    Position, SlotData, Value,
};
use smallvec::SmallVec;

use crate::call_graph::Callee;
use crate::edit::in_order_of_code;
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
/// In a module of more functions than this, little of the code is hot, and growth costs cache and
/// compile time. The base limit is then the one below, and the bonuses that are guesses count half.
const LARGE_MODULE: usize = 200;
const LARGE_MODULE_BASE_LIMIT: usize = 6;
/// Added for a small function that is passed to be called in a loop, and can then be inlined too.
const CALLBACK_BONUS: usize = 2000;
/// How often the calls that have thus become direct are looked at.
const MAX_ROUNDS: usize = 3;
/// The size of a callee that is inlined because the original can then go.
const ONLY_USE_LIMIT: usize = 2500;
/// How deep a chain of such callees may be, since each link optimises all the earlier ones again.
const ONLY_USE_DEPTH: usize = 12;
/// A caller of this many instructions takes only callees that are no larger than their calls.
const CALLER_LIMIT: usize = 40_000;
/// The most stack that a callee may bring along, and the most where recursion might multiply it.
const MAX_STACK_BYTES: [u64; 2] = [32_768, 4096];

/// What the inliner needs to know of a callee.
#[derive(Debug)]
pub(crate) struct Summary {
    blocks: Vec<Block>,
    /// About the number of machine instructions, where cold ones count for less.
    size: usize,
    /// The places of the parameters that it calls in a loop.
    callbacks: Vec<usize>,
    stack_bytes: u64,
    has_cycle: bool,
    /// Whether it calls itself, or does something that needs a frame of its own.
    must_stay: bool,
}

impl Summary {
    fn new(func: &Function) -> Self {
        let analyses = Analyses::default();
        let blocks = analyses.order(func).reverse_postorder().to_vec();
        let (mut slots, mut callbacks) = (Vec::new(), Vec::new());
        let (mut size, mut must_stay) = (0, false);
        for &block in &blocks {
            let mut block_size = 0;
            for inst in func.insts(block) {
                block_size += crate::size::of_inst(func, inst);
                if !func.opcode(inst).is_pure() {
                    must_stay |=
                        func.direct_callee(inst) == Some(func.symbol) || func.needs_own_frame(inst);
                }
                if let Some(call) = func.as_call(inst)
                    && func.opcode(call.callee) == Opcode::Param
                    && func.block_of(call.callee) == func.entry()
                    && analyses.loops(func).depth(block) > 0
                {
                    callbacks.push(func.param_index(call.callee));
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
        Self {
            has_cycle: analyses.has_cycle(func),
            blocks,
            size,
            callbacks,
            stack_bytes,
            must_stay,
        }
    }
}

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let mut outcome = Outcome::Unchanged;
    for _ in 0..MAX_ROUNDS {
        let sites = choose(func, context, true);
        let has_callbacks = sites.iter().any(|site| site.passes_callback(func, context));
        outcome |= inline(func, context, &sites);
        if !has_callbacks {
            break;
        }
        outcome = context.tidy(func, outcome, &[super::simplify_cfg::run]);
    }
    outcome
}

pub(super) fn run_on_small(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    inline(func, context, &choose(func, context, false))
}

fn choose<'a>(func: &Function, context: &Context<'a>, takes_large: bool) -> Vec<Site<'a>> {
    let site = |(call, parts)| Site::new(func, context, call, &parts, takes_large);
    let pays = |site: &Site<'_>| site.pays(func, context, func.inst_count());
    let sites = func.calls().filter_map(site).filter(pays).collect();
    let mut chosen = in_order_of_code(func, &context.analyses, sites, |site| site.call);
    let mut size = func.inst_count();
    chosen.retain(|site| {
        let still_pays = site.pays(func, context, size);
        size += if still_pays { site.callee.body.inst_count() } else { 0 };
        still_pays
    });
    chosen
}

fn inline(func: &mut Function, context: &mut Context<'_>, chosen: &[Site<'_>]) -> Outcome {
    let total = |count: fn(&Function) -> usize| {
        chosen.iter().map(|each| count(&each.callee.body) + 2).sum::<usize>()
    };
    func.reserve(total(Function::inst_count) * 3 / 2, total(Function::block_count));
    let mut copies = Copies::default();
    // Last first, so that splitting a block never moves an instruction twice.
    for &Site { call, callee, summary, .. } in chosen.iter().rev() {
        splice(func, context.module, call, &callee.body, &summary.blocks, &mut copies);
        context.attrs |= callee.attrs & (Attrs::HOT | Attrs::NOBUILTIN);
        context.inline_depth = context.inline_depth.max(callee.inline_depth + 1);
        if summary.has_cycle && !callee.attrs.contains(Attrs::MUSTPROGRESS) {
            context.attrs.remove(Attrs::MUSTPROGRESS);
        }
    }
    Outcome::Control.when(context.count("calls inlined", chosen.len()))
}

fn is_only_use(context: &Context<'_>, callee: &Callee) -> bool {
    let symbol = callee.body.symbol;
    context.module.symbols[symbol].linkage == Linkage::Internal
        && context.callees.is_some_and(|all| all.mentions(symbol) == 1)
        && callee.inline_depth < ONLY_USE_DEPTH
}

fn is_small_function(func: &Function, context: &Context<'_>, value: Value) -> bool {
    let callee = func.as_symbol(value).and_then(|symbol| context.callee(symbol));
    callee.is_some_and(|callee| callee.body.inst_count() <= BASE_LIMIT + LOOP_BONUS)
}

/// By how much a callee may be larger than its call.
#[derive(Clone, Copy)]
struct Limits {
    anywhere: usize,
    in_loop: usize,
    callback_bonus: usize,
}

impl Limits {
    fn new(
        func: &Function,
        context: &Context<'_>,
        call: &Call<'_>,
        callee: &Callee,
        takes_large: bool,
    ) -> Self {
        let is_large_module =
            context.callees.is_some_and(|all| all.function_count() > LARGE_MODULE);
        let (base, divisor) =
            if is_large_module { (LARGE_MODULE_BASE_LIMIT, 2) } else { (BASE_LIMIT, 1) };
        let is_hinted = (callee.attrs | call.attrs).contains(Attrs::INLINEHINT);
        let small = base + if is_hinted { HINT_BONUS / divisor } else { 0 };
        if !takes_large {
            return Self { anywhere: small, in_loop: small, callback_bonus: 0 };
        }
        let bonus = |&arg: &Value| match func.opcode(split_constant_offset(func, arg).0) {
            Opcode::Const | Opcode::Symbol => CONSTANT_BONUS,
            Opcode::Slot => SLOT_BONUS,
            _ => 0,
        };
        // A hot function may have calls that are not.
        let hot = if call.attrs.contains(Attrs::HOT) { HOT_BONUS } else { 0 };
        let anywhere = small + hot + call.args.iter().map(bonus).sum::<usize>() / divisor;
        Self { anywhere, in_loop: anywhere + LOOP_BONUS / divisor, callback_bonus: CALLBACK_BONUS }
    }
}

/// A call that might be inlined.
#[derive(Clone, Copy)]
struct Site<'a> {
    call: Value,
    callee: &'a Callee,
    summary: &'a Summary,
    limits: Limits,
    is_only_use: bool,
}

impl<'a> Site<'a> {
    /// None if the callee cannot be inlined here, or is plainly too large.
    fn new(
        func: &Function,
        context: &Context<'a>,
        call: Value,
        parts: &Call<'_>,
        takes_large: bool,
    ) -> Option<Self> {
        let callee = context.callee(func.as_symbol(parts.callee)?)?;
        let (attrs, module) = (callee.attrs | parts.attrs, context.module);
        let is_only_use = takes_large && is_only_use(context, callee);
        let limits = Limits::new(func, context, parts, callee, takes_large);
        let is_large = callee.body.inst_count() > 4 * (limits.in_loop + parts.args.len() + 2);
        let may_be_large = || {
            is_only_use
                || attrs.contains(Attrs::ALWAYSINLINE)
                || takes_large
                    && parts.args.iter().any(|&arg| is_small_function(func, context, arg))
        };
        if attrs.contains(Attrs::NOINLINE) || is_large && !may_be_large() {
            return None;
        }
        let summary = callee.summary.get_or_init(|| Summary::new(&callee.body));
        let fits =
            module.signature(parts.signature).agrees_with(module.signature(callee.body.signature));
        (fits && !summary.must_stay).then_some(Self { call, callee, summary, limits, is_only_use })
    }

    fn passes_callback(self, func: &Function, context: &Context<'_>) -> bool {
        let args = &func.args(self.call)[1..];
        self.summary.callbacks.iter().any(|&place| is_small_function(func, context, args[place]))
    }

    fn pays(self, func: &Function, context: &Context<'_>, caller_size: usize) -> bool {
        let Self { call, callee, summary, limits, is_only_use } = self;
        let excess = summary.size.saturating_sub(crate::size::of_inst(func, call));
        if callee.attrs.contains(Attrs::ALWAYSINLINE)
            || excess == 0 && callee.body.inst_count() <= 2 * BASE_LIMIT
        {
            return true;
        }
        let may_recur = context.callees.is_none_or(|all| all.may_recur());
        if caller_size > CALLER_LIMIT
            || summary.stack_bytes > MAX_STACK_BYTES[usize::from(may_recur)]
            || callee.attrs.contains(Attrs::COLD)
        {
            return false;
        }
        if is_only_use || context.goal == Goal::Size {
            return is_only_use && summary.size <= ONLY_USE_LIMIT;
        }
        let bonus = if self.passes_callback(func, context) { limits.callback_bonus } else { 0 };
        let block = func.block_of(call);
        excess <= limits.in_loop + bonus
            && !context.analyses.cold(func)[block]
            && (excess <= limits.anywhere + bonus || context.analyses.loops(func).depth(block) > 0)
    }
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
