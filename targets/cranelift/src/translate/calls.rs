//! Signatures and calls.
//!
//! Cranelift knows the registers of each convention, but not all of C's rules. So each value is first
//! given a type that Cranelift puts in the right place: narrow integers are extended, floats that
//! RISC-V passes as integers become integers, and the stack of x86-64 is padded where it must be.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, AbiParam, ArgumentPurpose, InstBuilder};
use cranelift_codegen::isa::CallConv;
use sinopia_abi::Abi;
use sinopia_abi::lp64d::{Location, Locator};
use sinopia_codegen::lower::{class_of, is_thread_local};
use sinopia_codegen::registers::Class;
use sinopia_ir::{Attrs, Param, Passing, Signature, Type, Value};
use smallvec::SmallVec;

use super::{Translator, container};
use crate::Error;
use crate::names::{Name, Thunk};

/// The general and the vector registers that carry arguments on x86-64.
const SYSTEM_V_REGISTERS: [usize; 2] = [6, 8];
const RESULT_REGISTERS: usize = 2;

/// A signature as Cranelift is told it.
struct Shape {
    signature: clif::Signature,
    /// For each of our parameters, the index of Cranelift's. Any before it is padding.
    indices: SmallVec<[usize; 8]>,
    /// On x86-64, how many values of each class there are, and the bytes of stack that they take.
    counts: [usize; 2],
    stack: u32,
}

fn bytes_on_stack(size: u32) -> AbiParam {
    AbiParam::special(I64, ArgumentPurpose::StructArgument(size))
}

impl Shape {
    fn push_system_v(&mut self, param: &Param, carrier: clif::Type) -> Result<(), Error> {
        let params = &mut self.signature.params;
        if let Passing::ByValue { size, align } = param.passing {
            if align.bytes() > 16 || size > 1 << 20 || self.stack > 1 << 28 {
                return Err(Error::Declined("an argument this large or this aligned"));
            }
            if !self.stack.is_multiple_of(align.bytes() as u32) {
                params.push(bytes_on_stack(8));
                self.stack += 8;
            }
            params.push(bytes_on_stack(size.next_multiple_of(8)));
            self.stack += size.next_multiple_of(8);
        } else {
            let (class, size) = (class_of(param.ty) as usize, carrier.bytes().max(8));
            self.counts[class] += 1;
            if self.counts[class] > SYSTEM_V_REGISTERS[class] {
                self.stack = self.stack.next_multiple_of(size) + size;
            }
            params.push(AbiParam::new(carrier));
        }
        Ok(())
    }
}

