//! Gaussian elimination, on a graph whose edges carry what happens along them.
//!
//! Taking a node out gives each pair of its neighbours an edge for the paths through it. Interval
//! analysis, structural analysis and path expressions all do that (Ryder and Paull, 1986). They
//! differ in the regions that they take out, which `regions` finds, and in what the edges carry.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::EntityRef;

use super::regions::by_dominators;
use super::system::{BitVectors, System};
use crate::gen_kill::Effects;
use crate::traces::{Expression, Expressions};
use crate::{Adjacency, BitSet, DepthFirst, Graph, Problem, Refusal, Region, Solution};

/// What a set of paths does, and how that follows from the sets that it is made of.
pub(crate) trait Algebra {
    type Paths: Clone;

    fn sequence(&mut self, first: &Self::Paths, second: &Self::Paths) -> Self::Paths;
    fn either(&mut self, a: &Self::Paths, b: &Self::Paths) -> Self::Paths;
    fn repeated(&mut self, paths: &Self::Paths) -> Self::Paths;
}

/// Nodes are indices here. An edge carries the paths from the start of one node to that of another.
pub(crate) struct Elimination<A: Algebra> {
    pub algebra: A,
    /// Neither these nor `sources` hold a node's edge to itself.
    edges: Vec<BTreeMap<usize, A::Paths>>,
    sources: Vec<BTreeSet<usize>>,
    cycles: Vec<Option<A::Paths>>,
    /// For each edge into a node as that was taken out: its source, the node, and its paths.
    pub equations: Vec<(usize, usize, A::Paths)>,
    regions: Vec<Region<usize>>,
}

impl<A: Algebra> Elimination<A> {
    /// The edges that leave `nodes`, each carrying what `label` gives for its source.
    pub(crate) fn new<G: Graph>(
        mut algebra: A,
        graph: &G,
        nodes: &[G::Node],
        label: impl Fn(&mut A, G::Node) -> A::Paths,
    ) -> Self {
        let labels: Vec<_> = nodes.iter().map(|&node| label(&mut algebra, node)).collect();
        let count = graph.node_count();
        let mut new = Self {
            algebra,
            edges: vec![BTreeMap::new(); count],
            sources: vec![BTreeSet::new(); count],
            cycles: vec![None; count],
            equations: Vec::new(),
            regions: Vec::new(),
        };
        for (&from, paths) in nodes.iter().zip(labels) {
            graph.successors(from).for_each(|to| new.add(from.index(), to.index(), paths.clone()));
        }
        new
    }

    fn add(&mut self, from: usize, to: usize, mut paths: A::Paths) {
        let known = if from == to { self.cycles[to].as_ref() } else { self.edges[from].get(&to) };
        if let Some(known) = known {
            paths = self.algebra.either(known, &paths);
        }
        if from == to {
            self.cycles[to] = Some(paths);
        } else {
            self.edges[from].insert(to, paths);
            self.sources[to].insert(from);
        }
    }

    pub(super) fn successors(&self, node: usize) -> impl ExactSizeIterator<Item = usize> {
        self.edges[node].keys().copied()
    }

    /// Whether the one way into `node` from another is from `source`.
    pub(super) fn only_follows(&self, node: usize, source: usize) -> bool {
        self.sources[node].len() == 1 && self.sources[node].contains(&source)
    }

    pub(super) fn has_cycle(&self, node: usize) -> bool {
        self.cycles[node].is_some()
    }

    /// Whether `node`, which is not the root, is still in the graph.
    pub(super) fn remains(&self, node: usize) -> bool {
        !self.sources[node].is_empty()
    }

    pub(super) fn take_out(&mut self, node: usize) {
        let cycles = self.cycles[node].take().map(|cycle| self.algebra.repeated(&cycle));
        let onward = std::mem::take(&mut self.edges[node]);
        onward.keys().for_each(|&next| _ = self.sources[next].remove(&node));
        for source in std::mem::take(&mut self.sources[node]) {
            let mut into = self.edges[source].remove(&node).expect("a source has an edge");
            if let Some(cycles) = &cycles {
                into = self.algebra.sequence(&into, cycles);
            }
            for (&next, out) in &onward {
                let through = self.algebra.sequence(&into, out);
                self.add(source, next, through);
            }
            self.equations.push((source, node, into));
        }
    }

    /// Notes that `header` now stands for `members` too.
    pub(super) fn name_region(&mut self, kind: &'static str, header: usize, members: &[usize]) {
        self.regions.push(Region { kind, nodes: [&[header], members].concat() });
    }

