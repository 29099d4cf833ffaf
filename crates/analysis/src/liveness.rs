//! Sparse liveness of SSA values: a walk back from each use to the definition.

use cranelift_entity::EntityRef;
use sinopia_flow::Groups;
use sinopia_ir::{Block, Function, Value};

use crate::{Table, users};

/// How many blocks the values may be live in: so many for each, and so many besides. In a deep nest of
/// loops, every counter is live in all the inner ones.
const BUDGET: (usize, usize) = (4, 1 << 22);

/// The values that are live at the start of each block. An edge's argument is used at the end of the
/// edge's source, and a block's own parameters do not count as live there.
#[derive(Clone, Debug)]
pub struct Liveness {
    entering: Groups<Block, Value>,
    /// How many of the first values the budget has sufficed for.
    followed: usize,
}

impl Liveness {
    /// Follows the values that `wanted` accepts, in time proportional to their live ranges.
    pub fn new(func: &Function, wanted: impl Fn(Value) -> bool) -> Self {
        let blocks: Vec<_> = func.blocks().collect();
        let uses = users(func, &blocks, |value| !func.opcode(value).is_floating() && wanted(value));
        let mut last_marked = Table::new(func.block_count(), None);
        let (mut pairs, mut pending) = (Vec::new(), Vec::new());
        let (mut followed, budget) = (0, BUDGET.0 * func.value_count() + BUDGET.1);
        while followed < func.value_count() && pairs.len() < budget {
            let value = Value::new(followed);
            followed += 1;
            pending.extend(uses[value].iter().map(|place| place.block(func)));
            while let Some(block) = pending.pop() {
                if func.defining_block(value) != Some(block)
                    && last_marked[block].replace(value) != Some(value)
                {
                    pairs.push((block, value));
                    pending.extend(func.preds(block).map(|edge| func.source(edge)));
                }
            }
        }
        Self { entering: Groups::new(func.block_count(), pairs.iter().copied()), followed }
    }

    /// Whether the budget ran out before `value`, which then seems to be live nowhere.
    pub fn has_skipped(&self, value: Value) -> bool {
        value.index() >= self.followed
    }

    /// Whether `value` is live at the start of `block`.
    pub fn enters(&self, value: Value, block: Block) -> bool {
        self.entering[block].binary_search(&value).is_ok()
    }
}
