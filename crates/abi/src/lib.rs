//! Lowers C signatures for a target's calling convention.
//!
//! The IR has no aggregates, so a front end must say how each struct crosses a call, as clang does
//! for LLVM. Describe the C types with [`CType`], let [`Abi::lower`] classify them, and use the
//! resulting [`Lowered`] signature and its [`Route`]s to move the values.

mod layout;
pub mod lp64d;
mod route;
mod system_v;
mod variadic;

pub use layout::{CType, Layout};
pub use route::{Lowered, Piece, Route};

use target_lexicon::Riscv64Architecture::{Riscv64, Riscv64gc};
use target_lexicon::{Architecture, OperatingSystem, Triple};

/// A C calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// System V on x86-64.
    SystemV,
    /// LP64D on RISC-V.
    Lp64d,
}

/// A target whose calling convention is not known.
#[derive(Debug, thiserror::Error)]
#[error(
    "the target `{0}` is not supported; the targets are: x86_64-unknown-linux-gnu, riscv64gc-unknown-linux-gnu"
)]
pub struct UnsupportedTarget(String);

impl Abi {
    /// The convention that C uses on `triple`.
    pub fn of(triple: &Triple) -> Result<Self, UnsupportedTarget> {
        let is_64_bit = triple.pointer_width().is_ok_and(|width| width.bits() == 64);
        match (triple.architecture, triple.operating_system) {
            (Architecture::X86_64, OperatingSystem::Linux) if is_64_bit => Ok(Self::SystemV),
            (Architecture::Riscv64(Riscv64 | Riscv64gc), OperatingSystem::Linux) => Ok(Self::Lp64d),
            _ => Err(UnsupportedTarget(triple.to_string())),
        }
    }

    /// Lowers the signature of a function or a call. If it is variadic, `fixed` says how many of
    /// `params` come before the `...`; the rest have had C's default promotions.
    pub fn lower(self, params: &[CType], result: Option<&CType>, fixed: Option<usize>) -> Lowered {
        let (params, result) = match self {
            Self::SystemV => system_v::classify(params, result),
            Self::Lp64d => lp64d::classify(params, result, fixed),
        };
        Lowered::new(params, result, fixed)
    }
}
