//! The interference graph, answered from liveness, and the coalescing of its nodes.
//!
//! Two values interfere when they are live at one point. The edges are never stored: a question
//! about two nodes is a merge of their intervals. Coalescing joins a block parameter and its
//! arguments into a *web* when they do not interfere, most frequent edges first. The members of a
//! web prefer one register and share one spill slot.

use cranelift_entity::EntityRef;

use super::liveness::{Interval, Liveness};
use crate::mir::{Function, VReg};
use crate::regions::Regions;
use crate::table::reset;

/// A web with more intervals than this takes no more members, which bounds the cost of a join.
const MAX_INTERVALS: usize = 1024;
const ALONE: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Interference {
    pub(super) liveness: Liveness,
    /// A union-find forest while coalescing, and flat afterwards.
    leader: Vec<VReg>,
    /// For the leader of a web of several values, its index in `unions`.
    union_of: Vec<u32>,
    unions: Vec<Vec<Interval>>,
    unions_used: usize,
    copies: Vec<(f32, VReg, VReg)>,
    joined: Vec<Interval>,
}

impl Interference {
    pub(super) fn compute(&mut self, func: &Function, regions: &Regions) {
        self.liveness.compute(func, regions);
        self.leader.clear();
        self.leader.extend(func.values.keys());
        reset(&mut self.union_of, func.values.len(), ALONE);
        self.unions_used = 0;

        let mut copies = std::mem::take(&mut self.copies);
        for edge in &func.edges {
            let computed = func.bindings(edge).filter(|&(_, arg)| !func.values[arg].is_constant());
            copies.extend(computed.map(|(param, arg)| (edge.frequency, param, arg)));
        }
        copies.sort_by(|a, b| b.0.total_cmp(&a.0));
        for &(_, param, arg) in &copies {
            let (a, b) = (self.find(param), self.find(arg));
            let size = self.web_intervals(a).len() + self.web_intervals(b).len();
            let alike = func.values[a].bytes == func.values[b].bytes;
            if a != b && alike && size <= MAX_INTERVALS && !self.webs_interfere(a, b) {
                self.join(a, b);
            }
        }
        for (_, param, arg) in copies.drain(..) {
            self.leader[param.index()] = self.find(param);
            self.leader[arg.index()] = self.find(arg);
        }
        self.copies = copies;
    }

    fn find(&mut self, mut value: VReg) -> VReg {
        while self.leader[value.index()] != value {
            let above = self.leader[self.leader[value.index()].index()];
            self.leader[value.index()] = above;
            value = above;
        }
        value
    }

    fn join(&mut self, a: VReg, b: VReg) {
        let (a, b) = if self.union_of[a.index()] == ALONE { (b, a) } else { (a, b) };
        let mut joined = std::mem::take(&mut self.joined);
        joined.clear();
        let (few, mut many) = shorter_first(self.web_intervals(a), self.web_intervals(b));
        for interval in few {
            let before;
            (before, many) = many.split_at(many.partition_point(|other| other < interval));
            joined.extend_from_slice(before);
            joined.push(*interval);
        }
        joined.extend_from_slice(many);
        joined.dedup_by(|next, kept| {
            let touches = next.from == kept.to;
            if touches {
                kept.to = next.to;
            }
            touches
        });
        if self.union_of[a.index()] == ALONE {
            self.union_of[a.index()] = self.unions_used as u32;
            self.unions_used += 1;
            if self.unions.len() < self.unions_used {
                self.unions.push(Vec::new());
            }
        }
        self.joined =
            std::mem::replace(&mut self.unions[self.union_of[a.index()] as usize], joined);
        self.leader[b.index()] = a;
    }

    /// The value that stands for the web of `value`.
    pub(super) fn web(&self, value: VReg) -> VReg {
        self.leader[value.index()]
    }

    /// Whether `web` has more than one member.
    pub(super) fn is_coalesced(&self, web: VReg) -> bool {
        self.union_of[web.index()] != ALONE
    }

    /// Where some member of `web` is live.
    pub(super) fn web_intervals(&self, web: VReg) -> &[Interval] {
        match self.union_of[web.index()] {
            ALONE => self.liveness.intervals(web),
            index => &self.unions[index as usize],
        }
    }

    /// From the first to the last point at which a member of `web` is live.
    pub(super) fn web_hull(&self, web: VReg) -> Interval {
        let intervals = self.web_intervals(web);
        Interval { from: intervals[0].from, to: intervals[intervals.len() - 1].to }
    }

    fn webs_interfere(&self, a: VReg, b: VReg) -> bool {
        overlap(self.web_intervals(a), self.web_intervals(b))
    }

    /// Whether `value` interferes with a member of `web`.
    pub(super) fn interferes_with_web(&self, value: VReg, web: VReg) -> bool {
        overlap(self.liveness.intervals(value), self.web_intervals(web))
    }

    /// The edges among `values`. An edge is listed once for each time that the two lives meet.
    pub(super) fn edges(&self, values: impl Iterator<Item = VReg>) -> Vec<(VReg, VReg)> {
        let mut intervals: Vec<_> = values
            .flat_map(|value| self.liveness.intervals(value).iter().map(move |&i| (i, value)))
            .collect();
        intervals.sort_unstable();
        let mut edges = Vec::new();
        let mut live: Vec<(Interval, VReg)> = Vec::new();
        for (interval, value) in intervals {
            live.retain(|(other, _)| other.to > interval.from);
            edges.extend(live.iter().map(|&(_, other)| (other, value)));
            live.push((interval, value));
        }
        edges
    }
}

fn shorter_first<'a>(a: &'a [Interval], b: &'a [Interval]) -> (&'a [Interval], &'a [Interval]) {
    if a.len() <= b.len() { (a, b) } else { (b, a) }
}

fn overlap(a: &[Interval], b: &[Interval]) -> bool {
    let (few, many) = shorter_first(a, b);
    few.iter().any(|interval| {
        let next = many.partition_point(|other| other.to <= interval.from);
        many.get(next).is_some_and(|other| other.from < interval.to)
    })
}
