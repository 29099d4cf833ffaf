//! The facts of each analysis, line by line.

mod classic;
mod constants;
mod expressions;
mod memory;
mod numbers;
mod paths;
mod render;
mod solving;
mod whole_program;

use serde::Serialize;
use sinopia_analysis::numeric::{Octagon, Polyhedron};
use sinopia_ir::diagnostic::suggestion;
use sinopia_ir::{Module, Position};

use crate::across::Supergraph;
use crate::model::{Body, bodies};
use crate::{Error, Solver, Sources, Taint};

macro_rules! analyses {
    ($($(#[$doc:meta])* $analysis:ident $name:literal;)*) => {
        /// Something to find out about each line.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Analysis { $($(#[$doc])* $analysis,)* }

        impl Analysis {
            /// Every analysis.
            pub const ALL: &[Self] = &[$(Self::$analysis,)*];

            /// How the command line names it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$analysis => $name,)* }
            }
        }
    };
}

analyses! {
    /// The variables whose values may still be read.
    Liveness "liveness";
    /// The assignments whose values may still be there.
    ReachingDefinitions "reaching-definitions";
    /// The expressions that every path has computed.
    AvailableExpressions "available-expressions";
    /// The expressions that every path will compute.
    VeryBusyExpressions "very-busy-expressions";
    /// The variables with one known value.
    Constants "constants";
    /// The variables that every path has set.
    DefiniteInit "definite-init";
    /// The links between assignments and reads.
    DefUse "def-use";
    /// The variables that cannot share a register.
    Interference "interference";
    /// The control graph as an automaton.
    Paths "paths";
    /// The versions of memory.
    MemorySsa "memory-ssa";
    /// The sign of each integer.
    Signs "signs";
    /// The bounds of each integer.
    Intervals "intervals";
    /// The remainder of each integer.
    Congruences "congruences";
    /// Bounds on the sums and differences of pairs.
    Octagons "octagons";
    /// Linear inequalities.
    Polyhedra "polyhedra";
    /// What each pointer may point to.
    PointsTo "points-to";
    /// The variables that may hold an uninitialised value, across calls.
    Uninitialized "uninitialized";
    /// The variables that may hold what a source gave, across calls.
    Taint "taint";
    /// The constants that copies and linear formulas carry across calls.
    LinearConstants "linear-constants";
}

impl Analysis {
    /// Its method and the nearest solver, unless it is a problem that any solver could be given.
    fn own_method(self) -> Option<(&'static str, Solver)> {
        use Analysis::*;
        Some(match self {
            Paths => ("path expressions and a product automaton", Solver::PathExpressions),
            MemorySsa => ("the sparse evaluation graph", Solver::Sparse),
            Signs | Intervals | Congruences | Octagons | Polyhedra => {
                ("iteration with widening, since its lattice has endless chains", Solver::Worklist)
            }
            PointsTo => ("Datalog, since it ignores the order of statements", Solver::Datalog),
            Uninitialized | Taint | LinearConstants => {
                ("tabulation, since calls and returns must match", Solver::Worklist)
            }
            _ => return None,
        })
    }
}

/// What to analyse, and how.
#[derive(Clone, Debug)]
pub struct Request {
    /// What to find out.
    pub analysis: Analysis,
    /// The solver. The default one suits every analysis.
    pub solver: Solver,
    /// Only this function.
    pub function: Option<String>,
    /// Tell how the solver got there.
    pub steps: bool,
    /// For [`Analysis::Taint`].
    pub taint: Taint,
}

impl Request {
    /// `analysis` of every function, by the default solver.
    pub fn new(analysis: Analysis) -> Self {
        Self {
            analysis,
            solver: Solver::default(),
            function: None,
            steps: false,
            taint: Taint::default(),
        }
    }
}

/// The result of an analysis.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The name of the analysis.
    pub analysis: &'static str,
    /// The functions, in the order of the module.
    pub functions: Vec<FunctionReport>,
}

