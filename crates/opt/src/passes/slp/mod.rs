//! The straight-line vectoriser, after Larsen and Amarasinghe (2000).
//!
//! Stores that fill a vector's bytes are the seeds. From their values a [`graph`] of packs grows
//! upward for as long as the lanes do the same thing. The seeds of a block are judged together,
//! since they often share most of their work.
//!
//! In a block without such stores, neighbouring conversions of floats to integers are the seeds. Each
//! then takes its operand from a lane.

mod graph;

use rustc_hash::FxHashSet;
use sinopia_analysis::{Aliasing, Location, LoopView, Overlap, Uses};
use sinopia_ir::{Access, Block, Builder, Function, Opcode, Type, Value};

use self::graph::{Graph, Lanes, Recipe};
use crate::edit::{Store, can_wait, displaced, for_each_run, latest};
use crate::{Context, Outcome};

/// The most seeds that are taken from one block.
const MAX_SEEDS: usize = 32;
/// The instructions that must be saved.
const MIN_GAIN: i32 = 2;

struct Plan {
    /// Each seed, with its pack, in the order in which they will be stored.
    seeds: Vec<(Vec<Store>, usize)>,
    /// The same for conversions, in the order of the block.
    conversions: Vec<(Lanes, usize)>,
    packs: Vec<graph::Pack>,
    /// The scalars that die with the seeds.
    dead: Vec<Value>,
    gain: i32,
    /// The end of a block before the loop, where vectors of invariants are made.
    outside: Option<Value>,
}

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    if context.machine.vector_bytes == 0 {
        return Outcome::Unchanged;
    }
    let uses = Uses::new(func);
    let blocks = context.analyses.order(func).reverse_postorder().iter();
    let plans: Vec<_> = blocks
        .filter_map(|&block| {
            let place = Site { func, context, block, uses: &uses };
            place.plan_for_stores().or_else(|| place.plan_for_conversions())
        })
        .collect();
    plans.iter().for_each(|plan| plan.carry_out(func));
    Outcome::Instructions.when(context.count(
        "seeds packed",
        plans.iter().map(|plan| plan.seeds.len() + plan.conversions.len()).sum(),
    ))
}

/// A block that may have seeds.
#[derive(Clone, Copy)]
struct Site<'a> {
    func: &'a Function,
    context: &'a Context<'a>,
    block: Block,
    uses: &'a Uses<'a>,
}

