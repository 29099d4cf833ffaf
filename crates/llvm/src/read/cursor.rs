//! Reads the text a token at a time, with no list of tokens. Spaces are skipped, and lines are not.

use std::borrow::Cow;
use std::fmt::Display;

use sinopia_ir::diagnostic::{Diagnostic, Span};

pub(super) type Parsed<T> = Result<T, Box<Diagnostic>>;

/// Whether each byte can be in a word or a bare name.
static IS_NAME_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-');
        byte += 1;
    }
    table
};

#[inline(always)]
fn byte_at(text: &[u8], at: usize) -> u8 {
    text.get(at).copied().unwrap_or(b'\n')
}

#[inline]
fn word_length(text: &[u8], start: usize) -> usize {
    let mut end = start;
    while IS_NAME_BYTE[usize::from(byte_at(text, end))] {
        end += 1;
    }
    end - start
}

#[cold]
fn skip_spaces(text: &[u8], mut at: usize) -> (usize, u8) {
    // The comment after a label is far to the right.
    while text[at..].starts_with(&[b' '; 8]) {
        at += 8;
    }
    while matches!(byte_at(text, at), b' ' | b'\t' | b'\r') {
        at += 1;
    }
    (at, byte_at(text, at))
}

/// A place in the text, which is never at a space.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'t> {
    text: &'t str,
    pub at: usize,
    /// The byte there.
    next: u8,
}

impl<'t> Cursor<'t> {
    pub(super) fn new(text: &'t str, at: usize) -> Self {
        let mut cursor = Self { text, at, next: b'\n' };
        cursor.advance(0);
        cursor
    }

    /// The cursor that was at `at`. Hot paths save only that, since copying a cursor that has just
    /// moved stalls the processor.
    pub(super) fn back_at(&self, at: usize) -> Self {
        Self { text: self.text, at, next: byte_at(self.text.as_bytes(), at) }
    }

    pub(super) fn rest(&self) -> &'t [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// The next byte; a newline at the end of the text.
    #[inline]
    pub(super) fn peek(&self) -> u8 {
        self.next
    }

    /// Each token has a copy of this, so that the processor learns which ones a space follows.
    #[inline(always)]
    pub(super) fn advance(&mut self, bytes: usize) {
        let (text, mut at) = (self.text.as_bytes(), self.at + bytes);
        let mut next = byte_at(text, at);
        if next == b' ' {
            at += 1;
            next = byte_at(text, at);
        }
        if next <= b' ' && next != b'\n' {
            (at, next) = skip_spaces(text, at);
        }
        (self.at, self.next) = (at, next);
    }

