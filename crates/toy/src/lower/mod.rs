//! Turns checked items into IR.
//!
//! A variable that can change lives in a named stack slot, for `sroa` to promote; one that cannot
//! is a plain value. An array or struct is handled by its address. Traps and shift masks are
//! written out, so that the IR has no undefined behaviour where the language has none.

mod calls;
mod debug;
mod expressions;
mod function;
mod memory;
mod paths;
mod runtime;
mod statements;

use std::rc::Rc;
use std::sync::Arc;

use crate::check::{Constant, Facts, Image};
use crate::syntax::ast::*;
use crate::syntax::names::Name;
use crate::types::{FunctionType, Type, TypeId};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use sinopia_abi::{Abi, Lowered};
use sinopia_ir::diagnostic::{Diagnostic, Lines};
use sinopia_ir::{Attrs, Data, File, Linkage, Module, Relocation, Symbol, SymbolKind};
use target_lexicon::Triple;

/// Choices of how to lower.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Describe the types and the variables for a debugger. The code is the same.
    pub debug: bool,
    /// Keep even the variables that never change in slots, and load each mention of one.
    pub variables_in_slots: bool,
    /// For analysis: keep unreachable code, allow reads of uninitialised variables, and start the
    /// lifetime of each that is declared without a value.
    pub as_written: bool,
}

/// The module being made, and what its functions share.
pub(crate) struct Unit {
    options: Options,
    module: Module,
    abi: Abi,
    file: File,
    lines: Lines,
    symbols: SecondaryMap<ItemId, Option<Symbol>>,
    signatures: SecondaryMap<TypeId, Option<Rc<Lowered>>>,
    slot_names: SecondaryMap<Name, Option<Arc<str>>>,
    texts: FxHashMap<Vec<u8>, Symbol>,
    runtime: runtime::Runtime,
}

impl Unit {
    /// Declares every item, and defines the globals.
    pub(crate) fn new(
        facts: &Facts,
        mut images: SecondaryMap<ItemId, Image>,
        path: &str,
        triple: &Triple,
        abi: Abi,
        options: Options,
        errors: &mut Vec<Diagnostic>,
    ) -> Self {
        let mut module = Module::new(triple.clone());
        let mut unit = Self {
            file: module.files.push(path.into()),
            options,
            module,
            abi,
            lines: Lines::new(facts.program.source),
            symbols: SecondaryMap::new(),
            signatures: SecondaryMap::new(),
            slot_names: SecondaryMap::new(),
            texts: FxHashMap::default(),
            runtime: runtime::Runtime::default(),
        };
        for (id, item) in &facts.program.items {
            unit.symbols[id] = unit.declare(facts, id);
            if let Some(symbol) = unit.symbols[id] {
                errors.extend(unit.make_way_for_libc(symbol, item));
            }
        }
        for (id, item) in &facts.program.items {
            if let ItemKind::Global { .. } = item.kind {
                unit.define_global(facts, id, std::mem::take(&mut images[id]));
            }
        }
        unit
    }

    pub(crate) fn finish(mut self, facts: &Facts) -> Module {
        if self.options.debug {
            self.describe_types(facts);
            self.describe_globals(facts);
        }
        self.module
    }

    fn declare(&mut self, facts: &Facts, id: ItemId) -> Option<Symbol> {
        let item = &facts.program.items[id];
        let name = facts.text(item.ident.name);
        let is_extern = matches!(item.kind, ItemKind::Function { body: None, .. });
        let visible = item.public || is_extern || name == "main";
        let linkage = if visible { Linkage::External } else { Linkage::Internal };
        match item.kind {
            ItemKind::Function { .. } => {
                let mut signature = self.signature(facts, facts.items[id].ty).signature.clone();
                if name == "main" && signature.results.is_empty() {
                    signature.results.push(sinopia_ir::Type::I32.into());
                }
                Some(self.module.declare_function(name, linkage, signature, Attrs::empty()))
            }
            ItemKind::Global { .. } => Some(self.module.declare_data(name, linkage, None)),
            ItemKind::Struct { .. } | ItemKind::Const { .. } => None,
        }
    }

    fn define_global(&mut self, facts: &Facts, id: ItemId, Image { bytes, addresses }: Image) {
        let ty = facts.items[id].ty;
        let relocations = addresses.into_iter().map(|(offset, target)| Relocation {
            offset,
            symbol: self.symbol_for(facts, target),
            addend: 0,
        });
        let (size, align) = (facts.types.size(ty), facts.types.align(ty));
        let data = Data { size, align, writable: true, bytes, relocations: relocations.collect() };
        let symbol = self.symbol(id);
        self.module.symbols[symbol].kind = SymbolKind::Data(Some(data));
    }

    fn symbol(&self, id: ItemId) -> Symbol {
        self.symbols[id].expect("functions and globals have symbols")
    }

    /// The symbol that a string or a function's name is the address of.
    fn symbol_for(&mut self, facts: &Facts, address: Constant) -> Symbol {
        match address {
            Constant::Text(index) => self.text(&facts.program.texts[index as usize]),
            Constant::Function(id) => self.symbol(id),
            Constant::Bits(_) => unreachable!("a number has no symbol"),
        }
    }

    /// A read-only, NUL-terminated copy of `text`.
    fn text(&mut self, text: &[u8]) -> Symbol {
        if let Some(&symbol) = self.texts.get(text) {
            return symbol;
        }
        let data = Data { size: text.len() as u64 + 1, bytes: text.into(), ..Data::default() };
        let name = format!("text.{}", self.texts.len());
        let symbol = self.module.declare_data(name, Linkage::Internal, Some(data));
        self.texts.insert(text.into(), symbol);
        symbol
    }

    /// The lowered signature of the function type `ty`.
    fn signature(&mut self, facts: &Facts, ty: TypeId) -> Rc<Lowered> {
        let lower = || Rc::new(lower_call(self.abi, facts, function_type(facts, ty), &[]));
        self.signatures[ty].get_or_insert_with(lower).clone()
    }
}

fn function_type<'a>(facts: &Facts<'a>, ty: TypeId) -> FunctionType<'a> {
    match facts.types[ty] {
        Type::Function(function) => function,
        _ => unreachable!("the checker lets only functions be called"),
    }
}

/// The signature of a call of `function` that passes `extra` for its `...`.
fn lower_call(abi: Abi, facts: &Facts, function: FunctionType, extra: &[TypeId]) -> Lowered {
    let FunctionType { params, result, variadic } = function;
    let all: Vec<_> = params.iter().chain(extra).map(|&ty| facts.types.c_type(ty)).collect();
    let result = (result != TypeId::NOTHING).then(|| facts.types.c_type(result));
    abi.lower(&all, result.as_ref(), variadic.then_some(params.len()))
}
