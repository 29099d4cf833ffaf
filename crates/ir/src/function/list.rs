//! Short lists that share one array.
//!
//! Unlike Cranelift's `EntityList`, a list holds its own length. Most are empty, and reading one
//! is the commonest thing that a pass does.

/// A range of a pool. Its room there is its length, rounded up to a power of two.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct List {
    start: u32,
    len: u32,
}

impl List {
    #[inline]
    pub(super) fn new<T: Copy>(items: &[T], pool: &mut Vec<T>) -> Self {
        let start = pool.len();
        match *items {
            [] => return Self::default(),
            [only] => pool.push(only),
            [filler, ..] => {
                pool.extend_from_slice(items);
                pool.resize(start + items.len().next_power_of_two(), filler);
            }
        }
        Self { start: start as u32, len: items.len() as u32 }
    }

    #[inline]
    fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }

    #[inline]
    pub(super) fn of<T>(self, pool: &[T]) -> &[T] {
        &pool[self.range()]
    }

    #[inline]
    pub(super) fn of_mut<T>(self, pool: &mut [T]) -> &mut [T] {
        &mut pool[self.range()]
    }

    #[inline]
    pub(super) fn push<T: Copy>(&mut self, item: T, pool: &mut Vec<T>) {
        let len = self.len as usize;
        if len == 0 || len.is_power_of_two() {
            if len > 0 && self.range().end != pool.len() {
                pool.extend_from_within(self.range());
            }
            self.start = (pool.len() - len) as u32;
            pool.resize(pool.len() + len.max(1), item);
        } else {
            pool[self.range().end] = item;
        }
        self.len += 1;
    }

    pub(super) fn truncate(&mut self, len: u32) {
        self.len = self.len.min(len);
    }

    /// The list, of which an empty one is left.
    pub(super) fn take(&mut self) -> Self {
        std::mem::take(self)
    }
}
