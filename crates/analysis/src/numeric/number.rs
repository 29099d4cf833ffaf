//! The reduced product of the domains that speak of one integer at a time.

use sinopia_ir::{Expr, Flags, Function, Opcode, Operation, Type, Value, evaluate};

use super::{Congruence, Reading, Signs};
use crate::{Orders, Range};

/// What is known of one integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    /// Its interval.
    pub range: Range,
    pub(super) signs: Signs,
    pub(super) congruence: Congruence,
}

impl Number {
    /// Any integer in `range`.
    pub(super) fn within(range: Range) -> Self {
        Self { range, signs: Signs::ANY, congruence: Congruence::ANY }.reduced()
    }

    pub(super) fn any(ty: Type) -> Self {
        Self::within(Range::full(ty))
    }

    fn reduced(mut self) -> Self {
        self.signs = self.signs.meet(Signs::of(self.range));
        if self.range.single().is_some() {
            self.congruence = Congruence { modulus: 0, residue: self.range.signed.0 };
        }
        self
    }

    /// Its least and greatest values.
    pub fn bounds(self, reading: Reading) -> (i128, i128) {
        reading.bounds(self.range)
    }

    /// The signs that it can have.
    pub fn signs(self, reading: Reading) -> Signs {
        if reading == Reading::Signed { self.signs } else { self.signs.unsigned() }
    }

    /// Its class, as an integer of type `ty`.
    pub fn congruence(self, reading: Reading, ty: Type) -> Congruence {
        let agrees = reading == Reading::Signed || self.range.is_nonnegative();
        if agrees { self.congruence } else { self.congruence.wrapped(ty) }
    }

    pub(super) fn join(self, other: Self) -> Self {
        Self {
            range: self.range.join(other.range),
            signs: self.signs.join(other.signs),
            congruence: self.congruence.join(other.congruence),
        }
    }

    pub(super) fn meet(self, other: Self, ty: Type) -> Self {
        Self {
            range: self.range.meet(other.range, ty),
            signs: self.signs.meet(other.signs),
            congruence: self.congruence.meet(other.congruence),
        }
        .reduced()
    }

    /// The orders that it can be in with `other`.
    pub(super) fn orders(self, other: Self) -> Orders {
        let may_be_equal = self.signs.meet(other.signs) != Signs::NONE
            && self.congruence.overlaps(other.congruence);
        let orders = Orders::between(self.range, other.range);
        if may_be_equal { orders } else { orders.and(Orders::of(Opcode::Ne)) }
    }

    /// What is left of it where `self OPCODE other` is true.
    pub(super) fn given(self, opcode: Opcode, other: Self, ty: Type) -> Self {
        let mut limit = Self::within(self.range.given(opcode, other.range, ty));
        match opcode {
            Opcode::Eq => limit = other,
            Opcode::Ne if other.range.single() == Some(0) => limit.signs = Signs::NONZERO,
            _ => {}
        }
        self.meet(limit, ty)
    }

    /// The result of the pure `inst` with these `flags`, and the flags that its operands prove. It
    /// `is_square` if its two operands are known to be equal.
    pub(super) fn of(
        func: &Function,
        inst: Value,
        flags: Flags,
        is_square: bool,
        operand: impl Fn(Value) -> Self,
    ) -> (Self, Flags) {
        let expr @ Expr { opcode, ty, args } = func.expr(inst);
        let (first, last) = (args[0], expr.operands()[expr.operands().len() - 1]);
        let (a, b, from) = (operand(first), operand(last), func.ty(first));
        if opcode == Opcode::Select {
            let result = match a.range.single() {
                Some(0) => b,
                Some(_) => operand(args[1]),
                None => operand(args[1]).join(b),
            };
            return (result, Flags::empty());
        }
        let on = |a: Range, b: Range| {
            Range::of_promising(func, inst, flags, |value| if value == first { a } else { b })
        };
        let (mut range, proved) = on(a.range, b.range);
        if let (Some(a), Some(b)) = (a.range.single(), b.range.single()) {
            let operation = Operation { flags: Flags::empty(), ..func.operation(inst) };
            let operands = [Some(a.into()), Some(b.into())];
            if let Ok(Some(bits)) = evaluate(operation, &operands[..expr.operands().len()]) {
                return (Self::within(Range::exactly(ty, bits as u64)), proved);
            }
        }
        // The rule of signs: the operation on each pair of signs by itself.
        let mut signs = Signs::ANY;
        if opcode == Opcode::Mul
            && (is_square || a.signs == Signs::NONZERO || b.signs == Signs::NONZERO)
        {
            let part = |of: Self, bounds| of.range.meet(Range::signed_between(ty, bounds), ty);
            let pairs = a.signs.parts().flat_map(|x| b.signs.parts().map(move |y| (x, y)));
            let results = pairs
                .filter(|(x, y)| !is_square || x == y)
                .map(|(x, y)| Self::within(on(part(a, x), part(b, y)).0));
            if let Some(all) = results.reduce(Self::join) {
                (range, signs) = (range.meet(all.range, ty), all.signs);
            }
        }
        let is_exact = (proved | flags).contains(Flags::NSW);
        let wrap = |exact: Congruence| if is_exact { exact } else { exact.wrapped(ty) };
        let congruence = match opcode {
            Opcode::Sext | Opcode::Zext => {
                signs = a.signs(Reading::of(opcode));
                a.congruence(Reading::of(opcode), from)
            }
            Opcode::Trunc if proved.contains(Flags::NSW) => a.congruence,
            Opcode::Trunc => a.congruence.wrapped(ty),
            Opcode::Urem if a.range.is_nonnegative() && b.range.is_nonnegative() => {
                a.congruence.binary(Opcode::Srem, b.congruence, ty)
            }
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl => {
                wrap(a.congruence.binary(opcode, b.congruence, ty))
            }
            _ => a.congruence.binary(opcode, b.congruence, ty),
        };
        (Self { range, signs, congruence }.reduced(), proved)
    }
}
