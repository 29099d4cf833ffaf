//! Reads LLVM's IR.
//!
//! A first scan only finds where each item starts, because types, attributes and metadata may come
//! after their uses. Then the symbols are read, and last the bodies, each in one pass straight into
//! its function and independently of the others.
//!
//! What Sinopia's IR lacks is taken apart on the way: an aggregate value becomes its fields, a
//! vector becomes 128-bit pieces or single lanes, and the address of a label becomes a small number.

mod attributes;
mod body;
mod constants;
mod cursor;
mod debug;
mod metadata;
mod outline;
mod place;
mod signatures;
mod symbols;
mod types;

use std::sync::Mutex;

use rayon::prelude::*;
use sinopia_ir::diagnostic::Diagnostic;
use sinopia_ir::{Attrs, Module, SymbolKind, verify_function, verify_symbols};

use self::body::BodyReader;
use self::cursor::{Cursor, Parsed};
use self::outline::Outline;
pub use self::place::source_place;
use self::symbols::{Definition, Symbols};

/// Translates `text`, and verifies the result. If `parallel`, rayon's current pool reads the bodies.
pub fn read(text: &str, parallel: bool) -> Result<Module, Diagnostic> {
    translate(text, parallel, false).map_err(|fault| *fault)
}

/// Like [`read()`], and also keeps the types, functions and variables that the metadata describes.
pub fn read_for_debugging(text: &str, parallel: bool) -> Result<Module, Diagnostic> {
    translate(text, parallel, true).map_err(|fault| *fault)
}

fn translate(text: &str, parallel: bool, debug: bool) -> Parsed<Module> {
    let outline = Outline::new(text)?;
    let mut module = Module::new(outline.triple.clone());
    let mut symbols = Symbols::new(&outline, &mut module)?;
    if debug {
        (module.debug, symbols.described) = debug::describe(&symbols);
    }

    let shared = Mutex::new(module);
    let start = || BodyReader::new(&symbols, &shared);
    let bodies: Vec<_> = if parallel {
        symbols.definitions.par_iter().map_init(start, BodyReader::read).collect()
    } else {
        let mut reader = start();
        symbols.definitions.iter().map(|definition| reader.read(definition)).collect()
    };
    let mut module = shared.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner());
    for body in bodies {
        let (func, must_progress) = body?;
        if let SymbolKind::Function { attrs, .. } = &mut module.symbols[func.symbol].kind {
            *attrs |= if must_progress { Attrs::MUSTPROGRESS } else { Attrs::empty() };
        }
        module.define(func);
    }

    let verify = |definition: &Definition| {
        let func = module.bodies[definition.symbol].as_deref()?;
        verify_function(&module, func).err()
    };
    let fault = verify_symbols(&module).err().or_else(|| match parallel {
        true => symbols.definitions.par_iter().find_map_first(verify),
        false => symbols.definitions.iter().find_map(verify),
    });
    match fault {
        Some(fault) => Cursor::new(text, symbols.starts[fault.symbol]).fail(fault),
        None => Ok(module),
    }
}
