//! Translates a function to CLIF.
//!
//! CLIF has integers of 8, 16, 32 and 64 bits. Another width lives in the next larger, with the bits
//! above it clear. Constants are made at each use, since Cranelift's allocator would rather spill one
//! than make it again.

mod calls;
mod control;
mod memory;
mod values;
mod vectors;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use sinopia_abi::Abi;
use sinopia_codegen::cpu::CpuModel;
use sinopia_flow::DepthFirst;
use sinopia_ir::{Block, Function, Module, Opcode, Slot, Type, Value};

use crate::Error;
use crate::names::Names;

struct Translator<'a> {
    module: &'a Module,
    ir: &'a Function,
    abi: Abi,
    notes_origins: bool,
    at: FuncCursor<'a>,
    names: Names,
    values: SecondaryMap<Value, PackedOption<clif::Value>>,
    blocks: SecondaryMap<Block, PackedOption<clif::Block>>,
    slots: SecondaryMap<Slot, PackedOption<clif::StackSlot>>,
}

/// The CLIF type that holds `ty`.
fn container(ty: Type) -> clif::Type {
    let lane = match ty.lane() {
        Type::F32 => types::F32,
        Type::F64 => types::F64,
        lane => {
            clif::Type::int(lane.bits().next_power_of_two().max(8) as u16).expect("it is legal")
        }
    };
    lane.by(ty.lanes()).expect("it fills a register")
}

/// Writes `ir` into `func`, which is empty, and returns what it refers to. With a `cpu`, each block
/// is scheduled for it.
pub(crate) fn function(
    module: &Module,
    ir: &Function,
    abi: Abi,
    notes_origins: bool,
    cpu: Option<&CpuModel>,
    func: &mut clif::Function,
) -> Result<Names, Error> {
    func.name = clif::UserFuncName::user(1, ir.symbol.as_u32());
    let (names, values, blocks, slots) = Default::default();
    let mut this = Translator {
        module,
        ir,
        abi,
        notes_origins,
        at: FuncCursor::new(func),
        names,
        values,
        blocks,
        slots,
    };
    let order = DepthFirst::new(ir);
    let order = order.reverse_postorder();
    this.declare_slots(order)?;
    for &block in order {
        let new = this.new_block();
        this.blocks[block] = new.into();
        if block == ir.entry() {
            continue;
        }
        for &param in ir.params(block) {
            this.values[param] =
                this.at.func.dfg.append_block_param(new, container(ir.ty(param))).into();
        }
        if ir.opcode(ir.terminator(block)) == Opcode::Unreachable {
            this.at.func.layout.set_cold(new);
        }
    }
    let mut insts = Vec::new();
    for &block in order {
        this.at.goto_bottom(this.blocks[block].unwrap());
        if block == ir.entry() {
            this.entry()?;
        }
        insts.clear();
        insts.extend(ir.insts(block));
        if let Some(cpu) = cpu {
            crate::order::schedule(ir, cpu, &mut insts);
        }
        insts.iter().try_for_each(|&inst| this.instruction(inst))?;
    }
    Ok(this.names)
}

