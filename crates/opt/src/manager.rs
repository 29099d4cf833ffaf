//! Runs a pipeline on a module.
//!
//! Module passes cut a pipeline into runs of function passes. A whole run completes on one
//! function before it starts on that function's callers, while the function is still in the cache.

use std::cell::{Cell, RefCell};
use std::fmt::Write;
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use cranelift_entity::EntityRef;
use rayon::prelude::*;
use sinopia_analysis::Analyses;
use sinopia_ir::{
    Attrs, Function, Module, Symbol, SymbolKind, VerifyError, verify_function, verify_module,
};
use smallvec::SmallVec;

use crate::call_graph::{CallGraph, Callee, Callees};
use crate::machine::Machine;
use crate::{Action, Context, Goal, Outcome, Pass, Pipeline, Report, Step, Usage, Usages};

/// The most places where a pass that counts them acts in one run, so that growth stays linear.
const MAX_SITES: usize = 256;

/// How to run a pipeline.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// What passes aim for.
    pub goal: Goal,
    /// The back end joins pairs of vectors, so loops should have twice as many.
    pub wide_vectors: bool,
    /// Use rayon's current pool. The result is the same.
    pub parallel: bool,
    /// Run the verifier after each pass.
    pub verify: bool,
    /// Fill [`Report::times`].
    pub time_passes: bool,
    /// Fill [`Report::counts`].
    pub stats: bool,
    /// Fill [`Report::changes`].
    pub print_changed: bool,
    /// Run function passes only on the functions before this symbol, to find one that goes wrong.
    pub only_below: Option<Symbol>,
}

/// A pass left invalid IR, which is a bug in that pass.
#[derive(Debug, thiserror::Error)]
#[error("the pass `{pass}` left invalid IR: {cause}")]
pub struct PassFault {
    /// Its name.
    pub pass: &'static str,
    /// What the verifier found.
    pub cause: VerifyError,
}

/// Runs `pipeline` on `module`, which must be valid.
pub fn optimize(
    module: &mut Module,
    pipeline: &Pipeline,
    options: &Options,
) -> Result<Report, PassFault> {
    optimize_observed(module, pipeline, options, None)
}

