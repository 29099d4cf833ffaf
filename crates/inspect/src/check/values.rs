//! The operations that go wrong whenever they run.

use sinopia_analysis::numeric::{Invariants, Reading, State, Unrelated};
use sinopia_ir::{Block, Opcode, Value};

use super::{Finding, Rule};
use crate::model::{Body, Trap};

type Known<'s> = State<'s, Unrelated>;

fn span((low, high): (i128, i128)) -> String {
    if low == high { low.to_string() } else { format!("between {low} and {high}") }
}

/// Reports them, and gives the blocks that end in a check of the toy language that must fail.
pub(super) fn certain_faults(
    body: &Body,
    invariants: &Invariants<Unrelated>,
    found: &mut Vec<Finding>,
) -> Vec<Block> {
    let (func, mut doomed) = (body.func, Vec::new());
    for block in func.blocks() {
        let failing = match *func.succs(block) {
            [passed, failed] if !invariants.is_feasible(passed) => {
                Trap::of(body.module, func, func.target(failed))
            }
            _ => None,
        };
        invariants.walk(block, |inst, known| {
            let mut report =
                |rule, message| found.push(body.finding(rule, func.position(inst), message));
            let args = func.args(inst);
            match (func.opcode(inst), failing) {
                (Opcode::Branch, Some(trap)) => {
                    doomed.push(block);
                    let test = (func.opcode(args[0]) == Opcode::Ult).then(|| func.args(args[0]));
                    let details = test.and_then(|test| {
                        Some(format!(
                            "the length is {} but the index is {}",
                            func.as_int(test[1])?,
                            span(known.number(test[0]).bounds(Reading::Signed))
                        ))
                    });
                    match trap {
                        Trap::Division => report(Rule::DivisionByZero, ZERO.into()),
                        Trap::Index => report(
                            Rule::OutOfBounds,
                            format!(
                                "index out of bounds{}",
                                details.map_or(String::new(), |details| format!(": {details}"))
                            ),
                        ),
                    }
                }
                (Opcode::Sdiv | Opcode::Udiv | Opcode::Srem | Opcode::Urem, _)
                    if known.number(args[1]).range.single() == Some(0) =>
                {
                    report(Rule::DivisionByZero, ZERO.into())
                }
                (Opcode::Load | Opcode::Store, _) => {
                    let size = func.ty(*args.get(1).unwrap_or(&inst)).bytes();
                    outside(body, known, args[0], size.into())
                        .into_iter()
                        .for_each(|message| report(Rule::OutOfBounds, message));
                }
                (opcode @ (Opcode::Memcpy | Opcode::Memmove | Opcode::Memset), _) => {
                    let (least, pointers) = (
                        known.number(args[2]).bounds(Reading::Unsigned).0,
                        if opcode == Opcode::Memset { 1 } else { 2 },
                    );
                    args[..pointers]
                        .iter()
                        .filter_map(|&address| outside(body, known, address, least))
                        .for_each(|message| report(Rule::OutOfBounds, message));
                }
                _ => {}
            }
        });
    }
    doomed
}

const ZERO: &str = "division by zero: the divisor is always zero here";
/// How many steps an address is followed back.
const MAX_STEPS: usize = 32;

/// What is wrong, if `size` bytes at `address` never lie inside the object that it comes from.
fn outside(body: &Body, known: &Known, address: Value, size: i128) -> Option<String> {
    let func = body.func;
    let (mut base, (mut low, mut high), mut is_fresh) = (address, (0, 0), true);
    for _ in 0..MAX_STEPS {
        if func.opcode(base) == Opcode::Ptradd {
            // What went into a variable earlier may have been computed from other values than today's.
            let offset = Some(func.arg(base, 1))
                .filter(|&offset| is_fresh || func.as_constant(offset).is_some())?;
            let bounds = known.number(offset).bounds(Reading::Signed);
            (base, low, high) = (func.arg(base, 0), low + bounds.0, high + bounds.1);
        } else if body.origin(base) != base {
            (base, is_fresh) = (body.origin(base), false);
        }
    }
    let (name, length) = if let Some(slot) = func.as_slot(base) {
        (
            format!("`{}`", func.slots[slot].name.as_deref().unwrap_or("a temporary")),
            func.slots[slot].size.into(),
        )
    } else if let Some(symbol) =
        func.as_symbol(base).filter(|&symbol| body.module.is_strong(symbol))
    {
        (
            format!("`{}`", body.module.symbols[symbol].name),
            body.module.data_of(symbol)?.size.into(),
        )
    } else {
        let is_allocation =
            func.direct_callee(base).is_some_and(|callee| !body.module.defines(callee))
                && matches!(body.callee_name(base), Some("malloc" | "calloc"));
        let factors = is_allocation.then(|| &func.args(base)[1..])?;
        let length = factors
            .iter()
            .try_fold(1i128, |length, &factor| length.checked_mul(func.as_int(factor)?.into()))?;
        (format!("the allocation of line {}", func.position(base).line), length)
    };
    let is_outside = size > 0 && (high < 0 || low.max(0) + size > length) && high - low < 1 << 62;
    is_outside.then(|| match (length % size, low % size, high % size) {
        (0, 0, 0) if size <= length => format!(
            "index out of bounds: {name} has {} elements but the index is {}",
            length / size,
            span((low / size, high / size))
        ),
        _ => format!(
            "access out of bounds: {name} has {length} bytes but {size} are accessed at offset {}",
            span((low, high))
        ),
    })
}
