//! Pairs of vectors, in AVX2. Its instructions treat each half of a register as SSE2's treat a whole one.

use sinopia_codegen::lower::Twin;
use sinopia_codegen::mir::{Role, VReg};
use sinopia_codegen::registers::Class;
use sinopia_ir::{Opcode, Type, Value};

use super::vector::packed;
use super::{Input, Selector};
use crate::op::{Base, Kind, Memory, Packed, Size};

impl Selector<'_, '_> {
    pub(super) fn twin_vector(&mut self, inst: Value, twin: Twin) -> Option<VReg> {
        let ir = self.ir;
        let pair = match (twin, ir.opcode(inst)) {
            (Twin::HighOf(low), Opcode::Store) => {
                let (address, pair) =
                    (self.address(ir.arg(low, 0)), self.pair(ir.arg(low, 1), ir.arg(inst, 1)));
                self.write(Kind::FloatStore, Size::Pair, address, Input::Reg(pair));
                self.absorb(low);
                return None;
            }
            (Twin::HighOf(low), _) => {
                let pair = self.reg(low);
                let high = self.on_pair(Packed::High, Type::I64, pair);
                return Some(self.widen(high));
            }
            (Twin::Both, _) => {
                let half = self.lone_vector(inst);
                self.on_pair(Packed::Repeat, Type::I64, half)
            }
            (Twin::LowOf(_), Opcode::Bitcast) => return Some(self.reg(ir.arg(inst, 0))),
            (Twin::LowOf(_), Opcode::Load) => {
                let address = Input::Memory(self.address(ir.arg(inst, 0)));
                self.convert(Class::Float, Kind::FloatMove, Size::Pair, address)
            }
            (Twin::LowOf(high), opcode) if ir.opcode(high) != opcode => self.interleaved(inst),
            (Twin::LowOf(high), _) => self.lanewise(inst, Some(high)),
        };
        let own = self.reg(inst);
        self.double(own);
        Some(self.double(pair))
    }

    /// The register that holds both, which are twins, constants or one `splat`.
    pub(super) fn pair(&mut self, low: Value, high: Value) -> VReg {
        let Some((low, high)) = self.ir.as_constant(low).zip(self.ir.as_constant(high)) else {
            return self.reg(low);
        };
        let make = |this: &mut Selector| {
            let offset = this.pool_pair([low, high]);
            let both =
                this.constant_load(Class::Float, Size::Pair, Memory::at(Base::Pool, offset as i32));
            this.double(both)
        };
        if low == high {
            self.shared_constant((Size::Pair as u8, low), |cx| make(&mut Selector(cx)))
        } else {
            make(self)
        }
    }

    fn on_pair(&mut self, operation: Packed, lane: Type, input: VReg) -> VReg {
        let mut draft = packed(operation, lane, 0);
        draft.op.size = Size::Pair;
        self.compute(Class::Float, draft.input(Input::Reg(input), Role::Use))
    }

    /// All the lanes of the operands of `inst`, taken from each in turn.
    fn interleaved(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (lane, a, b) = (ir.ty(inst).lane(), ir.arg(inst, 0), ir.arg(inst, 1));
        let is_zero = |value| ir.as_constant(value) == Some(0);
        let signed =
            ir.opcode(b) == Opcode::LanesGreater && is_zero(ir.arg(b, 0)) && ir.arg(b, 1) == a;
        if signed || is_zero(b) {
            let a = self.reg(a);
            return self.on_pair(Packed::Extend { signed }, lane, a);
        }
        let [a, b] = [a, b].map(|vector| {
            let vector = self.reg(vector);
            let spread = self.on_pair(Packed::Spread, lane, vector);
            self.double(spread)
        });
        let mut draft = packed(Packed::Lanewise(Opcode::InterleaveLow), lane, 0);
        draft.op.size = Size::Pair;
        self.compute(Class::Float, draft.two_address(a, Input::Reg(b), false))
    }
}
