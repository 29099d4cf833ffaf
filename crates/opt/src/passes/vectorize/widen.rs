//! Builds the body of the vector loop.
//!
//! A value of the loop becomes one register or several, its parts, and may be wanted at several
//! widths. Accesses keep their order. All else is built when a store or a reduction asks for it,
//! a part at a time, which keeps few registers in use.

use rustc_hash::FxHashMap;
use sinopia_analysis::Induction;
use sinopia_ir::Opcode::{self, *};
use sinopia_ir::{Block, Builder, Expr, Place, Type, Value};

use super::plan::{Plan, Stream};
use super::widths::Widths;

pub(super) struct Widener<'a> {
    pub builder: Builder<'a>,
    /// About how many machine instructions the body is.
    pub cost: usize,
    /// Where what does not change is computed.
    setup: Block,
    plan: &'a Plan<'a>,
    widths: Widths,
    /// By value, lane width and number of the part.
    parts: FxHashMap<(Value, u32, u32), Value>,
    /// The low and the high halves of the products of two vectors of words.
    products: FxHashMap<(Value, Value, Opcode), (Value, Value)>,
    /// What scalars are on the first of the trips that run together.
    first_lane: FxHashMap<Value, Value>,
}

fn int_vector(width: u32) -> Option<Type> {
    (width <= 64).then(|| Type::int(width).vector()).flatten()
}

impl<'a> Widener<'a> {
    pub(super) fn new(builder: Builder<'a>, setup: Block, plan: &'a Plan<'a>) -> Self {
        let widths = Widths::new(builder.func, plan.view.header(), plan.lanes);
        Self {
            builder,
            cost: 0,
            setup,
            plan,
            widths,
            parts: FxHashMap::default(),
            products: FxHashMap::default(),
            first_lane: FxHashMap::default(),
        }
    }

    fn ty(&self, value: Value) -> Type {
        self.builder.func.ty(value)
    }

    fn part_count(&self, width: u32) -> u32 {
        self.plan.lanes * width / 128
    }

    /// Builds all but the branch. Gives the next value of each induction variable, and then each
    /// part of each reduction, in the order of the block's new parameters.
    pub(super) fn body(&mut self) -> Option<Vec<Value>> {
        let (plan, block) = (self.plan, self.builder.block());
        for induction in &plan.inductions {
            let param = self.builder.func.add_param(block, self.ty(induction.param));
            self.first_lane.insert(induction.param, param);
        }
        for reduction in &plan.reductions {
            let ty = self.ty(reduction.param);
            for index in 0..Some(self.part_count(ty.bits())).filter(|&count| count > 0)? {
                self.parts.insert(
                    (reduction.param, ty.bits(), index),
                    self.builder.func.add_param(block, ty.vector()?),
                );
            }
        }
        plan.accesses.iter().try_for_each(|access| self.access(access))?;
        let mut totals = Vec::new();
        for reduction in &plan.reductions {
            let width = self.ty(reduction.param).bits();
            for index in 0..self.part_count(width) {
                totals.push(self.part(reduction.result, width, index)?);
            }
        }
        let lanes = self.builder.func.int(Type::I64, plan.lanes.into());
        let next = |induction: &Induction| {
            crate::edit::advance(
                &mut self.builder,
                self.first_lane[&induction.param],
                lanes,
                induction.step,
            )
        };
        self.cost += plan.inductions.len() + 2;
        Some(plan.inductions.iter().map(next).chain(totals).collect())
    }

    fn access(&mut self, &Stream { inst, address, size, stride }: &Stream) -> Option<()> {
        let (width, base) = (
            8 * size as u32,
            self.plan.recompute(&mut self.builder, &mut self.first_lane, address),
        );
        let original = self.builder.func.access(inst);
        self.builder.position = self.builder.func.position(inst);
        if stride == 0 {
            let scalar = self.builder.load(self.ty(inst), base, original);
            let vector = self.builder.cast(Splat, self.ty(inst).vector()?, scalar);
            self.parts
                .extend((0..self.part_count(width)).map(|index| ((inst, width, index), vector)));
            self.cost += 3;
            return Some(());
        }
        let access = original.at_offset(size as u64);
        for index in 0..self.part_count(width) {
            let address = self.builder.offset(base, 16 * i64::from(index));
            if self.builder.func.opcode(inst) == Load {
                let load = self.builder.load(self.ty(inst).vector()?, address, access);
                self.parts.insert((inst, width, index), load);
            } else {
                let part = self.part(self.builder.func.arg(inst, 1), width, index)?;
                self.builder.store(address, part, access);
            }
            self.cost += 1;
        }
        Some(())
    }

