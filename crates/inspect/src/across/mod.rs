//! The analyses that follow calls.

mod linear;
mod marks;
mod objects;
mod points_to;
mod supergraph;

pub(crate) use linear::LinearConstants;
pub(crate) use marks::{Lent, Mark, Marks};
pub(crate) use objects::Object;
pub(crate) use points_to::{PointsTo, Scope};
pub(crate) use supergraph::{Fact, Site, Supergraph};
