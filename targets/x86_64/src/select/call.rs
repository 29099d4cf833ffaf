//! Calls, parameters and results, by the System V convention. Aggregates are already split.

use sinopia_codegen::Error;
use sinopia_codegen::lower::{class_of, is_thread_local};
use sinopia_codegen::mir::{Effects, Operand, Role, VReg};
use sinopia_codegen::registers::{Class, Reg};
use sinopia_ir::{Param, Passing, Signature, Type, Value};
use smallvec::SmallVec;

use super::{Address, Draft, Input, Selector};
use crate::op::{Base, Kind, Library, Memory, Size};
use crate::registers::{ARGUMENTS, CALLER_SAVED, R11, RAX, RESULTS, SAVE_AREA, SAVE_AREA_BYTES};

#[derive(Clone, Copy)]
enum Location {
    Reg(Reg),
    /// An offset among the stack arguments.
    Stack(i32),
}

/// Hands out the places of arguments or results, in order.
struct Assigner {
    registers: [&'static [Reg]; 2],
    taken: [usize; 2],
    stack: u64,
    align: u64,
}

impl Assigner {
    fn new(registers: [&'static [Reg]; 2]) -> Assigner {
        Assigner { registers, taken: [0; 2], stack: 0, align: 8 }
    }

    fn next(&mut self, param: &Param) -> Location {
        let class = class_of(param.ty) as usize;
        let (size, align) = match (param.passing, self.registers[class].get(self.taken[class])) {
            (Passing::ByValue { size, align }, _) => (size.into(), align.bytes().max(8)),
            (_, Some(&reg)) => {
                self.taken[class] += 1;
                return Location::Reg(reg);
            }
            (_, None) if param.ty.is_vector() => (16, 16),
            (_, None) => (8, 8),
        };
        let offset = self.stack.next_multiple_of(align);
        (self.stack, self.align) = (offset + u64::next_multiple_of(size, 8), self.align.max(align));
        // A frame of this size is refused before any offset is encoded.
        Location::Stack(offset.min(1 << 30) as i32)
    }

    fn next_result(&mut self, result: &Param) -> Result<Reg, Error> {
        match self.next(result) {
            Location::Reg(reg) => Ok(reg),
            Location::Stack(_) => Err(Error::Unsupported(
                "a third integer result, or a fifth float or vector result".into(),
            )),
        }
    }
}

/// The bytes of arguments that `signature` passes on the stack.
pub(crate) fn stack_bytes(signature: &Signature) -> u64 {
    let mut assigner = Assigner::new(ARGUMENTS);
    signature.params.iter().for_each(|param| _ = assigner.next(param));
    assigner.stack
}

impl Selector<'_, '_> {
    pub(crate) fn entry(&mut self) {
        let ir = self.ir;
        let mut assigner = Assigner::new(ARGUMENTS);
        let mut draft = Draft::new(Kind::Entry, Size::Quad);
        for (param, &value) in
            self.module.signature(ir.signature).params.iter().zip(ir.params(ir.entry()))
        {
            let location = assigner.next(param);
            if let Location::Stack(offset) = location {
                let is_copy = matches!(param.passing, Passing::ByValue { .. });
                self.note_stack_param(value, offset as u32, is_copy);
            }
            if !self.is_wanted(value) {
                continue;
            }
            let reg = match (location, param.passing) {
                (Location::Reg(reg), _) => {
                    draft.operand(Operand::new(self.reg(value), Role::Def).at(reg));
                    continue;
                }
                (Location::Stack(offset), Passing::ByValue { .. }) => {
                    self.constant_address(Base::Incoming, offset)
                }
                (Location::Stack(offset), _) => {
                    let place = Memory::at(Base::Incoming, offset);
                    self.constant_load(class_of(param.ty), Size::holding(param.ty), place)
                }
            };
            self.bind(value, reg);
        }
        if self.has_save_area() {
            draft.op.kind = Kind::VariadicEntry(assigner.taken.map(|count| count as u8));
            draft.effects |= Effects::FRAME;
        }
        draft.effects |= Effects::BARRIER;
        self.finish(None, &draft);
    }

    /// Fills a `va_list`: the offsets of the next register of each class in the save area, the
    /// address of the next argument on the stack, and that of the save area.
    pub(super) fn start_variadic(&mut self, inst: Value) {
        let ir = self.ir;
        let mut assigner = Assigner::new(ARGUMENTS);
        self.module
            .signature(ir.signature)
            .params
            .iter()
            .for_each(|param| _ = assigner.next(param));
        self.use_save_area(SAVE_AREA_BYTES);
        let list = self.address(ir.arg(inst, 0));
        for (class, (start, bytes)) in SAVE_AREA.into_iter().enumerate() {
            let next = Input::Imm((start + bytes * assigner.taken[class] as i32).into());
            self.write(Kind::Store, Size::Long, list.plus(4 * class as u32), next);
        }
        for (field, base, offset) in [(8, Base::Incoming, assigner.stack), (16, Base::SaveArea, 0)]
        {
            let address = Input::Reg(self.constant_address(base, offset as i32));
            self.write(Kind::Store, Size::Quad, list.plus(field), address);
        }
    }

