//! The packed instructions of SSE2.

use sinopia_ir::{Opcode, Type};

use super::Encoder;
use super::assembler::{Arg, Assembler, put};
use crate::op::{Op, Packed};

/// The operand of `pshufd` that repeats the lane `index` of 32 or 64 bits.
fn repeating(lane: Type, index: u8) -> u8 {
    if lane.bits() == 64 { 0x44 + 0xaa * index } else { 0x55 * index }
}

impl Encoder<'_> {
    pub(super) fn packed(&mut self, op: &Op, packed: Packed, lane: Type, to: u8, [a, b]: [Arg; 2]) {
        let number = op.imm as u8;
        match packed {
            Packed::Lanewise(opcode) => {
                let b = self.two_address(op, to, a, b, opcode.swapped() == Some(opcode));
                self.asm.lanewise(opcode, lane, to, b, number);
            }
            Packed::Splat if lane.bits() <= 16 => {
                self.two_address(op, to, a, b, false);
                if lane == Type::I8 {
                    put!(&mut self.asm, punpcklbw_a(to, to));
                }
                put!(&mut self.asm, pshuflw_a(to, to, 0));
                put!(&mut self.asm, pshufd_a(to, to, 0));
            }
            Packed::Splat | Packed::ToFront => {
                put!(&mut self.asm, pshufd_a(to, a.reg(), repeating(lane, number)));
            }
            Packed::ExtractWord => put!(&mut self.asm, pextrw_a(to, a.reg(), number)),
            Packed::Insert => match (self.two_address(op, to, a, b, false).reg(), lane, number) {
                (word, Type::I16, _) => put!(&mut self.asm, pinsrw_a(to, word, number)),
                (scalar, _, 0) => put!(&mut self.asm, movsd_a_r(to, scalar)),
                (scalar, ..) => put!(&mut self.asm, punpcklqdq_a(to, scalar)),
            },
        }
    }
}

impl Assembler<'_> {
    fn lanewise(&mut self, opcode: Opcode, lane: Type, to: u8, from: Arg, count: u8) {
        macro_rules! forms {
            ($($opcodes:ident($operand:expr): $($bits:pat => $form:ident),*;)*) => {
                match (opcode, lane.bits()) {
                    $($((Opcode::$opcodes, $bits) => put!(self, $form(to, $operand)),)*)*
                    _ => unreachable!("`{}` does not work on lanes of {lane}", opcode.name()),
                }
            };
        }
        // The immediates are the predicates "equal" and "less", and the choice of even lanes.
        let predicate = u8::from(opcode == Opcode::LanesGreater);
        match (opcode, lane) {
            (Opcode::LanesEqual | Opcode::LanesGreater, Type::F32) => {
                return put!(self, cmpps_a(to, from.xmm(), predicate));
            }
            (Opcode::LanesEqual | Opcode::LanesGreater, Type::F64) => {
                return put!(self, cmppd_a(to, from.xmm(), predicate));
            }
            (Opcode::EvenLanes, Type::I32) => return put!(self, shufps_a(to, from.xmm(), 0x88)),
            _ => {}
        }
        forms! {
            InterleaveLow(from.xmm()): 8 => punpcklbw_a, 16 => punpcklwd_a, 32 => punpckldq_a;
            InterleaveHigh(from.xmm()): 8 => punpckhbw_a, 16 => punpckhwd_a, 32 => punpckhdq_a;
            EvenLanes(from.xmm()): 8 => packsswb_a, 16 => packssdw_a;
            LanesEqual(from.xmm()): 8 => pcmpeqb_a, 16 => pcmpeqw_a, 32 => pcmpeqd_a;
            LanesGreater(from.xmm()): 8 => pcmpgtb_a, 16 => pcmpgtw_a, 32 => pcmpgtd_a;
            MulLowHalves(from.xmm()): 64 => pmuludq_a;
            Sitofp(to): 32 => cvtdq2ps_a;
            Add(from.xmm()): 8 => paddb_a, 16 => paddw_a, 32 => paddd_a, 64 => paddq_a;
            Sub(from.xmm()): 8 => psubb_a, 16 => psubw_a, 32 => psubd_a, 64 => psubq_a;
            And(from.xmm()): _ => pand_a;
            Or(from.xmm()): _ => por_a;
            Xor(from.xmm()): _ => pxor_a;
            Mul(from.xmm()): 16 => pmullw_a;
            Umulh(from.xmm()): 16 => pmulhuw_a;
            Smulh(from.xmm()): 16 => pmulhw_a;
            Smin(from.xmm()): 16 => pminsw_a;
            Smax(from.xmm()): 16 => pmaxsw_a;
            Umin(from.xmm()): 8 => pminub_a;
            Umax(from.xmm()): 8 => pmaxub_a;
            Shl(count): 16 => psllw_b, 32 => pslld_b, 64 => psllq_b;
            Lshr(count): 16 => psrlw_b, 32 => psrld_b, 64 => psrlq_b;
            Ashr(count): 16 => psraw_b, 32 => psrad_b;
            Fadd(from.xmm()): 32 => addps_a, 64 => addpd_a;
            Fsub(from.xmm()): 32 => subps_a, 64 => subpd_a;
            Fmul(from.xmm()): 32 => mulps_a, 64 => mulpd_a;
            Fdiv(from.xmm()): 32 => divps_a, 64 => divpd_a;
            Sqrt(to): 32 => sqrtps_a, 64 => sqrtpd_a;
        }
    }
}
