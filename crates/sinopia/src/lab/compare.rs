//! Pipelines side by side on one module.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::str::FromStr;
use std::time::Instant;

use serde::Serialize;
use sinopia_ir::Module;
use sinopia_opt::{PipelineError, Step};
use sinopia_search::{CpuModel, Enabling, Score, enablings};

use super::timing::{Executable, RunTime, in_turns};
use super::{Figures, code_bytes, has_main};
use crate::backend::cpu_model;
use crate::{Compiler, Error, Format, Level, Options, Pipeline};

/// A compilation is repeated, to find its least time, until this many seconds have gone.
const COMPILE_SECONDS: f64 = 0.1;

/// A pipeline with a name.
#[derive(Clone, Debug)]
pub struct Contender {
    /// How reports show it. The name of a level stands for all of the level, its back end included.
    pub name: String,
    /// Its passes.
    pub pipeline: Pipeline,
}

impl FromStr for Contender {
    type Err = PipelineError;

    fn from_str(text: &str) -> Result<Self, PipelineError> {
        Ok(Self { name: text.trim().into(), pipeline: text.parse()? })
    }
}

impl Contender {
    /// The options that compile by it, where `common` has the rest.
    pub fn options(&self, common: &Options) -> Options {
        let level = Level::from_name(&self.name);
        let passes = level.is_none().then(|| self.pipeline.clone());
        Options { level: level.unwrap_or(common.level), passes, ..common.clone() }
    }
}

/// What a comparison measures besides compile time, size and cost.
#[derive(Clone, Debug)]
pub struct Trial {
    /// How often each program runs, if the module has a `main`. With fewer than two, none does.
    pub rounds: usize,
    /// The arguments that they get.
    pub args: Vec<OsString>,
    /// Find which pass enables which, and what leaving out each pass costs.
    pub effects: bool,
}

impl Default for Trial {
    fn default() -> Self {
        Self { rounds: 5, args: Vec::new(), effects: true }
    }
}

/// The figures of each contender on one module.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// In the order of the contenders.
    pub pipelines: Vec<Row>,
    /// How the programs' outputs and statuses compare.
    pub outputs: Outputs,
}

/// The verdict on what the programs did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outputs {
    /// All did the same.
    Same,
    /// All did the same, and a signal ended them.
    Crashing,
    /// One did otherwise than the first.
    Different,
    /// One does not do the same each time, so nothing can be said.
    Varying,
    /// They were not run: there is no `main`, or there were to be no rounds.
    NotRun,
    /// They could not be linked with the C library alone.
    NotLinked,
}

/// The figures of one contender.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    /// Its name.
    pub pipeline: String,
    /// The least time of the passes and the back end.
    pub compile_seconds: f64,
    /// The size and the cost of the result.
    #[serde(flatten)]
    pub figures: Figures,
    /// Its run time, and the ratio to that of the first contender.
    pub run: Option<RunTime>,
    /// Which of its passes gave work to which.
    pub enablings: Vec<Enabling>,
    /// What its passes give, without the search that `-O3` and `-Os` end with.
    pub by_passes: Score,
    /// What they give without each of them, the dearest first.
    pub omissions: Vec<Omission>,
}

/// The result of a pipeline from which every run of one pass is left out.
#[derive(Clone, Debug, Serialize)]
pub struct Omission {
    /// That pass.
    pub pass: &'static str,
    /// The score without it.
    #[serde(flatten)]
    pub score: Score,
}

