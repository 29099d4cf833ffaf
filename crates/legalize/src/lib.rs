//! Rewrites the scalars that are wider than a register, before either back end sees them.
//!
//! Each becomes two `i64`s, of which the second has arbitrary bits above the type's width. Integer
//! division and software floats become calls of the C compiler's support library.
//!
//! `f80` arithmetic needs the x87, so some `f80` values stay, in a form that maps straight to its
//! stack: each has one use, and they are made and used last in, first out, with no call between.
//! They come from `load`, `fpext`, arithmetic and calls, and go to `store`, `fptrunc`, arithmetic,
//! comparisons and `return`. Of two results, the first is on top.

mod calls;
mod floats;
mod integers;

use cranelift_entity::SecondaryMap;
use sinopia_flow::DepthFirst;
use sinopia_ir::{
    Access, Align, Block, Builder, Expr, Flags, Function, Module, Opcode, Place, SlotData, Symbol,
    Type, Value,
};
use smallvec::SmallVec;

/// The low and the high half of a wide value.
type Pair = [Value; 2];

fn is_wide(ty: Type) -> bool {
    ty.bits() > 64 && !ty.is_vector()
}

fn has_wide_values(func: &Function) -> bool {
    (0..func.value_count() as u32).any(|index| is_wide(func.ty(Value::from_u32(index))))
}

/// The functions of `module` that [`legalize`] would change.
pub fn wide_functions(module: &Module) -> impl Iterator<Item = Symbol> {
    let returns_wide = |func: &Function| {
        module.signature(func.signature).results.iter().any(|result| is_wide(result.ty))
    };
    let wide = module.functions().filter(move |func| has_wide_values(func) || returns_wide(func));
    wide.map(|func| func.symbol)
}

/// Rids `module` of wide scalars.
pub fn legalize(module: &mut Module) {
    let mut library = Vec::new();
    for symbol in Vec::from_iter(wide_functions(module)) {
        // The original stays for now, since the function may be one that the library stands for.
        let mut func = Function::clone(module.bodies[symbol].as_ref().expect("it is defined"));
        let order = DepthFirst::new(&func);
        func.remove_unreachable(&order);
        let builder = Builder::at_end(&mut func, order.reverse_postorder()[0]);
        Splitter {
            module,
            library: &mut library,
            builder,
            halves: SecondaryMap::new(),
            scratch: None,
        }
        .function(order.reverse_postorder());
        module.define(func);
    }
}

struct Splitter<'a> {
    module: &'a mut Module,
    /// The support functions that have been looked up.
    library: &'a mut Vec<(String, Symbol)>,
    builder: Builder<'a>,
    halves: SecondaryMap<Value, Option<Pair>>,
    /// The slot through which values pass to and from the x87.
    scratch: Option<Value>,
}

