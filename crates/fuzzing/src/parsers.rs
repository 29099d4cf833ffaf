//! Any bytes give each reader a result or an error, and what it accepts can be compiled.

use sinopia::{Compiler, Error, Format, Options, Pipeline, Source};

use sinopia_ir::verify_module;
use sinopia_opt::Profile;

use crate::{Checked, Choices, Features, random_module};

fn check_reader(path: &str, bytes: &[u8]) -> Result<Checked, String> {
    let source =
        Source::new(path, String::from_utf8_lossy(bytes)).map_err(|error| error.to_string())?;
    let compiled = Compiler::new(Options {
        verify: true,
        debug: bytes.len().is_multiple_of(2),
        ..Options::default()
    })
    .and_then(|mut compiler| compiler.compile(&source, Format::Object));
    match compiled {
        Err(Error::Bug(what)) => Err(what),
        Err(refusal) if refusal.to_string().is_empty() => Err("an error has no message".into()),
        _ => Ok(Checked::Agreed),
    }
}

/// The reader of the toy language.
pub fn check_toy_parser(bytes: &[u8]) -> Result<Checked, String> {
    check_reader("input.toy", bytes)
}

/// The reader of Sinopia's IR.
pub fn check_ir_parser(bytes: &[u8]) -> Result<Checked, String> {
    check_reader("input.sir", bytes)
}

/// The reader of LLVM's IR.
pub fn check_llvm_parser(bytes: &[u8]) -> Result<Checked, String> {
    check_reader("input.ll", bytes)
}

/// The reader of profiles, whose results must be usable.
pub fn check_profile_parser(bytes: &[u8]) -> Result<Checked, String> {
    let mut module = random_module(&mut Choices::new(bytes), Features::ALL);
    Profile::parse(bytes).iter().for_each(|profile| _ = profile.apply(&mut module));
    verify_module(&module).map(|()| Checked::Agreed).map_err(|fault| fault.to_string())
}

/// The reader of pipelines, whose results must print as they read.
pub fn check_pipeline_parser(bytes: &[u8]) -> Result<Checked, String> {
    let reprint = |text: &str| text.parse().map(|pipeline: Pipeline| pipeline.to_string());
    match reprint(&String::from_utf8_lossy(bytes)) {
        Ok(text) if reprint(&text).as_ref() != Ok(&text) => {
            Err(format!("`{text}` does not read back"))
        }
        _ => Ok(Checked::Agreed),
    }
}
