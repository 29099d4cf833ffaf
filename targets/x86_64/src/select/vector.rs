//! Vectors, in SSE2. A register that holds one is [widened](sinopia_codegen::lower::Lower::widen), so
//! that all of it is spilled, and never stands for a scalar as well.

use sinopia_codegen::mir::{Role, VReg};
use sinopia_codegen::registers::Class;
use sinopia_ir::{Opcode, Type, Value};

use smallvec::{SmallVec, smallvec};

use super::{Draft, Input, Selector};
use crate::op::{Kind, Packed, Size};

pub(super) fn packed(operation: Packed, lane: Type, immediate: u32) -> Draft {
    let mut draft = Draft::new(Kind::Packed(operation, lane), Size::Octa);
    draft.op.imm = immediate.into();
    draft
}

impl Selector<'_, '_> {
    /// Selects an access or a pure instruction that makes or reads a vector.
    pub(super) fn vector(&mut self, inst: Value) -> Option<VReg> {
        match self.twin(inst) {
            Some(twin) => self.twin_vector(inst, twin),
            None if self.ir.opcode(inst) == Opcode::Store => {
                self.store(inst);
                None
            }
            None => Some(self.lone_vector(inst)),
        }
    }

    pub(super) fn lone_vector(&mut self, inst: Value) -> VReg {
        let ir = self.ir;
        let (opcode, ty, first) = (ir.opcode(inst), ir.ty(inst), ir.arg(inst, 0));
        let index =
            |at| ir.as_constant(ir.arg(inst, at)).unwrap_or(0) as u32 % ir.ty(first).lanes();
        let result = match opcode {
            // The register of a twin is too large to stand for another value.
            Opcode::Bitcast | Opcode::Freeze if self.twin(first).is_some() => {
                let whole = Input::Reg(self.reg(first));
                self.compute(
                    Class::Float,
                    Draft::new(Kind::FloatMove, Size::Octa).input(whole, Role::Tied),
                )
            }
            Opcode::Bitcast | Opcode::Freeze => return self.reg(first),
            Opcode::Splat | Opcode::InsertLane
                if let Some(vector) = self.assembled_vector(inst) =>
            {
                vector
            }
            Opcode::ExtractLane => return self.extract(ty, first, index(1)),
            Opcode::InsertLane => self.insert(first, ir.arg(inst, 1), index(2)),
            Opcode::Load => self.load(inst),
            Opcode::Select => self.choice(inst),
            Opcode::Splat => {
                let scalar = Input::Reg(self.in_xmm(first));
                self.compute(
                    Class::Float,
                    packed(Packed::Splat, ty.lane(), 0).input(scalar, Role::Tied),
                )
            }
            _ => self.lanewise(inst, None),
        };
        self.widen(result)
    }

    /// With a `high` twin, it computes the pair.
    pub(super) fn lanewise(&mut self, inst: Value, high: Option<Value>) -> VReg {
        let ir = self.ir;
        let (opcode, lane) = (ir.opcode(inst), ir.ty(inst).lane());
        let mut draft = packed(Packed::Lanewise(opcode), lane, 0);
        let size = if high.is_some() { Size::Pair } else { Size::Octa };
        draft.op.size = size;
        let operand = |this: &mut Self, index| match high {
            Some(high) => this.pair(ir.arg(inst, index), ir.arg(high, index)),
            None => this.reg(ir.arg(inst, index)),
        };
        if let Opcode::Sqrt | Opcode::Sitofp | Opcode::Shl | Opcode::Lshr | Opcode::Ashr = opcode {
            let count = ir.args(inst).get(1).and_then(|&count| ir.as_constant(count));
            draft.op.imm = count.unwrap_or(0) as u8 as i64;
            draft.input(Input::Reg(operand(self, 0)), Role::Tied);
        } else if opcode == Opcode::EvenLanes && lane != Type::I32 {
            let [a, b] = [0, 1].map(|index| {
                let vector = operand(self, index);
                self.even_lanes_extended(vector, lane, size)
            });
            draft.two_address(a, Input::Reg(b), false);
        } else if opcode == Opcode::LanesGreater && lane.is_float() {
            // There is only "less".
            let (a, b) = (operand(self, 1), operand(self, 0));
            draft.two_address(a, Input::Reg(b), false);
        } else {
            let second = usize::from(self.ordered_operands(inst).0 == ir.arg(inst, 0));
            let b = ir.arg(inst, second);
            // Without AVX these instructions fault on an address that is not aligned.
            let folded = self
                .foldable_load(b)
                .filter(|_| self.target.v3 || ir.access(b).align.bytes() >= 16);
            let b = match folded {
                Some(pointer) => Input::Memory(self.address(pointer)),
                None => Input::Reg(operand(self, second)),
            };
            draft.two_address(operand(self, 1 - second), b, opcode.swapped() == Some(opcode));
        }
        self.compute(Class::Float, &draft)
    }

