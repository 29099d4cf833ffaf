//! Makes a random function, and works out with `evaluate` what it gives for each row of inputs.

use fastrand::Rng;
use sinopia_ir::*;

pub(crate) const ROWS: usize = 6;
const COLUMNS: usize = 8;
const WIDTHS: [u32; 16] = [1, 3, 8, 8, 13, 16, 24, 31, 32, 32, 32, 48, 63, 64, 64, 64];
const SCRATCH_BYTES: usize = 96;

/// A value, with its bits for each row.
#[derive(Clone, Copy)]
struct Known {
    value: Value,
    ty: Type,
    bits: [u128; ROWS],
}

pub(crate) struct Generator<'f> {
    rng: Rng,
    build: Builder<'f>,
    inputs: [[u64; COLUMNS]; ROWS],
    known: Vec<Known>,
    scratch: Value,
    memory: [[u8; SCRATCH_BYTES]; ROWS],
    callee: (Symbol, Sig, &'f Signature),
    expected: Vec<[u128; ROWS]>,
}

fn interesting(rng: &mut Rng) -> u64 {
    let floats = [0.0, -0.0, 1.5, -2.75, 3e9, 1e19, f64::INFINITY, f64::NAN];
    let magnitude = match rng.u8(..7) {
        0 => rng.u64(..12),
        1 => rng.u64(..200),
        2 => (1u64 << rng.u8(..64)).wrapping_add(rng.u64(..3)).wrapping_sub(1),
        3 => rng.u64(..) >> rng.u8(..64),
        4 => return floats[rng.usize(..8)].to_bits(),
        5 => return (floats[rng.usize(..8)] as f32).to_bits().into(),
        _ => rng.u64(..),
    };
    if rng.u8(..4) == 0 { magnitude.wrapping_neg() } else { magnitude }
}

