//! Finished machine code: what any back end hands to the object writer.

use std::ops::Range;

use sinopia_ir::{Symbol, Value};

/// The bytes of one function, and what a linker and an unwinder need to know of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MachineCode {
    /// The function.
    pub symbol: Symbol,
    /// Its instructions.
    pub text: Vec<u8>,
    /// The alignment of `text`, in bytes.
    pub align: u32,
    /// The addresses in `text`, in order.
    pub relocations: Vec<Relocation>,
    /// Its constants and jump tables, which are read-only.
    pub pool: Vec<u8>,
    /// The alignment of `pool`, in bytes.
    pub pool_align: u32,
    /// The addresses in `pool`, in order.
    pub pool_relocations: Vec<Relocation>,
    /// Changes to the way of finding the caller's frame, each with the offset where it takes effect.
    pub unwind: Vec<(u32, UnwindRule)>,
    /// Another back end's listing of `text`, which may then hold data and is not disassembled.
    pub listing: Option<String>,
    /// What a debugger needs to know, if that was asked for.
    pub map: SourceMap,
}

/// Leads from a function's bytes back to its IR.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceMap {
    /// Ascending offsets, each with the instruction that the code from there on is for.
    pub origins: Vec<(u32, Value)>,
    /// The DWARF number of a register, and the offset from it where the frame starts.
    pub frame_base: Option<(u16, i32)>,
    /// Where the values that variables are bound to can be found, in order of value.
    pub values: Vec<Located>,
}

/// A place that holds a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Located {
    /// The value.
    pub value: Value,
    /// The place.
    pub shelter: Shelter,
    /// The offsets of the code in which it is there; `None` for all of them.
    pub range: Option<Range<u32>>,
}

/// Where a value is, in terms that a debugger understands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shelter {
    /// In the register with this DWARF number.
    Register(u16),
    /// In memory, this far into the frame.
    Frame(u32),
    /// It is the address this far into the frame.
    FrameAddress(u32),
    /// In memory, this far into the arguments on the stack.
    Argument(u32),
    /// It is the address this far into those arguments.
    ArgumentAddress(u32),
}

/// A field that the linker fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where the field starts.
    pub offset: u32,
    /// How it is computed.
    pub kind: RelocationKind,
    /// What it refers to.
    pub referent: Referent,
    /// Added to that address.
    pub addend: i64,
}

/// What a relocation refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Referent {
    /// A symbol of the module.
    Symbol(Symbol),
    /// A function of the C library that the module need not declare.
    Library(&'static str),
    /// The start of this function's text.
    Text,
    /// The start of this function's pool.
    Pool,
}

/// How a relocated field is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    /// The address, in 64 bits.
    Absolute,
    /// The distance from the field to the address, in 32 bits.
    Relative,
    /// The operand of a call, which may go through the procedure linkage table.
    Call,
    /// The operand of a call that reaches only nearby code; see [`crate::Target::with_short_calls`].
    ShortCall,
    /// The operand of a load of the address from the global offset table.
    Got,
    /// As `Got`, for the entry that holds a thread-local's distance from the thread pointer.
    ThreadOffset,
    /// On RISC-V, the upper part of the distance to the address. `Got` and `ThreadOffset` are upper
    /// parts there too.
    High,
    /// The rest of the distance that the relocation before it began, in a load or an addition.
    Low,
    /// As `Low`, in a store.
    LowStore,
}

/// A DWARF call-frame rule. Registers have their DWARF numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnwindRule {
    /// The canonical frame address is this register plus this offset.
    Cfa(u16, i32),
    /// The canonical frame address is the same register plus this offset.
    CfaOffset(i32),
    /// The caller's value of the register is at this offset from the canonical frame address.
    Saved(u16, i32),
    /// The register holds the caller's value.
    Restored(u16),
}
