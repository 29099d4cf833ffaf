//! Lowers terminators, and puts the selected blocks in their final order.
//!
//! A terminator may become several blocks. They are named by labels until all are known: a label is
//! the index of a source block, or a number past those.

use cranelift_entity::EntityRef;
use sinopia_ir::{Block, Edge, Function, Opcode, Type, Value};

use super::Lower;
use crate::mir::{self, Effects, Inst, Span, VReg};
use crate::table::reset;
use crate::{Error, Target};

/// How many early returns get a copy of their own, to be spared the prologue.
const MAX_EARLY_RETURNS: u32 = 3;
/// How deep a tree of `and` and `or` becomes a chain of branches.
const MAX_CONDITION_DEPTH: u32 = 2;

/// Where a branch goes.
#[derive(Clone, Copy)]
pub(super) struct Exit {
    pub(super) label: u32,
    pub(super) args: Span,
    pub(super) frequency: f32,
}

/// Blocks and instructions, both last to first.
#[derive(Default)]
pub(super) struct Draft {
    pub(super) insts: Vec<Inst>,
    blocks: Vec<(u32, mir::Block)>,
    edges: Vec<Exit>,
    labels: u32,
    /// The first instruction and the first edge of the block being written.
    open: (usize, usize),
    /// The first of the blocks that the current terminator has added.
    first_extra: usize,
    /// For each source block, whether some way through it makes a call that comes back.
    after_call: Vec<bool>,
    early_returns: u32,
    pub(super) numbers: Vec<u32>,
}

impl Draft {
    pub(super) fn start(&mut self, ir: &Function) {
        self.insts.clear();
        self.blocks.clear();
        self.edges.clear();
        (self.labels, self.open, self.early_returns) = (ir.block_count() as u32, (0, 0), 0);
        reset(&mut self.after_call, ir.block_count(), false);
    }

    pub(super) fn note_call(&mut self, block: Block) {
        self.after_call[block.index()] = true;
    }

    pub(super) fn has_split(&self) -> bool {
        self.blocks.len() > self.first_extra
    }

    fn close(&mut self, label: u32, params: Span, frequency: f32) {
        let insts = Span::new(self.open.0, self.insts.len());
        let edges = Span::new(self.open.1, self.edges.len());
        self.blocks.push((label, mir::Block { insts, params, edges, frequency }));
        self.open = (self.insts.len(), self.edges.len());
    }
}

