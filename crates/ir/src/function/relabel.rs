//! Moving a function to another module.

use cranelift_entity::PrimaryMap;

use super::Function;
use crate::debug::shift;
use crate::{Access, AliasTag, File, Opcode, Sig, Symbol};

/// What each of one module's entities is in another.
#[derive(Debug, Default)]
pub struct Relabelling {
    /// The symbols. No two become the same.
    pub symbols: PrimaryMap<Symbol, Symbol>,
    /// The signatures.
    pub signatures: PrimaryMap<Sig, Sig>,
    /// The alias tags, any of which may be dropped.
    pub tags: PrimaryMap<AliasTag, Option<AliasTag>>,
    /// The source files.
    pub files: PrimaryMap<File, File>,
    /// What the first source function becomes. The rest follow it.
    pub first_source: usize,
    /// What the first variable becomes. The rest follow it.
    pub first_variable: usize,
}

impl Function {
    /// Makes this a function of the module that `labels` leads to.
    pub fn relabel(&mut self, labels: &Relabelling) {
        self.symbol = labels.symbols[self.symbol];
        self.signature = labels.signatures[self.signature];
        for frame in self.frames.values_mut() {
            (frame.file, frame.function) =
                (labels.files[frame.file], labels.symbols[frame.function]);
            frame.source.iter_mut().for_each(|source| shift(source, labels.first_source));
        }
        self.bindings.iter_mut().for_each(|each| shift(&mut each.variable, labels.first_variable));
        for node in self.nodes.values_mut() {
            node.extra = match node.opcode {
                Opcode::Symbol => labels.symbols[Symbol::from_u32(node.extra)].as_u32(),
                Opcode::Call => labels.signatures[Sig::from_u32(node.extra)].as_u32(),
                opcode if opcode.has_access() => {
                    let access = Access::unpack(node.extra);
                    Access { tag: access.tag.and_then(|tag| labels.tags[tag]), ..access }.pack()
                }
                _ => node.extra,
            };
        }
        self.rehash_constants();
    }
}
