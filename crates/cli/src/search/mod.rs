//! `compare` and `search`.

mod args;
mod compare;
mod page;
mod record;
mod results;
mod run;
mod text;

use std::process::ExitCode;

use clap::Subcommand;
use sinopia::Error;

use crate::with_compiler;

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Show pipelines side by side: compile time, size, cost and run time
    #[command(after_help = "Examples:
  sinopia compare main.c --passes O1 --passes O2 --passes 'sroa,repeat(gvn,dce)'
  sinopia compare *.toy --passes O2 --passes O3 --format html -o report.html")]
    Compare(args::Compare),
    /// Search for a better order of passes, or backwards for a better program
    #[command(after_help = "Examples:
  sinopia search main.c --strategy orders --objective size --budget 30
  sinopia search main.c --strategy fibo -k 3 -o best.sir
  sinopia search corpus/*.ll --strategy exhaustive --shard 1/4 --results part1.jsonl")]
    Search(args::Search),
}

pub(crate) fn run(command: Command) -> Result<ExitCode, Error> {
    match command {
        Command::Compare(args) => with_compiler(&args.settings, |c| compare::run(c, &args)),
        Command::Search(args) => with_compiler(&args.settings, |c| run::search(c, &args)),
    }
}

/// `value` as JSON that a person can read too.
fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("a report is plain data") + "\n"
}
