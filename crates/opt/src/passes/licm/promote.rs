//! Keeps a place in memory in a register while a loop runs.
//!
//! Nothing else in the loop may touch the place, and a store to it must run before every exit, so
//! that no path gains one. The loop is given a slot for the place, which `sroa` then dissolves.

use rustc_hash::FxHashSet;
use sinopia_analysis::{Analyses, Location, LoopView};
use sinopia_flow::Dominators;
use sinopia_ir::{
    Access, Align, Block, Builder, Edge, Function, Module, Opcode, SlotData, Type, Value,
};

use super::Hoists;
use crate::Outcome;
use crate::edit::{REACH, preheader};

/// The most blocks, accesses and exits of a loop that is tried.
const MAX_BLOCKS: usize = 64;
const MAX_ACCESSES: usize = 64;
const MAX_EXITS: usize = 4;

pub(super) struct Promotion<'a> {
    view: LoopView<'a>,
    /// The store that runs before every exit.
    store: Value,
    /// All the loads and stores of its place.
    accesses: Vec<Value>,
    exits: Vec<Edge>,
}

fn accessed_type(func: &Function, inst: Value) -> Option<Type> {
    match func.opcode(inst) {
        _ if func.is_volatile(inst) => None,
        Opcode::Load => Some(func.ty(inst)),
        Opcode::Store => Some(func.ty(func.arg(inst, 1))),
        _ => None,
    }
}

/// Whether `a` has run whenever `b` does. If `b` precedes each exit, `a` is then never the later.
fn is_before(func: &Function, tree: &Dominators<Block>, a: Value, b: Value) -> bool {
    let mut above = std::iter::successors(func.prev(b), |&inst| func.prev(inst)).take(REACH);
    tree.strictly_dominates(func.block_of(a), func.block_of(b)) || above.any(|inst| inst == a)
}

/// The places that can be promoted, each in the outermost loop that allows it.
pub(super) fn plan<'a>(
    func: &Function,
    module: &Module,
    analyses: &'a Analyses,
    hoists: &Hoists,
) -> Vec<Promotion<'a>> {
    let (loops, tree) = (analyses.loops(func), analyses.dominators(func));
    let (mut promotions, mut taken) = (Vec::new(), FxHashSet::default());
    for view in LoopView::inner_first(loops).rev().filter(|view| view.body().len() <= MAX_BLOCKS) {
        let exits: Vec<_> = view.exits(func).take(MAX_EXITS + 1).collect();
        // On an edge into another loop, a hoisted load could come before the store.
        let is_plain_exit = |&exit: &Edge| {
            loops
                .headed_by(func.target(exit))
                .is_none_or(|id| loops.contains(id, func.source(exit)))
        };
        if !(1..=MAX_EXITS).contains(&exits.len()) || !exits.iter().all(is_plain_exit) {
            continue;
        }
        let precedes_exits =
            |&&block: &&_| exits.iter().all(|&exit| tree.dominates(block, func.source(exit)));
        let is_fixed_store = |&inst: &Value| {
            func.opcode(inst) == Opcode::Store
                && !func.is_volatile(inst)
                && hoists.is_invariant(func, loops, view.id, func.arg(inst, 0))
        };
        let stores = view
            .body()
            .iter()
            .filter(precedes_exits)
            .flat_map(|&block| func.insts(block))
            .filter(is_fixed_store);
        let effects = view.effects(func);
        for store in stores.take(MAX_ACCESSES) {
            let (location, aliasing) =
                (Location::accessed_by(func, store), analyses.aliasing(func, module));
            if taken.contains(&store) || effects.clone().nth(MAX_ACCESSES).is_some() {
                continue;
            }
            let touches = |&other: &Value| {
                aliasing.may_read(func, other, &location)
                    || aliasing.may_write(func, other, &location)
                    || !is_before(func, tree, other, store)
                        && aliasing.may_write(func, other, &location.untagged())
            };
            let is_alike = |&other: &Value| {
                accessed_type(func, other) == accessed_type(func, store)
                    && Location::accessed_by(func, other).anchor == location.anchor
                    && func.access(other).tag == location.tag
                    && hoists.before[other].is_none()
            };
            let alike = effects.clone().filter(touches).map(|other| Some(other).filter(is_alike));
            let Some(accesses) =
                alike.collect::<Option<Vec<_>>>().filter(|all| all.contains(&store))
            else {
                continue;
            };
            let reads = accesses.iter().any(|&access| func.opcode(access) == Opcode::Load);
            let is_read_anyway =
                accesses.iter().any(|&access| func.block_of(access) == view.header())
                    && !aliasing.is_private(func, &location);
            if !reads
                || is_read_anyway
                || location.is_always_readable(func, module, func.access(store).align)
            {
                taken.extend(accesses.iter().copied());
                promotions.push(Promotion { view, store, accesses, exits: exits.clone() });
            }
        }
    }
    promotions
}

impl Promotion<'_> {
    pub(super) fn move_to_slot(&self, func: &mut Function, outcome: &mut Outcome) {
        let (address, ty) = (func.arg(self.store, 0), func.ty(func.arg(self.store, 1)));
        let (access, position) = (func.access(self.store), func.position(self.store));
        let slot =
            func.slots.push(SlotData { size: ty.bytes().into(), align: Align::ONE, name: None });
        let (slot, in_slot) = (func.slot_address(slot), Access::default());
        if self.accesses.iter().any(|&access| func.opcode(access) == Opcode::Load) {
            let align = self
                .accesses
                .iter()
                .map(|&each| func.access(each).align)
                .fold(access.align, Align::min);
            let before = preheader(func, self.view, outcome);
            let builder =
                &mut Builder { position, ..Builder::before(func, func.terminator(before)) };
            let first = builder.load(ty, address, Access { align, ..access });
            builder.store(slot, first, in_slot);
        }
        for &inst in &self.accesses {
            func.args_mut(inst)[0] = slot;
            func.set_access(inst, in_slot);
        }
        for &exit in &self.exits {
            if func.single_pred(func.target(exit)).is_none() {
                func.split_edge(exit);
                *outcome = Outcome::Control;
            }
            let first = func.first(func.target(exit)).expect("a block has a terminator");
            let builder = &mut Builder { position, ..Builder::before(func, first) };
            let last = builder.load(ty, slot, in_slot);
            builder.store(address, last, access);
        }
    }
}
