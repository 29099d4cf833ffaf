//! Searches for a good order of passes, by small random changes to the best one so far.
//!
//! A change that is no worse is kept, so the search drifts along plateaus. Each thread walks on its
//! own, from the ordinary pipeline.

use fastrand::Rng;
use rustc_hash::FxHashSet;
use sinopia_ir::{Function, Module};
use sinopia_opt::{Pipeline, Step};

use crate::budget::Meter;
use crate::search::{LEAF_PREFIX, is_leaf, pipeline};
use crate::space::Space;
use crate::subject::check;
use crate::{Error, Outcome, Score, Search, structural_hash};

/// How many more passes an order may have than the best so far. Without a limit, idle ones pile up.
const SLACK: usize = 6;
/// The values that the remembered programs of one thread may have in all: about 300 MB.
const REMEMBERED_VALUES: usize = 4_000_000;
/// After this many tries in a row that gain nothing, a walk takes the next even if it is worse.
const PATIENCE: u32 = 300;

/// One part in this many of the budget goes to dropping idle passes from the winner.
const PRUNING_SHARE: u32 = 16;

/// Tells whether the first programs are better than the second, as by running them.
pub type Judge<'j> =
    dyn FnMut(&[Module], &[Module]) -> Result<bool, Box<dyn std::error::Error + Send + Sync>> + 'j;

/// The numbers of moves.
type Order = Vec<usize>;
/// The functions of one input, and their module.
type Group<'a> = (&'a Module, Vec<&'a Function>);

