//! Floating point. An `f32` in a register is boxed in a NaN, which moves and spills keep.

use sinopia_codegen::Source::Reg;
use sinopia_codegen::mir::VReg;
use sinopia_ir::{Opcode, Type, Value};

use super::Selector;
use crate::isa::Mnemonic::{self, *};

/// The one of a pair of instructions that works on `ty`.
pub(super) fn precision(ty: Type, [single, double]: [Mnemonic; 2]) -> Mnemonic {
    if ty == Type::F32 { single } else { double }
}

impl Selector<'_, '_> {
    fn float_binary(&mut self, ty: Type, pair: [Mnemonic; 2], a: VReg, b: VReg) -> VReg {
        self.instruction(precision(ty, pair), &[Reg(a), Reg(b)])
    }

    pub(super) fn float_unary(&mut self, ty: Type, pair: [Mnemonic; 2], a: VReg) -> VReg {
        self.instruction(precision(ty, pair), &[Reg(a)])
    }

    pub(super) fn float_arithmetic(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (ty, args) = (ir.ty(inst), ir.args(inst));
        let (a, b) = (self.reg(args[0]), self.reg(args[args.len() - 1]));
        let pair = match ir.opcode(inst) {
            Opcode::Sqrt => return self.float_unary(ty, [FsqrtS, FsqrtD], a),
            Opcode::Fneg => [FsgnjnS, FsgnjnD],
            Opcode::Fabs => [FsgnjxS, FsgnjxD],
            Opcode::Fadd => [FaddS, FaddD],
            Opcode::Fsub => [FsubS, FsubD],
            Opcode::Fmul => [FmulS, FmulD],
            _ => [FdivS, FdivD],
        };
        self.float_binary(ty, pair, a, b)
    }

    pub(super) fn float_cast(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let value = ir.arg(inst, 0);
        let (opcode, from, to) = (ir.opcode(inst), ir.ty(value), ir.ty(inst));
        let is_word = from == Type::I32 || to == Type::I32;
        let a = match opcode {
            Opcode::Sitofp | Opcode::Uitofp if !is_word => {
                self.extend(value, opcode == Opcode::Sitofp)
            }
            _ => self.reg(value),
        };
        let pair = match (opcode, is_word) {
            (Opcode::Bitcast, _) if from == to => return a,
            (Opcode::Bitcast, _) if to.is_float() => [FmvWX, FmvDX],
            (Opcode::Bitcast, _) => [FmvXW, FmvXD],
            (Opcode::Sitofp, true) => [FcvtSW, FcvtDW],
            (Opcode::Uitofp, true) => [FcvtSWu, FcvtDWu],
            (Opcode::Sitofp, false) => [FcvtSL, FcvtDL],
            (Opcode::Uitofp, false) => [FcvtSLu, FcvtDLu],
            (Opcode::Fptosi, true) => [FcvtWS, FcvtWD],
            (Opcode::Fptoui, true) => [FcvtWuS, FcvtWuD],
            (Opcode::Fptosi, false) => [FcvtLS, FcvtLD],
            (Opcode::Fptoui, false) => [FcvtLuS, FcvtLuD],
            _ => [FcvtSD, FcvtDS],
        };
        self.float_unary(if to.is_float() { to } else { from }, pair, a)
    }

    /// A register that is 0 or 1, and whether it is 1 that means that the comparison `inst` holds.
    pub(super) fn float_comparison(&mut self, inst: Value) -> (VReg, bool) {
        use Opcode::{Foeq, Foge, Fogt, Fole, Folt, Fone, Ford};
        const EQUAL: [Mnemonic; 2] = [FeqS, FeqD];
        const LESS: [Mnemonic; 2] = [FltS, FltD];
        const AT_MOST: [Mnemonic; 2] = [FleS, FleD];
        let ir = self.ir;
        let (opcode, ty) = (ir.opcode(inst), ir.ty(ir.arg(inst, 0)));
        let [a, b] = [0, 1].map(|index| self.reg(ir.arg(inst, index)));
        let is_ordered = (Foeq..=Ford).contains(&opcode);
        let mut test = |pair, a, b| self.float_binary(ty, pair, a, b);
        let (first, second) = match if is_ordered { Some(opcode) } else { opcode.inverse() } {
            Some(Foeq) => (test(EQUAL, a, b), None),
            Some(Folt) => (test(LESS, a, b), None),
            Some(Fogt) => (test(LESS, b, a), None),
            Some(Fole) => (test(AT_MOST, a, b), None),
            Some(Foge) => (test(AT_MOST, b, a), None),
            Some(Fone) => (test(LESS, a, b), Some((Opcode::Or, test(LESS, b, a)))),
            _ => (test(EQUAL, a, a), Some((Opcode::And, test(EQUAL, b, b)))),
        };
        (second.map_or(first, |(opcode, second)| self.with(opcode, first, second)), is_ordered)
    }
}
