//! Joins modules into one, as a linker would join their objects, so that the passes see them all.

use std::collections::{HashMap, HashSet};

use sinopia_abi::Abi;
use sinopia_ir::{
    AliasTag, AliasTagData, Function, Linkage, Module, Relabelling, Symbol, SymbolData, SymbolKind,
    SymbolTraits,
};

use crate::Error;

/// What the C library, or code that the back end adds, may look for in a program. So may it any name
/// that starts with an underscore.
pub(crate) const WANTED_BY_THE_SYSTEM: &str = "main malloc calloc realloc reallocarray free aligned_alloc \
    memalign posix_memalign pvalloc valloc malloc_usable_size memcpy memmove memset abort environ \
    optarg opterr optind optopt stdin stdout stderr daylight timezone tzname signgam \
    program_invocation_name program_invocation_short_name error_one_per_line error_message_count \
    error_print_progname obstack_alloc_failed_handler obstack_exit_failure argp_err_exit_status \
    argp_program_bug_address argp_program_version argp_program_version_hook re_syntax_options";

/// How firmly a module holds a name. The firmest claim wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    WeakReference,
    Reference,
    Weak,
    Common,
    Strong,
}

fn claim(linkage: Linkage, is_defined: bool) -> Claim {
    match (linkage, is_defined) {
        (Linkage::Weak, false) => Claim::WeakReference,
        (_, false) => Claim::Reference,
        (Linkage::Weak, true) => Claim::Weak,
        (Linkage::Common, true) => Claim::Common,
        (_, true) => Claim::Strong,
    }
}

/// Modules that are being joined.
#[derive(Debug)]
pub struct Program {
    module: Module,
    names: HashMap<String, Symbol>,
    tags: HashMap<String, AliasTag>,
}

impl Program {
    /// A program of `module` alone.
    pub fn new(module: Module) -> Self {
        let (names, tags) = Default::default();
        Self { module, names, tags }
    }

    /// Adds `other`. It is an error if it is for another target, or repeats a strong definition.
    pub fn add(&mut self, mut other: Module) -> Result<(), Error> {
        let module = &mut self.module;
        if Abi::of(&other.triple).ok() != Abi::of(&module.triple).ok() {
            let (this, first) = (&other.triple, &module.triple);
            return Err(Error::Input(format!(
                "it is for {this}, and an earlier input is for {first}"
            )));
        }
        if self.names.is_empty() {
            self.names.extend(module.live_symbols().map(|(id, data)| (data.name.clone(), id)));
            self.tags.extend(module.alias_tags.iter().map(|(id, data)| (data.name.clone(), id)));
        }
        let mut labels = Relabelling {
            signatures: other
                .signatures()
                .map(|each| module.intern_signature(each.clone()))
                .collect(),
            files: other.files.values().map(|path| module.files.push(path.clone())).collect(),
            ..Relabelling::default()
        };
        self.merge_tags(&other, &mut labels);
        labels.symbols = other.symbols.values().map(|data| self.place(data)).collect();
        self.module.debug.absorb(std::mem::take(&mut other.debug), &mut labels);
        let mut displaced = Vec::new();
        for symbol in other.symbols.keys() {
            let (mut data, is_defined) = (other.symbols[symbol].clone(), other.defines(symbol));
            let mut body = other.bodies[symbol].take();
            body.iter_mut().for_each(|body| body.relabel(&labels));
            relabel(&mut data.kind, &labels);
            displaced.extend(self.resolve(labels.symbols[symbol], data, body, is_defined)?);
        }
        self.keep_for_aliases(displaced, &other, &labels);
        Ok(())
    }

    /// Tags of one name are one. Those of an unrelated language say nothing about ours, and go.
    fn merge_tags(&mut self, other: &Module, labels: &mut Relabelling) {
        let is_related = self.tags.is_empty()
            || other.alias_tags.values().any(|tag| self.tags.contains_key(&tag.name));
        for AliasTagData { name, parent } in other.alias_tags.values() {
            // `None` inside means that the parent was dropped.
            let parent = parent.map(|parent| labels.tags[parent]);
            let tags = &mut self.module.alias_tags;
            let tag = (is_related && parent != Some(None)).then(|| {
                let new =
                    || tags.push(AliasTagData { name: name.clone(), parent: parent.flatten() });
                *self.tags.entry(name.clone()).or_insert_with(new)
            });
            labels.tags.push(tag.filter(|&tag| tags[tag].parent == parent.flatten()));
        }
    }

    /// The symbol that stands for `data`. If it is new, it is as yet [`SymbolKind::Removed`].
    fn place(&mut self, data: &SymbolData) -> Symbol {
        let is_shared = data.linkage != Linkage::Internal && data.kind != SymbolKind::Removed;
        let holder = self.names.get(&data.name).copied().filter(|_| is_shared);
        match holder {
            Some(holder) if self.module.symbols[holder].linkage != Linkage::Internal => {
                return holder;
            }
            Some(internal) => {
                self.rename(internal);
                self.names.remove(&data.name);
            }
            None => {}
        }
        self.declare(&data.name)
    }

    /// A new symbol, called `name` if that is free.
    fn declare(&mut self, name: &str) -> Symbol {
        let symbol =
            self.module.symbols.push(SymbolData::new(name, Linkage::Internal, SymbolKind::Removed));
        if *self.names.entry(name.into()).or_insert(symbol) != symbol {
            self.rename(symbol);
        }
        symbol
    }

