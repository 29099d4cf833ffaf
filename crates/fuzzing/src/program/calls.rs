//! Signatures, calls and returns.

use sinopia_ir::{
    Access, Align, Attrs, Call, Linkage, Opcode, Param, Passing, Signature, Type, Value,
};

use super::memory::ROOM;
use super::{Generator, World};
use crate::Choices;

/// A signature whose first parameter, an `i8`, says how deep the function may recurse.
pub(super) fn random_signature(choices: &mut Choices<'_>, world: &World) -> Signature {
    let scalar = |choices: &mut Choices<'_>| {
        let ty = choices.pick(&world.types);
        let extensions = [Passing::Plain, Passing::SignExtended, Passing::ZeroExtended];
        Param {
            passing: if ty.is_int() && ty.bits() < 64 {
                choices.pick(&extensions)
            } else {
                Passing::Plain
            },
            ..ty.into()
        }
    };
    let mut signature = Signature::new(&[Type::I8], &[]);
    for _ in 0..if choices.one_in(6) { choices.below(24) } else { choices.below(4) } {
        signature.params.push(match choices.below(12) {
            0..=8 => scalar(choices),
            9..=10 => Type::PTR.into(),
            _ if !world.features.x86_64 => Type::PTR.into(),
            _ => Param {
                passing: Passing::ByValue { size: ROOM as u32, align: Align::natural(Type::I64) },
                ..Type::PTR.into()
            },
        });
    }
    signature.results.extend((0..choices.pick(&[1, 1, 1, 0, 2])).map(|_| scalar(choices)));
    // Two wide results would need four registers.
    if signature.results.iter().any(|result| result.ty.bits() > 64) {
        signature.results.truncate(1);
    }
    signature
}

impl Generator<'_, '_> {
    pub(super) fn call(&mut self) {
        if self.world.functions.is_empty() || self.choices.one_in(8) {
            return self.call_c();
        }
        let call = self.call_earlier();
        self.builder.func.results(call).for_each(|result| self.assign(result));
    }

    fn call_earlier(&mut self) -> Value {
        let (function, holder) = self.choices.pick(&self.world.functions);
        let mut callee = self.builder.func.symbol_address(function);
        if let Some(holder) = holder.filter(|_| self.choices.one_in(3)) {
            let holder = self.builder.func.symbol_address(holder);
            callee = self.builder.load(Type::PTR, holder, Access::default());
        }
        let signature = self
            .module
            .signature(self.module.signature_of(function).expect("it is a function"))
            .clone();
        let depth = self.builder.func.int(Type::I8, self.choices.below(3) as i64);
        self.call_with(callee, signature, depth)
    }

    fn call_with(&mut self, callee: Value, signature: Signature, depth: Value) -> Value {
        let mut arg = |param: &Param| {
            if param.ty == Type::PTR { self.any_pointer().address } else { self.operand(param.ty) }
        };
        let args: Vec<_> =
            std::iter::once(depth).chain(signature.params[1..].iter().map(&mut arg)).collect();
        self.emit_call(callee, signature, &args)
    }

    pub(super) fn emit_call(
        &mut self,
        callee: Value,
        signature: Signature,
        args: &[Value],
    ) -> Value {
        let call = Call {
            callee,
            args,
            signature: self.module.intern_signature(signature.clone()),
            attrs: Attrs::empty(),
        };
        self.builder.call(call, &signature)
    }

    fn call_library(&mut self, name: &str, args: &[Value], results: &[Type]) -> Value {
        let signature =
            Signature::new(&args.iter().map(|&arg| self.ty(arg)).collect::<Vec<_>>(), results);
        let known = self.module.find_symbol(name);
        let function = known.unwrap_or_else(|| {
            self.module.declare_function(name, Linkage::External, signature.clone(), Attrs::empty())
        });
        let callee = self.builder.func.symbol_address(function);
        self.emit_call(callee, signature, args)
    }

