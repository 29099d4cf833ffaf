//! Cost models, and the search over orders of passes and their reverses.
//!
//! A [`Search`] has three strategies. [`Search::orders`] mutates a pipeline; [`Search::exhaustive`]
//! enumerates every program that passes can reach; and [`Search::fibo`] first makes a function worse
//! with reverse passes. Each starts from the ordinary pipeline's result, and replaces that only by
//! something that scores better and has been checked. `docs/search.md` has the methods.

mod budget;
mod effects;
mod exhaustive;
mod fibo;
mod hash;
mod llvm;
mod orders;
mod outcome;
mod polish;
mod score;
mod search;
mod space;
mod subject;
mod transplant;

pub use budget::{Budget, Progress};
pub use effects::{Enabling, enablings};
pub use fibo::{Fibo, Forward, Frontier};
pub use hash::structural_hash;
pub use orders::Judge;
pub use outcome::{Error, FunctionOutcome, Outcome, Waypoint};
pub use score::{Objective, Score};
pub use search::Search;
pub use sinopia_codegen::cpu::CpuModel;
pub use transplant::extract;
