//! What all strategies share: the settings, the starting point, and the work on each function.
//!
//! A search moves one function at a time, so the passes that work across calls run once, before it.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use sinopia_ir::{Function, Module, SymbolKind};
use sinopia_opt::{Level, Options, PASSES, Pass, Pipeline, Step, Usage, optimize};

use crate::budget::Meter;
use crate::subject::{Subject, Version};
use crate::{Budget, CpuModel, Error, Objective, Outcome, Progress, Score};

/// The passes that look at other functions or change which are called. They are never moves.
const ACROSS_CALLS: [&str; 7] = [
    "inline",
    "inline-small",
    "infer-attrs",
    "global-dce",
    "libc-calls",
    "tail-recursion",
    "constant-queries",
];
/// Nor are these, after which the functions and data of a module are not those of the input.
const SPECIALISING: [&str; 2] = ["arguments", "globals"];
/// Nor is this. It costs as much as hundreds of others, and the levels that want it begin with it.
const TOO_SLOW: &str = "relations";
/// What runs before the search on a function that calls nothing in its module, and on any other.
pub(crate) const LEAF_PREFIX: &str = "libc-calls,infer-attrs";
const PREFIX: &str = "libc-calls,O1,tail-recursion,infer-attrs";

/// The settings of a search. It runs on rayon's current pool if `options.parallel`.
#[derive(Clone, Debug)]
pub struct Search<'a> {
    /// What is made less.
    pub objective: Objective,
    /// The latencies of the cost model.
    pub cpu: CpuModel,
    /// The ordinary pipeline, which gives the baseline, and how reports name it.
    pub pipeline: (Pipeline, String),
    /// The level, if that pipeline is a whole one. The baseline then has the level's own search too.
    pub level: Option<Level>,
    /// How passes are run.
    pub options: Options,
    /// The passes whose orders are searched. Add your own here.
    pub moves: Vec<Step>,
    /// The limits.
    pub budget: Budget,
    /// Decides the random choices.
    pub seed: u64,
    /// If there are any, only the functions with these names are searched.
    pub functions: Vec<String>,
    /// For watching and stopping it.
    pub progress: &'a Progress,
}

impl<'a> Search<'a> {
    /// A search with no limit, that tries to beat `level` on cost with all of Sinopia's passes.
    pub fn new(level: Level, cpu: CpuModel, progress: &'a Progress) -> Self {
        let is_move = |pass: &&Pass| {
            !ACROSS_CALLS
                .iter()
                .chain(&SPECIALISING)
                .chain([&TOO_SLOW])
                .any(|&name| name == pass.name)
        };
        Self {
            objective: Objective::default(),
            cpu,
            pipeline: (level.pipeline(), level.name().into()),
            level: Some(level),
            options: Options { goal: level.goal(), ..Options::default() },
            moves: PASSES.iter().filter(is_move).map(Step::Pass).collect(),
            budget: Budget::default(),
            seed: 0,
            functions: Vec::new(),
            progress,
        }
    }

    /// What runs before the search on a function that calls others. It leaves the signatures and the
    /// data as the ordinary pipeline does.
    pub(crate) fn prefix(&self) -> String {
        let steps = self.pipeline.0.flattened();
        let is_among = |step: &Step, names: &[&str]| {
            step.pass().is_some_and(|pass| names.contains(&pass.name))
        };
        let own = steps.iter().rposition(|step| is_among(step, &SPECIALISING)).map(|last| {
            let following =
                steps[last + 1..].iter().take_while(|step| is_among(step, &ACROSS_CALLS));
            Pipeline { steps: steps[..=last + following.count()].into() }.to_string()
        });
        own.unwrap_or(PREFIX.into()) + ",constant-queries"
    }

    pub(crate) fn threads(&self) -> usize {
        if self.options.parallel { rayon::current_num_threads() } else { 1 }
    }

