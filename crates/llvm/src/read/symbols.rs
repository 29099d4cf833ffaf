//! Variables, aliases and the heads of functions.

use std::collections::hash_map::Entry;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use sinopia_ir::{
    Align, Attrs, Builder, CONSTANT_QUERY, Data, Linkage, Module, Opcode, Relocation, Signature,
    Symbol, SymbolData, SymbolKind, SymbolTraits, Type,
};

use super::attributes::{alignment, function_attributes, storable};
use super::body::library_functions;
use super::constants::{Constant, Constants, Piece};
use super::cursor::{Cursor, Parsed, unescape_text, within};
use super::debug::Described;
use super::metadata::Metadata;
use super::outline::Outline;
use super::types::Types;

#[derive(Clone, Copy)]
pub(super) struct Global {
    pub symbol: Symbol,
    /// The internal function that holds a body which is defined elsewhere too, for direct calls.
    pub inline_copy: Option<Symbol>,
}

/// Clang does not say so of these under `-fno-builtin`, though they do it all the same.
const RETURN_TWICE: [&str; 4] = ["setjmp", "sigsetjmp", "vfork", "getcontext"];

/// A function to read the body of.
pub(super) struct Definition<'t> {
    pub symbol: Symbol,
    pub name: &'t str,
    /// At its result.
    pub head: Cursor<'t>,
}

pub(super) struct Symbols<'t> {
    pub outline: &'t Outline<'t>,
    pub metadata: Metadata<'t>,
    pub described: Described,
    pub definitions: Vec<Definition<'t>>,
    /// Where each symbol is declared.
    pub starts: SecondaryMap<Symbol, usize>,
    /// What is promised of each function.
    pub attrs: SecondaryMap<Symbol, Attrs>,
    by_name: FxHashMap<&'t str, Global>,
    /// The functions that intrinsics turn into.
    pub library: FxHashMap<String, Symbol>,
}

/// What stands before the keyword or the result of a symbol.
struct Qualifiers {
    linkage: Linkage,
    traits: SymbolTraits,
    is_declaration: bool,
    is_available_externally: bool,
}

fn define_constant_query(module: &mut Module) -> Symbol {
    let attrs = Attrs::NOINLINE | Attrs::NOREAD | Attrs::NOWRITE | Attrs::WILLRETURN;
    let name = format!("{CONSTANT_QUERY}.{}", module.symbols.len());
    let signature = Signature::new(&[Type::I64], &[Type::I1]);
    let symbol = module.declare_function(name, Linkage::Internal, signature, attrs);
    let mut body = module.start_body(symbol);
    let (entry, no) = (body.entry(), body.bool(false));
    Builder::at_end(&mut body, entry).effect(Opcode::Return, &[no]);
    module.define(body);
    symbol
}

fn qualifiers(cursor: &mut Cursor<'_>) -> Parsed<Qualifiers> {
    let mut found = Qualifiers {
        linkage: Linkage::External,
        traits: SymbolTraits::empty(),
        is_declaration: false,
        is_available_externally: false,
    };
    loop {
        match cursor.peek_word() {
            "private" | "internal" => found.linkage = Linkage::Internal,
            "weak" | "weak_odr" | "linkonce" | "linkonce_odr" => found.linkage = Linkage::Weak,
            "common" => found.linkage = Linkage::Common,
            "extern_weak" => (found.linkage, found.is_declaration) = (Linkage::Weak, true),
            "external" => found.is_declaration = true,
            "available_externally" => found.is_available_externally = true,
            "hidden" => found.traits |= SymbolTraits::HIDDEN | SymbolTraits::NEARBY,
            "protected" => found.traits |= SymbolTraits::PROTECTED | SymbolTraits::NEARBY,
            "dso_local" => found.traits |= SymbolTraits::NEARBY,
            "thread_local" => found.traits |= SymbolTraits::THREADLOCAL,
            "default" | "dso_preemptable" | "unnamed_addr" | "local_unnamed_addr" | "appending" => {
            }
            "" if cursor.peek() == b'(' => {}
            word @ ("addrspace" | "externally_initialized" | "ifunc") => {
                return cursor.refuse(format_args!("`{word}`"));
            }
            _ => break,
        }
        cursor.skip_group()?;
    }
    // Null is not near anything.
    if found.is_declaration && found.linkage == Linkage::Weak || found.is_available_externally {
        found.traits -= SymbolTraits::NEARBY;
    }
    Ok(found)
}

