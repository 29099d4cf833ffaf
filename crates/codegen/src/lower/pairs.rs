//! Pairs of vectors that one register of twice the width can hold.
//!
//! Two loads in a row from neighbouring addresses are twins, and so are two like operations on
//! twins. The earlier, low, twin computes both into its own register. Whatever else uses it reads
//! the low half there, and the high twin is taken out if anything wants it alone.

use rustc_hash::FxHashMap;
use sinopia_analysis::split_constant_offset;
use sinopia_ir::{Block, Expr, Opcode, Value};

use super::Lower;
use crate::Target;

/// The part that a vector has in a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Twin {
    /// It is the low half, and this is the high one.
    LowOf(Value),
    /// It is the high half, and this is the low one.
    HighOf(Value),
    /// It is a `splat` that fills both halves.
    Both,
}

impl<T: Target> Lower<'_, T> {
    /// The part of `value` in a pair, if it has one. Stores are twins too.
    pub fn twin(&self, value: Value) -> Option<Twin> {
        self.out.twins.get(&value).copied()
    }

    pub(super) fn find_twins(&mut self, block: Block) {
        let ir = self.ir;
        // The operations that may yet be low twins, by their operands other than constants.
        let mut waiting = FxHashMap::<Expr, Value>::default();
        let mut last_effect = None;
        for inst in ir.insts(block) {
            let expr = ir.expr(inst);
            let low = if !expr.opcode.is_pure() {
                last_effect.replace(inst).filter(|&before| self.are_neighbours(before, inst))
            } else if expr.opcode == Opcode::Bitcast && expr.ty.is_vector()
                || expr.opcode.works_on(expr.ty)
            {
                let own = expr.map(|operand| {
                    if ir.opcode(operand) == Opcode::Const { any_constant() } else { operand }
                });
                let of_low = own.map(|operand| {
                    if let Some(Twin::HighOf(low)) = self.twin(operand) { low } else { operand }
                });
                let alike = waiting.get(&of_low).copied().filter(|&low| self.are_alike(low, inst));
                waiting.insert(own, inst);
                alike.or_else(|| self.other_half(inst))
            } else {
                None
            };
            // An edge would copy the whole register to a place that has room for half.
            if let Some(low) =
                low.filter(|&low| self.twin(low).is_none() && !self.is_passed_on(low))
            {
                self.out.twins.extend([(low, Twin::LowOf(inst)), (inst, Twin::HighOf(low))]);
                let shared = ir
                    .args(low)
                    .iter()
                    .zip(ir.args(inst))
                    .filter(|(a, b)| a == b && ir.opcode(**a) == Opcode::Splat);
                self.out.twins.extend(
                    shared
                        .filter(|_| ir.opcode(low) == expr.opcode)
                        .map(|(&splat, _)| (splat, Twin::Both)),
                );
            }
        }
    }

    /// Whether one register can hold `low` and `high`, or be made to at no cost.
    fn can_join(&self, low: Value, high: Value) -> bool {
        match (self.ir.opcode(low), self.ir.opcode(high)) {
            (Opcode::Const, Opcode::Const) => true,
            (Opcode::Splat, _) => low == high && !self.is_passed_on(low),
            _ => self.twin(low) == Some(Twin::LowOf(high)),
        }
    }

    fn are_neighbours(&self, low: Value, high: Value) -> bool {
        let ir = self.ir;
        let fits = match (ir.opcode(low), ir.opcode(high)) {
            (Opcode::Load, Opcode::Load) => ir.ty(low).is_vector() && ir.ty(low) == ir.ty(high),
            (Opcode::Store, Opcode::Store) => {
                [low, high].iter().all(|&store| ir.ty(ir.arg(store, 1)).is_vector())
                    && self.can_join(ir.arg(low, 1), ir.arg(high, 1))
            }
            _ => false,
        };
        let place = |access| split_constant_offset(ir, ir.arg(access, 0));
        fits && !ir.is_volatile(low)
            && !ir.is_volatile(high)
            && place(high) == (place(low).0, place(low).1.wrapping_add(16))
    }

    fn are_alike(&self, low: Value, high: Value) -> bool {
        let ir = self.ir;
        let mut operands = ir.args(low).iter().zip(ir.args(high));
        let is_shift = matches!(ir.opcode(low), Opcode::Shl | Opcode::Lshr | Opcode::Ashr);
        operands.clone().any(|(&a, &b)| self.twin(a) == Some(Twin::LowOf(b)))
            && operands.all(|(&a, &b)| self.can_join(a, b))
            && (!is_shift || ir.arg(low, 1) == ir.arg(high, 1))
    }

    /// The `interleave_low` of the operands of `inst`, if that is an `interleave_high`.
    fn other_half(&self, inst: Value) -> Option<Value> {
        const REACH: usize = 256;
        (self.ir.opcode(inst) == Opcode::InterleaveHigh)
            .then(|| self.earlier_within(inst, Opcode::InterleaveLow, REACH))?
    }
}

/// What stands for any constant in a key.
fn any_constant() -> Value {
    Value::from_bits(u32::MAX)
}
