//! The names inside a function, and the reading of operands.

use rustc_hash::FxHashMap;
use sinopia_flow::DepthFirst;
use sinopia_ir::{Block, Builder, Flags, Function, Opcode, Type, Value};

use super::{Body, Values, one};
use crate::read::constants::{Constant, Constants, Piece};
use crate::read::cursor::{Cursor, Parsed};
use crate::read::types::Ty;

#[derive(Clone, Copy, Default)]
enum Local {
    #[default]
    Unseen,
    One(Value),
    /// A range of `Locals::parts`.
    Several(u32, u32),
    Label(Block),
}

#[derive(Clone, Copy, Default)]
struct Entry {
    local: Local,
    /// False while it is only a placeholder.
    is_defined: bool,
}

/// Numbered and named locals share one table, in its even and odd places.
#[derive(Default)]
pub(super) struct Locals<'t> {
    entries: Vec<Entry>,
    named: FxHashMap<&'t str, usize>,
    parts: Vec<Value>,
    /// The first uses of locals that were not yet defined.
    early_uses: Vec<(usize, Cursor<'t>)>,
    /// Where a value was defined as itself, which only unreachable code may do.
    circles: Vec<(Block, Cursor<'t>)>,
}

impl<'t> Locals<'t> {
    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.named.clear();
        self.parts.clear();
        self.early_uses.clear();
        self.circles.clear();
    }

    #[inline]
    fn reach(&mut self, place: usize) -> usize {
        if place >= self.entries.len() {
            self.entries.resize(place + 64, Entry::default());
        }
        place
    }

    #[inline]
    pub(super) fn numbered(&mut self, number: usize) -> usize {
        self.reach(2 * number)
    }

    /// Reads `%name`, and gives its place in the table.
    #[inline(always)]
    pub(super) fn place(&mut self, cursor: &mut Cursor<'t>) -> Parsed<usize> {
        cursor.expect(b'%')?;
        self.bare_place(cursor)
    }

    #[inline(always)]
    pub(super) fn bare_place(&mut self, cursor: &mut Cursor<'t>) -> Parsed<usize> {
        let start = cursor.at;
        match cursor.eat_number() {
            Some(number) if number < self.entries.len() as u64 / 2 => Ok(2 * number as usize),
            number => self.new_place(number, cursor.back_at(start), cursor),
        }
    }

    #[inline(never)]
    fn new_place(
        &mut self,
        number: Option<u64>,
        start: Cursor<'t>,
        cursor: &mut Cursor<'t>,
    ) -> Parsed<usize> {
        match number {
            // Numbers count up, so a real one is far smaller than the text.
            Some(number) if number > (start.at + start.rest().len()) as u64 / 4 => {
                start.fail("this number is out of sequence")
            }
            Some(number) => Ok(self.numbered(number as usize)),
            None => {
                let fresh = 2 * self.named.len() + 1;
                let place = *self.named.entry(cursor.name()?).or_insert(fresh);
                Ok(self.reach(place))
            }
        }
    }

    /// The value at `place`, if it is a defined scalar.
    #[inline]
    pub(super) fn defined(&self, place: usize) -> Option<Value> {
        if let Entry { local: Local::One(value), is_defined: true } = self.entries[place] {
            Some(value)
        } else {
            None
        }
    }

    fn values(&self, place: usize) -> Option<Values> {
        match self.entries[place].local {
            Local::One(value) => Some(one(value)),
            Local::Several(start, end) => {
                Some(Values::from_slice(&self.parts[start as usize..end as usize]))
            }
            Local::Unseen | Local::Label(_) => None,
        }
    }

    #[inline]
    fn set(&mut self, place: usize, values: &[Value], is_defined: bool) {
        let local = if let &[value] = values {
            Local::One(value)
        } else {
            self.parts.extend(values);
            Local::Several((self.parts.len() - values.len()) as u32, self.parts.len() as u32)
        };
        self.entries[place] = Entry { local, is_defined };
    }

    #[inline(always)]
    pub(super) fn define(
        &mut self,
        builder: &mut Builder<'_>,
        place: usize,
        values: &[Value],
        at: impl FnOnce() -> Cursor<'t>,
    ) -> Parsed<()> {
        if !matches!(self.entries[place].local, Local::Unseen) {
            self.replace_placeholders(builder, place, values, at())?;
        }
        self.set(place, values, true);
        Ok(())
    }

    #[cold]
    fn replace_placeholders(
        &mut self,
        builder: &mut Builder<'_>,
        place: usize,
        values: &[Value],
        at: Cursor<'t>,
    ) -> Parsed<()> {
        let (block, func) = (builder.block(), &mut *builder.func);
        let types = |values: &[Value]| Vec::from_iter(values.iter().map(|&value| func.ty(value)));
        let fits = |old: &Values| !self.entries[place].is_defined && types(old) == types(values);
        let Some(placeholders) = self.values(place).filter(fits) else {
            return at.fail("this name is defined twice, or used with another type");
        };
        for (old, &new) in placeholders.into_iter().zip(values) {
            let new = if func.resolve(new) == old {
                self.circles.push((block, at));
                func.constant(func.ty(old), 0)
            } else {
                new
            };
            func.replace(old, new);
        }
        Ok(())
    }

    pub(super) fn define_entry(
        &mut self,
        place: usize,
        entry: Block,
        at: &Cursor<'_>,
    ) -> Parsed<()> {
        let old = std::mem::replace(
            &mut self.entries[place],
            Entry { local: Local::Label(entry), is_defined: true },
        );
        if old.is_defined { at.fail("this name is defined twice") } else { Ok(()) }
    }

    /// The block of the label at `place`, and whether it was already defined.
    #[inline]
    pub(super) fn block(
        &mut self,
        func: &mut Function,
        place: usize,
        defines: bool,
        at: Cursor<'t>,
    ) -> Parsed<(Block, bool)> {
        let entry = &mut self.entries[place];
        let block = match entry.local {
            Local::Label(block) if !(defines && entry.is_defined) => block,
            Local::Unseen => {
                self.early_uses.push((place, at));
                func.add_block()
            }
            _ => return at.fail("this name is defined twice, or is not a label"),
        };
        let was_defined = entry.is_defined;
        *entry = Entry { local: Local::Label(block), is_defined: was_defined | defines };
        Ok((block, was_defined))
    }

    pub(super) fn check_circles(&self, func: &Function) -> Parsed<()> {
        if self.circles.is_empty() {
            return Ok(());
        }
        let order = DepthFirst::new(func);
        let reached = self.circles.iter().find(|&&(block, _)| order.is_reachable(block));
        reached.map_or(Ok(()), |(_, at)| at.fail("this value is defined in terms of itself"))
    }

    pub(super) fn check_all_defined(&self) -> Parsed<()> {
        let undefined = self.early_uses.iter().find(|&&(place, _)| !self.entries[place].is_defined);
        undefined.map_or(Ok(()), |(_, at)| at.fail("this name is not defined"))
    }
}

