//! Why a run ended early.

use std::fmt;

/// What ended a run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    /// The program called `exit`.
    #[error("the program exited with status {0}")]
    Exit(i32),
    /// The program called `abort`.
    #[error("the program aborted")]
    Abort,
    /// The program has no meaning from here on.
    #[error("undefined behaviour: {0}")]
    Undefined(String),
    /// The program may go more than one way from here.
    #[error("{0} depends on uninitialised bits")]
    Arbitrary(&'static str),
    /// The limit on steps was reached.
    #[error("the program is still running after {0} steps")]
    StepLimit(u64),
    /// There is no room for more calls or data.
    #[error("the program has run out of {0}")]
    Exhausted(&'static str),
    /// A symbol is neither in the module nor in the C library.
    #[error("`{0}` is not defined, here or in the C library")]
    Missing(String),
    /// The interpreter cannot do this.
    #[error("the interpreter cannot {0}")]
    Unsupported(&'static str),
}

impl Cause {
    pub(crate) fn undefined(what: impl fmt::Display) -> Self {
        Self::Undefined(what.to_string())
    }
}

/// The early end of a run, and where that was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}{}", place.as_ref().map_or_else(String::new, |place| format!(", in {place}")))]
pub struct Stop {
    /// What happened.
    pub cause: Cause,
    /// The function that was running, with the file and line if they are known.
    pub place: Option<String>,
}
