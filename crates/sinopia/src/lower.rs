//! Rewrites what the optimiser takes and no back end does.

use sinopia_ir::Module;
use sinopia_legalize::{legalize, wide_functions};

use crate::Error;

/// Whether [`lower`] would leave `module` as it is.
pub(crate) fn is_lowered(module: &Module) -> bool {
    !has_queries(module) && wide_functions(module).next().is_none()
}

pub(crate) fn lower(module: &mut Module) -> Result<(), Error> {
    answer_queries(module).map(|()| legalize(module))
}

fn has_queries(module: &Module) -> bool {
    module.functions().any(|func| module.is_constant_query(func.symbol))
}

/// Answers each `__builtin_constant_p` that no pass has. C does not evaluate its operand, which may
/// well be a load that would fault. [`crate::Compiler::emit`] does this; the interpreter needs it done.
pub fn answer_queries(module: &mut Module) -> Result<(), Error> {
    if has_queries(module) {
        let passes = "constant-queries,dce".parse().expect("these passes exist");
        sinopia_opt::optimize(module, &passes, &sinopia_opt::Options::default())
            .map_err(|fault| Error::Bug(fault.to_string()))?;
    }
    Ok(())
}
