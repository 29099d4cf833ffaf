//! What is known at one point, and how instructions and tests change that.

use sinopia_ir::{Block, Edge, Expr, Flags, Opcode, Type, Value};

use super::relations::Relations;
use super::sparse_map::SparseMap;
use super::subject::is_followed;
use super::{Congruence, Linear, Number, Reading, Shape, Subject};
use crate::range::Bounds;
use crate::{Orders, Range};

/// How many instructions back a test is followed.
const MAX_DEPTH: usize = 6;
/// Stands for no bound, and leaves room to add.
const HUGE: i128 = 1 << 120;

/// A formula that an SSA value is equal to, modulo its width.
#[derive(Clone, Debug, PartialEq)]
struct Formula {
    linear: Linear,
    /// The flags of the readings in which they are plainly equal.
    exact: Flags,
}

/// What holds at one point of a function.
#[derive(Clone, Debug)]
pub struct State<'s, S> {
    subject: &'s Subject<'s>,
    numbers: SparseMap<Number>,
    /// Without relations, only what was loaded or stored has one: the cell, while that is unchanged.
    formulas: SparseMap<Formula>,
    relations: Relations<S>,
}

// Questions.
impl<'s, S: Shape> State<'s, S> {
    const RELATES: bool = S::CAPACITY > 0;

    /// The state that says nothing.
    pub(super) fn new(subject: &'s Subject<'s>) -> Self {
        Self {
            subject,
            numbers: SparseMap(Vec::new()),
            formulas: SparseMap(Vec::new()),
            relations: Relations::default(),
        }
    }

    /// What is known of an integer SSA value, or of the cell at an address.
    pub fn number(&self, value: Value) -> Number {
        self.numbers.get(value).copied().unwrap_or_else(|| {
            let ty = self.subject.ty(value);
            let bits = self.subject.func.as_constant(value).filter(|_| is_followed(ty));
            bits.map_or_else(
                || Number::any(ty),
                |bits| Number::within(Range::exactly(ty, bits as u64)),
            )
        })
    }

    /// The bounds of a cell, with what the relations add to its interval.
    pub fn bounds_of(&self, cell: Value, reading: Reading) -> Bounds {
        let is_related = Self::RELATES && reading == self.subject.reading(cell);
        if is_related {
            self.bounds(&Linear::variable(cell))
        } else {
            self.number(cell).bounds(reading)
        }
    }

    /// Formulas that are never negative, over the integers that `wanted` accepts.
    pub fn constraints(&self, wanted: impl Fn(Value) -> bool) -> Vec<Linear> {
        let mut relations = self.relations.clone();
        relations.retain(wanted);
        relations.constraints()
    }

    fn own_bounds(&self, variable: Value) -> Bounds {
        self.number(variable).bounds(self.subject.reading(variable))
    }

    fn formula(&self, value: Value) -> Formula {
        let range = self.number(value).range;
        let mut formula = match self.formulas.get(value) {
            _ if self.subject.func.opcode(value) == Opcode::Const => {
                Formula { linear: Linear::constant(range.signed.0.into()), exact: Flags::NSW }
            }
            Some(formula) => formula.clone(),
            None => Formula {
                linear: Linear::variable(value),
                exact: self.subject.reading(value).flag(),
            },
        };
        if range.is_nonnegative() && !formula.exact.is_empty() {
            formula.exact = Flags::NSW | Flags::NUW;
        }
        formula
    }

    /// The formula that is equal to `value` in this reading.
    fn exact(&self, value: Value, reading: Reading) -> Option<Linear> {
        let (formula, (low, high)) = (self.formula(value), self.number(value).bounds(reading));
        let constant = (low == high).then(|| Linear::constant(low));
        formula.exact.contains(reading.flag()).then_some(formula.linear).or(constant)
    }

    /// A bound on `linear`, from the intervals and the relations together.
    fn maximum(&self, linear: &Linear) -> i128 {
        let most = |value, factor: i128| {
            let (low, high) = self.own_bounds(value);
            factor * if factor > 0 { high } else { low }
        };
        let apart = linear.terms.iter().map(|&(value, factor)| most(value, factor)).sum::<i128>();
        let own = |linear: &Linear| {
            self.relations.maximum(linear).map_or(HUGE, |most| most.clamp(-HUGE, HUGE))
        };
        let mut best = own(linear);
        // The shape has no huge bounds, but it can tell how far the formula is from one that has.
        for &other in self.relations.variables.iter().filter(|_| best == HUGE).collect::<Vec<_>>() {
            for factor in [1, -1] {
                let distance = linear.plus(-factor, &Linear::variable(other));
                best = best
                    .min(distance.map_or(HUGE, |distance| own(&distance) + most(other, factor)));
            }
        }
        best.min(apart + linear.constant)
    }