    pub(super) fn collapse(&mut self, kind: &'static str, header: usize, members: &[usize]) {
        members.iter().for_each(|&member| self.take_out(member));
        self.name_region(kind, header, members);
    }
}

/// The algebra of gen/kill functions whose join is union.
#[derive(Default)]
pub(super) struct Functions {
    operations: usize,
}

impl Algebra for Functions {
    type Paths = Effects;

    fn sequence(&mut self, first: &Effects, second: &Effects) -> Effects {
        self.operations += 1;
        let mut both = first.clone();
        second.apply(&mut both.generated);
        both.killed.union(&second.killed);
        both
    }

    fn either(&mut self, a: &Effects, b: &Effects) -> Effects {
        self.operations += 1;
        let mut either = a.clone();
        either.generated.union(&b.generated);
        either.killed.intersect(&b.killed);
        either
    }

    fn repeated(&mut self, paths: &Effects) -> Effects {
        self.operations += 1;
        let mut any = paths.clone();
        any.killed.subtract(&paths.killed);
        any
    }
}

/// Eliminates with transfer functions on the edges, by the regions that `reduce` finds.
pub(super) fn directly<N: EntityRef, P: Problem<N>>(
    system: &System<'_, N, P>,
    reduce: fn(&mut Elimination<Functions>, &Adjacency<N>, &DepthFirst<N>),
) -> Result<Solution<N, P::Fact>, Refusal> {
    let (vectors, nodes) = (system.bit_vectors()?, system.order.reverse_postorder());
    let label = |_: &mut Functions, node: N| vectors.effects[node.index()].clone();
    let mut graph = Elimination::new(Functions::default(), &system.graph, nodes, label);
    reduce(&mut graph, &system.graph, &system.order);
    system.note(|steps| steps.evaluations += graph.algebra.operations);
    Ok(substitute_back(system, &vectors, &graph, |effects, facts| effects.apply(facts)))
}

/// Eliminates with regular expressions on the edges, and then reads those as transfer functions.
pub(super) fn through_expressions<N: EntityRef, P: Problem<N>>(
    system: &System<'_, N, P>,
) -> Result<Solution<N, P::Fact>, Refusal> {
    let (vectors, nodes) = (system.bit_vectors()?, system.order.reverse_postorder());
    let label = |all: &mut Expressions, node: N| all.add(Expression::Letter(node.index()));
    let mut graph = Elimination::new(Expressions::default(), &system.graph, nodes, label);
    by_dominators(&mut graph, &system.graph, &system.order);
    let (mut functions, mut meanings) = (Functions::default(), Vec::<Effects>::new());
    for &expression in &graph.algebra.all {
        meanings.push(match expression {
            Expression::Letter(node) => vectors.effects[node].clone(),
            Expression::Sequence(a, b) => functions.sequence(&meanings[a], &meanings[b]),
            Expression::Either(a, b) => functions.either(&meanings[a], &meanings[b]),
            Expression::Repeated(a) => functions.repeated(&meanings[a]),
        });
    }
    system.note(|steps| steps.evaluations += functions.operations);
    Ok(substitute_back(system, &vectors, &graph, |&paths, facts| meanings[paths].apply(facts)))
}

/// Puts the nodes back, last first, each with the facts of the nodes that outlasted it.
fn substitute_back<N: EntityRef, P: Problem<N>, A: Algebra>(
    system: &System<'_, N, P>,
    vectors: &BitVectors<P::Fact>,
    graph: &Elimination<A>,
    apply: impl Fn(&A::Paths, &mut BitSet),
) -> Solution<N, P::Fact> {
    let mut inputs = vec![vectors.none.clone(); system.graph.node_count()];
    for (source, node, paths) in graph.equations.iter().rev() {
        let mut facts = inputs[*source].clone();
        apply(paths, &mut facts);
        inputs[*node].union(&facts);
    }
    system.note(|steps| {
        steps.evaluations += graph.equations.len();
        for Region { kind, nodes } in &graph.regions {
            let nodes = nodes.iter().map(|&node| N::new(node)).filter(|&node| system.is_own(node));
            let region = Region { kind, nodes: nodes.collect() };
            let is_shown = region.nodes.len() > usize::from(!kind.ends_with("loop"));
            steps.regions.extend(is_shown.then_some(region));
        }
    });
    system.solution_from(|node| vectors.fact(&inputs[node.index()]))
}
