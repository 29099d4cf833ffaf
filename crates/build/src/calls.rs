//! Calls and returns, as C makes them.

use sinopia_abi::{Lowered, Route};
use sinopia_ir::{self as ir, Align, Attrs, Call, Opcode, SlotData, Type};

use crate::function::Site;
use crate::{Checked, FunctionBuilder, ModuleBuilder, Symbol, Ty, Value, require};

/// The parameters and the result of a function. Structs cross by value, as they do in C.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub(crate) params: Vec<Ty>,
    pub(crate) result: Ty,
    is_variadic: bool,
}

impl Signature {
    /// `params` to a `result`, which may be [`Ty::VOID`].
    pub fn new(params: &[Ty], result: Ty) -> Self {
        Self { params: params.into(), result, is_variadic: false }
    }

    /// The same, with C's `...` after the parameters.
    pub fn variadic(self) -> Self {
        Self { is_variadic: true, ..self }
    }
}

/// What a `ty` becomes as a variadic argument.
fn promoted(ty: Ty) -> Ty {
    match ty {
        Ty::BOOL | Ty::I8 | Ty::I16 | Ty::U8 | Ty::U16 => Ty::I32,
        Ty::F32 => Ty::F64,
        _ => ty,
    }
}

impl ModuleBuilder {
    /// Lowers a call that passes `extra` for its `...`.
    pub(crate) fn lower(&self, signature: &Signature, extra: &[Ty]) -> Checked<Lowered> {
        let Signature { params, result, is_variadic } = signature;
        let all =
            params.iter().chain(extra).map(|&ty| self.c_type(ty)).collect::<Checked<Vec<_>>>()?;
        let result = (*result != Ty::VOID).then(|| self.c_type(*result)).transpose()?;
        Ok(self.abi.lower(&all, result.as_ref(), is_variadic.then_some(params.len())))
    }
}

impl Site<'_> {
    /// The `ty` that came by `route`, from the next of the `lowered` values.
    pub(crate) fn receive(
        &mut self,
        route: &Route,
        ty: Ty,
        lowered: &mut impl Iterator<Item = ir::Value>,
    ) -> Checked<Value> {
        let Route::Pieces(pieces) = route else {
            return self.made(lowered.next().expect("each route has its values"), ty);
        };
        let slot = self.slot(ty, None)?;
        pieces
            .iter()
            .zip(lowered)
            .for_each(|(piece, value)| piece.store(&mut self.builder(), slot, value));
        self.made(slot, ty)
    }

    fn call(
        &mut self,
        callee: ir::Value,
        signature: &Signature,
        args: &[Value],
        attrs: Attrs,
    ) -> Checked<Value> {
        let (count, result) = (signature.params.len(), signature.result);
        let fits = args.len() == count || (args.len() > count && signature.is_variadic);
        require(fits, || format!("expected {count} arguments, found {}", args.len()))?;
        let extra: Vec<_> = args[count..].iter().map(|arg| promoted(arg.ty())).collect();
        let lowered = self.module.lower(signature, &extra)?;
        let is_indirect = matches!(lowered.result, Some(Route::Memory(_)));
        let destination = is_indirect.then(|| self.slot(result, None)).transpose()?;
        let mut values = Vec::from_iter(destination);
        for (index, &ty) in signature.params.iter().chain(&extra).enumerate() {
            let is_promoted = index >= count && args[index].ty() != ty;
            let arg = if is_promoted { self.convert(args[index], ty)? } else { args[index] };
            let arg = self.unwrap(arg, ty).map_err(|why| format!("argument {index}: {why}"))?;
            lowered.params[index].send(&mut self.builder(), arg, &mut values);
        }
        let interned = self.module.module.intern_signature(lowered.signature.clone());
        let call = self
            .builder()
            .call(Call { callee, args: &values, signature: interned, attrs }, &lowered.signature);
        match &lowered.result {
            Some(route) => self.receive(
                route,
                result,
                &mut destination.into_iter().chain(self.body.func.results(call)),
            ),
            None => Ok(self.wrap(call, Ty::VOID)),
        }
    }
}

impl FunctionBuilder<'_> {
    /// Calls `function`. Variadic arguments get C's default promotions.
    #[track_caller]
    pub fn call(&mut self, function: Symbol, args: &[Value]) -> Value {
        self.append("call", |site| {
            let (symbol, signature) = site.module.callee(function)?;
            let attrs = site.module.module.attrs_of(symbol)
                & (Attrs::NORETURN | Attrs::COLD | Attrs::RETURNSTWICE);
            let callee = site.body.func.symbol_address(symbol);
            let result = site.call(callee, &signature, args, attrs);
            result
                .map_err(|why| format!("{why}, for `{}`", site.module.module.symbols[symbol].name))
        })
    }

    /// Calls the function at `address`, which has this `signature`.
    #[track_caller]
    pub fn call_indirect(
        &mut self,
        address: Value,
        signature: &Signature,
        args: &[Value],
    ) -> Value {
        self.append("call_indirect", |site| {
            site.call(site.unwrap(address, Ty::PTR)?, signature, args, Attrs::empty())
        })
    }

    /// Ends the block by returning `result`: a [`Value`], or `None` from a function without one.
    #[track_caller]
    pub fn ret(&mut self, result: impl Into<Option<Value>>) {
        self.append("ret", |site| {
            let (result, ty) = (result.into().unwrap_or_default(), site.body.signature.result);
            let mut values = Vec::new();
            match site.body.result.clone() {
                None => require(result.ty() == Ty::VOID, || "the function has no result".into())?,
                Some(Route::Memory(_)) => {
                    site.module.expect(ty, result.ty())?;
                    site.store(site.body.func.params(site.body.func.entry())[0], result)?;
                }
                Some(route) => {
                    let result = site.unwrap(result, ty)?;
                    route.send(&mut site.builder(), result, &mut values);
                }
            }
            site.builder().ret(&values);
            Ok(())
        });
    }

    /// In a variadic function, the address of a new `va_list`, for [`va_arg`](Self::va_arg).
    #[track_caller]
    pub fn va_start(&mut self) -> Value {
        self.append("va_start", |site| {
            require(site.body.signature.is_variadic, || "the function is not variadic".into())?;
            let (size, align) = (site.module.abi.list_size(), Align::natural(Type::PTR));
            let slot = site.body.func.slots.push(SlotData { size, align, name: None });
            let list = site.body.func.slot_address(slot);
            site.builder().effect(Opcode::VaStart, &[list]);
            Ok(site.wrap(list, Ty::PTR))
        })
    }

    /// The next argument in `list`, which is the scalar `ty`.
    #[track_caller]
    pub fn va_arg(&mut self, list: Value, ty: Ty) -> Value {
        self.append("va_arg", |site| {
            let passed = site.module.expect_kind(promoted(ty), "a scalar", |_| true)?;
            let (list, abi) = (site.unwrap(list, Ty::PTR)?, site.module.abi);
            let value = abi.next_argument(&mut site.builder(), list, passed);
            site.convert(site.wrap(value, promoted(ty)), ty)
        })
    }
}