impl<'t> Body<'_, 't> {
    #[inline(always)]
    pub(super) fn ty(&mut self) -> Parsed<Ty> {
        self.reader.types.parse_sized(&mut self.cursor)
    }

    #[inline(always)]
    pub(super) fn typed_operand(&mut self) -> Parsed<(Ty, Values)> {
        let ty = self.ty()?;
        Ok((ty, self.operand(ty)?))
    }

    /// Reads a type that must be a scalar, and an operand of it.
    #[inline(always)]
    pub(super) fn typed_scalar(&mut self) -> Parsed<Value> {
        let start = self.cursor;
        match self.ty()? {
            Ty::Scalar(ty) => self.scalar(ty),
            _ => start.refuse("a vector or an aggregate here"),
        }
    }

    #[inline(never)]
    pub(super) fn scalar(&mut self, ty: Type) -> Parsed<Value> {
        if self.cursor.peek() != b'%' {
            return self.constant(ty);
        }
        let start = self.cursor.at;
        let place = self.reader.locals.place(&mut self.cursor)?;
        match self.reader.locals.defined(place) {
            Some(value) if self.builder.func.ty(value) == ty => Ok(value),
            _ => self
                .local(place, [ty].into_iter(), self.cursor.back_at(start))
                .map(|values| values[0]),
        }
    }

    #[inline(never)]
    fn constant(&mut self, ty: Type) -> Parsed<Value> {
        if let Some(number) = self.eat_integer(ty) {
            return Ok(self.builder.func.constant(ty, number));
        }
        let constant = self.constants().scalar(ty, 0)?;
        Ok(self.materialize(ty, constant))
    }

    /// The bits of the next operand, if that is an integer in plain digits.
    #[inline(always)]
    pub(super) fn eat_integer(&mut self, ty: Type) -> Option<u128> {
        ty.is_int().then(|| self.cursor.eat_number()).flatten().map(|n| u128::from(n) & ty.mask())
    }

    #[inline(always)]
    pub(super) fn operand(&mut self, ty: Ty) -> Parsed<Values> {
        match ty {
            Ty::Scalar(scalar) => self.scalar(scalar).map(one),
            _ => self.compound_operand(ty),
        }
    }

    fn compound_operand(&mut self, ty: Ty) -> Parsed<Values> {
        let (start, parts) = (self.cursor, self.reader.types.parts(ty, &self.cursor)?);
        let types = parts.iter().map(|&(_, part)| part);
        if self.cursor.peek() == b'%' {
            let place = self.reader.locals.place(&mut self.cursor)?;
            return self.local(place, types, start);
        }
        let (mut pieces, mut lanes) = (Vec::new(), Values::new());
        self.constants().pieces(ty, 0, &mut |_, piece| pieces.push(piece))?;
        for piece in pieces {
            match piece {
                Piece::Scalar(ty, constant) => lanes.push(self.materialize(ty, constant)),
                Piece::Bytes(bytes) => lanes.extend(
                    bytes.into_iter().map(|byte| self.builder.func.constant(Type::I8, byte.into())),
                ),
                Piece::Zero(ty) => {
                    for (_, part) in self.reader.types.parts(ty, &start)? {
                        lanes.extend(std::iter::repeat_n(
                            self.builder.func.constant(part.lane(), 0),
                            part.lanes() as usize,
                        ));
                    }
                }
            }
        }
        Ok(self.gather(types, &lanes))
    }

    /// The values of the local at `place`, which are placeholders if it is defined later.
    #[inline(never)]
    fn local(
        &mut self,
        place: usize,
        types: impl Iterator<Item = Type> + Clone,
        at: Cursor<'t>,
    ) -> Parsed<Values> {
        let (locals, func) = (&mut self.reader.locals, &mut *self.builder.func);
        if matches!(locals.entries[place].local, Local::Unseen) {
            locals.set(
                place,
                &types.clone().map(|ty| func.placeholder(ty)).collect::<Values>(),
                false,
            );
            locals.early_uses.push((place, at));
        }
        let values = locals
            .values(place)
            .filter(|values| values.iter().map(|&value| func.ty(value)).eq(types));
        values.map_or_else(|| at.fail("this name has another type"), Ok)
    }

    #[inline]
    pub(super) fn constants(&mut self) -> Constants<'_, 't> {
        Constants {
            symbols: self.reader.symbols,
            types: &mut self.reader.types,
            cursor: &mut self.cursor,
        }
    }

    fn materialize(&mut self, ty: Type, constant: Constant) -> Value {
        match constant {
            Constant::Bits(bits) => self.builder.func.constant(ty, bits),
            Constant::Address(symbol, offset) => {
                let mut address = self.builder.func.symbol_address(symbol);
                if offset != 0 {
                    let offset = self.builder.func.int(Type::I64, offset);
                    address = self.builder.binary(Opcode::Ptradd, address, offset);
                }
                self.builder.reinterpret(address, ty)
            }
            Constant::Computed(opcode, operands) => {
                let operands: Values = operands
                    .into_iter()
                    .map(|(ty, operand)| self.materialize(ty, operand))
                    .collect();
                self.scalar_operation(opcode, Flags::empty(), ty, &operands)
            }
        }
    }
}
