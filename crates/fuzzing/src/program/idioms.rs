//! The spellings that particular passes look for, each at times with a flaw that must stop them.

use sinopia_ir::{Access, Align, Data, Flags, Linkage, Opcode, Type, Value};

use super::Generator;

impl Generator<'_, '_> {
    pub(super) fn idiom(&mut self) {
        match self.choices.below(8) {
            0..=2 => self.like_stores(),
            3..=4 => self.word_from_bytes(),
            5 => self.word_to_bytes(),
            6 => self.constant_by_cases(),
            _ => self.dispatch(),
        }
    }

    /// The same computation for each of a few neighbouring elements.
    fn like_stores(&mut self) {
        let ty = self.choices.pick(&[Type::I32, Type::I64, Type::F32, Type::F64]);
        let (bases, shared) = ([(); 3].map(|()| self.array_start(ty)), self.operand(ty));
        let (count, stores_at_once) = (self.choices.pick(&[2, 4, 4, 8]), self.choices.one_in(2));
        let (mut waiting, recipe) = (Vec::new(), *self.choices);
        self.choices.bytes(12);
        for lane in 0..count {
            let mut value = shared;
            self.replaying(recipe, |generator| value = generator.lane_tree(bases, shared, lane, 2));
            if ty.is_float() && self.choices.one_in(4) {
                value = self.builder.binary(
                    self.choices.pick(&[Opcode::Fadd, Opcode::Fsub]),
                    value,
                    shared,
                );
            }
            waiting.push((self.builder.offset(bases[0], lane * i64::from(ty.bytes())), value));
            if !stores_at_once || lane + 1 == count {
                for (address, value) in waiting.drain(..) {
                    self.builder.store(address, value, Access::aligned(Align::natural(ty)));
                }
            }
            if self.choices.one_in(24) {
                self.earlier.push(value);
                self.access();
            }
        }
        // The bits of a NaN could be any.
        for lane in (0..count).filter(|_| ty.is_float()) {
            let address = self.builder.offset(bases[0], lane * i64::from(ty.bytes()));
            let stored = self.builder.load(ty, address, Access::default());
            let number = self.without_nan(stored);
            self.builder.effect(Opcode::Barrier, &[]);
            self.builder.store(address, number, Access::default());
        }
    }

    fn lane_tree(&mut self, bases: [Value; 3], shared: Value, lane: i64, depth: u32) -> Value {
        use Opcode::*;
        let ty = self.ty(shared);
        match self.choices.below(if depth == 0 { 6 } else { 20 }) {
            0..=3 => {
                let place = self.choices.pick(&[lane, lane, lane, lane ^ 1, lane + 1]);
                let address =
                    self.builder.offset(self.choices.pick(&bases), place * i64::from(ty.bytes()));
                self.builder.load(ty, address, Access::aligned(Align::natural(ty)))
            }
            4 => shared,
            5 => self.constant(ty),
            _ => {
                let operations: &[_] = if ty.is_int() {
                    &[Add, Sub, And, Xor, Mul, Shl, Lshr]
                } else {
                    &[Fadd, Fsub, Fmul, Fdiv, Sqrt]
                };
                let (opcode, a) =
                    (self.choices.pick(operations), self.lane_tree(bases, shared, lane, depth - 1));
                let b = self.lane_tree(bases, shared, lane, depth - 1);
                let b = self.safe_right_operand(opcode, b);
                self.builder.inst(
                    opcode,
                    Flags::empty(),
                    ty,
                    &[a, b][..opcode.arity().unwrap_or(0)],
                )
            }
        }
    }

    /// For each byte of a word, its place in memory or in another word.
    fn byte_order(&mut self) -> Vec<i64> {
        let first = self.choices.pick(&[0, 0, 1, 4]);
        let mut places = Vec::from_iter(first..first + self.choices.pick(&[2, 4, 4, 8]));
        if self.choices.one_in(2) {
            places.reverse();
        }
        if self.choices.one_in(8) {
            places[0] = self.choices.below(8) as i64;
        }
        places
    }

