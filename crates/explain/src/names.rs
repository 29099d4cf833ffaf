//! Names for values and blocks that last through a whole pipeline, though their indices do not.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use sinopia_flow::DepthFirst;
use sinopia_ir::{Block, Function, Opcode, Type, Value};

/// What is the same about a value before and after its function is copied.
type Likeness = (Opcode, Type, u32, u32);

#[derive(Default)]
pub(crate) struct Names {
    /// Every instruction has one. Those that define no value are not shown.
    pub(crate) values: SecondaryMap<Value, Option<u32>>,
    pub(crate) blocks: SecondaryMap<Block, Option<u32>>,
    /// The names that were last in use, in reverse postorder.
    value_order: Vec<(Likeness, u32)>,
    block_order: Vec<u32>,
    /// How many blocks, values and other instructions have had a name.
    counts: [u32; 3],
}

/// The first name of an instruction without a value, so that the values' own stay short.
const UNSHOWN: u32 = 1 << 24;

fn values(func: &Function, block: Block) -> impl Iterator<Item = Value> {
    let with_results = |inst| [inst].into_iter().chain(func.results(inst).skip(1));
    func.params(block).iter().copied().chain(func.insts(block).flat_map(with_results))
}

fn likeness(func: &Function, value: Value) -> Likeness {
    let position = func.position(value);
    (func.opcode(value), func.ty(value), position.line, position.column)
}

impl Names {
    /// Names what is new in `func`, whose other indices are as they were.
    pub(crate) fn update(&mut self, func: &Function, order: &DepthFirst<Block>) {
        let mut fresh = |kind: usize| {
            self.counts[kind] += 1;
            self.counts[kind] - 1
        };
        self.value_order.clear();
        self.block_order.clear();
        for &block in order.reverse_postorder() {
            self.block_order.push(*self.blocks[block].get_or_insert_with(|| fresh(0)));
            for value in values(func, block) {
                let new =
                    || if func.ty(value) == Type::VOID { UNSHOWN + fresh(2) } else { fresh(1) };
                self.value_order
                    .push((likeness(func, value), *self.values[value].get_or_insert_with(new)));
            }
        }
    }

    /// Finds the names again in `func`, which may have been numbered afresh: like values keep their
    /// order. Returns whether its instructions are still all alike.
    pub(crate) fn recover(&mut self, func: &Function, order: &DepthFirst<Block>) -> bool {
        let mut waiting = FxHashMap::<_, Vec<_>>::default();
        for &(likeness, name) in self.value_order.iter().rev() {
            waiting.entry(likeness).or_default().push(name);
        }
        self.values.clear();
        self.blocks.clear();
        let (blocks, mut before) = (order.reverse_postorder(), self.value_order.iter());
        blocks
            .iter()
            .zip(&self.block_order)
            .for_each(|(&block, &name)| self.blocks[block] = Some(name));
        let mut is_same = true;
        for value in blocks.iter().flat_map(|&block| values(func, block)) {
            self.values[value] = waiting.get_mut(&likeness(func, value)).and_then(Vec::pop);
            is_same &=
                before.next().map(|old| old.1) == Some(self.values[value].unwrap_or(u32::MAX));
        }
        is_same && before.next().is_none()
    }
}
