//! The IFDS problems: where values with a mark, "uninitialised" or "tainted", can get to.

use rustc_hash::{FxHashMap, FxHashSet};
use sinopia_analysis::Location;
use sinopia_flow::{Interprocedural, Tabulation};
use sinopia_ir::{Opcode, Symbol, Type, Value};

use super::supergraph::solve;
use super::{Fact, Object, PointsTo, Scope, Site, Supergraph};
use crate::model::Body;
use crate::{Error, Taint};

/// The functions of C's library that fill their first argument from the others.
const COPIERS: &[&str] = &[
    "asprintf",
    "memcpy",
    "memmove",
    "snprintf",
    "sprintf",
    "stpcpy",
    "strcat",
    "strcpy",
    "strncat",
    "strncpy",
    "vsnprintf",
    "vsprintf",
];

/// Where the addresses of variables are taken while they may have no value.
pub(crate) type Lent = FxHashMap<Site, Vec<Object>>;

#[derive(Clone, Copy)]
pub(crate) enum Mark<'a> {
    /// Scalar variables without a value, and what is computed from them.
    Uninitialized,
    /// Only these variables without a value, and nothing that is computed from them.
    Lent(&'a Lent),
    Tainted(&'a Taint),
}

pub(crate) struct Marks<'a> {
    pub graph: &'a Supergraph<'a>,
    pub pointers: PointsTo,
    mark: Mark<'a>,
    /// The variables that some instruction may initialise.
    pub initialized: FxHashSet<Object>,
}

impl<'a> Marks<'a> {
    pub(crate) fn new(graph: &'a Supergraph<'a>, mark: Mark<'a>) -> Result<Self, Error> {
        let scope =
            if matches!(mark, Mark::Tainted(_)) { Scope::Everything } else { Scope::LocalScalars };
        let mut marks = Self {
            graph,
            pointers: PointsTo::new(graph, scope)?,
            mark,
            initialized: FxHashSet::default(),
        };
        let insts = graph
            .bodies
            .iter()
            .filter(|_| scope == Scope::LocalScalars)
            .flat_map(|body| body.func.all_insts().map(move |inst| (body, inst)));
        marks.initialized = insts
            .flat_map(|(body, inst)| {
                marks
                    .initializers(body, inst)
                    .flat_map(|pointer| marks.pointers.of(body.func, pointer))
                    .copied()
            })
            .collect();
        Ok(marks)
    }

    pub(crate) fn solve(&self) -> Result<Tabulation<Self>, Error> {
        let start = |body: &Body| (Site { function: body.func.symbol, inst: None }, Fact::Zero, ());
        solve(self, self.graph.bodies.iter().map(start))
    }

    pub(crate) fn may_point(&self, body: &Body, pointer: Value, object: Object) -> bool {
        body.func.ty(pointer) == Type::PTR
            && self.pointers.of(body.func, pointer).binary_search(&object).is_ok()
    }

    /// Whether `inst` may call one of the functions with these names.
    pub(crate) fn calls(&self, body: &Body, inst: Value, names: &[impl AsRef<str>]) -> bool {
        // The C library's block functions have become instructions.
        let opcode = Some(body.func.opcode(inst))
            .filter(|opcode| (Opcode::Memcpy..=Opcode::Memset).contains(opcode));
        let callees = self
            .targets(body, inst)
            .map(|callee| source_name(&self.graph.module.symbols[callee].name));
        callees
            .chain(opcode.map(|opcode| opcode.name()))
            .any(|callee| names.iter().any(|name| name.as_ref() == callee))
    }

    fn targets(&self, body: &Body, inst: Value) -> impl Iterator<Item = Symbol> {
        let (func, direct) = (body.func, body.func.direct_callee(inst));
        let is_followed = direct.is_none() && matches!(self.mark, Mark::Tainted(_));
        let indirect = func
            .as_call(inst)
            .filter(|_| is_followed)
            .map_or(&[][..], |call| self.pointers.of(func, call.callee));
        direct.into_iter().chain(indirect.iter().filter_map(|&object| {
            if let Object::Global(symbol) = object { Some(symbol) } else { None }
        }))
    }

    /// The callees of `inst` that have bodies.
    fn callees(&self, body: &Body, inst: Value) -> impl Iterator<Item = Symbol> {
        self.targets(body, inst).filter(|&callee| self.graph.defines(callee))
    }

    /// Whether `inst` is a call that may leave the program.
    fn goes_outside(&self, body: &Body, inst: Value) -> bool {
        let mut targets = self.targets(body, inst).peekable();
        body.func.opcode(inst) == Opcode::Call
            && (targets.peek().is_none() || targets.any(|callee| !self.graph.defines(callee)))
    }

