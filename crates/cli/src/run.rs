//! `run`: in the interpreter, from memory, or by way of a linker.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use sinopia::interp::{self, Interpreter};
use sinopia::jit::LoadError;
use sinopia::{Compiler, Error, load_program};

use crate::args::Run;
use crate::inputs::{Parts, optimized};
use crate::terminal::write_stderr;

pub(crate) fn run(compiler: &mut Compiler, run: &Run) -> Result<ExitCode, Error> {
    let name = run.inputs.paths[0].as_os_str();
    let args = [name].into_iter().chain(run.args.iter().map(AsRef::as_ref));
    let args: Vec<_> = args.flat_map(|arg| CString::new(arg.as_bytes())).collect();
    if run.interpret {
        let mut module = optimized(compiler, &run.inputs.paths, Some(true))?;
        sinopia::answer_queries(&mut module)?;
        let step_limit = run.max_steps.unwrap_or(u64::MAX);
        let options = interp::Options { step_limit, ..Default::default() };
        let mut interpreter = Interpreter::new(&module, options)?;
        return Ok(ExitCode::from(interpreter.run_main(&args)? as u8));
    }
    let parts = Parts::gather(compiler, &run.inputs)?;
    let refusal = match parts.lone_object().map(load_program).transpose() {
        Ok(Some(image)) => return Ok(exit_code(image.run_main(&args, run.perf_map)?)),
        other => other.err(),
    };
    let linker = parts.linker()?;
    let program = linker.link().map_err(|error| match (error, refusal) {
        (error @ Error::Io { .. }, Some(missing @ LoadError::Undefined(_))) => {
            Error::Link(format!("{missing}; {error}"))
        }
        (error, _) => error,
    })?;
    if run.perf_map {
        write_stderr("note: this program had to be linked, so `perf` needs no map for it\n");
    }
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
