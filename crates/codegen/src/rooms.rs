//! Lets stack slots whose lifetimes never meet share room.
//!
//! A slot may be alive from a `lifetime_start` along every path up to its next marker. With the
//! blocks in a line, one interval covers all such points, and a linear scan hands out the rooms.
//! The paths are followed under a budget; past it, a slot keeps a room to itself.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use cranelift_entity::SecondaryMap;
use sinopia_ir::{Attrs, Block, Function, Opcode, Slot};

/// How many edges may be followed for each instruction.
const BUDGET: usize = 16;
const ALWAYS: (u32, u32) = (0, u32::MAX);

/// Memory in the frame, for one slot or several.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    /// Its size in bytes, which is not zero.
    pub size: u64,
    /// Its alignment in bytes.
    pub align: u64,
}

#[derive(Clone, Copy)]
struct Marker {
    slot: Slot,
    point: u32,
    block: Block,
    starts: bool,
}

/// Rooms for the distinct `slots` of `func`, and the index of each one's room. `order` lists the
/// reachable blocks; the closer it keeps those of one scope, the more is shared.
pub fn assign(func: &Function, order: &[Block], slots: &[Slot]) -> (Vec<Room>, Vec<usize>) {
    let lives =
        if slots.len() > 1 { lives(func, order) } else { SecondaryMap::with_default(ALWAYS) };
    let mut by_start: Vec<_> = (0..slots.len()).collect();
    by_start.sort_by_key(|&index| lives[slots[index]].0);
    let (mut rooms, mut room_of) = (Vec::<Room>::new(), vec![0; slots.len()]);
    let mut occupied = BinaryHeap::<Reverse<(u32, usize)>>::new();
    let mut vacant = BTreeSet::new();
    for index in by_start {
        let (data, (from, to)) = (&func.slots[slots[index]], lives[slots[index]]);
        while let Some(&Reverse((_, room))) = occupied.peek().filter(|first| first.0.0 < from) {
            occupied.pop();
            vacant.insert((rooms[room].size, room));
        }
        // The tightest fit, or else the room that must grow least.
        let best = vacant.range((data.size, 0)..).next().or(vacant.last()).copied();
        let room = best.and_then(|key| vacant.take(&key)).map_or(rooms.len(), |(_, room)| room);
        rooms.resize(rooms.len().max(room + 1), Room { size: 1, align: 1 });
        let Room { size, align } = rooms[room];
        rooms[room] = Room { size: size.max(data.size), align: align.max(data.align.bytes()) };
        occupied.push(Reverse((to, room)));
        room_of[index] = room;
    }
    (rooms, room_of)
}

/// For each slot, the first and the last point where it may be alive.
fn lives(func: &Function, order: &[Block]) -> SecondaryMap<Slot, (u32, u32)> {
    let mut lives = SecondaryMap::with_default(ALWAYS);
    let mut extents = SecondaryMap::<Block, (u32, u32)>::new();
    let (mut markers, mut point) = (Vec::new(), 0);
    for &block in order {
        let first = point;
        for inst in func.insts(block) {
            point += 1;
            let opcode = func.opcode(inst);
            if opcode.is_lifetime_marker() {
                let starts = opcode == Opcode::LifetimeStart;
                let slot = func.as_slot(func.arg(inst, 0));
                markers.extend(slot.map(|slot| Marker { slot, point, block, starts }));
            } else if func
                .as_call(inst)
                .is_some_and(|call| call.attrs.contains(Attrs::RETURNSTWICE))
            {
                // The second return takes a path that is in no graph.
                return lives;
            }
        }
        extents[block] = (first + 1, point);
    }
    markers.sort_by_key(|marker| marker.slot);

    let mut budget = BUDGET * point as usize;
    let mut passed = SecondaryMap::<Block, Option<Slot>>::new();
    let mut pending = Vec::new();
    for own in markers.chunk_by(|a, b| a.slot == b.slot) {
        let (slot, mut life) = (own[0].slot, (own[0].point, own[own.len() - 1].point));
        pending.clear();
        for in_block in own.chunk_by(|a, b| a.block == b.block) {
            let last = in_block[in_block.len() - 1];
            passed[last.block] = Some(slot);
            pending.extend(last.starts.then_some(last.block));
        }
        while let Some(block) = pending.pop().filter(|_| budget > 0) {
            life.1 = life.1.max(extents[block].1);
            budget = budget.saturating_sub(func.succs(block).len());
            for next in func.succs(block).iter().map(|&edge| func.target(edge)) {
                life.0 = life.0.min(extents[next].0);
                if passed[next].replace(slot) != Some(slot) {
                    pending.push(next);
                }
            }
        }
        if budget > 0 && own.iter().any(|marker| marker.starts) {
            lives[slot] = life;
        }
    }
    lives
}
