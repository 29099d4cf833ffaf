//! What an instruction set must supply.

use sinopia_ir::{Opcode, Signature, Type, Value};

use crate::Error;
use crate::buffer::{BranchEncoding, CodeBuffer, Label};
use crate::cpu::CpuModel;
use crate::frame::Frame;
use crate::lower::Lower;
use crate::mir::{Allocation, Function, VReg};
use crate::registers::{Reg, RegisterFile};

/// The second operand of an operation that the shared lowering asks for.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    /// A register.
    Reg(VReg),
    /// Any constant.
    Imm(i64),
}

/// An instruction set, with its calling convention and one processor.
///
/// An integer narrower than its register is in the low bits. The rest are arbitrary, unless the
/// target knows better from the instruction that made them.
pub trait Target: BranchEncoding + Copy + Send + Sync + 'static {
    /// A selected operation, without its register operands.
    type Op: Copy + Send;
    /// An address that loads and stores can take, less a constant offset.
    type Address: Copy;

    /// The alignment of the stack pointer at a call, in bytes.
    const STACK_ALIGN: u32;
    /// The alignment of a function, in bytes.
    const FUNCTION_ALIGN: u32;
    /// Prologues are not repeated if they would save more registers than this in all.
    const MAX_SAVES: usize = 24;
    /// Whether the save area of a variadic function adjoins the incoming arguments, above the frame.
    const SAVE_AREA_ADJOINS: bool = false;

    /// The names of the processors. The first is the baseline.
    fn cpu_names() -> impl Iterator<Item = &'static str>;
    /// The target for the processor called `name`.
    fn named(name: &str) -> Option<Self>;
    /// The extensions of the base instruction set that code may use.
    fn extensions(&self) -> Vec<&'static str>;
    /// The same target with shorter calls within a module, and the most bytes of code that it may have.
    fn with_short_calls(&self) -> Option<(Self, u64)> {
        None
    }
    /// The processor.
    fn cpu(&self) -> &CpuModel;
    /// The registers of a function that does, or does not, need a frame pointer.
    fn registers(&self, frame_pointer: bool) -> RegisterFile;
    /// Whether a register can hold two vectors, which selection then [pairs](Lower::twin).
    fn pairs_vectors(&self) -> bool {
        false
    }

    /// Whether values of this type can be compiled.
    fn supports(&self, ty: Type) -> bool;

    /// Defines the parameters of the function.
    fn entry(cx: &mut Lower<Self>);
    /// Makes a constant register for a floating value.
    fn constant(cx: &mut Lower<Self>, value: Value) -> VReg;
    /// Selects an instruction that is no terminator. Returns its result, unless it has none or the
    /// target wrote to [`Lower::reg`] itself.
    fn select(cx: &mut Lower<Self>, inst: Value) -> Result<Option<VReg>, Error>;
    /// Ends a block: take the first edge if `condition` is true, else the second.
    fn branch(cx: &mut Lower<Self>, condition: Value);
    /// Ends a block by returning `results`.
    fn ret(cx: &mut Lower<Self>, results: &[Value]) -> Result<(), Error>;
    /// Whether a call with this signature passes everything in registers.
    fn passes_in_registers(signature: &Signature) -> bool;

    /// Ends a block by undoing the prologue and jumping to the callee of such a `call`.
    fn tail_call(cx: &mut Lower<Self>, call: Value) -> Result<(), Error>;

    /// Ends a block that control must not leave.
    fn trap(cx: &mut Lower<Self>);

    /// `value` extended to 64 bits.
    fn extend(cx: &mut Lower<Self>, value: Value, signed: bool) -> VReg;
    /// A 64-bit addition, subtraction, multiplication of any kind, `and` or shift.
    fn arithmetic(cx: &mut Lower<Self>, opcode: Opcode, a: VReg, b: Source) -> VReg;
    /// Ends a block: take the first edge if the 64-bit comparison holds, else the second.
    fn compare_and_branch(cx: &mut Lower<Self>, opcode: Opcode, a: VReg, b: i64);
    /// Ends a block: take the first edge if bit `index` of `mask` is set, else the second.
    fn test_bit_and_branch(cx: &mut Lower<Self>, mask: i64, index: VReg);

    /// Entry `index` of the table of signed 32-bit numbers at this offset in the pool.
    fn table_entry(cx: &mut Lower<Self>, index: VReg, table: u32) -> VReg;

    /// Ends a block by going to entry `index` of the table at this offset in the pool. An entry is
    /// the distance from the table to its block, in 32 bits.
    fn jump_table(cx: &mut Lower<Self>, index: VReg, table: u32);
    /// `pointer` as an address to which small offsets can be added.
    fn address(cx: &mut Lower<Self>, pointer: Value) -> Self::Address;
    /// Loads a power of two of bytes, up to [`Target::widest_access`].
    fn load_chunk(cx: &mut Lower<Self>, from: Self::Address, offset: u32, bytes: u32) -> VReg;
    /// Stores what [`Target::load_chunk`] gave, or a pattern of 64 bits, repeated or cut to fit.
    fn store_chunk(cx: &mut Lower<Self>, to: Self::Address, offset: u32, bytes: u32, data: Source);
    /// The widest fast access to memory of this alignment, and whether it may be misaligned.
    fn widest_access(&self, align: u64) -> (u32, bool);

    /// Encodes the prologue, with its unwind rules.
    fn prologue(cx: &mut Emission<Self>);
    /// States the unwind rules for [`Emission::framed`], where the code before has the others.
    fn restate_unwind(cx: &mut Emission<Self>);
    /// Encodes the steps of [`Emission::block`], each after a [`CodeBuffer::start_step`]. A return
    /// undoes the prologue, if there was one.
    fn encode_block(cx: &mut Emission<Self>);

    /// What the assembler calls `reg`, and its DWARF number.
    fn describe(reg: Reg) -> (String, u16);
    /// The DWARF number of a register, and the offset from it that those of the frame count from.
    fn frame_base(cx: &mut Emission<Self>) -> (u16, i32);
}

/// An allocated function that is being encoded.
pub struct Emission<'a, T: Target> {
    /// The target.
    pub target: &'a T,
    /// The instructions.
    pub func: &'a Function,
    /// The operations that they and the constants name.
    pub ops: &'a [T::Op],
    /// The steps of each block.
    pub allocation: &'a Allocation,
    /// The stack frame.
    pub frame: &'a Frame,
    /// The bytes so far.
    pub code: &'a mut CodeBuffer,
    /// The current block.
    pub block: usize,
    /// The block that is laid out after it.
    pub next: Option<Label>,
    /// Whether the prologue has run.
    pub framed: bool,
    /// An epilogue that later returns may jump to.
    pub epilogue: Option<Label>,
}

/// How to leave `block` by a conditional branch, when `next` is laid out after it: whether to invert
/// the condition, where the branch then goes, and where a jump after it goes if one is needed.
pub fn branch_plan(
    func: &Function,
    block: usize,
    next: Option<Label>,
) -> (bool, Label, Option<Label>) {
    let edges = func.edges_of(block);
    let is_next = |index: usize| next == Some(Label(edges[index].to));
    let inverted = !is_next(1) && (is_next(0) || edges[1].frequency > edges[0].frequency);
    let (taken, other) = (usize::from(inverted), usize::from(!inverted));
    (inverted, Label(edges[taken].to), (!is_next(other)).then_some(Label(edges[other].to)))
}
