//! The bytes that an access touches, as far as its address shows.

use sinopia_flow::Dominators;
use sinopia_ir::{AliasTag, Block, Flags, Function, Module, Opcode, Value};

/// How many `ptradd`s are followed back from an address.
const MAX_STEPS: usize = 10;

/// A range of bytes. Its start is known exactly from `anchor`, and roughly from `object`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// The pointer that the address is derived from by `ptradd`s.
    pub object: Value,
    /// A pointer, and the constant distance from it to the start.
    pub anchor: Option<(Value, i64)>,
    /// The number of bytes; [`Location::UNBOUNDED`] if it is not known.
    pub size: u64,
    /// The type of the access.
    pub tag: Option<AliasTag>,
    pub(crate) offsets: Offsets,
}

/// The distances from the object that the start can be at: `fixed` plus a multiple of `stride`
/// from zero to `most`, or any multiple if there is no `most`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Offsets {
    pub fixed: i64,
    /// Zero if the distance is constant.
    pub stride: u64,
    pub most: Option<u64>,
}

impl Offsets {
    const ANY: Self = Self { fixed: 0, stride: 1, most: None };
}

/// The pointer that `address` is a constant distance from, and that distance.
#[inline]
pub fn split_constant_offset(func: &Function, address: Value) -> (Value, i64) {
    let (mut base, mut distance) = (func.resolve(address), 0i64);
    for _ in 0..MAX_STEPS {
        let step = func.expr(base);
        if step.opcode != Opcode::Ptradd {
            break;
        }
        let offset = func.as_constant(func.resolve(step.args[1])).map(|bits| bits as i64);
        let Some(total) = offset.and_then(|offset| distance.checked_add(offset)) else { break };
        (base, distance) = (func.resolve(step.args[0]), total);
    }
    (base, distance)
}

impl Location {
    /// The same bytes, of any type. A write can give memory a new type, so tags only show that a
    /// read does not see an earlier write. They let no write pass another, or rise above a read.
    #[must_use]
    pub fn untagged(self) -> Self {
        Self { tag: None, ..self }
    }

    /// The size of a range whose end is not known.
    pub const UNBOUNDED: u64 = u64::MAX;

    /// The `size` bytes at `address`.
    #[inline]
    pub fn new(func: &Function, address: Value, size: u64, tag: Option<AliasTag>) -> Self {
        let (anchor, distance) = split_constant_offset(func, address);
        Self::at(func, anchor, distance, size, tag)
    }

    /// The `size` bytes that start `distance` bytes from `anchor`.
    #[inline]
    pub fn at(
        func: &Function,
        anchor: Value,
        distance: i64,
        size: u64,
        tag: Option<AliasTag>,
    ) -> Self {
        let mut offsets = Offsets { fixed: distance, stride: 0, most: Some(0) };
        let mut object = anchor;
        for _ in 0..MAX_STEPS {
            let step = func.expr(object);
            if step.opcode != Opcode::Ptradd {
                break;
            }
            let term = offsets_of(
                func,
                func.resolve(step.args[1]),
                func.flags(object).contains(Flags::INBOUNDS),
            );
            offsets = offsets.fixed.checked_add(term.fixed).map_or(Offsets::ANY, |fixed| Offsets {
                fixed,
                stride: gcd(offsets.stride, term.stride),
                most: offsets.most.zip(term.most).map(|(a, b)| a.saturating_add(b)),
            });
            object = func.resolve(step.args[0]);
        }
        Self { object, anchor: Some((anchor, distance)), size, tag, offsets }
    }

    /// Every byte of the object that `address` is in.
    pub fn whole_object(func: &Function, address: Value) -> Self {
        Self {
            anchor: None,
            offsets: Offsets::ANY,
            ..Self::new(func, address, Self::UNBOUNDED, None)
        }
    }

    /// What a load or a block copy reads.
    #[inline]
    pub fn read_by(func: &Function, inst: Value) -> Option<Self> {
        match func.opcode(inst) {
            Opcode::Load => Some(Self::operand(func, inst, 0)),
            Opcode::Memcpy | Opcode::Memmove => Some(Self::operand(func, inst, 1)),
            _ => None,
        }
    }

