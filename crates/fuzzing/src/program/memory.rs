//! Pointers that may or may not alias, and the accesses through them.

use sinopia_ir::{Access, AliasTag, Align, Flags, Opcode, SlotData, Type, Value};

use super::Generator;

/// Every pointer has this many writable bytes after it, and is aligned to eight.
pub(super) const ROOM: u64 = 32;

#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub address: Value,
    /// The tag of its object, if that is known.
    tag: Option<AliasTag>,
    /// Whether its object dies at the end of a scope, so that no variable may keep it.
    is_scoped: bool,
}

impl Pointer {
    pub(super) fn untagged(address: Value) -> Self {
        Self { address, tag: None, is_scoped: false }
    }
}

impl Generator<'_, '_> {
    pub(super) fn new_slot(&mut self) -> Pointer {
        let align = Align::natural(self.choices.pick(&[Type::I64, Type::I128]));
        // A large frame puts offsets out of the reach of short displacements.
        let size = if self.choices.one_in(16) { 5000 } else { ROOM };
        let slot = self.builder.func.slots.push(SlotData { size, align, name: None });
        Pointer::untagged(self.builder.func.slot_address(slot))
    }

    pub(super) fn initialize(&mut self, slot: Pointer) {
        match self.choices.below(16) {
            0..=5 => {
                let byte = if self.choices.one_in(4) {
                    self.operand(Type::I8)
                } else {
                    self.constant(Type::I8)
                };
                self.builder.memset(slot.address, byte, ROOM, Access::default());
            }
            6..=9 => {
                let source = self.source();
                self.builder.memcpy(slot.address, source.address, ROOM, Access::default());
            }
            10..=14 => {
                for offset in (0..ROOM).step_by(8) {
                    let (address, value) =
                        (self.builder.offset(slot.address, offset as i64), self.operand(Type::I64));
                    self.builder.store(address, value, Access::default());
                }
            }
            _ => {}
        }
    }

    /// Some statements with a slot that lives only through them.
    pub(super) fn scope(&mut self) {
        let slot = self.new_slot();
        self.builder.effect(Opcode::LifetimeStart, &[slot.address]);
        self.with_scoped(slot);
        self.builder.effect(Opcode::LifetimeEnd, &[slot.address]);
    }

    /// Some statements that may use `object`, and that neither keep its address nor jump out.
    pub(super) fn with_scoped(&mut self, object: Pointer) {
        self.initialize(object);
        self.slots.push(Pointer { is_scoped: true, ..object });
        let loops = std::mem::take(&mut self.loops);
        self.statements();
        self.loops = loops;
        self.slots.pop();
    }

    /// A pointer that a variable may keep.
    pub(super) fn pointer(&mut self) -> Pointer {
        Some(self.any_pointer())
            .filter(|pointer| !pointer.is_scoped)
            .unwrap_or_else(|| self.buffer_pointer())
    }

    pub(super) fn any_pointer(&mut self) -> Pointer {
        let held: Vec<_> = self
            .variables
            .iter()
            .chain(&self.earlier)
            .copied()
            .filter(|&value| self.ty(value) == Type::PTR)
            .collect();
        match self.choices.below(8) {
            2..=4 if !self.slots.is_empty() => self.choices.pick(&self.slots),
            5..=7 if !held.is_empty() => Pointer::untagged(self.choices.pick(&held)),
            _ => self.buffer_pointer(),
        }
    }

    fn buffer_pointer(&mut self) -> Pointer {
        let (buffer, tag) = self.choices.pick(&self.world.buffers);
        let start = self.builder.func.symbol_address(buffer);
        let address = if self.choices.one_in(4) {
            let stride = self.choices.pick(&[8, 16, 24]);
            self.indexed(start, stride, 3)
        } else {
            self.builder.offset(start, 8 * self.choices.below(3) as i64)
        };
        Pointer { address, tag: Some(tag), is_scoped: false }
    }

    /// A pointer to read from.
    fn source(&mut self) -> Pointer {
        if self.choices.one_in(6) {
            Pointer::untagged(self.builder.func.symbol_address(self.world.constants))
        } else {
            self.any_pointer()
        }
    }

    /// `base` plus `stride` times an index of at most `mask`.
    fn indexed(&mut self, base: Value, stride: i64, mask: i64) -> Value {
        let ty = self.int_type();
        let index = self.small(ty, mask);
        let index = self.builder.resize(index, Type::I64, ty.bits() > 8 && self.choices.one_in(2));
        self.element(base, index, stride)
    }

