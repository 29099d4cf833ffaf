//! The operations that are certain to go wrong.

use sinopia_analysis::numeric::{Invariants, Reading, State, Unrelated};
use sinopia_ir::{Opcode, Value};

use super::control::Stopping;
use super::counted::last_trip;
use super::{Finding, Rule};
use crate::model::{Body, Trap};

const ZERO: &str = "division by zero: the divisor is always zero here";
/// How many steps an address is followed back.
const MAX_STEPS: usize = 32;

type Bounds = (i128, i128);

/// What is known just before one instruction.
struct Moment<'a> {
    body: &'a Body<'a>,
    invariants: &'a Invariants<'a, Unrelated>,
    stopping: &'a Stopping,
    known: &'a State<'a, Unrelated>,
    inst: Value,
}

pub(super) fn certain_faults(
    body: &Body,
    invariants: &Invariants<Unrelated>,
    stopping: &Stopping,
    found: &mut Vec<Finding>,
) {
    for block in body.func.blocks() {
        invariants.walk(block, |inst, known| {
            let moment = Moment { body, invariants, stopping, known, inst };
            let zero = moment.divides_by_zero().then(|| (Rule::DivisionByZero, ZERO.into()));
            let fault = zero.or_else(|| Some((Rule::OutOfBounds, moment.out_of_bounds()?)));
            found.extend(
                fault.map(|(rule, message)| body.finding(rule, body.func.position(inst), message)),
            );
        });
    }
}

impl Moment<'_> {
    /// The check that the instruction is, and whether it can pass.
    fn check(&self) -> Option<(Trap, bool)> {
        let kind = self.body.check_at(self.inst)?;
        Some((kind, self.known.number(self.body.func.arg(self.inst, 0)).range.single() != Some(0)))
    }

    fn divides_by_zero(&self) -> bool {
        let func = self.body.func;
        let divides = matches!(
            func.opcode(self.inst),
            Opcode::Sdiv | Opcode::Udiv | Opcode::Srem | Opcode::Urem
        );
        divides && self.known.number(func.arg(self.inst, 1)).range.single() == Some(0)
            || self.check() == Some((Trap::Division, false))
    }

    fn out_of_bounds(&self) -> Option<String> {
        let (func, args) = (self.body.func, self.body.func.args(self.inst));
        let least = |length| self.known.number(length).bounds(Reading::Unsigned).0;
        match (func.opcode(self.inst), self.check()) {
            (Opcode::Load | Opcode::Store, _) => {
                self.access(args[0], func.ty(*args.get(1).unwrap_or(&self.inst)).bytes().into())
            }
            (Opcode::Memset, _) => self.access(args[0], least(args[2])),
            (Opcode::Memcpy | Opcode::Memmove, _) => {
                args[..2].iter().find_map(|&address| self.access(address, least(args[2])))
            }
            (_, Some((Trap::Index, can_pass))) => self.index(args[0]).or_else(|| {
                (!can_pass).then(|| "index out of bounds: it always lies outside the array".into())
            }),
            _ => None,
        }
    }

    /// What is wrong with the index that `test` compares with a length.
    fn index(&self, test: Value) -> Option<String> {
        let &[index, length] = self.body.func.args(test) else { return None };
        let length = i128::from(self.body.func.as_int(length)?);
        // An address may be one past the end.
        let last = length - i128::from(self.body.func.opcode(test) == Opcode::Ult);
        let (how, bounds) =
            self.outside(Some(index), self.known.number(index).bounds(Reading::Signed), last)?;
        Some(format!(
            "index out of bounds: the length is {length} but the index {how} {}",
            span(bounds)
        ))
    }

    /// A verb and the numbers, if one within `bounds` is certain to leave `0..=last`: always, or on
    /// the last trip of a loop that counts `index`.
    fn outside(
        &self,
        index: Option<Value>,
        (low, high): Bounds,
        last: i128,
    ) -> Option<(&'static str, Bounds)> {
        if high < 0 || low.max(0) > last {
            return Some(("is", (low, high)));
        }
        // Bounds as wide as a type come from wrapping.
        let index = index.filter(|_| (low < 0 || high > last) && high - low < 1 << 30)?;
        let block = self.body.func.block_of(self.inst);
        let end = if last_trip(self.body, self.invariants, self.stopping, block, index)? {
            high
        } else {
            low
        };
        (!(0..=last).contains(&end)).then_some(("goes on to", (end, end)))
    }

    /// What is wrong, if `size` bytes at `address` leave the object that it comes from.
    fn access(&self, address: Value, size: i128) -> Option<String> {
        let (body, func) = (self.body, self.body.func);
        let (mut base, (mut low, mut high), mut is_fresh, mut indices) =
            (address, (0, 0), true, Vec::new());
        for _ in 0..MAX_STEPS {
            if func.opcode(base) == Opcode::Ptradd {
                let (offset, bounds) = (
                    func.arg(base, 1),
                    self.known.number(func.arg(base, 1)).bounds(Reading::Signed),
                );
                // What went into a variable earlier may have been computed from other values than today's.
                (is_fresh || func.as_constant(offset).is_some()).then_some(())?;
                indices.extend((bounds.0 != bounds.1).then_some(offset));
                (base, low, high) = (func.arg(base, 0), low + bounds.0, high + bounds.1);
            } else if body.origin(base) != base {
                (base, is_fresh) = (body.origin(base), false);
            } else {
                break;
            }
        }
        let length = object_size(body, base).filter(|_| size > 0 && high - low < 1 << 62)?;
        let (how, (low, high)) =
            self.outside(indices.pop().filter(|_| indices.is_empty()), (low, high), length - size)?;
        let name = match (func.as_slot(base), func.as_symbol(base)) {
            (Some(slot), _) => func.slots[slot]
                .name
                .as_ref()
                .map_or("a temporary".into(), |name| format!("`{name}`")),
            (_, Some(symbol)) => format!("`{}`", body.module.symbols[symbol].name),
            _ => format!("the allocation of line {}", func.position(base).line),
        };
        Some(if [length, low, high].iter().all(|bytes| bytes % size == 0) {
            format!(
                "index out of bounds: {name} has {} elements but the index {how} {}",
                length / size,
                span((low / size, high / size))
            )
        } else {
            format!(
                "access out of bounds: {name} has {length} bytes but the offset of these {size} {how} {}",
                span((low, high))
            )
        })
    }
}

/// The bytes of the variable or the allocation that starts at `base`.
fn object_size(body: &Body, base: Value) -> Option<i128> {
    let Body { func, module, .. } = *body;
    if let Some(slot) = func.as_slot(base) {
        return Some(func.slots[slot].size.into());
    } else if let Some(symbol) = func.as_symbol(base) {
        return Some(module.data_of(symbol).filter(|_| module.is_strong(symbol))?.size.into());
    }
    let callee = func.direct_callee(base).filter(|&callee| !module.defines(callee))?;
    let factors = matches!(module.symbols[callee].name.as_str(), "malloc" | "calloc")
        .then(|| &func.args(base)[1..])?;
    factors
        .iter()
        .try_fold(1i128, |length, &factor| length.checked_mul(func.as_int(factor)?.into()))
}

fn span((low, high): Bounds) -> String {
    if low == high { low.to_string() } else { format!("between {low} and {high}") }
}