    /// One part of `value`, with its low `width` bits in each lane. A truth value fills its lane.
    fn part(&mut self, value: Value, width: u32, index: u32) -> Option<Value> {
        if let Some(&known) = self.parts.get(&(value, width, index)) {
            return Some(known);
        }
        let (opcode, ty) = (self.builder.func.opcode(value), self.ty(value));
        let is_held = ty == Type::I1
            || ty.vector().is_some() && (width == ty.bits() || ty.is_int() && width < ty.bits());
        int_vector(width).filter(|_| is_held && self.part_count(width) > 0)?;
        // The low bits of these need only the low bits of their operands.
        let narrows_freely =
            matches!(opcode, Add | Sub | And | Or | Xor | Select | Trunc | Zext | Sext)
                || matches!(opcode, Mul | Shl) && width > 8;
        let part = match self.widths.natural(value) {
            None => self.invariant(value, width)?,
            Some(_)
                if opcode == Param
                    && let Some(induction) =
                        self.plan.inductions.iter().find(|induction| induction.param == value) =>
            {
                self.counter(value, induction.step, width, index)?
            }
            Some(natural) if width == natural || width < natural && narrows_freely => {
                self.compute(value, width, index)?
            }
            Some(natural) if width < natural => {
                let [low, high] = [
                    self.part(value, 2 * width, 2 * index)?,
                    self.part(value, 2 * width, 2 * index + 1)?,
                ];
                self.narrow(low, high, width)?
            }
            Some(_) => {
                let half = self.part(value, width / 2, index / 2)?;
                self.extend(
                    half,
                    self.widths.is_signed(self.builder.func, value, width / 2),
                    index,
                )?
            }
        };
        self.parts.insert((value, width, index), part);
        Some(part)
    }

    fn invariant(&mut self, value: Value, width: u32) -> Option<Value> {
        if let Some(&first) = self.parts.get(&(value, width, 0)) {
            return Some(first);
        }
        let place = std::mem::replace(&mut self.builder.place, Place::End(self.setup));
        // The loop may have used it only where poison does no harm.
        let mut lane = self.builder.unary(Freeze, value);
        if self.ty(value).is_int() {
            lane = self.builder.resize(lane, Type::int(width), true);
        }
        let vector = self.builder.cast(Splat, self.ty(lane).vector()?, lane);
        self.builder.place = place;
        Some(vector)
    }

    fn counter(&mut self, param: Value, step: i64, width: u32, index: u32) -> Option<Value> {
        let (ty, first) = (
            int_vector(width)?,
            self.builder.resize(self.first_lane[&param], Type::int(width), false),
        );
        let distance = |lane: u32| {
            step.wrapping_mul((index * ty.lanes() + lane).into()) as u128 & ty.lane().mask()
        };
        let distances = self
            .builder
            .func
            .constant(ty, (0..ty.lanes()).rfold(0, |high, lane| high << width | distance(lane)));
        let firsts = self.builder.cast(Splat, ty, first);
        self.cost += 1;
        self.op(Add, firsts, distances)
    }

    fn op(&mut self, opcode: Opcode, a: Value, b: Value) -> Option<Value> {
        self.cost += 1;
        opcode.works_on(self.ty(a)).then(|| self.builder.binary(opcode, a, b))
    }

    /// `opcode` with the same constant in every lane on the right.
    fn op_imm(&mut self, opcode: Opcode, a: Value, lane: u128) -> Option<Value> {
        let ty = self.ty(a);
        let b = self
            .builder
            .func
            .constant(ty, (lane & ty.lane().mask()) * (u128::MAX / ty.lane().mask()));
        self.op(opcode, a, b)
    }

    fn as_ints(&mut self, vector: Value, width: u32) -> Option<Value> {
        Some(self.builder.reinterpret(vector, int_vector(width)?))
    }

    fn narrow(&mut self, low: Value, high: Value, width: u32) -> Option<Value> {
        let (low, high) = (self.as_ints(low, width)?, self.as_ints(high, width)?);
        self.cost += 2;
        self.op(EvenLanes, low, high)
    }

    /// The half of `vector` that the parity of `index` picks, with lanes of twice the width.
    fn extend(&mut self, vector: Value, signed: bool, index: u32) -> Option<Value> {
        let zero = self.builder.func.constant(self.ty(vector), 0);
        let high_bits = if signed { self.op(LanesGreater, zero, vector)? } else { zero };
        let both = self.op(
            if index.is_multiple_of(2) { InterleaveLow } else { InterleaveHigh },
            vector,
            high_bits,
        )?;
        self.as_ints(both, 2 * self.ty(vector).lane().bits())
    }

