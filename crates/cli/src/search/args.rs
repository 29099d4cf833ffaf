//! The arguments of `compare` and `search`.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use sinopia::Error;
use sinopia::lab::{self, Measure, Request};
use sinopia::search::{self, Budget, Fibo};

use crate::args::Settings;

/// The time for each input, if no limit is given. A search of orders then also ends after so many.
const DEFAULT_TIME: Duration = Duration::from_secs(10);
const DEFAULT_ORDERS: u64 = 20_000;

#[derive(Args)]
#[command(mut_arg("passes", |arg| arg.help(
    "A pipeline or a level's name; give one for each to compare [default: O0, O1, O2, O3, Os]"
)))]
pub(crate) struct Compare {
    /// .c, .ll, .toy and .sir files, each taken alone
    #[arg(required = true, value_name = "INPUT")]
    pub(super) inputs: Vec<PathBuf>,
    /// The form of the report [default: by the name of OUT, or text]
    #[arg(long)]
    pub(super) format: Option<CompareFormat>,
    /// Where to write the report [default: standard output]
    #[arg(short, value_name = "OUT")]
    pub(super) output: Option<PathBuf>,
    /// How often each program runs
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(2..))]
    pub(super) rounds: u16,
    /// Do not run the programs
    #[arg(long)]
    pub(super) no_run: bool,
    /// Leave out which pass enables which, and what each is worth
    #[arg(long)]
    pub(super) no_effects: bool,
    #[command(flatten)]
    pub(super) settings: Settings,
    /// The programs' arguments
    #[arg(last = true)]
    pub(super) args: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum CompareFormat {
    Text,
    Json,
    Csv,
    /// A page with charts, which needs no network
    Html,
}

#[derive(Args)]
pub(crate) struct Search {
    /// .c, .ll, .toy and .sir files, each taken alone
    #[arg(required = true, value_name = "INPUT")]
    pub(super) inputs: Vec<PathBuf>,
    /// How to search
    #[arg(long, default_value = "orders")]
    strategy: Strategy,
    /// What to make less
    #[arg(long, default_value = "cost")]
    objective: Objective,
    /// The time for each input [default: 10, unless --evaluations is given]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    budget: Option<Duration>,
    /// The most programs to try for each function, or pipelines for each input
    #[arg(long, value_name = "N")]
    evaluations: Option<u64>,
    /// Decides the random choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Search only this function; give it again for more
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    /// Write the best program here, or into this folder for several inputs
    #[arg(short, value_name = "OUT.sir")]
    pub(super) output: Option<PathBuf>,
    /// The form of the report
    #[arg(long, default_value = "text")]
    pub(super) format: SearchFormat,
    /// What one order of passes is for
    #[arg(long, default_value = "input", help_heading = "Orders")]
    pub(super) scope: Scope,
    /// The number of rounds
    #[arg(short = 'k', value_name = "N", default_value_t = 3, help_heading = "FIBO")]
    rounds: u16,
    /// Which programs are reversed
    #[arg(long, default_value = "beam", help_heading = "FIBO")]
    frontier: Frontier,
    /// How many programs the beam keeps
    #[arg(long, value_name = "N", default_value = "32", help_heading = "FIBO")]
    beam: NonZero<usize>,
    /// How a reversed program is optimised
    #[arg(long, default_value = "pipeline", help_heading = "FIBO")]
    forward: Forward,
    /// Add a line of JSON for each input to this file, and skip the inputs that it has
    #[arg(long, value_name = "FILE", help_heading = "Corpus")]
    pub(super) results: Option<PathBuf>,
    /// Take only every Nth input, starting with the Ith
    #[arg(long, value_name = "I/N", value_parser = parse_shard, help_heading = "Corpus")]
    shard: Option<(usize, usize)>,
    #[command(flatten)]
    pub(super) settings: Settings,
    /// The programs' arguments, when they are timed
    #[arg(last = true)]
    args: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Strategy {
    /// Change the order of passes at random, and keep what is no worse
    Orders,
    /// Enumerate every program that some order reaches
    Exhaustive,
    /// Apply reverse passes, and optimise again
    Fibo,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Objective {
    /// Instructions
    Size,
    /// Cycles by the CPU's model, with branches equally likely and 100 trips of a loop
    Cost,
    /// Fewer instructions and a lower cost
    Both,
    /// The time of a real run
    Time,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum SearchFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Scope {
    Function,
    Input,
    Corpus,
}

#[derive(Clone, Copy, ValueEnum)]
enum Frontier {
    /// Reverse nothing, and only repeat the forward step: the control
    None,
    /// The input and its reversals: the paper's Algorithm 1
    Input,
    /// Their optimised forms too
    Wide,
    /// Single sites too, keeping only the best
    Beam,
}

#[derive(Clone, Copy, ValueEnum)]
enum Forward {
    /// The level's passes, or those of --passes
    Pipeline,
    /// The exhaustive search
    Exhaustive,
    /// LLVM's `opt -O3`, which is then the baseline too
    Opt,
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("expected a number of seconds, such as 30 or 0.5")
}

/// Shard 0 is shard N, so that they may be numbered from either 0 or 1.
fn parse_shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(i, n)| Some((i.parse().ok()?, n.parse().ok()?)));
    numbers
        .filter(|&(index, count)| count > 0 && index <= count)
        .ok_or("expected I/N, from 1/N to N/N")
}

impl Search {
    /// The inputs that are this shard's.
    pub(super) fn own_inputs(&self) -> impl Iterator<Item = &PathBuf> {
        let (index, count) = self.shard.unwrap_or((1, 1));
        self.inputs.iter().skip(index.checked_sub(1).unwrap_or(count - 1)).step_by(count)
    }

