//! Evaluates constant expressions, and the initialisers of globals.

use super::{Checker, Constant, Meaning};
use crate::syntax::ast::*;
use crate::types::{Type, TypeId};
use crate::{arithmetic, limits};
use sinopia_ir::diagnostic::Span;
use sinopia_ir::{Attrs, Builder, Function, Linkage, Module, Signature, Value};
use target_lexicon::Triple;

/// The first contents of a global.
#[derive(Clone, Default)]
pub(crate) struct Image {
    /// The first bytes; the rest are zero.
    pub(crate) bytes: Vec<u8>,
    /// The strings and functions whose addresses it holds, with their offsets.
    pub(crate) addresses: Vec<(u64, Constant)>,
}

pub(super) fn scratch_function() -> Function {
    let mut module = Module::new(Triple::unknown());
    let symbol =
        module.declare_function("", Linkage::Internal, Signature::default(), Attrs::empty());
    module.start_body(symbol)
}

impl Checker<'_> {
    /// Runs `check` on `expr`, and tells whether that found it sound.
    fn is_sound(&mut self, check: impl FnOnce(&mut Self) -> TypeId) -> bool {
        let errors_before = self.errors.len();
        check(self) != TypeId::ERROR && self.errors.len() == errors_before
    }

    /// Checks the scalar `expr` with `check`, and evaluates it.
    pub(super) fn constant(
        &mut self,
        check: impl FnOnce(&mut Self) -> TypeId,
        expr: ExprId,
    ) -> Option<Constant> {
        self.is_sound(check).then(|| self.evaluate(expr, true))?
    }

    /// `reached` is false where `&&` or `||` skips the expression, which then cannot trap.
    fn evaluate(&mut self, expr: ExprId, reached: bool) -> Option<Constant> {
        let ty = self.facts.type_of(expr);
        let kind = self.program.exprs[expr].kind;
        let what = match (self.facts.exprs[expr].meaning, kind) {
            _ if ty == Type::Error => return None,
            (Meaning::Constant(constant), _) => return Some(constant),
            (_, ExprKind::Binary(_)) => return self.evaluate_chain(expr, reached),
            (_, ExprKind::Unary(op @ (UnaryOp::Negate | UnaryOp::Not), operand)) => {
                let operand = self.evaluate(operand, reached)?;
                let operand = self.scratch_value(operand, ty)?;
                return self.fold(|builder| arithmetic::unary(builder, op, operand));
            }
            (_, ExprKind::Cast(operand, _)) => {
                let from = self.facts.type_of(operand);
                if !from.is_pointer() && !ty.is_pointer() {
                    let operand = self.evaluate(operand, reached)?;
                    let operand = self.scratch_value(operand, from)?;
                    return self.fold(|builder| arithmetic::convert(builder, operand, from, ty));
                }
                "a conversion of a pointer".into()
            }
            (_, ExprKind::Name(name)) => format!("the variable `{}`", self.text(name)),
            (_, ExprKind::Call(..)) => "a call".into(),
            (_, ExprKind::Unary(UnaryOp::AddressOf, _)) => "an address".into(),
            _ => "a read of memory".into(),
        };
        self.error_at(expr, format!("{what} is not a constant"));
        None
    }

    fn evaluate_chain(&mut self, expr: ExprId, reached: bool) -> Option<Constant> {
        let mut chain = Vec::new();
        let mut a = self.evaluate(self.program.unchain(expr, &mut chain), reached)?;
        for (_, Binary { op, at, left, right }) in chain.into_iter().rev() {
            let skipped =
                op.short_circuits() && a == Constant::Bits((op == BinaryOp::OrElse).into());
            let b = self.evaluate(right, reached && !skipped)?;
            let ty = self.facts.type_of(left);
            if ty.is_pointer() {
                a = Constant::Bits((self.same_address(a, b) == (op == BinaryOp::Eq)).into());
                continue;
            } else if reached && b == Constant::Bits(0) && arithmetic::traps_on_zero(op, ty) {
                self.error(
                    Span::new(at as usize, at as usize + 1),
                    "division by zero in a constant",
                );
                return None;
            }
            let (x, y) =
                (self.scratch_value(a, ty)?, self.scratch_value(b, self.facts.type_of(right))?);
            a = self.fold(|builder| arithmetic::binary(builder, op, ty, x, y))?;
        }
        Some(a)
    }

    fn same_address(&self, a: Constant, b: Constant) -> bool {
        match (a, b) {
            // Equal strings share their storage.
            (Constant::Text(a), Constant::Text(b)) => {
                self.program.texts[a as usize] == self.program.texts[b as usize]
            }
            _ => a == b,
        }
    }

    fn scratch_value(&mut self, number: Constant, ty: Type) -> Option<Value> {
        let Constant::Bits(bits) = number else { return None };
        Some(self.scratch.constant(ty.in_register(), bits.into()))
    }

    fn fold(&mut self, build: impl FnOnce(&mut Builder) -> Value) -> Option<Constant> {
        let entry = self.scratch.entry();
        let value = build(&mut Builder::at_end(&mut self.scratch, entry));
        self.scratch.as_constant(value).map(|bits| Constant::Bits(bits as u64))
    }

    /// Checks and evaluates the initialiser of a global of type `ty`.
    pub(super) fn image(&mut self, expr: ExprId, ty: TypeId) -> Option<Image> {
        if !self.is_sound(|this| this.expect(expr, ty)) {
            return None;
        }
        let size = self.facts.types.size(ty);
        let mut writes = Vec::new();
        self.flatten(expr, 0, &mut writes)?;
        if !writes.is_empty() {
            self.initialised_bytes += size;
        }
        if !writes.is_empty() && self.initialised_bytes > limits::INITIALISED_SIZE {
            let limit = limits::INITIALISED_SIZE >> 20;
            self.error_at(expr, format!("the globals that are not all zeros exceed {limit} MiB"));
            return None;
        }
        let mut image = Image::default();
        writes.into_iter().for_each(|write| image.apply(write));
        Some(image)
    }

    /// Lists what `expr` puts at `offset`, but for zeros. The list is no longer than the source.
    fn flatten(&mut self, expr: ExprId, offset: u64, writes: &mut Vec<Write>) -> Option<()> {
        match (self.program.exprs[expr].kind, self.facts.type_of(expr)) {
            (ExprKind::Struct(_, fields), Type::Struct(item, _)) => {
                let mut fields: Vec<_> = fields
                    .iter()
                    .map(|(field, value)| {
                        (self.facts.types.fields[&(item, field.name)].offset, *value)
                    })
                    .collect();
                fields.sort_by_key(|field| field.0);
                for (start, value) in fields {
                    self.flatten(value, offset + start, writes)?;
                }
            }
            (ExprKind::Array(elements), Type::Array(ty, _)) => {
                let stride = self.facts.types.size(ty);
                for (index, &element) in (0..).zip(elements) {
                    self.flatten(element, offset + index * stride, writes)?;
                }
            }
            (ExprKind::Repeat { element, .. }, Type::Array(ty, count)) => {
                let before = writes.len();
                self.flatten(element, offset, writes)?;
                if writes.len() > before {
                    writes.push(Write::Repeat { offset, stride: self.facts.types.size(ty), count });
                }
            }
            (_, ty) => match self.evaluate(expr, true)? {
                Constant::Bits(0) => {}
                value => writes.push(Write::Scalar { offset, size: ty.in_memory().bytes(), value }),
            },
        }
        Some(())
    }
}

