//! The pass manager and the passes.
//!
//! A [`Pipeline`] lists passes from [`PASSES`], and any list is valid. [`optimize`] runs it on a
//! module. Each pass is one file of `passes/`, and `edit/` holds the changes that several make.
//! [`REVERSE_PASSES`] undo some of them, for the search.

mod call_graph;
mod edit;
mod levels;
mod libc;
mod machine;
mod manager;
mod pass;
mod passes;
mod pipeline;
mod profile;
mod report;
mod reverse;
mod rules;
mod size;
mod usage;

pub use levels::Level;
pub use manager::{FunctionRun, Observer, Options, PassFault, optimize, optimize_observed};
pub use pass::{Action, Context, Goal, Outcome, Pass};
pub use passes::PASSES;
pub use pipeline::{Pipeline, PipelineError, Step};
pub use profile::{Profile, ProfileError, instrument};
pub use report::Report;
pub use reverse::REVERSE_PASSES;
pub use rules::Rules;
pub use usage::{Usage, Usages};
