//! Source texts, and how their faults are shown.

use std::fmt;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use sinopia_ir::diagnostic::Diagnostic;

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Toy,
    Ir,
    Llvm,
}

impl Language {
    fn of(path: &Path) -> Result<Self, Error> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("toy") => Ok(Self::Toy),
            Some("sir") => Ok(Self::Ir),
            Some("ll") => Ok(Self::Llvm),
            _ => Err(Error::Usage(format!("{} does not end in .toy, .sir or .ll", path.display()))),
        }
    }
}

/// A text to compile. The extension of its path tells its language.
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) path: String,
    pub(crate) language: Language,
    pub(crate) text: String,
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
        Ok(Self { path: path.display().to_string(), language: Language::of(path)?, text })
    }

    /// Reads the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Language::of(path)?;
        Self::new(path, std::fs::read_to_string(path).map_err(Error::io("read", path))?)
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
