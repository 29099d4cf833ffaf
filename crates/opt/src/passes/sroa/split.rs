//! Rewrites the accesses of a slot so that each is a load or a store of exactly one piece.
//!
//! The ends of all accesses cut a slot into pieces. Slots that are copied to each other share their
//! cuts, so a struct that is only passed along still moves field by field, each in its own type.

use rustc_hash::FxHashMap;
use sinopia_ir::{Access, Builder, Function, Opcode, Slot, Type, Value};
use smallvec::SmallVec;

use super::scan::{Scan, Touch};
use crate::edit::{convert, extract, splat};

/// A slot with more distinct accesses than this stays in memory.
const MAX_SPANS: usize = 48;
/// So does one with more bytes than this that are only ever copied or filled.
const MAX_UNTYPED_BYTES: u64 = 64;
/// How many times cuts are passed along all copies.
const SHARING_ROUNDS: usize = 4;

/// Bytes that are accessed together, with their type if that is a load or a store.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Span {
    start: u64,
    end: u64,
    ty: Option<Type>,
}

/// The distinct spans of a slot, sorted.
#[derive(Default)]
struct Layout(Vec<Span>);

/// Splits what can be split in the `irregular` slots, and tells how many instructions that was.
pub(super) fn split(func: &mut Function, scan: &Scan, irregular: &[Slot]) -> usize {
    let mut layouts: FxHashMap<_, _> =
        irregular.iter().map(|&slot| (slot, Layout::new(func, &scan.touches[slot]))).collect();
    layouts.retain(|_, layout| layout.0.len() <= MAX_SPANS);
    share_cuts(func, scan, irregular, &mut layouts);
    let mut count = 0;
    for slot in irregular {
        let Some(layout) = layouts.get(slot).filter(|layout| layout.is_worth_splitting()) else {
            continue;
        };
        for touch in &scan.touches[*slot] {
            if touch.size > 0 && func.is_placed(touch.inst) {
                count +=
                    usize::from(rewrite(func, touch, &layout.pieces(touch.offset, touch.end())));
            }
        }
    }
    count
}

fn share_cuts(func: &Function, scan: &Scan, slots: &[Slot], layouts: &mut FxHashMap<Slot, Layout>) {
    let is_copy =
        |touch: &&Touch| matches!(func.opcode(touch.inst), Opcode::Memcpy | Opcode::Memmove);
    let ends = |touch: &Touch| {
        Some((
            scan.origin(func.arg(touch.inst, 0))?,
            scan.origin(func.arg(touch.inst, 1))?,
            touch.size,
        ))
    };
    let mut copies: Vec<_> = slots
        .iter()
        .flat_map(|&slot| &scan.touches[slot])
        .filter(is_copy)
        .filter_map(ends)
        .collect();
    for _ in 0..SHARING_ROUNDS {
        let mut changed = false;
        for &(a, b, length) in &copies {
            for ((from, start), (to, new_start)) in [(a, b), (b, a)] {
                let spans = layouts
                    .get(&from)
                    .map_or_else(Vec::new, |layout| layout.moved(start, length.into(), new_start));
                changed |= layouts
                    .get_mut(&to)
                    .is_some_and(|layout| layout.0.len() <= MAX_SPANS && layout.add(spans));
            }
        }
        if !changed {
            break;
        }
        copies.reverse();
    }
}

impl Layout {
    fn new(func: &Function, touches: &[Touch]) -> Self {
        let span = |touch: &Touch| Span {
            start: touch.offset,
            end: touch.end(),
            ty: touch.scalar_type(func),
        };
        let mut layout = Self::default();
        layout.add(touches.iter().filter(|touch| touch.size > 0).map(span));
        layout
    }

    fn add(&mut self, spans: impl IntoIterator<Item = Span>) -> bool {
        let before = self.0.len();
        self.0.extend(spans);
        self.0.sort_unstable();
        self.0.dedup();
        self.0.len() > before
    }

