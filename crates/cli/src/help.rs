//! The examples in each command's help, and the completions.

use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;
use sinopia::Error;

use crate::args::Cli;
use crate::terminal::write_stdout;

/// Each goes in the help of its command. The first for each command is in the main help too.
const EXAMPLES: &[&str] = &[
    "build main.c util.c -o program",
    "build -g -O0 -c game.toy",
    "build -O3 --profile-use default.profile main.c",
    "build --emit ir --passes 'sroa,repeat(gvn,dce)' game.toy",
    "run game.toy -- level1",
    "run --target riscv64 main.c",
    "run --interpret - < game.toy",
    "passes --reverse",
    "explain game.toy -o game.html",
    "explain main.c --function parse --passes O1 --passes O2",
    "compare game.toy --passes O2 --passes 'sroa,gvn,dce'",
    "search game.toy --strategy fibo --objective size -o best.sir",
    "analyze game.toy --analysis liveness --function main",
    "check main.c game.toy",
    "reduce crash.c -o small.sir",
    "bisect wrong.c",
    "completions bash > ~/.local/share/bash-completion/completions/sinopia",
];

fn command_of(example: &str) -> &str {
    example.split(' ').next().unwrap_or_default()
}

fn with_examples<'a>(
    command: clap::Command,
    examples: impl Iterator<Item = &'a str>,
) -> clap::Command {
    let lines: String = examples.map(|example| format!("\n  sinopia {example}")).collect();
    if lines.is_empty() || command.get_after_help().is_some() {
        return command;
    }
    let heading = *command.get_styles().get_header();
    command.after_help(format!("{heading}Examples:{heading:#}{lines}"))
}

/// The whole command line.
pub(crate) fn command() -> clap::Command {
    let groups = EXAMPLES.chunk_by(|a, b| command_of(a) == command_of(b));
    with_examples(Cli::command(), groups.map(|group| group[0])).mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        with_examples(
            command,
            EXAMPLES.iter().copied().filter(|example| command_of(example) == name),
        )
    })
}

pub(crate) fn completions(shell: Shell) -> Result<ExitCode, Error> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "sinopia", &mut script);
    write_stdout(&script).map(|()| ExitCode::SUCCESS)
}

#[test]
fn the_examples_are_valid() {
    for example in EXAMPLES {
        let call = example.split(['<', '>']).next().unwrap();
        let words = shlex::split(&format!("sinopia {call}")).unwrap();
        command().try_get_matches_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
    }
}
