//! Turns a parallel copy into a sequence of moves, in linear time.
//!
//! No register is reserved for this. A cycle is broken through a spare register or a first scratch
//! slot. A move between two places in memory passes through a spare register, or borrows one whose
//! content waits in a second scratch slot, so the two can happen at once.

use crate::mir::{Function, Move, Place, Step};
use crate::registers::{Reg, RegSet, RegisterFile};

const NO_MOVE: u32 = u32::MAX;

/// What a parallel copy may use besides its own sources and destinations.
#[derive(Clone, Copy)]
pub(super) struct Spare<'a> {
    file: &'a RegisterFile,
    busy: RegSet,
    first_slot: u32,
}

impl<'a> Spare<'a> {
    /// How many scratch slots there are.
    pub(super) const SLOTS: u32 = 2;

    /// The registers outside `busy`, and the scratch slots that begin at `first_slot`.
    pub(super) fn new(file: &'a RegisterFile, busy: RegSet, first_slot: u32) -> Self {
        Spare { file, busy, first_slot }
    }
}

#[derive(Default)]
pub(super) struct Resolver {
    /// For each place, how many pending moves read it, and which one writes it.
    places: Vec<(u32, u32)>,
    ready: Vec<u32>,
}

fn key(place: Place) -> Option<usize> {
    match place {
        Place::Reg(reg) => Some(reg.index()),
        Place::Slot(slot) => Some(Reg::LIMIT + slot as usize),
        Place::Constant(_) => None,
    }
}

impl Resolver {
    fn entry(&mut self, place: Place) -> Option<&mut (u32, u32)> {
        let key = key(place)?;
        if self.places.len() <= key {
            self.places.resize(key + 1, (0, NO_MOVE));
        }
        Some(&mut self.places[key])
    }

    fn destination(&mut self, pending: Move) -> &mut (u32, u32) {
        self.entry(pending.to).expect("a constant is never a destination")
    }

    /// Appends steps that do all of `moves` at once. Their destinations differ.
    pub(super) fn resolve(
        &mut self,
        func: &Function,
        moves: &mut Vec<Move>,
        mut spare: Spare,
        steps: &mut Vec<Step>,
    ) {
        moves.retain(|pending| pending.from != pending.to);
        for (index, &pending) in moves.iter().enumerate() {
            self.destination(pending).1 = index as u32;
            if let Some(source) = self.entry(pending.from) {
                source.0 += 1;
            }
        }
        for (index, &pending) in moves.iter().enumerate().rev() {
            if self.destination(pending).0 == 0 {
                self.ready.push(index as u32);
            }
        }
        self.drain(func, moves, spare, steps);

        // What remains is disjoint cycles.
        for index in 0..moves.len() {
            let pending = moves[index];
            if self.destination(pending).1 == NO_MOVE {
                continue;
            }
            let busy = spare.busy;
            let reg = (spare.file.of(func.values[pending.value].class) - busy).first();
            let aside = reg.map_or(Place::Slot(spare.first_slot), Place::Reg);
            emit(func, Move { to: aside, ..pending }, spare, steps);
            moves[index].from = aside;
            self.has_been_read(pending.from);
            self.entry(aside).expect("not a constant").0 += 1;
            spare.busy |= reg.unwrap_or(Reg::NONE);
            self.drain(func, moves, spare, steps);
            spare.busy = busy;
        }
    }

    fn drain(&mut self, func: &Function, moves: &[Move], spare: Spare, steps: &mut Vec<Step>) {
        while let Some(index) = self.ready.pop() {
            let pending = moves[index as usize];
            emit(func, pending, spare, steps);
            self.destination(pending).1 = NO_MOVE;
            self.has_been_read(pending.from);
        }
    }

    fn has_been_read(&mut self, place: Place) {
        if let Some(source) = self.entry(place) {
            source.0 -= 1;
            if let (0, writer) = *source
                && writer != NO_MOVE
            {
                self.ready.push(writer);
            }
        }
    }
}

fn emit(func: &Function, pending: Move, spare: Spare, steps: &mut Vec<Step>) {
    if matches!(pending.from, Place::Reg(_)) || matches!(pending.to, Place::Reg(_)) {
        return steps.push(Step::Move(pending));
    }
    let class = func.values[pending.value].class;
    let regs = spare.file.of(class);
    let free = (regs - spare.busy).first();
    let via = Place::Reg(free.or(regs.first()).expect("a class has registers"));
    let pass = [Move { to: via, ..pending }, Move { from: via, ..pending }].map(Step::Move);
    if free.is_some() {
        return steps.extend(pass);
    }
    // The borrowed register may hold something wider than what passes through it.
    let value = func.widest[class as usize];
    let shelf = Place::Slot(spare.first_slot + 1);
    steps.push(Step::Move(Move { from: via, to: shelf, value }));
    steps.extend(pass);
    steps.push(Step::Move(Move { from: shelf, to: via, value }));
}
