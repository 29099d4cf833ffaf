//! Copying blocks: within a function, into another one, or into a fresh one without the garbage.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::{Function, Node, Place};
use crate::debug::{Binding, Home};
use crate::{Block, Frame, FrameData, Opcode, Position, Type, Value};

/// How many inlined calls a position remembers. Past this the outermost are dropped, so that a
/// long chain of calls is inlined in linear time.
const MAX_FRAME_DEPTH: usize = 32;

/// What the last copy made of each value and block. Reuse it to save allocation.
#[derive(Debug, Default)]
pub struct Copies {
    values: SecondaryMap<Value, PackedOption<Value>>,
    blocks: SecondaryMap<Block, PackedOption<Block>>,
    frames: SecondaryMap<Frame, PackedOption<Frame>>,
    /// The originals, in the order that they were copied.
    originals: Vec<Value>,
    original_blocks: Vec<Block>,
}

impl Copies {
    /// The copy of `value`, or itself if it has none.
    #[inline]
    pub fn value(&self, value: Value) -> Value {
        self.values[value].expand().unwrap_or(value)
    }

    /// The copy of `block`, or itself if it has none.
    #[inline]
    pub fn block(&self, block: Block) -> Block {
        self.blocks[block].expand().unwrap_or(block)
    }

    /// Each value that was copied, with its copy.
    pub fn pairs(&self) -> impl Iterator<Item = (Value, Value)> {
        self.originals.iter().map(|&original| (original, self.value(original)))
    }

    fn clear(&mut self) {
        self.originals.drain(..).for_each(|value| self.values[value] = None.into());
        self.original_blocks.drain(..).for_each(|block| self.blocks[block] = None.into());
        self.frames.clear();
    }

    #[inline]
    fn record(&mut self, original: Value, copy: Value) -> Value {
        self.values[original] = copy.into();
        self.originals.push(original);
        copy
    }
}

impl Function {
    /// Copies `blocks`, which are listed after their dominators. The copies refer to each other
    /// where the originals do, and to the same things outside. Nothing leads to them yet.
    pub fn duplicate(&mut self, blocks: &[Block], copies: &mut Copies) {
        copies.clear();
        Copier { func: self, source: None, copies, called_at: Position::unknown() }.copy(blocks);
        if !self.bindings.is_empty() {
            self.duplicated.extend(copies.originals.iter().copied());
        }
    }

    /// Copies the `blocks` of `callee` here, with its slots and positions, as if inlined at
    /// `called_at`. They are all its reachable blocks, listed after their dominators.
    pub fn import(
        &mut self,
        callee: &Self,
        blocks: &[Block],
        called_at: Position,
        copies: &mut Copies,
    ) {
        copies.clear();
        if copies.values.capacity() < callee.value_count() {
            copies.values.resize(callee.value_count());
            copies.blocks.resize(callee.block_count());
            copies.originals.reserve(callee.value_count());
        }
        let mut copier = Copier { func: self, source: Some(callee), copies, called_at };
        copier.copy(blocks);
        callee.bindings.iter().for_each(|binding| copier.binding(callee, binding));
    }

    /// The same function with nothing that was removed, numbered in the order of `blocks`, which
    /// are all its reachable blocks, listed after their dominators.
    pub fn compacted(&self, blocks: &[Block]) -> Self {
        let mut func = Self::new(self.symbol, self.signature, std::iter::empty());
        func.blocks.clear();
        func.reserve(self.inst_count + self.inst_count / 2, blocks.len());
        func.import(self, blocks, Position::unknown(), &mut Copies::default());
        func
    }
}

struct Copier<'a> {
    func: &'a mut Function,
    /// Where the originals are, if not in `func`.
    source: Option<&'a Function>,
    copies: &'a mut Copies,
    called_at: Position,
}

