//! Andersen's points-to analysis, in Datalog. It ignores the order of statements and the context of
//! calls, and finds the targets of indirect calls as it goes.

use std::cell::Cell;

use rustc_hash::FxHashMap;
use sinopia_ir::{Function, Opcode, Symbol, Type, Value};

use super::{Object, Supergraph};
use crate::Error;

/// The most tuples that the rules may derive, repeats included.
const MAX_DERIVATIONS: usize = 60_000_000;
/// The functions of C's library whose result points into their first argument.
const RETURNS_FIRST: &[&str] = &[
    "fgets", "gets", "memchr", "memcpy", "memmove", "memset", "realloc", "stpcpy", "strcat",
    "strchr", "strcpy", "strncat", "strncpy", "strpbrk", "strrchr", "strstr", "strtok",
];

/// Which addresses to follow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    /// All of them.
    Everything,
    /// Those of scalar local variables, which is quick on any program.
    LocalScalars,
}

/// Something that holds addresses.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Contents(Object),
    AddressOf(Object),
    Value(Symbol, Value),
    Result(Symbol),
    /// What is loaded through the holder with this number.
    Loaded(u32),
    /// What is stored through it.
    Stored(u32),
}

impl Holder {
    /// Address arithmetic stays in its object, and a load of a variable is as good as the variable.
    fn of(func: &Function, mut value: Value) -> Self {
        while matches!(
            func.opcode(value),
            Opcode::Ptradd | Opcode::Ptrtoint | Opcode::Inttoptr | Opcode::Freeze
        ) {
            value = func.arg(value, 0);
        }
        let loaded = (func.opcode(value) == Opcode::Load)
            .then(|| Object::at(func, func.arg(value, 0)))
            .flatten();
        Object::at(func, value)
            .map(Self::AddressOf)
            .or(loaded.map(Self::Contents))
            .unwrap_or(Self::Value(func.symbol, value))
    }
}

/// The input of the rules. Holders are numbered, and an object has the number of its contents.
#[derive(Default)]
struct Constraints {
    holders: Vec<Holder>,
    numbers: FxHashMap<Holder, u32>,
    addresses: Vec<(u32, u32)>,
    copies: Vec<(u32, u32)>,
    loads: Vec<(u32, u32)>,
    stores: Vec<(u32, u32)>,
    /// The callee, a place among the arguments, and what is passed there.
    arguments: Vec<(u32, usize, u32)>,
    results: Vec<(u32, u32)>,
    parameters: Vec<(u32, usize, u32)>,
    returns: Vec<(u32, u32)>,
}

impl Constraints {
    fn number(&mut self, holder: Holder) -> u32 {
        *self.numbers.entry(holder).or_insert_with(|| {
            self.holders.push(holder);
            self.holders.len() as u32 - 1
        })
    }

    fn value(&mut self, func: &Function, value: Value) -> u32 {
        self.number(Holder::of(func, value))
    }

    fn flow(&mut self, func: &Function, to: Value, from: Value) {
        let pair = (self.value(func, to), self.value(func, from));
        self.copies.push(pair);
    }

    /// `value` points to memory from outside the program, which may point to more of itself.
    fn foreign(&mut self, func: &Function, value: Value, is_fresh: bool) {
        let (pointer, object) = (
            self.value(func, value),
            self.number(Holder::Contents(Object::Foreign(func.symbol, value))),
        );
        self.addresses.push((pointer, object));
        self.addresses.extend((!is_fresh).then_some((object, object)));
    }

    /// Leaves one load and one store for each pointer, since each costs a copy for every target.
    fn share_accesses(&mut self) {
        for (to, pointer) in std::mem::take(&mut self.loads) {
            let loaded = self.number(Holder::Loaded(pointer));
            self.copies.push((to, loaded));
            self.loads.push((loaded, pointer));
        }
        for (pointer, from) in std::mem::take(&mut self.stores) {
            let stored = self.number(Holder::Stored(pointer));
            self.copies.push((stored, from));
            self.stores.push((pointer, stored));
        }
        for pairs in [&mut self.addresses, &mut self.copies, &mut self.loads, &mut self.stores] {
            pairs.sort_unstable();
            pairs.dedup();
        }
    }

