//! Changes that several passes make.

mod bytes;
mod calls;
mod duplicate;
mod fold;
mod merge;
mod neighbours;
mod preheaders;
mod switch;
mod trips;
mod variable;

pub(crate) use bytes::{convert, displaced, extract, splat};
pub(crate) use calls::in_order_of_code;
pub(crate) use duplicate::{Duplicator, retarget};
pub(crate) use fold::{constant_in_data, decided_edge, fold_operation};
pub(crate) use merge::{absorb, replace_trivial_params};
pub(crate) use neighbours::{REACH, Store, can_wait, for_each_run, latest};
pub(crate) use preheaders::{enter_either, preheader};
pub(crate) use switch::{Way, end_with_switch};
pub(crate) use trips::{Trips, advance, distance_to_bound, expand, has_few_trips};
pub(crate) use variable::Variable;