impl Splitter<'_> {
    fn function(&mut self, blocks: &[Block]) {
        let insts: Vec<_> =
            blocks.iter().flat_map(|&block| self.builder.func.insts(block)).collect();
        let signature = self.module.signature(self.builder.func.signature).clone();
        self.stand_before(insts[0]);
        self.entry(&signature);
        for &block in &blocks[1..] {
            for param in self.wide_among(self.builder.func.params(block)) {
                self.halves[param] =
                    Some([(); 2].map(|()| self.builder.func.add_param(block, Type::I64)));
            }
        }
        for inst in insts {
            self.builder.func.resolve_args(inst);
            self.stand_before(inst);
            match self.builder.func.opcode(inst) {
                Opcode::Return => self.ret(inst, &signature),
                opcode if opcode.is_terminator() => self.terminator(inst),
                _ if self
                    .wide_among(
                        &[
                            self.builder.func.args(inst),
                            &Vec::from_iter(self.builder.func.results(inst)),
                        ]
                        .concat(),
                    )
                    .is_empty() => {}
                Opcode::Call => self.call(inst),
                _ => self.instruction(inst),
            }
        }
        for &block in blocks {
            self.builder.func.retain_params(block, |param| self.halves[param].is_none());
        }
        self.builder.func.resolve_all();
    }

    fn stand_before(&mut self, inst: Value) {
        (self.builder.place, self.builder.position) =
            (Place::Before(inst), self.builder.func.position(inst));
    }

    fn ty(&self, value: Value) -> Type {
        self.builder.func.ty(value)
    }

    fn wide_among(&self, values: &[Value]) -> SmallVec<[Value; 4]> {
        values.iter().copied().filter(|&value| is_wide(self.ty(value))).collect()
    }

    fn constant(&mut self, bits: u128) -> Pair {
        [bits, bits >> 64].map(|half| self.builder.func.constant(Type::I64, half))
    }

    /// The halves of a wide `value`. A narrow one stands for both of its own.
    fn pair(&mut self, value: Value) -> Pair {
        match self.halves[value] {
            _ if !is_wide(self.ty(value)) => [value; 2],
            Some(pair) => pair,
            None => self.constant(self.builder.func.as_constant(value).unwrap_or(0)),
        }
    }

    /// Makes `pair` stand for `value`, which goes.
    fn define(&mut self, value: Value, pair: Pair) {
        if is_wide(self.ty(value)) {
            self.halves[value] = Some(pair);
            if self.builder.func.is_placed(value) {
                self.builder.func.remove(value);
            }
        } else {
            self.builder.func.replace(value, pair[0]);
        }
    }

    fn terminator(&mut self, inst: Value) {
        for edge in self.builder.func.succs(self.builder.func.block_of(inst)).to_vec() {
            for arg in self.wide_among(self.builder.func.edge_args(edge)) {
                self.pair(arg)
                    .into_iter()
                    .for_each(|half| self.builder.func.push_edge_arg(edge, half));
            }
        }
        // A wide switch becomes one on the number of the case that matches.
        let operands = self.wide_among(self.builder.func.args(inst));
        let Some(&selector) = operands.first() else { return };
        let mut matched = self.builder.func.int(Type::I32, 0);
        for (index, &case) in operands.iter().enumerate().skip(1) {
            let (a, b, number) = (
                self.extended(selector, false),
                self.pair(case),
                self.builder.func.int(Type::I32, index as i64),
            );
            let is_equal = self.compare(Opcode::Eq, a, b);
            matched = self.builder.select(is_equal, number, matched);
            self.builder.func.args_mut(inst)[index] = number;
        }
        self.builder.func.args_mut(inst)[0] = matched;
    }

    fn instruction(&mut self, inst: Value) {
        let expr @ Expr { opcode, ty, args: [first, second, third] } = self.builder.func.expr(inst);
        let result = match opcode {
            Opcode::Load => {
                self.load(ty, first, self.builder.func.access(inst), self.builder.func.flags(inst))
            }
            Opcode::Store => {
                let pair = self.pair(second);
                self.store(
                    self.ty(second),
                    first,
                    pair,
                    self.builder.func.access(inst),
                    self.builder.func.flags(inst),
                );
                return self.builder.func.remove(inst);
            }
            Opcode::Select => {
                let (a, b) = (self.pair(second), self.pair(third));
                self.select(first, a, b)
            }
            Opcode::Freeze => self.pair(first).map(|half| self.builder.unary(opcode, half)),
            Opcode::Bitcast if ty.is_vector() => {
                let pair = self.pair(first);
                [self.pack(pair, ty); 2]
            }
            Opcode::Bitcast if self.ty(first).is_vector() => self.unpack(first),
            Opcode::Bitcast => self.pair(first),
            _ if ty.is_float() || self.ty(first).is_float() => self.float_operation(expr),
            _ => self.int_operation(expr),
        };
        self.define(inst, result);
    }

    fn select(&mut self, condition: Value, a: Pair, b: Pair) -> Pair {
        [0, 1].map(|half| self.builder.select(condition, a[half], b[half]))
    }

    fn load(&mut self, ty: Type, address: Value, access: Access, flags: Flags) -> Pair {
        [(0, Type::I64), (8, Type::int(8 * (ty.bytes() - 8)))].map(|(offset, part)| {
            let address = self.builder.offset(address, offset);
            let load = self.builder.load(part, address, access.at_offset(offset as u64));
            self.builder.func.set_flags(load, flags);
            self.builder.resize(load, Type::I64, false)
        })
    }

    fn store(&mut self, ty: Type, address: Value, pair: Pair, access: Access, flags: Flags) {
        let high = self.builder.resize(pair[1], Type::int(ty.bits() - 64), false);
        let high = self.builder.resize(high, Type::int(8 * (ty.bytes() - 8)), false);
        for (offset, part) in [(0, pair[0]), (8, high)] {
            let address = self.builder.offset(address, offset);
            let store = self.builder.store(address, part, access.at_offset(offset as u64));
            self.builder.func.set_flags(store, flags);
        }
    }

    /// The address of a new slot for one wide value.
    fn slot(&mut self) -> Value {
        let slot = self.builder.func.slots.push(SlotData {
            size: 16,
            align: SLOT_ACCESS.align,
            name: None,
        });
        self.builder.func.slot_address(slot)
    }

    fn pack(&mut self, pair: Pair, vector: Type) -> Value {
        let both = self.builder.vector(Type::VECTORS[3], &pair);
        self.builder.reinterpret(both, vector)
    }

    fn unpack(&mut self, vector: Value) -> Pair {
        let vector = self.builder.reinterpret(vector, Type::VECTORS[3]);
        [0, 1].map(|index| self.builder.lane(vector, index))
    }
}

const SLOT_ACCESS: Access = Access::aligned(Align::natural(Type::I128));
