//! Linear formulas over a function's integers.

use sinopia_ir::Value;
use smallvec::SmallVec;

/// These keep a formula's value, and products with it, far inside an `i128`.
const MAX_COEFFICIENT: i128 = 1 << 32;
const MAX_CONSTANT: i128 = 1 << 72;
const MAX_TERMS: usize = 6;

/// A constant plus multiples of integers. A slot's address stands for its contents.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Linear {
    /// In order of value, with no coefficient of zero.
    pub terms: SmallVec<[(Value, i128); 2]>,
    /// What is added to them.
    pub constant: i128,
}

impl Linear {
    pub(super) fn constant(constant: i128) -> Self {
        Self { terms: SmallVec::new(), constant }
    }

    pub(super) fn variable(value: Value) -> Self {
        Self { terms: SmallVec::from_slice(&[(value, 1)]), constant: 0 }
    }

    pub(super) fn mentions(&self, value: Value) -> bool {
        self.terms.iter().any(|term| term.0 == value)
    }

    pub(super) fn shifted(mut self, by: i128) -> Self {
        self.constant += by;
        self
    }

    /// Its opposite.
    pub fn negated(&self) -> Self {
        let terms = self.terms.iter().map(|&(value, coefficient)| (value, -coefficient)).collect();
        Self { terms, constant: -self.constant }
    }

    /// `self + factor·other`, unless that is too large.
    pub(super) fn plus(&self, factor: i128, other: &Self) -> Option<Self> {
        let mut sum = self.clone();
        sum.constant = sum.constant.checked_add(factor.checked_mul(other.constant)?)?;
        for &(value, coefficient) in &other.terms {
            let coefficient = coefficient.checked_mul(factor)?;
            match sum.terms.binary_search_by_key(&value, |term| term.0) {
                Ok(place) => sum.terms[place].1 += coefficient,
                Err(place) => sum.terms.insert(place, (value, coefficient)),
            }
        }
        sum.terms.retain(|term| term.1 != 0);
        let is_small = sum.terms.iter().all(|term| term.1.abs() <= MAX_COEFFICIENT);
        (is_small && sum.terms.len() <= MAX_TERMS && sum.constant.abs() <= MAX_CONSTANT)
            .then_some(sum)
    }
}

/// Divides `numbers` by their greatest common divisor, and gives that.
pub(super) fn normalize(numbers: &mut [i128]) -> i128 {
    let mut divisor = 0;
    for number in &*numbers {
        let mut rest = number.abs();
        while rest != 0 && divisor != 1 {
            (divisor, rest) = (rest, divisor % rest);
        }
    }
    if divisor > 1 {
        numbers.iter_mut().for_each(|number| *number /= divisor);
    }
    divisor.max(1)
}
