//! The local variables of a function, and what each instruction does to them.

use cranelift_entity::{EntityRef, SecondaryMap};

use rustc_hash::FxHashMap;
use sinopia_analysis::numeric::Reading;
use sinopia_analysis::{Location, Use};
use sinopia_flow::Groups;
use sinopia_ir::debug::{Encoding, Scope, SourceType, TypeKind, VariableData};
use sinopia_ir::{Attrs, Effects, Function, Module, Opcode, Passing, Slot, Type, Value};

/// What an instruction does to a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Reads it, or a part of it.
    Use,
    /// Could read it through a pointer.
    MayUse,
    /// Sets all of it.
    Define,
    /// Sets a part of it.
    DefinePart,
    /// Could set it through a pointer.
    MayDefine,
    /// Starts its life anew, without a value.
    Declare,
    /// Lets its address go where it is not followed.
    Escape,
}

impl Effect {
    pub(crate) fn reads(self) -> bool {
        matches!(self, Self::Use | Self::MayUse)
    }

    pub(crate) fn writes(self) -> bool {
        matches!(self, Self::Define | Self::DefinePart | Self::MayDefine)
    }

    /// Whether no earlier value survives it.
    pub(crate) fn overwrites(self) -> bool {
        matches!(self, Self::Define | Self::Declare)
    }
}

pub(crate) struct Variable {
    /// One that shadows another is called `x#2`, and so on.
    pub name: String,
    pub slot: Slot,
    pub declared: Declared,
    /// Its type, if it is only ever loaded and stored whole, as that.
    pub scalar: Option<Type>,
    pub reading: Reading,
    pub escapes: bool,
    /// The store that gives it its value, if nothing else can.
    pub only_store: Option<Value>,
}

/// Variables are numbered from zero.
pub(crate) struct Variables {
    pub all: Vec<Variable>,
    numbers: SecondaryMap<Slot, Option<usize>>,
    effects: Groups<Value, (Effect, u32)>,
    /// Whether the function calls `setjmp`, which gives it edges that its graph lacks.
    pub can_resume: bool,
}

/// The pointer that `address` is some `ptradd`s away from.
pub(crate) fn root(func: &Function, mut address: Value) -> Value {
    while func.opcode(address) == Opcode::Ptradd {
        address = func.arg(address, 0);
    }
    address
}

impl Variables {
    /// The named slots, or all of them if the module has no debug information.
    pub(super) fn new(module: &Module, func: &Function) -> Self {
        let (mut all, mut numbers) = (Vec::new(), SecondaryMap::new());
        let mut declarations = SecondaryMap::<Slot, Option<&VariableData>>::new();
        for binding in &func.bindings {
            if let Some(slot) = binding.home.value().and_then(|address| func.as_slot(address)) {
                declarations[slot] = Some(&module.debug.variables[binding.variable]);
            }
        }
        // For each name, the scopes that have it and are still open.
        let mut scopes = FxHashMap::<&str, Vec<Scope>>::default();
        for (slot, data) in &func.slots {
            let name = match data.name.as_deref() {
                None if func.frames.is_empty() => format!("${}", slot.index()),
                Some(name) if !name.starts_with("__vla_expr") => {
                    let own = declarations[slot]
                        .and_then(|variable| variable.scope.clone())
                        .unwrap_or((0, 0)..=(u32::MAX, 0));
                    let others = scopes.entry(name).or_default();
                    others.retain(|other| other.contains(own.start()));
                    let hidden = others.len();
                    others.push(own);
                    if hidden == 0 { name.into() } else { format!("{name}#{}", hidden + 1) }
                }
                _ => continue,
            };
            let declared = Declared::of(
                module,
                declarations[slot].and_then(|variable| variable.declaration.ty),
            );
            let reading = if declared.is_unsigned { Reading::Unsigned } else { Reading::Signed };
            numbers[slot] = Some(all.len());
            all.push(Variable {
                name,
                slot,
                declared,
                scalar: declared.scalar,
                reading,
                escapes: false,
                only_store: None,
            });
        }
        let can_resume = func
            .all_insts()
            .filter_map(|inst| func.as_call(inst))
            .any(|call| call.attrs.contains(Attrs::RETURNSTWICE));
        let mut variables = Self { all, numbers, effects: Groups::default(), can_resume };
        let mut effects = variables.direct_effects(module, func);
        let escaped: Vec<_> = (0..)
            .zip(&variables.all)
            .filter(|(_, variable)| variable.escapes)
            .map(|(number, _)| number)
            .collect();
        for inst in func.all_insts().filter(|_| !escaped.is_empty()) {
            let is_foreign = |location: Option<Location>| {
                location.is_none_or(|location| {
                    !matches!(func.opcode(location.object), Opcode::Slot | Opcode::Symbol)
                })
            };
            for (kind, location, effect) in [
                (Effects::READS, Location::read_by(func, inst), Effect::MayUse),
                (Effects::WRITES, Location::written_by(func, inst), Effect::MayDefine),
            ] {
                if func.effects(inst).contains(kind) && is_foreign(location) {
                    effects.extend(escaped.iter().map(|&number| (inst, (effect, number))));
                }
            }
        }
        // An instruction reads before it writes.
        effects.sort_by_key(|(_, (effect, _))| !effect.reads());
        variables.effects = Groups::new(func.value_count(), effects.iter().copied());
        variables
    }

