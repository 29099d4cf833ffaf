//! An interference graph with all its edges, and its colouring.

use crate::BitSet;

/// Which of the variables `0..count` cannot share a register.
#[derive(Clone, Debug)]
pub struct Interference {
    neighbours: Vec<BitSet>,
}

impl Interference {
    /// The graph with no edge.
    pub fn new(count: usize) -> Self {
        Self { neighbours: vec![BitSet::empty(count); count] }
    }

    /// Makes `variable` interfere with each of `others` but itself.
    pub fn add_edges(&mut self, variable: usize, others: &BitSet) {
        for other in others.iter().filter(|&other| other != variable) {
            self.neighbours[variable].insert(other);
            self.neighbours[other].insert(variable);
        }
    }

    /// Each edge once, with its lesser end first.
    pub fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        let from = |(a, others): (usize, &'_ BitSet)| {
            Vec::from_iter(others.iter().filter(|&b| a < b).map(|b| (a, b)))
        };
        self.neighbours.iter().enumerate().flat_map(from)
    }

    /// A colour from zero for each variable, chosen greedily in the order of a maximum cardinality
    /// search. On a chordal graph that takes the fewest colours.
    pub fn colour(&self) -> Vec<usize> {
        let count = self.neighbours.len();
        let (mut colours, mut weights) = (vec![None; count], vec![0; count]);
        while let Some(next) =
            (0..count).rev().filter(|&v| colours[v].is_none()).max_by_key(|&v| weights[v])
        {
            let mut free = BitSet::full(count);
            for other in self.neighbours[next].iter() {
                weights[other] += 1;
                colours[other].map(|colour| free.remove(colour));
            }
            colours[next] = free.first_from(0);
        }
        colours.into_iter().flatten().collect()
    }
}
