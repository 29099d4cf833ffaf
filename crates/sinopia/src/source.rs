//! Source texts, and how their faults are shown.

use std::fmt;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use sinopia_ir::diagnostic::Diagnostic;

use crate::Error;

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
}

fn bitcode(path: &Path) -> Error {
    let path = path.display();
    Error::Input(format!(
        "{path}: LLVM bitcode is not supported; llvm-dis turns it into a .ll file"
    ))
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
        let (path, mut text) = (path.as_ref(), text.into());
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        Ok(Self {
            path: path.display().to_string(),
            language: Language::of(path)?,
            text,
            file: None,
        })
    }

    /// Reads the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if Language::of(path)? == Language::C {
            std::fs::metadata(path).map_err(Error::io("read", path))?;
            return Ok(Self::c_file(path));
        }
        let bytes = std::fs::read(path).map_err(Error::io("read", path))?;
        if bytes.starts_with(b"BC\xc0\xde") {
            return Err(bitcode(path));
        }
        let text = String::from_utf8(bytes).map_err(std::io::Error::other);
        Self::new(path, text.map_err(Error::io("read", path))?)
    }

    /// The C in the file at `path`, whatever its name. `-` is standard input.
    pub fn c_file(path: &Path) -> Self {
        let file = Some(path.into());
        Self { path: path.display().to_string(), language: Language::C, text: String::new(), file }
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
