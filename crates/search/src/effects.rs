//! Which pass gives which other pass something to do.

use std::collections::BTreeMap;

use serde::Serialize;
use sinopia_ir::{Function, Module};
use sinopia_opt::{FunctionRun, Options, Pipeline, Step};

use crate::Error;

/// About how many instructions of a module are sampled.
const SAMPLE: usize = 20_000;

/// One pass found nothing to do just before another ran, and something just after.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Enabling {
    /// The pass that ran.
    pub pass: String,
    /// The pass that it gave work to.
    pub enables: String,
    /// How often that happened.
    pub times: usize,
}

/// What the passes of `pipeline` do for each other on the functions of `module`, commonest first.
/// Each function is taken alone, so nothing is inlined. A large module is sampled evenly.
pub fn enablings(
    module: &Module,
    pipeline: &Pipeline,
    options: &Options,
) -> Result<Vec<Enabling>, Error> {
    let steps = pipeline.flattened();
    let passes: BTreeMap<_, _> = steps.iter().map(|step| (step.to_string(), step)).collect();
    let start = |func: &Function| FunctionRun::alone(func.clone(), module, options);
    let with_work = |func: &Function| {
        let mut run = start(func);
        let has_work = |&step: &&Step| {
            let changed = run.steps(std::slice::from_ref(step))?;
            if changed {
                run = start(func);
            }
            Ok(changed)
        };
        passes.values().map(has_work).collect::<Result<Vec<_>, Error>>()
    };
    let stride = module.functions().map(Function::inst_count).sum::<usize>().div_ceil(SAMPLE);
    let mut counts = BTreeMap::<_, usize>::new();
    for func in module.functions().step_by(stride.max(1)) {
        let (mut run, mut before) = (start(func), with_work(func)?);
        for step in &steps {
            if run.steps(std::slice::from_ref(step))? {
                let after = with_work(run.function())?;
                let enabled = passes.keys().enumerate().filter(|&(n, _)| after[n] && !before[n]);
                enabled.for_each(|(_, name)| {
                    *counts.entry((step.to_string(), name)).or_default() += 1
                });
                before = after;
            }
        }
    }
    let mut all = Vec::from_iter(counts.into_iter().map(|((pass, enables), times)| Enabling {
        pass,
        enables: enables.clone(),
        times,
    }));
    all.sort_by_key(|each| std::cmp::Reverse(each.times));
    Ok(all)
}