impl Copier<'_> {
    #[inline]
    fn source(&self) -> &Function {
        self.source.unwrap_or(self.func)
    }

    fn copy(&mut self, blocks: &[Block]) {
        self.copies.original_blocks.extend(blocks);
        for &block in blocks {
            self.copies.blocks[block] = self.func.add_block().into();
        }
        let mut operands = Vec::new();
        for &block in blocks {
            let copy = self.copies.block(block);
            for index in 0..self.source().params(block).len() {
                let param = self.source().params(block)[index];
                let new = self.func.add_param(copy, self.source().ty(param));
                self.copies.record(param, new);
            }
            let mut cursor = self.source().cursor(block);
            while let Some(inst) = cursor.next(self.source()) {
                let new = self.instruction(inst, &mut operands);
                self.func.insert(new, Place::End(copy));
            }
            for index in 0..self.source().succs(block).len() {
                let edge = self.source().edges[self.source().succs(block)[index]];
                self.map_list(|source| edge.args.of(&source.argument_lists), &mut operands);
                let new = self.func.add_edge(copy, self.copies.block(edge.to), &operands);
                self.func.set_weight(new, edge.weight);
            }
        }
    }

    #[inline]
    fn instruction(&mut self, inst: Value, operands: &mut Vec<Value>) -> Value {
        let Node { opcode, flags, ty, mut args, extra, .. } = self.source().nodes[inst];
        if let Some(arity) = opcode.arity() {
            args[..arity].iter_mut().for_each(|arg| *arg = self.operand(*arg));
        } else {
            self.map_list(|source| source.args(inst), operands);
            args = self.func.push_list(operands.iter().copied(), args[2].as_bits());
        }
        let position = self.position(self.source().position(inst), 0);
        let new =
            self.func.push_node(Node { flags, ..Node::new(opcode, ty, args, extra) }, position);
        if ty != Type::VOID {
            self.copies.record(inst, new);
        }
        if opcode == Opcode::Call {
            self.func.calls.push(new);
            for result in self.source().results(inst).skip(1) {
                let node = Node::new(Opcode::Result, self.source().ty(result), [new; 3], 0);
                self.copies.record(result, self.func.push_node(node, position));
            }
        }
        new
    }

    /// It makes no value, not even a constant, lest the numbering of values depend on it.
    fn binding(&mut self, source: &Function, binding: &Binding) {
        let home = source.home(binding).map(|value| self.copies.values[value].expand());
        if let Some(frame) =
            self.copies.frames[binding.frame].expand().filter(|_| home != Home::Lost)
        {
            self.func.bindings.push(Binding { home, frame, ..*binding });
        }
    }

    fn map_list(&mut self, list: impl FnOnce(&Function) -> &[Value], mapped: &mut Vec<Value>) {
        mapped.clear();
        mapped.extend(list(self.source()));
        mapped.iter_mut().for_each(|value| *value = self.operand(*value));
    }

    #[inline]
    fn operand(&mut self, value: Value) -> Value {
        if let Some(copy) = self.copies.values[value].expand() {
            return copy;
        }
        self.other_operand(self.source().resolve(value))
    }

    #[inline(never)]
    fn other_operand(&mut self, value: Value) -> Value {
        match (self.copies.values[value].expand(), self.source) {
            (Some(copy), _) => copy,
            (None, None) => value,
            (None, Some(source)) => self.import_constant(source, value),
        }
    }

    fn import_constant(&mut self, source: &Function, value: Value) -> Value {
        debug_assert!(source.opcode(value).is_floating(), "{value} is used before its definition");
        let copy = match source.as_slot(value) {
            Some(slot) => {
                let slot = self.func.slots.push(source.slots[slot].clone());
                self.func.slot_address(slot)
            }
            None => self.func.intern(source.nodes[value]),
        };
        self.copies.record(value, copy)
    }

    #[inline]
    fn position(&mut self, position: Position, depth: usize) -> Position {
        match self.source {
            None => position,
            Some(_) if !position.is_known() || depth > MAX_FRAME_DEPTH => self.called_at,
            Some(source) => self.imported_position(source, position, depth),
        }
    }

    fn imported_position(
        &mut self,
        source: &Function,
        position: Position,
        depth: usize,
    ) -> Position {
        let frame = self.copies.frames[position.frame].expand().unwrap_or_else(|| {
            let original = source.frames[position.frame];
            let called_at = self.position(original.called_at, depth + 1);
            let frame = self.func.frames.push(FrameData { called_at, ..original });
            self.copies.frames[position.frame] = frame.into();
            frame
        });
        Position { frame, ..position }
    }
}
