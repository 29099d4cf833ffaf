//! After the walk: places the stores, colours the spill slots, and joins the blocks up.
//!
//! The walk stores a value wherever it leaves its register. If those stores together run more often
//! than the definition does, one store after the definition replaces them. Each edge then gets the
//! parallel copy that takes the registers of its source to those of its target, in a new block if
//! the source has other edges.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::EntityRef;

use super::interference::Interference;
use super::liveness::block_start;
use super::moves::Spare;
use super::walk::{Trail, place};
use crate::mir::{Allocation, Block, Edge, Function, Inst, Move, Place, Span, Step, VReg};
use crate::regions::Regions;
use crate::registers::{Reg, RegSet, RegisterFile};
use crate::table::reset;

const NO_SLOT: u32 = u32::MAX;

/// One part of an edge's parallel copy.
#[derive(Clone, Copy)]
struct Transfer {
    copy: Move,
    /// Whether the source register is known to equal the slot of `copy.value`.
    clean: bool,
}

#[derive(Default)]
pub(super) struct Finisher {
    transfers: Vec<Transfer>,
    edge_transfers: Vec<Span>,
    /// The final slot for each of the walk's: one for each value, then the scratch slots.
    slots: Vec<u32>,
    spilled_webs: Vec<(u32, VReg)>,
    store_at_definition: Vec<bool>,
    in_use: BinaryHeap<Reverse<(u32, u32)>>,
    /// Free slots, by the logarithm of their size.
    vacant: [Vec<u32>; 8],
}

impl Finisher {
    pub(super) fn run(
        &mut self,
        func: &mut Function,
        file: &RegisterFile,
        regions: &Regions,
        graph: &Interference,
        trail: &mut Trail,
        out: &mut Allocation,
    ) {
        self.find_transfers(func, regions, graph, trail);
        self.store_at_definition.clear();
        self.store_at_definition.extend(func.values.keys().map(|value| {
            let stores = trail.values[value.index()].store_frequency;
            stores > 0.0
                && stores >= func.blocks[graph.liveness.life(value).block as usize].frequency
        }));
        self.colour_slots(func, graph, trail, out);

        out.steps.clear();
        out.blocks.clear();
        let (blocks, edges) = (func.blocks.len(), func.edges.len());
        for block in 0..blocks {
            let first = out.steps.len();
            self.copy_steps(func, trail, block, out);
            if func.ends_in_jump(block) {
                self.emit_edge(func, file, trail, func.blocks[block].edges.start as usize, out);
            }
            out.blocks.push(Span::new(first, out.steps.len()));
        }
        for index in 0..edges {
            let (edge, first) = (func.edges[index], out.steps.len());
            if !func.ends_in_jump(edge.from as usize) {
                self.emit_edge(func, file, trail, index, out);
            }
            if out.steps.len() > first {
                let middle = func.blocks.len() as u32;
                func.edges[index] = Edge { to: middle, args: Span::default(), ..edge };
                let edges = Span::append(&mut func.edges, [Edge { from: middle, ..edge }]);
                func.blocks.push(Block { edges, frequency: edge.frequency, ..Block::default() });
                out.blocks.push(Span::new(first, out.steps.len()));
            }
        }
        self.place_scratch_slots(func, out);
    }

    /// The slot of `value`, if it has one.
    pub(super) fn slot(&self, value: VReg) -> Option<usize> {
        Some(self.slots[value.index()]).filter(|&slot| slot != NO_SLOT).map(|slot| slot as usize)
    }

