//! Where values are used. The IR keeps no use lists, so these are made on demand.

use sinopia_flow::Groups;
use sinopia_ir::{Block, Edge, Function, Value};

use crate::Table;

/// One place where a value is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// An operand of an instruction.
    Operand(Value, u32),
    /// An argument of an edge.
    Argument(Edge, u32),
}

impl Use {
    /// Calls `visit` with each use that `inst` makes, its edges' included, and the value used.
    #[inline(always)]
    pub fn for_each(func: &Function, inst: Value, mut visit: impl FnMut(Self, Value)) {
        for (index, &value) in func.args(inst).iter().enumerate() {
            visit(Self::Operand(inst, index as u32), value);
        }
        if func.opcode(inst).is_terminator() {
            for &edge in func.succs(func.block_of(inst)) {
                for (index, &value) in func.edge_args(edge).iter().enumerate() {
                    visit(Self::Argument(edge, index as u32), value);
                }
            }
        }
    }

    /// The block in which the value must be available. An argument is used at the edge's source.
    #[inline]
    pub fn block(self, func: &Function) -> Block {
        match self {
            Self::Operand(inst, _) => func.block_of(inst),
            Self::Argument(edge, _) => func.source(edge),
        }
    }

    /// Makes this a use of `value`.
    pub fn set(self, func: &mut Function, value: Value) {
        match self {
            Self::Operand(inst, index) => func.args_mut(inst)[index as usize] = value,
            Self::Argument(edge, index) => func.edge_args_mut(edge)[index as usize] = value,
        }
    }
}

/// How many uses each value has.
pub fn use_counts(func: &Function) -> Table<Value, u32> {
    let mut counts = Table::new(func.value_count(), 0);
    for inst in func.insts_unordered() {
        func.for_each_field(inst, |value, is_used| counts[value] += u32::from(is_used));
    }
    counts
}

/// [`use_counts`], for a pass that seldom needs them.
#[derive(Debug)]
pub struct Uses<'a> {
    func: &'a Function,
    counts: std::cell::OnceCell<Table<Value, u32>>,
}

impl<'a> Uses<'a> {
    /// Counts nothing yet.
    pub fn new(func: &'a Function) -> Self {
        Self { func, counts: Default::default() }
    }

    /// How many uses `value` has.
    pub fn of(&self, value: Value) -> u32 {
        self.counts.get_or_init(|| use_counts(self.func))[value]
    }
}

/// The uses in `blocks` of each value that `wanted` accepts, in order.
pub fn users(
    func: &Function,
    blocks: &[Block],
    wanted: impl Fn(Value) -> bool,
) -> Groups<Value, Use> {
    let mut pairs = Vec::with_capacity(func.inst_count());
    for &block in blocks {
        for inst in func.insts(block) {
            Use::for_each(func, inst, |place, used| {
                if wanted(used) {
                    pairs.push((used, place));
                }
            });
        }
    }
    Groups::new(func.value_count(), pairs.iter().copied())
}
