//! Depth-first search.

use cranelift_entity::EntityRef;

use crate::Graph;

pub(crate) const UNREACHED: u32 = u32::MAX;

/// The nodes that the entry reaches, in the orders of one depth-first search.
#[derive(Clone, Debug)]
pub struct DepthFirst<N> {
    reverse_postorder: Vec<N>,
    rank: Vec<u32>,
    /// Each node in preorder, with its parent's place in that order.
    pub(crate) preorder: Vec<(N, u32)>,
}

impl<N: EntityRef> DepthFirst<N> {
    /// Searches later successors first, which puts earlier ones first in reverse postorder.
    pub fn new<G: Graph<Node = N>>(graph: &G) -> Self {
        const FINISH: u32 = u32::MAX;
        let count = graph.node_count();
        let mut rank = vec![UNREACHED; count];
        let mut preorder = Vec::with_capacity(count);
        let mut order = Vec::with_capacity(count);
        let mut stack = Vec::with_capacity(count + 1);
        stack.push((graph.entry(), 0));
        while let Some((node, parent)) = stack.pop() {
            if parent == FINISH {
                order.push(node);
            } else if rank[node.index()] == UNREACHED {
                rank[node.index()] = 0;
                let place = preorder.len() as u32;
                preorder.push((node, parent));
                stack.push((node, FINISH));
                for next in graph.successors(node) {
                    if rank[next.index()] == UNREACHED {
                        stack.push((next, place));
                    }
                }
            }
        }
        order.reverse();
        for (place, node) in order.iter().enumerate() {
            rank[node.index()] = place as u32;
        }
        Self { reverse_postorder: order, rank, preorder }
    }

    /// The reachable nodes, each before its successors except along retreating edges.
    pub fn reverse_postorder(&self) -> &[N] {
        &self.reverse_postorder
    }

    /// How many nodes are reachable; at least one.
    #[expect(clippy::len_without_is_empty, reason = "the entry is always reachable")]
    pub fn len(&self) -> usize {
        self.reverse_postorder.len()
    }

    /// A reachable node's place in reverse postorder.
    #[inline]
    pub fn rank(&self, node: N) -> usize {
        self.rank[node.index()] as usize
    }

    /// Whether the search met `node`. False for a node added since.
    #[inline]
    pub fn is_reachable(&self, node: N) -> bool {
        self.rank.get(node.index()).is_some_and(|&rank| rank != UNREACHED)
    }

    /// Whether the edge between these reachable nodes closes a cycle. Every cycle has such an edge.
    #[inline]
    pub fn retreats(&self, from: N, to: N) -> bool {
        self.rank(to) <= self.rank(from)
    }
}
