//! `sinopia cc`: a C compiler's command line. Clang reads the C, Sinopia compiles it, and the
//! system's driver assembles and links.

mod flags;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Parser;
use sinopia::{Compiler, Error, Format, Options, Permissions, Source, Toolchain, clang};
use tempfile::TempDir;

use self::flags::{Flags, Goal, Item, Language};
use crate::args::Settings;
use crate::outputs::{deliver, local_name, refuse_to_overwrite};
use crate::terminal::{show_report, write_stdout};

#[derive(Parser)]
#[command(name = "sinopia cc", no_binary_name = true, args_override_self = true)]
struct OwnFlags {
    #[command(flatten)]
    settings: Settings,
}

pub(crate) fn run(args: Vec<OsString>) -> Result<ExitCode, Error> {
    let flags = Flags::parse(args)?;
    let own = OwnFlags::parse_from(&flags.sinopia).settings.options();
    let options = Options { c_flags: flags.clang.clone(), ..own };
    let sources: Vec<_> = flags.sources().map(|(path, _)| path.clone()).collect();
    flags.output.iter().try_for_each(|output| refuse_to_overwrite(output, &sources))?;
    // `-v` alone asks for the version.
    let is_idle = flags.query.is_empty() && flags.clang.contains(&"-v".into());
    match flags.goal {
        Goal::Driver => finish(system_cc(&options).args(&flags.query)),
        _ if flags.goal == Goal::Clang || is_idle => {
            if flags.query.contains(&"--version".into()) {
                write_stdout(
                    format!("sinopia {}, with the front end of ", env!("CARGO_PKG_VERSION"))
                        .as_bytes(),
                )?;
            }
            let output = flags.output.iter().flat_map(|path| [Path::new("-o"), path]);
            finish(clang(&options)?.args(&flags.query).args(output))
        }
        _ if let Some(flag) = &flags.refused => {
            Err(Error::Input(format!("`{flag}` is not supported")))
        }
        Goal::Link => link(&flags, &options),
        _ if sources.is_empty() => Err(Error::Usage("there is nothing to compile".into())),
        _ if sources.len() > 1 && flags.output.is_some() => {
            Err(Error::Usage("with -c or -S, -o takes one input".into()))
        }
        goal => {
            for (path, language) in flags.sources() {
                let usual = || local_name(path, if goal == Goal::Object { "o" } else { "s" });
                let output = flags.output.clone().unwrap_or_else(usual);
                refuse_to_overwrite(&output, &sources)?;
                compile(&flags, &options, (path, language), &output, &output)?;
            }
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn system_cc(options: &Options) -> Command {
    options.target.as_ref().map_or(Toolchain::HOST, Toolchain::of).linker()
}

/// Runs a tool that prints its own errors.
fn finish(command: &mut Command) -> Result<ExitCode, Error> {
    let program = PathBuf::from(command.get_program());
    match command.status().map_err(Error::io("run", &program))? {
        status if status.success() => Ok(ExitCode::SUCCESS),
        status => Err(Error::Input(format!("{} ended with {status}", program.display()))),
    }
}

fn scratch() -> Result<TempDir, Error> {
    TempDir::with_prefix("sinopia").map_err(Error::io("make a folder in", &std::env::temp_dir()))
}

/// Has the system's driver make `output`. Left to itself, it would remove an old one on failure.
fn produce(driver: &mut Command, output: &Path, permissions: Permissions) -> Result<(), Error> {
    let folder = scratch()?;
    let made = folder.path().join(output.file_name().unwrap_or("output".as_ref()));
    finish(driver.arg("-o").arg(&made))?;
    // A flag such as `-Wl,--version` makes nothing.
    if !made.exists() {
        return Ok(());
    }
    deliver(output, &std::fs::read(&made).map_err(Error::io("read", &made))?, permissions)
}

/// Compiles one input to `output`. A list of its dependencies calls that `target`.
fn compile(
    flags: &Flags,
    options: &Options,
    (path, language): (&Path, Language),
    output: &Path,
    target: &Path,
) -> Result<(), Error> {
    let (format, stop) = if flags.goal == Goal::Assembly {
        (Format::Assembly, "-E")
    } else {
        (Format::Object, "-c")
    };
    let source = match language {
        Language::C => Source::c_file(path),
        Language::Ir => Source::open(path)?,
        Language::Assembly(name) => {
            let mut driver = system_cc(options);
            driver.args(&flags.assembler).args(flags.dependency_flags(target));
            return produce(driver.args([stop, "-x", name]).arg(path), output, Permissions::Data);
        }
    };
    let mut options = options.clone();
    options.c_flags.extend(flags.dependency_flags(target));
    let mut compiler = Compiler::new(options)?;
    let bytes = compiler.compile(&source, format);
    show_report(compiler.report());
    deliver(output, &bytes?, Permissions::Data)
}

fn link(flags: &Flags, options: &Options) -> Result<ExitCode, Error> {
    if flags.items.is_empty() {
        return Err(Error::Usage("there are no inputs".into()));
    }
    let folder = scratch()?;
    let mut driver = system_cc(options);
    for (index, item) in flags.items.iter().enumerate() {
        match item {
            Item::Argument(argument) => driver.arg(argument),
            Item::Source(path, language) => {
                let object = folder.path().join(format!("{index}.o"));
                let target = flags.output.clone().unwrap_or_else(|| local_name(path, "o"));
                compile(flags, options, (path, *language), &object, &target)?;
                driver.arg(object)
            }
        };
    }
    let output = flags.output.as_deref().unwrap_or("a.out".as_ref());
    produce(&mut driver, output, Permissions::Executable).map(|()| ExitCode::SUCCESS)
}
