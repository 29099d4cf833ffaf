//! How long a search may go on, and how it is watched and stopped.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

/// The limits of a search. It ends at the first that it meets.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    /// The time for the whole search.
    pub time: Option<Duration>,
    /// The programs that are tried for each function, or the pipelines for a set of them. Alone,
    /// this limit gives the same result on every run with the same number of threads.
    pub evaluations: Option<u64>,
}

/// What another thread can see of a search, and its way to stop it.
#[derive(Debug, Default)]
pub struct Progress {
    /// The programs and pipelines that have been tried.
    pub evaluated: AtomicU64,
    /// How often one was the best so far.
    pub improvements: AtomicU64,
    /// Once this is set, searches end soon with the best that they have.
    pub interrupted: Arc<AtomicBool>,
}

/// One part of a search, with its share of the budget.
#[derive(Clone, Copy)]
pub(crate) struct Meter<'a> {
    pub(crate) progress: &'a Progress,
    deadline: Option<Instant>,
    limit: u64,
    pub(crate) evaluated: u64,
}

impl<'a> Meter<'a> {
    pub(crate) fn new(budget: Budget, progress: &'a Progress) -> Self {
        let deadline = budget.time.and_then(|time| Instant::now().checked_add(time));
        Self { progress, deadline, limit: budget.evaluations.unwrap_or(u64::MAX), evaluated: 0 }
    }

    /// A meter with one of `parts` equal shares of the time that is left.
    pub(crate) fn share_of_time(&self, parts: usize) -> Self {
        let now = Instant::now();
        let share = |end: Instant| now + end.saturating_duration_since(now) / parts.max(1) as u32;
        Self { deadline: self.deadline.map(share), limit: self.left(), evaluated: 0, ..*self }
    }

    /// A meter with one of `parts` equal shares of the evaluations that are left.
    pub(crate) fn share_of_work(&self, parts: usize) -> Self {
        Self { limit: self.left().div_ceil(parts.max(1) as u64), evaluated: 0, ..*self }
    }

    /// Makes it end one part in `parts` sooner.
    pub(crate) fn hold_back(&mut self, parts: u32) {
        self.limit -= self.left() / u64::from(parts);
        self.deadline =
            self.deadline.map(|end| end - end.saturating_duration_since(Instant::now()) / parts);
    }

    pub(crate) fn left(&self) -> u64 {
        self.limit.saturating_sub(self.evaluated)
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.left() == 0
            || self.progress.interrupted.load(Relaxed)
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub(crate) fn count(&mut self, evaluations: usize) {
        self.evaluated += evaluations as u64;
        self.progress.evaluated.fetch_add(evaluations as u64, Relaxed);
    }

    pub(crate) fn note_improvement(&self) {
        self.progress.improvements.fetch_add(1, Relaxed);
    }
}
