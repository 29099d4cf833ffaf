//! What mostly C needs: vectors, atomics, the dynamic stack and variadic definitions.

use sinopia_ir::{
    Access, Align, Attrs, Builder, Flags, Linkage, Opcode, Signature, SlotData, Symbol, Type, Value,
};

use super::Generator;
use super::memory::{Pointer, ROOM};

impl Generator<'_, '_> {
    pub(super) fn special(&mut self) {
        match self.choices.below(8) {
            0 => {
                _ = self.builder.effect(
                    self.choices.pick(&[Opcode::Fence, Opcode::LightFence, Opcode::Barrier]),
                    &[],
                )
            }
            1 => self.dynamic_scope(),
            2 if self.world.features.x86_64 => self.variadic_call(),
            3..=5 if self.world.features.x86_64 => self.vector_work(),
            6 if self.choices.one_in(4) => self.frame_alignment(),
            _ => self.atomic(),
        }
    }

    fn atomic(&mut self) {
        let ty = self.choices.pick(&[Type::I8, Type::I16, Type::I32, Type::I64]);
        let base = self.any_pointer().address;
        let address =
            self.builder.offset(base, i64::from(ty.bytes()) * self.choices.below(4) as i64);
        let first = if self.choices.one_in(2) {
            self.builder.load(ty, address, Access::default())
        } else {
            self.operand(ty)
        };
        let (opcode, second) = (
            self.choices.pick(&[Opcode::AtomicAdd, Opcode::AtomicSwap, Opcode::AtomicCas]),
            self.operand(ty),
        );
        let old = self.builder.inst(
            opcode,
            Flags::empty(),
            ty,
            &[address, first, second][..opcode.arity().unwrap_or(0)],
        );
        self.assign(old);
    }

    fn frame_alignment(&mut self) {
        let frame = self.builder.inst(Opcode::FrameAddress, Flags::empty(), Type::PTR, &[]);
        let address = self.builder.cast(Opcode::Ptrtoint, Type::I64, frame);
        let misalignment = self.builder.binary_imm(Opcode::And, address, 7);
        self.assign(misalignment);
    }

    fn dynamic_scope(&mut self) {
        let mark = self.builder.inst(Opcode::StackSave, Flags::empty(), Type::PTR, &[]);
        let extra = self.small(Type::I64, 0xff);
        let size = self.builder.binary_imm(Opcode::Add, extra, ROOM as i64);
        let address = self.builder.cast(Opcode::Alloca, Type::PTR, size);
        self.nested(|generator| generator.with_scoped(Pointer::untagged(address)));
        self.builder.effect(Opcode::StackRestore, &[mark]);
    }

    fn vector(&mut self, ty: Type) -> Value {
        let (lane, index) = (
            self.operand(ty.lane()),
            self.builder.func.int(Type::I8, self.choices.below(ty.lanes() as usize) as i64),
        );
        let operations: Vec<_> = Opcode::ALL
            .iter()
            .copied()
            .filter(|&opcode| opcode.works_on(ty) && opcode != Opcode::Sitofp)
            .collect();
        match self.choices.below(10) {
            0..=1 => self.builder.cast(Opcode::Splat, ty, lane),
            2 => self.builder.func.constant(ty, self.choices.edge_value(Type::I128)),
            3..=4 => {
                let pointer = self.any_pointer();
                let (address, access) = self.place(pointer, 16);
                self.builder.load(ty, address, access)
            }
            5 if ty.lane() == Type::F32 && self.choices.one_in(2) => {
                let integers = self.vector(Type::VECTORS[2]);
                self.builder.cast(Opcode::Sitofp, ty, integers)
            }
            5 => {
                let vector = self.vector(ty);
                self.builder.inst(Opcode::InsertLane, Flags::empty(), ty, &[vector, lane, index])
            }
            6 => {
                let (condition, a, b) =
                    (self.condition(), self.vector(ty), self.builder.cast(Opcode::Splat, ty, lane));
                self.builder.select(condition, a, b)
            }
            _ => {
                let (opcode, a) = (self.choices.pick(&operations), self.vector(ty));
                let count = self.choices.below(ty.lane().bits() as usize) as u128
                    * (u128::MAX / ty.lane().mask());
                let b = if matches!(opcode, Opcode::Shl | Opcode::Lshr | Opcode::Ashr) {
                    self.builder.func.constant(ty, count)
                } else {
                    self.vector(ty)
                };
                self.builder.inst(
                    opcode,
                    Flags::empty(),
                    ty,
                    &[a, b][..opcode.arity().unwrap_or(0)],
                )
            }
        }
    }

    fn vector_work(&mut self) {
        let mut ty = self.choices.pick(&Type::VECTORS);
        let mut vector = self.vector(ty);
        // It must survive whatever comes between.
        if self.budget > 0 && self.depth < 4 {
            self.nested(Self::statement);
        }
        if ty.lane().is_int() {
            let pointer = self.any_pointer();
            let (address, access) = self.place(pointer, 16);
            self.builder.store(address, vector, access);
            ty = self.choices.pick(&Type::VECTORS);
            vector = self.builder.reinterpret(vector, ty);
        }
        let index = self.builder.func.int(Type::I8, self.choices.below(ty.lanes() as usize) as i64);
        let lane =
            self.builder.inst(Opcode::ExtractLane, Flags::empty(), ty.lane(), &[vector, index]);
        self.assign(lane);
    }

    fn variadic_call(&mut self) {
        let fixed = self.choices.below(8);
        let name = format!("after{fixed}");
        let function =
            self.module.find_symbol(&name).unwrap_or_else(|| self.define_variadic(name, fixed));
        let types = [vec![Type::I64; fixed + 1], vec![Type::F64; self.choices.below(3)]].concat();
        let args: Vec<_> = types.iter().map(|&ty| self.operand(ty)).collect();
        let callee = self.builder.func.symbol_address(function);
        let result = self.emit_call(
            callee,
            Signature { fixed_params: Some(fixed as u32), ..Signature::new(&types, &[Type::I64]) },
            &args,
        );
        self.assign(result);
    }

    /// A function that returns its first variadic argument, as `va_arg` finds it on x86-64.
    fn define_variadic(&mut self, name: String, fixed: usize) -> Symbol {
        let signature = Signature {
            fixed_params: Some(fixed as u32),
            ..Signature::new(&vec![Type::I64; fixed], &[Type::I64])
        };
        let symbol =
            self.module.declare_function(name, Linkage::Internal, signature, Attrs::empty());
        let mut func = self.module.start_body(symbol);
        let (slot, entry) = (
            func.slots.push(SlotData { size: 24, align: Align::natural(Type::PTR), name: None }),
            func.entry(),
        );
        let (list, mut builder) = (func.slot_address(slot), Builder::at_end(&mut func, entry));
        builder.effect(Opcode::VaStart, &[list]);
        let [used, on_stack, registers] =
            [(0, Type::I32), (8, Type::PTR), (16, Type::PTR)].map(|(offset, ty)| {
                let field = builder.offset(list, offset);
                builder.load(ty, field, Access::default())
            });
        let (has_register, used) =
            (builder.binary_imm(Opcode::Ult, used, 48), builder.resize(used, Type::I64, false));
        let in_register = builder.binary(Opcode::Ptradd, registers, used);
        let address = builder.select(has_register, in_register, on_stack);
        let result = builder.load(Type::I64, address, Access::default());
        builder.ret(&[result]);
        self.module.define(func);
        symbol
    }
}
