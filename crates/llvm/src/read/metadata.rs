//! The metadata that matters: alias tags, branch weights, loop promises and source positions.
//!
//! Metadata can only ever be dropped, so a node that is not understood is ignored.

use std::borrow::Cow;
use std::path::Path;

use rustc_hash::FxHashMap;
use sinopia_flow::{Groups, Node};
use sinopia_ir::{AliasTag, AliasTagData, File, Module};
use smallvec::SmallVec;

use super::cursor::{Cursor, unescape_text};
use super::outline::Outline;

/// How many nodes a chain of scopes or of types is followed through.
const MAX_CHAIN: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Element<'t> {
    Node(u64),
    Text(&'t str),
    Number(u64),
}

/// A `DILocation`.
pub(super) struct Location {
    pub line: u32,
    pub column: u32,
    pub file: File,
    pub scope: Option<u64>,
    pub inlined_at: Option<u64>,
}

pub(super) struct Metadata<'t> {
    outline: &'t Outline<'t>,
    /// The elements of each node that is a tuple.
    tuples: Groups<Node, Element<'t>>,
    /// For each node, the tag of an access that names it.
    tags: Vec<Option<AliasTag>>,
    files: FxHashMap<u64, File>,
    /// The folder that the front end ran in.
    pub directory: Option<String>,
}

fn read_tuple(mut cursor: Cursor<'_>) -> Option<SmallVec<[Element<'_>; 4]>> {
    (cursor.eat(b'!') && cursor.eat(b'{')).then_some(())?;
    let mut elements = SmallVec::new();
    while cursor.more(b'}', elements.is_empty()).ok()? {
        elements.push(match cursor.eat(b'!') {
            true if cursor.peek() == b'"' => Element::Text(cursor.name().ok()?),
            true => Element::Node(cursor.eat_number()?),
            false => {
                let number: i64 = cursor.name().ok().and_then(|_| cursor.word().parse().ok())?;
                Element::Number((number as u32).into())
            }
        });
    }
    Some(elements)
}

impl<'t> Metadata<'t> {
    /// Adds the tags and the files to `module`.
    pub(super) fn new(outline: &'t Outline<'t>, module: &mut Module) -> Self {
        let mut elements = Vec::new();
        for number in 0..outline.node_count() as u32 {
            let tuple = outline.node(number.into()).and_then(read_tuple).into_iter().flatten();
            elements.extend(tuple.map(|element| (Node::from_u32(number), element)));
        }
        let tuples = Groups::new(outline.node_count(), elements.iter().copied());
        let mut metadata = Self {
            outline,
            tuples,
            tags: Vec::new(),
            files: FxHashMap::default(),
            directory: None,
        };
        let (mut known, mut files) = (FxHashMap::default(), Vec::new());
        for number in 0..outline.node_count() as u64 {
            let path = metadata.access_path(number).unwrap_or_default();
            let tag = path.into_iter().try_fold(None, |parent, name| {
                let tags = &mut module.alias_tags;
                // Tags under different roots may alias, so only those of the first root are kept.
                let is_second_root = parent.is_none() && !tags.is_empty();
                let tag = match known.get(&name) {
                    Some(&tag) => tag,
                    None if is_second_root => return None,
                    None => {
                        let tag = tags.push(AliasTagData { name: name.to_string(), parent });
                        *known.entry(name).or_insert(tag)
                    }
                };
                (tags[tag].parent == parent).then_some(Some(tag))
            });
            metadata.tags.push(tag.flatten());
            match metadata.kind(number) {
                "DIFile" => files.push(number),
                "DICompileUnit" => metadata.directory = metadata.unit_directory(number),
                _ => {}
            }
        }
        for number in files {
            // Clang states an absolute path as one from what it shares with the current folder.
            let directory = metadata.text_field(number, "directory");
            let directory = directory.filter(|own| Some(own) != metadata.directory.as_ref());
            let name = metadata.text_field(number, "filename").unwrap_or_default();
            let path = Path::new(&directory.unwrap_or_default()).join(name);
            metadata.files.insert(number, module.files.push(path.display().to_string()));
        }
        metadata
    }

    fn unit_directory(&self, unit: u64) -> Option<String> {
        self.text_field(self.number_field(unit, "file")?, "directory")
    }

