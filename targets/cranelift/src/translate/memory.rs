//! Slots, symbols and accesses to memory.

use cranelift_codegen::ir::types::{I8X16, I32, I64};
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder, MemFlagsData};
use sinopia_abi::Abi;
use sinopia_codegen::lower::{chunks, is_near, is_thread_local, small_length};
use sinopia_codegen::rooms;
use sinopia_ir::{Block, Opcode, Slot, Symbol, Value};
use smallvec::SmallVec;

use super::{Translator, container};
use crate::Error;
use crate::names::{Name, Thunk};

/// Cranelift aligns a frame no further than this.
const STACK_ALIGN: u64 = 16;
const MAX_SLOT: u64 = 1 << 28;

/// An access that cannot be removed is one that may trap.
const ORDINARY: MemFlagsData = MemFlagsData::new().with_notrap();
const VOLATILE: MemFlagsData = MemFlagsData::new();

fn chunk_type(bytes: u32) -> clif::Type {
    if bytes == 16 { I8X16 } else { clif::Type::int(8 * bytes as u16).expect("a power of two") }
}

impl Translator<'_> {
    pub(super) fn declare_slots(&mut self, order: &[Block]) -> Result<(), Error> {
        let ir = self.ir;
        let mut used = Vec::new();
        let insts =
            order.iter().filter(|_| !ir.slots.is_empty()).flat_map(|&block| ir.insts(block));
        for inst in insts.filter(|&inst| !ir.opcode(inst).is_lifetime_marker()) {
            ir.for_each_use(inst, |value| used.extend(ir.as_slot(value)));
        }
        used.sort_unstable();
        used.dedup();
        let (rooms, room_of) = rooms::assign(ir, order, &used);
        let made = rooms.iter().map(|room| self.new_slot(room.size, room.align));
        let made = made.collect::<Result<Vec<_>, _>>()?;
        used.into_iter().zip(room_of).for_each(|(slot, room)| self.slots[slot] = made[room].into());
        Ok(())
    }

    /// Room in which [`Self::aligned_address`] finds `size` bytes.
    pub(super) fn new_slot(&mut self, size: u64, align: u64) -> Result<clif::StackSlot, Error> {
        let size = size.saturating_add(align.saturating_sub(STACK_ALIGN));
        if size > MAX_SLOT {
            return Err(Error::Declined("a function this large"));
        }
        let (kind, shift) = (clif::StackSlotKind::ExplicitSlot, align.min(STACK_ALIGN).ilog2());
        Ok(self.at.func.create_sized_stack_slot(clif::StackSlotData::new(
            kind,
            size as u32,
            shift as u8,
        )))
    }

    pub(super) fn aligned_address(&mut self, slot: clif::StackSlot, align: u64) -> clif::Value {
        let start = self.at.ins().stack_addr(I64, slot, 0);
        if align <= STACK_ALIGN {
            return start;
        }
        let [slack, mask] = [align - 1, align.wrapping_neg()].map(|bits| self.integer(I64, bits));
        let beyond = self.at.ins().iadd(start, slack);
        self.at.ins().band(beyond, mask)
    }

    pub(super) fn slot_address(&mut self, slot: Slot) -> clif::Value {
        self.aligned_address(self.slots[slot].unwrap(), self.ir.slots[slot].align.bytes())
    }

    pub(super) fn symbol_address(&mut self, symbol: Symbol) -> clif::Value {
        let is_local = is_thread_local(self.module, symbol);
        let name = if is_local { Name::ThreadOffset(symbol) } else { Name::Address(symbol) };
        let (name, colocated) =
            (self.names.declare(self.at.func, name), is_near(self.module, symbol));
        let data = clif::GlobalValueData::Symbol { name, offset: 0.into(), colocated, tls: false };
        let global = self.at.func.create_global_value(data);
        let address = self.at.ins().symbol_value(I64, global);
        if !is_local {
            return address;
        }
        let thread = self.call_on_words(Name::Thunk(Thunk::ThreadPointer), &[]);
        self.at.ins().iadd(thread, address)
    }

    fn flags(&self, inst: Value) -> MemFlagsData {
        if self.ir.is_volatile(inst) { VOLATILE } else { ORDINARY }
    }

    /// The widest fast access to memory of this alignment, and whether it may be misaligned.
    fn widest_access(&self, align: u64) -> (u32, bool) {
        if self.abi == Abi::SystemV { (16, true) } else { (align.min(8) as u32, false) }
    }

    /// The offsets and sizes of the accesses that make up that of `inst` to `value`.
    fn pieces(&self, inst: Value, value: Value) -> impl Iterator<Item = (u32, u32)> + use<> {
        let (ty, align) = (self.ir.ty(value), self.ir.access(inst).align.bytes());
        chunks(ty.bytes(), if ty.is_int() { self.widest_access(align).0 } else { 16 }, false)
    }

    pub(super) fn load(&mut self, inst: Value) -> clif::Value {
        let (ty, flags) = (self.ir.ty(inst), self.flags(inst));
        let (to, address) = (container(ty), self.value(self.ir.arg(inst, 0)));
        let mut whole = None;
        for (offset, size) in self.pieces(inst, inst) {
            let loaded = if size == to.bytes() { to } else { chunk_type(size) };
            let part = self.at.ins().load(loaded, flags, address, offset as i32);
            let part = self.resize(part, to, false);
            whole = Some(whole.map_or(part, |low| {
                let count = self.integer(I32, (8 * offset).into());
                let high = self.at.ins().ishl(part, count);
                self.at.ins().bor(low, high)
            }));
        }
        let whole = whole.expect("a type has bytes");
        if ty.bits().is_multiple_of(8) { whole } else { self.clean(whole, ty) }
    }

    pub(super) fn store(&mut self, inst: Value) {
        let (value, flags) = (self.ir.arg(inst, 1), self.flags(inst));
        let (address, whole) = (self.value(self.ir.arg(inst, 0)), self.value(value));
        for (offset, size) in self.pieces(inst, value) {
            let mut part = whole;
            if offset > 0 {
                let count = self.integer(I32, (8 * offset).into());
                part = self.at.ins().ushr(part, count);
            }
            if size < container(self.ir.ty(value)).bytes() {
                part = self.resize(part, chunk_type(size), false);
            }
            self.at.ins().store(flags, part, address, offset as i32);
        }
    }

    pub(super) fn block_operation(&mut self, inst: Value) {
        let ir = self.ir;
        let (opcode, source) = (ir.opcode(inst), ir.arg(inst, 1));
        let (widest, may_overlap) = self.widest_access(ir.access(inst).align.bytes());
        let widest = if opcode == Opcode::Memset { widest.min(8) } else { widest };
        let [to, source] = [ir.arg(inst, 0), source].map(|arg| self.extended(arg, I64, false));
        let Some(length) = small_length(ir, inst, widest) else {
            let length = self.value(ir.arg(inst, 2));
            // The instructions are named after the library's functions.
            self.call_on_words(Name::Library(opcode.name()), &[to, source, length]);
            return;
        };
        const ONES: u64 = 0x0101_0101_0101_0101;
        let fill = (opcode == Opcode::Memset).then(|| match ir.as_constant(ir.arg(inst, 1)) {
            Some(byte) => self.integer(I64, ONES * byte as u64),
            None => {
                let ones = self.integer(I64, ONES);
                self.at.ins().imul(source, ones)
            }
        });
        let read = |(offset, size)| match fill {
            Some(fill) => (offset, self.resize(fill, chunk_type(size), false)),
            None => (offset, self.at.ins().load(chunk_type(size), ORDINARY, source, offset as i32)),
        };
        for (offset, data) in
            chunks(length, widest, may_overlap).map(read).collect::<SmallVec<[_; 12]>>()
        {
            self.at.ins().store(ORDINARY, data, to, offset as i32);
        }
    }

    pub(super) fn atomic(&mut self, inst: Value) -> clif::Value {
        let ir = self.ir;
        let [address, operand] = [0, 1].map(|index| self.value(ir.arg(inst, index)));
        let operation = match ir.opcode(inst) {
            Opcode::AtomicAdd => AtomicRmwOp::Add,
            Opcode::AtomicSwap => AtomicRmwOp::Xchg,
            _ => {
                let new = self.value(ir.arg(inst, 2));
                return self.at.ins().atomic_cas(VOLATILE, address, operand, new);
            }
        };
        self.at.ins().atomic_rmw(container(ir.ty(inst)), VOLATILE, operation, address, operand)
    }
}
