//! What each instruction does to a state.

use sinopia_ir::{Expr, Flags, Opcode, Type, Value};

use super::{Formula, State};
use crate::Range;
use crate::numeric::subject::is_followed;
use crate::numeric::{Linear, Number, Reading, Shape};

impl<S: Shape> State<'_, S> {
    /// Carries the state across `inst`. A terminator changes nothing; its edges do.
    pub fn step(&mut self, inst: Value) {
        let subject = self.subject;
        let (func, opcode, ty) = (subject.func, subject.func.opcode(inst), subject.func.ty(inst));
        let Some(&first) = func.args(inst).first() else { return };
        match opcode {
            Opcode::Store if subject.is_cell(first) => {
                self.assign(&[(first, Some(func.arg(inst, 1)))]);
                self.note_copy(func.arg(inst, 1), first);
            }
            Opcode::LifetimeStart | Opcode::LifetimeEnd if subject.is_cell(first) => {
                self.assign(&[(first, None)])
            }
            Opcode::Load if subject.is_cell(first) => {
                self.set(inst, self.number(first));
                self.note_copy(inst, first);
                self.refresh(inst);
            }
            // The `freeze` of poison need not be what the operand would be without its flags.
            _ if !opcode.is_pure()
                || opcode == Opcode::Freeze
                || !is_followed(ty)
                || !is_followed(func.ty(first)) => {}
            _ if opcode.is_int_compare() => {
                let truth = self.orders(first, func.arg(inst, 1)).decide(opcode);
                truth.into_iter().for_each(|truth| {
                    self.set(inst, Number::within(Range::exactly(ty, truth.into())))
                });
            }
            _ => self.compute(inst),
        }
        self.numbers.make_room(subject.capacity, |value| subject.is_cell(value));
        self.formulas.make_room(subject.capacity, |_| false);
    }

    /// Notes that `value` is what `cell` holds now.
    fn note_copy(&mut self, value: Value, cell: Value) {
        if !self.subject.func.opcode(value).is_floating() {
            let exact = self.subject.reading(cell).flag();
            self.formulas.set(value, Some(Formula { linear: Linear::variable(cell), exact }));
        }
    }

    fn compute(&mut self, inst: Value) {
        let (func, flags) = (self.subject.func, self.subject.flags(inst));
        let Expr { opcode, ty, args: [a, b, _] } = func.expr(inst);
        let is_square = opcode == Opcode::Mul && self.formula(a).linear == self.formula(b).linear;
        let (number, proved) =
            Number::of(func, inst, flags, is_square, |operand| self.number(operand));
        self.set(inst, number);
        if Self::RELATES && func.ty(a) != Type::I1 && ty != Type::I1 {
            let formula = self.formula_of(func.expr(inst), proved | flags);
            if formula.is_none() {
                self.relate_to_operands(inst);
            }
            self.formulas.set(inst, formula);
            self.refresh(inst);
        }
    }

    fn formula_of(
        &self,
        Expr { opcode, ty, args: [a, b, _] }: Expr,
        flags: Flags,
    ) -> Option<Formula> {
        let left = self.formula(a);
        let (linear, exact) = match opcode {
            Opcode::Sext => {
                return Some(Formula {
                    linear: self.exact(a, Reading::Signed)?,
                    exact: Flags::NSW,
                });
            }
            Opcode::Zext => {
                return Some(Formula {
                    linear: self.exact(a, Reading::Unsigned)?,
                    exact: Flags::NSW | Flags::NUW,
                });
            }
            Opcode::Trunc => (left.linear, left.exact),
            Opcode::Add | Opcode::Sub => {
                let right = self.formula(b);
                (
                    left.linear.plus(if opcode == Opcode::Add { 1 } else { -1 }, &right.linear)?,
                    left.exact & right.exact,
                )
            }
            Opcode::Mul => {
                let right = self.formula(b);
                let constant =
                    |value| Some(self.number(value).range).filter(|range| range.single().is_some());
                let (factor, other) = constant(b)
                    .map(|factor| (factor.signed.0, left))
                    .or_else(|| Some((constant(a)?.signed.0, right)))?;
                let exact = if factor < 0 { other.exact & Flags::NSW } else { other.exact };
                (Linear::default().plus(factor.into(), &other.linear)?, exact)
            }
            Opcode::Shl => {
                let count =
                    self.number(b).range.single().filter(|&count| count < ty.bits().into())?;
                (Linear::default().plus(1 << count, &left.linear)?, left.exact)
            }
            _ => return None,
        };
        Some(Formula { linear, exact: exact & flags })
    }

    /// Notes the inequalities between `inst`, which is not linear, and its operands.
    fn relate_to_operands(&mut self, inst: Value) {
        let Expr { opcode, ty, args: [a, b, _] } = self.subject.func.expr(inst);
        let is_natural = |value| self.number(value).range.is_nonnegative();
        let tests: &[_] = match opcode {
            Opcode::Smin => &[(Opcode::Sle, a), (Opcode::Sle, b)],
            Opcode::Smax => &[(Opcode::Sge, a), (Opcode::Sge, b)],
            Opcode::Umin => &[(Opcode::Ule, a), (Opcode::Ule, b)],
            Opcode::Urem => &[(Opcode::Ult, b)],
            Opcode::Srem if is_natural(b) => &[(Opcode::Slt, b)],
            Opcode::Udiv | Opcode::Sdiv | Opcode::Lshr | Opcode::Ashr if is_natural(a) => {
                let divisor = match (opcode, self.number(b).range.single()) {
                    (Opcode::Udiv | Opcode::Sdiv, Some(divisor @ 1..=0x7fff_ffff))
                        if is_natural(b) =>
                    {
                        divisor.into()
                    }
                    (Opcode::Lshr | Opcode::Ashr, Some(count @ ..31))
                        if count < ty.bits().into() =>
                    {
                        1 << count
                    }
                    _ => return,
                };
                let whole = self.exact(a, Reading::Signed);
                if let Some(rest) =
                    whole.and_then(|whole| whole.plus(-divisor, &Linear::variable(inst)))
                {
                    self.constrain(&rest.negated().shifted(divisor - 1));
                    self.constrain(&rest);
                }
                return;
            }
            _ => return,
        };
        for &(test, operand) in tests {
            if self.number(operand).range.single().is_none() {
                self.relate(test, inst, operand);
            }
        }
    }
}
