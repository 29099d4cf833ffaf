//! LLVM's textual IR.
//!
//! [`write()`] hands a module to LLVM 19 or later with all that is known of it: flags, alignments,
//! attributes, alias tags and branch weights. That is how LLVM is given the same work to compare.

mod write;

pub use write::{Options, write};