    /// `inst`, if it sets every lane of 32 or 64 bits: by one shuffle, or by joining the scalars.
    fn assembled_vector(&mut self, inst: Value) -> Option<VReg> {
        let (ir, ty) = (self.ir, self.ir.ty(inst));
        let (lane, count) = (ty.lane(), Some(ty.lanes() as usize).filter(|&count| count <= 4)?);
        let index = |of, at| ir.as_constant(ir.arg(of, at)).unwrap_or(0) as usize % count;
        let (mut set, mut vector) = ([None; 4], inst);
        for _ in 0..count {
            if ir.opcode(vector) == Opcode::InsertLane {
                set[index(vector, 2)].get_or_insert(ir.arg(vector, 1));
                vector = ir.arg(vector, 0);
            }
        }
        let filling = (ir.opcode(vector) == Opcode::Splat).then(|| ir.arg(vector, 0))?;
        let scalars = &set.map(|scalar| scalar.unwrap_or(filling))[..count];
        let source = |&scalar: &Value| {
            (ir.opcode(scalar) == Opcode::ExtractLane)
                .then(|| ir.arg(scalar, 0))
                .filter(|&whole| ir.ty(whole) == ty)
        };
        if let Some(whole) = source(&scalars[0])
            .filter(|&whole| scalars.iter().all(|scalar| source(scalar) == Some(whole)))
        {
            let whole = self.reg(whole);
            return Some(
                self.shuffle(whole, lane, |place| index(scalars[place as usize], 1) as u32),
            );
        }
        (vector != inst).then(|| {
            let mut parts: SmallVec<[_; 4]> =
                scalars.iter().map(|&scalar| self.in_xmm(scalar)).collect();
            if let [a, b, c, d] = parts[..] {
                parts = smallvec![
                    self.two_inputs(Packed::Join, lane, [a, b], 0),
                    self.two_inputs(Packed::Join, lane, [c, d], 0)
                ];
            }
            self.two_inputs(Packed::Join, Type::I64, [parts[0], parts[1]], 0)
        })
    }

    /// The vector whose lanes, of 32 or 64 bits, are those of `vector` that `pick` names.
    fn shuffle(&mut self, vector: VReg, lane: Type, pick: impl Fn(u32) -> u32) -> VReg {
        let words = lane.bits() / 32;
        let choice =
            (0..4).map(|word| (pick(word / words) * words + word % words) << (2 * word)).sum();
        self.compute(
            Class::Float,
            packed(Packed::Shuffle, lane, choice).input(Input::Reg(vector), Role::Use),
        )
    }

