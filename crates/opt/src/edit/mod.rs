//! Changes that several passes make.

mod bytes;
mod duplicate;
mod fold;
mod merge;
mod preheaders;
mod variable;

pub(crate) use bytes::{convert, extract, splat};
pub(crate) use duplicate::{Duplicator, retarget};
pub(crate) use fold::{constant_in_data, decided_edge, fold_operation};
pub(crate) use merge::{absorb, replace_trivial_params};
pub(crate) use preheaders::preheader;
pub(crate) use variable::Variable;
