//! The code in the manual, as documentation tests.

#![cfg_attr(doctest, doc = include_str!("../docs/embedding.md"))]
