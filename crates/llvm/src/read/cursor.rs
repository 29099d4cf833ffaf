//! Reads the text a token at a time, with no list of tokens. Spaces are skipped, and lines are not.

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

/// A place in the text, which is never at a space.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'t> {
    text: &'t str,
    pub at: usize,
}

impl<'t> Cursor<'t> {
    pub(super) fn new(text: &'t str, at: usize) -> Self {
        let mut cursor = Self { text, at };
        cursor.advance(0);
        cursor
    }

    pub(super) fn rest(&self) -> &'t [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// The next byte; a newline at the end of the text.
    #[inline]
    pub(super) fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(b'\n')
    }

    #[inline]
    pub(super) fn advance(&mut self, bytes: usize) {
        let (text, mut at) = (self.text.as_bytes(), self.at + bytes);
        while text.get(at).is_some_and(|&byte| byte <= b' ' && matches!(byte, b' ' | b'\t' | b'\r'))
        {
            at += 1;
        }
        self.at = at;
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
    #[inline]
    pub(super) fn skip_line(&mut self) {
        let rest = self.rest();
        let length = if self.peek() == b'\n' { Some(0) } else { memchr::memchr(b'\n', rest) };
        self.advance(length.map_or(rest.len(), |length| rest.len().min(length + 1)));
    }

    /// Moves past comments and the ends of lines.
    #[inline]
    pub(super) fn skip_blank_lines(&mut self) {
        while self.is_at_line_end() && !self.is_at_end() {
            self.skip_line();
        }
    }

    #[inline]
    pub(super) fn eat(&mut self, sign: u8) -> bool {
        let found = self.peek() == sign;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline]
    pub(super) fn expect(&mut self, sign: u8) -> Parsed<()> {
        if self.eat(sign) { Ok(()) } else { self.expected(format_args!("`{}`", sign as char)) }
    }

    #[inline]
    fn word_length(&self, from: usize) -> usize {
        let (text, start) = (self.text.as_bytes(), self.at + from);
        let mut end = start;
        while text.get(end).is_some_and(|&byte| IS_NAME_BYTE[byte as usize]) {
            end += 1;
        }
        end - start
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
        let rest = self.rest();
        let found = rest.starts_with(word.as_bytes())
            && rest.get(word.len()).is_none_or(|&byte| !IS_NAME_BYTE[byte as usize]);
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub(super) fn expect_word(&mut self, word: &str) -> Parsed<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected(format_args!("`{word}`")) }
    }

    /// A word or a string with its quotes, as it is written.
    #[inline]
    pub(super) fn name(&mut self) -> Parsed<&'t str> {
        let length = match self.peek() {
            b'"' => memchr::memchr2(b'"', b'\n', &self.rest()[1..])
                .filter(|&end| self.rest()[end + 1] == b'"')
                .map_or(0, |end| end + 2),
            _ => self.word_length(0),
        };
        if length == 0 { self.expected("a name") } else { Ok(self.take(length)) }
    }

    /// The name after `sigil`.
    #[inline]
    pub(super) fn marked(&mut self, sigil: u8) -> Parsed<&'t str> {
        self.expect(sigil)?;
        self.name()
    }

    /// The next number, if the whole of the next word is one.
    #[inline]
    pub(super) fn eat_number(&mut self) -> Option<u64> {
        let (text, mut end, mut number) = (self.text.as_bytes(), self.at, 0u64);
        while let Some(&digit @ b'0'..=b'9') = text.get(end) {
            (number, end) = (number.wrapping_mul(10).wrapping_add((digit - b'0').into()), end + 1);
        }
        match end - self.at {
            _ if text.get(end).is_some_and(|&byte| IS_NAME_BYTE[byte as usize]) => return None,
            0 => return None,
            1..20 => {}
            _ => number = self.long_number(end)?,
        }
        self.advance(end - self.at);
        Some(number)
    }

    #[cold]
    fn long_number(&self, end: usize) -> Option<u64> {
        self.text[self.at..end].parse().ok()
    }

    #[inline]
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

    /// The next token.
    fn span(&self) -> Span {
        let first =
            self.text[self.at..].chars().next().filter(|&c| c != '\n').map_or(0, char::len_utf8);
        Span::new(self.at, self.at + first + if first == 1 { self.word_length(1) } else { 0 })
    }

    #[cold]
    pub(super) fn fail<T>(&self, message: impl Display) -> Parsed<T> {
        Err(Box::new(Diagnostic::new(self.span(), message.to_string())))
    }

    #[cold]
    pub(super) fn expected<T>(&self, what: impl Display) -> Parsed<T> {
        self.fail(format_args!("expected {what}"))
    }

    /// Moves `fault` here, from the definition of something that is used here.
    #[cold]
    pub(super) fn blame(&self, fault: &Diagnostic) -> Box<Diagnostic> {
        let origin = fault.note.map_or(fault.span, |(span, _)| span);
        Box::new(
            Diagnostic::new(self.span(), &fault.message).with_note(origin, "it is stated here"),
        )
    }

    /// Refuses valid IR whose meaning cannot be kept.
    #[cold]
    pub(super) fn refuse<T>(&self, what: impl Display) -> Parsed<T> {
        self.fail(format_args!("Sinopia does not support {what}"))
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
    while let Some(&first) = rest.split_off_first() {
        let digit = |place: usize| rest.get(place).and_then(|&digit| (digit as char).to_digit(16));
        match (first, digit(0).zip(digit(1))) {
            (b'\\', Some((high, low))) => {
                bytes.push((high << 4 | low) as u8);
                rest = &rest[2..];
            }
            (b'\\', None) => bytes.extend(rest.split_off_first()),
            _ => bytes.push(first),
        }
    }
    bytes
}

pub(super) fn unescape_text(name: &str) -> String {
    String::from_utf8_lossy(&unescape(name)).into_owned()
}
