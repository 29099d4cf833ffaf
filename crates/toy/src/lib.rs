//! The front end of the toy language, which `docs/language.md` defines.
//!
//! [`compile`] parses the whole file (`syntax`) and checks the items' headers (`check`). It then
//! checks each function and lowers it at once (`lower`), while it is still in the cache.

mod arithmetic;
mod check;
mod limits;
mod lower;
mod syntax;
mod types;

use bumpalo::Bump;
use sinopia_abi::Abi;
use sinopia_ir::Module;
use sinopia_ir::diagnostic::{Diagnostic, Span};
use target_lexicon::Triple;

use check::Checker;
pub use lower::Options;
use lower::Unit;
use syntax::ast::ItemKind;

/// Compiles `source` to unoptimised IR. `path` goes into positions and the messages of traps.
///
/// The errors are in order of position.
pub fn compile(source: &str, path: &str, triple: &Triple) -> Result<Module, Vec<Diagnostic>> {
    compile_with(source, path, triple, Options::default())
}

/// Like [`compile`], with choices.
pub fn compile_with(
    source: &str,
    path: &str,
    triple: &Triple,
    options: Options,
) -> Result<Module, Vec<Diagnostic>> {
    translate(source, path, triple, options).map_err(|mut errors| {
        errors.sort_by_key(|error| error.span.start);
        errors.dedup();
        errors.truncate(limits::ERRORS);
        errors
    })
}

fn translate(
    source: &str,
    path: &str,
    triple: &Triple,
    options: Options,
) -> Result<Module, Vec<Diagnostic>> {
    let refuse = |message: String| vec![Diagnostic::new(Span::default(), message)];
    let abi = Abi::of(triple).map_err(|error| refuse(error.to_string()))?;
    if source.len() > limits::SOURCE_SIZE {
        return Err(refuse(format!("the file exceeds {} MiB", limits::SOURCE_SIZE >> 20)));
    }
    let arena = Bump::new();
    let program = syntax::parse(source, &arena)?;
    let mut checker = Checker::new(&program, &arena);
    let images = checker.check_items();
    let mut unit = checker.errors.is_empty().then(|| {
        Unit::new(&checker.facts, images, path, triple, abi, options, &mut checker.errors)
    });
    for (id, item) in &program.items {
        let ItemKind::Function { params, body: Some(body), .. } = item.kind else { continue };
        let errors_before = checker.errors.len();
        checker.check_body(id, params, &body);
        if let Some(unit) = unit.as_mut().filter(|_| checker.errors.len() == errors_before) {
            unit.define(&checker.facts, id, params, &body, &mut checker.errors);
        }
    }
    unit.filter(|_| checker.errors.is_empty())
        .map(|unit| unit.finish(&checker.facts))
        .ok_or(checker.errors)
}
