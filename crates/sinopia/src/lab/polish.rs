//! The search that `-O3` and `-Os` end with. Its budget is counted in work, so builds repeat.

use std::time::Instant;

use sinopia_ir::Module;
use sinopia_search::{Budget, Fibo, Frontier, Objective, Progress, Search};

use crate::backend::cpu_model;
use crate::{Error, Level, Options, Report};

/// Larger functions are left as they are.
const MAX_SIZE: usize = 120;
/// The programs that are tried for each function.
const EVALUATIONS: u64 = 24;

/// Runs FIBO on the small functions of `module`, if the level asks for that.
pub(crate) fn polish(
    module: &mut Module,
    options: &Options,
    parallel: bool,
    report: &mut Report,
) -> Result<(), Error> {
    let objective = match (options.level, &options.passes) {
        (Level::O3, None) => Objective::Both,
        (Level::Os, None) => Objective::Size,
        _ => return Ok(()),
    };
    let (start, progress) = (Instant::now(), Progress::default());
    let mut search = Search::new(options.level, cpu_model(module, options)?, &progress);
    (search.objective, search.moves) = (objective, Vec::new());
    search.pipeline.0 = Level::clean_up();
    search.budget = Budget { time: None, evaluations: Some(EVALUATIONS) };
    (search.options.parallel, search.options.verify) = (parallel, options.verify);
    let mut fibo = Fibo { rounds: 2, frontier: Frontier::Beam(3), ..Fibo::default() };
    // The cost model cannot see what selects, vectors and hoisting are worth.
    fibo.reverses.retain(|pass| ["reverse-combine", "reverse-reassociate"].contains(&pass.name));
    let outcome = search.fibo_from_optimized(module, &fibo, MAX_SIZE)?;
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
