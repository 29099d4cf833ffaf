//! The short subcommands: `build`, `explain` and `passes`.

use std::fs;
use std::process::ExitCode;

use sinopia::{Compiler, Error, Format, PASSES, Permissions, REVERSE_PASSES, Source};

use crate::args::{Build, Explain};
use crate::inputs::{Parts, optimized};
use crate::outputs::{deliver, local_name, refuse_to_overwrite};
use crate::terminal::write_stdout;

pub(crate) fn build(compiler: &mut Compiler, build: &Build) -> Result<ExitCode, Error> {
    let format = build.emit.map(Format::from).or(build.object.then_some(Format::Object));
    let output = build.output.clone().unwrap_or_else(|| match format {
        None => "a.out".into(),
        Some(Format::Object) => local_name(&build.inputs.paths[0], "o"),
        Some(_) => "-".into(),
    });
    refuse_to_overwrite(&output, &build.inputs.paths)?;
    let (bytes, permissions) = if let Some(format) = format {
        let mut module = optimized(compiler, &build.inputs.paths, None)?;
        let bytes = compiler.emit_in_place(&mut module, format)?;
        // The process is about to end, which frees the module faster.
        std::mem::forget(module);
        (bytes, Permissions::Data)
    } else {
        let linker = Parts::gather(compiler, &build.inputs)?.linker()?;
        let program = linker.link()?;
        (fs::read(&program).map_err(Error::io("read", &program))?, Permissions::Executable)
    };
    deliver(&output, &bytes, permissions)?;
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn explain(request: &Explain) -> Result<ExitCode, Error> {
    let output = request.output.clone().unwrap_or_else(|| local_name(&request.input, "html"));
    refuse_to_overwrite(&output, std::slice::from_ref(&request.input))?;
    let common = request.settings.options();
    let named = request.settings.passes.iter().map(|each| (&*each.name, each.options(&common)));
    let mut pipelines: Vec<_> = named.collect();
    if pipelines.is_empty() {
        pipelines.push((common.level.name(), common));
    }
    let page = sinopia::explain(&Source::open(&request.input)?, &pipelines, &request.functions)?;
    deliver(&output, page.as_bytes(), Permissions::Data).map(|()| ExitCode::SUCCESS)
}

pub(crate) fn passes(reverse: bool) -> Result<ExitCode, Error> {
    let passes = if reverse { REVERSE_PASSES } else { PASSES };
    let width = passes.iter().map(|pass| pass.name.len()).max().unwrap_or(0);
    let lines = passes.iter().map(|pass| format!("{:width$}  {}\n", pass.name, pass.summary));
    write_stdout(lines.collect::<String>().as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
