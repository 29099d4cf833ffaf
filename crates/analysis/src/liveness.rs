//! Sparse liveness of SSA values: a walk back from each use to the definition.

use cranelift_entity::EntityRef;
use sinopia_flow::Groups;
use sinopia_ir::{Block, Function, Value};

use crate::{Table, users};

/// The values that are live at the start of each block. An edge's argument is used at the end of the
/// edge's source, and a block's own parameters do not count as live there.
#[derive(Clone, Debug)]
pub struct Liveness(Groups<Block, Value>);

impl Liveness {
    /// Follows the values that `wanted` accepts, in time proportional to their live ranges.
    pub fn new(func: &Function, wanted: impl Fn(Value) -> bool) -> Self {
        let blocks: Vec<_> = func.blocks().collect();
        let uses = users(func, &blocks, |value| !func.opcode(value).is_floating() && wanted(value));
        let mut last_marked = Table::new(func.block_count(), None);
        let (mut pairs, mut pending) = (Vec::new(), Vec::new());
        for value in (0..func.value_count()).map(Value::new) {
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
        Self(Groups::new(func.block_count(), pairs.iter().copied()))
    }

    /// Whether `value` is live at the start of `block`.
    pub fn enters(&self, value: Value, block: Block) -> bool {
        self.0[block].binary_search(&value).is_ok()
    }
}
