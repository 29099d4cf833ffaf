//! Lowers calls through the C ABI.

use std::rc::Rc;

use super::function::Lowering;
use super::{function_type, lower_call};
use crate::arithmetic;
use crate::check::Meaning;
use crate::syntax::ast::*;
use crate::types::{FunctionType, Type, TypeId};
use sinopia_abi::{Lowered, Route};
use sinopia_ir::{Attrs, Builder, Call, Module, Value};
use smallvec::SmallVec;

/// Calls `callee` with `args`, each a scalar or the address of an aggregate.
pub(super) fn emit_call(
    builder: &mut Builder,
    module: &mut Module,
    (callee, attrs): (Value, Attrs),
    lowered: &Lowered,
    result_address: Option<Value>,
    args: &[Value],
) -> Value {
    let mut values: SmallVec<[Value; 8]> = result_address.into_iter().collect();
    for (route, &arg) in lowered.params.iter().zip(args) {
        route.send(builder, arg, &mut values);
    }
    let signature = module.intern_signature(lowered.signature.clone());
    builder.call(Call { callee, args: &values, signature, attrs }, &lowered.signature)
}

impl Lowering<'_, '_> {
    /// Lowers the call `expr`, and gives its result if that is a scalar. An aggregate goes to
    /// `destination`, if there is one.
    pub(super) fn call(&mut self, expr: ExprId, destination: Option<Value>) -> Option<Value> {
        let Expr { kind: ExprKind::Call(callee, args), span, .. } = self.facts.program.exprs[expr]
        else {
            unreachable!("the expression is a call")
        };
        if self.facts.exprs[callee].meaning == Meaning::Print {
            self.print(args, span.start);
            return None;
        }
        let ty = self.facts.exprs[callee].ty;
        let function = function_type(self.facts, ty);
        let callee = self.scalar(callee);
        let mut values = self.arguments(args);
        self.locate(span.start);
        let lowered = if args.len() == function.params.len() {
            self.unit.signature(self.facts, ty)
        } else {
            let extra = args.iter().zip(&mut values).skip(function.params.len());
            let extra: Vec<_> =
                extra.map(|(&arg, value)| self.promote(value, self.facts.exprs[arg].ty)).collect();
            Rc::new(lower_call(self.unit.abi, self.facts, function, &extra))
        };
        lowered.params.iter().for_each(|route| self.reserve_for(route));
        let FunctionType { result, .. } = function;
        let result_address = matches!(lowered.result, Some(Route::Memory(_)))
            .then(|| destination.unwrap_or_else(|| self.temporary(result)));
        let (builder, module) = (&mut self.builder, &mut self.unit.module);
        let callee = (callee, Attrs::empty());
        let call = emit_call(builder, module, callee, &lowered, result_address, &values);
        if let (Some(Route::Pieces(pieces)), Some(destination)) = (&lowered.result, destination) {
            for (piece, value) in pieces.iter().zip(builder.func.results(call)) {
                piece.store(builder, destination, value);
            }
        }
        matches!(lowered.result, Some(Route::Direct(_))).then_some(call)
    }

    /// Evaluates arguments in order. An aggregate is copied if a later one could change it.
    fn arguments(&mut self, args: &[ExprId]) -> SmallVec<[Value; 8]> {
        let last_call = args.iter().rposition(|&arg| self.facts.program.exprs[arg].calls);
        let evaluate = |(index, &arg): (usize, &ExprId)| {
            if Some(index) < last_call && self.facts.type_of(arg).is_aggregate() {
                let copy = self.temporary(self.facts.exprs[arg].ty);
                self.initialise(copy, arg);
                return copy;
            }
            self.operand(arg)
        };
        args.iter().enumerate().map(evaluate).collect()
    }

    /// Applies C's default promotions to `value`, of type `ty`, and gives its new type.
    pub(super) fn promote(&mut self, value: &mut Value, ty: TypeId) -> TypeId {
        let promoted = match self.facts.types[ty] {
            Type::Bool | Type::Integer { bits: 8 | 16, .. } => TypeId::I32,
            Type::Float { .. } => TypeId::F64,
            _ => return ty,
        };
        let (from, to) = (self.facts.types[ty], self.facts.types[promoted]);
        *value = arithmetic::convert(&mut self.builder, *value, from, to);
        promoted
    }
}
