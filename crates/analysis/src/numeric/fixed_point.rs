//! The iteration: each loop is widened until it is stable, and narrowed, before what follows it.
//!
//! This is Bourdoncle's recursive strategy. The blocks stand in an order that keeps loops together,
//! and a component runs from the target of a backward edge to its source, so irreducible loops need
//! nothing special. When the budget is spent, a head just assumes nothing.

use std::ops::Range;

use sinopia_ir::{Block, Edge, Opcode, Value};

use super::{Shape, State, Subject};
use crate::{Analyses, Table};

/// The rounds in which the relations are only joined, so that they can take shape.
const DELAY: usize = 1;
/// The rounds in which a bound stops at the constants that the loop compares with.
const THRESHOLD_ROUNDS: usize = 6;
/// Closing a widened octagon can undo the widening, so the rounds are limited too.
const MAX_ROUNDS: usize = 40;
const NARROWING_ROUNDS: usize = 2;
const MAX_NESTING: usize = 12;

/// What holds at the start of each block of a function.
#[derive(Debug)]
pub struct Invariants<'s, S> {
    subject: &'s Subject<'s>,
    entering: Table<Block, Option<State<'s, S>>>,
    arriving: Table<Edge, Option<State<'s, S>>>,
    evaluations: usize,
}

impl<'s, S: Shape> Invariants<'s, S> {
    /// Interprets the function. Once about `budget` instructions have run, loops are not repeated.
    pub fn new(subject: &'s Subject<'s>, analyses: &Analyses, budget: usize) -> Self {
        let func = subject.func;
        let order = analyses.loops(func).nested_order();
        let mut places = Table::new(func.block_count(), 0);
        order.iter().enumerate().for_each(|(place, &block)| places[block] = place);
        // Where the component that starts at each place ends; zero if none does.
        let mut ends = vec![0; order.len()];
        for (place, &block) in order.iter().enumerate() {
            let targets = func.succs(block).iter().map(|&edge| places[func.target(edge)]);
            targets.filter(|&head| head <= place).for_each(|head| ends[head] = place + 1);
        }
        // Components that overlap are made to nest.
        let mut later = Vec::new();
        for head in (0..order.len()).rev() {
            while let Some(inner) = later.pop_if(|inner| *inner < ends[head]) {
                ends[head] = ends[head].max(ends[inner]);
            }
            later.extend((ends[head] > 0).then_some(head));
        }
        let found = Self {
            subject,
            entering: Table::new(func.block_count(), None),
            arriving: Table::new(func.edge_count(), None),
            evaluations: 0,
        };
        let mut iteration = Iteration { found, order, ends, budget };
        iteration.run(0..order.len(), 0);
        iteration.found
    }

    /// What holds at the start of `block`, unless it cannot run.
    pub fn entering(&self, block: Block) -> Option<&State<'s, S>> {
        self.entering[block].as_ref()
    }

    /// How many instructions and edges were interpreted.
    pub fn evaluations(&self) -> usize {
        self.evaluations
    }

    /// Whether `edge` can be taken.
    pub fn is_feasible(&self, edge: Edge) -> bool {
        self.arriving[edge].is_some()
    }

    /// Shows `visit` each instruction of `block` with the state before it, if the block can run.
    pub fn walk(&self, block: Block, mut visit: impl FnMut(Value, &State<'s, S>)) {
        let Some(mut state) = self.entering[block].clone() else { return };
        for inst in self.subject.func.insts(block) {
            visit(inst, &state);
            state.step(inst);
        }
    }
}

struct Iteration<'s, 'o, S> {
    found: Invariants<'s, S>,
    order: &'o [Block],
    ends: Vec<usize>,
    budget: usize,
}

