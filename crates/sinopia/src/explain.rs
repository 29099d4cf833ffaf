//! Compiles under observation, for the page that shows every stage.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;

use sinopia_codegen::trace::Trace;
use sinopia_emit::Assembly;
use sinopia_explain::History;
use sinopia_ir::diagnostic::suggestion;
use sinopia_ir::{Function, Module, Symbol};

use crate::backend::Job;
use crate::lower::lower;
use crate::{Backend, Compiler, Error, Format, Options, Source};

/// Unless functions are named, a page takes them in order until they have this many instructions.
const PAGE_INSTRUCTIONS: usize = 10_000;

/// What the back end keeps for the page.
pub(crate) struct Exhibits {
    /// It has an entry for each function that is wanted.
    pub(crate) traces: HashMap<Symbol, Trace>,
    pub(crate) assembly: Option<Assembly>,
}

/// An HTML page that shows the `functions` of `source`, or if none is named its first ones, at each
/// stage of each of `pipelines`, which are named sets of options.
///
/// ```
/// use sinopia::{Options, Source, explain};
///
/// let source = Source::new("a.toy", "pub fn f(x: i32) -> i32 { var y = x; y += x; return y; }")?;
/// let page = explain(&source, &[("O2", Options::default())], &[])?;
/// assert!(page.contains("sroa"));
/// # Ok::<(), sinopia::Error>(())
/// ```
pub fn explain(
    source: &Source,
    pipelines: &[(&str, Options)],
    functions: &[String],
) -> Result<String, Error> {
    let (mut shown, mut note, mut directory) = (Vec::new(), String::new(), None);
    for (_, options) in pipelines {
        if options.backend != Backend::Native {
            return Err(Error::Usage("only the native back end can be explained".into()));
        }
        let mut compiler = Compiler::new(Options { debug: true, ..options.clone() })?;
        let module = compiler.read(source)?;
        if shown.is_empty() {
            let names = choose(&module, functions, &source.path)?;
            let (count, all) = (names.len(), module.functions().count());
            if functions.is_empty() && count < all {
                note = format!(
                    "These are the first {count} of {all} functions; --function picks others."
                );
            }
            shown.extend(names.into_iter().map(|name| (name, Vec::new())));
            directory.clone_from(&module.debug.directory);
        }
        let symbols: Vec<_> = shown.iter().map(|(name, _)| module.find_symbol(name)).collect();
        let mut histories = compiler.follow(module, symbols.iter().flatten().copied())?;
        for ((_, own), symbol) in shown.iter_mut().zip(symbols) {
            own.push(symbol.and_then(|symbol| histories.remove(&symbol)));
        }
    }
    let read = |path: &str| {
        let file = Path::new(directory.as_deref().unwrap_or_default()).join(path);
        let bytes = || file.is_file().then(|| std::fs::read(&file).ok()).flatten();
        source.text_of(path).or_else(|| Some(String::from_utf8_lossy(&bytes()?).into()))
    };
    let names: Vec<_> = pipelines.iter().map(|pipeline| pipeline.0).collect();
    Ok(sinopia_explain::page(&source.path, &note, &names, &shown, read))
}

/// The names of the functions to show: those that are `wanted`, or else the first ones.
fn choose(module: &Module, wanted: &[String], path: &str) -> Result<Vec<String>, Error> {
    let name = |func: &Function| module.symbols[func.symbol].name.as_str();
    let mut chosen = Vec::new();
    for function in wanted {
        if !module.functions().any(|func| name(func) == function) {
            let hint = suggestion(function, module.functions().map(name));
            return Err(Error::Usage(format!("{path} defines no function `{function}`{hint}")));
        } else if !chosen.contains(function) {
            chosen.push(function.clone());
        }
    }
    let mut size = 0;
    for func in module.functions() {
        if wanted.is_empty() && size < PAGE_INSTRUCTIONS {
            size += func.inst_count();
            chosen.push(name(func).into());
        }
    }
    if chosen.is_empty() {
        Err(Error::Input(format!("{path} defines no function")))
    } else {
        Ok(chosen)
    }
}

impl Compiler {
    /// Compiles `module`, and gives the history of each of `symbols` that has a body.
    fn follow(
        &mut self,
        mut module: Module,
        symbols: impl Iterator<Item = Symbol>,
    ) -> Result<HashMap<Symbol, History>, Error> {
        let start = |symbol| {
            Some((symbol, Mutex::new(History::new(&module, module.bodies[symbol].as_deref()?))))
        };
        let histories: HashMap<_, _> = symbols.filter_map(start).collect();
        let history =
            |func: &Function| histories.get(&func.symbol).and_then(|history| history.lock().ok());
        self.optimize_observed(
            &mut module,
            Some(&|pass, module, func| match (history(func), pass) {
                (Some(mut history), Some(pass)) => history.record(pass.name, module, func),
                (Some(mut history), None) => history.resume("(module passes)", module, func),
                (None, _) => {}
            }),
        )?;
        let resume = |stage, module: &Module| {
            for func in module.functions() {
                history(func).iter_mut().for_each(|history| history.resume(stage, module, func));
            }
        };
        resume("(search)", &module);
        lower(&mut module)?;
        resume("(legalize)", &module);

        let traces = histories.keys().map(|&symbol| (symbol, Trace::default())).collect();
        let mut exhibits = Exhibits { traces, assembly: None };
        self.stage(false, |options, parallel, report| {
            let (format, exhibits) = (Format::Assembly, Some(&mut exhibits));
            Job { module: &module, options, format, parallel, report, spare: &mut None, exhibits }
                .run()
        })?;
        for func in module.functions() {
            if let Some((mut history, assembly)) = history(func).zip(exhibits.assembly.as_ref()) {
                history.finish(func, &exhibits.traces[&func.symbol], assembly);
            }
        }
        Ok(histories
            .into_iter()
            .filter_map(|(symbol, history)| Some((symbol, history.into_inner().ok()?)))
            .collect())
    }
}
