//! Extends narrow integers, unless the instruction that made them has done it.
//!
//! Two types have a *usual form*: an `i32` extended with its sign, which word instructions give for
//! nothing, and an `i1` that is 0 or 1. Uses are selected before definitions, so a use that needs the
//! usual form demands it, and the definition then provides it once for all. Edges always demand it,
//! so block parameters have it. Any other extension is made where it is used.

use sinopia_codegen::Source::{self, Imm, Reg};
use sinopia_codegen::mir::VReg;
use sinopia_ir::{Flags, Function, Opcode, Param, Passing, Type, Value};
use smallvec::SmallVec;

use super::Selector;
use crate::isa::Mnemonic;

/// How far back [`Selector::fill`] looks, and at how many arguments of parameters in one step.
const MAX_DEPTH: u32 = 3;
const MAX_ARGUMENTS: usize = 24;

/// From how many low bits a register is extended with zeros, and from how many with the sign.
#[derive(Clone, Copy)]
struct Fill {
    zeros: u32,
    sign: u32,
}

impl Fill {
    const UNKNOWN: Fill = Fill { zeros: 64, sign: 64 };

    fn from(bits: u32, signed: bool) -> Fill {
        if signed { Fill { zeros: 64, sign: bits } } else { Fill { zeros: bits, sign: bits + 1 } }
    }

    fn of_number(number: i64) -> Fill {
        let magnitude = if number < 0 { !number } else { number };
        Fill { zeros: 64 - number.leading_zeros(), sign: 65 - magnitude.leading_zeros() }
    }

    fn of_param(param: &Param) -> Fill {
        match param.passing {
            Passing::SignExtended => Fill::from(param.ty.bits(), true),
            Passing::ZeroExtended => Fill::from(param.ty.bits(), false),
            _ => Fill::UNKNOWN,
        }
    }

    fn join(self, other: Fill) -> Fill {
        Fill { zeros: self.zeros.max(other.zeros), sign: self.sign.max(other.sign) }
    }

    fn is_from(self, bits: u32, signed: bool) -> bool {
        (if signed { self.sign } else { self.zeros }) <= bits
    }
}

/// Whether the usual form of `ty` is extended with the sign, if it has one.
fn usual_form(ty: Type) -> Option<bool> {
    matches!(ty, Type::I32 | Type::I1).then_some(ty == Type::I32)
}

/// The values that reach `param`, through any other parameters of blocks, unless they are many.
fn origins(ir: &Function, param: Value) -> Option<SmallVec<[Value; MAX_ARGUMENTS]>> {
    let is_passed = |value| ir.opcode(value) == Opcode::Param && ir.block_of(value) != ir.entry();
    let (mut seen, mut next, mut budget) = (SmallVec::from_slice(&[param]), 0, MAX_ARGUMENTS);
    while let Some(&value) = seen.get(next) {
        for (_, arg) in is_passed(value).then(|| ir.incoming(value)).into_iter().flatten() {
            budget = budget.checked_sub(1)?;
            if !seen.contains(&arg) {
                seen.push(arg);
            }
        }
        next += 1;
    }
    seen.retain(|&mut value| !is_passed(value));
    Some(seen)
}

impl Selector<'_, '_> {
    /// What the register of `value` holds above its width.
    fn fill(&self, value: Value, depth: u32) -> Fill {
        let (ty, fill) = (self.ir.ty(value), self.computed_fill(value, depth));
        match usual_form(ty) {
            Some(signed) if fill.is_from(ty.bits(), signed) => fill,
            Some(signed) if self.is_extension_demanded(value) => Fill::from(ty.bits(), signed),
            // A demand may yet come, and change these bits.
            Some(_) => Fill::UNKNOWN,
            None => fill,
        }
    }

