//! What a search finds.

use serde::{Deserialize, Serialize};
use sinopia_ir::Module;
use sinopia_opt::{PassFault, Pipeline};

use crate::Score;

/// The result for one module.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The best program.
    pub module: Module,
    /// The input under the ordinary pipeline.
    pub ordinary: Module,
    /// The score of that.
    pub baseline: Score,
    /// The score of the best program.
    pub best: Score,
    /// How many programs or pipelines were tried.
    pub evaluated: u64,
    /// The one pipeline that gives the best program, if the search was for one.
    pub pipeline: Option<String>,
    /// Each function, if they were searched one by one.
    pub functions: Vec<FunctionOutcome>,
    /// Why programs that scored better were refused.
    pub refusals: Vec<String>,
}

impl Outcome {
    /// Goes back to the result of the ordinary pipeline.
    pub fn give_up(&mut self) {
        (self.module, self.best) = (self.ordinary.clone(), self.baseline);
        for function in &mut self.functions {
            (function.best, function.path) = (function.baseline, Vec::new());
        }
    }
}

/// The result for one function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FunctionOutcome {
    /// Its name.
    pub name: String,
    /// Its score under the ordinary pipeline.
    pub baseline: Score,
    /// The best score.
    pub best: Score,
    /// How many programs or pipelines were tried.
    pub evaluated: u64,
    /// Whether the search tried all that it was asked to, within its budget.
    pub finished: bool,
    /// The steps from the input to the best program.
    pub path: Vec<Waypoint>,
    /// In how many runs of the interpreter a winner agreed with the input.
    pub checked_runs: usize,
    /// For FIBO, the best score after each round.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rounds: Vec<Score>,
}

impl FunctionOutcome {
    /// The passes of its path as one pipeline, unless one of them is not ours.
    pub fn pipeline(&self) -> Option<String> {
        Some(passes_of(&self.path))
            .filter(|text| !text.is_empty() && text.parse::<Pipeline>().is_ok())
    }
}

pub(crate) fn passes_of(path: &[Waypoint]) -> String {
    Vec::from_iter(path.iter().map(|waypoint| &*waypoint.passes)).join(",")
}

/// One step of a path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Waypoint {
    /// What was run.
    pub passes: String,
    /// The score after it.
    #[serde(flatten)]
    pub score: Score,
}

/// A reason why a search could not go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A pass left invalid IR.
    #[error(transparent)]
    Pass(#[from] PassFault),
    /// LLVM's `opt`, or what it printed, could not be used.
    #[error("{0}")]
    Llvm(String),
    /// A [`Judge`](crate::Judge) failed.
    #[error("{0}")]
    Judge(Box<dyn std::error::Error + Send + Sync>),
}
