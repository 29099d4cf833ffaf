//! The operations on vectors that have no one instruction in CLIF. Only those shuffles are used that
//! Cranelift can do with SSE2.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{I8X16, I16X8, I32, I32X4};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use sinopia_ir::Opcode::*;
use sinopia_ir::Value;

use super::{Translator, container};

type Pair = [clif::Value; 2];

impl Translator<'_> {
    /// Translates `inst`, which gives a vector, unless it is done as for a scalar.
    pub(super) fn vector_operation(&mut self, inst: Value) -> Option<clif::Value> {
        let ir = self.ir;
        let (opcode, ty) = (ir.opcode(inst), ir.ty(inst));
        let (to, lanes) = (container(ty), ty.lanes());
        let operands = |this: &mut Self| [0, 1].map(|index| this.value(ir.arg(inst, index)));
        let result = match opcode {
            Sitofp => {
                let integers = self.value(ir.arg(inst, 0));
                self.at.ins().fcvt_from_sint(to, integers)
            }
            InterleaveLow | InterleaveHigh => {
                let (both, first) =
                    (operands(self), if opcode == InterleaveLow { 0 } else { lanes / 2 });
                self.shuffle(both, lanes, |lane| lane % 2 * lanes + first + lane / 2)
            }
            EvenLanes if lanes == 4 => {
                let both = operands(self);
                self.shuffle(both, lanes, |lane| 2 * lane)
            }
            EvenLanes => {
                let wide = if lanes == 8 { I32X4 } else { I16X8 };
                let half = self.integer(I32, to.lane_bits().into());
                let raised = operands(self).map(|operand| {
                    let pairs = self.reinterpret(operand, wide);
                    self.at.ins().ishl(pairs, half)
                });
                self.high_halves(raised, half)
            }
            LanesEqual | LanesGreater => {
                let ([a, b], equal) = (operands(self), opcode == LanesEqual);
                if ty.lane().is_float() {
                    // Cranelift 0.135 folds an unaligned load into `cmpps`, which then faults. Two
                    // casts hide the load from it, and cost nothing.
                    let [a, b] = [a, b].map(|operand| {
                        let bytes = self.reinterpret(operand, I8X16);
                        self.reinterpret(bytes, to)
                    });
                    self.at.ins().fcmp(
                        if equal { FloatCC::Equal } else { FloatCC::GreaterThan },
                        a,
                        b,
                    )
                } else {
                    self.at.ins().icmp(
                        if equal { IntCC::Equal } else { IntCC::SignedGreaterThan },
                        a,
                        b,
                    )
                }
            }
            MulLowHalves => {
                let [a, b] = operands(self).map(|operand| {
                    let packed = self.shuffle([operand; 2], 4, |lane| lane % 2 * 2);
                    let packed = self.reinterpret(packed, I32X4);
                    self.at.ins().uwiden_low(packed)
                });
                self.at.ins().imul(a, b)
            }
            Umulh | Smulh => {
                let both = operands(self);
                let products = [false, true].map(|high| {
                    let [a, b] = both.map(|operand| match (opcode, high) {
                        (Umulh, false) => self.at.ins().uwiden_low(operand),
                        (Umulh, true) => self.at.ins().uwiden_high(operand),
                        (_, false) => self.at.ins().swiden_low(operand),
                        (_, true) => self.at.ins().swiden_high(operand),
                    });
                    self.at.ins().imul(a, b)
                });
                let half = self.integer(I32, 16);
                self.high_halves(products, half)
            }
            _ => return None,
        };
        Some(self.reinterpret(result, to))
    }

    /// The vector of so many `lanes`, each the one that `source` names among those of `both`.
    fn shuffle(&mut self, both: Pair, lanes: u32, source: impl Fn(u32) -> u32) -> clif::Value {
        let bytes = 16 / lanes;
        let mask: Vec<_> =
            (0..16).map(|byte| (source(byte / bytes) * bytes + byte % bytes) as u8).collect();
        let mask = self.at.func.dfg.immediates.push(mask.into());
        let [a, b] = both.map(|vector| self.reinterpret(vector, I8X16));
        self.at.ins().shuffle(a, b, mask)
    }

    /// The bits from `half` up of each lane of `both`.
    fn high_halves(&mut self, both: Pair, half: clif::Value) -> clif::Value {
        let [a, b] = both.map(|vector| self.at.ins().sshr(vector, half));
        self.at.ins().snarrow(a, b)
    }
}
