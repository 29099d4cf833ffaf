//! Side tables.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use cranelift_entity::EntityRef;

/// An entry for each entity that existed when the table was made. Unlike a `SecondaryMap` it does
/// not grow, which makes it cheaper to read and write.
#[derive(Clone, Debug)]
pub struct Table<K, V> {
    entries: Vec<V>,
    key: PhantomData<K>,
}

impl<K: EntityRef, V: Clone> Table<K, V> {
    /// A table of `len` entries that all start as `initial`.
    #[inline]
    pub fn new(len: usize, initial: V) -> Self {
        Self { entries: vec![initial; len], key: PhantomData }
    }

    /// The entry for `key`, unless that entity is newer than the table.
    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        self.entries.get(key.index())
    }

    /// Adds entries, if it has fewer than `len`.
    #[inline]
    pub fn grow(&mut self, len: usize, initial: V) {
        if self.entries.len() < len {
            self.entries.resize(len, initial);
        }
    }
}

impl<K: EntityRef, V> Index<K> for Table<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        &self.entries[key.index()]
    }
}

impl<K: EntityRef, V> IndexMut<K> for Table<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        &mut self.entries[key.index()]
    }
}
