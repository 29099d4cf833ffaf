//! MemorySSA: all of memory as one SSA variable.
//!
//! It is the sparse evaluation graph of the problem "which write came last", where the blocks that
//! write are the nodes with a transfer function. Each write makes a new state, each meet node joins
//! states, and each instruction that touches memory sees one state. Aliasing is not built in:
//! [`MemorySsa::clobber`] steps over unrelated writes on demand, under a budget.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, entity_impl};
use sinopia_flow::{Dominators, Frontiers, Source, SparseGraph};
use sinopia_ir::{Block, Effects, Function, Value};
use smallvec::SmallVec;

use crate::{Aliasing, Location, Table};

/// How many states one search for a clobber may visit.
const WALK_BUDGET: usize = 64;

/// A version of memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemoryState(u32);
entity_impl!(MemoryState, "memory");

/// What made a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// The caller.
    Entry,
    /// The meeting of the states that leave this block's predecessors.
    Meet(Block),
    /// An instruction, from the state before it.
    Write(Value, MemoryState),
}

/// The oldest state in which a location is known to hold what it holds now.
#[derive(Clone, Copy, Debug)]
pub struct Clobber {
    /// That state. What defines it may have written the location, unless the budget ran out.
    pub state: MemoryState,
    /// The location, as far as it is known there.
    pub location: Location,
}

/// The states of memory in the reachable part of a function.
#[derive(Clone, Debug)]
pub struct MemorySsa {
    definitions: PrimaryMap<MemoryState, Definition>,
    seen_by: Table<Value, PackedOption<MemoryState>>,
    /// The state on entering, and on leaving, each block.
    boundaries: Table<Block, [MemoryState; 2]>,
}

impl MemorySsa {
    /// Places the meets, then names the states in one walk.
    pub fn new(func: &Function, tree: &Dominators<Block>, frontiers: &Frontiers<Block>) -> Self {
        let writes = |block: &Block| {
            func.insts(*block).any(|inst| func.effects(inst).contains(Effects::WRITES))
        };
        let writers = tree.preorder().iter().copied().filter(writes).collect();
        let graph = SparseGraph::new(func.block_count(), tree, frontiers, writers);

        let mut definitions = PrimaryMap::with_capacity(func.inst_count() / 2);
        let entry: MemoryState = definitions.push(Definition::Entry);
        let mut seen_by = Table::new(func.value_count(), PackedOption::default());
        let mut boundaries = Table::new(func.block_count(), [entry; 2]);
        for &block in tree.preorder() {
            let entering = match graph.entering(block) {
                Source::Boundary => entry,
                Source::Meet(join) if join == block => definitions.push(Definition::Meet(block)),
                Source::Meet(join) => boundaries[join][0],
                Source::Transfer(writer) => boundaries[writer][1],
            };
            let mut state = entering;
            for inst in func.insts(block) {
                seen_by[inst] = state.into();
                if func.effects(inst).contains(Effects::WRITES) {
                    state = definitions.push(Definition::Write(inst, state));
                }
            }
            boundaries[block] = [entering, state];
        }
        Self { definitions, seen_by, boundaries }
    }

    /// Every state, with what made it, each after the states that dominate it.
    pub fn states(&self) -> impl ExactSizeIterator<Item = (MemoryState, Definition)> {
        self.definitions.iter().map(|(state, &definition)| (state, definition))
    }

    /// What made `state`.
    #[inline]
    pub fn definition(&self, state: MemoryState) -> Definition {
        self.definitions[state]
    }

    /// The state just before `inst`, unless `inst` is newer than the analysis.
    #[inline]
    pub fn before(&self, inst: Value) -> Option<MemoryState> {
        self.seen_by.get(inst)?.expand()
    }

    /// The state at the start of `block`.
    pub fn entering(&self, block: Block) -> MemoryState {
        self.boundaries[block][0]
    }

    /// The state at the end of `block`.
    pub fn leaving(&self, block: Block) -> MemoryState {
        self.boundaries[block][1]
    }

    /// Walks back from `state` over what does not write `location`. It passes a meet if nothing
    /// between there and the immediate dominator does. Writes that were removed do not count.
    pub fn clobber(
        &self,
        func: &Function,
        aliasing: &Aliasing<'_>,
        tree: &Dominators<Block>,
        state: MemoryState,
        location: Location,
    ) -> Clobber {
        let mut found = Clobber { state, location };
        if aliasing.is_constant(func, &location) {
            return Clobber { state: MemoryState(0), location };
        }
        let mut walk = Walk { memory: self, func, aliasing, tree, budget: WALK_BUDGET };
        loop {
            match self.definition(found.state) {
                Definition::Write(inst, before) if walk.passes(inst, &found.location) => {
                    found.state = before
                }
                Definition::Meet(join) => match walk.above(join, found.location) {
                    Some(above) => found = above,
                    None => return found,
                },
                _ => return found,
            }
        }
    }
}

struct Walk<'a> {
    memory: &'a MemorySsa,
    func: &'a Function,
    aliasing: &'a Aliasing<'a>,
    tree: &'a Dominators<Block>,
    budget: usize,
}

impl Walk<'_> {
    fn spend(&mut self, steps: usize) -> bool {
        self.budget = self.budget.saturating_sub(steps);
        self.budget > 0
    }

    fn passes(&mut self, write: Value, location: &Location) -> bool {
        self.spend(1)
            && !(self.func.is_placed(write) && self.aliasing.may_write(self.func, write, location))
    }

    /// The state that leaves the dominator of `join`, if no path from there writes `location`.
    fn above(&mut self, join: Block, mut location: Location) -> Option<Clobber> {
        let Self { memory, func, tree, .. } = *self;
        let goal = memory.leaving(tree.parent(join)?);
        let mut visited = SmallVec::<[MemoryState; 16]>::new();
        let mut pending = SmallVec::<[MemoryState; 16]>::from_elem(memory.entering(join), 1);
        while let Some(state) = pending.pop() {
            if state == goal || visited.contains(&state) {
                continue;
            }
            match memory.definition(state) {
                Definition::Write(inst, before) if self.passes(inst, &location) => {
                    pending.push(before)
                }
                Definition::Meet(block) if self.spend(func.pred_count(block) / 2 + 1) => {
                    let beyond = location.across(func, tree, block);
                    if beyond != location {
                        // What was cleared with more knowledge must be looked at again.
                        location = beyond;
                        visited.clear();
                    }
                    let reachable = func
                        .preds(block)
                        .map(|edge| func.source(edge))
                        .filter(|&from| tree.dominates(from, from));
                    pending.extend(reachable.map(|from| memory.leaving(from)));
                }
                _ => return None,
            }
            visited.push(state);
        }
        Some(Clobber { state: goal, location })
    }
}
