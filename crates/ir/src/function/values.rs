//! Making, reading and replacing values.

use std::hint::select_unpredictable;
use std::ops::Range;

use cranelift_entity::packed_option::ReservedValue;

use super::{Function, Node};
use crate::{Access, Attrs, Effects, Flags, Opcode, Operation, Position, Sig, Symbol, Type, Value};

/// An operation on at most three operands, apart from any instruction. Flags are not part of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    /// The operation.
    pub opcode: Opcode,
    /// The type of the result.
    pub ty: Type,
    /// The operands, and the reserved value after the last.
    pub args: [Value; 3],
}

impl Expr {
    /// `opcode` on `operands`, giving a `ty`.
    #[inline]
    pub fn new(opcode: Opcode, ty: Type, operands: &[Value]) -> Self {
        debug_assert_eq!(opcode.arity(), Some(operands.len()), "operands of {opcode:?}");
        Self {
            opcode,
            ty,
            args: std::array::from_fn(|index| operands.get(index).copied().unwrap_or(none())),
        }
    }

    /// The operands.
    #[inline]
    pub fn operands(&self) -> &[Value] {
        &self.args[..self.opcode.arity().unwrap_or(0)]
    }

    /// The same operation on what `map` makes of each operand.
    #[inline]
    pub fn map(mut self, mut map: impl FnMut(Value) -> Value) -> Self {
        for arg in &mut self.args[..self.opcode.arity().unwrap_or(0)] {
            *arg = map(*arg);
        }
        self
    }

    /// The one spelling that `a + b` shares with `b + a`, and `a < b` with `b > a`.
    #[inline]
    pub fn normalized(self) -> Self {
        let [a, b, rest] = self.args;
        match self.opcode.swapped() {
            Some(opcode) if b < a => Self { opcode, args: [b, a, rest], ..self },
            _ => self,
        }
    }
}

/// The parts of a call.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The address that is called.
    pub callee: Value,
    /// One argument for each parameter of the signature.
    pub args: &'a [Value],
    /// How arguments and results are passed.
    pub signature: Sig,
    /// What is promised of this call, besides what is promised of the callee.
    pub attrs: Attrs,
}

#[inline]
fn none() -> Value {
    Value::reserved_value()
}

impl Node {
    #[inline]
    pub(super) fn new(opcode: Opcode, ty: Type, args: [Value; 3], extra: u32) -> Self {
        let flags = Flags::empty();
        Self {
            opcode,
            flags,
            ty,
            args,
            extra,
            block: None.into(),
            prev: None.into(),
            next: None.into(),
        }
    }

    pub(super) fn leaf(opcode: Opcode, ty: Type, extra: u32) -> Self {
        Self::new(opcode, ty, [none(); 3], extra)
    }

    #[inline]
    pub(super) fn list(&self) -> Range<usize> {
        let start = self.args[0].as_bits() as usize;
        start..start + self.args[1].as_bits() as usize
    }
}

/// New instructions. They are in no block until [`Function::insert`] places them.
impl Function {
    #[inline]
    pub(super) fn push_node(&mut self, node: Node, position: Position) -> Value {
        let value = self.nodes.push(node);
        if position.is_known() {
            self.positions[value] = position;
        }
        value
    }

