//! What a run of the passes has to tell.

use std::collections::BTreeMap;
use std::time::Duration;

/// The records that [`crate::Options`] asked for; the others are empty.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The time in each pass, summed over functions and threads.
    pub times: BTreeMap<&'static str, Duration>,
    /// For each pass and kind of event, how often it happened.
    pub counts: BTreeMap<(&'static str, &'static str), usize>,
    /// The IR after each pass that changed it, in the order of a run on one thread.
    pub changes: String,
    /// What the user should be told, though it stopped nothing. These need no asking.
    pub warnings: Vec<String>,
}

impl Report {
    /// Adds the records of `other`, which came later.
    pub fn absorb(&mut self, other: Self) {
        other
            .times
            .into_iter()
            .for_each(|(pass, time)| *self.times.entry(pass).or_default() += time);
        other
            .counts
            .into_iter()
            .for_each(|(event, count)| *self.counts.entry(event).or_default() += count);
        self.changes += &other.changes;
        self.warnings.extend(other.warnings);
    }
}
