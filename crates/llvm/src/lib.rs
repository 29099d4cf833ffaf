//! LLVM's textual IR, in and out, without LLVM.
//!
//! [`read()`] takes what clang 19 to 22 print for C, and refuses by name whatever it would have to
//! drop the meaning of. [`write()`] hands a module to LLVM 19 or later with all that is known of
//! it: flags, alignments, attributes, alias tags and branch weights.

mod read;
mod write;

pub use read::{read, read_for_debugging, source_place};
pub use write::{Options, triple_name, write};