    fn bounds(&self, linear: &Linear) -> Bounds {
        (-self.maximum(&linear.negated()), self.maximum(linear))
    }

    /// The orders that two integers can be in.
    fn orders(&mut self, a: Value, b: Value) -> Orders {
        [a, b].into_iter().for_each(|value| self.refresh(value));
        let mut orders = self.number(a).orders(self.number(b));
        let (left, right) = (self.formula(a), self.formula(b));
        let Some(difference) = Self::RELATES.then(|| left.linear.plus(-1, &right.linear)).flatten()
        else {
            return orders;
        };
        let ((low, high), both) = (self.bounds(&difference), left.exact & right.exact);
        let (size, [signed, unsigned]) = (
            1 << self.subject.ty(a).bits(),
            Reading::BOTH.map(|reading| both.contains(reading.flag())),
        );
        for (holds, opcode) in [
            (low == 0 && high == 0, Opcode::Eq),
            (0 < low && high < size || -size < low && high < 0, Opcode::Ne),
            (signed && high <= 0, Opcode::Sle),
            (signed && low >= 0, Opcode::Sge),
            (unsigned && high <= 0, Opcode::Ule),
            (unsigned && low >= 0, Opcode::Uge),
            (!both.is_empty() && (high < 0 || low > 0), Opcode::Ne),
        ] {
            orders = if holds { orders.and(Orders::of(opcode)) } else { orders };
        }
        orders
    }
}

// Instructions.
impl<S: Shape> State<'_, S> {
    fn set(&mut self, value: Value, number: Number) {
        self.numbers.set(value, (number != Number::any(self.subject.ty(value))).then_some(number));
    }

    /// Narrows `value` to the bounds of its formula, if these show that it does not wrap.
    fn refresh(&mut self, value: Value) {
        let ty = self.subject.ty(value);
        if !Self::RELATES || self.subject.func.opcode(value).is_floating() {
            return;
        }
        let mut formula = self.formula(value);
        let (low, high) = self.bounds(&formula.linear);
        for reading in Reading::BOTH {
            let limits = reading.bounds(Range::full(ty));
            if formula.exact.contains(reading.flag()) || limits.0 <= low && high <= limits.1 {
                formula.exact |= reading.flag();
                self.set(
                    value,
                    self.number(value).meet(Number::within(reading.between(ty, (low, high))), ty),
                );
            }
        }
        if self.formulas.get(value).is_some() {
            self.formulas.set(value, Some(formula));
        }
    }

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
        self.numbers.make_room(|value| subject.is_cell(value));
        self.formulas.make_room(|_| false);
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

    /// Gives each target the value of its source, or an unknown one, all at once.
    fn assign(&mut self, moves: &[(Value, Option<Value>)]) {
        let subject = self.subject;
        let mut related = Vec::new();
        for &(target, source) in moves.iter().filter(|_| Self::RELATES) {
            source.into_iter().for_each(|source| self.refresh(source));
            let has_room = related.len() < S::CAPACITY && subject.ty(target) != Type::I1;
            let source = source.filter(|_| has_room);
            let linear = source.and_then(|source| self.exact(source, subject.reading(target)));
            linear.iter().for_each(|linear| self.admit(linear));
            related.push((target, linear));
        }
        self.relations.assign(&related);
        self.relations.retain(|_| true);
        let number = |&(target, source): &(Value, Option<Value>)| {
            source.map_or(Number::any(subject.ty(target)), |source| self.number(source))
        };
        let numbers: smallvec::SmallVec<[_; 4]> = moves.iter().map(number).collect();
        for (&(target, _), number) in moves.iter().zip(numbers) {
            self.set(target, number);
            self.formulas.0.retain(|(_, formula)| !formula.linear.mentions(target));
        }
    }

    fn admit(&mut self, linear: &Linear) {
        for &(variable, _) in &linear.terms {
            self.relations.admit(variable, self.own_bounds(variable));
        }
    }

    /// Learns that `linear` is not negative. False if it must be.
    fn constrain(&mut self, linear: &Linear) -> bool {
        self.admit(linear);
        let is_possible = self.relations.constrain(linear);
        self.relations.retain(|_| true);
        is_possible
    }
}

