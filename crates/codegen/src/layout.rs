//! Orders the blocks so that frequent edges fall through, as Pettis and Hansen do.
//!
//! Edges within one loop are taken from the most frequent down, and each joins two chains if it
//! leads from the end of one to the start of another. A plain jump counts a little more than a
//! branch, and a branch back a little less, which turns a loop that tests at the top into one that
//! tests at the bottom. Chains then keep their original order, loops whole, with cold ones last.

use crate::mir::{Allocation, Edge, Function};
use crate::regions::Regions;
use crate::table::{ByBlock, key, reset};

const NONE: u32 = u32::MAX;
/// A block is cold below this share of the function's calls.
const COLD: f32 = 1.0 / 64.0;
/// A loop is aligned from this many iterations for each call.
const HOT: f32 = 4.0;
const MAX_DISPATCH_STEPS: usize = 14;

#[derive(Clone, Copy)]
struct Node {
    /// Where control really goes when it comes here: past any empty blocks.
    forward: u32,
    /// The original block beside which this one belongs.
    anchor: u32,
    /// The header of its innermost loop.
    region: u32,
    /// Whether it heads a loop that holds another.
    has_inner_loop: bool,
    next: u32,
    has_previous: bool,
    /// For the first and the last block of a chain, the other of the two.
    other_end: u32,
    /// Its index in the final order.
    position: u32,
}

#[derive(Default)]
pub(crate) struct Layout {
    nodes: Vec<Node>,
    predecessors: ByBlock<u32>,
    links: Vec<(f32, u32, u32)>,
    /// Whether each chain is cold, its earliest anchor, and its first block.
    chains: Vec<(bool, u32, u32)>,
    order: Vec<u32>,
    /// For a block that should be aligned, the most frequent edge that branches back to it.
    aligned: Vec<Option<Edge>>,
}

impl Layout {
    /// `regions` describes the first `original` blocks; the others lie on edges.
    pub(crate) fn compute(
        &mut self,
        func: &mut Function,
        regions: &Regions,
        original: usize,
        allocation: &Allocation,
    ) {
        self.describe(func, regions, original);
        self.bypass_empty_blocks(func, allocation);
        self.join_chains(func);
        self.place_chains(func, regions);
        self.align_loops(func);
    }

    fn describe(&mut self, func: &Function, regions: &Regions, original: usize) {
        let region = |block: u32| regions.innermost(block as usize).map_or(NONE, |h| h as u32);
        self.nodes.clear();
        self.nodes.extend((0..func.blocks.len() as u32).map(|block| Node {
            forward: block,
            anchor: block,
            region: if (block as usize) < original { region(block) } else { NONE },
            has_inner_loop: false,
            next: NONE,
            has_previous: false,
            other_end: block,
            position: NONE,
        }));
        for outer in
            (0..original).filter(|&b| regions.is_header(b)).filter_map(|h| regions.parent(h))
        {
            self.nodes[outer].has_inner_loop = true;
        }
        for edge in func.edges.iter().filter(|edge| edge.to as usize >= original) {
            let to = func.edges_of(edge.to as usize)[0].to;
            let inner = regions.innermost(edge.from as usize);
            let leaves = inner.is_some_and(|h| !(h..regions.end(h)).contains(&(to as usize)));
            let node = &mut self.nodes[edge.to as usize];
            node.anchor =
                if leaves { to.max(regions.end(inner.unwrap_or(0)) as u32) } else { edge.from };
            node.region = region(if leaves { to } else { edge.from });
        }
    }

    fn bypass_empty_blocks(&mut self, func: &mut Function, allocation: &Allocation) {
        // Only forward edges are followed, and from the end, so there is no cycle and no chain.
        for block in (1..func.blocks.len()).rev() {
            if let ([edge], []) = (func.edges_of(block), allocation.steps_of(block)) {
                let is_kept =
                    |to: usize| !allocation.steps_of(to).is_empty() || func.edges_of(to).len() != 1;
                if edge.to as usize > block || is_kept(edge.to as usize) {
                    self.nodes[block].forward = self.nodes[edge.to as usize].forward;
                }
            }
        }
        func.edges.iter_mut().for_each(|edge| edge.to = self.nodes[edge.to as usize].forward);
        let kept =
            func.edges.iter().filter(|edge| self.nodes[edge.from as usize].forward == edge.from);
        self.predecessors
            .refill(func.blocks.len(), kept.map(|edge| (key(edge.to as usize), edge.from)));
    }

    fn join_chains(&mut self, func: &Function) {
        self.links.clear();
        for edge in &func.edges {
            let (from, to) = (self.nodes[edge.from as usize], self.nodes[edge.to as usize]);
            let source = func.blocks[edge.from as usize];
            let alike =
                (source.frequency < COLD) == (func.blocks[edge.to as usize].frequency < COLD);
            let bias = match source.edges.len() {
                1 => 1.1,
                2 if to.anchor <= from.anchor && to.region == edge.to => {
                    if to.has_inner_loop {
                        continue;
                    } else {
                        0.9
                    }
                }
                2 if self.skips_loop(func, edge) => continue,
                2 => 1.0,
                _ => continue,
            };
            if from.forward == edge.from && from.region == to.region && alike {
                self.links.push((bias * edge.frequency, edge.from, edge.to));
            }
        }
        self.links.sort_by(|a, b| b.0.total_cmp(&a.0));
        let nodes = &mut self.nodes;
        for &(_, from, to) in &self.links {
            let (tail, head) = (nodes[from as usize], nodes[to as usize]);
            if tail.next == NONE && !head.has_previous && tail.other_end != to {
                nodes[from as usize].next = to;
                nodes[to as usize].has_previous = true;
                nodes[tail.other_end as usize].other_end = head.other_end;
                nodes[head.other_end as usize].other_end = tail.other_end;
            }
        }
    }

