//! How narrow the lanes of each value can be. Sums of bytes, say, need 16 bits and not C's 32.

use rustc_hash::FxHashMap;
use sinopia_analysis::Range;
use sinopia_ir::{Block, Function, Opcode, Type, Value};

/// How many operations deep the range of a value from outside the loop is worked out.
const OUTSIDE_DEPTH: usize = 4;

pub(super) struct Widths {
    ranges: FxHashMap<Value, Range>,
    /// For each value of the loop, the width to compute it at. Extended, that gives all of it.
    natural: FxHashMap<Value, u32>,
    /// The width at which all lanes just fill one register.
    least: u32,
}

fn outside_range(func: &Function, value: Value, depth: usize) -> Range {
    match func.as_constant(value) {
        Some(bits) if Range::tracks(func.ty(value)) => Range::exactly(func.ty(value), bits as u64),
        _ if depth > 0 && func.opcode(value).is_pure() => {
            Range::of(func, value, |operand| outside_range(func, operand, depth - 1)).0
        }
        _ => Range::full(func.ty(value)),
    }
}

/// The least of the lane widths that holds `range` as unsigned numbers, and as signed ones.
fn fits(range: Range) -> [u32; 2] {
    let magnitude =
        (range.signed.0 ^ range.signed.0 >> 63) | (range.signed.1 ^ range.signed.1 >> 63);
    [64 - range.unsigned.1.leading_zeros(), 65 - magnitude.leading_zeros()]
        .map(|bits| bits.next_power_of_two().max(8))
}

impl Widths {
    pub(super) fn new(func: &Function, block: Block, lanes: u32) -> Self {
        let mut widths = Self {
            ranges: FxHashMap::default(),
            natural: FxHashMap::default(),
            least: (128 / lanes).max(8),
        };
        widths
            .natural
            .extend(func.params(block).iter().map(|&param| (param, func.ty(param).bits())));
        for inst in func.insts(block).filter(|&inst| func.ty(inst) != Type::VOID) {
            widths
                .ranges
                .insert(inst, Range::of(func, inst, |operand| widths.range(func, operand)).0);
            widths.natural.insert(inst, widths.choose(func, inst));
        }
        widths
    }

    pub(super) fn range(&self, func: &Function, value: Value) -> Range {
        self.ranges
            .get(&value)
            .copied()
            .unwrap_or_else(|| outside_range(func, value, OUTSIDE_DEPTH))
    }

    /// The width to compute `value` at; none for one that can be had at any.
    pub(super) fn natural(&self, value: Value) -> Option<u32> {
        self.natural.get(&value).copied()
    }

    /// Whether `value`, held at `width`, is extended with its sign and not with zeros.
    pub(super) fn is_signed(&self, func: &Function, value: Value, width: u32) -> bool {
        func.ty(value) == Type::I1 || fits(self.range(func, value))[0] > width
    }

    /// Whether both of `values` fit in `width` bits as signed numbers or as unsigned ones, if either.
    pub(super) fn common_reading(
        &self,
        func: &Function,
        values: [Value; 2],
        width: u32,
    ) -> Option<bool> {
        let is_narrow = |value, is_signed| {
            self.natural(value).is_none_or(|natural| natural <= width)
                && fits(self.range(func, value))[usize::from(is_signed)] <= width
        };
        [false, true]
            .into_iter()
            .find(|&is_signed| values.iter().all(|&value| is_narrow(value, is_signed)))
    }

    fn choose(&self, func: &Function, inst: Value) -> u32 {
        use Opcode::*;
        let (opcode, ty) = (func.opcode(inst), func.ty(inst));
        let numbers =
            || func.args(inst).iter().copied().filter(|&operand| func.ty(operand) != Type::I1);
        let own = if ty == Type::I1 {
            numbers().next().map_or(64, |operand| func.ty(operand).bits())
        } else {
            ty.bits()
        };
        if opcode == Load
            || opcode == Bitcast
            || !ty.is_int()
            || numbers().any(|operand| !func.ty(operand).is_int())
        {
            return own;
        }
        // These look at the high bits of their operands, which must then all be there.
        let reading = match opcode {
            Lshr | Udiv | Umin | Umax | Ult | Ule | Ugt | Uge => Some(0),
            Ashr | Sdiv | Abs | Smin | Smax | Eq | Ne | Slt | Sle | Sgt | Sge => Some(1),
            Rotl | Rotr | Freeze => return own,
            _ => None,
        };
        let needs = |operand| {
            self.natural(operand)
                .unwrap_or(0)
                .max(reading.map_or(0, |reading| fits(self.range(func, operand))[reading]))
        };
        let [unsigned, signed] = fits(self.ranges[&inst]);
        numbers().map(needs).fold(unsigned.min(signed).max(self.least), u32::max).min(own)
    }
}
