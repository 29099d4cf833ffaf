//! The stack frame: what is in it, and which blocks run with it.
//!
//! Upwards from the stack pointer lie the outgoing arguments, the spill slots, and the function's
//! own slots with the smallest first, so that most offsets are short. The target puts the saved
//! registers above them.
//!
//! In a *dynamic* frame, `alloca` moves the stack pointer down, and the outgoing arguments with it.
//! The rest is then found from the frame pointer, or, if it was aligned by force, from a base pointer.
//!
//! The prologue is shrink-wrapped. A block that calls, touches the frame or uses a callee-saved
//! register is *framed*, and so is all that follows it; the predecessors of a block are framed alike.
//! A prologue stands wherever framed code begins. An early return, or a leaf whose only calls are to
//! report a fault, thus pays nothing.

use cranelift_entity::SecondaryMap;
use sinopia_ir::Slot;

use crate::layout::Layout;
use crate::mir::{Allocation, Effects, Function, Place, Step};
use crate::registers::{Class, Reg, RegSet, RegisterFile};
use crate::rooms::Room;
use crate::table::reset;
use crate::{Error, Target};

/// The largest frame, in bytes.
const MAX_SIZE: u64 = 1 << 30;
/// The stack is touched at least once in this many bytes, so that it cannot grow past its guard page.
pub const PROBE_INTERVAL: u32 = 4096;

/// What selection asks of the frame.
#[derive(Clone, Default, Debug)]
pub struct Needs {
    /// The slots whose address is used, with repeats.
    pub slots: Vec<Slot>,
    /// The bytes of arguments that a call passes on the stack, at most.
    pub outgoing: u64,
    /// The greatest alignment of anything in the frame.
    pub align: u64,
    /// The bytes in which a variadic function saves its argument registers, if it reads them.
    pub save_area: u64,
    /// Whether the stack pointer moves after the prologue.
    pub dynamic: bool,
    /// The rooms of the slots, and the room of each of `slots`, once selection is over.
    pub(crate) rooms: (Vec<Room>, Vec<usize>),
    /// The constants that are addresses in the frame.
    pub(crate) recipes: Vec<bool>,
}

/// A frame that has been laid out.
#[derive(Default, Debug)]
pub struct Frame {
    /// The offset of each of the function's slots from the stack pointer.
    pub slots: SecondaryMap<Slot, u32>,
    /// The offset of each spill slot.
    pub spills: Vec<u32>,
    /// The offset of the area for a variadic function's registers, which is aligned to 16.
    pub save_area: u32,
    /// The bytes of that area, if it is above the frame instead.
    pub adjoining: u32,
    /// Whether anything is called.
    pub calls: bool,
    /// The bytes of the outgoing arguments. What `alloca` gives starts there.
    pub outgoing: u32,
    /// The bytes that all those take.
    pub size: u32,
    /// The alignment that the stack pointer must have. It is the ABI's at least if there is a call.
    pub align: u32,
    /// The callee-saved registers that are used.
    pub saved: RegSet,
    /// Whether there is a frame pointer: on request, or since the stack pointer moves or is aligned by force.
    pub frame_pointer: bool,
    /// Whether the stack pointer moves after the prologue. The offsets here count from where it was.
    pub dynamic: bool,
    /// If it both moves and is aligned by force, the saved register that the prologue copies it to.
    pub base_pointer: Option<Reg>,
    framed: Vec<bool>,
    /// Whether a block has a framed predecessor.
    inherits: Vec<bool>,
    pending: Vec<usize>,
}

impl Frame {
    /// Decides which pointers the frame needs, and returns the registers that are left.
    pub(crate) fn reserve_registers<T: Target>(
        &mut self,
        target: &T,
        needs: &Needs,
        wants_pointer: bool,
    ) -> RegisterFile {
        let realigns = needs.align > T::STACK_ALIGN.into();
        (self.dynamic, self.frame_pointer) =
            (needs.dynamic, wants_pointer || needs.dynamic || realigns);
        self.adjoining = if T::SAVE_AREA_ADJOINS { needs.save_area as u32 } else { 0 };
        let mut file = target.registers(self.frame_pointer);
        let spare = (file.callee_saved & file.of(Class::Int)).last();
        self.base_pointer = spare.filter(|_| needs.dynamic && realigns);
        if let Some(base) = self.base_pointer {
            file.allocatable[Class::Int as usize] -= base;
            file.callee_saved -= base;
        }
        file
    }

