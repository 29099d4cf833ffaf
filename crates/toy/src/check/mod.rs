//! Resolves names and checks types, and records the [`Facts`] that lowering needs.
//!
//! Items are checked first, each after those that it depends on (`items`). Function bodies follow
//! one at a time (`statements`, `expressions`, `places`). A literal has an open type such as
//! `{integer}` until its context settles it (`literals`). The checks that follow paths need a
//! control-flow graph, so they run on the lowered function, in [`crate::lower`].

mod constants;
mod expressions;
mod items;
mod literals;
mod places;
mod statements;

pub(crate) use constants::Image;

use crate::limits;
use crate::syntax::ast::*;
use crate::syntax::names::Name;
use crate::types::{Type, TypeId, Types};
use bumpalo::Bump;
use cranelift_entity::SecondaryMap;
use sinopia_ir::Function;
use sinopia_ir::diagnostic::{Diagnostic, Span};

/// A scalar that is known at compile time.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Constant {
    /// The bits of a number, `bool` or `null`, zero-extended.
    Bits(u64),
    Text(u32),
    Function(ItemId),
}

/// What a literal, name or `sizeof` stands for.
#[derive(Clone, Copy, PartialEq, Default)]
pub(crate) enum Meaning {
    #[default]
    Unknown,
    Constant(Constant),
    Local(LocalId),
    Global(ItemId),
    Print,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Fact {
    pub(crate) ty: TypeId,
    pub(crate) meaning: Meaning,
}

#[derive(Clone, Copy, PartialEq, Default)]
pub(crate) enum LocalKind {
    #[default]
    Let,
    /// A `var` or a parameter.
    Var,
    Counter,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Local {
    pub(crate) ty: TypeId,
    pub(crate) kind: LocalKind,
    pub(crate) assigned: bool,
    pub(crate) address_taken: bool,
}

/// What the checker has found out.
pub(crate) struct Facts<'a> {
    pub(crate) program: &'a Program<'a>,
    pub(crate) types: Types<'a>,
    pub(crate) items: SecondaryMap<ItemId, Fact>,
    pub(crate) exprs: SecondaryMap<ExprId, Fact>,
    /// The locals of the function that was checked last.
    pub(crate) locals: SecondaryMap<LocalId, Local>,
}

impl<'a> Facts<'a> {
    pub(crate) fn type_of(&self, expr: ExprId) -> Type<'a> {
        self.types[self.exprs[expr].ty]
    }

    pub(crate) fn text(&self, name: Name) -> &'a str {
        self.program.names.text(name)
    }
}

pub(crate) struct Checker<'a> {
    pub(crate) facts: Facts<'a>,
    pub(crate) errors: Vec<Diagnostic>,
    program: &'a Program<'a>,
    arena: &'a Bump,
    item_named: SecondaryMap<Name, Option<ItemId>>,
    body: statements::Body,
    /// Array types to measure once every struct has its layout; `None` from then on.
    unmeasured: Option<Vec<(TypeId, Span)>>,
    initialised_bytes: u64,
    /// Holds the values of constant expressions while they are folded.
    scratch: Function,
    chain: Vec<(ExprId, Binary)>,
    unsettled: Vec<(ExprId, TypeId)>,
}

impl<'a> Checker<'a> {
    pub(crate) fn new(program: &'a Program<'a>, arena: &'a Bump) -> Self {
        let mut exprs = SecondaryMap::new();
        exprs.resize(program.exprs.len());
        let (items, locals) = Default::default();
        Self {
            facts: Facts { program, types: Types::new(), items, exprs, locals },
            errors: Vec::new(),
            program,
            arena,
            item_named: SecondaryMap::new(),
            body: statements::Body::default(),
            unmeasured: Some(Vec::new()),
            initialised_bytes: 0,
            scratch: constants::scratch_function(),
            chain: Vec::new(),
            unsettled: Vec::new(),
        }
    }

    #[cold]
    fn error(&mut self, span: Span, message: impl Into<String>) -> TypeId {
        self.errors.push(Diagnostic::new(span, message));
        TypeId::ERROR
    }

    #[cold]
    fn error_at(&mut self, expr: ExprId, message: impl Into<String>) -> TypeId {
        self.error(self.program.exprs[expr].span, message)
    }

    /// Reports that `expr`, of type `found`, is not what was `wanted`.
    #[cold]
    fn mismatch(&mut self, expr: ExprId, wanted: &str, found: TypeId) -> TypeId {
        if found == TypeId::ERROR {
            return found;
        }
        self.error_at(expr, format!("expected {wanted}, found {}", self.describe(found)))
    }

    #[cold]
    fn duplicate(&mut self, what: &str, again: Ident, first: Span) {
        let message = format!("{what} `{}` appears twice", self.text(again.name));
        self.errors.push(Diagnostic::new(again.span, message).with_note(first, "first here"));
    }

    fn text(&self, name: Name) -> &'a str {
        self.facts.text(name)
    }

    fn describe(&self, ty: TypeId) -> String {
        self.facts.types.describe(ty)
    }

    /// Interns a pointer or array type, unless it is past a limit.
    fn compound(&mut self, ty: Type<'a>, span: Span) -> TypeId {
        if let Type::Pointer(TypeId::ERROR) | Type::Array(TypeId::ERROR, _) = ty {
            return TypeId::ERROR;
        }
        let id = self.facts.types.intern(ty);
        if self.facts.types.depth(id) > limits::NESTING {
            let message = format!("this type nests more than {} levels deep", limits::NESTING);
            return self.error(span, message);
        }
        // An open element type has no size yet; the array is measured when it settles.
        if ty.is_aggregate() && !self.is_open(id) {
            let Some(unmeasured) = &mut self.unmeasured else { return self.measure(id, span) };
            unmeasured.push((id, span));
        }
        id
    }

    fn measure(&mut self, ty: TypeId, span: Span) -> TypeId {
        if self.facts.types.size(ty) <= limits::OBJECT_SIZE {
            return ty;
        }
        let limit = limits::OBJECT_SIZE >> 20;
        self.error(span, format!("{} is larger than the limit of {limit} MiB", self.describe(ty)))
    }
}
