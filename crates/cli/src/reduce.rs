//! `reduce` and `bisect`. Each trial is a process of its own, since it may crash or never end.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use sinopia::ir::Function;
use sinopia::reduce::{self, Case, Culprit};
use sinopia::{Compiler, Error, Permissions, Source, write_output};
use tempfile::TempDir;
use wait_timeout::ChildExt;

use crate::args::{Investigate, Reduce};
use crate::crash::BUG_STATUS;
use crate::terminal::{write_stderr, write_stdout};

/// The steps that the interpreter may take for each second of `--timeout`.
const STEPS_PER_SECOND: u64 = 5_000_000;

/// How a case fails. A smaller case must fail in the same way.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Failure {
    Script,
    Crash,
    Mismatch,
}

/// What a process did; no status if a signal or the time limit ended it.
#[derive(PartialEq, Eq)]
struct Transcript {
    status: Option<i32>,
    output: Vec<u8>,
}

struct Trials<'a> {
    request: &'a Investigate,
    folder: TempDir,
    /// What the first case should do, if all the trials should. Bisection tries programs that a
    /// faulty pass has changed already, which agree with their own IR.
    meaning: Option<OnceCell<Transcript>>,
}

impl Trials<'_> {
    fn run(&self, program: &Path, args: &[OsString]) -> Result<(Transcript, String), Error> {
        let [output, errors] = ["output", "errors"].map(|name| self.folder.path().join(name));
        let attempt = || {
            let mut command = Command::new(program);
            command
                .args(args)
                .stdin(Stdio::null())
                .stdout(File::create(&output)?)
                .stderr(File::create(&errors)?);
            let mut child = command.process_group(0).spawn()?;
            let status = child.wait_timeout(Duration::from_secs(self.request.timeout))?;
            if status.is_none() {
                // The program under test is a child of the child.
                kill_process_group(Pid::from_child(&child), Signal::KILL)?;
                child.wait()?;
            }
            let errors = String::from_utf8_lossy(&fs::read(&errors)?).into();
            Ok((
                Transcript {
                    status: status.and_then(|status| status.code()),
                    output: fs::read(&output)?,
                },
                errors,
            ))
        };
        attempt().map_err(Error::io("run", program))
    }

    fn failure(&self, case: &Case) -> Result<Option<Failure>, Error> {
        let path = self.folder.path().join("case.sir");
        fs::write(&path, case.module.to_string()).map_err(Error::io("write", &path))?;
        let passes = OsString::from(case.pipeline.to_string());
        if let Some(script) = &self.request.test {
            let status = self.run(script, &[path.into(), passes])?.0.status;
            return Ok(status.is_some_and(|status| status != 0).then_some(Failure::Script));
        }
        let sinopia = std::env::current_exe().map_err(Error::io("find", Path::new("sinopia")))?;
        let run = |verb: &str, more: &[OsString]| {
            self.run(&sinopia, &[&[verb.into(), path.clone().into()], more].concat())
        };
        let compiling =
            [self.request.settings.back_end_flags(), vec!["--passes".into(), passes]].concat();
        if case.module.find_symbol("main").is_none() {
            let status =
                run("build", &[compiling, ["-c", "-o", "-"].map(Into::into).into()].concat())?
                    .0
                    .status;
            return Ok(status
                .is_none_or(|status| status == i32::from(BUG_STATUS))
                .then_some(Failure::Crash));
        }
        let (actual, errors) = run("run", &compiling)?;
        if actual.status == Some(BUG_STATUS.into()) && errors.contains("bug in Sinopia") {
            return Ok(Some(Failure::Crash));
        }
        if let Some(expected) = self.meaning.as_ref().and_then(OnceCell::get) {
            return Ok((actual != *expected).then_some(Failure::Mismatch));
        }
        // A run that is undefined or too long shows nothing.
        let steps = (self.request.timeout * STEPS_PER_SECOND).to_string();
        let (expected, complaint) =
            run("run", &["--interpret", "-O0", "--max-steps", &steps].map(Into::into))?;
        let has_meaning =
            expected.status.is_some() && !complaint.lines().any(|line| line.starts_with("error: "));
        let failure = (has_meaning && actual != expected).then_some(Failure::Mismatch);
        if let Some(meaning) = &self.meaning {
            meaning.get_or_init(|| expected);
        }
        Ok(failure)
    }
}

/// Reads the case, checks that it fails, and gives it to `search` with the test of that failure.
fn investigate<T>(
    compiler: &mut Compiler,
    request: &Investigate,
    keeps_meaning: bool,
    search: impl FnOnce(Case, &reduce::Options, &mut dyn FnMut(&Case) -> bool) -> T,
) -> Result<T, Error> {
    let options = request.settings.options();
    let case = Case {
        module: compiler.read(&Source::open(&request.input)?)?,
        pipeline: options.passes.unwrap_or_else(|| options.level.pipeline()),
    };
    let trials = Trials {
        request,
        meaning: keeps_meaning.then(OnceCell::new),
        folder: TempDir::with_prefix("sinopia")
            .map_err(Error::io("make a folder in", &std::env::temp_dir()))?,
    };
    let Some(failure) = trials.failure(&case)? else {
        let why = if request.test.is_some() {
            "the script succeeds on it, or takes longer than --timeout"
        } else {
            "it compiles, and runs as the interpreter does or has no meaning there"
        };
        return Err(Error::Input(format!("{} does not fail: {why}", request.input.display())));
    };
    // The search runs the suspect passes too, and expects some to crash.
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let mut trouble = None;
    let mut fails = |case: &Case| {
        trouble.is_none()
            && trials.failure(case).map_err(|error| trouble = Some(error)) == Ok(Some(failure))
    };
    let found = search(
        case,
        &reduce::Options { goal: options.level.goal(), ..Default::default() },
        &mut fails,
    );
    std::panic::set_hook(hook);
    trouble.map_or(Ok(found), Err)
}

pub(crate) fn reduce(compiler: &mut Compiler, request: &Reduce) -> Result<ExitCode, Error> {
    let case = investigate(compiler, &request.case, false, |case, options, fails| {
        reduce::reduce(case, options, fails)
    })?;
    let text = format!("// passes: {}\n{}", case.pipeline, case.module);
    match &request.output {
        Some(path) => write_output(path, text.as_bytes(), Permissions::Data)?,
        None => write_stdout(text.as_bytes())?,
    }
    let insts: usize = case.module.functions().map(Function::inst_count).sum();
    write_stderr(&format!("reduced to {insts} instructions, with --passes '{}'\n", case.pipeline));
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn bisect(compiler: &mut Compiler, request: &Investigate) -> Result<ExitCode, Error> {
    let verdict = match investigate(compiler, request, true, |case, options, fails| {
        reduce::bisect(&case, options, fails)
    })? {
        Culprit::NoPass => "it fails with no pass at all, so the back end is at fault".into(),
        Culprit::Pass { name, number, function } => {
            let place = function
                .map_or_else(String::new, |function| format!(", on the function `{function}`"));
            format!("it first fails after `{name}`, pass {number} of the pipeline{place}")
        }
    };
    write_stdout(format!("{verdict}\n").as_bytes()).map(|()| ExitCode::SUCCESS)
}
