//! Operands and pure operations.

use sinopia_ir::{Class, Flags, Opcode, Shape, Type, Value};

use super::Generator;

impl Generator<'_, '_> {
    pub(super) fn constant(&mut self, ty: Type) -> Value {
        let bits = self.choices.edge_value(ty);
        self.builder.func.constant(ty, bits)
    }

    /// A value that is already there, converted if none has the type.
    pub(super) fn operand(&mut self, ty: Type) -> Value {
        if ty == Type::PTR {
            return self.pointer().address;
        }
        let recent = &self.earlier[self.earlier.len().saturating_sub(6)..];
        let pool = if self.variables.is_empty() || self.choices.one_in(3) {
            recent
        } else {
            &self.variables
        };
        let numbers: Vec<_> =
            pool.iter().copied().filter(|&value| self.ty(value) != Type::PTR).collect();
        let matching: Vec<_> =
            numbers.iter().copied().filter(|&value| self.ty(value) == ty).collect();
        match self.choices.below(8) {
            0..=5 if !matching.is_empty() => self.choices.pick(&matching),
            0..=6 if !numbers.is_empty() => {
                let other = self.choices.pick(&numbers);
                self.convert(other, ty)
            }
            _ => self.constant(ty),
        }
    }

    /// An operand that is a constant half of the time.
    pub(super) fn right_operand(&mut self, ty: Type) -> Value {
        if self.choices.one_in(2) { self.constant(ty) } else { self.operand(ty) }
    }

    /// An integer that is at most `mask`.
    pub(super) fn small(&mut self, ty: Type, mask: i64) -> Value {
        let value = self.operand(ty);
        self.builder.binary_imm(Opcode::And, value, mask)
    }

    fn opcode_where(&mut self, wanted: impl Fn(Shape) -> bool) -> Opcode {
        let opcodes: Vec<_> =
            Opcode::ALL.iter().copied().filter(|opcode| wanted(opcode.shape())).collect();
        self.choices.pick(&opcodes)
    }

    pub(super) fn some_flags(&mut self, opcode: Opcode) -> Flags {
        if self.choices.one_in(4) {
            opcode.allowed_flags() & Flags::from_bits_truncate(self.choices.bytes(1) as u8)
        } else {
            Flags::empty()
        }
    }

    /// An `i1`, most often a comparison.
    pub(super) fn condition(&mut self) -> Value {
        let ty = if self.choices.one_in(12) { Type::PTR } else { self.any_type() };
        match self.choices.below(10) {
            _ if ty == Type::PTR => {
                let (a, b) = (self.operand(ty), self.operand(ty));
                self.builder.binary(self.choices.pick(&[Opcode::Eq, Opcode::Ne]), a, b)
            }
            8 => self.operand(Type::I1),
            9 => {
                let (a, b) = (self.condition(), self.condition());
                self.builder.binary(
                    self.choices.pick(&[Opcode::And, Opcode::Or, Opcode::Xor]),
                    a,
                    b,
                )
            }
            _ => {
                let a = self.operand(ty);
                self.compare(a)
            }
        }
    }

    pub(super) fn compare(&mut self, a: Value) -> Value {
        let ty = self.ty(a);
        let opcode =
            self.opcode_where(|shape| matches!(shape, Shape::Compare(class) if class.admits(ty)));
        let b = self.right_operand(ty);
        let test = self.builder.binary(opcode, a, b);
        self.earlier.push(test);
        test
    }

    /// A new value, from one operation or a few.
    pub(super) fn expression(&mut self, ty: Type) -> Value {
        let a = if self.choices.one_in(3) { self.expression(ty) } else { self.operand(ty) };
        let opcode = match self.choices.below(10) {
            0..=3 if ty.is_int() => self.choices.pick(&[Opcode::Add, Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::And, Opcode::Or, Opcode::Xor, Opcode::Shl]),
            0..=7 => self.opcode_where(|shape| matches!(shape, Shape::Unary(class) | Shape::Binary(class) if class.admits(ty))),
            8 => {
                let (condition, b) = (self.condition(), self.right_operand(ty));
                if self.choices.one_in(16) {
                    // Poison does no harm where it is not chosen.
                    let (always, poison) = (self.builder.binary(Opcode::Eq, condition, condition), self.builder.func.poison(ty));
                    return self.builder.select(always, a, poison);
                }
                return self.builder.select(condition, a, b);
            }
            _ => {
                let condition = self.condition();
                return self.convert(condition, ty);
            }
        };
        let flags = self.some_flags(opcode);
        if opcode.arity() == Some(1) {
            return if opcode == Opcode::Bswap && !ty.bits().is_multiple_of(16)
                || opcode == Opcode::Sqrt && ty.bits() > 64
            {
                a
            } else {
                self.builder.inst(opcode, flags, ty, &[a])
            };
        }
        let b = self.right_operand(ty);
        let b = self.safe_right_operand(opcode, b);
        self.builder.binary_with(opcode, flags, a, b)
    }

