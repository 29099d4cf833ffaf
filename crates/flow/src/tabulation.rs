//! Problems across functions, solved over the paths on which calls and returns match.
//!
//! This is the tabulation of Reps, Horwitz and Sagiv (1995, 1996). A path edge says that a fact at
//! a function's start leads to a fact at one of its nodes. One that ends at an exit is a summary,
//! which serves every call. In an IDE problem each edge also carries a function on values. An IFDS
//! problem is the case where that function is `()`.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::Lattice;

/// What an edge of the exploded supergraph does to the value of a fact. Chains of joins are finite.
pub trait EdgeFunction: Clone {
    /// What facts are mapped to.
    type Value: Lattice;

    /// The function that changes nothing.
    fn identity() -> Self;
    /// This function, and then `next`.
    fn then(&self, next: &Self) -> Self;
    /// Raises it to cover `other`, and tells whether it changed.
    fn join(&mut self, other: &Self) -> bool;
    /// Its result for `value`.
    fn apply(&self, value: &Self::Value) -> Self::Value;
}

/// The lattice of one element.
impl Lattice for () {
    fn join(&mut self, (): &()) -> bool {
        false
    }

    fn meet(&mut self, (): &()) -> bool {
        false
    }
}

impl EdgeFunction for () {
    type Value = ();

    fn identity() {}
    fn then(&self, (): &()) {}
    fn apply(&self, (): &()) {}

    fn join(&mut self, (): &()) -> bool {
        false
    }
}

/// A distributive problem on a supergraph. A fact holds just before a node. Each method reports to
/// `emit` what one fact leads to, and one fact, usually called zero, should always lead to itself.
pub trait Interprocedural {
    /// A node of any function.
    type Node: Copy + Eq + Hash;
    /// One of finitely many facts.
    type Fact: Copy + Eq + Hash;
    /// `()`, for an IFDS problem.
    type Edge: EdgeFunction;

    /// The flow from `node` to its successors. At a call, that which passes the callee by.
    fn step(
        &self,
        node: Self::Node,
        fact: Self::Fact,
        emit: &mut impl FnMut(Self::Node, Self::Fact, Self::Edge),
    );
    /// The flow from `node`, if it is a call, to the starts of its callees.
    fn call(
        &self,
        node: Self::Node,
        fact: Self::Fact,
        emit: &mut impl FnMut(Self::Node, Self::Fact, Self::Edge),
    );
    /// Whether `node` leaves its function.
    fn is_exit(&self, node: Self::Node) -> bool;
    /// The flow from `exit` to the node after `call`.
    fn back(
        &self,
        call: Self::Node,
        exit: Self::Node,
        fact: Self::Fact,
        emit: &mut impl FnMut(Self::Node, Self::Fact, Self::Edge),
    );
}

/// A node of the exploded supergraph.
type Exploded<P> = (<P as Interprocedural>::Node, <P as Interprocedural>::Fact);
type Value<P> = <<P as Interprocedural>::Edge as EdgeFunction>::Value;

struct PathEdge<P: Interprocedural> {
    /// A place in `Tabulation::contexts`.
    context: u32,
    end: Exploded<P>,
    function: P::Edge,
    cause: Cause,
}

/// The path edges that another was first made from.
#[derive(Clone, Copy)]
enum Cause {
    /// It is a start, made by this call if it is not a seed.
    Start(Option<u32>),
    Step(u32),
    Return {
        call: u32,
        summary: u32,
    },
}

/// A function's start with a fact there.
struct Context<P: Interprocedural> {
    /// The path edges that call it, each with the function of its call edge.
    callers: Vec<(u32, P::Edge)>,
    /// Its path edges that end at an exit.
    summaries: Vec<u32>,
    value: Option<Value<P>>,
}

/// The facts that hold at each node, on some path where calls and returns match.
pub struct Tabulation<P: Interprocedural> {
    edges: Vec<PathEdge<P>>,
    contexts: Vec<Context<P>>,
    edge_places: FxHashMap<(u32, Exploded<P>), u32>,
    context_places: FxHashMap<Exploded<P>, u32>,
    pending: VecDeque<u32>,
    /// How many path edges were followed.
    pub evaluations: usize,
}

/// Solves `problem` from `seeds`: starts of functions, each with a fact and its value. It gives
/// nothing if that takes more than `limit` path edges.
pub fn tabulate<P: Interprocedural>(
    problem: &P,
    seeds: impl IntoIterator<Item = (P::Node, P::Fact, Value<P>)>,
    limit: usize,
) -> Option<Tabulation<P>> {
    let mut table = Tabulation {
        edges: Vec::new(),
        contexts: Vec::new(),
        edge_places: FxHashMap::default(),
        context_places: FxHashMap::default(),
        pending: VecDeque::new(),
        evaluations: 0,
    };
    for (node, fact, value) in seeds {
        let context = table.context((node, fact), None);
        table.contexts[context as usize].value.join(&Some(value));
    }
    while let Some(edge) = table.pending.pop_front() {
        table.follow(problem, edge);
        if table.edges.len() > limit {
            return None;
        }
    }
    table.pass_values_down();
    Some(table)
}