    /// The effects through addresses that plainly lie in a variable. They also classify it.
    fn direct_effects(&mut self, module: &Module, func: &Function) -> Vec<(Value, (Effect, u32))> {
        let mut effects = Vec::new();
        let (mut types, mut writes) = (vec![None; self.all.len()], vec![0; self.all.len()]);
        for inst in func.all_insts() {
            Use::for_each(func, inst, |place, address| {
                let Some(number) = self.at(func, root(func, address)) else { return };
                let variable = &mut self.all[number];
                let (size, is_scalar) =
                    (func.slots[variable.slot].size, variable.declared.scalar.is_some());
                // The rest of a `long double` is padding.
                let fills =
                    |bytes| bytes == size || is_scalar && bytes == u64::from(Type::F80.bytes());
                let is_whole = |location: Option<Location>| {
                    func.as_slot(address).is_some()
                        && location.is_some_and(|location| fills(location.size))
                };
                let is_copied = |index: u32| {
                    let params = &module.signature(func.as_call(inst)?.signature).params;
                    Some(matches!(
                        params.get(index.checked_sub(1)? as usize)?.passing,
                        Passing::ByValue { .. }
                    ))
                };
                let effect = match (func.opcode(inst), place) {
                    (Opcode::Ptradd | Opcode::LifetimeEnd, _) => return,
                    (Opcode::LifetimeStart, _) => Effect::Declare,
                    (Opcode::Load, _) | (Opcode::Memcpy | Opcode::Memmove, Use::Operand(_, 1)) => {
                        Effect::Use
                    }
                    (Opcode::Call, Use::Operand(_, index)) if is_copied(index) == Some(true) => {
                        Effect::Use
                    }
                    (opcode, Use::Operand(_, 0)) if opcode.has_access() => {
                        if is_whole(Location::written_by(func, inst)) {
                            Effect::Define
                        } else {
                            Effect::DefinePart
                        }
                    }
                    _ => Effect::Escape,
                };
                variable.escapes |= effect == Effect::Escape || func.is_volatile(inst);
                if matches!(effect, Effect::Use | Effect::Define | Effect::DefinePart) {
                    let ty = match func.opcode(inst) {
                        Opcode::Load if is_whole(Location::read_by(func, inst)) => {
                            Some(func.ty(inst))
                        }
                        Opcode::Store if effect == Effect::Define => {
                            Some(func.ty(func.arg(inst, 1)))
                        }
                        _ => None,
                    };
                    let agreed = types[number].get_or_insert(ty);
                    *agreed = ty.filter(|_| *agreed == ty);
                    variable.scalar = agreed.filter(|_| !variable.declared.is_array);
                }
                if effect.writes() {
                    writes[number] += 1;
                    variable.only_store = Some(inst).filter(|_| writes[number] == 1);
                }
                effects.push((inst, (effect, number as u32)));
            });
        }
        for variable in
            self.all.iter_mut().filter(|variable| variable.escapes || variable.scalar.is_none())
        {
            variable.only_store = None;
        }
        effects
    }

    /// The variable that starts at `address`.
    pub(crate) fn at(&self, func: &Function, address: Value) -> Option<usize> {
        self.of(func.as_slot(address)?)
    }

    pub(crate) fn of(&self, slot: Slot) -> Option<usize> {
        self.numbers[slot]
    }

    /// The scalar variable that `value` is a load of.
    pub(crate) fn loaded_by(&self, func: &Function, value: Value) -> Option<usize> {
        let number =
            (func.opcode(value) == Opcode::Load).then(|| self.at(func, func.arg(value, 0)))??;
        self.all[number].scalar.map(|_| number)
    }

    pub(crate) fn effects(&self, inst: Value) -> &[(Effect, u32)] {
        &self.effects[inst]
    }
}

impl std::ops::Index<usize> for Variables {
    type Output = Variable;

    fn index(&self, number: usize) -> &Variable {
        &self.all[number]
    }
}

impl Variable {
    /// Its name in the source.
    pub(crate) fn written_name(&self) -> &str {
        self.name.split('#').next().unwrap_or(&self.name)
    }

    /// The constant with these bits, as the source would write it.
    pub(crate) fn show(&self, ty: Type, bits: u128) -> String {
        match self.reading {
            _ if ty == Type::I1 => (bits != 0).to_string(),
            _ if ty.is_float() => format!("{:?}", ty.float_value(bits)),
            _ if ty == Type::PTR && bits == 0 => "null".into(),
            Reading::Signed if ty.is_int() => ty.signed(bits).to_string(),
            _ => bits.to_string(),
        }
    }
}

/// What the source's type says of a variable.
#[derive(Clone, Copy, Default)]
pub(crate) struct Declared {
    is_unsigned: bool,
    /// The type that would hold it, if it is a number or a pointer.
    scalar: Option<Type>,
    pub is_array: bool,
    pub is_const: bool,
}

impl Declared {
    fn of(module: &Module, ty: Option<SourceType>) -> Self {
        let (types, mut declared) = (&module.debug.types, Self::default());
        let integer = |bytes: u64| (1..=16).contains(&bytes).then(|| Type::int(8 * bytes as u32));
        for ty in std::iter::successors(ty, |&ty| types[ty].inner).take(types.len()) {
            match types[ty].kind {
                TypeKind::Alias | TypeKind::Volatile => continue,
                TypeKind::Const => {
                    declared.is_const = true;
                    continue;
                }
                TypeKind::Base(encoding, bytes) => {
                    declared.is_unsigned = matches!(
                        encoding,
                        Encoding::Unsigned | Encoding::UnsignedChar | Encoding::Boolean
                    );
                    declared.scalar = integer(bytes);
                }
                TypeKind::Enum(bytes, _) => declared.scalar = integer(bytes),
                TypeKind::Pointer => declared.scalar = Some(Type::PTR),
                TypeKind::Array(_) => declared.is_array = true,
                TypeKind::Record { .. } | TypeKind::Function(..) => {}
            }
            break;
        }
        declared
    }
}
