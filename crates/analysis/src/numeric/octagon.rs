//! Miné's octagons: constraints `±x ± y ≤ c`, in a strongly closed difference-bound matrix.

use smallvec::SmallVec;

use super::Shape;

/// Bounds are kept below this, and above its opposite, so that sums of them do not overflow.
const UNBOUNDED: i128 = 1 << 80;
/// How many terms of a formula are tried in every pairing.
const MAX_PAIRED: usize = 4;

/// Dimension `k` has two literals: `2k` for itself, and `2k + 1` for its opposite.
#[derive(Clone, Debug, Default)]
pub struct Octagon {
    literals: usize,
    /// At `a·literals + b`, a bound on literal `a` minus literal `b`.
    bounds: Vec<i128>,
}

/// Literals, each with a positive coefficient.
type Terms = SmallVec<[(usize, i128); 8]>;

fn terms(row: &[i128]) -> Terms {
    let nonzero = row[1..].iter().enumerate().filter(|&(_, &coefficient)| coefficient != 0);
    nonzero.map(|(dimension, &c)| (2 * dimension + usize::from(c < 0), c.abs())).collect()
}

fn add(a: i128, b: i128) -> i128 {
    if a >= UNBOUNDED || b >= UNBOUNDED { UNBOUNDED } else { (a + b).clamp(-UNBOUNDED, UNBOUNDED) }
}

fn scale(bound: i128, factor: i128) -> i128 {
    if bound >= UNBOUNDED {
        UNBOUNDED
    } else {
        bound.saturating_mul(factor).clamp(-UNBOUNDED, UNBOUNDED)
    }
}

impl Octagon {
    fn from_fn(literals: usize, bound: impl Fn(usize, usize) -> i128) -> Self {
        let bounds =
            (0..literals * literals).map(|place| bound(place / literals, place % literals));
        Self { literals, bounds: bounds.collect() }
    }

    fn at(&self, a: usize, b: usize) -> i128 {
        self.bounds[a * self.literals + b]
    }

    /// The bound on one literal.
    fn single(&self, a: usize) -> i128 {
        Some(self.at(a, a ^ 1))
            .filter(|&double| double < UNBOUNDED)
            .map_or(UNBOUNDED, |double| double >> 1)
    }

    /// Notes that the sum of two literals is at most `bound`.
    fn limit_sum(&mut self, a: usize, b: usize, bound: i128) {
        for place in [a * self.literals + (b ^ 1), b * self.literals + (a ^ 1)] {
            self.bounds[place] = self.bounds[place].min(bound);
        }
    }

    /// Strong closure, if only bounds between `pivots` have changed: shortest paths, and then the
    /// sums of single bounds, rounded to integers. False if no point is left.
    fn close(&mut self, pivots: impl Iterator<Item = usize>) -> bool {
        let count = self.literals;
        for pivot in pivots {
            let onward = self.bounds[pivot * count..][..count].to_vec();
            for row in self.bounds.chunks_mut(count).filter(|row| row[pivot] < UNBOUNDED) {
                let first = row[pivot];
                row.iter_mut()
                    .zip(&onward)
                    .for_each(|(bound, &rest)| *bound = add(first, rest).min(*bound));
            }
        }
        let singles: Vec<_> = (0..count).map(|a| self.single(a)).collect();
        *self = Self::from_fn(count, |a, b| self.at(a, b).min(add(singles[a], singles[b ^ 1])));
        (0..count).all(|a| self.at(a, a) >= 0)
    }

    /// A bound on a sum, whose first term stands alone or pairs with one of the others.
    fn bound(&self, terms: &[(usize, i128)]) -> i128 {
        let Some((&(a, weight), rest)) = terms.split_first() else { return 0 };
        let mut best = add(scale(self.single(a), weight), self.bound(rest));
        for (index, &(b, other)) in rest.iter().enumerate().filter(|_| terms.len() <= MAX_PAIRED) {
            let (shared, mut left) = (weight.min(other), Terms::from_slice(terms));
            left[0].1 -= shared;
            left[index + 1].1 -= shared;
            left.retain(|term| term.1 > 0);
            best = best.min(add(scale(self.at(a, b ^ 1), shared), self.bound(&left)));
        }
        best
    }
}

