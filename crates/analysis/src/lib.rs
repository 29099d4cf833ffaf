//! Analyses of Sinopia's IR. [`Analyses`] computes each on first use and keeps it while it holds.

mod alias;
mod available;
mod cache;
mod evolution;
mod frequencies;
mod induction;
mod known_bits;
mod liveness;
mod location;
mod memory_ssa;
pub mod numeric;
mod range;
mod table;
mod uses;

pub use alias::{Aliasing, Escapes, Overlap};
pub use available::{AvailableExpressions, Key};
pub use cache::Analyses;
pub use evolution::{Evolution, Extension};
pub use frequencies::Frequencies;
pub use induction::{ExitTest, Induction, LoopView};
pub use known_bits::KnownBits;
pub use liveness::Liveness;
pub use location::{Location, split_constant_offset};
pub use memory_ssa::{Clobber, Definition, MemorySsa, MemoryState};
pub use range::{Orders, Range};
pub use table::Table;
pub use uses::{Use, Uses, use_counts, users};