    /// The spans in the `length` bytes from `start`, as they lie after a copy to `new_start`.
    fn moved(&self, start: u64, length: u64, new_start: u64) -> Vec<Span> {
        let clip = |span: &Span| {
            let (from, to) = (span.start.max(start), span.end.min(start + length));
            let ty = span.ty.filter(|_| (from, to) == (span.start, span.end));
            (from < to).then(|| Span {
                start: from - start + new_start,
                end: to - start + new_start,
                ty,
            })
        };
        self.0.iter().filter_map(clip).collect()
    }

    /// The stretches between neighbouring cuts from `start` to `end`, which are cuts.
    fn stretches(&self, start: u64, end: u64) -> Vec<(u64, u64)> {
        let mut cuts: Vec<_> = self
            .0
            .iter()
            .flat_map(|span| [span.start, span.end])
            .filter(|cut| (start..=end).contains(cut))
            .collect();
        cuts.sort_unstable();
        cuts.dedup();
        cuts.windows(2).map(|pair| (pair[0], pair[1])).collect()
    }

    fn is_worth_splitting(&self) -> bool {
        let only_moved = |&(start, end): &(u64, u64)| {
            let mut covering =
                self.0.iter().filter(|span| span.start <= start && end <= span.end).peekable();
            covering.peek().is_some() && covering.all(|span| span.ty.is_none())
        };
        let untyped: u64 = self
            .stretches(0, u64::MAX)
            .into_iter()
            .filter(only_moved)
            .map(|(start, end)| end - start)
            .sum();
        self.0.len() <= MAX_SPANS && untyped <= MAX_UNTYPED_BYTES
    }

    /// The type of each piece from `start` to `end`, and its distance from `start`.
    fn pieces(&self, start: u64, end: u64) -> SmallVec<[(u64, Type); 8]> {
        let mut pieces = SmallVec::new();
        for (mut from, to) in self.stretches(start, end) {
            let typed = self
                .0
                .iter()
                .filter(|span| (span.start, span.end) == (from, to))
                .filter_map(|span| span.ty);
            // A copy must move every bit of its bytes.
            let whole = typed
                .reduce(super::common_type)
                .map(|ty| if ty.is_int() { Type::int(8 * ty.bytes()) } else { ty });
            while from < to {
                let ty = whole.unwrap_or_else(|| Type::int(8 << (to - from).min(8).ilog2()));
                pieces.push((from - start, ty));
                from += u64::from(ty.bytes());
            }
        }
        pieces
    }
}

/// Replaces `touch` by one access of each of `pieces`, unless it already is that.
fn rewrite(func: &mut Function, touch: &Touch, pieces: &[(u64, Type)]) -> bool {
    let expr = func.expr(touch.inst);
    if pieces.len() == 1 && touch.scalar_type(func).is_some() {
        return false;
    }
    let [address, source, _] = expr.args;
    let align = func.access(touch.inst).align;
    let builder = &mut Builder::before(func, touch.inst);
    let load = |builder: &mut Builder<'_>, base: Value, offset: u64, ty: Type| {
        let address = builder.offset(base, offset as i64);
        builder.load(ty, address, Access::aligned(align.at_offset(offset)))
    };
    let values: SmallVec<[Value; 8]> = pieces
        .iter()
        .map(|&(offset, ty)| match expr.opcode {
            Opcode::Load => load(builder, address, offset, ty),
            Opcode::Store => extract(builder, source, offset, ty),
            Opcode::Memset => splat(builder, source, ty),
            _ => load(builder, source, offset, ty),
        })
        .collect();
    if expr.opcode == Opcode::Load {
        let wide = Type::int(8 * touch.size);
        let mut whole = convert(builder, values[0], wide);
        for (&(offset, _), &value) in pieces.iter().zip(&values).skip(1) {
            let widened = convert(builder, value, wide);
            let shifted = builder.binary_imm(Opcode::Shl, widened, 8 * offset as i64);
            whole = builder.binary(Opcode::Or, whole, shifted);
        }
        let whole = convert(builder, whole, expr.ty);
        func.replace(touch.inst, whole);
    } else {
        for (&(offset, _), &value) in pieces.iter().zip(&values) {
            let address = builder.offset(address, offset as i64);
            builder.store(address, value, Access::aligned(align.at_offset(offset)));
        }
        func.remove(touch.inst);
    }
    true
}
