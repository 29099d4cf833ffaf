//! Linear constant propagation (Sagiv, Reps and Horwitz), an IDE problem.

use cranelift_entity::SecondaryMap;
use sinopia_flow::lattice::Flat;
use sinopia_flow::{EdgeFunction, Interprocedural, Tabulation};
use sinopia_ir::{Expr, Function, Linkage, Opcode, Symbol, Type, Value};

use super::supergraph::solve;
use super::{Fact, Object, Site, Supergraph};
use crate::Error;
use crate::model::Body;

/// What an edge does to an integer. Only the bits of the integer's own width count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Map {
    /// `x ↦ factor·x + offset`, modulo 2⁶⁴.
    Affine { factor: u64, offset: u64 },
    /// The result is not a constant.
    Unknown,
}

impl Map {
    /// Only the bits of `ty`, so that equal functions are equal.
    fn affine(ty: Type, factor: u64, offset: u64) -> Self {
        Self::Affine {
            factor: ty.signed(u128::from(factor) & ty.mask()) as u64,
            offset: ty.signed(u128::from(offset) & ty.mask()) as u64,
        }
    }
}

impl EdgeFunction for Map {
    type Value = Flat<u64>;

    fn identity() -> Self {
        Self::Affine { factor: 1, offset: 0 }
    }

    fn then(&self, next: &Self) -> Self {
        match (*self, *next) {
            (_, Self::Affine { factor: 0, .. }) => *next,
            (Self::Affine { factor: a, offset: b }, Self::Affine { factor, offset }) => {
                Self::Affine {
                    factor: a.wrapping_mul(factor),
                    offset: b.wrapping_mul(factor).wrapping_add(offset),
                }
            }
            _ => Self::Unknown,
        }
    }

    fn join(&mut self, other: &Self) -> bool {
        self != other && std::mem::replace(self, Self::Unknown) != Self::Unknown
    }

    fn apply(&self, value: &Flat<u64>) -> Flat<u64> {
        match (*self, *value) {
            (Self::Affine { factor: 0, offset }, _) => Flat::Exactly(offset),
            (Self::Affine { factor, offset }, Flat::Exactly(x)) => {
                Flat::Exactly(x.wrapping_mul(factor).wrapping_add(offset))
            }
            _ => Flat::Top,
        }
    }
}

/// It follows SSA values, and the integer variables and globals whose addresses are not taken.
pub(crate) struct LinearConstants<'a> {
    graph: &'a Supergraph<'a>,
    /// The globals that are followed, with their first values.
    pub globals: Vec<(Symbol, Type, u64)>,
}

fn is_integer(ty: Type) -> bool {
    ty.is_int() && ty.bits() <= 64
}

impl<'a> LinearConstants<'a> {
    pub(crate) fn new(graph: &'a Supergraph<'a>) -> Self {
        let mut types = SecondaryMap::<Symbol, Option<Option<Type>>>::new();
        for &Body { func, .. } in graph.bodies {
            for access in func
                .all_insts()
                .filter(|&inst| matches!(func.opcode(inst), Opcode::Load | Opcode::Store))
            {
                let ty = Some(func.ty(*func.args(access).get(1).unwrap_or(&access)))
                    .filter(|&ty| is_integer(ty) && func.flags(access).is_empty());
                if let Some(symbol) = func.as_symbol(func.arg(access, 0)) {
                    types[symbol] =
                        Some(ty.filter(|_| types[symbol].is_none_or(|known| known == ty)));
                }
            }
        }
        let global = |(symbol, ty): (Symbol, &Option<Option<Type>>)| {
            let (ty, data) = ((*ty)??, graph.module.data_of(symbol)?);
            let is_hidden =
                graph.is_whole || graph.module.symbols[symbol].linkage == Linkage::Internal;
            let first =
                data.bytes.iter().take(8).rfold(0, |high, &byte| high << 8 | u64::from(byte));
            (is_hidden && !graph.exposed.contains(&symbol) && data.size == u64::from(ty.bytes()))
                .then_some((symbol, ty, first))
        };
        // A `longjmp` takes the globals along an edge that the graph lacks.
        let can_resume = graph.bodies.iter().any(|body| body.variables.can_resume);
        Self { graph, globals: types.iter().filter(|_| !can_resume).filter_map(global).collect() }
    }