    fn compute(&mut self, inst: Value, width: u32, index: u32) -> Option<Value> {
        let Expr { opcode, ty, args: [first, second, third] } =
            Some(self.builder.func.expr(inst)).filter(|expr| expr.opcode.is_pure())?;
        let constant =
            (opcode.arity() == Some(2)).then(|| self.builder.func.as_constant(second)).flatten();
        let count = constant.filter(|&count| count < width.into());
        if opcode == Mul
            && width == 32
            && let Some(product) = self.product_of_words(first, second, index)
        {
            return Some(product);
        }
        let a = self.part(first, width, index)?;
        match opcode {
            Zext if self.ty(first) == Type::I1 => self.op_imm(And, a, 1),
            Trunc if ty == Type::I1 => None,
            Trunc | Zext | Sext | Freeze => Some(a),
            Bitcast => Some(self.builder.reinterpret(a, ty.vector()?)),
            Sqrt | Sitofp => {
                self.cost += 1;
                (opcode == Sqrt || self.ty(first) == Type::I32 && ty == Type::F32)
                    .then(|| self.builder.cast(opcode, ty.vector().unwrap_or(ty), a))
            }
            Fneg | Fabs => {
                let bits = self.as_ints(a, width)?;
                let bits = if opcode == Fneg {
                    self.op_imm(Xor, bits, ty.sign_bit())?
                } else {
                    self.op_imm(And, bits, !ty.sign_bit())?
                };
                Some(self.builder.reinterpret(bits, ty.vector()?))
            }
            Abs => {
                let zero = self.builder.func.constant(self.ty(a), 0);
                let sign = self.op(LanesGreater, zero, a)?;
                let flipped = self.op(Xor, a, sign)?;
                self.op(Sub, flipped, sign)
            }
            Shl | Lshr | Ashr if ty != Type::I1 => self.shift(opcode, a, count? as u32),
            Rotl => {
                let count = count.filter(|&count| count > 0)? as u32;
                let (moved, wrapped) =
                    (self.shift(Shl, a, count)?, self.shift(Lshr, a, width - count)?);
                self.op(Or, moved, wrapped)
            }
            Sdiv => self.halve(
                a,
                constant
                    .filter(|&divisor| divisor.is_power_of_two() && divisor < 1 << (width - 1))?
                    .ilog2(),
            ),
            Udiv => {
                self.divide(a, constant?, self.widths.range(self.builder.func, first).unsigned.1)
            }
            Select => {
                let (yes, no) = (self.part(second, width, index)?, self.part(third, width, index)?);
                self.blend(a, yes, no)
            }
            _ if opcode.arity() != Some(2)
                || self.ty(first) == Type::I1 && !matches!(opcode, And | Or | Xor) =>
            {
                None
            }
            _ => {
                let b = self.part(second, width, index)?;
                self.binary(opcode, a, b)
            }
        }
    }

    fn binary(&mut self, opcode: Opcode, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        let flipped = |this: &mut Self, vector| this.op_imm(Xor, vector, ty.lane().sign_bit());
        match opcode {
            Umulh | Smulh => None,
            _ if opcode.works_on(ty) => self.op(opcode, a, b),
            Mul if ty.lane() == Type::I32 => self.multiply(a, b, false),
            Smin | Smax | Umin | Umax => {
                let is_greater =
                    self.binary(if matches!(opcode, Smin | Smax) { Sgt } else { Ugt }, a, b)?;
                if matches!(opcode, Smax | Umax) {
                    self.blend(is_greater, a, b)
                } else {
                    self.blend(is_greater, b, a)
                }
            }
            Eq | Foeq | Sgt | Fogt => {
                let mask = self.op(
                    if matches!(opcode, Eq | Foeq) { LanesEqual } else { LanesGreater },
                    a,
                    b,
                )?;
                self.as_ints(mask, ty.lane().bits())
            }
            Ugt => {
                let (a, b) = (flipped(self, a)?, flipped(self, b)?);
                self.binary(Sgt, a, b)
            }
            Foge => {
                let (greater, equal) = (self.binary(Fogt, a, b)?, self.binary(Foeq, a, b)?);
                self.op(Or, greater, equal)
            }
            Slt | Ult | Folt | Fole => self.binary(opcode.swapped()?, b, a),
            Ne | Sle | Sge | Ule | Uge | Fune | Fult | Fule | Fugt | Fuge => {
                let opposite = self.binary(opcode.inverse()?, a, b)?;
                self.op_imm(Xor, opposite, u128::MAX)
            }
            _ => None,
        }
    }

