//! The machine IR: selected instructions over virtual registers, in SSA form.
//!
//! It says what each instruction reads, writes and destroys, and nothing of what it computes: that
//! is in a table of the target's, which [`Inst::op`] indexes. Three rules keep its users simple.
//!
//! - Condition flags never live from one instruction to the next. A compare and its user are one
//!   instruction, so anything may be put between any two.
//! - Instructions are three-address. Where the ISA overwrites an input, the operand is
//!   [`Role::Tied`], and the encoder copies it if the allocator could not share the register.
//! - A constant has no defining instruction. The allocator makes it wherever it is wanted.
//!
//! Blocks are numbered so that each comes after its dominators and after one of its predecessors.
//! Code is better when the blocks of a loop are adjacent.

use std::ops::Range;

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::cpu::Timing;
use crate::registers::{Class, Reg, RegSet};

/// A virtual register.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct VReg(u32);
entity_impl!(VReg, "r");

/// A run of elements in one of a function's pools.
#[derive(Clone, Copy, Default, Debug)]
pub struct Span {
    /// The first index.
    pub start: u32,
    /// One past the last index.
    pub end: u32,
}

impl Span {
    /// The span from `start` up to `end`.
    pub fn new(start: usize, end: usize) -> Span {
        Span { start: start as u32, end: end as u32 }
    }

    /// Appends `items` to `pool`, and says where they went.
    pub fn append<T>(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Span {
        let start = pool.len();
        pool.extend(items);
        Span::new(start, pool.len())
    }

    /// The indices.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The number of elements.
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    /// Whether there are no elements.
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// Where a virtual register's content comes from.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Origin {
    /// An instruction or a block parameter.
    Computed,
    /// [`VRegData::recipe`] makes it from nothing.
    Constant,
    /// As `Constant`, and the recipe is a load that a foldable operand can do itself.
    ConstantInMemory,
}

/// What is known of a virtual register.
#[derive(Clone, Copy, Debug)]
pub struct VRegData {
    /// The registers that can hold it.
    pub class: Class,
    /// The size of its spill slot, which is aligned to that or to 16.
    pub bytes: u8,
    /// Whether it is a constant.
    pub origin: Origin,
    /// For a constant, the target operation that makes it.
    pub recipe: u32,
}

impl VRegData {
    /// A computed value of one machine word.
    pub fn word(class: Class) -> VRegData {
        VRegData { class, bytes: 8, origin: Origin::Computed, recipe: 0 }
    }

    /// Whether it can be made again instead of being spilled.
    pub fn is_constant(self) -> bool {
        self.origin != Origin::Computed
    }
}

/// How an instruction touches an operand.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    /// Read before anything is written.
    Use,
    /// A `Use` whose register the first result should share, to save a copy.
    Tied,
    /// Read after results are first written. It shares no register with a result or a clobber,
    /// unless the same register is also `Tied`.
    Late,
    /// A result.
    Def,
    /// A result or temporary written before the inputs are read: it shares no register with them.
    Early,
}

/// One register operand.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// The virtual register.
    pub value: VReg,
    /// How it is touched.
    pub role: Role,
    /// The register, once allocated. [`Reg::NONE`] then means that it is read from memory.
    pub reg: Reg,
    /// Whether `reg` was demanded by the instruction.
    pub fixed: bool,
    /// Whether it may be read from memory. At most one operand of an instruction will be.
    pub foldable: bool,
}

impl Operand {
    /// An operand in any register of its class.
    pub fn new(value: VReg, role: Role) -> Operand {
        Operand { value, role, reg: Reg::NONE, fixed: false, foldable: false }
    }

    /// The same operand, demanded in `reg`.
    pub fn at(self, reg: Reg) -> Operand {
        Operand { reg, fixed: true, ..self }
    }

    /// Whether it is written.
    pub fn is_def(self) -> bool {
        matches!(self.role, Role::Def | Role::Early)
    }
}

bitflags::bitflags! {
    /// What an instruction does beyond its operands.
    #[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
    pub struct Effects: u8 {
        /// Reads memory.
        const LOAD = 1;
        /// Writes memory, or may trap.
        const STORE = 1 << 1;
        /// Calls a function.
        const CALL = 1 << 2;
        /// Addresses the function's own frame.
        const FRAME = 1 << 3;
        /// The scheduler moves nothing past it.
        const BARRIER = 1 << 4;
        /// May reuse the flags of the instruction before it, so the two stay together.
        const FUSES = 1 << 5;
    }
}

/// One machine instruction.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    /// An index into the target's table of operations, or [`Inst::JUMP`].
    pub op: u32,
    /// Its register operands.
    pub operands: Span,
    /// Registers that it destroys, besides its results.
    pub clobbers: RegSet,
    /// What else it does.
    pub effects: Effects,
    /// Its row in a CPU model.
    pub timing: Timing,
}

impl Inst {
    /// The operation of a terminator that only goes on to the block's successor, if there is one.
    pub const JUMP: u32 = u32::MAX;

