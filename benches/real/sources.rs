//! Empty: a manifest needs a target.
