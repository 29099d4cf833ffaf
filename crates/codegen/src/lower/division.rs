//! Division by a constant, as multiplication by its reciprocal (Granlund and Montgomery, 1994).
//!
//! Operands are extended to 64 bits. One of at most 31 bits, or 32 with a sign, then has room for the
//! whole product; a wider one needs its high half.

use cranelift_entity::EntityRef;
use sinopia_analysis::KnownBits;
use sinopia_ir::{Flags, Opcode, Value};

use super::Lower;
use crate::Source::{Imm, Reg};
use crate::Target;
use crate::mir::{VReg, VRegData};
use crate::registers::Class;

/// The least `shift`, from `least` up, and its `multiplier`, such that for every `n` below `2^bits`
/// `n / divisor == n * multiplier >> shift`. The divisor is below `2^63`, and no power of two.
fn reciprocal(divisor: u64, bits: u32, least: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let exact = |&shift: &u32| {
        let error = divisor - (1 << shift) % divisor;
        error <= 1 << (shift - bits)
    };
    let shift = (least.max(bits)..128).find(exact).expect("bits + log2(divisor) always serves");
    ((1 << shift) / divisor + 1, shift)
}

impl<T: Target> Lower<'_, T> {
    /// Lowers the division or remainder `inst`, if its divisor is a constant that has a faster way.
    pub fn divide_by_constant(&mut self, inst: Value) -> Option<VReg> {
        let ir = self.ir;
        let (opcode, bits) = (ir.opcode(inst), ir.ty(inst).bits());
        let signed = matches!(opcode, Opcode::Sdiv | Opcode::Srem);
        let divisor = match signed {
            true => ir.as_int(ir.arg(inst, 1))?,
            false => i64::try_from(ir.as_constant(ir.arg(inst, 1))?).ok()?,
        };
        if divisor == 0 || divisor == i64::MIN {
            return None;
        }
        let magnitude = divisor.unsigned_abs();
        if opcode == Opcode::Urem && magnitude.is_power_of_two() {
            let dividend = self.reg(ir.arg(inst, 0));
            return Some(self.by(Opcode::And, dividend, divisor - 1));
        }
        // A quotient and a remainder of the same operands share the work, which the earlier does.
        let twin = self.earlier_twin(inst).filter(|_| divisor > 0 && !magnitude.is_power_of_two());
        if let (Some(remainder), Opcode::Udiv | Opcode::Sdiv) = (twin, opcode) {
            self.reg(remainder);
            let quotient = self.new_reg(VRegData::word(Class::Int));
            self.out.quotients.push((remainder, quotient));
            return Some(quotient);
        }
        let dividend = T::extend(self, ir.arg(inst, 0), signed);
        let quotient = if let Some(division) = twin {
            T::extend(self, division, signed)
        } else if ir.flags(inst).contains(Flags::EXACT) {
            self.exact_quotient(dividend, magnitude, signed)
        } else if signed {
            self.signed_quotient(dividend, magnitude, bits)
        } else {
            // Narrower results must stay narrow even for poison, of which nothing is known.
            let spare = if bits == 64 {
                KnownBits::within(ir, ir.arg(inst, 0), 3).zeros.leading_ones()
            } else {
                0
            };
            self.unsigned_quotient(dividend, magnitude, (bits - spare).max(1))
        };
        for (_, awaited) in self.out.quotients.extract_if(.., |wish| wish.0 == inst) {
            self.out.aliases[awaited.index()] = quotient;
        }
        Some(match opcode {
            Opcode::Urem | Opcode::Srem => {
                let whole = self.by(Opcode::Mul, quotient, magnitude as i64);
                T::arithmetic(self, Opcode::Sub, dividend, Reg(whole))
            }
            _ if divisor < 0 => self.by(Opcode::Mul, quotient, -1),
            _ => quotient,
        })
    }

    /// The remainder that goes with the division `inst`, or the other way round, if it is just before.
    fn earlier_twin(&self, inst: Value) -> Option<Value> {
        let ir = self.ir;
        let wanted = match ir.opcode(inst) {
            Opcode::Udiv => Opcode::Urem,
            Opcode::Urem => Opcode::Udiv,
            Opcode::Sdiv => Opcode::Srem,
            _ => Opcode::Sdiv,
        };
        let twin = self.earlier(inst, wanted)?;
        (!(ir.flags(inst) | ir.flags(twin)).contains(Flags::EXACT)).then_some(twin)
    }

    fn by(&mut self, opcode: Opcode, value: VReg, constant: i64) -> VReg {
        match (opcode, constant) {
            (Opcode::Lshr | Opcode::Ashr, 0) | (Opcode::Mul, 1) => value,
            _ => T::arithmetic(self, opcode, value, Imm(constant)),
        }
    }

    /// With no remainder, dividing by an odd number is multiplying by its inverse modulo `2^64`.
    fn exact_quotient(&mut self, dividend: VReg, divisor: u64, signed: bool) -> VReg {
        let zeros = divisor.trailing_zeros();
        let odd = divisor >> zeros;
        // Each of Newton's steps doubles the number of right bits, from three.
        let inverse =
            (0..5).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))));
        let shifted =
            self.by(if signed { Opcode::Ashr } else { Opcode::Lshr }, dividend, zeros.into());
        self.by(Opcode::Mul, shifted, inverse as i64)
    }

    fn unsigned_quotient(&mut self, dividend: VReg, divisor: u64, bits: u32) -> VReg {
        if divisor.is_power_of_two() {
            return self.by(Opcode::Lshr, dividend, divisor.ilog2().into());
        }
        let (multiplier, shift) = reciprocal(divisor, bits, 0);
        if shift < 64 && multiplier.ilog2() + bits < 64 {
            let product = self.by(Opcode::Mul, dividend, multiplier as i64);
            return self.by(Opcode::Lshr, product, shift.into());
        }
        let (multiplier, shift) = reciprocal(divisor, bits, 64);
        if multiplier >> 64 != 0 && divisor.is_multiple_of(2) {
            let zeros = divisor.trailing_zeros();
            let shifted = self.by(Opcode::Lshr, dividend, zeros.into());
            return self.unsigned_quotient(shifted, divisor >> zeros, bits - zeros);
        }
        let high = self.by(Opcode::Umulh, dividend, multiplier as i64);
        if multiplier >> 64 == 0 {
            return self.by(Opcode::Lshr, high, (shift - 64).into());
        }
        // The multiplier's 65th bit adds the dividend. Halving first keeps the sum in range.
        let rest = T::arithmetic(self, Opcode::Sub, dividend, Reg(high));
        let half = self.by(Opcode::Lshr, rest, 1);
        let sum = T::arithmetic(self, Opcode::Add, half, Reg(high));
        self.by(Opcode::Lshr, sum, (shift - 65).into())
    }

    fn signed_quotient(&mut self, dividend: VReg, divisor: u64, bits: u32) -> VReg {
        if divisor == 1 {
            return dividend;
        }
        if divisor.is_power_of_two() {
            // Adding `divisor - 1` to a negative number makes the shift round toward zero.
            let log = i64::from(divisor.ilog2());
            let sign =
                if log == 1 || bits <= 32 { dividend } else { self.by(Opcode::Ashr, dividend, 63) };
            let bias = self.by(Opcode::Lshr, sign, 64 - log);
            let biased = T::arithmetic(self, Opcode::Add, bias, Reg(dividend));
            return self.by(Opcode::Ashr, biased, log);
        }
        let (multiplier, shift) = reciprocal(divisor, bits - 1, if bits <= 32 { 0 } else { 64 });
        let floor = if bits <= 32 {
            let product = self.by(Opcode::Mul, dividend, multiplier as i64);
            self.by(Opcode::Ashr, product, shift.into())
        } else {
            let mut high = self.by(Opcode::Smulh, dividend, multiplier as i64);
            if multiplier >> 63 != 0 {
                high = T::arithmetic(self, Opcode::Add, high, Reg(dividend));
            }
            self.by(Opcode::Ashr, high, (shift - 64).into())
        };
        let is_negative = self.by(Opcode::Lshr, dividend, 63);
        T::arithmetic(self, Opcode::Add, floor, Reg(is_negative))
    }
}