    fn find_transfers(
        &mut self,
        func: &Function,
        regions: &Regions,
        graph: &Interference,
        trail: &mut Trail,
    ) {
        self.transfers.clear();
        reset(&mut self.edge_transfers, func.edges.len(), Span::default());
        let liveness = &graph.liveness;
        let Trail { values, residents, entries, exits, .. } = trail;
        for (block, data) in func.blocks.iter().enumerate() {
            let joins = |&edge: &usize| !regions.continues(func, func.edges[edge].to as usize);
            if !data.edges.range().any(|edge| joins(&edge)) {
                continue;
            }
            let exit = &residents[exits[block].range()];
            let mut dirty = RegSet::EMPTY;
            for resident in exit {
                values[resident.value.index()].reg = resident.reg;
                dirty |= if resident.dirty { resident.reg } else { Reg::NONE };
            }
            for index in data.edges.range().filter(joins) {
                let edge = &func.edges[index];
                let (first, start) = (self.transfers.len(), block_start(func, edge.to as usize));
                let entry = &residents[entries[edge.to as usize].range()];
                let is_param = |value| {
                    !func.values[value].is_constant() && liveness.life(value).hull.from == start
                };
                let mut transfer = |value: VReg, to| {
                    let reg = values[value.index()].reg;
                    let copy = Move { from: place(func, value, reg), to, value };
                    if copy.from != to {
                        self.transfers.push(Transfer { copy, clean: !dirty.has(reg) });
                    }
                };
                for (param, arg) in
                    func.bindings(edge).filter(|&(param, _)| liveness.is_used(param))
                {
                    let reg = entry.iter().find(|r| r.value == param).map_or(Reg::NONE, |r| r.reg);
                    transfer(arg, place(func, param, reg));
                }
                // The registers whose values may go on being the only copy.
                let mut unsaved = RegSet::EMPTY;
                for resident in entry.iter().filter(|resident| !is_param(resident.value)) {
                    transfer(resident.value, Place::Reg(resident.reg));
                    if resident.dirty {
                        unsaved |= values[resident.value.index()].reg;
                    }
                }
                for resident in exit.iter().filter(|resident| (dirty - unsaved).has(resident.reg)) {
                    let value = resident.value;
                    if liveness.is_live(value, start) && !is_param(value) {
                        let copy = Move {
                            from: Place::Reg(resident.reg),
                            to: Place::Slot(value.as_u32()),
                            value,
                        };
                        self.transfers.push(Transfer { copy, clean: false });
                        values[value.index()].store_frequency += edge.frequency;
                    }
                }
                self.edge_transfers[index] = Span::new(first, self.transfers.len());
            }
            exit.iter().for_each(|resident| values[resident.value.index()].reg = Reg::NONE);
        }
    }

    /// Gives each web that is ever in memory a slot that no web it may interfere with has. Where
    /// a call returns twice, each value has a slot to itself.
    fn colour_slots(
        &mut self,
        func: &Function,
        graph: &Interference,
        trail: &Trail,
        out: &mut Allocation,
    ) {
        let values = func.values.len();
        reset(&mut self.slots, values + Spare::SLOTS as usize, NO_SLOT);
        self.spilled_webs.clear();
        let owner = |value| if func.returns_twice { value } else { graph.web(value) };
        let walked = trail.steps.iter().filter_map(|step| match step {
            Step::Move(copy) => Some(*copy),
            Step::Inst(_) => None,
        });
        for copy in walked.chain(self.transfers.iter().map(|transfer| transfer.copy)) {
            for place in [copy.from, copy.to] {
                if let Place::Slot(slot) = place
                    && (slot as usize) < values
                {
                    let web = owner(VReg::from_u32(slot));
                    if std::mem::replace(&mut self.slots[web.index()], 0) == NO_SLOT {
                        self.spilled_webs.push((graph.web_hull(graph.web(web)).from, web));
                    }
                }
            }
        }
        self.spilled_webs.sort_unstable();
        self.in_use.clear();
        self.vacant.iter_mut().for_each(Vec::clear);
        out.slot_bytes.clear();
        out.slot_of.clear();
        for &(from, web) in &self.spilled_webs {
            while let Some(&Reverse((_, slot))) = self.in_use.peek().filter(|top| top.0.0 <= from) {
                self.in_use.pop();
                self.vacant[out.slot_bytes[slot as usize].ilog2() as usize].push(slot);
            }
            let bytes = func.values[web].bytes;
            let slot = self.vacant[bytes.ilog2() as usize].pop().unwrap_or_else(|| {
                out.slot_bytes.push(bytes);
                out.slot_bytes.len() as u32 - 1
            });
            if !func.returns_twice {
                self.in_use.push(Reverse((graph.web_hull(web).to, slot)));
            }
            self.slots[web.index()] = slot;
        }
        for value in func.values.keys().filter(|_| !self.spilled_webs.is_empty()) {
            self.slots[value.index()] = self.slots[owner(value).index()];
            out.slot_of[value] = self.slots[value.index()];
        }
        for scratch in 0..Spare::SLOTS {
            self.slots[values + scratch as usize] = out.slot_bytes.len() as u32 + scratch;
        }
    }

