//! The forest of natural loops.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use crate::{DepthFirst, Dominators, Graph};

/// A natural loop: a header, and the nodes it dominates that lead back to it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

/// The natural loops of a graph. A cycle with several entries is not one of them.
#[derive(Clone, Debug)]
pub struct Loops<N> {
    loops: PrimaryMap<Loop, LoopData<N>>,
    innermost: Vec<PackedOption<Loop>>,
    nested_order: Vec<N>,
    place: Vec<u32>,
    irreducible: bool,
}

#[derive(Clone, Debug)]
struct LoopData<N> {
    header: N,
    parent: Option<Loop>,
    depth: u32,
    has_children: bool,
    /// The body is `nested_order[start..start + size]`.
    start: u32,
    size: u32,
}

impl<N: EntityRef> Loops<N> {
    /// Finds the loops from the inside out, stepping over each inner loop as one node.
    pub fn new<G: Graph<Node = N>>(graph: &G, order: &DepthFirst<N>, tree: &Dominators<N>) -> Self {
        let mut loops = PrimaryMap::<Loop, LoopData<N>>::new();
        let mut innermost = vec![PackedOption::<Loop>::default(); graph.node_count()];
        let mut outermost = PrimaryMap::<Loop, Loop>::new();
        let mut irreducible = false;
        let mut stack = Vec::new();
        let reachable = |node| graph.predecessors(node).filter(|&from| order.is_reachable(from));
        for &header in order.reverse_postorder().iter().rev() {
            for latch in reachable(header).filter(|&from| order.retreats(from, header)) {
                if tree.dominates(header, latch) {
                    stack.push(latch);
                } else {
                    irreducible = true;
                }
            }
            if stack.is_empty() {
                continue;
            }
            let new = loops.push(LoopData {
                header,
                parent: None,
                depth: 1,
                has_children: false,
                start: 0,
                size: 1,
            });
            outermost.push(new);
            innermost[header.index()] = new.into();
            while let Some(node) = stack.pop() {
                let Some(inner) = innermost[node.index()].expand() else {
                    innermost[node.index()] = new.into();
                    loops[new].size += 1;
                    stack.extend(reachable(node));
                    continue;
                };
                let inner = find_root(&mut outermost, inner);
                if inner != new {
                    outermost[inner] = new;
                    loops[inner].parent = Some(new);
                    loops[new].size += loops[inner].size;
                    loops[new].has_children = true;
                    stack.extend(reachable(loops[inner].header));
                }
            }
        }
        let nested_order = order.reverse_postorder().to_vec();
        let place = vec![u32::MAX; graph.node_count()];
        let mut forest = Self { loops, innermost, nested_order, place, irreducible };
        forest.gather_bodies(order);
        forest
    }

    /// Moves the nodes of each loop up to its header, keeping reverse postorder otherwise.
    fn gather_bodies(&mut self, order: &DepthFirst<N>) {
        let level = |of: Option<Loop>| of.map_or(0, |of| of.index() + 1);
        let mut next_free = vec![0; self.loops.len() + 1];
        for &node in order.reverse_postorder() {
            if let Some(new) = self.headed_by(node) {
                let LoopData { parent, size, .. } = self.loops[new];
                self.loops[new].depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
                self.loops[new].start = next_free[level(parent)];
                next_free[level(Some(new))] = next_free[level(parent)];
                next_free[level(parent)] += size;
            }
            let place = &mut next_free[level(self.innermost(node))];
            self.place[node.index()] = *place;
            self.nested_order[*place as usize] = node;
            *place += 1;
        }
    }

    /// Every loop, each before the loops that hold it.
    pub fn inner_first(
        &self,
    ) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + use<N> {
        self.loops.keys()
    }

    /// The number of loops.
    pub fn len(&self) -> usize {
        self.loops.len()
    }

    /// Whether there is no natural loop.
    pub fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    /// Whether some cycle has several entries.
    pub fn is_irreducible(&self) -> bool {
        self.irreducible
    }

    /// The smallest loop that holds `node`. None for a node added since.
    #[inline]
    pub fn innermost(&self, node: N) -> Option<Loop> {
        self.innermost.get(node.index())?.expand()
    }

    /// The loop whose header is `node`.
    #[inline]
    pub fn headed_by(&self, node: N) -> Option<Loop> {
        self.innermost(node).filter(|&of| self.loops[of].header == node)
    }

    /// How many loops hold `node`.
    #[inline]
    pub fn depth(&self, node: N) -> usize {
        self.innermost(node).map_or(0, |of| self.loops[of].depth as usize)
    }

    /// The only node of the loop that is entered from outside.
    pub fn header(&self, of: Loop) -> N {
        self.loops[of].header
    }

    /// The smallest other loop that holds this one.
    pub fn parent(&self, of: Loop) -> Option<Loop> {
        self.loops[of].parent
    }

    /// Whether the loop holds no other.
    pub fn is_leaf(&self, of: Loop) -> bool {
        !self.loops[of].has_children
    }

    /// Whether `node` is in the loop, or in one inside it. False for a node added since.
    #[inline]
    pub fn contains(&self, of: Loop, node: N) -> bool {
        let LoopData { start, size, .. } = self.loops[of];
        self.place.get(node.index()).is_some_and(|place| place.wrapping_sub(start) < size)
    }

    /// The nodes of the loop, inner loops included, header first, in nested order.
    pub fn body(&self, of: Loop) -> &[N] {
        let LoopData { start, size, .. } = self.loops[of];
        &self.nested_order[start as usize..][..size as usize]
    }

    /// The reachable nodes with each loop contiguous, and each node after its dominators.
    pub fn nested_order(&self) -> &[N] {
        &self.nested_order
    }
}

fn find_root(parents: &mut PrimaryMap<Loop, Loop>, mut member: Loop) -> Loop {
    while parents[member] != member {
        parents[member] = parents[parents[member]];
        member = parents[member];
    }
    member
}
