//! Generates modules of IR that end, and that mostly have a meaning.
//!
//! A function is a list of statements on a fixed set of variables, which become block parameters
//! wherever control joins. Operations that could be undefined get operands that make them safe, or
//! stand behind a test, so that moving them is a visible fault. Statements are often replayed, in
//! the other arm or later on, so that there are redundancies to find.

mod arrays;
mod calls;
mod control;
mod idioms;
mod memory;
mod patterns;
mod special;
mod values;

use sinopia_ir::*;

use self::memory::{Pointer, ROOM};
use crate::Choices;

/// The function to call: `(i64, i64, i64) -> i64`.
pub const ENTRY: &str = "entry";

/// What a generated program may use.
#[derive(Clone, Copy, Debug)]
pub struct Features {
    /// What only x86-64 has: vectors, `f80`, arguments copied to the stack, and its `va_list`.
    pub x86_64: bool,
    /// The most variables of a function, which sets the register pressure.
    pub max_variables: usize,
}

impl Features {
    /// Everything, with few variables, so that statements often meet.
    pub const ALL: Self = Self { x86_64: true, max_variables: 8 };
}

/// What the functions of a module share.
struct World {
    features: Features,
    /// The types that this module uses. Few, so that values often have the same.
    types: Vec<Type>,
    /// Writable data of four times [`ROOM`] bytes each, with the tag of their accesses.
    buffers: [(Symbol, AliasTag); 2],
    any_tag: AliasTag,
    constants: Symbol,
    /// Writable data of [`arrays::ARRAY_BYTES`] each, for longer loops.
    arrays: [Symbol; 2],
    /// An `i64` into which values are mixed, to make them visible.
    trace: Symbol,
    /// The functions so far, some with constant data that holds their address.
    functions: Vec<(Symbol, Option<Symbol>)>,
}

/// Generates one function.
struct Generator<'g, 'c> {
    choices: &'g mut Choices<'c>,
    module: &'g mut Module,
    world: &'g World,
    builder: Builder<'g>,
    /// The current value of each variable. Their types never change.
    variables: Vec<Value>,
    /// Other values that dominate the current place.
    earlier: Vec<Value>,
    /// The slots that can be used here.
    slots: Vec<Pointer>,
    /// Where `continue` and `break` lead in each open loop; both take the variables.
    loops: Vec<[Block; 2]>,
    /// The choices from which earlier statements were made.
    replays: Vec<Choices<'c>>,
    /// How many more statements there may be.
    budget: usize,
    depth: usize,
}

/// A valid module for the host, which exports [`ENTRY`] and the data that show what it did.
pub fn random_module(choices: &mut Choices<'_>, features: Features) -> Module {
    let mut module = Module::new(target_lexicon::HOST);
    let mut world = World::new(choices, &mut module, features);
    for index in 0..choices.below(4) {
        let signature = calls::random_signature(choices, &world);
        let linkage = if choices.one_in(4) { Linkage::External } else { Linkage::Internal };
        let attrs = choices.pick(&[
            Attrs::empty(),
            Attrs::empty(),
            Attrs::NOINLINE,
            Attrs::NOINLINE,
            Attrs::ALWAYSINLINE,
            Attrs::COLD,
            Attrs::MUSTPROGRESS,
        ]);
        let function = module.declare_function(format!("f{index}"), linkage, signature, attrs);
        let budget = 1 + choices.below(12);
        define(choices, &mut module, &world, function, budget);
        let relocations = vec![Relocation { offset: 0, symbol: function, addend: 0 }];
        let pointer =
            Data { size: 8, align: Align::natural(Type::PTR), relocations, ..Data::default() };
        let holder = choices.one_in(2).then(|| {
            module.declare_data(format!("f{index}.address"), Linkage::Internal, Some(pointer))
        });
        world.functions.push((function, holder));
    }
    let entry = module.declare_function(
        ENTRY,
        Linkage::External,
        Signature::new(&[Type::I64; 3], &[Type::I64]),
        Attrs::empty(),
    );
    define(choices, &mut module, &world, entry, 80);
    module
}

