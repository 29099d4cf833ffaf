//! Lowers places, and the arrays and structs that only ever live in them.

use super::function::{Home, Lowering};
use super::runtime::Trap;
use crate::arithmetic;
use crate::check::Meaning;
use crate::syntax::ast::*;
use crate::types::{Type, TypeId};
use sinopia_ir::{self as ir, Access, Flags, Opcode, Value};

/// The longest `[E; N]` that is filled without a loop.
const UNROLLED_FILL: u64 = 8;

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) address: Value,
    ty: TypeId,
    /// The flags of a step further into the place.
    flags: Flags,
    /// Whether a pointer can reach it, and leave any byte where a `bool` belongs.
    exposed: bool,
}

impl Place {
    fn new(address: Value, ty: TypeId) -> Self {
        Self { address, ty, flags: Flags::INBOUNDS, exposed: true }
    }
}

impl Lowering<'_, '_> {
    /// The place of the local `id`, which is at `address`.
    pub(super) fn variable(&self, id: LocalId, address: Value) -> Place {
        let local = self.facts.locals[id];
        Place { exposed: local.address_taken, ..Place::new(address, local.ty) }
    }

    fn access(&self, ty: TypeId) -> Access {
        Access::aligned(self.facts.types.align(ty))
    }

    pub(super) fn load(&mut self, Place { address, ty, exposed, .. }: Place) -> Value {
        if ty == TypeId::BOOL && exposed {
            let byte = self.builder.load(ir::Type::I8, address, self.access(ty));
            return self.builder.binary_imm(Opcode::Ne, byte, 0);
        }
        self.builder.load(self.facts.types[ty].in_register(), address, self.access(ty))
    }

    pub(super) fn store(&mut self, Place { address, ty, exposed, .. }: Place, mut value: Value) {
        if ty == TypeId::BOOL && exposed {
            value = arithmetic::resize(&mut self.builder, value, ir::Type::I8, false);
        }
        self.builder.store(address, value, self.access(ty));
    }

    /// Where `expr` is, to be read or written. An aggregate that is nowhere gets a temporary.
    pub(super) fn place(&mut self, expr: ExprId) -> Place {
        self.place_with(expr, Flags::INBOUNDS)
    }

    /// `raw` has the flags of steps from a raw pointer, which may dangle if nothing is accessed.
    pub(super) fn place_with(&mut self, expr: ExprId, raw: Flags) -> Place {
        let ty = self.facts.exprs[expr].ty;
        match (self.facts.exprs[expr].meaning, self.facts.program.exprs[expr].kind) {
            (Meaning::Local(local), _) => match self.homes[local] {
                Some(Home::Memory(address)) => self.variable(local, address),
                _ => unreachable!("a variable that is used as a place has a slot"),
            },
            (Meaning::Global(id), _) => {
                Place::new(self.builder.func.symbol_address(self.unit.symbol(id)), ty)
            }
            (_, ExprKind::Unary(_, pointer)) => {
                Place { flags: raw, ..Place::new(self.scalar(pointer), ty) }
            }
            (_, ExprKind::Field(base, field)) => {
                let whole = self.container(base, raw);
                let Type::Struct(item, _) = self.facts.types[whole.ty] else {
                    unreachable!("only structs have fields")
                };
                let offset = self.facts.types.fields[&(item, field.name)].offset;
                let offset = self.builder.func.constant(ir::Type::I64, offset.into());
                self.locate(field.span.start);
                let address = self.advance(whole.address, offset, whole.flags);
                Place { flags: whole.flags, ..Place::new(address, ty) }
            }
            (_, ExprKind::Index { base, index, at }) => self.element(base, index, at, ty, raw),
            _ => {
                let temporary = self.temporary(ty);
                self.initialise(temporary, expr);
                Place::new(temporary, ty)
            }
        }
    }

    /// The aggregate that `base` is, or what it points to.
    fn container(&mut self, base: ExprId, raw: Flags) -> Place {
        match self.facts.type_of(base) {
            Type::Pointer(target) => Place { flags: raw, ..Place::new(self.scalar(base), target) },
            _ => self.place_with(base, raw),
        }
    }

    fn advance(&mut self, address: Value, offset: Value, flags: Flags) -> Value {
        match self.builder.func.as_constant(offset) {
            Some(0) => address,
            _ => self.builder.binary_with(Opcode::Ptradd, flags, address, offset),
        }
    }

    fn element(&mut self, base: ExprId, index: ExprId, at: u32, ty: TypeId, raw: Flags) -> Place {
        let whole = self.container(base, raw);
        let index_type = self.facts.type_of(index);
        let index = self.scalar(index);
        self.locate(at);
        let signed = index_type.is_signed();
        let index = arithmetic::resize(&mut self.builder, index, ir::Type::I64, signed);
        let address = if let Type::Array(_, length) = self.facts.type_of(base) {
            if signed || index_type.in_register().mask() >= length.into() {
                let length = self.builder.func.constant(ir::Type::I64, length.into());
                let within = arithmetic::compare(&mut self.builder, Opcode::Ult, index, length);
                self.trap_unless(within, Trap::Index);
            }
            let offset = self.scale(index, ty, Flags::NSW | Flags::NUW);
            self.advance(whole.address, offset, whole.flags)
        } else {
            // The pointer itself may lie outside the object that the index leads back into.
            let offset = self.scale(index, ty, Flags::empty());
            self.advance(whole.address, offset, Flags::empty())
        };
        Place { flags: whole.flags, ..Place::new(address, ty) }
    }