    fn add_function(&mut self, graph: &Supergraph, func: &Function, scope: Scope) {
        let is_all = scope == Scope::Everything;
        // Small structs travel as integers.
        let carries = |value: Value| {
            (func.ty(value) == Type::PTR || is_all && func.ty(value) == Type::I64)
                && func.as_constant(value).is_none()
        };
        let (own, result) = (
            self.number(Holder::Contents(Object::Global(func.symbol))),
            self.number(Holder::Result(func.symbol)),
        );
        self.returns.push((own, result));
        let is_open = is_all
            && graph.roots.contains(&func.symbol)
            && !(graph.is_whole && graph.exposed.contains(&func.symbol));
        for (place, &param) in
            func.params(func.entry()).iter().enumerate().filter(|param| carries(*param.1))
        {
            let holder = self.value(func, param);
            self.parameters.push((own, place, holder));
            if is_open && func.ty(param) == Type::PTR {
                self.foreign(func, param, false);
            }
        }
        for inst in func.all_insts() {
            let addresses = func.args(inst).iter().filter_map(|&operand| Object::at(func, operand));
            addresses.for_each(|object| _ = self.number(Holder::AddressOf(object)));
            match (func.opcode(inst), func.args(inst)) {
                (Opcode::Load, &[address]) if carries(inst) => {
                    let pair = (self.value(func, inst), self.value(func, address));
                    self.loads.push(pair);
                }
                (Opcode::Store, &[address, value]) if carries(value) => {
                    let (pair, direct) = (
                        (self.value(func, address), self.value(func, value)),
                        Object::at(func, address),
                    );
                    match direct.map(|object| self.number(Holder::Contents(object))) {
                        Some(contents) => self.copies.push((contents, pair.1)),
                        None => self.stores.push(pair),
                    }
                }
                (Opcode::Memcpy | Opcode::Memmove, &[to, from, _]) => {
                    let [between, to, from] = [inst, to, from].map(|value| self.value(func, value));
                    self.loads.push((between, from));
                    self.stores.push((to, between));
                }
                (
                    Opcode::Select | Opcode::Add | Opcode::Sub | Opcode::And | Opcode::Or,
                    operands,
                ) if carries(inst) => {
                    operands
                        .iter()
                        .filter(|&&operand| carries(operand))
                        .for_each(|&operand| self.flow(func, inst, operand));
                }
                (Opcode::Return, values) => {
                    for &value in values.iter().filter(|&&value| carries(value)) {
                        let holder = self.value(func, value);
                        self.copies.push((result, holder));
                    }
                }
                (Opcode::Call, &[callee, ref args @ ..]) => {
                    let outside = func.direct_callee(inst).filter(|&callee| !graph.defines(callee));
                    let callee = self.value(func, callee);
                    for (place, &arg) in
                        args.iter().enumerate().filter(|arg| outside.is_none() && carries(*arg.1))
                    {
                        let holder = self.value(func, arg);
                        self.arguments.push((callee, place, holder));
                    }
                    for value in func.results(inst).filter(|&value| carries(value)) {
                        let holder = self.value(func, value);
                        match outside.map(|callee| graph.module.symbols[callee].name.as_str()) {
                            None => self.results.push((callee, holder)),
                            Some(name) if RETURNS_FIRST.contains(&name) && !args.is_empty() => {
                                self.flow(func, value, args[0]);
                                if name == "realloc" && is_all {
                                    self.foreign(func, value, true);
                                }
                            }
                            Some(name) if is_all && func.ty(value) == Type::PTR => {
                                self.foreign(func, value, name.contains("alloc"))
                            }
                            Some(_) => {}
                        }
                    }
                }
                (Opcode::Alloca, _) if is_all => self.foreign(func, inst, true),
                (opcode, _) if opcode.is_terminator() => {
                    for &edge in func.succs(func.block_of(inst)) {
                        let moves = func.params(func.target(edge)).iter().zip(func.edge_args(edge));
                        moves
                            .filter(|pair| carries(*pair.1))
                            .for_each(|(&param, &arg)| self.flow(func, param, arg));
                    }
                }
                _ => {}
            }
        }
    }
}

