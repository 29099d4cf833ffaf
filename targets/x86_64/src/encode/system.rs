//! Atomics, and the forms that Cranelift's assembler lacks: the x87's, and the thread pointer.

use cranelift_assembler_x64::Amode;
use sinopia_ir::Opcode;

use super::assembler::{Arg, Assembler, put};
use super::operands::based;
use crate::op::{Alu, Atomic, Size, X87};
use crate::registers::{RAX, RSP};

const FXCH: [u8; 2] = [0xd9, 0xc9];
const FUCOMIP: [u8; 2] = [0xdf, 0xe9];
const FSTP_TOP: [u8; 2] = [0xdd, 0xd8];

impl Assembler<'_> {
    pub(super) fn atomic(&mut self, atomic: Atomic, size: Size, place: Amode<u8>, reg: u8) {
        macro_rules! sized {
            ($byte:ident $word:ident $long:ident $quad:ident($($arg:expr),*)) => {
                match size {
                    Size::Byte => put!(self, $byte($($arg),*)),
                    Size::Word => put!(self, $word($($arg),*)),
                    _ => put!(self, size => $long | $quad($($arg),*)),
                }
            };
        }
        match atomic {
            Atomic::Add => {
                sized!(lock_xaddb_mr lock_xaddw_mr lock_xaddl_mr lock_xaddq_mr(place, reg))
            }
            Atomic::Swap => sized!(xchgb_rm xchgw_rm xchgl_rm xchgq_rm(reg, place)),
            Atomic::CompareAndSwap => sized!(
                lock_cmpxchgb_mr lock_cmpxchgw_mr lock_cmpxchgl_mr lock_cmpxchgq_mr(place, reg, RAX.0)
            ),
        }
    }

    /// `mov %fs:0, to`, and then the sum with `distance`: the sequence that linkers can shorten.
    pub(super) fn thread_address(&mut self, to: u8, distance: Arg) {
        self.code.bytes.extend([
            0x64,
            0x48 | to >> 3 << 2,
            0x8b,
            (to & 7) << 3 | 4,
            0x25,
            0,
            0,
            0,
            0,
        ]);
        self.alu(Alu::Add, Size::Quad, Arg::Reg(to), distance);
    }

    /// An x87 instruction on memory. It is laid out as a 32-bit `lea` is, with `digit` as register.
    fn x87_memory(&mut self, opcode: u8, digit: u8, address: Amode<u8>) {
        let start = self.code.bytes.len();
        self.load_address(Size::Long, digit, address);
        let has_prefix = self.code.bytes[start] & 0xf0 == 0x40;
        self.code.bytes[start + usize::from(has_prefix)] = opcode;
    }

    /// `operand` is the address, or the `xmm` register. That passes through the red zone.
    pub(super) fn x87(&mut self, operation: X87, size: Size, operand: Arg) {
        let (red_zone, narrow) = (based(RSP.0, -8), if size == Size::Long { 0xd9 } else { 0xdd });
        match operation {
            X87::Load => self.x87_memory(0xdb, 5, operand.address()),
            X87::Store => self.x87_memory(0xdb, 7, operand.address()),
            X87::FromXmm => {
                self.float_store(size, Arg::Memory(red_zone), operand.reg());
                self.x87_memory(narrow, 0, red_zone);
            }
            X87::ToXmm => {
                self.x87_memory(narrow, 3, red_zone);
                self.float_load(size, operand.reg(), Arg::Memory(red_zone));
            }
            X87::Binary(Opcode::Fadd) => self.code.bytes.extend([0xde, 0xc1]),
            X87::Binary(Opcode::Fmul) => self.code.bytes.extend([0xde, 0xc9]),
            X87::Binary(Opcode::Fsub) => self.code.bytes.extend([0xde, 0xe9]),
            X87::Binary(_) => self.code.bytes.extend([0xde, 0xf9]),
        }
    }

    pub(super) fn x87_compare(&mut self, top_first: bool) {
        let all = [FXCH, FUCOMIP, FSTP_TOP];
        self.code.bytes.extend(all[usize::from(top_first)..].as_flattened());
    }
}
