//! The operations that have no effect.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use sinopia_ir::Opcode::{self, *};
use sinopia_ir::Value;

use super::{Translator, container};

fn integer_condition(opcode: Opcode) -> IntCC {
    match opcode {
        Eq => IntCC::Equal,
        Ne => IntCC::NotEqual,
        Slt => IntCC::SignedLessThan,
        Sle => IntCC::SignedLessThanOrEqual,
        Sgt => IntCC::SignedGreaterThan,
        Sge => IntCC::SignedGreaterThanOrEqual,
        Ult => IntCC::UnsignedLessThan,
        Ule => IntCC::UnsignedLessThanOrEqual,
        Ugt => IntCC::UnsignedGreaterThan,
        _ => IntCC::UnsignedGreaterThanOrEqual,
    }
}

fn float_condition(opcode: Opcode) -> FloatCC {
    match opcode {
        Foeq => FloatCC::Equal,
        Fone => FloatCC::OrderedNotEqual,
        Folt => FloatCC::LessThan,
        Fole => FloatCC::LessThanOrEqual,
        Fogt => FloatCC::GreaterThan,
        Foge => FloatCC::GreaterThanOrEqual,
        Ford => FloatCC::Ordered,
        Fueq => FloatCC::UnorderedOrEqual,
        Fune => FloatCC::NotEqual,
        Fult => FloatCC::UnorderedOrLessThan,
        Fule => FloatCC::UnorderedOrLessThanOrEqual,
        Fugt => FloatCC::UnorderedOrGreaterThan,
        Fuge => FloatCC::UnorderedOrGreaterThanOrEqual,
        _ => FloatCC::Unordered,
    }
}

