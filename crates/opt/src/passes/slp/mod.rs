//! The straight-line vectoriser, after Larsen and Amarasinghe (2000).
//!
//! Stores that fill a vector's bytes are the seeds. From their values a [`graph`] of packs grows
//! upward for as long as the lanes do the same thing. The seeds of a block are judged together,
//! since they often share most of their work.

mod graph;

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
    let plans: Vec<_> =
        blocks.filter_map(|&block| best_plan(func, context, block, &uses)).collect();
    plans.iter().for_each(|plan| plan.carry_out(func));
    Outcome::Instructions
        .when(context.count("vectors stored", plans.iter().map(|plan| plan.seeds.len()).sum()))
}

fn best_plan(
    func: &Function,
    context: &Context<'_>,
    block: Block,
    uses: &Uses<'_>,
) -> Option<Plan> {
    let mut seeds = Vec::new();
    for_each_run(
        func,
        block,
        |ty| matches!(ty, Type::I32 | Type::I64 | Type::F32 | Type::F64),
        |run| {
            let is_computed = |seed: &&[Store]| {
                seed.iter().all(|store| func.defining_block(func.arg(store.inst, 1)) == Some(block))
            };
            seeds.extend(
                run.chunks_exact(16 / run[0].ty.bytes() as usize)
                    .filter(is_computed)
                    .map(<[_]>::to_vec),
            );
        },
    );
    seeds.truncate(MAX_SEEDS);
    let aliasing = (!seeds.is_empty()).then(|| context.analyses.aliasing(func, context.module))?;
    seeds.retain(|seed| can_wait(func, &aliasing, seed));
    seeds.sort_by_key(|seed| latest(seed).rank);
    let loops = context.analyses.loops(func);
    let view = loops.innermost(block).map(|id| LoopView { loops, id });
    let outside = view
        .and_then(|view| context.analyses.dominators(func).parent(view.header()))
        .map(|before| func.terminator(before));
    let plan = |seeds: &[Vec<Store>], takes_shared| {
        let mut graph =
            Graph { func, aliasing, uses, block, view, takes_shared, packs: Vec::new() };
        let stored = |seed: &[Store]| seed.iter().map(|store| func.arg(store.inst, 1)).collect();
        let seeds: Vec<_> =
            seeds.iter().map(|seed| (seed.clone(), graph.pack(stored(seed), 0))).collect();
        let (gain, dead) = graph.gain(seeds.iter().map(|&(_, pack)| pack));
        Plan { seeds, packs: graph.packs, dead, gain, outside }
    };
    let promising: Vec<_> = seeds
        .iter()
        .filter(|&seed| plan(std::slice::from_ref(seed), false).gain > 0)
        .cloned()
        .collect();
    let plans = [plan(&seeds, true), plan(&seeds, false), plan(&promising, false)];
    plans
        .into_iter()
        .filter(|plan| plan.gain >= MIN_GAIN && plan.keeps_order(func, &aliasing))
        .max_by_key(|plan| plan.gain)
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

    fn carry_out(&self, func: &mut Function) {
        let mut built = vec![None; self.packs.len()];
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
            Recipe::Gather { .. } => builder.vector(ty, lanes),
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