impl<T: Target> Lower<'_, T> {
    /// Carries the noted calls forward. A tail call ends its way, so a block that is after a call
    /// keeps an edge whatever early returns are made.
    pub(super) fn spread_calls(&mut self) {
        for &block in self.loops.nested_order() {
            let (ir, goes_on) = (self.ir, self.tail_call(block).is_none());
            let after_call = &mut self.out.draft.after_call;
            let inherited = ir.preds(block).any(|edge| after_call[ir.source(edge).index()]);
            after_call[block.index()] = goes_on && (after_call[block.index()] || inherited);
        }
    }

    pub(super) fn new_label(&mut self, frequency: f32) -> Exit {
        self.out.draft.labels += 1;
        Exit { label: self.out.draft.labels - 1, args: Span::default(), frequency }
    }

    /// Ends the extra block `this`, whose instructions have just been emitted.
    pub(super) fn close_extra_block(&mut self, this: Exit, exits: &[Exit]) {
        self.end_with(exits);
        self.out.draft.close(this.label, Span::default(), this.frequency);
    }

    pub(super) fn end_with(&mut self, exits: &[Exit]) {
        let draft = &mut self.out.draft;
        draft.insts.last_mut().expect("a terminator was emitted").effects |= Effects::BARRIER;
        draft.insts[draft.open.0..].reverse();
        draft.edges.extend_from_slice(exits);
    }

    pub(super) fn emit_jump(&mut self) {
        self.out.draft.insts.push(Inst::new(Inst::JUMP, Span::default()));
    }

    pub(super) fn close_source_block(&mut self) {
        let is_entry = self.block == self.ir.entry();
        let params = if is_entry { Span::default() } else { self.list(self.ir.params(self.block)) };
        self.out.draft.close(self.block.as_u32(), params, self.frequencies.block(self.block));
    }

    fn list(&mut self, values: &[Value]) -> Span {
        let first = self.out.func.lists.len();
        for &value in values {
            let reg = self.reg(value);
            self.out.func.lists.push(reg);
        }
        Span::new(first, self.out.func.lists.len())
    }

    pub(super) fn exit(&mut self, edge: Edge) -> Exit {
        let (label, frequency) =
            (self.ir.target(edge).as_u32(), self.frequencies.edge(self.ir, edge));
        Exit { label, args: self.list(self.ir.edge_args(edge)), frequency }
    }

    /// As [`Self::exit`], but an edge that only returns, before any call, gets a block of its own.
    fn exit_or_return(&mut self, edge: Edge) -> Result<Exit, Error> {
        let (ir, draft) = (self.ir, &mut self.out.draft);
        let to = ir.target(edge);
        let is_early = !draft.after_call[self.block.index()] && draft.after_call[to.index()];
        let is_wanted = is_early && draft.early_returns < MAX_EARLY_RETURNS;
        let Some(results) = is_wanted.then(|| ir.returned_along(edge)).flatten() else {
            return Ok(self.exit(edge));
        };
        draft.early_returns += 1;

        let exit = self.new_label(self.frequencies.edge(ir, edge));
        T::ret(self, &results)?;
        self.close_extra_block(exit, &[]);
        Ok(exit)
    }

    pub(super) fn lower_terminator(&mut self, inst: Value) -> Result<(), Error> {
        let ir = self.ir;
        let edges = ir.succs(self.block);
        let first_extra = self.out.draft.blocks.len();
        self.out.draft.first_extra = first_extra;
        let onward = match ir.opcode(inst) {
            Opcode::Jump => Some(self.exit_or_return(edges[0])?),
            Opcode::Branch => {
                let exits = [self.exit_or_return(edges[0])?, self.exit_or_return(edges[1])?];
                let condition = ir.arg(inst, 0);
                if self.junction(condition).is_some() {
                    let this = self.new_label(self.frequencies.block(self.block));
                    self.lower_condition(condition, this, exits, MAX_CONDITION_DEPTH);
                    Some(this)
                } else {
                    T::branch(self, condition);
                    self.end_with(&exits);
                    None
                }
            }
            Opcode::Switch => {
                let this = self.lower_switch(inst);
                self.out.draft.blocks[first_extra..].reverse();
                Some(this)
            }
            Opcode::Return => {
                T::ret(self, ir.args(inst))?;
                self.end_with(&[]);
                None
            }
            _ => {
                T::trap(self);
                self.end_with(&[]);
                None
            }
        };
        if let Some(exit) = onward {
            self.emit_jump();
            self.end_with(&[exit]);
        }
        Ok(())
    }

    /// The two sides of `condition`, and whether both must hold, if two branches test it best.
    fn junction(&self, condition: Value) -> Option<(Value, Value, bool)> {
        let ir = self.ir;
        let is = |index, truth| ir.as_constant(ir.arg(condition, index)) == Some(truth);
        let (second, both) = match ir.opcode(condition) {
            Opcode::And => (1, true),
            Opcode::Or => (1, false),
            Opcode::Select if is(2, 0) => (1, true),
            Opcode::Select if is(1, 1) => (2, false),
            _ => return None,
        };
        let sides = [ir.arg(condition, 0), ir.arg(condition, second)];
        let is_test = |&side: &Value| ir.opcode(side).is_pure() && ir.ty(side) == Type::I1;
        let splits =
            self.uses(condition) == 1 && self.is_local(condition) && sides.iter().any(is_test);
        splits.then_some((sides[0], sides[1], both))
    }

    /// Emits the block `this`, and others after it, that leave by the first exit if `condition` holds.
    fn lower_condition(&mut self, condition: Value, this: Exit, exits: [Exit; 2], depth: u32) {
        let Some((first, second, both)) = self.junction(condition).filter(|_| depth > 0) else {
            T::branch(self, condition);
            return self.close_extra_block(this, &exits);
        };
        // Either test is taken to decide half of the cases that one alone can decide.
        let early = usize::from(both);
        let mut late_exits = exits;
        late_exits[early].frequency /= 2.0;
        let middle = self.new_label(late_exits[0].frequency + late_exits[1].frequency);
        self.lower_condition(second, middle, late_exits, depth - 1);
        let mut early_exits = [middle; 2];
        early_exits[early] = late_exits[early];
        self.lower_condition(first, this, early_exits, depth - 1);
    }

    /// Numbers the blocks, and replaces each register by the one that it is an alias of.
    pub(super) fn finish(&mut self) {
        let super::Selection { func, draft, aliases, pool, .. } = &mut *self.out;
        reset(&mut draft.numbers, draft.labels as usize, u32::MAX);
        for (number, (label, _)) in (0..).zip(draft.blocks.iter().rev()) {
            draft.numbers[*label as usize] = number;
        }
        for (from, &(_, block)) in (0..).zip(draft.blocks.iter().rev()) {
            let insts = Span::append(
                &mut func.insts,
                draft.insts[block.insts.range()].iter().rev().copied(),
            );
            let edges = draft.edges[block.edges.range()].iter().map(|exit| mir::Edge {
                from,
                to: draft.numbers[exit.label as usize],
                args: exit.args,
                frequency: exit.frequency,
            });
            let edges = Span::append(&mut func.edges, edges);
            func.blocks.push(mir::Block { insts, edges, ..block });
        }
        pool.tables.iter_mut().for_each(|table| table.block = draft.numbers[table.block as usize]);

        let resolve = |reg: &mut VReg| {
            let mut root = *reg;
            while aliases[root.index()] != root {
                root = aliases[root.index()];
            }
            while *reg != root {
                *reg = std::mem::replace(&mut aliases[reg.index()], root);
            }
        };
        func.operands
            .iter_mut()
            .map(|operand| &mut operand.value)
            .chain(&mut func.lists)
            .for_each(resolve);
    }
}
