//! Lattices that compose: powersets, flat lattices, products (tuples), maps and duals.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Direction, Problem};

/// A partial order with least upper bounds, and with greatest lower bounds for its [`Dual`].
pub trait Lattice: Clone + PartialEq {
    /// Raises it to cover `other`, and tells whether it changed.
    fn join(&mut self, other: &Self) -> bool;
    /// Lowers it to lie under `other`, and tells whether it changed.
    fn meet(&mut self, other: &Self) -> bool;

    /// Whether `other` covers it.
    fn is_below(&self, other: &Self) -> bool {
        !other.clone().join(self)
    }
}

/// Sets, ordered by inclusion.
pub type Powerset<T> = BTreeSet<T>;

impl<T: Ord + Clone> Lattice for Powerset<T> {
    fn join(&mut self, other: &Self) -> bool {
        let before = self.len();
        self.extend(other.iter().cloned());
        self.len() != before
    }

    fn meet(&mut self, other: &Self) -> bool {
        let before = self.len();
        self.retain(|member| other.contains(member));
        self.len() != before
    }
}

/// Values that are all incomparable, between a bottom and a top.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flat<T> {
    /// No value yet.
    Bottom,
    /// Just this one.
    Exactly(T),
    /// Several.
    Top,
}

impl<T: Clone + PartialEq> Flat<T> {
    /// Joins or meets, given that operation's `identity` and its `absorbing` element.
    fn combine(&mut self, other: &Self, identity: Self, absorbing: Self) -> bool {
        let changes = self != other && *other != identity && *self != absorbing;
        if changes {
            *self = if *self == identity { other.clone() } else { absorbing };
        }
        changes
    }
}

impl<T: Clone + PartialEq> Lattice for Flat<T> {
    fn join(&mut self, other: &Self) -> bool {
        self.combine(other, Self::Bottom, Self::Top)
    }

    fn meet(&mut self, other: &Self) -> bool {
        self.combine(other, Self::Top, Self::Bottom)
    }
}

/// The product, ordered part by part.
impl<A: Lattice, B: Lattice> Lattice for (A, B) {
    fn join(&mut self, other: &Self) -> bool {
        self.0.join(&other.0) | self.1.join(&other.1)
    }

    fn meet(&mut self, other: &Self) -> bool {
        self.0.meet(&other.0) | self.1.meet(&other.1)
    }
}

/// Maps into a lattice, ordered key by key. A missing key lies under every value.
pub type Map<K, L> = BTreeMap<K, L>;

impl<K: Ord + Clone, L: Lattice> Lattice for Map<K, L> {
    fn join(&mut self, other: &Self) -> bool {
        let (before, mut changed) = (self.len(), false);
        for (key, value) in other {
            changed |= self.entry(key.clone()).or_insert_with(|| value.clone()).join(value);
        }
        changed || self.len() != before
    }

    fn meet(&mut self, other: &Self) -> bool {
        let (before, mut changed) = (self.len(), false);
        self.retain(|key, value| {
            other.get(key).map(|other| changed |= value.meet(other)).is_some()
        });
        changed || self.len() != before
    }
}

/// A lattice upside down, which turns "on some path" into "on every path".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dual<L>(pub L);

impl<L: Lattice> Lattice for Dual<L> {
    fn join(&mut self, other: &Self) -> bool {
        self.0.meet(&other.0)
    }

    fn meet(&mut self, other: &Self) -> bool {
        self.0.join(&other.0)
    }
}

/// A lattice with a new bottom, `None`, for "no path leads here".
impl<L: Lattice> Lattice for Option<L> {
    fn join(&mut self, other: &Self) -> bool {
        match (&mut *self, other) {
            (Some(own), Some(other)) => own.join(other),
            (None, Some(_)) => std::mem::replace(self, other.clone()).is_none(),
            (_, None) => false,
        }
    }

    fn meet(&mut self, other: &Self) -> bool {
        match (&mut *self, other) {
            (Some(own), Some(other)) => own.meet(other),
            _ => self.take().is_some(),
        }
    }
}

/// The problem that a lattice and a closure state.
#[derive(Clone, Debug)]
pub struct Monotone<L, F> {
    /// Which way facts travel.
    pub direction: Direction,
    /// The least element.
    pub bottom: L,
    /// What holds where facts start.
    pub boundary: L,
    /// Carries a fact across a node.
    pub transfer: F,
}

impl<N, L: Lattice, F: Fn(N, &mut L)> Problem<N> for Monotone<L, F> {
    type Fact = L;

    fn direction(&self) -> Direction {
        self.direction
    }

    fn bottom(&self) -> L {
        self.bottom.clone()
    }

    fn boundary(&self) -> L {
        self.boundary.clone()
    }

    fn join(&self, fact: &mut L, other: &L) -> bool {
        fact.join(other)
    }

    fn transfer(&self, node: N, fact: &mut L) {
        (self.transfer)(node, fact);
    }
}
