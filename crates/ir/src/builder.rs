//! Adds instructions to a function, one after another.

use crate::{
    Access, Block, Call, Edge, Expr, Flags, Function, Opcode, Place, Position, Shape, Signature,
    Type, Value,
};

/// Where an edge leads, and its arguments.
pub type Target<'a> = (Block, &'a [Value]);

/// Makes instructions at one place, with one source position. It folds nothing and checks nothing.
#[derive(Debug)]
pub struct Builder<'f> {
    /// The function, for its constants, blocks and slots.
    pub func: &'f mut Function,
    /// Where the next instruction goes.
    pub place: Place,
    /// The position that it gets.
    pub position: Position,
}

impl<'f> Builder<'f> {
    /// A builder that appends to `block`.
    pub fn at_end(func: &'f mut Function, block: Block) -> Self {
        Self { func, place: Place::End(block), position: Position::unknown() }
    }

    /// A builder that inserts before `inst`, with its position.
    pub fn before(func: &'f mut Function, inst: Value) -> Self {
        Self { position: func.position(inst), func, place: Place::Before(inst) }
    }

    /// Appends to `block` from now on.
    pub fn switch_to(&mut self, block: Block) {
        self.place = Place::End(block);
    }

    /// The block that is being added to.
    pub fn block(&self) -> Block {
        match self.place {
            Place::End(block) => block,
            Place::Before(inst) => self.func.block_of(inst),
        }
    }

    /// Any instruction but a call. A terminator's edges are added afterwards.
    #[inline(always)]
    pub fn inst(&mut self, opcode: Opcode, flags: Flags, ty: Type, operands: &[Value]) -> Value {
        let inst = self.func.create(opcode, ty, operands, self.position);
        self.func.set_flags(inst, flags);
        self.func.insert(inst, self.place);
        inst
    }

    /// An instruction that computes `expr`.
    pub fn expr(&mut self, expr: Expr, flags: Flags) -> Value {
        self.inst(expr.opcode, flags, expr.ty, expr.operands())
    }

    /// An operation whose result has its operand's type.
    pub fn unary(&mut self, opcode: Opcode, operand: Value) -> Value {
        self.cast(opcode, self.func.ty(operand), operand)
    }

    /// Arithmetic, a comparison or `ptradd`.
    #[inline]
    pub fn binary(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        self.binary_with(opcode, Flags::empty(), a, b)
    }

    /// Like [`Builder::binary`], with flags.
    #[inline]
    pub fn binary_with(&mut self, opcode: Opcode, flags: Flags, a: Value, b: Value) -> Value {
        let ty =
            if matches!(opcode.shape(), Shape::Compare(_)) { Type::I1 } else { self.func.ty(a) };
        self.inst(opcode, flags, ty, &[a, b])
    }

    /// Like [`Builder::binary`], with an integer constant of the type of `a` on the right.
    pub fn binary_imm(&mut self, opcode: Opcode, a: Value, b: i64) -> Value {
        let b = self.func.int(self.func.ty(a), b);
        self.binary(opcode, a, b)
    }

    /// A conversion to `ty`.
    pub fn cast(&mut self, opcode: Opcode, ty: Type, operand: Value) -> Value {
        self.inst(opcode, Flags::empty(), ty, &[operand])
    }

