//! How wide values cross calls, in the System V ABI for x86-64 and in RISC-V's LP64D.

use sinopia_ir::{
    Attrs, Call, Flags, Linkage, Opcode, Param, Passing, Signature, SymbolKind, Type, Value,
};
use target_lexicon::Architecture;

use crate::{Pair, SLOT_ACCESS, Splitter, is_wide};

const X86_INT_REGISTERS: usize = 6;
const RISCV_REGISTERS: usize = 8;

/// How one parameter or result is passed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    /// As it is, being narrow.
    Direct,
    /// As two integers.
    Halves,
    /// As two integers after an unused one, which aligns them.
    PaddedHalves,
    Memory,
    Vector,
    X87,
}

/// A signature without wide types, and the route of each parameter and result of the original.
struct Lowered {
    signature: Signature,
    params: Vec<Route>,
    results: Vec<Route>,
}

impl Route {
    fn params(self, original: Param) -> Vec<Param> {
        match self {
            Self::Direct | Self::X87 => vec![original],
            Self::Halves => vec![Type::I64.into(); 2],
            Self::PaddedHalves => vec![Type::I64.into(); 3],
            Self::Memory => vec![Param {
                passing: Passing::ByValue { size: 16, align: SLOT_ACCESS.align },
                ..Type::PTR.into()
            }],
            Self::Vector => vec![Type::VECTORS[3].into()],
        }
    }
}

