//! Predecessors, and loops read off the numbering of the blocks.
//!
//! An edge from block `b` back to `h` makes the blocks `h..=b` a loop, and loops that overlap are
//! widened until they nest. Every cycle, irreducible or not, then lies within one such range. When
//! the numbering keeps true loops together, these are the true loops.

use crate::mir::Function;
use crate::table::{ByBlock, key, reset};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Node {
    innermost: u32,
    /// The rest is for headers only. One past the loop's last block.
    end: u32,
    parent: u32,
    /// An ancestor chosen as in a skew-binary list, so that a climb takes logarithmic time.
    skip: u32,
    depth: u32,
}

/// The shape of a function's control flow. A loop is named by its first block, the header.
#[derive(Default)]
pub(crate) struct Regions {
    nodes: Vec<Node>,
    incoming: ByBlock<u32>,
    open: Vec<usize>,
    pub(crate) has_loops: bool,
}

impl Regions {
    pub(crate) fn compute(&mut self, func: &Function) {
        let blocks = func.blocks.len();
        let edges = func.edges.iter().enumerate();
        self.incoming.refill(blocks, edges.map(|(i, edge)| (key(edge.to as usize), i as u32)));
        let nodes = &mut self.nodes;
        reset(nodes, blocks, Node { innermost: NONE, end: 0, parent: NONE, skip: NONE, depth: 0 });
        self.has_loops = false;
        for edge in func.edges.iter().filter(|edge| edge.to <= edge.from) {
            let end = &mut nodes[edge.to as usize].end;
            *end = (*end).max(edge.from + 1);
            self.has_loops = true;
        }
        if !self.has_loops {
            return;
        }
        self.open.clear();
        for header in (0..blocks).rev() {
            if nodes[header].end != 0 {
                while let Some(inner) = self.open.pop_if(|b| (*b as u32) < nodes[header].end) {
                    nodes[header].end = nodes[header].end.max(nodes[inner].end);
                }
                self.open.push(header);
            }
        }
        let mut current = NONE;
        for block in 0..blocks {
            while current != NONE && nodes[current as usize].end <= block as u32 {
                current = nodes[current as usize].parent;
            }
            if nodes[block].end != 0 {
                let (mut skip, mut depth) = (block as u32, 0);
                if let Some(parent) = nodes.get(current as usize) {
                    let above = nodes[parent.skip as usize];
                    let top = nodes[above.skip as usize];
                    let even = parent.depth - above.depth == above.depth - top.depth;
                    (skip, depth) = (if even { above.skip } else { current }, parent.depth + 1);
                }
                nodes[block] = Node { parent: current, skip, depth, ..nodes[block] };
                current = block as u32;
            }
            nodes[block].innermost = current;
        }
    }

    /// The indices of the edges that enter `block`.
    pub(crate) fn incoming(&self, block: usize) -> &[u32] {
        &self.incoming[key(block)]
    }

    /// Whether `block` has one way in and no parameters, so that it can inherit the registers.
    pub(crate) fn continues(&self, func: &Function, block: usize) -> bool {
        self.incoming(block).len() == 1 && func.blocks[block].params.is_empty()
    }

    pub(crate) fn is_header(&self, block: usize) -> bool {
        self.nodes[block].end != 0
    }

    /// One past the last block of the loop.
    pub(crate) fn end(&self, header: usize) -> usize {
        self.nodes[header].end as usize
    }

    /// How many loops hold this one.
    pub(crate) fn depth(&self, header: usize) -> usize {
        self.nodes[header].depth as usize
    }

    pub(crate) fn innermost(&self, block: usize) -> Option<usize> {
        let header = self.nodes[block].innermost;
        (header != NONE).then_some(header as usize)
    }

    pub(crate) fn parent(&self, header: usize) -> Option<usize> {
        let parent = self.nodes[header].parent;
        (parent != NONE).then_some(parent as usize)
    }

    /// The outermost loop around `block` that begins after block `after`.
    pub(crate) fn outermost_after(&self, block: usize, after: usize) -> Option<usize> {
        let mut header = self.innermost(block).filter(|&header| header > after)?;
        while let Some(parent) = self.parent(header).filter(|&parent| parent > after) {
            let skip = self.nodes[header].skip as usize;
            header = if skip > after { skip } else { parent };
        }
        Some(header)
    }

    /// The loop's own blocks, and the header of each loop directly inside it.
    pub(crate) fn members(&self, header: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(header), move |&block| {
            let inner = block != header && self.is_header(block);
            Some(if inner { self.end(block) } else { block + 1 }).filter(|&b| b < self.end(header))
        })
    }
}
