//! Parses items, statements and types by recursive descent.
//!
//! After an error the parser skips to the end of the statement or item, and goes on from there.

use super::ast::*;
use super::lexer::Lexer;
use super::names::Name;
use super::token::{Kind, Token};
use crate::limits;
use bumpalo::Bump;
use cranelift_entity::PrimaryMap;
use sinopia_ir::diagnostic::{Diagnostic, Span};
use smallvec::SmallVec;

/// An error that has been reported.
pub(super) struct Reported;
pub(super) type Parsed<T> = Result<T, Reported>;

pub(super) struct Parser<'a> {
    source: &'a str,
    lexer: Lexer<'a>,
    pub(super) arena: &'a Bump,
    pub(super) token: Token,
    following: Token,
    pub(super) previous: Span,
    pub(super) exprs: PrimaryMap<ExprId, Expr<'a>>,
    /// The statements of all open blocks, innermost last.
    open_statements: Vec<Statement<'a>>,
    depth: u16,
    locals: u32,
    gave_up: bool,
}

pub(crate) fn parse<'a>(source: &'a str, arena: &'a Bump) -> Result<Program<'a>, Vec<Diagnostic>> {
    let mut lexer = Lexer::new(source);
    let mut parser = Parser {
        source,
        token: lexer.next(),
        following: lexer.next(),
        previous: Span::default(),
        lexer,
        arena,
        exprs: PrimaryMap::with_capacity(source.len() / 6),
        open_statements: Vec::new(),
        depth: 0,
        locals: 0,
        gave_up: false,
    };
    let mut items = PrimaryMap::new();
    while parser.token.kind != Kind::End {
        let start = parser.token.span;
        match parser.item() {
            Ok(item) => drop(items.push(item)),
            Err(Reported) => parser.skip_item(start),
        }
    }
    let Lexer { names, texts, errors, .. } = parser.lexer;
    if errors.is_empty() {
        Ok(Program { source, names, texts, items, exprs: parser.exprs })
    } else {
        Err(errors)
    }
}

impl<'a> Parser<'a> {
    pub(super) fn advance(&mut self) -> Token {
        let token = self.token;
        self.previous = token.span;
        self.token = std::mem::replace(&mut self.following, self.lexer.next());
        token
    }

    pub(super) fn eat(&mut self, kind: Kind) -> bool {
        let found = self.token.kind == kind;
        if found {
            self.advance();
        }
        found
    }

    pub(super) fn expect(&mut self, kind: Kind) -> Parsed<()> {
        if self.eat(kind) { Ok(()) } else { self.expected(&format!("`{}`", kind.spelling())) }
    }

    #[cold]
    pub(super) fn expected<T>(&mut self, wanted: &str) -> Parsed<T> {
        let found = &self.source[self.token.span.range()];
        match self.token.kind {
            Kind::Invalid => Err(Reported),
            Kind::End => self.fail(self.previous, format!("expected {wanted}, but the file ends")),
            Kind::Text => self.fail(self.token.span, format!("expected {wanted}, found a string")),
            _ => self.fail(self.token.span, format!("expected {wanted}, found `{found}`")),
        }
    }

    #[cold]
    pub(super) fn fail<T>(&mut self, span: Span, message: impl Into<String>) -> Parsed<T> {
        let errors = &mut self.lexer.errors;
        let at_end = self.token.kind == Kind::End;
        // A file that ends early would otherwise be reported by every open block.
        if !self.gave_up && (errors.is_empty() || !at_end) {
            errors.push(Diagnostic::new(span, message));
        }
        if errors.len() > limits::ERRORS {
            self.give_up();
        }
        Err(Reported)
    }

    fn give_up(&mut self) {
        self.gave_up = true;
        self.lexer.give_up();
        self.advance();
        self.advance();
    }