impl World {
    fn new(choices: &mut Choices<'_>, module: &mut Module, features: Features) -> Self {
        let mut types = vec![choices.pick(&[Type::I64, Type::I32])];
        for _ in 0..choices.below(5) {
            let odd = Type::int(1 + choices.below(128) as u32);
            let wide = choices.pick(&[
                Type::I128,
                Type::I128,
                Type::F128,
                if features.x86_64 { Type::F80 } else { Type::F128 },
            ]);
            types.push(choices.pick(&[
                Type::I64,
                Type::I32,
                Type::I32,
                Type::I16,
                Type::I8,
                Type::I1,
                Type::F32,
                Type::F64,
                Type::F64,
                odd,
                wide,
            ]));
        }
        let any_tag = module.alias_tags.push(AliasTagData { name: "any".into(), parent: None });
        let mut rng = fastrand::Rng::with_seed(choices.bytes(1) as u64);
        let mut datum = |module: &mut Module, name: &str, linkage, size: u64, writable| {
            let bytes = (0..size).map(|_| if rng.bool() { 0 } else { rng.u8(..) }).collect();
            module.declare_data(
                name,
                linkage,
                Some(Data {
                    size,
                    align: Align::natural(Type::I128),
                    writable,
                    bytes,
                    relocations: Vec::new(),
                }),
            )
        };
        let buffers = [("shared", Linkage::External), ("private", Linkage::Internal)].map(
            |(name, linkage)| {
                (
                    datum(module, name, linkage, 4 * ROOM, true),
                    module
                        .alias_tags
                        .push(AliasTagData { name: name.into(), parent: Some(any_tag) }),
                )
            },
        );
        let constants = datum(module, "constants", Linkage::Internal, ROOM, false);
        let arrays = ["left", "right"]
            .map(|name| datum(module, name, Linkage::External, arrays::ARRAY_BYTES, true));
        let trace = datum(module, "trace", Linkage::External, 8, true);
        Self { features, types, buffers, any_tag, constants, arrays, trace, functions: Vec::new() }
    }
}

fn define(
    choices: &mut Choices<'_>,
    module: &mut Module,
    world: &World,
    symbol: Symbol,
    budget: usize,
) {
    let mut func = module.start_body(symbol);
    let (entry, params) = (func.entry(), func.params(func.entry()).to_vec());
    let mut generator = Generator {
        choices,
        module,
        world,
        builder: Builder::at_end(&mut func, entry),
        variables: Vec::new(),
        earlier: params.clone(),
        slots: Vec::new(),
        loops: Vec::new(),
        replays: Vec::new(),
        budget,
        depth: 0,
    };
    generator.body(&params);
    module.define(func);
}

impl Generator<'_, '_> {
    fn body(&mut self, params: &[Value]) {
        for _ in 0..self.choices.below(3) {
            let slot = self.new_slot();
            self.initialize(slot);
            self.slots.push(slot);
        }
        for _ in 0..2 + self.choices.below(self.world.features.max_variables - 1) {
            let ty = if self.choices.one_in(6) { Type::PTR } else { self.any_type() };
            let value = self.operand(ty);
            self.variables.push(value);
        }
        while self.budget > 0 && !self.choices.is_exhausted() {
            self.statement();
        }
        self.finish(params);
    }

    fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        self.replays.push(*self.choices);
        let may_nest = self.budget > 0 && self.depth < 4;
        match self.choices.below(32) {
            7 => self.idiom(),
            0..=6 => {
                let ty = self.any_type();
                let value = self.expression(ty);
                self.assign(value);
            }
            8..=9 => self.rule_pattern(),
            10..=15 => self.access(),
            16 => self.special(),
            17 => self.observe(),
            18..=19 => self.call(),
            20..=21 if may_nest => {
                let replay = self.replays[self.choices.below(self.replays.len())];
                self.nested(|generator| generator.replaying(replay, Self::statement));
            }
            22.. if may_nest => self.nested(Self::control),
            _ => self.guarded(),
        }
    }

    fn nested(&mut self, make: impl FnOnce(&mut Self)) {
        self.depth += 1;
        make(self);
        self.depth -= 1;
    }

    fn statements(&mut self) {
        for _ in 0..self.choices.below(5).min(self.budget) {
            self.statement();
        }
    }

    /// Gives `value` to a variable of its type, or else to one that it is converted for.
    fn assign(&mut self, value: Value) {
        self.earlier.push(value);
        let (start, count) = (self.choices.below(self.variables.len()), self.variables.len());
        let mut places = (0..count).map(|step| (start + step) % count);
        if let Some(place) = places.find(|&place| self.ty(self.variables[place]) == self.ty(value))
        {
            self.variables[place] = value;
        } else if self.ty(value) != Type::PTR && self.ty(self.variables[start]) != Type::PTR {
            self.variables[start] = self.convert(value, self.ty(self.variables[start]));
        }
    }

    /// Mixes a value into the trace.
    fn observe(&mut self) {
        let ty = self.any_type();
        let (value, trace) = (self.operand(ty), self.builder.func.symbol_address(self.world.trace));
        let old = self.builder.load(Type::I64, trace, Access::default());
        let new = self.mix(old, value);
        self.builder.store(trace, new, Access::default());
    }

    fn ty(&self, value: Value) -> Type {
        self.builder.func.ty(value)
    }

    fn any_type(&mut self) -> Type {
        self.choices.pick(&self.world.types)
    }

    fn int_type(&mut self) -> Type {
        Some(self.any_type()).filter(|ty| ty.is_int()).unwrap_or(self.world.types[0])
    }
}

impl<'c> Generator<'_, 'c> {
    /// Runs `make` on the choices from `replay` on, and then carries on from where it was.
    fn replaying(&mut self, replay: Choices<'c>, make: impl FnOnce(&mut Self)) {
        let resume = std::mem::replace(self.choices, replay);
        make(self);
        *self.choices = resume;
    }
}
