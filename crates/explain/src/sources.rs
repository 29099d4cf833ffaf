//! The parts of the source files that a function has code from.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::History;

/// How many lines are shown before and after those that have code.
const CONTEXT: u32 = 2;
/// Lines that are no further apart than this are shown with all between them.
const MAX_GAP: u32 = 40;

/// A file's path, the number of a line, and the lines from there on.
#[derive(Serialize)]
pub(crate) struct Excerpt<'a>(&'a str, u32, &'a [String]);

/// The lines of each file that could be read.
pub(crate) type Texts<'a> = BTreeMap<&'a str, Vec<String>>;

/// The lines of each file that `histories` have code for.
pub(crate) fn wanted<'a>(
    histories: impl IntoIterator<Item = &'a History>,
) -> BTreeMap<&'a str, BTreeSet<u32>> {
    let mut wanted = BTreeMap::<_, BTreeSet<_>>::new();
    for history in histories {
        for (file, line) in history.lines() {
            wanted.entry(&*history.files[file as usize]).or_default().insert(line);
        }
    }
    wanted
}

pub(crate) fn excerpts<'a>(
    histories: impl IntoIterator<Item = &'a History>,
    texts: &'a Texts,
) -> Vec<Excerpt<'a>> {
    let mut excerpts = Vec::new();
    for (path, lines) in wanted(histories) {
        let Some(text) = texts.get(path) else { continue };
        for run in Vec::from_iter(lines).chunk_by(|a, b| b - a <= MAX_GAP) {
            let first = run[0].saturating_sub(CONTEXT).max(1);
            let end = text.len().min(run[run.len() - 1].saturating_add(CONTEXT) as usize);
            excerpts
                .extend(text.get(first as usize - 1..end).map(|lines| Excerpt(path, first, lines)));
        }
    }
    excerpts
}
