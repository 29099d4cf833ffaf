//! Any bytes give each reader a result or an error, and what it accepts can be compiled.

use sinopia::{Compiler, Error, Format, Level, Options, Pipeline, Source};
use sinopia_ir::{Module, Type};
use sinopia_opt::{Profile, instrument};
use sinopia_reduce::Case;

use crate::codegen::compile;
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

/// The reader of profiles, whose results must be usable. So must any counts that fit the program.
pub fn check_profile_parser(bytes: &[u8]) -> Result<Checked, String> {
    let choices = &mut Choices::new(bytes);
    let mut module = random_module(choices, Features::ALL);
    let fitting =
        Profile::parse(&random_counts(&module, choices)).map_err(|fault| fault.to_string())?;
    for profile in Profile::parse(bytes).iter().chain([&fitting]) {
        profile.apply(&mut module);
    }
    let case = Case { module, pipeline: Level::O2.pipeline() };
    compile(&case, &Options::default()).map(|_| Checked::Agreed)
}

/// The file that a run of `module` might write.
fn random_counts(module: &Module, choices: &mut Choices<'_>) -> Vec<u8> {
    let mut counting = module.clone();
    instrument(&mut counting, b"");
    let counts =
        counting.find_symbol("sinopia.profile.counts").and_then(|counts| counting.data_of(counts));
    let (words, _) = counts.expect("it has counters").bytes.as_chunks();
    let fill = |&word: &[u8; 8]| {
        if word == [0; 8] { (choices.edge_value(Type::I64) as u64).to_le_bytes() } else { word }
    };
    words.iter().flat_map(fill).collect()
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