    #[cold]
    pub(super) fn too_deep<T>(&mut self) -> Parsed<T> {
        let message = format!("this nests more than {} levels deep", limits::NESTING);
        let failure = self.fail(self.previous, message);
        self.give_up();
        failure
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == limits::NESTING {
            return self.too_deep();
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// Parses a comma-separated list, and the mark that closes it.
    pub(super) fn list<T: Copy>(
        &mut self,
        close: Kind,
        mut element: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<&'a [T]> {
        let mut elements = SmallVec::<[T; 8]>::new();
        while !self.eat(close) {
            elements.push(element(self)?);
            if !self.eat(Kind::Comma) && self.token.kind != close {
                return self.expected(&format!("`,` or `{}`", close.spelling()));
            }
        }
        Ok(self.arena.alloc_slice_copy(&elements))
    }

    pub(super) fn ident(&mut self) -> Parsed<Ident> {
        if self.token.kind != Kind::Name {
            return self.expected("a name");
        }
        let token = self.advance();
        Ok(Ident { name: Name::from_u32(token.value as u32), span: token.span })
    }

    /// A missing `;` is reported where it belongs, not at the next line's first token.
    fn semicolon(&mut self) -> Parsed<()> {
        if self.eat(Kind::Semicolon) {
            return Ok(());
        }
        let gap = &self.source[self.previous.end as usize..self.token.span.start as usize];
        if !gap.contains('\n') {
            return self.expected("`;`");
        }
        // The next line most likely starts afresh, so nothing needs skipping.
        self.fail(self.previous, "expected `;` after this").or(Ok(()))
    }

    /// Whether the next tokens can only start an item.
    fn at_item(&self) -> bool {
        matches!(self.token.kind, Kind::Pub | Kind::Extern | Kind::Struct)
            || (self.token.kind == Kind::Fn && self.following.kind == Kind::Name)
    }

    fn skip_item(&mut self, start: Span) {
        let mut braces = 0;
        loop {
            let at_item = self.at_item() && self.token.span != start;
            match self.token.kind {
                _ if at_item => return,
                Kind::End => return,
                Kind::Var | Kind::Const if braces == 0 && self.token.span != start => return,
                Kind::OpenBrace => braces += 1,
                Kind::CloseBrace if braces > 0 => braces -= 1,
                _ => {}
            }
            self.advance();
        }
    }

    /// Skips to the end of the statement that starts at `start`, with the braces opened in it.
    fn skip_statement(&mut self, start: Span) {
        let mut again =
            Lexer::new(&self.source[start.start as usize..self.token.span.start as usize]);
        let mut braces = 0;
        loop {
            match again.next().kind {
                Kind::OpenBrace => braces += 1,
                Kind::CloseBrace => braces -= 1,
                Kind::End => break,
                _ => {}
            }
        }
        while self.token.kind != Kind::End && !self.at_item() {
            match self.token.kind {
                Kind::CloseBrace if braces <= 0 => return,
                Kind::OpenBrace => braces += 1,
                Kind::CloseBrace => braces -= 1,
                _ => {}
            }
            let ends = matches!(self.advance().kind, Kind::Semicolon | Kind::CloseBrace);
            let starts = !matches!(self.token.kind, Kind::Else | Kind::Semicolon | Kind::Integer);
            if ends && starts && braces <= 0 {
                return;
            }
        }
    }

    fn item(&mut self) -> Parsed<Item<'a>> {
        let first_expr = self.exprs.len();
        let public = self.eat(Kind::Pub);
        let keyword = self.token.kind;
        match keyword {
            Kind::Fn | Kind::Var => {}
            _ if public => return self.expected("`fn` or `var` after `pub`"),
            Kind::Extern | Kind::Struct | Kind::Const => {}
            _ => return self.expected("an item (`fn`, `extern fn`, `struct`, `const` or `var`)"),
        }
        self.advance();
        if keyword == Kind::Extern {
            self.expect(Kind::Fn)?;
        }
        let ident = self.ident()?;
        let mut kind = match keyword {
            Kind::Struct => {
                self.expect(Kind::OpenBrace)?;
                let field = |this: &mut Self| Ok((this.ident()?, this.annotation()?));
                ItemKind::Struct { fields: self.list(Kind::CloseBrace, field)? }
            }
            Kind::Const => {
                let ty = self.annotation()?;
                self.expect(Kind::Assign)?;
                ItemKind::Const { ty, value: self.expression()? }
            }
            Kind::Var => ItemKind::Global { ty: self.annotation()?, value: self.initialiser()? },
            _ => {
                let mut names = Vec::new();
                let signature = self.signature(|this| {
                    names.push(this.ident()?);
                    this.annotation()
                })?;
                let params = self.arena.alloc_slice_copy(&names);
                ItemKind::Function { signature, params, body: None }
            }
        };
        let header_exprs = first_expr..self.exprs.len();
        match &mut kind {
            ItemKind::Function { params, body, .. } if keyword == Kind::Fn => {
                self.locals = params.len() as u32;
                *body = Some(self.block()?);
            }
            ItemKind::Struct { .. } => {}
            _ => self.semicolon()?,
        }
        Ok(Item { ident, public, kind, header_exprs })
    }

    fn signature(
        &mut self,
        mut param: impl FnMut(&mut Self) -> Parsed<TypeExpr<'a>>,
    ) -> Parsed<Signature<'a>> {
        self.expect(Kind::OpenParen)?;
        let mut params = Vec::new();
        let mut variadic = false;
        self.list(Kind::CloseParen, |this| {
            if variadic {
                return this.expected("`)` after `...`");
            }
            variadic = this.eat(Kind::Ellipsis);
            if !variadic {
                params.push(param(this)?);
            }
            Ok(())
        })?;
        let result = if self.eat(Kind::Arrow) { Some(self.boxed_type()?) } else { None };
        Ok(Signature { params: self.arena.alloc_slice_copy(&params), result, variadic })
    }

