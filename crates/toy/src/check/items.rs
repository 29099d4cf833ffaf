//! Checks the items' headers: types, layouts, signatures and the values of constants.

use super::{Checker, Constant, Fact, Image, Meaning};
use crate::limits;
use crate::syntax::ast::*;
use crate::syntax::names::Name;
use crate::types::{Field, FunctionType, Type, TypeId};
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use sinopia_abi::Layout;
use sinopia_ir::diagnostic::Span;

#[derive(Clone, Copy, Default)]
enum Progress {
    #[default]
    Waiting,
    Started,
    Done,
}

impl<'a> Checker<'a> {
    /// Checks every item but for function bodies, and returns the contents of the globals.
    pub(crate) fn check_items(&mut self) -> SecondaryMap<ItemId, Image> {
        for (id, item) in &self.program.items {
            match self.item_named[item.ident.name] {
                None => self.item_named[item.ident.name] = Some(id),
                Some(first) => {
                    self.duplicate("the item", item.ident, self.program.items[first].ident.span);
                }
            }
        }
        for id in self.dependency_order() {
            self.facts.items[id] = self.header(id);
        }
        for (ty, span) in self.unmeasured.take().unwrap_or_default() {
            self.measure(ty, span);
        }
        self.check_main();
        self.globals()
    }

    /// Orders the items so that each follows those that its header needs, and reports cycles.
    fn dependency_order(&mut self) -> Vec<ItemId> {
        let mut order = Vec::with_capacity(self.program.items.len());
        let mut progress = SecondaryMap::<ItemId, Progress>::new();
        let mut path = Vec::new();
        for root in self.program.items.keys() {
            let mut next = Some((root, Span::default()));
            loop {
                match next.map(|(id, span)| (id, span, progress[id])) {
                    Some((id, _, Progress::Waiting)) => {
                        progress[id] = Progress::Started;
                        path.push((id, self.dependencies(id)));
                    }
                    Some((id, span, Progress::Started)) => self.report_cycle(id, span),
                    Some((_, _, Progress::Done)) => {}
                    None => {
                        if let Some((id, _)) = path.pop() {
                            progress[id] = Progress::Done;
                            order.push(id);
                        }
                    }
                }
                let Some((_, needed)) = path.last_mut() else { break };
                next = needed.pop();
            }
        }
        order
    }

    fn report_cycle(&mut self, id: ItemId, mention: Span) {
        let item = &self.program.items[id];
        let name = self.text(item.ident.name);
        let message = match item.kind {
            ItemKind::Struct { .. } => {
                format!("the struct `{name}` is recursive: its size depends on itself")
            }
            _ => format!("`{name}` is recursive: it is defined in terms of itself"),
        };
        self.error(mention, message);
    }

    /// The items that the header of `id` needs, each with the place that mentions it.
    fn dependencies(&self, id: ItemId) -> Vec<(ItemId, Span)> {
        /// The named type whose size decides that of `ty`.
        fn held(ty: &TypeExpr) -> Option<(Name, Span)> {
            match ty.kind {
                TypeExprKind::Named(name) => Some((name, ty.span)),
                TypeExprKind::Array(element, _) => held(element),
                TypeExprKind::Pointer(_) | TypeExprKind::Function(_) => None,
            }
        }
        let item = &self.program.items[id];
        let exprs = item.header_exprs.clone().map(|index| &self.program.exprs[ExprId::new(index)]);
        let in_exprs = exprs.filter_map(|expr| match expr.kind {
            ExprKind::Name(name) | ExprKind::Struct(name, _) => Some((name, expr.span)),
            ExprKind::Sizeof(ty) => held(ty),
            _ => None,
        });
        let fields = if let ItemKind::Struct { fields } = item.kind { fields } else { &[] };
        in_exprs
            .chain(fields.iter().filter_map(|(_, ty)| held(ty)))
            .filter_map(|(name, span)| Some((self.item_named[name]?, span)))
            .filter(|&(needed, _)| {
                !matches!(self.program.items[needed].kind, ItemKind::Global { .. })
            })
            .collect()
    }

    fn header(&mut self, id: ItemId) -> Fact {
        let item = &self.program.items[id];
        match item.kind {
            ItemKind::Struct { fields } => {
                Fact { ty: self.structure(id, fields), meaning: Meaning::Unknown }
            }
            ItemKind::Global { ty, .. } => {
                Fact { ty: self.resolve(&ty), meaning: Meaning::Global(id) }
            }
            ItemKind::Function { signature, params, body } => {
                self.distinct("the parameter", params.iter().copied());
                if signature.variadic && body.is_some() {
                    self.error(item.ident.span, "only an `extern` function can take `...`");
                }
                let ty = self.function_type(&signature, item.ident.span);
                Fact { ty, meaning: Meaning::Constant(Constant::Function(id)) }
            }
            ItemKind::Const { ty: written, value } => {
                let ty = self.resolve(&written);
                if self.facts.types[ty].is_aggregate() {
                    let message = "a `const` is a scalar; use `var` for an array or struct";
                    self.error(written.span, message);
                    return Fact::default();
                }
                let value = self.constant(|this| this.expect(value, ty), value);
                value
                    .map_or(Fact::default(), |value| Fact { ty, meaning: Meaning::Constant(value) })
            }
        }
    }

