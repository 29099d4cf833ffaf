//! A list of items for each key, in two flat arrays.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use cranelift_entity::EntityRef;

/// A map from a small index to a slice.
#[derive(Clone, Debug)]
pub struct Groups<K, T> {
    starts: Vec<u32>,
    items: Vec<T>,
    key: PhantomData<K>,
}

impl<K, T> Default for Groups<K, T> {
    fn default() -> Self {
        Self { starts: Vec::new(), items: Vec::new(), key: PhantomData }
    }
}

impl<K: EntityRef, T: Copy> Groups<K, T> {
    /// Groups `pairs` by key with a counting sort, which keeps the order within a group.
    pub fn new(key_count: usize, pairs: impl Iterator<Item = (K, T)> + Clone) -> Self {
        let mut groups = Self { starts: Vec::with_capacity(key_count + 2), ..Self::default() };
        groups.refill(key_count, pairs);
        groups
    }

    /// Becomes what [`Groups::new`] would give, in the memory that it has.
    pub fn refill(&mut self, key_count: usize, pairs: impl Iterator<Item = (K, T)> + Clone) {
        let Self { starts, items, .. } = self;
        // Counts go two places up, so that filling leaves each start one place up from its key.
        starts.clear();
        starts.resize(key_count + 2, 0);
        let mut filler = None;
        pairs.clone().for_each(|(key, item)| {
            starts[key.index() + 2] += 1;
            filler = Some(item);
        });
        let mut total = 0;
        for start in starts.iter_mut() {
            total += *start;
            *start = total;
        }
        items.clear();
        filler.into_iter().for_each(|item| items.resize(total as usize, item));
        pairs.for_each(|(key, item)| {
            let next = &mut starts[key.index() + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        starts.pop();
    }

    /// One more than the largest key.
    pub fn key_count(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    /// Every item, in order of key.
    pub fn items(&self) -> &[T] {
        &self.items
    }
}

impl<K: EntityRef, T> Groups<K, T> {
    #[inline]
    fn range(&self, key: K) -> Range<usize> {
        self.starts[key.index()] as usize..self.starts[key.index() + 1] as usize
    }
}

impl<K: EntityRef, T> Index<K> for Groups<K, T> {
    type Output = [T];

    #[inline]
    fn index(&self, key: K) -> &[T] {
        &self.items[self.range(key)]
    }
}

impl<K: EntityRef, T> IndexMut<K> for Groups<K, T> {
    fn index_mut(&mut self, key: K) -> &mut [T] {
        let range = self.range(key);
        &mut self.items[range]
    }
}
