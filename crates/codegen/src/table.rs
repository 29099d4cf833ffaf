//! Flat tables that keep their memory from one function to the next.

/// Makes `table` hold `len` copies of `value`.
pub(crate) fn reset<T: Clone>(table: &mut Vec<T>, len: usize, value: T) {
    table.clear();
    table.resize(len, value);
}

/// A list for each of a dense range of keys, all in one vector.
#[derive(Debug)]
pub(crate) struct Buckets<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Buckets<T> {
    fn default() -> Self {
        Buckets { starts: Vec::new(), items: Vec::new() }
    }
}

impl<T: Copy + Default> Buckets<T> {
    /// Sorts `pairs` into `keys` lists, keeping their order within each.
    pub(crate) fn fill(&mut self, keys: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) {
        reset(&mut self.starts, keys + 2, 0);
        pairs.clone().for_each(|(key, _)| self.starts[key + 2] += 1);
        for key in 2..keys + 2 {
            self.starts[key] += self.starts[key - 1];
        }
        reset(&mut self.items, self.starts[keys + 1] as usize, T::default());
        pairs.for_each(|(key, item)| {
            let next = &mut self.starts[key + 1];
            self.items[*next as usize] = item;
            *next += 1;
        });
    }

    pub(crate) fn get(&self, key: usize) -> &[T] {
        &self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }

    pub(crate) fn get_mut(&mut self, key: usize) -> &mut [T] {
        &mut self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }
}