    pub(super) fn distinct(&mut self, what: &str, idents: impl Iterator<Item = Ident>) {
        let mut seen = FxHashMap::default();
        for ident in idents {
            if let Some(first) = seen.insert(ident.name, ident.span) {
                self.duplicate(what, ident, first);
            }
        }
    }

    fn structure(&mut self, id: ItemId, fields: &[(Ident, TypeExpr)]) -> TypeId {
        let Ident { name, span } = self.program.items[id].ident;
        let name = self.text(name);
        if fields.is_empty() {
            self.error(span, format!("the struct `{name}` needs at least one field"));
        } else if TypeId::named(name).is_some() {
            self.error(span, format!("`{name}` is the name of a built-in type"));
        }
        self.distinct("the field", fields.iter().map(|field| field.0));
        let types: Vec<_> = fields.iter().map(|(_, ty)| self.resolve(ty)).collect();
        let (layout, offsets) =
            Layout::structure(types.iter().map(|&t| self.facts.types.layout(t)));
        for (((field, _), ty), offset) in fields.iter().zip(types).zip(offsets) {
            self.facts.types.fields.insert((id, field.name), Field { ty, offset });
        }
        self.facts.types.struct_layouts[id] = layout;
        let ty = self.facts.types.intern(Type::Struct(id, name));
        self.measure(ty, span)
    }

    fn function_type(&mut self, signature: &Signature, span: Span) -> TypeId {
        let params =
            self.arena.alloc_slice_fill_iter(signature.params.iter().map(|p| self.resolve(p)));
        let result = signature.result.map_or(TypeId::NOTHING, |result| self.resolve(result));
        if params.len() > limits::ARGUMENTS {
            return self.error(span, format!("more than {} parameters", limits::ARGUMENTS));
        } else if result == TypeId::ERROR || params.contains(&TypeId::ERROR) {
            return TypeId::ERROR;
        }
        let variadic = signature.variadic;
        self.facts.types.intern(Type::Function(FunctionType { params, result, variadic }))
    }

    pub(super) fn resolve(&mut self, ty: &TypeExpr) -> TypeId {
        match ty.kind {
            TypeExprKind::Named(name) => self.named_type(name, ty.span),
            TypeExprKind::Function(signature) => self.function_type(signature, ty.span),
            TypeExprKind::Pointer(target) => {
                let target = self.resolve(target);
                self.compound(Type::Pointer(target), ty.span)
            }
            TypeExprKind::Array(element, length) => {
                let element = self.resolve(element);
                self.array_type(element, length, ty.span)
            }
        }
    }

    pub(super) fn array_type(&mut self, element: TypeId, length: ExprId, span: Span) -> TypeId {
        let Some(Constant::Bits(bits)) = self.constant(|this| this.integer(length), length) else {
            return TypeId::ERROR;
        };
        let negative = matches!(
            self.facts.type_of(length),
            Type::Integer { bits: width, signed: true } if bits >> (width - 1) == 1
        );
        if bits == 0 || negative {
            return self.error_at(length, "the length of an array must be at least 1");
        }
        self.compound(Type::Array(element, bits), span)
    }

    pub(super) fn named_type(&mut self, name: Name, span: Span) -> TypeId {
        let text = self.text(name);
        match (TypeId::named(text), self.item_named[name]) {
            (Some(built_in), _) => built_in,
            (_, Some(id)) if matches!(self.program.items[id].kind, ItemKind::Struct { .. }) => {
                self.facts.types.intern(Type::Struct(id, text))
            }
            (_, Some(_)) => self.error(span, format!("`{text}` is not a type")),
            (_, None) => self.error(span, format!("unknown type `{text}`")),
        }
    }

    fn check_main(&mut self) {
        let Some(id) = self.program.names.find("main").and_then(|n| self.item_named[n]) else {
            return;
        };
        let item = &self.program.items[id];
        let ty = self.facts.items[id].ty;
        let allowed = ["fn()", "fn() -> i32", "fn(i32, **u8) -> i32"];
        let fits = matches!(item.kind, ItemKind::Function { .. })
            && allowed.contains(&self.facts.types.spelling(ty).as_str());
        if !fits && ty != TypeId::ERROR {
            let message = "`main` must be `fn main()`, `fn main() -> i32` \
                           or `fn main(argc: i32, argv: **u8) -> i32`";
            self.error(item.ident.span, message);
        }
    }

    fn globals(&mut self) -> SecondaryMap<ItemId, Image> {
        let mut images = SecondaryMap::new();
        let mut total = 0;
        for (id, item) in &self.program.items {
            let ItemKind::Global { value, .. } = item.kind else { continue };
            let ty = self.facts.items[id].ty;
            let size = self.facts.types.size(ty);
            if size > limits::OBJECT_SIZE {
                continue;
            }
            total += size;
            if total > limits::OBJECT_SIZE && total - size <= limits::OBJECT_SIZE {
                let limit = limits::OBJECT_SIZE >> 20;
                self.error(item.ident.span, format!("the globals exceed the limit of {limit} MiB"));
            }
            if let Some(value) = value {
                images[id] = self.image(value, ty).unwrap_or_default();
            }
        }
        images
    }
}
