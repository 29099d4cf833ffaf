//! Enumerates every program that some order of passes reaches.
//!
//! Programs form a graph whose edges are passes. Equal programs are one node, so each pass runs on
//! each program once, however many orders lead there. Small programs go first, since a search that
//! its budget cuts short should have seen those.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use sinopia_ir::{Function, Module};

use crate::budget::Meter;
use crate::search::LEAF_PREFIX;
use crate::subject::{Subject, Version};
use crate::{Error, Outcome, Score, Search, structural_hash};

/// How many programs are expanded side by side.
const BATCH: usize = 32;
/// The most values that the waiting programs may have in all: about 500 MB.
const MAX_WAITING_VALUES: usize = 6_000_000;

impl Search<'_> {
    /// Finds the best order of passes for each function of `input`, by trying them all.
    pub fn exhaustive(&self, input: &Module) -> Result<Outcome, Error> {
        self.each_function(input, LEAF_PREFIX, |subject| {
            let mut meter = subject.meter;
            let found = enumerate(subject, &subject.start, &mut meter)?;
            (subject.meter, subject.finished) = (meter, found.finished);
            subject.offer(&found.best);
            Ok(())
        })
    }
}

pub(crate) struct Enumeration {
    pub(crate) best: Version,
    pub(crate) finished: bool,
}

/// The best program that the moves reach from `start`. Each new program counts as an evaluation.
pub(crate) fn enumerate(
    subject: &Subject<'_>,
    start: &Version,
    meter: &mut Meter<'_>,
) -> Result<Enumeration, Error> {
    let search = subject.search;
    let rank = |score| {
        let wins = search.objective.beats(score, subject.baseline.score);
        (!wins, search.objective.key(score))
    };
    let mut seen = FxHashSet::from_iter([structural_hash(&start.func)]);
    // For each program but the first, the one that it was made from, and by which move.
    let mut origins = vec![(0, 0)];
    let mut waiting = BTreeMap::from([((0, 0), start.func.clone())]);
    let (mut waiting_values, mut best) = (start.func.value_count(), (0, start.score));
    while !waiting.is_empty() && !meter.is_spent() && waiting_values < MAX_WAITING_VALUES {
        let batch: Vec<_> = std::iter::from_fn(|| waiting.pop_first()).take(BATCH).collect();
        let children = search.map(&batch, |(_, func)| successors(subject, func, &seen))?;
        for (((_, parent), func), children) in batch.into_iter().zip(children) {
            waiting_values -= func.value_count();
            for child in children.into_iter().filter(|child| seen.insert(child.hash)) {
                if rank(child.score) < rank(best.1) {
                    best = (origins.len(), child.score);
                }
                waiting_values += child.func.value_count();
                waiting.insert((child.score.size, origins.len()), child.func);
                origins.push((parent, child.step));
                meter.count(1);
            }
        }
    }
    let ancestors = std::iter::successors(Some(best.0), |&program| Some(origins[program].0));
    let steps: Vec<_> =
        ancestors.take_while(|&program| program != 0).map(|program| origins[program].1).collect();
    let best = subject.replay(start, steps.iter().rev().map(|&step| &search.moves[step]))?;
    Ok(Enumeration { best, finished: waiting.is_empty() })
}

struct Child {
    step: usize,
    func: Function,
    hash: u64,
    score: Score,
}

/// The programs that one move makes of `func`, and that are not `seen`.
fn successors(
    subject: &Subject<'_>,
    func: &Function,
    seen: &FxHashSet<u64>,
) -> Result<Vec<Child>, Error> {
    let mut children = Vec::new();
    // The moves that change nothing share one copy, and its analyses.
    let mut run = subject.run_on(func);
    for (step, each) in subject.search.moves.chunks(1).enumerate() {
        if run.steps(each)? {
            let func = std::mem::replace(&mut run, subject.run_on(func)).into_function();
            let hash = structural_hash(&func);
            if !seen.contains(&hash) {
                let score = Score::of(&func, &subject.search.cpu);
                children.push(Child { step, func, hash, score });
            }
        }
    }
    Ok(children)
}
