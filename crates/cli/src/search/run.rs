//! `search`: takes the inputs in turn, shows progress, and keeps what is found.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressState, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use sinopia::ir::Module;
use sinopia::lab::{self, Request};
use sinopia::search::Progress;
use sinopia::{Compiler, Error, Permissions, Source};

use super::args::{Scope, Search, SearchFormat};
use super::record::{Record, digest};
use super::results::Results;
use super::{json, text};
use crate::outputs::{deliver, refuse_to_overwrite};
use crate::terminal::{show_error, write_stderr, write_stdout};

pub(super) fn search(compiler: &mut Compiler, args: &Search) -> Result<ExitCode, Error> {
    let request = args.request()?;
    let inputs: Vec<_> = args.own_inputs().collect();
    check_outputs(args)?;
    let mut results = args.results.as_deref().map(Results::open).transpose()?;
    let progress = Arc::new(Progress::default());
    stop_on_signals(&progress)?;
    let bar = progress_bar(&progress, inputs.len());

    let (mut records, mut status) = (Vec::new(), ExitCode::SUCCESS);
    let together = if args.scope == Scope::Corpus { inputs.len().max(1) } else { 1 };
    for group in inputs.chunks(together).take_while(|_| !progress.interrupted.load(Relaxed)) {
        bar.set_message(group[0].display().to_string());
        match search_together(compiler, args, group, &request, &progress, results.as_mut()) {
            Ok(new) => records.extend(new),
            // One bad input does not cost a corpus its other results.
            Err(error)
                if group.len() < inputs.len()
                    && !matches!(error, Error::Bug(_) | Error::Usage(_)) =>
            {
                bar.suspend(|| show_error(&error));
                status = ExitCode::FAILURE;
            }
            Err(error) => return Err(error),
        }
        bar.inc(group.len() as u64);
    }
    let left = inputs.len() as u64 - bar.position();
    bar.finish_and_clear();
    if left > 0 {
        write_stderr(&format!("note: the interrupt left {left} of the inputs unsearched\n"));
    }
    let report = match args.format {
        SearchFormat::Text => text::records(&records),
        SearchFormat::Json => json(&serde_json::json!({ "results": records })),
    };
    if args.output.as_deref() == Some(Path::new("-")) {
        write_stderr(&report);
    } else {
        write_stdout(report.as_bytes())?;
    }
    Ok(status)
}

/// Searches `paths`, unless `results` has the same search of them already.
fn search_together(
    compiler: &mut Compiler,
    args: &Search,
    paths: &[&PathBuf],
    request: &Request,
    progress: &Progress,
    results: Option<&mut Results<'_>>,
) -> Result<Vec<Record>, Error> {
    let modules = paths.iter().map(|path| compiler.read(&Source::open(path)?));
    let modules = modules.collect::<Result<Vec<_>, _>>()?;
    let earlier = |(path, module): (&&PathBuf, &Module)| {
        let key = [path.display().to_string(), args.flags(), digest(&module.to_string())];
        let record = results.as_ref()?.earlier(&key)?;
        let is_written = |output| {
            fs::read_to_string(output).is_ok_and(|text| digest(&text) == record.digests[1])
        };
        output_for(args, path).is_none_or(is_written).then(|| record.clone())
    };
    if let Some(records) = paths.iter().zip(&modules).map(earlier).collect() {
        return Ok(records);
    }

    let start = Instant::now();
    let all = lab::search(compiler, &modules, request, progress).map_err(|error| {
        match (error, paths) {
            (Error::Input(why), [path]) => Error::Input(format!("{}: {why}", path.display())),
            (error, _) => error,
        }
    })?;
    let (seconds, interrupted) =
        (start.elapsed().as_secs_f64(), progress.interrupted.load(Relaxed));
    let mut records = Vec::new();
    for ((path, module), found) in paths.iter().zip(&modules).zip(all) {
        if let Some(output) = output_for(args, path) {
            deliver(&output, found.outcome.module.to_string().as_bytes(), Permissions::Data)?;
        }
        let input = path.display().to_string();
        records.push(Record::new(input, args, module, &found, seconds, interrupted));
    }
    if let Some(results) = results {
        records.iter().try_for_each(|record| results.add(record))?;
    }
    Ok(records)
}

/// Where the best program for `input` goes.
fn output_for(args: &Search, input: &Path) -> Option<PathBuf> {
    let output = args.output.clone()?;
    let name = Path::new(input.file_name().unwrap_or_default()).with_extension("sir");
    Some(if output.is_dir() { output.join(name) } else { output })
}

fn check_outputs(args: &Search) -> Result<(), Error> {
    // A search can take hours, so it must not learn only then that its winner has nowhere to go.
    if let Some(output) = &args.output {
        let is_folder = output.as_os_str().as_encoded_bytes().ends_with(b"/");
        let folder = if is_folder { Some(&**output) } else { output.parent() };
        let folder = Path::new(".").join(folder.unwrap_or(output));
        fs::metadata(&folder).map_err(Error::io("write", output))?;
    }
    let mut taken = HashSet::new();
    let outputs = args.inputs.iter().filter_map(|input| output_for(args, input));
    for output in outputs.chain(args.results.clone()) {
        refuse_to_overwrite(&output, &args.inputs)?;
        if let Some(output) = taken.replace(output) {
            return Err(Error::Usage(format!(
                "{} would be written twice; for several inputs, -o takes a folder, and their names must differ",
                output.display()
            )));
        }
    }
    Ok(())
}

/// The first signal ends the search with its best so far, and a second ends the process.
fn stop_on_signals(progress: &Progress) -> Result<(), Error> {
    let register = |signal| {
        signal_hook::flag::register_conditional_default(signal, Arc::clone(&progress.interrupted))?;
        signal_hook::flag::register(signal, Arc::clone(&progress.interrupted)).map(drop)
    };
    let registered = [SIGINT, SIGTERM].into_iter().try_for_each(register);
    registered.map_err(|cause| Error::Io { action: "catch interrupts".into(), cause })
}

/// It shows only on a terminal.
fn progress_bar(progress: &Arc<Progress>, inputs: usize) -> ProgressBar {
    let progress = Arc::clone(progress);
    let counts = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
        let [tried, better] =
            [&progress.evaluated, &progress.improvements].map(|n| HumanCount(n.load(Relaxed)));
        _ = write!(out, "{tried} tried, {better} better");
    };
    let style =
        ProgressStyle::with_template("{spinner} {elapsed} [{pos}/{len}] {counts}  {wide_msg}");
    let style = style.expect("the template is valid").with_key("counts", counts);
    let bar = ProgressBar::new(inputs as u64)
        .with_style(style)
        .with_finish(indicatif::ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar
}
