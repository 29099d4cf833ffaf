//! Loops over arrays, in the shapes that can be vectorised and those that just cannot.

use sinopia_ir::{Access, Align, Flags, Opcode, Type, Value};

use super::Generator;

/// Room for the most trips over the widest elements, from the furthest start.
pub(super) const ARRAY_BYTES: u64 = 8 * (64 + 16);

const ELEMENTS: [Type; 8] =
    [Type::I8, Type::I8, Type::I16, Type::I32, Type::I32, Type::I64, Type::F32, Type::F64];

impl Generator<'_, '_> {
    pub(super) fn array_loop(&mut self) {
        let (counter_ty, element) =
            (self.choices.pick(&[Type::I64, Type::I32]), self.choices.pick(&ELEMENTS));
        let working = if element.is_int() {
            self.choices.pick(&[element, Type::I32, Type::I32, Type::I16, Type::F32])
        } else {
            element
        };
        let bases = [(); 3].map(|()| self.array_start(element));
        let trips = if self.choices.one_in(2) {
            self.small(counter_ty, 63)
        } else {
            self.builder.func.int(counter_ty, self.choices.pick(&[32, 16, 63, 41]))
        };
        let trips = self.builder.binary_imm(Opcode::Add, trips, 1);
        let invariant = self.right_operand(working);
        let total_ty = if working.is_int() { working } else { Type::I32 };
        let starts = [self.builder.func.int(counter_ty, 0), self.operand(total_ty)];

        let [body, done] = [(); 2].map(|()| self.builder.func.add_block());
        self.builder.jump(body, &starts);
        self.builder.switch_to(body);
        let [counter, mut total] =
            starts.map(|start| self.builder.func.add_param(body, self.ty(start)));
        let index = self.builder.resize(counter, Type::I64, self.choices.one_in(2));
        let access = Access::aligned(Align::natural(element));
        let mut values = vec![invariant];
        let moves_bytes = self.choices.one_in(4);
        if moves_bytes {
            self.fill_or_copy(bases, index, element);
        }
        for _ in 0..if moves_bytes { self.choices.below(2) } else { self.choices.within(2..9) } {
            let address = self.array_element(bases, index, element);
            let [a, b, c] = [(); 3]
                .map(|()| values[values.len() - 1 - self.choices.below(values.len().min(3))]);
            match self.choices.below(12) {
                0..=3 => {
                    let loaded = self.builder.load(element, address, access);
                    values.push(self.between_elements(loaded, working));
                }
                4..=5 => {
                    let stored = self.between_elements(a, element);
                    let stored = self.without_nan_in_lanes(stored);
                    self.builder.store(address, stored, access);
                }
                6 if working.is_int() => {
                    total = self.builder.binary(
                        self.choices.pick(&[
                            Opcode::Add,
                            Opcode::Add,
                            Opcode::Xor,
                            Opcode::Smax,
                            Opcode::Umin,
                        ]),
                        total,
                        a,
                    )
                }
                7 if working.is_int() => values.push(self.builder.resize(counter, working, true)),
                _ => values.push(self.lane_operation(a, b, c)),
            }
        }
        let (one, flags) = (
            self.builder.func.int(counter_ty, 1),
            self.choices.pick(&[Flags::NSW | Flags::NUW, Flags::NSW, Flags::empty()]),
        );
        let next = self.builder.binary_with(Opcode::Add, flags, counter, one);
        let goes_on = self.builder.binary(
            self.choices.pick(&[Opcode::Ne, Opcode::Slt, Opcode::Ult, Opcode::Sle]),
            next,
            trips,
        );
        self.builder.branch(goes_on, (body, &[next, total]), (done, &[]));
        self.builder.switch_to(done);
        self.assign(total);
        if self.choices.one_in(6) {
            self.assign(values[values.len() - 1]);
        }
    }

    /// One trip of a fill or of a copy, upward or downward.
    fn fill_or_copy(&mut self, bases: [Value; 3], mut index: Value, element: Type) {
        if self.choices.one_in(3) {
            let last = self.builder.func.int(Type::I64, 64);
            index = self.builder.binary(Opcode::Sub, last, index);
        }
        let [from, to] = [(); 2].map(|()| self.array_element(bases, index, element));
        let (ty, access) = (Type::int(element.bits()), Access::aligned(Align::natural(element)));
        let value = if self.choices.one_in(3) {
            self.constant(ty)
        } else {
            self.builder.load(ty, from, access)
        };
        self.builder.store(to, value, access);
    }

    /// A pointer a few elements into either array, at times by a distance that is not known.
    pub(super) fn array_start(&mut self, element: Type) -> Value {
        let array = self.builder.func.symbol_address(self.choices.pick(&self.world.arrays));
        let skipped = if self.choices.one_in(3) {
            self.small(Type::I64, 7)
        } else {
            self.builder.func.int(Type::I64, self.choices.pick(&[0, 0, 1, 8]))
        };
        self.element(array, skipped, element.bytes().into())
    }

    fn array_element(&mut self, bases: [Value; 3], index: Value, element: Type) -> Value {
        let base = self.choices.pick(&bases);
        let address = if self.choices.one_in(12) {
            base
        } else {
            self.element(base, index, element.bytes().into())
        };
        self.builder
            .offset(address, i64::from(element.bytes()) * self.choices.pick(&[0, 0, 0, 1, 2, 5]))
    }

    fn between_elements(&mut self, value: Value, ty: Type) -> Value {
        match (self.ty(value).is_int(), ty.is_int()) {
            (true, true) => self.builder.resize(value, ty, self.choices.one_in(2)),
            (true, false) => {
                let wide = self.builder.resize(value, Type::I32, false);
                self.builder.cast(Opcode::Sitofp, ty, wide)
            }
            _ => self.convert(value, ty),
        }
    }

    /// Like `without_nan`, by a comparison that vectors have.
    fn without_nan_in_lanes(&mut self, value: Value) -> Value {
        if self.ty(value).is_int() {
            return value;
        }
        let (is_number, zero) = (
            self.builder.binary(Opcode::Foeq, value, value),
            self.builder.func.constant(self.ty(value), 0),
        );
        self.builder.select(is_number, value, zero)
    }

    fn lane_operation(&mut self, a: Value, b: Value, c: Value) -> Value {
        use Opcode::*;
        let ty = self.ty(a);
        let (operations, tests): (&[_], &[_]) = match ty.is_int() {
            true => (
                &[
                    Add, Sub, Mul, And, Or, Xor, Shl, Lshr, Ashr, Rotl, Udiv, Sdiv, Smin, Smax,
                    Umin, Umax, Abs,
                ],
                &[Eq, Ne, Slt, Sle, Sgt, Ult, Uge, Ugt],
            ),
            false => {
                (&[Fadd, Fsub, Fmul, Fdiv, Sqrt, Fneg, Fabs], &[Foeq, Fune, Folt, Fole, Foge, Fult])
            }
        };
        let opcode = self.choices.pick(operations);
        let right = if (Shl..=Rotl).contains(&opcode)
            || opcode == Udiv
            || opcode == Sdiv
            || self.choices.one_in(3)
        {
            self.constant(ty)
        } else {
            b
        };
        if self.choices.one_in(5) {
            let test = self.builder.binary(self.choices.pick(tests), a, right);
            return if ty.is_int() && self.choices.one_in(3) {
                self.builder.resize(test, ty, self.choices.one_in(2))
            } else {
                self.builder.select(test, b, c)
            };
        }
        let right = self.safe_right_operand(opcode, right);
        self.builder.inst(opcode, Flags::empty(), ty, &[a, right][..opcode.arity().unwrap_or(0)])
    }
}
