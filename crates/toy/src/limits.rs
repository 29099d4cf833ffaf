//! What a program may not exceed. Chains of operators and of `else if` have no limit.

/// The depth of nested blocks, expressions and types. It bounds every recursion in this crate.
pub(crate) const NESTING: u16 = 256;
/// The bytes of one type, and of all globals together: code reaches them by 32-bit offsets.
pub(crate) const OBJECT_SIZE: u64 = 2000 << 20;
/// The bytes of the globals that are not all zeros, which the compiler must hold in memory.
pub(crate) const INITIALISED_SIZE: u64 = 256 << 20;
/// The bytes of one function's variables and temporaries.
pub(crate) const FRAME_SIZE: u64 = 1 << 30;
/// The parameters of a function, and the arguments of a call.
pub(crate) const ARGUMENTS: usize = 4096;
/// The bytes of a source file.
pub(crate) const SOURCE_SIZE: usize = 1 << 30;
/// The errors reported in one run.
pub(crate) const ERRORS: usize = 50;
