//! The dominator tree, by Georgiadis's Semi-NCA algorithm.

use cranelift_entity::EntityRef;

use crate::order::UNREACHED;
use crate::{DepthFirst, Graph};

/// The dominator tree of the reachable nodes. Dominance is answered in constant time.
#[derive(Clone, Debug)]
pub struct Dominators<N> {
    nodes: Vec<TreeNode<N>>,
    preorder: Vec<N>,
}

#[derive(Clone, Copy, Debug)]
struct TreeNode<N> {
    parent: N,
    /// The subtree is `preorder[start..start + size]`.
    start: u32,
    size: u32,
    depth: u32,
}

impl<N: EntityRef> Dominators<N> {
    /// The tree of `graph`, of which `order` is the search.
    pub fn new<G: Graph<Node = N>>(graph: &G, order: &DepthFirst<N>) -> Self {
        let entry = graph.entry();
        let unreached = TreeNode { parent: entry, start: UNREACHED, size: 0, depth: 0 };
        let mut nodes = vec![unreached; graph.node_count()];
        for (&(node, _), link) in order.preorder.iter().zip(immediate_dominators(graph, order)) {
            nodes[node.index()].parent = order.preorder[link.dominator as usize].0;
            nodes[node.index()].size = 1;
        }
        // Each child first notes how many nodes its later siblings' subtrees hold, and one more.
        let others = &order.reverse_postorder()[1..];
        for node in others.iter().rev() {
            let TreeNode { parent, size, .. } = nodes[node.index()];
            nodes[node.index()].start = nodes[parent.index()].size;
            nodes[parent.index()].size += size;
        }
        nodes[entry.index()].start = 0;
        let mut preorder = vec![entry; order.len()];
        for &node in others {
            let parent = nodes[nodes[node.index()].parent.index()];
            let child = &mut nodes[node.index()];
            child.start = parent.start + parent.size + 1 - child.start - child.size;
            child.depth = parent.depth + 1;
            preorder[child.start as usize] = node;
        }
        Self { nodes, preorder }
    }

    /// The immediate dominator; none for the entry and for unreachable nodes.
    #[inline]
    pub fn parent(&self, node: N) -> Option<N> {
        let node = &self.nodes[node.index()];
        (node.depth > 0).then_some(node.parent)
    }

    /// Whether every path to `b` meets `a`, as when they are equal. False if either is unreachable.
    #[inline]
    pub fn dominates(&self, a: N, b: N) -> bool {
        let a = &self.nodes[a.index()];
        self.nodes[b.index()].start.wrapping_sub(a.start) < a.size
    }

    /// Whether `a` dominates `b` and is not `b`.
    #[inline]
    pub fn strictly_dominates(&self, a: N, b: N) -> bool {
        a != b && self.dominates(a, b)
    }

    /// The number of strict dominators.
    #[inline]
    pub fn depth(&self, node: N) -> usize {
        self.nodes[node.index()].depth as usize
    }

    /// The reachable nodes in a preorder of the tree that takes children in reverse postorder.
    /// So here too a node comes before its successors, except along retreating edges.
    pub fn preorder(&self) -> &[N] {
        &self.preorder
    }

    /// A reachable node's place in [`Dominators::preorder`].
    #[inline]
    pub fn preorder_rank(&self, node: N) -> usize {
        self.nodes[node.index()].start as usize
    }

    /// The nodes that a reachable `node` dominates, in preorder, itself first.
    pub fn subtree(&self, node: N) -> &[N] {
        let node = &self.nodes[node.index()];
        &self.preorder[node.start as usize..][..node.size as usize]
    }

    /// The nodes whose parent is `node`, in reverse postorder.
    pub fn children(&self, node: N) -> impl Iterator<Item = N> {
        let mut rest = &self.subtree(node)[1..];
        std::iter::from_fn(move || {
            let &child = rest.first()?;
            rest = &rest[self.nodes[child.index()].size as usize..];
            Some(child)
        })
    }

    /// The deepest node that dominates both of these reachable nodes.
    pub fn common_ancestor(&self, a: N, b: N) -> N {
        let (mut high, low) = if self.depth(a) <= self.depth(b) { (a, b) } else { (b, a) };
        while !self.dominates(high, low) {
            high = self.nodes[high.index()].parent;
        }
        high
    }
}

/// The state of one node, with nodes named by their place in the search's preorder.
#[derive(Clone, Copy)]
struct Link {
    /// The parent in the forest of finished nodes, whose paths get compressed.
    ancestor: u32,
    /// The least semidominator on the path up to `ancestor`.
    least: u32,
    semidominator: u32,
    dominator: u32,
}

type Path = smallvec::SmallVec<[u32; 32]>;

fn immediate_dominators<G: Graph>(graph: &G, order: &DepthFirst<G::Node>) -> Vec<Link> {
    let mut place = vec![UNREACHED; graph.node_count()];
    let mut links = Vec::with_capacity(order.len());
    for (index, &(node, parent)) in order.preorder.iter().enumerate() {
        let index = index as u32;
        place[node.index()] = index;
        links.push(Link {
            ancestor: parent,
            least: index,
            semidominator: parent,
            dominator: parent,
        });
    }
    let mut path = Path::new();
    for index in (1..links.len()).rev() {
        let mut semidominator = links[index].semidominator;
        for from in graph.predecessors(order.preorder[index].0) {
            let from = place[from.index()];
            // An earlier node is its own least semidominator, and most predecessors are earlier.
            if from <= index as u32 {
                semidominator = semidominator.min(from);
            } else if from != UNREACHED {
                semidominator =
                    semidominator.min(least_above(&mut links, from, index as u32, &mut path));
            }
        }
        links[index].semidominator = semidominator;
        links[index].least = semidominator;
    }
    for index in 1..links.len() {
        let Link { mut dominator, semidominator, .. } = links[index];
        while dominator > semidominator {
            dominator = links[dominator as usize].dominator;
        }
        links[index].dominator = dominator;
    }
    links
}

/// The least semidominator among `node` and its ancestors that come after `current`.
fn least_above(links: &mut [Link], node: u32, current: u32, path: &mut Path) -> u32 {
    let mut top = node;
    while top > current && links[top as usize].ancestor > current {
        path.push(top);
        top = links[top as usize].ancestor;
    }
    let mut above = links[top as usize];
    while let Some(below) = path.pop() {
        let link = &mut links[below as usize];
        link.ancestor = above.ancestor;
        link.least = link.least.min(above.least);
        above = *link;
    }
    above.least
}
