//! Reads the items of a module: tags, data and the heads of functions.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::lexer::{Parsed, Token, Tokens};
use super::{DEFAULT_TARGET, LINKAGES, VERSION, body};
use crate::diagnostic::{Diagnostic, Span};
use crate::{
    AliasTag, AliasTagData, Align, Data, File, Linkage, Module, Param, Passing, Relocation,
    Signature, Symbol, SymbolData, SymbolKind, Value, verify_module,
};

/// Reads a module, and verifies it.
pub fn parse(source: &str) -> Result<Module, Diagnostic> {
    let mut tokens = Tokens::new(source)?;
    let mut scope = Scope {
        module: header(&mut tokens)?,
        symbols: FxHashMap::default(),
        files: FxHashMap::default(),
        tags: FxHashMap::default(),
        spans: SecondaryMap::new(),
    };
    scope.collect_symbols(&tokens)?;
    while !tokens.peek().text.is_empty() {
        scope.item(&mut tokens)?;
    }
    verify_module(&scope.module).map_err(|error| {
        let (name, insts) = &scope.spans[error.symbol];
        Diagnostic::new(error.inst.map_or(*name, |inst| insts[inst]), error.message)
    })?;
    Ok(scope.module)
}

fn is_item(keyword: Token) -> bool {
    matches!(keyword.text, "fn" | "var" | "const" | "alias")
}

fn header(tokens: &mut Tokens) -> Parsed<Module> {
    if !tokens.eat("sinopia") {
        return tokens.peek().expected(&format!("`sinopia {VERSION}`, the format and its version"));
    }
    let version = tokens.peek();
    if tokens.number::<u32>("the format's version")? != VERSION {
        return version.fail(format!("this compiler reads only version {VERSION} of the format"));
    }
    let named =
        tokens.eat("target").then(|| tokens.marked('"', "a triple in quotes")).transpose()?;
    let triple = named.map_or(Ok(DEFAULT_TARGET.into()), Token::string)?;
    triple.parse().map(Module::new).or_else(|_| named.unwrap_or(version).fail("unknown target"))
}

/// The module so far, and its names.
pub(super) struct Scope {
    pub(super) module: Module,
    symbols: FxHashMap<String, Symbol>,
    files: FxHashMap<String, File>,
    tags: FxHashMap<String, AliasTag>,
    /// Where each symbol's name and instructions stand, for the verifier's errors.
    spans: SecondaryMap<Symbol, (Span, SecondaryMap<Value, Span>)>,
}

impl Scope {
    /// Makes the symbols ahead, since any may be used before it is declared.
    fn collect_symbols(&mut self, tokens: &Tokens) -> Parsed<()> {
        for (distance, name) in tokens.rest().skip(1) {
            if name.text.starts_with('@') && is_item(tokens.ahead(distance - 1)) {
                let symbol = self.module.declare_data(name.string()?, Linkage::External, None);
                self.spans[symbol].0 = name.span();
                if self.symbols.insert(name.string()?, symbol).is_some() {
                    return name.fail(format!("`{}` is declared twice", name.text));
                }
            }
        }
        Ok(())
    }

    pub(super) fn symbol(&self, name: Token) -> Parsed<Symbol> {
        match self.symbols.get(&name.string()?) {
            Some(&symbol) if self.module.symbols[symbol].kind != SymbolKind::Removed => Ok(symbol),
            _ => name.fail(format!("`{}` is not declared", name.text)),
        }
    }

    /// The function that a frame names. It may be gone, once it has been inlined everywhere.
    pub(super) fn source_function(&mut self, name: Token) -> Parsed<Symbol> {
        Ok(*self.symbols.entry(name.string()?).or_insert_with_key(|name| {
            self.module.symbols.push(SymbolData::new(name, Linkage::Internal, SymbolKind::Removed))
        }))
    }

    pub(super) fn file(&mut self, path: String) -> File {
        *self.files.entry(path).or_insert_with_key(|path| self.module.files.push(path.clone()))
    }

    pub(super) fn tag(&self, tokens: &mut Tokens) -> Parsed<AliasTag> {
        let name = tokens.marked('"', "a tag in quotes")?;
        self.tags.get(&name.string()?).copied().map_or_else(|| name.fail("unknown tag"), Ok)
    }

