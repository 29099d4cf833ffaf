//! Ways to take something out of a function. Each may break SSA form; the verifier finds that.

use sinopia_ir::{Builder, Function, Opcode, Type, Value};

/// Cuts at an instruction or a parameter, and tells whether it applied there.
pub(crate) type Cut = fn(&mut Function, Value) -> bool;

/// The cuts, those that take most first.
pub(crate) const CUTS: [Cut; 10] = [
    |func, at| keep_edge(func, at, 0),
    |func, at| keep_edge(func, at, 1),
    |func, at| keep_edge(func, at, usize::MAX),
    return_early,
    |func, at| replace(func, at, |func, ty| Some(func.constant(ty, 0))),
    |func, at| replace(func, at, |func, ty| Some(func.constant(ty, 1))),
    |func, at| replace_by_input(func, at, false),
    |func, at| replace_by_input(func, at, true),
    |func, at| {
        replace(func, at, |func, ty| {
            func.params(func.entry()).iter().copied().find(|&param| func.ty(param) == ty)
        })
    },
    |func, at| replace(func, at, |func, ty| Some(func.constant(ty, u128::MAX))),
];

fn keep_edge(func: &mut Function, at: Value, place: usize) -> bool {
    let applies = matches!(func.opcode(at), Opcode::Branch | Opcode::Switch);
    if applies {
        let edges = func.succs(func.block_of(at));
        func.keep_only_edge(edges[place.min(edges.len() - 1)]);
    }
    applies
}

/// Returns the value of `at` as soon as it is there, so that all after it can go.
fn return_early(func: &mut Function, at: Value) -> bool {
    let returns = func
        .blocks()
        .map(|block| func.terminator(block))
        .find(|&last| func.opcode(last) == Opcode::Return);
    let Some(&[returned]) = returns.map(|last| func.args(last)) else { return false };
    let (ty, block) = (func.ty(returned), func.block_of(at));
    let next = if func.is_placed(at) { func.next(at) } else { func.first(block) };
    let Some(next) = next.filter(|_| ty.is_int() && func.ty(at).is_int()) else { return false };
    func.split_block(next);
    let mut builder = Builder::at_end(func, block);
    let result = builder.resize(at, ty, false);
    builder.ret(&[result]);
    true
}

/// Replaces `at` by its first or its last operand or argument of its own type.
fn replace_by_input(func: &mut Function, at: Value, last: bool) -> bool {
    let inputs: Vec<_> = match func.opcode(at) {
        Opcode::Param => func.incoming(at).map(|(_, arg)| arg).collect(),
        _ => func.args(at).to_vec(),
    };
    replace(func, at, |func, ty| {
        let mut fitting = inputs
            .iter()
            .map(|&input| func.resolve(input))
            .filter(|&input| input != at && func.ty(input) == ty);
        if last { fitting.next_back() } else { fitting.next() }
    })
}

/// Removes `at`, giving its users what `substitute` offers for each type.
fn replace(
    func: &mut Function,
    at: Value,
    substitute: impl Fn(&mut Function, Type) -> Option<Value>,
) -> bool {
    let block = func.block_of(at);
    if func.opcode(at).is_terminator() || func.opcode(at) == Opcode::Param && block == func.entry()
    {
        return false;
    }
    let pairs: Option<Vec<_>> = func
        .results(at)
        .rev()
        .map(|result| Some((result, substitute(func, func.ty(result))?)))
        .collect();
    let Some(pairs) = pairs else { return false };
    if pairs.is_empty() {
        func.remove(at);
    }
    pairs.into_iter().for_each(|(result, new)| func.replace(result, new));
    func.retain_params(block, |_| true);
    true
}
