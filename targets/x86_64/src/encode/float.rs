//! The scalar instructions of SSE2, and moves of whole registers.

use super::Encoder;
use super::assembler::{Arg, Assembler, put};
use crate::op::{Float, Kind, Op, Size};

impl Encoder<'_> {
    /// The sources of an instruction that, without AVX, overwrites its first.
    pub(super) fn sources(
        &mut self,
        op: &Op,
        to: u8,
        [a, b]: [Arg; 2],
        commutes: bool,
    ) -> (u8, Arg) {
        match a {
            _ if !self.asm.has_avx => (to, self.two_address(op, to, a, b, commutes)),
            Arg::Reg(first) => (first, b),
            _ => (b.reg(), a),
        }
    }

    pub(super) fn compute_float(&mut self, op: &Op, to: u8, a: Arg, b: Arg) {
        let size = op.size;
        if let Kind::Float(float) = op.kind {
            let commutes = float.commutes() && (size != Size::Octa || matches!(b, Arg::Reg(_)));
            let (first, b) = self.sources(op, to, [a, b], commutes);
            return self.asm.float(float, size, [to, first], b);
        }
        // These keep the rest of their destination, and would wait for whatever last wrote it.
        let merges = matches!(op.kind, Kind::SquareRoot | Kind::Reprecise | Kind::IntToFloat(_));
        if merges && (a != Arg::Reg(to) || matches!(op.kind, Kind::IntToFloat(_))) {
            self.asm.float_load(size, to, Arg::Imm(0));
        }
        let sse = &mut if merges { self.asm.sse(size, to) } else { self.asm.sse_move(size) };
        match op.kind {
            Kind::SquareRoot => put!(sse, size => sqrtss_a | sqrtsd_a(to, a.xmm())),
            Kind::Reprecise => put!(sse, size => cvtsd2ss_a | cvtss2sd_a(to, a.xmm())),
            Kind::IntToFloat(Size::Long) => {
                put!(sse, size => cvtsi2ssl_a | cvtsi2sdl_a(to, a.gpr()))
            }
            Kind::IntToFloat(_) => put!(sse, size => cvtsi2ssq_a | cvtsi2sdq_a(to, a.gpr())),
            Kind::FloatToInt(Size::Long) => {
                put!(sse, size => cvttss2si_a | cvttss2si_aq(to, a.xmm()))
            }
            Kind::FloatToInt(_) => put!(sse, size => cvttsd2si_a | cvttsd2si_aq(to, a.xmm())),
            Kind::BitsToFloat => put!(sse, size => movd_a | movq_a(to, a.gpr())),
            Kind::FloatToBits => put!(sse, size => movd_b | movq_b(to, a.reg())),
            Kind::X87(operation) => self.asm.x87(operation, size, Arg::Reg(to)),
            _ => self.asm.float_load(size, to, a),
        }
    }
}

impl Assembler<'_> {
    /// Copies a whole register, loads `size` bytes, or makes zero.
    pub(super) fn float_load(&mut self, size: Size, to: u8, from: Arg) {
        let sse = &mut self.sse_move(size);
        match (from, size) {
            (Arg::Imm(_), _) => put!(&mut self.sse(Size::Octa, to), xorps_a(to, to)),
            (Arg::Reg(from), _) => put!(sse, movaps_a(to, from)),
            (_, Size::Octa | Size::Pair) => put!(sse, movups_a(to, from.xmm())),
            _ => put!(sse, size => movss_a_m | movsd_a_m(to, from.address())),
        }
    }

    pub(super) fn float_store(&mut self, size: Size, to: Arg, from: u8) {
        let sse = &mut self.sse_move(size);
        match size {
            Size::Octa | Size::Pair => put!(sse, movups_b(to.xmm(), from)),
            _ => put!(sse, size => movss_c_m | movsd_c_m(to.address(), from)),
        }
    }

    fn float(&mut self, float: Float, size: Size, [to, first]: [u8; 2], from: Arg) {
        let (sse, from) = (&mut self.sse(size, first), from.xmm());
        match float {
            Float::Add => put!(sse, size => addss_a | addsd_a(to, from)),
            Float::Sub => put!(sse, size => subss_a | subsd_a(to, from)),
            Float::Mul => put!(sse, size => mulss_a | mulsd_a(to, from)),
            Float::Div => put!(sse, size => divss_a | divsd_a(to, from)),
            Float::Min => put!(sse, size => minss_a | minsd_a(to, from)),
            Float::Max => put!(sse, size => maxss_a | maxsd_a(to, from)),
            Float::Mask(predicate) => put!(sse, size => cmpss_a | cmpsd_a(to, from, predicate)),
            Float::And => put!(sse, andps_a(to, from)),
            Float::AndNot => put!(sse, andnps_a(to, from)),
            Float::Or => put!(sse, orps_a(to, from)),
            Float::Xor => put!(sse, xorps_a(to, from)),
        }
    }
}
