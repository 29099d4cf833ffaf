//! The monotone framework: what a dataflow problem states, and what solving it gives.

use std::marker::PhantomData;

use cranelift_entity::EntityRef;

use crate::{BitSet, GenKill};

/// Which way facts travel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Along the edges, from the entry.
    Forward,
    /// Against the edges, from the nodes that have no successor.
    Backward,
}

/// A dataflow problem on nodes `N`: a join semilattice of finite height, and a monotone transfer
/// function for each node.
pub trait Problem<N> {
    /// An element of the lattice.
    type Fact: Clone;

    /// Which way facts travel.
    fn direction(&self) -> Direction;
    /// The identity of [`Problem::join`]: what holds where no path leads.
    fn bottom(&self) -> Self::Fact;
    /// What holds where facts start.
    fn boundary(&self) -> Self::Fact;
    /// Raises `fact` to cover `other`, and tells whether it changed.
    fn join(&self, fact: &mut Self::Fact, other: &Self::Fact) -> bool;
    /// Carries `fact` across `node`, in the problem's direction.
    fn transfer(&self, node: N, fact: &mut Self::Fact);

    /// Whether `node` is known to leave every fact alone, so that a sparse solver may skip it.
    fn is_identity(&self, _node: N) -> bool {
        false
    }

    /// The problem as bit vectors, for the solvers that compute with transfer functions.
    fn as_gen_kill(&self) -> Option<AsGenKill<'_, N, Self::Fact>> {
        None
    }
}

/// A gen/kill problem, and the fact that each of its sets stands for.
pub type AsGenKill<'a, N, F> = (&'a GenKill<N>, fn(BitSet) -> F);

/// The least fixed point of a problem. Unreachable nodes hold bottom.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Solution<N, F> {
    pub(crate) on_entry: Vec<F>,
    pub(crate) on_exit: Vec<F>,
    node: PhantomData<N>,
}

impl<N: EntityRef, F> Solution<N, F> {
    /// From the facts that go into, and come out of, each node's transfer function.
    pub(crate) fn new(direction: Direction, inputs: Vec<F>, outputs: Vec<F>) -> Self {
        let (on_entry, on_exit) = match direction {
            Direction::Forward => (inputs, outputs),
            Direction::Backward => (outputs, inputs),
        };
        Self { on_entry, on_exit, node: PhantomData }
    }

    /// What holds just before `node` runs, whatever the direction.
    pub fn on_entry(&self, node: N) -> &F {
        &self.on_entry[node.index()]
    }

    /// What holds just after `node` runs, whatever the direction.
    pub fn on_exit(&self, node: N) -> &F {
        &self.on_exit[node.index()]
    }
}
