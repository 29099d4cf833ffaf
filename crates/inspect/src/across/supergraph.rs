//! The control graphs of all functions, with instructions for nodes.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use sinopia_analysis::{Liveness, Use};
use sinopia_flow::{EdgeFunction, Interprocedural, Tabulation, tabulate};
use sinopia_ir::{Linkage, Module, Opcode, Symbol, Value};

use super::Object;
use crate::Error;
use crate::model::{Body, Variable};

/// The most path edges of one tabulation. They take about 100 bytes each.
const MAX_PATH_EDGES: usize = 20_000_000;

/// The moment before an instruction, or else the very start of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub function: Symbol,
    pub inst: Option<Value>,
}

/// Where a value that is of interest lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Fact {
    /// Nowhere: this holds wherever control comes.
    Zero,
    /// In an SSA value of the running function.
    Value(Value),
    /// In memory.
    Held(Object),
}

pub(crate) struct Supergraph<'a> {
    pub module: &'a Module,
    pub bodies: &'a [Body<'a>],
    places: SecondaryMap<Symbol, Option<usize>>,
    liveness: Vec<std::cell::OnceCell<Liveness>>,
    /// The functions and globals whose addresses go further than calls, loads and stores.
    pub exposed: FxHashSet<Symbol>,
    /// The functions that can be called in ways that the program does not show.
    pub roots: Vec<Symbol>,
    /// Whether it has a `main`, and so is taken to be all of a program.
    pub is_whole: bool,
}

impl<'a> Supergraph<'a> {
    pub(crate) fn new(module: &'a Module, bodies: &'a [Body<'a>]) -> Self {
        let mut places = SecondaryMap::new();
        let mut exposed: FxHashSet<_> =
            module.symbols.values().flat_map(|symbol| symbol.kind.mentions()).collect();
        let mut called = FxHashSet::default();
        for (place, &Body { func, .. }) in bodies.iter().enumerate() {
            places[func.symbol] = Some(place);
            for inst in func.all_insts() {
                Use::for_each(func, inst, |used, value| {
                    match (func.as_symbol(value), func.opcode(inst), used) {
                        (Some(symbol), Opcode::Call, Use::Operand(_, 0)) => {
                            called.extend((symbol != func.symbol).then_some(symbol))
                        }
                        (Some(_), Opcode::Load | Opcode::Store, Use::Operand(_, 0)) => {}
                        (symbol, ..) => exposed.extend(symbol),
                    }
                });
            }
        }
        let is_whole = bodies.iter().any(|body| body.name() == "main");
        let is_root = |&symbol: &Symbol| {
            let data = &module.symbols[symbol];
            !called.contains(&symbol)
                || exposed.contains(&symbol)
                || data.name == "main"
                || !is_whole && data.linkage != Linkage::Internal
        };
        let roots = bodies.iter().map(|body| body.func.symbol).filter(is_root).collect();
        Self {
            module,
            bodies,
            places,
            liveness: vec![Default::default(); bodies.len()],
            exposed,
            roots,
            is_whole,
        }
    }

    pub(crate) fn defines(&self, function: Symbol) -> bool {
        self.places[function].is_some()
    }

    fn place(&self, function: Symbol) -> usize {
        self.places[function].expect("the function has a body")
    }

    pub(crate) fn body(&self, function: Symbol) -> &'a Body<'a> {
        &self.bodies[self.place(function)]
    }

    /// The source variable that `object` is.
    pub(crate) fn variable(&self, object: Object) -> Option<&'a Variable> {
        let Object::Local(owner, slot) = object else { return None };
        let variables = &self.body(owner).variables;
        Some(&variables[variables.of(slot)?])
    }

    /// Reports the sites that follow `site`, with what `fact` is there, if it holds after `site`.
    /// An SSA value passes to the parameters that it is an argument for, and ends when it is dead.
    pub(super) fn pass_on(&self, site: Site, fact: Fact, mut emit: impl FnMut(Site, Fact)) {
        let (body, at) = (self.body(site.function), |inst| Site { inst, ..site });
        let func = body.func;
        let Some(inst) = site.inst else { return emit(at(func.first(func.entry())), fact) };
        if let Some(next) = func.next(inst) {
            let is_spent = matches!(fact, Fact::Value(value) if body.is_last_use(value, inst));
            if !is_spent {
                emit(at(Some(next)), fact);
            }
            return;
        }
        for &edge in func.succs(func.block_of(inst)) {
            let (target, next) = (func.target(edge), at(func.first(func.target(edge))));
            let Fact::Value(value) = fact else {
                emit(next, fact);
                continue;
            };
            let liveness = self.liveness[self.place(site.function)]
                .get_or_init(|| Liveness::new(func, |_| true));
            let params = func
                .params(target)
                .iter()
                .zip(func.edge_args(edge))
                .filter(|pair| *pair.1 == value);
            params
                .map(|pair| *pair.0)
                .chain(
                    (liveness.enters(value, target) || liveness.has_skipped(value))
                        .then_some(value),
                )
                .for_each(|value| emit(next, Fact::Value(value)));
        }
    }

    pub(super) fn is_exit(&self, site: Site) -> bool {
        site.inst.is_some_and(|inst| self.body(site.function).func.opcode(inst) == Opcode::Return)
    }

    /// Each argument of the call at `site`, with the parameter of `callee` that it becomes.
    pub(super) fn arguments(
        &self,
        site: Site,
        callee: Symbol,
    ) -> impl Iterator<Item = (Value, Value)> {
        let (caller, callee) = (self.body(site.function).func, self.body(callee).func);
        let args =
            site.inst.and_then(|inst| caller.as_call(inst)).map_or(&[][..], |call| call.args);
        args.iter().copied().zip(callee.params(callee.entry()).iter().copied())
    }

    /// Each value that `exit` returns, with the result of the call at `site` that it becomes.
    pub(super) fn results(&self, site: Site, exit: Site) -> impl Iterator<Item = (Value, Value)> {
        let (caller, callee) = (self.body(site.function).func, self.body(exit.function).func);
        let returned = exit.inst.into_iter().flat_map(|inst| callee.args(inst).iter().copied());
        returned.zip(site.inst.into_iter().flat_map(|call| caller.results(call)))
    }
}

/// Tabulates `problem`, or says that the program is too large.
pub(super) fn solve<P: Interprocedural>(
    problem: &P,
    seeds: impl IntoIterator<Item = (P::Node, P::Fact, <P::Edge as EdgeFunction>::Value)>,
) -> Result<Tabulation<P>, Error> {
    let refusal = || {
        Error::Program(format!(
            "the program is too large: following its calls takes over {MAX_PATH_EDGES} path edges"
        ))
    };
    tabulate(problem, seeds, MAX_PATH_EDGES).ok_or_else(refusal)
}
