//! Removes the redundancies that only show across joins.
//!
//! An expression is available at a join if, rewritten in terms of each edge's arguments, it is
//! available at the end of each predecessor. That is the available-expressions problem for one
//! expression, solved backward from the point that asks, assuming the best round cycles, under a
//! budget. Where an edge lacks the value, computing it there makes the redundancy full. That is
//! done if the edges are taken less often than the instruction runs, and if it cannot fault there.

use sinopia_analysis::{Definition, Key, MemoryState, split_constant_offset};
use sinopia_ir::{
    Block, Builder, Edge, Effects, Expr, Flags, Function, Opcode, Place, Type, Value,
};
use smallvec::SmallVec;

use super::Numbering;
use super::loads::{Contents, Read};
use super::params::merge_congruent;
use crate::Outcome;
use crate::edit::{absorb, displaced};

/// How many edges the search for one instruction may follow.
const EDGE_BUDGET: usize = 24;
/// On how many edges one instruction may be computed anew.
const MAX_INSERTIONS: usize = 2;
/// Those must be taken at most this often, for each time that the instruction runs.
const MAX_COST: f32 = 0.75;
/// How many operations deep an operand is rewritten across an edge.
const MAX_DEPTH: usize = 3;

/// An instruction that no dominator makes redundant.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub inst: Value,
    pub wanted: Wanted,
    /// Whether it runs whenever its block starts.
    pub is_certain: bool,
}

/// An expression at some point of the search.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    Pure(Expr),
    /// A read, and the state since which its bytes are unchanged.
    Load(Read, MemoryState),
}

impl Wanted {
    fn key(self) -> Option<Key> {
        match self {
            Self::Pure(expr) => Some(Key::pure(expr)),
            Self::Load(read, clobber) => read.key(clobber),
        }
    }
}

/// Conditions, addresses and cheap casts are better computed again than carried in a register. An
/// extended counter would also become a second one, which the loop passes cannot follow.
pub(super) fn is_worth_a_parameter(func: &Function, expr: Expr) -> bool {
    match expr.opcode {
        Opcode::Ptradd | Opcode::Trunc | Opcode::Freeze | Opcode::Ptrtoint | Opcode::Inttoptr => {
            false
        }
        Opcode::Zext | Opcode::Sext => false,
        Opcode::Shl => !matches!(func.as_int(expr.args[1]), Some(1..=3)),
        _ => expr.ty != Type::I1,
    }
}

/// Where an edge gets the value from.
#[derive(Clone, Copy)]
enum Supply {
    Existing(Value),
    /// The parameter of this entry of `joins`.
    Join(usize),
    /// A new instruction on the edge.
    Insert(Wanted),
}

/// A block that would get a parameter for the value.
struct Join {
    block: Block,
    wanted: Wanted,
    supplies: SmallVec<[(Edge, Supply); 2]>,
}

struct Search<'s, 'a> {
    numbering: &'s mut Numbering<'a>,
    candidate: Candidate,
    joins: &'s mut Vec<Join>,
    budget: usize,
}

/// Removes the candidates that can go. Tells how many, and whether edges were split for that.
pub(super) fn eliminate(
    numbering: &mut Numbering<'_>,
    candidates: &[Candidate],
) -> (usize, Outcome) {
    let mut joins = Vec::new();
    let mut on_edges = Vec::new();
    let mut widened = Vec::new();
    let mut removed = 0;
    for &candidate in candidates {
        let func = &*numbering.func;
        let wanted = match candidate.wanted {
            Wanted::Pure(expr) => Wanted::Pure(expr.map(|operand| func.resolve(operand))),
            Wanted::Load(read, clobber) => {
                Wanted::Load(Read::new(func, candidate.inst, read.ty), clobber)
            }
        };
        if matches!(wanted, Wanted::Pure(expr) if is_stuck(func, expr, candidate.inst)) {
            continue;
        }
        // An earlier candidate may have made a parameter that serves this one too.
        let made = wanted
            .key()
            .and_then(|key| numbering.available.find(&key, func.block_of(candidate.inst)));
        if let Some(param) = made.filter(|&made| func.opcode(made) == Opcode::Param) {
            numbering.func.replace(candidate.inst, param);
            removed += 1;
            continue;
        }
        joins.clear();
        let mut search = Search {
            numbering,
            candidate: Candidate { wanted, ..candidate },
            joins: &mut joins,
            budget: EDGE_BUDGET,
        };
        if search.across_join(wanted, search.numbering.func.block_of(candidate.inst)).is_some()
            && search.pays()
        {
            search.commit(&mut on_edges);
            widened.extend(joins.iter().map(|join| join.block));
            removed += 1;
        }
    }
    // A new parameter may only repeat one that was there.
    widened.sort_unstable();
    widened.dedup();
    widened.into_iter().for_each(|block| _ = merge_congruent(numbering.func, block));
    // Splitting waits until now, so that the dominator tree holds throughout the search.
    on_edges.sort_by_key(|&(edge, _)| edge);
    for group in on_edges.chunk_by(|a, b| a.0 == b.0) {
        let block = numbering.func.split_edge(group[0].0);
        let jump = numbering.func.terminator(block);
        group.iter().for_each(|&(_, inst)| numbering.func.insert(inst, Place::Before(jump)));
    }
    (removed, Outcome::Control.when(!on_edges.is_empty()))
}

