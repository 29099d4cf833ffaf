//! Packs of scalars, how each can be made as a vector, and what that saves.

use rustc_hash::FxHashMap;
use sinopia_analysis::{Aliasing, Location, LoopView, Uses, split_constant_offset};
use sinopia_ir::{Block, Effects, Function, Opcode, Value};
use smallvec::SmallVec;

use crate::edit::REACH;

const MAX_DEPTH: usize = 12;
const MAX_PACKS: usize = 192;

pub(super) type Lanes = SmallVec<[Value; 4]>;

pub(super) struct Pack {
    pub lanes: Lanes,
    pub recipe: Recipe,
}

/// How a vector is made. Operands are the numbers of other packs.
#[derive(Clone, Copy)]
pub(super) enum Recipe {
    Constant(u128),
    /// One load, where the earliest of the lanes is.
    Load {
        first: Value,
    },
    /// The lanes of another pack, in another order.
    Permute([usize; 1]),
    /// A square root.
    Root([usize; 1]),
    /// Lanes that subtract join a sum of floats by having their sign bits in `negated`.
    Binary {
        opcode: Opcode,
        operands: [usize; 2],
        negated: u128,
    },
    /// From the scalars, which stay.
    Gather {
        is_invariant: bool,
    },
}

impl Recipe {
    pub(super) fn operands(&self) -> &[usize] {
        match self {
            Self::Permute(operand) | Self::Root(operand) => operand,
            Self::Binary { operands, .. } => operands,
            _ => &[],
        }
    }
}

pub(super) struct Graph<'a> {
    pub func: &'a Function,
    pub aliasing: Aliasing<'a>,
    pub uses: &'a Uses<'a>,
    pub block: Block,
    pub view: Option<LoopView<'a>>,
    /// Whether to pack the operations that have several users, in the hope that all those are packed.
    pub takes_shared: bool,
    pub packs: Vec<Pack>,
}

