//! A list of items for each key, in two flat arrays.

use std::marker::PhantomData;
use std::ops::Index;

use cranelift_entity::EntityRef;

/// An immutable map from a small index to a slice.
#[derive(Clone, Debug)]
pub struct Groups<K, T> {
    starts: Vec<u32>,
    items: Vec<T>,
    key: PhantomData<K>,
}

impl<K: EntityRef, T: Copy> Groups<K, T> {
    /// Groups `pairs` by key with a counting sort, which keeps the order within a group.
    pub fn new(key_count: usize, pairs: impl Iterator<Item = (K, T)> + Clone) -> Self {
        // Counts go two places up, so that filling leaves each start one place up from its key.
        let mut starts = vec![0u32; key_count + 2];
        let mut filler = None;
        for (key, item) in pairs.clone() {
            starts[key.index() + 2] += 1;
            filler = Some(item);
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut items = filler.map_or_else(Vec::new, |item| vec![item; total as usize]);
        for (key, item) in pairs {
            let next = &mut starts[key.index() + 1];
            items[*next as usize] = item;
            *next += 1;
        }
        starts.pop();
        Self { starts, items, key: PhantomData }
    }

    /// One more than the largest key.
    pub fn key_count(&self) -> usize {
        self.starts.len() - 1
    }

    /// Every item, in order of key.
    pub fn items(&self) -> &[T] {
        &self.items
    }
}

impl<K: EntityRef, T> Index<K> for Groups<K, T> {
    type Output = [T];

    #[inline]
    fn index(&self, key: K) -> &[T] {
        &self.items[self.starts[key.index()] as usize..self.starts[key.index() + 1] as usize]
    }
}
