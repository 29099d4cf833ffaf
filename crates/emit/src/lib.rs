//! Writes a module's machine code and data as a position-independent ELF object, or as assembly.
//!
//! The code may come from any back end: all that is needed is a [`MachineCode`] for each function.

mod dwarf;
mod elf;
mod listing;
mod machine;
mod sections;
mod unwind;

pub use elf::{write_object, write_object_for_debugging};
pub use listing::{Assembly, Listing, assembly, with_addend};
#[doc(no_inline)]
pub use sinopia_codegen::MachineCode;

/// Why an object could not be written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The architecture has no object format here.
    #[error("objects cannot be written for `{0}`")]
    Architecture(target_lexicon::Architecture),
    /// A symbol cannot be put in an object.
    #[error("`{name}` {why}")]
    Symbol {
        /// Its name.
        name: String,
        /// What is wrong with it.
        why: &'static str,
    },
    /// The ELF writer refused.
    #[error(transparent)]
    Object(#[from] object::write::Error),
    /// The writer of unwind tables and debug information refused.
    #[error(transparent)]
    Dwarf(#[from] gimli::write::Error),
}
