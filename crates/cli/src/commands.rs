//! What each subcommand does.

use std::ffi::CString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use sinopia::interp::{self, Interpreter};
use sinopia::ir::{Linkage, Module};
use sinopia::{
    Compiler, Error, Format, Linker, PASSES, Permissions, Program, REVERSE_PASSES, Source,
    write_output,
};

use crate::args::{Build, Explain, Inputs, Run};
use crate::terminal::{write_stderr, write_stdout};

pub(crate) fn build(compiler: &mut Compiler, build: &Build) -> Result<ExitCode, Error> {
    let format = build.emit.map(Format::from).or(build.object.then_some(Format::Object));
    let output = build.output.clone().unwrap_or_else(|| match format {
        None => "a.out".into(),
        Some(Format::Object) => local_name(&build.inputs.paths[0], "o"),
        Some(_) => "-".into(),
    });
    refuse_to_overwrite(&output, &build.inputs.paths)?;
    let (bytes, permissions) = if let Some(format) = format {
        let module = optimized(compiler, &build.inputs.paths, None)?;
        let bytes = compiler.emit(&module, format)?;
        // The process is about to end, which frees the module faster.
        std::mem::forget(module);
        (bytes, Permissions::Data)
    } else {
        let linker = gather(compiler, &build.inputs)?;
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

/// The name of `path` in the current folder, with another extension. Standard input is called `a`.
pub(crate) fn local_name(path: &Path, extension: &str) -> PathBuf {
    Path::new(path.file_name().filter(|&name| name != "-").unwrap_or("a".as_ref()))
        .with_extension(extension)
}

pub(crate) fn refuse_to_overwrite(output: &Path, inputs: &[PathBuf]) -> Result<(), Error> {
    if let Ok(existing) = fs::canonicalize(output)
        && existing.is_file()
        && inputs.iter().flat_map(fs::canonicalize).any(|input| input == existing)
    {
        return Err(Error::Usage(format!("{} is both an input and the output", output.display())));
    }
    Ok(())
}

/// Writes to `output`, where `-` is standard output.
pub(crate) fn deliver(output: &Path, bytes: &[u8], permissions: Permissions) -> Result<(), Error> {
    if output == Path::new("-") {
        write_stdout(bytes)
    } else {
        write_output(output, bytes, permissions)
    }
}

pub(crate) fn run(compiler: &mut Compiler, run: &Run) -> Result<ExitCode, Error> {
    let name = run.inputs.paths[0].as_os_str();
    let args = [name].into_iter().chain(run.args.iter().map(AsRef::as_ref));
    let args: Vec<_> = args.flat_map(|arg| CString::new(arg.as_bytes())).collect();
    if run.interpret {
        let module = optimized(compiler, &run.inputs.paths, Some(true))?;
        let step_limit = run.max_steps.unwrap_or(u64::MAX);
        let options = interp::Options { step_limit, ..Default::default() };
        let mut interpreter = Interpreter::new(&module, options)?;
        return Ok(ExitCode::from(interpreter.run_main(&args)? as u8));
    }
    let linker = gather(compiler, &run.inputs)?;
    if let Some(image) = linker.load() {
        drop(linker);
        return Ok(exit_code(image.run_main(&args, run.perf_map)?));
    }
    let program = linker.link()?;
    let toolchain = linker.toolchain();
    let mut child = toolchain.start(&program, name, &run.args)?;
    // The files go now, so that an interrupt cannot leave them behind. An emulator has yet to open them.
    let _kept = toolchain.emulates().then_some(linker);
    child.wait().map(exit_code).map_err(Error::io("run", &program))
}

fn exit_code(status: ExitStatus) -> ExitCode {
    if status.signal().is_some() {
        write_stderr(&format!("error: the program ended with {status}\n"));
    }
    ExitCode::from(status.code().unwrap_or(128 + status.signal().unwrap_or(0)) as u8)
}

pub(crate) fn passes(reverse: bool) -> Result<ExitCode, Error> {
    let passes = if reverse { REVERSE_PASSES } else { PASSES };
    let width = passes.iter().map(|pass| pass.name.len()).max().unwrap_or(0);
    let lines = passes.iter().map(|pass| format!("{:width$}  {}\n", pass.name, pass.summary));
    write_stdout(lines.collect::<String>().as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

/// The sources at `paths`, of which there is one at least, as one optimised module. For an
/// executable, `is_whole` says whether they are all that it is made of.
fn optimized(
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

/// Compiles the sources among `inputs`, and hands everything to a linker.
fn gather(compiler: &mut Compiler, inputs: &Inputs) -> Result<Linker, Error> {
    let is_built = |path: &PathBuf| {
        path.extension().is_some_and(|found| ["o", "a", "so"].iter().any(|e| found == *e))
    };
    let (built, sources): (Vec<_>, Vec<_>) = inputs.paths.iter().cloned().partition(is_built);
    let is_libc = |name: &String| ["c", "m", "pthread", "dl", "rt"].contains(&name.as_str());
    let is_whole = built.is_empty() && inputs.libraries.iter().all(is_libc);
    let mut may_have_main = !is_whole;
    let mut linker = Linker::new()?;
    compiler.options().target.iter().for_each(|target| linker.set_target(target));
    if !sources.is_empty() {
        let module = optimized(compiler, &sources, Some(is_whole))?;
        may_have_main |= module.find_symbol("main").is_some_and(|main| {
            module.defines(main) && module.symbols[main].linkage != Linkage::Internal
        });
        linker.set_target(&module.triple);
        linker.add_object(&compiler.emit(&module, Format::Object)?)?;
    }
    built.iter().try_for_each(|path| linker.add_file(path))?;
    if !may_have_main {
        return Err(Error::Input(
            "the program has no `main`; -c builds an object without one".into(),
        ));
    }
    inputs.folders.iter().for_each(|folder| linker.search(folder));
    inputs.libraries.iter().for_each(|library| linker.add_library(library));
    Ok(linker)
}
