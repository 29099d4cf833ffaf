//! Branches, switches and loops.

use sinopia_ir::{Access, Block, Flags, Opcode, Type, Value};

use super::Generator;

impl Generator<'_, '_> {
    pub(super) fn control(&mut self) {
        match self.choices.below(16) {
            5 => self.counted_loop(),
            0..=4 => {
                let condition = self.condition();
                self.if_else(condition);
            }
            6..=7 => self.counted_loop(),
            8..=9 => self.array_loop(),
            10 => self.switch(),
            11 => self.tangle(),
            12 => self.scope(),
            13 if self.choices.one_in(3) => self.two_bounds(),
            13 => self.short_circuit(),
            14 if self.choices.one_in(2) => self.twin_accesses(),
            _ => self.leave_early(),
        }
    }

    /// A block that takes the variables, and then values of the `extra` types.
    fn join(&mut self, extra: &[Type]) -> Block {
        let block = self.builder.func.add_block();
        let types: Vec<_> = self
            .variables
            .iter()
            .map(|&variable| self.ty(variable))
            .chain(extra.iter().copied())
            .collect();
        types.into_iter().for_each(|ty| _ = self.builder.func.add_param(block, ty));
        block
    }

    /// Goes on in a block from [`Self::join`], and gives its extra parameters.
    fn enter(&mut self, join: Block) -> Vec<Value> {
        self.builder.switch_to(join);
        let (variables, extra) = self.builder.func.params(join).split_at(self.variables.len());
        self.variables = variables.to_vec();
        extra.to_vec()
    }

    fn variables_and(&self, extra: &[Value]) -> Vec<Value> {
        [&self.variables, extra].concat()
    }

    /// Fills `block` by `make`, and forgets what only that block knows.
    fn arm(&mut self, block: Block, make: impl FnOnce(&mut Self)) {
        let (variables, earlier) = (self.variables.clone(), self.earlier.len());
        self.builder.switch_to(block);
        make(self);
        self.variables = variables;
        self.earlier.truncate(earlier);
    }

    fn arm_to(&mut self, block: Block, join: Block, make: impl FnOnce(&mut Self)) {
        self.arm(block, |generator| {
            make(generator);
            generator.builder.jump(join, &generator.variables);
        });
    }

    /// Runs what `make` generates only if `condition` is true.
    pub(super) fn only_if(&mut self, condition: Value, make: impl FnOnce(&mut Self)) {
        let (then, join) = (self.builder.func.add_block(), self.join(&[]));
        let edges = self.builder.branch(condition, (then, &[]), (join, &self.variables));
        if self.choices.one_in(8) {
            edges.into_iter().for_each(|edge| {
                self.builder.func.set_weight(edge, self.choices.pick(&[1, 3, 2000]))
            });
        }
        self.arm_to(then, join, make);
        self.enter(join);
    }

    fn if_else(&mut self, condition: Value) {
        if self.choices.one_in(3) {
            return self.only_if(condition, Self::statements);
        }
        let (yes, no, join) =
            (self.builder.func.add_block(), self.builder.func.add_block(), self.join(&[]));
        self.builder.branch(condition, (yes, &[]), (no, &[]));
        let shared = self.choices.one_in(2).then_some(*self.choices);
        for block in [yes, no] {
            self.arm_to(block, join, |generator| {
                if generator.choices.one_in(4) {
                    generator.statement();
                }
                shared.into_iter().for_each(|shared| generator.replaying(shared, Self::statements));
                generator.statements();
            });
        }
        self.enter(join);
    }

    /// Two arms that load from and store to one place in any order, which invites a hoist.
    fn twin_accesses(&mut self) {
        let (address, ty) = (self.any_pointer().address, self.world.types[0]);
        let (stored, condition) = ([self.operand(ty), self.operand(ty)], self.condition());
        let (yes, no, join) =
            (self.builder.func.add_block(), self.builder.func.add_block(), self.join(&[]));
        self.builder.branch(condition, (yes, &[]), (no, &[]));
        for block in [yes, no] {
            self.arm_to(block, join, |generator| {
                for _ in 0..=generator.choices.below(3) {
                    if let Some(&value) = stored.get(generator.choices.below(4)) {
                        generator.builder.store(address, value, Access::default());
                    } else {
                        let loaded = generator.builder.load(ty, address, Access::default());
                        generator.assign(loaded);
                    }
                }
            });
        }
        self.enter(join);
    }

