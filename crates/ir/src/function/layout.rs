//! The order of the instructions in a block.

use std::iter::successors;

use super::{Function, Node};
use crate::{Block, Opcode, Value};

/// Where an instruction can be put.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// After the last instruction of a block.
    End(Block),
    /// Just before an instruction.
    Before(Value),
}

/// Walks the instructions of a block without borrowing the function.
///
/// It looks one step ahead, so the instruction that it last gave may be moved or removed, and
/// instructions put next to that one are not visited.
#[derive(Clone, Copy, Debug)]
pub struct Cursor {
    upcoming: Option<Value>,
    backward: bool,
}

impl Cursor {
    /// The next instruction of the walk.
    #[inline]
    pub fn next(&mut self, func: &Function) -> Option<Value> {
        let inst = self.upcoming?;
        self.upcoming = if self.backward { func.prev(inst) } else { func.next(inst) };
        Some(inst)
    }
}

impl Function {
    /// The block that defines `value`; none for a constant, or for a value that was removed.
    #[inline]
    pub fn defining_block(&self, value: Value) -> Option<Block> {
        self.nodes[self.producer(value)].block.expand()
    }

    /// The block of an instruction or a parameter.
    #[inline]
    pub fn block_of(&self, inst: Value) -> Block {
        self.nodes[inst].block.expect("the value is in a block")
    }

    /// Whether `value` is an instruction or a parameter of `block`.
    #[inline]
    pub fn is_in(&self, value: Value, block: Block) -> bool {
        self.nodes[value].block == block.into()
    }

    /// Whether `value` is an instruction that is in a block.
    #[inline]
    pub fn is_placed(&self, value: Value) -> bool {
        let node = &self.nodes[value];
        node.block.is_some() && node.opcode != Opcode::Param
    }

    /// The first instruction of `block`.
    #[inline]
    pub fn first(&self, block: Block) -> Option<Value> {
        self.blocks[block].first.expand()
    }

    /// The last instruction of `block`.
    #[inline]
    pub fn last(&self, block: Block) -> Option<Value> {
        self.blocks[block].last.expand()
    }

    /// The last instruction of a finished block.
    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        self.last(block).expect("the block has a terminator")
    }

    /// Whether `block` ends in a terminator.
    pub fn is_terminated(&self, block: Block) -> bool {
        self.last(block).is_some_and(|last| self.opcode(last).is_terminator())
    }

    /// The instruction after `inst` in its block.
    #[inline]
    pub fn next(&self, inst: Value) -> Option<Value> {
        self.nodes[inst].next.expand()
    }

    /// The instruction before `inst` in its block.
    #[inline]
    pub fn prev(&self, inst: Value) -> Option<Value> {
        self.nodes[inst].prev.expand()
    }

    /// The instructions of `block`, first to last.
    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Value> + Clone {
        successors(self.first(block), |&inst| self.next(inst))
    }

    /// The instructions of `block`, last to first.
    #[inline]
    pub fn insts_backward(&self, block: Block) -> impl Iterator<Item = Value> + Clone {
        successors(self.last(block), |&inst| self.prev(inst))
    }

    /// Every instruction, block by block.
    pub fn all_insts(&self) -> impl Iterator<Item = Value> + Clone {
        self.blocks().flat_map(|block| self.insts(block))
    }

    /// Every instruction, in order of index, which is the quickest way through memory.
    #[inline]
    pub fn insts_unordered(&self) -> impl Iterator<Item = Value> {
        self.nodes.keys().filter(|&value| self.is_placed(value))
    }

    /// A walk of `block`, first to last.
    #[inline]
    pub fn cursor(&self, block: Block) -> Cursor {
        Cursor { upcoming: self.first(block), backward: false }
    }

    /// A walk of `block`, last to first.
    #[inline]
    pub fn cursor_backward(&self, block: Block) -> Cursor {
        Cursor { upcoming: self.last(block), backward: true }
    }

    /// Puts `inst`, which is in no block, at `place`.
    #[inline(always)]
    pub fn insert(&mut self, inst: Value, place: Place) {
        let (block, prev, next) = match place {
            Place::End(block) => (block, self.last(block), None),
            Place::Before(next) => (self.block_of(next), self.prev(next), Some(next)),
        };
        debug_assert!(self.nodes[inst].block.is_none());
        self.nodes[inst].block = block.into();
        self.link(block, prev, Some(inst));
        self.link(block, Some(inst), next);
        self.inst_count += 1;
    }

    /// Takes `inst` out of its block. For a terminator, see [`Function::remove_terminator`].
    #[inline]
    pub fn remove(&mut self, inst: Value) {
        let Node { prev, next, .. } = self.nodes[inst];
        self.link(self.block_of(inst), prev.expand(), next.expand());
        self.nodes[inst].block = None.into();
        self.inst_count -= 1;
    }

    /// Moves `inst` to `place`.
    #[inline]
    pub fn move_to(&mut self, inst: Value, place: Place) {
        self.remove(inst);
        self.insert(inst, place);
    }

    /// Makes `next` follow `prev` in `block`, where `None` is either end of it.
    #[inline]
    fn link(&mut self, block: Block, prev: Option<Value>, next: Option<Value>) {
        match prev {
            Some(prev) => self.nodes[prev].next = next.into(),
            None => self.blocks[block].first = next.into(),
        }
        match next {
            Some(next) => self.nodes[next].prev = prev.into(),
            None => self.blocks[block].last = prev.into(),
        }
    }

    /// Moves `first` and all after it to the end of `to`, which has no terminator, with its edges.
    pub(super) fn move_tail(&mut self, first: Value, to: Block) {
        let from = self.block_of(first);
        let last = self.last(from);
        self.link(from, self.prev(first), None);
        self.link(to, self.last(to), Some(first));
        self.link(to, last, None);
        let mut cursor = Cursor { upcoming: Some(first), backward: false };
        while let Some(inst) = cursor.next(self) {
            self.nodes[inst].block = to.into();
        }
        let succs = self.blocks[from].succs.take();
        self.blocks[to].succs = succs;
        for &edge in succs.of(&self.edge_lists) {
            self.edges[edge].from = to;
        }
    }
}
