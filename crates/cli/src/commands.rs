//! What each subcommand does.

use std::ffi::CString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use sinopia::interp::{self, Interpreter};
use sinopia::ir::{Linkage, Module};
use sinopia::{Compiler, Error, Format, Linker, PASSES, Permissions, Source, write_output};

use crate::args::{Build, Inputs, Run};
use crate::terminal::{write_stderr, write_stdout};

pub(crate) fn build(compiler: &mut Compiler, build: &Build) -> Result<ExitCode, Error> {
    let format = build.emit.map(Format::from).or(build.object.then_some(Format::Object));
    let output = build.output.clone().unwrap_or_else(|| match format {
        None => "a.out".into(),
        Some(Format::Object) => {
            PathBuf::from(build.inputs.paths[0].file_name().unwrap_or_default()).with_extension("o")
        }
        Some(_) => "-".into(),
    });
    if let Ok(existing) = fs::canonicalize(&output)
        && build.inputs.paths.iter().flat_map(fs::canonicalize).any(|input| input == existing)
    {
        return Err(Error::Usage(format!("{} is both an input and the output", output.display())));
    }
    let (bytes, permissions) = if let Some(format) = format {
        let module = optimized(compiler, only_input(&build.inputs, "-c and --emit take")?)?;
        let bytes = compiler.emit(&module, format)?;
        // The process is about to end, which frees the module faster.
        std::mem::forget(module);
        (bytes, Permissions::Data)
    } else {
        let linker = gather(compiler, &build.inputs)?;
        let program = linker.link()?;
        (fs::read(&program).map_err(Error::io("read", &program))?, Permissions::Executable)
    };
    if output == Path::new("-") {
        write_stdout(&bytes)?;
    } else {
        write_output(&output, &bytes, permissions)?;
    }
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn run(compiler: &mut Compiler, run: &Run) -> Result<ExitCode, Error> {
    let name = run.inputs.paths[0].as_os_str();
    let args = [name].into_iter().chain(run.args.iter().map(AsRef::as_ref));
    let args: Vec<_> = args.flat_map(|arg| CString::new(arg.as_bytes())).collect();
    if run.interpret {
        let module = optimized(compiler, only_input(&run.inputs, "--interpret takes")?)?;
        let step_limit = run.max_steps.unwrap_or(u64::MAX);
        let options = interp::Options { step_limit, ..Default::default() };
        let mut interpreter = Interpreter::new(&module, options)?;
        return Ok(ExitCode::from(interpreter.run_main(&args)? as u8));
    }
    let linker = gather(compiler, &run.inputs)?;
    if let Some(image) = linker.load() {
        drop(linker);
        return image
            .run_main(&args)
            .map(exit_code)
            .map_err(|error| Error::Input(error.to_string()));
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

pub(crate) fn passes() -> Result<ExitCode, Error> {
    let width = PASSES.iter().map(|pass| pass.name.len()).max().unwrap_or(0);
    let lines = PASSES.iter().map(|pass| format!("{:width$}  {}\n", pass.name, pass.summary));
    write_stdout(lines.collect::<String>().as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn only_input<'a>(inputs: &'a Inputs, who_takes: &str) -> Result<&'a Path, Error> {
    match &inputs.paths[..] {
        [path] => Ok(path),
        _ => Err(Error::Usage(format!("{who_takes} one input"))),
    }
}

fn optimized(compiler: &mut Compiler, path: &Path) -> Result<Module, Error> {
    let mut module = compiler.read(&Source::open(path)?)?;
    compiler.optimize(&mut module)?;
    Ok(module)
}

/// Compiles the sources among `inputs`, and hands everything to a linker.
fn gather(compiler: &mut Compiler, inputs: &Inputs) -> Result<Linker, Error> {
    let mut linker = Linker::new()?;
    compiler.options().target.iter().for_each(|target| linker.set_target(target));
    let mut may_have_main = !inputs.libraries.is_empty();
    for path in &inputs.paths {
        if path
            .extension()
            .is_some_and(|extension| ["o", "a", "so"].iter().any(|e| extension == *e))
        {
            may_have_main = true;
            linker.add_file(path)?;
        } else {
            let module = optimized(compiler, path)?;
            may_have_main |= module.find_symbol("main").is_some_and(|main| {
                module.defines(main) && module.symbols[main].linkage == Linkage::External
            });
            linker.set_target(&module.triple);
            linker.add_object(&compiler.emit(&module, Format::Object)?)?;
        }
    }
    if !may_have_main {
        return Err(Error::Input(
            "the program has no `main`; -c builds an object without one".into(),
        ));
    }
    inputs.folders.iter().for_each(|folder| linker.search(folder));
    inputs.libraries.iter().for_each(|library| linker.add_library(library));
    Ok(linker)
}
