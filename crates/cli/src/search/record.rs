//! What `search` reports of one input, and keeps in a file of results.

use serde::{Deserialize, Serialize};
use sinopia::ir::Module;
use sinopia::lab::{Figures, Found, RunTime};
use sinopia::search::FunctionOutcome;

use super::args::Search;

/// Raised, with a migration in `results.rs`, when an older record would no longer read as it is.
pub(super) const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) version: u32,
    pub(super) input: String,
    /// The flags that decide what is found.
    pub(super) flags: String,
    /// The [`digest`] of the input's IR, and that of the best program.
    pub(super) digests: [String; 2],
    pub(super) evaluated: u64,
    pub(super) seconds: f64,
    /// Unless the search is a random walk, whether the budget allowed all of it.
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
        args: &Search,
        module: &Module,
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
            flags: args.flags(),
            digests: [module, &outcome.module].map(|module| digest(&module.to_string())),
            evaluated: outcome.evaluated,
            seconds,
            finished: args.can_finish().then_some(finished),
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

/// Tells whether a program is the one that a record is about.
pub(super) fn digest(text: &str) -> String {
    format!("{:016x}", sinopia::ir::stable_hash(text.bytes()))
}
