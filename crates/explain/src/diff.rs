//! The difference of two listings, in neither of which a row occurs twice.
//!
//! Their longest common subsequence is then a longest increasing one, which takes `n log n` steps.

use rustc_hash::FxHashMap;
use serde::Serialize;

/// How many old rows stay, how many go after those, and which come in their place.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Edit(usize, usize, Vec<usize>);

/// The edits that make `new` of `old`. The old rows after the last one stay.
pub(crate) fn edits(old: &[usize], new: &[usize]) -> Vec<Edit> {
    let places: FxHashMap<_, _> = old.iter().zip(0..).collect();
    let common: Vec<(usize, usize)> =
        new.iter().zip(0..).filter_map(|(row, at)| Some((*places.get(row)?, at))).collect();
    // For each length, the common row that ends a subsequence of it soonest.
    let (mut ends, mut before) = (Vec::<usize>::new(), Vec::new());
    for (index, &(place, _)) in common.iter().enumerate() {
        let length = ends.partition_point(|&end| common[end].0 < place);
        before.push(length.checked_sub(1).map(|shorter| ends[shorter]));
        ends.resize(ends.len().max(length + 1), 0);
        ends[length] = index;
    }
    let kept: Vec<_> =
        std::iter::successors(ends.last().copied(), |&index| before[index]).collect();

    let (mut edits, mut done, mut staying) = (Vec::new(), (0, 0), 0);
    for next in kept.into_iter().rev().map(|index| common[index]).chain([(old.len(), new.len())]) {
        if next != done {
            edits.push(Edit(
                std::mem::take(&mut staying),
                next.0 - done.0,
                new[done.1..next.1].into(),
            ));
        }
        (done, staying) = ((next.0 + 1, next.1 + 1), staying + 1);
    }
    edits
}

#[test]
fn edits_are_few() {
    assert_eq!(edits(&[1, 2, 3], &[1, 2, 3]), []);
    assert_eq!(edits(&[], &[4, 5]), [Edit(0, 0, vec![4, 5])]);
    assert_eq!(
        edits(&[1, 2, 3, 4, 5], &[4, 1, 2, 3, 6]),
        [Edit(0, 0, vec![4]), Edit(3, 2, vec![6])]
    );
}