    pub(crate) fn solve(&self) -> Result<Tabulation<Self>, Error> {
        let mut sections =
            self.graph.module.symbols.values().filter_map(|symbol| symbol.section.as_ref());
        let (mut seeds, has_constructor) =
            (Vec::new(), sections.any(|name| name.starts_with(".init_array")));
        for &function in &self.graph.roots {
            let (start, body) = (Site { function, inst: None }, self.graph.body(function));
            let params =
                body.func.params(body.func.entry()).iter().map(|&param| Fact::Value(param));
            seeds.extend(params.chain([Fact::Zero]).map(|fact| (start, fact, Flat::Top)));
            for &(symbol, ty, first) in &self.globals {
                let value = if body.name() == "main" && !has_constructor {
                    Map::affine(ty, 0, first)
                } else {
                    Map::Unknown
                };
                seeds.push((start, Fact::Held(Object::Global(symbol)), value.apply(&Flat::Top)));
            }
        }
        solve(self, seeds)
    }

    /// The variable at `address`, if it is followed.
    fn followed(&self, func: &Function, address: Value) -> Option<Fact> {
        let object = Object::at(func, address)?;
        let is_followed = match object {
            Object::Global(symbol) => {
                self.globals.binary_search_by_key(&symbol, |global| global.0).is_ok()
            }
            _ => {
                self.graph.variable(object).is_some_and(|variable| {
                    variable.scalar.is_some_and(is_integer) && !variable.escapes
                }) && !self.graph.body(func.symbol).variables.can_resume
            }
        };
        is_followed.then_some(Fact::Held(object))
    }

    fn callee(&self, func: &Function, inst: Value) -> Option<Symbol> {
        func.direct_callee(inst).filter(|&callee| self.graph.defines(callee))
    }

    /// Whether a call that leaves the program could come back into it, and change its globals.
    fn may_call_back(&self) -> bool {
        !self.graph.is_whole || self.graph.exposed.iter().any(|&symbol| self.graph.defines(symbol))
    }

    /// What `inst` sets, from which fact, and how.
    fn assignment(&self, func: &Function, inst: Value) -> Option<(Fact, (Fact, Map))> {
        let Expr { opcode, ty, args: [a, b, _] } = func.expr(inst);
        let constant = |value| func.as_int(value).map(|number| number as u64);
        let from = |value, factor: u64, offset| {
            let (fact, map) = source(func, value);
            (fact, map.then(&Map::affine(ty, factor, offset)))
        };
        let how = match opcode {
            Opcode::Store => return Some((self.followed(func, a)?, source(func, b))),
            Opcode::LifetimeStart => {
                return Some((self.followed(func, a)?, (Fact::Zero, Map::Unknown)));
            }
            _ if !is_integer(ty) || self.callee(func, inst).is_some() => return None,
            Opcode::Load => self.followed(func, a).map(|variable| (variable, Map::identity())),
            Opcode::Add => {
                constant(b).map(|b| from(a, 1, b)).or_else(|| Some(from(b, 1, constant(a)?)))
            }
            Opcode::Sub => constant(b)
                .map(|b| from(a, 1, b.wrapping_neg()))
                .or_else(|| Some(from(b, u64::MAX, constant(a)?))),
            Opcode::Mul => {
                constant(b).map(|b| from(a, b, 0)).or_else(|| Some(from(b, constant(a)?, 0)))
            }
            Opcode::Shl => {
                constant(b).filter(|&count| count < 64).map(|count| from(a, 1 << count, 0))
            }
            Opcode::Trunc => Some(from(a, 1, 0)),
            _ => None,
        };
        Some((Fact::Value(inst), how.unwrap_or((Fact::Zero, Map::Unknown))))
    }
}

