//! Lowers a switch to tables, tests of ranges and of bits, and a search tree over them.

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
    edges: Vec<Edge>,
    /// The distinct destinations. The first is the default.
    exits: Vec<Exit>,
    has_default: bool,
    is_one_cluster: bool,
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

/// Whether `ranges` lie within a word, and are many for the ways that they go.
fn fits_masks(ranges: &[Range]) -> bool {
    let is_narrow = ranges[ranges.len() - 1].high.abs_diff(ranges[0].low) < 64;
    is_narrow
        && match ways_out(ranges).len() {
            1 => ranges.len() >= 3,
            2 => ranges.len() >= 5,
            _ => false,
        }
}

fn ways_out(ranges: &[Range]) -> Vec<usize> {
    let mut ways: Vec<_> = ranges.iter().map(|range| range.exit).collect();
    ways.sort_unstable();
    ways.dedup();
    ways
}

fn frequency(clusters: &[&[Range]], switch: &Switch) -> f32 {
    let cases = clusters.iter().copied().flatten().map(|range| range.frequency);
    cases.sum::<f32>() + switch.default_share * clusters.len() as f32
}

/// The parts of a table for `cluster` that starts at `low`, holes included: the way that each goes,
/// where it ends, and how often it is taken.
fn stretches(
    switch: &Switch,
    cluster: &[Range],
    low: i64,
) -> impl Iterator<Item = (usize, usize, f32)> {
    cluster.iter().flat_map(move |range| {
        let hole = if switch.has_default { 0 } else { range.exit };
        [
            (hole, range.low.abs_diff(low) as usize, switch.default_share / 16.0),
            (range.exit, range.high.abs_diff(low) as usize + 1, range.frequency),
        ]
    })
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

        let fits_masks = fits_masks(&ranges);
        let clusters = if fits_masks { vec![&ranges[..]] } else { clusters(&ranges) };
        let is_void = ir.is_impossible(edges[0]);
        let default_share = exits[0].frequency / clusters.len() as f32;
        let this = self.new_label(self.frequencies.block(self.block));
        let selector = T::extend(self, ir.arg(inst, 0), signed);
        let switch = Switch {
            selector,
            edges,
            exits,
            has_default: !is_void,
            is_one_cluster: clusters.len() == 1,
            default_share,
        };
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
        let by_masks = is_table && fits_masks(cluster);
        let is_near_zero = if by_masks { low >= 0 && high < 64 } else { (0..4).contains(&low) };
        let low = if is_table
            && is_near_zero
            && (otherwise.is_none() || by_masks && switch.is_one_cluster)
        {
            0
        } else {
            low
        };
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
        if by_masks {
            self.test_masks(switch, this, cluster, index, low);
        } else if is_table && self.look_up(switch, this, cluster, index, low).is_none() {
            self.jump_through_table(switch, this, cluster, index, low);
        }
    }

    /// Goes the way of `cluster` that `index`, which counts from `low`, has its bit in the mask of.
    fn test_masks(
        &mut self,
        switch: &Switch,
        mut this: Exit,
        cluster: &[Range],
        index: VReg,
        low: i64,
    ) {
        let ways = ways_out(cluster);
        for (place, &way) in ways.iter().enumerate() {
            let own = cluster.iter().filter(|range| range.exit == way);
            let mask = own
                .clone()
                .flat_map(|range| range.low..=range.high)
                .fold(0, |mask, case| mask | 1 << (case - low));
            let inside =
                Exit { frequency: own.map(|range| range.frequency).sum(), ..switch.exits[way] };
            let otherwise = match place + 1 == ways.len() {
                true => Exit { frequency: switch.default_share, ..switch.exits[0] },
                false => {
                    self.new_label((this.frequency - inside.frequency).max(switch.default_share))
                }
            };
            T::test_bit_and_branch(self, mask, index);
            self.close_extra_block(this, &[inside, otherwise]);
            this = otherwise;
        }
    }

    /// Loads the argument from a table, if the ways of `cluster` differ only in one small constant.
    fn look_up(
        &mut self,
        switch: &Switch,
        this: Exit,
        cluster: &[Range],
        index: VReg,
        low: i64,
    ) -> Option<()> {
        let ir = self.ir;
        let model = switch.edges[cluster[0].exit];
        let differences = |edge| {
            (0..)
                .zip(ir.edge_args(model).iter().zip(ir.edge_args(edge)))
                .filter(|(_, (a, b))| a != b)
                .map(|(place, _)| place)
        };
        let place: usize =
            cluster.iter().find_map(|range| differences(switch.edges[range.exit]).next())?;
        let entry = |exit: usize| {
            let edge = Some(switch.edges[exit]).filter(|&edge| {
                ir.target(edge) == ir.target(model) && differences(edge).all(|other| other == place)
            })?;
            let arg = Some(ir.edge_args(edge)[place]).filter(|&arg| ir.ty(arg).is_int())?;
            i32::try_from(ir.as_constant(arg)?).ok().map(i32::to_le_bytes)
        };
        let mut entries = Vec::new();
        for (exit, until, _) in stretches(switch, cluster, low) {
            if entries.len() < until {
                entries.resize(until, entry(exit)?);
            }
        }
        let table = self.out.pool.add_array(entries.as_flattened(), 4);
        let (loaded, exit) = (T::table_entry(self, index, table), self.exit(model));
        self.out.func.lists[exit.args.start as usize + place] = loaded;
        self.emit_jump();
        self.close_extra_block(this, &[Exit { frequency: this.frequency, ..exit }]);
        Some(())
    }

    fn jump_through_table(
        &mut self,
        switch: &Switch,
        this: Exit,
        cluster: &[Range],
        index: VReg,
        low: i64,
    ) {
        let mut exits: Vec<Exit> = Vec::new();
        let mut places = FxHashMap::default();
        let mut entries = Vec::new();
        for (exit, until, frequency) in stretches(switch, cluster, low) {
            if entries.len() < until {
                let place = *places.entry(exit).or_insert_with(|| {
                    exits.push(Exit { frequency: 0.0, ..switch.exits[exit] });
                    exits.len() - 1
                });
                exits[place].frequency += frequency;
                entries.resize(until, place as u32);
            }
        }
        let table = self.out.pool.add_table(this.label, entries.into_iter());
        T::jump_table(self, index, table);
        self.close_extra_block(this, &exits);
    }
}
