//! Program generators, and the checks that `cargo fuzz` and the seeded tests run on their output.
//!
//! A check takes bytes, which stand for the generator's choices. Any bytes make a valid program.

mod allocation;
mod behaviour;
mod choices;
mod codegen;
mod counters;
mod emulated;
mod native;
mod parsers;
mod passes;
mod program;
mod soundness;
mod subject;
mod toy;

pub use allocation::check_allocation;
pub use behaviour::{Behaviour, Run};
pub use choices::{Choices, seeded_bytes};
pub use codegen::{check_codegen, check_pressure};
pub use emulated::check_riscv;
pub use parsers::{
    check_ir_parser, check_llvm_parser, check_pipeline_parser, check_profile_parser,
    check_toy_parser,
};
pub use passes::{check_passes, random_pipeline};
pub use program::{ENTRY, Features, random_module};
pub use soundness::check_soundness;
pub use subject::Subject;
pub use toy::{check_toy, random_toy};

/// Whether a check had something to compare. A finding is an `Err` with its description.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checked {
    /// The two sides agree.
    Agreed,
    /// The program has no one meaning, so it shows nothing.
    Discarded,
}

/// Panics with the finding of a check, which is how a fuzzer learns of it.
pub fn expect(result: Result<Checked, String>) {
    if let Err(finding) = result {
        panic!("{finding}");
    }
}
