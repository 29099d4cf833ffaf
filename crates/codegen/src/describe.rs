//! Leads from the function that was last compiled back to its IR, for a debugger.

use std::ops::Range;

use sinopia_flow::DepthFirst;
use sinopia_ir::{Function, Value};

use crate::buffer::Label;
use crate::mir::Step;
use crate::{Compiler, Located, Shelter, SourceMap, Target};

/// A block as it was encoded.
pub(crate) struct Placed {
    pub(crate) block: usize,
    /// Its code, with any prologue and the jump onward.
    pub(crate) bytes: Range<u32>,
    /// Where each step starts, and where the last one ends.
    pub(crate) offsets: Vec<u32>,
}

impl<T: Target> Compiler<T> {
    /// The blocks, in the order of the code.
    pub(crate) fn placed_blocks(&self) -> Vec<Placed> {
        let (mut offsets, count) = (self.code.step_offsets(), self.selection.func.blocks.len());
        let offset = |label: usize| self.code.label_offset(Label(label as u32));
        let place = |block| Placed {
            block,
            bytes: offset(block)..offset(count + block),
            offsets: offsets.by_ref().take(self.allocation.steps_of(block).len() + 1).collect(),
        };
        self.layout.blocks().map(place).collect()
    }

    /// The instruction of the IR that `step` was selected for.
    pub(crate) fn origin(&self, step: Step) -> Option<Value> {
        let Step::Inst(inst) = step else { return None };
        self.selection.origins[self.selection.func.insts[inst as usize].op as usize]
    }

    pub(crate) fn source_map(&self, source: &Function, frame_base: (u16, i32)) -> SourceMap {
        let blocks = self.placed_blocks();
        let (origins, values) = (self.origins(source, &blocks), self.locate(source, &blocks));
        SourceMap { origins, frame_base: Some(frame_base), values }
    }

    fn origins(&self, source: &Function, blocks: &[Placed]) -> Vec<(u32, Value)> {
        let func = &self.selection.func;
        let mut terminators = vec![None; func.blocks.len()];
        for &block in DepthFirst::new(source).reverse_postorder() {
            if let Some(number) = self.selection.number_of(block) {
                terminators[number] = Some(source.terminator(block));
            }
        }
        // A block that the back end added is part of the branch that leads to it.
        for edge in &func.edges {
            terminators[edge.to as usize] =
                terminators[edge.to as usize].or(terminators[edge.from as usize]);
        }

        let mut origins = Vec::<(u32, Value)>::new();
        for &Placed { block, ref bytes, ref offsets } in blocks {
            // Moves, and any prologue, count toward the instruction that they prepare for.
            let mut start = bytes.start;
            let steps = self.allocation.steps_of(block).iter().zip(&offsets[1..]);
            let insts = steps.filter(|(step, _)| matches!(step, Step::Inst(_)));
            let insts = insts.map(|(&step, &end)| (self.origin(step), end));
            for (origin, end) in insts.chain([(terminators[block], bytes.end)]) {
                origins.extend(origin.filter(|_| start < end).map(|origin| (start, origin)));
                start = end;
            }
        }
        origins.dedup_by_key(|&mut (_, origin)| origin);
        origins
    }

    /// Finds the values that variables are bound to.
    fn locate(&self, source: &Function, blocks: &[Placed]) -> Vec<Located> {
        let homes = source.bindings.iter().filter_map(|binding| source.home(binding).value());
        let mut wanted: Vec<_> = homes.collect();
        wanted.sort_unstable();
        wanted.dedup();
        let (mut found, mut moving) = (Vec::new(), Vec::new());
        for value in wanted {
            let slots = &self.selection.needs.slots;
            let slot = source.as_slot(value).filter(|slot| slots.binary_search(slot).is_ok());
            let params = &self.selection.stack_params;
            let argument = params.binary_search_by_key(&value, |&(param, _)| param).ok();
            let in_frame = slot.map(|slot| Shelter::FrameAddress(self.frame.slots[slot]));
            match in_frame.or(argument.map(|index| params[index].1)) {
                Some(shelter) => found.push(Located { value, shelter, range: None }),
                None => moving.extend(self.selection.reg_of(value).map(|reg| (reg, value))),
            }
        }
        found.extend(self.follow(moving, blocks));
        found.sort_by_key(|located| located.value);
        found
    }
}
