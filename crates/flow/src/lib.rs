//! Dataflow analysis, dominators and loops over any graph.
//!
//! Implement [`Graph`] for a graph whose nodes are small indices. [`DepthFirst`], [`Dominators`],
//! [`Frontiers`] and [`Loops`] then describe its shape, and [`solve`] or a [`SparseGraph`] finds
//! the least fixed point of any monotone [`Problem`] on it. Nothing here recurses.

mod bit_set;
mod dominators;
mod frontiers;
mod gen_kill;
mod graph;
mod groups;
mod loops;
mod order;
mod problem;
mod sparse;
mod worklist;

pub use bit_set::BitSet;
pub use dominators::Dominators;
pub use frontiers::{Frontiers, IteratedFrontier};
pub use gen_kill::{Confluence, GenKill};
pub use graph::{Adjacency, Graph};
pub use groups::Groups;
pub use loops::{Loop, Loops};
pub use order::DepthFirst;
pub use problem::{Direction, Problem, Solution};
pub use sparse::{Source, SparseGraph};
pub use worklist::solve;
