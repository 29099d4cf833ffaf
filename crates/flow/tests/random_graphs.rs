//! Each algorithm against its definition, on random graphs that are often irreducible.

use cranelift_entity::EntityRef;
use fastrand::Rng;
use sinopia_flow::lattice::{Dual, Flat, Map, Powerset};
use sinopia_flow::*;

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
        let graph = Adjacency::new(count, Node::new(0), &edges);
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

    /// The same nodes with only the edges that close no cycle.
    fn acyclic(&self) -> Adjacency<Node> {
        let edges = self.pairs().filter(|&(a, b)| {
            self.graph.successors(a).any(|next| next == b) && !self.order.retreats(a, b)
        });
        Adjacency::new(self.graph.node_count(), Node::new(0), &edges.collect::<Vec<_>>())
    }

    /// The most retreating edges on a path that continues `path` and meets no node twice.
    fn depth(&self, path: &mut Vec<Node>) -> usize {
        let (last, mut most) = (path[path.len() - 1], 0);
        for next in self.graph.successors(last) {
            if !path.contains(&next) {
                path.push(next);
                most = most.max(usize::from(self.order.retreats(last, next)) + self.depth(path));
                path.pop();
            }
        }
        most
    }

    /// A problem of each direction and confluence, with random effects on several facts.
    fn problems(&mut self) -> Vec<GenKill<Node>> {
        let mut problems = Vec::new();
        for direction in [Direction::Forward, Direction::Backward] {
            for confluence in [Confluence::Union, Confluence::Intersection] {
                let mut problem = GenKill::new(direction, confluence, self.graph.node_count(), 6);
                problem.boundary.insert(self.rng.usize(..6));
                for _ in 0..self.graph.node_count() {
                    let mut node = || Node::new(self.rng.usize(..self.graph.node_count()));
                    let (generator, killer) = (node(), node());
                    problem.generate(generator, self.rng.usize(..6));
                    problem.kill(killer, self.rng.usize(..6));
                }
                problems.push(problem);
            }
        }
        problems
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
            assert_eq!(
                case.tree.dominates(a, b),
                !case.connects(Node::new(0), b, |node| node != a)
            );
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
fn abridged_frontiers_have_the_same_closure() {
    for case in cases() {
        let [whole, abridged] = [Frontiers::new, Frontiers::abridged]
            .map(|frontiers| frontiers(&case.graph, &case.order, &case.tree));
        for &node in case.order.reverse_postorder() {
            let closure = |frontiers| {
                let mut all = IteratedFrontier::new(frontiers).of([node], |_| true).to_vec();
                all.sort();
                all
            };
            assert_eq!(closure(&whole), closure(&abridged));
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
        starts.push(Node::new(0));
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

#[test]
fn all_solvers_agree() {
    let mut irreducible = 0;
    for mut case in cases() {
        let is_irreducible = Loops::new(&case.graph, &case.order, &case.tree).is_irreducible();
        let is_cyclic =
            case.nodes().any(|a| case.graph.successors(a).any(|b| case.order.retreats(a, b)));
        irreducible += usize::from(is_irreducible);
        for problem in case.problems() {
            for solver in Solver::ALL {
                let expected = match solver {
                    Solver::Intervals if is_irreducible => Err(Refusal::Irreducible),
                    Solver::MeetOverPaths if is_cyclic => Err(Refusal::Cyclic),
                    _ => Ok(solve(&problem, &case.graph, &case.order)),
                };
                assert_eq!(solver.solve(&problem, &case.graph), expected, "{solver:?}");
            }
        }
    }
    assert!(irreducible >= 50);
}

#[test]
fn round_robin_takes_at_most_two_sweeps_more_than_the_depth() {
    for mut case in cases() {
        let depth = case.nodes().map(|start| case.depth(&mut vec![start])).max().unwrap();
        for problem in case.problems() {
            let (_, steps) = Solver::RoundRobin.solve_in_steps(&problem, &case.graph).unwrap();
            assert_eq!(steps.evaluations, steps.iterations.len() * case.order.len());
            assert!(steps.iterations.len() <= depth + 2, "{:?}", problem.direction());
        }
    }
}

#[test]
fn the_meet_over_all_paths_is_the_fixed_point_of_a_distributive_problem() {
    for mut case in cases() {
        let graph = case.acyclic();
        for problem in case.problems() {
            assert_eq!(
                Solver::MeetOverPaths.solve(&problem, &graph),
                Solver::Worklist.solve(&problem, &graph)
            );
        }
    }
}

#[test]
fn the_meet_over_all_paths_knows_that_x_plus_y_is_five() {
    let [top, left, right, sum] = [0, 1, 2, 3].map(Node::new);
    let graph = Adjacency::new(4, top, &[(top, left), (top, right), (left, sum), (right, sum)]);
    let transfer =
        |node: Node, known: &mut Map<char, Flat<usize>>| match (known.get(&'x'), known.get(&'y')) {
            _ if node == left || node == right => known.extend([
                ('x', Flat::Exactly(1 + node.index())),
                ('y', Flat::Exactly(4 - node.index())),
            ]),
            (Some(&Flat::Exactly(x)), Some(&Flat::Exactly(y))) => {
                _ = known.insert('z', Flat::Exactly(x + y))
            }
            (Some(_), Some(_)) => _ = known.insert('z', Flat::Top),
            _ => {}
        };
    let problem = Monotone {
        direction: Direction::Forward,
        bottom: Map::new(),
        boundary: Map::new(),
        transfer,
    };
    let z =
        |solver: Solver| solver.solve(&problem, &graph).map(|solution| solution.on_exit(sum)[&'z']);
    assert_eq!(z(Solver::MeetOverPaths), Ok(Flat::Exactly(5)));
    assert_eq!(z(Solver::Worklist), Ok(Flat::Top));
    assert_eq!(z(Solver::Structural), Err(Refusal::NotGenKill));
}

/// The nodes on some path and those on every path, as one product.
#[test]
fn composed_lattices_find_ancestors_and_dominators() {
    for case in cases() {
        let transfer = |node, (some, Dual(every)): &mut (Powerset<Node>, Dual<Powerset<Node>>)| {
            some.insert(node);
            every.insert(node);
        };
        let (bottom, boundary) = (
            (Powerset::new(), Dual(case.nodes().collect())),
            (Powerset::new(), Dual(Powerset::new())),
        );
        let problem = Monotone { direction: Direction::Forward, bottom, boundary, transfer };
        for solver in [Solver::Kleene, Solver::RoundRobin, Solver::Worklist, Solver::Sparse] {
            let solution = solver.solve(&problem, &case.graph).unwrap();
            for (a, b) in case.pairs() {
                let (some, Dual(every)) = solution.on_exit(b);
                assert_eq!(
                    (some.contains(&a), every.contains(&a)),
                    (case.connects(a, b, |_| true), case.tree.dominates(a, b))
                );
            }
        }
    }
}

#[test]
fn a_witness_exists_exactly_where_a_variable_is_live() {
    for mut case in cases() {
        let (live, [uses, definitions]) = case.problem(Direction::Backward, Confluence::Union);
        let solution = solve(&live, &case.graph, &case.order);
        let read = |(), node| match (uses.contains(&node), definitions.contains(&node)) {
            (true, _) => Letter::Accept,
            (_, true) => Letter::Reject,
            _ => Letter::Continue(()),
        };
        for node in case.nodes() {
            let path = witness(&case.graph, [node], (), read);
            assert_eq!(path.is_some(), solution.on_entry(node).contains(0));
            assert!(
                path.unwrap_or_default()
                    .windows(2)
                    .all(|step| case.graph.successors(step[0]).any(|next| next == step[1]))
            );
        }
    }
}

#[test]
fn the_expression_of_the_traces_matches_exactly_the_paths_to_an_exit() {
    let letter = |node: usize| char::from(b'a' + node as u8).to_string();
    for mut case in cases() {
        let exit = case.nodes().last().unwrap();
        let Some(text) = Traces::new(&case.graph, [exit]).to_text(letter, "", 2000) else {
            continue;
        };
        let expression = regex_lite::Regex::new(&format!("^({text})$")).unwrap();
        for _ in 0..20 {
            // A random walk, which now and then jumps without an edge.
            let (mut node, mut word, mut is_path) = (Node::new(0), letter(0), true);
            for _ in 0..12 {
                assert_eq!(expression.is_match(&word), is_path && node == exit, "{word} in {text}");
                let successors: Vec<_> = case.graph.successors(node).collect();
                let anywhere = Node::new(case.rng.usize(..case.graph.node_count()));
                node = case
                    .rng
                    .choice(successors.clone())
                    .filter(|_| case.rng.u8(..10) > 0)
                    .unwrap_or(anywhere);
                is_path &= successors.contains(&node);
                word += &letter(node.index());
            }
        }
    }
}

#[test]
fn neighbours_get_different_colours() {
    for case in cases() {
        let count = case.graph.node_count();
        let mut interference = Interference::new(count);
        for node in case.nodes() {
            let mut others = BitSet::empty(count);
            case.graph.successors(node).for_each(|next| _ = others.insert(next.index()));
            interference.add_edges(node.index(), &others);
        }
        let colours = interference.colour();
        assert!(
            colours.len() == count && interference.edges().all(|(a, b)| colours[a] != colours[b])
        );
    }
}
