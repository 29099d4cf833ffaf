//! The module that is being built: its functions and its data.

use std::collections::HashMap;
use std::panic::Location;

use cranelift_entity::EntityRef;
use sinopia_abi::Abi;
use sinopia_ir::debug::{Declaration, Storage, VariableData};
use sinopia_ir::{
    self as ir, Attrs, Data, File, Linkage, Module, Relocation, SymbolKind, verify_symbols,
};
use target_lexicon::{HOST, Triple};

use crate::types::About;
use crate::{Checked, Misuse, Owner, Signature, Ty, require};

/// A function or a datum of a [`ModuleBuilder`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Symbol {
    index: u32,
    owner: Owner,
}

/// Collects the types, functions and data that become one object.
///
/// ```
/// use sinopia_build::{ModuleBuilder, Ty};
///
/// // const struct Entry { int id; char *name; } entry = { 7, "seven" };
/// let mut module = ModuleBuilder::host()?;
/// let ty = module.structure("Entry", &[("id", Ty::I32), ("name", Ty::PTR)]);
/// let (entry, name) = (module.global("entry", ty), module.string("seven"));
/// let offset = module.offset_of(ty, 1);
/// module.write(entry, 0, &7i32.to_le_bytes());
/// module.write_address(entry, offset, name, 0);
/// module.make_constant(entry);
/// assert!(module.finish()?.to_string().contains("pub const @entry: 16"));
/// # Ok::<(), sinopia_build::Misuse>(())
/// ```
#[derive(Debug)]
pub struct ModuleBuilder {
    pub(crate) owner: Owner,
    pub(crate) module: Module,
    pub(crate) abi: Abi,
    pub(crate) types: Vec<About>,
    /// Each pointer, and each array with its length.
    pub(crate) derived_types: HashMap<(Ty, Option<u64>), Ty>,
    pub(crate) signatures: HashMap<ir::Symbol, Signature>,
    /// A function whose builder has not finished.
    pub(crate) unfinished: Option<ir::Symbol>,
    pub(crate) misuse: Option<Misuse>,
    names: HashMap<String, Symbol>,
    file: Option<File>,
}

impl Misuse {
    #[track_caller]
    pub(crate) fn new(instruction: &'static str, context: String, message: String) -> Self {
        Self { instruction, message, caller: Location::caller(), context }
    }
}

impl ModuleBuilder {
    /// An empty module for this machine.
    #[track_caller]
    pub fn host() -> Result<Self, Misuse> {
        Self::new(&HOST)
    }

    /// An empty module for `target`, if that is supported.
    #[track_caller]
    pub fn new(target: &Triple) -> Result<Self, Misuse> {
        let abi = match Abi::of(target) {
            Ok(abi) => abi,
            Err(error) => return Err(Misuse::new("new", String::new(), error.to_string())),
        };
        let (owner, module) = (Owner::new(), Module::new(target.clone()));
        let (types, derived_types, signatures, unfinished, misuse, names, file) =
            Default::default();
        let mut this = Self {
            owner,
            module,
            abi,
            types,
            derived_types,
            signatures,
            unfinished,
            misuse,
            names,
            file,
        };
        this.add_built_in_types();
        Ok(this)
    }