    /// An instruction with no clobbers or effects.
    pub fn new(op: u32, operands: Span) -> Inst {
        Inst {
            op,
            operands,
            clobbers: RegSet::EMPTY,
            effects: Effects::empty(),
            timing: Timing::Alu,
        }
    }
}

/// A basic block.
#[derive(Clone, Copy, Default, Debug)]
pub struct Block {
    /// Its instructions, of which the last is the terminator.
    pub insts: Span,
    /// Its parameters, in [`Function::lists`].
    pub params: Span,
    /// The edges that leave it.
    pub edges: Span,
    /// How often it runs for each call of the function.
    pub frequency: f32,
}

/// A control-flow edge.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The block it leaves.
    pub from: u32,
    /// The block it enters.
    pub to: u32,
    /// The values for the parameters of `to`, in [`Function::lists`].
    pub args: Span,
    /// How often it is taken for each call of the function.
    pub frequency: f32,
}

/// A function of machine instructions. Block 0 is the entry, and no edge enters it.
#[derive(Clone, Default, Debug)]
pub struct Function {
    /// The virtual registers.
    pub values: PrimaryMap<VReg, VRegData>,
    /// The blocks.
    pub blocks: Vec<Block>,
    /// The edges, those of each block together.
    pub edges: Vec<Edge>,
    /// The instructions, in the order of the blocks.
    pub insts: Vec<Inst>,
    /// The pool of operands.
    pub operands: Vec<Operand>,
    /// The pool of block parameters and edge arguments.
    pub lists: Vec<VReg>,
    /// Whether a call may return again later, when values that seem dead must still be in their
    /// spill slots.
    pub returns_twice: bool,
    /// For each class, a value of the greatest size. The allocator sets it.
    pub(crate) widest: [VReg; 2],
}

impl Function {
    /// Empties the function and keeps its memory.
    pub fn clear(&mut self) {
        self.values.clear();
        self.blocks.clear();
        self.edges.clear();
        self.insts.clear();
        self.operands.clear();
        self.lists.clear();
        self.returns_twice = false;
    }

    /// The size of the largest value of `class`, once allocation has begun.
    pub fn widest_bytes(&self, class: Class) -> u8 {
        self.values.get(self.widest[class as usize]).map_or(0, |data| data.bytes)
    }

    /// The operands of instruction `inst`.
    pub fn operands_of(&self, inst: usize) -> &[Operand] {
        &self.operands[self.insts[inst].operands.range()]
    }

    /// The parameters of `block`.
    pub fn params(&self, block: usize) -> &[VReg] {
        &self.lists[self.blocks[block].params.range()]
    }

    /// The edges that leave `block`.
    pub fn edges_of(&self, block: usize) -> &[Edge] {
        &self.edges[self.blocks[block].edges.range()]
    }

    /// Whether `block` goes on to its one successor with no instruction to say so.
    pub fn ends_in_jump(&self, block: usize) -> bool {
        let Block { insts, edges, .. } = self.blocks[block];
        edges.len() == 1
            && insts.range().last().is_none_or(|last| self.insts[last].op == Inst::JUMP)
    }

    /// Each parameter of the edge's target, with its argument.
    pub fn bindings(&self, edge: &Edge) -> impl Iterator<Item = (VReg, VReg)> {
        let args = &self.lists[edge.args.range()];
        self.params(edge.to as usize).iter().copied().zip(args.iter().copied())
    }
}

/// Where a value is kept.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Place {
    /// A register.
    Reg(Reg),
    /// A spill slot.
    Slot(u32),
    /// Nowhere: this constant is made afresh. Only ever a source.
    Constant(VReg),
}

/// A copy, spill, reload or rematerialisation. At least one side is a register.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    /// The source.
    pub from: Place,
    /// The destination.
    pub to: Place,
    /// A value of the class and size that is moved.
    pub value: VReg,
}

/// One step of allocated code.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// An instruction of the function.
    Inst(u32),
    /// A move that the allocator added.
    Move(Move),
}

/// What register allocation adds to a [`Function`].
#[derive(Clone, Default, Debug)]
pub struct Allocation {
    /// The steps of every block. [`Inst::JUMP`] terminators are left out.
    pub steps: Vec<Step>,
    /// For each block, its steps.
    pub blocks: Vec<Span>,
    /// For each value that is ever in memory, its slot.
    pub slot_of: cranelift_entity::SecondaryMap<VReg, u32>,
    /// For each spill slot, its size.
    pub slot_bytes: Vec<u8>,
}

impl Allocation {
    /// The steps of `block`.
    pub fn steps_of(&self, block: usize) -> &[Step] {
        &self.steps[self.blocks[block].range()]
    }

    /// Where an allocated operand is.
    pub fn place(&self, func: &Function, operand: Operand) -> Place {
        if operand.reg.is_some() {
            Place::Reg(operand.reg)
        } else if func.values[operand.value].is_constant() {
            Place::Constant(operand.value)
        } else {
            Place::Slot(self.slot_of[operand.value])
        }
    }
}