    /// What holds of `value` before [`Self::settle`].
    ///
    /// This states what the rest of selection emits, and holds of the register even if the value is
    /// poison. A change to either must be made in both.
    fn computed_fill(&self, value: Value, depth: u32) -> Fill {
        use Opcode::*;
        let ir = self.ir;
        let (ty, opcode) = (ir.ty(value), ir.opcode(value));
        let (bits, is_word) = (ty.bits(), ty == Type::I32);
        let of = |other| match depth {
            0 if ir.opcode(other) != Const => Fill::UNKNOWN,
            _ => self.fill(other, depth.saturating_sub(1)),
        };
        let arg = |index| of(ir.arg(value, index));
        match opcode {
            Const => self.number(value).map_or(Fill::UNKNOWN, Fill::of_number),
            Poison => Fill::of_number(0),
            Load if ty == Type::I1 => Fill::from(1, false),
            Load => Fill::from(8 * ty.bytes(), is_word),
            Zext | Sext => Fill::from(ir.ty(ir.arg(value, 0)).bits(), self.extends_sign(value)),
            Trunc | Freeze => arg(0),
            And => {
                let (a, b) = (arg(0), arg(1));
                let zeros = a.zeros.min(b.zeros);
                Fill { zeros, sign: a.join(b).sign.min(zeros + 1) }
            }
            Or | Xor => arg(0).join(arg(1)),
            Select => arg(1).join(arg(2)),
            Lshr | Ashr => match self.constant_count(value) {
                Some(count @ 1..) => Fill::from(bits - count, opcode == Ashr),
                _ => Fill::from(bits, opcode == Ashr || is_word),
            },
            Udiv | Urem | Sdiv | Srem if bits == 64 || ir.flags(value).contains(Flags::EXACT) => {
                Fill::UNKNOWN
            }
            Udiv | Urem => match self.ir.as_constant(ir.arg(value, 1)) {
                Some(divisor @ 1..) if opcode == Udiv => Fill::from(bits - divisor.ilog2(), false),
                Some(divisor @ 1..) => Fill::of_number(divisor as i64 - 1),
                _ => Fill::from(bits, is_word),
            },
            Sdiv | Srem | Smin | Smax => Fill::from(bits, true),
            Umin | Umax => Fill::from(bits, is_word),
            Add | Sub | Mul | Shl | Abs | Rotl | Rotr | Fptosi | Fptoui if is_word => {
                Fill::from(32, true)
            }
            Clz | Ctz | Popcnt => Fill::from(7, false),
            Call | Result => {
                let call = ir.producer(value);
                let results = &self.module.signature(ir.as_call(call).expect("a call").signature);
                let mut results = results.results.iter().zip(ir.results(call));
                results
                    .find(|result| result.1 == value)
                    .map_or(Fill::UNKNOWN, |r| Fill::of_param(r.0))
            }
            Param if ir.block_of(value) == ir.entry() => {
                Fill::of_param(&self.module.signature(ir.signature).params[ir.param_index(value)])
            }
            Param => match usual_form(ty) {
                Some(signed) => Fill::from(bits, signed),
                None if bits == 64 => Fill::UNKNOWN,
                None => origins(ir, value).map_or(Fill::UNKNOWN, |origins| {
                    origins.into_iter().map(of).fold(Fill::of_number(0), Fill::join)
                }),
            },
            _ if opcode.inverse().is_some() => Fill::from(1, false),
            _ => Fill::UNKNOWN,
        }
    }

    /// Whether the register of `value` is extended in this way already.
    pub(super) fn is_extended(&self, value: Value, signed: bool) -> bool {
        let bits = self.ir.ty(value).bits();
        bits == 64 || self.fill(value, MAX_DEPTH).is_from(bits, signed)
    }

    /// Whether the `sext` or `zext` `inst` is done with the sign, which an `i32` has for nothing.
    pub(super) fn extends_sign(&self, inst: Value) -> bool {
        let ir = self.ir;
        ir.opcode(inst) == Opcode::Sext
            || (ir.flags(inst).contains(Flags::NNEG) && ir.ty(ir.arg(inst, 0)) == Type::I32)
    }

    /// `reg`, where `value` has just been computed, in the usual form if that was demanded.
    pub(super) fn settle(&mut self, value: Value, reg: VReg) -> VReg {
        let ty = self.ir.ty(value);
        match usual_form(ty).filter(|_| self.is_extension_demanded(value)) {
            Some(signed) if !self.computed_fill(value, MAX_DEPTH).is_from(ty.bits(), signed) => {
                self.extend_bits(reg, ty.bits(), signed)
            }
            _ => reg,
        }
    }

    /// As [`Self::extend`], but a constant stays a number.
    pub(super) fn extended_source(&mut self, value: Value, signed: bool) -> Source {
        match self.ir.as_constant(value) {
            Some(bits) if signed => Imm(self.ir.ty(value).signed(bits) as i64),
            Some(bits) => Imm(bits as i64),
            None => Reg(self.extend(value, signed)),
        }
    }

    /// `value`, extended to 64 bits.
    pub(crate) fn extend(&mut self, value: Value, signed: bool) -> VReg {
        let ty = self.ir.ty(value);
        if self.is_extended(value, signed) {
            return self.reg(value);
        }
        if self.ir.as_constant(value).is_some() {
            let number = self.extended_source(value, signed);
            return self.in_register(number);
        }
        if usual_form(ty) == Some(signed) {
            self.demand_extension(value);
            return self.reg(value);
        }
        if self.is_extending_load(value) {
            return self.load_integer(value, ty.bytes(), signed);
        }
        if ty == Type::I1 {
            let truth = self.extend(value, false);
            return self.instruction(Mnemonic::Sub, &[Imm(0), Reg(truth)]);
        }
        let reg = self.reg(value);
        self.extend_bits(reg, ty.bits(), signed)
    }

    /// Whether `value` is a load that can be extended either way for nothing.
    pub(super) fn is_extending_load(&self, value: Value) -> bool {
        self.ir.ty(value).bits().is_multiple_of(8) && self.foldable_load(value).is_some()
    }

    fn extend_bits(&mut self, reg: VReg, bits: u32, signed: bool) -> VReg {
        match (bits, signed) {
            (32, true) => self.with_immediate(Mnemonic::Addiw, Reg(reg), 0),
            (..12, false) => self.with_immediate(Mnemonic::Andi, Reg(reg), (1 << bits) - 1),
            _ => self.bit_field(reg, bits, 64 - bits, signed),
        }
    }

    /// The low `bits` bits of `reg`, moved to the top and then `down` places back.
    pub(super) fn bit_field(&mut self, reg: VReg, bits: u32, down: u32, signed: bool) -> VReg {
        let top = self.with_immediate(Mnemonic::Slli, Reg(reg), (64 - bits).into());
        let shift = if signed { Mnemonic::Srai } else { Mnemonic::Srli };
        self.with_immediate(shift, Reg(top), down.into())
    }

    pub(super) fn in_register(&mut self, source: Source) -> VReg {
        match source {
            Reg(reg) => reg,
            Imm(number) => self.integer(number),
        }
    }
}