    /// `a && b` or `a || b` as a front end writes it, often on one value, and a branch on that.
    fn short_circuit(&mut self) {
        let ty = self.int_type();
        let subject = self.operand(ty);
        let (first, second_block, join) =
            (self.compare(subject), self.builder.func.add_block(), self.join(&[Type::I1]));
        let is_or = self.choices.one_in(2);
        let decided = self.builder.func.bool(is_or);
        self.builder.branch(first, (second_block, &[]), (join, &self.variables_and(&[decided])));
        if is_or {
            self.builder.func.swap_succs(self.builder.block());
        }
        self.arm(second_block, |generator| {
            let second = if generator.choices.one_in(3) {
                generator.condition()
            } else {
                generator.compare(subject)
            };
            generator.builder.jump(join, &generator.variables_and(&[second]));
        });
        let condition = self.enter(join)[0];
        self.if_else(condition);
    }

    /// Two tests of one value against constants, either way round, that skip the same statements.
    fn two_bounds(&mut self) {
        let ty = self.int_type();
        let (subject, join) = (self.operand(ty), self.join(&[]));
        for _ in 0..2 {
            let opcode = self.choices.pick(&[Opcode::Slt, Opcode::Sgt, Opcode::Ult, Opcode::Ugt]);
            let (bound, next) = (self.constant(ty), self.builder.func.add_block());
            let test = self.builder.binary(opcode, subject, bound);
            self.builder.branch(test, (next, &[]), (join, &self.variables));
            if self.choices.one_in(2) {
                self.builder.func.swap_succs(self.builder.block());
            }
            self.builder.switch_to(next);
        }
        self.arm_to(self.builder.block(), join, Self::statements);
        self.enter(join);
    }

    /// An operation that is defined only where the test before it passes.
    pub(super) fn guarded(&mut self) {
        let ty = self.int_type();
        let value = self.operand(ty);
        if self.choices.one_in(2) {
            let is_positive = self.builder.binary_imm(Opcode::Sgt, value, 0);
            return self.only_if(is_positive, |generator| {
                let (dividend, opcode) = (
                    generator.operand(ty),
                    generator.choices.pick(&[
                        Opcode::Udiv,
                        Opcode::Sdiv,
                        Opcode::Urem,
                        Opcode::Srem,
                    ]),
                );
                let result = generator.builder.binary(opcode, dividend, value);
                generator.assign(result);
            });
        }
        let (base, index) =
            (self.any_pointer().address, self.builder.resize(value, Type::I64, true));
        let is_inside = self.builder.binary_imm(Opcode::Ult, index, 8);
        self.only_if(is_inside, |generator| {
            let address = generator.element(base, index, 4);
            if generator.choices.one_in(2) {
                let stored = generator.operand(Type::I32);
                generator.builder.store(address, stored, Access::default());
            } else {
                let loaded = generator.builder.load(Type::I32, address, Access::default());
                generator.assign(loaded);
            }
        });
    }

    fn switch(&mut self) {
        let ty = self.int_type();
        let selector = if self.choices.one_in(2) { self.small(ty, 7) } else { self.expression(ty) };
        let (join, arms) = (
            self.join(&[]),
            Vec::from_iter((0..=self.choices.below(4)).map(|_| self.builder.func.add_block())),
        );
        let variables = self.variables.clone();
        let target =
            |place: usize| arms.get(place).map_or((join, &variables[..]), |&arm| (arm, &[][..]));
        let first = if self.choices.one_in(4) { self.choices.edge_value(ty) } else { 0 };
        let mut cases = Vec::new();
        for step in 0..self.choices.below(12) as u128 {
            let case = if self.choices.one_in(5) {
                self.constant(ty)
            } else {
                self.builder.func.constant(ty, first.wrapping_add(step))
            };
            if cases.iter().all(|&(other, _)| other != case) {
                cases.push((case, target(self.choices.below(arms.len() + 1))));
            }
        }
        self.builder.switch(selector, target(self.choices.below(arms.len() + 1)), &cases);
        arms.iter().for_each(|&arm| self.arm_to(arm, join, Self::statements));
        self.enter(join);
    }

