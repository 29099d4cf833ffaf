//! The analyses of one function, each computed at most once between changes.

use std::cell::OnceCell;

use sinopia_flow::{DepthFirst, Dominators, Frontiers, Loops};
use sinopia_ir::{Block, Function, Module};

use crate::frequencies::cold_blocks;
use crate::{Aliasing, Escapes, Frequencies, MemorySsa, Table};

/// A cache of analyses. Results borrow the cache and not the function, so a pass can hold them
/// while it edits; whoever edits must then invalidate what no longer holds.
#[derive(Debug, Default)]
pub struct Analyses {
    order: OnceCell<DepthFirst<Block>>,
    dominators: OnceCell<Dominators<Block>>,
    frontiers: OnceCell<Frontiers<Block>>,
    loops: OnceCell<Loops<Block>>,
    cold: OnceCell<Table<Block, bool>>,
    frequencies: OnceCell<Frequencies>,
    escapes: OnceCell<Escapes>,
    memory_ssa: OnceCell<MemorySsa>,
}

impl Analyses {
    /// Forgets what depends on instructions, and keeps what depends on blocks and edges.
    pub fn instructions_changed(&mut self) {
        self.escapes.take();
        self.memory_ssa.take();
    }

    /// Forgets everything.
    pub fn control_changed(&mut self) {
        *self = Self::default();
    }

    /// The reachable blocks, in reverse postorder.
    pub fn order(&self, func: &Function) -> &DepthFirst<Block> {
        self.order.get_or_init(|| DepthFirst::new(func))
    }

    /// The dominator tree.
    pub fn dominators(&self, func: &Function) -> &Dominators<Block> {
        self.dominators.get_or_init(|| Dominators::new(func, self.order(func)))
    }

    /// The dominance frontiers, [abridged](Frontiers::abridged).
    pub fn frontiers(&self, func: &Function) -> &Frontiers<Block> {
        self.frontiers
            .get_or_init(|| Frontiers::abridged(func, self.order(func), self.dominators(func)))
    }

    /// The natural loops.
    pub fn loops(&self, func: &Function) -> &Loops<Block> {
        self.loops.get_or_init(|| Loops::new(func, self.order(func), self.dominators(func)))
    }

    /// Whether the reachable blocks have a cycle. Far cheaper than [`Analyses::loops`].
    pub fn has_cycle(&self, func: &Function) -> bool {
        let order = self.order(func);
        let retreats = |&block: &Block| {
            func.succs(block).iter().any(|&edge| order.retreats(block, func.target(edge)))
        };
        order.reverse_postorder().iter().any(retreats)
    }

    /// How often each block and edge is expected to run.
    pub fn frequencies(&self, func: &Function) -> &Frequencies {
        self.frequencies.get_or_init(|| {
            Frequencies::new(func, self.order(func), self.loops(func), self.cold(func))
        })
    }

    /// For each block, whether every path from it makes a cold call or ends in `unreachable`.
    pub fn cold(&self, func: &Function) -> &Table<Block, bool> {
        self.cold.get_or_init(|| cold_blocks(func, self.order(func)))
    }

    /// Which accesses can overlap.
    pub fn aliasing<'a>(&'a self, func: &Function, module: &'a Module) -> Aliasing<'a> {
        Aliasing::new(
            module,
            self.escapes.get_or_init(|| Escapes::new(func, module, self.order(func))),
        )
    }

    /// The state of memory that each instruction sees.
    pub fn memory_ssa(&self, func: &Function) -> &MemorySsa {
        self.memory_ssa
            .get_or_init(|| MemorySsa::new(func, self.dominators(func), self.frontiers(func)))
    }
}
