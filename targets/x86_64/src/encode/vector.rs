//! The packed instructions of SSE2, and those of AVX2 that move the halves of a pair.

use sinopia_ir::{Opcode, Type};

use super::Encoder;
use super::assembler::{Arg, Assembler, put};
use crate::op::{Op, Packed, Size};

const PERMUTE_WORDS: u8 = 0x00;
const INSERT_HALF: u8 = 0x18;
const EXTRACT_HALF: u8 = 0x19;

impl Encoder<'_> {
    pub(super) fn packed(&mut self, op: &Op, packed: Packed, lane: Type, to: u8, [a, b]: [Arg; 2]) {
        let (number, size) = (op.imm as u8, op.size);
        match packed {
            Packed::Lanewise(opcode) => {
                let (first, b) = self.sources(op, to, [a, b], opcode.swapped() == Some(opcode));
                self.asm.lanewise(opcode, (lane, size), [to, first], b, number);
            }
            Packed::Splat if lane.bits() <= 16 => {
                self.two_address(op, to, a, b, false);
                if lane == Type::I8 {
                    put!(&mut self.asm.sse(size, to), punpcklbw_a(to, to));
                }
                put!(&mut self.asm.sse_move(size), pshuflw_a(to, to, 0));
                put!(&mut self.asm.sse_move(size), pshufd_a(to, to, 0));
            }
            Packed::Splat => put!(
                &mut self.asm.sse_move(size),
                pshufd_a(to, a.reg(), if lane.bits() == 64 { 0x44 } else { 0 })
            ),
            Packed::Shuffle => put!(&mut self.asm.sse_move(size), pshufd_a(to, a.reg(), number)),
            Packed::ExtractWord => {
                put!(&mut self.asm.sse_move(size), pextrw_a(to, a.reg(), number))
            }
            Packed::Insert | Packed::Join => {
                let (first, scalar) = self.sources(op, to, [a, b], false);
                let (sse, scalar) = (&mut self.asm.sse(size, first), scalar.reg());
                match lane.bits() {
                    16 => put!(sse, pinsrw_a(to, scalar, number)),
                    32 => put!(sse, punpckldq_a(to, scalar)),
                    _ if packed == Packed::Insert && number == 0 => {
                        put!(sse, movsd_a_r(to, scalar))
                    }
                    _ => put!(sse, punpcklqdq_a(to, scalar)),
                }
            }
            Packed::Repeat => self.asm.across_halves(INSERT_HALF, false, [to, a.reg(), a.reg()], 1),
            Packed::Spread => self.asm.across_halves(PERMUTE_WORDS, true, [to, 0, a.reg()], 0x50),
            Packed::High => self.asm.across_halves(EXTRACT_HALF, false, [a.reg(), 0, to], 1),
            Packed::Extend { signed } => {
                let (sse, from) = (&mut self.asm.sse_move(size), a.reg());
                match (lane.bits(), signed) {
                    (8, false) => put!(sse, pmovzxbw_a(to, from)),
                    (8, true) => put!(sse, pmovsxbw_a(to, from)),
                    (16, false) => put!(sse, pmovzxwd_a(to, from)),
                    (16, true) => put!(sse, pmovsxwd_a(to, from)),
                    (_, false) => put!(sse, pmovzxdq_a(to, from)),
                    (_, true) => put!(sse, pmovsxdq_a(to, from)),
                }
            }
        }
    }
}

impl Assembler<'_> {
    fn lanewise(
        &mut self,
        opcode: Opcode,
        (lane, size): (Type, Size),
        [to, first]: [u8; 2],
        from: Arg,
        count: u8,
    ) {
        let (sse, to) = match opcode {
            // A shift names its source where the others name their destination.
            Opcode::Shl | Opcode::Lshr | Opcode::Ashr => (&mut self.sse(size, to), first),
            Opcode::Sqrt | Opcode::Sitofp => (&mut self.sse_move(size), to),
            _ => (&mut self.sse(size, first), to),
        };
        macro_rules! forms {
            ($($opcodes:ident($operand:expr): $($bits:pat => $form:ident),*;)*) => {
                match (opcode, lane.bits()) {
                    $($((Opcode::$opcodes, $bits) => put!(sse, $form(to, $operand)),)*)*
                    _ => unreachable!("`{}` does not work on lanes of {lane}", opcode.name()),
                }
            };
        }
        // The immediates are the predicates "equal" and "less", and the choice of even lanes.
        let predicate = u8::from(opcode == Opcode::LanesGreater);
        match (opcode, lane) {
            (Opcode::LanesEqual | Opcode::LanesGreater, Type::F32) => {
                return put!(sse, cmpps_a(to, from.xmm(), predicate));
            }
            (Opcode::LanesEqual | Opcode::LanesGreater, Type::F64) => {
                return put!(sse, cmppd_a(to, from.xmm(), predicate));
            }
            (Opcode::EvenLanes, Type::I32) => return put!(sse, shufps_a(to, from.xmm(), 0x88)),
            _ => {}
        }
        forms! {
            InterleaveLow(from.xmm()): 8 => punpcklbw_a, 16 => punpcklwd_a, 32 => punpckldq_a;
            InterleaveHigh(from.xmm()): 8 => punpckhbw_a, 16 => punpckhwd_a, 32 => punpckhdq_a;
            EvenLanes(from.xmm()): 8 => packsswb_a, 16 => packssdw_a;
            LanesEqual(from.xmm()): 8 => pcmpeqb_a, 16 => pcmpeqw_a, 32 => pcmpeqd_a;
            LanesGreater(from.xmm()): 8 => pcmpgtb_a, 16 => pcmpgtw_a, 32 => pcmpgtd_a;
            MulLowHalves(from.xmm()): 64 => pmuludq_a;
            Sitofp(first): 32 => cvtdq2ps_a;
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
            Sqrt(first): 32 => sqrtps_a, 64 => sqrtpd_a;
        }
    }
}
