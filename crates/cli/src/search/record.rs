//! What `search` reports of one input, and keeps in a file of results.

use serde::{Deserialize, Serialize};
use sinopia::lab::{Figures, Found, RunTime};
use sinopia::search::FunctionOutcome;

/// Raised, with a migration in `results.rs`, when an older record would no longer read as it is.
pub(super) const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) version: u32,
    pub(super) input: String,
    /// The flags that decide what is found.
    pub(super) flags: String,
    pub(super) evaluated: u64,
    pub(super) seconds: f64,
    /// For a search of each function, whether the budget allowed all of it.
    pub(super) finished: Option<bool>,
    pub(super) interrupted: bool,
    pub(super) baseline: Figures,
    pub(super) best: Figures,
    pub(super) run: Option<RunTime>,
    /// What to give to `--passes`, if one pipeline gives the best program.
    pub(super) pipeline: Option<String>,
    pub(super) functions: Vec<FunctionOutcome>,
    pub(super) refusals: Vec<String>,
}

impl Record {
    pub(super) fn new(
        input: String,
        flags: String,
        found: &Found,
        seconds: f64,
        interrupted: bool,
    ) -> Self {
        let &Found { ref outcome, baseline, best, run } = found;
        let finished = outcome.functions.iter().all(|function| function.finished);
        let only_pipeline = match &outcome.functions[..] {
            [only] => only.pipeline(),
            _ => None,
        };
        Self {
            version: VERSION,
            input,
            flags,
            evaluated: outcome.evaluated,
            seconds,
            finished: outcome.pipeline.is_none().then_some(finished),
            interrupted,
            baseline,
            best,
            run,
            pipeline: outcome.pipeline.clone().or(only_pipeline),
            functions: outcome.functions.clone(),
            refusals: outcome.refusals.clone(),
        }
    }
}
