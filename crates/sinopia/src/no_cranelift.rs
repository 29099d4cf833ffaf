//! What stands for Cranelift's route in a build without it.

use sinopia_codegen::{MachineCode, Target};
use sinopia_ir::Function;

use crate::Error;
use crate::backend::Job;

fn absent() -> Error {
    Error::Usage("this build has no Cranelift; build with the `cranelift` feature".into())
}

pub(crate) fn text(_: &Job, _: &impl Target, _: &[&Function]) -> Result<String, Error> {
    Err(absent())
}

pub(crate) fn compile(
    _: &mut Job,
    _: &impl Target,
    _: &[&Function],
) -> Result<Vec<MachineCode>, Error> {
    Err(absent())
}