    #[inline]
    fn take(&mut self, bytes: usize) -> &'t str {
        let token = &self.text[self.at..self.at + bytes];
        self.advance(bytes);
        token
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.at == self.text.len()
    }

    #[inline]
    pub(super) fn is_at_line_end(&self) -> bool {
        matches!(self.peek(), b'\n' | b';')
    }

    /// Moves to the start of the next line.
    pub(super) fn skip_line(&mut self) {
        let rest = self.rest();
        let length = if self.peek() == b'\n' { Some(0) } else { memchr::memchr(b'\n', rest) };
        self.advance(length.map_or(rest.len(), |length| rest.len().min(length + 1)));
    }

    /// Moves past comments and the ends of lines.
    #[inline(always)]
    pub(super) fn skip_blank_lines(&mut self) {
        // Most lines are followed by an instruction, indented like this.
        if self.rest().starts_with(b"\n  ") {
            self.advance(3);
        }
        while self.is_at_line_end() && !self.is_at_end() {
            self.skip_line();
        }
    }

    #[inline(always)]
    pub(super) fn eat(&mut self, sign: u8) -> bool {
        let found = self.peek() == sign;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub(super) fn expect(&mut self, sign: u8) -> Parsed<()> {
        if self.eat(sign) { Ok(()) } else { self.expected(Quoted(sign as char)) }
    }

    #[inline]
    fn word_length(&self, from: usize) -> usize {
        word_length(self.text.as_bytes(), self.at + from)
    }

    /// The next word, which may be empty.
    #[inline]
    pub(super) fn word(&mut self) -> &'t str {
        self.take(self.word_length(0))
    }

    #[inline]
    pub(super) fn peek_word(&self) -> &'t str {
        &self.text[self.at..self.at + self.word_length(0)]
    }

    #[inline(always)]
    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        let found = self.next == word.as_bytes()[0]
            && self.rest().starts_with(word.as_bytes())
            && !IS_NAME_BYTE[usize::from(byte_at(self.text.as_bytes(), self.at + word.len()))];
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub(super) fn expect_word(&mut self, word: &str) -> Parsed<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected(Quoted(word)) }
    }

    #[inline]
    fn name_length(&self) -> usize {
        match self.peek() {
            b'"' => memchr::memchr2(b'"', b'\n', &self.rest()[1..])
                .filter(|&end| self.rest()[end + 1] == b'"')
                .map_or(0, |end| end + 2),
            _ => self.word_length(0),
        }
    }

    /// A word or a string with its quotes, as it is written.
    #[inline]
    pub(super) fn name(&mut self) -> Parsed<&'t str> {
        let length = self.name_length();
        if length == 0 { self.expected("a name") } else { Ok(self.take(length)) }
    }

    /// Whether a name and its colon are next.
    #[inline]
    pub(super) fn is_at_label(&self) -> bool {
        byte_at(self.text.as_bytes(), self.at + self.name_length()) == b':'
    }

    /// The name after `sigil`.
    #[inline]
    pub(super) fn marked(&mut self, sigil: u8) -> Parsed<&'t str> {
        self.expect(sigil)?;
        self.name()
    }

    /// The next number, if the whole of the next word is one.
    #[inline(always)]
    pub(super) fn eat_number(&mut self) -> Option<u64> {
        if !self.next.is_ascii_digit() {
            return None;
        }
        let (text, mut end) = (self.text.as_bytes(), self.at + 1);
        let mut number = u64::from(self.next - b'0');
        while let digit @ b'0'..=b'9' = byte_at(text, end) {
            (number, end) = (number.wrapping_mul(10).wrapping_add((digit - b'0').into()), end + 1);
        }
        if IS_NAME_BYTE[usize::from(byte_at(text, end))] {
            return None;
        } else if end - self.at >= 20 {
            number = long_number(&self.text[self.at..end])?;
        }
        self.advance(end - self.at);
        Some(number)
    }

    #[inline(always)]
    pub(super) fn number(&mut self) -> Parsed<u64> {
        self.eat_number().map_or_else(|| self.expected("a number"), Ok)
    }

    /// A literal such as `-1.5e+10`.
    pub(super) fn literal(&mut self) -> &'t str {
        let mut length = self.word_length(0);
        if self.rest().get(length) == Some(&b'+') {
            length += 1 + self.word_length(length + 1);
        }
        self.take(length)
    }

    /// Moves past one token, or past brackets with all that they hold.
    pub(super) fn skip_group(&mut self) -> Parsed<()> {
        let mut depth = 0usize;
        loop {
            match self.peek() {
                b'\n' => return self.expected("more on this line"),
                b'"' => _ = self.name()?,
                b'(' | b'[' | b'{' => depth += usize::from(self.eat(self.peek())),
                b')' | b']' | b'}' => {
                    depth = depth.saturating_sub(usize::from(self.eat(self.peek())))
                }
                _ => self.advance(
                    self.word_length(0)
                        .max(self.text[self.at..].chars().next().map_or(1, char::len_utf8)),
                ),
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// Whether another item follows in a list that ends in `close`. Call it before each.
    #[inline]
    pub(super) fn more(&mut self, close: u8, is_first: bool) -> Parsed<bool> {
        if self.eat(close) {
            return Ok(false);
        }
        if is_first { Ok(true) } else { self.expect(b',').map(|()| true) }
    }

    // A fault takes the text and the offset, so that a saved cursor need not be in memory.
    #[inline(always)]
    pub(super) fn fail<T>(&self, message: impl Display) -> Parsed<T> {
        Err(fault(self.text, self.at, "", message))
    }

    #[inline(always)]
    pub(super) fn expected<T>(&self, what: impl Display) -> Parsed<T> {
        Err(fault(self.text, self.at, "expected ", what))
    }

    /// Moves `fault` here, from the definition of something that is used here.
    #[cold]
    pub(super) fn blame(&self, fault: &Diagnostic) -> Box<Diagnostic> {
        let origin = fault.note.map_or(fault.span, |(span, _)| span);
        Box::new(
            Diagnostic::new(token_at(self.text, self.at), &fault.message)
                .with_note(origin, "it is stated here"),
        )
    }

    /// Refuses valid IR whose meaning cannot be kept.
    #[inline(always)]
    pub(super) fn refuse<T>(&self, what: impl Display) -> Parsed<T> {
        Err(fault(self.text, self.at, "Sinopia does not support ", what))
    }
}

#[cold]
fn long_number(digits: &str) -> Option<u64> {
    digits.parse().ok()
}

fn token_at(text: &str, at: usize) -> Span {
    let first = text[at..].chars().next().filter(|&c| c != '\n').map_or(0, char::len_utf8);
    let rest = if first == 1 { word_length(text.as_bytes(), at + 1) } else { 0 };
    Span::new(at, at + first + rest)
}

#[cold]
#[inline(never)]
fn fault(text: &str, at: usize, opening: &str, what: impl Display) -> Box<Diagnostic> {
    Box::new(Diagnostic::new(token_at(text, at), format!("{opening}{what}")))
}

/// Text in backticks.
struct Quoted<T>(T);

impl<T: Display> Display for Quoted<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}`", self.0)
    }
}

/// One of LLVM's words for a message, with what C calls it if that differs.
pub(super) fn named(word: &str) -> String {
    let in_c = match word {
        "win64cc" => "ms_abi",
        "half" => "_Float16",
        "bfloat" => "__bf16",
        "strictfp" => "-frounding-math` or `FENV_ACCESS",
        _ => return format!("`{word}`"),
    };
    format!("`{word}` (`{in_c}` in C)")
}

/// Adds to a fault the name of the function or the variable that it is in.
pub(super) fn within(name: &str) -> impl FnOnce(Box<Diagnostic>) -> Box<Diagnostic> {
    move |mut fault| {
        fault.message += &format!(", in `{name}`");
        fault
    }
}

/// The bytes of a name or a string, without its quotes and escapes.
pub(super) fn unescape(name: &str) -> Vec<u8> {
    let mut rest = name.trim_matches('"').as_bytes();
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some(escape) = memchr::memchr(b'\\', rest) {
        bytes.extend(&rest[..escape]);
        rest = &rest[escape + 1..];
        let digit = |place: usize| rest.get(place).and_then(|&digit| (digit as char).to_digit(16));
        if let Some((high, low)) = digit(0).zip(digit(1)) {
            bytes.push((high << 4 | low) as u8);
            rest = &rest[2..];
        } else {
            bytes.extend(rest.split_off_first());
        }
    }
    bytes.extend(rest);
    bytes
}

pub(super) fn unescape_text(name: &str) -> Cow<'_, str> {
    if name.contains('\\') {
        String::from_utf8_lossy(&unescape(name)).into_owned().into()
    } else {
        name.trim_matches('"').into()
    }
}
