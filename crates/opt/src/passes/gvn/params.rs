//! Finds the parameters of a block that always hold the same value.

use sinopia_ir::{Block, Function, Value};
use smallvec::SmallVec;

use crate::edit::replace_trivial_params;

/// How deep two arguments are compared.
const MAX_DEPTH: usize = 4;
/// How many earlier parameters with the same first argument a parameter is compared with.
const MAX_RIVALS: usize = 4;

/// Replaces redundant parameters, and tells how many there were.
pub(super) fn merge_congruent(func: &mut Function, block: Block) -> usize {
    let Some(first_edge) = func.preds(block).next() else { return 0 };
    let trivial = replace_trivial_params(func, block);
    if func.params(block).len() < 2 {
        return trivial;
    }
    let edge = func.preds(block).min_by_key(|&edge| func.source(edge)).unwrap_or(first_edge);
    let mut params: SmallVec<[(Value, Value); 8]> = func
        .edge_args(edge)
        .iter()
        .map(|&arg| func.resolve(arg))
        .zip(func.params(block).iter().copied())
        .collect();
    params.sort_by_key(|&(arg, _)| arg);
    let mut merged = 0;
    for group in params.chunk_by(|a, b| a.0 == b.0) {
        for (index, &(_, param)) in group.iter().enumerate() {
            let mut rivals = group[..index]
                .iter()
                .map(|&(_, rival)| rival)
                .filter(|&rival| func.resolve(rival) == rival)
                .take(MAX_RIVALS);
            if let Some(kept) = rivals.find(|&rival| are_congruent(func, rival, param)) {
                func.replace(param, kept);
                merged += 1;
            }
        }
    }
    func.retain_params(block, |_| true);
    trivial + merged
}

/// Assumes that `a` and `b` are equal, and checks that each edge then keeps them so.
fn are_congruent(func: &Function, a: Value, b: Value) -> bool {
    func.incoming(a)
        .zip(func.incoming(b))
        .all(|((_, x), (_, y))| are_equal(func, (x, y), (a, b), MAX_DEPTH))
}

fn are_equal(
    func: &Function,
    (x, y): (Value, Value),
    assumed: (Value, Value),
    depth: usize,
) -> bool {
    let (x, y) = (func.resolve(x), func.resolve(y));
    if x == y || (x, y) == assumed || (y, x) == assumed {
        return true;
    }
    let is_alike = func.opcode(x).is_pure()
        && func.opcode(y).is_pure()
        && func.operation(x) == func.operation(y);
    depth > 0
        && is_alike
        && func
            .args(x)
            .iter()
            .zip(func.args(y))
            .all(|(&x, &y)| are_equal(func, (x, y), assumed, depth - 1))
}
