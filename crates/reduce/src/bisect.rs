//! Binary search for the first pass, and the first function, that make a case fail.

use sinopia_ir::Module;
use sinopia_opt::{Action, Options, Pipeline, Step};

use crate::{Case, after};

/// Where a failure comes in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Culprit {
    /// The case fails with no pass at all, so the back end or the input is at fault.
    NoPass,
    /// The case passes until this pass has run.
    Pass {
        /// Its name.
        name: &'static str,
        /// Its place in the pipeline, from 1, with each `repeat` written out.
        number: usize,
        /// The function on which it goes wrong, if one can be singled out.
        function: Option<String>,
    },
}

/// The least count up to `all` at which `fails`, given that it does at `all`.
fn first_failing(all: usize, mut fails: impl FnMut(usize) -> bool) -> usize {
    Vec::from_iter(0..all).partition_point(|&count| !fails(count))
}

/// Finds the culprit of `case`, which `fails`.
pub fn bisect(case: &Case, options: &Options, mut fails: impl FnMut(&Case) -> bool) -> Culprit {
    let steps = case.pipeline.flattened();
    let mut fails_on = |module: Module, steps: &[Step]| {
        fails(&Case { module, pipeline: Pipeline { steps: steps.to_vec() } })
    };
    let number = first_failing(steps.len(), |count| fails_on(case.module.clone(), &steps[..count]));
    let Some((last @ (Step::Pass(pass) | Step::Site(pass, _)), earlier)) =
        steps[..number].split_last()
    else {
        return Culprit::NoPass;
    };

    let function = after(&case.module, earlier, options)
        .filter(|_| matches!(pass.action, Action::Function(_)))
        .and_then(|good| {
            let functions: Vec<_> = good.functions().map(|func| func.symbol).collect();
            let mut fails_with = |count: usize| {
                let only_below = functions.get(count).copied();
                after(&good, std::slice::from_ref(last), &Options { only_below, ..*options })
                    .is_none_or(|mixed| fails_on(mixed, &[]))
            };
            let count = first_failing(functions.len(), &mut fails_with);
            let symbol = *functions.get(count.checked_sub(1)?)?;
            fails_with(count).then(|| good.symbols[symbol].name.clone())
        });
    Culprit::Pass { name: pass.name, number, function }
}
