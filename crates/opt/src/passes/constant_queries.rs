//! Answers C's `__builtin_constant_p`, which is worth putting off until calls have been inlined.

use sinopia_ir::{Function, Type};

use crate::{Context, Outcome};

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let is_query = |symbol| context.module.is_constant_query(symbol);
    let asks =
        |&inst: &_| func.ty(inst) == Type::I1 && func.direct_callee(inst).is_some_and(is_query);
    let queries: Vec<_> = func.calls().map(|(inst, _)| inst).filter(asks).collect();
    for &query in &queries {
        let answer = func.args(query)[1..].iter().all(|&arg| func.as_constant(arg).is_some());
        let answer = func.bool(answer);
        func.replace(query, answer);
    }
    Outcome::Instructions.when(context.count("queries answered", queries.len()))
}
