//! From optimised IR to machine code.

use sinopia_ir::Module;

use crate::{Error, Options, Report};

pub(crate) fn object(
    module: &Module,
    _: &Options,
    _: bool,
    _: &mut Report,
) -> Result<Vec<u8>, Error> {
    Err(Error::Backend(format!("there is no back end for {}", module.triple)))
}

pub(crate) fn assembly(
    module: &Module,
    _: &Options,
    _: bool,
    _: &mut Report,
) -> Result<String, Error> {
    Err(Error::Backend(format!("there is no back end for {}", module.triple)))
}
