//! Runs a search with a compiler's options, and times programs for it where that is the objective.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Instant;

use sinopia_ir::Module;
use sinopia_opt::{Pass, Step};
use sinopia_search::{Budget, Fibo, Objective, Outcome, Progress, Search};

use super::timing::{Estimate, Executable, RunTime, Runs, in_turns};
use super::{Figures, code_bytes, has_main};
use crate::backend::{cpu_model, pass_options};
use crate::{Compiler, Error, Format, Options, Report};

/// The environment variable that names LLVM's `opt`.
const OPT_SETTING: &str = "SINOPIA_OPT";
/// A candidate must look faster in this many rounds, and then be so beyond the noise in that many.
const ROUNDS: [usize; 2] = [2, 10];

/// A way to search.
#[derive(Clone, Debug)]
pub enum Strategy {
    /// One order of passes for all the inputs.
    Orders,
    /// An order of passes for each function.
    OrdersByFunction,
    /// Every order of passes, for each function.
    Exhaustive,
    /// Reverse passes and then forward ones, for each function.
    Fibo(Fibo),
}

/// What a search makes less.
#[derive(Clone, Debug)]
pub enum Measure {
    /// Size, cost or both.
    Static(Objective),
    /// The time of a run with these arguments. [`Strategy::Orders`] times each new program. The
    /// others go by cost, and then time their winner.
    Time(Vec<OsString>),
}

/// What to search for.
#[derive(Clone, Debug)]
pub struct Request {
    /// How.
    pub strategy: Strategy,
    /// What is made less.
    pub measure: Measure,
    /// The limits for each input, or with [`Strategy::Orders`] for all. That search needs one.
    pub budget: Budget,
    /// Decides the random choices.
    pub seed: u64,
    /// If there are any, only the functions with these names count.
    pub functions: Vec<String>,
    /// Passes of your own, whose places in the order are searched too.
    pub own_passes: Vec<&'static Pass>,
}

impl Request {
    /// A search by cost, of up to 20,000 evaluations.
    pub fn new(strategy: Strategy) -> Self {
        let budget = Budget { time: None, evaluations: Some(20_000) };
        let (measure, (seed, functions, own_passes)) =
            (Measure::Static(Objective::Cost), Default::default());
        Self { strategy, measure, budget, seed, functions, own_passes }
    }
}

/// The result for one input.
#[derive(Clone, Debug)]
pub struct Found {
    /// The best program, and how it was found.
    pub outcome: Outcome,
    /// The figures of the ordinary pipeline.
    pub baseline: Figures,
    /// Those of the best program.
    pub best: Figures,
    /// If time was the objective, that of the best program beside the baseline's, in runs of their own.
    pub run: Option<RunTime>,
}

/// LLVM's `opt`, from a setting or from the `PATH`.
pub fn find_opt() -> Result<PathBuf, Error> {
    crate::clang::find_llvm_tool("opt", OPT_SETTING, "which is the forward step", "llvm-19")
}

/// Searches for better programs than `compiler` makes of `inputs`, which are not yet optimised.
pub fn search(
    compiler: &mut Compiler,
    inputs: &[Module],
    request: &Request,
    progress: &Progress,
) -> Result<Vec<Found>, Error> {
    let Some(first) = inputs.first() else { return Ok(Vec::new()) };
    let defines = |name: &&String| {
        inputs
            .iter()
            .any(|input| input.find_symbol(name).is_some_and(|it| input.bodies[it].is_some()))
    };
    if let Some(name) = request.functions.iter().find(|name| !defines(name)) {
        return Err(Error::Input(format!("there is no function `{name}`")));
    }
    if matches!(request.measure, Measure::Time(_)) && !inputs.iter().all(has_main) {
        return Err(Error::Input("only a program with a `main` can be timed".into()));
    }
    compiler.stage(compiler.may_use_threads(), |options, parallel, _| {
        let mut search = plain_search(first, options, parallel, progress)?;
        (search.budget, search.seed) = (request.budget, request.seed);
        search.functions.clone_from(&request.functions);
        search.moves.extend(request.own_passes.iter().copied().map(Step::Pass));
        let referee = match &request.measure {
            Measure::Time(args) => Some(Referee { options, args, progress }),
            &Measure::Static(objective) => {
                search.objective = objective;
                None
            }
        };
        let outcomes = outcomes(&search, inputs, &request.strategy, referee.as_ref())?;
        let judged = matches!(request.strategy, Strategy::Orders);
        outcomes
            .into_iter()
            .map(|outcome| found(outcome, options, referee.as_ref(), judged))
            .collect()
    })
}

/// A search that tries to beat what `options` make of `module`.
fn plain_search<'p>(
    module: &Module,
    options: &Options,
    parallel: bool,
    progress: &'p Progress,
) -> Result<Search<'p>, Error> {
    let mut search = Search::new(options.level, cpu_model(module, options)?, progress);
    search.options = sinopia_opt::Options {
        time_passes: false,
        stats: false,
        print_changed: false,
        ..pass_options(module, options, parallel)
    };
    if let Some(passes) = &options.passes {
        (search.pipeline, search.level) = ((passes.clone(), passes.to_string()), None);
    }
    Ok(search)
}

