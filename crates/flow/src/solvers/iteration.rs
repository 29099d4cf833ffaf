//! The solvers that need nothing but joins and transfer functions.

use cranelift_entity::EntityRef;

use super::system::System;
use crate::{Direction, Graph, Problem, Refusal, Solution};

/// How many different facts the paths to one node may carry.
pub(super) const MAX_PATH_FACTS: usize = 1024;

/// Evaluates `nodes` in turn until a whole round changes nothing. A round sees its own results if it is
/// `in_place`, and otherwise only the last round's.
pub(super) fn sweep<N: EntityRef, P: Problem<N, Fact: PartialEq>>(
    system: &System<'_, N, P>,
    nodes: &[N],
    in_place: bool,
) -> Solution<N, P::Fact> {
    let mut inputs = vec![system.bottom(); system.graph.node_count()];
    let mut outputs = inputs.clone();
    let added = system.order.reverse_postorder().iter().filter(|&&node| !system.is_own(node));
    added.for_each(|&node| system.transfer(node, &mut outputs[node.index()]));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let last_round = (!in_place).then(|| outputs.clone());
        for &node in nodes {
            let input = &mut inputs[node.index()];
            for from in system.graph.predecessors(node) {
                system.join(input, &last_round.as_ref().unwrap_or(&outputs)[from.index()]);
            }
            let mut output = input.clone();
            system.transfer(node, &mut output);
            changed |= output != outputs[node.index()];
            outputs[node.index()] = output;
        }
    }
    system.note(|steps| {
        steps.iterations = steps.iterations.concat().chunks(nodes.len()).map(Vec::from).collect()
    });
    Solution::new(Direction::Forward, inputs, outputs)
}

/// Keeps the facts of different paths apart. Paths that carry equal facts go on as one.
pub(super) fn over_all_paths<N: EntityRef, P: Problem<N, Fact: PartialEq>>(
    system: &System<'_, N, P>,
) -> Result<Solution<N, P::Fact>, Refusal> {
    let System { graph, order, .. } = system;
    let nodes = order.reverse_postorder();
    if nodes.iter().any(|&from| graph.successors(from).any(|to| order.retreats(from, to))) {
        return Err(Refusal::Cyclic);
    }
    let mut inputs = vec![system.bottom(); graph.node_count()];
    let mut outputs = inputs.clone();
    let mut arriving = vec![Vec::new(); graph.node_count()];
    arriving[graph.entry().index()].push(system.bottom());
    for &node in nodes {
        let (input, output) = (&mut inputs[node.index()], &mut outputs[node.index()]);
        for mut fact in std::mem::take(&mut arriving[node.index()]) {
            system.join(input, &fact);
            system.transfer_quietly(node, &mut fact);
            system.join(output, &fact);
            for next in graph.successors(node) {
                let known = &mut arriving[next.index()];
                if !known.contains(&fact) {
                    known.push(fact.clone());
                }
                if known.len() > MAX_PATH_FACTS {
                    return Err(Refusal::TooManyPaths);
                }
            }
        }
        system.note_evaluation(node, input, output);
    }
    Ok(Solution::new(Direction::Forward, inputs, outputs))
}