impl Shape for Octagon {
    const CAPACITY: usize = 20;

    fn extend(&mut self, row: Option<&[i128]>) {
        let new = self.literals;
        let old = |a: usize, b| {
            if a.max(b) < new {
                self.at(a, b)
            } else if a == b {
                0
            } else {
                UNBOUNDED
            }
        };
        let mut larger = Self::from_fn(new + 2, old);
        for (literal, sign) in [(new, 1), (new + 1, -1)] {
            let Some(row) = row else { break };
            let mut row: Vec<_> = row.iter().map(|number| sign * number).collect();
            let maximum = |row: &[i128]| self.maximum(row).unwrap_or(UNBOUNDED);
            larger.limit_sum(literal, literal, scale(maximum(&row), 2));
            for other in 0..new {
                let step = if other % 2 == 0 { 1 } else { -1 };
                row[other / 2 + 1] += step;
                larger.limit_sum(literal, other, maximum(&row));
                row[other / 2 + 1] -= step;
            }
        }
        *self = larger;
        // A copy of a dimension, shifted or not, leaves the matrix closed.
        if row.is_some_and(|row| !matches!(terms(row)[..], [] | [(_, 1)])) {
            self.close(0..new + 2);
        }
    }

    fn select(&self, dimensions: &[usize]) -> Self {
        let old = |literal: usize| 2 * dimensions[literal / 2] + literal % 2;
        Self::from_fn(2 * dimensions.len(), |a, b| self.at(old(a), old(b)))
    }

    fn constrain(&mut self, row: &[i128]) -> bool {
        let terms = terms(row);
        let mut tighter = self.clone();
        // The opposite of any one or two of the terms is at most the sum of the others.
        for (first, &(a, weight)) in terms.iter().enumerate() {
            for &(b, _) in terms[first..].iter().filter(|term| term.1 == weight) {
                let rest: Terms =
                    terms.iter().copied().filter(|term| term.0 != a && term.0 != b).collect();
                let bound = add(self.bound(&rest), row[0]);
                if bound < UNBOUNDED {
                    tighter.limit_sum(
                        a ^ 1,
                        b ^ 1,
                        scale(bound.div_euclid(weight), if a == b { 2 } else { 1 }),
                    );
                }
            }
        }
        let is_possible = add(self.bound(&terms), row[0]) >= 0
            && (tighter.bounds == self.bounds
                || tighter.close(terms.iter().flat_map(|term| [term.0, term.0 ^ 1])));
        if is_possible {
            *self = tighter;
        }
        is_possible
    }

    fn maximum(&self, row: &[i128]) -> Option<i128> {
        Some(add(self.bound(&terms(row)), row[0])).filter(|&bound| bound < UNBOUNDED)
    }

    fn join(&mut self, other: &Self) {
        self.bounds.iter_mut().zip(&other.bounds).for_each(|(own, &other)| *own = other.max(*own));
    }

    fn widen(&mut self, larger: &Self) {
        let passed =
            self.bounds.iter_mut().zip(&larger.bounds).filter(|(own, other)| **other > **own);
        passed.for_each(|(own, _)| *own = UNBOUNDED);
        self.close(0..self.literals);
    }

    fn covers(&self, other: &Self) -> bool {
        self.bounds.iter().zip(&other.bounds).all(|(own, other)| own >= other)
    }

    fn constraints(&self) -> Vec<Vec<i128>> {
        let mut rows = Vec::new();
        for (a, b) in (0..self.literals).flat_map(|a| (a..self.literals).map(move |b| (a, b))) {
            let bound = if a == b { self.single(a) } else { self.at(a, b ^ 1) };
            // Most bounds on a pair only repeat those on its two parts.
            let implied = if a == b { UNBOUNDED } else { add(self.single(a), self.single(b)) };
            if b != a ^ 1 && bound < implied {
                let mut row = vec![0; self.literals / 2 + 1];
                row[0] = bound;
                [a, b].iter().for_each(|literal| {
                    row[literal / 2 + 1] = if literal % 2 == 0 { -1 } else { 1 }
                });
                rows.push(row);
            }
        }
        rows
    }
}
