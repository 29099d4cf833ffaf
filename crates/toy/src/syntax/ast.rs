//! The syntax tree. Expressions are numbered, so that the checker can keep facts beside them;
//! all else lives in a bump arena.

use super::names::{Name, Names};
use cranelift_entity::{PrimaryMap, entity_impl};
use sinopia_ir::diagnostic::Span;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ExprId(u32);
entity_impl!(ExprId);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ItemId(u32);
entity_impl!(ItemId);

/// A variable, parameter or counter, numbered within its function. Parameters come first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct LocalId(u32);
entity_impl!(LocalId);

pub(crate) struct Program<'a> {
    pub(crate) source: &'a str,
    pub(crate) names: Names<'a>,
    pub(crate) texts: Vec<Vec<u8>>,
    pub(crate) items: PrimaryMap<ItemId, Item<'a>>,
    pub(crate) exprs: PrimaryMap<ExprId, Expr<'a>>,
}

impl Program<'_> {
    /// Descends through the left operands of `expr`, pushes each binary operation on `chain`, and
    /// returns the leftmost operand. Popping `chain` then gives the operations in the order that
    /// they run, so a sum of any length needs no recursion.
    pub(crate) fn unchain(&self, mut expr: ExprId, chain: &mut Vec<(ExprId, Binary)>) -> ExprId {
        while let ExprKind::Binary(binary) = self.exprs[expr].kind {
            chain.push((expr, binary));
            expr = binary.left;
        }
        expr
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Ident {
    pub(crate) name: Name,
    pub(crate) span: Span,
}

pub(crate) struct Item<'a> {
    pub(crate) ident: Ident,
    pub(crate) public: bool,
    pub(crate) kind: ItemKind<'a>,
    /// The expressions that stand in the item, outside any function body.
    pub(crate) header_exprs: Range<usize>,
}

#[derive(Clone, Copy)]
pub(crate) enum ItemKind<'a> {
    /// An `extern` function has no body.
    Function {
        signature: Signature<'a>,
        params: &'a [Ident],
        body: Option<Block<'a>>,
    },
    Struct {
        fields: &'a [(Ident, TypeExpr<'a>)],
    },
    Const {
        ty: TypeExpr<'a>,
        value: ExprId,
    },
    Global {
        ty: TypeExpr<'a>,
        value: Option<ExprId>,
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Signature<'a> {
    pub(crate) params: &'a [TypeExpr<'a>],
    pub(crate) result: Option<&'a TypeExpr<'a>>,
    pub(crate) variadic: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct TypeExpr<'a> {
    pub(crate) kind: TypeExprKind<'a>,
    pub(crate) span: Span,
}

#[derive(Clone, Copy)]
pub(crate) enum TypeExprKind<'a> {
    Named(Name),
    Pointer(&'a TypeExpr<'a>),
    Array(&'a TypeExpr<'a>, ExprId),
    Function(&'a Signature<'a>),
}

#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub(crate) statements: &'a [Statement<'a>],
    /// The closing brace.
    pub(crate) end: Span,
}

#[derive(Clone, Copy)]
pub(crate) struct Statement<'a> {
    pub(crate) kind: StatementKind<'a>,
    /// The first token.
    pub(crate) span: Span,
}

#[derive(Clone, Copy)]
pub(crate) enum StatementKind<'a> {
    Declare(&'a Declaration<'a>),
    /// `op` is that of a compound assignment; `at` is where the operator stands.
    Assign {
        place: ExprId,
        op: Option<BinaryOp>,
        at: u32,
        value: ExprId,
    },
    /// A whole `if … else if … else` chain.
    If {
        arms: &'a [(ExprId, Block<'a>)],
        otherwise: Option<&'a Block<'a>>,
    },
    While {
        condition: ExprId,
        body: &'a Block<'a>,
    },
    For(&'a For<'a>),
    Match {
        value: ExprId,
        arms: &'a [Arm<'a>],
    },
    Break,
    Continue,
    Label(Ident),
    Goto(Ident),
    Return(Option<ExprId>),
    Call(ExprId),
    Block(&'a Block<'a>),
}

pub(crate) struct Declaration<'a> {
    pub(crate) local: LocalId,
    pub(crate) ident: Ident,
    pub(crate) mutable: bool,
    pub(crate) ty: Option<TypeExpr<'a>>,
    pub(crate) value: Option<ExprId>,
}

pub(crate) struct For<'a> {
    pub(crate) counter: LocalId,
    pub(crate) ident: Ident,
    pub(crate) from: ExprId,
    pub(crate) to: ExprId,
    pub(crate) body: Block<'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct Arm<'a> {
    /// Empty for `_`.
    pub(crate) patterns: &'a [ExprId],
    pub(crate) body: Block<'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct Expr<'a> {
    pub(crate) kind: ExprKind<'a>,
    pub(crate) span: Span,
    /// How deep a walk of this expression recurses.
    pub(super) height: u16,
    /// Whether it contains a call, and so can write memory.
    pub(crate) calls: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum ExprKind<'a> {
    Integer {
        magnitude: u64,
        negative: bool,
    },
    /// The digits stay text until the type is known, so that they are rounded once.
    Float {
        digits: Span,
    },
    Character(u8),
    Bool(bool),
    /// An index into [`Program::texts`].
    Text(u32),
    Null,
    Name(Name),
    Unary(UnaryOp, ExprId),
    Binary(Binary),
    Cast(ExprId, &'a TypeExpr<'a>),
    Sizeof(&'a TypeExpr<'a>),
    Call(ExprId, &'a [ExprId]),
    /// `at` is where the `[` stands.
    Index {
        base: ExprId,
        index: ExprId,
        at: u32,
    },
    Field(ExprId, Ident),
    Struct(Name, &'a [(Ident, ExprId)]),
    Array(&'a [ExprId]),
    Repeat {
        element: ExprId,
        count: ExprId,
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Binary {
    pub(crate) op: BinaryOp,
    /// Where the operator stands.
    pub(crate) at: u32,
    pub(crate) left: ExprId,
    pub(crate) right: ExprId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum UnaryOp {
    Negate,
    Not,
    Deref,
    AddressOf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BinaryOp {
    Mul,
    Div,
    Rem,
    Add,
    Sub,
    Shl,
    Shr,
    And,
    Xor,
    Or,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    AndThen,
    OrElse,
}

impl BinaryOp {
    pub(crate) fn spelling(self) -> &'static str {
        const SPELLINGS: [&str; 18] = [
            "*", "/", "%", "+", "-", "<<", ">>", "&", "^", "|", "==", "!=", "<", "<=", ">", ">=",
            "&&", "||",
        ];
        SPELLINGS[self as usize]
    }

    pub(crate) fn compares(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge)
    }

    pub(crate) fn shifts(self) -> bool {
        matches!(self, Self::Shl | Self::Shr)
    }

    pub(crate) fn short_circuits(self) -> bool {
        matches!(self, Self::AndThen | Self::OrElse)
    }
}