    /// The pointers through which `inst` may write, or which it puts out of sight.
    fn initializers(&self, body: &'a Body, inst: Value) -> impl Iterator<Item = Value> {
        let (func, args) = (body.func, body.func.args(inst));
        let is_plain = |address| {
            body.variables.at(func, address).is_some_and(|to| {
                body.variables[to].scalar.is_some() && !body.variables[to].escapes
            })
        };
        let pointers = match func.opcode(inst) {
            Opcode::Store if !is_plain(args[0]) => args,
            Opcode::Store
            | Opcode::Memcpy
            | Opcode::Memmove
            | Opcode::Memset
            | Opcode::Ptrtoint => &args[..1],
            Opcode::Call => {
                let seen = self.callees(body, inst).next().map_or(0, |callee| {
                    self.graph
                        .arguments(Site { function: func.symbol, inst: Some(inst) }, callee)
                        .count()
                });
                &args[1 + seen..]
            }
            Opcode::Load | Opcode::LifetimeStart | Opcode::LifetimeEnd => &[],
            opcode if opcode.is_pure() || opcode.is_terminator() => &[],
            _ => args,
        };
        pointers.iter().copied().filter(|&pointer| func.ty(pointer) == Type::PTR)
    }

    /// Whether `inst` takes the mark off `object`. A doubt clears a variable, and keeps taint.
    fn clears(&self, body: &'a Body, inst: Value, object: Object) -> bool {
        let func = body.func;
        let Mark::Tainted(_) = self.mark else {
            return self
                .initializers(body, inst)
                .any(|pointer| self.may_point(body, pointer, object));
        };
        let size = match object {
            Object::Local(owner, slot) => Some(self.graph.body(owner).func.slots[slot].size),
            Object::Global(symbol) => self.graph.module.data_of(symbol).map(|data| data.size),
            Object::Foreign(..) | Object::Text => None,
        };
        Location::written_by(func, inst).is_some_and(|written| {
            Some(written.size) == size && self.pointers.of(func, func.arg(inst, 0)) == [object]
        })
    }

    /// Whether `inst`, in the function of `object`, has a pointer that may be to it or to another.
    fn may_miss(&self, body: &Body, inst: Value, object: Object) -> bool {
        let is_doubtful = |&pointer: &Value| {
            self.may_point(body, pointer, object) && self.pointers.of(body.func, pointer).len() > 1
        };
        matches!((self.mark, object), (Mark::Uninitialized, Object::Local(owner, _)) if owner == body.func.symbol)
            && body.func.args(inst).iter().any(is_doubtful)
    }

    /// Whether the callees of the call at `site` can see `object`.
    fn goes_in(&self, body: &Body, inst: Value, object: Object) -> bool {
        match self.mark {
            Mark::Tainted(_) => {
                self.graph.variable(object).is_none_or(|variable| variable.escapes)
                    || self.is_passed(body, inst, object)
            }
            _ => self.is_passed(body, inst, object),
        }
    }

    fn is_passed(&self, body: &Body, inst: Value, object: Object) -> bool {
        body.func.args(inst).iter().any(|&arg| self.may_point(body, arg, object))
    }

    /// Whether the operand `value` is what `fact` marks, or points to it.
    pub(crate) fn carries(&self, body: &Body, value: Value, fact: Fact) -> bool {
        match fact {
            Fact::Zero => false,
            Fact::Value(marked) => marked == value,
            Fact::Held(object) => self.may_point(body, value, object),
        }
    }

    /// Reports what `inst` marks anew, given `fact`.
    fn spread(&self, body: &Body, inst: Value, fact: Fact, emit: &mut impl FnMut(Fact)) {
        let (func, args) = (body.func, body.func.args(inst));
        let is_variable = |object: &Object| match *object {
            Object::Global(symbol) => self.graph.module.constant_data(symbol).is_none(),
            other => other != Object::Text,
        };
        let held = |pointer: Value| {
            self.pointers.of(func, pointer).iter().copied().filter(is_variable).map(Fact::Held)
        };
        let results = || func.results(inst).map(Fact::Value);
        let outputs = |pointers: &[Value]| {
            let pointers = pointers.iter().copied().filter(|&value| func.ty(value) == Type::PTR);
            pointers.flat_map(held).chain(results()).collect::<Vec<_>>()
        };
        let carried =
            |operands: &[Value]| operands.iter().any(|&operand| self.carries(body, operand, fact));
        match (func.opcode(inst), self.mark) {
            (Opcode::LifetimeStart, _) if fact == Fact::Zero => {
                held(args[0]).filter(|&fact| self.starts_marked(fact)).for_each(emit)
            }
            (_, Mark::Lent(_)) => {}
            (Opcode::Load, _) if carried(args) => emit(Fact::Value(inst)),
            (Opcode::Store, _) if fact == Fact::Value(args[1]) => held(args[0]).for_each(emit),
            (Opcode::Memcpy | Opcode::Memmove | Opcode::Memset, _) if carried(&args[1..2]) => {
                held(args[0]).for_each(emit)
            }
            (Opcode::Call, Mark::Tainted(taint)) => {
                if fact == Fact::Zero && self.calls(body, inst, &taint.sources) {
                    outputs(&args[1..]).into_iter().for_each(emit);
                } else if self.goes_outside(body, inst)
                    && carried(&args[1..])
                    && !self.calls(body, inst, &taint.sanitizers)
                {
                    let filled = if self.calls(body, inst, COPIERS) {
                        &args[1..2]
                    } else if self.calls(body, inst, &["sscanf"]) {
                        &args[2..]
                    } else {
                        &[]
                    };
                    outputs(filled).into_iter().for_each(emit);
                }
            }
            (opcode, _)
                if opcode.is_pure() && args.iter().any(|&operand| fact == Fact::Value(operand)) =>
            {
                emit(Fact::Value(inst))
            }
            _ => {}
        }
    }