    /// There is no shift of bytes, so those move as words and lose what crossed over.
    fn shift(&mut self, opcode: Opcode, a: Value, count: u32) -> Option<Value> {
        if self.ty(a).lane() != Type::I8 || opcode == Ashr {
            return self.op_imm(opcode, a, count.into());
        }
        let words = self.as_ints(a, 16)?;
        let words = self.op_imm(opcode, words, count.into())?;
        let bytes = self.as_ints(words, 8)?;
        self.op_imm(And, bytes, if opcode == Shl { 0xff << count } else { 0xff >> count })
    }

    fn blend(&mut self, mask: Value, yes: Value, no: Value) -> Option<Value> {
        let (ty, width) = (self.ty(yes), self.ty(mask).lane().bits());
        let (yes, no) = (self.as_ints(yes, width)?, self.as_ints(no, width)?);
        let differences = self.op(Xor, yes, no)?;
        let changes = self.op(And, differences, mask)?;
        let chosen = self.op(Xor, changes, no)?;
        Some(self.builder.reinterpret(chosen, ty))
    }

    /// A part of the 32-bit products of `a` and `b`, if 16 bits hold both. It is made of their halves.
    fn product_of_words(&mut self, a: Value, b: Value, index: u32) -> Option<Value> {
        let high_half = self
            .widths
            .common_reading(self.builder.func, [a, b], 16)
            .map(|is_signed| if is_signed { Smulh } else { Umulh })?;
        let words = (self.part(a, 16, index / 2)?, self.part(b, 16, index / 2)?, high_half);
        let (low, high) = match self.products.get(&words) {
            Some(&halves) => halves,
            None => (self.op(Mul, words.0, words.1)?, self.op(high_half, words.0, words.1)?),
        };
        self.products.insert(words, (low, high));
        let both = self.op(
            if index.is_multiple_of(2) { InterleaveLow } else { InterleaveHigh },
            low,
            high,
        )?;
        self.as_ints(both, 32)
    }

    /// Either half of 32-bit products, from the 64-bit products of the even lanes and of the odd ones.
    fn multiply(&mut self, a: Value, b: Value, wants_high: bool) -> Option<Value> {
        let (a, b) = (self.as_ints(a, 64)?, self.as_ints(b, 64)?);
        let (odd_a, odd_b) = (self.op_imm(Lshr, a, 32)?, self.op_imm(Lshr, b, 32)?);
        let (even, odd) = (self.op(MulLowHalves, a, b)?, self.op(MulLowHalves, odd_a, odd_b)?);
        let (even, odd) = match wants_high {
            true => (self.op_imm(Lshr, even, 32)?, self.op_imm(And, odd, u128::MAX << 32)?),
            false => (self.op_imm(And, even, u32::MAX.into())?, self.op_imm(Shl, odd, 32)?),
        };
        let both = self.op(Or, even, odd)?;
        self.as_ints(both, 32)
    }

    /// Signed quotients by two to the power of `count`. A negative dividend first rounds up.
    fn halve(&mut self, a: Value, count: u32) -> Option<Value> {
        let zero = self.builder.func.constant(self.ty(a), 0);
        let is_negative = self.op(LanesGreater, zero, a)?;
        let bias = self.op_imm(And, is_negative, (1 << count) - 1)?;
        let biased = self.op(Add, a, bias)?;
        self.op_imm(Ashr, biased, count.into())
    }

    /// Unsigned quotients, by a reciprocal that is exact for every dividend up to `most`.
    fn divide(&mut self, a: Value, divisor: u128, most: u64) -> Option<Value> {
        let lane =
            Some(self.ty(a).lane()).filter(|&lane| lane == Type::I16 || lane == Type::I32)?;
        let reciprocal = |shift: u32| (1u128 << (lane.bits() + shift)).div_ceil(divisor);
        let is_exact = |&shift: &u32| {
            (reciprocal(shift) * divisor - (1 << (lane.bits() + shift))) * u128::from(most)
                < 1 << (lane.bits() + shift)
        };
        let shift = (0..lane.bits())
            .take_while(|&shift| reciprocal(shift) <= lane.mask())
            .find(is_exact)?;
        let factor =
            self.builder.func.constant(self.ty(a), reciprocal(shift) * (u128::MAX / lane.mask()));
        let high = if lane == Type::I16 {
            self.op(Umulh, a, factor)?
        } else {
            self.multiply(a, factor, true)?
        };
        self.op_imm(Lshr, high, shift.into())
    }
}