impl<'t> Symbols<'t> {
    pub(super) fn new(outline: &'t Outline<'t>, module: &mut Module) -> Parsed<Self> {
        let (definitions, starts, attrs, by_name, library) = Default::default();
        let mut symbols = Self {
            outline,
            metadata: Metadata::new(outline, module),
            described: Described::default(),
            definitions,
            starts,
            attrs,
            by_name,
            library,
        };
        let (special, ordinary): (Vec<_>, Vec<_>) =
            outline.globals.iter().partition(|(name, _)| name.starts_with("llvm."));
        for &(name, start) in &ordinary {
            let symbol = module.declare_data(
                unescape_text(name).trim_start_matches('\u{1}'),
                Linkage::External,
                None,
            );
            symbols.starts[symbol] = start.at;
            if symbols.by_name.insert(name, Global { symbol, inline_copy: None }).is_some() {
                return start.fail(format_args!("`{name}` is declared twice"));
            }
        }
        let types = &mut Types::new(outline);
        for &(name, mut cursor) in &ordinary {
            let read = match cursor.peek() {
                b'@' => symbols.variable(&mut cursor, types, module),
                _ => symbols.function(name, &mut cursor, types, module),
            };
            read.map_err(within(name))?;
        }
        for &(name, mut cursor) in special.iter().filter(|(_, start)| start.peek() == b'@') {
            symbols.special_variable(name, &mut cursor, types, module)?;
        }
        for name in library_functions(outline, special.iter().map(|&(name, _)| name)) {
            symbols.declare_library_function(name, module);
        }
        if special.iter().any(|(name, _)| name.starts_with("llvm.is.constant")) {
            symbols.library.insert(CONSTANT_QUERY.into(), define_constant_query(module));
        }
        resolve_alias_chains(module);
        Ok(symbols)
    }

    /// A private symbol of the same name is some other function, and gives way.
    fn declare_library_function(&mut self, name: String, module: &mut Module) {
        let Entry::Vacant(entry) = self.library.entry(name) else { return };
        let name = &**entry.key();
        let symbol = match self.by_name.get(name).map(|global| global.symbol) {
            Some(own) if module.symbols[own].linkage != Linkage::Internal => own,
            private => {
                if let Some(private) = private {
                    module.symbols[private].name += ".private";
                }
                module.declare_function(
                    name,
                    Linkage::External,
                    Signature::default(),
                    Attrs::empty(),
                )
            }
        };
        entry.insert(symbol);
    }

    /// Reads `@name`.
    #[inline]
    pub(super) fn lookup(&self, cursor: &mut Cursor<'t>) -> Parsed<Global> {
        let (start, name) = (*cursor, cursor.marked(b'@')?);
        self.by_name
            .get(name)
            .copied()
            .map_or_else(|| start.fail(format_args!("`{name}` is not declared")), Ok)
    }

    fn function(
        &mut self,
        name: &'t str,
        cursor: &mut Cursor<'t>,
        types: &mut Types<'t>,
        module: &mut Module,
    ) -> Parsed<()> {
        let is_defined = cursor.word() == "define";
        while cursor.eat(b'!') {
            cursor.skip_group()?;
        }
        let Qualifiers { linkage, traits, is_available_externally, .. } = qualifiers(cursor)?;
        let head = *cursor;
        let (_, mut signature, mut attrs) = types.result(cursor)?;
        let symbol = self.lookup(cursor)?.symbol;
        types.parameters(cursor, &mut signature)?;
        attrs |= function_attributes(cursor, &self.outline.attribute_groups)?;
        if !is_defined
            && self
                .outline
                .attribute_groups
                .values()
                .flatten()
                .any(|group| group.contains(Attrs::NOBUILTIN))
        {
            attrs |= Attrs::NOBUILTIN;
        }
        if !is_defined && RETURN_TWICE.contains(&name.trim_start_matches('_')) {
            attrs |= Attrs::RETURNSTWICE;
        }
        let kind = SymbolKind::Function { signature: module.intern_signature(signature), attrs };
        self.attrs[symbol] = attrs;
        let data = &mut module.symbols[symbol];
        (data.linkage, data.traits, data.kind) = (linkage, traits, kind);
        data.code_align = placement(cursor, data)?.unwrap_or_default();
        let mut symbol = symbol;
        if is_available_externally {
            let copy = SymbolData::new(
                format!("{}.inline", data.name),
                Linkage::Internal,
                data.kind.clone(),
            );
            let copy = module.symbols.push(copy);
            self.by_name.insert(name, Global { symbol, inline_copy: Some(copy) });
            (self.starts[copy], self.attrs[copy], symbol) = (head.at, attrs, copy);
        }
        self.definitions.extend(is_defined.then_some(Definition { symbol, name, head }));
        Ok(())
    }

