//! The view of a graph that every algorithm here takes.

use cranelift_entity::{EntityRef, entity_impl};

use crate::{DepthFirst, Groups};

/// A directed graph with an entry. Parallel edges and unreachable nodes are allowed.
pub trait Graph {
    /// An index below [`Graph::node_count`].
    type Node: EntityRef;

    /// One more than the largest node index.
    fn node_count(&self) -> usize;
    /// Where every path starts.
    fn entry(&self) -> Self::Node;
    /// The target of each edge that leaves `node`.
    fn successors(&self, node: Self::Node) -> impl Iterator<Item = Self::Node>;
    /// The source of each edge that enters `node`.
    fn predecessors(&self, node: Self::Node) -> impl Iterator<Item = Self::Node>;
}

/// A node for a graph that has no index type of its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(u32);
entity_impl!(Node, "n");

/// A graph stored as lists of neighbours.
#[derive(Clone, Debug)]
pub struct Adjacency<N> {
    entry: N,
    successors: Groups<N, N>,
    predecessors: Groups<N, N>,
}

impl<N: EntityRef> Adjacency<N> {
    /// The graph with these `(from, to)` edges.
    pub fn new(node_count: usize, entry: N, edges: &[(N, N)]) -> Self {
        Self {
            entry,
            successors: Groups::new(node_count, edges.iter().copied()),
            predecessors: Groups::new(node_count, edges.iter().map(|&(from, to)| (to, from))),
        }
    }

    /// The reachable part of `graph` with its edges turned round, for post-dominators.
    ///
    /// The entry is a new last node that stands for leaving. It leads to each node without a
    /// successor, and to the source of each retreating edge that `may_not_end` accepts, as if
    /// control could vanish there. It also leads into each cycle that has no other way out.
    pub fn reversed<G: Graph<Node = N>>(
        graph: &G,
        order: &DepthFirst<N>,
        may_not_end: impl Fn(N, N) -> bool,
    ) -> Self {
        let exit = N::new(graph.node_count());
        let mut edges = Vec::with_capacity(2 * order.len());
        let mut reaches_exit = vec![false; graph.node_count()];
        let mut stack = Vec::new();
        let mut connect = |node: N, edges: &mut Vec<(N, N)>, always: bool| {
            if always || !reaches_exit[node.index()] {
                edges.push((exit, node));
                stack.push(node);
            }
            while let Some(node) = stack.pop() {
                if !std::mem::replace(&mut reaches_exit[node.index()], true) {
                    stack.extend(graph.predecessors(node));
                }
            }
        };
        for &node in order.reverse_postorder() {
            let before = edges.len();
            edges.extend(graph.successors(node).map(|next| (next, node)));
            let vanishes =
                |&(next, _): &(N, N)| order.retreats(node, next) && may_not_end(node, next);
            if edges.len() == before || edges[before..].iter().any(vanishes) {
                connect(node, &mut edges, true);
            }
        }
        for &node in order.reverse_postorder().iter().rev() {
            connect(node, &mut edges, false);
        }
        Self::new(graph.node_count() + 1, exit, &edges)
    }
}

impl<N: EntityRef> Graph for Adjacency<N> {
    type Node = N;

    fn node_count(&self) -> usize {
        self.successors.key_count()
    }

    fn entry(&self) -> N {
        self.entry
    }

    fn successors(&self, node: N) -> impl Iterator<Item = N> {
        self.successors[node].iter().copied()
    }

    fn predecessors(&self, node: N) -> impl Iterator<Item = N> {
        self.predecessors[node].iter().copied()
    }
}
