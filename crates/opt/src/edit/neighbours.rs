//! Stores to neighbouring addresses, and whether they can be made together.

use sinopia_analysis::{Aliasing, Location, split_constant_offset};
use sinopia_ir::{Block, Function, Opcode, Type, Value};
use smallvec::SmallVec;

/// How many instructions an access may be moved past.
pub(crate) const REACH: usize = 96;

/// A store of a scalar.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Store {
    pub anchor: Value,
    pub ty: Type,
    /// How many earlier stores in the block have the same address.
    round: u32,
    pub distance: i64,
    /// Its place in the block.
    pub rank: u32,
    pub inst: Value,
}

/// Calls `visit` on each run of stores in `block` that fill consecutive bytes, lowest first. Only
/// the types that `wanted` accepts count.
pub(crate) fn for_each_run(
    func: &Function,
    block: Block,
    wanted: impl Fn(Type) -> bool,
    visit: impl FnMut(&[Store]),
) {
    let mut stores = SmallVec::<[Store; 16]>::new();
    for (rank, inst) in
        (0..).zip(func.insts(block)).filter(|&(_, inst)| func.opcode(inst) == Opcode::Store)
    {
        let ty = func.ty(func.arg(inst, 1));
        if wanted(ty) && !func.is_volatile(inst) {
            let (anchor, distance) = split_constant_offset(func, func.arg(inst, 0));
            stores.push(Store { anchor, ty, round: 0, distance, rank, inst });
        }
    }
    if stores.len() < 2 {
        return;
    }
    stores.sort_unstable();
    for same in
        stores.chunk_by_mut(|a, b| (a.anchor, a.ty, a.distance) == (b.anchor, b.ty, b.distance))
    {
        (0..).zip(same).for_each(|(round, store)| store.round = round);
    }
    stores.sort_unstable();
    let follows = |a: &Store, b: &Store| {
        (a.anchor, a.ty, a.round) == (b.anchor, b.ty, b.round)
            && a.distance.checked_add(a.ty.bytes().into()) == Some(b.distance)
    };
    stores.chunk_by(follows).filter(|run| run.len() > 1).for_each(visit);
}

/// The one of `stores` that runs last.
pub(crate) fn latest(stores: &[Store]) -> Store {
    *stores.iter().max_by_key(|store| store.rank).expect("there is a store")
}

/// Whether each of `stores` can wait until the last of them.
pub(crate) fn can_wait(func: &Function, aliasing: &Aliasing<'_>, stores: &[Store]) -> bool {
    let last = latest(stores);
    stores.iter().all(|store| {
        let location = Location::written_by(func, store.inst).expect("a store writes");
        let below = std::iter::successors(Some(store.inst), |&inst| func.next(inst));
        let mut passed = below.take_while(|&inst| inst != last.inst).skip(1);
        (last.rank - store.rank) as usize <= REACH
            && passed.all(|inst| {
                !aliasing.may_read(func, inst, &location)
                    && !aliasing.may_write(func, inst, &location.untagged())
            })
    })
}