    /// An instruction other than a call. Its access, if it has one, promises nothing yet.
    #[inline]
    pub fn create(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Value],
        position: Position,
    ) -> Value {
        let args = match opcode.arity() {
            Some(_) => Expr::new(opcode, ty, operands).args,
            None => self.push_list(operands.iter().copied(), 0),
        };
        self.push_node(Node::new(opcode, ty, args, 0), position)
    }

    /// A call whose results have these types, at most 255 of them.
    pub fn create_call(
        &mut self,
        call: Call<'_>,
        results: impl ExactSizeIterator<Item = Type>,
        position: Position,
    ) -> Value {
        let mut results = results;
        let count = u8::try_from(results.len()).expect("a call has at most 255 results");
        let operands = std::iter::once(call.callee).chain(call.args.iter().copied());
        let args = self.push_list(operands, u32::from(call.attrs.bits()) | u32::from(count) << 16);
        let ty = results.next().unwrap_or(Type::VOID);
        let inst =
            self.push_node(Node::new(Opcode::Call, ty, args, call.signature.as_u32()), position);
        self.calls.push(inst);
        for ty in results {
            self.push_node(Node::new(Opcode::Result, ty, [inst, none(), none()], 0), position);
        }
        inst
    }

    pub(super) fn push_list(
        &mut self,
        operands: impl Iterator<Item = Value>,
        more: u32,
    ) -> [Value; 3] {
        let start = self.operand_lists.len();
        self.operand_lists.extend(operands);
        [start as u32, (self.operand_lists.len() - start) as u32, more].map(Value::from_bits)
    }

    /// A value that stands in until [`Function::replace`] says what it is, for a reader that meets
    /// a use before its definition.
    pub fn placeholder(&mut self, ty: Type) -> Value {
        self.push_node(Node::leaf(Opcode::Param, ty, 0), Position::unknown())
    }
}

/// Reading values.
impl Function {
    /// What `value` is.
    #[inline]
    pub fn opcode(&self, value: Value) -> Opcode {
        self.nodes[value].opcode
    }

    /// The type of `value`; for a call, of its first result.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.nodes[value].ty
    }

    /// The flags of `inst`.
    #[inline]
    pub fn flags(&self, inst: Value) -> Flags {
        self.nodes[inst].flags
    }

    /// Whether `inst` is a volatile access.
    #[inline]
    pub fn is_volatile(&self, inst: Value) -> bool {
        self.nodes[inst].flags.contains(Flags::VOLATILE)
    }

    /// Where `inst` came from.
    #[inline]
    pub fn position(&self, inst: Value) -> Position {
        self.positions[inst]
    }

    /// The operands of `inst`, without the arguments on its edges. Other values have none.
    #[inline]
    pub fn args(&self, inst: Value) -> &[Value] {
        let node = &self.nodes[inst];
        match node.opcode.arity() {
            Some(arity) => &node.args[..arity],
            None => &self.operand_lists[node.list()],
        }
    }

    /// One operand of `inst`.
    #[inline]
    pub fn arg(&self, inst: Value, index: usize) -> Value {
        self.args(inst)[index]
    }

    /// The opcode, type and operands of `value`. Only an instruction with a fixed number of
    /// operands has any here.
    #[inline]
    pub fn expr(&self, value: Value) -> Expr {
        let Node { opcode, ty, args, .. } = self.nodes[value];
        Expr { opcode, ty, args }
    }

    /// What [`crate::evaluate`] needs to know of a pure `inst`.
    #[inline]
    pub fn operation(&self, inst: Value) -> Operation {
        let Node { opcode, flags, ty, args, .. } = self.nodes[inst];
        Operation { opcode, flags, ty, operand_ty: self.ty(args[0]) }
    }

    /// The access of an instruction that [`Opcode::has_access`].
    #[inline]
    pub fn access(&self, inst: Value) -> Access {
        debug_assert!(self.opcode(inst).has_access());
        Access::unpack(self.nodes[inst].extra)
    }

    /// The parts of `inst`, if it is a call.
    #[inline]
    pub fn as_call(&self, inst: Value) -> Option<Call<'_>> {
        let node = &self.nodes[inst];
        (node.opcode == Opcode::Call).then(|| {
            let operands = &self.operand_lists[node.list()];
            let attrs = Attrs::from_bits_retain(node.args[2].as_bits() as u16);
            Call {
                callee: operands[0],
                args: &operands[1..],
                signature: Sig::from_u32(node.extra),
                attrs,
            }
        })
    }

    /// Each call that is in a block, in order of index. It costs nothing for the other instructions.
    #[inline]
    pub fn calls(&self) -> impl Iterator<Item = (Value, Call<'_>)> {
        let placed = self.calls.iter().filter(|&&inst| self.is_placed(inst));
        placed.filter_map(|&inst| Some((inst, self.as_call(inst)?)))
    }

    /// The function that `inst` calls by name.
    #[inline]
    pub fn direct_callee(&self, inst: Value) -> Option<Symbol> {
        self.as_symbol(self.as_call(inst)?.callee)
    }

    /// The results of `inst`: itself, unless it is `void`, and for a call the values after it.
    #[inline]
    pub fn results(
        &self,
        inst: Value,
    ) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + use<> {
        let node = &self.nodes[inst];
        let count = match node.opcode {
            Opcode::Call => node.args[2].as_bits() >> 16,
            _ => (node.ty != Type::VOID).into(),
        };
        (inst.as_u32()..inst.as_u32() + count).map(Value::from_u32)
    }

    /// The call of which `value` is a further result; any other value gives itself.
    #[inline]
    pub fn producer(&self, value: Value) -> Value {
        let node = &self.nodes[value];
        if node.opcode == Opcode::Result { node.args[0] } else { value }
    }

    /// Whether `inst` grows the frame, reads it or its arguments or can come back into it later.
    pub fn needs_own_frame(&self, inst: Value) -> bool {
        matches!(self.opcode(inst), Opcode::Alloca | Opcode::FrameAddress | Opcode::VaStart)
            || self.as_call(inst).is_some_and(|call| call.attrs.contains(Attrs::RETURNSTWICE))
    }

    /// What running `inst` can do, given its flags, attributes and constant operands.
    #[inline]
    pub fn effects(&self, inst: Value) -> Effects {
        let node = &self.nodes[inst];
        let mut effects = node.opcode.effects();
        match node.opcode {
            _ if effects.is_empty() => {}
            Opcode::Udiv | Opcode::Urem | Opcode::Sdiv | Opcode::Srem => {
                let signed = matches!(node.opcode, Opcode::Sdiv | Opcode::Srem);
                let safe = |divisor| divisor != 0 && !(signed && divisor == node.ty.mask());
                effects.set(Effects::MAY_FAULT, !self.as_constant(node.args[1]).is_some_and(safe));
            }
            Opcode::Call => {
                let attrs = Attrs::from_bits_retain(node.args[2].as_bits() as u16);
                effects.set(Effects::READS, !attrs.contains(Attrs::NOREAD));
                effects.set(Effects::WRITES, !attrs.contains(Attrs::NOWRITE));
                effects.set(Effects::MAY_NOT_CONTINUE, !attrs.contains(Attrs::WILLRETURN));
            }
            _ if node.flags.contains(Flags::VOLATILE) => effects = Effects::all(),
            _ => {}
        }
        effects
    }
}

