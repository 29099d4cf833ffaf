//! Source texts, and how their faults are shown.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use sinopia_ir::diagnostic::Diagnostic;

use crate::Error;

/// What messages call it, as clang's do.
const STANDARD_INPUT: &str = "<stdin>";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Toy,
    Ir,
    Llvm,
    C,
}

impl Language {
    fn of(path: &Path) -> Result<Self, Error> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("toy") => Ok(Self::Toy),
            Some("sir") => Ok(Self::Ir),
            Some("ll") => Ok(Self::Llvm),
            Some("c" | "i") => Ok(Self::C),
            Some("bc") => Err(bitcode(path)),
            _ => Err(Error::Usage(format!(
                "{} does not end in .toy, .sir, .ll or .c",
                path.display()
            ))),
        }
    }

    /// The language of a `text` that has no name, by the first line that gives it away.
    fn guess(text: &str) -> Self {
        let is_function = |pair: &[&str]| {
            pair[0] == "fn" && pair[1].split_once('(').is_some_and(|(name, _)| !name.is_empty())
        };
        let tell = |line: &str| match line
            .split("//")
            .next()?
            .split_whitespace()
            .collect::<Vec<_>>()[..]
        {
            ["sinopia", version, ..] if version.parse::<u32>().is_ok() => Some(Self::Ir),
            ["target", "triple" | "datalayout", "=", ..] => Some(Self::Llvm),
            ["define" | "declare", ..] if line.contains('@') => Some(Self::Llvm),
            [first, ..] if first.starts_with('#') => Some(Self::C),
            ref words => words.windows(2).any(is_function).then_some(Self::Toy),
        };
        text.lines().find_map(tell).unwrap_or(Self::C)
    }
}

fn bitcode(path: &Path) -> Error {
    let path = path.display();
    Error::Input(format!(
        "{path}: LLVM bitcode is not supported; llvm-dis turns it into a .ll file"
    ))
}

fn decoded(path: &Path, bytes: Vec<u8>) -> Result<String, Error> {
    if bytes.starts_with(b"BC\xc0\xde") {
        return Err(bitcode(path));
    }
    String::from_utf8(bytes).map_err(std::io::Error::other).map_err(Error::io("read", path))
}

/// `text` without a byte-order mark, and with plain line ends.
fn cleaned(mut text: String) -> String {
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    if memchr::memchr(b'\r', text.as_bytes()).is_some() {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text
    }
}

/// A text to compile. The extension of its path tells its language.
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) path: String,
    pub(crate) language: Language,
    pub(crate) text: String,
    /// The file that clang is to read, instead of `text`.
    pub(crate) file: Option<PathBuf>,
}

impl Source {
    /// `text`, as if it had been read from `path`.
    pub fn new(path: impl AsRef<Path>, text: impl Into<String>) -> Result<Self, Error> {
        let path = path.as_ref();
        let (language, text) = (Language::of(path)?, cleaned(text.into()));
        Ok(Self { path: path.display().to_string(), language, text, file: None })
    }

    /// Reads the file at `path`. `-` is standard input, whose text tells its language.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if path == Path::new("-") {
            let (mut bytes, path) = (Vec::new(), Path::new(STANDARD_INPUT));
            std::io::stdin().read_to_end(&mut bytes).map_err(Error::io("read", path))?;
            let text = cleaned(decoded(path, bytes)?);
            return Ok(Self {
                path: STANDARD_INPUT.into(),
                language: Language::guess(&text),
                text,
                file: None,
            });
        } else if Language::of(path)? == Language::C {
            std::fs::metadata(path).map_err(Error::io("read", path))?;
            return Ok(Self::c_file(path));
        }
        Self::new(path, decoded(path, std::fs::read(path).map_err(Error::io("read", path))?)?)
    }

    /// The C in the file at `path`, whatever its name. `-` is standard input.
    pub fn c_file(path: &Path) -> Self {
        let file = Some(path.into());
        Self { path: path.display().to_string(), language: Language::C, text: String::new(), file }
    }

    /// Its text, if it is in memory and positions call it `path`.
    pub(crate) fn text_of(&self, path: &str) -> Option<String> {
        let is_named = match self.language {
            Language::C => self.file.is_none() && path == STANDARD_INPUT,
            language => language == Language::Toy && path == self.path,
        };
        is_named.then(|| self.text.clone())
    }

    pub(crate) fn error(&self, faults: Vec<Diagnostic>) -> Error {
        Error::Source(Box::new(Diagnostics { source: self.clone(), faults }))
    }
}

/// The faults of one source text.
#[derive(Debug)]
pub struct Diagnostics {
    source: Source,
    /// The faults, in order of position.
    pub faults: Vec<Diagnostic>,
}

impl Diagnostics {
    /// Each fault with its file, line and column, and the source line.
    pub fn render(&self, colour: bool) -> String {
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let render = |fault: &Diagnostic| {
            let note = fault
                .note
                .map(|(span, text)| AnnotationKind::Context.span(span.range()).label(text));
            let snippet = Snippet::source(&self.source.text)
                .path(&self.source.path)
                .annotation(AnnotationKind::Primary.span(fault.span.range()))
                .annotations(note);
            renderer.render(&[Level::ERROR.primary_title(&fault.message).element(snippet)])
        };
        self.faults.iter().map(render).collect::<Vec<_>>().join("\n\n")
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}
