//! The state of lowering one function: its entry, its exits and its stack slots.

use super::paths::Paths;
use super::runtime::Trap;
use super::statements::Loop;
use super::{Unit, function_type};
use crate::check::Facts;
use crate::limits;
use crate::syntax::ast::{self, Binary, ExprId, Ident, ItemId, LocalId};
use crate::syntax::names::Name;
use crate::types::TypeId;
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use sinopia_abi::Route;
use sinopia_flow::DepthFirst;
use sinopia_ir::diagnostic::Diagnostic;
use sinopia_ir::{
    Access, Align, Block, Builder, FrameData, Opcode, Passing, Position, SlotData, Type, Value,
};
use smallvec::SmallVec;

/// Where a local variable is kept.
#[derive(Clone, Copy)]
pub(super) enum Home {
    Value(Value),
    Memory(Value),
}

pub(super) struct Lowering<'a, 'f> {
    pub(super) facts: &'f Facts<'a>,
    pub(super) unit: &'f mut Unit,
    pub(super) builder: Builder<'f>,
    pub(super) homes: SecondaryMap<LocalId, Option<Home>>,
    pub(super) loops: Vec<Loop>,
    pub(super) labels: FxHashMap<Name, Block>,
    /// The slots whose lifetimes end with the current statement, and with the open blocks.
    pub(super) temporaries: Vec<Value>,
    pub(super) scoped: Vec<Value>,
    /// The last block made for each kind of trap, and its line. Checks on one line share it.
    pub(super) traps: [Option<(u32, Block)>; Trap::COUNT],
    pub(super) paths: Paths,
    pub(super) chain: Vec<(ExprId, Binary)>,
    /// The closing brace of the open block.
    pub(super) block_end: u32,
    result: Option<&'f Route>,
    frame_size: u64,
}

impl Unit {
    /// Lowers the function `id`, which the checker has just accepted.
    pub(crate) fn define(
        &mut self,
        facts: &Facts,
        id: ItemId,
        params: &[Ident],
        body: &ast::Block,
        errors: &mut Vec<Diagnostic>,
    ) {
        let (ident, ty) = (facts.program.items[id].ident, facts.items[id].ty);
        let (symbol, lowered) = (self.symbol(id), self.signature(facts, ty));
        let mut func = self.module.start_body(symbol);
        let source_bytes = (body.end.end - ident.span.start) as usize;
        func.reserve(source_bytes / 4, source_bytes / 48);
        let called_at = Position::unknown();
        let source = self.options.debug.then(|| self.describe_function(facts, id));
        func.frames.push(FrameData { file: self.file, function: symbol, source, called_at });
        let entry = func.entry();
        let mut lowering = Lowering {
            facts,
            unit: self,
            builder: Builder::at_end(&mut func, entry),
            homes: SecondaryMap::new(),
            loops: Vec::new(),
            labels: FxHashMap::default(),
            temporaries: Vec::new(),
            scoped: Vec::new(),
            traps: [None; Trap::COUNT],
            paths: Paths::default(),
            chain: Vec::new(),
            block_end: body.end.start,
            result: lowered.result.as_ref(),
            frame_size: 0,
        };
        lowering.locate(ident.span.start);
        lowering.receive(params, &lowered.params);
        lowering.statements(body);
        lowering.locate(body.end.start);
        let end = lowering.open_block();
        if end.is_some() {
            lowering.leave(None);
        }
        let Lowering { paths, frame_size, .. } = lowering;

        let name = facts.text(ident.name);
        let order = DepthFirst::new(&func);
        if !self.options.as_written {
            paths.check(facts, &func, &order, errors);
        }
        let result = function_type(facts, ty).result;
        if result != TypeId::NOTHING && end.is_some_and(|end| order.is_reachable(end)) {
            let result = facts.types.describe(result);
            let message = format!("`{name}` can reach its end without returning {result}");
            errors.push(Diagnostic::new(body.end, message));
        }
        if frame_size > limits::FRAME_SIZE {
            let limit = limits::FRAME_SIZE >> 20;
            let message = format!("`{name}` needs more than {limit} MiB of stack; use a global");
            errors.push(Diagnostic::new(ident.span, message));
        }
        if !self.options.as_written {
            let blocks = (0..func.block_count()).map(Block::new);
            blocks
                .filter(|&block| !order.is_reachable(block))
                .for_each(|block| func.remove_block(block));
        } else if let Some(end) = end.filter(|_| result != TypeId::NOTHING) {
            func.remove_terminator(end);
            Builder::at_end(&mut func, end).unreachable();
        }
        self.module.define(func);
    }
}