    /// `value`, extended as its receiver may assume.
    fn outgoing(&mut self, param: &Param, value: Value) -> VReg {
        match param.passing {
            Passing::SignExtended => self.extend(value, true, Size::holding(param.ty)),
            Passing::ZeroExtended => self.extend(value, false, Size::holding(param.ty)),
            _ => self.reg(value),
        }
    }

    pub(crate) fn ret(&mut self, results: &[Value]) -> Result<(), Error> {
        let ir = self.ir;
        let signature = self.module.signature(ir.signature);
        let mut assigner = Assigner::new(RESULTS);
        let mut draft = Draft::new(Kind::Return, Size::Quad);
        for (result, &value) in signature.results.iter().zip(results) {
            if result.ty == Type::F80 {
                self.take_from_x87(value);
                continue;
            }
            let reg = assigner.next_result(result)?;
            draft.operand(Operand::new(self.outgoing(result, value), Role::Use).at(reg));
        }
        let in_memory =
            signature.params.iter().position(|param| param.passing == Passing::StructReturn);
        if let Some(index) = in_memory.filter(|_| results.is_empty()) {
            draft.operand(Operand::new(self.reg(ir.params(ir.entry())[index]), Role::Use).at(RAX));
        }
        self.finish(None, &draft);
        Ok(())
    }

    /// `kind` is a call, or a tail call.
    pub(crate) fn call(&mut self, inst: Value, kind: Kind) -> Result<(), Error> {
        let (ir, module) = (self.ir, self.module);
        let call = ir.as_call(inst).expect("a call");
        let signature = module.signature(call.signature);
        let mut assigner = Assigner::new(ARGUMENTS);
        let mut in_registers = SmallVec::<[_; 8]>::new();
        for (param, &value) in signature.params.iter().zip(call.args) {
            match assigner.next(param) {
                Location::Reg(reg) => in_registers.push((param, value, reg)),
                Location::Stack(offset) => {
                    self.pass_on_stack(param, value, Address::at(Base::Outgoing, offset))
                }
            }
        }
        self.use_outgoing(assigner.stack, assigner.align);

        let mut draft = Draft::new(kind, Size::Quad);
        match ir.as_symbol(call.callee).filter(|&symbol| !is_thread_local(module, symbol)) {
            Some(symbol) => draft.op.memory = Memory::at(Base::Symbol(symbol), 0),
            // The epilogue comes between, and restores other registers.
            None if kind == Kind::TailCall => {
                draft.input(Input::Reg(self.reg(call.callee)), Role::Use);
                draft.operands[0] = draft.operands[0].at(R11);
            }
            None => {
                let callee = self.reg_or_memory(call.callee, Size::Quad);
                draft.input_or_memory(callee, Role::Use);
            }
        }
        for (param, value, reg) in in_registers {
            draft.operand(Operand::new(self.outgoing(param, value), Role::Use).at(reg));
        }
        if signature.fixed_params.is_some() {
            let floats = self.integer(assigner.taken[Class::Float as usize] as i64);
            draft.operand(Operand::new(floats, Role::Use).at(RAX));
        }
        if kind == Kind::TailCall {
            self.finish(None, &draft);
            return Ok(());
        }
        let mut assigner = Assigner::new(RESULTS);
        for (result, value) in signature.results.iter().zip(ir.results(inst)) {
            if result.ty == Type::F80 {
                continue;
            }
            let reg = assigner.next_result(result)?;
            if self.is_wanted(value) {
                draft.operand(Operand::new(self.reg(value), Role::Def).at(reg));
            }
        }
        self.finish_call(&mut draft);
        Ok(())
    }

    fn pass_on_stack(&mut self, param: &Param, value: Value, place: Address) {
        let Passing::ByValue { size, align } = param.passing else {
            let kind =
                if class_of(param.ty) == Class::Float { Kind::FloatStore } else { Kind::Store };
            let data = Input::Reg(self.outgoing(param, value));
            return self.write(kind, Size::holding(param.ty).max(Size::Quad), place, data);
        };
        if self.is_small_copy(size.into(), align.bytes()) {
            let original = self.address(value);
            return self.copy_chunks(place, original, size, align.bytes());
        }
        let args =
            [self.address_value(place, Size::Quad), self.reg(value), self.integer(size.into())];
        self.call_library(Library::Memcpy, args);
    }

    pub(super) fn call_library(&mut self, function: Library, args: [VReg; 3]) {
        let mut draft = Draft::new(Kind::Call, Size::Quad);
        draft.op.memory = Memory::at(Base::Library(function), 0);
        for (arg, &reg) in args.into_iter().zip(ARGUMENTS[Class::Int as usize]) {
            draft.operand(Operand::new(arg, Role::Use).at(reg));
        }
        self.finish_call(&mut draft);
    }

    fn finish_call(&mut self, draft: &mut Draft) {
        draft.effects |= Effects::CALL;
        self.finish(None, draft).clobbers = CALLER_SAVED;
    }
}
