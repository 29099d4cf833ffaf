//! The x86-64 target, with the System V calling convention.

mod assembly;
mod cpu;
mod encode;
mod op;
mod registers;
mod select;

pub use assembly::assembly;
pub use cpu::X86_64;
use sinopia_codegen::cpu::CpuModel;
use sinopia_codegen::lower::Lower;
use sinopia_codegen::mir::VReg;
use sinopia_codegen::registers::{Reg, RegisterFile};
use sinopia_codegen::{Emission, Error, Source, Target};
use sinopia_ir::{Opcode, Signature, Type, Value};

use crate::encode::Encoder;
use crate::op::{Kind, Op, Size};
use crate::select::{Address, Input, Selector};

impl Target for X86_64 {
    type Op = Op;
    type Address = Address;

    const STACK_ALIGN: u32 = 16;
    const FUNCTION_ALIGN: u32 = 16;

    fn cpu_names() -> impl Iterator<Item = &'static str> {
        cpu::names()
    }

    fn named(name: &str) -> Option<Self> {
        cpu::named(name)
    }

    fn extensions(&self) -> Vec<&'static str> {
        let (second, third) =
            (["sse3", "ssse3", "sse41", "sse42", "popcnt"], ["bmi1", "bmi2", "lzcnt"]);
        second
            .into_iter()
            .filter(|_| self.popcnt)
            .chain(third.into_iter().filter(|_| self.v3))
            .collect()
    }

    fn cpu(&self) -> &CpuModel {
        self.model
    }

    fn registers(&self, frame_pointer: bool) -> RegisterFile {
        registers::file(frame_pointer)
    }

    fn pairs_vectors(&self) -> bool {
        self.v3
    }

    fn supports(&self, ty: Type) -> bool {
        ty.bits() <= 64 || ty == Type::F80 || ty.is_vector()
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
        let mut selector = Selector(cx);
        let condition = selector.condition(condition);
        selector.branch(condition);
    }

    fn ret(cx: &mut Lower<Self>, results: &[Value]) -> Result<(), Error> {
        Selector(cx).ret(results)
    }

    fn passes_in_registers(signature: &Signature) -> bool {
        select::stack_bytes(signature) == 0
    }

    fn tail_call(cx: &mut Lower<Self>, call: Value) -> Result<(), Error> {
        Selector(cx).call(call, Kind::TailCall)
    }

    fn trap(cx: &mut Lower<Self>) {
        Selector(cx).trap();
    }

    fn extend(cx: &mut Lower<Self>, value: Value, signed: bool) -> VReg {
        Selector(cx).extend(value, signed, Size::Quad)
    }

    fn arithmetic(cx: &mut Lower<Self>, opcode: Opcode, a: VReg, b: Source) -> VReg {
        Selector(cx).binary(opcode, Size::Quad, a, b.into())
    }

    fn compare_and_branch(cx: &mut Lower<Self>, opcode: Opcode, a: VReg, b: i64) {
        let mut selector = Selector(cx);
        let condition = selector.compare(opcode, Size::Quad, Input::Reg(a), Input::Imm(b));
        selector.branch(condition);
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
        Selector(cx).address(pointer)
    }

    fn load_chunk(cx: &mut Lower<Self>, from: Address, offset: u32, bytes: u32) -> VReg {
        Selector(cx).load_chunk(from.plus(offset), bytes)
    }

    fn store_chunk(cx: &mut Lower<Self>, to: Address, offset: u32, bytes: u32, data: Source) {
        Selector(cx).store_chunk(to.plus(offset), bytes, data);
    }

    fn widest_access(&self, _align: u64) -> (u32, bool) {
        (16, true)
    }

    fn prologue(cx: &mut Emission<Self>) {
        Encoder::new(cx).prologue();
    }

    fn restate_unwind(cx: &mut Emission<Self>) {
        Encoder::new(cx).restate_unwind();
    }

    fn encode_block(cx: &mut Emission<Self>) {
        Encoder::new(cx).block();
    }

    fn describe(reg: Reg) -> (String, u16) {
        (registers::name(reg), registers::dwarf(reg))
    }

    fn frame_base(cx: &mut Emission<Self>) -> (u16, i32) {
        let (base, offset) = Encoder::new(cx).in_frame(0);
        (registers::dwarf(base), offset)
    }
}
