//! The texts that positions refer to.

use rustc_hash::{FxHashMap, FxHashSet};
use sinopia_ir::{Function, Module, Position};

const MARK: char = '\u{feff}';

/// Source texts by path. Without its text a file still gets facts, but no excerpts.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// Each text, and where its lines start.
    files: FxHashMap<String, (String, Vec<usize>)>,
    /// The files that start with a byte-order mark.
    marked: FxHashSet<String>,
}

impl Sources {
    /// Reads the files that the functions of `module` name, as far as they exist.
    pub fn read(&mut self, module: &Module) {
        for frame in module.functions().flat_map(|func| func.frames.values()) {
            let path = &module.files[frame.file];
            if !self.files.contains_key(path) {
                let is_plain = std::fs::metadata(path).is_ok_and(|file| file.is_file());
                let bytes =
                    is_plain.then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
                self.add(path, &String::from_utf8_lossy(&bytes));
            }
        }
    }

    /// Takes `text` for the file at `path`.
    pub fn add(&mut self, path: &str, text: &str) {
        self.marked.extend(text.starts_with(MARK).then(|| path.into()));
        let text = text.trim_start_matches(MARK).replace("\r\n", "\n").replace('\r', "\n");
        let starts =
            [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        self.files.insert(path.into(), (text, starts));
    }

    /// The column of `position`, less the byte-order mark that clang counts.
    pub(crate) fn column(&self, path: &str, position: Position) -> u32 {
        let is_shifted =
            position.line == 1 && self.marked.contains(path) && !path.ends_with(".toy");
        position.column.saturating_sub(if is_shifted { MARK.len_utf8() as u32 } else { 0 })
    }

    /// One line of a file, counted from 1.
    pub(crate) fn line(&self, path: &str, line: u32) -> Option<&str> {
        self.split(path, line, 1)?.1.lines().next()
    }

    /// The text of a file before a place, and from there on. Clang's columns count bytes.
    pub(crate) fn split(&self, path: &str, line: u32, column: u32) -> Option<(&str, &str)> {
        let (text, starts) = self.files.get(path)?;
        let (start, mut skipped) =
            (*starts.get(line.checked_sub(1)? as usize)?, column.saturating_sub(1) as usize);
        if path.ends_with(".toy") {
            skipped = text[start..].char_indices().nth(skipped)?.0;
        }
        text.split_at_checked(start + skipped)
    }

    /// The text before a position in `func`, and from there on.
    pub(crate) fn around(
        &self,
        module: &Module,
        func: &Function,
        position: Position,
    ) -> Option<(&str, &str)> {
        let path = &module.files[func.frames.get(position.frame)?.file];
        self.split(path, position.line, self.column(path, position))
    }

    /// The name, number or other single character that `text` starts with.
    pub(crate) fn first_token(text: &str) -> &str {
        let word = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
        &text[..word.max(text.chars().next().map_or(0, char::len_utf8))]
    }

    /// Whether `text` starts with a statement that does nothing but go elsewhere.
    pub(crate) fn starts_with_jump(text: &str) -> bool {
        matches!(Self::first_token(text), "goto" | "break" | "continue" | "return")
    }
}
