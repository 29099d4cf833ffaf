//! Lists of passes, and their text: `sroa,sccp,repeat(gvn,dce)`.

use std::fmt;
use std::str::FromStr;

use sinopia_ir::diagnostic::suggestion;

use crate::{Action, Level, PASSES, Pass, REVERSE_PASSES};

/// How deep `repeat` may nest. The work can grow as the cap on rounds to this power.
const MAX_NESTING: usize = 4;

/// Passes to run, in order.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    /// The steps.
    pub steps: Vec<Step>,
}

/// One element of a pipeline.
#[derive(Clone, Debug)]
pub enum Step {
    /// A pass, once.
    Pass(&'static Pass),
    /// A reverse pass at just one of the places where it could act, counted from 0: `NAME@2`.
    Site(&'static Pass, usize),
    /// A pipeline, until it changes nothing or has run [`Step::MAX_ROUNDS`] times.
    Repeat(Pipeline),
}

impl Step {
    /// The most rounds of a `repeat`.
    pub const MAX_ROUNDS: usize = 8;

    /// Its pass, unless it is a `repeat`.
    pub fn pass(&self) -> Option<&'static Pass> {
        match self {
            Self::Pass(pass) | Self::Site(pass, _) => Some(pass),
            Self::Repeat(_) => None,
        }
    }

    /// Whether it holds a module pass, which must wait for every function.
    pub(crate) fn is_barrier(&self) -> bool {
        match self {
            Self::Pass(pass) => matches!(pass.action, Action::Module(_)),
            Self::Site(..) => false,
            Self::Repeat(body) => body.steps.iter().any(Self::is_barrier),
        }
    }
}

/// Text that is not a pipeline.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PipelineError {
    /// A name is neither a pass nor a level.
    #[error("there is no pass `{0}`{hint}\n`sinopia passes` lists them", hint = suggestion(.0, names()))]
    UnknownPass(String),
    /// Something other than a name stands where a pass should.
    #[error("expected the name of a pass before `{0}`")]
    MissingPass(String),
    /// Something other than a comma follows a step.
    #[error("expected a comma before `{0}`")]
    MissingComma(String),
    /// An `@` follows something other than a reverse pass, or lacks its number.
    #[error("`{0}` is not a reverse pass and the number of a site, as in `reverse-licm@2`")]
    Site(String),
    /// A `repeat` lacks a parenthesis.
    #[error("`repeat` takes its passes in parentheses, as in `repeat(gvn,dce)`")]
    Parentheses,
    /// There are too many `repeat`s inside each other.
    #[error("`repeat` nests at most {MAX_NESTING} deep")]
    TooDeep,
}

fn names<'a>() -> impl Iterator<Item = &'a str> {
    let passes = PASSES.iter().chain(REVERSE_PASSES).map(|pass| pass.name);
    passes.chain(Level::ALL.map(Level::name)).chain(["repeat"])
}

impl Pipeline {
    /// Its passes, with each `repeat` written out in full.
    pub fn flattened(&self) -> Vec<Step> {
        let passes = |step: &Step| match step {
            Step::Repeat(body) => vec![body.flattened(); Step::MAX_ROUNDS].concat(),
            _ => vec![step.clone()],
        };
        self.steps.iter().flat_map(passes).collect()
    }

    /// Reads `text`, which may name the passes in `own` besides Sinopia's.
    pub fn parse_with(text: &str, own: &[&'static Pass]) -> Result<Self, PipelineError> {
        match parse_steps(text, own, 0)? {
            (pipeline, "") => Ok(pipeline),
            (_, rest) => Err(PipelineError::MissingComma(rest.into())),
        }
    }
}

impl FromStr for Pipeline {
    type Err = PipelineError;

    fn from_str(text: &str) -> Result<Self, PipelineError> {
        Self::parse_with(text, &[])
    }
}

/// The steps at the start of `text`, and what follows them.
fn parse_steps<'t>(
    text: &'t str,
    own: &[&'static Pass],
    depth: usize,
) -> Result<(Pipeline, &'t str), PipelineError> {
    let find = |name| {
        own.iter().copied().chain(PASSES).chain(REVERSE_PASSES).find(|pass| pass.name == name)
    };
    let mut pipeline = Pipeline::default();
    let mut rest = text.trim_start();
    while !rest.is_empty() && !rest.starts_with(')') {
        let (name, after) = rest.split_at(
            rest.find(|c: char| ",()".contains(c) || c.is_whitespace()).unwrap_or(rest.len()),
        );
        let mut after = after.trim_start();
        if name == "repeat" {
            if depth == MAX_NESTING {
                return Err(PipelineError::TooDeep);
            }
            let (body, end) = parse_steps(
                after.strip_prefix('(').ok_or(PipelineError::Parentheses)?,
                own,
                depth + 1,
            )?;
            after = end.strip_prefix(')').ok_or(PipelineError::Parentheses)?.trim_start();
            pipeline.steps.push(Step::Repeat(body));
        } else if let Some(pass) = find(name) {
            pipeline.steps.push(Step::Pass(pass));
        } else if let Some((pass, site)) = name.split_once('@') {
            let pass = REVERSE_PASSES.iter().find(|known| known.name == pass);
            let step = pass.zip(site.parse().ok()).map(|(pass, site)| Step::Site(pass, site));
            pipeline.steps.push(step.ok_or_else(|| PipelineError::Site(name.into()))?);
        } else if let Some(level) = Level::from_name(name) {
            pipeline.steps.extend(level.pipeline().steps);
        } else if name.is_empty() {
            return Err(PipelineError::MissingPass(rest.into()));
        } else {
            return Err(PipelineError::UnknownPass(name.into()));
        }
        match after.strip_prefix(',') {
            Some(more) => rest = more.trim_start(),
            None => return Ok((pipeline, after)),
        }
    }
    Ok((pipeline, rest))
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, step) in self.steps.iter().enumerate() {
            write!(f, "{}{step}", if index == 0 { "" } else { "," })?;
        }
        Ok(())
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pass(pass) => f.write_str(pass.name),
            Self::Site(pass, site) => write!(f, "{}@{site}", pass.name),
            Self::Repeat(body) => write!(f, "repeat({body})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reprint(text: &str) -> Result<String, PipelineError> {
        text.parse().map(|pipeline: Pipeline| pipeline.to_string())
    }

    #[test]
    fn text_round_trips() {
        assert_eq!(
            reprint(" sroa, repeat ( gvn,repeat(dce) ) ,sccp").unwrap(),
            "sroa,repeat(gvn,repeat(dce)),sccp"
        );
        assert_eq!(reprint("").unwrap(), "");
        assert_eq!(reprint("reverse-licm@2, dce").unwrap(), "reverse-licm@2,dce");
        for level in Level::ALL {
            assert_eq!(reprint(level.name()).unwrap(), level.pipeline().to_string());
        }
    }

    #[test]
    fn mistakes_are_named() {
        assert_eq!(reprint("sroa,gnv"), Err(PipelineError::UnknownPass("gnv".into())));
        assert_eq!(reprint("sroa,,dce"), Err(PipelineError::MissingPass(",dce".into())));
        assert_eq!(reprint("sroa dce"), Err(PipelineError::MissingComma("dce".into())));
        assert_eq!(reprint("dce@1"), Err(PipelineError::Site("dce@1".into())));
        assert_eq!(reprint("repeat(dce"), Err(PipelineError::Parentheses));
        assert_eq!(reprint(&"repeat(".repeat(9)), Err(PipelineError::TooDeep));
    }
}
