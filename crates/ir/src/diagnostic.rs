//! Errors that point into a source text. Every reader of text reports these.

use std::ops::Range;

/// A range of bytes in a source text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The first byte.
    pub start: u32,
    /// One past the last byte.
    pub end: u32,
}

impl Span {
    /// The bytes `start..end` of a text that is shorter than 4 GiB.
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    /// From the start of this span to the end of `last`.
    #[inline]
    pub fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }

    /// The span, to index the text with.
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A fault in a source text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Diagnostic {
    /// Where it is.
    pub span: Span,
    /// What is wrong.
    pub message: String,
    /// Another place that helps to explain it.
    pub note: Option<(Span, &'static str)>,
}

impl Diagnostic {
    /// A fault at `span`.
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), note: None }
    }

    /// The same fault, with a second place to look at.
    pub fn with_note(self, span: Span, note: &'static str) -> Self {
        Self { note: Some((span, note)), ..self }
    }
}

/// The end of a message about the unknown `name`: a question that offers the nearest of `known`, or
/// nothing if none is near.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let reach = (name.len() / 3).clamp(1, 3);
    let alike = known.into_iter().filter(|each| each.len().abs_diff(name.len()) <= reach);
    let nearest = alike.map(|each| (strsim::osa_distance(name, each), each)).min();
    let nearest = nearest.filter(|&(distance, _)| distance <= reach);
    nearest.map(|(_, each)| format!("; did you mean `{each}`?")).unwrap_or_default()
}

/// Finds the line and column of a byte of a text.
#[derive(Clone, Debug)]
pub struct Lines {
    /// Where each line starts, then a sentinel.
    starts: Vec<u32>,
    /// The bytes that continue a character, which take no column.
    continuations: Vec<u32>,
}

impl Lines {
    /// Indexes `text`.
    pub fn new(text: &str) -> Self {
        let breaks = text.match_indices('\n').map(|(at, _)| at as u32 + 1);
        let starts = [0].into_iter().chain(breaks).chain([u32::MAX]).collect();
        let length = if text.is_ascii() { 0 } else { text.len() as u32 };
        let continuations = (0..length).filter(|&at| !text.is_char_boundary(at as usize)).collect();
        Self { starts, continuations }
    }

    /// The line and the column of `offset`, both from 1. It is quickest if the line is `guess`, or
    /// the one after.
    #[inline]
    pub fn locate_near(&self, offset: u32, guess: u32) -> (u32, u32) {
        let guess = guess as usize;
        let line = match self.starts.get(guess.wrapping_sub(1)..guess + 2) {
            Some(&[start, next, end]) if (start..end).contains(&offset) => {
                guess + usize::from(offset >= next)
            }
            _ => self.starts.partition_point(|&start| start <= offset),
        };
        let characters = |end| end - self.continuations.partition_point(|&at| at < end) as u32;
        (line as u32, characters(offset) - characters(self.starts[line - 1]) + 1)
    }
}
