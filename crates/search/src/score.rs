//! The static measures of a program: how many instructions it has, and what they are likely to cost.

use std::iter::{Sum, successors};

use serde::{Deserialize, Serialize};
use sinopia_analysis::{Analyses, LoopView, Table};
use sinopia_codegen::cpu::{CpuModel, Timing};
use sinopia_ir::{Block, Function, Module, Opcode, Value};

/// How often every loop of the source is taken to run.
const TRIPS: f64 = 100.0;
/// The cycles of a call, besides one for each argument. What the callee does is not counted.
const CALL: u32 = 10;
/// Frequencies stop here, so that sums of them stay finite.
const MAX_FREQUENCY: f64 = 1e30;

/// Both measures of a function or a module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// The number of instructions.
    pub size: usize,
    /// The cycles of one call: the sum of latencies, with the arms of a branch equally likely and
    /// 100 trips of each loop, unless weights say otherwise.
    pub cost: f64,
}

/// What a search makes less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Objective {
    /// The size, and then the cost.
    Size,
    /// The cost, and then the size.
    #[default]
    Cost,
    /// Their product. A winner has less of each than the baseline.
    Both,
}

impl Objective {
    /// Less is better, and the second number breaks ties.
    pub(crate) fn key(self, Score { size, cost }: Score) -> (f64, f64) {
        let size = size as f64;
        match self {
            Self::Size => (size, cost),
            Self::Cost => (cost, size),
            Self::Both => (size * cost, size),
        }
    }

    /// Whether `score` wins against `baseline`.
    pub fn beats(self, score: Score, baseline: Score) -> bool {
        match self {
            Self::Both => score.size < baseline.size && score.cost < baseline.cost,
            _ => self.key(score) < self.key(baseline),
        }
    }
}

impl Score {
    /// Worse than that of any program, and still fit for sums.
    pub(crate) const WORST: Self = Self { size: u32::MAX as usize, cost: 1e100 };

    /// The score of `func`.
    pub fn of(func: &Function, cpu: &CpuModel) -> Self {
        let cycles = |block| func.insts(block).map(|inst| latency(func, inst, cpu)).sum::<u32>();
        let cost: f64 =
            frequencies(func).map(|(block, runs)| runs * f64::from(cycles(block))).sum();
        Self { size: func.inst_count(), cost: rounded(cost) }
    }

    /// The sum over the functions of `module`.
    pub fn of_module(module: &Module, cpu: &CpuModel) -> Self {
        module.functions().map(|func| Self::of(func, cpu)).sum()
    }
}

impl Sum for Score {
    fn sum<I: Iterator<Item = Self>>(scores: I) -> Self {
        scores.fold(Self::default(), |sum, next| Self {
            size: sum.size + next.size,
            cost: rounded(sum.cost + next.cost),
        })
    }
}

/// Ten digits and two decimals at most, so that the order of a sum never decides a comparison.
fn rounded(cost: f64) -> f64 {
    let dropped = cost.max(1.0).log10().floor() as i32 - 9;
    match 10f64.powi(dropped) {
        unit if unit > 0.01 => (cost / unit).round() * unit,
        _ => (cost * 100.0).round() / 100.0,
    }
}

fn latency(func: &Function, inst: Value, cpu: &CpuModel) -> u32 {
    use Opcode::*;
    let of = |timing| u32::from(cpu.cost(timing).latency);
    let is_by_constant = || func.as_constant(func.arg(inst, 1)).is_some();
    match func.opcode(inst) {
        LifetimeStart | LifetimeEnd | Ptrtoint | Inttoptr | Unreachable | Barrier => 0,
        Call | Memcpy | Memmove | Memset => CALL + func.args(inst).len() as u32,
        // The back end multiplies by the reciprocal.
        Udiv | Sdiv if is_by_constant() => of(Timing::Multiply) + 2 * of(Timing::Shift),
        Urem | Srem if is_by_constant() => 2 * of(Timing::Multiply) + 3 * of(Timing::Shift),
        opcode => of(Timing::of(opcode)),
    }
}

/// The trips of a loop. One that the vectoriser made does several of the source's at a time.
fn trips(func: &Function, view: LoopView<'_>) -> f64 {
    let types = func.insts(view.header()).map(|inst| func.ty(inst));
    let lanes = types
        .filter(|ty| ty.is_vector() && view.body().len() == 1)
        .map(|ty| ty.lanes())
        .max()
        .unwrap_or(1);
    view.expected_trips(func).map_or(TRIPS, f64::from) / f64::from(lanes)
}

/// Each reachable block, and how often it runs. The edges that stay in a loop share all of their
/// source's runs, and the loop's exits share its entries.
fn frequencies(func: &Function) -> impl Iterator<Item = (Block, f64)> {
    let analyses = Analyses::default();
    let order = analyses.order(func);
    let loops = analyses.has_cycle(func).then(|| analyses.loops(func));
    // The header of the outermost loop that `edge` leaves.
    let left_by = |edge| {
        let loops = loops?;
        let around = successors(loops.innermost(func.source(edge)), |&inner| loops.parent(inner));
        let left = around.take_while(|&each| !loops.contains(each, func.target(edge))).last();
        Some(loops.header(left?))
    };
    let mut exits = Table::new(func.block_count(), 0.0);
    let edges = order.reverse_postorder().iter().flat_map(|&block| func.succs(block));
    edges.filter_map(|&edge| left_by(edge)).for_each(|header| exits[header] += 1.0);

    let trips = |header| {
        loops.and_then(|loops| Some(trips(func, LoopView { loops, id: loops.headed_by(header)? })))
    };
    let mut runs = Table::new(func.block_count(), 0.0);
    runs[func.entry()] = 1.0;
    for &block in order.reverse_postorder() {
        runs[block] = MAX_FREQUENCY.min(runs[block] * trips(block).unwrap_or(1.0));
        let weight = |edge| f64::from(func.weight(edge).max(1));
        let staying: f64 = func
            .succs(block)
            .iter()
            .filter(|&&edge| left_by(edge).is_none())
            .map(|&edge| weight(edge))
            .sum();
        for &edge in func.succs(block).iter().filter(|&&e| !order.retreats(block, func.target(e))) {
            runs[func.target(edge)] += match left_by(edge) {
                Some(header) => runs[header] / trips(header).unwrap_or(1.0) / exits[header],
                None => runs[block] * weight(edge) / staying,
            };
        }
    }
    let blocks = order.reverse_postorder().to_vec();
    blocks.into_iter().map(move |block| (block, runs[block]))
}