    fn word_from_bytes(&mut self) {
        let (places, base) = (self.byte_order(), self.any_pointer().address);
        let ty = self.choices.pick(&[Type::I64, Type::int(8 * places.len() as u32)]);
        let source = self.choices.one_in(3).then(|| self.operand(Type::I64));
        let mut word = None;
        for (index, place) in (0..).zip(places) {
            let byte = if let Some(source) = source {
                let shifted = self.builder.binary_imm(Opcode::Lshr, source, 8 * (place % 8));
                self.builder.binary_imm(Opcode::And, shifted, 0xff)
            } else {
                let address = self.builder.offset(base, place);
                self.builder.load(Type::I8, address, Access::default())
            };
            let byte = self.builder.resize(byte, ty, self.choices.one_in(24));
            let part = self.builder.binary_imm(Opcode::Shl, byte, 8 * index);
            word = Some(word.map_or(part, |low| self.builder.binary(Opcode::Or, low, part)));
            if self.choices.one_in(16) {
                self.access();
            }
        }
        self.assign(word.expect("a word has bytes"));
    }

    fn word_to_bytes(&mut self) {
        let (word, base) = (self.operand(Type::I64), self.any_pointer().address);
        for (index, place) in (0..).zip(self.byte_order()) {
            let shifted = self.builder.binary_imm(Opcode::Lshr, word, 8 * index);
            let (byte, address) = (
                self.builder.cast(Opcode::Trunc, Type::I8, shifted),
                self.builder.offset(base, place),
            );
            self.builder.store(address, byte, Access::default());
            if self.choices.one_in(16) {
                self.access();
            }
        }
    }

    /// A chain of tests of one value, or a switch on it, whose only effect is to pick a constant.
    fn constant_by_cases(&mut self) {
        let (ty, result_ty) = (self.int_type(), self.int_type());
        let (subject, join) = (self.small(ty, 15), self.builder.func.add_block());
        let result = self.builder.func.add_param(join, result_ty);
        let results =
            Vec::from_iter((0..self.choices.pick(&[2, 3, 9])).map(|_| [self.constant(result_ty)]));
        let (mut cases, mut case) = (Vec::new(), 0);
        for _ in 0..self.choices.within(3..9) {
            case += self.choices.pick(&[1, 1, 2, 3]);
            let case = self.builder.func.int(ty, case);
            if cases.iter().all(|&(other, _)| other != case) {
                cases.push((case, (join, &results[1 + self.choices.below(results.len() - 1)][..])));
            }
        }
        if self.choices.one_in(2) {
            self.builder.switch(subject, (join, &results[0]), &cases);
        } else {
            for (case, target) in cases {
                let (is_case, next) =
                    (self.builder.binary(Opcode::Eq, subject, case), self.builder.func.add_block());
                self.builder.branch(is_case, target, (next, &[]));
                self.builder.switch_to(next);
            }
            self.builder.jump(join, &results[0]);
        }
        self.builder.switch_to(join);
        self.assign(result);
    }

    /// A switch on an entry of a constant table, as a computed `goto` becomes.
    fn dispatch(&mut self) {
        let bytes = (0..4).flat_map(|_| (1 + self.choices.below(3) as u64).to_le_bytes()).collect();
        let table = Data { size: 32, align: Align::natural(Type::I64), bytes, ..Data::default() };
        let table = self.module.declare_data(
            format!("table{}", self.module.symbols.len()),
            Linkage::Internal,
            Some(table),
        );
        let (table, index) = (self.builder.func.symbol_address(table), self.small(Type::I64, 3));
        let address = self.element(table, index, 8);
        let label = self.builder.load(Type::I64, address, Access::default());
        let [never, join] = [(); 2].map(|()| self.builder.func.add_block());
        let result = self.builder.func.add_param(join, Type::I64);
        let results = [(); 3].map(|()| [self.operand(Type::I64)]);
        let cases = (1..)
            .zip(&results)
            .map(|(case, result)| (self.builder.func.int(Type::I64, case), (join, &result[..])));
        let cases: Vec<_> = cases.collect();
        self.builder.switch(label, (never, &[]), &cases);
        self.builder.switch_to(never);
        self.builder.unreachable();
        self.builder.switch_to(join);
        self.assign(result);
    }
}