/// The fact that an operand's value comes from.
fn source(func: &Function, value: Value) -> (Fact, Map) {
    match func.as_int(value) {
        _ if !is_integer(func.ty(value)) || func.opcode(value) == Opcode::Poison => {
            (Fact::Zero, Map::Unknown)
        }
        Some(number) => (Fact::Zero, Map::Affine { factor: 0, offset: number as u64 }),
        None => (Fact::Value(value), Map::identity()),
    }
}

/// Reports the `(value, target)` moves that take from `fact`.
fn moves(
    func: &Function,
    pairs: impl Iterator<Item = (Value, Value)>,
    fact: Fact,
    mut emit: impl FnMut(Fact, Map),
) {
    let pairs = pairs.map(|(value, target)| (source(func, value), target));
    pairs
        .filter(|((from, _), _)| *from == fact)
        .for_each(|((_, map), target)| emit(Fact::Value(target), map));
}

impl Interprocedural for LinearConstants<'_> {
    type Node = Site;
    type Fact = Fact;
    type Edge = Map;

    fn step(&self, site: Site, fact: Fact, emit: &mut impl FnMut(Site, Fact, Map)) {
        let func = self.graph.body(site.function).func;
        if let Some(inst) =
            site.inst.filter(|&inst| fact == Fact::Zero && func.opcode(inst).is_terminator())
        {
            for &edge in func.succs(func.block_of(inst)) {
                let pairs = func
                    .edge_args(edge)
                    .iter()
                    .copied()
                    .zip(func.params(func.target(edge)).iter().copied());
                moves(func, pairs, fact, |param, map| {
                    emit(Site { inst: func.first(func.target(edge)), ..site }, param, map)
                });
            }
        }
        let mut after =
            |fact, map| self.graph.pass_on(site, fact, |next, fact| emit(next, fact, map));
        let Some(inst) = site.inst else { return after(fact, Map::identity()) };
        let assignment = self.assignment(func, inst);
        if let Some((target, (_, map))) = assignment.filter(|(_, (from, _))| *from == fact) {
            after(target, map);
        }
        let is_call = func.opcode(inst) == Opcode::Call;
        match fact {
            _ if assignment.is_some_and(|(target, _)| target == fact) => {}
            Fact::Held(Object::Global(_)) if self.callee(func, inst).is_some() => {}
            Fact::Held(Object::Global(_)) if is_call && self.may_call_back() => {
                after(fact, Map::Unknown)
            }
            _ => after(fact, Map::identity()),
        }
        if is_call && fact == Fact::Zero && self.callee(func, inst).is_none() {
            func.results(inst).skip(1).for_each(|result| after(Fact::Value(result), Map::Unknown));
        }
    }

    fn call(&self, site: Site, fact: Fact, emit: &mut impl FnMut(Site, Fact, Map)) {
        let func = self.graph.body(site.function).func;
        let Some(callee) = site.inst.and_then(|inst| self.callee(func, inst)) else { return };
        let start = Site { function: callee, inst: None };
        moves(func, self.graph.arguments(site, callee), fact, |param, map| emit(start, param, map));
        if matches!(fact, Fact::Zero | Fact::Held(Object::Global(_))) {
            emit(start, fact, Map::identity());
        }
    }

    fn is_exit(&self, site: Site) -> bool {
        self.graph.is_exit(site)
    }

    fn back(&self, site: Site, exit: Site, fact: Fact, emit: &mut impl FnMut(Site, Fact, Map)) {
        let mut after =
            |fact, map| self.graph.pass_on(site, fact, |next, fact| emit(next, fact, map));
        moves(
            self.graph.body(exit.function).func,
            self.graph.results(site, exit),
            fact,
            &mut after,
        );
        if let Fact::Held(Object::Global(_)) = fact {
            after(fact, Map::identity());
        }
    }
}
