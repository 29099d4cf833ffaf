//! Each algorithm against its definition, on random graphs that are often irreducible.

use cranelift_entity::{EntityRef, entity_impl};
use fastrand::Rng;
use sinopia_flow::*;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Node(u32);
entity_impl!(Node, "n");

struct Case {
    graph: Adjacency<Node>,
    order: DepthFirst<Node>,
    tree: Dominators<Node>,
    rng: Rng,
}

fn cases() -> impl Iterator<Item = Case> {
    (0..600).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let count = rng.usize(1..14);
        let edge_count = rng.usize(count..=2 * count);
        let mut node = || Node::new(rng.usize(..count));
        let edges: Vec<_> = (0..edge_count).map(|_| (node(), node())).collect();
        let graph = Adjacency::new(count, Node(0), &edges);
        let order = DepthFirst::new(&graph);
        Case { tree: Dominators::new(&graph, &order), graph, order, rng }
    })
}

impl Case {
    fn nodes(&self) -> impl Iterator<Item = Node> {
        self.order.reverse_postorder().iter().copied()
    }

    fn pairs(&self) -> impl Iterator<Item = (Node, Node)> {
        self.nodes().flat_map(|a| self.nodes().map(move |b| (a, b)))
    }

    /// Whether a path leads from `from` to `to` through nodes that are all `allowed`.
    fn connects(&self, from: Node, to: Node, allowed: impl Fn(Node) -> bool) -> bool {
        let mut seen = BitSet::empty(self.graph.node_count());
        let mut stack = vec![from];
        while let Some(node) = stack.pop() {
            if allowed(node) && seen.insert(node.index()) {
                stack.extend(self.graph.successors(node));
            }
        }
        seen.contains(to.index())
    }

    /// A problem with one fact, and the nodes that generate it and that kill it.
    fn problem(
        &mut self,
        direction: Direction,
        confluence: Confluence,
    ) -> (GenKill<Node>, [Vec<Node>; 2]) {
        let mut problem = GenKill::new(direction, confluence, self.graph.node_count(), 1);
        let [mut generators, mut killers] = [vec![], vec![]];
        for &node in self.order.reverse_postorder() {
            match self.rng.u8(..5) {
                0 => generators.push(node),
                1 => killers.push(node),
                _ => {}
            }
        }
        generators.iter().for_each(|&node| problem.generate(node, 0));
        killers.iter().for_each(|&node| problem.kill(node, 0));
        (problem, [generators, killers])
    }
}

#[test]
fn a_dominator_lies_on_every_path() {
    for case in cases() {
        for (a, b) in case.pairs() {
            assert_eq!(case.tree.dominates(a, b), !case.connects(Node(0), b, |node| node != a));
            assert_eq!(
                case.tree.children(a).any(|child| child == b),
                case.tree.parent(b) == Some(a)
            );
            if case.graph.successors(a).any(|next| next == b) && !case.order.retreats(a, b) {
                assert!(case.tree.preorder_rank(a) < case.tree.preorder_rank(b));
            }
        }
    }
}

#[test]
fn a_frontier_is_where_dominance_ends() {
    for case in cases() {
        let frontiers = Frontiers::new(&case.graph, &case.order, &case.tree);
        for (a, b) in case.pairs() {
            let leads_in = case.graph.predecessors(b).any(|from| case.tree.dominates(a, from));
            assert_eq!(
                frontiers.of(a).contains(&b),
                leads_in && !case.tree.strictly_dominates(a, b)
            );
        }
    }
}

#[test]
fn a_loop_holds_what_leads_back_to_its_header() {
    for case in cases() {
        let loops = Loops::new(&case.graph, &case.order, &case.tree);
        for (header, node) in case.pairs() {
            let inside = |node| case.tree.dominates(header, node);
            let expected = inside(node)
                && case.graph.successors(node).any(|next| case.connects(next, header, inside));
            let found = loops.headed_by(header);
            assert_eq!(found.is_some_and(|found| loops.contains(found, node)), expected);
            assert_eq!(found.is_some_and(|found| loops.body(found).contains(&node)), expected);
        }
    }
}

#[test]
fn the_reversed_graph_reaches_every_node() {
    for case in cases() {
        let reversed = Adjacency::reversed(&case.graph, &case.order, |_, _| false);
        assert_eq!(DepthFirst::new(&reversed).len(), case.order.len() + 1);
    }
}

#[test]
fn the_worklist_finds_the_facts_of_all_paths() {
    for mut case in cases() {
        let (live, [uses, definitions]) = case.problem(Direction::Backward, Confluence::Union);
        let solution = solve(&live, &case.graph, &case.order);
        for node in case.nodes() {
            let expected =
                uses.iter().any(|&used| case.connects(node, used, |on| !definitions.contains(&on)));
            assert_eq!(solution.on_entry(node).contains(0), expected);
        }

        let (available, [computations, mut starts]) =
            case.problem(Direction::Forward, Confluence::Intersection);
        let solution = solve(&available, &case.graph, &case.order);
        starts.push(Node(0));
        for node in case.nodes() {
            let missing = starts
                .iter()
                .any(|&from| case.connects(from, node, |on| !computations.contains(&on)));
            assert_eq!(solution.on_exit(node).contains(0), !missing);
        }
    }
}

#[test]
fn the_sparse_graph_agrees_with_the_worklist() {
    for mut case in cases() {
        let frontiers = Frontiers::new(&case.graph, &case.order, &case.tree);
        for confluence in [Confluence::Union, Confluence::Intersection] {
            let (problem, transfers) = case.problem(Direction::Forward, confluence);
            let sparse = SparseGraph::new(
                case.graph.node_count(),
                &case.tree,
                &frontiers,
                transfers.concat(),
            );
            assert_eq!(
                sparse.solve(&problem, &case.graph, &case.order),
                solve(&problem, &case.graph, &case.order)
            );
        }
    }
}
