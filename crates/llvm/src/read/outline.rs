//! Finds where each item of a module starts, without reading any.

use memchr::memmem;
use rustc_hash::FxHashMap;
use target_lexicon::{Architecture, HOST, Triple};

use super::attributes::{Groups, function_attributes};
use super::cursor::{Cursor, Parsed, unescape_text};

/// Spans are 32-bit.
const MAX_BYTES: usize = u32::MAX as usize;

pub(super) struct Outline<'t> {
    pub text: &'t str,
    pub triple: Triple,
    /// Each named type's definition.
    pub types: FxHashMap<&'t str, Cursor<'t>>,
    /// Each variable, alias and function, in order, with its name.
    pub globals: Vec<(&'t str, Cursor<'t>)>,
    /// How many bytes the definition of each function takes.
    pub lengths: FxHashMap<&'t str, usize>,
    pub attribute_groups: Groups,
    /// Whether any function is for a processor with AVX, which changes how wide vectors are passed.
    pub has_avx: bool,
    /// Where each numbered metadata node starts; zero if there is none.
    metadata: Vec<u32>,
    /// For each function and label of it whose address is taken, that address: 1, 2 and so on.
    pub label_addresses: FxHashMap<(&'t str, &'t str), u64>,
}

impl<'t> Outline<'t> {
    pub(super) fn new(text: &'t str) -> Parsed<Self> {
        let (types, globals, attribute_groups, metadata, label_addresses) = Default::default();
        let mut outline = Self {
            text,
            triple: HOST,
            types,
            globals,
            lengths: FxHashMap::default(),
            attribute_groups,
            has_avx: false,
            metadata,
            label_addresses,
        };
        let mut cursor = Cursor::new(text, 0);
        if text.len() > MAX_BYTES {
            return cursor.refuse("4 GiB of IR");
        }
        let body_end = memmem::Finder::new("\n}");
        cursor.skip_blank_lines();
        while !cursor.is_at_end() {
            let start = cursor;
            outline.item(&mut cursor)?;
            if start.peek_word() == "define" {
                let Some(length) = body_end.find(start.rest()) else {
                    return start.fail("this function has no end");
                };
                outline.lengths.extend(outline.globals.last().map(|&(name, _)| (name, length)));
                cursor = Cursor::new(text, start.at + length + 1);
            }
            cursor.skip_line();
            cursor.skip_blank_lines();
        }
        outline.number_labels();
        Ok(outline)
    }

    fn item(&mut self, cursor: &mut Cursor<'t>) -> Parsed<()> {
        let start = *cursor;
        match (cursor.peek(), cursor.word()) {
            (b'%', _) => {
                let name = cursor.marked(b'%')?;
                cursor.expect(b'=')?;
                cursor.expect_word("type")?;
                self.types.insert(name, *cursor);
            }
            (b'@', _) => self.globals.push((cursor.marked(b'@')?, start)),
            (b'!', _) => {
                cursor.eat(b'!');
                if let Some(number) = cursor
                    .eat_number()
                    .map(|number| number as usize)
                    .filter(|&number| number < self.text.len())
                {
                    cursor.expect(b'=')?;
                    cursor.eat_word("distinct");
                    self.metadata.resize(self.metadata.len().max(number + 1), 0);
                    self.metadata[number] = cursor.at as u32;
                }
            }
            (_, "define" | "declare") => {
                while cursor.peek() != b'@' {
                    cursor.skip_group()?;
                }
                self.globals.push((cursor.marked(b'@')?, start));
            }
            (_, "attributes") => {
                cursor.expect(b'#')?;
                let number = cursor.number()?;
                cursor.expect(b'=')?;
                cursor.expect(b'{')?;
                self.attribute_groups
                    .insert(number, function_attributes(cursor, &Groups::default()));
                self.has_avx |= self.text[start.at..cursor.at].contains("+avx");
            }
            (_, "target") if cursor.eat_word("triple") => {
                cursor.expect(b'=')?;
                self.triple = unescape_text(cursor.clone().name()?)
                    .parse()
                    .or_else(|_| cursor.refuse("this target"))?;
            }
            (_, "module") => return start.refuse("assembly at file scope"),
            // A comdat's members are weak, which is all that C needs of it.
            (b'$', _) | (_, "target" | "source_filename") => {}
            _ => return start.expected("LLVM IR, as `clang -S -emit-llvm` prints it"),
        }
        Ok(())
    }

    fn number_labels(&mut self) {
        const MARK: &str = "blockaddress(";
        let mut counts = FxHashMap::<&str, u64>::default();
        for start in memmem::find_iter(self.text.as_bytes(), MARK) {
            // The mark may also turn up inside a string.
            if let Ok(label) = label_reference(&mut Cursor::new(self.text, start + MARK.len())) {
                self.label_addresses.entry(label).or_insert_with(|| {
                    *counts.entry(label.0).and_modify(|count| *count += 1).or_insert(1)
                });
            }
        }
    }

    pub(super) fn is_x86_64(&self) -> bool {
        self.triple.architecture == Architecture::X86_64
    }

    /// The metadata node with this number, after its `=`.
    #[inline]
    pub(super) fn node(&self, number: u64) -> Option<Cursor<'t>> {
        self.metadata
            .get(number as usize)
            .filter(|&&at| at != 0)
            .map(|&at| Cursor::new(self.text, at as usize))
    }

    pub(super) fn node_count(&self) -> usize {
        self.metadata.len()
    }
}

/// Reads `@function, %label)`.
pub(super) fn label_reference<'t>(cursor: &mut Cursor<'t>) -> Parsed<(&'t str, &'t str)> {
    let function = cursor.marked(b'@')?;
    cursor.expect(b',')?;
    let label = cursor.marked(b'%')?;
    cursor.expect(b')').map(|()| (function, label))
}
