//! Findings as a compiler prints them, and as SARIF 2.1.0.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde_json::{Value, json};

use super::{Finding, Findings, Place, Rule};
use crate::Sources;
use crate::analyze::arrows;

/// Of a longer path, the text shows only the two ends.
const MAX_SHOWN: usize = 16;

impl Place {
    /// Its line, and where in that the token at its column lies.
    fn excerpt<'s>(&self, sources: &'s Sources) -> Option<(&'s str, std::ops::Range<usize>)> {
        let (line, (before, rest)) = (
            sources.line(&self.file, self.line)?,
            sources.split(&self.file, self.line, self.column)?,
        );
        let start = before.len() - before.rfind('\n').map_or(0, |at| at + 1);
        Some((
            line,
            start.min(line.len())..(start + Sources::first_token(rest).len()).min(line.len()),
        ))
    }

    fn to_sarif(&self, sources: &Sources) -> Value {
        let escape = |byte: u8| match byte {
            b'/' | b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
            _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
            _ => format!("%{byte:02X}"),
        };
        let mut place = json!({ "artifactLocation": { "uri": self.file.bytes().map(escape).collect::<String>() } });
        if self.line != 0 {
            let column =
                self.excerpt(sources).map_or(self.column.max(1) as usize, |(line, token)| {
                    line[..token.start].chars().count() + 1
                });
            place["region"] = json!({ "startLine": self.line, "startColumn": column });
        }
        json!({ "physicalLocation": place })
    }
}

impl Finding {
    fn to_text(&self, sources: &Sources, renderer: &Renderer) -> String {
        let Self { rule, place, path, .. } = self;
        let level = if rule.level() == "error" { Level::ERROR } else { Level::WARNING };
        let mut group = Group::with_title(level.primary_title(&self.message).id(rule.name()));
        group = match place.excerpt(sources) {
            Some((line, token)) => group.element(
                Snippet::source(line)
                    .line_start(place.line as usize)
                    .path(&place.file)
                    .annotation(AnnotationKind::Primary.span(token)),
            ),
            None if place.line == 0 => {
                group.element(Level::NOTE.message(format!("in `{}`", self.function)))
            }
            None => group.element(
                Origin::path(&place.file)
                    .line(place.line as usize)
                    .char_column(place.column as usize),
            ),
        };
        if path.len() > 1 {
            let step = |step: &Place| {
                if step.file == place.file {
                    step.line.to_string()
                } else {
                    format!("{}:{}", step.file, step.line)
                }
            };
            let mut steps: Vec<_> = path.iter().map(step).collect();
            if steps.len() > MAX_SHOWN {
                steps.splice(MAX_SHOWN / 4..steps.len() - MAX_SHOWN * 3 / 4, ["…".into()]);
            }
            group = group.element(
                Level::NOTE.message(format!("along the path through lines {}", arrows(steps))),
            );
        }
        renderer.render(&[group]) + "\n\n"
    }
}

impl Findings {
    /// Each finding with its source line, and then their number. It is empty if there is none.
    pub fn to_text(&self, sources: &Sources, colour: bool) -> String {
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let text: String =
            self.diagnostics.iter().map(|finding| finding.to_text(sources, &renderer)).collect();
        match self.diagnostics.len() {
            0 => text,
            1 => text + "1 finding\n",
            count => text + &format!("{count} findings\n"),
        }
    }

    /// A SARIF log with one run. A finding's path is its code flow.
    pub fn to_sarif(&self, sources: &Sources) -> Value {
        let rule = |rule: Rule| json!({ "id": rule.name(), "shortDescription": { "text": rule.summary() }, "defaultConfiguration": { "level": rule.level() } });
        let result = |finding: &Finding| {
            let mut result = json!({
                "ruleId": finding.rule.name(),
                "ruleIndex": finding.rule as usize,
                "level": finding.level,
                "message": { "text": finding.message },
                "locations": [finding.place.to_sarif(sources)],
            });
            if !finding.path.is_empty() {
                let steps: Vec<_> = finding
                    .path
                    .iter()
                    .map(|step| json!({ "location": step.to_sarif(sources) }))
                    .collect();
                result["codeFlows"] = json!([{ "threadFlows": [{ "locations": steps }] }]);
            }
            result
        };
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": { "name": "sinopia", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(Rule::ALL.iter().copied().map(rule)) } },
                "columnKind": "unicodeCodePoints",
                "results": self.diagnostics.iter().map(result).collect::<Vec<_>>(),
            }],
        })
    }
}
