//! Strongly connected components, by Kosaraju's two searches.

use cranelift_entity::EntityRef;

use crate::{DepthFirst, Graph};

/// The strongly connected components of the reachable nodes, each before those it has edges to.
pub fn strong_components<G: Graph>(graph: &G, order: &DepthFirst<G::Node>) -> Vec<Vec<G::Node>> {
    let mut taken = vec![false; graph.node_count()];
    let mut take = |node: G::Node| {
        order.is_reachable(node) && !std::mem::replace(&mut taken[node.index()], true)
    };
    let mut components = Vec::new();
    for &root in order.reverse_postorder() {
        if take(root) {
            let mut component = vec![root];
            let mut followed = 0;
            while let Some(&node) = component.get(followed) {
                component.extend(graph.predecessors(node).filter(|&from| take(from)));
                followed += 1;
            }
            components.push(component);
        }
    }
    components
}
