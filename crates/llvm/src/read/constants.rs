//! Constants and constant expressions, for data and for operands alike.

use sinopia_ir::{Flags, Opcode, Operation, Shape, Symbol, Type, evaluate};

use super::cursor::{Cursor, Parsed, unescape};
use super::outline::label_reference;
use super::symbols::Symbols;
use super::types::{MAX_NESTING, Ty, Types};

/// A constant scalar.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Constant {
    Bits(u128),
    /// An address, as a pointer or as an `i64`.
    Address(Symbol, i64),
    /// What only code can compute, with the type of each operand.
    Computed(Opcode, Vec<(Type, Constant)>),
}

/// A piece of a constant, in order of offset.
pub(super) enum Piece {
    Scalar(Type, Constant),
    Bytes(Vec<u8>),
    Zero(Ty),
}

/// Reads constants. `undef` and `poison` read as zero, which refines both.
pub(super) struct Constants<'a, 't> {
    pub symbols: &'a Symbols<'t>,
    pub types: &'a mut Types<'t>,
    pub cursor: &'a mut Cursor<'t>,
}

impl Constants<'_, '_> {
    /// Reads a `ty` that lies at `offset`, and gives each piece of it to `take`.
    pub(super) fn pieces(
        &mut self,
        ty: Ty,
        offset: u64,
        take: &mut dyn FnMut(u64, Piece),
    ) -> Parsed<()> {
        let start = *self.cursor;
        if let Ty::Scalar(scalar) = ty {
            return self
                .scalar(scalar, 0)
                .map(|constant| take(offset, Piece::Scalar(scalar, constant)));
        }
        match (self.cursor.word(), ty) {
            ("zeroinitializer" | "undef" | "poison", _) => take(offset, Piece::Zero(ty)),
            ("c", _) => {
                let bytes = unescape(self.cursor.name()?);
                if self.types.element(ty) != Some(Ty::Scalar(Type::I8))
                    || bytes.len() as u64 != self.types.size(ty)
                {
                    return start.fail("this string does not have its type");
                }
                take(offset, Piece::Bytes(bytes));
            }
            ("splat", Ty::Vector { lane, lanes }) => {
                self.cursor.expect(b'(')?;
                let (_, constant) = self.typed(1)?;
                self.cursor.expect(b')')?;
                (0..u64::from(lanes)).for_each(|index| {
                    take(
                        offset + index * u64::from(lane.bytes()),
                        Piece::Scalar(lane, constant.clone()),
                    )
                });
            }
            ("getelementptr", Ty::Vector { lane, lanes }) => {
                while self.cursor.peek() != b'(' {
                    self.cursor.skip_group()?;
                }
                self.cursor.expect(b'(')?;
                let operands = *self.cursor;
                for index in 0..usize::from(lanes) {
                    *self.cursor = operands;
                    take(
                        offset + 8 * index as u64,
                        Piece::Scalar(lane, self.address(1, Some(index))?),
                    );
                }
            }
            ("", _) => self.members(ty, offset, take)?,
            _ => return start.refuse("a constant expression that gives a vector or an aggregate"),
        }
        Ok(())
    }

    fn members(&mut self, ty: Ty, base: u64, take: &mut dyn FnMut(u64, Piece)) -> Parsed<()> {
        let is_angled = self.cursor.eat(b'<');
        let close = [(b'{', b'}'), (b'[', b']')]
            .into_iter()
            .find(|&(open, _)| self.cursor.eat(open))
            .map(|(_, close)| close);
        let mut index = 0;
        while self.cursor.more(close.unwrap_or(b'>'), index == 0)? {
            let Some((offset, member)) = self.types.member(ty, index) else {
                return self.cursor.fail("there are too many members");
            };
            self.types.parse(self.cursor)?;
            self.pieces(member, base + offset, take)?;
            index += 1;
        }
        if self.types.member(ty, index).is_some() {
            return self.cursor.fail("there are too few members");
        }
        if is_angled && close.is_some() { self.cursor.expect(b'>') } else { Ok(()) }
    }

