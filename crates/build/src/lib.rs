//! Builds a module from a language's own terms: typed values, mutable variables, structs and C
//! signatures. It lowers the calls for the target, and describes everything for a debugger.
//!
//! ```
//! use sinopia_build::{ModuleBuilder, Op, Signature, Ty};
//!
//! let mut module = ModuleBuilder::host()?;
//! let twice = module.function("twice", Signature::new(&[Ty::I64], Ty::I64));
//! let mut code = module.define(twice, &["x"]);
//! let x = code.param(0);
//! let x = code.get(x);
//! let sum = code.binary(Op::Add, x, x);
//! code.ret(sum);
//! code.finish()?;
//! assert!(module.finish()?.to_string().contains("add i64"));
//! # Ok::<(), sinopia_build::Misuse>(())
//! ```
//!
//! No call panics or needs a `?`. The first [`Misuse`] is kept, the calls after it do nothing, and
//! `finish` returns it:
//!
//! ```
//! # use sinopia_build::{ModuleBuilder, Op, Signature, Ty};
//! # let mut module = ModuleBuilder::host()?;
//! # let f = module.function("f", Signature::new(&[], Ty::I64));
//! let mut code = module.define(f, &[]);
//! let (one, half) = (code.int(Ty::I64, 1), code.float(Ty::F64, 0.5));
//! let sum = code.binary(Op::Add, one, half);
//! code.ret(sum);
//! let error = code.finish().unwrap_err().to_string();
//! assert!(error.starts_with("`add` in `f`: expected i64, found f64"));
//! # Ok::<(), sinopia_build::Misuse>(())
//! ```

mod arithmetic;
mod calls;
mod control;
mod function;
mod memory;
mod module;
mod types;

use std::panic::Location;
use std::sync::atomic::{AtomicU32, Ordering};

pub use arithmetic::Op;
pub use calls::Signature;
pub use function::{Block, FunctionBuilder, Value, Variable};
pub use module::{ModuleBuilder, Symbol};
pub use types::Ty;

/// A call of a builder that makes no sense.
#[derive(Clone, Debug, thiserror::Error)]
#[error("`{instruction}`{context}: {message} (at {caller})")]
pub struct Misuse {
    /// The instruction, or the method.
    pub instruction: &'static str,
    /// What is wrong.
    pub message: String,
    /// The line of Rust that made the call.
    pub caller: &'static Location<'static>,
    /// The function and the source position.
    context: String,
}

/// What a step gives, or what is wrong with it.
type Checked<T> = Result<T, String>;

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Checked<()> {
    if holds { Ok(()) } else { Err(otherwise()) }
}

/// The builder that a handle came from. The default is none, and is what a failed call gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Owner(u32);

impl Owner {
    fn new() -> Self {
        static LAST: AtomicU32 = AtomicU32::new(0);
        Self(LAST.fetch_add(1, Ordering::Relaxed).wrapping_add(1))
    }

    fn check(self, handle: Self, what: &str) -> Checked<()> {
        require(self == handle, || format!("the {what} is from another builder"))
    }
}
