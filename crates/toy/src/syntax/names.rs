//! Interned identifiers.

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Name(u32);
entity_impl!(Name);

#[derive(Default)]
pub(crate) struct Names<'a> {
    by_text: FxHashMap<&'a str, Name>,
    texts: PrimaryMap<Name, &'a str>,
}

impl<'a> Names<'a> {
    pub(super) fn intern(&mut self, text: &'a str) -> Name {
        *self.by_text.entry(text).or_insert_with(|| self.texts.push(text))
    }

    /// The name spelled `text`, if the program mentions it.
    pub(crate) fn find(&self, text: &str) -> Option<Name> {
        self.by_text.get(text).copied()
    }

    pub(crate) fn text(&self, name: Name) -> &'a str {
        self.texts[name]
    }
}
