//! Kildall's constant propagation, which is monotone but not distributive.

use std::cell::Cell;

use sinopia_flow::lattice::{Dual, Flat, Map};
use sinopia_flow::{Direction, Graph, Monotone, Node};
use sinopia_ir::{Opcode, Value, evaluate};

use super::solving::solve;
use super::{FunctionReport, Request, sorted};
use crate::Error;
use crate::model::{Body, Effect};

/// No constant is passed to a parameter while this many temporaries are known.
const MAX_TEMPORARIES: usize = 8;
/// The most known constants, summed over every visit of a statement, and how many more for each statement.
const MAX_WORK: [usize; 2] = [1 << 22, 32];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Variable(usize),
    Value(Value),
}

/// Upside down twice, so that a missing holder is at the top, and only constants take room.
type Known = Map<Holder, Dual<Flat<u128>>>;
type Fact = Option<Dual<Known>>;

pub(super) fn report(body: &Body, request: &Request) -> Result<FunctionReport, Error> {
    let (work, limit) = (Cell::new(0), MAX_WORK[0] + MAX_WORK[1] * body.points.graph.node_count());
    let transfer = |point: Node, fact: &mut Fact| {
        let Some(Dual(known)) = fact else { return };
        work.set(work.get() + known.len());
        // Knowing nothing soon ends the solver.
        if work.get() > limit { known.clear() } else { run(body, point, known) }
    };
    let problem = Monotone {
        direction: Direction::Forward,
        bottom: None,
        boundary: Some(Dual(Known::new())),
        transfer,
    };
    let show = |fact: &Fact| {
        sorted(fact.iter().flat_map(|known| &known.0).filter_map(|entry| {
            let (&Holder::Variable(number), &Dual(Flat::Exactly(bits))) = entry else {
                return None;
            };
            let variable = &body.variables[number];
            Some(format!("{} = {}", variable.name, variable.show(variable.scalar?, bits)))
        }))
    };
    let (report, _) = solve(body, request, &problem, show)?;
    if work.get() > limit {
        return Err(Error::Program(format!(
            "the function `{}` is too large: its statements visit over {limit} known constants",
            body.name()
        )));
    }
    Ok(report)
}

fn run(body: &Body, point: Node, known: &mut Known) {
    // Holders that paths disagree on are as good as missing.
    known.retain(|_, Dual(value)| matches!(value, Flat::Exactly(_)));
    let func = body.func;
    let get = |known: &Known, holder| match known.get(&holder) {
        Some(&Dual(Flat::Exactly(bits))) => Some(bits),
        _ => None,
    };
    let value =
        |known: &Known, value| func.as_constant(value).or_else(|| get(known, Holder::Value(value)));
    let set = |known: &mut Known, holder, bits: Option<u128>| match bits {
        Some(bits) => _ = known.insert(holder, Dual(Flat::Exactly(bits))),
        None => _ = known.remove(&holder),
    };
    for &inst in body.points.insts(point) {
        let operands: Vec<_> =
            func.args(inst).iter().map(|&operand| value(known, operand)).collect();
        let result = match body.variables.loaded_by(func, inst) {
            Some(variable) => get(known, Holder::Variable(variable))
                .filter(|_| func.flags(inst).is_empty() && !body.variables.can_resume),
            None if func.opcode(inst).is_pure() && operands.iter().all(Option::is_some) => {
                evaluate(func.operation(inst), &operands).ok().flatten()
            }
            None => None,
        };
        set(known, Holder::Value(inst), result);
        for &(effect, variable) in body.variables.effects(inst) {
            if effect.writes() || effect == Effect::Declare {
                let is_stored =
                    effect == Effect::Define && body.variables[variable as usize].scalar.is_some();
                set(
                    known,
                    Holder::Variable(variable as usize),
                    is_stored.then(|| operands[1]).flatten(),
                );
            }
        }
        // A point has one result for all its edges, so only a jump can pass constants.
        for &edge in
            func.succs(func.block_of(inst)).iter().filter(|_| func.opcode(inst).is_terminator())
        {
            let temporaries = known.range(Holder::Value(Value::from_u32(0))..);
            let passes = func.opcode(inst) == Opcode::Jump
                && temporaries.take(MAX_TEMPORARIES).count() < MAX_TEMPORARIES;
            let args: Vec<_> = func
                .edge_args(edge)
                .iter()
                .map(|&arg| value(known, arg).filter(|_| passes))
                .collect();
            func.params(func.target(edge))
                .iter()
                .zip(args)
                .for_each(|(&param, bits)| set(known, Holder::Value(param), bits));
        }
        let spent = func.args(inst).iter().filter(|&&operand| {
            body.is_last_use(operand, inst) && func.opcode(operand) != Opcode::Param
        });
        spent.for_each(|&operand| set(known, Holder::Value(operand), None));
    }
}
