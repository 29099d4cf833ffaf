//! Describes the program for a debugger. Each type has the index that the checker gave it.

use cranelift_entity::EntityRef;
use sinopia_ir::Value;
use sinopia_ir::debug::{
    Binding, Declaration, Encoding, FunctionData, Home, Length, Member, SourceFunction, SourceType,
    Storage, TypeData, TypeKind, VariableData,
};

use super::function::{self, Lowering};
use super::{Unit, function_type};
use crate::check::Facts;
use crate::syntax::ast::{Ident, ItemId, ItemKind, LocalId};
use crate::types::{Type, TypeId};

fn source_type(ty: TypeId) -> SourceType {
    SourceType::new(ty.index())
}

fn unless_nothing(ty: TypeId) -> Option<SourceType> {
    (ty != TypeId::NOTHING).then(|| source_type(ty))
}

fn members(facts: &Facts, item: ItemId) -> Vec<Member> {
    let ItemKind::Struct { fields } = facts.program.items[item].kind else { return Vec::new() };
    let member = |(ident, _): &(Ident, _)| {
        let (field, name) = (facts.types.fields[&(item, ident.name)], facts.text(ident.name));
        let (ty, bit_offset) = (source_type(field.ty), field.offset.saturating_mul(8));
        Member { name: Some(name.into()), ty, bit_offset, bit_width: None }
    };
    fields.iter().map(member).collect()
}

impl Unit {
    fn declaration(&self, facts: &Facts, ident: Ident, ty: TypeId) -> Declaration {
        let (line, column) = self.lines.locate_near(ident.span.start, 1);
        let (name, ty) = (facts.text(ident.name).into(), unless_nothing(ty));
        Declaration { name, ty, file: self.file, line, column }
    }

    pub(super) fn describe_types(&mut self, facts: &Facts) {
        // A function type is a pointer to one of these, which follow the checker's.
        let mut signatures = Vec::new();
        for id in facts.types.ids() {
            let size = facts.types.size(id);
            let base = |encoding| (None, TypeKind::Base(encoding, size));
            let (inner, kind) = match facts.types[id] {
                Type::Bool => base(Encoding::Boolean),
                Type::Integer { bits: 8, signed: false } => base(Encoding::UnsignedChar),
                Type::Integer { signed: true, .. } => base(Encoding::Signed),
                Type::Integer { .. } => base(Encoding::Unsigned),
                Type::Float { .. } => base(Encoding::Float),
                Type::Pointer(to) => (Some(source_type(to)), TypeKind::Pointer),
                Type::Array(of, length) => {
                    (Some(source_type(of)), TypeKind::Array(Length::Fixed(length)))
                }
                Type::Struct(item, _) => {
                    let members = members(facts, item);
                    (None, TypeKind::Record { is_union: false, size: Some(size), members })
                }
                Type::Function(function) => {
                    let params = function.params.iter().copied().map(source_type).collect();
                    let kind = TypeKind::Function(params, function.variadic);
                    let index = facts.types.ids().len() + signatures.len();
                    signatures.push(TypeData {
                        name: None,
                        inner: unless_nothing(function.result),
                        kind,
                    });
                    (Some(SourceType::new(index)), TypeKind::Pointer)
                }
                _ => (None, TypeKind::Pointer),
            };
            let is_named = matches!(kind, TypeKind::Base(..) | TypeKind::Record { .. });
            let name = is_named.then(|| facts.types.spelling(id));
            self.module.debug.types.push(TypeData { name, inner, kind });
        }
        signatures.into_iter().for_each(|data| _ = self.module.debug.types.push(data));
    }

    pub(super) fn describe_globals(&mut self, facts: &Facts) {
        for (id, item) in &facts.program.items {
            if let ItemKind::Global { .. } = item.kind {
                let declaration = self.declaration(facts, item.ident, facts.items[id].ty);
                let (storage, debug) = (Storage::Static(self.symbol(id)), &mut self.module.debug);
                debug.globals.push(debug.variables.push(VariableData {
                    declaration,
                    storage,
                    scope: None,
                }));
            }
        }
    }

    pub(super) fn describe_function(&mut self, facts: &Facts, id: ItemId) -> SourceFunction {
        let result = function_type(facts, facts.items[id].ty).result;
        let declaration = self.declaration(facts, facts.program.items[id].ident, result);
        self.module.debug.functions.push(FunctionData { declaration, variables: Vec::new() })
    }
}

impl Lowering<'_, '_> {
    /// Describes the local `id`, which has its home. It is visible from the byte `from` to the end
    /// of the open block, or is a parameter. An `anchor` holds its address.
    pub(super) fn describe_local(
        &mut self,
        id: LocalId,
        ident: Ident,
        from: Option<u32>,
        anchor: Option<Value>,
    ) {
        let frame = self.builder.position.frame;
        let Some(source) = self.builder.func.frames[frame].source else { return };
        let home = match self.homes[id].expect("it has been declared") {
            function::Home::Value(value) => Home::In(value),
            function::Home::Memory(address) => anchor.map_or(Home::At(address), Home::Behind),
        };
        let locate = |offset| self.unit.lines.locate_near(offset, self.builder.position.line);
        let data = VariableData {
            declaration: self.unit.declaration(self.facts, ident, self.facts.locals[id].ty),
            storage: if from.is_some() { Storage::Local } else { Storage::Parameter },
            scope: from.map(|from| locate(from)..=locate(self.block_end)),
        };
        let debug = &mut self.unit.module.debug;
        let variable = debug.variables.push(data);
        debug.functions[source].variables.push(variable);
        self.builder.func.bindings.push(Binding { variable, frame, home });
    }
}
