//! Cuts `.sir` text into tokens, and offers them to the parser.

use std::str::FromStr;

use super::{from_word, is_name_byte};
use crate::diagnostic::{Diagnostic, Span};
use crate::{Align, Frame, Position, Type};

pub(super) type Parsed<T> = Result<T, Diagnostic>;

/// A token is known by its text: its first byte tells its kind. The last token is empty.
#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) text: &'a str,
    start: u32,
}

impl Token<'_> {
    pub(super) fn span(self) -> Span {
        Span { start: self.start, end: self.start + self.text.len() as u32 }
    }

    pub(super) fn fail<T>(self, message: impl Into<String>) -> Parsed<T> {
        Err(Diagnostic::new(self.span(), message))
    }

    pub(super) fn expected<T>(self, wanted: &str) -> Parsed<T> {
        match self.text {
            "" => self.fail(format!("expected {wanted}, but the file ends")),
            found => self.fail(format!("expected {wanted}, found `{}`", found.escape_debug())),
        }
    }

    pub(super) fn is_word(self) -> bool {
        self.text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
    }

    /// The bytes of a string, or of a name without its sigil and its `#` number.
    pub(super) fn bytes(self) -> Parsed<Vec<u8>> {
        let text = self.text.trim_start_matches(['@', '$']);
        let Some((mut rest, _)) = text.strip_prefix('"').and_then(|text| text.rsplit_once('"'))
        else {
            return Ok(text.bytes().take_while(|&byte| byte != b'#').collect());
        };
        let mut bytes = Vec::with_capacity(rest.len());
        while let Some((plain, escaped)) = rest.split_once('\\') {
            let hex = escaped.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
            let (byte, length) = match (escaped.as_bytes().first(), hex) {
                (Some(b'n'), _) => (b'\n', 1),
                (Some(&byte @ (b'"' | b'\\')), _) => (byte, 1),
                (_, Some(byte)) => (byte, 2),
                _ => {
                    return self
                        .fail(r#"unknown escape; the escapes are \n \" \\ and two hex digits"#);
                }
            };
            bytes.extend(plain.bytes().chain([byte]));
            rest = &escaped[length..];
        }
        bytes.extend(rest.bytes());
        Ok(bytes)
    }

    /// Like [`Token::bytes`], for what must be text.
    pub(super) fn string(self) -> Parsed<String> {
        String::from_utf8(self.bytes()?).or_else(|_| self.fail("this is not UTF-8"))
    }
}

pub(super) struct Tokens<'a> {
    source: &'a str,
    spans: Vec<Span>,
    at: usize,
}

/// The length of the string that `bytes` starts with, unless its line ends first.
fn quoted_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match bytes.get(at)? {
            b'"' => return Some(at + 1),
            b'\n' | b'\r' => return None,
            b'\\' if matches!(bytes.get(at + 1), Some(b'"' | b'\\')) => at += 2,
            _ => at += 1,
        }
    }
}

fn token_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let name = |from: usize| from + bytes[from..].iter().take_while(|&&b| is_name_byte(b)).count();
    Some(match bytes {
        [b'"', ..] => quoted_length(bytes)?,
        [b'-' | b'=', b'>', ..] => 2,
        [b'%' | b'@' | b'$', rest @ ..] => {
            let end = if rest.starts_with(b"\"") { 1 + quoted_length(rest)? } else { name(1) };
            if bytes[0] == b'$' && bytes[end..].starts_with(b"#") { name(end + 1) } else { end }
        }
        [b'-' | b'+' | b'0'..=b'9', ..] => match name(1) {
            end if matches!(bytes[end - 1..], [b'e', b'-' | b'+', ..]) => name(end + 1),
            end => end,
        },
        _ => name(0).max(text.ceil_char_boundary(1)),
    })
}

