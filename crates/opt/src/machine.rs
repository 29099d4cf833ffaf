//! What the passes know of the processor.

use sinopia_ir::Module;
use target_lexicon::Architecture;

/// The traits of a target that decide whether a change pays. None decides whether it is correct,
/// except that vectors need a target that has them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Machine {
    /// The bytes of a vector register; zero if there is none.
    pub vector_bytes: u32,
    /// Whether an address may add a scaled index to its base.
    pub scales_indices: bool,
    /// Whether a misaligned access is as fast as any other.
    pub allows_misaligned: bool,
    /// Whether its cores have small caches and narrow pipelines.
    pub is_small: bool,
}

impl Machine {
    pub(crate) fn new(module: &Module, wide_vectors: bool) -> Self {
        let is_x86 = module.triple.architecture == Architecture::X86_64;
        let vector_bytes = if !is_x86 {
            0
        } else if wide_vectors {
            32
        } else {
            16
        };
        Self { vector_bytes, scales_indices: is_x86, allows_misaligned: is_x86, is_small: !is_x86 }
    }
}
