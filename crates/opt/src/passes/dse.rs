//! Removes the writes that nothing reads.
//!
//! From each write the search follows MemorySSA forward. A path ends well where the bytes are all
//! written again or their slot dies, and badly where something may read them. Returning, a call
//! that may not come back and going round a cycle all count as reading whatever is not private.

use rustc_hash::FxHashSet;
use sinopia_analysis::{Aliasing, Definition, Location, MemorySsa, MemoryState, Overlap};
use sinopia_flow::{DepthFirst, Dominators, Groups};
use sinopia_ir::{Block, Effects, Function, Opcode, Type, Value};
use smallvec::SmallVec;

use crate::{Context, Outcome};

/// How many uses of states the search from one write may look at.
const USE_BUDGET: usize = 96;

/// Something that sees a state of memory.
#[derive(Clone, Copy)]
enum Observer {
    /// An instruction that may read it, or after which others may.
    Reader(Value),
    /// The next state.
    Next(MemoryState),
}

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let analyses = &context.analyses;
    let memory = analyses.memory_ssa(func);
    if memory.states().len() == 1 {
        return Outcome::Unchanged;
    }
    let search = Search {
        memory,
        tree: analyses.dominators(func),
        aliasing: analyses.aliasing(func, context.module),
        observers: observers(func, analyses.order(func), memory),
    };
    let mut read_objects = None;
    let mut removed = 0;
    for (state, definition) in memory.states() {
        if let Definition::Write(write, _) = definition
            && func.opcode(write).has_access()
            && !func.is_volatile(write)
            && let Some(location) = Location::written_by(func, write)
        {
            let mut is_never_read = || {
                let read = read_objects.get_or_insert_with(|| objects_read(func));
                read.as_ref().is_some_and(|read| !read.contains(&location.object))
            };
            if search.aliasing.is_private(func, &location) && is_never_read()
                || search.is_dead(func, state, location)
            {
                func.remove(write);
                removed += 1;
            }
        }
    }
    Outcome::Instructions.when(context.count("writes removed", removed))
}

/// The objects that are read or given to a call, unless one of them cannot be traced.
fn objects_read(func: &Function) -> Option<FxHashSet<Value>> {
    let mut objects = FxHashSet::default();
    for inst in func
        .all_insts()
        .filter(|&inst| func.effects(inst).intersects(Effects::READS | Effects::MAY_NOT_CONTINUE))
    {
        let is_copy = matches!(func.opcode(inst), Opcode::Memcpy | Opcode::Memmove);
        for &pointer in
            func.args(inst)[usize::from(is_copy)..].iter().filter(|&&arg| func.ty(arg) == Type::PTR)
        {
            let object = Location::whole_object(func, pointer).object;
            match func.opcode(object) {
                Opcode::Ptradd => return None,
                Opcode::Slot | Opcode::Call => _ = objects.insert(object),
                _ => {}
            }
        }
    }
    Some(objects)
}

fn observers(
    func: &Function,
    order: &DepthFirst<Block>,
    memory: &MemorySsa,
) -> Groups<MemoryState, Observer> {
    let mut pairs = Vec::with_capacity(func.inst_count());
    for &block in order.reverse_postorder() {
        let may_leave = |&edge| order.retreats(block, func.target(edge));
        let reads = |&inst: &Value| match func.opcode(inst) {
            Opcode::Jump | Opcode::Branch | Opcode::Switch => {
                func.succs(block).iter().any(may_leave)
            }
            _ => func.effects(inst).intersects(Effects::READS | Effects::MAY_NOT_CONTINUE),
        };
        pairs.extend(
            func.insts(block)
                .filter(reads)
                .filter_map(|inst| Some((memory.before(inst)?, Observer::Reader(inst)))),
        );
    }
    for (state, definition) in memory.states() {
        match definition {
            Definition::Entry => {}
            Definition::Write(_, before) => pairs.push((before, Observer::Next(state))),
            Definition::Meet(join) => pairs.extend(
                func.preds(join)
                    .map(|edge| (memory.leaving(func.source(edge)), Observer::Next(state))),
            ),
        }
    }
    Groups::new(memory.states().len(), pairs.iter().copied())
}

struct Search<'a> {
    memory: &'a MemorySsa,
    tree: &'a Dominators<Block>,
    aliasing: Aliasing<'a>,
    observers: Groups<MemoryState, Observer>,
}

impl Search<'_> {
    fn is_dead(&self, func: &Function, written: MemoryState, mut location: Location) -> bool {
        let is_slot = func.as_slot(location.object).is_some();
        let mut budget = USE_BUDGET;
        let mut meets = SmallVec::<[MemoryState; 8]>::new();
        let mut pending = SmallVec::<[MemoryState; 8]>::from_elem(written, 1);
        while let Some(state) = pending.pop() {
            let Some(rest) = budget.checked_sub(self.observers[state].len()) else { return false };
            budget = rest;
            for &observer in &self.observers[state] {
                match observer {
                    Observer::Reader(inst) if is_slot && func.opcode(inst) == Opcode::Return => {}
                    Observer::Reader(inst)
                        if func.is_placed(inst)
                            && self.aliasing.may_read(func, inst, &location) =>
                    {
                        return false;
                    }
                    Observer::Reader(_) => {}
                    Observer::Next(next) => match self.memory.definition(next) {
                        Definition::Write(write, _)
                            if next != written && self.overwrites(func, write, &location) => {}
                        Definition::Meet(_) if meets.contains(&next) => {}
                        Definition::Meet(join) => {
                            let beyond = location.across(func, self.tree, join);
                            if beyond != location {
                                // What was cleared with more knowledge must be looked at again.
                                location = beyond;
                                meets.clear();
                            }
                            meets.push(next);
                            pending.push(next);
                        }
                        _ => pending.push(next),
                    },
                }
            }
        }
        true
    }

    /// Whether nothing of `location` is left after `write`.
    fn overwrites(&self, func: &Function, write: Value, location: &Location) -> bool {
        let Some(written) =
            func.is_placed(write).then(|| Location::written_by(func, write)).flatten()
        else {
            return false;
        };
        if func.opcode(write).is_lifetime_marker() {
            return written.object == location.object && func.as_slot(written.object).is_some();
        }
        let fits =
            |offset: u64| offset.checked_add(location.size).is_some_and(|end| end <= written.size);
        written.size != Location::UNBOUNDED
            && matches!(self.aliasing.overlap(func, &written, location), Overlap::At(offset @ 0..) if fits(offset as u64))
    }
}