/// Is shown each function before every pass, with `None`, and after each pass that changes it,
/// before its values are numbered afresh.
pub type Observer<'a> = &'a (dyn Fn(Option<&'static Pass>, &Module, &Function) + Sync);

/// Like [`optimize`], under the eyes of `observer`.
pub fn optimize_observed(
    module: &mut Module,
    pipeline: &Pipeline,
    options: &Options,
    observer: Option<Observer>,
) -> Result<Report, PassFault> {
    let bodies = Vec::from_iter(module.functions().filter(|_| !pipeline.steps.is_empty()));
    let survey = |func: &&Function| (func.symbol, Usage::of(func));
    let surveyed: Vec<_> = if options.parallel {
        bodies.par_iter().map(survey).collect()
    } else {
        bodies.iter().map(survey).collect()
    };
    let usages = surveyed.into_iter().collect();
    let mut run = ModuleRun { module, usages, options, observer, report: Report::default() };
    run.steps(&pipeline.steps)?;
    Ok(run.report)
}

/// Calls `round` until it changes nothing or the cap is reached, and tells whether any did.
fn repeat(mut round: impl FnMut() -> Result<bool, PassFault>) -> Result<bool, PassFault> {
    let mut rounds = 0;
    while rounds < Step::MAX_ROUNDS && round()? {
        rounds += 1;
    }
    Ok(rounds > 0)
}

fn timed<T>(options: &Options, report: &mut Report, pass: &Pass, work: impl FnOnce() -> T) -> T {
    let start = options.time_passes.then(Instant::now);
    let result = work();
    if let Some(start) = start {
        *report.times.entry(pass.name).or_default() += start.elapsed();
    }
    result
}

struct ModuleRun<'a> {
    module: &'a mut Module,
    usages: Usages,
    observer: Option<Observer<'a>>,
    options: &'a Options,
    report: Report,
}

impl ModuleRun<'_> {
    fn steps(&mut self, steps: &[Step]) -> Result<bool, PassFault> {
        let mut changed = false;
        for run in steps.chunk_by(|a, b| !a.is_barrier() && !b.is_barrier()) {
            changed |= match run {
                [Step::Pass(pass @ Pass { action: Action::Module(action), .. })] => {
                    self.module_pass(pass, *action)?
                }
                [step @ Step::Repeat(body)] if step.is_barrier() => {
                    repeat(|| self.steps(&body.steps))?
                }
                _ => self.function_passes(run)?,
            };
        }
        Ok(changed)
    }

    fn module_pass(
        &mut self,
        pass: &'static Pass,
        action: fn(&mut Module, &mut Usages) -> bool,
    ) -> Result<bool, PassFault> {
        let changed =
            timed(self.options, &mut self.report, pass, || action(self.module, &mut self.usages));
        if changed && self.options.verify {
            verify_module(self.module).map_err(|cause| PassFault { pass: pass.name, cause })?;
        }
        if changed && self.options.print_changed {
            _ = writeln!(self.report.changes, "; after {}\n{}", pass.name, self.module);
        }
        Ok(changed)
    }

    fn function_passes(&mut self, steps: &[Step]) -> Result<bool, PassFault> {
        let graph = CallGraph::new(self.module, &self.usages);
        let bodies: Vec<_> = self
            .module
            .symbols
            .keys()
            .map(|symbol| Mutex::new(self.module.bodies[symbol].take()))
            .collect();
        let results: Vec<_> = bodies.iter().map(|_| OnceLock::new()).collect();
        let (module, options, observer) = (&*self.module, self.options, self.observer);
        let work = |symbol: Symbol| {
            let body = bodies[symbol.index()].lock().ok().and_then(|mut body| body.take());
            let mut run = FunctionRun::new(
                body.expect("each function is taken once"),
                module,
                Some(graph.callees_of(symbol)),
                options,
            );
            run.observer = observer;
            let changed = run.steps(if options.only_below.is_none_or(|limit| symbol < limit) {
                steps
            } else {
                &[]
            });
            let is_changed = run.is_trimmed || !matches!(changed, Ok(false));
            let (callee, report) = run.finish(is_changed);
            let usage = is_changed.then(|| Usage::of(&callee.body));
            graph.finished[symbol.index()].get_or_init(|| callee);
            results[symbol.index()].get_or_init(|| (changed, report, usage));
        };
        if options.parallel {
            graph.for_each_parallel(&work);
        } else {
            graph.order.iter().copied().for_each(work);
        }

        let (mut finished, mut results) = (graph.finished, results);
        let mut outcome = Ok(false);
        for symbol in graph.order {
            let done = finished[symbol.index()].take().zip(results[symbol.index()].take());
            let (callee, (changed, report, usage)) = done.expect("every function has run");
            self.module.bodies[symbol] = Some(callee.body);
            if let Some(usage) = usage {
                self.usages[symbol] = usage;
            }
            if let SymbolKind::Function { attrs, .. } = &mut self.module.symbols[symbol].kind {
                *attrs = callee.attrs;
            }
            self.report.absorb(report);
            outcome = outcome.and_then(|before| Ok(before | changed?));
        }
        outcome
    }
}

/// One function on its way through passes.
pub struct FunctionRun<'a> {
    observer: Option<Observer<'a>>,
    func: Box<Function>,
    context: Context<'a>,
    options: &'a Options,
    report: Report,
    /// The passes that have found nothing to do since the last change.
    idle: SmallVec<[&'static Pass; 16]>,
    /// Whether it had unreachable blocks at the start.
    is_trimmed: bool,
}

impl<'a> FunctionRun<'a> {
    /// Starts on a function of `module` alone: nothing is inlined, and module passes do nothing.
    pub fn alone(func: Function, module: &'a Module, options: &'a Options) -> Self {
        Self::new(Box::new(func), module, None, options)
    }

    /// The function as it is now.
    pub fn function(&self) -> &Function {
        &self.func
    }