impl Graph<'_> {
    /// The number of the pack of `lanes`.
    pub(super) fn pack(&mut self, lanes: Lanes, depth: usize) -> usize {
        if let Some(known) = self.packs.iter().position(|pack| pack.lanes == lanes) {
            return known;
        }
        let recipe = self.recipe(&lanes, depth).unwrap_or_else(|| {
            let is_invariant =
                |view: LoopView<'_>| lanes.iter().all(|&lane| view.is_invariant(self.func, lane));
            Recipe::Gather { is_invariant: self.view.is_some_and(is_invariant) }
        });
        self.packs.push(Pack { lanes, recipe });
        self.packs.len() - 1
    }

    fn recipe(&mut self, lanes: &Lanes, depth: usize) -> Option<Recipe> {
        let func = self.func;
        let width = func.ty(lanes[0]).bits();
        if let Some(bits) =
            lanes.iter().try_rfold(0, |high, &lane| Some(high << width | func.as_constant(lane)?))
        {
            return Some(Recipe::Constant(bits));
        }
        let holds_all = |pack: &Pack| {
            !matches!(pack.recipe, Recipe::Gather { .. })
                && lanes.iter().all(|lane| pack.lanes.contains(lane))
        };
        if let Some(source) = self.packs.iter().position(holds_all) {
            return Some(Recipe::Permute([source]));
        }
        let are_distinct = (1..lanes.len()).all(|index| !lanes[..index].contains(&lanes[index]));
        let are_local =
            lanes.iter().all(|&lane| func.is_placed(lane) && func.block_of(lane) == self.block);
        (are_distinct && are_local && depth < MAX_DEPTH && self.packs.len() < MAX_PACKS)
            .then_some(())?;
        if func.opcode(lanes[0]) == Opcode::Load {
            return self.load(lanes, depth);
        }
        (self.takes_shared || lanes.iter().all(|&lane| self.uses.of(lane) == 1))
            .then(|| self.operation(lanes, depth))?
    }

    fn load(&mut self, lanes: &Lanes, depth: usize) -> Option<Recipe> {
        let func = self.func;
        lanes
            .iter()
            .all(|&lane| func.opcode(lane) == Opcode::Load && !func.is_volatile(lane))
            .then_some(())?;
        let place = |load| split_constant_offset(func, func.arg(load, 0));
        let mut sorted = lanes.clone();
        sorted.sort_by_key(|&load| place(load));
        let follows = |pair: &[Value]| {
            place(pair[1])
                == (
                    place(pair[0]).0,
                    place(pair[0]).1.wrapping_add(func.ty(pair[0]).bytes().into()),
                )
        };
        sorted.windows(2).all(follows).then_some(())?;
        if sorted != *lanes {
            let source = self.pack(sorted, depth);
            return matches!(self.packs[source].recipe, Recipe::Load { .. })
                .then_some(Recipe::Permute([source]));
        }
        let above = |load| std::iter::successors(Some(load), |&inst| func.prev(inst)).take(REACH);
        let first = above(lanes[0]).filter(|inst| lanes.contains(inst)).last()?;
        let can_rise = |&load: &Value| {
            let location = Location::accessed_by(func, load);
            let is_harmless = |inst| {
                !func.effects(inst).contains(Effects::MAY_NOT_CONTINUE)
                    && !self.aliasing.may_write(func, inst, &location)
            };
            above(load).take_while(|&inst| is_harmless(inst)).any(|inst| inst == first)
        };
        lanes.iter().all(can_rise).then_some(Recipe::Load { first })
    }

    fn operation(&mut self, lanes: &Lanes, depth: usize) -> Option<Recipe> {
        let func = self.func;
        let (mut opcode, ty, mut negated) = (func.opcode(lanes[0]), func.ty(lanes[0]), 0);
        if lanes.iter().any(|&lane| func.opcode(lane) != opcode) {
            lanes
                .iter()
                .all(|&lane| matches!(func.opcode(lane), Opcode::Fadd | Opcode::Fsub))
                .then_some(())?;
            let sign = |lane| if func.opcode(lane) == Opcode::Fsub { ty.sign_bit() } else { 0 };
            (opcode, negated) =
                (Opcode::Fadd, lanes.iter().rfold(0, |high, &lane| high << ty.bits() | sign(lane)));
        }
        (opcode.works_on(ty.vector()?) && opcode != Opcode::Sitofp).then_some(())?;
        if opcode == Opcode::Sqrt {
            return Some(Recipe::Root([
                self.pack(lanes.iter().map(|&lane| func.arg(lane, 0)).collect(), depth + 1)
            ]));
        }
        if matches!(opcode, Opcode::Shl | Opcode::Lshr | Opcode::Ashr) {
            let count = func.arg(lanes[0], 1);
            let is_uniform = lanes.iter().all(|&lane| func.arg(lane, 1) == count);
            func.as_constant(count).filter(|&count| is_uniform && count < ty.bits().into())?;
        }
        let (mut left, mut right) = (Lanes::new(), Lanes::new());
        for &lane in lanes {
            let (a, b) = (func.arg(lane, 0), func.arg(lane, 1));
            let fit = |a, b| {
                left.last()
                    .zip(right.last())
                    .map(|(&x, &y)| self.likeness(x, a, 1) + self.likeness(y, b, 1))
            };
            let is_exchanged =
                func.opcode(lane).swapped() == Some(func.opcode(lane)) && fit(b, a) > fit(a, b);
            left.push(if is_exchanged { b } else { a });
            right.push(if is_exchanged { a } else { b });
        }
        Some(Recipe::Binary {
            opcode,
            operands: [self.pack(left, depth + 1), self.pack(right, depth + 1)],
            negated,
        })
    }

    /// How well two values would do as neighbouring lanes.
    fn likeness(&self, a: Value, b: Value, depth: u32) -> u32 {
        let func = self.func;
        let anchor = |load| split_constant_offset(func, func.arg(load, 0)).0;
        match func.opcode(a) {
            _ if a == b => 4,
            opcode if opcode != func.opcode(b) => 0,
            Opcode::Load if anchor(a) == anchor(b) => 4,
            opcode if opcode.is_pure() && depth > 0 => {
                let best =
                    |&x: &Value| func.args(b).iter().map(|&y| self.likeness(x, y, depth - 1)).max();
                1 + func.args(a).iter().filter_map(best).sum::<u32>() / 2
            }
            _ => 1,
        }
    }

    fn cost(&self, Pack { lanes, recipe }: &Pack) -> i32 {
        let crossing = i32::from(self.func.ty(lanes[0]).is_int());
        match *recipe {
            Recipe::Constant(_) | Recipe::Gather { is_invariant: true } => 0,
            Recipe::Gather { .. } if lanes.iter().all(|&lane| lane == lanes[0]) => 1 + crossing,
            Recipe::Gather { .. } => (1 + crossing) * lanes.len() as i32 - 1,
            Recipe::Binary { negated: 1.., .. } => 2,
            _ => 1,
        }
    }

    /// The instructions that are saved by storing the packs `stored` as vectors, and the scalars that die.
    pub(super) fn gain(&self, stored: impl Iterator<Item = usize>) -> (i32, Vec<Value>) {
        let (mut gain, mut pending) =
            (-self.packs.iter().map(|pack| self.cost(pack)).sum::<i32>(), Vec::new());
        for pack in stored {
            gain += self.packs[pack].lanes.len() as i32 - 1;
            pending.extend(&self.packs[pack].lanes);
        }
        let (gathered, packed): (Vec<_>, Vec<_>) =
            self.packs.iter().partition(|pack| matches!(pack.recipe, Recipe::Gather { .. }));
        let mut uses: FxHashMap<_, _> = packed
            .iter()
            .flat_map(|pack| &pack.lanes)
            .filter(|&&lane| self.func.is_placed(lane))
            .map(|&lane| (lane, self.uses.of(lane)))
            .collect();
        gathered.iter().flat_map(|pack| &pack.lanes).for_each(|lane| _ = uses.remove(lane));
        let mut dead = Vec::new();
        while let Some(scalar) = pending.pop() {
            if let Some(left) = uses.get_mut(&scalar) {
                *left -= 1;
                if *left == 0 {
                    dead.push(scalar);
                    pending.extend(self.func.args(scalar));
                }
            }
        }
        (gain + dead.len() as i32, dead)
    }
}
