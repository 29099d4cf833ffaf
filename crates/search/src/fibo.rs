//! Finite iterative bi-directional optimisation: make a function worse, then optimise it again.
//!
//! The best order of passes cannot reach a program that lies behind a worse one. So each round
//! applies the reverse passes to a frontier of programs, and the forward step to each result.

use std::borrow::Cow;
use std::path::PathBuf;

use fastrand::Rng;
use rustc_hash::FxHashSet;
use sinopia_ir::Module;
use sinopia_opt::{REVERSE_PASSES, Step};

use crate::budget::Meter;
use crate::exhaustive::enumerate;
use crate::search::size_limit;
use crate::subject::{Subject, Version};
use crate::{Error, Outcome, Score, Search, extract, llvm, structural_hash};

/// The reverse passes work on values, so the input is first promoted to SSA form.
const LEAF_PREFIX: &str = "libc-calls,sroa,infer-attrs";
/// How many programs take the forward step between looks at the budget.
const BATCH: usize = 64;
/// The most programs in one round.
const MAX_WIDTH: usize = 20_000;

/// The settings that only FIBO has.
#[derive(Clone, Debug)]
pub struct Fibo {
    /// The number of rounds: the paper's k.
    pub rounds: usize,
    /// Which programs each round reverses.
    pub frontier: Frontier,
    /// How a reversed program is optimised.
    pub forward: Forward,
    /// The reverse passes.
    pub reverses: Vec<&'static sinopia_opt::Pass>,
}

impl Default for Fibo {
    fn default() -> Self {
        let reverses = REVERSE_PASSES.iter().collect();
        Self { rounds: 3, frontier: Frontier::Beam(32), forward: Forward::Pipeline, reverses }
    }
}

/// The programs that a round of FIBO reverses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frontier {
    /// None: each round only takes the forward step again. This is the control for the others.
    None,
    /// The input, and then what the last round made of it: the paper's Algorithm 1.
    Input,
    /// Those and their optimised forms, as in the paper's IIBO.
    Wide,
    /// The same, with single sites and single forward passes as moves too, and only this many
    /// programs kept: those whose optimised forms are best.
    Beam(usize),
}

/// How FIBO optimises a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Forward {
    /// By the ordinary pipeline.
    Pipeline,
    /// By the exhaustive search.
    Exhaustive,
    /// By `-O3` of LLVM's `opt`, at this path. Sizes are then counted in LLVM's IR, and the baseline
    /// is LLVM's own result.
    Llvm(PathBuf),
}

impl Search<'_> {
    /// Runs FIBO on each function of `input`.
    pub fn fibo(&self, input: &Module, fibo: &Fibo) -> Result<Outcome, Error> {
        self.each_function(input, LEAF_PREFIX, |subject| fibo.run(subject))
    }

    /// Runs FIBO on the functions of `module` as they are, which are then both start and baseline.
    /// Those with more than `max_size` instructions are left out.
    pub(crate) fn fibo_from_optimized(
        &self,
        module: &Module,
        fibo: &Fibo,
        max_size: usize,
    ) -> Result<Outcome, Error> {
        let small = module.functions().filter(|func| func.inst_count() <= max_size);
        let starts = small.map(|func| [(); 2].map(|()| self.version(func, &self.pipeline.1)));
        let meter = Meter::new(self.budget, self.progress);
        self.search_all(module, starts.collect(), meter, module.clone(), |subject| {
            fibo.run(subject)
        })
    }
}

/// A program that may be reversed, and the score of its optimised form.
struct Lead {
    version: Version,
    promise: Score,
}

impl Fibo {
    fn run(&self, subject: &mut Subject<'_>) -> Result<(), Error> {
        if let Forward::Llvm(_) = self.forward {
            let (module, func) = extract(&subject.module, &subject.start.func);
            (subject.module, subject.start.func) = (Cow::Owned(module), func);
            subject.baseline = subject.start.clone();
        }
        let mut frontier = vec![subject.start.clone()];
        if self.forward != Forward::Pipeline {
            let mut meter =
                subject.meter.share_of_time(self.rounds + 1).share_of_work(self.rounds + 1);
            let first = self.forward(subject, &frontier, &mut meter)?.pop().flatten();
            subject.meter.evaluated += meter.evaluated;
            match (first, &self.forward) {
                (Some(first), Forward::Llvm(_)) => subject.baseline = first,
                (first, _) => first.iter().for_each(|first| subject.offer(first)),
            }
        }
        if self.frontier == Frontier::None {
            return self.repeat_forward(subject);
        }
        let mut seen = FxHashSet::from_iter([structural_hash(&subject.start.func)]);
        if self.frontier != Frontier::Input && seen.insert(structural_hash(&subject.best().func)) {
            frontier.push(subject.best().clone());
        }
        let mut random = Rng::with_seed(subject.search.seed);
        for round in 0..self.rounds {
            let parts = self.rounds - round;
            let mut meter = subject.meter.share_of_time(parts).share_of_work(parts);
            frontier = self.round(subject, &frontier, &mut seen, &mut random, &mut meter)?;
            subject.meter.evaluated += meter.evaluated;
            subject.rounds.push(subject.best().score);
            if frontier.is_empty() {
                break;
            }
        }
        Ok(())
    }