    /// `operand`, changed if need be so that it is a valid shift count or divisor.
    pub(super) fn safe_right_operand(&mut self, opcode: Opcode, operand: Value) -> Value {
        let ty = self.ty(operand);
        let (width, bits) = (u128::from(ty.bits()), self.builder.func.as_constant(operand));
        match (opcode, bits) {
            (Opcode::Shl | Opcode::Lshr | Opcode::Ashr, Some(bits)) => {
                self.builder.func.constant(ty, bits % width)
            }
            (Opcode::Shl | Opcode::Lshr | Opcode::Ashr, None) => {
                self.builder.binary_imm(Opcode::And, operand, (1 << width.ilog2()) - 1)
            }
            (Opcode::Udiv | Opcode::Urem | Opcode::Sdiv | Opcode::Srem, Some(bits)) => {
                self.builder.func.constant(ty, bits.max(1))
            }
            (Opcode::Udiv | Opcode::Urem, None) => {
                self.builder.binary_imm(Opcode::Umax, operand, 1)
            }
            (Opcode::Sdiv | Opcode::Srem, None) => {
                let even = self.builder.binary_imm(Opcode::And, operand, -2);
                self.builder.binary_imm(Opcode::Or, even, 2)
            }
            _ => operand,
        }
    }

    /// `value` as another type of number, by a conversion that has one result.
    pub(super) fn convert(&mut self, value: Value, ty: Type) -> Value {
        let from = self.ty(value);
        if from == ty {
            return value;
        }
        let fits = |shape| matches!(shape, Shape::Cast(a, b, resize) if a.admits(from) && b.admits(ty) && resize.admits(from, ty));
        let opcode = self.opcode_where(fits);
        // Not all bits are an `f80`.
        let opcode =
            if opcode == Opcode::Bitcast && ty == Type::F80 { Opcode::Sitofp } else { opcode };
        let operand = match opcode {
            Opcode::Bitcast => self.without_nan(value),
            Opcode::Fptosi | Opcode::Fptoui => {
                let limit =
                    2f64.powi((ty.bits() as i32 - i32::from(opcode == Opcode::Fptosi)).min(120));
                let [low, high, zero] =
                    [if opcode == Opcode::Fptosi { -limit } else { -1.0 }, limit, 0.0]
                        .map(|bound| self.builder.func.float(from, bound));
                let (above, below) = (
                    self.builder.binary(Opcode::Fogt, value, low),
                    self.builder.binary(Opcode::Folt, value, high),
                );
                let is_inside = self.builder.binary(Opcode::And, above, below);
                self.builder.select(is_inside, value, zero)
            }
            _ => value,
        };
        let flags = if self.choices.one_in(3) { self.some_flags(opcode) } else { Flags::empty() };
        self.builder.inst(opcode, flags, ty, &[operand])
    }

    /// `value`, or zero if it is a NaN, whose bits could be any.
    pub(super) fn without_nan(&mut self, value: Value) -> Value {
        if !Class::Float.admits(self.ty(value)) {
            return value;
        }
        let (is_nan, zero) = (
            self.builder.binary(Opcode::Funo, value, value),
            self.builder.func.constant(self.ty(value), 0),
        );
        self.builder.select(is_nan, zero, value)
    }

    /// An `i64` that depends on every bit of `hash` and of the number `value`.
    pub(super) fn mix(&mut self, mut hash: Value, value: Value) -> Value {
        let value = self.without_nan(value);
        let bits = self.builder.reinterpret(value, Type::int(self.ty(value).bits()));
        for shift in (0..self.ty(bits).bits()).step_by(64) {
            let part = if shift == 0 {
                bits
            } else {
                self.builder.binary_imm(Opcode::Lshr, bits, shift.into())
            };
            let (part, scaled) = (
                self.builder.resize(part, Type::I64, false),
                self.builder.binary_imm(Opcode::Mul, hash, 31),
            );
            hash = self.builder.binary(Opcode::Add, scaled, part);
        }
        hash
    }
}
