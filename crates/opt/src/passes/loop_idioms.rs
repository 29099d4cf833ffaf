//! Replaces a loop's fill or copy of an array by a block operation before the loop.
//!
//! What is left of the loop is often nothing, and `dce` then removes it.

use sinopia_analysis::{
    Aliasing, Evolution, Location, LoopView, Overlap, Uses, split_constant_offset,
};
use sinopia_flow::Dominators;
use sinopia_ir::{Access, Attrs, Block, Builder, Function, Opcode, Type, Value};

use crate::edit::{Trips, advance, expand, has_few_trips, preheader};
use crate::{Context, Outcome, size};

const MAX_SIZE: usize = 24;

/// What a store puts in its array.
enum Source {
    Byte(Value),
    Array(Opcode, Evolution),
}

struct Idiom {
    store: Value,
    address: Evolution,
    stride: i64,
    source: Source,
}

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    // These functions would call themselves.
    let name = &*context.module.symbols[func.symbol].name;
    let is_library =
        context.attrs.contains(Attrs::NOBUILTIN) || ["memcpy", "memmove", "memset"].contains(&name);
    if is_library || !context.analyses.has_cycle(func) {
        return Outcome::Unchanged;
    }
    let uses = Uses::new(func);
    let plans: Vec<_> = LoopView::inner_first(context.analyses.loops(func))
        .filter_map(|view| Some((view, plan(func, context, view, &uses)?)))
        .collect();
    let mut outcome = Outcome::Instructions.when(context.count("loops replaced", plans.len()));
    for (view, (trips, idioms)) in plans {
        let before = preheader(func, view, &mut outcome);
        let builder = &mut Builder::before(func, func.terminator(before));
        let trips = trips.build(builder);
        idioms.into_iter().for_each(|idiom| replace(builder, idiom, trips));
    }
    outcome
}

fn plan(
    func: &Function,
    context: &Context<'_>,
    view: LoopView<'_>,
    uses: &Uses<'_>,
) -> Option<(Trips, Vec<Idiom>)> {
    (view.body().len() == 1 && !has_few_trips(func, view))
        .then(|| size::within(func, view.body(), MAX_SIZE))??;
    let accesses = view.effects(func);
    let is_plain =
        |inst| matches!(func.opcode(inst), Opcode::Load | Opcode::Store) && !func.is_volatile(inst);
    let stores = accesses.clone().filter(|&inst| func.opcode(inst) == Opcode::Store);
    (accesses.clone().all(is_plain) && stores.clone().next().is_some()).then_some(())?;
    let tree = context.analyses.dominators(func);
    let trips = Trips::of(func, view, tree)?;
    let finder = Finder {
        func,
        view,
        tree,
        aliasing: context.analyses.aliasing(func, context.module),
        accesses: accesses.collect(),
        uses,
    };
    let idioms: Vec<_> = stores.filter_map(|store| finder.idiom(store)).collect();
    (!idioms.is_empty()).then_some((trips, idioms))
}

struct Finder<'a> {
    func: &'a Function,
    view: LoopView<'a>,
    tree: &'a Dominators<Block>,
    aliasing: Aliasing<'a>,
    accesses: Vec<Value>,
    uses: &'a Uses<'a>,
}

impl Finder<'_> {
    fn idiom(&self, store: Value) -> Option<Idiom> {
        let Self { func, view, .. } = *self;
        let (value, address) = (func.arg(store, 1), Evolution::of(func, view, func.arg(store, 0))?);
        let ty = func.ty(value);
        let stride = address
            .stride(func)
            .filter(|stride| 8 * u128::from(stride.unsigned_abs()) == ty.bits().into())?;
        let is_alone = |access, but| {
            self.accesses
                .iter()
                .all(|&other| other == access || other == but || self.are_apart(access, other))
        };
        let is_repeated = |bits: u128| bits == ((bits & 0xff) * (u128::MAX / 0xff)) & ty.mask();
        let source = if view.is_invariant(func, value) {
            (ty == Type::I8 || func.as_constant(value).is_some_and(is_repeated))
                .then_some(Source::Byte(value))?
        } else {
            let from = (func.opcode(value) == Opcode::Load)
                .then(|| Evolution::of(func, view, func.arg(value, 0)))??;
            (from.stride(func) == Some(stride) && is_alone(value, store)).then_some(())?;
            Source::Array(self.copy_opcode(store, value, stride)?, from)
        };
        is_alone(store, value).then_some(Idiom { store, address, stride, source })
    }

    /// Within one array, each element must be read before it is overwritten, and by nothing else.
    fn copy_opcode(&self, store: Value, load: Value, stride: i64) -> Option<Opcode> {
        if self.are_apart(store, load) {
            return Some(Opcode::Memcpy);
        }
        let func = self.func;
        let [(a, to), (b, from)] =
            [store, load].map(|access| split_constant_offset(func, func.arg(access, 0)));
        (a == b && from.checked_sub(to)?.signum() == stride.signum() && self.uses.of(load) == 1)
            .then_some(Opcode::Memmove)
    }

    /// Whether two accesses never matter to each other, on whatever trips.
    fn are_apart(&self, a: Value, b: Value) -> bool {
        let func = self.func;
        let on_any_trip = |access| {
            Location::accessed_by(func, access).across(func, self.tree, self.view.header())
        };
        [a, b].iter().all(|&access| func.opcode(access) == Opcode::Load)
            || self.aliasing.overlap(func, &on_any_trip(a).untagged(), &on_any_trip(b))
                == Overlap::Never
    }
}

fn replace(
    builder: &mut Builder<'_>,
    Idiom { store, address, stride, source }: Idiom,
    trips: Value,
) {
    builder.position = builder.func.position(store);
    let lowest = |builder: &mut Builder<'_>, evolution| {
        let [first, _] = expand(builder, evolution);
        if stride > 0 {
            return first;
        }
        let passes = builder.binary_imm(Opcode::Sub, trips, 1);
        advance(builder, first, passes, stride)
    };
    let mut align = builder.func.access(store).align;
    let (opcode, from) = match &source {
        &Source::Byte(value) => (Opcode::Memset, crate::edit::convert(builder, value, Type::I8)),
        Source::Array(opcode, from) => {
            align = align.min(builder.func.access(builder.func.arg(store, 1)).align);
            (*opcode, lowest(builder, from))
        }
    };
    let (to, length) =
        (lowest(builder, &address), builder.binary_imm(Opcode::Mul, trips, stride.abs()));
    builder.memory(opcode, Type::VOID, &[to, from, length], Access::aligned(align));
    builder.func.remove(store);
}
