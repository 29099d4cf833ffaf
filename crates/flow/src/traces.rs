//! A graph as an automaton, whose letters are its nodes and whose words are its traces.

use std::collections::VecDeque;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::solvers::by_dominators;
use crate::solvers::elimination::{Algebra, Elimination};
use crate::{Adjacency, BitSet, DepthFirst, Graph};

/// A regular expression, whose operands are earlier places in its [`Expressions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Expression {
    Letter(usize),
    Sequence(usize, usize),
    Either(usize, usize),
    Repeated(usize),
}

/// Expressions that share their parts. Equal ones have equal places.
#[derive(Debug, Default)]
pub(crate) struct Expressions {
    pub all: Vec<Expression>,
    places: FxHashMap<Expression, usize>,
}

impl Expressions {
    pub(crate) fn add(&mut self, expression: Expression) -> usize {
        *self.places.entry(expression).or_insert_with(|| {
            self.all.push(expression);
            self.all.len() - 1
        })
    }
}

impl Algebra for Expressions {
    type Paths = usize;

    fn sequence(&mut self, &first: &usize, &second: &usize) -> usize {
        self.add(Expression::Sequence(first, second))
    }

    fn either(&mut self, &a: &usize, &b: &usize) -> usize {
        if a == b { a } else { self.add(Expression::Either(a, b)) }
    }

    fn repeated(&mut self, &paths: &usize) -> usize {
        self.add(Expression::Repeated(paths))
    }
}

/// The regular expression of the paths from a graph's entry to its exits.
#[derive(Debug)]
pub struct Traces {
    expressions: Vec<Expression>,
    whole: Option<usize>,
}

impl Traces {
    /// The traces that end at one of `exits`.
    pub fn new<G: Graph>(graph: &G, exits: impl IntoIterator<Item = G::Node>) -> Self {
        let [root, end] = [0, 1].map(|more| G::Node::new(graph.node_count() + more));
        let nodes = (0..graph.node_count()).map(G::Node::new);
        let mut edges = vec![(root, graph.entry())];
        edges.extend(nodes.flat_map(|from| graph.successors(from).map(move |to| (from, to))));
        edges.extend(exits.into_iter().map(|exit| (exit, end)));
        let graph = Adjacency::new(graph.node_count() + 2, root, &edges);
        let order = DepthFirst::new(&graph);
        let label = |all: &mut Expressions, node: G::Node| {
            all.add(Expression::Letter(if node == root { usize::MAX } else { node.index() }))
        };
        let mut left =
            Elimination::new(Expressions::default(), &graph, order.reverse_postorder(), label);
        by_dominators(&mut left, &graph, &order);
        let mut paths = vec![None; graph.node_count()];
        for &(source, node, step) in left.equations.iter().rev() {
            let through =
                paths[source].map_or(step, |before| left.algebra.sequence(&before, &step));
            paths[node] =
                Some(paths[node].map_or(through, |known| left.algebra.either(&known, &through)));
        }
        Self { whole: paths[end.index()], expressions: left.algebra.all }
    }

    /// The expression as text, with `gap` between factors: `∅` if there is no trace, and nothing if
    /// some part would be longer than `limit` bytes. A node whose name is empty is left out.
    pub fn to_text(
        &self,
        name: impl Fn(usize) -> String,
        gap: &str,
        limit: usize,
    ) -> Option<String> {
        let Some(whole) = self.whole else { return Some("∅".into()) };
        // How often each part is still to be read, so that its last reader can take it.
        let mut reads = vec![0u32; whole + 1];
        reads[whole] = 1;
        for place in (0..=whole).rev() {
            match self.expressions[place] {
                _ if reads[place] == 0 => {}
                Expression::Letter(_) => {}
                Expression::Repeated(a) => reads[a] += 1,
                Expression::Sequence(a, b) | Expression::Either(a, b) => {
                    [a, b].iter().for_each(|&part| reads[part] += 1)
                }
            }
        }
        let mut texts = vec![Factors::new(); whole + 1];
        for place in 0..=whole {
            if reads[place] == 0 {
                continue;
            }
            let mut read = |part: usize| {
                reads[part] -= 1;
                if reads[part] == 0 {
                    std::mem::take(&mut texts[part])
                } else {
                    texts[part].clone()
                }
            };
            let factors = match self.expressions[place] {
                Expression::Letter(usize::MAX) => Factors::new(),
                Expression::Letter(node) => Factors::from_iter(
                    Some(name(node)).filter(|name| !name.is_empty()).map(Factor::Text),
                ),
                Expression::Sequence(a, b) => [read(a), read(b)].concat(),
                Expression::Either(a, b) => either(read(a), read(b), gap),
                Expression::Repeated(a) => Factors::from_iter(
                    Some(read(a))
                        .filter(|body| !body.is_empty())
                        .map(|body| Factor::Repeated(spell(&body, gap))),
                ),
            };
            if factors.iter().map(Factor::len).sum::<usize>() > limit {
                return None;
            }
            texts[place] = factors;
        }
        Some(spell(&texts[whole], gap).join(gap))
    }
}

