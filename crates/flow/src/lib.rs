//! Dataflow analysis, dominators and loops over any graph.
//!
//! Implement [`Graph`] for a graph whose nodes are small indices. [`DepthFirst`], [`Dominators`],
//! [`Frontiers`] and [`Loops`] then describe its shape. [`solve`], or any other [`Solver`], finds
//! the least fixed point of a monotone [`Problem`] on it, [`Traces`] reads it as an automaton, and
//! [`tabulate`] solves problems across functions. Nothing here recurses.
//!
//! ```
//! use sinopia_flow::lattice::{Flat, Map};
//! use sinopia_flow::{Adjacency, Direction, Monotone, Node, Solver};
//!
//! // Both arms of a branch set `x` to 7, and they disagree on `y`.
//! let [top, left, right, bottom] = [0, 1, 2, 3].map(Node::from_u32);
//! let graph = Adjacency::new(4, top, &[(top, left), (top, right), (left, bottom), (right, bottom)]);
//! let transfer = |node: Node, known: &mut Map<char, Flat<u32>>| {
//!     if node == left || node == right {
//!         known.extend([('x', Flat::Exactly(7)), ('y', Flat::Exactly(node.as_u32()))]);
//!     }
//! };
//! let direction = Direction::Forward;
//! let problem = Monotone { direction, bottom: Map::new(), boundary: Map::new(), transfer };
//! let solution = Solver::RoundRobin.solve(&problem, &graph)?;
//! assert_eq!(solution.on_entry(bottom), &Map::from([('x', Flat::Exactly(7)), ('y', Flat::Top)]));
//! # Ok::<(), sinopia_flow::Refusal>(())
//! ```

mod bit_set;
mod colouring;
mod dominators;
mod frontiers;
mod gen_kill;
mod graph;
mod groups;
pub mod lattice;
mod loops;
mod order;
mod problem;
mod solvers;
mod sparse;
mod tabulation;
mod traces;
mod worklist;

pub use bit_set::BitSet;
pub use colouring::Interference;
pub use dominators::Dominators;
pub use frontiers::{Frontiers, IteratedFrontier};
pub use gen_kill::{Confluence, GenKill};
pub use graph::{Adjacency, Graph, Node};
pub use groups::Groups;
pub use lattice::{Lattice, Monotone};
pub use loops::{Loop, Loops};
pub use order::DepthFirst;
pub use problem::{AsGenKill, Direction, Problem, Solution};
pub use solvers::{Evaluation, Refusal, Region, Solver, Steps};
pub use sparse::{Source, SparseGraph};
pub use tabulation::{EdgeFunction, Interprocedural, Tabulation, tabulate};
pub use traces::{Letter, Traces, reaching, witness};
pub use worklist::solve;