impl Lowering<'_, '_> {
    /// Gives the following instructions the position of this byte of the source.
    #[inline]
    pub(super) fn locate(&mut self, offset: u32) {
        let position = &mut self.builder.position;
        (position.line, position.column) = self.unit.lines.locate_near(offset, position.line);
    }

    /// The current block, unless it has ended.
    pub(super) fn open_block(&self) -> Option<Block> {
        Some(self.builder.block()).filter(|&block| !self.builder.func.is_terminated(block))
    }

    /// A new stack slot for a `ty`.
    pub(super) fn slot(&mut self, ty: TypeId, name: Option<Name>) -> Value {
        let (size, align) = (self.facts.types.size(ty), self.facts.types.align(ty));
        let name = name.map(|name| {
            self.unit.slot_names[name].get_or_insert_with(|| self.facts.text(name).into()).clone()
        });
        self.frame_size += size + align.bytes() - 1;
        let slot = self.builder.func.slots.push(SlotData { size, align, name });
        self.builder.func.slot_address(slot)
    }

    /// Counts the stack that a call's arguments take toward the limit.
    pub(super) fn reserve_for(&mut self, route: &Route) {
        if let Route::Memory(param) = route
            && let Passing::ByValue { size, .. } = param.passing
        {
            self.frame_size += u64::from(size);
        }
    }

    /// A slot that lives until the end of the statement.
    pub(super) fn temporary(&mut self, ty: TypeId) -> Value {
        let slot = self.slot(ty, None);
        self.builder.effect(Opcode::LifetimeStart, &[slot]);
        self.temporaries.push(slot);
        slot
    }

    fn receive(&mut self, params: &[Ident], routes: &[Route]) {
        let values: SmallVec<[Value; 8]> = self.builder.func.params(self.builder.block()).into();
        let mut values = values.into_iter().skip(self.result_address().is_some().into());
        let mut next = || values.next().expect("the signature has a value for each route");
        for (index, (ident, route)) in params.iter().zip(routes).enumerate() {
            let id = LocalId::new(index);
            let local = self.facts.locals[id];
            self.reserve_for(route);
            self.homes[id] = Some(match route {
                Route::Direct(_) if !self.needs_slot(local.assigned || local.address_taken) => {
                    Home::Value(next())
                }
                Route::Memory(_) => Home::Memory(next()),
                Route::Direct(_) => {
                    let slot = self.slot(local.ty, Some(ident.name));
                    self.store(self.variable(id, slot), next());
                    Home::Memory(slot)
                }
                Route::Pieces(pieces) => {
                    let slot = self.slot(local.ty, Some(ident.name));
                    pieces.iter().for_each(|piece| piece.store(&mut self.builder, slot, next()));
                    Home::Memory(slot)
                }
            });
            let anchor = self.anchor(id, route);
            self.describe_local(id, *ident, None, anchor);
        }
    }

    /// Keeps the address of a parameter that came by reference in a slot, if variables must last.
    fn anchor(&mut self, id: LocalId, route: &Route) -> Option<Value> {
        let (Route::Memory(_), Some(Home::Memory(address))) = (route, self.homes[id]) else {
            return None;
        };
        let options = self.unit.options;
        (options.variables_in_slots && !options.as_written).then(|| {
            let slot = self.slot(TypeId::TEXT, None);
            self.builder.store(slot, address, Access::aligned(Align::natural(Type::PTR)));
            slot
        })
    }

    /// Whether a scalar variable lives in a slot, given whether it `changes`.
    pub(super) fn needs_slot(&self, changes: bool) -> bool {
        changes || self.unit.options.variables_in_slots
    }

    /// Where the caller wants the result, if that goes through memory.
    fn result_address(&self) -> Option<Value> {
        let func = &self.builder.func;
        matches!(self.result, Some(Route::Memory(_))).then(|| func.params(func.entry())[0])
    }

    /// Returns from the function.
    pub(super) fn leave(&mut self, value: Option<ExprId>) {
        let position = self.builder.position;
        let mut results = SmallVec::<[Value; 2]>::new();
        match (value.zip(self.result), self.result_address()) {
            (Some((value, _)), Some(address)) => self.initialise(address, value),
            (Some((value, route)), None) => {
                let value = self.operand(value);
                route.send(&mut self.builder, value, &mut results);
            }
            // A `main` without a result still owes its caller a status.
            (None, _) if self.unit.module.symbols[self.builder.func.symbol].name == "main" => {
                results.push(self.builder.func.int(Type::I32, 0));
            }
            (None, _) => {}
        }
        self.builder.position = position;
        self.builder.ret(&results);
    }
}
