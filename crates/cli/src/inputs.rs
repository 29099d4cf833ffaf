//! Turns the inputs of `build` and `run` into one module, or into the parts of an executable.

use std::path::PathBuf;

use sinopia::ir::{Linkage, Module};
use sinopia::{Compiler, Error, Format, Linker, Program, Source, Triple};

use crate::args::Inputs;

/// The sources at `paths`, of which there is one at least, as one optimised module. For an
/// executable, `is_whole` says whether they are all that it is made of.
pub(crate) fn optimized(
    compiler: &mut Compiler,
    paths: &[PathBuf],
    is_whole: Option<bool>,
) -> Result<Module, Error> {
    let mut program = Program::new(compiler.read(&Source::open(&paths[0])?)?);
    for path in &paths[1..] {
        let added = program.add(compiler.read(&Source::open(path)?)?);
        added.map_err(|conflict| Error::Input(format!("{}: {conflict}", path.display())))?;
    }
    is_whole.into_iter().for_each(|is_whole| program.make_executable(is_whole));
    let mut module = program.into_module();
    compiler.optimize(&mut module)?;
    Ok(module)
}

/// What an executable is made of.
pub(crate) struct Parts<'a> {
    inputs: &'a Inputs,
    target: Option<Triple>,
    /// The compiled sources.
    object: Option<Vec<u8>>,
    built: Vec<PathBuf>,
    /// Whether nothing else is linked but the C library.
    is_whole: bool,
}

impl<'a> Parts<'a> {
    /// Compiles the sources among `inputs`.
    pub(crate) fn gather(compiler: &mut Compiler, inputs: &'a Inputs) -> Result<Self, Error> {
        let is_built = |path: &PathBuf| {
            path.extension().is_some_and(|found| ["o", "a", "so"].iter().any(|e| found == *e))
        };
        let (built, sources): (Vec<_>, Vec<_>) = inputs.paths.iter().cloned().partition(is_built);
        let is_libc = |name: &String| ["c", "m", "pthread", "dl", "rt"].contains(&name.as_str());
        let is_whole = built.is_empty() && inputs.libraries.iter().all(is_libc);
        let (mut target, mut object) = (compiler.options().target.clone(), None);
        if !sources.is_empty() {
            let mut module = optimized(compiler, &sources, Some(is_whole))?;
            let has_main = module.find_symbol("main").is_some_and(|main| {
                module.defines(main) && module.symbols[main].linkage != Linkage::Internal
            });
            if is_whole && !has_main {
                return Err(Error::Input(
                    "the program has no `main`; -c builds an object without one".into(),
                ));
            }
            object = Some(compiler.emit_in_place(&mut module, Format::Object)?);
            target = Some(module.triple);
        }
        Ok(Self { inputs, target, object, built, is_whole })
    }

    /// The one object, if that is all that there is to link.
    pub(crate) fn lone_object(&self) -> Option<&[u8]> {
        self.object.as_deref().filter(|_| self.is_whole && self.inputs.folders.is_empty())
    }

    pub(crate) fn linker(&self) -> Result<Linker, Error> {
        let mut linker = Linker::new()?;
        self.target.iter().for_each(|target| linker.set_target(target));
        self.object.iter().try_for_each(|object| linker.add_object(object))?;
        self.built.iter().try_for_each(|path| linker.add_file(path))?;
        self.inputs.folders.iter().for_each(|folder| linker.search(folder));
        self.inputs.libraries.iter().for_each(|library| linker.add_library(library));
        Ok(linker)
    }
}