    /// An integer truncated or extended to `ty`, or itself if it has that type.
    pub fn resize(&mut self, integer: Value, ty: Type, signed: bool) -> Value {
        match self.func.ty(integer).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Equal => integer,
            std::cmp::Ordering::Greater => self.cast(Opcode::Trunc, ty, integer),
            std::cmp::Ordering::Less => {
                self.cast(if signed { Opcode::Sext } else { Opcode::Zext }, ty, integer)
            }
        }
    }

    /// The bits of `value` as another type of the same width, or itself if it has that type.
    pub fn reinterpret(&mut self, mut value: Value, ty: Type) -> Value {
        if self.func.ty(value) == Type::PTR && ty != Type::PTR {
            value = self.cast(Opcode::Ptrtoint, Type::I64, value);
        }
        match self.func.ty(value) {
            from if from == ty => value,
            _ if ty == Type::PTR => {
                let integer = self.reinterpret(value, Type::I64);
                self.cast(Opcode::Inttoptr, ty, integer)
            }
            _ => self.cast(Opcode::Bitcast, ty, value),
        }
    }

    /// `if_true` or `if_false`, by `condition`.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.inst(
            Opcode::Select,
            Flags::empty(),
            self.func.ty(if_true),
            &[condition, if_true, if_false],
        )
    }

    /// One lane of `vector`.
    pub fn lane(&mut self, vector: Value, index: u32) -> Value {
        let (ty, index) = (self.func.ty(vector).lane(), self.func.int(Type::I8, index.into()));
        self.inst(Opcode::ExtractLane, Flags::empty(), ty, &[vector, index])
    }

    /// The vector `ty` that has these `lanes`.
    pub fn vector(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let mut vector = self.cast(Opcode::Splat, ty, lanes[0]);
        for (index, &lane) in (0..).zip(lanes).filter(|&(_, &lane)| lane != lanes[0]) {
            let index = self.func.int(Type::I8, index);
            vector = self.inst(Opcode::InsertLane, Flags::empty(), ty, &[vector, lane, index]);
        }
        vector
    }

    /// The address `bytes` further into the same object; `address` itself for zero.
    #[inline]
    pub fn offset(&mut self, address: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return address;
        }
        let bytes = self.func.int(Type::I64, bytes);
        self.binary_with(Opcode::Ptradd, Flags::INBOUNDS, address, bytes)
    }

    /// Reads a `ty` at `address`.
    #[inline]
    pub fn load(&mut self, ty: Type, address: Value, access: Access) -> Value {
        self.memory(Opcode::Load, ty, &[address], access)
    }

    /// Writes `value` at `address`.
    #[inline]
    pub fn store(&mut self, address: Value, value: Value, access: Access) -> Value {
        self.memory(Opcode::Store, Type::VOID, &[address, value], access)
    }

    /// Copies `length` bytes. The ranges are equal or do not overlap.
    pub fn memcpy(&mut self, to: Value, from: Value, length: u64, access: Access) -> Value {
        let length = self.func.constant(Type::I64, length.into());
        self.memory(Opcode::Memcpy, Type::VOID, &[to, from, length], access)
    }

    /// Fills `length` bytes with the `i8` value `byte`.
    pub fn memset(&mut self, to: Value, byte: Value, length: u64, access: Access) -> Value {
        let length = self.func.constant(Type::I64, length.into());
        self.memory(Opcode::Memset, Type::VOID, &[to, byte, length], access)
    }

    /// Any instruction that [`Opcode::has_access`].
    #[inline]
    pub fn memory(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Value],
        access: Access,
    ) -> Value {
        let inst = self.inst(opcode, Flags::empty(), ty, operands);
        self.func.set_access(inst, access);
        inst
    }

    /// An instruction without result or flags, such as a lifetime marker.
    pub fn effect(&mut self, opcode: Opcode, operands: &[Value]) -> Value {
        self.inst(opcode, Flags::empty(), Type::VOID, operands)
    }

    /// A call, where `signature` is the one that `call` names. [`Function::results`] has its results.
    pub fn call(&mut self, call: Call<'_>, signature: &Signature) -> Value {
        let inst = self.func.create_call(
            call,
            signature.results.iter().map(|result| result.ty),
            self.position,
        );
        self.func.insert(inst, self.place);
        inst
    }

    /// Ends the block with a jump.
    pub fn jump(&mut self, to: Block, args: &[Value]) -> Edge {
        self.func.add_jump(self.block(), to, args, self.position)
    }

    /// Ends the block with a branch, and gives its two edges.
    pub fn branch(
        &mut self,
        condition: Value,
        if_true: Target<'_>,
        if_false: Target<'_>,
    ) -> [Edge; 2] {
        self.effect(Opcode::Branch, &[condition]);
        [if_true, if_false].map(|(to, args)| self.func.add_edge(self.block(), to, args))
    }

    /// Ends the block with a switch. Each case has a distinct constant of the type of `selector`.
    pub fn switch(&mut self, selector: Value, default: Target<'_>, cases: &[(Value, Target<'_>)]) {
        let operands: Vec<_> =
            std::iter::once(selector).chain(cases.iter().map(|case| case.0)).collect();
        self.effect(Opcode::Switch, &operands);
        for (to, args) in std::iter::once(default).chain(cases.iter().map(|case| case.1)) {
            self.func.add_edge(self.block(), to, args);
        }
    }

    /// Ends the block by returning `results`.
    pub fn ret(&mut self, results: &[Value]) {
        self.effect(Opcode::Return, results);
    }

    /// Ends a block whose end is never reached.
    pub fn unreachable(&mut self) {
        self.effect(Opcode::Unreachable, &[]);
    }
}
