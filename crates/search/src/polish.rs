//! The search that `-O3` and `-Os` end with. Its budget is counted in work, so builds repeat.

use sinopia_ir::Module;
use sinopia_opt::Level;

use crate::{Budget, Error, Fibo, Frontier, Objective, Outcome, Progress, Search};

/// Larger functions are left as they are.
const MAX_SIZE: usize = 120;
/// The programs that are tried for each function.
const EVALUATIONS: u64 = 24;

impl Search<'_> {
    /// What `level` ends with a search for, if it does.
    pub fn objective_of(level: Level) -> Option<Objective> {
        match level {
            Level::O3 => Some(Objective::Both),
            Level::Os => Some(Objective::Size),
            _ => None,
        }
    }

    /// Runs FIBO on the small functions of `module`, if the ordinary pipeline ends with that.
    pub fn polish(&self, module: &Module) -> Result<Option<Outcome>, Error> {
        let Some(objective) = self.level.and_then(Self::objective_of) else { return Ok(None) };
        let progress = Progress::default();
        let search = Search {
            objective,
            pipeline: (Level::clean_up(), self.pipeline.1.clone()),
            options: self.options,
            moves: Vec::new(),
            budget: Budget { time: None, evaluations: Some(EVALUATIONS) },
            ..Search::new(Level::O0, self.cpu, &progress)
        };
        search.fibo_from_optimized(module, &respelling(), MAX_SIZE).map(Some)
    }

    /// What the ordinary pipeline makes of `input`.
    pub(crate) fn ordinary(&self, input: &Module) -> Result<Module, Error> {
        let module = self.after(input, &self.pipeline.0)?;
        Ok(self.polish(&module)?.map_or(module, |outcome| outcome.module))
    }
}

/// The cost model cannot see what selects, vectors and hoisting are worth, so only expressions change.
fn respelling() -> Fibo {
    let mut fibo = Fibo { rounds: 2, frontier: Frontier::Beam(3), ..Fibo::default() };
    fibo.reverses.retain(|pass| ["reverse-combine", "reverse-reassociate"].contains(&pass.name));
    fibo
}
