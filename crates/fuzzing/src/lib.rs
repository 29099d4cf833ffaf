//! Program generators, and the checks that `cargo fuzz` and the seeded tests run on their output.
//!
//! A check takes bytes, which stand for the generator's choices. Any bytes make a valid program.

mod behaviour;
mod choices;
mod passes;
mod program;
mod subject;

pub use behaviour::{Behaviour, Run};
pub use choices::{Choices, seeded_bytes};
pub use passes::{check_passes, random_pipeline};
pub use program::{ENTRY, Features, random_module};
pub use subject::Subject;

/// Whether a check had something to compare. A finding is an `Err` with its description.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checked {
    /// The two sides agree.
    Agreed,
    /// The program has no one meaning, so it shows nothing.
    Discarded,
}