/// Compiles `module`, which is not yet optimised, by each of `contenders` with `options`.
pub fn compare(
    module: &Module,
    contenders: &[Contender],
    options: &Options,
    trial: &Trial,
) -> Result<Comparison, Error> {
    let cpu = cpu_model(module, options)?;
    let measured = contenders.iter().map(|each| measure(module, each, options, &cpu, trial));
    let (mut pipelines, objects): (Vec<_>, Vec<_>) = measured.collect::<Result<_, _>>()?;
    if trial.rounds < 2 || !has_main(module) || objects.is_empty() {
        return Ok(Comparison { pipelines, outputs: Outputs::NotRun });
    }
    let programs = objects.iter().map(|object| Executable::link(object, &module.triple));
    let programs = match programs.collect::<Result<Vec<_>, _>>() {
        Err(Error::Link(_)) => return Ok(Comparison { pipelines, outputs: Outputs::NotLinked }),
        programs => programs?,
    };
    let all = in_turns(&Vec::from_iter(&programs), trial.rounds, &trial.args, || false)?;
    for (row, runs) in pipelines.iter_mut().zip(&all) {
        row.run = Some(RunTime::new(&runs.seconds, &all[0].seconds));
    }
    let outputs = if all.iter().any(|runs| runs.varies) {
        Outputs::Varying
    } else if all.iter().any(|runs| runs.behaviour != all[0].behaviour) {
        Outputs::Different
    } else if all[0].crash().is_some() {
        Outputs::Crashing
    } else {
        Outputs::Same
    };
    Ok(Comparison { pipelines, outputs })
}

/// The row of `contender`, as yet without a run time, and its object.
fn measure(
    module: &Module,
    contender: &Contender,
    common: &Options,
    cpu: &CpuModel,
    trial: &Trial,
) -> Result<(Row, Vec<u8>), Error> {
    let options = contender.options(common);
    let mut compiler = Compiler::new(options.clone())?;
    let (first_start, mut compile_seconds) = (Instant::now(), f64::INFINITY);
    let (optimized, object) = loop {
        let (mut optimized, start) = (module.clone(), Instant::now());
        compiler.optimize(&mut optimized)?;
        let object = compiler.emit(&optimized, Format::Object)?;
        compile_seconds = compile_seconds.min(start.elapsed().as_secs_f64());
        if first_start.elapsed().as_secs_f64() > COMPILE_SECONDS {
            break (optimized, object);
        }
    };
    let figures = Figures { score: Score::of_module(&optimized, cpu), bytes: code_bytes(&object)? };
    let (pipeline, (enablings, omissions)) = (contender.name.clone(), Default::default());
    let by_passes = score_by(module, contender.pipeline.clone(), &options, cpu)?;
    let mut row =
        Row { pipeline, compile_seconds, figures, run: None, enablings, by_passes, omissions };
    if trial.effects {
        let how = sinopia_opt::Options { goal: options.level.goal(), ..Default::default() };
        row.enablings = self::enablings(module, &contender.pipeline, &how)?;
        row.omissions = self::omissions(module, &contender.pipeline, &options, cpu)?;
    }
    Ok((row, object))
}

fn omissions(
    module: &Module,
    pipeline: &Pipeline,
    options: &Options,
    cpu: &CpuModel,
) -> Result<Vec<Omission>, Error> {
    let omit = |pass| {
        Ok(Omission { pass, score: score_by(module, without(pipeline, pass), options, cpu)? })
    };
    let names = BTreeSet::from_iter(
        pipeline.flattened().iter().filter_map(Step::pass).map(|pass| pass.name),
    );
    let mut omissions = names.into_iter().map(omit).collect::<Result<Vec<_>, Error>>()?;
    omissions.sort_by(|a, b| b.score.cost.total_cmp(&a.score.cost));
    Ok(omissions)
}

fn score_by(
    module: &Module,
    passes: Pipeline,
    options: &Options,
    cpu: &CpuModel,
) -> Result<Score, Error> {
    let mut optimized = module.clone();
    Compiler::new(Options { passes: Some(passes), ..options.clone() })?.optimize(&mut optimized)?;
    Ok(Score::of_module(&optimized, cpu))
}

fn without(pipeline: &Pipeline, name: &str) -> Pipeline {
    let kept = pipeline.steps.iter().filter_map(|step| match step {
        Step::Repeat(body) => Some(Step::Repeat(without(body, name))),
        Step::Pass(pass) | Step::Site(pass, _) => (pass.name != name).then(|| step.clone()),
    });
    Pipeline { steps: kept.collect() }
}
