//! What a pass is, and what it is given.

use std::cell::{Cell, RefCell};
use std::ops::{BitOr, BitOrAssign};

use sinopia_analysis::Analyses;
use sinopia_ir::{Attrs, Function, Module, Symbol};

use crate::Usages;
use crate::call_graph::{Callee, Callees};
use crate::machine::Machine;

/// A transformation with a name.
#[derive(Debug)]
pub struct Pass {
    /// How pipelines name it.
    pub name: &'static str,
    /// One line on what it does.
    pub summary: &'static str,
    /// The transformation.
    pub action: Action,
}

type FunctionPass = fn(&mut Function, &mut Context<'_>) -> Outcome;

/// How a pass runs.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// On each function, after the functions that it mentions. Every block is then reachable, and
    /// the pass may leave unreachable blocks and replaced values for the manager to clear.
    Function(FunctionPass),
    /// On the whole module, once every earlier pass has finished. It tells whether it changed any.
    Module(fn(&mut Module, &mut Usages) -> bool),
}

/// What a pass changed, and so which analyses it preserved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[must_use]
pub enum Outcome {
    /// Nothing.
    #[default]
    Unchanged,
    /// Something, after which [`Context::settle`] has already run.
    Settled,
    /// Instructions, parameters or attributes, but no block or edge.
    Instructions,
    /// Blocks or edges.
    Control,
}

impl Outcome {
    /// This outcome if `changed`, and otherwise [`Outcome::Unchanged`].
    pub fn when(self, changed: bool) -> Self {
        if changed { self } else { Self::Unchanged }
    }
}

impl BitOr for Outcome {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.max(other)
    }
}

impl BitOrAssign for Outcome {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

/// What passes aim for where size and speed conflict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Goal {
    /// Fast code.
    #[default]
    Speed,
    /// Small code.
    Size,
}

/// All that a function pass can see besides the function.
pub struct Context<'a> {
    /// The symbols and signatures. The bodies are not in it while function passes run.
    pub module: &'a Module,
    /// The cached analyses of the function.
    pub analyses: Analyses,
    /// The attributes of the function, which go back to its symbol afterwards.
    pub attrs: Attrs,
    /// What to aim for.
    pub goal: Goal,
    pub(crate) machine: Machine,
    /// None if the function is optimised alone.
    pub(crate) callees: Option<Callees<'a>>,
    /// How many places the running pass must still pass by, and at how many it may then act.
    pub(crate) sites: Cell<(usize, usize)>,
    /// The longest chain of calls that has been inlined into the function.
    pub(crate) inline_depth: usize,
    /// Whether the running pass has settled a change of blocks or edges.
    pub(crate) was_reshaped: bool,
    /// What the running pass has counted, if anyone asked.
    pub(crate) counts: Option<RefCell<Vec<(&'static str, usize)>>>,
}

impl<'a> Context<'a> {
    /// Adds to a statistic of the running pass, and tells whether `times` is more than zero.
    #[inline]
    pub fn count(&self, what: &'static str, times: usize) -> bool {
        if let Some(counts) = self.counts.as_ref().filter(|_| times > 0) {
            counts.borrow_mut().push((what, times));
        }
        times > 0
    }

    /// Tells whether to act at the next place where the pass could. A pass that asks this at each
    /// place can be limited to one, as in `reverse-licm@2`, and takes at most 256 in a run.
    pub fn takes_site(&self) -> bool {
        let (skipped, wanted) = self.sites.get();
        let takes = skipped == 0 && wanted > 0;
        self.sites.set((skipped.saturating_sub(1), wanted - usize::from(takes)));
        self.count("sites", takes.into())
    }

    /// Restores what every pass expects after `outcome`: operands up to date, analyses true, and
    /// no unreachable block. The manager does so after each pass; a pass may, between its stages.
    pub fn settle(&mut self, func: &mut Function, outcome: Outcome) -> Outcome {
        match outcome {
            Outcome::Unchanged | Outcome::Settled => return outcome,
            Outcome::Instructions => self.analyses.instructions_changed(),
            Outcome::Control => {
                self.was_reshaped = true;
                self.analyses.control_changed();
                func.remove_unreachable(self.analyses.order(func));
            }
        }
        func.resolve_all();
        Outcome::Settled
    }

    /// Settles `outcome`, and cleans up after it with `passes`. For a pass that seldom acts, that is
    /// cheaper than having them follow it in every pipeline.
    pub(crate) fn tidy(
        &mut self,
        func: &mut Function,
        outcome: Outcome,
        passes: &[FunctionPass],
    ) -> Outcome {
        let mut all = self.settle(func, outcome);
        for pass in passes.iter().filter(|_| outcome != Outcome::Unchanged) {
            let outcome = pass(func, self);
            all |= self.settle(func, outcome);
        }
        all
    }

    /// The finished body of `symbol`, if this function may rely on it.
    pub(crate) fn callee(&self, symbol: Symbol) -> Option<&'a Callee> {
        self.callees?.get(symbol).filter(|_| self.module.is_strong(symbol))
    }

    /// Whether the module defines `symbol`, even while its bodies are out.
    pub(crate) fn is_defined(&self, symbol: Symbol) -> bool {
        self.callees.map_or_else(|| self.module.defines(symbol), |all| all.is_defined(symbol))
    }
}
