//! Lowers scalar expressions and conditions.

use super::function::{Home, Lowering};
use super::paths::Event;
use super::runtime::Trap;
use crate::arithmetic;
use crate::check::{Constant, Meaning};
use crate::syntax::ast::*;
use crate::types::Type;
use sinopia_ir::{self as ir, Block, Flags, Opcode, Value};
use smallvec::SmallVec;

impl Lowering<'_, '_> {
    /// The value of a scalar, or the address of an aggregate.
    pub(super) fn operand(&mut self, expr: ExprId) -> Value {
        if self.facts.type_of(expr).is_aggregate() {
            self.place(expr).address
        } else {
            self.scalar(expr)
        }
    }

    pub(super) fn scalar(&mut self, expr: ExprId) -> Value {
        match self.facts.exprs[expr].meaning {
            Meaning::Constant(Constant::Bits(bits)) => {
                return self
                    .builder
                    .func
                    .constant(self.facts.type_of(expr).in_register(), bits.into());
            }
            Meaning::Constant(address) => {
                return self.builder.func.symbol_address(self.unit.symbol_for(self.facts, address));
            }
            Meaning::Local(local) => match self.homes[local] {
                Some(Home::Value(value)) => return value,
                _ => self.note_use(expr),
            },
            _ => {}
        }
        let Expr { kind, span, .. } = self.facts.program.exprs[expr];
        match kind {
            ExprKind::Binary(_) => self.binary_chain(expr),
            ExprKind::Call(..) => self.call(expr, None).expect("the checker found a result"),
            ExprKind::Unary(UnaryOp::AddressOf, place) => {
                self.note_use(place);
                self.place_with(place, Flags::empty()).address
            }
            ExprKind::Unary(op @ (UnaryOp::Negate | UnaryOp::Not), operand) => {
                let operand = self.scalar(operand);
                self.locate(span.start);
                arithmetic::unary(&mut self.builder, op, operand)
            }
            ExprKind::Cast(operand, ty) => {
                let (from, to) = (self.facts.type_of(operand), self.facts.type_of(expr));
                let operand = self.scalar(operand);
                self.locate(ty.span.start);
                arithmetic::convert(&mut self.builder, operand, from, to)
            }
            _ => {
                let place = self.place(expr);
                self.locate(span.start);
                self.load(place)
            }
        }
    }

    /// If `expr` names a local variable, records that it must be initialised here.
    pub(super) fn note_use(&mut self, expr: ExprId) {
        if let Meaning::Local(local) = self.facts.exprs[expr].meaning {
            let event = Event::Use(self.facts.program.exprs[expr].span);
            self.paths.record(self.builder.block(), local, event);
        }
    }

    fn binary_chain(&mut self, expr: ExprId) -> Value {
        let outer = self.chain.len();
        let first = self.facts.program.unchain(expr, &mut self.chain);
        let mut value = self.scalar(first);
        while self.chain.len() > outer
            && let Some((_, Binary { op, at, left, right })) = self.chain.pop()
        {
            value = if op.short_circuits() {
                self.locate(at);
                self.short_circuit(op, value, right)
            } else {
                let right = self.scalar(right);
                self.locate(at);
                self.operate(op, self.facts.type_of(left), value, right)
            };
        }
        value
    }

    /// `a op b`, with its trap.
    pub(super) fn operate(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Value {
        if arithmetic::traps_on_zero(op, ty) {
            let zero = self.builder.func.int(ty.in_register(), 0);
            let nonzero = arithmetic::compare(&mut self.builder, Opcode::Ne, b, zero);
            self.trap_unless(nonzero, Trap::Division);
        }
        arithmetic::binary(&mut self.builder, op, ty, a, b)
    }

    fn short_circuit(&mut self, op: BinaryOp, left: Value, right: ExprId) -> Value {
        let (second, after) = (self.new_block(), self.new_block());
        let result = self.builder.func.add_param(after, ir::Type::I1);
        let decided = [self.builder.func.bool(op == BinaryOp::OrElse)];
        match op {
            BinaryOp::AndThen => self.builder.branch(left, (second, &[]), (after, &decided)),
            _ => self.builder.branch(left, (after, &decided), (second, &[])),
        };
        self.builder.switch_to(second);
        let right = self.scalar(right);
        self.builder.jump(after, &[right]);
        self.builder.switch_to(after);
        result
    }

    /// Ends the block by going to `yes` or `no`. Both edges are made even for a constant, since the
    /// checks of paths assume that any condition can go either way.
    pub(super) fn condition(&mut self, mut expr: ExprId, mut yes: Block, mut no: Block) {
        let mut later = SmallVec::<[_; 4]>::new();
        loop {
            match self.facts.program.exprs[expr].kind {
                ExprKind::Unary(UnaryOp::Not, operand) => (expr, yes, no) = (operand, no, yes),
                ExprKind::Binary(Binary { op, left, right, .. }) if op.short_circuits() => {
                    let second = self.new_block();
                    later.push((second, (right, yes, no)));
                    expr = left;
                    *(if op == BinaryOp::AndThen { &mut yes } else { &mut no }) = second;
                }
                _ => {
                    let value = self.scalar(expr);
                    self.builder.branch(value, (yes, &[]), (no, &[]));
                    let Some((block, operand)) = later.pop() else { return };
                    self.builder.switch_to(block);
                    (expr, yes, no) = operand;
                }
            }
        }
    }
}
