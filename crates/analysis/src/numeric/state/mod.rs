//! What is known at one point.

mod edges;
mod instructions;

use sinopia_ir::{Flags, Opcode, Type, Value};

use super::relations::Relations;
use super::sparse_map::SparseMap;
use super::subject::is_followed;
use super::{Linear, Number, Reading, Shape, Subject};
use crate::range::Bounds;
use crate::{Orders, Range};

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

// Learning.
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
