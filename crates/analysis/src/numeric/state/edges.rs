//! What taking an edge shows.

use sinopia_ir::{Block, Edge, Expr, Flags, Opcode, Type, Value};

use super::{Formula, State};
use crate::Range;
use crate::numeric::subject::is_followed;
use crate::numeric::{Congruence, Linear, Number, Shape, Subject};

/// How many instructions back a test is followed.
const MAX_DEPTH: usize = 6;

impl<S: Shape> State<'_, S> {
    /// The state at the far end of `edge`, which is at `place` among its source's, unless it cannot
    /// be taken.
    pub(in crate::numeric) fn along(&self, edge: Edge, place: usize) -> Option<Self> {
        let func = self.subject.func;
        let (terminator, target) = (func.terminator(func.source(edge)), func.target(edge));
        let mut state = self.clone();
        let is_possible = match (func.opcode(terminator), func.args(terminator)) {
            _ if self.subject.ignored.contains(terminator.as_u32() as usize) => true,
            (Opcode::Branch, &[condition]) => state.assume(condition, place == 0, MAX_DEPTH),
            (Opcode::Switch, [selector, cases @ ..]) => match place.checked_sub(1) {
                Some(case) => state.compare(Opcode::Eq, *selector, cases[case], MAX_DEPTH),
                None => {
                    cases.iter().all(|&case| state.compare(Opcode::Ne, *selector, case, MAX_DEPTH))
                }
            },
            _ => true,
        };
        is_possible.then_some(())?;
        let moves = func.params(target).iter().zip(func.edge_args(edge));
        let moves = moves
            .filter(|(param, _)| is_followed(func.ty(**param)))
            .map(|(&param, &arg)| (param, Some(arg)));
        state.assign(&moves.collect::<Vec<_>>());
        state.enter(target);
        Some(state)
    }

    /// Forgets the SSA values that `block` has no use for.
    fn enter(&mut self, block: Block) {
        let subject @ Subject { func, liveness, .. } = self.subject;
        let is_own = |value| func.opcode(value) == Opcode::Param && func.block_of(value) == block;
        let is_live =
            |value| subject.is_cell(value) || is_own(value) || liveness.enters(value, block);
        self.formulas.0.retain(|&(value, _)| is_live(value));
        let formulas = &self.formulas.0;
        let is_needed = |value| {
            is_live(value) || formulas.iter().any(|(_, formula)| formula.linear.mentions(value))
        };
        self.numbers.0.retain(|&(value, _)| is_needed(value));
        self.relations.retain(is_needed);
    }

    /// Learns the value of `condition`. False if it cannot have that one.
    fn assume(&mut self, condition: Value, truth: bool, depth: usize) -> bool {
        if self.number(condition).range.single() == Some((!truth).into()) {
            return false;
        }
        self.narrow(condition, Number::within(Range::exactly(Type::I1, truth.into())), 0);
        let func = self.subject.func;
        let Some(depth) = depth.checked_sub(1).filter(|_| func.opcode(condition).is_pure()) else {
            return true;
        };
        let Expr { opcode, args: [a, b, _], .. } = func.expr(condition);
        match opcode {
            _ if opcode.is_int_compare() => self.compare(
                if truth { opcode } else { opcode.inverse().unwrap_or(opcode) },
                a,
                b,
                depth,
            ),
            Opcode::And | Opcode::Or if truth == (opcode == Opcode::And) => {
                self.assume(a, truth, depth) && self.assume(b, truth, depth)
            }
            Opcode::Xor if func.as_constant(b) == Some(1) => self.assume(a, !truth, depth),
            _ => true,
        }
    }

    /// Learns that `a OPCODE b` is true. False if it cannot be.
    fn compare(&mut self, opcode: Opcode, a: Value, b: Value, depth: usize) -> bool {
        let (func, ty) = (self.subject.func, self.subject.func.ty(a));
        if !is_followed(ty) {
            return true;
        }
        if self.orders(a, b).decide(opcode) == Some(false) {
            return false;
        }
        let (left, right) = (self.number(a), self.number(b));
        self.narrow(a, left.given(opcode, right, ty), depth);
        self.narrow(b, right.given(opcode.swapped().unwrap_or(opcode), left, ty), depth);
        if Self::RELATES && ty != Type::I1 && !self.relate(opcode, a, b) {
            return false;
        }
        // C tests the widened result of another test.
        if func.opcode(a) == Opcode::Zext
            && func.ty(func.arg(a, 0)) == Type::I1
            && let Some(bits) = self.number(a).range.single()
        {
            return self.assume(func.arg(a, 0), bits != 0, depth.saturating_sub(1));
        }
        true
    }

    /// Narrows `value`, and what it was made from.
    fn narrow(&mut self, value: Value, limit: Number, depth: usize) {
        let (func, ty) = (self.subject.func, self.subject.ty(value));
        if matches!(func.opcode(value), Opcode::Const | Opcode::Poison) {
            return;
        }
        let number = self.number(value).meet(limit, ty);
        self.set(value, number);
        if let Some(Formula { linear: Linear { terms, constant: 0 }, .. }) =
            self.formulas.get(value)
            && let [(cell, 1)] = terms[..]
            && self.subject.is_cell(cell)
            && self.subject.ty(cell) == ty
        {
            self.narrow(cell, number, 0);
        }
        let Some(depth) = depth.checked_sub(1).filter(|_| func.opcode(value).is_pure()) else {
            return;
        };
        let Expr { opcode, args: [a, b, _], .. } = func.expr(value);
        let constant = || func.as_int(b).map(i128::from);
        let operand = match opcode {
            Opcode::Sext => {
                Number { range: number.range.before_extension(opcode, func.ty(a)), ..number }
            }
            Opcode::Zext => Number::within(number.range.before_extension(opcode, func.ty(a))),
            Opcode::Add | Opcode::Sub => {
                let undo = if opcode == Opcode::Add { Opcode::Sub } else { Opcode::Add };
                Number::within(
                    number.range.binary(undo, Flags::empty(), self.number(b).range, ty).0,
                )
            }
            Opcode::Srem | Opcode::Urem | Opcode::And if number.range.single().is_some() => {
                let modulus = match (opcode, constant()) {
                    (Opcode::And, Some(mask @ 1..)) if mask & (mask + 1) == 0 => mask + 1,
                    (Opcode::Srem, Some(divisor @ 1..)) => divisor,
                    (Opcode::Urem, Some(divisor @ 1..))
                        if self.number(a).range.is_nonnegative() =>
                    {
                        divisor
                    }
                    _ => return,
                };
                Number {
                    congruence: Congruence::new(&[modulus], number.range.signed.0.into()),
                    ..Number::any(ty)
                }
            }
            _ => return,
        };
        self.narrow(a, operand, depth);
    }
}
