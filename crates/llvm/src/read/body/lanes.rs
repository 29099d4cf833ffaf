//! Vectors and aggregates, as the lists of values that they are here.

use sinopia_ir::{Flags, Opcode, Type, Value};

use smallvec::SmallVec;

use super::{Body, Values, one};
use crate::read::cursor::Parsed;
use crate::read::types::Ty;

impl Body<'_, '_> {
    /// The scalars in `values`.
    pub(super) fn scatter(&mut self, values: &[Value]) -> Values {
        let mut lanes = Values::new();
        for &value in values {
            let ty = self.builder.func.ty(value);
            lanes.extend((0..ty.lanes()).map(|index| match self.builder.func.as_constant(value) {
                _ if !ty.is_vector() => value,
                Some(bits) => {
                    self.builder.func.constant(ty.lane(), bits >> (index * ty.lane().bits()))
                }
                None => self.builder.lane(value, index),
            }));
        }
        lanes
    }

    /// Values of these `types` that hold `lanes`. Lanes that are missing at the end are zero.
    pub(super) fn gather(
        &mut self,
        types: impl Iterator<Item = Type>,
        mut lanes: &[Value],
    ) -> Values {
        let gather_one = |ty: Type| {
            let lanes = lanes.split_off(..lanes.len().min(ty.lanes() as usize)).unwrap_or_default();
            if !ty.is_vector() {
                return lanes[0];
            }
            let func = &mut *self.builder.func;
            let known = lanes.iter().rfold(0, |high: u128, &lane| {
                high << ty.lane().bits() | func.as_constant(lane).unwrap_or(0)
            });
            let varying: SmallVec<[(usize, Value); 4]> = lanes
                .iter()
                .copied()
                .enumerate()
                .filter(|&(_, lane)| func.as_constant(lane).is_none())
                .collect();
            if varying.len() == ty.lanes() as usize && lanes.iter().all(|&lane| lane == lanes[0]) {
                return self.builder.cast(Opcode::Splat, ty, lanes[0]);
            }
            let base = func.constant(ty, known);
            varying.into_iter().fold(base, |vector, (index, lane)| {
                let index = self.builder.func.int(Type::I8, index as i64);
                self.builder.inst(Opcode::InsertLane, Flags::empty(), ty, &[vector, lane, index])
            })
        };
        types.map(gather_one).collect()
    }

    /// The value of `ty` with these `lanes`.
    pub(super) fn gather_as(&mut self, ty: Ty, lanes: &[Value]) -> Parsed<Values> {
        let parts = self.reader.types.parts(ty, &self.cursor)?;
        let expected = parts
            .iter()
            .flat_map(|&(_, part)| std::iter::repeat_n(part.lane(), part.lanes() as usize));
        if !lanes.iter().map(|&lane| self.builder.func.ty(lane)).eq(expected) {
            return self.cursor.fail("the operands do not fit the type of the result");
        }
        Ok(self.gather(parts.iter().map(|&(_, part)| part), lanes))
    }

    /// A `ty` whose each lane is what `apply` makes of that lane of each operand. A scalar operand
    /// stands for every lane.
    pub(super) fn lane_by_lane(
        &mut self,
        ty: Ty,
        operands: &[Values],
        mut apply: impl FnMut(&mut Self, &[Value]) -> Parsed<Value>,
    ) -> Parsed<Values> {
        let count = if let Ty::Vector { lanes, .. } = ty { lanes.into() } else { 1 };
        let operands: Vec<_> = operands.iter().map(|operand| self.scatter(operand)).collect();
        if operands.iter().any(|lanes| lanes.len() != count && lanes.len() != 1) {
            return self.cursor.fail("the operands differ in their number of lanes");
        }
        let lane = |index: usize| {
            apply(
                self,
                &operands.iter().map(|lanes| lanes[index.min(lanes.len() - 1)]).collect::<Values>(),
            )
        };
        let lanes = (0..count).map(lane).collect::<Parsed<Values>>()?;
        self.gather_as(ty, &lanes)
    }

    /// The bits of `values`, in order, as values of these `types`. Any bits beyond them are zero.
    pub(super) fn repack(&mut self, values: &[Value], types: &[Type]) -> Values {
        if values
            .iter()
            .map(|&value| self.builder.func.ty(value).bits())
            .eq(types.iter().map(|ty| ty.bits()))
        {
            return values
                .iter()
                .zip(types)
                .map(|(&value, &ty)| self.builder.reinterpret(value, ty))
                .collect();
        }
        let mut sources = self.scatter(values).into_iter().peekable();
        // How many bits of the next source have been taken.
        let mut taken = 0;
        let mut lanes = Values::new();
        for lane in types.iter().flat_map(|ty| std::iter::repeat_n(ty.lane(), ty.lanes() as usize))
        {
            let wide = Type::int(lane.bits());
            let (mut whole, mut filled) = (self.builder.func.constant(wide, 0), 0);
            while let Some(&source) = sources.peek().filter(|_| filled < lane.bits()) {
                let bits = self.builder.func.ty(source).bits();
                let piece = self.builder.reinterpret(source, Type::int(bits));
                let piece = self.builder.binary_imm(Opcode::Lshr, piece, taken.into());
                let piece = self.builder.resize(piece, wide, false);
                let piece = self.builder.binary_imm(Opcode::Shl, piece, filled.into());
                whole = self.builder.binary(Opcode::Or, whole, piece);
                let moved = (bits - taken).min(lane.bits() - filled);
                (taken, filled) = ((taken + moved) % bits, filled + moved);
                sources.next_if(|_| taken == 0);
            }
            lanes.push(self.builder.reinterpret(whole, lane));
        }
        self.gather(types.iter().copied(), &lanes)
    }

