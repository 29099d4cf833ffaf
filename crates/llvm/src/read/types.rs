//! LLVM's types: their layout, and the values of ours that one of them becomes.

use rustc_hash::FxHashMap;
use sinopia_ir::{Align, Type};
use smallvec::SmallVec;

use super::cursor::{Cursor, Parsed, named};
use super::outline::Outline;

/// How deep types and constants may nest.
pub(super) const MAX_NESTING: usize = 256;
/// How many values of ours one aggregate or vector value may become.
const MAX_PARTS: usize = 4096;
/// Sizes stay below this, so that sums of them cannot overflow.
const MAX_SIZE: u64 = 1 << 62;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ty {
    /// One of our types, `void` included.
    Scalar(Type),
    Vector {
        lane: Type,
        lanes: u16,
    },
    /// An entry of [`Types::aggregates`].
    Aggregate(u32),
}

impl Ty {
    pub(super) const VOID: Self = Self::Scalar(Type::VOID);
}

struct Aggregate {
    size: u64,
    align: Align,
    members: Members,
}

enum Members {
    Array(Ty, u64),
    Struct(Box<[(u64, Ty)]>),
}

/// A value of ours within an LLVM value, with its offset in memory.
pub(super) type Parts = SmallVec<[(u64, Type); 2]>;

/// The next type and its length, if it is one of those that its first bytes give away.
#[inline(always)]
pub(super) fn common_type(cursor: &Cursor<'_>) -> Option<(Type, usize)> {
    Some(match cursor.rest().first_chunk::<5>()? {
        [b'p', b't', b'r', b',', _] | [b'p', b't', b'r', b' ', b'%' | b'n' | b'@'] => {
            (Type::PTR, 3)
        }
        [b'i', b'3', b'2', b' ' | b',', _] => (Type::I32, 3),
        [b'i', b'6', b'4', b' ' | b',', _] => (Type::I64, 3),
        [b'i', b'8', b' ' | b',', ..] => (Type::I8, 2),
        [b'i', b'1', b' ', ..] => (Type::I1, 2),
        _ => return None,
    })
}

pub(super) struct Types<'t> {
    pub(super) outline: &'t Outline<'t>,
    aggregates: Vec<Aggregate>,
    named: FxHashMap<&'t str, Ty>,
    depth: usize,
}

impl<'t> Types<'t> {
    pub(super) fn new(outline: &'t Outline<'t>) -> Self {
        Self { outline, aggregates: Vec::new(), named: FxHashMap::default(), depth: 0 }
    }

    #[inline(always)]
    pub(super) fn parse(&mut self, cursor: &mut Cursor<'t>) -> Parsed<Ty> {
        if cursor.eat_word("void") {
            return Ok(Ty::VOID);
        }
        self.parse_sized(cursor)
    }

    #[inline(never)]
    fn uncommon(&mut self, cursor: &mut Cursor<'t>) -> Parsed<Ty> {
        if matches!(cursor.peek(), b'%' | b'[' | b'{' | b'<') {
            return self.compound(cursor);
        }
        let start = *cursor;
        Ok(Ty::Scalar(match cursor.word() {
            "ptr" if cursor.peek() != b'a' || cursor.peek_word() != "addrspace" => Type::PTR,
            "void" => return start.expected("a type other than `void`"),
            "float" => Type::F32,
            "double" => Type::F64,
            "x86_fp80" => Type::F80,
            "fp128" => Type::F128,
            "ptr" => return start.refuse("address spaces"),
            word @ ("half" | "bfloat" | "ppc_fp128" | "token" | "x86_amx") => {
                return start.refuse(format_args!("the type {}", named(word)));
            }
            word => match word.strip_prefix('i').and_then(|bits| bits.parse().ok()) {
                Some(bits @ 1..=Type::MAX_INT_BITS) => Type::int(bits),
                Some(_) => return start.refuse("integers of more than 128 bits"),
                None => return start.expected("a type"),
            },
        }))
    }

    /// A type that has values.
    #[inline(always)]
    pub(super) fn parse_sized(&mut self, cursor: &mut Cursor<'t>) -> Parsed<Ty> {
        let Some((common, length)) = common_type(cursor) else { return self.uncommon(cursor) };
        cursor.advance(length);
        Ok(Ty::Scalar(common))
    }

    fn compound(&mut self, cursor: &mut Cursor<'t>) -> Parsed<Ty> {
        if self.depth == MAX_NESTING {
            return cursor.refuse(format_args!("types that nest more than {MAX_NESTING} deep"));
        }
        self.depth += 1;
        let ty = if cursor.peek() == b'%' { self.named(cursor) } else { self.bracketed(cursor) };
        self.depth -= 1;
        ty
    }

    fn named(&mut self, cursor: &mut Cursor<'t>) -> Parsed<Ty> {
        let (start, name) = (*cursor, cursor.marked(b'%')?);
        if let Some(&known) = self.named.get(name) {
            return Ok(known);
        }
        let Some(mut definition) = self.outline.types.get(name).copied() else {
            return start.fail("this type is not defined");
        };
        let ty = match definition.eat_word("opaque") {
            true => self.add(0, Align::ONE, Members::Struct([].into())),
            false => self.parse_sized(&mut definition).map_err(|fault| start.blame(&fault))?,
        };
        self.named.insert(name, ty);
        Ok(ty)
    }