    /// Makes room for the scratch slots, if any step uses them.
    fn place_scratch_slots(&self, func: &Function, out: &mut Allocation) {
        let first = out.slot_bytes.len() as u32;
        let is_scratch = |step: &Step| matches!(step, Step::Move(Move { to: Place::Slot(s), .. }) if *s >= first);
        if out.steps.iter().any(is_scratch) {
            let bytes = func.widest.map(|value| func.values[value].bytes);
            out.slot_bytes.extend([bytes[0].max(bytes[1]); Spare::SLOTS as usize]);
        }
    }

    fn with_final_slots(&self, copy: Move) -> Move {
        let settle = |place| match place {
            Place::Slot(slot) => Place::Slot(self.slots[slot as usize]),
            other => other,
        };
        Move { from: settle(copy.from), to: settle(copy.to), ..copy }
    }

    fn copy_steps(&self, func: &Function, trail: &Trail, block: usize, out: &mut Allocation) {
        let spills = !self.spilled_webs.is_empty();
        let store_if_due = |value: VReg, reg, steps: &mut Vec<Step>| {
            if self.store_at_definition[value.index()] {
                let to = Place::Slot(self.slots[value.index()]);
                steps.push(Step::Move(Move { from: Place::Reg(reg), to, value }));
            }
        };
        for &param in func.params(block).iter().filter(|_| spills) {
            let entry = &trail.residents[trail.entries[block].range()];
            if let Some(resident) = entry.iter().find(|resident| resident.value == param) {
                store_if_due(param, resident.reg, &mut out.steps);
            }
        }
        for &step in &trail.steps[trail.block_steps[block].range()] {
            match step {
                Step::Inst(inst) if func.insts[inst as usize].op == Inst::JUMP => {}
                Step::Inst(inst) => {
                    out.steps.push(step);
                    if spills {
                        for result in func.operands_of(inst as usize).iter().filter(|o| o.is_def())
                        {
                            store_if_due(result.value, result.reg, &mut out.steps);
                        }
                    }
                }
                Step::Move(copy) => {
                    let own_store = copy.to == Place::Slot(copy.value.as_u32());
                    if !(own_store && self.store_at_definition[copy.value.index()]) {
                        out.steps.push(Step::Move(self.with_final_slots(copy)));
                    }
                }
            }
        }
    }

    fn emit_edge(
        &self,
        func: &Function,
        file: &RegisterFile,
        trail: &mut Trail,
        edge: usize,
        out: &mut Allocation,
    ) {
        let transfers = &self.transfers[self.edge_transfers[edge].range()];
        if transfers.is_empty() {
            return;
        }
        trail.moves.clear();
        for transfer in transfers {
            let (copy, value) = (self.with_final_slots(transfer.copy), transfer.copy.value);
            let stored = transfer.clean || self.store_at_definition[value.index()];
            if !(stored && copy.to == Place::Slot(self.slots[value.index()])) {
                trail.moves.push(copy);
            }
        }
        let Edge { from, to, .. } = func.edges[edge];
        let mut busy = trail.untouched;
        for span in [trail.exits[from as usize], trail.entries[to as usize]] {
            trail.residents[span.range()].iter().for_each(|resident| busy |= resident.reg);
        }
        let spare = Spare::new(file, busy, self.slots[func.values.len()]);
        trail.resolver.resolve(func, &mut trail.moves, spare, &mut out.steps);
    }
}
