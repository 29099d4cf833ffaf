//! Dominance frontiers, and their closure: the nodes where different definitions meet.

use cranelift_entity::EntityRef;

use crate::{DepthFirst, Dominators, Graph, Groups};

/// For each node, the nodes where its dominance ends. On a reversed graph these are the branches
/// on which it is control dependent.
#[derive(Clone, Debug)]
pub struct Frontiers<N>(Groups<N, N>);

impl<N: EntityRef> Frontiers<N> {
    /// Walks up from the predecessors of each node to its dominator, never twice over one node.
    pub fn new<G: Graph<Node = N>>(graph: &G, order: &DepthFirst<N>, tree: &Dominators<N>) -> Self {
        Self::walk(graph, order, tree, false)
    }

    /// Frontiers that are only good for their whole closure. A node in a loop leaves to the header
    /// what both have, so that a deep nest takes linear room and not quadratic.
    pub fn abridged<G: Graph<Node = N>>(
        graph: &G,
        order: &DepthFirst<N>,
        tree: &Dominators<N>,
    ) -> Self {
        Self::walk(graph, order, tree, true)
    }

    fn walk<G: Graph<Node = N>>(
        graph: &G,
        order: &DepthFirst<N>,
        tree: &Dominators<N>,
        abridges: bool,
    ) -> Self {
        let mut pairs = Vec::with_capacity(order.len());
        // The last join that passed each node, and the last such join that dominates it.
        let mut passed = vec![(u32::MAX, u32::MAX); graph.node_count()];
        for &join in order.reverse_postorder().iter().rev() {
            let (stop, number) = (tree.parent(join), join.index() as u32);
            for from in graph.predecessors(join).filter(|&from| order.is_reachable(from)) {
                let (mut runner, is_header) = (Some(from), abridges && tree.dominates(join, from));
                while let Some(node) = runner
                    && runner != stop
                    && passed[node.index()].0 != number
                {
                    let header = passed[node.index()].1;
                    passed[node.index()] = (number, if is_header { number } else { header });
                    let inner = (is_header && header != u32::MAX).then(|| N::new(header as usize));
                    runner = inner.filter(|&inner| inner != node).or_else(|| {
                        pairs.push((node, join));
                        tree.parent(node)
                    });
                }
            }
        }
        Self(Groups::new(graph.node_count(), pairs.iter().rev().copied()))
    }

    /// The frontier of `node`.
    pub fn of(&self, node: N) -> &[N] {
        &self.0[node]
    }
}

/// Finds iterated frontiers, each in time proportional to the frontiers that it reads.
#[derive(Debug)]
pub struct IteratedFrontier<'a, N> {
    frontiers: &'a Frontiers<N>,
    found_in_query: Vec<u32>,
    query: u32,
    found: Vec<N>,
}

impl<'a, N: EntityRef> IteratedFrontier<'a, N> {
    /// Scratch space for any number of queries.
    pub fn new(frontiers: &'a Frontiers<N>) -> Self {
        let found_in_query = vec![0; frontiers.0.key_count()];
        Self { frontiers, found_in_query, query: 0, found: Vec::new() }
    }

    /// The nodes where paths from different `sources`, or from one and the entry, first meet.
    /// A node that `admit` refuses is left out, and so is all that only it leads to.
    pub fn of(
        &mut self,
        sources: impl IntoIterator<Item = N>,
        mut admit: impl FnMut(N) -> bool,
    ) -> &[N] {
        self.query += 1;
        self.found.clear();
        let mut sources = sources.into_iter().fuse();
        let mut followed = 0;
        while let Some(node) = sources.next().or_else(|| {
            followed += 1;
            self.found.get(followed - 1).copied()
        }) {
            for &join in self.frontiers.of(node) {
                let last = std::mem::replace(&mut self.found_in_query[join.index()], self.query);
                if last != self.query && admit(join) {
                    self.found.push(join);
                }
            }
        }
        &self.found
    }
}