    pub(super) fn part_types(&self, ty: Ty) -> Parsed<SmallVec<[Type; 4]>> {
        Ok(self.reader.types.parts(ty, &self.cursor)?.into_iter().map(|(_, part)| part).collect())
    }

    /// Adds to `args` what a `ty` is passed or returned as.
    #[inline]
    pub(super) fn send(
        &mut self,
        ty: Ty,
        mut values: &[Value],
        args: &mut impl Extend<Value>,
    ) -> Parsed<()> {
        if let Ty::Scalar(_) = ty {
            args.extend(values.iter().copied());
            return Ok(());
        }
        for (_, field) in self.reader.types.fields(ty, &self.cursor)? {
            let parts = values.split_off(..self.part_types(field)?.len()).unwrap_or_default();
            match self.reader.types.packed(field) {
                Some(register) => args.extend(self.repack(parts, &[register])),
                None => args.extend(parts.iter().copied()),
            }
        }
        Ok(())
    }

    /// Takes a `ty` from the start of the parameters or results in `passed`.
    #[inline]
    pub(super) fn received(&mut self, ty: Ty, passed: &mut &[Value]) -> Parsed<Values> {
        if let Ty::Scalar(_) = ty {
            return Ok(passed.split_off_first().copied().into_iter().collect());
        }
        let mut values = Values::new();
        for (_, field) in self.reader.types.fields(ty, &self.cursor)? {
            let types = self.part_types(field)?;
            let count = if self.reader.types.packed(field).is_some() { 1 } else { types.len() };
            values.extend(self.repack(passed.split_off(..count).unwrap_or_default(), &types));
        }
        Ok(values)
    }

    /// `extractvalue` and `insertvalue`.
    pub(super) fn aggregate_member(&mut self, inserts: bool) -> Parsed<Values> {
        let (mut ty, mut values) = self.typed_operand()?;
        let inserted = inserts
            .then(|| self.cursor.expect(b',').and_then(|()| self.typed_operand()))
            .transpose()?;
        let mut start = 0;
        while self.eat_operand_comma() {
            let index = self.cursor.number()?;
            let member = |index| {
                self.reader
                    .types
                    .member(ty, index)
                    .filter(|_| matches!(ty, Ty::Aggregate(_)))
                    .map(|(_, member)| member)
            };
            let Some(chosen) = member(index) else {
                return self.cursor.fail("there is no such member");
            };
            for earlier in (0..index).filter_map(member) {
                start += self.part_types(earlier)?.len();
            }
            ty = chosen;
        }
        let types = self.part_types(ty)?;
        let member = &mut values[start..start + types.len()];
        match inserted {
            None => Ok(Values::from_slice(member)),
            Some((_, new)) if new.iter().map(|&value| self.builder.func.ty(value)).eq(types) => {
                member.copy_from_slice(&new);
                Ok(values)
            }
            Some(_) => self.cursor.fail("the member has another type"),
        }
    }

    fn vector_operand(&mut self) -> Parsed<(Ty, Type, Values)> {
        let (start, (ty, values)) = (self.cursor, self.typed_operand()?);
        let Ty::Vector { lane, .. } = ty else { return start.expected("a vector") };
        Ok((ty, lane, values))
    }

    /// `extractelement` and `insertelement`.
    pub(super) fn vector_element(&mut self, inserts: bool) -> Parsed<Values> {
        let (ty, lane, mut values) = self.vector_operand()?;
        self.cursor.expect(b',')?;
        let inserted = inserts
            .then(|| self.typed_scalar().and_then(|new| self.cursor.expect(b',').map(|()| new)))
            .transpose()?;
        let index = self.typed_scalar()?;
        let part = self.builder.func.ty(values[0]);
        if let Some(index) = self.builder.func.as_constant(index).filter(|_| part.is_vector()) {
            let place = (index / u128::from(part.lanes())) as usize % values.len();
            let (vector, index) = (
                values[place],
                self.builder.func.constant(Type::I8, index % u128::from(part.lanes())),
            );
            let Some(new) = inserted else {
                return Ok(one(self.builder.inst(
                    Opcode::ExtractLane,
                    Flags::empty(),
                    lane,
                    &[vector, index],
                )));
            };
            values[place] =
                self.builder.inst(Opcode::InsertLane, Flags::empty(), part, &[vector, new, index]);
            return Ok(values);
        }
        let index = self.builder.resize(index, Type::I32, false);
        let mut lanes = self.scatter(&values);
        let mut chosen = lanes[0];
        for (number, lane) in lanes.iter_mut().enumerate() {
            let is_chosen = self.builder.binary_imm(Opcode::Eq, index, number as i64);
            match inserted {
                Some(new) => *lane = self.builder.select(is_chosen, new, *lane),
                None => chosen = self.builder.select(is_chosen, *lane, chosen),
            }
        }
        if inserts { self.gather_as(ty, &lanes) } else { Ok(one(chosen)) }
    }

    pub(super) fn shuffle(&mut self) -> Parsed<Values> {
        let (_, lane, mut both) = self.vector_operand()?;
        self.cursor.expect(b',')?;
        both.extend(self.vector_operand()?.2);
        self.cursor.expect(b',')?;
        let mask = self.vector_operand()?.2;
        let (sources, mask) = (self.scatter(&both), self.scatter(&mask));
        let pick =
            |&index: &Value| sources.get(self.builder.func.as_constant(index)? as usize).copied();
        let Some(lanes) = mask.iter().map(pick).collect::<Option<Values>>() else {
            return self.cursor.fail("the mask names no lane");
        };
        self.gather_as(Ty::Vector { lane, lanes: lanes.len() as u16 }, &lanes)
    }
}