    /// What a store, a block operation or a lifetime marker writes.
    #[inline]
    pub fn written_by(func: &Function, inst: Value) -> Option<Self> {
        match func.opcode(inst) {
            Opcode::Store | Opcode::Memcpy | Opcode::Memmove | Opcode::Memset => {
                Some(Self::operand(func, inst, 0))
            }
            Opcode::LifetimeStart | Opcode::LifetimeEnd => {
                Some(Self::whole_object(func, func.arg(inst, 0)))
            }
            _ => None,
        }
    }

    /// What a load or a store touches.
    pub fn accessed_by(func: &Function, inst: Value) -> Self {
        Self::operand(func, inst, 0)
    }

    #[inline]
    fn operand(func: &Function, inst: Value, index: usize) -> Self {
        let access = func.expr(inst);
        let size = match access.opcode {
            Opcode::Load => access.ty.bytes().into(),
            Opcode::Store => func.ty(access.args[1]).bytes().into(),
            _ => func
                .as_constant(func.resolve(access.args[2]))
                .map_or(Self::UNBOUNDED, |length| length as u64),
        };
        Self::new(func, access.args[index], size, func.access(inst).tag)
    }

    /// What is still known on the far side of `join`. A value that is defined at or below it may
    /// stand for another address there, from another trip round a loop.
    #[inline]
    pub fn across(mut self, func: &Function, tree: &Dominators<Block>, join: Block) -> Self {
        let varies = |value| {
            func.defining_block(value).is_some_and(|block| !tree.strictly_dominates(block, join))
        };
        self.anchor = self.anchor.filter(|&(anchor, _)| !varies(anchor));
        if varies(self.object) {
            self.offsets = Offsets::ANY;
        }
        self
    }

    /// Whether the bytes lie inside a slot or a datum, so that reading them never faults. `align`
    /// must then also be true of them.
    pub fn is_always_readable(
        &self,
        func: &Function,
        module: &Module,
        align: sinopia_ir::Align,
    ) -> bool {
        let slot =
            func.as_slot(self.object).map(|slot| (func.slots[slot].size, func.slots[slot].align));
        let datum =
            || module.data_of(func.as_symbol(self.object)?).map(|data| (data.size, data.align));
        let (Some((size, aligned)), Some((anchor, distance))) = (slot.or_else(datum), self.anchor)
        else {
            return false;
        };
        let end = u64::try_from(distance).ok().and_then(|start| start.checked_add(self.size));
        anchor == self.object
            && end.is_some_and(|end| end <= size)
            && aligned.at_offset(distance as u64) >= align
    }
}

/// The values that the second operand of a `ptradd` can have.
fn offsets_of(func: &Function, offset: Value, inbounds: bool) -> Offsets {
    if let Some(fixed) = func.as_int(offset) {
        return Offsets { fixed, stride: 0, most: Some(0) };
    }
    let product = func.expr(offset);
    let factor = || func.as_int(func.resolve(product.args[1]));
    let scale = match product.opcode {
        Opcode::Shl => factor().filter(|count| (0..32).contains(count)).map(|count| 1 << count),
        Opcode::Mul => {
            factor().filter(|factor| (1..1 << 32).contains(factor)).map(|factor| factor as u64)
        }
        _ => None,
    };
    let Some(scale) = scale else {
        return Offsets {
            fixed: 0,
            stride: 1,
            most: upper_bound(func, offset).filter(|&most| inbounds || most < 1 << 32),
        };
    };
    let flags = func.flags(offset);
    let small =
        upper_bound(func, product.args[0]).filter(|&most| most < 1 << 24).map(|most| most * scale);
    if small.is_some() || inbounds && flags.contains(Flags::NSW) {
        let upward =
            flags.contains(Flags::NUW) && scale > 1 || upper_bound(func, product.args[0]).is_some();
        Offsets { fixed: 0, stride: scale, most: small.or(upward.then_some(u64::MAX)) }
    } else {
        // The product may wrap, which keeps only its factors of two.
        Offsets { fixed: 0, stride: 1 << scale.trailing_zeros(), most: None }
    }
}

/// A bound on an `i64` that is plainly not negative.
fn upper_bound(func: &Function, index: Value) -> Option<u64> {
    let index = func.expr(func.resolve(index));
    let bound = match index.opcode {
        Opcode::Zext => func.ty(index.args[0]).mask() as i64,
        Opcode::And => func.as_int(index.args[1])?,
        _ => return None,
    };
    u64::try_from(bound).ok()
}

pub(crate) fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