/// A step in making an image. Steps come in order of offset.
enum Write {
    Scalar {
        offset: u64,
        size: u32,
        value: Constant,
    },
    /// Copies the element that was just written until there are `count`.
    Repeat {
        offset: u64,
        stride: u64,
        count: u64,
    },
}

impl Image {
    fn apply(&mut self, write: Write) {
        match write {
            Write::Scalar { offset, size, value: Constant::Bits(bits) } => {
                self.bytes.resize(offset as usize, 0);
                self.bytes.extend_from_slice(&bits.to_le_bytes()[..size as usize]);
            }
            Write::Scalar { offset, value, .. } => self.addresses.push((offset, value)),
            Write::Repeat { offset, stride, count } => {
                let first = self.addresses.partition_point(|address| address.0 < offset);
                let addresses = self.addresses[first..].to_vec();
                let shifted =
                    |copy| addresses.iter().map(move |&(at, to)| (at + copy * stride, to));
                if !addresses.is_empty() {
                    self.addresses.extend((1..count).flat_map(shifted));
                }
                let (start, end) = (offset as usize, (offset + stride * count) as usize);
                self.bytes.resize(start + stride as usize, 0);
                while self.bytes.len() < end {
                    let length = self.bytes.len();
                    self.bytes.extend_from_within(start..length.min(start + end - length));
                }
            }
        }
    }
}