impl Site<'_> {
    fn plan_for_stores(self) -> Option<Plan> {
        let Self { func, context, block, .. } = self;
        let is_computed = |seed: &&[Store]| {
            seed.iter().all(|store| func.defining_block(func.arg(store.inst, 1)) == Some(block))
        };
        let mut seeds = Vec::new();
        for_each_run(
            func,
            block,
            |ty| matches!(ty, Type::I32 | Type::I64 | Type::F32 | Type::F64),
            |run| {
                let vectors = run.chunks_exact(16 / run[0].ty.bytes() as usize);
                seeds.extend(vectors.filter(is_computed).map(<[_]>::to_vec));
            },
        );
        seeds.truncate(MAX_SEEDS);
        let aliasing =
            (!seeds.is_empty()).then(|| context.analyses.aliasing(func, context.module))?;
        seeds.retain(|seed| can_wait(func, &aliasing, seed));
        seeds.sort_by_key(|seed| latest(seed).rank);
        let plan = |seeds: &[Vec<Store>], takes_shared| self.plan(seeds, &[], takes_shared);
        let is_promising = |seed: &&Vec<Store>| plan(std::slice::from_ref(seed), false).gain > 0;
        let promising: Vec<_> = seeds.iter().filter(is_promising).cloned().collect();
        [plan(&seeds, true), plan(&seeds, false), plan(&promising, false)]
            .into_iter()
            .filter(|plan| plan.gain >= MIN_GAIN && plan.keeps_order(func, &aliasing))
            .max_by_key(|plan| plan.gain)
    }

    fn plan_for_conversions(self) -> Option<Plan> {
        let func = self.func;
        let source = |inst| func.ty(func.arg(inst, 0));
        let converts = |&inst: &Value| {
            func.opcode(inst) == Opcode::Fptosi && matches!(source(inst), Type::F32 | Type::F64)
        };
        let all: Vec<_> = func.insts(self.block).filter(converts).take(MAX_SEEDS).collect();
        let runs = all.chunk_by(|&a, &b| source(a) == source(b));
        let seeds = runs.flat_map(|run| run.chunks_exact(16 / source(run[0]).bytes() as usize));
        let seeds: Vec<_> = seeds.map(Lanes::from_slice).collect();
        let plan = (!seeds.is_empty()).then(|| self.plan(&[], &seeds, false))?;
        (plan.gain >= MIN_GAIN && plan.is_ready_in_time(func, self.block)).then_some(plan)
    }

    fn plan(self, seeds: &[Vec<Store>], conversions: &[Lanes], takes_shared: bool) -> Plan {
        let Self { func, context, block, uses } = self;
        let (aliasing, loops) =
            (context.analyses.aliasing(func, context.module), context.analyses.loops(func));
        let view = loops.innermost(block).map(|id| LoopView { loops, id });
        let outside = view
            .and_then(|view| context.analyses.dominators(func).parent(view.header()))
            .map(|before| func.terminator(before));
        let mut graph =
            Graph { func, aliasing, uses, block, view, takes_shared, packs: Vec::new() };
        let stored = |seed: &[Store]| seed.iter().map(|store| func.arg(store.inst, 1)).collect();
        let seeds: Vec<_> =
            seeds.iter().map(|seed| (seed.clone(), graph.pack(stored(seed), 0))).collect();
        let converted = |seed: &Lanes| seed.iter().map(|&inst| func.arg(inst, 0)).collect();
        let conversions: Vec<_> =
            conversions.iter().map(|seed| (seed.clone(), graph.pack(converted(seed), 0))).collect();
        let roots = seeds.iter().map(|seed| seed.1).chain(conversions.iter().map(|seed| seed.1));
        let (gain, dead) = graph.gain(roots);
        // No store is saved, and all lanes but one must be moved.
        let extraction: usize = conversions.iter().map(|(seed, _)| 2 * (seed.len() - 1)).sum();
        Plan {
            seeds,
            conversions,
            packs: graph.packs,
            dead,
            gain: gain - extraction as i32,
            outside,
        }
    }
}

impl Plan {
    /// Loads move up and stores move down. Each was checked against where the others were, so only
    /// a load and a store that cross as both move are left to look at.
    fn keeps_order(&self, func: &Function, aliasing: &Aliasing<'_>) -> bool {
        let loads = self.packs.iter().filter_map(|pack| match pack.recipe {
            Recipe::Load { first } => Some((first, &pack.lanes)),
            _ => None,
        });
        loads.into_iter().all(|(first, lanes)| {
            self.seeds.iter().all(|(seed, _)| {
                seed.iter().all(|store| {
                    let last = latest(seed).inst;
                    let mut passed =
                        std::iter::successors(Some(store.inst), |&inst| func.next(inst))
                            .take_while(|&inst| inst != last);
                    let is_apart = |&load: &Value| {
                        aliasing.overlap(
                            func,
                            &Location::accessed_by(func, load),
                            &Location::accessed_by(func, store.inst),
                        ) == Overlap::Never
                    };
                    !passed.any(|inst| inst == first) || lanes.iter().all(is_apart)
                })
            })
        })
    }

    /// Whether all that the vectors are made from is there before the first conversion.
    fn is_ready_in_time(&self, func: &Function, block: Block) -> bool {
        let first = self.conversions[0].0[0];
        let later: FxHashSet<_> = func.insts(block).skip_while(|&inst| inst != first).collect();
        self.packs.iter().all(|pack| match pack.recipe {
            Recipe::Load { first } => !later.contains(&first),
            Recipe::Gather { .. } => pack.lanes.iter().all(|lane| !later.contains(lane)),
            _ => true,
        })
    }

