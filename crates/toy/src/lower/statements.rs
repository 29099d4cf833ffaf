//! Lowers statements to blocks and edges.

use super::function::{Home, Lowering};
use super::paths::Event;
use crate::check::{LocalKind, Meaning};
use crate::syntax::ast::{self, *};
use crate::syntax::names::Name;
use sinopia_ir::{Block, Builder, Flags, Opcode, Value};

/// Where `continue` and `break` go. A `for` gets its step block only if a `continue` needs it.
pub(super) struct Loop {
    next: Option<Block>,
    exit: Block,
}

/// Ends the lifetimes of `slots[from..]`. A jump out of a scope leaves them running, which is safe.
fn end_lifetimes(builder: &mut Builder, slots: &mut Vec<Value>, from: usize) {
    for slot in slots.drain(from..).rev() {
        if !builder.func.is_terminated(builder.block()) {
            builder.effect(Opcode::LifetimeEnd, &[slot]);
        }
    }
}

impl Lowering<'_, '_> {
    pub(super) fn new_block(&mut self) -> Block {
        self.builder.func.add_block()
    }

    /// Goes on to `block`, if control can come here.
    fn fall_into(&mut self, block: Block) {
        if self.open_block().is_some() {
            self.builder.jump(block, &[]);
        }
    }

    pub(super) fn statements(&mut self, block: &ast::Block) {
        let outer_end = std::mem::replace(&mut self.block_end, block.end.start);
        for (index, statement) in block.statements.iter().enumerate() {
            self.locate(statement.span.start);
            if let StatementKind::Label(label) = statement.kind {
                let block = self.label(label.name);
                self.fall_into(block);
                self.builder.switch_to(block);
            } else if self.open_block().is_none() {
                let unreachable = self.new_block();
                self.builder.switch_to(unreachable);
            }
            let outer = self.temporaries.len();
            self.statement(statement);
            end_lifetimes(&mut self.builder, &mut self.temporaries, outer);
            if let StatementKind::Declare(declared) = statement.kind {
                let next = block.statements.get(index + 1).map_or(block.end, |next| next.span);
                self.describe_local(declared.local, declared.ident, Some(next.start), None);
            }
        }
        self.block_end = outer_end;
    }

    fn block(&mut self, block: &ast::Block) {
        let outer = self.scoped.len();
        self.statements(block);
        self.locate(block.end.start);
        end_lifetimes(&mut self.builder, &mut self.scoped, outer);
    }

    /// Lowers `body` from the start of `first`, and goes on to `after`.
    fn arm(&mut self, first: Block, body: &ast::Block, after: Block) {
        self.builder.switch_to(first);
        self.block(body);
        self.fall_into(after);
    }

    fn label(&mut self, name: Name) -> Block {
        *self.labels.entry(name).or_insert_with(|| self.builder.func.add_block())
    }

    fn statement(&mut self, statement: &Statement) {
        match statement.kind {
            StatementKind::Declare(declaration) => self.declare(declaration),
            StatementKind::Assign { place, op, at, value } => self.assign(place, op, at, value),
            StatementKind::If { arms, otherwise } => self.if_chain(arms, otherwise),
            StatementKind::While { condition, body } => self.while_loop(condition, body),
            StatementKind::For(for_loop) => self.for_loop(for_loop),
            StatementKind::Match { value, arms } => self.match_statement(value, arms),
            StatementKind::Break | StatementKind::Continue => {
                let innermost = self.loops.last_mut().expect("the checker found a loop");
                let target = match statement.kind {
                    StatementKind::Break => innermost.exit,
                    _ => *innermost.next.get_or_insert_with(|| self.builder.func.add_block()),
                };
                self.fall_into(target);
            }
            StatementKind::Goto(label) => {
                let target = self.label(label.name);
                self.fall_into(target);
            }
            StatementKind::Label(_) => {}
            StatementKind::Return(value) => self.leave(value),
            StatementKind::Call(call) => _ = self.call(call, None),
            StatementKind::Block(block) => self.block(block),
        }
    }

    fn declare(&mut self, &Declaration { local: id, ident, value, .. }: &Declaration) {
        let local = self.facts.locals[id];
        let is_aggregate = self.facts.types[local.ty].is_aggregate();
        let changes = local.kind == LocalKind::Var && (local.assigned || local.address_taken);
        if let Some(value) = value.filter(|_| !is_aggregate && !self.needs_slot(changes)) {
            self.homes[id] = Some(Home::Value(self.scalar(value)));
            return;
        }
        let slot = self.slot(local.ty, Some(ident.name));
        self.homes[id] = Some(Home::Memory(slot));
        let scalar = value.filter(|_| !is_aggregate).map(|value| self.scalar(value));
        self.locate(ident.span.start);
        if is_aggregate || local.address_taken || (value.is_none() && self.unit.options.as_written)
        {
            self.builder.effect(Opcode::LifetimeStart, &[slot]);
            self.scoped.push(slot);
        }
        match (scalar, value) {
            (Some(scalar), _) => self.store(self.variable(id, slot), scalar),
            (None, Some(value)) => self.initialise(slot, value),
            (None, None) if is_aggregate => self.zero(slot, local.ty),
            (None, None) => self.paths.declare(self.builder.block(), id, ident),
        }
    }