impl<'f> Generator<'f> {
    pub(crate) fn new(
        seed: u64,
        func: &'f mut Function,
        callee: (Symbol, Sig, &'f Signature),
    ) -> Self {
        let mut rng = Rng::with_seed(seed);
        let align = Align::new(if seed.is_multiple_of(8) { 64 } else { 8 }).unwrap();
        let slot = func.slots.push(SlotData { size: SCRATCH_BYTES as u64, align, name: None });
        let (scratch, entry) = (func.slot_address(slot), func.entry());
        let mut build = Builder::at_end(func, entry);
        let zero = build.func.int(Type::I8, 0);
        build.memset(scratch, zero, SCRATCH_BYTES as u64, Access::default());
        let inputs = std::array::from_fn(|_| std::array::from_fn(|_| interesting(&mut rng)));
        let memory = [[0; SCRATCH_BYTES]; ROWS];
        Generator {
            rng,
            build,
            inputs,
            known: Vec::new(),
            scratch,
            memory,
            callee,
            expected: Vec::new(),
        }
    }

    /// Finishes the function. Returns its inputs and then its results, and the number of those.
    pub(crate) fn run(mut self) -> (Vec<u64>, usize) {
        let favourite = self.int_type();
        for _ in 0..self.rng.usize(4..120) {
            let ty = if self.rng.bool() { favourite } else { self.int_type() };
            let made = match self.rng.u8(..24) {
                0 => self.diamond(ty),
                1 => self.switch(ty),
                2 => self.call(),
                3 => self.update(ty),
                4 => self.block_operation(),
                5 => self.repeat(ty),
                6 => self.division_by_constant(ty),
                _ => self.operation(ty),
            };
            self.known.extend(made);
        }
        for known in std::mem::take(&mut self.known) {
            if self.rng.u8(..3) != 0 {
                self.report(known);
            }
        }
        self.build.ret(&[]);
        let results = self.expected.iter().flatten().map(|&bits| bits as u64);
        (self.inputs.into_iter().flatten().chain(results).collect(), self.expected.len())
    }

    fn param(&self, index: usize) -> Value {
        self.build.func.params(self.build.func.entry())[index]
    }

    fn report(&mut self, known: Known) {
        let integer = match known.ty.is_float() {
            true => self.apply(Opcode::Bitcast, Type::int(known.ty.bits()), &[known]),
            false => Some(known),
        };
        let Some(integer) = integer else { return };
        let wide = self.resize(integer, Type::I64);
        let address = self.build.offset(self.param(1), 8 * self.expected.len() as i64);
        self.build.store(address, wide.value, Access::default());
        self.expected.push(wide.bits);
    }

    fn int_type(&mut self) -> Type {
        Type::int(WIDTHS[self.rng.usize(..WIDTHS.len())])
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Known {
        let bits = u128::from(bits) & ty.mask();
        Known { value: self.build.func.constant(ty, bits), ty, bits: [bits; ROWS] }
    }

    /// Emits an operation, unless it is undefined, poison, or shows a NaN's bits in some row.
    fn apply(&mut self, opcode: Opcode, ty: Type, operands: &[Known]) -> Option<Known> {
        let operand_ty = operands[0].ty;
        let operation = Operation { opcode, flags: Flags::empty(), ty, operand_ty };
        let mut bits = [0; ROWS];
        for (row, result) in bits.iter_mut().enumerate() {
            let args: Vec<_> = operands.iter().map(|operand| Some(operand.bits[row])).collect();
            if opcode == Opcode::Bitcast
                && operand_ty.is_float()
                && operand_ty.float_value(args[0]?).is_nan()
            {
                return None;
            }
            *result = evaluate(operation, &args).ok()??;
        }
        let values: Vec<_> = operands.iter().map(|operand| operand.value).collect();
        Some(Known { value: self.build.inst(opcode, Flags::empty(), ty, &values), ty, bits })
    }

    fn resize(&mut self, known: Known, ty: Type) -> Known {
        let opcode = match known.ty.bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Equal => return known,
            std::cmp::Ordering::Greater => Opcode::Trunc,
            std::cmp::Ordering::Less => [Opcode::Zext, Opcode::Sext][self.rng.usize(..2)],
        };
        self.apply(opcode, ty, &[known]).unwrap()
    }

    fn input(&mut self, ty: Type) -> Known {
        let column = self.rng.usize(..COLUMNS);
        let address = self.build.offset(self.param(0), 8 * column as i64);
        let value = self.build.load(ty, address, Access::default());
        Known { value, ty, bits: self.inputs.map(|row| u128::from(row[column]) & ty.mask()) }
    }

    fn operand(&mut self, ty: Type) -> Known {
        let alike: Vec<_> = self
            .known
            .iter()
            .copied()
            .filter(|k| k.ty == ty || (k.ty.is_int() && ty.is_int()))
            .collect();
        match self.rng.u8(..10) {
            0 | 1 => {
                let bits = interesting(&mut self.rng);
                self.constant(ty, bits)
            }
            2 if ty.bits().is_multiple_of(8) => self.input(ty),
            // An operation that nothing else uses, so that patterns can absorb it.
            3 | 4 => match self.operation(ty).filter(|made| made.ty == ty) {
                Some(made) => made,
                None => self.operand(ty),
            },
            5.. if !alike.is_empty() => {
                let known = alike[self.rng.usize(..alike.len())];
                self.resize(known, ty)
            }
            _ if ty.is_float() => self.input(ty),
            _ => {
                let wide = self.input(Type::I64);
                self.resize(wide, ty)
            }
        }
    }

    fn with_constant(&mut self, opcode: Opcode, known: Known, bits: u64) -> Option<Known> {
        let constant = self.constant(known.ty, bits);
        self.apply(opcode, known.ty, &[known, constant])
    }

    /// A quotient, a remainder, or an exact quotient of what the remainder leaves.
    fn division_by_constant(&mut self, ty: Type) -> Option<Known> {
        let (dividend, divisor) = (self.operand(ty), interesting(&mut self.rng));
        let (divide, remainder) =
            [(Opcode::Udiv, Opcode::Urem), (Opcode::Sdiv, Opcode::Srem)][self.rng.usize(..2)];
        if self.rng.bool() {
            return self.with_constant(divide, dividend, divisor);
        }
        let rest = self.with_constant(remainder, dividend, divisor)?;
        let multiple = self.apply(Opcode::Sub, ty, &[dividend, rest])?;
        let quotient = self.with_constant(divide, multiple, divisor)?;
        self.build.func.set_flags(quotient.value, Flags::EXACT);
        Some(quotient)
    }

    fn condition(&mut self) -> Known {
        let compares: Vec<_> =
            Opcode::ALL.iter().copied().filter(|op| op.inverse().is_some()).collect();
        let (opcode, ty) = (compares[self.rng.usize(..compares.len())], self.int_type());
        let made = match self.rng.u8(..6) {
            0 => Some(self.operand(Type::I1)),
            1 => {
                let sides = [self.condition(), self.condition()];
                let opcode = [Opcode::And, Opcode::Or][self.rng.usize(..2)];
                self.apply(opcode, Type::I1, &sides)
            }
            2 => self.bit_test(ty),
            _ => self.instance(opcode, ty),
        };
        made.unwrap_or_else(|| self.condition())
    }

    fn bit_test(&mut self, ty: Type) -> Option<Known> {
        let shifted = self.instance(Opcode::Lshr, ty)?;
        let ty = shifted.ty;
        let mask = if self.rng.bool() { self.constant(ty, 1) } else { self.operand(ty) };
        let sides = [self.apply(Opcode::And, ty, &[shifted, mask])?, self.constant(ty, 0)];
        let opcode = [Opcode::Eq, Opcode::Ne][self.rng.usize(..2)];
        self.apply(opcode, Type::I1, &sides)
    }

    fn operation(&mut self, ty: Type) -> Option<Known> {
        let opcode = Opcode::ALL[self.rng.usize(..Opcode::ALL.len())];
        if opcode.is_pure() { self.instance(opcode, ty) } else { self.instance(Opcode::Select, ty) }
    }

    fn of_class(&mut self, class: Class, liked: Type) -> Option<Type> {
        let choices = [liked, Type::F32, Type::F64, self.int_type()];
        let first = if self.rng.bool() { 0 } else { self.rng.usize(..4) };
        (first..first + 4).map(|index| choices[index % 4]).find(|&ty| class.admits(ty))
    }

    fn instance(&mut self, opcode: Opcode, liked: Type) -> Option<Known> {
        match opcode.shape() {
            Shape::Unary(class) => {
                let ty = self
                    .of_class(class, liked)
                    .filter(|ty| opcode != Opcode::Bswap || ty.bits() % 16 == 0)?;
                let operand = self.operand(ty);
                self.apply(opcode, ty, &[operand])
            }
            Shape::Binary(class) | Shape::Compare(class) => {
                let ty = self.of_class(class, liked)?;
                let (a, mut b) = (self.operand(ty), self.operand(ty));
                let width = u64::from(ty.bits());
                if matches!(opcode, Opcode::Shl | Opcode::Lshr | Opcode::Ashr) {
                    b = match self.rng.u64(..2 * width) {
                        count if count < width => self.constant(ty, count),
                        _ => self.with_constant(Opcode::And, b, (1 << width.ilog2()) - 1)?,
                    };
                }
                self.apply(opcode, if opcode.inverse().is_some() { Type::I1 } else { ty }, &[a, b])
            }
            Shape::Cast(from, to, resize) => {
                let (from, to) = (self.of_class(from, liked)?, self.of_class(to, liked)?);
                let mut operand = self.operand(from);
                if matches!(opcode, Opcode::Fptosi | Opcode::Fptoui) {
                    let integer = self.operand(to);
                    let back =
                        if opcode == Opcode::Fptosi { Opcode::Sitofp } else { Opcode::Uitofp };
                    operand = self.apply(back, from, &[integer])?;
                }
                resize.admits(from, to).then(|| self.apply(opcode, to, &[operand]))?
            }
            Shape::Select => {
                let ty = self.of_class(Class::Number, liked)?;
                let sides = [self.operand(ty), self.operand(ty)];
                let order =
                    [Opcode::Folt, Opcode::Fogt, Opcode::Fuge, Opcode::Fole][self.rng.usize(..4)];
                let test = match ty.is_float() && self.rng.bool() {
                    true => self.apply(order, Type::I1, &sides)?,
                    false => self.condition(),
                };
                let first = self.rng.usize(..2);
                self.apply(opcode, ty, &[test, sides[first], sides[1 - first]])
            }
            _ => None,
        }
    }

    /// Goes on in `join`, whose parameter is in each row the one of `sides` that `taken` names.
    fn join(
        &mut self,
        join: Block,
        sides: &[Known],
        taken: impl Fn(usize) -> usize,
    ) -> Option<Known> {
        let (ty, bits) = (sides[0].ty, std::array::from_fn(|row| sides[taken(row)].bits[row]));
        self.build.switch_to(join);
        Some(Known { value: self.build.func.add_param(join, ty), ty, bits })
    }

    fn diamond(&mut self, ty: Type) -> Option<Known> {
        let (direct, test) = (self.operand(ty), self.condition());
        let [arm, join] = [(); 2].map(|()| self.build.func.add_block());
        self.build.branch(test.value, (join, &[direct.value]), (arm, &[]));
        self.build.switch_to(arm);
        let other = if self.rng.bool() {
            self.operand(ty)
        } else {
            self.call().map(|k| self.resize(k, ty))?
        };
        self.build.jump(join, &[other.value]);
        self.join(join, &[other, direct], |row| test.bits[row] as usize)
    }

    fn switch(&mut self, ty: Type) -> Option<Known> {
        let selector = self.operand(ty);
        let sides: Vec<_> = (0..self.rng.usize(2..6)).map(|_| self.operand(Type::I32)).collect();
        let mut cases = std::collections::BTreeMap::new();
        for _ in 0..self.rng.usize(..30) {
            let near =
                selector.bits[self.rng.usize(..ROWS)].wrapping_add_signed(self.rng.i128(-6..6));
            cases.insert(near & ty.mask(), self.rng.usize(..sides.len()));
        }
        let join = self.build.func.add_block();
        let to = |side: usize| (join, std::slice::from_ref(&sides[side].value));
        let edges: Vec<_> = cases
            .iter()
            .map(|(&case, &side)| (self.build.func.constant(ty, case), to(side)))
            .collect();
        self.build.switch(selector.value, to(0), &edges);
        self.join(join, &sides, |row| cases.get(&selector.bits[row]).copied().unwrap_or(0))
    }

    /// A loop that passes some values round in a circle, adding to one of them.
    fn repeat(&mut self, ty: Type) -> Option<Known> {
        let mut ring: Vec<_> = (0..self.rng.usize(1..18)).map(|_| self.operand(ty)).collect();
        let [body, exit] = [(); 2].map(|()| self.build.func.add_block());
        let (trips, zero) = (self.rng.i64(1..5), self.build.func.int(Type::I32, 0));
        let args: Vec<_> = ring.iter().map(|known| known.value).chain([zero]).collect();
        self.build.jump(body, &args);
        self.build.switch_to(body);
        let mut params: Vec<_> = ring.iter().map(|_| self.build.func.add_param(body, ty)).collect();
        let counter = self.build.func.add_param(body, Type::I32);
        let counter = self.build.binary_imm(Opcode::Add, counter, 1);
        let term = if self.rng.bool() {
            self.operand(ty)
        } else {
            self.call().map(|k| self.resize(k, ty))?
        };
        params[0] = self.build.binary(Opcode::Add, params[0], term.value);
        params.rotate_left(1);
        let again = self.build.binary_imm(Opcode::Slt, counter, trips);
        self.build.branch(again, (body, &[&params[..], &[counter]].concat()), (exit, &[]));
        self.build.switch_to(exit);
        for _ in 0..trips {
            ring[0].bits =
                std::array::from_fn(|row| (ring[0].bits[row] + term.bits[row]) & ty.mask());
            ring.rotate_left(1);
        }
        let kept = self.rng.usize(..ring.len());
        Some(Known { value: params[kept], ..ring[kept] })
    }

    fn call(&mut self) -> Option<Known> {
        let operands: Vec<_> = (0..7).map(|_| self.operand(Type::I64)).collect();
        let args: Vec<_> = operands.iter().map(|known| known.value).collect();
        let (symbol, signature, types) = self.callee;
        let callee = self.build.func.symbol_address(symbol);
        let value =
            self.build.call(Call { callee, args: &args, signature, attrs: Attrs::empty() }, types);
        Some(Known { value, ..operands[6] })
    }

    fn read(&mut self, ty: Type, address: Value, offsets: [usize; ROWS]) -> Known {
        let bytes =
            |row: usize| self.memory[row][offsets[row]..][..ty.bytes() as usize].iter().rev();
        let bits = std::array::from_fn(|row| {
            bytes(row).fold(0, |bits, &byte| bits << 8 | u128::from(byte))
        });
        Known { value: self.build.load(ty, address, Access::default()), ty, bits }
    }

    /// Changes the scratch memory at a computed address, and reads some of it.
    fn update(&mut self, ty: Type) -> Option<Known> {
        let ty = Type::int(8 * ty.bytes());
        let (index, scale, start) = (self.operand(Type::I64), self.rng.u64(..4), self.rng.u64(..4));
        let index = self.with_constant(Opcode::And, index, 7)?;
        let index = self.with_constant(Opcode::Add, index, start)?;
        let offset = self.with_constant(Opcode::Shl, index, scale)?;
        let address = self.build.inst(
            Opcode::Ptradd,
            Flags::empty(),
            Type::PTR,
            &[self.scratch, offset.value],
        );
        let offsets = offset.bits.map(|bits| bits as usize);
        let mut new = self.operand(ty);
        if let Some(&opcode) =
            [Opcode::Add, Opcode::Sub, Opcode::Xor, Opcode::Or].get(self.rng.usize(..6))
        {
            let mut sides = [self.read(ty, address, offsets), new];
            self.rng.shuffle(&mut sides);
            new = self.apply(opcode, ty, &sides)?;
        }
        self.build.store(address, new.value, Access::default());
        for ((memory, offset), bits) in self.memory.iter_mut().zip(offsets).zip(new.bits) {
            let bytes = ty.bytes() as usize;
            memory[offset..][..bytes].copy_from_slice(&bits.to_le_bytes()[..bytes]);
        }
        Some(self.read(Type::I64, address, offsets))
    }

    fn block_operation(&mut self) -> Option<Known> {
        let length = self.rng.usize(..80);
        let [to, from] = [(); 2].map(|()| self.rng.usize(..=SCRATCH_BYTES - 8 - length));
        let [target, source] =
            [to, from].map(|offset| self.build.offset(self.scratch, offset as i64));
        if self.rng.bool() {
            let byte = self.operand(Type::I8);
            self.build.memset(target, byte.value, length as u64, Access::default());
            (0..ROWS).for_each(|row| self.memory[row][to..to + length].fill(byte.bits[row] as u8));
        } else {
            let opcode = if to.abs_diff(from) < length { Opcode::Memmove } else { Opcode::Memcpy };
            let size = self.build.func.int(Type::I64, length as i64);
            self.build.memory(opcode, Type::VOID, &[target, source, size], Access::default());
            self.memory.iter_mut().for_each(|memory| memory.copy_within(from..from + length, to));
        }
        let offset = (to + length).saturating_sub(4);
        let address = self.build.offset(self.scratch, offset as i64);
        Some(self.read(Type::I64, address, [offset; ROWS]))
    }
}
