//! Where in the source an instruction came from.

use crate::debug::SourceFunction;
use crate::{File, Frame, Symbol};

/// A place in the source, in the context of the calls that it was inlined through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    /// From 1; zero if the position is unknown, and then the other fields mean nothing.
    pub line: u32,
    /// From 1, in characters; zero if unknown.
    pub column: u32,
    /// An entry of [`crate::Function::frames`].
    pub frame: Frame,
}

impl Position {
    /// The position of an instruction that no source line accounts for.
    pub fn unknown() -> Self {
        Self { line: 0, column: 0, frame: Frame::from_u32(0) }
    }

    /// Whether the position names a line.
    pub fn is_known(self) -> bool {
        self.line != 0
    }
}

/// One source function in a chain of inlined calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameData {
    /// The file that the lines are in.
    pub file: File,
    /// The function that the lines are in.
    pub function: Symbol,
    /// What a debugger is told of that function.
    pub source: Option<SourceFunction>,
    /// The call that was inlined, in an earlier frame; unknown for the function's own code.
    pub called_at: Position,
}