    /// Whether the other edge of its branch leads into a loop, often enough to be laid out next.
    fn skips_loop(&self, func: &Function, edge: &Edge) -> bool {
        let is_inner = |block: u32| block > edge.from && self.nodes[block as usize].region == block;
        func.edges_of(edge.from as usize).iter().any(|other| {
            let is_preheader =
                matches!(func.edges_of(other.to as usize), [only] if is_inner(only.to));
            other.to < edge.to
                && 2.0 * other.frequency >= edge.frequency
                && (is_inner(other.to) || is_preheader)
        })
    }

    fn chain(nodes: &[Node], first: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(first), |&b| Some(nodes[b as usize].next).filter(|&n| n != NONE))
    }

    fn place_chains(&mut self, func: &Function, regions: &Regions) {
        self.chains.clear();
        for (block, node) in (0..).zip(&self.nodes) {
            if node.forward == block && !node.has_previous {
                let anchors =
                    Self::chain(&self.nodes, block).map(|b| self.nodes[b as usize].anchor);
                let cold = func.blocks[block as usize].frequency < COLD;
                self.chains.push((cold, anchors.fold(NONE, u32::min), block));
            }
        }
        self.chains.sort_unstable();
        self.order.clear();
        let (mut earliest, mut index) = (0, 0);
        while earliest < self.chains.len() {
            let (cold, _, mut block) = self.chains[index];
            while block != NONE {
                self.nodes[block as usize].position = self.order.len() as u32;
                self.order.push(block);
                block = self.nodes[block as usize].next;
            }
            let is_waiting =
                |chain: &(bool, u32, u32)| self.nodes[chain.2 as usize].position == NONE;
            while self.chains.get(earliest).is_some_and(|chain| !is_waiting(chain)) {
                earliest += 1;
            }
            // Finish the loop first. Then fall through into or out of a loop, if that can be done.
            let last = self.order[self.order.len() - 1] as usize;
            let region = self.nodes[last].region;
            let loop_end = if region == NONE { 0 } else { regions.end(region as usize) as u32 };
            let sibling =
                self.chains.get(index + 1).filter(|c| is_waiting(c) && !c.0 && c.1 < loop_end);
            let onward = (func.edges_of(last).iter())
                .filter(|edge| self.nodes[edge.to as usize].position == NONE)
                .filter(|edge| !self.nodes[edge.to as usize].has_previous)
                .filter(|edge| cold || func.blocks[edge.to as usize].frequency >= COLD)
                .filter(|edge| sibling.is_none() || self.nodes[edge.to as usize].anchor < loop_end)
                .max_by(|a, b| a.frequency.total_cmp(&b.frequency));
            index = match (onward, sibling) {
                (Some(edge), _) => self.chain_index(func, edge.to),
                (None, Some(_)) => index + 1,
                (None, None) => earliest,
            };
        }
    }

    fn chain_index(&self, func: &Function, first: u32) -> usize {
        let anchors = Self::chain(&self.nodes, first).map(|b| self.nodes[b as usize].anchor);
        let key =
            (func.blocks[first as usize].frequency < COLD, anchors.fold(NONE, u32::min), first);
        self.chains.partition_point(|&chain| chain < key)
    }

    /// Aligns the target of a hot backward branch, unless the padding before it would run as often.
    fn align_loops(&mut self, func: &Function) {
        reset(&mut self.aligned, func.blocks.len(), None);
        let position = |block: u32| self.nodes[block as usize].position;
        for edge in func.edges.iter().filter(|edge| edge.frequency >= HOT) {
            if position(edge.from) != NONE && position(edge.to) <= position(edge.from) {
                let before = func.edges_of(self.order[position(edge.to) as usize - 1] as usize);
                let falls: f32 =
                    before.iter().filter(|e| e.to == edge.to).map(|e| e.frequency).sum();
                let best = &mut self.aligned[edge.to as usize];
                if edge.frequency >= best.map_or(HOT * falls, |best| best.frequency) {
                    *best = Some(*edge);
                }
            }
        }
    }

    /// The blocks that are kept, in order.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = usize> {
        self.order.iter().map(|&block| block as usize)
    }

    pub(crate) fn predecessors(&self, block: usize) -> &[u32] {
        &self.predecessors[key(block)]
    }

    /// The blocks that lead from `first` to a jump through a table, if they are few steps in a row.
    /// A copy of them saves a jump, and gives the predictor one branch for each way there.
    pub(crate) fn dispatch_from(
        &self,
        func: &Function,
        allocation: &Allocation,
        first: u32,
    ) -> Option<&[u32]> {
        let rest = &self.order[self.nodes[first as usize].position as usize..];
        let mut steps = 0;
        for (index, &block) in rest.iter().enumerate().take(MAX_DISPATCH_STEPS) {
            let edges = func.edges_of(block as usize);
            steps += allocation.steps_of(block as usize).len();
            if edges.len() > 2 && steps <= MAX_DISPATCH_STEPS {
                return (func.blocks[block as usize].frequency >= HOT).then(|| &rest[..=index]);
            }
            edges
                .iter()
                .find(|edge| Some(&edge.to) == rest.get(index + 1) && steps < MAX_DISPATCH_STEPS)?;
        }
        None
    }

    /// If `block` should be aligned, the last block of the loop that it starts.
    pub(crate) fn hot_loop_end(&self, block: usize) -> Option<usize> {
        self.aligned[block].map(|edge| edge.from as usize)
    }
}