impl Translator<'_> {
    pub(super) fn operation(&mut self, inst: Value) -> clif::Value {
        let ir = self.ir;
        let (opcode, ty, args) = (ir.opcode(inst), ir.ty(inst), ir.args(inst));
        let (to, from) = (container(ty), ir.ty(args[0]));
        let is_signed = matches!(opcode, Sdiv | Srem | Smin | Smax | Abs | Slt | Sle | Sgt | Sge);
        let result = match opcode {
            _ if ty.is_vector()
                && let Some(result) = self.vector_operation(inst) =>
            {
                result
            }
            Umulh | Smulh => self.multiply_high(inst),
            Shl | Lshr | Ashr | Rotl | Rotr => self.shift(inst),
            Clz | Ctz | Popcnt | Bswap => self.count_or_swap(inst),
            Trunc => {
                let value = self.value(args[0]);
                self.resize(value, to, false)
            }
            Zext => return self.extended(args[0], to, false),
            Sext => self.extended(args[0], to, true),
            Sitofp | Uitofp => {
                let is_short = from.bits() + u32::from(opcode == Uitofp) <= 32;
                let value =
                    self.extended(args[0], if is_short { I32 } else { I64 }, opcode == Sitofp);
                match opcode == Uitofp && from.bits() == 64 {
                    true => self.at.ins().fcvt_from_uint(to, value),
                    false => self.at.ins().fcvt_from_sint(to, value),
                }
            }
            // The other conversions trap, which one that gives poison must not.
            Fptosi | Fptoui => {
                let value = self.value(args[0]);
                let whole = match opcode == Fptoui && ty.bits() == 64 {
                    true => self.at.ins().fcvt_to_uint_sat(I64, value),
                    false => self.at.ins().fcvt_to_sint_sat(I64, value),
                };
                self.resize(whole, to, false)
            }
            _ => {
                let mut inputs = [clif::Value::from_u32(0); 3];
                for (input, &arg) in inputs.iter_mut().zip(args) {
                    let extends = is_signed && from.is_int();
                    *input = if extends {
                        self.extended(arg, container(from), true)
                    } else {
                        self.value(arg)
                    };
                }
                let result = self.plain(inst, inputs);
                if !matches!(opcode, Add | Sub | Mul | Sdiv | Srem | Smin | Smax | Abs) {
                    return result;
                }
                result
            }
        };
        self.clean(result, ty)
    }

    /// An operation that CLIF has too.
    fn plain(&mut self, inst: Value, [a, b, c]: [clif::Value; 3]) -> clif::Value {
        let ir = self.ir;
        let (opcode, to, args) = (ir.opcode(inst), container(ir.ty(inst)), ir.args(inst));
        let lane = || {
            let index = ir.as_constant(args[args.len() - 1]).unwrap_or(0);
            (index % u128::from(ir.ty(args[0]).lanes())) as u8
        };
        let ins = self.at.ins();
        match opcode {
            Add | Ptradd => ins.iadd(a, b),
            Sub => ins.isub(a, b),
            Mul => ins.imul(a, b),
            Udiv => ins.udiv(a, b),
            Sdiv => ins.sdiv(a, b),
            Urem => ins.urem(a, b),
            Srem => ins.srem(a, b),
            And => ins.band(a, b),
            Or => ins.bor(a, b),
            Xor => ins.bxor(a, b),
            Smin => ins.smin(a, b),
            Smax => ins.smax(a, b),
            Umin => ins.umin(a, b),
            Umax => ins.umax(a, b),
            Abs => ins.iabs(a),
            Fadd => ins.fadd(a, b),
            Fsub => ins.fsub(a, b),
            Fmul => ins.fmul(a, b),
            Fdiv => ins.fdiv(a, b),
            Sqrt => ins.sqrt(a),
            Fneg => ins.fneg(a),
            Fabs => ins.fabs(a),
            Fptrunc => ins.fdemote(to, a),
            Fpext => ins.fpromote(to, a),
            Splat => ins.splat(to, a),
            ExtractLane => ins.extractlane(a, lane()),
            InsertLane => ins.insertlane(a, b, lane()),
            Select => ins.select(a, b, c),
            Bitcast | Ptrtoint | Inttoptr | Freeze => self.reinterpret(a, to),
            _ if opcode.is_int_compare() => ins.icmp(integer_condition(opcode), a, b),
            _ => ins.fcmp(float_condition(opcode), a, b),
        }
    }

    fn multiply_high(&mut self, inst: Value) -> clif::Value {
        let ir = self.ir;
        let (ty, signed) = (ir.ty(inst), ir.opcode(inst) == Smulh);
        let [mut a, b] = [0, 1].map(|index| self.extended(ir.arg(inst, index), I64, signed));
        if ty.bits() < 64 {
            let spare = self.integer(I32, (64 - ty.bits()).into());
            a = self.at.ins().ishl(a, spare);
        }
        let high = if signed { self.at.ins().smulhi(a, b) } else { self.at.ins().umulhi(a, b) };
        self.resize(high, container(ty), false)
    }

    fn shift(&mut self, inst: Value) -> clif::Value {
        let ir = self.ir;
        let (opcode, ty, value, count) =
            (ir.opcode(inst), ir.ty(inst), ir.arg(inst, 0), ir.arg(inst, 1));
        let (a, count) = match ir.as_constant(count) {
            lanes if ty.is_vector() => {
                (self.value(value), self.integer(I32, lanes.unwrap_or(0) as u64 & 63))
            }
            _ => (self.extended(value, container(ty), opcode == Ashr), self.value(count)),
        };
        let ins = self.at.ins();
        match opcode {
            Shl => ins.ishl(a, count),
            Lshr => ins.ushr(a, count),
            Ashr => ins.sshr(a, count),
            Rotl if ty.bits() == container(ty).bits() => ins.rotl(a, count),
            Rotr if ty.bits() == container(ty).bits() => ins.rotr(a, count),
            _ => {
                let width = self.integer(container(ty), ty.bits().into());
                let count = self.at.ins().urem(count, width);
                let rest = self.at.ins().isub(width, count);
                let (up, down) = if opcode == Rotl { (count, rest) } else { (rest, count) };
                let (high, low) = (self.at.ins().ishl(a, up), self.at.ins().ushr(a, down));
                self.at.ins().bor(high, low)
            }
        }
    }

    fn count_or_swap(&mut self, inst: Value) -> clif::Value {
        let (opcode, ty) = (self.ir.opcode(inst), self.ir.ty(inst));
        let (mut a, to) = (self.value(self.ir.arg(inst, 0)), container(ty));
        let spare = to.bits() - ty.bits();
        if opcode == Ctz && spare > 0 {
            let stop = self.integer(to, 1 << ty.bits());
            a = self.at.ins().bor(a, stop);
        }
        let result = match opcode {
            Popcnt => return self.at.ins().popcnt(a),
            Ctz => return self.at.ins().ctz(a),
            Clz => self.at.ins().clz(a),
            _ => self.at.ins().bswap(a),
        };
        if spare == 0 {
            return result;
        }
        let spare = self.integer(to, spare.into());
        if opcode == Clz {
            self.at.ins().isub(result, spare)
        } else {
            self.at.ins().ushr(result, spare)
        }
    }
}