type Factors = Vec<Factor>;

#[derive(Clone, PartialEq)]
enum Factor {
    Text(String),
    Choice(Vec<String>),
    Repeated(Vec<String>),
}

impl Factor {
    fn len(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Choice(parts) | Self::Repeated(parts) => parts.iter().map(String::len).sum(),
        }
    }
}

/// `a|b`, with what they both start and end with outside.
fn either(mut a: Factors, mut b: Factors, gap: &str) -> Factors {
    let common = a.iter().zip(&b).take_while(|(a, b)| a == b).count();
    let mut factors: Factors = a.drain(..common).collect();
    b.drain(..common);
    let common = a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count();
    let end = a.split_off(a.len() - common);
    b.truncate(b.len() - common);
    let choices = |factors: Factors| match &factors[..] {
        [Factor::Choice(choices)] => choices.clone(),
        _ => vec![spell(&factors, gap).join(gap)],
    };
    if a != b {
        let mut all = [choices(a), choices(b)].concat();
        all.sort();
        all.dedup();
        factors.push(Factor::Choice(all));
    }
    factors.extend(end);
    factors
}

/// The text of each factor, with `(x)*x` and `x(x)*` as `(x)+`.
fn spell(factors: &[Factor], gap: &str) -> Vec<String> {
    let mut texts = Vec::<String>::new();
    // The latest repetition: its place in `texts`, and its body.
    let mut open: Option<(usize, &[String])> = None;
    for factor in factors {
        match factor {
            Factor::Text(text) => texts.push(text.clone()),
            Factor::Choice(choices) if choices[0].is_empty() => {
                texts.push(format!("({})?", choices[1..].join("|")))
            }
            Factor::Choice(choices) => texts.push(format!("({})", choices.join("|"))),
            Factor::Repeated(body) if texts.ends_with(body) => {
                texts.truncate(texts.len() - body.len());
                texts.push(format!("({})+", body.join(gap)));
                open = None;
            }
            Factor::Repeated(body) => {
                open = Some((texts.len(), body));
                texts.push(format!("({})*", body.join(gap)));
            }
        }
        if let Some((place, body)) = open.take_if(|(place, body)| texts[*place + 1..] == **body) {
            texts.truncate(place);
            texts.push(format!("({})+", body.join(gap)));
        }
    }
    texts
}

/// The nodes from which a path leads to one of `goals`, those included.
pub fn reaching<G: Graph>(graph: &G, goals: impl IntoIterator<Item = G::Node>) -> BitSet {
    let (mut found, mut pending) = (BitSet::empty(graph.node_count()), Vec::from_iter(goals));
    while let Some(node) = pending.pop() {
        if found.insert(node.index()) {
            pending.extend(graph.predecessors(node));
        }
    }
    found
}

/// What a recogniser does on reading a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Letter<S> {
    /// It goes on in this state.
    Continue(S),
    /// It accepts the path, which ends here.
    Accept,
    /// It rejects every path that starts so.
    Reject,
}

/// A shortest path from one of `starts` that a recogniser accepts: a search of the product of the
/// two automata. The recogniser begins in `initial`, and `read` is its transition function.
pub fn witness<G: Graph, S: Copy + Eq + std::hash::Hash>(
    graph: &G,
    starts: impl IntoIterator<Item = G::Node>,
    initial: S,
    read: impl Fn(S, G::Node) -> Letter<S>,
) -> Option<Vec<G::Node>> {
    let mut pending: VecDeque<_> = starts.into_iter().map(|node| (node.index(), initial)).collect();
    let mut came_from: FxHashMap<_, _> = pending.iter().map(|&start| (start, None)).collect();
    while let Some(pair @ (node, state)) = pending.pop_front() {
        match read(state, G::Node::new(node)) {
            Letter::Reject => {}
            Letter::Accept => {
                let back = std::iter::successors(Some(pair), |pair| came_from[pair]);
                let mut path: Vec<_> = back.map(|(node, _)| G::Node::new(node)).collect();
                path.reverse();
                return Some(path);
            }
            Letter::Continue(state) => {
                for next in graph.successors(G::Node::new(node)) {
                    came_from.entry((next.index(), state)).or_insert_with(|| {
                        pending.push_back((next.index(), state));
                        Some(pair)
                    });
                }
            }
        }
    }
    None
}