/// The facts of one function.
#[derive(Clone, Debug, Default, Serialize)]
pub struct FunctionReport {
    /// Its name.
    pub name: String,
    /// The file that its lines are in.
    pub file: String,
    /// The lines that have a statement which the entry reaches, in order.
    pub points: Vec<LineFacts>,
    /// What else the analysis found.
    #[serde(flatten)]
    pub details: serde_json::Map<String, serde_json::Value>,
    /// The same, as lines of text.
    #[serde(skip)]
    pub summary: Vec<String>,
    /// The edges of the control graph, between lines.
    #[serde(skip)]
    pub flow: Vec<(u32, u32)>,
}

/// What holds around one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LineFacts {
    /// Its number, from 1.
    pub line: u32,
    /// What holds before its first statement.
    #[serde(rename = "in")]
    pub before: Vec<String>,
    /// What holds where control leaves it.
    #[serde(rename = "out")]
    pub after: Vec<String>,
}

impl FunctionReport {
    fn detail(&mut self, key: &str, value: impl Serialize) {
        self.details.insert(key.into(), serde_json::to_value(value).expect("the keys are strings"));
    }

    /// Notes the work of an analysis that has no table of iterations.
    fn count_evaluations(&mut self, request: &Request, count: usize, what: &str) {
        if request.steps {
            self.detail("evaluations", count);
            self.summary.push(format!("{count} evaluations ({what})"));
        }
    }
}

/// Runs one analysis on `module`.
pub fn analyze(module: &Module, sources: &Sources, request: &Request) -> Result<Report, Error> {
    let Request { analysis, solver, .. } = *request;
    if let Some((method, own)) = analysis.own_method()
        && ![own, Solver::default()].contains(&solver)
    {
        let (solver, analysis) = (solver.name(), analysis.name());
        return Err(Error::Request(format!(
            "the solver `{solver}` cannot take `{analysis}`: that is solved by {method}"
        )));
    }
    let bodies = bodies(module, sources);
    let is_wanted = |body: &&Body| request.function.as_ref().is_none_or(|name| name == body.name());
    if let Some(name) =
        request.function.as_ref().filter(|_| !bodies.iter().any(|body| is_wanted(&body)))
    {
        let hint = suggestion(name, bodies.iter().map(Body::name));
        return Err(Error::Request(format!("the program defines no function `{name}`{hint}")));
    }
    let graph = Supergraph::new(module, &bodies);
    let across = whole_program::reporter(&graph, request).transpose()?;
    let report = |body: &Body| {
        let facts = across
            .as_ref()
            .map_or_else(|| within_function(body, request), |report| Ok(report(body)))?;
        let (name, file) = (body.name().into(), body.file(Position::unknown()).into());
        Ok(FunctionReport { name, file, flow: paths::line_edges(body), ..facts })
    };
    let functions = bodies.iter().filter(is_wanted).map(report).collect::<Result<_, _>>()?;
    Ok(Report { analysis: analysis.name(), functions })
}

fn within_function(body: &Body, request: &Request) -> Result<FunctionReport, Error> {
    match request.analysis {
        Analysis::Liveness => classic::liveness(body, request),
        Analysis::ReachingDefinitions | Analysis::DefUse => classic::definitions(body, request),
        Analysis::AvailableExpressions | Analysis::VeryBusyExpressions => {
            expressions::report(body, request)
        }
        Analysis::Constants => constants::report(body, request),
        Analysis::DefiniteInit => classic::definite_init(body, request),
        Analysis::Interference => classic::interference(body, request),
        Analysis::Paths => Ok(paths::report(body)),
        Analysis::MemorySsa => Ok(memory::report(body)),
        Analysis::Octagons => Ok(numbers::relations::<Octagon>(body, request)),
        Analysis::Polyhedra => Ok(numbers::relations::<Polyhedron>(body, request)),
        _ => Ok(numbers::each_variable(body, request)),
    }
}

/// `names` in order, each once.
fn sorted(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut names = Vec::from_iter(names);
    names.sort();
    names.dedup();
    names
}

/// A path, as in `2 → 3 → 7`.
pub(crate) fn arrows(lines: impl IntoIterator<Item: ToString>) -> String {
    lines.into_iter().map(|line| line.to_string()).collect::<Vec<_>>().join(" → ")
}