// Edges.
impl<S: Shape> State<'_, S> {
    /// The state at the far end of `edge`, which is at `place` among its source's, unless it cannot
    /// be taken.
    pub(super) fn along(&self, edge: Edge, place: usize) -> Option<Self> {
        let func = self.subject.func;
        let (terminator, target) = (func.terminator(func.source(edge)), func.target(edge));
        let mut state = self.clone();
        let is_possible = match (func.opcode(terminator), func.args(terminator)) {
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

    /// Adds `a OPCODE b` to the relations, if neither side wraps. False if it cannot be true.
    fn relate(&mut self, opcode: Opcode, a: Value, b: Value) -> bool {
        let difference = |reading| self.exact(b, reading)?.plus(-1, &self.exact(a, reading)?);
        let either =
            || difference(Reading::Unsigned).filter(|_| matches!(opcode, Opcode::Eq | Opcode::Ne));
        let Some(excess) = difference(Reading::of(opcode)).or_else(either) else { return true };
        match opcode {
            Opcode::Slt | Opcode::Ult => self.constrain(&excess.shifted(-1)),
            Opcode::Sle | Opcode::Ule => self.constrain(&excess),
            Opcode::Sgt | Opcode::Ugt => self.constrain(&excess.negated().shifted(-1)),
            Opcode::Sge | Opcode::Uge => self.constrain(&excess.negated()),
            Opcode::Eq => self.constrain(&excess) && self.constrain(&excess.negated()),
            _ => match self.bounds(&excess) {
                (0, _) => self.constrain(&excess.shifted(-1)),
                (_, 0) => self.constrain(&excess.negated().shifted(-1)),
                _ => true,
            },
        }
    }
}

// The lattice.
impl<S: Shape> State<'_, S> {
    fn shape_on(&self, variables: &[Value]) -> S {
        self.relations.on(variables, |variable| self.own_bounds(variable))
    }

    /// Grows to hold `other` too.
    pub fn join(&mut self, other: &Self) {
        // A dimension that one side lacks is worth keeping if that side has bounds for it.
        let knows = |state: &Self, variable| {
            state.relations.variables.contains(&variable) || state.numbers.get(variable).is_some()
        };
        let mut variables = self.relations.variables.clone();
        variables.extend(
            other
                .relations
                .variables
                .iter()
                .filter(|variable| !self.relations.variables.contains(variable)),
        );
        variables.retain(|&variable| knows(self, variable) && knows(other, variable));
        variables.truncate(S::CAPACITY);
        let mut shape = self.shape_on(&variables);
        shape.join(&other.shape_on(&variables));
        self.relations = Relations { variables, shape };

        let subject = self.subject;
        self.numbers.merge(&other.numbers, |value, own, other| {
            own == other || {
                *own = own.join(*other);
                *own != Number::any(subject.ty(value))
            }
        });
        self.formulas.merge(&other.formulas, |_, own, other| {
            own.exact &= other.exact;
            own.linear == other.linear
        });
    }

    /// Grows to hold `other`, and further where it has moved. The relations do so only if `all` do.
    pub(super) fn widen(&mut self, other: &Self, thresholds: &[i64], all: bool) {
        let old = self.clone();
        self.join(other);
        for (value, number) in &mut self.numbers.0 {
            number.range =
                old.number(*value).range.widen(number.range, thresholds, self.subject.ty(*value));
        }
        if all {
            let larger = std::mem::replace(
                &mut self.relations.shape,
                old.shape_on(&self.relations.variables),
            );
            self.relations.shape.widen(&larger);
        }
    }

    /// Whether it holds all of `other`.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let has = |(value, own): &(Value, Formula)| {
            other
                .formulas
                .get(*value)
                .is_some_and(|other| own.linear == other.linear && other.exact.contains(own.exact))
        };
        self.numbers.0.iter().all(|&(value, own)| own.join(other.number(value)) == own)
            && self.formulas.0.iter().all(has)
            && self.relations.shape.covers(&other.shape_on(&self.relations.variables))
    }
}
