//! One function under search, and the best version of it so far.

use std::borrow::Cow;

use sinopia_interp::cross_check;
use sinopia_ir::{Function, Module, verify_function};
use sinopia_opt::{FunctionRun, Step};

use crate::budget::Meter;
use crate::outcome::passes_of;
use crate::transplant::transplant;
use crate::{Error, FunctionOutcome, Score, Search, Waypoint};

/// A version of a function, and how it was reached.
#[derive(Clone, Debug)]
pub(crate) struct Version {
    pub(crate) func: Function,
    pub(crate) score: Score,
    pub(crate) path: Vec<Waypoint>,
}

impl Version {
    /// `func`, which `passes` made from the end of `path`.
    pub(crate) fn new(
        path: &[Waypoint],
        passes: impl ToString,
        func: Function,
        score: Score,
    ) -> Self {
        let last = Waypoint { passes: passes.to_string(), score };
        Self { func, score, path: path.iter().cloned().chain([last]).collect() }
    }
}

pub(crate) struct Subject<'a> {
    pub(crate) search: &'a Search<'a>,
    /// The module that the function belongs to.
    pub(crate) whole: &'a Module,
    /// The symbols and signatures that the versions refer to.
    pub(crate) module: Cow<'a, Module>,
    /// Where the search starts, and what a winner is checked against.
    pub(crate) start: Version,
    /// The result of the ordinary pipeline.
    pub(crate) baseline: Version,
    pub(crate) winner: Option<(Version, usize)>,
    pub(crate) refusals: Vec<String>,
    /// False once the input has proved not to finish on any generated arguments.
    is_checkable: bool,
    pub(crate) meter: Meter<'a>,
    pub(crate) finished: bool,
    pub(crate) rounds: Vec<Score>,
}

impl<'a> Subject<'a> {
    pub(crate) fn new(
        search: &'a Search<'a>,
        module: &'a Module,
        [start, baseline]: [Version; 2],
        meter: Meter<'a>,
    ) -> Self {
        let (winner, refusals, rounds) = Default::default();
        Self {
            search,
            whole: module,
            module: Cow::Borrowed(module),
            start,
            baseline,
            winner,
            refusals,
            is_checkable: true,
            meter,
            finished: true,
            rounds,
        }
    }

    pub(crate) fn best(&self) -> &Version {
        self.winner.as_ref().map_or(&self.baseline, |(winner, _)| winner)
    }

    pub(crate) fn run_on(&self, func: &Function) -> FunctionRun<'_> {
        FunctionRun::alone(func.clone(), &self.module, &self.search.options)
    }

    /// What `step` makes of `from`, if it changes it.
    pub(crate) fn after(&self, from: &Version, step: &Step) -> Result<Option<Version>, Error> {
        let mut run = self.run_on(&from.func);
        Ok(run.steps(std::slice::from_ref(step))?.then(|| {
            let score = Score::of(run.function(), &self.search.cpu);
            Version::new(&from.path, step, run.into_function(), score)
        }))
    }

    /// What `steps` make of `from`, with a waypoint for each that changes it.
    pub(crate) fn replay<'s>(
        &self,
        from: &Version,
        steps: impl IntoIterator<Item = &'s Step>,
    ) -> Result<Version, Error> {
        let next = |at: Version, step| Ok(self.after(&at, step)?.unwrap_or(at));
        steps.into_iter().try_fold(from.clone(), next)
    }

    /// Whether a version with this score would be the best so far.
    fn wants(&self, score: Score) -> bool {
        let objective = self.search.objective;
        self.is_checkable
            && objective.beats(score, self.baseline.score)
            && objective.key(score) < objective.key(self.best().score)
    }

    /// Makes `version` the winner, if it is the best so far and passes the checks.
    pub(crate) fn offer(&mut self, version: &Version) {
        if !self.wants(version.score) {
            return;
        }
        match check(&self.module, &self.start.func, &version.func) {
            Ok(0) => {
                self.is_checkable = false;
                self.refuse("no generated call of the input finishes");
            }
            Ok(runs) => {
                self.meter.note_improvement();
                self.winner = Some((version.clone(), runs));
            }
            Err(why) => self.refuse(&format!("after {}, {why}", passes_of(&version.path))),
        }
    }

    /// Only the first reason is kept, since the others are most likely the same.
    fn refuse(&mut self, why: &str) {
        if self.refusals.is_empty() {
            self.refusals.push(format!("`{}`: {why}", self.name()));
        }
    }

    /// Makes `version` the function's body in `module`, which has the input's symbols.
    pub(crate) fn put(&self, version: &Version, module: &mut Module) {
        let body = match &self.module {
            Cow::Borrowed(_) => version.func.clone(),
            Cow::Owned(own) => transplant(version.func.clone(), own, module, self.name()),
        };
        module.define(body);
    }

    pub(crate) fn name(&self) -> &str {
        &self.module.symbols[self.start.func.symbol].name
    }

    pub(crate) fn outcome(&self) -> FunctionOutcome {
        FunctionOutcome {
            name: self.name().into(),
            baseline: self.baseline.score,
            best: self.best().score,
            evaluated: self.meter.evaluated,
            finished: self.finished,
            path: self.best().path.clone(),
            checked_runs: self.winner.as_ref().map_or(0, |&(_, runs)| runs),
            rounds: self.rounds.clone(),
        }
    }
}

/// Verifies `winner`, and gives the number of runs in which it agrees with `start`.
pub(crate) fn check(module: &Module, start: &Function, winner: &Function) -> Result<usize, String> {
    verify_function(module, winner).map_err(|fault| format!("it is invalid: {fault}"))?;
    cross_check(module, start, winner).map_err(|mismatch| mismatch.to_string())
}