impl<'s, S: Shape> Iteration<'s, '_, S> {
    fn run(&mut self, Range { start: mut place, end }: Range<usize>, depth: usize) {
        while place < end {
            let block = self.order[place];
            if self.ends[place] == 0 {
                self.block(block, self.arrivals(block));
            } else if self.is_spent() || depth == MAX_NESTING {
                self.block(block, Some(State::new(self.found.subject)));
            } else {
                self.component(place, depth + 1);
                place = self.ends[place] - 1;
            }
            place += 1;
        }
    }

    fn is_spent(&self) -> bool {
        self.found.evaluations >= self.budget
    }

    fn component(&mut self, place: usize, depth: usize) {
        let (func, head, end) = (self.found.subject.func, self.order[place], self.ends[place]);
        // What came round on an earlier trip of an outer loop is out of date.
        for &block in &self.order[place..end] {
            func.succs(block).iter().for_each(|&edge| self.found.arriving[edge] = None);
        }
        let thresholds = self.thresholds(place..end);
        let trip = |this: &mut Self, assumed: &Option<State<'s, S>>| {
            this.block(head, assumed.clone());
            this.run(place + 1..end, depth);
            this.arrivals(head)
        };
        let covers = |a: &Option<State<'s, S>>, b: &Option<State<'s, S>>| {
            b.as_ref().is_none_or(|b| a.as_ref().is_some_and(|a| a.covers(b)))
        };
        let mut assumed = self.arrivals(head);
        let mut arrived = trip(self, &assumed);
        let mut round = 0;
        while !covers(&assumed, &arrived) {
            let stops = if round < THRESHOLD_ROUNDS { &thresholds[..] } else { &[0] };
            match (&mut assumed, &arrived) {
                _ if round == MAX_ROUNDS || self.is_spent() => {
                    assumed = Some(State::new(self.found.subject))
                }
                (Some(old), Some(new)) => old.widen(new, stops, round >= DELAY),
                _ => assumed = arrived,
            }
            arrived = trip(self, &assumed);
            round += 1;
        }
        // What one trip makes of an invariant is an invariant.
        for _ in 0..NARROWING_ROUNDS {
            if self.is_spent() || covers(&arrived, &assumed) {
                break;
            }
            assumed = arrived;
            arrived = trip(self, &assumed);
        }
    }

    /// Where the tests in these blocks would stop a counter, in order.
    fn thresholds(&self, places: Range<usize>) -> Vec<i64> {
        let func = self.found.subject.func;
        let mut stops = vec![0];
        let insts = self.order[places].iter().flat_map(|&block| func.insts(block));
        for test in insts.filter(|&inst| func.opcode(inst).is_int_compare()) {
            let steps: &[i64] = match func.opcode(test) {
                Opcode::Eq | Opcode::Ne => &[-1, 0, 1],
                Opcode::Sle | Opcode::Ule => &[1],
                Opcode::Sge | Opcode::Uge => &[-1],
                _ => &[0],
            };
            for constant in func.args(test).iter().filter_map(|&operand| func.as_int(operand)) {
                stops.extend(steps.iter().map(|&step| constant.saturating_add(step)));
            }
        }
        stops.sort_unstable();
        stops.dedup();
        stops
    }

    fn arrivals(&self, block: Block) -> Option<State<'s, S>> {
        let func = self.found.subject.func;
        if block == func.entry() {
            return Some(State::new(self.found.subject));
        }
        let mut states = func.preds(block).filter_map(|edge| self.found.arriving[edge].as_ref());
        let mut all = states.next()?.clone();
        states.for_each(|state| all.join(state));
        Some(all)
    }

    fn block(&mut self, block: Block, mut state: Option<State<'s, S>>) {
        let func = self.found.subject.func;
        self.found.entering[block] = state.clone();
        if let Some(state) = &mut state {
            let count = func.insts(block).map(|inst| state.step(inst)).count();
            self.found.evaluations += count + func.succs(block).len();
        }
        for (place, &edge) in func.succs(block).iter().enumerate() {
            self.found.arriving[edge] = state.as_ref().and_then(|state| state.along(edge, place));
        }
    }
}
