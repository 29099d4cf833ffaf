//! Facts about a few of a function's values.

use sinopia_ir::Value;

/// A missing value is one of which nothing is known, so any entry may be dropped.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct SparseMap<T>(pub Vec<(Value, T)>);

impl<T> SparseMap<T> {
    fn find(&self, value: Value) -> Result<usize, usize> {
        self.0.binary_search_by_key(&value, |entry| entry.0)
    }

    pub(super) fn get(&self, value: Value) -> Option<&T> {
        self.find(value).ok().map(|place| &self.0[place].1)
    }

    pub(super) fn set(&mut self, value: Value, fact: Option<T>) {
        match (self.find(value), fact) {
            (Ok(place), Some(fact)) => self.0[place].1 = fact,
            (Ok(place), None) => _ = self.0.remove(place),
            (Err(place), Some(fact)) => self.0.insert(place, (value, fact)),
            (Err(_), None) => {}
        }
    }

    /// If it has more than `capacity` entries, drops the older ones, starting with those that are not `precious`.
    pub(super) fn make_room(&mut self, capacity: usize, precious: impl Fn(Value) -> bool) {
        if self.0.len() > capacity {
            let recent = self.0[self.0.len() - capacity / 4].0;
            self.0.retain(|&(value, _)| value >= recent || precious(value));
            self.0.drain(..self.0.len().saturating_sub(capacity * 3 / 4));
        }
    }

    /// Keeps what `merge` makes of the values that are in both maps.
    pub(super) fn merge(&mut self, other: &Self, mut merge: impl FnMut(Value, &mut T, &T) -> bool) {
        self.0.retain_mut(|(value, own)| {
            other.get(*value).is_some_and(|other| merge(*value, own, other))
        });
    }
}
