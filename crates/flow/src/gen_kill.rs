//! Bit-vector problems, where each node removes some facts and adds others.

use std::marker::PhantomData;

use cranelift_entity::EntityRef;

use crate::{AsGenKill, BitSet, Direction, Problem};

/// How facts combine where paths meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confluence {
    /// A fact holds if it does on some path, as in liveness.
    Union,
    /// A fact holds if it does on every path, as in available expressions.
    Intersection,
}

/// A gen/kill problem. State each node's effects in the direction of the problem: a later effect
/// on a fact overrides an earlier one.
#[derive(Clone, Debug)]
pub struct GenKill<N> {
    direction: Direction,
    pub(crate) confluence: Confluence,
    pub(crate) fact_count: usize,
    /// The facts that hold at the boundary; none at first.
    pub boundary: BitSet,
    pub(crate) effects: Vec<Effects>,
    node: PhantomData<N>,
}

/// The function `x ↦ generated ∪ (x ∖ killed)`.
#[derive(Clone, Debug)]
pub(crate) struct Effects {
    pub generated: BitSet,
    pub killed: BitSet,
}

impl Effects {
    #[inline]
    pub(crate) fn apply(&self, facts: &mut BitSet) {
        facts.subtract(&self.killed);
        facts.union(&self.generated);
    }
}

impl<N: EntityRef> GenKill<N> {
    /// A problem on facts `0..fact_count` in which no node has an effect yet.
    pub fn new(
        direction: Direction,
        confluence: Confluence,
        node_count: usize,
        fact_count: usize,
    ) -> Self {
        let none = BitSet::empty(fact_count);
        let effects = vec![Effects { generated: none.clone(), killed: none.clone() }; node_count];
        Self { direction, confluence, fact_count, boundary: none, effects, node: PhantomData }
    }

    /// `node` makes `fact` hold.
    pub fn generate(&mut self, node: N, fact: usize) {
        self.effects[node.index()].generated.insert(fact);
    }

    /// `node` ends `fact`.
    pub fn kill(&mut self, node: N, fact: usize) {
        let effects = &mut self.effects[node.index()];
        effects.generated.remove(fact);
        effects.killed.insert(fact);
    }

    /// `node` ends each of `facts`.
    pub fn kill_all(&mut self, node: N, facts: &BitSet) {
        let effects = &mut self.effects[node.index()];
        effects.generated.subtract(facts);
        effects.killed.union(facts);
    }
}

impl<N: EntityRef> Problem<N> for GenKill<N> {
    type Fact = BitSet;

    fn direction(&self) -> Direction {
        self.direction
    }

    fn bottom(&self) -> BitSet {
        match self.confluence {
            Confluence::Union => BitSet::empty(self.fact_count),
            Confluence::Intersection => BitSet::full(self.fact_count),
        }
    }

    fn boundary(&self) -> BitSet {
        self.boundary.clone()
    }

    fn join(&self, fact: &mut BitSet, other: &BitSet) -> bool {
        match self.confluence {
            Confluence::Union => fact.union(other),
            Confluence::Intersection => fact.intersect(other),
        }
    }

    fn transfer(&self, node: N, fact: &mut BitSet) {
        self.effects[node.index()].apply(fact);
    }

    fn is_identity(&self, node: N) -> bool {
        let Effects { generated, killed } = &self.effects[node.index()];
        generated.is_empty() && killed.is_empty()
    }

    fn as_gen_kill(&self) -> Option<AsGenKill<'_, N, BitSet>> {
        Some((self, |facts| facts))
    }
}