/// Changing values.
impl Function {
    /// The operands of `inst`, to change.
    #[inline]
    pub fn args_mut(&mut self, inst: Value) -> &mut [Value] {
        let node = &mut self.nodes[inst];
        match node.opcode.arity() {
            Some(arity) => &mut node.args[..arity],
            None => &mut self.operand_lists[node.list()],
        }
    }

    /// Sets the flags of `inst`.
    #[inline]
    pub fn set_flags(&mut self, inst: Value, flags: Flags) {
        self.nodes[inst].flags = flags;
    }

    /// Sets the access of an instruction that [`Opcode::has_access`].
    #[inline]
    pub fn set_access(&mut self, inst: Value, access: Access) {
        debug_assert!(self.opcode(inst).has_access());
        self.nodes[inst].extra = access.pack();
    }

    /// Sets what is promised of a call.
    pub fn set_call_attrs(&mut self, call: Value, attrs: Attrs) {
        debug_assert_eq!(self.opcode(call), Opcode::Call);
        let word = &mut self.nodes[call].args[2];
        *word = Value::from_bits(word.as_bits() & !0xffff | u32::from(attrs.bits()));
    }

    /// Drops the arguments of `call` for which `kept` is false. `signature` describes the rest.
    pub fn retain_call_args(&mut self, call: Value, kept: &[bool], signature: Sig) {
        let node = &mut self.nodes[call];
        let args = &mut self.operand_lists[node.list()][1..];
        let mut count = 0;
        for index in (0..args.len()).filter(|&index| kept[index]) {
            args[count] = args[index];
            count += 1;
        }
        (node.args[1], node.extra) = (Value::from_bits(count as u32 + 1), signature.as_u32());
    }

