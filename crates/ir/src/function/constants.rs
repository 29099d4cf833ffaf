//! Constants and addresses. Each is made once, and stands in no block.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{Function, Node};
use crate::{Opcode, Position, Slot, Symbol, Type, Value};

impl Node {
    /// Of a constant. Nearly all differ in their low word, their symbol or their type.
    #[inline]
    fn hash(&self) -> u64 {
        let [low, high, top] = self.args.map(Value::as_bits);
        let rest = self.extra ^ high.rotate_left(11) ^ top.rotate_left(22) ^ self.ty.bits() << 24;
        FxBuildHasher.hash_one(u64::from(low) << 32 | u64::from(rest))
    }

    #[inline]
    fn is_same_constant(&self, other: &Self) -> bool {
        (self.args, self.extra, self.ty, self.opcode)
            == (other.args, other.extra, other.ty, other.opcode)
    }

    #[inline]
    fn bits(&self) -> u128 {
        let [low, high, top] = self.args.map(Value::as_bits);
        [low, high, top, self.extra].iter().rfold(0, |high, &word| high << 32 | u128::from(word))
    }
}

/// Constants.
impl Function {
    /// The constant with these bits, cut to the width of `ty`.
    pub fn constant(&mut self, ty: Type, bits: u128) -> Value {
        let bits = bits & ty.mask();
        let args = [0, 32, 64].map(|shift| Value::from_bits((bits >> shift) as u32));
        self.intern(Node::new(Opcode::Const, ty, args, (bits >> 96) as u32))
    }

    /// The integer constant `number`, wrapped to `ty`.
    pub fn int(&mut self, ty: Type, number: i64) -> Value {
        self.constant(ty, number as u128)
    }

    /// The float constant nearest to `number`.
    pub fn float(&mut self, ty: Type, number: f64) -> Value {
        self.constant(ty, ty.float_bits(number))
    }

    /// The constant `true` or `false`.
    pub fn bool(&mut self, truth: bool) -> Value {
        self.constant(Type::I1, truth.into())
    }

    /// The poison value of `ty`.
    pub fn poison(&mut self, ty: Type) -> Value {
        self.intern(Node::leaf(Opcode::Poison, ty, 0))
    }

    /// The address of `symbol`.
    pub fn symbol_address(&mut self, symbol: Symbol) -> Value {
        self.intern(Node::leaf(Opcode::Symbol, Type::PTR, symbol.as_u32()))
    }

    /// The address of `slot`.
    pub fn slot_address(&mut self, slot: Slot) -> Value {
        self.intern(Node::leaf(Opcode::Slot, Type::PTR, slot.as_u32()))
    }

    #[inline(always)]
    pub(super) fn intern(&mut self, node: Node) -> Value {
        let is_same = |&known: &Value| self.nodes[known].is_same_constant(&node);
        self.constants
            .find(node.hash(), is_same)
            .copied()
            .unwrap_or_else(|| self.add_constant(node))
    }

    #[inline(never)]
    fn add_constant(&mut self, node: Node) -> Value {
        let new = self.push_node(node, Position::unknown());
        self.constants.insert_unique(node.hash(), new, |&known| self.nodes[known].hash());
        new
    }

    pub(super) fn reserve_constants(&mut self, count: usize) {
        self.constants.reserve(count, |&known| self.nodes[known].hash());
    }

    pub(super) fn rehash_constants(&mut self) {
        let hash = |&known: &Value| self.nodes[known].hash();
        for known in std::mem::take(&mut self.constants) {
            self.constants.insert_unique(hash(&known), known, hash);
        }
    }

    /// The bits of `value`, if it is a [`Opcode::Const`].
    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<u128> {
        let node = &self.nodes[value];
        (node.opcode == Opcode::Const).then(|| node.bits())
    }

    /// The signed number that `value` is, if it is a constant that fits.
    #[inline]
    pub fn as_int(&self, value: Value) -> Option<i64> {
        let (bits, ty) = (self.as_constant(value)?, self.ty(value));
        if ty == Type::I64 { Some(bits as i64) } else { ty.signed(bits).try_into().ok() }
    }

    /// The symbol that `value` is the address of.
    #[inline]
    pub fn as_symbol(&self, value: Value) -> Option<Symbol> {
        let node = &self.nodes[value];
        (node.opcode == Opcode::Symbol).then(|| Symbol::from_u32(node.extra))
    }

    /// The slot that `value` is the address of.
    #[inline]
    pub fn as_slot(&self, value: Value) -> Option<Slot> {
        let node = &self.nodes[value];
        (node.opcode == Opcode::Slot).then(|| Slot::from_u32(node.extra))
    }
}