    /// Reads a scalar type, and a constant of it.
    pub(super) fn typed(&mut self, depth: usize) -> Parsed<(Type, Constant)> {
        match self.types.parse_sized(self.cursor)? {
            Ty::Scalar(ty) => Ok((ty, self.scalar(ty, depth)?)),
            _ => self.cursor.refuse("a constant expression on vectors"),
        }
    }

    #[inline]
    pub(super) fn scalar(&mut self, ty: Type, depth: usize) -> Parsed<Constant> {
        let start = *self.cursor;
        if self.cursor.peek() == b'@' {
            return Ok(Constant::Address(self.symbols.lookup(self.cursor)?.symbol, 0));
        }
        let bits = match self.cursor.literal() {
            "null" | "false" | "zeroinitializer" | "undef" | "poison" => Some(0),
            "true" => Some(1),
            word if start.peek().is_ascii_lowercase() => {
                return self.expression(word, ty, start, depth);
            }
            literal if ty.is_float() => float_bits(literal, ty),
            literal => literal
                .parse::<i64>()
                .map(i128::from)
                .or_else(|_| literal.parse())
                .map(|number| number as u128)
                .ok(),
        };
        bits.map_or_else(
            || start.expected(format_args!("a value of type {ty}")),
            |bits| Ok(Constant::Bits(bits & ty.mask())),
        )
    }

    fn expression(
        &mut self,
        word: &str,
        ty: Type,
        start: Cursor<'_>,
        depth: usize,
    ) -> Parsed<Constant> {
        if depth == MAX_NESTING {
            return start.refuse(format_args!("constants that nest more than {MAX_NESTING} deep"));
        }
        while self.cursor.peek().is_ascii_lowercase() {
            _ = self.cursor.word() == "inrange" && self.cursor.skip_group().map(|()| true)?;
        }
        self.cursor.expect(b'(')?;
        let is_operation =
            |opcode: &Opcode| matches!(opcode.shape(), Shape::Binary(_) | Shape::Cast(..));
        let opcode = match word {
            "blockaddress" => {
                return Ok(Constant::Bits(
                    self.symbols.outline.label_addresses[&label_reference(self.cursor)?].into(),
                ));
            }
            "getelementptr" => return self.address(depth, None),
            _ => Opcode::from_name(word).filter(is_operation).map_or_else(
                || start.refuse(format_args!("the constant expression `{word}`")),
                Ok,
            )?,
        };
        let mut operands = vec![self.typed(depth + 1)?];
        if opcode.arity() == Some(2) {
            self.cursor.expect(b',')?;
            operands.push(self.typed(depth + 1)?);
        } else {
            self.cursor.expect_word("to")?;
            self.types.parse(self.cursor)?;
        }
        self.cursor.expect(b')')?;
        let from = operands[0].0;
        let is_typed = match opcode.shape() {
            Shape::Cast(operand, result, _) => operand.admits(from) && result.admits(ty),
            _ => {
                ty.is_int()
                    && opcode <= Opcode::Ashr
                    && operands.iter().all(|operand| operand.0 == ty)
            }
        };
        if is_typed {
            Ok(fold(opcode, ty, operands))
        } else {
            start.fail("the types of this expression do not agree")
        }
    }

    /// As [`Self::typed`], or one `lane` of a vector.
    fn typed_lane(&mut self, depth: usize, lane: Option<usize>) -> Parsed<(Type, Constant)> {
        let Some(index) = lane.filter(|_| self.cursor.peek() == b'<') else {
            return self.typed(depth);
        };
        let (ty, mut lanes) = (self.types.parse_sized(self.cursor)?, Vec::new());
        if self.cursor.peek_word() == "getelementptr" {
            return self.cursor.refuse("nested constant expressions on vectors");
        }
        self.pieces(ty, 0, &mut |_, piece| lanes.push(piece))?;
        match (lanes.into_iter().nth(index), ty) {
            (Some(Piece::Scalar(ty, constant)), _) => Ok((ty, constant)),
            (_, Ty::Vector { lane, .. }) => Ok((lane, Constant::Bits(0))),
            _ => self.cursor.expected("a vector"),
        }
    }