    /// The offset of the element at `index`.
    fn scale(&mut self, index: Value, element: TypeId, flags: Flags) -> Value {
        let (opcode, operand) = match self.facts.types.size(element) {
            1 => return index,
            size if size.is_power_of_two() => (Opcode::Shl, size.ilog2().into()),
            size => (Opcode::Mul, size),
        };
        let operand = self.builder.func.constant(ir::Type::I64, operand.into());
        arithmetic::fold(&mut self.builder, opcode, flags, ir::Type::I64, &[index, operand])
    }

    pub(super) fn zero(&mut self, address: Value, ty: TypeId) {
        let zero = self.builder.func.int(ir::Type::I8, 0);
        self.builder.memset(address, zero, self.facts.types.size(ty), self.access(ty));
    }

    /// Puts the scalar `value`, or a copy of the aggregate at that address, at `address`.
    pub(super) fn put(&mut self, address: Value, value: Value, ty: TypeId) {
        if self.facts.types[ty].is_aggregate() {
            self.builder.memcpy(address, value, self.facts.types.size(ty), self.access(ty));
        } else {
            self.store(Place::new(address, ty), value);
        }
    }

    /// Assigns the aggregate `expr` to `address`, which `expr` may read.
    pub(super) fn overwrite(&mut self, address: Value, expr: ExprId) {
        match self.facts.program.exprs[expr].kind {
            // Its one element is complete before anything is written.
            ExprKind::Repeat { element, .. } if !self.facts.type_of(element).is_aggregate() => {
                self.initialise(address, expr);
            }
            _ => {
                let source = self.operand(expr);
                self.put(address, source, self.facts.exprs[expr].ty);
            }
        }
    }

    /// Evaluates `expr` into `address`, which nothing else can reach yet.
    pub(super) fn initialise(&mut self, address: Value, expr: ExprId) {
        match (self.facts.program.exprs[expr].kind, self.facts.type_of(expr)) {
            (ExprKind::Struct(_, fields), Type::Struct(item, _)) => {
                for &(field, value) in fields {
                    let offset = self.facts.types.fields[&(item, field.name)].offset;
                    let field = self.builder.offset(address, offset as i64);
                    self.initialise(field, value);
                }
            }
            (ExprKind::Array(elements), Type::Array(ty, _)) => {
                let stride = self.facts.types.size(ty) as i64;
                for (index, &value) in (0..).zip(elements) {
                    let element = self.builder.offset(address, index * stride);
                    self.initialise(element, value);
                }
            }
            (ExprKind::Repeat { element, .. }, Type::Array(ty, count)) => {
                self.fill(address, element, ty, count);
            }
            (ExprKind::Call(..), ty) if ty.is_aggregate() => _ = self.call(expr, Some(address)),
            _ => {
                let value = self.operand(expr);
                self.put(address, value, self.facts.exprs[expr].ty);
            }
        }
    }

    fn fill(&mut self, address: Value, element: ExprId, ty: TypeId, count: u64) {
        let stride = self.facts.types.size(ty);
        let (value, done) = if self.facts.types[ty].is_aggregate() {
            self.initialise(address, element);
            (address, 1)
        } else {
            let value = self.scalar(element);
            if let Some(byte) = self.repeated_byte(value, stride) {
                self.builder.memset(address, byte, stride * count, self.access(ty));
                return;
            }
            (value, 0)
        };
        if count <= UNROLLED_FILL {
            for index in done..count {
                let element = self.builder.offset(address, (index * stride) as i64);
                self.put(element, value, ty);
            }
            return;
        }
        let (body, after) = (self.new_block(), self.new_block());
        let index = self.builder.func.add_param(body, ir::Type::I64);
        let [first, one] = [done, 1].map(|n| self.builder.func.constant(ir::Type::I64, n.into()));
        self.builder.jump(body, &[first]);
        self.builder.switch_to(body);
        let offset = self.scale(index, ty, Flags::NSW | Flags::NUW);
        let element = self.advance(address, offset, Flags::INBOUNDS);
        self.put(element, value, ty);
        let next = self.builder.binary_with(Opcode::Add, Flags::NSW | Flags::NUW, index, one);
        let more = self.builder.binary_imm(Opcode::Ult, next, count as i64);
        self.builder.branch(more, (body, &[next]), (after, &[]));
        self.builder.switch_to(after);
    }

    /// The byte that all `size` bytes of `value` are, if they are one.
    fn repeated_byte(&mut self, value: Value, size: u64) -> Option<Value> {
        if size == 1 {
            return Some(arithmetic::resize(&mut self.builder, value, ir::Type::I8, false));
        }
        let bytes = self.builder.func.as_constant(value)?.to_le_bytes();
        let uniform = bytes[..size as usize].iter().all(|&byte| byte == bytes[0]);
        uniform.then(|| self.builder.func.constant(ir::Type::I8, bytes[0].into()))
    }
}
