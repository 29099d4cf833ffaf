//! Shrinks a failing input, and finds the pass at fault.
//!
//! Both take the failure as a test of a module and a pipeline, so it can be a wrong result, a
//! crash, or anything else.

mod bisect;
mod cuts;
mod shrink;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use bisect::{Culprit, bisect};
pub use shrink::reduce;
use sinopia_ir::Module;
pub use sinopia_opt::Options;
use sinopia_opt::{Pipeline, Step, optimize};

/// An input, and the passes to run on it.
#[derive(Clone, Debug)]
pub struct Case {
    /// Valid IR.
    pub module: Module,
    /// The passes.
    pub pipeline: Pipeline,
}

/// `module` after `steps`, unless they break it or crash, as the passes under suspicion may.
fn after(module: &Module, steps: &[Step], options: &Options) -> Option<Module> {
    let (mut module, pipeline) = (module.clone(), Pipeline { steps: steps.to_vec() });
    catch_unwind(AssertUnwindSafe(|| {
        optimize(&mut module, &pipeline, &Options { verify: true, ..*options })
    }))
    .ok()?
    .ok()?;
    Some(module)
}