    pub(super) fn element(&mut self, base: Value, index: Value, stride: i64) -> Value {
        let is_promised = self.choices.one_in(2);
        let flags = |flags| if is_promised { flags } else { Flags::empty() };
        let (opcode, amount) = if stride.count_ones() == 1 {
            (Opcode::Shl, stride.ilog2().into())
        } else {
            (Opcode::Mul, stride)
        };
        let amount = self.builder.func.int(Type::I64, amount);
        let offset =
            self.builder.binary_with(opcode, flags(Flags::NSW | Flags::NUW), index, amount);
        self.builder.binary_with(Opcode::Ptradd, flags(Flags::INBOUNDS), base, offset)
    }

    /// An address of `size` bytes within the room of `pointer`.
    pub(super) fn place(&mut self, pointer: Pointer, size: u64) -> (Value, Access) {
        let tag = self.choices.pick(&[None, pointer.tag, pointer.tag, Some(self.world.any_tag)]);
        let stride = size.next_power_of_two().min(8);
        let (base, room) = match self.choices.one_in(6) && size <= 8 {
            true => (self.indexed(pointer.address, stride as i64, 1), ROOM - stride),
            false => (pointer.address, ROOM),
        };
        let offset = match self.choices.below(8) {
            0..=5 => stride * self.choices.below(3) as u64,
            _ => self.choices.below(ROOM as usize) as u64,
        };
        let offset = offset.min(room - size);
        let align = Align::new(stride).unwrap_or_default().at_offset(offset);
        (self.builder.offset(base, offset as i64), Access { align, tag })
    }

    /// A type that any bytes are a value of.
    fn stored_type(&mut self) -> Type {
        let ty = self.any_type();
        if ty.is_int() || ty == Type::F80 { Type::int(8 * ty.bytes()) } else { ty }
    }

    pub(super) fn access(&mut self) {
        let ty = self.stored_type();
        let inst = match self.choices.below(16) {
            0..=5 => {
                let source = self.source();
                let (address, access) = self.place(source, ty.bytes().into());
                let load = self.builder.load(ty, address, access);
                self.assign(load);
                load
            }
            6..=12 => self.store(ty),
            13..=14 => self.block_operation(),
            _ => return self.move_pointer(),
        };
        if self.choices.one_in(32) {
            self.builder.func.set_flags(inst, Flags::VOLATILE);
        }
    }

    fn store(&mut self, ty: Type) -> Value {
        let pointer = self.any_pointer();
        let (address, access) = self.place(pointer, ty.bytes().into());
        let mut value = self.operand(ty);
        if self.choices.one_in(3) {
            let old = self.builder.load(ty, address, access);
            let update = if ty.is_float() {
                Opcode::Fadd
            } else {
                self.choices.pick(&[Opcode::Add, Opcode::Sub, Opcode::Xor, Opcode::Or])
            };
            value =
                if self.choices.one_in(6) { old } else { self.builder.binary(update, old, value) };
        }
        let value = self.without_nan(value);
        self.builder.store(address, value, access)
    }

    fn block_operation(&mut self) -> Value {
        let any_size = 1 + self.choices.below(ROOM as usize) as u64;
        let size = self.choices.pick(&[4, 8, 16, 24, ROOM, any_size]);
        let (to, from) = (self.any_pointer(), self.source());
        let ((to_address, to_access), (from_address, from_access)) =
            (self.place(to, size), self.place(from, size));
        let length = if self.choices.one_in(6) {
            self.small(Type::I64, (1 << size.ilog2()) - 1)
        } else {
            self.builder.func.constant(Type::I64, size.into())
        };
        let is_object = |address| self.builder.func.opcode(address).is_floating();
        let are_apart =
            is_object(to.address) && is_object(from.address) && to.address != from.address;
        let (opcode, source) = match self.choices.below(3) {
            0 => (Opcode::Memset, self.right_operand(Type::I8)),
            _ => (if are_apart { Opcode::Memcpy } else { Opcode::Memmove }, from_address),
        };
        self.builder.memory(
            opcode,
            Type::VOID,
            &[to_address, source, length],
            to_access.merge(from_access),
        )
    }

    /// Gives a variable a pointer, by a route that analyses must follow.
    fn move_pointer(&mut self) {
        let pointer = self.pointer().address;
        let moved = match self.choices.below(4) {
            0 => pointer,
            1 => {
                let (condition, other) = (self.condition(), self.pointer().address);
                self.builder.select(condition, pointer, other)
            }
            2 => {
                let bits = self.builder.reinterpret(pointer, Type::I64);
                self.builder.reinterpret(bits, Type::PTR)
            }
            _ => {
                let cell = self.new_slot().address;
                self.builder.store(cell, pointer, Access::default());
                self.builder.load(Type::PTR, cell, Access::default())
            }
        };
        self.assign(moved);
    }
}
