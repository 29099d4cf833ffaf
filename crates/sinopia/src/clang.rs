//! Clang as a front end for C. It preprocesses and prints IR, and runs none of LLVM's passes.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, thread};

use sinopia_ir::diagnostic::Diagnostic;

use crate::source::Language;
use crate::{Error, Level, Options, Source};

/// The environment variable that names the clang to use.
const SETTING: &str = "SINOPIA_CLANG";
/// A plain name comes last, since it may be of any version.
const VERSIONS: [&str; 5] = ["-19", "-20", "-21", "-22", ""];

/// The program that the environment variable `setting` names, or else `name` on the `PATH`.
pub(crate) fn find_llvm_tool(
    name: &str,
    setting: &str,
    purpose: &str,
    package: &str,
) -> Result<PathBuf, Error> {
    let path = env::var_os("PATH").unwrap_or_default();
    let find = |version| {
        let mut places =
            env::split_paths(&path).map(|folder| folder.join(format!("{name}{version}")));
        places.find(|path| path.is_file())
    };
    let named = env::var_os(setting).filter(|name| !name.is_empty()).map(PathBuf::from);
    named.or_else(|| VERSIONS.iter().find_map(find)).ok_or_else(|| Error::Io {
        action: format!("find {name}, {purpose} (on Debian, install {package}, or set {setting})"),
        cause: io::Error::new(io::ErrorKind::NotFound, "it is not on PATH"),
    })
}

/// Clang, with the target, the level and the C flags of `options`.
pub fn clang(options: &Options) -> Result<Command, Error> {
    let program = find_llvm_tool("clang", SETTING, "which reads C", "clang-19")?;
    let mut command = Command::new(program);
    command.args(
        options.target.iter().map(|to| format!("--target={}", sinopia_llvm::triple_name(to))),
    );
    // At -O0 clang states no alias tags or lifetimes, and forbids inlining.
    command.arg(match options.level {
        _ if options.runs_no_passes() => "-O0",
        Level::Os => "-Os",
        _ => "-O2",
    });
    command.args(options.debug.then_some("-g"));
    command.arg("-Qunused-arguments").args(&options.c_flags);
    Ok(command)
}

/// The IR of the C in `source`. Clang's own warnings and errors go to standard error.
pub(crate) fn translate(
    source: &Source,
    options: &Options,
    flags: &[&str],
) -> Result<Source, Error> {
    let mut command = clang(options)?;
    command.args(flags).args(["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", "-"]);
    let is_preprocessed = source.path.ends_with(".i");
    command.args(["-x", if is_preprocessed { "cpp-output" } else { "c" }, "--"]);
    match &source.file {
        Some(file) => command.arg(file),
        None => command.arg("-").stdin(Stdio::piped()),
    };
    let program = PathBuf::from(command.get_program());
    let mut child = command.stdout(Stdio::piped()).spawn().map_err(Error::io("run", &program))?;
    let input = child.stdin.take();
    let output = thread::scope(|scope| {
        // If clang stops reading, its status says why.
        input.map(|mut input| scope.spawn(move || input.write_all(source.text.as_bytes())));
        child.wait_with_output().map_err(Error::io("run", &program))
    })?;
    if !output.status.success() {
        return Err(Error::Input(format!("{}: clang refused it ({})", source.path, output.status)));
    }
    let text = String::from_utf8(output.stdout)
        .map_err(|error| Error::Input(format!("{}: {error}", source.path)))?;
    Ok(Source { path: source.path.clone(), language: Language::Llvm, text, file: None })
}

/// The error for a `fault` in the IR of `source`. A second translation, with lines, finds its place.
pub(crate) fn refusal(source: &Source, options: &Options, fault: &Diagnostic) -> Error {
    let place = translate(source, options, &["-g", "-w"]).ok().and_then(|ir| {
        let again = sinopia_llvm::read(&ir.text, false).err()?;
        sinopia_llvm::source_place(&ir.text, again.span)
    });
    Error::Input(format!("{}: {fault}", place.as_ref().unwrap_or(&source.path)))
}
