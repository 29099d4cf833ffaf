//! Addresses, the stack, and plain and atomic accesses.

use sinopia_ir::{Access, Align, Flags, Opcode, SlotData, Type, Value};

use smallvec::SmallVec;

use super::{Body, Values, one};
use crate::read::cursor::{Cursor, Parsed};
use crate::read::types::Ty;

/// The alignment of what `Opcode::Alloca` gives.
const STACK_ALIGN: u64 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ordering {
    Relaxed,
    AcquireRelease,
    Sequential,
}

/// An index of `getelementptr`. Most are numbers, for which no constant need be made.
#[derive(Clone, Copy)]
enum Index {
    Number(i64),
    Value(Value),
}

impl<'t> Body<'_, 't> {
    pub(super) fn alloca(&mut self) -> Parsed<Value> {
        let (start, ty) = (self.cursor, self.ty()?);
        let count = self.eat_operand_comma().then(|| self.typed_scalar()).transpose()?;
        let (size, align) = (
            self.reader.types.size(ty),
            self.attachments()?.align.unwrap_or(self.reader.types.align(ty)),
        );
        let func = &mut *self.builder.func;
        if let Some(count) = count
            .map_or(Some(1), |count| func.as_constant(count))
            .filter(|_| self.label == func.entry())
        {
            let slot = func.slots.push(SlotData {
                size: size.saturating_mul(count as u64),
                align: crate::read::attributes::storable(align, &start)?,
                name: None,
            });
            return Ok(func.slot_address(slot));
        }
        let count = count.unwrap_or_else(|| func.int(Type::I64, 1));
        let count = self.builder.resize(count, Type::I64, false);
        let bytes = self.builder.binary_imm(Opcode::Mul, count, size as i64);
        let bytes = self.builder.binary_imm(
            Opcode::Add,
            bytes,
            align.bytes().saturating_sub(STACK_ALIGN) as i64,
        );
        let start = self.builder.cast(Opcode::Alloca, Type::PTR, bytes);
        if align.bytes() <= STACK_ALIGN {
            return Ok(start);
        }
        let address = self.builder.reinterpret(start, Type::I64);
        let negated = self.builder.binary_imm(Opcode::Mul, address, -1);
        let padding = self.builder.binary_imm(Opcode::And, negated, align.bytes() as i64 - 1);
        Ok(self.builder.binary(Opcode::Ptradd, start, padding))
    }

    /// `getelementptr`, which gives a vector if any operand is one.
    pub(super) fn element_addresses(&mut self) -> Parsed<Values> {
        let (flags, pointee) = (self.flags() & Flags::INBOUNDS, self.ty()?);
        let operands = self.cursor;
        self.cursor.expect(b',')?;
        let Ty::Scalar(ty) = self.ty()? else { return self.vector_of_addresses(pointee, operands) };
        let (address, mut indices) = (self.scalar(ty)?, SmallVec::<[Index; 4]>::new());
        while self.eat_operand_comma() {
            let Ty::Scalar(ty) = self.ty()? else {
                return self.vector_of_addresses(pointee, operands);
            };
            indices.push(match self.eat_integer(ty) {
                Some(bits) => Index::Number(ty.signed(bits) as i64),
                None => Index::Value(self.scalar(ty)?),
            });
        }
        self.element_address(pointee, flags, address, indices.iter().copied()).map(one)
    }

    /// Starts again at the `first` operand.
    fn vector_of_addresses(&mut self, pointee: Ty, first: Cursor<'t>) -> Parsed<Values> {
        self.cursor = first;
        let (mut operands, mut result) = (Vec::new(), Ty::VOID);
        while self.eat_operand_comma() {
            let (start, (ty, values)) = (self.cursor, self.typed_operand()?);
            match ty {
                Ty::Scalar(_) => {}
                Ty::Vector { lanes, .. } => result = Ty::Vector { lane: Type::PTR, lanes },
                Ty::Aggregate(_) => return start.expected("a scalar or a vector"),
            }
            operands.push(values);
        }
        self.lane_by_lane(result, &operands, |body, lanes| {
            let indices = lanes[1..].iter().copied().map(Index::Value);
            body.element_address(pointee, Flags::empty(), lanes[0], indices)
        })
    }

    /// The address that a pointer and its indices name. Constant steps in a row become one.
    fn element_address(
        &mut self,
        mut pointee: Ty,
        flags: Flags,
        mut address: Value,
        indices: impl Iterator<Item = Index>,
    ) -> Parsed<Value> {
        let (mut constant, mut is_first) = (0i64, true);
        for mut index in indices {
            if let Index::Value(value) = index {
                index = self.builder.func.as_int(value).map_or(index, Index::Number);
            }
            let types = &self.reader.types;
            let element =
                if std::mem::take(&mut is_first) { Some(pointee) } else { types.element(pointee) };
            match (element, index) {
                (Some(element), Index::Number(index)) => {
                    (pointee, constant) = (
                        element,
                        constant.wrapping_add(index.wrapping_mul(types.size(element) as i64)),
                    )
                }
                (Some(element), Index::Value(index)) => {
                    pointee = element;
                    let offset = self.scaled(index, types.size(element), flags);
                    address = self.step(address, std::mem::take(&mut constant), flags);
                    address = self.builder.binary_with(Opcode::Ptradd, flags, address, offset);
                }
                (None, Index::Number(field))
                    if let Some((offset, member)) = types.member(pointee, field as u64) =>
                {
                    (pointee, constant) = (member, constant.wrapping_add(offset as i64));
                }
                _ => return self.cursor.fail("there is no such field"),
            }
        }
        Ok(self.step(address, constant, flags))
    }

    fn scaled(&mut self, index: Value, size: u64, address_flags: Flags) -> Value {
        let index = self.builder.resize(index, Type::I64, true);
        let (opcode, factor) = if size.is_power_of_two() {
            (Opcode::Shl, size.ilog2().into())
        } else {
            (Opcode::Mul, size)
        };
        let (factor, flags) = (
            self.builder.func.constant(Type::I64, factor.into()),
            if address_flags.is_empty() { Flags::empty() } else { Flags::NSW },
        );
        if size == 1 { index } else { self.builder.binary_with(opcode, flags, index, factor) }
    }

    #[inline]
    fn step(&mut self, address: Value, bytes: i64, flags: Flags) -> Value {
        if bytes == 0 {
            return address;
        }
        let bytes = self.builder.func.int(Type::I64, bytes);
        self.builder.binary_with(Opcode::Ptradd, flags, address, bytes)
    }

    /// Reads what stands after the address of a load or a store.
    #[inline(always)]
    fn access(&mut self, ty: Ty, is_atomic: bool) -> Parsed<(Ordering, Access)> {
        let ordering = if is_atomic { self.ordering()? } else { Ordering::Relaxed };
        if is_atomic && self.reader.types.size(ty) > 8 {
            return self.cursor.refuse("atomic accesses of more than 64 bits");
        }
        if matches!(ty, Ty::Vector { lane, .. } if !lane.bits().is_multiple_of(8)) {
            return self.cursor.refuse("vectors of bits in memory");
        }
        let attachments = self.attachments()?;
        Ok((
            ordering,
            Access {
                align: attachments.align.unwrap_or_else(|| self.reader.types.align(ty)),
                tag: attachments.tag,
            },
        ))
    }

    /// An atomic access is a volatile one between the fences that its ordering needs.
    #[inline(always)]
    fn access_flags(&mut self) -> (bool, Flags) {
        let is_atomic = self.cursor.eat_word("atomic");
        (
            is_atomic,
            if self.cursor.eat_word("volatile") | is_atomic {
                Flags::VOLATILE
            } else {
                Flags::empty()
            },
        )
    }

    pub(super) fn load(&mut self) -> Parsed<Values> {
        let ((is_atomic, flags), ty) = (self.access_flags(), self.ty()?);
        self.cursor.expect(b',')?;
        let address = self.typed_scalar()?;
        let (ordering, access) = self.access(ty, is_atomic)?;
        if ordering == Ordering::Sequential {
            self.builder.effect(Opcode::LightFence, &[]);
        }
        let values = match ty {
            Ty::Scalar(scalar) => one(self.load_part(address, (0, scalar), access, flags)),
            _ => {
                let parts = self.reader.types.parts(ty, &self.cursor)?.into_iter();
                parts.map(|part| self.load_part(address, part, access, flags)).collect()
            }
        };
        if ordering != Ordering::Relaxed {
            self.builder.effect(Opcode::LightFence, &[]);
        }
        Ok(values)
    }

    #[inline(always)]
    fn load_part(&mut self, base: Value, part: (u64, Type), access: Access, flags: Flags) -> Value {
        let (offset, ty) = part;
        let address = self.builder.offset(base, offset as i64);
        let load = self.builder.load(ty, address, access.at_offset(offset));
        self.builder.func.set_flags(load, flags);
        load
    }

    #[inline(always)]
    pub(super) fn store_part(
        &mut self,
        base: Value,
        part: (u64, Value),
        access: Access,
        flags: Flags,
    ) {
        let (offset, value) = part;
        let address = self.builder.offset(base, offset as i64);
        let store = self.builder.store(address, value, access.at_offset(offset));
        self.builder.func.set_flags(store, flags);
    }

    pub(super) fn store(&mut self) -> Parsed<()> {
        let ((is_atomic, flags), (ty, values)) = (self.access_flags(), self.typed_operand()?);
        self.cursor.expect(b',')?;
        let address = self.typed_scalar()?;
        let (ordering, access) = self.access(ty, is_atomic)?;
        if ordering != Ordering::Relaxed {
            self.builder.effect(Opcode::LightFence, &[]);
        }
        if let Ty::Scalar(_) = ty {
            self.store_part(address, (0, values[0]), access, flags);
        } else {
            let parts = self.reader.types.parts(ty, &self.cursor)?;
            for ((offset, _), value) in parts.into_iter().zip(values) {
                self.store_part(address, (offset, value), access, flags);
            }
        }
        if ordering == Ordering::Sequential {
            self.builder.effect(Opcode::Fence, &[]);
        }
        Ok(())
    }

    fn ordering(&mut self) -> Parsed<Ordering> {
        if self.cursor.eat_word("syncscope") {
            self.cursor.skip_group()?;
        }
        let start = self.cursor;
        match self.cursor.word() {
            "unordered" | "monotonic" => Ok(Ordering::Relaxed),
            "acquire" | "release" | "acq_rel" => Ok(Ordering::AcquireRelease),
            "seq_cst" => Ok(Ordering::Sequential),
            _ => start.expected("an ordering"),
        }
    }

    pub(super) fn fence(&mut self) -> Parsed<()> {
        let opcode = if self.ordering()? == Ordering::Sequential {
            Opcode::Fence
        } else {
            Opcode::LightFence
        };
        self.builder.effect(opcode, &[]);
        Ok(())
    }

    /// Reads the address and the first value of `atomicrmw` or `cmpxchg`.
    fn atomic_operands(&mut self) -> Parsed<(Value, Value)> {
        let address = self.typed_scalar()?;
        self.cursor.expect(b',')?;
        let (start, value) = (self.cursor, self.typed_scalar()?);
        if self.builder.func.ty(value).bits() > 64 {
            start.refuse("atomic accesses of more than 64 bits")
        } else {
            Ok((address, value))
        }
    }

    pub(super) fn compare_exchange(&mut self) -> Parsed<Values> {
        _ = (self.cursor.eat_word("weak"), self.cursor.eat_word("volatile"));
        let (address, expected) = self.atomic_operands()?;
        self.cursor.expect(b',')?;
        let new = self.typed_scalar()?;
        self.ordering().and_then(|_| self.ordering())?;
        let old = self.builder.inst(
            Opcode::AtomicCas,
            Flags::empty(),
            self.builder.func.ty(expected),
            &[address, expected, new],
        );
        Ok([old, self.builder.binary(Opcode::Eq, old, expected)].into_iter().collect())
    }

    /// `atomicrmw`. What has no instruction of its own is a loop round a compare-and-swap.
    pub(super) fn atomic_update(&mut self) -> Parsed<Value> {
        self.cursor.eat_word("volatile");
        let (start, name) = (self.cursor, self.cursor.word());
        let (address, operand) = self.atomic_operands()?;
        self.ordering()?;
        let (ty, builder) = (self.builder.func.ty(operand), &mut self.builder);
        let bits = Type::int(ty.bits());
        let opcode = match name {
            "add" | "sub" | "xchg" => {
                let operand = if name == "sub" {
                    builder.binary_imm(Opcode::Mul, operand, -1)
                } else {
                    builder.reinterpret(operand, bits)
                };
                let old = builder.inst(
                    if name == "xchg" { Opcode::AtomicSwap } else { Opcode::AtomicAdd },
                    Flags::empty(),
                    bits,
                    &[address, operand],
                );
                return Ok(builder.reinterpret(old, ty));
            }
            "nand" => Opcode::And,
            "max" => Opcode::Smax,
            "min" => Opcode::Smin,
            _ => Opcode::from_name(name)
                .filter(|opcode| opcode.is_pure() && opcode.arity() == Some(2))
                .map_or_else(|| start.refuse(format_args!("`atomicrmw {name}`")), Ok)?,
        };
        let [retry, done] = [(); 2].map(|()| builder.func.add_block());
        let guess = builder.load(bits, address, Access::aligned(Align::natural(bits)));
        builder.func.set_flags(guess, Flags::VOLATILE);
        builder.jump(retry, &[guess]);
        builder.switch_to(retry);
        let expected = builder.func.add_param(retry, bits);
        let old = builder.reinterpret(expected, ty);
        let new = builder.binary(opcode, old, operand);
        let new = if name == "nand" {
            builder.binary_imm(Opcode::Xor, new, -1)
        } else {
            builder.reinterpret(new, bits)
        };
        let found =
            builder.inst(Opcode::AtomicCas, Flags::empty(), bits, &[address, expected, new]);
        let succeeded = builder.binary(Opcode::Eq, found, expected);
        builder.branch(succeeded, (done, &[]), (retry, &[found]));
        builder.switch_to(done);
        Ok(old)
    }
}