/// Runs the search that `-O3` and `-Os` end with.
pub(crate) fn polish(
    module: &mut Module,
    options: &Options,
    parallel: bool,
    report: &mut Report,
) -> Result<(), Error> {
    if Search::objective_of(options.level).is_none() {
        // The name of the CPU is checked even if no back end runs.
        return cpu_model(module, options).map(drop);
    }
    let (start, progress) = (Instant::now(), Progress::default());
    let search = plain_search(module, options, parallel, &progress)?;
    let Some(outcome) = search.polish(module)? else { return Ok(()) };
    *module = outcome.module;
    if options.stats {
        let improved = outcome.functions.iter().filter(|each| each.best != each.baseline).count();
        *report.counts.entry(("(search)", "functions improved")).or_default() += improved;
        *report.counts.entry(("(search)", "programs tried")).or_default() +=
            outcome.evaluated as usize;
    }
    if options.time_passes {
        *report.times.entry("(search)").or_default() += start.elapsed();
    }
    Ok(())
}

fn outcomes(
    search: &Search<'_>,
    inputs: &[Module],
    strategy: &Strategy,
    referee: Option<&Referee<'_>>,
) -> Result<Vec<Outcome>, sinopia_search::Error> {
    let each = inputs.iter();
    match (strategy, referee) {
        (Strategy::Orders, None) => search.orders(inputs, None),
        (Strategy::Orders, Some(referee)) => {
            search.orders(inputs, Some(&mut |new, old| Ok(referee.prefers(new, old)?)))
        }
        (Strategy::OrdersByFunction, _) => {
            each.map(|input| search.orders_by_function(input)).collect()
        }
        (Strategy::Exhaustive, _) => each.map(|input| search.exhaustive(input)).collect(),
        (Strategy::Fibo(fibo), _) => each.map(|input| search.fibo(input, fibo)).collect(),
    }
}

/// Adds the figures that need machine code. Unless the `referee` has `judged` already, it does now.
fn found(
    mut outcome: Outcome,
    options: &Options,
    referee: Option<&Referee<'_>>,
    judged: bool,
) -> Result<Found, Error> {
    let mut run = None;
    if let Some(referee) = referee {
        let both = [std::slice::from_ref(&outcome.module), std::slice::from_ref(&outcome.ordinary)];
        if !judged && !referee.prefers(both[0], both[1])? {
            outcome.give_up();
        }
        let programs = [referee.link(&outcome.module)?, referee.link(&outcome.ordinary)?];
        let runs = referee.in_turns(&programs, ROUNDS[1])?;
        run = runs.map(|runs| RunTime::new(&runs[0].seconds, &runs[1].seconds));
    }
    let figures = |module, score| {
        Ok::<_, Error>(Figures { score, bytes: code_bytes(&object(module, options)?)? })
    };
    let (baseline, best) =
        (figures(&outcome.ordinary, outcome.baseline)?, figures(&outcome.module, outcome.best)?);
    Ok(Found { outcome, baseline, best, run })
}

fn object(module: &Module, options: &Options) -> Result<Vec<u8>, Error> {
    Compiler::new(options.clone())?.emit(module, Format::Object)
}

/// Decides between programs by running them.
struct Referee<'a> {
    options: &'a Options,
    args: &'a [OsString],
    progress: &'a Progress,
}

impl Referee<'_> {
    fn link(&self, module: &Module) -> Result<Executable, Error> {
        Executable::link(&object(module, self.options)?, &module.triple)
    }

    /// The runs of a new program and an old one, unless the search is interrupted.
    fn in_turns(&self, pair: &[Executable; 2], rounds: usize) -> Result<Option<Vec<Runs>>, Error> {
        let is_interrupted = || self.progress.interrupted.load(Ordering::Relaxed);
        let runs = in_turns(&pair.each_ref(), rounds, self.args, is_interrupted)?;
        match runs[1].crash() {
            _ if is_interrupted() => Ok(None),
            Some(status) => {
                Err(Error::Input(format!("it cannot be timed, since it ends with {status}")))
            }
            None => Ok(Some(runs)),
        }
    }

    /// Whether the `new` programs do what the `old` do, and faster by their geometric mean.
    fn prefers(&self, new: &[Module], old: &[Module]) -> Result<bool, Error> {
        let link = |(new, old)| Ok([self.link(new)?, self.link(old)?]);
        let pairs = new.iter().zip(old).map(link).collect::<Result<Vec<_>, Error>>()?;
        let mut ratio = Estimate { mean: 0.0, low: 0.0, high: 0.0 };
        for rounds in ROUNDS {
            let mut ratios = vec![1.0; rounds];
            for pair in &pairs {
                let agree =
                    |runs: &Vec<Runs>| runs[0].behaviour == runs[1].behaviour || runs[1].varies;
                let Some(runs) = self.in_turns(pair, rounds)?.filter(agree) else {
                    return Ok(false);
                };
                for (ratio, (new, old)) in
                    ratios.iter_mut().zip(runs[0].seconds.iter().zip(&runs[1].seconds))
                {
                    *ratio *= (new / old).powf(1.0 / pairs.len() as f64);
                }
            }
            ratio = Estimate::of(ratios);
            if ratio.mean >= 1.0 {
                break;
            }
        }
        Ok(ratio.high < 1.0)
    }
}
