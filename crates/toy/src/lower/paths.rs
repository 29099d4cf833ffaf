//! Definite initialisation: a scalar declared without a value must get one before it is used.
//!
//! Each such variable has two facts, "unassigned on some path" and "assigned on some path". Where
//! only the first holds it *is* uninitialised; where both do, it *may be*.

use crate::check::Facts;
use crate::syntax::ast::{Ident, LocalId};
use cranelift_entity::SecondaryMap;
use sinopia_flow::{BitSet, Confluence, DepthFirst, Direction, GenKill, solve};
use sinopia_ir::diagnostic::{Diagnostic, Span};
use sinopia_ir::{Block, Function};

/// How many variables are solved for at once, so that memory stays linear in the function.
const BATCH: usize = 512;

#[derive(Clone, Copy)]
pub(super) enum Event {
    Declare,
    Assign,
    Use(Span),
}

#[derive(Default)]
pub(super) struct Paths {
    variables: Vec<Ident>,
    numbers: SecondaryMap<LocalId, Option<u32>>,
    /// The events of each batch, with their variable's place in it. A block's are consecutive.
    events: Vec<Vec<(Block, usize, Event)>>,
}

impl Paths {
    pub(super) fn declare(&mut self, block: Block, local: LocalId, ident: Ident) {
        self.numbers[local] = Some(self.variables.len() as u32);
        self.variables.push(ident);
        self.events.resize_with(self.variables.len().div_ceil(BATCH), Vec::new);
        self.record(block, local, Event::Declare);
    }

    #[inline]
    pub(super) fn record(&mut self, block: Block, local: LocalId, event: Event) {
        if let Some(number) = self.numbers[local].map(|number| number as usize) {
            self.events[number / BATCH].push((block, number % BATCH, event));
        }
    }

    /// Reports the first use of each variable that some path leaves without a value.
    pub(super) fn check(
        &self,
        facts: &Facts,
        func: &Function,
        order: &DepthFirst<Block>,
        errors: &mut Vec<Diagnostic>,
    ) {
        for (variables, events) in self.variables.chunks(BATCH).zip(&self.events) {
            let (unassigned, assigned) = (|number| 2 * number, |number| 2 * number + 1);
            // The fact that an event makes hold, and the one that it ends.
            let effect = |number, event| match event {
                Event::Declare => Some((unassigned(number), assigned(number))),
                Event::Assign => Some((assigned(number), unassigned(number))),
                Event::Use(_) => None,
            };
            let (blocks, count) = (func.block_count(), 2 * variables.len());
            let mut problem = GenKill::new(Direction::Forward, Confluence::Union, blocks, count);
            for &(block, number, event) in events {
                if let Some((holds, ends)) = effect(number, event) {
                    problem.generate(block, holds);
                    problem.kill(block, ends);
                }
            }
            let solution = solve(&problem, func, order);
            let mut reported = BitSet::empty(variables.len());
            for run in events.chunk_by(|a, b| a.0 == b.0).filter(|run| order.is_reachable(run[0].0))
            {
                let mut state = solution.on_entry(run[0].0).clone();
                for &(_, number, event) in run {
                    if let Some((holds, ends)) = effect(number, event) {
                        state.insert(holds);
                        state.remove(ends);
                    } else if let Event::Use(span) = event
                        && state.contains(unassigned(number))
                        && reported.insert(number)
                    {
                        let Ident { name, span: declared } = variables[number];
                        let verb = if state.contains(assigned(number)) { "may be" } else { "is" };
                        let message = format!("`{}` {verb} uninitialised here", facts.text(name));
                        let error = Diagnostic::new(span, message);
                        errors.push(error.with_note(declared, "declared here without a value"));
                    }
                }
            }
        }
    }
}
