//! Register allocation by colouring the interference graph of SSA form.
//!
//! That graph is chordal, and dominance order is a perfect elimination order of it. So if no more
//! values are in registers than there are registers, colouring greedily in that order cannot fail,
//! and the job falls into linear steps:
//!
//! 1. [`liveness`] and [`interference`] define the graph, and coalesce block parameters with their
//!    arguments. [`pressure`] notes where it is too dense, and where particular registers are lost.
//! 2. One [`walk`] visits each instruction. There [`spill`] first lowers the pressure (Braun and
//!    Hack, 2009), and [`colour`] then picks registers by preference (Braun, Mallon and Hack, 2010).
//!    [`constraints`] meets fixed registers with a parallel copy, and [`join`] chooses what each
//!    block begins with. The two steps share a walk so that the spiller knows which values already
//!    sit in callee-saved registers, and so that SSA form need not be rebuilt after each reload: the
//!    registers at a block's entry serve as its φ-functions.
//! 3. [`finish`] colours the spill slots and resolves the parallel [`moves`] on the edges.

mod colour;
mod constraints;
mod finish;
mod interference;
mod join;
mod liveness;
mod moves;
mod pressure;
mod spill;
mod walk;

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::mir::{Allocation, Function, VReg};
use crate::regions::Regions;
use crate::registers::{Reg, RegisterFile};

/// The allocator, and the memory that it reuses from one function to the next.
#[derive(Default)]
pub struct Allocator {
    pub(crate) regions: Regions,
    graph: interference::Interference,
    pressure: pressure::Pressure,
    trail: walk::Trail,
    finisher: finish::Finisher,
}

impl Allocator {
    /// Gives each operand of `func` a register, and adds a block on each edge that needs one.
    pub fn allocate(&mut self, func: &mut Function, file: &RegisterFile, out: &mut Allocation) {
        let mut bytes = [0; 2];
        func.widest = Default::default();
        for (value, data) in func.values.iter() {
            if data.bytes > bytes[data.class as usize] {
                bytes[data.class as usize] = data.bytes;
                func.widest[data.class as usize] = value;
            }
        }
        self.regions.compute(func);
        self.graph.compute(func, &self.regions);
        self.pressure.compute(func, &self.regions, &self.graph.liveness, file);
        walk::Walk::new(func, file, &self.regions, &self.graph, &self.pressure, &mut self.trail)
            .run();
        self.finisher.run(func, file, &self.regions, &self.graph, &mut self.trail, out);
    }

    /// The parameters of `block` that start in a register, in the last allocation.
    pub(crate) fn resident_params(&self, func: &Function, block: usize) -> Vec<(Reg, VReg)> {
        let params = func.params(block);
        let entry = if params.is_empty() { 0..0 } else { self.trail.entries[block].range() };
        let residents = self.trail.residents[entry].iter();
        residents
            .filter(|each| params.contains(&each.value))
            .map(|each| (each.reg, each.value))
            .collect()
    }

    /// The edges of the last interference graph that join two of `values`.
    pub(crate) fn edges(&self, values: impl Iterator<Item = VReg>) -> Vec<(VReg, VReg)> {
        self.graph.edges(values)
    }

    /// Checks the last allocation against the edges of the interference graph: no edge joins two
    /// values with one slot, or two that each keep the same register for their whole life. Values
    /// that change place are left to [`check`](crate::check::check).
    pub fn check_colours(&self, func: &Function, allocation: &Allocation) -> Result<(), String> {
        let mut colours = SecondaryMap::<VReg, Option<Reg>>::new();
        let mut moved = SecondaryMap::<VReg, bool>::new();
        let mut classes = vec![Vec::new(); Reg::LIMIT + allocation.slot_bytes.len()];
        let mut see = |value: VReg, reg: Reg| {
            moved[value] |= colours[value].replace(reg).is_some_and(|other| other != reg);
        };
        func.operands.iter().for_each(|operand| see(operand.value, operand.reg));
        self.trail.residents.iter().for_each(|resident| see(resident.value, resident.reg));
        let liveness = &self.graph.liveness;
        for (value, _) in func.values.iter().filter(|(_, data)| !data.is_constant()) {
            let slot = self.finisher.slot(value);
            if let Some(slot) = slot {
                classes[Reg::LIMIT + slot].push(value);
            }
            let exact = !liveness.life(value).widened && slot.is_none() && !moved[value];
            let stayed = exact && !self.trail.values[value.index()].relocated;
            if let Some(reg) = colours[value].filter(|reg| stayed && reg.is_some()) {
                classes[reg.index()].push(value);
            }
        }
        for (colour, values) in classes.into_iter().enumerate() {
            if let Some((a, b)) = self.graph.edges(values.into_iter()).first() {
                return Err(format!("{a} and {b} interfere, and both have colour {colour}"));
            }
        }
        Ok(())
    }
}
