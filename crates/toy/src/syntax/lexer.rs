//! Cuts the source into tokens, one at a time.

use super::names::Names;
use super::token::{KEYWORDS, Kind, Token};
use sinopia_ir::diagnostic::{Diagnostic, Span};

pub(super) struct Lexer<'a> {
    source: &'a str,
    at: usize,
    /// The keywords are interned first, so that one look-up serves them and identifiers.
    pub(super) names: Names<'a>,
    pub(super) texts: Vec<Vec<u8>>,
    pub(super) errors: Vec<Diagnostic>,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

impl<'a> Lexer<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        let mut names = Names::default();
        for (_, word) in KEYWORDS {
            names.intern(word);
        }
        Self { source, at: 0, names, texts: Vec::new(), errors: Vec::new() }
    }

    pub(super) fn next(&mut self) -> Token {
        self.skip_blanks();
        let start = self.at;
        let (kind, value) = match self.peek(0) {
            _ if start == self.source.len() => (Kind::End, 0),
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => self.word(),
            b'0'..=b'9' => self.number(),
            b'"' => self.text(),
            b'\'' => self.character(),
            _ => (self.mark(), 0),
        };
        Token { kind, span: Span::new(start, self.at), value }
    }

    /// Skips the rest of the input.
    pub(super) fn give_up(&mut self) {
        self.at = self.source.len();
    }

    fn peek(&self, ahead: usize) -> u8 {
        self.source.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        let rest = &self.source.as_bytes()[self.at..];
        self.at += rest.iter().position(|&byte| !wanted(byte)).unwrap_or(rest.len());
    }

    #[cold]
    fn invalid(&mut self, start: usize, message: impl Into<String>) -> (Kind, u64) {
        self.errors.push(Diagnostic::new(Span::new(start, self.at), message));
        if self.errors.len() > crate::limits::ERRORS {
            self.give_up();
        }
        (Kind::Invalid, 0)
    }

    fn skip_blanks(&mut self) {
        loop {
            self.skip_while(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n'));
            match (self.peek(0), self.peek(1)) {
                (b'/', b'/') => self.skip_while(|byte| byte != b'\n'),
                (b'/', b'*') => {
                    self.at += 2;
                    if let Some(length) = self.source[self.at..].find("*/") {
                        self.at += length + 2;
                    } else {
                        self.invalid(self.at - 2, "this comment has no closing `*/`");
                        self.give_up();
                    }
                }
                _ => return,
            }
        }
    }

    fn word(&mut self) -> (Kind, u64) {
        let start = self.at;
        self.skip_while(is_word_byte);
        let index = self.names.intern(&self.source[start..self.at]).as_u32();
        (KEYWORDS.get(index as usize).map_or(Kind::Name, |keyword| keyword.0), index.into())
    }

    fn number(&mut self) -> (Kind, u64) {
        let start = self.at;
        let radix = match (self.peek(0), self.peek(1)) {
            (b'0', b'x') => 16,
            (b'0', b'b') => 2,
            _ => 10,
        };
        let is_digit = |byte: u8| byte == b'_' || char::from(byte).is_digit(radix);
        if radix != 10 {
            self.at += 2;
        }
        let first_digit = self.at;
        self.skip_while(is_digit);
        let last_digit = self.at;
        if radix == 10 {
            if self.peek(0) == b'.' && self.peek(1).is_ascii_digit() {
                self.at += 1;
                self.skip_while(is_digit);
            }
            let sign = usize::from(matches!(self.peek(1), b'+' | b'-'));
            if matches!(self.peek(0), b'e' | b'E') && self.peek(1 + sign).is_ascii_digit() {
                self.at += 1 + sign;
                self.skip_while(is_digit);
            }
        }
        let mut digits =
            self.source[first_digit..last_digit].chars().filter_map(|c| c.to_digit(radix));
        let first = digits.next();
        let (Some(first), false) = (first, is_word_byte(self.peek(0))) else {
            self.skip_while(is_word_byte);
            let text = &self.source[start..self.at];
            return self.invalid(start, format!("`{text}` is not a valid number"));
        };
        if self.at != last_digit {
            return (Kind::Float, 0);
        }
        let append =
            |sum: u64, digit: u32| sum.checked_mul(radix.into())?.checked_add(digit.into());
        match digits.try_fold(first.into(), append) {
            Some(value) => (Kind::Integer, value),
            None => self.invalid(start, "this integer does not fit in 64 bits"),
        }
    }

    fn text(&mut self) -> (Kind, u64) {
        let Some(bytes) = self.quoted("string") else { return (Kind::Invalid, 0) };
        self.texts.push(bytes);
        (Kind::Text, self.texts.len() as u64 - 1)
    }

    fn character(&mut self) -> (Kind, u64) {
        let start = self.at;
        match self.quoted("character").as_deref() {
            Some(&[byte]) => (Kind::Character, byte.into()),
            Some(_) => self.invalid(start, "a character literal holds exactly one byte"),
            None => (Kind::Invalid, 0),
        }
    }

    /// The bytes between a pair of quotes, with their escapes replaced.
    fn quoted(&mut self, what: &str) -> Option<Vec<u8>> {
        let (start, quote) = (self.at, self.peek(0));
        let mut bytes = Vec::new();
        self.at += 1;
        loop {
            let byte = self.peek(0);
            if self.at == self.source.len() || matches!(byte, b'\n' | b'\r') {
                self.invalid(start, format!("this {what} has no closing quote on its line"));
                return None;
            }
            self.at += 1;
            if byte == quote {
                return Some(bytes);
            }
            bytes.push(if byte == b'\\' { self.escape() } else { byte });
        }
    }

    fn escape(&mut self) -> u8 {
        let hex = |ahead| char::from(self.peek(ahead)).to_digit(16);
        let (byte, length) = match (self.peek(0), hex(1), hex(2)) {
            (b'n', ..) => (b'\n', 1),
            (b't', ..) => (b'\t', 1),
            (b'r', ..) => (b'\r', 1),
            (b'0', ..) => (0, 1),
            (byte @ (b'\\' | b'\'' | b'"'), ..) => (byte, 1),
            (b'x', Some(high), Some(low)) => ((high * 16 + low) as u8, 3),
            _ => {
                let message = r#"unknown escape; the escapes are \n \t \r \0 \\ \' \" and \xHH"#;
                self.invalid(self.at - 1, message);
                (0, 0)
            }
        };
        self.at += length;
        byte
    }

    fn mark(&mut self) -> Kind {
        use Kind::*;
        let (kind, length) = match [self.peek(0), self.peek(1), self.peek(2)] {
            [b'(', ..] => (OpenParen, 1),
            [b')', ..] => (CloseParen, 1),
            [b'{', ..] => (OpenBrace, 1),
            [b'}', ..] => (CloseBrace, 1),
            [b'[', ..] => (OpenBracket, 1),
            [b']', ..] => (CloseBracket, 1),
            [b',', ..] => (Comma, 1),
            [b';', ..] => (Semicolon, 1),
            [b':', ..] => (Colon, 1),
            [b'.', b'.', b'.'] => (Ellipsis, 3),
            [b'.', b'.', _] => (Range, 2),
            [b'.', ..] => (Dot, 1),
            [b'+', b'=', _] => (PlusAssign, 2),
            [b'+', ..] => (Plus, 1),
            [b'-', b'=', _] => (MinusAssign, 2),
            [b'-', b'>', _] => (Arrow, 2),
            [b'-', ..] => (Minus, 1),
            [b'*', b'=', _] => (StarAssign, 2),
            [b'*', ..] => (Star, 1),
            [b'/', b'=', _] => (SlashAssign, 2),
            [b'/', ..] => (Slash, 1),
            [b'%', b'=', _] => (PercentAssign, 2),
            [b'%', ..] => (Percent, 1),
            [b'&', b'&', _] => (AmpAmp, 2),
            [b'&', b'=', _] => (AmpAssign, 2),
            [b'&', ..] => (Amp, 1),
            [b'|', b'|', _] => (BarBar, 2),
            [b'|', b'=', _] => (BarAssign, 2),
            [b'|', ..] => (Bar, 1),
            [b'^', b'=', _] => (CaretAssign, 2),
            [b'^', ..] => (Caret, 1),
            [b'!', b'=', _] => (Ne, 2),
            [b'!', ..] => (Bang, 1),
            [b'=', b'=', _] => (Eq, 2),
            [b'=', b'>', _] => (FatArrow, 2),
            [b'=', ..] => (Assign, 1),
            [b'<', b'<', b'='] => (ShlAssign, 3),
            [b'<', b'<', _] => (Shl, 2),
            [b'<', b'=', _] => (Le, 2),
            [b'<', ..] => (Lt, 1),
            [b'>', b'>', b'='] => (ShrAssign, 3),
            [b'>', b'>', _] => (Shr, 2),
            [b'>', b'=', _] => (Ge, 2),
            [b'>', ..] => (Gt, 1),
            _ => return self.stray_character(),
        };
        self.at += length;
        kind
    }

    #[cold]
    fn stray_character(&mut self) -> Kind {
        let start = self.at;
        let stray = self.source[start..].chars().next().unwrap_or_default();
        self.at += stray.len_utf8();
        let hint = if stray.is_alphabetic() { "; names are ASCII" } else { "" };
        self.invalid(start, format!("unexpected character `{}`{hint}", stray.escape_debug())).0
    }
}