impl<'a> Tokens<'a> {
    pub(super) fn new(source: &'a str) -> Parsed<Self> {
        let Ok(length) = i32::try_from(source.len()) else {
            return Err(Diagnostic::new(Span::default(), "the file exceeds 2 GiB"));
        };
        let mut spans = Vec::with_capacity(source.len() / 4);
        let mut rest = source.trim_ascii_start();
        while !rest.is_empty() {
            let start = length as u32 - rest.len() as u32;
            let end = if rest.starts_with("//") {
                rest.find('\n').unwrap_or(rest.len())
            } else if let Some(end) = token_length(rest) {
                spans.push(Span { start, end: start + end as u32 });
                end
            } else {
                return Token { text: &rest[..1], start }.fail("this string has no closing quote");
            };
            rest = rest[end..].trim_ascii_start();
        }
        let end = spans.last().map_or(0, |last| last.end);
        spans.push(Span { start: end, end });
        Ok(Self { source, spans, at: 0 })
    }

    /// The token that is `distance` after the next one, or else the last.
    #[inline]
    pub(super) fn ahead(&self, distance: usize) -> Token<'a> {
        let span = self.spans[(self.at + distance).min(self.spans.len() - 1)];
        Token { text: &self.source[span.range()], start: span.start }
    }

    /// The tokens that have not been taken, each with its distance.
    pub(super) fn rest(&self) -> impl Iterator<Item = (usize, Token<'a>)> {
        (0..self.spans.len() - self.at).map(|distance| (distance, self.ahead(distance)))
    }

    pub(super) fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    pub(super) fn next(&mut self) -> Token<'a> {
        let token = self.peek();
        self.at += usize::from(!token.text.is_empty());
        token
    }

    /// Takes the next token if it is `text`. A word that a `:` follows is a label, not a keyword.
    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.peek().text == text && !self.at_label();
        self.at += usize::from(found);
        found
    }

    pub(super) fn at_label(&self) -> bool {
        self.has_label(0)
    }

    /// Whether `name:` or `name(%param:` starts at `distance`.
    pub(super) fn has_label(&self, distance: usize) -> bool {
        let text = |more: usize| self.ahead(distance + more).text;
        self.ahead(distance).is_word() && (text(1) == ":" || (text(1) == "(" && text(3) == ":"))
    }

    pub(super) fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { self.peek().expected(&format!("`{text}`")) }
    }

    /// Takes a token that starts with `sigil`.
    pub(super) fn marked(&mut self, sigil: char, wanted: &str) -> Parsed<Token<'a>> {
        let token = self.next();
        let fits = token.text.starts_with(sigil) && token.text.len() > 1;
        if fits { Ok(token) } else { token.expected(wanted) }
    }

    pub(super) fn number<T: FromStr>(&mut self, wanted: &str) -> Parsed<T> {
        let token = self.next();
        token.text.parse().or_else(|_| token.expected(wanted))
    }

    pub(super) fn ty(&mut self) -> Parsed<Type> {
        let token = self.next();
        token
            .text
            .parse()
            .ok()
            .filter(|&ty| ty != Type::VOID)
            .map_or_else(|| token.expected("a type"), Ok)
    }

    /// Reads `align N`, if that is next.
    pub(super) fn align_or(&mut self, usual: Align) -> Parsed<Align> {
        if !self.eat("align") {
            return Ok(usual);
        }
        let token = self.next();
        token
            .text
            .parse()
            .ok()
            .and_then(Align::new)
            .map_or_else(|| token.expected("a power of two"), Ok)
    }

    /// Reads any flags or attributes that are next.
    pub(super) fn marks<F: bitflags::Flags + Copy>(&mut self) -> F {
        let mut set = F::empty();
        while let Some(mark) = from_word(self.peek().text).filter(|_| !self.at_label()) {
            set.insert(mark);
            self.next();
        }
        set
    }

    /// Reads `!LINE:COLUMN` or `!LINE:COLUMN:FRAME`, if that is next.
    pub(super) fn position(&mut self) -> Parsed<Position> {
        if !self.eat("!") {
            return Ok(Position::unknown());
        }
        let line = self.number("a line")?;
        self.expect(":")?;
        let column = self.number("a column")?;
        let frame = if self.eat(":") { self.number::<u32>("a frame")? } else { 0 };
        Ok(Position { line, column, frame: Frame::from_u32(frame.min(u32::MAX - 1)) })
    }

    /// Reads a comma-separated list in parentheses.
    pub(super) fn list(&mut self, mut each: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        self.expect("(")?;
        while !self.eat(")") {
            each(self)?;
            if self.peek().text != ")" {
                self.expect(",")?;
            }
        }
        Ok(())
    }
}
