//! A problem in the one form that the solvers take: forward, from a root that reaches every node.

use std::cell::RefCell;

use cranelift_entity::EntityRef;

use crate::gen_kill::Effects;
use crate::{
    Adjacency, BitSet, Confluence, DepthFirst, Direction, Evaluation, Graph, Problem, Refusal,
    Solution, Steps, reaching,
};

/// The graph has two new nodes. The root gives bottom to the cycles that facts cannot come to from
/// the boundary, and leads to the other, which gives the boundary's fact to where facts start.
pub(super) struct System<'a, N, P: Problem<N>> {
    problem: &'a P,
    pub graph: Adjacency<N>,
    pub order: DepthFirst<N>,
    start: N,
    pub steps: Option<RefCell<Steps<N, P::Fact>>>,
}

impl<'a, N: EntityRef, P: Problem<N>> System<'a, N, P> {
    pub(super) fn new<G: Graph<Node = N>>(
        problem: &'a P,
        graph: &G,
        order: &DepthFirst<N>,
        steps: Option<RefCell<Steps<N, P::Fact>>>,
    ) -> Self {
        let (start, root) = (N::new(graph.node_count()), N::new(graph.node_count() + 1));
        let nodes = || order.reverse_postorder().iter().copied();
        let own = nodes().flat_map(|from| graph.successors(from).map(move |to| (from, to)));
        let mut edges = vec![(root, start)];
        if problem.direction() == Direction::Forward {
            edges.extend(own.chain([(start, graph.entry())]));
        } else {
            let exits = nodes().filter(|&node| graph.successors(node).next().is_none());
            edges.extend(exits.clone().map(|exit| (start, exit)));
            let leaves = reaching(graph, exits);
            for (from, to) in own {
                edges.push((to, from));
                if order.retreats(from, to) && !leaves.contains(from.index()) {
                    edges.push((root, from));
                }
            }
        }
        let graph = Adjacency::new(graph.node_count() + 2, root, &edges);
        Self { problem, order: DepthFirst::new(&graph), graph, start, steps }
    }

    /// Whether `node` is one of the problem's own.
    pub(super) fn is_own(&self, node: N) -> bool {
        node.index() < self.start.index()
    }

    pub(super) fn note(&self, write: impl FnOnce(&mut Steps<N, P::Fact>)) {
        if let Some(steps) = &self.steps {
            write(&mut steps.borrow_mut());
        }
    }

    /// Applies a transfer function, which is counted but not shown.
    pub(super) fn transfer_quietly(&self, node: N, fact: &mut P::Fact) {
        if node == self.start {
            *fact = self.problem.boundary();
        } else if self.is_own(node) {
            self.problem.transfer(node, fact);
            self.note(|steps| steps.evaluations += 1);
        }
    }

    /// Shows an evaluation. An iteration ends where the solver turns back in reverse postorder.
    pub(super) fn note_evaluation(&self, node: N, input: &P::Fact, output: &P::Fact) {
        if !self.is_own(node) {
            return;
        }
        self.note(|steps| {
            let (on_entry, on_exit) = match self.problem.direction() {
                Direction::Forward => (input.clone(), output.clone()),
                Direction::Backward => (output.clone(), input.clone()),
            };
            let evaluation = Evaluation { node, on_entry, on_exit };
            match steps.iterations.last_mut() {
                Some(last) if !self.order.retreats(last[last.len() - 1].node, node) => {
                    last.push(evaluation)
                }
                _ => steps.iterations.push(vec![evaluation]),
            }
        });
    }

    /// The problem with union for its join: a fact that must hold becomes one that may be missing.
    pub(super) fn bit_vectors(&self) -> Result<BitVectors<P::Fact>, Refusal> {
        let (problem, to_fact) = self.problem.as_gen_kill().ok_or(Refusal::NotGenKill)?;
        let (none, all) = (BitSet::empty(problem.fact_count), BitSet::full(problem.fact_count));
        let mut effects = problem.effects.clone();
        effects.push(Effects { generated: problem.boundary.clone(), killed: all.clone() });
        effects.push(Effects { generated: none.clone(), killed: none.clone() });
        let universe = (problem.confluence == Confluence::Intersection).then_some(all);
        for Effects { generated, killed } in effects.iter_mut().filter(|_| universe.is_some()) {
            killed.subtract(generated);
            std::mem::swap(generated, killed);
        }
        Ok(BitVectors { effects, none, universe, to_fact })
    }

    /// The solution in which each node's transfer function gets what `input` gives.
    pub(super) fn solution_from(&self, input: impl Fn(N) -> P::Fact) -> Solution<N, P::Fact> {
        let mut inputs = vec![self.bottom(); self.graph.node_count()];
        let mut outputs = inputs.clone();
        for &node in self.order.reverse_postorder() {
            inputs[node.index()] = input(node);
            outputs[node.index()].clone_from(&inputs[node.index()]);
            self.transfer(node, &mut outputs[node.index()]);
        }
        Solution::new(Direction::Forward, inputs, outputs)
    }
}

impl<N: EntityRef, P: Problem<N>> Problem<N> for System<'_, N, P> {
    type Fact = P::Fact;

    fn direction(&self) -> Direction {
        Direction::Forward
    }

    fn bottom(&self) -> P::Fact {
        self.problem.bottom()
    }

    fn boundary(&self) -> P::Fact {
        self.problem.bottom()
    }

    fn join(&self, fact: &mut P::Fact, other: &P::Fact) -> bool {
        self.problem.join(fact, other)
    }

    fn transfer(&self, node: N, fact: &mut P::Fact) {
        let input = self.steps.is_some().then(|| fact.clone());
        self.transfer_quietly(node, fact);
        input.iter().for_each(|input| self.note_evaluation(node, input, fact));
    }

    fn is_identity(&self, node: N) -> bool {
        if self.is_own(node) { self.problem.is_identity(node) } else { node != self.start }
    }
}

/// A gen/kill problem whose join is union, and whose root gets the empty set.
pub(super) struct BitVectors<F> {
    pub effects: Vec<Effects>,
    pub none: BitSet,
    /// Every fact, if the sets are complements.
    universe: Option<BitSet>,
    to_fact: fn(BitSet) -> F,
}

impl<F> BitVectors<F> {
    /// The fact of the original problem that `set` stands for.
    pub(super) fn fact(&self, set: &BitSet) -> F {
        let complement = self.universe.clone().map(|mut rest| {
            rest.subtract(set);
            rest
        });
        (self.to_fact)(complement.unwrap_or_else(|| set.clone()))
    }
}
