//! Every way to solve a problem, behind one interface.

mod datalog;
pub(crate) mod elimination;
mod iteration;
mod regions;
mod system;

use std::cell::RefCell;

use cranelift_entity::EntityRef;

pub(crate) use self::regions::by_dominators;
use self::system::System;
use crate::{
    DepthFirst, Direction, Dominators, Frontiers, Graph, Loops, Problem, Solution, SparseGraph,
    solve,
};

/// A method of solving. All but [`Solver::MeetOverPaths`] give the least fixed point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Solver {
    /// Each round computes every node from the last round's facts.
    Kleene,
    /// Sweeps in reverse postorder, updating in place.
    RoundRobin,
    /// Kildall's: only the nodes whose inputs changed.
    #[default]
    Worklist,
    /// Allen and Cocke's elimination. It needs a gen/kill problem and a reducible graph.
    Intervals,
    /// Sharir's elimination by schemas. It needs a gen/kill problem.
    Structural,
    /// Tarjan's: a regular expression for the paths to each node. It needs a gen/kill problem.
    PathExpressions,
    /// The worklist on the sparse evaluation graph.
    Sparse,
    /// Semi-naive evaluation of three rules. It needs a gen/kill problem.
    Datalog,
    /// Follows each path by itself, and joins at its end. It needs a graph without cycles.
    MeetOverPaths,
}

/// Why a solver cannot take a problem or a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The solver computes with transfer functions.
    #[error("it takes only gen/kill problems, whose transfer functions it can compose and close")]
    NotGenKill,
    /// The derived sequence of intervals does not end in one node.
    #[error("the graph is irreducible: one of its loops has several entries")]
    Irreducible,
    /// There are endless paths.
    #[error("the graph has a cycle, and so infinitely many paths")]
    Cyclic,
    /// There are too many paths to follow.
    #[error("the paths to one node carry more than {} different facts", iteration::MAX_PATH_FACTS)]
    TooManyPaths,
}

/// How a solver got its result.
#[derive(Clone, Debug)]
pub struct Steps<N, F> {
    /// How many transfer functions were applied or combined. For Datalog, the tuples derived.
    pub evaluations: usize,
    /// The evaluations of each iteration.
    pub iterations: Vec<Vec<Evaluation<N, F>>>,
    /// What an elimination solver collapsed, in order.
    pub regions: Vec<Region<N>>,
}

/// One application of a node's transfer function.
#[derive(Clone, Debug)]
pub struct Evaluation<N, F> {
    /// The node.
    pub node: N,
    /// What then held just before the node runs, whatever the direction.
    pub on_entry: F,
    /// What then held just after it.
    pub on_exit: F,
}

/// Nodes that became one.
#[derive(Clone, Debug)]
pub struct Region<N> {
    /// The name of their shape, such as `interval` or `if-then-else`.
    pub kind: &'static str,
    /// The nodes, header first. Each stands for the regions that it has headed.
    pub nodes: Vec<N>,
}

type Solved<N, F> = Result<(Solution<N, F>, Steps<N, F>), Refusal>;

impl Solver {
    /// Every solver.
    pub const ALL: [Self; 9] = [
        Self::Kleene,
        Self::RoundRobin,
        Self::Worklist,
        Self::Intervals,
        Self::Structural,
        Self::PathExpressions,
        Self::Sparse,
        Self::Datalog,
        Self::MeetOverPaths,
    ];

    /// How the command line names it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kleene => "kleene",
            Self::RoundRobin => "round-robin",
            Self::Worklist => "worklist",
            Self::Intervals => "intervals",
            Self::Structural => "structural",
            Self::PathExpressions => "path-expressions",
            Self::Sparse => "sparse",
            Self::Datalog => "datalog",
            Self::MeetOverPaths => "mop",
        }
    }

    /// Solves `problem` on the reachable part of `graph`.
    pub fn solve<G: Graph, P: Problem<G::Node, Fact: PartialEq>>(
        self,
        problem: &P,
        graph: &G,
    ) -> Result<Solution<G::Node, P::Fact>, Refusal> {
        self.run(problem, graph, false).map(|(solution, _)| solution)
    }

    /// Like [`Solver::solve`], and tells how.
    pub fn solve_in_steps<G: Graph, P: Problem<G::Node, Fact: PartialEq>>(
        self,
        problem: &P,
        graph: &G,
    ) -> Solved<G::Node, P::Fact> {
        self.run(problem, graph, true)
    }

    fn run<G: Graph, P: Problem<G::Node, Fact: PartialEq>>(
        self,
        problem: &P,
        graph: &G,
        keeps_steps: bool,
    ) -> Solved<G::Node, P::Fact> {
        let order = DepthFirst::new(graph);
        let is_irreducible =
            || Loops::new(graph, &order, &Dominators::new(graph, &order)).is_irreducible();
        let steps = Steps { evaluations: 0, iterations: Vec::new(), regions: Vec::new() };
        let system =
            System::new(problem, graph, &order, keeps_steps.then(|| RefCell::new(steps.clone())));
        let solution = match self {
            Self::Kleene | Self::RoundRobin => {
                // Postorder keeps a backward problem within the bound that the graph's own depth gives.
                let mut nodes = order.reverse_postorder().to_vec();
                if problem.direction() == Direction::Backward {
                    nodes.reverse();
                }
                iteration::sweep(&system, &nodes, self == Self::RoundRobin)
            }
            Self::Worklist => solve(&system, &system.graph, &system.order),
            Self::Intervals if is_irreducible() => return Err(Refusal::Irreducible),
            Self::Intervals => elimination::directly(&system, regions::by_intervals)?,
            Self::Structural => elimination::directly(&system, regions::by_schemas)?,
            Self::PathExpressions => elimination::through_expressions(&system)?,
            Self::Sparse => sparsely(&system),
            Self::Datalog => datalog::solve(&system)?,
            Self::MeetOverPaths => iteration::over_all_paths(&system)?,
        };
        let [mut inputs, mut outputs] = [solution.on_entry, solution.on_exit];
        inputs.truncate(graph.node_count());
        outputs.truncate(graph.node_count());
        let solution = Solution::new(problem.direction(), inputs, outputs);
        Ok((solution, system.steps.map_or(steps, RefCell::into_inner)))
    }
}

fn sparsely<N: EntityRef, P: Problem<N>>(system: &System<'_, N, P>) -> Solution<N, P::Fact> {
    let System { graph, order, .. } = system;
    let tree = Dominators::new(graph, order);
    let frontiers = Frontiers::new(graph, order, &tree);
    let transfers = tree.preorder().iter().copied().filter(|&node| !system.is_identity(node));
    SparseGraph::new(graph.node_count(), &tree, &frontiers, transfers.collect())
        .solve(system, graph, order)
}
