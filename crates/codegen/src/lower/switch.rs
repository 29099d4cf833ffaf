//! Lowers a switch to jump tables, range tests and a search tree over them.

use rustc_hash::FxHashMap;
use sinopia_ir::{Block, Edge, Function, Opcode, Value};

use super::Lower;
use super::control::Exit;
use crate::mir::VReg;
use crate::{Source, Target};

/// A table replaces at least this many ranges.
const MIN_TABLE_RANGES: usize = 4;
/// A table has at most this many entries for each range that it replaces.
const MAX_ENTRIES_PER_RANGE: u64 = 10;
/// This many clusters are tested one after another.
const MAX_CHAIN: usize = 3;

/// Consecutive values that go one way.
#[derive(Clone, Copy)]
pub struct Range {
    /// The first.
    pub low: i64,
    /// The last.
    pub high: i64,
    /// The way, as an index into [`Cases::edges`].
    pub exit: usize,
    frequency: f32,
}

/// The cases of a switch, sorted and merged.
pub struct Cases {
    /// The distinct ways out. The first is the default.
    pub edges: Vec<Edge>,
    /// The values that have a case, in order.
    pub ranges: Vec<Range>,
    /// Whether the selector must be extended with its sign to be compared with them.
    pub signed: bool,
}

impl Cases {
    /// The cases of the switch that ends `block`.
    pub fn of(ir: &Function, block: Block, frequency: impl Fn(Edge) -> f32) -> Cases {
        let (all, args) = (ir.succs(block), ir.args(ir.terminator(block)));
        let signed =
            ir.ty(args[0]).bits() == 64 || args[1..].iter().any(|&case| ir.as_int(case) < Some(0));
        let (mut edges, mut known) = (vec![all[0]], FxHashMap::default());
        known.insert((ir.target(all[0]), ir.edge_args(all[0])), 0);
        let mut ranges = Vec::with_capacity(all.len());
        for (&edge, &case) in all[1..].iter().zip(&args[1..]) {
            let exit = *known.entry((ir.target(edge), ir.edge_args(edge))).or_insert_with(|| {
                edges.push(edge);
                edges.len() - 1
            });
            let low = ir.as_int(case).expect("a case is a constant");
            ranges.push(Range { low, high: low, exit, frequency: frequency(edge) });
        }
        ranges.sort_unstable_by_key(|range| range.low);
        ranges.dedup_by(|next, kept| {
            let continues = kept.exit == next.exit && kept.high + 1 == next.low;
            if continues {
                (kept.high, kept.frequency) = (next.high, kept.frequency + next.frequency);
            }
            continues
        });
        Cases { edges, ranges, signed }
    }
}

struct Switch {
    selector: VReg,
    /// The distinct destinations. The first is the default.
    exits: Vec<Exit>,
    has_default: bool,
    /// The share of the default's frequency that each test gets.
    default_share: f32,
}

/// Groups the ranges: one alone, or several that share a table.
pub fn clusters(ranges: &[Range]) -> Vec<&[Range]> {
    let is_dense = |run: &[Range]| {
        run[run.len() - 1].high.abs_diff(run[0].low) < MAX_ENTRIES_PER_RANGE * run.len() as u64
    };
    let mut clusters = Vec::new();
    let mut rest = ranges;
    while !rest.is_empty() {
        let grown = || (2..=rest.len()).take_while(|&count| is_dense(&rest[..count])).count() + 1;
        let count = if is_dense(rest) { rest.len() } else { grown() };
        let (cluster, after) = rest.split_at(if count < MIN_TABLE_RANGES { 1 } else { count });
        clusters.push(cluster);
        rest = after;
    }
    clusters
}

fn frequency(clusters: &[&[Range]], switch: &Switch) -> f32 {
    let cases = clusters.iter().copied().flatten().map(|range| range.frequency);
    cases.sum::<f32>() + switch.default_share * clusters.len() as f32
}

