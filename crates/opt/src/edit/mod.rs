//! Changes that several passes make.

mod bytes;
mod fold;
mod merge;
mod preheaders;
mod variable;

pub(crate) use bytes::{convert, extract, splat};
pub(crate) use fold::{constant_in_data, decided_edge, fold_operation};
pub(crate) use merge::{absorb, replace_trivial_params};
pub(crate) use preheaders::preheader;
pub(crate) use variable::Variable;
