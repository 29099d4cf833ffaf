//! Kildall's worklist solver, taking nodes in sweeps of reverse postorder.
//!
//! It settles each outermost loop before it goes on, lest passing facts travel through all that follows.

use cranelift_entity::EntityRef;

use crate::{BitSet, DepthFirst, Direction, Graph, Problem, Solution};

/// Solves `problem` on the part of `graph` that `order` reached.
pub fn solve<G: Graph, P: Problem<G::Node>>(
    problem: &P,
    graph: &G,
    order: &DepthFirst<G::Node>,
) -> Solution<G::Node, P::Fact> {
    let direction = problem.direction();
    // Maps ranks to turns in a sweep, and back: a backward problem sweeps in postorder.
    let turn = |rank: usize| match direction {
        Direction::Forward => rank,
        Direction::Backward => order.len() - 1 - rank,
    };
    let mut inputs = vec![problem.bottom(); graph.node_count()];
    let mut outputs = inputs.clone();
    for &node in order.reverse_postorder() {
        let is_boundary = match direction {
            Direction::Forward => node == graph.entry(),
            Direction::Backward => graph.successors(node).next().is_none(),
        };
        if is_boundary {
            inputs[node.index()] = problem.boundary();
        }
    }

    // For each turn, the last one that can send a sweep back to it.
    let mut loop_ends = Vec::from_iter(0..order.len());
    for &node in order.reverse_postorder() {
        for header in graph.successors(node).filter(|&next| order.retreats(node, next)) {
            let (a, b) = (turn(order.rank(header)), turn(order.rank(node)));
            loop_ends[a.min(b)] = loop_ends[a.min(b)].max(a.max(b));
        }
    }

    let mut pending = BitSet::full(order.len());
    // Nothing before `start` is pending, and nothing after `end` leads back to what has been evaluated.
    let (mut start, mut cursor, mut end) = (0, 0, 0);
    loop {
        let onward = pending.first_from(cursor).filter(|&next| next <= end);
        let Some(current) = onward.or_else(|| {
            pending.first_from(start).inspect(|&first| {
                if first > end {
                    start = first
                }
            })
        }) else {
            break;
        };
        pending.remove(current);
        (cursor, end) = (current + 1, end.max(loop_ends[current]));
        let node = order.reverse_postorder()[turn(current)];
        let output = &mut outputs[node.index()];
        output.clone_from(&inputs[node.index()]);
        problem.transfer(node, output);
        let pass_on = |next: G::Node| {
            if order.is_reachable(next) && problem.join(&mut inputs[next.index()], output) {
                pending.insert(turn(order.rank(next)));
            }
        };
        match direction {
            Direction::Forward => graph.successors(node).for_each(pass_on),
            Direction::Backward => graph.predecessors(node).for_each(pass_on),
        }
    }
    Solution::new(direction, inputs, outputs)
}