    fn bracketed(&mut self, cursor: &mut Cursor<'t>) -> Parsed<Ty> {
        let start = *cursor;
        let is_angled = cursor.eat(b'<');
        let ty = if cursor.eat(b'{') {
            self.structure(cursor, is_angled)?
        } else {
            _ = is_angled || cursor.eat(b'[');
            let count = cursor.number()?;
            cursor.expect_word("x")?;
            match (self.parse_sized(cursor)?, is_angled) {
                (Ty::Scalar(lane), true) if (1..=MAX_PARTS as u64).contains(&count) => {
                    Ty::Vector { lane, lanes: count as u16 }
                }
                (_, true) => return start.refuse("a vector of this type or length"),
                (element, false) => {
                    cursor.expect(b']')?;
                    self.add(
                        self.size(element).saturating_mul(count),
                        self.align(element),
                        Members::Array(element, count),
                    )
                }
            }
        };
        if is_angled {
            cursor.expect(b'>')?;
        }
        if self.size(ty) < MAX_SIZE { Ok(ty) } else { start.fail("this type is too large") }
    }

    fn structure(&mut self, cursor: &mut Cursor<'t>, is_packed: bool) -> Parsed<Ty> {
        let (mut fields, mut size, mut align) = (Vec::new(), 0u64, Align::ONE);
        while cursor.more(b'}', fields.is_empty())? {
            let field = self.parse_sized(cursor)?;
            let field_align = if is_packed { Align::ONE } else { self.align(field) };
            let offset = size.next_multiple_of(field_align.bytes());
            fields.push((offset, field));
            (size, align) = ((offset + self.size(field)).min(MAX_SIZE), align.max(field_align));
        }
        Ok(self.add(size.next_multiple_of(align.bytes()), align, Members::Struct(fields.into())))
    }

    fn add(&mut self, size: u64, align: Align, members: Members) -> Ty {
        self.aggregates.push(Aggregate { size, align, members });
        Ty::Aggregate(self.aggregates.len() as u32 - 1)
    }

    /// The distance between two in an array.
    #[inline]
    pub(super) fn size(&self, ty: Ty) -> u64 {
        match ty {
            Ty::Scalar(scalar) => scalar.bytes().next_power_of_two().into(),
            Ty::Vector { lane, lanes } => {
                (u64::from(lane.bits()) * u64::from(lanes)).div_ceil(8).next_power_of_two()
            }
            Ty::Aggregate(index) => self.aggregates[index as usize].size,
        }
    }

    #[inline]
    pub(super) fn align(&self, ty: Ty) -> Align {
        match ty {
            Ty::Aggregate(index) => self.aggregates[index as usize].align,
            _ => Align::new(self.size(ty)).unwrap_or_default(),
        }
    }

    /// The type of the elements, if `ty` is an array or a vector.
    #[inline]
    pub(super) fn element(&self, ty: Ty) -> Option<Ty> {
        match ty {
            Ty::Vector { lane, .. } => Some(Ty::Scalar(lane)),
            Ty::Aggregate(index)
                if let Members::Array(element, _) = self.aggregates[index as usize].members =>
            {
                Some(element)
            }
            _ => None,
        }
    }

    /// The offset and the type of a field, an element or a lane.
    #[inline]
    pub(super) fn member(&self, ty: Ty, index: u64) -> Option<(u64, Ty)> {
        match ty {
            Ty::Scalar(_) => None,
            Ty::Vector { lane, lanes } => {
                (index < lanes.into()).then(|| (index * u64::from(lane.bytes()), Ty::Scalar(lane)))
            }
            Ty::Aggregate(aggregate) => match &self.aggregates[aggregate as usize].members {
                &Members::Array(element, count) => {
                    (index < count).then(|| (index * self.size(element), element))
                }
                Members::Struct(fields) => fields.get(index as usize).copied(),
            },
        }
    }

    /// The vector of ours that `ty` is a whole number of.
    pub(super) fn register(&self, ty: Ty) -> Option<Type> {
        let Ty::Vector { lane, lanes } = ty else { return None };
        lane.vector().filter(|vector| {
            self.outline.is_x86_64() && u32::from(lanes).is_multiple_of(vector.lanes())
        })
    }

    /// The scalars and vectors in `ty`, with their offsets.
    pub(super) fn fields(&self, ty: Ty, cursor: &Cursor<'t>) -> Parsed<SmallVec<[(u64, Ty); 2]>> {
        let mut fields = SmallVec::new();
        let mut pending = SmallVec::<[(u64, Ty, u64); 4]>::from_elem((0, ty, 0), 1);
        for _ in 0..4 * MAX_PARTS {
            match pending.pop() {
                None => return Ok(fields),
                Some((_, Ty::VOID, _)) => {}
                Some((base, aggregate @ Ty::Aggregate(_), next)) => {
                    if let Some((offset, member)) = self.member(aggregate, next) {
                        pending.extend([(base, aggregate, next + 1), (base + offset, member, 0)]);
                    }
                }
                Some((offset, field, _)) => fields.push((offset, field)),
            }
        }
        cursor.refuse("an aggregate value this large")
    }

    /// The values of ours that a value of `ty` becomes.
    pub(super) fn parts(&self, ty: Ty, cursor: &Cursor<'t>) -> Parsed<Parts> {
        let mut parts = Parts::new();
        for (offset, field) in self.fields(ty, cursor)? {
            let (part, count) = match field {
                Ty::Vector { lane, lanes } => {
                    self.register(field).map_or((lane, lanes.into()), |vector| {
                        (vector, u32::from(lanes) / vector.lanes())
                    })
                }
                Ty::Scalar(scalar) => (scalar, 1),
                Ty::Aggregate(_) => unreachable!("a field is no aggregate"),
            };
            parts.extend((0..count).map(|index| (offset + u64::from(index * part.bytes()), part)));
            if parts.len() > MAX_PARTS {
                return cursor.refuse("an aggregate value this large");
            }
        }
        Ok(parts)
    }
}
