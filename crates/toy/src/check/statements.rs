//! Checks function bodies: scopes, labels and statements.

use super::{Checker, Constant, Local, LocalKind, Meaning};
use crate::syntax::ast::*;
use crate::syntax::names::Name;
use crate::types::{Type, TypeId};
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use sinopia_ir::diagnostic::{Diagnostic, Span};

/// The state of the function being checked.
#[derive(Default)]
pub(super) struct Body {
    pub(super) local_named: SecondaryMap<Name, Option<LocalId>>,
    /// What each declaration in scope hides.
    shadowed: Vec<(Name, Option<LocalId>)>,
    labels: FxHashMap<Name, Label>,
    /// The `goto`s whose label is in no enclosing block.
    stray_gotos: Vec<Ident>,
    result: TypeId,
    loops: u32,
}

#[derive(Clone, Copy)]
struct Label {
    span: Span,
    block_end: u32,
    /// The last declaration before the label in its block.
    declaration: Option<Ident>,
}

impl Checker<'_> {
    /// Checks the body of the function `id`, and leaves its locals in the facts.
    pub(crate) fn check_body(&mut self, id: ItemId, params: &[Ident], body: &Block) {
        let function = match self.facts.types[self.facts.items[id].ty] {
            Type::Function(function) => Some(function),
            _ => None,
        };
        self.facts.locals.clear();
        self.body.labels = FxHashMap::default();
        self.body.result = function.map_or(TypeId::ERROR, |function| function.result);
        for (index, param) in params.iter().enumerate() {
            let ty = function.map_or(TypeId::ERROR, |function| function.params[index]);
            self.declare(param.name, LocalId::new(index), ty, LocalKind::Var);
        }
        self.block(body);
        self.leave_scope(0);
        for Ident { name, span } in std::mem::take(&mut self.body.stray_gotos) {
            let text = self.text(name);
            self.errors.push(match self.body.labels.get(&name) {
                Some(label) => Diagnostic::new(span, format!("`goto {text}` jumps into a block"))
                    .with_note(label.span, "the label must be in the same or an enclosing block"),
                None => Diagnostic::new(span, format!("this function has no label `{text}`")),
            });
        }
    }

    fn declare(&mut self, name: Name, local: LocalId, ty: TypeId, kind: LocalKind) {
        self.facts.locals[local] = Local { ty, kind, assigned: false, address_taken: false };
        self.body.shadowed.push((name, self.body.local_named[name].replace(local)));
    }

    fn leave_scope(&mut self, outer: usize) {
        for (name, hidden) in self.body.shadowed.drain(outer..).rev() {
            self.body.local_named[name] = hidden;
        }
    }

    fn block(&mut self, block: &Block) {
        self.collect_labels(block);
        let outer = self.body.shadowed.len();
        for statement in block.statements {
            self.statement(statement);
        }
        self.leave_scope(outer);
    }

    fn collect_labels(&mut self, block: &Block) {
        let mut last_declaration = None;
        for statement in block.statements {
            match statement.kind {
                StatementKind::Declare(declaration) => last_declaration = Some(declaration),
                StatementKind::Label(ident) => {
                    let declaration = last_declaration.map(|declaration| declaration.ident);
                    let label = Label { span: ident.span, block_end: block.end.start, declaration };
                    if let Some(first) = self.body.labels.insert(ident.name, label) {
                        self.duplicate("the label", ident, first.span);
                    }
                }
                _ => {}
            }
        }
    }

    fn statement(&mut self, &Statement { kind, span }: &Statement) {
        match kind {
            StatementKind::Declare(declaration) => self.declaration(declaration),
            StatementKind::Assign { place, op, at, value } => {
                let ty = self.assignable(place);
                match op {
                    Some(op) => self.binary(Binary { op, at, left: place, right: value }),
                    None => self.expect(value, ty),
                };
            }
            StatementKind::If { arms, otherwise } => {
                for (condition, body) in arms {
                    self.expect(*condition, TypeId::BOOL);
                    self.block(body);
                }
                otherwise.into_iter().for_each(|body| self.block(body));
            }
            StatementKind::While { condition, body } => {
                self.expect(condition, TypeId::BOOL);
                self.loop_body(body);
            }
            StatementKind::For(for_loop) => self.for_loop(for_loop),
            StatementKind::Match { value, arms } => self.match_statement(value, arms),
            StatementKind::Break | StatementKind::Continue if self.body.loops == 0 => {
                let keyword = &self.program.source[span.range()];
                self.error(span, format!("`{keyword}` is outside any loop"));
            }
            StatementKind::Break | StatementKind::Continue | StatementKind::Label(_) => {}
            StatementKind::Goto(target) => self.goto(target),
            StatementKind::Return(value) => self.return_statement(value, span),
            StatementKind::Call(call) => _ = self.infer(call),
            StatementKind::Block(block) => self.block(block),
        }
    }

    fn declaration(&mut self, &Declaration { local, ident, mutable, ty, value }: &Declaration) {
        let written = ty.map(|ty| self.resolve(&ty));
        let found = value.map(|value| match written {
            Some(ty) => self.expect(value, ty),
            None => self.closed(value),
        });
        let kind = if mutable { LocalKind::Var } else { LocalKind::Let };
        self.declare(ident.name, local, written.or(found).unwrap_or_default(), kind);
    }

    fn loop_body(&mut self, body: &Block) {
        self.body.loops += 1;
        self.block(body);
        self.body.loops -= 1;
    }

    fn for_loop(&mut self, &For { counter, ident, from, to, ref body }: &For) {
        let (first, last) = (self.value(from), self.value(to));
        let ty = match self.common_type(first, last) {
            Some(TypeId::ANY_INTEGER) => TypeId::I64,
            Some(ty) if self.facts.types[ty].is_integer() => ty,
            Some(ty) => self.mismatch(from, "integer bounds", ty),
            None => {
                self.mismatch(to, &format!("{}, like the first bound", self.describe(first)), last)
            }
        };
        self.settle(from, ty);
        self.settle(to, ty);
        let outer = self.body.shadowed.len();
        self.declare(ident.name, counter, ty, LocalKind::Counter);
        self.loop_body(body);
        self.leave_scope(outer);
    }

    fn match_statement(&mut self, value: ExprId, arms: &[Arm]) {
        let ty = self.integer(value);
        let mut seen = FxHashMap::default();
        for arm in arms {
            for &pattern in arm.patterns {
                let span = self.program.exprs[pattern].span;
                if self.expect(pattern, ty) == TypeId::ERROR {
                    continue;
                }
                let Meaning::Constant(Constant::Bits(bits)) = self.facts.exprs[pattern].meaning
                else {
                    self.error(span, "a pattern must be a literal or a constant, not a variable");
                    continue;
                };
                if let Some(first) = seen.insert(bits, span) {
                    let error = Diagnostic::new(span, "this value is matched twice");
                    self.errors.push(error.with_note(first, "first here"));
                }
            }
            self.block(&arm.body);
        }
    }

    fn goto(&mut self, target: Ident) {
        let at = target.span.start;
        // A label is known from the start of its block, so only the end needs comparing.
        let Some(label) = self.body.labels.get(&target.name).filter(|l| l.block_end > at) else {
            return self.body.stray_gotos.push(target);
        };
        if let Some(skipped) = label.declaration.filter(|ident| ident.span.start > at) {
            let (label, name) = (self.text(target.name), self.text(skipped.name));
            let message = format!("`goto {label}` jumps past the declaration of `{name}`");
            let error = Diagnostic::new(target.span, message);
            self.errors.push(error.with_note(skipped.span, "declared here"));
        }
    }

    fn return_statement(&mut self, value: Option<ExprId>, span: Span) {
        match (value, self.body.result) {
            (None, TypeId::NOTHING | TypeId::ERROR) => TypeId::NOTHING,
            (None, ty) => {
                self.error(span, format!("this function must return {}", self.describe(ty)))
            }
            (Some(value), TypeId::NOTHING) => {
                self.error_at(value, "this function has no result type, so it returns no value")
            }
            (Some(value), ty) => self.expect(value, ty),
        };
    }
}