    fn call_c(&mut self) {
        let functions = [
            ("labs", Type::I64),
            ("abs", Type::I32),
            ("sqrt", Type::F64),
            ("sqrtf", Type::F32),
            ("fabs", Type::F64),
            ("floor", Type::F64),
        ];
        if let Some(&(name, ty)) = functions.get(self.choices.below(functions.len() + 2)) {
            let operand = self.operand(ty);
            let result = self.call_library(name, &[operand], &[ty]);
            return self.assign(result);
        }
        let (to, length) = (
            self.any_pointer().address,
            self.builder.func.int(Type::I64, self.choices.below(ROOM as usize) as i64),
        );
        let (name, source) = match self.choices.below(3) {
            0 => ("memset", self.operand(Type::I32)),
            kind => (
                if kind == 1 { "memcpy" } else { "memmove" },
                self.builder.func.symbol_address(self.world.constants),
            ),
        };
        self.call_library(name, &[to, source, length], &[Type::PTR]);
    }

    pub(super) fn trap(&mut self) {
        if self.choices.one_in(8) {
            self.builder.effect(Opcode::Trap, &[]);
        } else {
            let status = self.operand(Type::I32);
            self.call_library("exit", &[status], &[]);
        }
        self.builder.unreachable();
    }

    /// Ends the function with a call of an earlier one, whose results it returns if it can.
    fn hand_over(&mut self) {
        let call = self.call_earlier();
        let results: Vec<_> = self.builder.func.results(call).collect();
        let wanted = self
            .module
            .signature(self.builder.func.signature)
            .results
            .iter()
            .map(|result| result.ty);
        if wanted.eq(results.iter().map(|&result| self.ty(result))) {
            self.builder.ret(&results)
        } else {
            self.return_variables()
        }
    }

    /// Ends the function, at times by calling it again.
    pub(super) fn finish(&mut self, params: &[Value]) {
        if !self.world.functions.is_empty() && self.choices.one_in(3) {
            self.observe();
            return self.hand_over();
        }
        if self.ty(params[0]) != Type::I8 || !self.choices.one_in(4) {
            return self.return_variables();
        }
        let [deeper, bottom] = [(); 2].map(|()| self.builder.func.add_block());
        let is_bottom = self.builder.binary_imm(Opcode::Eq, params[0], 0);
        self.builder.branch(is_bottom, (bottom, &[]), (deeper, &[]));
        self.builder.switch_to(bottom);
        self.return_variables();

        self.builder.switch_to(deeper);
        let (symbol, signature) =
            (self.builder.func.symbol, self.module.signature(self.builder.func.signature).clone());
        let summed = signature
            .results
            .first()
            .map(|result| result.ty)
            .filter(|ty| ty.is_int() && self.choices.one_in(2));
        let addend = summed.map(|ty| self.operand(ty));
        let (callee, depth) = (
            self.builder.func.symbol_address(symbol),
            self.builder.binary_imm(Opcode::Sub, params[0], 1),
        );
        let call = self.call_with(callee, signature, depth);
        let mut results: Vec<_> = self.builder.func.results(call).collect();
        addend
            .into_iter()
            .for_each(|addend| results[0] = self.builder.binary(Opcode::Add, call, addend));
        self.builder.ret(&results);
    }

    /// Returns something that most of the variables go into, or just one.
    pub(super) fn return_variables(&mut self) {
        let signature = self.module.signature(self.builder.func.signature).clone();
        let mut results: Vec<_> =
            signature.results.iter().map(|result| self.operand(result.ty)).collect();
        if let Some(first) = results
            .first_mut()
            .filter(|first| self.builder.func.ty(**first).is_int() && !self.choices.one_in(4))
        {
            let mut hash = self.builder.resize(*first, Type::I64, false);
            for variable in self.variables.clone() {
                if self.ty(variable) != Type::PTR && !self.choices.one_in(6) {
                    hash = self.mix(hash, variable);
                }
            }
            *first = self.builder.resize(hash, self.ty(*first), false);
        }
        self.builder.ret(&results);
    }
}
