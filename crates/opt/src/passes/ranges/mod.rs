//! Uses what the branches on the way have shown about integers.
//!
//! A walk of the dominator tree gives each value an interval, narrowed wherever a test of it has
//! passed. That decides comparisons, bounds checks among them, proves no-wrap flags, and turns
//! signed operations into cheaper unsigned ones.
//!
//! A loop's parameters start as "anything", so every walk is sound by itself. The next walk knows
//! what the last one saw come round, and which counters only rise or only fall.

mod facts;
mod simplify;

use sinopia_analysis::{Range, Table};
use sinopia_flow::DepthFirst;
use sinopia_ir::{Block, Flags, Function, Opcode, Value};

use self::facts::Facts;
use crate::edit::decided_edge;
use crate::{Context, Outcome};

const MAX_WALKS: usize = 2;
/// How many values are looked at to see that a counter moves one way.
const DIRECTION_BUDGET: usize = 16;

/// What has reached a parameter.
#[derive(Clone, Copy, Default)]
struct Arrivals {
    /// On forward edges, in this walk.
    forward: Option<Range>,
    /// On retreating edges, in this walk.
    returning: Option<Range>,
    /// On retreating edges, in all of the last walk.
    returned: Option<Range>,
    /// What this walk took the parameter to be.
    assumed: Option<Range>,
}

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let (order, tree) = (context.analyses.order(func), context.analyses.dominators(func));
    let mut first_param = Table::new(func.block_count(), 0);
    let mut param_count = 0;
    for &block in order.reverse_postorder() {
        first_param[block] = param_count;
        param_count += func.params(block).len();
    }
    let mut walk = Walk {
        facts: Facts::new(func),
        order,
        first_param,
        arrivals: vec![Arrivals::default(); param_count],
        changes: 0,
    };
    for _ in 0..MAX_WALKS {
        let mut scopes = Vec::new();
        for &block in tree.preorder() {
            if let Some(&mark) = scopes.get(tree.depth(block)) {
                walk.facts.forget_since(mark);
                scopes.truncate(tree.depth(block));
            }
            scopes.push(walk.facts.mark());
            walk.block(func, block);
        }
        walk.facts.forget_since(0);
        func.assume_resolved();
        if !walk.has_learnt(func) {
            break;
        }
        walk.arrivals.iter_mut().for_each(|arrivals| {
            *arrivals = Arrivals { returned: arrivals.returning, ..Arrivals::default() }
        });
    }
    Outcome::Instructions.when(context.count("instructions simplified", walk.changes))
}

struct Walk<'a> {
    facts: Facts,
    order: &'a DepthFirst<Block>,
    /// Where each block's parameters start in `arrivals`.
    first_param: Table<Block, usize>,
    arrivals: Vec<Arrivals>,
    changes: usize,
}

impl Walk<'_> {
    fn block(&mut self, func: &mut Function, block: Block) {
        for (index, &param) in func.params(block).iter().enumerate() {
            let range =
                self.param_range(func, param, self.arrivals[self.first_param[block] + index]);
            self.facts.define(param, range);
            self.arrivals[self.first_param[block] + index].assumed = Some(range);
        }
        if let Some(edge) = func.single_pred(block) {
            self.facts.assume_taken(func, edge);
        }
        let mut cursor = func.cursor(block);
        while let Some(inst) = cursor.next(func) {
            func.resolve_args(inst);
            self.changes += usize::from(simplify::instruction(func, &mut self.facts, inst));
        }
        let decided = func
            .args(func.terminator(block))
            .first()
            .and_then(|&selector| decided_edge(func, block, selector));
        for &edge in func.succs(block) {
            let args = func.edge_args(edge);
            if args.is_empty() || decided.is_some_and(|taken| taken != edge) {
                continue;
            }
            let (mark, target) = (self.facts.mark(), func.target(edge));
            if args.iter().any(|&arg| func.ty(arg).is_int() && !func.opcode(arg).is_floating()) {
                self.facts.assume_taken(func, edge);
            }
            for (arrivals, &arg) in
                self.arrivals[self.first_param[target]..].iter_mut().zip(func.edge_args(edge))
            {
                if func.ty(arg).is_int() {
                    let range = self.facts.range(func, arg);
                    let seen = if self.order.retreats(block, target) {
                        &mut arrivals.returning
                    } else {
                        &mut arrivals.forward
                    };
                    *seen = Some(seen.map_or(range, |seen| seen.join(range)));
                }
            }
            self.facts.forget_since(mark);
        }
    }

    /// Whether another walk would start some loop's parameter in a narrower range.
    fn has_learnt(&self, func: &Function) -> bool {
        let narrows = |(&param, arrivals): (&Value, &Arrivals)| {
            arrivals.returning.is_some()
                && Some(self.param_range(
                    func,
                    param,
                    Arrivals { returned: arrivals.returning, ..*arrivals },
                )) != arrivals.assumed
        };
        self.order.reverse_postorder().iter().any(|&block| {
            func.params(block).iter().zip(&self.arrivals[self.first_param[block]..]).any(narrows)
        })
    }

    fn param_range(&self, func: &Function, param: Value, arrivals: Arrivals) -> Range {
        let (ty, block) = (func.ty(param), func.block_of(param));
        let Some(start) = arrivals.forward.filter(|_| Range::tracks(ty)) else {
            return Range::full(ty);
        };
        let returning = || {
            func.incoming(param)
                .filter(|&(edge, _)| self.order.retreats(func.source(edge), block))
                .map(|(_, arg)| arg)
        };
        if returning().next().is_none() {
            return start;
        }
        let mut range = arrivals.returned.map_or(Range::full(ty), |returned| returned.join(start));
        for (flag, sign, opcode) in [
            (Flags::NSW, 1, Opcode::Sge),
            (Flags::NSW, -1, Opcode::Sle),
            (Flags::NUW, 1, Opcode::Uge),
        ] {
            let mut budget = DIRECTION_BUDGET;
            if returning().all(|next| moves_one_way(func, param, next, (flag, sign), &mut budget)) {
                range = range.given(opcode, start, ty);
            }
        }
        range
    }
}

/// Whether `next` is `param` plus constants of one sign, added with a flag that rules out wrapping.
fn moves_one_way(
    func: &Function,
    param: Value,
    next: Value,
    step @ (flag, sign): (Flags, i64),
    budget: &mut usize,
) -> bool {
    let next = func.resolve(next);
    let Some(rest) = budget.checked_sub(1) else { return false };
    *budget = rest;
    let expr = func.expr(next);
    let mut follows = |earlier| moves_one_way(func, param, earlier, step, budget);
    next == param
        || match expr.opcode {
            Opcode::Add => {
                let is_step = func
                    .as_int(expr.args[1])
                    .map_or(sign > 0 && func.opcode(expr.args[1]) == Opcode::Zext, |step| {
                        step.signum() == sign
                    });
                is_step && func.flags(next).contains(flag) && follows(expr.args[0])
            }
            Opcode::Select => follows(expr.args[1]) && follows(expr.args[2]),
            Opcode::Param => {
                func.block_of(next) != func.block_of(param)
                    && func.pred_count(func.block_of(next)) > 0
                    && func.incoming(next).all(|(_, arg)| follows(arg))
            }
            _ => false,
        }
}
