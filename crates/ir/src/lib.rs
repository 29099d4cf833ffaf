//! Sinopia's intermediate representation: SSA with block parameters, in flat arenas.
//!
//! A [`Module`] holds symbols, and a [`Function`] for each one that has a body. Every instruction
//! is a [`Value`], as are parameters and constants. [`Opcode`] is the one table of operations, and
//! [`evaluate`] the one definition of what they compute. Make code with a [`Builder`].

mod attributes;
mod builder;
pub mod debug;
pub mod diagnostic;
mod entities;
mod evaluate;
mod float;
mod function;
mod hash;
mod module;
mod opcode;
mod position;
mod signature;
pub mod text;
mod types;
mod verify;

pub use attributes::{Access, Align, Attrs, Effects, Flags};
pub use builder::{Builder, Target};
pub use entities::{AliasTag, Block, Edge, File, Frame, Sig, Slot, Symbol, Value};
pub use evaluate::{Operation, UndefinedBehaviour, evaluate, evaluate_inline};
pub use function::{Call, Copies, Cursor, Expr, Function, Place, Relabelling, SlotData};
pub use hash::stable_hash;
pub use module::{
    AliasTagData, CONSTANT_QUERY, Data, Linkage, Module, Relocation, SymbolData, SymbolKind,
    SymbolTraits,
};
pub use opcode::{Class, Opcode, Resize, Shape};
pub use position::{FrameData, Position};
pub use signature::{Param, Passing, Signature};
pub use types::Type;
pub use verify::{VerifyError, verify_function, verify_module, verify_symbols};
