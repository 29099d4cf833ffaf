//! A gen/kill problem as three rules of Datalog.

use cranelift_entity::EntityRef;

use super::system::System;
use crate::{Graph, Problem, Refusal, Solution};

ascent::ascent! {
    struct Rules;
    relation edge(usize, usize);
    relation generates(usize, usize);
    relation kills(usize, usize);
    relation enters(usize, usize);
    relation leaves(usize, usize);

    leaves(node, fact) <-- generates(node, fact);
    leaves(node, fact) <-- enters(node, fact), !kills(node, fact);
    enters(next, fact) <-- leaves(node, fact), edge(node, next);
}

pub(super) fn solve<N: EntityRef, P: Problem<N>>(
    system: &System<'_, N, P>,
) -> Result<Solution<N, P::Fact>, Refusal> {
    let vectors = system.bit_vectors()?;
    let mut rules = Rules::default();
    for &node in system.order.reverse_postorder() {
        let (index, effects) = (node.index(), &vectors.effects[node.index()]);
        rules.edge.extend(system.graph.successors(node).map(|next| (index, next.index())));
        rules.generates.extend(effects.generated.iter().map(|fact| (index, fact)));
        rules.kills.extend(effects.killed.iter().map(|fact| (index, fact)));
    }
    rules.run();
    let mut inputs = vec![vectors.none.clone(); system.graph.node_count()];
    rules.enters.iter().for_each(|&(node, fact)| _ = inputs[node].insert(fact));
    let solution = system.solution_from(|node| vectors.fact(&inputs[node.index()]));
    system.note(|steps| steps.evaluations = rules.enters.len() + rules.leaves.len());
    Ok(solution)
}
