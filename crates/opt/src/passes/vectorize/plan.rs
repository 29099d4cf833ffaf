//! Decides whether the trips of a loop can run side by side.

use rustc_hash::FxHashMap;
use sinopia_analysis::{
    Evolution, ExitTest, Induction, Location, LoopView, Overlap, Uses, split_constant_offset,
};
use sinopia_ir::{Builder, Edge, Effects, Function, Opcode, Value};

use crate::Context;
use crate::edit::has_few_trips;

/// The most pairs of accesses whose overlap is tested before the loop.
const MAX_OVERLAP_TESTS: usize = 12;

/// A parameter that only collects values by one associative operation.
pub(super) struct Reduction {
    pub param: Value,
    pub opcode: Opcode,
    /// What goes round the loop.
    pub result: Value,
}

impl Reduction {
    /// Whether taking a value in twice does no harm.
    pub(super) fn is_idempotent(&self) -> bool {
        !matches!(self.opcode, Opcode::Add | Opcode::Xor)
    }
}

/// A load or a store, over all the trips.
#[derive(Clone, Copy)]
pub(super) struct Stream {
    pub inst: Value,
    pub address: Value,
    pub size: i64,
    /// How far the address moves on each trip: by its size, or for a load not at all.
    pub stride: i64,
}

/// Two accesses, in their order in the loop, that only a test at run time can keep apart.
pub(super) struct Hazard {
    pub earlier: Stream,
    pub later: Stream,
}

