//! One HTML page with every stage of a compilation. It needs no network.
//!
//! A [`History`] follows one function through one pipeline, and is then given what the back end
//! did. [`page`] sets the histories out as JSON, from which `page.js` draws only what is in sight.

mod diff;
mod graph;
mod history;
mod machine;
mod names;
mod page;
mod sources;

pub use history::History;
pub use machine::MAX_NODES;
pub use page::page;
use serde::Serialize;
use sinopia_ir::{Function, Position};

/// A file's index in its module, and a line of it.
type Line = (u32, u32);

fn line_of(func: &Function, position: Position) -> Option<Line> {
    position.is_known().then(|| (func.frames[position.frame].file.as_u32(), position.line))
}

/// A line of a listing: its text, the name of the value that it is for, and its source line.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
struct Row(String, Option<u32>, Option<Line>);

impl Row {
    fn plain(text: impl ToString) -> Self {
        Self(text.to_string(), None, None)
    }
}