impl<P: Interprocedural> Tabulation<P> {
    fn context(&mut self, start: Exploded<P>, call: Option<u32>) -> u32 {
        let fresh = self.contexts.len() as u32;
        let place = *self.context_places.entry(start).or_insert(fresh);
        if place == fresh {
            self.contexts.push(Context { callers: Vec::new(), summaries: Vec::new(), value: None });
            self.propagate(PathEdge {
                context: place,
                end: start,
                function: P::Edge::identity(),
                cause: Cause::Start(call),
            });
        }
        place
    }

    fn propagate(&mut self, edge: PathEdge<P>) {
        match self.edge_places.entry((edge.context, edge.end)) {
            Entry::Occupied(known) => {
                if self.edges[*known.get() as usize].function.join(&edge.function) {
                    self.pending.push_back(*known.get());
                }
            }
            Entry::Vacant(new) => {
                self.pending.push_back(*new.insert(self.edges.len() as u32));
                self.edges.push(edge);
            }
        }
    }

    fn follow(&mut self, problem: &P, place: u32) {
        self.evaluations += 1;
        let PathEdge { context, end: (node, fact), ref function, .. } = self.edges[place as usize];
        let (function, cause) = (function.clone(), Cause::Step(place));
        problem.step(node, fact, &mut |next, fact, step| {
            self.propagate(PathEdge {
                context,
                end: (next, fact),
                function: function.then(&step),
                cause,
            });
        });
        problem.call(node, fact, &mut |start, fact, step| {
            let callee = self.context((start, fact), Some(place)) as usize;
            for summary in self.contexts[callee].summaries.clone() {
                self.come_back(problem, (place, &step), summary);
            }
            self.contexts[callee].callers.push((place, step));
        });
        if problem.is_exit(node) {
            let own = &mut self.contexts[context as usize];
            if !own.summaries.contains(&place) {
                own.summaries.push(place);
            }
            for (caller, step) in own.callers.clone() {
                self.come_back(problem, (caller, &step), place);
            }
        }
    }

    fn come_back(&mut self, problem: &P, (caller, into): (u32, &P::Edge), summary: u32) {
        let (before, inside) = (&self.edges[caller as usize], &self.edges[summary as usize]);
        let (context, function) =
            (before.context, before.function.then(into).then(&inside.function));
        let cause = Cause::Return { call: caller, summary };
        problem.back(before.end.0, inside.end.0, inside.end.1, &mut |next, fact, step| {
            self.propagate(PathEdge {
                context,
                end: (next, fact),
                function: function.then(&step),
                cause,
            });
        });
    }

    /// Finds the value at each start from those at its calls.
    fn pass_values_down(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for place in 0..self.contexts.len() {
                let mut value = None;
                for (caller, step) in &self.contexts[place].callers {
                    value.join(&self.value_after(*caller as usize).map(|value| step.apply(&value)));
                }
                changed |= self.contexts[place].value.join(&value);
            }
        }
    }

    fn value_after(&self, place: usize) -> Option<Value<P>> {
        let edge = &self.edges[place];
        Some(edge.function.apply(self.contexts[edge.context as usize].value.as_ref()?))
    }

    /// Each path edge's number, its node, its fact and the value that it gives. A fact's value at a
    /// node is the join of these.
    pub fn facts(&self) -> impl Iterator<Item = (usize, P::Node, P::Fact, Value<P>)> {
        let edges = self.edges.iter().enumerate();
        edges.filter_map(|(place, edge)| {
            Some((place, edge.end.0, edge.end.1, self.value_after(place)?))
        })
    }

    /// How the path edge with this number came about, from its end backward.
    pub fn history(&self, number: usize) -> impl Iterator<Item = (P::Node, P::Fact)> {
        let mut calls = Vec::new();
        let earlier = move |edge: &&PathEdge<P>| {
            let place = match edge.cause {
                Cause::Start(first_call) => calls.pop().or(first_call)?,
                Cause::Step(before) => before,
                Cause::Return { call, summary } => {
                    calls.push(call);
                    summary
                }
            };
            Some(&self.edges[place as usize])
        };
        // Calls within calls can make a path exponentially long.
        std::iter::successors(Some(&self.edges[number]), earlier)
            .map(|edge| edge.end)
            .take(self.edges.len())
    }
}