    fn starts_marked(&self, fact: Fact) -> bool {
        let Fact::Held(object) = fact else { return false };
        matches!(self.mark, Mark::Uninitialized)
            && self.graph.variable(object).is_some_and(|variable| variable.scalar.is_some())
    }
}

/// The name that the source has for a function that the C library's headers rename.
fn source_name(name: &str) -> &str {
    name.trim_start_matches("__isoc99_").trim_start_matches("__isoc23_")
}

impl Interprocedural for Marks<'_> {
    type Node = Site;
    type Fact = Fact;
    type Edge = ();

    fn step(&self, site: Site, fact: Fact, emit: &mut impl FnMut(Site, Fact, ())) {
        let body = self.graph.body(site.function);
        if let (Fact::Zero, Mark::Lent(lent)) = (fact, self.mark) {
            lent.get(&site)
                .into_iter()
                .flatten()
                .for_each(|&object| emit(site, Fact::Held(object), ()));
        }
        let mut after = |fact| self.graph.pass_on(site, fact, |next, fact| emit(next, fact, ()));
        let Some(inst) = site.inst else {
            let locals = body
                .variables
                .all
                .iter()
                .map(|variable| Fact::Held(Object::Local(site.function, variable.slot)));
            return locals
                .filter(|&local| fact == Fact::Zero && self.starts_marked(local))
                .chain([fact])
                .for_each(after);
        };
        self.spread(body, inst, fact, &mut after);
        let survives = match fact {
            Fact::Zero => true,
            Fact::Value(value) => value != inst,
            Fact::Held(object) => {
                let is_lent = body.func.opcode(inst) == Opcode::Call
                    && !self.goes_outside(body, inst)
                    && self.goes_in(body, inst, object);
                !is_lent && !self.clears(body, inst, object) || self.may_miss(body, inst, object)
            }
        };
        if survives {
            after(fact);
        }
    }

    fn call(&self, site: Site, fact: Fact, emit: &mut impl FnMut(Site, Fact, ())) {
        let (body, Some(inst)) = (self.graph.body(site.function), site.inst) else { return };
        for callee in self.callees(body, inst) {
            let start = Site { function: callee, inst: None };
            match fact {
                Fact::Value(value) => self
                    .graph
                    .arguments(site, callee)
                    .filter(|pair| pair.0 == value)
                    .for_each(|(_, param)| emit(start, Fact::Value(param), ())),
                Fact::Held(object)
                    if !self.goes_in(body, inst, object) || self.clears(body, inst, object) => {}
                _ => emit(start, fact, ()),
            }
        }
    }

    fn is_exit(&self, site: Site) -> bool {
        self.graph.is_exit(site)
    }

    fn back(&self, site: Site, exit: Site, fact: Fact, emit: &mut impl FnMut(Site, Fact, ())) {
        let (body, Some(call)) = (self.graph.body(site.function), site.inst) else { return };
        let mut after = |fact| self.graph.pass_on(site, fact, |next, fact| emit(next, fact, ()));
        match (fact, self.mark) {
            (Fact::Zero, _) => {}
            (Fact::Value(_), Mark::Tainted(taint)) if self.calls(body, call, &taint.sanitizers) => {
            }
            (Fact::Value(value), _) => self
                .graph
                .results(site, exit)
                .filter(|pair| pair.0 == value)
                .for_each(|(_, result)| after(Fact::Value(result))),
            // A caller that looks at the result is taken to know whether the callee set the variable.
            (Fact::Held(object), Mark::Lent(_))
                if body.use_counts[call] > 0 && self.initialized.contains(&object) => {}
            (Fact::Held(object @ Object::Local(owner, _)), _)
                if owner == exit.function && !self.is_passed(body, call, object) => {}
            (Fact::Held(_), _) => after(fact),
        }
    }
}
