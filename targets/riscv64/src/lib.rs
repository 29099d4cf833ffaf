//! The RV64GC target, with the LP64D calling convention.

mod assembly;
mod cpu;
mod encode;
mod isa;
mod op;
mod registers;
mod select;

pub use assembly::assembly;
pub use cpu::Riscv64;
use sinopia_abi::lp64d::Locator;
use sinopia_codegen::cpu::CpuModel;
use sinopia_codegen::lower::Lower;
use sinopia_codegen::mir::VReg;
use sinopia_codegen::registers::{Reg, RegisterFile};
use sinopia_codegen::{Emission, Error, Source, Target};
use sinopia_ir::{Opcode, Signature, Type, Value};

use crate::encode::Encoder;
use crate::isa::Mnemonic;
use crate::op::{Kind, Op};
use crate::select::{Address, Condition, Selector};

impl Target for Riscv64 {
    type Op = Op;
    type Address = Address;

    const STACK_ALIGN: u32 = 16;
    const FUNCTION_ALIGN: u32 = 2;
    const MAX_SAVES: usize = 2;
    const SAVE_AREA_ADJOINS: bool = true;

    fn cpu_names() -> impl Iterator<Item = &'static str> {
        cpu::names()
    }

    fn named(name: &str) -> Option<Self> {
        cpu::named(name)
    }

    fn extensions(&self) -> Vec<&'static str> {
        vec!["m", "a", "f", "d", "zca", "zcd", "zicsr", "zifencei"]
    }

    fn with_short_calls(&self) -> Option<(Self, u64)> {
        Some((Self { short_calls: true, ..*self }, 1 << 20))
    }

    fn cpu(&self) -> &CpuModel {
        self.model
    }

    fn registers(&self, frame_pointer: bool) -> RegisterFile {
        registers::file(frame_pointer)
    }

    fn supports(&self, ty: Type) -> bool {
        ty.bits() <= 64
    }

    fn entry(cx: &mut Lower<Self>) {
        Selector(cx).entry();
    }

    fn constant(cx: &mut Lower<Self>, value: Value) -> VReg {
        Selector(cx).floating(value)
    }

    fn select(cx: &mut Lower<Self>, inst: Value) -> Result<Option<VReg>, Error> {
        Selector(cx).select(inst)
    }

    fn branch(cx: &mut Lower<Self>, condition: Value) {
        let condition = Selector(cx).condition(condition);
        Selector(cx).branch(condition);
    }

    fn ret(cx: &mut Lower<Self>, results: &[Value]) -> Result<(), Error> {
        Selector(cx).ret(results)
    }

    fn passes_in_registers(signature: &Signature) -> bool {
        Locator::params(signature).1 == 0
    }

    fn tail_call(cx: &mut Lower<Self>, call: Value) -> Result<(), Error> {
        Selector(cx).call(call, true)
    }

    fn trap(cx: &mut Lower<Self>) {
        // A call that never returns is the end already.
        let kind = if cx.ends_in_call() { Kind::Marker } else { Kind::Plain(Mnemonic::Unimp) };
        Selector(cx).barrier(kind);
    }

    fn extend(cx: &mut Lower<Self>, value: Value, signed: bool) -> VReg {
        Selector(cx).extend(value, signed)
    }

    fn arithmetic(cx: &mut Lower<Self>, opcode: Opcode, a: VReg, b: Source) -> VReg {
        Selector(cx).binary(opcode, false, a, b)
    }

    fn compare_and_branch(cx: &mut Lower<Self>, opcode: Opcode, a: VReg, b: i64) {
        Selector(cx).branch(Condition::new(opcode, Source::Reg(a), Source::Imm(b)));
    }

    fn test_bit_and_branch(cx: &mut Lower<Self>, mask: i64, index: VReg) {
        Selector(cx).test_bit_and_branch(mask, index);
    }

    fn table_entry(cx: &mut Lower<Self>, index: VReg, table: u32) -> VReg {
        Selector(cx).table_entry(index, table).0
    }

    fn jump_table(cx: &mut Lower<Self>, index: VReg, table: u32) {
        Selector(cx).jump_table(index, table);
    }

    fn address(cx: &mut Lower<Self>, pointer: Value) -> Address {
        Selector(cx).address(pointer, false)
    }

    fn load_chunk(cx: &mut Lower<Self>, from: Address, offset: u32, bytes: u32) -> VReg {
        Selector(cx).load_chunk(from.plus(offset), bytes, true)
    }

    fn store_chunk(cx: &mut Lower<Self>, to: Address, offset: u32, bytes: u32, data: Source) {
        Selector(cx).store_chunk(to.plus(offset), bytes, data);
    }

    /// A misaligned access may be left to the kernel, which takes hundreds of cycles.
    fn widest_access(&self, align: u64) -> (u32, bool) {
        (align.min(8) as u32, false)
    }

    fn prologue(cx: &mut Emission<Self>) {
        Encoder(cx).prologue();
    }

    fn restate_unwind(cx: &mut Emission<Self>) {
        Encoder(cx).restate_unwind();
    }

    fn encode_block(cx: &mut Emission<Self>) {
        Encoder(cx).block();
    }

    fn describe(reg: Reg) -> (String, u16) {
        (registers::name(reg), registers::dwarf(reg).into())
    }

    fn frame_base(cx: &mut Emission<Self>) -> (u16, i32) {
        let (base, offset) = Encoder(cx).in_frame(0);
        (base.into(), offset as i32)
    }
}