    fn variable(
        &self,
        cursor: &mut Cursor<'t>,
        types: &mut Types<'t>,
        module: &mut Module,
    ) -> Parsed<()> {
        let symbol = self.lookup(cursor)?.symbol;
        cursor.expect(b'=')?;
        let Qualifiers { linkage, traits, is_declaration, is_available_externally } =
            qualifiers(cursor)?;
        let (start, keyword) = (*cursor, cursor.word());
        let data = &mut module.symbols[symbol];
        (data.linkage, data.traits) = (linkage, traits);
        if keyword == "alias" {
            while !cursor.eat(b',') {
                cursor.skip_group()?;
            }
            cursor.eat_word("ptr");
            let Constant::Address(target, offset @ 0..) =
                (Constants { symbols: self, types, cursor }).scalar(Type::PTR, 0)?
            else {
                return start.refuse("an alias of anything but a place in a definition");
            };
            data.kind = SymbolKind::Alias { target, offset: offset as u64 };
        } else if !matches!(keyword, "global" | "constant") {
            return start.expected("`global`, `constant` or `alias`");
        } else if !is_declaration && !is_available_externally {
            let contents = self.contents(symbol, cursor, types)?;
            let align = placement(cursor, data)?
                .unwrap_or(contents.align)
                .max(if contents.relocations.is_empty() { Align::ONE } else { contents.align });
            let align = storable(align, &start)?;
            data.kind =
                SymbolKind::Data(Some(Data { align, writable: keyword == "global", ..contents }));
        }
        Ok(())
    }

    /// Reads a type and a constant of it, which is that of `symbol`.
    fn contents(
        &self,
        symbol: Symbol,
        cursor: &mut Cursor<'t>,
        types: &mut Types<'t>,
    ) -> Parsed<Data> {
        let (start, ty) = (*cursor, types.parse_sized(cursor)?);
        let mut data = Data { size: types.size(ty), align: types.align(ty), ..Data::default() };
        let (mut refusal, mut is_relative) = (None, false);
        Constants { symbols: self, types, cursor }.pieces(ty, 0, &mut |offset, piece| {
            let mut write = |bytes: &[u8]| {
                if bytes.iter().all(|&byte| byte == 0) {
                    return;
                }
                if offset >= Data::STORED_LIMIT {
                    refusal = Some("a datum this large that is not all zeros");
                } else {
                    data.bytes.resize(offset as usize, 0);
                    data.bytes.extend(bytes);
                }
            };
            match piece {
                Piece::Zero(_) => {}
                Piece::Bytes(bytes) => write(&bytes),
                Piece::Scalar(ty, Constant::Bits(bits)) => {
                    write(&bits.to_le_bytes()[..ty.bytes() as usize])
                }
                Piece::Scalar(ty, Constant::Address(symbol, addend)) if ty.bits() == 64 => {
                    data.relocations.push(Relocation { offset, symbol, addend })
                }
                Piece::Scalar(_, computed) => match relative_entry(&computed, symbol) {
                    Some((symbol, addend)) => {
                        is_relative = true;
                        data.relocations.push(Relocation { offset: 2 * offset, symbol, addend });
                    }
                    None => refusal = Some("data that the linker cannot compute from one address"),
                },
            }
        })?;
        if is_relative {
            (data.size, data.align) = (2 * data.size, Align::natural(Type::PTR));
            let is_llvms_table = data.size == 8 * data.relocations.len() as u64
                && self
                    .outline
                    .globals
                    .iter()
                    .any(|(name, _)| name.starts_with("llvm.load.relative"));
            refusal = refusal.or((!is_llvms_table).then_some("differences of addresses in data"));
        }
        refusal.map_or(Ok(data), |what| start.refuse(what))
    }