impl Splitter<'_> {
    fn lower(&self, original: &Signature) -> Lowered {
        let is_x86 = self.module.triple.architecture == Architecture::X86_64;
        let (mut signature, mut params) = (Signature::default(), Vec::new());
        let (mut ints, mut floats) = (0, 0);
        for (index, &param) in original.params.iter().enumerate() {
            let is_variadic = original.fixed_params.is_some_and(|fixed| index as u32 >= fixed);
            let route = match param.ty {
                ty if !is_wide(ty) => Route::Direct,
                Type::F128 if is_x86 => Route::Vector,
                ty if is_x86 && (ty == Type::F80 || ints + 2 > X86_INT_REGISTERS) => Route::Memory,
                _ if !is_x86 && ints % 2 == 1 && (is_variadic || ints > RISCV_REGISTERS) => {
                    Route::PaddedHalves
                }
                _ => Route::Halves,
            };
            for part in route.params(param) {
                let is_float = part.ty.is_float() || part.ty.is_vector();
                if is_float && (is_x86 || !is_variadic && floats < RISCV_REGISTERS) {
                    floats += 1;
                } else if !matches!(part.passing, Passing::ByValue { .. }) {
                    ints += 1;
                }
                signature.params.push(part);
            }
            params.push(route);
        }
        let parts_before = |fixed: u32| {
            params
                .iter()
                .zip(&original.params)
                .take(fixed as usize)
                .map(|(route, &param)| route.params(param).len() as u32)
                .sum()
        };
        signature.fixed_params = original.fixed_params.map(parts_before);
        let route = |result: &Param| match result.ty {
            ty if !is_wide(ty) => Route::Direct,
            Type::F80 => Route::X87,
            Type::F128 if is_x86 => Route::Vector,
            _ => Route::Halves,
        };
        let results: Vec<_> = original.results.iter().map(route).collect();
        signature.results = results
            .iter()
            .zip(&original.results)
            .flat_map(|(route, &result)| route.params(result))
            .collect();
        Lowered { signature, params, results }
    }

    /// The values that carry `pair` on `route`.
    fn send(&mut self, route: Route, pair: Pair) -> Vec<Value> {
        match route {
            Route::Direct => vec![pair[0]],
            Route::Halves => pair.to_vec(),
            Route::PaddedHalves => vec![self.constant(0)[0], pair[0], pair[1]],
            Route::Memory => {
                let slot = self.slot();
                self.store(Type::I128, slot, pair, SLOT_ACCESS, Flags::empty());
                vec![slot]
            }
            Route::Vector => vec![self.pack(pair, Type::VECTORS[3])],
            Route::X87 => vec![self.push_x87(pair)],
        }
    }

    /// The value that came on `route`, from the first of `carriers`.
    fn receive(&mut self, route: Route, carriers: &mut impl Iterator<Item = Value>) -> Pair {
        let first = carriers
            .nth(usize::from(route == Route::PaddedHalves))
            .expect("the route has a carrier");
        match route {
            Route::Direct => [first; 2],
            Route::Halves | Route::PaddedHalves => {
                [first, carriers.next().expect("the route has two carriers")]
            }
            Route::Memory => self.load(Type::I128, first, SLOT_ACCESS, Flags::empty()),
            Route::Vector => self.unpack(first),
            Route::X87 => self.pop_x87(first),
        }
    }

    /// The halves of an argument or a result, extended as its `param` asks.
    fn outgoing(&mut self, value: Value, param: Param) -> Pair {
        match param.passing {
            Passing::SignExtended | Passing::ZeroExtended if is_wide(param.ty) => {
                self.extended(value, param.passing == Passing::SignExtended)
            }
            _ => self.pair(value),
        }
    }

    /// Gives the function its lowered signature.
    pub(crate) fn entry(&mut self, original: &Signature) {
        let (lowered, func) = (self.lower(original), &mut *self.builder.func);
        let (entry, old) = (func.entry(), func.params(func.entry()).to_vec());
        let new: Vec<_> =
            lowered.signature.params.iter().map(|param| func.add_param(entry, param.ty)).collect();
        func.signature = self.module.intern_signature(lowered.signature);
        if let SymbolKind::Function { signature, .. } = &mut self.module.symbols[func.symbol].kind {
            *signature = func.signature;
        }
        let mut carriers = new.into_iter();
        for (param, route) in old.into_iter().zip(lowered.params) {
            let pair = self.receive(route, &mut carriers);
            self.define(param, pair);
        }
    }

    pub(crate) fn ret(&mut self, inst: Value, original: &Signature) {
        let (routes, mut results) = (self.lower(original).results, Vec::new());
        // Last first, which leaves the first on top of the x87's stack.
        for (index, route) in routes.into_iter().enumerate().rev() {
            let pair = self.outgoing(self.builder.func.arg(inst, index), original.results[index]);
            results.splice(..0, self.send(route, pair));
        }
        self.builder.effect(Opcode::Return, &results);
        self.builder.func.remove(inst);
    }

    pub(crate) fn call(&mut self, inst: Value) {
        let call = self.builder.func.as_call(inst).expect("it is a call");
        let (callee, attrs, original) =
            (call.callee, call.attrs, self.module.signature(call.signature).clone());
        let args = Vec::from(call.args);
        let args: Vec<_> = args
            .into_iter()
            .zip(&original.params)
            .map(|(arg, &param)| self.outgoing(arg, param))
            .collect();
        let results = self.emit_call(callee, &original, &args, attrs);
        if results.is_empty() {
            self.builder.func.remove(inst);
        }
        self.builder
            .func
            .results(inst)
            .zip(results)
            .rev()
            .for_each(|(result, pair)| self.define(result, pair));
    }

    fn emit_call(
        &mut self,
        callee: Value,
        original: &Signature,
        args: &[Pair],
        mut attrs: Attrs,
    ) -> Vec<Pair> {
        let lowered = self.lower(original);
        let args: Vec<_> = lowered
            .params
            .iter()
            .zip(args)
            .flat_map(|(&route, &pair)| self.send(route, pair))
            .collect();
        // The call may now read a slot, and must stay in step with the x87's stack.
        attrs -= Attrs::NOREAD | Attrs::NOWRITE;
        let call = Call {
            callee,
            args: &args,
            signature: self.module.intern_signature(lowered.signature.clone()),
            attrs,
        };
        let call = self.builder.call(call, &lowered.signature);
        let mut carriers = self.builder.func.results(call);
        lowered.results.into_iter().map(|route| self.receive(route, &mut carriers)).collect()
    }

    /// Calls a function of the support library.
    pub(crate) fn call_library(&mut self, name: &str, args: &[(Type, Pair)], result: Type) -> Pair {
        let (types, pairs): (Vec<_>, Vec<_>) = args.iter().copied().unzip();
        let signature = Signature::new(&types, &[result]);
        let known = self.library.iter().find(|(known, _)| known == name).map(|&(_, symbol)| symbol);
        let symbol = known.unwrap_or_else(|| {
            let lowered = self.lower(&signature).signature;
            let symbol = self.module.find_symbol(name).unwrap_or_else(|| {
                self.module.declare_function(name, Linkage::External, lowered, Attrs::empty())
            });
            self.library.push((name.into(), symbol));
            symbol
        });
        let callee = self.builder.func.symbol_address(symbol);
        self.emit_call(callee, &signature, &pairs, Attrs::WILLRETURN)[0]
    }
}