/// Whether `expr` has an operand in the block of `inst` that was a candidate before it, and stayed.
/// Some edge lacks that one, so `expr` has no spelling there.
fn is_stuck(func: &Function, expr: Expr, inst: Value) -> bool {
    expr.operands().iter().any(|&operand| {
        func.is_placed(operand)
            && func.block_of(operand) == func.block_of(inst)
            && (!func.opcode(operand).is_pure() || is_worth_a_parameter(func, func.expr(operand)))
    })
}

impl Search<'_, '_> {
    /// Finds `wanted`, which nothing in or above `block` supplies, on the edges into a join above.
    fn across_join(&mut self, wanted: Wanted, block: Block) -> Option<Supply> {
        let join = self.promising_join(wanted, block)?;
        if let Some(known) =
            self.joins.iter().position(|known| known.block == join && known.wanted == wanted)
        {
            return Some(Supply::Join(known));
        }
        let index = self.joins.len();
        self.budget = self.budget.checked_sub(self.numbering.func.pred_count(join))?;
        self.joins.push(Join { block: join, wanted, supplies: SmallVec::new() });
        for edge in self.numbering.func.preds(join).collect::<SmallVec<[Edge; 4]>>() {
            let Some(supply) = self.on_edge(wanted, edge, index == 0) else {
                self.joins.truncate(index);
                return None;
            };
            self.joins[index].supplies.push((edge, supply));
        }
        if self.joins[index].supplies.iter().all(|(_, supply)| matches!(supply, Supply::Insert(_)))
        {
            self.joins.truncate(index);
            return None;
        }
        Some(Supply::Join(index))
    }

    /// The join above `block` beyond which `wanted` may have a value, if nothing between changes it.
    fn promising_join(&self, wanted: Wanted, block: Block) -> Option<Block> {
        let Numbering { func, tree, memory, available, .. } = &*self.numbering;
        let nearest = std::iter::successors(Some(block), |&block| tree.parent(block))
            .take(EDGE_BUDGET)
            .find(|&block| func.pred_count(block) > 1);
        let varies = |join: Block, operand| {
            func.defining_block(operand)
                .is_some_and(|defined| !tree.strictly_dominates(defined, join))
        };
        let is_elsewhere =
            || wanted.key().is_some_and(|key| available.is_computed(&key, self.candidate.inst));
        let (read, clobber) = match wanted {
            Wanted::Load(read, clobber) => (read, clobber),
            Wanted::Pure(expr) => {
                return nearest.filter(|&join| {
                    expr.operands().iter().any(|&operand| varies(join, operand)) || is_elsewhere()
                });
            }
        };
        let (changed_in, meet) = match memory.definition(clobber) {
            Definition::Entry => (func.entry(), None),
            Definition::Meet(join) => (join, Some(join)),
            Definition::Write(write, _) => (func.defining_block(write)?, None),
        };
        nearest
            .filter(|&join| {
                tree.strictly_dominates(changed_in, join)
                    && (varies(join, read.anchor) || is_elsewhere())
            })
            .or(meet)
    }

    fn on_edge(&mut self, wanted: Wanted, edge: Edge, is_first_join: bool) -> Option<Supply> {
        let from = self.numbering.func.source(edge);
        let (translated, cannot_fault) = match wanted {
            Wanted::Pure(mut expr) => {
                for index in 0..expr.operands().len() {
                    expr.args[index] = self.translate(expr.args[index], edge, MAX_DEPTH)?;
                }
                (
                    Wanted::Pure(expr),
                    !self.numbering.func.effects(self.candidate.inst).contains(Effects::MAY_FAULT),
                )
            }
            Wanted::Load(read, _) => {
                let address = self.translate(read.anchor, edge, MAX_DEPTH)?;
                let (anchor, distance) = split_constant_offset(self.numbering.func, address);
                let read = Read { anchor, distance: distance.checked_add(read.distance)?, ..read };
                match self.numbering.contents(read, self.numbering.memory.leaving(from), from) {
                    Contents::Value(value) => return Some(Supply::Existing(value)),
                    contents => {
                        let func = &*self.numbering.func;
                        let clobber = if let Contents::Unknown(clobber) = contents {
                            clobber
                        } else {
                            self.numbering.memory.leaving(from)
                        };
                        (
                            Wanted::Load(read, clobber),
                            read.location(func).is_always_readable(
                                func,
                                self.numbering.module,
                                read.access.align,
                            ),
                        )
                    }
                }
            }
        };
        if let Some(value) = self.numbering.available.find(&translated.key()?, from) {
            return Some(Supply::Existing(self.numbering.func.resolve(value)));
        }
        let func = &*self.numbering.func;
        let is_anticipated = is_first_join
            && self.candidate.is_certain
            && func.target(edge) == func.block_of(self.candidate.inst);
        let may_insert = is_anticipated || cannot_fault && matches!(wanted, Wanted::Load(..));
        self.across_join(translated, from).or(may_insert.then_some(Supply::Insert(translated)))
    }

