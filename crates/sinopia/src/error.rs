//! What can go wrong.

use std::io;
use std::path::Path;

use crate::Diagnostics;

/// A reason why compiling failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Faults in a source text.
    #[error("{0}")]
    Source(Box<Diagnostics>),
    /// An input that cannot be used as it was asked to be.
    #[error("{0}")]
    Input(String),
    /// Options that are wrong, or do not go together.
    #[error("{0}")]
    Usage(String),
    /// A file that could not be read or written, or a program that could not be run.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was being done.
        action: String,
        /// What the system said.
        cause: io::Error,
    },
    /// Valid IR that the back end cannot compile.
    #[error("{0}")]
    Backend(String),
    /// The linker failed, with this output.
    #[error("linking failed:\n{0}")]
    Link(String),
    /// A call of a builder made no sense.
    #[error(transparent)]
    Build(#[from] sinopia_build::Misuse),
    /// Code could not be loaded into memory.
    #[error(transparent)]
    Load(#[from] sinopia_jit::LoadError),
    /// The interpreter stopped the program.
    #[error(transparent)]
    Interpreter(#[from] sinopia_interp::Stop),
    /// One of the compiler's checks on its own work failed.
    #[error("this is a bug in Sinopia: {0}")]
    Bug(String),
}

impl Error {
    /// Makes the error for a failure to `verb` the file at `path`.
    pub fn io(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action: format!("{verb} {}", path.display()), cause }
    }
}