impl Translator<'_> {
    /// The type in which `param` crosses a call, if that is in a register of its own class.
    fn carrier(&self, param: &Param) -> clif::Type {
        let is_extended = matches!(param.passing, Passing::SignExtended | Passing::ZeroExtended);
        match self.abi {
            Abi::SystemV if is_extended && param.ty.bits() < 32 => I32,
            Abi::Lp64d if is_extended || param.ty == Type::I32 => I64,
            _ => container(param.ty),
        }
    }

    fn shape(&self, signature: &Signature) -> Result<Shape, Error> {
        let results = &signature.results;
        if signature.params.iter().chain(results).any(|param| param.ty == Type::F80) {
            return Err(Error::Declined("`long double`"));
        }
        let count = |class| results.iter().filter(|result| class_of(result.ty) == class).count();
        if Class::ALL.into_iter().any(|class| count(class) > RESULT_REGISTERS) {
            return Err(Error::Declined("this many results"));
        }
        let mut shape = Shape {
            signature: clif::Signature::new(CallConv::SystemV),
            indices: SmallVec::new(),
            counts: [0; 2],
            stack: 0,
        };
        shape.signature.returns.extend(results.iter().map(|r| AbiParam::new(self.carrier(r))));
        let locations = (self.abi == Abi::Lp64d).then(|| Locator::params(signature).0);
        for (index, param) in signature.params.iter().enumerate() {
            let carrier = self.carrier(param);
            match locations.as_ref().map(|locations| locations[index]) {
                None => shape.push_system_v(param, carrier)?,
                Some(Location::Float(_)) => shape.signature.params.push(AbiParam::new(carrier)),
                Some(_) => shape.signature.params.push(AbiParam::new(carrier.as_int())),
            }
            shape.indices.push(shape.signature.params.len() - 1);
        }
        Ok(shape)
    }

    fn send(&mut self, param: &Param, value: Value, carrier: clif::Type) -> clif::Value {
        if param.ty.is_int() {
            let is_signed = match param.passing {
                Passing::Plain => param.ty == Type::I32,
                passing => passing == Passing::SignExtended,
            };
            return self.extended(value, carrier, is_signed);
        }
        let value = self.value(value);
        self.reinterpret(value, carrier)
    }

    fn receive(&mut self, value: Value, arrived: clif::Value) {
        let ty = self.ir.ty(value);
        let own = if ty.is_int() {
            self.cut(arrived, ty)
        } else {
            self.reinterpret(arrived, container(ty))
        };
        self.values[value] = own.into();
    }

    /// The parameter that x86-64 returns again: the address of a result in memory.
    fn returned_param(&self) -> Option<Value> {
        let signature = self.module.signature(self.ir.signature);
        let index =
            signature.params.iter().position(|param| param.passing == Passing::StructReturn)?;
        (self.abi == Abi::SystemV && signature.results.is_empty())
            .then(|| self.ir.params(self.ir.entry())[index])
    }

    pub(super) fn entry(&mut self) -> Result<(), Error> {
        let (ir, block) = (self.ir, self.at.current_block().expect("the entry is current"));
        let Shape { mut signature, indices, .. } =
            self.shape(self.module.signature(ir.signature))?;
        signature.returns.extend(self.returned_param().map(|_| AbiParam::new(I64)));
        let append =
            |param: &AbiParam| self.at.func.dfg.append_block_param(block, param.value_type);
        let arrived: SmallVec<[_; 8]> = signature.params.iter().map(append).collect();
        self.at.func.signature = signature;
        for (&value, index) in ir.params(ir.entry()).iter().zip(indices) {
            self.receive(value, arrived[index]);
        }
        Ok(())
    }

    pub(super) fn ret(&mut self, values: &[Value]) -> Result<(), Error> {
        let results = self.module.signature(self.ir.signature).results.iter().zip(values);
        let mut sent: SmallVec<[_; 4]> = results
            .map(|(result, &value)| self.send(result, value, self.carrier(result)))
            .collect();
        sent.extend(self.returned_param().map(|address| self.value(address)));
        self.at.ins().return_(&sent);
        Ok(())
    }

    /// The address of a copy of the `size` bytes at `original`, with room to read whole words.
    fn copy(&mut self, original: clif::Value, size: u32, align: u64) -> Result<clif::Value, Error> {
        let slot = self.new_slot(u64::from(size).next_multiple_of(8), align)?;
        let (copy, length) = (self.aligned_address(slot, align), self.integer(I64, size.into()));
        self.call_on_words(Name::Library("memcpy"), &[copy, original, length]);
        Ok(copy)
    }

    pub(super) fn call(&mut self, inst: Value) -> Result<(), Error> {
        let (ir, module) = (self.ir, self.module);
        let call = ir.as_call(inst).expect("a call");
        if call.attrs.contains(Attrs::RETURNSTWICE) {
            return Err(Error::Declined("a call that returns twice"));
        }
        let ours = module.signature(call.signature);
        let Shape { mut signature, indices, counts, stack } = self.shape(ours)?;
        let mut args = SmallVec::<[clif::Value; 8]>::new();
        for ((param, &value), index) in ours.params.iter().zip(call.args).zip(indices) {
            let mut arg = self.send(param, value, signature.params[index].value_type);
            // For x86-64 Cranelift makes the copy, but only of whole words.
            if let Passing::ByValue { size, align } = param.passing
                && (self.abi == Abi::Lp64d || !size.is_multiple_of(8))
            {
                arg = self.copy(arg, size, align.bytes())?;
            }
            args.resize(index + 1, arg);
        }

        let direct = ir.as_symbol(call.callee).filter(|&symbol| !is_thread_local(module, symbol));
        let made = match (direct, self.abi == Abi::SystemV && ours.fixed_params.is_some()) {
            (Some(symbol), false) => self.call_name(Name::Callee(symbol), signature, &args),
            (Some(symbol), true) => {
                self.call_name(Name::Thunk(Thunk::Variadic(symbol)), signature, &args)
            }
            (None, false) => {
                let (signature, callee) =
                    (self.at.func.import_signature(signature), self.value(call.callee));
                self.at.ins().call_indirect(signature, callee, &args)
            }
            (None, true) => {
                // The callee fills the general registers that are left, and then a word of the stack.
                let count = SYSTEM_V_REGISTERS[0].saturating_sub(counts[0]) + 1;
                args.extend(std::iter::repeat_n(self.value(call.callee), count));
                signature.params.resize(args.len(), AbiParam::new(I64));
                self.call_name(Name::Thunk(Thunk::VariadicIndirect(stack)), signature, &args)
            }
        };
        for (index, value) in ir.results(inst).enumerate().take(ours.results.len()) {
            self.receive(value, self.at.func.dfg.inst_results(made)[index]);
        }
        Ok(())
    }

    fn call_name(
        &mut self,
        name: Name,
        signature: clif::Signature,
        args: &[clif::Value],
    ) -> clif::Inst {
        let (name, signature) =
            (self.names.declare(self.at.func, name), self.at.func.import_signature(signature));
        let data = clif::ExtFuncData { name, signature, colocated: true, patchable: false };
        let callee = self.at.func.import_function(data);
        self.at.ins().call(callee, args)
    }

    /// Calls a function that takes and returns only words.
    pub(super) fn call_on_words(&mut self, name: Name, args: &[clif::Value]) -> clif::Value {
        let mut signature = clif::Signature::new(CallConv::SystemV);
        signature.params.resize(args.len(), AbiParam::new(I64));
        signature.returns.push(AbiParam::new(I64));
        let call = self.call_name(name, signature, args);
        self.at.func.dfg.first_result(call)
    }
}
