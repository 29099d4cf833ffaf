//! Decides branches on comparisons of floats.
//!
//! Two floats are less, equal, greater or unordered, and a comparison is the set of those for which
//! it holds. A NaN operand, and each branch on the same pair that leads here, rules some out.

use sinopia_ir::{Block, Function, Opcode, Value};

use crate::{Context, Outcome};

/// How many blocks with one predecessor are looked back through.
const MAX_STEPS: usize = 8;

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;
const ANY: u8 = LESS | EQUAL | GREATER | UNORDERED;

fn holds_for(opcode: Opcode) -> Option<u8> {
    let ordered = |opcode| match opcode {
        Opcode::Folt => Some(LESS),
        Opcode::Fole => Some(LESS | EQUAL),
        Opcode::Foeq => Some(EQUAL),
        Opcode::Foge => Some(GREATER | EQUAL),
        Opcode::Fogt => Some(GREATER),
        Opcode::Fone => Some(LESS | GREATER),
        Opcode::Ford => Some(LESS | EQUAL | GREATER),
        _ => None,
    };
    ordered(opcode).or_else(|| Some(ANY ^ ordered(opcode.inverse()?)?))
}

/// The floats that the branch of `block` compares, and the cases in which it takes its first edge.
fn test_of(func: &Function, block: Block) -> Option<([Value; 2], u8)> {
    let branch =
        Some(func.terminator(block)).filter(|&last| func.opcode(last) == Opcode::Branch)?;
    let test = func.arg(branch, 0);
    holds_for(func.opcode(test))?;
    let test = func.expr(test).normalized();
    Some(([test.args[0], test.args[1]], holds_for(test.opcode)?))
}

fn decide(func: &Function, block: Block) -> Option<bool> {
    let (pair, taken) = test_of(func, block)?;
    let is_nan = |&side: &Value| {
        func.as_constant(side).is_some_and(|bits| func.ty(side).float_value(bits).is_nan())
    };
    let mut possible = if pair.iter().any(is_nan) { UNORDERED } else { ANY };
    let way_here =
        std::iter::successors(func.single_pred(block), |&edge| func.single_pred(func.source(edge)));
    for edge in way_here.take(MAX_STEPS) {
        let from = func.source(edge);
        if let Some((_, cases)) = test_of(func, from).filter(|(other, _)| *other == pair) {
            possible &= if func.succs(from)[0] == edge { cases } else { !cases };
        }
    }
    [true, false].into_iter().find(|&truth| possible & if truth { !taken } else { taken } == 0)
}

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let decided: Vec<_> =
        func.blocks().filter_map(|block| Some((block, decide(func, block)?))).collect();
    for &(block, truth) in &decided {
        let truth = func.bool(truth);
        func.args_mut(func.terminator(block))[0] = truth;
    }
    Outcome::Instructions.when(context.count("branches decided", decided.len()))
}
