//! `analyze` and `check`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand, ValueEnum};
use sinopia::inspect::{self, Analysis, Findings, Request, Rule, Solver, Sources, Taint};
use sinopia::ir::Module;
use sinopia::{Compiler, Error, Level, Options, Permissions, Program, Source};

use crate::args::Settings;
use crate::outputs::{deliver, refuse_to_overwrite};
use crate::terminal::{show_report, write_stderr};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Show what a dataflow analysis finds at each line
    Analyze(Analyze),
    /// Report uninitialised reads, dead stores and other faults; the status is 1 if there is any
    Check(Check),
}

#[derive(Args)]
pub(crate) struct Analyze {
    /// A .c, .toy, .ll or .sir file
    input: PathBuf,
    /// What to find out
    #[arg(long, value_name = "NAME", value_parser = one_of(Analysis::ALL, Analysis::name))]
    analysis: Analysis,
    /// How to solve it
    #[arg(long, value_name = "NAME", default_value = "worklist", value_parser = one_of(&Solver::ALL, Solver::name))]
    solver: Solver,
    /// Only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Also show the solver's iterations, and count its evaluations
    #[arg(long)]
    steps: bool,
    /// How to print it
    #[arg(long, default_value = "text")]
    format: FactsFormat,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub(crate) struct Check {
    /// .c, .toy, .ll and .sir files. Those that link together are checked as one program
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Leave out the findings of these rules
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = one_of(Rule::ALL, Rule::name))]
    allow: Vec<Rule>,
    /// How to print the findings
    #[arg(long, default_value = "text")]
    format: FindingsFormat,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
struct Common {
    /// Where to write [default: standard output]
    #[arg(short, value_name = "OUT")]
    output: Option<PathBuf>,
    /// A function that taints its result, and what its arguments point to
    #[arg(long = "source", alias = "taint-source", value_name = "NAME", value_delimiter = ',')]
    sources: Vec<String>,
    /// A function that must not be given anything tainted
    #[arg(long = "sink", alias = "taint-sink", value_name = "NAME", value_delimiter = ',')]
    sinks: Vec<String>,
    /// A function whose result is never tainted
    #[arg(long = "sanitizer", value_name = "NAME", value_delimiter = ',')]
    sanitizers: Vec<String>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, ValueEnum)]
enum FactsFormat {
    Text,
    Json,
    Dot,
}

#[derive(Clone, Copy, ValueEnum)]
enum FindingsFormat {
    Text,
    Json,
    Sarif,
}

/// Parses the `name` of one of `all`.
fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let find = move |given: String| {
        all.iter().copied().find(|&item| name(item) == given).ok_or("no such name")
    };
    PossibleValuesParser::new(all.iter().map(|&item| name(item))).try_map(find)
}

fn json(report: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(report).expect("the keys are strings") + "\n"
}

fn refusal(error: inspect::Error) -> Error {
    match error {
        inspect::Error::Request(why) => Error::Usage(why),
        inspect::Error::Program(why) => Error::Input(why),
    }
}

impl Common {
    fn taint(&self) -> Taint {
        Taint {
            sources: self.sources.clone(),
            sinks: self.sinks.clone(),
            sanitizers: self.sanitizers.clone(),
        }
    }

    /// The inputs as they were written, and their texts.
    fn read(&self, inputs: &[PathBuf]) -> Result<(Vec<Module>, Sources), Error> {
        self.output.iter().try_for_each(|output| refuse_to_overwrite(output, inputs))?;
        if self.settings.options().passes.is_some() {
            return Err(Error::Usage(
                "--passes cannot apply: the analyses come before any pass".into(),
            ));
        }
        let mut options = Options {
            level: Level::O0,
            passes: None,
            as_written: true,
            debug: true,
            ..self.settings.options()
        };
        options.c_flags.extend(inspect::CLANG_FLAGS.iter().map(Into::into));
        let (mut compiler, mut sources) = (Compiler::new(options)?, Sources::default());
        let modules: Vec<_> = inputs
            .iter()
            .map(|path| compiler.read(&Source::open(path)?))
            .collect::<Result<_, _>>()?;
        modules.iter().for_each(|module| sources.read(module));
        for name in self.sources.iter().filter(|name| {
            !modules
                .iter()
                .flat_map(|module| module.symbols.values())
                .any(|symbol| symbol.name.ends_with(*name))
        }) {
            write_stderr(&format!("warning: the source `{name}` is not in the program\n"));
        }
        show_report(compiler.report());
        Ok((modules, sources))
    }

    fn write(&self, text: &str) -> Result<(), Error> {
        deliver(
            self.output.as_deref().unwrap_or(Path::new("-")),
            text.as_bytes(),
            Permissions::Data,
        )
    }
}

pub(crate) fn run(command: Command) -> Result<ExitCode, Error> {
    match command {
        Command::Analyze(command) => analyze(command),
        Command::Check(command) => check(&command),
    }
}

fn analyze(
    Analyze { input, analysis, solver, function, steps, format, common }: Analyze,
) -> Result<ExitCode, Error> {
    let (modules, sources) = common.read(&[input])?;
    let request = Request { analysis, solver, function, steps, taint: common.taint() };
    let report = inspect::analyze(&modules[0], &sources, &request).map_err(refusal)?;
    common.write(&match format {
        FactsFormat::Text => report.to_text(&sources),
        FactsFormat::Json => json(&report),
        FactsFormat::Dot => report.to_dot(&sources),
    })?;
    Ok(ExitCode::SUCCESS)
}

/// All of `modules` as one, if there are several and they link.
fn linked(modules: &[Module]) -> Option<Module> {
    let [first, rest @ ..] = modules else { return None };
    let mut program = (!rest.is_empty()).then(|| Program::new(first.clone()))?;
    rest.iter().try_for_each(|module| program.add(module.clone())).ok()?;
    Some(program.into_module())
}

fn check(Check { inputs, allow, format, common }: &Check) -> Result<ExitCode, Error> {
    if common.sources.is_empty() != common.sinks.is_empty() {
        return Err(Error::Usage("checking for taint takes both a --source and a --sink".into()));
    }
    let (modules, sources) = common.read(inputs)?;
    let mut findings = Findings::default();
    for module in linked(&modules).map_or(modules, |whole| vec![whole]) {
        let found = inspect::check(&module, &sources, &common.taint()).map_err(refusal)?;
        findings
            .diagnostics
            .extend(found.diagnostics.into_iter().filter(|finding| !allow.contains(&finding.rule)));
    }
    let colour = common.output.is_none()
        && std::io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none();
    common.write(&match format {
        FindingsFormat::Text => findings.to_text(&sources, colour),
        FindingsFormat::Json => json(&findings),
        FindingsFormat::Sarif => json(&findings.to_sarif(&sources)),
    })?;
    Ok(ExitCode::from(u8::from(!findings.diagnostics.is_empty())))
}