    fn assign(&mut self, target: ExprId, op: Option<BinaryOp>, at: u32, value: ExprId) {
        let place = self.place(target);
        if self.facts.type_of(target).is_aggregate() {
            return self.overwrite(place.address, value);
        }
        let mut new = self.scalar(value);
        self.locate(at);
        if let Some(op) = op {
            self.note_use(target);
            let old = self.load(place);
            new = self.operate(op, self.facts.type_of(target), old, new);
        }
        self.store(place, new);
        if let Meaning::Local(local) = self.facts.exprs[target].meaning {
            self.paths.record(self.builder.block(), local, Event::Assign);
        }
    }

    fn if_chain(&mut self, arms: &[(ExprId, ast::Block)], otherwise: Option<&ast::Block>) {
        let mut ends = smallvec::SmallVec::<[_; 4]>::new();
        for (condition, body) in arms {
            let (taken, skipped) = (self.new_block(), self.new_block());
            self.condition(*condition, taken, skipped);
            self.builder.switch_to(taken);
            self.block(body);
            ends.extend(self.open_block().map(|end| (end, self.builder.position)));
            self.builder.switch_to(skipped);
        }
        if let Some(body) = otherwise {
            self.block(body);
            if !ends.is_empty() {
                let after = self.new_block();
                self.fall_into(after);
                self.builder.switch_to(after);
            }
        }
        for (end, position) in ends {
            self.builder.func.add_jump(end, self.builder.block(), &[], position);
        }
    }

    fn while_loop(&mut self, condition: ExprId, body: &ast::Block) {
        let head = self.new_block();
        self.fall_into(head);
        self.builder.switch_to(head);
        let endless = matches!(self.facts.program.exprs[condition].kind, ExprKind::Bool(true));
        let first = if endless { head } else { self.new_block() };
        let exit = self.new_block();
        if !endless {
            self.condition(condition, first, exit);
        }
        self.loops.push(Loop { next: Some(head), exit });
        self.arm(first, body, head);
        self.loops.pop();
        self.builder.switch_to(exit);
    }

    fn for_loop(&mut self, &For { counter, ident, from, to, ref body }: &For) {
        let signed = self.facts.type_of(from).is_signed();
        let (from, to) = (self.scalar(from), self.scalar(to));
        let ty = self.builder.func.ty(from);
        let (head, first, exit) = (self.new_block(), self.new_block(), self.new_block());
        self.locate(ident.span.start);
        let home = if self.needs_slot(false) {
            Home::Memory(self.slot(self.facts.locals[counter].ty, Some(ident.name)))
        } else {
            Home::Value(self.builder.func.add_param(head, ty))
        };
        self.homes[counter] = Some(home);
        let outer_end = std::mem::replace(&mut self.block_end, body.end.start);
        self.describe_local(counter, ident, Some(ident.span.start), None);
        self.block_end = outer_end;
        let count = |this: &mut Self| match home {
            Home::Value(index) => index,
            Home::Memory(slot) => this.load(this.variable(counter, slot)),
        };
        let go_round = |this: &mut Self, index| match home {
            Home::Value(_) => this.builder.jump(head, &[index]),
            Home::Memory(slot) => {
                this.store(this.variable(counter, slot), index);
                this.builder.jump(head, &[])
            }
        };
        go_round(self, from);
        self.builder.switch_to(head);
        let index = count(self);
        let more = self.builder.binary(if signed { Opcode::Slt } else { Opcode::Ult }, index, to);
        self.builder.branch(more, (first, &[]), (exit, &[]));

        self.builder.switch_to(first);
        self.loops.push(Loop { next: None, exit });
        self.block(body);
        if let Some(Loop { next: Some(step), .. }) = self.loops.pop() {
            self.fall_into(step);
            self.builder.switch_to(step);
        }
        if self.open_block().is_some() {
            // The counter is below the bound, so it does not wrap in its own type. Nor does it in
            // the other signedness, if it stays among the numbers that both agree on.
            let is_small = |bound| self.builder.func.as_int(bound).is_some_and(|bound| bound >= 0);
            let mut flags = Flags::empty();
            flags.set(Flags::NSW, signed || is_small(to));
            flags.set(Flags::NUW, !signed || is_small(from));
            let one = self.builder.func.int(ty, 1);
            self.locate(ident.span.start);
            let index = count(self);
            let next = self.builder.binary_with(Opcode::Add, flags, index, one);
            go_round(self, next);
        }
        self.builder.switch_to(exit);
    }

    fn match_statement(&mut self, value: ExprId, arms: &[Arm]) {
        let selector = self.scalar(value);
        let firsts: Vec<_> = arms.iter().map(|_| self.new_block()).collect();
        let after = self.new_block();
        let mut default = after;
        let mut cases = Vec::new();
        for (arm, &first) in arms.iter().zip(&firsts) {
            cases.extend(arm.patterns.iter().map(|&case| (self.scalar(case), (first, &[][..]))));
            if arm.patterns.is_empty() {
                default = first;
            }
        }
        self.builder.switch(selector, (default, &[]), &cases);
        for (arm, first) in arms.iter().zip(firsts) {
            self.arm(first, &arm.body, after);
        }
        self.builder.switch_to(after);
    }
}