impl Translator<'_> {
    fn new_block(&mut self) -> clif::Block {
        let block = self.at.func.dfg.make_block();
        self.at.func.layout.append_block(block);
        block
    }

    fn instruction(&mut self, inst: Value) -> Result<(), Error> {
        use Opcode::*;
        let ir = self.ir;
        if self.notes_origins {
            self.at.set_srcloc(clif::SourceLoc::new(inst.as_u32()));
        }
        if ir.ty(inst) == Type::F80 || ir.args(inst).iter().any(|&arg| ir.ty(arg) == Type::F80) {
            return Err(Error::Declined("`long double`"));
        }
        match ir.opcode(inst) {
            opcode if opcode.is_pure() => self.values[inst] = self.operation(inst).into(),
            opcode if opcode.is_terminator() => self.terminator(inst)?,
            Load => self.values[inst] = self.load(inst).into(),
            Store => self.store(inst),
            Memcpy | Memmove | Memset => self.block_operation(inst),
            AtomicAdd | AtomicSwap | AtomicCas => self.values[inst] = self.atomic(inst).into(),
            Call => self.call(inst)?,
            // Cranelift reorders no accesses, and x86-64 lets only a load pass a store.
            LifetimeStart | LifetimeEnd | Barrier => {}
            LightFence if self.abi == Abi::SystemV => {}
            Fence | LightFence => _ = self.at.ins().fence(),
            Trap => {
                let zero = self.integer(types::I32, 0);
                self.at.ins().trapz(zero, control::TRAP);
            }
            VaStart => return Err(Error::Declined("a variadic definition")),
            Alloca | StackSave | StackRestore => return Err(Error::Declined("dynamic allocation")),
            other => return Err(Error::Declined(other.name())),
        }
        Ok(())
    }

    fn integer(&mut self, ty: clif::Type, bits: u64) -> clif::Value {
        self.at.ins().iconst(ty, (bits & (u64::MAX >> (64 - ty.bits()))) as i64)
    }

    fn constant(&mut self, ty: Type, bits: u128) -> clif::Value {
        match ty {
            Type::F32 => self.at.ins().f32const(clif::immediates::Ieee32::with_bits(bits as u32)),
            Type::F64 => self.at.ins().f64const(clif::immediates::Ieee64::with_bits(bits as u64)),
            _ if ty.is_vector() => {
                let constant = self.at.func.dfg.constants.insert(bits.to_le_bytes()[..].into());
                self.at.ins().vconst(container(ty), constant)
            }
            _ => self.integer(container(ty), bits as u64),
        }
    }

    fn value(&mut self, value: Value) -> clif::Value {
        let ir = self.ir;
        match (self.values[value].expand(), ir.as_slot(value), ir.as_symbol(value)) {
            (Some(known), ..) => known,
            (_, Some(slot), _) => self.slot_address(slot),
            (_, _, Some(symbol)) => self.symbol_address(symbol),
            _ => self.constant(ir.ty(value), ir.as_constant(value).unwrap_or(0)),
        }
    }

    /// `value` in the integer type `to`: cut, or extended from its container.
    fn resize(&mut self, value: clif::Value, to: clif::Type, signed: bool) -> clif::Value {
        let from = self.at.func.dfg.value_type(value);
        match () {
            () if from == to => value,
            () if from.bits() > to.bits() => self.at.ins().ireduce(to, value),
            () if signed => self.at.ins().sextend(to, value),
            () => self.at.ins().uextend(to, value),
        }
    }

    /// `value`, which is in the container of `ty`, with the bits above that type cleared.
    fn clean(&mut self, value: clif::Value, ty: Type) -> clif::Value {
        if ty.bits() == container(ty).bits() {
            return value;
        }
        let mask = self.constant(ty, ty.mask());
        self.at.ins().band(value, mask)
    }

    /// The integer `value` as one of type `ty`, cut or extended from its container with zeros.
    fn cut(&mut self, value: clif::Value, ty: Type) -> clif::Value {
        let value = self.resize(value, container(ty), false);
        self.clean(value, ty)
    }

    /// `value`, extended from its own width to fill `to`.
    fn extended(&mut self, value: Value, to: clif::Type, signed: bool) -> clif::Value {
        let ty = self.ir.ty(value);
        if let Some(bits) = self.ir.as_constant(value).filter(|_| !ty.is_vector()) {
            return self.integer(to, if signed { ty.signed(bits) as u64 } else { bits as u64 });
        }
        let (mut value, spare) = (self.value(value), container(ty).bits() - ty.bits());
        if signed && spare > 0 {
            let count = self.integer(types::I32, spare.into());
            value = self.at.ins().ishl(value, count);
            value = self.at.ins().sshr(value, count);
        }
        self.resize(value, to, signed)
    }

    fn reinterpret(&mut self, value: clif::Value, to: clif::Type) -> clif::Value {
        if self.at.func.dfg.value_type(value) == to {
            return value;
        }
        let flags = clif::MemFlagsData::new().with_endianness(clif::Endianness::Little);
        self.at.ins().bitcast(to, flags, value)
    }
}