    /// A loop of a few trips, tested at the top or at the bottom.
    fn counted_loop(&mut self) {
        let ty = Some(self.int_type()).filter(|ty| ty.bits() >= 8).unwrap_or(Type::I32);
        let step = self.choices.pick(&[1, 1, 1, -1, -1, 2, 3, -2]);
        let start = match self.choices.below(4) {
            0..=1 => self.builder.func.int(ty, if step < 0 { 7 } else { 0 }),
            2 => self.constant(ty),
            _ => self.small(ty, 15),
        };
        let bound = if let Some(start) =
            self.builder.func.as_constant(start).filter(|_| self.choices.one_in(2))
        {
            self.builder
                .func
                .constant(ty, start.wrapping_add((step * self.choices.below(8) as i64) as u128))
        } else {
            let trips = self.small(ty, 7);
            let distance = self.builder.binary_imm(Opcode::Mul, trips, step);
            self.builder.binary(Opcode::Add, start, distance)
        };
        let tests_first = !self.choices.one_in(3);
        let upward = self.choices.pick(&[
            Opcode::Slt,
            Opcode::Ult,
            Opcode::Sle,
            Opcode::Slt,
            if tests_first { Opcode::Ne } else { Opcode::Ule },
        ]);
        let test = if step < 0 { upward.swapped().unwrap_or(upward) } else { upward };
        let (header, latch, exit, earlier) =
            (self.join(&[ty]), self.join(&[]), self.join(&[]), self.earlier.len());
        self.builder.jump(header, &self.variables_and(&[start]));
        let counter = self.enter(header)[0];
        if tests_first {
            let (goes_on, body) =
                (self.builder.binary(test, counter, bound), self.builder.func.add_block());
            self.builder.branch(goes_on, (body, &[]), (exit, &self.variables));
            self.builder.switch_to(body);
        }
        self.earlier.push(counter);
        if self.choices.one_in(2) {
            self.assign(counter);
        }
        self.loops.push([latch, exit]);
        self.statement();
        self.statements();
        self.loops.pop();
        self.earlier.truncate(earlier);
        self.builder.jump(latch, &self.variables);
        self.enter(latch);
        let (step, flags) =
            (self.builder.func.int(ty, step), self.choices.pick(&[Flags::empty(), Flags::NSW]));
        let next = self.builder.binary_with(Opcode::Add, flags, counter, step);
        if tests_first {
            self.builder.jump(header, &self.variables_and(&[next]));
        } else {
            let goes_on = self.builder.binary(test, next, bound);
            self.builder.branch(
                goes_on,
                (header, &self.variables_and(&[next])),
                (exit, &self.variables),
            );
        }
        self.enter(exit);
    }

    /// Blocks that lead to each other in any way, irreducibly too, until their fuel runs out.
    fn tangle(&mut self) {
        let (states, exit) = (
            Vec::from_iter((0..2 + self.choices.below(3)).map(|_| self.join(&[Type::I8]))),
            self.join(&[]),
        );
        let fuel = self.builder.func.int(Type::I8, 1 + self.choices.below(8) as i64);
        let go_on = |generator: &mut Self, fuel: Value| {
            let (condition, args) = (generator.condition(), generator.variables_and(&[fuel]));
            let mut swapped = args.clone();
            if generator.ty(args[0]) == generator.ty(args[1]) {
                swapped.swap(0, 1);
            }
            let [a, b] = [(); 2].map(|()| generator.choices.pick(&states));
            generator.builder.branch(condition, (a, &args), (b, &swapped));
        };
        go_on(self, fuel);
        for &state in &states {
            self.arm(state, |generator| {
                let fuel = generator.enter(state)[0];
                generator.statements();
                let (fuel, onward) = (
                    generator.builder.binary_imm(Opcode::Sub, fuel, 1),
                    generator.builder.func.add_block(),
                );
                let is_spent = generator.builder.binary_imm(Opcode::Eq, fuel, 0);
                generator.builder.branch(is_spent, (exit, &generator.variables), (onward, &[]));
                generator.builder.switch_to(onward);
                go_on(generator, fuel);
            });
        }
        self.enter(exit);
    }

    /// A conditional `break`, `continue`, `return` or trap.
    fn leave_early(&mut self) {
        let (condition, away, onward) =
            (self.condition(), self.builder.func.add_block(), self.builder.func.add_block());
        self.builder.branch(condition, (away, &[]), (onward, &[]));
        self.arm(away, |generator| match generator.choices.below(4) {
            0..=2 if !generator.loops.is_empty() => {
                let target = generator.choices.pick(&generator.loops.concat());
                generator.builder.jump(target, &generator.variables);
            }
            0 => generator.trap(),
            _ => generator.return_variables(),
        });
        self.builder.switch_to(onward);
    }
}