    /// What `value`, below the target of `edge`, is in terms of the values before the edge.
    fn translate(&mut self, value: Value, edge: Edge, depth: usize) -> Option<Value> {
        let Numbering { func, tree, .. } = &*self.numbering;
        let (value, join) = (func.resolve(value), func.target(edge));
        let translated = match func.defining_block(value) {
            Some(block) if block == join && func.opcode(value) == Opcode::Param => {
                func.resolve(*func.edge_args(edge).get(func.param_index(value))?)
            }
            Some(block) if !tree.strictly_dominates(block, join) => {
                let mut expr = Some(func.expr(value)).filter(|expr| expr.opcode.is_pure())?;
                for index in 0..expr.operands().len() {
                    expr.args[index] =
                        self.translate(expr.args[index], edge, depth.checked_sub(1)?)?;
                }
                let Numbering { func, available, .. } = &mut *self.numbering;
                let found = func.resolve(available.find(&Key::pure(expr), func.source(edge))?);
                // It must not be poison where the original is not.
                return func.flags(value).contains(func.flags(found)).then_some(found);
            }
            _ => value,
        };
        // An instruction that waits for its edge to be split is in no block yet.
        let func = &*self.numbering.func;
        (func.opcode(translated).is_floating() || func.defining_block(translated).is_some())
            .then_some(translated)
    }

    fn pays(&self) -> bool {
        let func = &*self.numbering.func;
        let supplies = self.joins.iter().flat_map(|join| &join.supplies);
        let inserted: SmallVec<[Edge; 4]> = supplies
            .filter(|(_, supply)| matches!(supply, Supply::Insert(_)))
            .map(|&(edge, _)| edge)
            .collect();
        inserted.is_empty()
            || inserted.len() <= MAX_INSERTIONS && {
                let frequencies = self.numbering.analyses.frequencies(func);
                let cost: f32 = inserted.iter().map(|&edge| frequencies.edge(func, edge)).sum();
                cost <= MAX_COST * frequencies.block(func.block_of(self.candidate.inst))
            }
    }

    fn commit(&mut self, on_edges: &mut Vec<(Edge, Value)>) {
        let Numbering { func, available, .. } = &mut *self.numbering;
        let inst = self.candidate.inst;
        let params: SmallVec<[Value; 4]> =
            self.joins.iter().map(|join| func.add_param(join.block, func.ty(inst))).collect();
        for (join, &param) in self.joins.iter().zip(&params) {
            for &(edge, supply) in &join.supplies {
                let arg = match supply {
                    Supply::Join(index) => params[index],
                    Supply::Existing(value) => {
                        absorb(func, value, inst);
                        value
                    }
                    Supply::Insert(wanted) => insert(func, wanted, inst, edge, on_edges),
                };
                func.push_edge_arg(edge, arg);
            }
            // A parameter cannot give up the flags that its arguments have, so it serves loads only.
            if let Some(key) = join.wanted.key().filter(|_| matches!(join.wanted, Wanted::Load(..)))
            {
                available.add(key, param, join.block);
            }
        }
        func.replace(inst, params[0]);
    }
}

/// Computes `wanted` for `edge`, in the manner of `model`.
fn insert(
    func: &mut Function,
    wanted: Wanted,
    model: Value,
    edge: Edge,
    on_edges: &mut Vec<(Edge, Value)>,
) -> Value {
    let from = func.source(edge);
    let terminator = func.terminator(from);
    let previous = func.prev(terminator);
    let mut builder =
        Builder { position: func.position(model), ..Builder::before(func, terminator) };
    let value = match wanted {
        Wanted::Pure(expr) => builder.expr(expr, Flags::empty()),
        Wanted::Load(read, _) => {
            let address = displaced(&mut builder, read.anchor, read.distance);
            builder.load(read.ty, address, read.access)
        }
    };
    if func.succs(from).len() > 1 {
        while let Some(new) = previous
            .map_or(func.first(from), |previous| func.next(previous))
            .filter(|&next| next != terminator)
        {
            func.remove(new);
            on_edges.push((edge, new));
        }
    }
    value
}
