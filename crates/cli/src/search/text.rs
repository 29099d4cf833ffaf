//! The reports of `compare` and `search` as text.

use std::collections::BTreeMap;

use sinopia::lab::{Comparison, Outputs, Row, RunTime};
use sinopia::search::{FunctionOutcome, Score};

use super::record::Record;

/// A pipeline that several inputs in a row share stands once, after them.
pub(super) fn records(records: &[Record]) -> String {
    let whole = |record: &Record| record.pipeline.clone().filter(|_| record.functions.is_empty());
    let mut text = String::new();
    for group in records.chunk_by(|a, b| whole(a) == whole(b)) {
        text.extend(group.iter().map(record));
        text.extend(
            whole(&group[0]).map(|pipeline| format!("  {}\n", flags(&group[0], &pipeline))),
        );
    }
    text
}

fn record(record: &Record) -> String {
    let Record { input, baseline, best, evaluated, seconds, .. } = record;
    let end = match record.finished {
        _ if record.interrupted => ", interrupted",
        Some(true) => ", finished",
        Some(false) => ", not finished within the budget",
        None => "",
    };
    let mut text = format!(
        "{input}: {}, bytes {} → {} ({evaluated} evaluated in {seconds:.2} s{end})\n",
        change(baseline.score, best.score),
        baseline.bytes,
        best.bytes,
    );
    text.extend(record.run.map(|run| format!("  run time {}, {}\n", time(run), verdict(run))));
    text.extend(
        record
            .functions
            .iter()
            .filter(|each| each.best != each.baseline)
            .map(|each| function(record, each)),
    );
    text.extend(record.refusals.iter().map(|why| format!("  refused a better score: {why}\n")));
    text
}

fn function(record: &Record, function: &FunctionOutcome) -> String {
    let FunctionOutcome { name, baseline, best, checked_runs, path, .. } = function;
    let step = |step: &sinopia::search::Waypoint| {
        [step.passes.clone(), step.score.size.to_string(), cost(step.score.cost)]
    };
    let steps = table("    ", ["step", "size", "cost"], path.iter().map(step));
    let pipeline: String =
        function.pipeline().iter().map(|all| format!("    {}\n", flags(record, all))).collect();
    format!(
        "  {name}: {}, checked in {checked_runs} runs\n{steps}{pipeline}",
        change(*baseline, *best)
    )
}

/// The flags that compile by `pipeline`. The level still decides what the passes aim for.
fn flags(record: &Record, pipeline: &str) -> String {
    let level = record.flags.split(' ').find(|flag| flag.starts_with("-O") && *flag != "-O2");
    format!("{} --passes '{pipeline}'", level.unwrap_or("")).trim_start().into()
}

fn change(old: Score, new: Score) -> String {
    format!("size {} → {}, cost {} → {}", old.size, new.size, cost(old.cost), cost(new.cost))
}

pub(super) fn cost(cost: f64) -> String {
    if cost < 1e7 { cost.to_string() } else { format!("{cost:.3e}") }
}

pub(super) fn milliseconds(seconds: f64) -> String {
    format!("{:.2} ms", seconds * 1e3)
}

pub(super) fn time(run: RunTime) -> String {
    let margin = (run.seconds.high / run.seconds.mean - 1.0) * 100.0;
    format!("{} ±{margin:.1}%", milliseconds(run.seconds.mean))
}

pub(super) fn verdict(RunTime { ratio, significant, .. }: RunTime) -> String {
    if significant {
        format!("×{:.3} ({:.3} to {:.3})", ratio.mean, ratio.low, ratio.high)
    } else {
        "no difference".into()
    }
}

pub(super) fn outputs(outputs: Outputs) -> &'static str {
    match outputs {
        Outputs::Same => "the outputs agree",
        Outputs::Crashing => "the outputs agree, but a signal ends each program",
        Outputs::Different => "THE OUTPUTS DIFFER",
        Outputs::Varying => "the output varies from run to run, so it is not compared",
        Outputs::NotRun => "not run",
        Outputs::NotLinked => "not run, since it does not link with the C library alone",
    }
}

/// How much more `new` is than `old`, as in `+4.2%`.
pub(super) fn percent(old: f64, new: f64) -> String {
    if old == new { "0".into() } else { format!("{:+.1}%", (new / old - 1.0) * 100.0) }
}

pub(super) const COLUMNS: [&str; 7] =
    ["pipeline", "compile", "size", "bytes", "cost", "run", "beside the first"];

/// The cells of the row at `index`, under [`COLUMNS`].
pub(super) fn cells((index, row): (usize, &Row)) -> [String; 7] {
    [
        row.pipeline.clone(),
        milliseconds(row.compile_seconds),
        row.figures.score.size.to_string(),
        row.figures.bytes.to_string(),
        cost(row.figures.score.cost),
        row.run.map(time).unwrap_or_default(),
        row.run.filter(|_| index > 0).map(verdict).unwrap_or_default(),
    ]
}

pub(super) fn comparison(input: &str, comparison: &Comparison) -> String {
    let rows = comparison.pipelines.iter().enumerate().map(cells);
    let mut text =
        format!("{input}: {}\n{}", outputs(comparison.outputs), table("  ", COLUMNS, rows));
    for row in comparison.pipelines.iter().filter(|row| !row.omissions.is_empty()) {
        text += &format!("\n  the passes of {}:\n{}", row.pipeline, effects(row));
    }
    text
}

/// A line for each pass that made a difference.
fn effects(row: &Row) -> String {
    let mut enabled = BTreeMap::<_, Vec<_>>::new();
    for each in &row.enablings {
        enabled.entry(&*each.pass).or_default().push(format!("{} ({})", each.enables, each.times));
    }
    let whole = row.by_passes;
    let matters =
        row.omissions.iter().filter(|it| it.score != whole || enabled.contains_key(it.pass));
    let lines = matters.map(|omission| {
        let names = enabled.get(omission.pass).map_or(&[][..], |all| &all[..all.len().min(4)]);
        [
            omission.pass.into(),
            percent(whole.size as f64, omission.score.size as f64),
            percent(whole.cost, omission.score.cost),
            names.join(", "),
        ]
    });
    table("    ", ["pass", "size without", "cost without", "enables"], lines)
}

/// The first column is set left, and so is a last one of words. Numbers are set right.
fn table<const N: usize>(
    indent: &str,
    head: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = std::iter::once(head.map(String::from)).chain(rows).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells =
            row.iter().zip(widths).enumerate().map(|(column, (cell, width))| match column {
                _ if column == 0 || column == N - 1 && N > 3 => format!("{cell:width$}"),
                _ => format!("{cell:>width$}"),
            });
        format!("{indent}{}\n", Vec::from_iter(cells).join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