impl<T: Target> Lower<'_, T> {
    /// Emits the blocks of `inst`, first to last, and returns the way into them.
    pub(super) fn lower_switch(&mut self, inst: Value) -> Exit {
        let ir = self.ir;
        let Cases { edges, ranges, signed } =
            Cases::of(ir, self.block, |edge| self.frequencies.edge(ir, edge));
        let exits: Vec<_> = edges.iter().map(|&edge| self.exit(edge)).collect();
        if ranges.is_empty() {
            return exits[0];
        }

        let clusters = clusters(&ranges);
        let default = ir.target(edges[0]);
        let is_void =
            ir.first(default).is_some_and(|first| ir.opcode(first) == Opcode::Unreachable);
        let default_share = exits[0].frequency / clusters.len() as f32;
        let this = self.new_label(self.frequencies.block(self.block));
        let selector = T::extend(self, ir.arg(inst, 0), signed);
        let switch = Switch { selector, exits, has_default: !is_void, default_share };
        self.search(&switch, this, &clusters);
        this
    }

    fn search(&mut self, switch: &Switch, this: Exit, clusters: &[&[Range]]) {
        if clusters.len() > MAX_CHAIN {
            let (below, above) = clusters.split_at(clusters.len() / 2);
            let sides = [below, above].map(|side| self.new_label(frequency(side, switch)));
            T::compare_and_branch(self, Opcode::Slt, switch.selector, above[0][0].low);
            self.close_extra_block(this, &sides);
            self.search(switch, sides[0], below);
            return self.search(switch, sides[1], above);
        }
        let mut chain = clusters.to_vec();
        chain.sort_by(|a, b| frequency(&[b], switch).total_cmp(&frequency(&[a], switch)));
        let mut this = this;
        for (index, cluster) in chain.iter().enumerate() {
            let rest = &chain[index + 1..];
            let default =
                Exit { frequency: switch.default_share * chain.len() as f32, ..switch.exits[0] };
            let otherwise = match rest {
                [] => switch.has_default.then_some(default),
                _ => Some(self.new_label(frequency(rest, switch))),
            };
            self.test_cluster(switch, this, cluster, otherwise);
            this = otherwise.unwrap_or(this);
        }
    }

    fn test_cluster(
        &mut self,
        switch: &Switch,
        mut this: Exit,
        cluster: &[Range],
        otherwise: Option<Exit>,
    ) {
        let (low, high) = (cluster[0].low, cluster[cluster.len() - 1].high);
        let frequency = cluster.iter().map(|range| range.frequency).sum();
        let is_table = cluster.len() > 1;
        // A table may as well start at zero if that is near.
        let low = if is_table && (0..4).contains(&low) && otherwise.is_none() { 0 } else { low };
        let mut index = switch.selector;
        if low != 0 && (is_table || (low != high && otherwise.is_some())) {
            index = T::arithmetic(self, Opcode::Sub, index, Source::Imm(low));
        }
        let inside = match is_table {
            true => self.new_label(frequency),
            false => Exit { frequency, ..switch.exits[cluster[0].exit] },
        };
        if let Some(otherwise) = otherwise {
            let (opcode, bound) =
                if low == high { (Opcode::Eq, low) } else { (Opcode::Ule, high.wrapping_sub(low)) };
            T::compare_and_branch(self, opcode, index, bound);
            self.close_extra_block(this, &[inside, otherwise]);
            this = inside;
        } else if !is_table {
            self.emit_jump();
            self.close_extra_block(this, &[inside]);
        }
        if !is_table {
            return;
        }

        let mut exits: Vec<Exit> = Vec::new();
        let mut places = FxHashMap::default();
        let mut entries = Vec::new();
        for range in cluster {
            let start = range.low.abs_diff(low) as usize;
            let hole = if switch.has_default { 0 } else { range.exit };
            let end = range.high.abs_diff(low) as usize + 1;
            for (exit, until, frequency) in
                [(hole, start, switch.default_share / 16.0), (range.exit, end, range.frequency)]
            {
                if entries.len() < until {
                    let place = *places.entry(exit).or_insert_with(|| {
                        exits.push(Exit { frequency: 0.0, ..switch.exits[exit] });
                        exits.len() - 1
                    });
                    exits[place].frequency += frequency;
                    entries.resize(until, place as u32);
                }
            }
        }
        let table = self.out.pool.add_table(this.label, entries.into_iter());
        T::jump_table(self, index, table);
        self.close_extra_block(this, &exits);
    }
}
