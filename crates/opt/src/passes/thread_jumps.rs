//! Sends an edge past a branch whose outcome is known on that edge.
//!
//! The block of the branch is copied for the edges that decide it alike, with the branch made a
//! jump. An edge decides a branch by passing constants, or by coming from a test of the same thing.

use sinopia_analysis::{Orders, Table};
use sinopia_ir::{Block, Edge, Expr, Function, Module, Opcode, Value};
use smallvec::SmallVec;

use crate::edit::{Duplicator, decided_edge, fold_operation};
use crate::{Context, Goal, Outcome, size};

/// The most that is copied besides the branch, for speed and for size.
const MAX_COPIED: [usize; 2] = [8, 1];
/// How many operations deep a condition is evaluated.
const MAX_DEPTH: usize = 3;
/// How many earlier branches on the way to an edge are looked at.
const MAX_TESTS: usize = 4;
/// A block is not copied more often than this.
const MAX_COPIES: usize = 8;

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let order = context.analyses.order(func);
    let limit = MAX_COPIED[usize::from(context.goal == Goal::Size)];
    // Copying a loop's header would give the loop a second way in.
    let is_candidate = |&block: &Block| {
        func.pred_count(block) > 1
            && func.succs(block).len() > 1
            && !func.preds(block).any(|edge| order.retreats(func.source(edge), block))
            && size::within(func, &[block], limit + size::of_inst(func, func.terminator(block)))
                .is_some()
    };
    let candidates: Vec<_> =
        order.reverse_postorder().iter().copied().filter(is_candidate).collect();
    let mut copied = Table::new(func.block_count(), false);
    let mut duplicator = Duplicator::default();
    let mut threaded = 0;
    for block in candidates {
        let selector = func.arg(func.terminator(block), 0);
        let mut decided = SmallVec::<[(usize, Edge); 4]>::new();
        for edge in func.preds(block).collect::<SmallVec<[Edge; 4]>>() {
            let known = Path { module: context.module, edge, copied: &copied }
                .value(func, selector, MAX_DEPTH);
            let taken = known.and_then(|known| decided_edge(func, block, known));
            decided.extend(
                taken
                    .and_then(|taken| func.succs(block).iter().position(|&succ| succ == taken))
                    .map(|side| (side, edge)),
            );
        }
        decided.sort_unstable();
        for group in decided.chunk_by(|a, b| a.0 == b.0).take(MAX_COPIES) {
            let edges: SmallVec<[Edge; 4]> = group.iter().map(|&(_, edge)| edge).collect();
            let copy = duplicator.copy_for(func, block, &edges);
            func.keep_only_edge(func.succs(copy)[group[0].0]);
            copied[block] = true;
            threaded += edges.len();
        }
    }
    if context.count("edges threaded", threaded) {
        duplicator.repair(func, context)
    } else {
        Outcome::Unchanged
    }
}

/// The way into a block through one edge.
struct Path<'a> {
    module: &'a Module,
    edge: Edge,
    copied: &'a Table<Block, bool>,
}

impl Path<'_> {
    /// What `value`, as the edge's target sees it, is before the edge: a constant if possible.
    fn value(&self, func: &mut Function, value: Value, depth: usize) -> Option<Value> {
        if func.defining_block(value) != Some(func.target(self.edge)) {
            return Some(self.before(func, value));
        }
        if func.opcode(value) == Opcode::Param {
            return Some(self.before(func, func.edge_args(self.edge)[func.param_index(value)]));
        }
        let mut expr = Some(func.expr(value)).filter(|expr| expr.opcode.is_pure())?;
        for index in 0..expr.operands().len() {
            expr.args[index] = self.value(func, expr.args[index], depth.checked_sub(1)?)?;
        }
        fold_operation(func, self.module, func.operation(value), expr.operands())
            .or_else(|| self.tested(func, expr).map(|truth| func.bool(truth)))
    }

    /// The constant that `value` is at the edge's source, or else itself.
    fn before(&self, func: &mut Function, value: Value) -> Value {
        let source = func.source(self.edge);
        if func.opcode(value) == Opcode::Param && func.defining_block(value) == Some(source) {
            let mut args = func.incoming(value).map(|(_, arg)| arg);
            if let Some(first) = args
                .next()
                .filter(|&first| func.opcode(first).is_floating() && args.all(|arg| arg == first))
            {
                return first;
            }
        }
        let same =
            self.tests(func).find(|&(condition, _)| condition == value).map(|(_, truth)| truth);
        same.map_or(value, |truth| func.bool(truth))
    }

    /// The result of a comparison, if an earlier one of the same operands decides it.
    fn tested(&self, func: &Function, compare: Expr) -> Option<bool> {
        let compare =
            Some(compare.normalized()).filter(|compare| compare.opcode.is_int_compare())?;
        self.tests(func).find_map(|(condition, truth)| {
            let test = Some(func.expr(condition))
                .filter(|test| test.opcode.is_int_compare())?
                .normalized();
            let opcode = if truth { test.opcode } else { test.opcode.inverse()? };
            Orders::of(opcode).decide(compare.opcode).filter(|_| test.args == compare.args)
        })
    }

    /// The conditions that lead here, with their values. They stop at a block that has been copied
    /// or is a copy, since a value may mean another definition above that.
    fn tests(&self, func: &Function) -> impl Iterator<Item = (Value, bool)> {
        let earlier = |&edge: &Edge| {
            func.single_pred(func.source(edge))
                .filter(|_| self.copied.get(func.source(edge)) == Some(&false))
        };
        std::iter::successors(Some(self.edge), earlier).take(MAX_TESTS).filter_map(|edge| {
            let branch = func.expr(func.terminator(func.source(edge)));
            (branch.opcode == Opcode::Branch)
                .then(|| (branch.args[0], func.succs(func.source(edge))[0] == edge))
        })
    }
}
