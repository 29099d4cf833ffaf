//! Reads what `-g` makes clang say of types, functions and variables.
//!
//! Like all metadata it may be dropped, so a node that is not understood is left out.

use rustc_hash::FxHashMap;
use sinopia_ir::debug::{
    DebugInfo, Declaration, Encoding, FunctionData, Length, Member, Scope, SourceFunction,
    SourceType, Storage, TypeData, TypeKind, Variable, VariableData,
};

use super::cursor::Cursor;
use super::metadata::Metadata;
use super::symbols::Symbols;

/// What the nodes that bodies refer to have become.
#[derive(Default)]
pub(super) struct Described {
    /// The function that each scope is in.
    pub functions: FxHashMap<u64, SourceFunction>,
    pub variables: FxHashMap<u64, Variable>,
}

struct Describer<'a, 't> {
    symbols: &'a Symbols<'t>,
    metadata: &'a Metadata<'t>,
    info: DebugInfo,
    described: Described,
    types: FxHashMap<u64, SourceType>,
    /// For each block, from its start to the last position in it.
    extents: FxHashMap<u64, Scope>,
}

pub(super) fn describe(symbols: &Symbols<'_>) -> (DebugInfo, Described) {
    let (metadata, (info, described, types, extents)) = (&symbols.metadata, Default::default());
    let mut this = Describer { symbols, metadata, info, described, types, extents };
    this.info.directory.clone_from(&metadata.directory);
    let mut by_kind = FxHashMap::<_, Vec<_>>::default();
    for node in 0..symbols.outline.node_count() as u64 {
        by_kind.entry(metadata.kind(node)).or_default().push(node);
    }
    let nodes =
        |kinds: &'static [&str]| kinds.iter().flat_map(|kind| by_kind.get(kind)).flatten().copied();

    // Types refer to each other in circles, and to variables, so they first get only their places.
    let types = nodes(&["DIBasicType", "DIDerivedType", "DICompositeType", "DISubroutineType"]);
    let types: Vec<_> = types.filter(|&node| this.word(node, "tag") != "DW_TAG_member").collect();
    for &node in &types {
        let name = metadata.text_field(node, "name");
        let data = TypeData { name, inner: None, kind: TypeKind::Alias };
        this.types.insert(node, this.info.types.push(data));
    }
    nodes(&["DISubprogram"]).for_each(|node| _ = this.function(node));
    nodes(&["DILexicalBlock", "DILexicalBlockFile"]).for_each(|node| _ = this.block(node));
    nodes(&["DILocation", "DILexicalBlock"]).for_each(|node| _ = this.extend_blocks(node));
    let mut locals: Vec<_> = nodes(&["DILocalVariable"]).collect();
    locals.sort_by_cached_key(|&node| metadata.number_field(node, "arg").unwrap_or(u64::MAX));
    for node in locals {
        let is_parameter = metadata.field(node, "arg").is_some();
        this.variable(node, if is_parameter { Storage::Parameter } else { Storage::Local });
    }
    symbols.outline.globals.iter().for_each(|&(_, start)| _ = this.global(start));
    types.into_iter().for_each(|node| this.complete_type(node));
    (this.info, this.described)
}

