//! The `sinopia` command. It is a library only so that the tests can build it too.

mod args;
mod cc;
mod commands;
mod crash;
mod help;
mod inputs;
mod inspect;
mod outputs;
mod reduce;
mod run;
mod search;
mod terminal;

use std::path::Path;
use std::process::ExitCode;

use clap::FromArgMatches;
use sinopia::{Compiler, Error, Options};

use args::{Cli, Command, Settings};

/// Runs the command with the process's arguments.
pub fn main() -> ExitCode {
    crash::catch_panics();
    // Under this name the command is one word, which is all that some build systems allow.
    let mut args = std::env::args_os().peekable();
    let is_named_cc = args.next().is_some_and(|name| Path::new(&name).ends_with("sinopia-cc"));
    // Cargo's `cc` crate leaves the second word out when it asks which compiler this is.
    let is_cc = is_named_cc || args.peek().is_some_and(|first| first == "-E" || first == "-?");
    let status = match is_cc {
        true => cc::run(args.collect()),
        false => help::command()
            .try_get_matches()
            .and_then(|found| Cli::from_arg_matches(&found))
            .map_or_else(terminal::show_usage, |cli| perform(cli.command)),
    };
    status.unwrap_or_else(|error| {
        terminal::show_error(&error);
        ExitCode::from(match error {
            Error::Usage(_) => 2,
            Error::Bug(_) => {
                crash::show_reproduction();
                crash::BUG_STATUS
            }
            _ => 1,
        })
    })
}

fn perform(command: Command) -> Result<ExitCode, Error> {
    match command {
        Command::Build(build) => with_options(build.options(), |c| commands::build(c, &build)),
        Command::Run(run) => with_compiler(&run.settings, |c| run::run(c, &run)),
        Command::Cc { args } => cc::run(args),
        Command::Passes { reverse } => commands::passes(reverse),
        Command::Explain(explain) => commands::explain(&explain),
        Command::Completions { shell } => help::completions(shell),
        Command::Search(command) => search::run(command),
        Command::Inspect(command) => inspect::run(command),
        Command::Reduce(reduce) => {
            with_compiler(&reduce.case.settings, |c| reduce::reduce(c, &reduce))
        }
        Command::Bisect(case) => with_compiler(&case.settings, |c| reduce::bisect(c, &case)),
    }
}

fn with_compiler(
    settings: &Settings,
    command: impl FnOnce(&mut Compiler) -> Result<ExitCode, Error>,
) -> Result<ExitCode, Error> {
    with_options(settings.options(), command)
}

fn with_options(
    options: Options,
    command: impl FnOnce(&mut Compiler) -> Result<ExitCode, Error>,
) -> Result<ExitCode, Error> {
    let mut compiler = Compiler::new(options)?;
    let status = command(&mut compiler);
    terminal::show_report(compiler.report());
    status
}
