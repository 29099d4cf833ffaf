//! Three ways to reduce a graph to its root.

use cranelift_entity::EntityRef;

use super::elimination::{Algebra, Elimination};
use crate::{DepthFirst, Dominators, Graph};

/// Allen and Cocke's derived sequence. An interval grows from its header by the nodes that only it
/// leads to. A backward problem can leave a limit graph, since a loop's exits are then its entries.
pub(super) fn by_intervals<A: Algebra, G: Graph>(
    left: &mut Elimination<A>,
    _: &G,
    order: &DepthFirst<G::Node>,
) {
    let mut nodes: Vec<_> = order.reverse_postorder().iter().map(|node| node.index()).collect();
    let root = nodes[0];
    loop {
        let mut headers = Vec::new();
        for &header in &nodes {
            if header != root && !left.remains(header) {
                continue;
            }
            let (mut members, mut pending) = (Vec::new(), Vec::from_iter(left.successors(header)));
            while let Some(node) = pending.pop() {
                if left.only_follows(node, header) {
                    pending.extend(left.successors(node));
                    left.take_out(node);
                    members.push(node);
                }
            }
            if !members.is_empty() {
                left.name_region("interval", header, &members);
            }
            headers.push(header);
        }
        if std::mem::replace(&mut nodes, headers).len() == nodes.len() {
            break;
        }
    }
    if nodes.len() > 1 {
        left.collapse("limit graph", root, &nodes[1..]);
    }
}

/// Sharir's structural analysis: the schemas that match at each node, from the inside out.
pub(super) fn by_schemas<A: Algebra, G: Graph>(
    left: &mut Elimination<A>,
    graph: &G,
    order: &DepthFirst<G::Node>,
) {
    let tree = Dominators::new(graph, order);
    for &node in order.reverse_postorder().iter().rev() {
        let (header, mut last) = (node.index(), "");
        while let Some((kind, members)) = schema(left, header) {
            left.collapse(kind, header, &members);
            last = kind;
        }
        let tangle: Vec<_> = tree
            .children(node)
            .map(EntityRef::index)
            .filter(|&child| left.remains(child))
            .collect();
        if !tangle.is_empty() {
            left.collapse("improper region", header, &tangle);
        }
        if left.has_cycle(header) && last != "while loop" {
            left.name_region(
                if last.is_empty() { "self loop" } else { "natural loop" },
                header,
                &[],
            );
        }
    }
}

/// The shape that `header` makes with the nodes that only it leads to.
fn schema<A: Algebra>(left: &Elimination<A>, header: usize) -> Option<(&'static str, Vec<usize>)> {
    let arms: Vec<_> =
        left.successors(header).filter(|&arm| left.only_follows(arm, header)).collect();
    let ways = left.successors(header).len();
    let leads_only_to = |arm: usize, goal: usize| left.successors(arm).all(|next| next == goal);
    if let Some(&body) = arms.iter().find(|&&arm| ways == 2 && left.successors(arm).eq([header])) {
        return Some(("while loop", vec![body]));
    }
    let after = left.successors(*arms.first()?).next();
    let after = left.successors(header).find(|way| !arms.contains(way)).or(after);
    let rejoins = after.is_none_or(|after| arms.iter().all(|&arm| leads_only_to(arm, after)));
    let kind = match (ways, arms.len()) {
        (1, _) => "block",
        _ if !rejoins || ways > arms.len() + 1 => "proper region",
        (2, 1) => "if-then",
        (2, 2) => "if-then-else",
        _ => "case",
    };
    Some((kind, arms))
}

/// Tarjan's decomposition: the children of each node in the dominator tree, from the leaves up.
pub(crate) fn by_dominators<A: Algebra, G: Graph>(
    left: &mut Elimination<A>,
    graph: &G,
    order: &DepthFirst<G::Node>,
) {
    let tree = Dominators::new(graph, order);
    for &node in tree.preorder().iter().rev() {
        let children: Vec<_> = tree.children(node).map(EntityRef::index).collect();
        if !children.is_empty() {
            left.collapse("dominator's children", node.index(), &children);
        }
    }
}
