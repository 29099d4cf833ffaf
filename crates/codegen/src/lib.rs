//! The part of the back end that knows no instruction set.
//!
//! A [`Compiler`] takes one function through these stages, and asks a [`Target`] for the rest:
//! [`lower`] selects instructions into the machine IR ([`mir`]), [`regalloc`] gives them registers
//! ([`check`] verifies that), [`schedule`] reorders them for a [`cpu`], the blocks are laid out, the
//! [`frame`] is placed, and the bytes are gathered in a [`buffer`] that relaxes the branches.

pub mod buffer;
pub mod check;
mod code;
mod compiler;
pub mod cpu;
mod describe;
pub mod frame;
mod layout;
pub mod lower;
pub mod mir;
pub mod regalloc;
mod regions;
pub mod registers;
pub mod rooms;
pub mod schedule;
mod table;
mod target;
pub mod trace;
mod whereabouts;

pub use code::{
    Located, MachineCode, Referent, Relocation, RelocationKind, Shelter, SourceMap, UnwindRule,
};
pub use compiler::{Compiler, Error, Options, Report, Stage};
pub use target::{Emission, Source, Target, branch_plan};
