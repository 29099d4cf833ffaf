//! The sparse evaluation graph of Choi, Cytron and Ferrante (1991).
//!
//! In most problems most nodes leave the facts alone. A fact can then change only at a node that
//! has a transfer function of its own, or where paths from such nodes meet: their iterated
//! dominance frontier. Every other point sees the fact of the nearest of these above it in the
//! dominator tree. SSA form is the case where a fact is "the definition that reaches here", and
//! MemorySSA the case where the one variable is all of memory.

use cranelift_entity::EntityRef;

use crate::{
    Adjacency, DepthFirst, Direction, Dominators, Frontiers, Graph, IteratedFrontier, Problem,
    Solution, solve,
};

/// A node of the sparse graph: a place where a fact comes into being.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source<N> {
    /// The boundary, before the entry.
    Boundary,
    /// The join of what leaves the predecessors of this node.
    Meet(N),
    /// The result of this node's transfer function.
    Transfer(N),
}

/// The sparse evaluation graph of a forward problem. For a backward one, build it on
/// [`Adjacency::reversed`].
#[derive(Clone, Debug)]
pub struct SparseGraph<N> {
    meets: Vec<N>,
    transfers: Vec<N>,
    /// The source seen on entering, and on leaving, each node.
    sources: Vec<[Source<N>; 2]>,
}

impl<N: EntityRef> SparseGraph<N> {
    /// The graph in which only `transfers`, all reachable and distinct, change the facts.
    pub fn new(
        node_count: usize,
        tree: &Dominators<N>,
        frontiers: &Frontiers<N>,
        transfers: Vec<N>,
    ) -> Self {
        let meets =
            IteratedFrontier::new(frontiers).of(transfers.iter().copied(), |_| true).to_vec();
        let mut sources = vec![[Source::Boundary; 2]; node_count];
        for &node in &meets {
            sources[node.index()][0] = Source::Meet(node);
        }
        for &node in &transfers {
            sources[node.index()][1] = Source::Transfer(node);
        }
        for &node in tree.preorder() {
            let inherited =
                tree.parent(node).map_or(Source::Boundary, |parent| sources[parent.index()][1]);
            let [entering, leaving] = &mut sources[node.index()];
            if *entering == Source::Boundary {
                *entering = inherited;
            }
            if *leaving == Source::Boundary {
                *leaving = *entering;
            }
        }
        Self { meets, transfers, sources }
    }

    /// The nodes where different sources meet.
    pub fn meets(&self) -> &[N] {
        &self.meets
    }

    /// Where the fact that enters `node` comes from.
    #[inline]
    pub fn entering(&self, node: N) -> Source<N> {
        self.sources[node.index()][0]
    }

    /// Where the fact that leaves `node` comes from.
    #[inline]
    pub fn leaving(&self, node: N) -> Source<N> {
        self.sources[node.index()][1]
    }

    /// Solves a forward `problem`, evaluating it only at the nodes of the sparse graph.
    pub fn solve<G: Graph<Node = N>, P: Problem<N>>(
        &self,
        problem: &P,
        graph: &G,
        order: &DepthFirst<N>,
    ) -> Solution<N, P::Fact> {
        assert_eq!(
            problem.direction(),
            Direction::Forward,
            "solve a backward problem on the reversed graph"
        );
        let mut nodes = vec![Source::Boundary];
        nodes.extend(self.meets.iter().map(|&node| Source::Meet(node)));
        nodes.extend(self.transfers.iter().map(|&node| Source::Transfer(node)));
        let key = |source: Source<N>| match source {
            Source::Boundary => 0,
            Source::Meet(node) => 2 * node.index() + 1,
            Source::Transfer(node) => 2 * node.index() + 2,
        };
        nodes.sort_unstable_by_key(|&source| key(source));
        let place = |source| N::new(nodes.partition_point(|&other| key(other) < key(source)));

        let mut edges = Vec::new();
        for &node in &self.meets {
            let incoming = graph.predecessors(node).filter(|&from| order.is_reachable(from));
            let boundary = (node == graph.entry()).then_some(Source::Boundary);
            let sources = incoming.map(|from| self.leaving(from)).chain(boundary);
            edges.extend(sources.map(|source| (place(source), place(Source::Meet(node)))));
        }
        for &node in &self.transfers {
            edges.push((place(self.entering(node)), place(Source::Transfer(node))));
        }
        let sparse = Adjacency::new(nodes.len(), place(Source::Boundary), &edges);
        let facts =
            solve(&OnSources { problem, nodes: &nodes }, &sparse, &DepthFirst::new(&sparse));

        let spread = |side: usize| {
            let fact = |(index, sources): (usize, &[Source<N>; 2])| match order
                .is_reachable(N::new(index))
            {
                true => facts.on_exit(place(sources[side])).clone(),
                false => problem.bottom(),
            };
            self.sources.iter().enumerate().map(fact).collect()
        };
        Solution::new(Direction::Forward, spread(0), spread(1))
    }
}

/// A problem restated on the sparse graph, whose nodes are places in `nodes`.
struct OnSources<'a, N, P> {
    problem: &'a P,
    nodes: &'a [Source<N>],
}

impl<N: EntityRef, P: Problem<N>> Problem<N> for OnSources<'_, N, P> {
    type Fact = P::Fact;

    fn direction(&self) -> Direction {
        Direction::Forward
    }

    fn bottom(&self) -> P::Fact {
        self.problem.bottom()
    }

    fn boundary(&self) -> P::Fact {
        self.problem.boundary()
    }

    fn join(&self, fact: &mut P::Fact, other: &P::Fact) -> bool {
        self.problem.join(fact, other)
    }

    fn transfer(&self, place: N, fact: &mut P::Fact) {
        if let Source::Transfer(node) = self.nodes[place.index()] {
            self.problem.transfer(node, fact);
        }
    }
}