    fn item(&mut self, tokens: &mut Tokens) -> Parsed<()> {
        if tokens.eat("tag") {
            let token = tokens.marked('"', "a tag in quotes")?;
            let parent = tokens.eat(":").then(|| self.tag(tokens)).transpose()?;
            let tag = self.module.alias_tags.push(AliasTagData { name: token.string()?, parent });
            let known = self.tags.insert(token.string()?, tag);
            return known.map_or(Ok(()), |_| token.fail("this tag is declared twice"));
        }
        let is_extern = tokens.eat("extern");
        let stated =
            LINKAGES.iter().find(|(_, word)| tokens.eat(word)).map(|&(linkage, _)| linkage);
        let linkage =
            stated.unwrap_or(if is_extern { Linkage::External } else { Linkage::Internal });
        let traits = tokens.marks();
        let section = tokens
            .eat("section")
            .then(|| tokens.marked('"', "a section in quotes")?.string())
            .transpose()?;
        let code_align = tokens.align_or(Align::ONE)?;
        let keyword = tokens.next();
        if !is_item(keyword) {
            return keyword.expected("`fn`, `var`, `const`, `alias` or `tag`");
        }
        let symbol = self.symbol(tokens.marked('@', "a name that starts with `@`")?)?;
        let data = &mut self.module.symbols[symbol];
        (data.linkage, data.traits, data.section, data.code_align) =
            (linkage, traits, section, code_align);
        match keyword.text {
            "alias" => {
                tokens.expect("=")?;
                let target = self.symbol(tokens.marked('@', "a symbol")?)?;
                let offset = if tokens.peek().text.starts_with('+') {
                    tokens.number("an offset")?
                } else {
                    0
                };
                self.module.symbols[symbol].kind = SymbolKind::Alias { target, offset };
            }
            "fn" => self.function(tokens, symbol, is_extern)?,
            _ if is_extern => {}
            keyword => {
                let data = self.datum(tokens, keyword == "var")?;
                self.module.symbols[symbol].kind = SymbolKind::Data(Some(data));
            }
        }
        Ok(())
    }

    fn datum(&self, tokens: &mut Tokens, writable: bool) -> Parsed<Data> {
        tokens.expect(":")?;
        let (size, align) = (tokens.number("a size")?, tokens.align_or(Align::ONE)?);
        let bytes =
            if tokens.peek().text.starts_with('"') { tokens.next().bytes()? } else { vec![] };
        let mut relocations = Vec::new();
        while tokens.eat(",") {
            let offset = tokens.number("an offset")?;
            tokens.expect("=>")?;
            let symbol = self.symbol(tokens.marked('@', "a symbol")?)?;
            let has_addend = tokens.peek().text.starts_with(['+', '-']);
            let addend = if has_addend { tokens.number("an addend")? } else { 0 };
            relocations.push(Relocation { offset, symbol, addend });
        }
        Ok(Data { size, align, writable, bytes, relocations })
    }

    fn function(&mut self, tokens: &mut Tokens, symbol: Symbol, is_extern: bool) -> Parsed<()> {
        let mut names = Vec::new();
        let signature = signature(tokens, |tokens| {
            if !is_extern {
                names.push(tokens.marked('%', "a parameter")?);
                tokens.expect(":")?;
            }
            param(tokens)
        })?;
        let signature = self.module.intern_signature(signature);
        self.module.symbols[symbol].kind =
            SymbolKind::Function { signature, attrs: tokens.marks() };
        if !is_extern {
            let (func, spans) = body::parse(tokens, self, symbol, &names)?;
            self.module.define(func);
            self.spans[symbol].1 = spans;
        }
        Ok(())
    }
}

/// Reads a type, and how it is passed.
pub(super) fn param(tokens: &mut Tokens) -> Parsed<Param> {
    let ty = tokens.ty()?;
    let passing = if tokens.eat("signext") {
        Passing::SignExtended
    } else if tokens.eat("zeroext") {
        Passing::ZeroExtended
    } else if tokens.eat("sret") {
        Passing::StructReturn
    } else if tokens.eat("byval") {
        Passing::ByValue { size: tokens.number("a size")?, align: tokens.align_or(Align::ONE)? }
    } else {
        Passing::Plain
    };
    Ok(Param { ty, passing, noalias: tokens.eat("noalias") })
}

/// Reads `(…) -> …`, where `each` reads a parameter.
pub(super) fn signature<'a>(
    tokens: &mut Tokens<'a>,
    mut each: impl FnMut(&mut Tokens<'a>) -> Parsed<Param>,
) -> Parsed<Signature> {
    let mut signature = Signature::default();
    tokens.list(|tokens| {
        if signature.fixed_params.is_none() && tokens.eat("...") {
            signature.fixed_params = Some(signature.params.len() as u32);
        } else {
            signature.params.push(each(tokens)?);
        }
        Ok(())
    })?;
    let mut more = tokens.eat("->");
    while more {
        if signature.results.len() == u8::MAX.into() {
            return tokens.peek().fail("too many results");
        }
        signature.results.push(param(tokens)?);
        more = tokens.eat(",");
    }
    Ok(signature)
}
