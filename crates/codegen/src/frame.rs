//! The stack frame: what is in it, and which blocks run with it.
//!
//! Upwards from the stack pointer lie the outgoing arguments, the spill slots, and the function's
//! own slots with the smallest first, so that most offsets are short. The target puts the saved
//! registers above them.
//!
//! The prologue is shrink-wrapped. A block that calls, touches the frame or uses a callee-saved
//! register is *framed*, and so is all that follows it; the predecessors of a block are framed alike.
//! A prologue stands wherever framed code begins. An early return, or a leaf whose only calls are to
//! report a fault, thus pays nothing.

use cranelift_entity::SecondaryMap;
use sinopia_ir::Slot;

use crate::Error;
use crate::layout::Layout;
use crate::mir::{Allocation, Effects, Function, Place, Step};
use crate::registers::{RegSet, RegisterFile};
use crate::table::reset;

/// The largest frame, in bytes.
const MAX_SIZE: u64 = 1 << 30;
/// Prologues are not repeated if they would save more registers than this in all.
const MAX_SAVES: usize = 24;

/// What selection asks of the frame.
#[derive(Clone, Default, Debug)]
pub struct Needs {
    /// The slots whose address is used, with repeats.
    pub slots: Vec<Slot>,
    /// The bytes of arguments that a call passes on the stack, at most.
    pub outgoing: u64,
    /// The greatest alignment of anything in the frame.
    pub align: u64,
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
    /// The bytes that those take, with the outgoing arguments.
    pub size: u32,
    /// The alignment that the stack pointer must have. It is the ABI's at least if there is a call.
    pub align: u32,
    /// The callee-saved registers that are used.
    pub saved: RegSet,
    /// Whether the stack pointer is aligned by force, so that a frame pointer must remember it.
    pub frame_pointer: bool,
    framed: Vec<bool>,
    /// Whether a block has a framed predecessor.
    inherits: Vec<bool>,
    pending: Vec<usize>,
}

impl Frame {
    pub(crate) fn place_slots(
        &mut self,
        source: &sinopia_ir::Function,
        needs: &mut Needs,
        allocation: &Allocation,
    ) -> Result<(), Error> {
        let (mut end, mut greatest) = (needs.outgoing, needs.align.max(1));
        let mut take = |size: u64, align: u64| {
            let offset = end.min(MAX_SIZE + 1).next_multiple_of(align);
            end = offset.saturating_add(size);
            greatest = greatest.max(align);
            offset as u32
        };
        self.spills.clear();
        self.spills
            .extend(allocation.slot_bytes.iter().map(|&size| take(size.into(), size.into())));
        needs.slots.sort_unstable_by_key(|&slot| (source.slots[slot].size, slot));
        needs.slots.dedup();
        for &slot in &needs.slots {
            let data = &source.slots[slot];
            self.slots[slot] = take(data.size.max(1), data.align.bytes());
        }
        if end > MAX_SIZE || greatest > MAX_SIZE / 4 {
            return Err(Error::Unsupported("a stack frame of more than 1 GiB".into()));
        }
        (self.size, self.align) = (end as u32, greatest as u32);
        Ok(())
    }

    /// Finds the saved registers and the framed blocks. Returns whether anything is called.
    pub(crate) fn shrink_wrap(
        &mut self,
        func: &Function,
        file: &RegisterFile,
        needs: &Needs,
        allocation: &Allocation,
        layout: &Layout,
    ) -> bool {
        reset(&mut self.framed, func.blocks.len(), false);
        reset(&mut self.inherits, func.blocks.len(), false);
        self.saved = RegSet::EMPTY;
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
        if prologues * self.saved.size() > MAX_SAVES {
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
