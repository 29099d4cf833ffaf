//! What the command prints.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{Style, Styles};
use sinopia::{Error, Report};

pub(crate) fn write_stdout(bytes: &[u8]) -> Result<(), Error> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(unwritten)
}

fn unwritten(cause: io::Error) -> Error {
    Error::Io { action: "write to standard output".into(), cause }
}

/// Prints the help or the version that was asked for, or what is wrong with the call.
pub(crate) fn show_usage(usage: clap::Error) -> Result<ExitCode, Error> {
    let printed = usage.print().and_then(|()| io::stdout().flush());
    if usage.use_stderr() {
        return Ok(ExitCode::from(2));
    }
    printed.map(|()| ExitCode::SUCCESS).map_err(unwritten)
}

/// If standard error is closed, there is nobody left to tell.
pub(crate) fn write_stderr(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

pub(crate) fn show_error(error: &Error) {
    let colour = AutoStream::choice(&io::stderr()) != ColorChoice::Never;
    let style = if colour { *Styles::styled().get_error() } else { Style::new() };
    write_stderr(&match error {
        Error::Source(diagnostics) => diagnostics.render(colour) + "\n",
        _ => format!("{style}error:{style:#} {error}\n"),
    });
}

pub(crate) fn show_report(report: &Report) {
    let mut text = report.changes.clone();
    text.extend(report.warnings.iter().map(|warning| format!("warning: {warning}\n")));
    for ((pass, event), count) in &report.counts {
        text += &format!("{count:>10}  {pass}: {event}\n");
    }
    let total: Duration = report.times.values().sum();
    let mut times: Vec<_> = report.times.iter().map(|(&name, &time)| (time, name)).collect();
    times.sort_by(|a, b| b.cmp(a));
    times.extend((!times.is_empty()).then_some((total, "in all")));
    for (time, name) in times {
        let (milliseconds, share) =
            (time.as_secs_f64() * 1e3, time.div_duration_f64(total) * 100.0);
        text += &format!("{milliseconds:>10.3} ms {share:>5.1}%  {name}\n");
    }
    write_stderr(&text);
}
