//! Parses expressions by precedence climbing.

use super::ast::*;
use super::parser::{Parsed, Parser};
use super::token::Kind;
use crate::limits;
use sinopia_ir::diagnostic::Span;

/// Whether `Name {` starts a struct literal. In the head of a statement it starts the body.
#[derive(Clone, Copy, PartialEq)]
enum Braces {
    Literal,
    Body,
}

/// The operator that a token spells, and how tightly it binds.
fn binary_op(kind: Kind) -> Option<(BinaryOp, u8)> {
    Some(match kind {
        Kind::Star => (BinaryOp::Mul, 9),
        Kind::Slash => (BinaryOp::Div, 9),
        Kind::Percent => (BinaryOp::Rem, 9),
        Kind::Plus => (BinaryOp::Add, 8),
        Kind::Minus => (BinaryOp::Sub, 8),
        Kind::Shl => (BinaryOp::Shl, 7),
        Kind::Shr => (BinaryOp::Shr, 7),
        Kind::Amp => (BinaryOp::And, 6),
        Kind::Caret => (BinaryOp::Xor, 5),
        Kind::Bar => (BinaryOp::Or, 4),
        Kind::Eq => (BinaryOp::Eq, 3),
        Kind::Ne => (BinaryOp::Ne, 3),
        Kind::Lt => (BinaryOp::Lt, 3),
        Kind::Le => (BinaryOp::Le, 3),
        Kind::Gt => (BinaryOp::Gt, 3),
        Kind::Ge => (BinaryOp::Ge, 3),
        Kind::AmpAmp => (BinaryOp::AndThen, 2),
        Kind::BarBar => (BinaryOp::OrElse, 1),
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    pub(super) fn expression(&mut self) -> Parsed<ExprId> {
        self.nested(|this| this.binary(0, Braces::Literal))
    }

    /// The expression after `if`, `while`, `in`, `..` or `match`.
    pub(super) fn head_expression(&mut self) -> Parsed<ExprId> {
        self.binary(0, Braces::Body)
    }

    pub(super) fn pattern(&mut self) -> Parsed<ExprId> {
        let pattern = self.unary(Braces::Body)?;
        match self.exprs[pattern].kind {
            ExprKind::Integer { .. } | ExprKind::Character(_) | ExprKind::Name(_) => Ok(pattern),
            _ => self.fail(self.exprs[pattern].span, "expected an integer literal or a constant"),
        }
    }

    /// Adds an expression that runs from `start` to the last token read.
    fn add(&mut self, start: Span, kind: ExprKind<'a>) -> Parsed<ExprId> {
        let (mut height, mut calls) = (0, matches!(kind, ExprKind::Call(..)));
        let mut operand = |id: ExprId, levels: u16| {
            height = height.max(self.exprs[id].height + levels);
            calls |= self.exprs[id].calls;
        };
        match kind {
            ExprKind::Binary(Binary { left, right, .. }) => {
                operand(left, u16::from(!matches!(self.exprs[left].kind, ExprKind::Binary(_))));
                operand(right, 1);
            }
            ExprKind::Unary(_, inner) | ExprKind::Field(inner, _) => operand(inner, 1),
            ExprKind::Cast(inner, ty) => {
                operand(inner, 1);
                height = height.max(self.type_height(ty));
            }
            ExprKind::Sizeof(ty) => height = self.type_height(ty),
            ExprKind::Index { base: first, index: second, .. }
            | ExprKind::Repeat { element: first, count: second } => {
                operand(first, 1);
                operand(second, 1);
            }
            ExprKind::Call(callee, args) => {
                args.iter().chain([&callee]).for_each(|&id| operand(id, 1));
            }
            ExprKind::Array(elements) => elements.iter().for_each(|&id| operand(id, 1)),
            ExprKind::Struct(_, fields) => fields.iter().for_each(|&(_, id)| operand(id, 1)),
            _ => {}
        }
        if height > limits::NESTING {
            return self.too_deep();
        }
        Ok(self.exprs.push(Expr { kind, span: start.to(self.previous), height, calls }))
    }

    fn type_height(&self, ty: &TypeExpr) -> u16 {
        1 + match ty.kind {
            TypeExprKind::Named(_) => 0,
            TypeExprKind::Pointer(target) => self.type_height(target),
            TypeExprKind::Array(element, length) => {
                self.type_height(element).max(self.exprs[length].height)
            }
            TypeExprKind::Function(Signature { params, result, .. }) => {
                params.iter().chain(*result).map(|ty| self.type_height(ty)).max().unwrap_or(0)
            }
        }
    }

    /// Parses the operators that bind more tightly than `floor`.
    fn binary(&mut self, floor: u8, braces: Braces) -> Parsed<ExprId> {
        let start = self.token.span;
        let mut left = self.unary(braces)?;
        while self.eat(Kind::As) {
            let ty = self.boxed_type()?;
            left = self.add(start, ExprKind::Cast(left, ty))?;
        }
        let mut compared = false;
        while let Some((op, binding)) = binary_op(self.token.kind).filter(|op| op.1 > floor) {
            if compared && op.compares() {
                return self.fail(self.token.span, "comparisons do not chain; join them with `&&`");
            }
            compared = op.compares();
            let at = self.advance().span.start;
            let right = self.nested(|this| this.binary(binding, braces))?;
            left = self.add(start, ExprKind::Binary(Binary { op, at, left, right }))?;
        }
        Ok(left)
    }

    fn unary(&mut self, braces: Braces) -> Parsed<ExprId> {
        let op = match self.token.kind {
            Kind::Minus => UnaryOp::Negate,
            Kind::Bang => UnaryOp::Not,
            Kind::Star => UnaryOp::Deref,
            Kind::Amp => UnaryOp::AddressOf,
            _ => return self.postfix(braces),
        };
        let start = self.advance().span;
        if op == UnaryOp::Negate && self.token.kind == Kind::Integer {
            let magnitude = self.advance().value;
            return self.add(start, ExprKind::Integer { magnitude, negative: true });
        }
        let operand = self.nested(|this| this.unary(braces))?;
        self.add(start, ExprKind::Unary(op, operand))
    }

    fn postfix(&mut self, braces: Braces) -> Parsed<ExprId> {
        let start = self.token.span;
        let mut base = self.primary(braces)?;
        loop {
            let kind = if self.eat(Kind::OpenParen) {
                ExprKind::Call(base, self.list(Kind::CloseParen, Self::expression)?)
            } else if self.eat(Kind::OpenBracket) {
                let (at, index) = (self.previous.start, self.expression()?);
                self.expect(Kind::CloseBracket)?;
                ExprKind::Index { base, index, at }
            } else if self.eat(Kind::Dot) {
                ExprKind::Field(base, self.ident()?)
            } else {
                return Ok(base);
            };
            base = self.add(start, kind)?;
        }
    }

    fn primary(&mut self, braces: Braces) -> Parsed<ExprId> {
        let token = self.token;
        let literal = match token.kind {
            Kind::Integer => ExprKind::Integer { magnitude: token.value, negative: false },
            Kind::Float => ExprKind::Float { digits: token.span },
            Kind::Character => ExprKind::Character(token.value as u8),
            Kind::Text => ExprKind::Text(token.value as u32),
            Kind::True | Kind::False => ExprKind::Bool(token.kind == Kind::True),
            Kind::Null => ExprKind::Null,
            Kind::Name => return self.name_or_struct(braces),
            Kind::OpenBracket => return self.array(),
            Kind::OpenParen => {
                self.advance();
                let inner = self.expression()?;
                self.expect(Kind::CloseParen)?;
                return Ok(inner);
            }
            Kind::Sizeof => {
                self.advance();
                self.expect(Kind::OpenParen)?;
                let ty = self.boxed_type()?;
                self.expect(Kind::CloseParen)?;
                return self.add(token.span, ExprKind::Sizeof(ty));
            }
            _ => return self.expected("an expression"),
        };
        self.advance();
        self.add(token.span, literal)
    }

    fn name_or_struct(&mut self, braces: Braces) -> Parsed<ExprId> {
        let Ident { name, span } = self.ident()?;
        if braces == Braces::Body || !self.eat(Kind::OpenBrace) {
            return self.add(span, ExprKind::Name(name));
        }
        let fields = self.list(Kind::CloseBrace, |this| {
            let field = this.ident()?;
            this.expect(Kind::Colon)?;
            Ok((field, this.expression()?))
        })?;
        self.add(span, ExprKind::Struct(name, fields))
    }

    fn array(&mut self) -> Parsed<ExprId> {
        let start = self.advance().span;
        if self.token.kind == Kind::CloseBracket {
            return self.fail(start.to(self.token.span), "an array cannot be empty");
        }
        let element = self.expression()?;
        if self.eat(Kind::Semicolon) {
            let count = self.expression()?;
            self.expect(Kind::CloseBracket)?;
            return self.add(start, ExprKind::Repeat { element, count });
        }
        if !self.eat(Kind::Comma) && self.token.kind != Kind::CloseBracket {
            return self.expected("`,` or `]`");
        }
        let rest = self.list(Kind::CloseBracket, Self::expression)?;
        let elements = self.arena.alloc_slice_copy(&[&[element], rest].concat());
        self.add(start, ExprKind::Array(elements))
    }
}
