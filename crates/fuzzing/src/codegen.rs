//! Machine code does what the interpreter does.

use std::num::NonZero;

use sinopia::{Backend, Compiler, Format, Level, Options};
use sinopia_reduce::Case;

use crate::native::check_object;
use crate::{Checked, Choices, Features, Run, Subject, random_pipeline};

/// The back ends that this build has.
pub(crate) const BACKENDS: &[Backend] = if cfg!(feature = "cranelift") {
    &[Backend::Native, Backend::Cranelift]
} else {
    &[Backend::Native]
};

/// `case` as an object, with every check of the compiler's own turned on.
pub(crate) fn compile(case: &Case, options: &Options) -> Result<Vec<u8>, String> {
    let options = Options {
        passes: Some(case.pipeline.clone()),
        verify: true,
        threads: Some(NonZero::<usize>::MIN),
        ..options.clone()
    };
    let mut module = case.module.clone();
    let object = Compiler::new(options).and_then(|mut compiler| {
        compiler.optimize(&mut module).and_then(|()| compiler.emit(&module, Format::Object))
    });
    object.map_err(|error| error.to_string())
}

/// Compiles `case` with each back end, and runs it.
pub(crate) fn check_on_host(case: &Case, runs: &[Run], options: &Options) -> Result<(), String> {
    BACKENDS.iter().try_for_each(|&backend| {
        let verdict = compile(case, &Options { backend, ..options.clone() })
            .and_then(|object| check_object(&object, runs));
        verdict.map_err(|finding| {
            format!("with {backend:?} at {} for {:?}: {finding}", options.level.name(), options.cpu)
        })
    })
}

fn check(bytes: &[u8], max_variables: usize) -> Result<Checked, String> {
    let choices = &mut Choices::new(bytes);
    let level = choices.pick(&Level::ALL);
    let pipeline = match choices.below(3) {
        0 => Level::O0.pipeline(),
        1 => level.pipeline(),
        _ => random_pipeline(choices),
    };
    let options = Options {
        level,
        cpu: choices.pick(&[None, Some("native"), Some("bonnell")]).map(Into::into),
        schedule: !choices.one_in(8),
        frame_pointers: choices.one_in(8),
        ..Options::default()
    };
    let Some(subject) = Subject::new(choices, Features { max_variables, ..Features::ALL }) else {
        return Ok(Checked::Discarded);
    };
    subject.check(pipeline, &Default::default(), |case, runs| check_on_host(case, runs, &options))
}

/// Compares the interpreter with the x86-64 code of each back end, on a generated program.
pub fn check_codegen(bytes: &[u8]) -> Result<Checked, String> {
    check(bytes, Features::ALL.max_variables)
}

/// The same, with more live values than registers.
pub fn check_pressure(bytes: &[u8]) -> Result<Checked, String> {
    check(bytes, 48)
}