pub(super) struct Plan<'a> {
    pub view: LoopView<'a>,
    pub back_edge: Edge,
    pub test: ExitTest,
    /// The tested one is first.
    pub inductions: Vec<Induction>,
    pub reductions: Vec<Reduction>,
    pub accesses: Vec<Stream>,
    pub hazards: Vec<Hazard>,
    /// How many trips run at once.
    pub lanes: u32,
    /// Whether the vector loop may make the last trip: the count is exact, and nothing after the
    /// loop needs a value that only the original computes.
    pub can_finish: bool,
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        func: &Function,
        context: &Context<'_>,
        view: LoopView<'a>,
        uses: &Uses<'_>,
    ) -> Option<Self> {
        let header = view.header();
        let test =
            view.exit_tests(func, context.analyses.dominators(func)).next().filter(is_countable)?;
        let back_edge = view.back_edges(func).next()?;
        if has_few_trips(func, view) {
            return None;
        }
        let (inductions, reductions, accesses, hazards) = Default::default();
        let mut plan = Self {
            view,
            back_edge,
            test,
            inductions,
            reductions,
            accesses,
            hazards,
            lanes: 0,
            can_finish: false,
        };
        plan.inductions
            .extend(func.params(header).iter().filter_map(|&param| view.induction(func, param)));
        plan.inductions.sort_by_key(|induction| induction.param != test.induction.param);
        plan.find_accesses(func)?;

        let mut inner_uses = FxHashMap::<Value, u32>::default();
        inner_uses.reserve(func.insts(header).count() * 3 / 2);
        let operands =
            func.insts(header).flat_map(|inst| func.args(inst)).chain(func.edge_args(back_edge));
        operands.for_each(|&used| *inner_uses.entry(used).or_default() += 1);
        for &param in
            func.params(header).iter().filter(|&&param| view.induction(func, param).is_none())
        {
            plan.reductions.push(reduction(
                func,
                param,
                func.edge_args(back_edge)[func.param_index(param)],
                &inner_uses,
            )?);
        }
        let sizes = || {
            plan.accesses
                .iter()
                .filter(|access| access.stride != 0)
                .map(|access| access.size as u32)
        };
        let widest = sizes()
            .chain(plan.reductions.iter().map(|reduction| func.ty(reduction.param).bytes()))
            .max()?;
        let narrowest = sizes().min().unwrap_or(widest);
        // Two registers at a time halve the loop's own cost.
        plan.lanes = (16 / narrowest).max(32 / widest);
        let trips = test.passes(func).map_or(u64::MAX, |passes| passes.saturating_add(1));
        if trips < plan.lanes.into() {
            return None;
        }
        if context.machine.vector_bytes > 16
            && trips >= 2 * u64::from(plan.lanes)
            && plan.lanes < 32
        {
            plan.lanes *= 2;
        }
        plan.find_hazards(func, context)?;

        let is_result = |value| plan.reductions.iter().any(|reduction| reduction.result == value);
        let stays_inside = |value| {
            uses.of(value) == inner_uses.get(&value).copied().unwrap_or(0) || is_result(value)
        };
        let is_exact = test.tests_next
            && test.induction.step.abs() == 1
            && !matches!(test.opcode, Opcode::Sle | Opcode::Sge | Opcode::Ule | Opcode::Uge);
        plan.can_finish = is_exact
            && func.params(header).iter().copied().chain(func.insts(header)).all(stays_inside);
        Some(plan)
    }

    fn find_accesses(&mut self, func: &Function) -> Option<()> {
        for inst in func.insts(self.view.header()) {
            let expr = func.expr(inst);
            let ty = match expr.opcode {
                Opcode::Load => expr.ty,
                Opcode::Store => func.ty(expr.args[1]),
                Opcode::Branch => break,
                _ if !expr.opcode.is_pure() || func.effects(inst).contains(Effects::MAY_FAULT) => {
                    return None;
                }
                _ => continue,
            };
            let access = Stream {
                inst,
                address: expr.args[0],
                size: ty.bytes().into(),
                stride: Evolution::of(func, self.view, expr.args[0])?.stride(func)?,
            };
            let is_regular =
                access.stride == access.size || access.stride == 0 && expr.opcode == Opcode::Load;
            (is_regular && ty.vector().is_some() && func.flags(inst).is_empty())
                .then(|| self.accesses.push(access))?;
        }
        Some(())
    }

    fn find_hazards(&mut self, func: &Function, context: &Context<'_>) -> Option<()> {
        let (aliasing, tree) =
            (context.analyses.aliasing(func, context.module), context.analyses.dominators(func));
        let is_store = |access: Stream| func.opcode(access.inst) == Opcode::Store;
        let on_any_trip = |access: Stream| {
            Location::accessed_by(func, access.inst).across(func, tree, self.view.header())
        };
        for (index, &later) in self.accesses.iter().enumerate() {
            for &earlier in self.accesses[..index]
                .iter()
                .filter(|&&earlier| is_store(earlier) || is_store(later))
            {
                let [(a, from), (b, to)] =
                    [earlier, later].map(|access| split_constant_offset(func, access.address));
                if a == b && earlier.size == later.size {
                    (!(1..earlier.stride * i64::from(self.lanes)).contains(&to.checked_sub(from)?))
                        .then_some(())?;
                    continue;
                }
                // The earlier access of the next trip will pass the later one of this trip.
                let rising = on_any_trip(earlier);
                let rising = if is_store(earlier) { rising.untagged() } else { rising };
                if aliasing.overlap(func, &rising, &on_any_trip(later)) != Overlap::Never {
                    self.hazards.push(Hazard { earlier, later });
                }
            }
        }
        (self.hazards.len() <= MAX_OVERLAP_TESTS).then_some(())
    }

    /// Computes an address again, from the parameters and the other copies in `copies`.
    pub(super) fn recompute(
        &self,
        builder: &mut Builder<'_>,
        copies: &mut FxHashMap<Value, Value>,
        value: Value,
    ) -> Value {
        if builder.func.defining_block(value) != Some(self.view.header()) {
            return value;
        }
        copies.get(&value).copied().unwrap_or_else(|| {
            let expr =
                builder.func.expr(value).map(|operand| self.recompute(builder, copies, operand));
            *copies.entry(value).or_insert(builder.expr(expr, builder.func.flags(value)))
        })
    }
}

/// Whether the distance to the bound, over the step, is a number of trips that the loop makes.
fn is_countable(test: &ExitTest) -> bool {
    let step = test.induction.step;
    let toward = if step > 0 { Some(test.opcode) } else { test.opcode.swapped() };
    step.unsigned_abs().is_power_of_two()
        && matches!(
            toward,
            Some(Opcode::Ne | Opcode::Slt | Opcode::Ult | Opcode::Sle | Opcode::Ule)
        )
}

/// `param` as a reduction, if a chain of one operation leads to `result` and nothing else sees it.
fn reduction(
    func: &Function,
    param: Value,
    result: Value,
    uses: &FxHashMap<Value, u32>,
) -> Option<Reduction> {
    let opcode = Some(func.opcode(result))
        .filter(|&opcode| opcode.is_associative() && opcode != Opcode::Mul)?;
    let ty = func.ty(param);
    let mut link = param;
    for inst in func.insts(func.block_of(param)) {
        if link != result && func.args(inst).contains(&link) {
            link = Some(inst).filter(|&inst| uses[&link] == 1 && func.opcode(inst) == opcode)?;
        }
    }
    (link == result && uses[&result] == 1 && ty.is_int() && ty.vector().is_some())
        .then_some(Reduction { param, opcode, result })
}