/// The objects that each pointer may point into.
pub(crate) struct PointsTo {
    targets: FxHashMap<Holder, Vec<Object>>,
    /// How many tuples the rules derived.
    pub derivations: usize,
}

impl PointsTo {
    pub(crate) fn new(graph: &Supergraph, scope: Scope) -> Result<Self, Error> {
        let mut input = Constraints::default();
        graph.bodies.iter().for_each(|body| input.add_function(graph, body.func, scope));
        for (symbol, data) in graph.module.symbols.iter().filter(|_| scope == Scope::Everything) {
            for target in data.kind.mentions() {
                let pair = [symbol, target].map(|symbol| {
                    input.number(Holder::Contents(Object::Global(symbol).representative(graph)))
                });
                input.addresses.push(pair.into());
            }
        }
        for (pointer, holder) in (0..).zip(input.holders.clone()) {
            let Holder::AddressOf(object) = holder else { continue };
            let object = object.representative(graph);
            let is_function = matches!(object, Object::Global(symbol) if graph.defines(symbol));
            if scope == Scope::Everything
                || is_function
                || graph.variable(object).is_some_and(|variable| variable.scalar.is_some())
            {
                let contents = input.number(Holder::Contents(object));
                input.addresses.push((pointer, contents));
            }
        }
        input.share_accesses();
        let derivations = Cell::new(0);
        let spend = || derivations.replace(derivations.get() + 1) < MAX_DERIVATIONS;
        let solved = ascent::ascent_run! {
            relation points_to(u32, u32) = input.addresses;
            relation copy(u32, u32) = input.copies;
            relation load(u32, u32) = input.loads;
            relation store(u32, u32) = input.stores;
            relation argument(u32, usize, u32) = input.arguments;
            relation result(u32, u32) = input.results;
            relation parameter(u32, usize, u32) = input.parameters;
            relation returns(u32, u32) = input.returns;

            points_to(to, object) <-- copy(to, from), points_to(from, object), if spend();
            copy(to, object) <-- load(to, pointer), points_to(pointer, object), if spend();
            copy(object, from) <-- store(pointer, from), points_to(pointer, object), if spend();
            copy(to, from) <-- argument(callee, place, from), points_to(callee, function), parameter(function, place, to);
            copy(to, from) <-- result(callee, to), points_to(callee, function), returns(function, from);
        };
        if !spend() {
            return Err(Error::Program(format!(
                "the program is too large: following its pointers takes over {MAX_DERIVATIONS} steps"
            )));
        }
        let mut targets = FxHashMap::<Holder, Vec<Object>>::default();
        for &(pointer, object) in &solved.points_to {
            if let Holder::Contents(object) = input.holders[object as usize] {
                targets.entry(input.holders[pointer as usize]).or_default().push(object);
            }
        }
        for objects in targets.values_mut() {
            objects.sort_unstable();
            objects.dedup();
        }
        Ok(Self { targets, derivations: derivations.get() })
    }

    /// The objects that `pointer` may point into, in order.
    pub(crate) fn of(&self, func: &Function, pointer: Value) -> &[Object] {
        self.targets.get(&Holder::of(func, pointer)).map_or(&[], Vec::as_slice)
    }

    /// The objects that the pointers in `object` may point into.
    pub(crate) fn inside(&self, object: Object) -> &[Object] {
        self.targets.get(&Holder::Contents(object)).map_or(&[], Vec::as_slice)
    }
}
