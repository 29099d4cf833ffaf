//! The instructions that compute: most have an opcode of the same name here.

use sinopia_ir::{Flags, Opcode, Shape, Type, Value};

use super::{Body, Values, one};
use crate::read::attributes::is_fast_math_flag;
use crate::read::cursor::Parsed;
use crate::read::types::Ty;

impl Body<'_, '_> {
    /// Reads the words between an instruction's name and its operands.
    #[inline]
    pub(super) fn flags(&mut self) -> Flags {
        let mut flags = Flags::empty();
        while !matches!(self.cursor.rest(), [b'i', b'0'..=b'9', ..] | [b'p' | b'%' | b'[', ..]) {
            if self.cursor.eat_word("inbounds") {
                flags |= Flags::INBOUNDS;
                continue;
            }
            let word = self.cursor.peek_word();
            flags |= match word {
                "nsw" => Flags::NSW,
                "nuw" => Flags::NUW,
                "exact" => Flags::EXACT,
                "disjoint" => Flags::DISJOINT,
                "nneg" => Flags::NNEG,
                "volatile" => Flags::VOLATILE,
                word if is_fast_math_flag(word) || matches!(word, "nusw" | "samesign") => {
                    Flags::empty()
                }
                _ => break,
            };
            self.cursor.advance(word.len());
        }
        flags
    }

    /// A unary or binary operation, or a cast.
    pub(super) fn operation(&mut self, opcode: Opcode) -> Parsed<Values> {
        let flags = self.flags() & opcode.allowed_flags();
        let (start, (from, first)) = (self.cursor, self.typed_operand()?);
        let (ty, second) = match opcode.shape() {
            Shape::Unary(_) => (from, None),
            Shape::Binary(_) => {
                (from, Some(self.cursor.expect(b',').and_then(|()| self.operand(from))?))
            }
            Shape::Cast(..) => (self.cursor.expect_word("to").and_then(|()| self.ty())?, None),
            _ => return start.expected("an instruction"),
        };
        match (from, ty) {
            (Ty::Scalar(_), Ty::Scalar(ty)) => {
                let operands = [first[0], second.map_or(first[0], |second| second[0])];
                Ok(one(self.scalar_operation(
                    opcode,
                    flags,
                    ty,
                    &operands[..opcode.arity().unwrap_or(0)],
                )))
            }
            _ if opcode == Opcode::Bitcast => {
                self.part_types(ty).map(|types| self.repack(&first, &types))
            }
            _ if opcode == Opcode::Freeze => {
                Ok(first.iter().map(|&part| self.builder.unary(opcode, part)).collect())
            }
            _ => self.on_vectors(opcode, ty, &Vec::from_iter([first].into_iter().chain(second))),
        }
    }

    /// An operation on whole registers where the IR has one, and otherwise on each lane.
    pub(super) fn on_vectors(
        &mut self,
        opcode: Opcode,
        ty: Ty,
        operands: &[Values],
    ) -> Parsed<Values> {
        let Ty::Vector { lane, .. } = ty else {
            return self.cursor.fail("this instruction takes no aggregate");
        };
        let is_plain_count = |&count: &Value| {
            let bits = self.builder.func.as_constant(count);
            bits.is_some_and(|bits| {
                bits.rotate_left(lane.bits()) == bits && bits & lane.mask() < lane.bits().into()
            })
        };
        let is_shift = matches!(opcode, Opcode::Shl | Opcode::Lshr | Opcode::Ashr);
        match self.reader.types.register(ty).filter(|&vector| {
            opcode.works_on(vector) && (!is_shift || operands[1].iter().all(is_plain_count))
        }) {
            Some(vector) if operands.iter().all(|operand| operand.len() == operands[0].len()) => {
                let part = |index| {
                    self.builder.inst(
                        opcode,
                        Flags::empty(),
                        vector,
                        &operands.iter().map(|operand| operand[index]).collect::<Values>(),
                    )
                };
                Ok((0..operands[0].len()).map(part).collect())
            }
            // LLVM's poison stays in its lane, and ours would not.
            _ => self.lane_by_lane(ty, operands, |body, lanes| {
                let result = body.scalar_operation(opcode, Flags::empty(), lane, lanes);
                Ok(if is_shift || matches!(opcode, Opcode::Fptosi | Opcode::Fptoui) {
                    body.builder.unary(Opcode::Freeze, result)
                } else {
                    result
                })
            }),
        }
    }

    #[inline]
    pub(super) fn scalar_operation(
        &mut self,
        opcode: Opcode,
        flags: Flags,
        ty: Type,
        operands: &[Value],
    ) -> Value {
        let first = operands[0];
        match opcode {
            Opcode::Ptrtoint if ty.is_int() => {
                let address = self.builder.cast(opcode, Type::I64, first);
                self.builder.resize(address, ty, false)
            }
            Opcode::Inttoptr => {
                let address = self.builder.resize(first, Type::I64, false);
                self.builder.cast(opcode, ty, address)
            }
            Opcode::Bitcast if self.builder.func.ty(first) == ty => first,
            _ => self.builder.inst(opcode, flags, ty, operands),
        }
    }

    /// `icmp` and `fcmp`.
    pub(super) fn compare(&mut self, is_float: bool) -> Parsed<Values> {
        self.flags();
        let (start, predicate) = (self.cursor, self.cursor.word());
        let opcode = if is_float {
            Opcode::from_name(&format!("f{predicate}"))
        } else {
            Opcode::from_name(predicate)
        };
        let opcode = opcode.filter(|opcode| matches!(opcode.shape(), Shape::Compare(_)));
        if opcode.is_none() && !matches!(predicate, "true" | "false") {
            return start.expected("a predicate");
        }
        let (ty, left) = self.typed_operand()?;
        self.cursor.expect(b',')?;
        let right = self.operand(ty)?;
        let test = |body: &mut Self, pair: &[Value]| {
            Ok(if let Some(opcode) = opcode {
                body.builder.binary(opcode, pair[0], pair[1])
            } else {
                body.builder.func.bool(predicate == "true")
            })
        };
        match ty {
            Ty::Scalar(_) => test(self, &[left[0], right[0]]).map(one),
            Ty::Vector { lanes, .. } => {
                self.lane_by_lane(Ty::Vector { lane: Type::I1, lanes }, &[left, right], test)
            }
            Ty::Aggregate(_) => start.fail("aggregates do not compare"),
        }
    }

    pub(super) fn select(&mut self) -> Parsed<Values> {
        self.flags();
        let condition = self.typed_operand()?.1;
        self.cursor.expect(b',')?;
        let (ty, if_true) = self.typed_operand()?;
        self.cursor.expect(b',')?;
        let if_false = self.ty().and_then(|_| self.operand(ty))?;
        if let [condition] = condition[..] {
            return Ok(if_true
                .iter()
                .zip(&if_false)
                .map(|(&a, &b)| self.builder.select(condition, a, b))
                .collect());
        }
        self.lane_by_lane(ty, &[condition, if_true, if_false], |body, lanes| {
            Ok(body.builder.select(lanes[0], lanes[1], lanes[2]))
        })
    }
}
