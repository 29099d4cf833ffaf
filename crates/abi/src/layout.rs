//! C types, reduced to what a calling convention looks at.

use sinopia_ir::{Align, Type};
use smallvec::{SmallVec, smallvec};

use crate::Piece;

/// No convention passes a larger aggregate in registers.
const LARGEST_IN_REGISTERS: u64 = 16;

/// The type of a parameter or a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CType {
    /// An integer, a float or a pointer. `_Bool` is `i1`.
    Scalar {
        /// Its type.
        ty: Type,
        /// Whether it is a signed integer.
        signed: bool,
    },
    /// A struct, or an array inside one.
    Aggregate(Layout),
}

/// How an object lies in memory. Sizes saturate at `u64::MAX`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    size: u64,
    align: Align,
    /// Each scalar with its offset, however deeply nested; empty if the object is large.
    scalars: SmallVec<[(u8, Type); 4]>,
}

impl Layout {
    /// The layout of one scalar.
    pub fn scalar(ty: Type) -> Self {
        let align = Align::natural(ty);
        Self { size: align.bytes(), align, scalars: smallvec![(0, ty)] }
    }

    /// The layout of `length` elements in a row.
    pub fn array(element: &Self, length: u64) -> Self {
        let size = element.size.saturating_mul(length);
        let mut array = Self { size, align: element.align, scalars: SmallVec::new() };
        if (1..=LARGEST_IN_REGISTERS).contains(&size) {
            (0..length).for_each(|index| array.include(element, index * element.size));
        }
        array
    }

    /// The layout of a struct with these fields, and the offset of each.
    pub fn structure(fields: impl IntoIterator<Item = Self>) -> (Self, Vec<u64>) {
        let round_up = |size: u64, align: Align| {
            size.checked_next_multiple_of(align.bytes()).unwrap_or(u64::MAX)
        };
        let mut whole = Self::default();
        let mut offsets = Vec::new();
        for field in fields {
            let offset = round_up(whole.size, field.align);
            offsets.push(offset);
            whole.size = offset.saturating_add(field.size);
            whole.align = whole.align.max(field.align);
            if whole.size <= LARGEST_IN_REGISTERS {
                whole.include(&field, offset);
            } else {
                whole.scalars.clear();
            }
        }
        whole.size = round_up(whole.size, whole.align);
        (whole, offsets)
    }

    fn include(&mut self, part: &Self, offset: u64) {
        self.scalars.extend(part.scalars.iter().map(|&(at, ty)| (at + offset as u8, ty)));
    }

    /// The size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The alignment.
    pub fn align(&self) -> Align {
        self.align
    }

    /// The scalars in order of offset, if the object is small enough for registers.
    pub(crate) fn scalars(&self) -> Option<&[(u8, Type)]> {
        (self.size <= LARGEST_IN_REGISTERS).then_some(&self.scalars)
    }

    /// A piece for each eight bytes of a small object. One that holds only floats is a float.
    pub(crate) fn eightbytes(&self) -> Option<SmallVec<[Piece; 2]>> {
        let groups = self.scalars()?.chunk_by(|a, b| a.0 / 8 == b.0 / 8);
        let pieces = groups.map(|scalars| {
            let (last_offset, last) = scalars[scalars.len() - 1];
            let offset = u32::from(last_offset) & !7;
            let width = (u32::from(last_offset) - offset + last.bytes()).next_power_of_two();
            let ty = match scalars {
                [_] if width == last.bytes() => last,
                _ if scalars.iter().all(|scalar| scalar.1.is_float()) => Type::F64,
                _ => Type::int(8 * width),
            };
            Piece { ty, offset, size: width.min(self.size() as u32 - offset), align: self.align() }
        });
        Some(pieces.collect())
    }
}