impl Search<'_> {
    /// Finds an order for each function of `input`.
    pub fn orders_by_function(&self, input: &Module) -> Result<Outcome, Error> {
        let walks = self.threads().div_ceil(input.functions().count().max(1));
        self.each_function(input, LEAF_PREFIX, |subject| {
            let mut meter = subject.meter;
            let group = (&*subject.module, vec![&subject.start.func]);
            let prefix = &subject.start.path[0].passes;
            let order = self.best_order(&[group], prefix, walks, &mut meter)?;
            let found =
                subject.replay(&subject.start, order.iter().map(|&step| &self.moves[step]))?;
            subject.meter = meter;
            subject.offer(&found);
            Ok(())
        })
    }

    /// Finds one pipeline for all of `inputs`, which count equally. With a `judge`, that decides
    /// between programs instead of the objective.
    pub fn orders(
        &self,
        inputs: &[Module],
        judge: Option<&mut Judge<'_>>,
    ) -> Result<Vec<Outcome>, Error> {
        let mut meter = Meter::new(self.budget, self.progress);
        let has_no_calls = |input: &Module| input.functions().all(|func| is_leaf(input, func));
        let prefix =
            &*if inputs.iter().all(has_no_calls) { LEAF_PREFIX.into() } else { self.prefix() };
        let starts = self.all_after(inputs, &pipeline(prefix))?;
        let baselines = self.map(inputs, |input| self.ordinary(input))?;
        let is_judged = judge.is_some();
        let order = match judge {
            Some(judge) => self.judged_order(&starts, prefix, &baselines, judge, &mut meter)?,
            None => {
                let groups = Vec::from_iter(starts.iter().map(|start| {
                    (start, start.functions().filter(|func| self.selects(start, func)).collect())
                }));
                Some(self.best_order(&groups, prefix, self.threads(), &mut meter)?)
            }
        };

        let mut outcomes = Vec::from_iter(baselines.into_iter().map(|module| {
            let (baseline, (functions, refusals)) = (self.score(&module), Default::default());
            let (pipeline, evaluated) = (Some(self.pipeline.1.clone()), meter.evaluated);
            Outcome {
                ordinary: module.clone(),
                module,
                baseline,
                best: baseline,
                evaluated,
                pipeline,
                functions,
                refusals,
            }
        }));
        let Some(rest) = order.map(|order| self.pipeline_of(&order)) else { return Ok(outcomes) };
        let whole = Pipeline { steps: [pipeline(prefix).steps, rest.steps.clone()].concat() };
        let winners = self.all_after(inputs, &whole)?;
        let scores: Vec<_> = winners.iter().map(|winner| self.score(winner)).collect();
        let wins = match &outcomes[..] {
            [only] => self.objective.beats(scores[0], only.baseline),
            all => {
                self.key(scores.iter().copied()) < self.key(all.iter().map(|each| each.baseline))
            }
        };
        if !wins && !is_judged {
            return Ok(outcomes);
        }
        for ((outcome, start), winner) in outcomes.iter_mut().zip(&starts).zip(&winners) {
            outcome
                .refusals
                .extend(faults(start, winner).map(|why| format!("after {whole}, {why}")));
        }
        if outcomes.iter().all(|outcome| outcome.refusals.is_empty()) {
            for ((outcome, module), best) in outcomes.iter_mut().zip(winners).zip(scores) {
                (outcome.module, outcome.best) = (module, best);
                outcome.pipeline = Some(format!("{prefix},{rest}"));
            }
        }
        Ok(outcomes)
    }

    fn all_after(&self, modules: &[Module], pipeline: &Pipeline) -> Result<Vec<Module>, Error> {
        self.map(modules, |module| self.after(module, pipeline))
    }

    fn score(&self, module: &Module) -> Score {
        let selected = module.functions().filter(|func| self.selects(module, func));
        selected.map(|func| Score::of(func, &self.cpu)).sum()
    }

    /// The logarithm of the product of the inputs' keys, so that each input counts by its ratio.
    fn key(&self, scores: impl Iterator<Item = Score>) -> (f64, f64) {
        let keys = scores.map(|score| self.objective.key(score));
        keys.fold((0.0, 0.0), |sum, key| (sum.0 + key.0.ln_1p(), sum.1 + key.1.ln_1p()))
    }

    fn pipeline_of(&self, order: &[usize]) -> Pipeline {
        let steps = order.iter().map(|&step| self.moves[step].clone());
        Pipeline { steps: steps.chain(pipeline("global-dce").steps).collect() }
    }

    /// The moves of the ordinary pipeline, apart from those that it shares with `prefix`.
    fn first_order(&self, prefix: &str) -> Order {
        let names = |steps: &[Step]| Vec::from_iter(steps.iter().map(Step::to_string));
        let (all, done, moves) = (
            names(&self.pipeline.0.flattened()),
            names(&pipeline(prefix).steps),
            names(&self.moves),
        );
        let shared = if prefix != LEAF_PREFIX && all.starts_with(&done) { done.len() } else { 0 };
        all[shared..].iter().filter_map(|name| moves.iter().position(|each| each == name)).collect()
    }

    fn best_order(
        &self,
        groups: &[Group<'_>],
        prefix: &str,
        walks: usize,
        meter: &mut Meter<'_>,
    ) -> Result<Order, Error> {
        let found = self.map(&Vec::from_iter(0..walks as u64), |&walk| {
            let random = Rng::with_seed(self.seed.wrapping_mul(walks as u64).wrapping_add(walk));
            self.walk(groups, self.first_order(prefix), random, meter.share_of_work(walks))
        })?;
        meter.evaluated += found.iter().map(|walk| walk.evaluated).sum::<u64>();
        let best =
            found.into_iter().reduce(|best, walk| if walk.key < best.key { walk } else { best });
        Ok(best.map(|walk| walk.order).unwrap_or_default())
    }

    fn walk(
        &self,
        groups: &[Group<'_>],
        mut order: Order,
        mut random: Rng,
        mut meter: Meter<'_>,
    ) -> Result<Walk, Error> {
        // Each program also has tables of its own, worth about this many values.
        let weight = |func: &&Function| func.value_count() + 24;
        let room = REMEMBERED_VALUES
            / groups.iter().flat_map(|group| &group.1).map(weight).sum::<usize>().max(1);
        let mut spaces: Vec<Vec<_>> = (groups.iter())
            .map(|(module, all)| {
                all.iter().map(|func| Space::new(self, module, func, room)).collect()
            })
            .collect();
        let mut evaluate = |order: &[usize]| {
            let scores = spaces.iter_mut().map(|group| {
                group.iter_mut().map(|space| space.follow(order)).sum::<Result<Score, Error>>()
            });
            Ok::<_, Error>(self.key(scores.collect::<Result<Vec<_>, _>>()?.into_iter()))
        };
        let mut key = evaluate(&order)?;
        let (mut best, mut stale) = (Walk { order: order.clone(), key, evaluated: 0 }, 0);
        // The last of the budget is for shortening the winner.
        let mut pruning = meter;
        meter.hold_back(PRUNING_SHARE);
        while !meter.is_spent() {
            let next = mutated(&order, best.order.len() + SLACK, self.moves.len(), &mut random);
            let next_key = evaluate(&next)?;
            meter.count(1);
            stale = if next_key < key { 0 } else { stale + 1 };
            if next_key <= key || stale > PATIENCE {
                (order, key, stale) = (next, next_key, stale % (PATIENCE + 1));
            }
            if key < best.key {
                meter.note_improvement();
                (best.order, best.key) = (order.clone(), key);
            }
        }
        // Drop the passes that make no difference.
        pruning.evaluated = meter.evaluated;
        for place in (0..best.order.len()).rev() {
            if pruning.is_spent() {
                break;
            }
            pruning.count(1);
            let shorter = [&best.order[..place], &best.order[place + 1..]].concat();
            let key = evaluate(&shorter)?;
            if key <= best.key {
                (best.order, best.key) = (shorter, key);
            }
        }
        Ok(Walk { evaluated: pruning.evaluated, ..best })
    }

    /// The last order that `judge` preferred to the one before, if it preferred any.
    fn judged_order(
        &self,
        starts: &[Module],
        prefix: &str,
        baselines: &[Module],
        judge: &mut Judge<'_>,
        meter: &mut Meter<'_>,
    ) -> Result<Option<Order>, Error> {
        let hashes = |modules: &[Module]| {
            Vec::from_iter(modules.iter().flat_map(Module::functions).map(structural_hash))
        };
        let (first, mut random) = (self.first_order(prefix), Rng::with_seed(self.seed));
        let (mut best, mut programs) = (None, baselines.to_vec());
        let mut seen = FxHashSet::from_iter([hashes(baselines)]);
        while !meter.is_spent() {
            let order =
                mutated(best.as_ref().unwrap_or(&first), usize::MAX, self.moves.len(), &mut random);
            let candidates = self.all_after(starts, &self.pipeline_of(&order))?;
            meter.count(1);
            if seen.insert(hashes(&candidates))
                && judge(&candidates, &programs).map_err(Error::Judge)?
            {
                meter.note_improvement();
                (best, programs) = (Some(order), candidates);
            }
        }
        Ok(best)
    }
}

struct Walk {
    order: Order,
    key: (f64, f64),
    evaluated: u64,
}

/// What the checks find wrong with the functions of `winner`.
fn faults<'m>(start: &'m Module, winner: &'m Module) -> impl Iterator<Item = String> {
    winner.functions().filter_map(|func| {
        let why = check(start, start.bodies[func.symbol].as_ref()?, func).err()?;
        Some(format!("`{}`: {why}", start.symbols[func.symbol].name))
    })
}

/// `order` with a few passes added, removed, replaced or moved.
fn mutated(order: &Order, max_length: usize, moves: usize, random: &mut Rng) -> Order {
    let mut order = order.clone();
    for _ in 0..=random.u32(..).trailing_zeros().min(4) {
        let taken = (!order.is_empty() && (order.len() >= max_length || random.u8(..5) < 3))
            .then(|| random.usize(..order.len()))
            .map(|place| (place, order.remove(place)));
        let (anywhere, any) = (random.usize(..=order.len()), random.usize(..moves.max(1)));
        match (taken, random.u8(..3)) {
            (Some(_), 0) => {}
            (Some((_, step)), 1) => order.insert(anywhere, step),
            _ if moves == 0 => {}
            (Some((place, _)), _) => order.insert(place, any),
            (None, _) => order.insert(anywhere, any),
        }
    }
    order
}
