//! Each effect on a variable, linked to those on the same variable that can come next.
//!
//! This is SSA form for the effects. Its size is about their number, where a bit for each variable
//! at each statement would be quadratic.

use cranelift_entity::{EntityRef, PrimaryMap};
use sinopia_flow::{
    Adjacency, BitSet, Direction, Dominators, Frontiers, Graph, Groups, IteratedFrontier, Node,
};
use sinopia_ir::Value;

use crate::model::{Body, Effect};

/// What an instruction does to a variable, which has this number.
#[derive(Clone, Copy)]
pub(super) struct Event {
    pub point: Node,
    pub inst: Value,
    pub effect: Effect,
    pub variable: usize,
}

pub(super) struct Chains {
    /// None for the start of the function, which is first, and for a place where paths meet.
    events: PrimaryMap<Node, Option<Event>>,
    links: Adjacency<Node>,
}

impl Chains {
    pub(super) fn new(body: &Body) -> Self {
        let (graph, count) = (&body.points.graph, body.variables.all.len());
        let tree = Dominators::new(graph, &body.order);
        let mut events = PrimaryMap::<Node, _>::new();
        let start = events.push(None);

        let touched =
            |&point: &Node| body.effects(point).map(move |each| (Node::new(each.2), point));
        let touched = Vec::from_iter(tree.preorder().iter().flat_map(touched));
        let touched = Groups::new(count, touched.iter().copied());
        let frontiers = Frontiers::abridged(graph, &body.order, &tree);
        let (mut frontier, mut meets) = (IteratedFrontier::new(&frontiers), Vec::new());
        for variable in 0..count {
            let joins = frontier.of(touched[Node::new(variable)].iter().copied(), |_| true);
            meets.extend(joins.iter().map(|&join| (join, (variable, events.push(None)))));
        }
        let meets = Groups::new(graph.node_count(), meets.iter().copied());

        let (mut latest, mut links) = (vec![start; count], Vec::new());
        // What `latest` held before each change, with the depth in the tree where that was made.
        let mut trail = Vec::<(usize, usize, Node)>::new();
        let mut last_source = vec![None; events.len()];
        for &point in tree.preorder() {
            let depth = tree.depth(point);
            while let Some((_, variable, earlier)) = trail.pop_if(|change| change.0 >= depth) {
                latest[variable] = earlier;
            }
            let mut advance = |variable: usize, node| {
                let earlier = std::mem::replace(&mut latest[variable], node);
                trail.push((depth, variable, earlier));
                earlier
            };
            meets[point].iter().for_each(|&(variable, meet)| _ = advance(variable, meet));
            for (inst, effect, variable) in body.effects(point) {
                let node = events.push(Some(Event { point, inst, effect, variable }));
                links.push((advance(variable, node), node));
            }
            for &(variable, meet) in graph.successors(point).flat_map(|next| &meets[next]) {
                if last_source[meet.index()].replace(latest[variable]) != Some(latest[variable]) {
                    links.push((latest[variable], meet));
                }
            }
        }
        Self { links: Adjacency::new(events.len(), start, &links), events }
    }

    /// The events that the entry reaches, each with its number.
    pub(super) fn events(&self) -> impl Iterator<Item = (usize, Event)> {
        self.events.iter().filter_map(|(node, &event)| Some((node.index(), event?)))
    }

    /// The events that a fact comes to along some path. Each that it `decides` makes the fact hold
    /// or ends it, and the others pass it on.
    pub(super) fn reached(
        &self,
        direction: Direction,
        holds_at_start: bool,
        decides: impl Fn(Event) -> Option<bool>,
    ) -> BitSet {
        let decided = |node: Node| self.events[node].and_then(&decides);
        let mut pending =
            Vec::from_iter(self.events.keys().filter(|&node| decided(node) == Some(true)));
        pending.extend(holds_at_start.then_some(self.links.entry()));
        let mut reached = BitSet::empty(self.events.len());
        while let Some(node) = pending.pop() {
            let arrive = |next: Node| {
                pending.extend(
                    (reached.insert(next.index()) && decided(next).is_none()).then_some(next),
                );
            };
            match direction {
                Direction::Forward => self.links.successors(node).for_each(arrive),
                Direction::Backward => self.links.predecessors(node).for_each(arrive),
            }
        }
        reached
    }
}