    fn repeat_forward(&self, subject: &mut Subject<'_>) -> Result<(), Error> {
        let (mut last, mut meter) = (vec![subject.best().clone()], subject.meter);
        while subject.rounds.len() < self.rounds && !meter.is_spent() {
            last = self.forward(subject, &last, &mut meter)?.into_iter().flatten().collect();
            last.iter().for_each(|version| subject.offer(version));
            subject.rounds.push(subject.best().score);
        }
        (subject.meter, subject.finished) = (meter, subject.rounds.len() == self.rounds);
        Ok(())
    }

    /// Reverses `frontier`, optimises the results, and gives the next frontier.
    fn round(
        &self,
        subject: &mut Subject<'_>,
        frontier: &[Version],
        seen: &mut FxHashSet<u64>,
        random: &mut Rng,
        meter: &mut Meter<'_>,
    ) -> Result<Vec<Version>, Error> {
        let mut moves = self.moves(subject, frontier);
        // What the budget cuts off is then a random part of the single sites, which gain least often.
        random.shuffle(&mut moves);
        moves.sort_by_key(|(_, step)| matches!(step, Step::Site(..)));
        let (mut moves, mut leads) = (moves.into_iter().peekable(), Vec::new());
        while moves.peek().is_some() && !meter.is_spent() && leads.len() < MAX_WIDTH {
            let batch: Vec<_> =
                moves.by_ref().take(meter.left().min(BATCH as u64) as usize).collect();
            let reversed = subject.search.map(&batch, |(from, step)| subject.after(from, step))?;
            let is_new = |version: &Version| seen.insert(structural_hash(&version.func));
            let reversed: Vec<_> = reversed.into_iter().flatten().filter(is_new).collect();
            let optimized = self.forward(subject, &reversed, meter)?;
            for (version, optimized) in reversed.into_iter().zip(optimized) {
                let Some(optimized) = optimized else { continue };
                subject.offer(&optimized);
                let promise = optimized.score;
                if self.frontier != Frontier::Input && seen.insert(structural_hash(&optimized.func))
                {
                    leads.push(Lead { version: optimized, promise });
                }
                leads.push(Lead { version, promise });
            }
            if let Frontier::Beam(width) = self.frontier {
                // Most leads come back to the same program. Of those, the least changed go on.
                let key = |lead: &Lead| {
                    (subject.search.objective.key(lead.promise), lead.version.score.size)
                };
                leads.sort_by(|a, b| key(a).partial_cmp(&key(b)).expect("scores are finite"));
                leads.truncate(width);
            }
        }
        subject.finished &= moves.peek().is_none();
        Ok(leads.into_iter().map(|lead| lead.version).collect())
    }

    /// Each program of `frontier` with each move that may change it.
    fn moves<'v>(
        &self,
        subject: &Subject<'_>,
        frontier: &'v [Version],
    ) -> Vec<(&'v Version, Step)> {
        let limit = size_limit(&subject.start.func);
        let mut moves = Vec::new();
        for version in frontier.iter().filter(|version| version.func.inst_count() <= limit) {
            let mut run =
                matches!(self.frontier, Frontier::Beam(_)).then(|| subject.run_on(&version.func));
            if run.is_some() {
                moves.extend(subject.search.moves.iter().map(|step| (version, step.clone())));
            }
            for &pass in &self.reverses {
                let sites = run.as_mut().map(|run| run.count_sites(pass));
                moves.extend((sites != Some(0)).then_some((version, Step::Pass(pass))));
                let single = 0..sites.filter(|&sites| sites > 1).unwrap_or(0);
                moves.extend(single.map(|site| (version, Step::Site(pass, site))));
            }
        }
        moves
    }

    /// The optimised form of each of `versions`, where it has one that we can read.
    fn forward(
        &self,
        subject: &mut Subject<'_>,
        versions: &[Version],
        meter: &mut Meter<'_>,
    ) -> Result<Vec<Option<Version>>, Error> {
        let search = subject.search;
        match &self.forward {
            Forward::Pipeline => {
                meter.count(versions.len());
                search.map(versions, |version| {
                    let mut run = subject.run_on(&version.func);
                    run.steps(&search.pipeline.0.steps)?;
                    let score = Score::of(run.function(), &search.cpu);
                    Ok(Some(Version::new(
                        &version.path,
                        &search.pipeline.1,
                        run.into_function(),
                        score,
                    )))
                })
            }
            Forward::Exhaustive => {
                let mut all = Vec::new();
                for (done, version) in versions.iter().enumerate() {
                    let parts = versions.len() - done;
                    let mut share = meter.share_of_time(parts).share_of_work(parts);
                    let found = enumerate(subject, version, &mut share)?;
                    meter.evaluated += share.evaluated;
                    subject.finished &= found.finished;
                    all.push(Some(found.best));
                }
                Ok(all)
            }
            Forward::Llvm(opt) => {
                meter.count(versions.len());
                llvm::optimize(opt, subject, versions)
            }
        }
    }
}