    /// The rest of a `getelementptr`, after its `(`. One on vectors is read once for each `lane`.
    fn address(&mut self, depth: usize, lane: Option<usize>) -> Parsed<Constant> {
        let mut pointee = self.types.parse_sized(self.cursor)?;
        self.cursor.expect(b',')?;
        let mut address = self.typed_lane(depth + 1, lane)?.1;
        let mut is_first = true;
        while self.cursor.more(b')', false)? {
            let (start, (ty, index)) = (*self.cursor, self.typed_lane(depth + 1, lane)?);
            let offset = match (
                if std::mem::take(&mut is_first) {
                    Some(pointee)
                } else {
                    self.types.element(pointee)
                },
                index,
            ) {
                (Some(element), index) => {
                    pointee = element;
                    let index = if ty.bits() < 64 {
                        fold(Opcode::Sext, Type::I64, vec![(ty, index)])
                    } else {
                        index
                    };
                    fold(
                        Opcode::Mul,
                        Type::I64,
                        vec![
                            (Type::I64, index),
                            (Type::I64, Constant::Bits(self.types.size(element).into())),
                        ],
                    )
                }
                (None, Constant::Bits(field))
                    if let Some((offset, member)) = self.types.member(pointee, field as u64) =>
                {
                    pointee = member;
                    Constant::Bits(offset.into())
                }
                _ => return start.fail("there is no such field"),
            };
            address =
                fold(Opcode::Ptradd, Type::PTR, vec![(Type::PTR, address), (Type::I64, offset)]);
        }
        Ok(address)
    }
}

/// The result of an operation on constants, as simple as it can be without addresses being known.
fn fold(opcode: Opcode, ty: Type, operands: Vec<(Type, Constant)>) -> Constant {
    use Constant::{Address, Bits};
    let (first, last) = (&operands[0], &operands[operands.len() - 1]);
    let numbers = |a: u128, b: u128| {
        let operation = Operation { opcode, flags: Flags::empty(), ty, operand_ty: first.0 };
        Bits(evaluate(operation, &[Some(a), Some(b)]).ok().flatten().unwrap_or(0))
    };
    let keeps_address = ty.bits() == 64 && first.0.bits() == 64;
    match (opcode, &first.1, &last.1) {
        (_, &Bits(a), &Bits(b)) => numbers(a, b),
        (Opcode::Sub, &Address(a, from), &Address(b, to)) if a == b => {
            numbers(from as u64 as u128, to as u64 as u128)
        }
        (Opcode::Ptrtoint | Opcode::Inttoptr, address @ Address(..), _) if keeps_address => {
            address.clone()
        }
        (Opcode::Add | Opcode::Ptradd, &Address(symbol, offset), &Bits(more))
        | (Opcode::Add, &Bits(more), &Address(symbol, offset))
            if keeps_address =>
        {
            Address(symbol, offset.wrapping_add(more as i64))
        }
        (Opcode::Sub, &Address(symbol, offset), &Bits(less)) if keeps_address => {
            Address(symbol, offset.wrapping_sub(less as i64))
        }
        _ => Constant::Computed(opcode, operands),
    }
}

fn float_bits(literal: &str, ty: Type) -> Option<u128> {
    let hexadecimal = |digits| u128::from_str_radix(digits, 16).ok();
    match literal.strip_prefix("0x").map(|digits| (digits, digits.split_at_checked(1))) {
        Some((_, Some(("K", digits)))) => hexadecimal(digits),
        Some((_, Some(("L", digits)))) => Some(hexadecimal(digits)?.rotate_left(64)),
        // A `float` is written as the equal `double`. Converting a NaN would make it quiet.
        Some((digits, _)) => hexadecimal(digits).map(|bits| match f64::from_bits(bits as u64) {
            nan if nan.is_nan() && ty == Type::F32 => bits >> 63 << 31 | bits >> 29 & 0x7fff_ffff,
            number => ty.float_bits(number),
        }),
        None => literal.parse().ok().map(|number| ty.float_bits(number)),
    }
}