    /// Whether the prologue must touch each page. It is then at the entry, with registers to spare.
    pub fn needs_probes(&self) -> bool {
        self.size + self.align > PROBE_INTERVAL
    }

    pub(crate) fn place_slots(
        &mut self,
        needs: &Needs,
        allocation: &Allocation,
    ) -> Result<(), Error> {
        let mut greatest = needs.align.max(1);
        let mut end = needs.outgoing.next_multiple_of(if needs.dynamic { greatest } else { 1 });
        self.outgoing = end as u32;
        let mut take = |size: u64, align: u64| {
            let offset = end.min(MAX_SIZE + 1).next_multiple_of(align);
            end = offset.saturating_add(size);
            greatest = greatest.max(align);
            offset as u32
        };
        self.spills.clear();
        self.spills.extend(
            allocation.slot_bytes.iter().map(|&size| take(size.into(), size.min(16).into())),
        );
        let (rooms, room_of) = &needs.rooms;
        let mut by_size: Vec<_> = (0..rooms.len()).collect();
        by_size.sort_by_key(|&room| rooms[room].size);
        let mut offsets = vec![0; rooms.len()];
        by_size
            .into_iter()
            .for_each(|room| offsets[room] = take(rooms[room].size, rooms[room].align));
        needs.slots.iter().zip(room_of).for_each(|(&slot, &room)| self.slots[slot] = offsets[room]);
        if needs.save_area > self.adjoining.into() {
            self.save_area = take(needs.save_area, 16);
        }
        if end > MAX_SIZE || greatest > MAX_SIZE / 4 {
            return Err(Error::Unsupported("a stack frame of more than 1 GiB".into()));
        }
        (self.size, self.align) = (end as u32, greatest as u32);
        Ok(())
    }

    /// Finds the saved registers and the framed blocks. Returns whether anything is called.
    pub(crate) fn shrink_wrap<T: Target>(
        &mut self,
        func: &Function,
        file: &RegisterFile,
        needs: &Needs,
        allocation: &Allocation,
        layout: &Layout,
    ) -> bool {
        reset(&mut self.framed, func.blocks.len(), false);
        reset(&mut self.inherits, func.blocks.len(), false);
        self.saved = self.base_pointer.map_or(RegSet::EMPTY, RegSet::from);
        let mut calls = false;
        for block in layout.blocks() {
            let (mut regs, mut effects) = (RegSet::EMPTY, Effects::empty());
            for step in allocation.steps_of(block) {
                let mut touch = |place| match place {
                    Place::Reg(reg) => regs |= reg,
                    Place::Constant(value)
                        if !needs.recipes[func.values[value].recipe as usize] => {}
                    _ => effects |= Effects::FRAME,
                };
                match *step {
                    Step::Move(copy) => [copy.from, copy.to].into_iter().for_each(touch),
                    Step::Inst(inst) => {
                        let operands = func.operands_of(inst as usize).iter();
                        operands.for_each(|&operand| touch(allocation.place(func, operand)));
                        effects |= func.insts[inst as usize].effects;
                    }
                }
            }
            self.saved |= regs & file.callee_saved;
            calls |= effects.contains(Effects::CALL);
            if effects.intersects(Effects::CALL | Effects::FRAME)
                || !(regs & file.callee_saved).is_empty()
            {
                self.mark(block);
            }
        }
        self.spread(func, layout);
        let prologues = layout.blocks().filter(|&block| self.has_prologue(block)).count();
        if (prologues > 1 && prologues * self.saved.size() > T::MAX_SAVES) || self.needs_probes() {
            self.mark(0);
            self.spread(func, layout);
        }
        calls
    }

    fn mark(&mut self, block: usize) {
        if !std::mem::replace(&mut self.framed[block], true) {
            self.pending.push(block);
        }
    }

    fn spread(&mut self, func: &Function, layout: &Layout) {
        while let Some(block) = self.pending.pop() {
            for next in func.edges_of(block).iter().map(|edge| edge.to as usize) {
                self.mark(next);
                if !std::mem::replace(&mut self.inherits[next], true) {
                    layout.predecessors(next).iter().for_each(|&other| self.mark(other as usize));
                }
            }
        }
    }

    pub(crate) fn is_framed_on_entry(&self, block: usize) -> bool {
        self.inherits[block]
    }

    pub(crate) fn has_prologue(&self, block: usize) -> bool {
        self.framed[block] && !self.inherits[block]
    }
}