    fn annotation(&mut self) -> Parsed<TypeExpr<'a>> {
        if !self.eat(Kind::Colon) {
            return self.expected("`:` and a type");
        }
        self.type_expr()
    }

    fn initialiser(&mut self) -> Parsed<Option<ExprId>> {
        self.eat(Kind::Assign).then(|| self.expression()).transpose()
    }

    pub(super) fn boxed_type(&mut self) -> Parsed<&'a TypeExpr<'a>> {
        let ty = self.nested(Self::type_expr)?;
        Ok(self.arena.alloc(ty))
    }

    fn type_expr(&mut self) -> Parsed<TypeExpr<'a>> {
        let start = self.token.span;
        let kind = if self.token.kind == Kind::Name {
            TypeExprKind::Named(self.ident()?.name)
        } else if self.eat(Kind::Star) {
            TypeExprKind::Pointer(self.boxed_type()?)
        } else if self.eat(Kind::OpenBracket) {
            let element = self.boxed_type()?;
            self.expect(Kind::Semicolon)?;
            let length = self.expression()?;
            self.expect(Kind::CloseBracket)?;
            TypeExprKind::Array(element, length)
        } else if self.eat(Kind::Fn) {
            let signature = self.signature(|this| this.nested(Self::type_expr))?;
            TypeExprKind::Function(self.arena.alloc(signature))
        } else {
            return self.expected("a type");
        };
        Ok(TypeExpr { kind, span: start.to(self.previous) })
    }

    fn block(&mut self) -> Parsed<Block<'a>> {
        let open = self.token.span;
        self.expect(Kind::OpenBrace)?;
        let first = self.open_statements.len();
        while !matches!(self.token.kind, Kind::CloseBrace | Kind::End) && !self.at_item() {
            let span = self.token.span;
            match self.nested(Self::statement) {
                Ok(kind) => self.open_statements.push(Statement { kind, span }),
                Err(Reported) => self.skip_statement(span),
            }
        }
        let statements = self.arena.alloc_slice_copy(&self.open_statements[first..]);
        self.open_statements.truncate(first);
        if !self.eat(Kind::CloseBrace) {
            return self.fail(open, "this `{` has no closing `}`");
        }
        Ok(Block { statements, end: self.previous })
    }

    fn boxed_block(&mut self) -> Parsed<&'a Block<'a>> {
        let block = self.block()?;
        Ok(self.arena.alloc(block))
    }

    fn new_local(&mut self) -> LocalId {
        self.locals += 1;
        LocalId::from_u32(self.locals - 1)
    }

    fn statement(&mut self) -> Parsed<StatementKind<'a>> {
        let kind = match self.token.kind {
            Kind::If => return self.if_chain(),
            Kind::For => return self.for_loop(),
            Kind::Match => return self.match_statement(),
            Kind::OpenBrace => return Ok(StatementKind::Block(self.boxed_block()?)),
            Kind::While => {
                self.advance();
                let condition = self.head_expression()?;
                return Ok(StatementKind::While { condition, body: self.boxed_block()? });
            }
            Kind::Name if self.following.kind == Kind::Colon => {
                let label = self.ident()?;
                self.advance();
                return Ok(StatementKind::Label(label));
            }
            Kind::Let | Kind::Var => self.declaration()?,
            Kind::Break | Kind::Continue | Kind::Goto | Kind::Return => match self.advance().kind {
                Kind::Break => StatementKind::Break,
                Kind::Continue => StatementKind::Continue,
                Kind::Goto => StatementKind::Goto(self.ident()?),
                _ if self.token.kind == Kind::Semicolon => StatementKind::Return(None),
                _ => StatementKind::Return(Some(self.expression()?)),
            },
            Kind::Const => {
                return self.fail(self.token.span, "a `const` stands outside functions; use `let`");
            }
            _ => self.assignment_or_call()?,
        };
        self.semicolon()?;
        Ok(kind)
    }

    fn declaration(&mut self) -> Parsed<StatementKind<'a>> {
        let mutable = self.advance().kind == Kind::Var;
        let ident = self.ident()?;
        let ty = self.eat(Kind::Colon).then(|| self.type_expr()).transpose()?;
        let value = self.initialiser()?;
        if value.is_none() && !mutable {
            return self.expected("`=` and the value that a `let` needs");
        } else if value.is_none() && ty.is_none() {
            return self.expected("`:` and a type, or `=` and a value");
        }
        let declaration = Declaration { local: self.new_local(), ident, mutable, ty, value };
        Ok(StatementKind::Declare(self.arena.alloc(declaration)))
    }

    fn assignment_or_call(&mut self) -> Parsed<StatementKind<'a>> {
        let place = self.expression()?;
        let op = match self.token.kind {
            Kind::Assign => None,
            Kind::PlusAssign => Some(BinaryOp::Add),
            Kind::MinusAssign => Some(BinaryOp::Sub),
            Kind::StarAssign => Some(BinaryOp::Mul),
            Kind::SlashAssign => Some(BinaryOp::Div),
            Kind::PercentAssign => Some(BinaryOp::Rem),
            Kind::AmpAssign => Some(BinaryOp::And),
            Kind::BarAssign => Some(BinaryOp::Or),
            Kind::CaretAssign => Some(BinaryOp::Xor),
            Kind::ShlAssign => Some(BinaryOp::Shl),
            Kind::ShrAssign => Some(BinaryOp::Shr),
            _ if matches!(self.exprs[place].kind, ExprKind::Call(..)) => {
                return Ok(StatementKind::Call(place));
            }
            Kind::Semicolon | Kind::CloseBrace => {
                let message = "this value is unused; a statement is a call or an assignment";
                return self.fail(self.exprs[place].span, message);
            }
            _ => return self.expected("an assignment or a call"),
        };
        let at = self.advance().span.start;
        Ok(StatementKind::Assign { place, op, at, value: self.expression()? })
    }

    fn if_chain(&mut self) -> Parsed<StatementKind<'a>> {
        let mut arms = SmallVec::<[_; 2]>::new();
        let otherwise = loop {
            self.advance();
            arms.push((self.head_expression()?, self.block()?));
            if !self.eat(Kind::Else) {
                break None;
            } else if self.token.kind != Kind::If {
                break Some(self.boxed_block()?);
            }
        };
        Ok(StatementKind::If { arms: self.arena.alloc_slice_copy(&arms), otherwise })
    }

    fn for_loop(&mut self) -> Parsed<StatementKind<'a>> {
        self.advance();
        let (ident, counter) = (self.ident()?, self.new_local());
        self.expect(Kind::In)?;
        let from = self.head_expression()?;
        self.expect(Kind::Range)?;
        let (to, body) = (self.head_expression()?, self.block()?);
        Ok(StatementKind::For(self.arena.alloc(For { counter, ident, from, to, body })))
    }

    fn match_statement(&mut self) -> Parsed<StatementKind<'a>> {
        self.advance();
        let value = self.head_expression()?;
        self.expect(Kind::OpenBrace)?;
        let mut arms = Vec::<Arm>::new();
        while !self.eat(Kind::CloseBrace) {
            if self.token.kind == Kind::Comma {
                return self.fail(self.token.span, "`match` arms are not separated by commas");
            } else if arms.last().is_some_and(|arm| arm.patterns.is_empty()) {
                return self.fail(self.token.span, "the `_` arm must be the last");
            }
            let mut patterns = SmallVec::<[_; 4]>::new();
            if &self.source[self.token.span.range()] == "_" {
                self.advance();
            } else {
                patterns.push(self.pattern()?);
                while self.eat(Kind::Bar) {
                    patterns.push(self.pattern()?);
                }
            }
            self.expect(Kind::FatArrow)?;
            let patterns = self.arena.alloc_slice_copy(&patterns);
            arms.push(Arm { patterns, body: self.block()? });
        }
        Ok(StatementKind::Match { value, arms: self.arena.alloc_slice_copy(&arms) })
    }
}
