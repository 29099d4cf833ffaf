//! Delta debugging: cut large parts and then small ones, keeping each cut that still fails.

use sinopia_flow::DepthFirst;
use sinopia_ir::{Module, Symbol, Value, verify_module};
use sinopia_opt::{Options, Pipeline};

use crate::cuts::{CUTS, Cut};
use crate::{Case, after};

/// Passes that tidy up after the cuts. They are kept only if the case still fails.
const TIDYING: [&str; 6] = [
    "global-dce",
    "simplify-cfg",
    "dce",
    "sccp,dce",
    "inline,simplify-cfg,global-dce",
    "sroa,simplify-cfg",
];

/// The smallest case found that `fails`, as `case` does.
pub fn reduce(case: Case, options: &Options, fails: impl FnMut(&Case) -> bool) -> Case {
    let mut search = Search { best: case, options, fails };
    let steps = search.best.pipeline.flattened();
    search.attempt(Case { module: search.best.module.clone(), pipeline: Pipeline { steps } });
    loop {
        let before = size(&search.best);
        search.drop_passes();
        for cut in CUTS {
            search.tidy();
            search.apply(cut);
        }
        search.run_leading_passes();
        if size(&search.best) >= before {
            return search.best;
        }
    }
}

fn places(module: &Module) -> Vec<(Symbol, Value)> {
    let mut places = Vec::new();
    for func in module.functions() {
        let values = func
            .blocks()
            .flat_map(|block| func.params(block).iter().copied().chain(func.insts(block)));
        places.extend(values.map(|value| (func.symbol, value)));
    }
    places
}

/// What is made smaller: first the pipeline, then the module.
fn size(case: &Case) -> (usize, usize) {
    let edges = case
        .module
        .functions()
        .flat_map(|func| func.blocks().map(|block| func.succs(block).len()))
        .sum::<usize>();
    (
        case.pipeline.flattened().len(),
        places(&case.module).len() + edges + case.module.live_symbols().count(),
    )
}

/// The lengths of the parts to try of `count` things: half, a quarter, and so on down to one.
fn part_lengths(count: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(count.div_ceil(2).max(1)), |&length| {
        (length > 1).then(|| length.div_ceil(2))
    })
}

struct Search<'a, F> {
    best: Case,
    options: &'a Options,
    fails: F,
}

impl<F: FnMut(&Case) -> bool> Search<'_, F> {
    fn attempt(&mut self, candidate: Case) -> bool {
        let is_better = size(&candidate) <= size(&self.best) && (self.fails)(&candidate);
        if is_better {
            self.best = candidate;
        }
        is_better
    }

    fn attempt_module(&mut self, module: Option<Module>) {
        if let Some(module) = module {
            let candidate = Case { module, pipeline: self.best.pipeline.clone() };
            _ = size(&candidate) < size(&self.best) && self.attempt(candidate);
        }
    }

    fn drop_passes(&mut self) {
        for length in part_lengths(self.best.pipeline.steps.len()) {
            for end in (1..=self.best.pipeline.steps.len()).rev().step_by(length) {
                let mut candidate = self.best.clone();
                candidate.pipeline.steps.drain(end.saturating_sub(length)..end);
                self.attempt(candidate);
            }
        }
    }

    /// Makes the output of the first pass the input, while that still fails.
    fn run_leading_passes(&mut self) {
        while let Some((first, rest)) = self.best.pipeline.steps.split_at_checked(1)
            && let Some(module) = after(&self.best.module, first, self.options)
            && self.attempt(Case { module, pipeline: Pipeline { steps: rest.to_vec() } })
        {}
    }

    fn tidy(&mut self) {
        for passes in TIDYING {
            let pipeline: Pipeline = passes.parse().expect("these passes exist");
            self.attempt_module(after(&self.best.module, &pipeline.steps, self.options));
        }
    }

    fn apply(&mut self, cut: Cut) {
        for length in part_lengths(places(&self.best.module).len()) {
            // From the end, so that a cut does not move the parts that are still to come.
            for end in (1..=places(&self.best.module).len()).rev().step_by(length) {
                let mut module = self.best.module.clone();
                let mut applied = false;
                for &(symbol, value) in
                    places(&module).iter().take(end).skip(end.saturating_sub(length)).rev()
                {
                    let func = module.bodies[symbol].as_mut().expect("it has places");
                    applied |= func.defining_block(value).is_some() && cut(func, value);
                }
                if applied {
                    for func in module.bodies.values_mut().flatten() {
                        func.remove_unreachable(&DepthFirst::new(&**func));
                        func.resolve_all();
                    }
                    self.attempt_module(verify_module(&module).is_ok().then_some(module));
                }
            }
        }
    }
}
