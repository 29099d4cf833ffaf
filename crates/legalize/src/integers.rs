//! Integer operations on pairs of `i64`s.

use sinopia_ir::Opcode::{self, *};
use sinopia_ir::{Expr, Type, Value};

use crate::{Pair, Splitter, is_wide};

impl Splitter<'_> {
    /// An operation on halves that leaves out what a zero half makes needless.
    fn op(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        let is_zero = |value| self.builder.func.as_constant(value) == Some(0);
        match opcode {
            Add | Sub | Or | Xor | Shl | Lshr | Ashr if is_zero(b) => a,
            Add | Or | Xor if is_zero(a) => b,
            Mul | Umulh | And | Shl | Lshr if is_zero(a) => a,
            Mul | Umulh | And if is_zero(b) => b,
            _ => self.builder.binary(opcode, a, b),
        }
    }

    fn op_imm(&mut self, opcode: Opcode, a: Value, b: i64) -> Value {
        let b = self.builder.func.int(Type::I64, b);
        self.op(opcode, a, b)
    }

    /// The integer `value`, of any width, as 128 bits.
    pub(crate) fn extended(&mut self, value: Value, signed: bool) -> Pair {
        let ([low, high], ty) = (self.pair(value), self.ty(value));
        if is_wide(ty) {
            let high = self.builder.resize(high, Type::int(ty.bits() - 64), false);
            return [low, self.builder.resize(high, Type::I64, signed)];
        }
        let low = self.builder.resize(low, Type::I64, signed);
        [low, if signed { self.op_imm(Ashr, low, 63) } else { self.constant(0)[1] }]
    }

    /// The low bits of `pair`, as an integer of any width.
    pub(crate) fn truncated(&mut self, pair: Pair, ty: Type) -> Pair {
        if is_wide(ty) { pair } else { [self.builder.resize(pair[0], ty, false); 2] }
    }

    pub(crate) fn int_operation(&mut self, expr: Expr) -> Pair {
        let Expr { opcode, ty, args: [first, ..] } = expr;
        let (width, last) = (self.ty(first).bits(), expr.operands()[expr.operands().len() - 1]);
        let signed = matches!(
            opcode,
            Sext | Sdiv | Srem | Smulh | Ashr | Smin | Smax | Abs | Slt | Sle | Sgt | Sge
        );
        let (a, b) = (self.extended(first, signed), self.extended(last, signed));
        let result = match opcode {
            Trunc | Zext | Sext => a,
            Add | Sub => self.add(opcode, a, b),
            And | Or | Xor => self.by_halves(opcode, a, b),
            Mul => self.multiply(a, b),
            Umulh | Smulh => self.multiply_high(a, b, width, signed),
            Udiv | Sdiv | Urem | Srem => {
                let name = format!(
                    "__{}{}ti3",
                    if signed { "" } else { "u" },
                    if matches!(opcode, Udiv | Sdiv) { "div" } else { "mod" }
                );
                self.call_library(&name, &[(Type::I128, a), (Type::I128, b)], Type::I128)
            }
            Shl | Lshr | Ashr => self.shift(opcode, a, b[0]),
            Rotl | Rotr => self.rotate(opcode, a, b, width),
            Smin | Smax | Umin | Umax => {
                let is_less = self.compare(if signed { Slt } else { Ult }, a, b);
                if matches!(opcode, Smin | Umin) {
                    self.select(is_less, a, b)
                } else {
                    self.select(is_less, b, a)
                }
            }
            Abs => {
                let sign = [self.op_imm(Ashr, a[1], 63); 2];
                let flipped = self.by_halves(Xor, a, sign);
                self.add(Sub, flipped, sign)
            }
            Clz | Ctz | Popcnt => [self.count_bits(opcode, a, width), self.constant(0)[1]],
            Bswap => {
                let swapped = [a[1], a[0]].map(|half| self.builder.unary(Bswap, half));
                self.shift_by(Lshr, swapped, 128 - width)
            }
            _ => return [self.compare(opcode, a, b); 2],
        };
        self.truncated(result, ty)
    }

    pub(crate) fn by_halves(&mut self, opcode: Opcode, a: Pair, b: Pair) -> Pair {
        [0, 1].map(|half| self.op(opcode, a[half], b[half]))
    }

    fn add(&mut self, opcode: Opcode, a: Pair, b: Pair) -> Pair {
        let [low, high] = self.by_halves(opcode, a, b);
        let carries =
            if opcode == Add { self.op(Ult, low, a[0]) } else { self.op(Ult, a[0], b[0]) };
        let carry = self.builder.cast(Zext, Type::I64, carries);
        [low, self.op(opcode, high, carry)]
    }

    fn multiply(&mut self, a: Pair, b: Pair) -> Pair {
        let func = &*self.builder.func;
        let is_sign_extended = |[low, high]: Pair| {
            func.opcode(high) == Ashr
                && func.arg(high, 0) == low
                && func.as_int(func.arg(high, 1)) == Some(63)
        };
        if is_sign_extended(a) && is_sign_extended(b) {
            return [Mul, Smulh].map(|opcode| self.op(opcode, a[0], b[0]));
        }
        let terms =
            [self.op(Umulh, a[0], b[0]), self.op(Mul, a[0], b[1]), self.op(Mul, a[1], b[0])];
        let crossed = self.op(Add, terms[1], terms[2]);
        [self.op(Mul, a[0], b[0]), self.op(Add, terms[0], crossed)]
    }

    /// The bits of the 256-bit product from `width` up.
    fn multiply_high(&mut self, a: Pair, b: Pair, width: u32, signed: bool) -> Pair {
        let zero = self.constant(0)[0];
        let mut product_plus = |x: Value, y: Value, carries: &[Value]| {
            let product = self.multiply([x, zero], [y, zero]);
            carries.iter().fold(product, |sum, &carry| self.add(Add, sum, [carry, zero]))
        };
        let lowest = product_plus(a[0], b[0], &[]);
        let first = product_plus(a[1], b[0], &[lowest[1]]);
        let second = product_plus(a[0], b[1], &[first[0]]);
        let mut high = product_plus(a[1], b[1], &[first[1], second[1]]);
        for (negative, other) in [(a, b), (b, a)].into_iter().filter(|_| signed) {
            let sign = [self.op_imm(Ashr, negative[1], 63); 2];
            let excess = self.by_halves(And, other, sign);
            high = self.add(Sub, high, excess);
        }
        if width == 128 {
            return high;
        }
        let (above, below) = (
            self.shift_by(Shl, high, 128 - width),
            self.shift_by(Lshr, [lowest[0], second[0]], width),
        );
        self.by_halves(Or, above, below)
    }

    fn shift_by(&mut self, opcode: Opcode, a: Pair, count: u32) -> Pair {
        let count = self.constant(count.into())[0];
        self.shift(opcode, a, count)
    }

    /// A shift by `count` modulo 128.
    fn shift(&mut self, opcode: Opcode, mut a: Pair, count: Value) -> Pair {
        // Seen this way round, bits always leave the second half and enter the first.
        let (toward, away) = if opcode == Shl { (Shl, Lshr) } else { (Lshr, Shl) };
        if opcode == Shl {
            a.reverse();
        }
        let known = self.builder.func.as_constant(count).map(|count| count as i64);
        let within = match known {
            Some(count) => self.builder.func.int(Type::I64, count & 63),
            None => self.op_imm(And, count, 63),
        };
        let crossing = match known.map(|count| count & 63) {
            Some(0) => self.constant(0)[0],
            Some(count) => self.op_imm(away, a[1], 64 - count),
            None => {
                let (once, rest) = (self.op_imm(away, a[1], 1), self.op_imm(Xor, within, 63));
                self.op(away, once, rest)
            }
        };
        let (kept, source) = (self.op(toward, a[0], within), self.op(opcode, a[1], within));
        let near = [self.op(Or, kept, crossing), source];
        let far = [
            source,
            if opcode == Ashr { self.op_imm(Ashr, a[1], 63) } else { self.constant(0)[0] },
        ];
        let mut result = match known {
            Some(count) => {
                if count & 64 == 0 {
                    near
                } else {
                    far
                }
            }
            None => {
                let whole_half = self.op_imm(And, count, 64);
                let is_near = self.op_imm(Eq, whole_half, 0);
                self.select(is_near, near, far)
            }
        };
        if opcode == Shl {
            result.reverse();
        }
        result
    }

    fn rotate(&mut self, opcode: Opcode, a: Pair, count: Pair, width: u32) -> Pair {
        let [modulus, last] = [width, width - 1].map(|number| self.constant(number.into()));
        let count = match width {
            128 => self.op(And, count[0], last[0]),
            _ => self.call_library(
                "__umodti3",
                &[(Type::I128, count), (Type::I128, modulus)],
                Type::I128,
            )[0],
        };
        let (toward, away) = if opcode == Rotl { (Shl, Lshr) } else { (Lshr, Shl) };
        let (once, rest) = (self.shift_by(away, a, 1), self.op(Sub, last[0], count));
        let (moved, wrapped) = (self.shift(toward, a, count), self.shift(away, once, rest));
        self.by_halves(Or, moved, wrapped)
    }

    fn count_bits(&mut self, opcode: Opcode, a: Pair, width: u32) -> Value {
        let [first, second] = if opcode == Clz { [a[1], a[0]] } else { a };
        let [first_count, second_count] =
            [first, second].map(|half| self.builder.unary(opcode, half));
        let sum = self.op(Add, first_count, second_count);
        if opcode == Popcnt {
            return sum;
        }
        let is_empty = self.op_imm(Eq, first, 0);
        let count = self.builder.select(is_empty, sum, first_count);
        if opcode == Clz {
            self.op_imm(Sub, count, (128 - width).into())
        } else {
            self.op_imm(Umin, count, width.into())
        }
    }

    pub(crate) fn compare(&mut self, opcode: Opcode, a: Pair, b: Pair) -> Value {
        let unsigned = match opcode {
            Eq | Ne => {
                let [low, high] = self.by_halves(Xor, a, b);
                let differences = self.op(Or, low, high);
                return self.op_imm(opcode, differences, 0);
            }
            Slt => Ult,
            Sle => Ule,
            Sgt => Ugt,
            Sge => Uge,
            _ => opcode,
        };
        let (is_tied, by_low, by_high) =
            (self.op(Eq, a[1], b[1]), self.op(unsigned, a[0], b[0]), self.op(opcode, a[1], b[1]));
        self.builder.select(is_tied, by_low, by_high)
    }
}