    /// Applies `work` to each of `items`, in parallel if that is allowed.
    pub(crate) fn map<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> Result<R, Error> + Send + Sync,
    ) -> Result<Vec<R>, Error> {
        if self.options.parallel {
            items.par_iter().with_max_len(1).map(work).collect()
        } else {
            items.iter().map(work).collect()
        }
    }

    pub(crate) fn after(&self, module: &Module, pipeline: &Pipeline) -> Result<Module, Error> {
        let mut module = module.clone();
        optimize(&mut module, pipeline, &self.options)?;
        Ok(module)
    }

    pub(crate) fn version(&self, func: &Function, passes: &str) -> Version {
        Version::new(&[], passes, func.clone(), Score::of(func, &self.cpu))
    }

    /// Searches each function of `input` that the ordinary pipeline keeps, by `strategy`. One that
    /// calls nothing in the module starts after `leaf_prefix`.
    pub(crate) fn each_function(
        &self,
        input: &Module,
        leaf_prefix: &str,
        strategy: impl Fn(&mut Subject<'_>) -> Result<(), Error> + Sync,
    ) -> Result<Outcome, Error> {
        let meter = Meter::new(self.budget, self.progress);
        let baseline = self.ordinary(input)?;
        let prefix = self.prefix();
        let (mut module, plain) =
            (self.after(input, &pipeline(&prefix))?, self.after(input, &pipeline(leaf_prefix))?);
        let starts = Vec::from_iter(
            baseline.functions().filter(|func| self.selects(input, func)).map(|func| {
                let raw =
                    plain.bodies[func.symbol].as_deref().expect("that prefix removes nothing");
                let start = match &module.bodies[func.symbol] {
                    Some(inlined) if !is_leaf(input, raw) || raw.signature != inlined.signature => {
                        self.version(inlined, &prefix)
                    }
                    _ => self.version(raw, leaf_prefix),
                };
                [start, self.version(func, &self.pipeline.1)]
            }),
        );
        // Some version may still mention what the prefix removed.
        for (symbol, data) in plain.live_symbols() {
            if module.symbols[symbol].kind == SymbolKind::Removed {
                (module.symbols[symbol], module.bodies[symbol]) =
                    (data.clone(), plain.bodies[symbol].clone());
            }
        }
        let mut result = module.clone();
        baseline.functions().for_each(|func| result.define(func.clone()));
        let mut outcome = self.search_all(&module, starts, meter, result, strategy)?;
        for module in [&mut outcome.module, &mut outcome.ordinary] {
            optimize(module, &pipeline("global-dce"), &self.options)?;
        }
        Ok(outcome)
    }

    pub(crate) fn selects(&self, module: &Module, func: &Function) -> bool {
        self.functions.is_empty() || self.functions.contains(&module.symbols[func.symbol].name)
    }

    /// Searches from each start and baseline, which belong to `module`, and puts the best in `result`.
    pub(crate) fn search_all(
        &self,
        module: &Module,
        mut starts: Vec<[Version; 2]>,
        meter: Meter<'_>,
        mut result: Module,
        strategy: impl Fn(&mut Subject<'_>) -> Result<(), Error> + Sync,
    ) -> Result<Outcome, Error> {
        // What the small ones leave of their time goes to the large.
        starts.sort_by_key(|[start, _]| start.score.size);
        let waiting = AtomicUsize::new(starts.len());
        let mut subjects = self.map(&starts, |versions| {
            let turns = waiting.fetch_sub(1, Ordering::Relaxed).div_ceil(self.threads());
            let mut subject =
                Subject::new(self, module, versions.clone(), meter.share_of_time(turns));
            strategy(&mut subject).map(|()| (versions[0].func.symbol, subject))
        })?;
        subjects.sort_by_key(|&(symbol, _)| symbol);
        let subjects = Vec::from_iter(subjects.into_iter().map(|(_, subject)| subject));
        let mut ordinary = result.clone();
        for subject in &subjects {
            subject.put(&subject.baseline, &mut ordinary);
            subject.put(subject.best(), &mut result);
        }
        let functions: Vec<_> = subjects.iter().map(Subject::outcome).collect();
        Ok(Outcome {
            module: result,
            ordinary,
            baseline: functions.iter().map(|each| each.baseline).sum(),
            best: functions.iter().map(|each| each.best).sum(),
            evaluated: functions.iter().map(|each| each.evaluated).sum(),
            pipeline: None,
            functions,
            refusals: subjects.into_iter().flat_map(|subject| subject.refusals).collect(),
        })
    }
}

pub(crate) fn pipeline(text: &str) -> Pipeline {
    text.parse().expect("the search names only passes that exist")
}

/// Whether `func` calls nothing that `module` defines.
pub(crate) fn is_leaf(module: &Module, func: &Function) -> bool {
    Usage::of(func).symbols().all(|symbol| module.bodies[symbol].is_none())
}

/// The most instructions of a program that is worked on further, in a search from `start`. The cost
/// model does not see what size costs, so passes that copy loops would be repeated without end.
pub(crate) fn size_limit(start: &Function) -> usize {
    6 * start.inst_count() + 400
}
