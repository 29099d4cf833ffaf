//! `compare`.

use std::path::Path;
use std::process::ExitCode;

use clap::ValueEnum;
use serde::Serialize;
use sinopia::lab::{self, Comparison, Contender, Outputs, Trial};
use sinopia::{Compiler, Error, Level, Permissions, Source};

use super::args::{Compare, CompareFormat};
use super::{json, page, text};
use crate::outputs::{deliver, refuse_to_overwrite};

#[derive(Serialize)]
pub(super) struct Entry {
    pub(super) input: String,
    #[serde(flatten)]
    pub(super) comparison: Comparison,
}

pub(super) fn run(compiler: &mut Compiler, args: &Compare) -> Result<ExitCode, Error> {
    let output = args.output.as_deref().unwrap_or(Path::new("-"));
    refuse_to_overwrite(output, &args.inputs)?;
    let whole = |level: Level| Contender { name: level.name().into(), pipeline: level.pipeline() };
    let contenders = match &args.settings.passes[..] {
        [] => Level::ALL.map(whole).into(),
        given => given.to_vec(),
    };
    let rounds = if args.no_run { 0 } else { args.rounds.into() };
    let trial = Trial { rounds, args: args.args.clone(), effects: !args.no_effects };
    let mut entries = Vec::new();
    for path in &args.inputs {
        let module = compiler.read(&Source::open(path)?)?;
        let comparison = lab::compare(&module, &contenders, compiler.options(), &trial)?;
        entries.push(Entry { input: path.display().to_string(), comparison });
    }
    let by_name = || CompareFormat::from_str(output.extension()?.to_str()?, true).ok();
    let report = match args.format.or_else(by_name).unwrap_or(CompareFormat::Text) {
        CompareFormat::Text => {
            let each =
                entries.iter().map(|entry| text::comparison(&entry.input, &entry.comparison));
            Vec::from_iter(each).join("\n").into()
        }
        CompareFormat::Json => json(&serde_json::json!({ "results": entries })).into(),
        CompareFormat::Csv => csv(&entries).expect("a vector takes any row"),
        CompareFormat::Html => page::page(&entries).into(),
    };
    deliver(output, &report, Permissions::Data)?;
    match entries.iter().find(|entry| entry.comparison.outputs == Outputs::Different) {
        Some(Entry { input, .. }) => Err(Error::Input(format!(
            "{input} behaves otherwise under another pipeline; `sinopia run --interpret` shows whether \
             it is undefined, and `sinopia bisect` names a pass at fault"
        ))),
        None => Ok(ExitCode::SUCCESS),
    }
}

#[derive(Serialize)]
struct Line<'a> {
    input: String,
    pipeline: &'a str,
    compile_seconds: f64,
    size: usize,
    bytes: u64,
    cost: f64,
    run_seconds: Option<f64>,
    ratio: Option<f64>,
    ratio_low: Option<f64>,
    ratio_high: Option<f64>,
    significant: Option<bool>,
    outputs: Outputs,
}

fn csv(entries: &[Entry]) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for Entry { input, comparison } in entries {
        // A spreadsheet would take such a name for a formula. With this start it names the same file.
        let start = if input.starts_with(['=', '+', '-', '@', '\t', '\r']) { "./" } else { "" };
        for row in &comparison.pipelines {
            writer.serialize(Line {
                input: format!("{start}{input}"),
                pipeline: &row.pipeline,
                compile_seconds: row.compile_seconds,
                size: row.figures.score.size,
                bytes: row.figures.bytes,
                cost: row.figures.score.cost,
                run_seconds: row.run.map(|run| run.seconds.mean),
                ratio: row.run.map(|run| run.ratio.mean),
                ratio_low: row.run.map(|run| run.ratio.low),
                ratio_high: row.run.map(|run| run.ratio.high),
                significant: row.run.map(|run| run.significant),
                outputs: comparison.outputs,
            })?;
        }
    }
    Ok(writer.into_inner()?)
}
