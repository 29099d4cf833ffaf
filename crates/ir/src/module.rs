//! A module: what becomes one object file.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use target_lexicon::Triple;

use crate::debug::DebugInfo;
use crate::{AliasTag, Align, Attrs, File, Function, Sig, Signature, Symbol};

/// The start of the name of a function that asks whether its argument is a constant. Its body says
/// no, but a call of it may be replaced by yes where that is so.
pub const CONSTANT_QUERY: &str = "sinopia.is_constant";

/// Who can see a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Linkage {
    /// This module alone, which must define it.
    Internal,
    /// The linker. If this module defines it, that definition is the one that runs.
    External,
    /// The linker, which prefers any other definition. If there is none at all, its address is null.
    Weak,
    /// The linker, which merges it with others of its name. It is writable data that starts zeroed.
    Common,
}

bitflags::bitflags! {
    /// What else the linker and the loader are told of a symbol.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct SymbolTraits: u8 {
        /// It is not visible outside the executable or the shared library that it ends up in.
        const HIDDEN = 1;
        /// It is visible outside, but uses from inside are never interposed.
        const PROTECTED = 1 << 1;
        /// It is certain to end up in the same executable or shared library as this module.
        const NEARBY = 1 << 2;
        /// Each thread has its own copy of the datum, and its address is that of this thread's.
        const THREADLOCAL = 1 << 3;
        /// It stays, and stays as it is, even if nothing seems to use it.
        const RETAINED = 1 << 4;
        /// A pointer into the datum never leaves the function that takes its address.
        const UNESCAPED = 1 << 5;
    }
}

/// A name that stands for an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SymbolData {
    /// Unique in the module.
    pub name: String,
    /// Who can see it.
    pub linkage: Linkage,
    /// What is at the address.
    pub kind: SymbolKind,
    /// What else the linker is told.
    pub traits: SymbolTraits,
    /// The section that its definition must be in. Data in `.init_array` and `.fini_array`, with
    /// any `.PRIORITY` after, list the functions that run before and after `main`.
    pub section: Option<String>,
    /// For a function, the alignment that its code must have.
    pub code_align: Align,
}

impl SymbolData {
    /// A symbol with no traits, in the usual section.
    pub fn new(name: impl Into<String>, linkage: Linkage, kind: SymbolKind) -> Self {
        Self {
            name: name.into(),
            linkage,
            kind,
            traits: SymbolTraits::empty(),
            section: None,
            code_align: Align::ONE,
        }
    }
}

/// What a symbol names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    /// A function, defined here if [`Module::bodies`] has its body.
    Function {
        /// Its signature. A call may state another, and must then mean the same to the ABI.
        signature: Sig,
        /// What is promised and wished of it.
        attrs: Attrs,
    },
    /// A datum, with its contents if it is defined here.
    Data(Option<Data>),
    /// Another name for a place in a function or a datum that is defined here.
    Alias {
        /// That function or datum.
        target: Symbol,
        /// How far into it the place is.
        offset: u64,
    },
    /// Nothing: it was unused and is gone. Only source positions still refer to it.
    Removed,
}

impl SymbolKind {
    /// The symbols that a datum holds the addresses of, or that an alias names.
    pub fn mentions(&self) -> impl Iterator<Item = Symbol> {
        let (relocations, target) = match self {
            Self::Data(Some(data)) => (&data.relocations[..], None),
            Self::Alias { target, .. } => (&[][..], Some(*target)),
            _ => (&[][..], None),
        };
        relocations.iter().map(|relocation| relocation.symbol).chain(target)
    }
}

/// The first contents of a datum.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Data {
    /// The size in bytes.
    pub size: u64,
    /// The alignment.
    pub align: Align,
    /// Whether it may be written. Otherwise loads from it are folded.
    pub writable: bool,
    /// Its first bytes; the rest are zero.
    pub bytes: Vec<u8>,
    /// The addresses in it, in order of offset and without overlap.
    pub relocations: Vec<Relocation>,
}

impl Data {
    /// The bytes of all the data that an object must hold, which are those that are not [blank](Self::is_blank).
    pub const STORED_LIMIT: u64 = 300 << 20;

    /// Whether it is writable and starts as zeros, so that it takes no room in a file.
    pub fn is_blank(&self) -> bool {
        self.writable && self.is_all_zeros()
    }

    /// Whether it starts as zeros.
    pub fn is_all_zeros(&self) -> bool {
        self.relocations.is_empty() && self.bytes.iter().all(|&byte| byte == 0)
    }
}

/// Eight bytes of a datum that hold an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where they start.
    pub offset: u64,
    /// The symbol that the address is in.
    pub symbol: Symbol,
    /// How far into that symbol it is.
    pub addend: i64,
}

/// A node in a forest of types. A read sees a write only if one tag is an ancestor of the other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AliasTagData {
    /// Unique in the module.
    pub name: String,
    /// An earlier tag that covers this one.
    pub parent: Option<AliasTag>,
}

