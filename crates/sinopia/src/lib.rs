//! Sinopia, an optimising compiler.
//!
//! A [`Compiler`] reads a [`Source`] into a [`Module`](ir::Module), optimises it, and writes it as
//! an object or as text.
//!
//! ```
//! use sinopia::{Compiler, Format, Options, Source};
//!
//! let source = Source::new("answer.toy", "pub fn answer() -> i32 { var x: i32 = 6; return x * 7; }")?;
//! let mut compiler = Compiler::new(Options::default())?;
//! let mut module = compiler.read(&source)?;
//! compiler.optimize(&mut module)?;
//! let text = compiler.emit(&module, Format::Ir)?;
//! assert!(String::from_utf8_lossy(&text).contains("return 42"));
//! # Ok::<(), sinopia::Error>(())
//! ```
//!
//! A language of your own makes its module with [`build`], and hands it to [`Compiler::object`] or
//! [`Compiler::jit`]. Passes of your own use [`opt`], [`analysis`] and [`flow`], and [`lab`]
//! compares pipelines and searches for better ones.

mod backend;
mod clang;
mod compiler;
#[cfg_attr(not(feature = "cranelift"), path = "no_cranelift.rs")]
mod cranelift;
mod embed;
mod error;
mod explain;
pub mod lab;
mod link;
mod lower;
mod options;
mod output;
mod program;
mod source;
mod toolchain;
mod variables;

pub use clang::clang;
pub use compiler::{Compiler, Format};
pub use embed::load_program;
pub use error::Error;
pub use explain::explain;
pub use link::Linker;
pub use lower::answer_queries;
pub use options::{Backend, Options, parse_target};
pub use output::{Permissions, write_output};
pub use program::Program;
pub use sinopia_opt::{Level, PASSES, Pipeline, REVERSE_PASSES, Report};
pub use source::{Diagnostics, Source};
pub use target_lexicon::Triple;
pub use toolchain::Toolchain;
pub use {
    sinopia_abi as abi, sinopia_analysis as analysis, sinopia_build as build, sinopia_flow as flow,
    sinopia_inspect as inspect, sinopia_interp as interp, sinopia_ir as ir, sinopia_jit as jit,
    sinopia_opt as opt, sinopia_reduce as reduce, sinopia_search as search,
};
