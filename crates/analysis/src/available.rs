//! Available expressions, solved sparsely.
//!
//! In SSA form nothing kills an expression, and an expression on memory names the state that it
//! reads. So one computation is available exactly in the blocks that it dominates, and the whole
//! solution is a list of computations for each expression. `gvn` adds the points that several
//! computations cover together.

use std::hash::{BuildHasher, Hash, Hasher};

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::FxBuildHasher;
use sinopia_flow::Dominators;
use sinopia_ir::{Block, Effects, Expr, Function, Opcode, Type, Value};

/// How many computations of one expression a search looks at.
const MAX_CANDIDATES: usize = 16;

/// What makes two computations the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    expr: Expr,
    /// The version of memory that is read.
    memory: u32,
    /// A load's distance from its operand, or a call's signature.
    detail: u32,
}

impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let [a, b, c] = self.expr.args.map(Value::as_bits);
        state.write_u64(pair(a, b));
        state.write_u64(pair(c ^ self.detail, self.memory << 8 ^ self.expr.opcode as u32));
    }
}

impl Key {
    /// The key of a pure operation.
    #[inline]
    pub fn pure(expr: Expr) -> Self {
        Self::in_state(expr, 0)
    }

    /// The key of any operation, in the state of memory that has this number.
    #[inline]
    pub fn in_state(expr: Expr, memory: u32) -> Self {
        Self { expr: expr.normalized(), memory, detail: 0 }
    }

    /// The key of a load at a distance from `anchor`, unless that is huge. Equal numbers for
    /// `memory` must mean equal contents there.
    #[inline]
    pub fn load(ty: Type, (anchor, distance): (Value, i64), memory: u32) -> Option<Self> {
        Some(Self {
            expr: Expr::new(Opcode::Load, ty, &[anchor]),
            memory,
            detail: i32::try_from(distance).ok()? as u32,
        })
    }

    /// The key of a call that writes nothing, with one result and at most two arguments.
    pub fn call(func: &Function, inst: Value, memory: u32) -> Option<Self> {
        let (call, effects) = (func.as_call(inst)?, func.effects(inst));
        let repeatable = !effects.contains(Effects::WRITES)
            && !call.attrs.contains(sinopia_ir::Attrs::ALLOCATES);
        (repeatable && call.args.len() <= 2 && func.results(inst).len() == 1).then(|| {
            let args =
                std::array::from_fn(|index| *func.args(inst).get(index).unwrap_or(&call.callee));
            let memory = if effects.contains(Effects::READS) { memory } else { 0 };
            Self {
                expr: Expr { opcode: Opcode::Call, ty: func.ty(inst), args },
                memory,
                detail: call.signature.as_u32(),
            }
        })
    }
}

#[derive(Clone, Copy, Debug)]
struct Computation {
    key: Key,
    value: Value,
    block: Block,
    earlier: Option<u32>,
}

/// The computations of each expression that have been seen so far.
#[derive(Debug)]
pub struct AvailableExpressions<'a> {
    tree: &'a Dominators<Block>,
    /// The index of the latest computation of each key. Keys stay out of it, so that it fits the cache.
    latest: HashTable<u32>,
    computations: Vec<Computation>,
}

impl<'a> AvailableExpressions<'a> {
    /// An empty table, with room for the expressions of `func`.
    pub fn new(func: &Function, tree: &'a Dominators<Block>) -> Self {
        let latest = HashTable::with_capacity(func.inst_count());
        Self { tree, latest, computations: Vec::with_capacity(func.inst_count()) }
    }

    /// The value of `key` if that is available in `block`. Otherwise notes that `value` is.
    ///
    /// Blocks must come in the dominator tree's preorder. Then only the latest computation can
    /// dominate `block`: an earlier one that did would have made the latest redundant.
    #[inline]
    pub fn find_or_add(&mut self, key: Key, value: Value, block: Block) -> Option<Value> {
        let tree = self.tree;
        self.add_unless(key, value, block, |known| tree.dominates(known, block))
    }

    /// Notes that `value` is that of `key`, in all that `block` dominates.
    pub fn add(&mut self, key: Key, value: Value, block: Block) {
        self.add_unless(key, value, block, |_| false);
    }

    /// Adds a computation, or gives the value of the latest one if its block `serves`.
    #[inline]
    fn add_unless(
        &mut self,
        key: Key,
        value: Value,
        block: Block,
        serves: impl FnOnce(Block) -> bool,
    ) -> Option<Value> {
        let new = self.computations.len() as u32;
        let at = |&index: &u32| &self.computations[index as usize];
        let hash = |key| FxBuildHasher.hash_one(key);
        let earlier = match self.latest.entry(
            hash(key),
            |known| at(known).key == key,
            |known| hash(at(known).key),
        ) {
            Entry::Occupied(latest) if serves(at(latest.get()).block) => {
                return Some(at(latest.get()).value);
            }
            Entry::Occupied(latest) => Some(std::mem::replace(latest.into_mut(), new)),
            Entry::Vacant(place) => {
                place.insert(new);
                None
            }
        };
        self.computations.push(Computation { key, value, block, earlier });
        None
    }

    /// The value of `key`, if that is available at the end of `block`.
    pub fn find(&self, key: &Key, block: Block) -> Option<Value> {
        self.all(key).find(|known| self.tree.dominates(known.block, block)).map(|known| known.value)
    }

    /// Whether anything but `except` computes `key`.
    pub fn is_computed(&self, key: &Key, except: Value) -> bool {
        self.all(key).any(|known| known.value != except)
    }

    fn all(&self, key: &Key) -> impl Iterator<Item = &Computation> {
        let at = |&index: &u32| &self.computations[index as usize];
        let latest = self.latest.find(FxBuildHasher.hash_one(key), |known| at(known).key == *key);
        std::iter::successors(latest.map(at), move |known| known.earlier.as_ref().map(at))
            .take(MAX_CANDIDATES)
    }
}