    /// The flags that decide what a search finds, by which a later one can tell that it is the same.
    pub(super) fn flags(&self) -> String {
        fn name(choice: impl ValueEnum) -> String {
            choice.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
        }
        let (strategy, objective, seed) = (name(self.strategy), name(self.objective), self.seed);
        let mut flags =
            vec![format!("--strategy={strategy} --objective={objective} --seed={seed}")];
        flags.extend(match self.strategy {
            Strategy::Orders => Some(format!("--scope={}", name(self.scope))),
            Strategy::Exhaustive => None,
            Strategy::Fibo => {
                let (frontier, forward) = (name(self.frontier), name(self.forward));
                Some(format!(
                    "-k{} --frontier={frontier} --beam={} --forward={forward}",
                    self.rounds, self.beam
                ))
            }
        });
        flags.extend(self.budget.map(|time| format!("--budget={}", time.as_secs_f64())));
        flags.extend(self.evaluations.map(|count| format!("--evaluations={count}")));
        flags.extend(self.function.iter().map(|name| format!("--function={name}")));
        flags.extend(self.settings.passes.last().map(|last| format!("--passes={}", last.pipeline)));
        flags.extend(self.settings.back_end_flags().iter().map(|flag| flag.display().to_string()));
        flags.extend(self.args.first().map(|_| format!("-- {:?}", self.args)));
        flags.join(" ")
    }

    /// Whether there is an end to what the search could try.
    pub(super) fn can_finish(&self) -> bool {
        self.strategy != Strategy::Orders
    }

    pub(super) fn request(&self) -> Result<Request, Error> {
        let strategy = match (self.strategy, self.scope) {
            (Strategy::Orders, Scope::Function) => lab::Strategy::OrdersByFunction,
            (Strategy::Orders, _) => lab::Strategy::Orders,
            (_, Scope::Corpus) => {
                return Err(Error::Usage("only --strategy orders can take --scope corpus".into()));
            }
            (Strategy::Exhaustive, _) => lab::Strategy::Exhaustive,
            (Strategy::Fibo, _) => lab::Strategy::Fibo(self.fibo()?),
        };
        let measure = match self.objective {
            Objective::Size => Measure::Static(search::Objective::Size),
            Objective::Cost => Measure::Static(search::Objective::Cost),
            Objective::Both => Measure::Static(search::Objective::Both),
            Objective::Time => Measure::Time(self.args.clone()),
        };
        let budget = match (self.budget, self.evaluations) {
            (None, None) => Budget {
                time: Some(DEFAULT_TIME),
                evaluations: (self.strategy == Strategy::Orders).then_some(DEFAULT_ORDERS),
            },
            (time, evaluations) => Budget { time, evaluations },
        };
        let (seed, functions) = (self.seed, self.function.clone());
        Ok(Request { measure, budget, seed, functions, ..Request::new(strategy) })
    }

    fn fibo(&self) -> Result<Fibo, Error> {
        let frontier = match self.frontier {
            Frontier::None => search::Frontier::None,
            Frontier::Input => search::Frontier::Input,
            Frontier::Wide => search::Frontier::Wide,
            Frontier::Beam => search::Frontier::Beam(self.beam.get()),
        };
        let forward = match self.forward {
            Forward::Pipeline => search::Forward::Pipeline,
            Forward::Exhaustive => search::Forward::Exhaustive,
            Forward::Opt => search::Forward::Llvm(lab::find_opt()?),
        };
        Ok(Fibo { rounds: self.rounds.into(), frontier, forward, ..Fibo::default() })
    }
}