    fn carry_out(&self, func: &mut Function) {
        let mut built = vec![None; self.packs.len()];
        for (seed, pack) in &self.conversions {
            let vector = self.build(func, *pack, seed[0], &mut built);
            for (index, &conversion) in (0..).zip(seed) {
                func.args_mut(conversion)[0] =
                    Builder::before(func, conversion).lane(vector, index);
            }
        }
        for (seed, pack) in &self.seeds {
            let last = latest(seed).inst;
            let vector = self.build(func, *pack, last, &mut built);
            let (address, access) = (
                func.arg(seed[0].inst, 0),
                joint_access(func, seed.iter().map(|store| store.inst)),
            );
            Builder::before(func, last).store(address, vector, access);
        }
        self.seeds.iter().flat_map(|(seed, _)| seed).for_each(|store| func.remove(store.inst));
        self.dead.iter().for_each(|&scalar| func.remove(scalar));
    }

    /// The vector of `pack`, made just before `user` unless it has been or belongs elsewhere.
    fn build(
        &self,
        func: &mut Function,
        pack: usize,
        user: Value,
        built: &mut [Option<Value>],
    ) -> Value {
        if let Some(vector) = built[pack] {
            return vector;
        }
        let graph::Pack { lanes, recipe } = &self.packs[pack];
        let ty = func.ty(lanes[0]).vector().expect("the seeds have such types");
        let operands: Lanes = recipe
            .operands()
            .iter()
            .map(|&operand| self.build(func, operand, user, built))
            .collect();
        let place = match *recipe {
            Recipe::Load { first } => first,
            Recipe::Gather { is_invariant: true } => self.outside.unwrap_or(user),
            _ => user,
        };
        let builder = &mut Builder::before(func, place);
        let vector = match *recipe {
            Recipe::Constant(bits) => builder.func.constant(ty, bits),
            Recipe::Gather { .. } if self.conversions.is_empty() => builder.vector(ty, lanes),
            // Only a stored value is sure not to be poison, which would spoil the other lanes.
            Recipe::Gather { .. } => {
                let first = builder.unary(Opcode::Freeze, lanes[0]);
                let freeze = |&lane| {
                    if lane == lanes[0] { first } else { builder.unary(Opcode::Freeze, lane) }
                };
                let frozen: Lanes = lanes.iter().map(freeze).collect();
                builder.vector(ty, &frozen)
            }
            Recipe::Load { .. } => {
                let (anchor, distance) = sinopia_analysis::split_constant_offset(
                    builder.func,
                    builder.func.arg(lanes[0], 0),
                );
                let address = displaced(builder, anchor, distance);
                builder.load(ty, address, joint_access(builder.func, lanes.iter().copied()))
            }
            Recipe::Permute([source]) => {
                let place_of = |lane| {
                    self.packs[source]
                        .lanes
                        .iter()
                        .position(|each| each == lane)
                        .expect("it is there") as u32
                };
                let picked: Lanes =
                    lanes.iter().map(|lane| builder.lane(operands[0], place_of(lane))).collect();
                builder.vector(ty, &picked)
            }
            Recipe::Root(_) => builder.unary(Opcode::Sqrt, operands[0]),
            Recipe::Binary { opcode, negated: 0, .. } => {
                builder.binary(opcode, operands[0], operands[1])
            }
            Recipe::Binary { opcode, negated, .. } => {
                let bits = builder.reinterpret(operands[1], Type::VECTORS[2]);
                let signs = builder.func.constant(Type::VECTORS[2], negated);
                let flipped = builder.binary(Opcode::Xor, bits, signs);
                let flipped = builder.reinterpret(flipped, ty);
                builder.binary(opcode, operands[0], flipped)
            }
        };
        *built[pack].insert(vector)
    }
}

/// The access of a vector that stands for `accesses`, lowest first.
fn joint_access(func: &Function, accesses: impl Iterator<Item = Value>) -> Access {
    let each = accesses.map(|inst| func.access(inst));
    each.reduce(|lowest, other| Access { align: lowest.align, ..lowest.merge(other) })
        .unwrap_or_default()
}