    /// The word that a node starts with, such as `DIFile`.
    pub(super) fn kind(&self, number: u64) -> &'t str {
        let word = |mut cursor: Cursor<'t>| cursor.eat(b'!').then(|| cursor.word());
        self.outline.node(number).and_then(word).unwrap_or_default()
    }

    /// The elements of a node; none unless it is a tuple.
    fn tuple(&self, number: u64) -> &[Element<'t>] {
        if number < self.tuples.key_count() as u64 {
            &self.tuples[Node::from_u32(number as u32)]
        } else {
            &[]
        }
    }

    /// The names of the tags from the root down to that of an access.
    ///
    /// A field is a child of its type, named for the innermost struct that holds it. So two fields
    /// are apart, and each overlaps a plain access of its type, just as in LLVM's struct paths.
    fn access_path(&self, number: u64) -> Option<Vec<Cow<'t, str>>> {
        let &[Element::Node(mut holder), Element::Node(scalar), Element::Number(mut offset), ..] =
            self.tuple(number)
        else {
            return None;
        };
        let known = |node| Some(self.tuple(node)).filter(|elements| !elements.is_empty());
        let parent = |node: &&[Element<'t>]| {
            if let Some(&Element::Node(parent)) = node.get(1) { known(parent) } else { None }
        };
        let name = |node: &[Element<'t>]| {
            if let Some(Element::Text(name)) = node.first() {
                Some(unescape_text(name))
            } else {
                None
            }
        };
        let ancestors = std::iter::successors(known(scalar), parent).take(MAX_CHAIN);
        let mut path = ancestors.map(name).collect::<Option<Vec<_>>>()?;
        path.reverse();
        for _ in 0..MAX_CHAIN {
            let Some(fields) = known(holder).filter(|_| holder != scalar) else { break };
            let is_before = |field: &&[Element<'_>]| matches!(field[1], Element::Number(start) if start <= offset);
            let Some(&[Element::Node(field), Element::Number(start)]) =
                fields.get(1..)?.chunks_exact(2).rfind(is_before)
            else {
                break;
            };
            if field == scalar {
                path.push(format!("{} at {}+{start}", path.last()?, name(fields)?).into());
            }
            (holder, offset) = (field, offset - start);
        }
        Some(path)
    }

    #[inline]
    pub(super) fn tag(&self, number: u64) -> Option<AliasTag> {
        *self.tags.get(number as usize)?
    }

    pub(super) fn branch_weights(&self, number: u64) -> SmallVec<[u32; 2]> {
        let [Element::Text("\"branch_weights\""), elements @ ..] = self.tuple(number) else {
            return SmallVec::new();
        };
        let weight = |element: &Element<'_>| {
            if let Element::Number(weight) = element { Some(*weight as u32) } else { None }
        };
        elements.iter().filter_map(weight).collect()
    }

    pub(super) fn loop_must_progress(&self, number: u64) -> bool {
        let is_promise = |node| self.tuple(node) == [Element::Text("\"llvm.loop.mustprogress\"")];
        self.tuple(number)
            .iter()
            .any(|&each| matches!(each, Element::Node(node) if is_promise(node)))
    }

    /// The value of a field of a node such as `!DIFile(filename: "x.c")`.
    pub(super) fn field(&self, number: u64, name: &str) -> Option<Cursor<'t>> {
        let mut cursor = self.outline.node(number)?;
        (cursor.eat(b'!') && !cursor.word().is_empty() && cursor.eat(b'(')).then_some(())?;
        loop {
            if (cursor.word() == name) & cursor.eat(b':') {
                return Some(cursor);
            }
            while !cursor.eat(b',') {
                cursor.skip_group().ok().filter(|()| !cursor.is_at_line_end())?;
            }
        }
    }

    pub(super) fn number_field(&self, number: u64, name: &str) -> Option<u64> {
        let mut value = self.field(number, name)?;
        value.eat(b'!');
        value.eat_number()
    }

    pub(super) fn text_field(&self, number: u64, name: &str) -> Option<String> {
        Some(unescape_text(self.field(number, name)?.name().ok()?).into())
    }

    /// A node, and the scopes around it.
    pub(super) fn scopes(&self, number: u64) -> impl Iterator<Item = u64> {
        std::iter::successors(Some(number), |&scope| self.number_field(scope, "scope"))
            .take(MAX_CHAIN)
    }

    pub(super) fn file(&self, number: u64) -> Option<File> {
        self.scopes(number)
            .find_map(|scope| self.files.get(&self.number_field(scope, "file")?).copied())
    }

    pub(super) fn location(&self, number: u64) -> Option<Location> {
        let (line, column) = (
            self.number_field(number, "line").unwrap_or(0) as u32,
            self.number_field(number, "column").unwrap_or(0) as u32,
        );
        Some(Location {
            line,
            column,
            file: self.file(number)?,
            scope: self.number_field(number, "scope"),
            inlined_at: self.number_field(number, "inlinedAt"),
        })
    }
}
