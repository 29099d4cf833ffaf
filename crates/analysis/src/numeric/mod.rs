//! Abstract interpretation on machine integers.
//!
//! Every integer has a [`Number`]: its interval, its signs and its congruence, which inform each
//! other, and which make a constant where they leave one value. A [`Shape`] adds linear relations:
//! none, an [`Octagon`] or a [`Polyhedron`]. [`Invariants`] iterates to a fixed point.
//!
//! Integers are SSA values, and the contents of the slots that only loads and stores use. So the
//! same code serves the passes, and reports on source variables before `sroa`.
//!
//! Wrapping is sound because a sum stays a formula, true modulo the width, until something needs
//! its value. It becomes a relation only if its bounds show that it did not wrap. A no-wrap flag is
//! believed only where poison would be undefined at once, so that every fact is also true of the
//! program without its flags, and no poisoned value can mislead about another.

mod congruence;
mod fixed_point;
mod linear;
mod number;
mod octagon;
mod polyhedron;
mod relations;
mod signs;
mod sparse_map;
mod state;
mod subject;

pub use congruence::Congruence;
pub use fixed_point::Invariants;
pub use linear::Linear;
pub use number::Number;
pub use octagon::Octagon;
pub use polyhedron::Polyhedron;
pub use relations::{Shape, Unrelated};
pub use signs::Signs;
pub use state::State;
pub use subject::{Reading, Subject};