    /// At how many places `pass` could act, if it [asks](Context::takes_site) before it does.
    pub fn count_sites(&mut self, pass: &Pass) -> usize {
        self.context.sites.set((usize::MAX, 0));
        if let Action::Function(action) = pass.action {
            _ = action(&mut self.func, &mut self.context);
        }
        usize::MAX - self.context.sites.get().0
    }

    /// Ends the run.
    pub fn into_function(self) -> Function {
        *self.func
    }

    fn new(
        mut func: Box<Function>,
        module: &'a Module,
        callees: Option<Callees<'a>>,
        options: &'a Options,
    ) -> Self {
        let attrs = module.attrs_of(func.symbol);
        let mut context = Context {
            module,
            analyses: Analyses::default(),
            attrs,
            goal: if attrs.contains(Attrs::COLD) { Goal::Size } else { options.goal },
            machine: Machine::new(module, options.wide_vectors),
            callees,
            sites: Cell::default(),
            inline_depth: 0,
            was_reshaped: false,
            counts: options.stats.then(RefCell::default),
        };
        let given = func.inst_count();
        _ = context.settle(&mut func, Outcome::Control);
        Self {
            is_trimmed: func.inst_count() < given,
            func,
            context,
            options,
            report: Report::default(),
            idle: SmallVec::new(),
            observer: None,
        }
    }

    fn finish(mut self, is_changed: bool) -> (Callee, Report) {
        // The function now waits in memory, and may be copied many times.
        if is_changed && has_garbage(&self.func, 2) {
            compact(&mut self.func, &mut self.context);
        }
        let Context { attrs, inline_depth, .. } = self.context;
        (Callee { body: self.func, attrs, inline_depth, summary: OnceLock::new() }, self.report)
    }

    /// Runs `steps`, and tells whether they changed the function.
    pub fn steps(&mut self, steps: &[Step]) -> Result<bool, PassFault> {
        let mut changed = false;
        for step in steps {
            changed |= match step {
                Step::Pass(pass) => self.pass(pass, None)?,
                Step::Site(pass, site) => self.pass(pass, Some(*site))?,
                Step::Repeat(body) => repeat(|| self.steps(&body.steps))?,
            };
        }
        Ok(changed)
    }

    fn pass(&mut self, pass: &'static Pass, site: Option<usize>) -> Result<bool, PassFault> {
        let Action::Function(action) = pass.action else { return Ok(false) };
        if self.idle.iter().any(|&idle| std::ptr::eq(idle, pass)) {
            return Ok(false);
        }
        let Self { func, context, options, report, observer, .. } = self;
        context.sites.set(site.map_or((0, MAX_SITES), |site| (site, 1)));
        let outcome = timed(options, report, pass, || {
            observer.inspect(|observe| observe(None, context.module, func));
            context.was_reshaped = false;
            let outcome = action(func, context);
            _ = context.settle(func, outcome);
            if let Some(observe) = observer.filter(|_| outcome != Outcome::Unchanged) {
                observe(Some(pass), context.module, func);
            }
            if context.was_reshaped && has_garbage(func, 3) {
                compact(func, context);
            }
            outcome
        });
        for (what, times) in context.counts.iter().flat_map(RefCell::take) {
            *report.counts.entry((pass.name, what)).or_default() += times;
        }
        if options.verify {
            verify_function(context.module, func)
                .map_err(|cause| PassFault { pass: pass.name, cause })?;
        }
        if outcome == Outcome::Unchanged {
            self.idle.extend(site.is_none().then_some(pass));
            return Ok(false);
        }
        self.idle.clear();
        if options.print_changed {
            _ = writeln!(report.changes, "; after {}\n{}", pass.name, func.display(context.module));
        }
        Ok(true)
    }
}

/// Side tables are sized by all the values ever made, so past some point a fresh copy pays.
fn has_garbage(func: &Function, values_per_inst: usize) -> bool {
    func.value_count() > values_per_inst * func.inst_count() + 32
}

fn compact(func: &mut Function, context: &mut Context<'_>) {
    *func = func.compacted(context.analyses.order(func).reverse_postorder());
    context.analyses.control_changed();
}
