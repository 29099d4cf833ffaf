//! Sets of small integers.

use smallvec::SmallVec;

/// A subset of `0..capacity`. Up to 128 members need no allocation.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct BitSet {
    words: SmallVec<[u64; 2]>,
}

impl Clone for BitSet {
    #[inline]
    fn clone(&self) -> Self {
        Self { words: SmallVec::from_slice(&self.words) }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        self.words.resize(source.words.len(), 0);
        self.words.copy_from_slice(&source.words);
    }
}

impl BitSet {
    /// The set with no member.
    pub fn empty(capacity: usize) -> Self {
        Self { words: SmallVec::from_elem(0, capacity.div_ceil(64)) }
    }

    /// The set of all of `0..capacity`.
    pub fn full(capacity: usize) -> Self {
        let mut words = SmallVec::from_elem(u64::MAX, capacity.div_ceil(64));
        if let Some(last) = words.last_mut() {
            *last >>= capacity.wrapping_neg() % 64;
        }
        Self { words }
    }

    /// Whether `member` is in the set. False past the capacity.
    #[inline]
    pub fn contains(&self, member: usize) -> bool {
        self.words.get(member / 64).is_some_and(|word| word >> (member % 64) & 1 != 0)
    }

    /// Adds `member`, and tells whether it is new.
    #[inline]
    pub fn insert(&mut self, member: usize) -> bool {
        let (word, bit) = (&mut self.words[member / 64], 1 << (member % 64));
        let new = *word & bit == 0;
        *word |= bit;
        new
    }

    /// Takes `member` out, and tells whether it was there.
    #[inline]
    pub fn remove(&mut self, member: usize) -> bool {
        let (word, bit) = (&mut self.words[member / 64], 1 << (member % 64));
        let present = *word & bit != 0;
        *word &= !bit;
        present
    }

    /// Whether there is no member.
    pub fn is_empty(&self) -> bool {
        self.words.iter().all(|&word| word == 0)
    }

    /// Whether each member is one of `other`.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.words.iter().zip(&other.words).all(|(own, other)| own & !other == 0)
    }

    /// Adds the members of `other`, and tells whether any was new.
    #[inline]
    pub fn union(&mut self, other: &Self) -> bool {
        self.merge(other, |a, b| a | b)
    }

    /// Keeps the members of `other`, and tells whether any went.
    #[inline]
    pub fn intersect(&mut self, other: &Self) -> bool {
        self.merge(other, |a, b| a & b)
    }

    /// Takes out the members of `other`, and tells whether any went.
    #[inline]
    pub fn subtract(&mut self, other: &Self) -> bool {
        self.merge(other, |a, b| a & !b)
    }

    #[inline]
    fn merge(&mut self, other: &Self, operation: impl Fn(u64, u64) -> u64) -> bool {
        debug_assert_eq!(self.words.len(), other.words.len());
        let mut changes = 0;
        for (word, &other) in self.words.iter_mut().zip(&other.words) {
            let merged = operation(*word, other);
            changes |= merged ^ *word;
            *word = merged;
        }
        changes != 0
    }

    /// The members, in increasing order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.words.iter().enumerate().flat_map(|(index, &word)| {
            std::iter::successors((word != 0).then_some(word), |rest| {
                Some(rest & (rest - 1)).filter(|&rest| rest != 0)
            })
            .map(move |rest| index * 64 + rest.trailing_zeros() as usize)
        })
    }

    /// The least member that is at least `from`.
    pub fn first_from(&self, from: usize) -> Option<usize> {
        let mut mask = u64::MAX << (from % 64);
        for (index, &word) in self.words.iter().enumerate().skip(from / 64) {
            if word & mask != 0 {
                return Some(index * 64 + (word & mask).trailing_zeros() as usize);
            }
            mask = u64::MAX;
        }
        None
    }
}
