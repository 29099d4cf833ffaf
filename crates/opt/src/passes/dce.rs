//! Aggressive dead-code elimination, after Cytron et al. (1991).
//!
//! Everything is dead until an effect needs it: as an operand, or as a branch that decides whether
//! something live runs. So cycles of values go, and so do branches and loops with nothing live in
//! them. A cycle that might never end is an effect, unless the function must make progress.

use sinopia_analysis::{LoopView, Table};
use sinopia_flow::{Adjacency, DepthFirst, Dominators, Frontiers, Graph};
use sinopia_ir::{Attrs, Block, Function, Opcode, Value};

use crate::{Context, Outcome};

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let analyses = &context.analyses;
    let order = analyses.order(func);
    let mut ends = Table::new(func.block_count(), context.attrs.contains(Attrs::MUSTPROGRESS));
    if !context.attrs.contains(Attrs::MUSTPROGRESS)
        && analyses.has_cycle(func)
        && !analyses.loops(func).is_irreducible()
    {
        for view in LoopView::inner_first(analyses.loops(func)) {
            ends[view.header()] = view.is_finite(func, analyses.dominators(func));
        }
    }
    let reversed = Adjacency::reversed(&*func, order, |_, header| !ends[header]);
    let reversed_order = DepthFirst::new(&reversed);
    let post_dominators = Dominators::new(&reversed, &reversed_order);
    let mut liveness = Liveness {
        func,
        controllers: &Frontiers::abridged(&reversed, &reversed_order, &post_dominators),
        values: Table::new(func.value_count(), false),
        blocks: Table::new(func.block_count(), false),
        pending: Vec::with_capacity(func.inst_count()),
    };
    liveness.solve(order.reverse_postorder(), reversed.successors(reversed.entry()));
    let live = liveness.values;

    let (mut insts, mut params, mut branches) = (0, 0, 0);
    for &block in order.reverse_postorder() {
        let before = func.params(block).len();
        if block != func.entry() {
            func.retain_params(block, |param| live[param]);
        }
        params += before - func.params(block).len();
        let mut cursor = func.cursor(block);
        while let Some(inst) = cursor.next(func) {
            if !live[inst] && !func.opcode(inst).is_terminator() {
                func.remove(inst);
                insts += 1;
            }
        }
    }
    for &block in order.reverse_postorder() {
        let terminator = func.terminator(block);
        if !live[terminator] && func.opcode(terminator) != Opcode::Jump {
            // A live parameter there would have made this branch live.
            let (rejoin, position) = (
                post_dominators.parent(block).expect("only the exit has none"),
                func.position(terminator),
            );
            func.remove_terminator(block);
            func.add_jump(block, rejoin, &[], position);
            branches += 1;
        }
    }
    let removed = context.count("instructions", insts) | context.count("parameters", params);
    Outcome::Instructions.when(removed) | Outcome::Control.when(context.count("branches", branches))
}

struct Liveness<'a> {
    func: &'a Function,
    /// The blocks whose terminators decide whether each block runs, or enough to lead to them all.
    controllers: &'a Frontiers<Block>,
    values: Table<Value, bool>,
    blocks: Table<Block, bool>,
    pending: Vec<Value>,
}

impl Liveness<'_> {
    fn solve(&mut self, blocks: &[Block], exits: impl Iterator<Item = Block>) {
        let func = self.func;
        exits.for_each(|block| self.mark(func.terminator(block)));
        let mut markers = Vec::new();
        for inst in blocks.iter().flat_map(|&block| func.insts(block)) {
            let opcode = func.opcode(inst);
            if opcode.is_lifetime_marker() && func.as_slot(func.arg(inst, 0)).is_some() {
                markers.push(inst);
            } else if !opcode.is_terminator() && func.effects(inst).is_observable() {
                self.mark(inst);
            }
        }
        // A marker matters only if its slot does. The branch over a marker can make another slot
        // matter; past the first such step, all markers stay.
        self.propagate();
        let (needed, others): (Vec<_>, Vec<_>) =
            markers.into_iter().partition(|&marker| self.values[func.arg(marker, 0)]);
        needed.into_iter().for_each(|marker| self.mark(marker));
        self.propagate();
        if others.iter().any(|&marker| self.values[func.arg(marker, 0)]) {
            others.into_iter().for_each(|marker| self.mark(marker));
            self.propagate();
        }
    }

    #[inline]
    fn mark(&mut self, value: Value) {
        if !std::mem::replace(&mut self.values[value], true) {
            self.pending.push(value);
        }
    }

    fn propagate(&mut self) {
        let func = self.func;
        while let Some(value) = self.pending.pop() {
            let Some(block) = func.defining_block(value) else { continue };
            match func.opcode(value) {
                Opcode::Param => {
                    for (edge, arg) in func.incoming(value) {
                        self.mark(arg);
                        self.mark(func.terminator(func.source(edge)));
                    }
                }
                Opcode::Result => self.mark(func.producer(value)),
                _ => func.args(value).iter().for_each(|&arg| self.mark(arg)),
            }
            if !std::mem::replace(&mut self.blocks[block], true) {
                self.controllers
                    .of(block)
                    .iter()
                    .for_each(|&controller| self.mark(func.terminator(controller)));
            }
        }
    }
}
