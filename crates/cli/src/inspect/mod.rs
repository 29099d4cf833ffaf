//! `analyze` and `check`.

use std::process::ExitCode;

use clap::Subcommand;
use sinopia::Error;

#[derive(Subcommand)]
pub(crate) enum Command {}

pub(crate) fn run(command: Command) -> Result<ExitCode, Error> {
    match command {}
}