    /// Sets where `inst` came from.
    pub fn set_position(&mut self, inst: Value, position: Position) {
        if self.positions[inst] != position {
            self.positions[inst] = position;
        }
    }

    /// Makes `inst` compute `expr` instead, where it stands.
    #[inline]
    pub fn rewrite(&mut self, inst: Value, expr: Expr, flags: Flags) {
        debug_assert!(expr.args[expr.operands().len()..].iter().all(|&arg| arg == none()));
        let node = &mut self.nodes[inst];
        (node.opcode, node.ty, node.args, node.flags) = (expr.opcode, expr.ty, expr.args, flags);
    }

    /// Calls `visit` on each operand of `inst`; for a terminator, on its edges' arguments too.
    #[inline(always)]
    pub fn for_each_use(&self, inst: Value, mut visit: impl FnMut(Value)) {
        self.args(inst).iter().for_each(|&arg| visit(arg));
        if self.opcode(inst).is_terminator() {
            for &edge in self.succs(self.block_of(inst)) {
                self.edge_args(edge).iter().for_each(|&arg| visit(arg));
            }
        }
    }

    /// Like [`Function::for_each_use`], but `visit` is also called on `inst`, with `false`, in place of
    /// each of three operands that it lacks. That spares a branch which cannot be predicted.
    #[inline(always)]
    pub fn for_each_field(&self, inst: Value, mut visit: impl FnMut(Value, bool)) {
        if self.opcode(inst) >= Opcode::Call {
            return self.for_each_use(inst, |used| visit(used, true));
        }
        for field in self.nodes[inst].args {
            let is_used = field != none();
            visit(select_unpredictable(is_used, field, inst), is_used);
        }
    }

    /// The instructions that use a value which `is_wanted`, and some others, in order of index. Where
    /// few values are wanted, this is quicker than a look at each use.
    #[inline]
    pub fn possible_users(&self, is_wanted: impl Fn(Value) -> bool) -> Vec<Value> {
        self.users_by_field(is_wanted, true)
    }

    /// The instructions with a field that names a value which `is_wanted`, and if `with_lists` all
    /// that have lists of operands or edges. Only its loops branch, since nothing here is predictable.
    #[inline]
    pub(super) fn users_by_field(
        &self,
        is_wanted: impl Fn(Value) -> bool,
        with_lists: bool,
    ) -> Vec<Value> {
        let unused = self.nodes.len();
        let mut wanted = vec![false; unused + 1];
        self.nodes.keys().zip(&mut wanted).for_each(|(value, wanted)| *wanted = is_wanted(value));
        let (mut users, mut count) = (vec![none(); self.inst_count + 1], 0);
        for (inst, node) in &self.nodes {
            let names = |any, field: &Value| any | wanted[(field.as_bits() as usize).min(unused)];
            let has_lists = node.opcode >= Opcode::Call;
            let is_user = node.args.iter().fold(with_lists & has_lists, names);
            users[count] = inst;
            count += usize::from(is_user & node.block.is_some());
        }
        users.truncate(count);
        users
    }

    /// Replaces each value that [`Function::for_each_use`] visits by what `map` makes of it.
    #[inline]
    pub fn map_uses(&mut self, inst: Value, mut map: impl FnMut(&mut Self, Value) -> Value) {
        let node = self.nodes[inst];
        if let Some(arity) = node.opcode.arity() {
            for index in 0..arity {
                self.nodes[inst].args[index] = map(self, node.args[index]);
            }
        } else {
            for index in node.list() {
                self.operand_lists[index] = map(self, self.operand_lists[index]);
            }
        }
        if node.opcode.is_terminator() {
            let block = self.block_of(inst);
            for succ in 0..self.succs(block).len() {
                let edge = self.succs(block)[succ];
                for index in 0..self.edge_args(edge).len() {
                    let arg = self.edge_args(edge)[index];
                    let new = map(self, arg);
                    if new != arg {
                        self.edge_args_mut(edge)[index] = new;
                    }
                }
            }
        }
    }
}
