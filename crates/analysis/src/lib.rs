//! Analyses of Sinopia's IR. [`Analyses`] computes each on first use and keeps it while it holds.

mod alias;
mod cache;
mod frequencies;
mod known_bits;
mod location;
mod memory_ssa;
mod table;
mod uses;

pub use alias::{Aliasing, Escapes, Overlap};
pub use cache::Analyses;
pub use frequencies::Frequencies;
pub use known_bits::KnownBits;
pub use location::{Location, split_constant_offset};
pub use memory_ssa::{Clobber, Definition, MemorySsa, MemoryState};
pub use table::Table;
pub use uses::{Use, use_counts, users};
