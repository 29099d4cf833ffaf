//! Dataflow facts and diagnostics, in terms of source lines and variables.