    /// The lists of constructors, destructors and symbols to keep.
    fn special_variable(
        &self,
        name: &str,
        cursor: &mut Cursor<'t>,
        types: &mut Types<'t>,
        module: &mut Module,
    ) -> Parsed<()> {
        let section = match name {
            "llvm.global_ctors" => Some(".init_array"),
            "llvm.global_dtors" => Some(".fini_array"),
            "llvm.used" | "llvm.compiler.used" => None,
            _ => return Ok(()),
        };
        while !cursor.eat_word("global") {
            cursor.skip_group()?;
        }
        let (ty, mut scalars) = (types.parse_sized(cursor)?, Vec::new());
        Constants { symbols: self, types, cursor }.pieces(ty, 0, &mut |_, piece| {
            scalars.extend(if let Piece::Scalar(_, constant) = piece {
                Some(constant)
            } else {
                None
            })
        })?;
        for (index, entry) in scalars.chunks(if section.is_some() { 3 } else { 1 }).enumerate() {
            match (section, entry) {
                (None, &[Constant::Address(symbol, _)]) => {
                    module.symbols[symbol].traits |= SymbolTraits::RETAINED
                }
                (
                    Some(section),
                    &[Constant::Bits(priority), Constant::Address(symbol, addend), _],
                ) => {
                    let relocations = vec![Relocation { offset: 0, symbol, addend }];
                    let data = Data {
                        size: 8,
                        align: Align::natural(Type::PTR),
                        writable: true,
                        relocations,
                        ..Data::default()
                    };
                    let section = Some(if priority == 65535 {
                        section.into()
                    } else {
                        format!("{section}.{priority:05}")
                    });
                    let entry = SymbolData::new(
                        format!("{}.{index}", &name["llvm.".len()..]),
                        Linkage::Internal,
                        SymbolKind::Data(Some(data)),
                    );
                    module.symbols.push(SymbolData {
                        traits: SymbolTraits::RETAINED,
                        section,
                        ..entry
                    });
                }
                _ => return cursor.refuse(format_args!("this entry of `{name}`")),
            }
        }
        Ok(())
    }
}

/// Reads the rest of a symbol's line, sets its section, and gives any alignment.
fn placement(cursor: &mut Cursor<'_>, data: &mut SymbolData) -> Parsed<Option<Align>> {
    let mut align = None;
    while !cursor.is_at_line_end() && cursor.peek() != b'{' {
        if cursor.eat_word("section") {
            data.section = Some(unescape_text(cursor.name()?).into());
        } else if cursor.eat_word("align") {
            align = Some(alignment(cursor)?);
        } else if let word @ ("prefix" | "prologue") = cursor.peek_word() {
            return cursor.refuse(format_args!("`{word}` data"));
        } else {
            cursor.skip_group()?;
        }
    }
    Ok(align)
}

/// The address in an entry of one of the tables that LLVM makes for `llvm.load.relative`, which
/// hold 32-bit distances from their own start. Here they hold whole addresses.
fn relative_entry(entry: &Constant, table: Symbol) -> Option<(Symbol, i64)> {
    let Constant::Computed(Opcode::Trunc, operands) = entry else { return None };
    let Constant::Computed(Opcode::Sub, operands) = &operands[0].1 else { return None };
    match (&operands[0].1, &operands[1].1) {
        (&Constant::Address(symbol, addend), &Constant::Address(base, 0)) if base == table => {
            Some((symbol, addend))
        }
        _ => None,
    }
}

/// Makes each alias of an alias name the object itself. A cycle is left for the verifier.
fn resolve_alias_chains(module: &mut Module) {
    for symbol in module.symbols.keys() {
        for _ in 0..super::types::MAX_NESTING {
            let SymbolKind::Alias { target, offset } = module.symbols[symbol].kind else { break };
            let SymbolKind::Alias { target, offset: further } = module.symbols[target].kind else {
                break;
            };
            module.symbols[symbol].kind =
                SymbolKind::Alias { target, offset: offset.wrapping_add(further) };
        }
    }
}
