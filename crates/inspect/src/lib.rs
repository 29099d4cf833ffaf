//! Dataflow facts and diagnostics, in terms of source lines and variables.
//!
//! Both [`analyze`] and [`check`] take a module as a front end made it, before any pass, with its
//! variables in named slots. `model` reads each function back as variables and statements, and
//! `across` holds the analyses that follow calls.

mod across;
mod analyze;
mod check;
mod model;

pub use analyze::{Analysis, FunctionReport, LineFacts, Report, Request, analyze};
pub use check::{Finding, Findings, Place, Rule, check};
pub use model::Sources;
pub use sinopia_flow::Solver;

/// What to give clang when it reads C for [`analyze`] and [`check`].
pub const CLANG_FLAGS: &[&str] = &[
    "-w",
    // With a directory of its own, clang would shorten the paths that it was given.
    "-fdebug-compilation-dir=.",
    // These checks show the length of an array inside a struct, and a division that clang folds.
    "-fsanitize=array-bounds,integer-divide-by-zero",
    "-fsanitize-minimal-runtime",
    "-fno-sanitize-recover=all",
];

/// The functions that taint comes from, and those that it must not reach.
#[derive(Clone, Debug, Default)]
pub struct Taint {
    /// Each taints its result, and the memory that its arguments point to.
    pub sources: Vec<String>,
    /// None may be given a tainted value, or a pointer to one.
    pub sinks: Vec<String>,
    /// The result of each is clean, whatever it is given.
    pub sanitizers: Vec<String>,
}

/// Why there is no report.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The request makes no sense for any program.
    #[error("{0}")]
    Request(String),
    /// It cannot be met for this program.
    #[error("{0}")]
    Program(String),
}