    fn rename(&mut self, symbol: Symbol) {
        let name = &mut self.module.symbols[symbol].name;
        while self.names.contains_key(name) {
            *name += &format!(".{}", symbol.as_u32());
        }
        self.names.insert(name.clone(), symbol);
    }

    /// Settles whether `data` replaces what `symbol` has been. Returns a definition that lost.
    fn resolve(
        &mut self,
        symbol: Symbol,
        mut data: SymbolData,
        mut body: Option<Box<Function>>,
        is_defined: bool,
    ) -> Result<Option<Loser>, Error> {
        let was_defined = self.module.defines(symbol);
        let held = &mut self.module.symbols[symbol];
        data.name.clone_from(&held.name);
        let is_new = held.kind == SymbolKind::Removed;
        let (old, new) = (claim(held.linkage, was_defined), claim(data.linkage, is_defined));
        let is_thread_local = |data: &SymbolData| data.traits.contains(SymbolTraits::THREADLOCAL);
        let conflict = match (&old, &new, &mut held.kind, &data.kind) {
            _ if is_new => None,
            (Claim::Strong, Claim::Strong, ..) => Some("is already defined by an earlier input"),
            (
                Claim::Common,
                Claim::Common,
                SymbolKind::Data(Some(a)),
                SymbolKind::Data(Some(b)),
            ) => {
                (a.size, a.align) = (a.size.max(b.size), a.align.max(b.align));
                None
            }
            _ => (is_thread_local(held) != is_thread_local(&data))
                .then_some("is thread-local in only some inputs"),
        };
        if let Some(conflict) = conflict {
            return Err(Error::Input(format!("`{}` {conflict}", data.name)));
        }
        let is_displaced = is_new || new > old;
        if is_displaced {
            std::mem::swap(held, &mut data);
            std::mem::swap(&mut self.module.bodies[symbol], &mut body);
        }
        held.traits |= data.traits;
        if held.traits.contains(SymbolTraits::HIDDEN) {
            held.traits -= SymbolTraits::PROTECTED;
        }
        let lost = if is_displaced { was_defined } else { is_defined };
        Ok(lost.then_some(Loser { symbol, data, body, is_earlier: is_displaced }))
    }

    /// An alias names a definition, not a name, so one that lost lives on for its module's aliases.
    fn keep_for_aliases(&mut self, losers: Vec<Loser>, other: &Module, labels: &Relabelling) {
        if losers.is_empty() {
            return;
        }
        let is_alias = |data: &SymbolData| matches!(data.kind, SymbolKind::Alias { .. });
        let added: HashSet<_> = other
            .symbols
            .iter()
            .filter(|(_, data)| is_alias(data))
            .map(|(id, _)| labels.symbols[id])
            .collect();
        let mut aliases = HashMap::<_, Vec<_>>::new();
        for (alias, data) in self.module.symbols.iter() {
            if let SymbolKind::Alias { target, .. } = data.kind {
                aliases.entry((target, !added.contains(&alias))).or_default().push(alias);
            }
        }
        for Loser { symbol, data, mut body, is_earlier } in losers {
            let Some(own) = aliases.get(&(symbol, is_earlier)) else { continue };
            let kept = self.declare(&data.name);
            let (name, traits) =
                (self.module.symbols[kept].name.clone(), data.traits & SymbolTraits::THREADLOCAL);
            self.module.symbols[kept] =
                SymbolData { name, linkage: Linkage::Internal, traits, ..data };
            body.iter_mut().for_each(|body| body.symbol = kept);
            self.module.bodies[kept] = body;
            for &alias in own {
                if let SymbolKind::Alias { target, .. } = &mut self.module.symbols[alias].kind {
                    *target = kept;
                }
            }
        }
    }

    /// Says that this becomes an executable. If it `is_whole`, only the system's own libraries are
    /// linked with it, so most of its symbols can be internal.
    pub fn make_executable(&mut self, is_whole: bool) {
        let wanted: HashSet<_> = WANTED_BY_THE_SYSTEM.split(' ').collect();
        for symbol in self.module.symbols.keys() {
            if !self.module.defines(symbol) {
                continue;
            }
            let data = &mut self.module.symbols[symbol];
            let may_be_needed = data.name.starts_with('_')
                || wanted.contains(&*data.name)
                || data.section.is_some()
                || data.traits.contains(SymbolTraits::RETAINED);
            if is_whole && !may_be_needed {
                data.linkage = Linkage::Internal;
                data.traits &= SymbolTraits::THREADLOCAL;
            } else if data.linkage != Linkage::Internal {
                data.traits |= SymbolTraits::NEARBY;
            }
        }
    }

    /// The one module.
    pub fn into_module(self) -> Module {
        self.module
    }
}

/// A definition of `symbol` that gave way to another.
struct Loser {
    symbol: Symbol,
    data: SymbolData,
    body: Option<Box<Function>>,
    /// Whether it was in the program before the module that is being added.
    is_earlier: bool,
}

fn relabel(kind: &mut SymbolKind, labels: &Relabelling) {
    match kind {
        SymbolKind::Function { signature, .. } => *signature = labels.signatures[*signature],
        SymbolKind::Alias { target, .. } => *target = labels.symbols[*target],
        SymbolKind::Data(Some(data)) => {
            data.relocations.iter_mut().for_each(|each| each.symbol = labels.symbols[each.symbol]);
        }
        SymbolKind::Data(None) | SymbolKind::Removed => {}
    }
}
