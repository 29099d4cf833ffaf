//! Faults that the analyses can show.

mod chains;
mod control;
mod counted;
mod render;
mod taint;
mod values;
mod variables;

use rustc_hash::FxHashSet;
use serde::Serialize;
use sinopia_analysis::numeric::{Invariants, Unrelated};
use sinopia_ir::{Module, Position};

pub(crate) use self::taint::tainted_sinks;
use crate::across::{Lent, Mark, Marks, Supergraph};
use crate::model::{Body, bodies};
use crate::{Error, Sources, Taint};

/// How many instructions may be interpreted for each one of a function, and besides.
const BUDGET: (usize, usize) = (20, 50_000);

/// Of a longer path, a finding keeps only the end.
const MAX_PATH: usize = 200;

macro_rules! rules {
    ($($rule:ident $name:literal $level:literal $summary:literal;)*) => {
        /// A kind of fault.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        pub enum Rule { $(#[doc = $summary] #[serde(rename = $name)] $rule,)* }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$(Self::$rule,)*];

            /// How reports name it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$rule => $name,)* }
            }

            /// `error` if the statement is certain to go wrong when it runs, and else `warning`.
            pub fn level(self) -> &'static str {
                match self { $(Self::$rule => $level,)* }
            }

            /// What it means, in a sentence.
            pub fn summary(self) -> &'static str {
                match self { $(Self::$rule => $summary,)* }
            }
        }
    };
}

rules! {
    Uninitialized "uninitialized" "error" "A variable is read that no path has given a value.";
    MaybeUninitialized "maybe-uninitialized" "warning" "A variable is read that some path has not given a value.";
    DeadStore "dead-store" "warning" "A variable is given a value that nothing reads.";
    Unreachable "unreachable" "warning" "A statement can never run.";
    NoExit "no-exit" "warning" "A loop can never be left.";
    OutOfBounds "out-of-bounds" "error" "An access lies outside its object whenever it runs, or on the last trip of its loop.";
    DivisionByZero "division-by-zero" "error" "A divisor is zero whenever the division runs.";
    Taint "taint" "warning" "What a source gave may reach a sink.";
}

/// A place in a source file. The numbers count from 1, and are 0 if they are not known.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    /// The file's path.
    pub file: String,
    /// The line.
    pub line: u32,
    /// The column.
    pub column: u32,
}

/// One fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// Its kind.
    pub rule: Rule,
    /// See [`Rule::level`].
    pub level: &'static str,
    /// Where it is.
    #[serde(flatten)]
    pub place: Place,
    /// The function that it is in.
    pub function: String,
    /// What is wrong.
    pub message: String,
    /// The statements of a path that leads there, if one shows why.
    pub path: Vec<Place>,
}

/// The faults of a program.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Findings {
    /// In order of place.
    pub diagnostics: Vec<Finding>,
}

impl Body<'_> {
    fn place(&self, position: Position) -> Place {
        let file = self.file(position);
        Place {
            file: file.into(),
            line: position.line,
            column: self.sources.column(file, position),
        }
    }

    fn finding(&self, rule: Rule, position: Position, message: String) -> Finding {
        Finding {
            rule,
            level: rule.level(),
            place: self.place(position),
            function: self.name().into(),
            message,
            path: Vec::new(),
        }
    }
}

impl Finding {
    /// The same finding, with one place for each line of `path`.
    fn along(self, path: impl IntoIterator<Item = Place>) -> Self {
        let mut path: Vec<_> = path.into_iter().filter(|place| place.line != 0).collect();
        path.dedup_by(|a, b| a.line == b.line && a.file == b.file);
        Self { path: path.split_off(path.len().saturating_sub(MAX_PATH)), ..self }
    }
}

/// Applies every rule to `module`.
pub fn check(module: &Module, sources: &Sources, taint: &Taint) -> Result<Findings, Error> {
    let bodies = bodies(module, sources);
    let graph = Supergraph::new(module, &bodies);
    let stopping = control::Stopping::new(&graph);
    let (mut found, mut lent) = (Vec::new(), Lent::default());
    for body in &bodies {
        let subject = body.subject();
        let invariants = Invariants::<Unrelated>::new(
            &subject,
            &body.analyses,
            BUDGET.0 * body.func.inst_count() + BUDGET.1,
        );
        let chains = chains::Chains::new(body);
        variables::uninitialized(body, &chains, &invariants, &mut lent, &mut found);
        variables::dead_stores(body, &chains, &mut found);
        values::certain_faults(body, &invariants, &stopping, &mut found);
        control::unreachable(body, &invariants, &mut found);
        control::endless_loops(body, &invariants, &stopping, &mut found);
    }
    variables::uninitialized_by_address(&graph, &lent, &mut found)?;
    if !taint.sources.is_empty() && !taint.sinks.is_empty() {
        let marks = Marks::new(&graph, Mark::Tainted(taint))?;
        found.extend(tainted_sinks(&marks, &marks.solve()?, taint));
    }
    found.sort_by(|a, b| (&a.place, a.rule, &a.message).cmp(&(&b.place, b.rule, &b.message)));
    found.dedup_by(|a, b| a.place == b.place && a.message == b.message);
    // A check and the operation that it guards show one fault.
    let mut seen = FxHashSet::default();
    let is_guarded = |rule| matches!(rule, Rule::OutOfBounds | Rule::DivisionByZero);
    found.retain(|Finding { rule, place, .. }| {
        !is_guarded(*rule) || seen.insert((*rule as usize, place.file.clone(), place.line))
    });
    Ok(Findings { diagnostics: found })
}
