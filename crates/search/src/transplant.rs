//! Moves one function between modules, whose symbols are matched by name.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use cranelift_entity::EntityRef;
use sinopia_ir::{
    AliasTagData, Attrs, File, Function, Linkage, Module, Relabelling, Symbol, SymbolKind,
    SymbolTraits,
};
use sinopia_opt::Usage;

/// A module that declares `func` and all that it mentions, and `func` as a function of that. Of the
/// definitions, only constant data come along.
pub fn extract(module: &Module, func: &Function) -> (Module, Function) {
    let mut alone = Module::new(module.triple.clone());
    let accesses = func.all_insts().filter(|&inst| func.opcode(inst).has_access());
    let with_ancestors =
        |inst| successors(func.access(inst).tag, |&tag| module.alias_tags[tag].parent);
    let mut copies = BTreeMap::new();
    for tag in BTreeSet::from_iter(accesses.flat_map(with_ancestors)) {
        let AliasTagData { name, parent } = module.alias_tags[tag].clone();
        let parent = parent.map(|parent| copies[&parent]);
        copies.insert(tag, alone.alias_tags.push(AliasTagData { name, parent }));
    }
    let func = transplant(func.clone(), module, &mut alone, &module.symbols[func.symbol].name);
    for symbol in alone.symbols.values_mut().filter(|symbol| symbol.linkage != Linkage::Weak) {
        symbol.linkage = Linkage::External;
        symbol.traits -= SymbolTraits::UNESCAPED;
    }
    (alone, func)
}

/// `func` of `source`, as a body for the function `name` of `target`. What `target` lacks is added.
pub(crate) fn transplant(
    mut func: Function,
    source: &Module,
    target: &mut Module,
    name: &str,
) -> Function {
    let find_tag = |name: &String| target.alias_tags.iter().find(|(_, tag)| tag.name == *name);
    let mut labels = Relabelling {
        tags: source.alias_tags.values().map(|tag| Some(find_tag(&tag.name)?.0)).collect(),
        ..Relabelling::default()
    };
    labels.signatures =
        source.signatures().map(|each| target.intern_signature(each.clone())).collect();
    labels.files = source.files.values().map(|path| file(target, path)).collect();

    let mut pending = vec![func.symbol];
    pending.extend(Usage::of(&func).symbols());
    let (mut placed, mut added) = (vec![None; source.symbols.len()], Vec::new());
    while let Some(symbol) = pending.pop() {
        if placed[symbol.index()].is_none() {
            let mut data = source.symbols[symbol].clone();
            if symbol == func.symbol {
                data.name = name.into();
            }
            placed[symbol.index()] = target.find_symbol(&data.name).or_else(|| {
                data.kind = declaration(source, symbol, &labels);
                pending.extend(data.kind.mentions());
                added.push(target.symbols.push(data));
                added.last().copied()
            });
        }
    }
    // The others are named only by source positions, which then fall to the function itself.
    let own = placed[func.symbol.index()];
    labels.symbols = placed.iter().filter_map(|placed| placed.or(own)).collect();
    for symbol in added {
        if let SymbolKind::Data(Some(data)) = &mut target.symbols[symbol].kind {
            data.relocations.iter_mut().for_each(|each| each.symbol = labels.symbols[each.symbol]);
        }
    }
    func.relabel(&labels);
    // LLVM may have added promises to it.
    func.signature = target.signature_of(func.symbol).unwrap_or(func.signature);
    func
}

fn file(module: &mut Module, path: &String) -> File {
    let known = module.files.iter().find(|(_, known)| *known == path).map(|(file, _)| file);
    known.unwrap_or_else(|| module.files.push(path.clone()))
}

fn declaration(source: &Module, symbol: Symbol, labels: &Relabelling) -> SymbolKind {
    match source.symbols[symbol].kind {
        SymbolKind::Function { signature, mut attrs } => {
            // Without its body, it could be taken for the C library's function of that name.
            attrs.set(Attrs::NOBUILTIN, attrs.contains(Attrs::NOBUILTIN) || source.defines(symbol));
            SymbolKind::Function { signature: labels.signatures[signature], attrs }
        }
        _ => SymbolKind::Data(source.constant_data(symbol).cloned()),
    }
}