/// Functions and data for one target.
#[derive(Clone, Debug)]
pub struct Module {
    /// The target, whose C ABI the signatures are lowered for.
    pub triple: Triple,
    /// Every function and datum that is defined or mentioned.
    pub symbols: PrimaryMap<Symbol, SymbolData>,
    /// The body of each defined function.
    pub bodies: SecondaryMap<Symbol, Option<Box<Function>>>,
    /// The paths of the source files.
    pub files: PrimaryMap<File, String>,
    /// The types that accesses are tagged with.
    pub alias_tags: PrimaryMap<AliasTag, AliasTagData>,
    /// What a debugger is told of the source.
    pub debug: DebugInfo,
    signatures: PrimaryMap<Sig, Signature>,
    known_signatures: FxHashMap<Signature, Sig>,
}

impl Module {
    /// A module with nothing in it.
    pub fn new(triple: Triple) -> Self {
        Self {
            triple,
            symbols: PrimaryMap::new(),
            bodies: SecondaryMap::new(),
            files: PrimaryMap::new(),
            alias_tags: PrimaryMap::new(),
            debug: DebugInfo::default(),
            signatures: PrimaryMap::new(),
            known_signatures: FxHashMap::default(),
        }
    }

    /// The index of `signature`, which is added if it is new.
    pub fn intern_signature(&mut self, signature: Signature) -> Sig {
        *self
            .known_signatures
            .entry(signature)
            .or_insert_with_key(|new| self.signatures.push(new.clone()))
    }

    /// The signature with this index.
    pub fn signature(&self, sig: Sig) -> &Signature {
        &self.signatures[sig]
    }

    /// Every signature, in order of index.
    pub fn signatures(&self) -> impl Iterator<Item = &Signature> {
        self.signatures.values()
    }

    /// Adds a function, as yet without a body.
    pub fn declare_function(
        &mut self,
        name: impl Into<String>,
        linkage: Linkage,
        signature: Signature,
        attrs: Attrs,
    ) -> Symbol {
        let kind = SymbolKind::Function { signature: self.intern_signature(signature), attrs };
        self.symbols.push(SymbolData::new(name, linkage, kind))
    }

    /// Adds a datum; without contents, it is defined elsewhere.
    pub fn declare_data(
        &mut self,
        name: impl Into<String>,
        linkage: Linkage,
        data: Option<Data>,
    ) -> Symbol {
        self.symbols.push(SymbolData::new(name, linkage, SymbolKind::Data(data)))
    }

    /// A body for the function `symbol`: an empty entry block that has its parameters.
    ///
    /// # Panics
    /// If `symbol` is not a function.
    pub fn start_body(&self, symbol: Symbol) -> Function {
        let sig = self.signature_of(symbol).expect("only a function has a body");
        Function::new(symbol, sig, self.signature(sig).params.iter().map(|param| param.ty))
    }

    /// Makes `body` the definition of its symbol.
    pub fn define(&mut self, body: Function) {
        let symbol = body.symbol;
        self.bodies[symbol] = Some(Box::new(body));
    }

    /// The defined functions, in order of symbol.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.bodies.values().filter_map(Option::as_deref)
    }

    /// The symbols that have not been removed.
    pub fn live_symbols(&self) -> impl Iterator<Item = (Symbol, &SymbolData)> {
        self.symbols.iter().filter(|(_, data)| !matches!(data.kind, SymbolKind::Removed))
    }

    /// The symbol called `name`, found by a linear search.
    pub fn find_symbol(&self, name: &str) -> Option<Symbol> {
        self.live_symbols().find(|(_, data)| data.name == name).map(|(symbol, _)| symbol)
    }

    /// The signature of `symbol`, if it is a function.
    pub fn signature_of(&self, symbol: Symbol) -> Option<Sig> {
        match self.symbols[symbol].kind {
            SymbolKind::Function { signature, .. } => Some(signature),
            _ => None,
        }
    }

    /// The attributes of `symbol`; none unless it is a function.
    pub fn attrs_of(&self, symbol: Symbol) -> Attrs {
        match self.symbols[symbol].kind {
            SymbolKind::Function { attrs, .. } => attrs,
            _ => Attrs::empty(),
        }
    }

    /// The contents of `symbol`, if it is a datum that is defined here.
    pub fn data_of(&self, symbol: Symbol) -> Option<&Data> {
        match &self.symbols[symbol].kind {
            SymbolKind::Data(data) => data.as_ref(),
            _ => None,
        }
    }

    /// Whether this module defines `symbol`.
    pub fn defines(&self, symbol: Symbol) -> bool {
        self.bodies[symbol].is_some()
            || self.data_of(symbol).is_some()
            || matches!(self.symbols[symbol].kind, SymbolKind::Alias { .. })
    }

    /// Whether a definition of `symbol` in this module would be the one that the program uses.
    pub fn is_strong(&self, symbol: Symbol) -> bool {
        matches!(self.symbols[symbol].linkage, Linkage::Internal | Linkage::External)
    }

    /// The contents of `symbol`, if it is a datum that is certain always to hold them.
    pub fn constant_data(&self, symbol: Symbol) -> Option<&Data> {
        self.data_of(symbol).filter(|data| !data.writable && self.is_strong(symbol))
    }

    /// Whether `symbol` is a [`CONSTANT_QUERY`], whose argument matters though its body ignores it.
    pub fn is_constant_query(&self, symbol: Symbol) -> bool {
        self.symbols[symbol].name.starts_with(CONSTANT_QUERY)
    }

    /// Drops a symbol that nothing refers to.
    pub fn remove_symbol(&mut self, symbol: Symbol) {
        self.symbols[symbol].kind = SymbolKind::Removed;
        self.bodies[symbol] = None;
    }
}