    /// Each even lane extended over the odd one after it, since the packing instructions saturate.
    fn even_lanes_extended(&mut self, vector: VReg, lane: Type, size: Size) -> VReg {
        [Opcode::Shl, Opcode::Ashr].into_iter().fold(vector, |reg, shift| {
            let mut draft =
                packed(Packed::Lanewise(shift), Type::int(2 * lane.bits()), lane.bits());
            draft.op.size = size;
            let shifted = self.compute(Class::Float, draft.input(Input::Reg(reg), Role::Tied));
            if size == Size::Pair { self.double(shifted) } else { self.widen(shifted) }
        })
    }

    fn in_xmm(&mut self, scalar: Value) -> VReg {
        let (ty, reg) = (self.ir.ty(scalar), self.reg(scalar));
        if ty.is_float() { reg } else { self.cross(Class::Float, ty, reg) }
    }

    /// Copies the bits of a `ty` to a register of class `to`, from one of the other.
    fn cross(&mut self, to: Class, ty: Type, reg: VReg) -> VReg {
        let kind = if to == Class::Float { Kind::BitsToFloat } else { Kind::FloatToBits };
        self.compute(to, Draft::new(kind, Size::holding(ty)).input(Input::Reg(reg), Role::Use))
    }

    fn word(&mut self, vector: VReg, index: u32) -> VReg {
        let mut draft = packed(Packed::ExtractWord, Type::I16, index);
        self.compute(Class::Int, draft.input(Input::Reg(vector), Role::Use))
    }

    fn extract(&mut self, lane: Type, vector: Value, index: u32) -> VReg {
        let mut vector = self.reg(vector);
        if lane.bits() <= 16 {
            let (word, shift) =
                (self.word(vector, index * lane.bits() / 16), index * lane.bits() % 16);
            return self.binary(Opcode::Lshr, Size::Quad, word, Input::Imm(shift.into()));
        }
        if index != 0 || lane.is_float() {
            vector = self.shuffle(vector, lane, |_| index);
        }
        if lane.is_float() { vector } else { self.cross(Class::Int, lane, vector) }
    }

    /// Neither input is read from memory, where a scalar has too few bytes.
    fn two_inputs(
        &mut self,
        operation: Packed,
        lane: Type,
        [a, b]: [VReg; 2],
        immediate: u32,
    ) -> VReg {
        let mut draft = packed(operation, lane, immediate);
        draft.input(Input::Reg(a), Role::Tied).input(Input::Reg(b), Role::Late);
        let result = self.compute(Class::Float, &draft);
        self.widen(result)
    }

    fn replace_lane(&mut self, lane: Type, vector: VReg, scalar: VReg, index: u32) -> VReg {
        self.two_inputs(Packed::Insert, lane, [vector, scalar], index)
    }

    /// SSE2 can insert only 16 and 64 bits, so other lanes are made of words.
    fn insert(&mut self, vector: Value, scalar: Value, index: u32) -> VReg {
        let (lane, vector) = (self.ir.ty(scalar), self.reg(vector));
        match lane.bits() {
            8 => {
                let (shift, old) = (i64::from(8 * (index % 2)), self.word(vector, index / 2));
                let kept = self.binary(Opcode::And, Size::Long, old, Input::Imm(0xff00 >> shift));
                let byte = self.extend(scalar, false, Size::Long);
                let byte = self.binary(Opcode::Shl, Size::Quad, byte, Input::Imm(shift));
                let word = self.binary(Opcode::Or, Size::Long, kept, Input::Reg(byte));
                self.replace_lane(Type::I16, vector, word, index / 2)
            }
            32 => {
                let low = self.reg(scalar);
                let low = if lane.is_float() { self.cross(Class::Int, lane, low) } else { low };
                let high = self.binary(Opcode::Lshr, Size::Long, low, Input::Imm(16));
                let vector = self.replace_lane(Type::I16, vector, low, 2 * index);
                self.replace_lane(Type::I16, vector, high, 2 * index + 1)
            }
            bits => {
                let scalar = if bits == 64 { self.in_xmm(scalar) } else { self.reg(scalar) };
                self.replace_lane(lane, vector, scalar, index)
            }
        }
    }
}