    /// Does `work`, unless something has gone wrong, and keeps what is wrong with it.
    #[track_caller]
    pub(crate) fn attempt<T: Default>(
        &mut self,
        method: &'static str,
        work: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> T {
        if self.misuse.is_none() {
            match work(self) {
                Ok(done) => return done,
                Err(message) => self.misuse = Some(Misuse::new(method, String::new(), message)),
            }
        }
        T::default()
    }

    /// Names the file that the functions and data from here on come from.
    pub fn set_file(&mut self, path: &str) {
        self.file = Some(self.module.files.push(path.into()));
    }

    pub(crate) fn declaration(&mut self, name: &str, ty: Ty) -> Declaration {
        let file = *self.file.get_or_insert_with(|| self.module.files.push("<unknown>".into()));
        Declaration { name: name.into(), ty: ty.described(), file, line: 0, column: 0 }
    }

    pub(crate) fn symbol(&self, symbol: Symbol) -> Checked<ir::Symbol> {
        self.owner.check(symbol.owner, "symbol").map(|()| ir::Symbol::new(symbol.index as usize))
    }

    /// The function or the datum called `name`.
    pub fn find(&self, name: &str) -> Option<Symbol> {
        self.names.get(name).copied()
    }

    fn declare(
        &mut self,
        name: &str,
        add: impl FnOnce(&mut Module) -> ir::Symbol,
    ) -> Checked<Symbol> {
        require(self.find(name).is_none(), || format!("`{name}` is declared twice"))?;
        let symbol = Symbol { index: add(&mut self.module).as_u32(), owner: self.owner };
        Ok(*self.names.entry(name.into()).or_insert(symbol))
    }

    /// Declares a function. Unless [`define`](Self::define) gives it a body, it is someone else's.
    #[track_caller]
    pub fn function(&mut self, name: &str, signature: Signature) -> Symbol {
        self.attempt("function", |this| {
            let lowered = this.lower(&signature, &[])?.signature;
            let symbol = this.declare(name, |module| {
                module.declare_function(name, Linkage::External, lowered, Attrs::empty())
            })?;
            this.signatures.insert(this.symbol(symbol)?, signature);
            Ok(symbol)
        })
    }

    /// Defines a variable, which starts as zeros until [`write`](Self::write) says otherwise.
    #[track_caller]
    pub fn global(&mut self, name: &str, ty: Ty) -> Symbol {
        self.attempt("global", |this| {
            let layout = &this.about(ty)?.layout;
            let data = Data {
                size: layout.size(),
                align: layout.align(),
                writable: true,
                ..Data::default()
            };
            let symbol = this
                .declare(name, |module| module.declare_data(name, Linkage::External, Some(data)))?;
            let (declaration, storage) =
                (this.declaration(name, ty), Storage::Static(this.symbol(symbol)?));
            let debug = &mut this.module.debug;
            debug.globals.push(debug.variables.push(VariableData {
                declaration,
                storage,
                scope: None,
            }));
            Ok(symbol)
        })
    }

    /// Declares a variable that is defined elsewhere.
    #[track_caller]
    pub fn import_global(&mut self, name: &str) -> Symbol {
        self.attempt("import_global", |this| {
            this.declare(name, |module| module.declare_data(name, Linkage::External, None))
        })
    }

    /// A private constant that holds `text` and a zero byte.
    pub fn string(&mut self, text: impl AsRef<[u8]>) -> Symbol {
        let bytes = text.as_ref().to_vec();
        let data = Data { size: bytes.len() as u64 + 1, bytes, ..Data::default() };
        let name = format!("string.{}", self.module.symbols.len());
        Symbol {
            index: self.module.declare_data(name, Linkage::Internal, Some(data)).as_u32(),
            owner: self.owner,
        }
    }

    /// The contents of `global`, which must have `length` bytes at `offset`.
    fn contents(&mut self, global: Symbol, offset: u64, length: usize) -> Checked<&mut Data> {
        let symbol = self.symbol(global)?;
        let ir::SymbolData { name, kind, .. } = &mut self.module.symbols[symbol];
        let SymbolKind::Data(Some(data)) = kind else {
            return Err(format!("`{name}` is not a datum of this module"));
        };
        let fits = offset.saturating_add(length as u64) <= data.size.min(Data::STORED_LIMIT);
        require(fits, || format!("`{name}` has no {length} bytes to set at offset {offset}"))?;
        Ok(data)
    }

    /// Makes `global` start with `bytes` at `offset`.
    #[track_caller]
    pub fn write(&mut self, global: Symbol, offset: u64, bytes: &[u8]) {
        self.attempt("write", |this| {
            let (data, end) =
                (this.contents(global, offset, bytes.len())?, offset as usize + bytes.len());
            data.bytes.resize(data.bytes.len().max(end), 0);
            data.bytes[offset as usize..end].copy_from_slice(bytes);
            Ok(())
        });
    }

    /// Makes `global` start with the address of `target`, plus `addend`, at `offset`.
    #[track_caller]
    pub fn write_address(&mut self, global: Symbol, offset: u64, target: Symbol, addend: i64) {
        self.attempt("write_address", |this| {
            let symbol = this.symbol(target)?;
            this.contents(global, offset, 8)?.relocations.push(Relocation {
                offset,
                symbol,
                addend,
            });
            Ok(())
        });
    }

    /// Promises that `global` is never written, so that loads from it can be folded.
    #[track_caller]
    pub fn make_constant(&mut self, global: Symbol) {
        self.attempt("make_constant", |this| {
            this.contents(global, 0, 0).map(|data| data.writable = false)
        });
    }

    /// Hides a definition from other modules, so that it can go once it is inlined or unused.
    #[track_caller]
    pub fn make_private(&mut self, symbol: Symbol) {
        self.attempt("make_private", |this| {
            this.symbol(symbol)
                .map(|symbol| this.module.symbols[symbol].linkage = Linkage::Internal)
        });
    }

    /// Adds promises or wishes to `function`, such as [`Attrs::NOINLINE`] or [`Attrs::COLD`].
    #[track_caller]
    pub fn add_attributes(&mut self, function: Symbol, more: Attrs) {
        self.attempt("add_attributes", |this| {
            let (symbol, _) = this.callee(function)?;
            if let SymbolKind::Function { attrs, .. } = &mut this.module.symbols[symbol].kind {
                *attrs |= more;
            }
            Ok(())
        });
    }

    pub(crate) fn callee(&self, function: Symbol) -> Checked<(ir::Symbol, Signature)> {
        let symbol = self.symbol(function)?;
        let missing = || format!("`{}` is not a function", self.module.symbols[symbol].name);
        Ok((symbol, self.signatures.get(&symbol).ok_or_else(missing)?.clone()))
    }

    pub(crate) fn check_finished(&self) -> Checked<()> {
        let complain =
            |symbol| Err(format!("`{}` was not finished", self.module.symbols[symbol].name));
        self.unfinished.map_or(Ok(()), complain)
    }

    /// The module, which is valid, or the first misuse.
    #[track_caller]
    pub fn finish(mut self) -> Result<Module, Misuse> {
        for data in self.module.symbols.values_mut() {
            if let SymbolKind::Data(Some(data)) = &mut data.kind {
                data.relocations.sort_by_key(|relocation| relocation.offset);
            }
        }
        self.attempt("finish", |this| {
            this.check_finished()?;
            verify_symbols(&this.module).map_err(|fault| fault.to_string())
        });
        self.misuse.map_or(Ok(self.module), Err)
    }
}
