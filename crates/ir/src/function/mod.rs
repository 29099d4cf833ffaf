//! The body of a function.
//!
//! Everything is in a few flat arrays, so a clone is a few `memcpy`s. One array of 32-byte nodes
//! holds all values. Instructions are linked into their blocks through their nodes, and the edges
//! into a block are linked through the edges, so predecessors are always current. Constants are
//! interned and belong to no block: equal constants are the same [`Value`].
//!
//! There are no use lists. [`Function::replace`] leaves a forwarding note in the old value, and
//! one sweep at the end of a pass rewrites whatever operands the pass did not. Removed things keep
//! their indices, so side tables stay valid while a pass runs.

mod bindings;
mod constants;
mod control;
mod copy;
mod forwards;
mod layout;
mod list;
mod relabel;
mod values;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use hashbrown::HashTable;

pub use self::copy::Copies;
pub use self::layout::{Cursor, Place};
use self::list::List;
pub use self::relabel::Relabelling;
pub use self::values::{Call, Expr};
use crate::debug::Binding;
use crate::{
    Align, Block, Edge, Flags, Frame, FrameData, Opcode, Position, Sig, Slot, Symbol, Type, Value,
};

/// A control-flow graph of instructions in SSA form.
#[derive(Clone, Debug)]
pub struct Function {
    /// The symbol that this is the body of.
    pub symbol: Symbol,
    /// That symbol's signature. The entry block has its parameters, and no predecessor.
    pub signature: Sig,
    /// The stack slots. One whose address no instruction uses needs no room.
    pub slots: PrimaryMap<Slot, SlotData>,
    /// The source functions that positions refer to.
    pub frames: PrimaryMap<Frame, FrameData>,
    /// Where the variables of the source are, for a debugger.
    pub bindings: Vec<Binding>,
    /// The values that have had a twin since there were bindings. Where the twin is in force, one
    /// would be from some earlier time, so no variable can be read from it.
    duplicated: EntitySet<Value>,
    nodes: PrimaryMap<Value, Node>,
    /// Empty for as long as no position is known.
    positions: SecondaryMap<Value, Position>,
    blocks: PrimaryMap<Block, BlockData>,
    edges: PrimaryMap<Edge, EdgeData>,
    /// The operands of the instructions whose number of operands varies.
    operand_lists: Vec<Value>,
    param_lists: Vec<Value>,
    argument_lists: Vec<Value>,
    edge_lists: Vec<Edge>,
    constants: HashTable<Value>,
    /// Every call that was ever made, with those that were removed.
    calls: Vec<Value>,
    inst_count: usize,
    has_forwards: bool,
}

/// A piece of the stack frame, of a size known at compile time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlotData {
    /// The size in bytes.
    pub size: u64,
    /// The alignment.
    pub align: Align,
    /// The source variable that it holds.
    pub name: Option<std::sync::Arc<str>>,
}

#[derive(Clone, Copy, Debug)]
struct Node {
    opcode: Opcode,
    flags: Flags,
    ty: Type,
    /// The operands, with the reserved value after the last. An instruction with a list has its
    /// start and length here, and a call then its attributes and number of results. A constant
    /// has its low 96 bits; a further result has its call, and a forward its replacement.
    args: [Value; 3],
    /// An access, a signature, a symbol, a slot, a parameter's place, or a constant's high bits.
    extra: u32,
    block: PackedOption<Block>,
    prev: PackedOption<Value>,
    next: PackedOption<Value>,
}

const _: () = assert!(size_of::<Node>() == 32);

#[derive(Clone, Copy, Debug, Default)]
struct BlockData {
    first: PackedOption<Value>,
    last: PackedOption<Value>,
    params: List,
    succs: List,
    first_pred: PackedOption<Edge>,
    last_pred: PackedOption<Edge>,
    pred_count: u32,
    removed: bool,
}

#[derive(Clone, Copy, Debug)]
struct EdgeData {
    from: Block,
    to: Block,
    args: List,
    weight: u32,
    prev_pred: PackedOption<Edge>,
    next_pred: PackedOption<Edge>,
}

impl Function {
    pub(crate) fn new(symbol: Symbol, signature: Sig, params: impl Iterator<Item = Type>) -> Self {
        let mut func = Self {
            symbol,
            signature,
            slots: PrimaryMap::new(),
            frames: PrimaryMap::new(),
            bindings: Vec::new(),
            duplicated: EntitySet::new(),
            nodes: PrimaryMap::new(),
            positions: SecondaryMap::with_default(Position::unknown()),
            blocks: PrimaryMap::new(),
            edges: PrimaryMap::new(),
            operand_lists: Vec::new(),
            param_lists: Vec::new(),
            argument_lists: Vec::new(),
            edge_lists: Vec::new(),
            constants: HashTable::new(),
            calls: Vec::new(),
            inst_count: 0,
            has_forwards: false,
        };
        let entry = func.add_block();
        for ty in params {
            func.add_param(entry, ty);
        }
        func
    }

    /// Makes room for this many more values and blocks.
    pub fn reserve(&mut self, values: usize, blocks: usize) {
        self.nodes.reserve_exact(values);

        self.blocks.reserve_exact(blocks);
        self.edges.reserve_exact(blocks + blocks / 2);
        self.edge_lists.reserve(2 * blocks);
        self.argument_lists.reserve(blocks);
        self.operand_lists.reserve(values / 4);
        self.calls.reserve(values / 16);
        self.reserve_constants(values / 6);
    }

    /// The size of a table indexed by value. Removed values count.
    #[inline]
    pub fn value_count(&self) -> usize {
        self.nodes.len()
    }

    /// The size of a table indexed by block. Removed blocks count.
    #[inline]
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// The size of a table indexed by edge. Removed edges count.
    #[inline]
    pub fn edge_count(&self) -> usize {
        self.edges.len()
    }

    /// The number of instructions that are in blocks.
    #[inline]
    pub fn inst_count(&self) -> usize {
        self.inst_count
    }
}
