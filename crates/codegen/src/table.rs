//! Flat tables that keep their memory from one function to the next.

use sinopia_flow::{Groups, Node};

/// Makes `table` hold `len` copies of `value`.
pub(crate) fn reset<T: Clone>(table: &mut Vec<T>, len: usize, value: T) {
    table.clear();
    table.resize(len, value);
}

/// A list for each block.
pub(crate) type ByBlock<T> = Groups<Node, T>;

/// The key of a block in a [`ByBlock`].
pub(crate) fn key(block: usize) -> Node {
    Node::from_u32(block as u32)
}
