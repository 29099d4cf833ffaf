//! The IR as text, in files that end in `.sir`. `docs/ir.md` has the grammar.
//!
//! A [`crate::Module`] prints through `Display`, and [`parse`] reads it back. Values and blocks are
//! numbered afresh in reverse postorder, so equal code prints alike whatever its history.

mod body;
mod lexer;
mod parse;
mod print;

use crate::Linkage;
pub use parse::parse;
pub use print::FunctionText;

/// The number after `sinopia` on a file's first line.
const VERSION: u32 = 1;
/// The target of a file that names none.
const DEFAULT_TARGET: &str = "x86_64-unknown-linux-gnu";

/// Whether `byte` can stand in a name without quotes.
fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.')
}

/// The word for each flag or attribute in `set`, which is its name in lower case.
fn words<F: bitflags::Flags>(set: F) -> impl Iterator<Item = String> {
    set.iter_names().map(|(name, _)| name.to_ascii_lowercase())
}

/// The flag or attribute that is written `word`.
fn from_word<F: bitflags::Flags + Copy>(word: &str) -> Option<F> {
    F::FLAGS.iter().find(|flag| flag.name().eq_ignore_ascii_case(word)).map(|flag| *flag.value())
}

/// The word for each linkage but the internal one, which has none.
const LINKAGES: [(Linkage, &str); 3] =
    [(Linkage::External, "pub"), (Linkage::Weak, "weak"), (Linkage::Common, "common")];