impl<'t> Describer<'_, 't> {
    fn word(&self, node: u64, field: &str) -> &'t str {
        self.metadata.field(node, field).map_or("", |mut value| value.word())
    }

    fn ty(&self, node: u64, field: &str) -> Option<SourceType> {
        self.types.get(&self.metadata.number_field(node, field)?).copied()
    }

    /// The nodes of the list in `field`, with `None` for each `null`.
    fn list(&self, node: u64, field: &str) -> Vec<Option<u64>> {
        let list = self.metadata.number_field(node, field);
        let mut nodes = Vec::new();
        if let Some(mut cursor) = list.and_then(|list| self.symbols.outline.node(list))
            && cursor.eat(b'!')
            && cursor.eat(b'{')
        {
            while cursor.more(b'}', nodes.is_empty()) == Ok(true) {
                cursor.eat(b'!');
                nodes.push(cursor.word().parse().ok());
            }
        }
        nodes
    }

    /// The result of the function type `node`, and its parameters.
    fn signature(&self, node: u64) -> (Option<SourceType>, TypeKind) {
        let types = self.list(node, "types");
        let types: Vec<_> = types.iter().map(|ty| self.types.get(ty.as_ref()?).copied()).collect();
        let Some((&result, params)) = types.split_first() else {
            return (None, TypeKind::Function(Vec::new(), true));
        };
        let named = params.iter().flatten().copied().collect();
        (result, TypeKind::Function(named, params.last() == Some(&None)))
    }

    fn declaration(&self, node: u64, ty: Option<SourceType>) -> Option<Declaration> {
        let name = self.metadata.text_field(node, "name")?;
        let line = self.metadata.number_field(node, "line").unwrap_or(0) as u32;
        Some(Declaration { name, ty, file: self.metadata.file(node)?, line, column: 0 })
    }

    fn function(&mut self, node: u64) -> Option<()> {
        self.metadata.field(node, "unit")?;
        let result = self.metadata.number_field(node, "type").and_then(|ty| self.signature(ty).0);
        let data =
            FunctionData { declaration: self.declaration(node, result)?, variables: Vec::new() };
        self.described.functions.insert(node, self.info.functions.push(data));
        Some(())
    }

    fn block(&mut self, node: u64) -> Option<()> {
        let functions = &mut self.described.functions;
        let function =
            self.metadata.scopes(node).find_map(|scope| functions.get(&scope).copied())?;
        functions.insert(node, function);
        let start = self.point(node)?;
        self.extents.insert(node, start..=start);
        Some(())
    }

    fn point(&self, node: u64) -> Option<(u32, u32)> {
        let number = |field| self.metadata.number_field(node, field).map(|number| number as u32);
        Some((number("line")?, number("column").unwrap_or(0)))
    }

    /// Makes the blocks around `node` reach it. One from another file has no extent, and ends that.
    fn extend_blocks(&mut self, node: u64) -> Option<()> {
        let point = self.point(node)?;
        for scope in self.metadata.scopes(node).skip(1) {
            let extent = self.extents.get_mut(&scope).filter(|extent| point > *extent.end())?;
            *extent = *extent.start()..=point;
        }
        Some(())
    }

    fn variable(&mut self, node: u64, storage: Storage) -> Option<()> {
        let declaration = self.declaration(node, Some(self.ty(node, "type")?))?;
        let owner = self.metadata.number_field(node, "scope")?;
        let scope = self.extents.get(&owner).cloned();
        let variable = self.info.variables.push(VariableData { declaration, storage, scope });
        self.described.variables.insert(node, variable);
        match self.described.functions.get(&owner) {
            Some(&function) => self.info.functions[function].variables.push(variable),
            None => {
                self.info.globals.extend(matches!(storage, Storage::Static(_)).then_some(variable))
            }
        }
        Some(())
    }

    fn global(&mut self, mut start: Cursor<'t>) -> Option<()> {
        let symbol = (start.peek() == b'@').then(|| self.symbols.lookup(&mut start).ok())??.symbol;
        let line = self.symbols.outline.text[start.at..].lines().next()?;
        let node = Cursor::new(line.rsplit_once("!dbg !")?.1, 0).eat_number()?;
        self.variable(self.metadata.number_field(node, "var")?, Storage::Static(symbol))
    }

    fn member(&self, node: u64) -> Option<Member> {
        let number = |field| self.metadata.number_field(node, field);
        Some(Member {
            name: self.metadata.text_field(node, "name"),
            ty: self.ty(node, "baseType")?,
            bit_offset: number("offset").unwrap_or(0),
            bit_width: self.metadata.field(node, "extraData").and_then(|_| number("size")),
        })
    }

    fn enumerator(&self, node: u64) -> Option<(String, i64)> {
        let value: i128 = self.word(node, "value").parse().ok()?;
        Some((self.metadata.text_field(node, "name")?, value as i64))
    }

    fn length(&self, range: u64) -> Option<Length> {
        let mut count = self.metadata.field(range, "count")?;
        if count.eat(b'!') {
            self.described.variables.get(&count.eat_number()?).copied().map(Length::Variable)
        } else {
            count.eat_number().map(Length::Fixed)
        }
    }

    fn complete_type(&mut self, node: u64) {
        let size = self.metadata.number_field(node, "size").map(|bits| bits.div_ceil(8));
        let mut elements = self.list(node, "elements").into_iter().flatten();
        let mut inner = self.ty(node, "baseType");
        let kind = match (self.metadata.kind(node), self.word(node, "tag")) {
            ("DIBasicType", _) => {
                TypeKind::Base(encoding(self.word(node, "encoding")), size.unwrap_or(0))
            }
            ("DISubroutineType", _) => {
                let kind;
                (inner, kind) = self.signature(node);
                kind
            }
            (_, "DW_TAG_pointer_type") => TypeKind::Pointer,
            (_, "DW_TAG_const_type") => TypeKind::Const,
            (_, "DW_TAG_volatile_type") => TypeKind::Volatile,
            (_, tag @ ("DW_TAG_structure_type" | "DW_TAG_union_type")) => TypeKind::Record {
                is_union: tag == "DW_TAG_union_type",
                size: size.or(self.metadata.field(node, "elements").map(|_| 0)),
                members: elements.filter_map(|member| self.member(member)).collect(),
            },
            (_, "DW_TAG_enumeration_type") => TypeKind::Enum(
                size.unwrap_or(0),
                elements.filter_map(|each| self.enumerator(each)).collect(),
            ),
            (_, "DW_TAG_array_type") => {
                let outermost = elements.next();
                for range in elements.rev() {
                    let kind = TypeKind::Array(self.length(range).unwrap_or(Length::Unknown));
                    inner = Some(self.info.types.push(TypeData { name: None, inner, kind }));
                }
                TypeKind::Array(
                    outermost.and_then(|range| self.length(range)).unwrap_or(Length::Unknown),
                )
            }
            _ => TypeKind::Alias,
        };
        let data = &mut self.info.types[self.types[&node]];
        (data.inner, data.kind) = (inner, kind);
    }
}

fn encoding(word: &str) -> Encoding {
    match word {
        "DW_ATE_boolean" => Encoding::Boolean,
        "DW_ATE_signed" => Encoding::Signed,
        "DW_ATE_signed_char" => Encoding::SignedChar,
        "DW_ATE_unsigned_char" => Encoding::UnsignedChar,
        "DW_ATE_float" => Encoding::Float,
        "DW_ATE_complex_float" => Encoding::Complex,
        _ => Encoding::Unsigned,
    }
}
