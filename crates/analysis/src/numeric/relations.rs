//! Relational domains, and the names of their dimensions.

use sinopia_ir::Value;

use super::Linear;
use super::linear::normalize;
use crate::range::Bounds;

/// A set of points with integer coordinates, which is never empty. A row is a linear formula: its
/// constant, and then a coefficient for each dimension. The default shape has no dimension.
pub trait Shape: Clone + Default {
    /// How many dimensions it can afford.
    const CAPACITY: usize;

    /// Adds a dimension that equals `row`, or else is free.
    fn extend(&mut self, row: Option<&[i128]>);
    /// Its projection on these dimensions, in this order.
    fn select(&self, dimensions: &[usize]) -> Self;
    /// Keeps at least the points where `row` is not negative. False if there is none.
    fn constrain(&mut self, row: &[i128]) -> bool;
    /// A bound that `row` does not exceed.
    fn maximum(&self, row: &[i128]) -> Option<i128>;
    /// Grows to hold `other`.
    fn join(&mut self, other: &Self);
    /// Drops the constraints that `larger`, which holds it, has broken.
    fn widen(&mut self, larger: &Self);
    /// Whether it holds all of `other`.
    fn covers(&self, other: &Self) -> bool;
    /// The rows that define it by not being negative.
    fn constraints(&self) -> Vec<Vec<i128>>;
}

/// No relations at all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unrelated;

impl Shape for Unrelated {
    const CAPACITY: usize = 0;

    fn extend(&mut self, _: Option<&[i128]>) {}
    fn join(&mut self, _: &Self) {}
    fn widen(&mut self, _: &Self) {}

    fn select(&self, _: &[usize]) -> Self {
        Self
    }

    fn constrain(&mut self, _: &[i128]) -> bool {
        true
    }

    fn maximum(&self, _: &[i128]) -> Option<i128> {
        None
    }

    fn covers(&self, _: &Self) -> bool {
        true
    }

    fn constraints(&self) -> Vec<Vec<i128>> {
        Vec::new()
    }
}

/// Bounds further from zero than this are left to the intervals. In a shape they would say little,
/// and make its numbers huge.
const MAX_BOUND: i128 = (1 << 31) - (1 << 8);

/// A shape whose dimensions are some of a function's integers.
#[derive(Clone, Debug, Default)]
pub(super) struct Relations<S> {
    pub variables: Vec<Value>,
    pub shape: S,
}

impl<S: Shape> Relations<S> {
    fn place(&self, value: Value) -> Option<usize> {
        self.variables.iter().position(|&variable| variable == value)
    }

    fn row(&self, formula: &Linear) -> Option<Vec<i128>> {
        let mut row = vec![0; self.variables.len() + 1];
        row[0] = formula.constant;
        for &(value, coefficient) in &formula.terms {
            row[self.place(value)? + 1] = coefficient;
        }
        Some(row)
    }

    pub(super) fn maximum(&self, formula: &Linear) -> Option<i128> {
        (!self.variables.is_empty()).then(|| self.shape.maximum(&self.row(formula)?))?
    }

    /// Gives `value` a dimension if it has none, within these bounds.
    pub(super) fn admit(&mut self, value: Value, bounds: Bounds) {
        if self.place(value).is_none() {
            self.variables.push(value);
            self.shape.extend(None);
            self.bound(value, bounds);
        }
    }

    fn bound(&mut self, value: Value, (low, high): Bounds) {
        let variable = Linear::variable(value);
        for limit in [variable.negated().shifted(high), variable.shifted(-low)] {
            if limit.constant.abs() <= MAX_BOUND {
                self.constrain(&limit);
            }
        }
    }

    /// Learns that `formula` is not negative, if its variables have dimensions. False if it must be.
    pub(super) fn constrain(&mut self, formula: &Linear) -> bool {
        let Some(mut row) = self.row(formula) else { return true };
        // Among integers, 2x - 3 >= 0 is x - 2 >= 0.
        let divisor = normalize(&mut row[1..]);
        row[0] = row[0].div_euclid(divisor);
        self.shape.constrain(&row)
    }

    /// Assigns to all the targets at once. One without a formula becomes unrelated.
    pub(super) fn assign(&mut self, moves: &[(Value, Option<Linear>)]) {
        let rows: Vec<_> = moves
            .iter()
            .filter_map(|(target, formula)| Some((*target, self.row(formula.as_ref()?)?)))
            .collect();
        let is_kept = |variable: Value| moves.iter().all(|(target, _)| *target != variable);
        let mut kept: Vec<_> =
            (0..self.variables.len()).filter(|&place| is_kept(self.variables[place])).collect();
        for (target, mut row) in rows {
            row.resize(self.variables.len() + 1, 0);
            kept.push(self.variables.len());
            self.shape.extend(Some(&row));
            self.variables.push(target);
        }
        self.select(&kept);
    }

    fn select(&mut self, places: &[usize]) {
        if !places.iter().copied().eq(0..self.variables.len()) {
            self.shape = self.shape.select(places);
            self.variables = places.iter().map(|&place| self.variables[place]).collect();
        }
    }

    /// Keeps what `keep` accepts. Past the capacity, those that have gone longest unchanged go too.
    pub(super) fn retain(&mut self, keep: impl Fn(Value) -> bool) {
        let kept: Vec<_> =
            (0..self.variables.len()).filter(|&place| keep(self.variables[place])).collect();
        self.select(&kept[kept.len().saturating_sub(S::CAPACITY)..]);
    }

    /// The shape on just these `variables`. A new one lies within its `bounds`.
    pub(super) fn on(&self, variables: &[Value], bounds: impl Fn(Value) -> Bounds) -> S {
        let mut aligned = self.clone();
        aligned.retain(|variable| variables.contains(&variable));
        variables.iter().for_each(|&variable| aligned.admit(variable, bounds(variable)));
        let places: Vec<_> =
            variables.iter().flat_map(|&variable| aligned.place(variable)).collect();
        aligned.select(&places);
        aligned.shape
    }

    pub(super) fn constraints(&self) -> Vec<Linear> {
        let formula = |row: Vec<i128>| {
            let terms = self.variables.iter().copied().zip(row[1..].iter().copied());
            let mut formula =
                Linear { terms: terms.filter(|term| term.1 != 0).collect(), constant: row[0] };
            formula.terms.sort_unstable();
            formula
        };
        self.shape
            .constraints()
            .into_iter()
            .map(formula)
            .filter(|formula| !formula.terms.is_empty())
            .collect()
    }
}
