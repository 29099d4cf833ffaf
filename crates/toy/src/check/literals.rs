//! Gives literals the type that their context needs.
//!
//! An expression made only of literals has an *open* type: `{integer}`, `{float}`, `null`, or an
//! array of such. When it meets a context, the context's type is pushed down through it, once.

use super::{Checker, Constant, Meaning};
use crate::syntax::ast::*;
use crate::types::{Type, TypeId};
use sinopia_ir::diagnostic::Span;

impl Checker<'_> {
    pub(super) fn is_open(&self, ty: TypeId) -> bool {
        match self.facts.types[ty] {
            Type::AnyInteger | Type::AnyFloat | Type::AnyPointer => true,
            Type::Array(element, _) => self.is_open(element),
            _ => false,
        }
    }

    /// Whether an expression of type `found` can take the type `wanted`.
    fn fits(&self, found: TypeId, wanted: TypeId) -> bool {
        found == wanted
            || match (self.facts.types[found], self.facts.types[wanted]) {
                (Type::Error, _) | (_, Type::Error) => true,
                (Type::AnyInteger, wanted) => wanted.is_integer(),
                (Type::AnyFloat, wanted) => wanted.is_float(),
                (Type::AnyPointer, wanted) => wanted.is_pointer(),
                (Type::Array(found, m), Type::Array(wanted, n)) => {
                    m == n && self.fits(found, wanted)
                }
                _ => false,
            }
    }

    /// The type that expressions of types `a` and `b` can both take.
    pub(super) fn common_type(&self, a: TypeId, b: TypeId) -> Option<TypeId> {
        if a == TypeId::ERROR || b == TypeId::ERROR {
            Some(TypeId::ERROR)
        } else if self.fits(a, b) {
            Some(b)
        } else {
            self.fits(b, a).then_some(a)
        }
    }

    /// Checks `expr` in a context that needs `wanted`, and returns the type that it ends up with.
    pub(super) fn expect(&mut self, expr: ExprId, wanted: TypeId) -> TypeId {
        let found = self.value(expr);
        if !self.fits(found, wanted) {
            return self.mismatch(expr, &self.describe(wanted), found);
        }
        self.settle(expr, wanted);
        if found == TypeId::ERROR { found } else { wanted }
    }

    /// Checks `expr` where there is no context.
    pub(super) fn closed(&mut self, expr: ExprId) -> TypeId {
        self.value(expr);
        self.close(expr)
    }

    /// Checks an integer that has no context: an index, a length or a shift count.
    pub(super) fn integer(&mut self, expr: ExprId) -> TypeId {
        let ty = self.value(expr);
        if !self.facts.types[ty].is_integer() {
            return self.mismatch(expr, "an integer", ty);
        }
        self.close(expr)
    }

    /// Settles an open expression on its default type.
    pub(super) fn close(&mut self, expr: ExprId) -> TypeId {
        let ty = self.default_for(self.facts.exprs[expr].ty, self.program.exprs[expr].span);
        self.settle(expr, ty);
        ty
    }

    fn default_for(&mut self, ty: TypeId, span: Span) -> TypeId {
        match self.facts.types[ty] {
            Type::AnyInteger => TypeId::I64,
            Type::AnyFloat => TypeId::F64,
            Type::AnyPointer => self.error(span, "nothing here says what `null` points to"),
            Type::Array(element, length) if self.is_open(element) => {
                let element = self.default_for(element, span);
                self.compound(Type::Array(element, length), span)
            }
            _ => ty,
        }
    }

    /// Gives `expr`, if it is open, the type `ty`, which it fits.
    #[inline]
    pub(super) fn settle(&mut self, expr: ExprId, ty: TypeId) {
        if self.facts.exprs[expr].ty != ty && ty != TypeId::ERROR {
            self.unsettled.push((expr, ty));
            while let Some((expr, ty)) = self.unsettled.pop() {
                if self.is_open(self.facts.exprs[expr].ty) {
                    self.settle_one(expr, ty);
                }
            }
        }
    }

    fn settle_one(&mut self, expr: ExprId, ty: TypeId) {
        self.facts.exprs[expr].ty = ty;
        let bits = match (self.program.exprs[expr].kind, self.facts.types[ty]) {
            (ExprKind::Integer { magnitude, negative }, Type::Integer { bits, signed }) => {
                let value = if negative { -i128::from(magnitude) } else { magnitude.into() };
                let lowest = if signed { -1 << (bits - 1) } else { 0 };
                let highest = lowest + (1 << bits) - 1;
                if !(lowest..=highest).contains(&value) {
                    let ty = self.describe(ty);
                    let range = format!("{lowest} to {highest}");
                    self.error_at(
                        expr,
                        format!("{value} does not fit in {ty}, which holds {range}"),
                    );
                }
                value as u64 & u64::MAX >> (64 - bits)
            }
            (ExprKind::Float { digits }, _) => self.float_bits(digits, ty),
            (ExprKind::Null, _) => 0,
            (ExprKind::Unary(_, operand), _) => return self.unsettled.push((operand, ty)),
            (ExprKind::Binary(Binary { left, right, .. }), _) => {
                return self.unsettled.extend([(right, ty), (left, ty)]);
            }
            (ExprKind::Array(elements), Type::Array(ty, _)) => {
                return self.unsettled.extend(elements.iter().rev().map(|&element| (element, ty)));
            }
            (ExprKind::Repeat { element, .. }, Type::Array(ty, _)) => {
                return self.unsettled.push((element, ty));
            }
            _ => unreachable!("only literals and operators on them are open"),
        };
        self.facts.exprs[expr].meaning = Meaning::Constant(Constant::Bits(bits));
    }

    fn float_bits(&mut self, digits: Span, ty: TypeId) -> u64 {
        let text = self.program.source[digits.range()].replace('_', "");
        let bits = match ty {
            TypeId::F32 => {
                text.parse().ok().filter(|x: &f32| x.is_finite()).map(|x| x.to_bits().into())
            }
            _ => text.parse().ok().filter(|x: &f64| x.is_finite()).map(f64::to_bits),
        };
        bits.unwrap_or_else(|| {
            self.error(digits, format!("this literal is too large for {}", self.describe(ty)));
            0
        })
    }
}
