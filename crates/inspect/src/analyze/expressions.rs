//! Available and very busy expressions: arithmetic on scalar variables and constants.

use rustc_hash::{FxHashMap, FxHashSet};
use sinopia_flow::{Confluence, Direction};
use sinopia_ir::{Expr, Function, Opcode, Shape, Value};

use super::solving::{gen_kill, solve};
use super::{Analysis, FunctionReport, Request, sorted};
use crate::Error;
use crate::model::{Body, Effect};

/// Longer expressions are not followed.
const MAX_LENGTH: usize = 200;
const ATOM: u8 = 9;

/// A value as the source would write it.
#[derive(Clone)]
struct Term {
    text: String,
    /// Equal for equal expressions, whatever the order of commuting operands.
    key: String,
    binding: u8,
    /// The variables in it, each with the number of writes that it had seen.
    variables: Vec<(usize, u32)>,
}

impl Term {
    /// Its text, as an operand that must bind at least so tightly.
    fn within(&self, binding: u8) -> String {
        if self.binding < binding { format!("({})", self.text) } else { self.text.clone() }
    }
}

/// An operator's sign and how tightly it binds. The two languages agree on these.
fn operator(opcode: Opcode) -> Option<(&'static str, u8)> {
    use Opcode::*;
    Some(match opcode {
        Mul | Fmul => ("*", 6),
        Sdiv | Udiv | Fdiv => ("/", 6),
        Srem | Urem => ("%", 6),
        Add | Fadd => ("+", 5),
        Sub | Fsub => ("-", 5),
        Shl => ("<<", 4),
        Lshr | Ashr => (">>", 4),
        And => ("&", 3),
        Xor => ("^", 2),
        Or => ("|", 1),
        _ => return None,
    })
}

/// The instructions that a front end adds to an operator, each with the operand that it guards: the
/// scale of an index, and the toy language's shift masks and its way round `MIN / -1`.
fn scaffolding(func: &Function) -> FxHashMap<Value, Value> {
    let mut found = FxHashMap::default();
    for (inst, operand) in func
        .all_insts()
        .flat_map(|inst| func.args(inst).iter().map(move |&operand| (inst, operand)))
    {
        let Expr { opcode, args: [a, b, c], .. } = func.expr(operand);
        match (func.opcode(inst), opcode) {
            _ if func.position(inst) != func.position(operand)
                || !func.position(inst).is_known() => {}
            (Opcode::Ptradd, Opcode::Mul | Opcode::Shl) if func.as_constant(b).is_some() => {
                _ = found.insert(operand, a)
            }
            (Opcode::Shl | Opcode::Lshr | Opcode::Ashr, Opcode::And)
                if func.as_int(b) == Some(i64::from(func.ty(b).bits()) - 1) =>
            {
                _ = found.insert(operand, a)
            }
            (Opcode::Sdiv | Opcode::Srem, Opcode::Select) => found.extend([(operand, c), (b, c)]),
            _ => {}
        }
    }
    found.retain(|&value, _| func.opcode(value).is_pure());
    found
}

/// The distinct expressions of a function, and the one that each instruction computes.
fn expressions(body: &Body) -> (Vec<Term>, FxHashMap<Value, usize>) {
    let (func, scaffolding) = (body.func, scaffolding(body.func));
    let (mut all, mut computed) = (Vec::new(), FxHashMap::default());
    let (mut terms, mut numbers) = (FxHashMap::<Value, Term>::default(), FxHashMap::default());
    let mut writes = vec![0; body.variables.all.len()];
    for &inst in body.order.reverse_postorder().iter().flat_map(|&point| body.points.insts(point)) {
        let changed = body.variables.effects(inst).iter().filter(|(effect, _)| effect.writes());
        changed.for_each(|&(_, variable)| writes[variable as usize] += 1);
        let term = |value: Value| {
            let (Some(bits), ty) = (func.as_constant(value), func.ty(value)) else {
                return terms.get(&value).cloned();
            };
            let text = if ty.is_float() {
                format!("{:?}", ty.float_value(bits))
            } else {
                ty.signed(bits).to_string()
            };
            Some(Term { key: text.clone(), text, binding: ATOM, variables: Vec::new() })
        };
        let Expr { opcode, ty, args: [a, b, _] } = func.expr(inst);
        let new = if let Some(variable) = body.variables.loaded_by(func, inst) {
            let text = body.variables[variable].name.clone();
            Some(Term {
                text,
                key: format!("v{variable}"),
                binding: ATOM,
                variables: vec![(variable, writes[variable])],
            })
        } else if let Some(&guarded) = scaffolding.get(&inst) {
            term(guarded)
        } else if let Shape::Cast(..) = opcode.shape() {
            term(a).map(|inner| Term {
                key: format!("{} {ty}({})", opcode.name(), inner.key),
                ..inner
            })
        } else {
            let is_current = |term: &Term| {
                term.variables.iter().all(|&(variable, seen)| writes[variable] == seen)
            };
            let new = operator(opcode).and_then(|_| combine(opcode, term(a)?, term(b)?));
            new.filter(|new| {
                new.text.len() <= MAX_LENGTH && !new.variables.is_empty() && is_current(new)
            })
            .inspect(|new| {
                let number = *numbers.entry(new.key.clone()).or_insert(all.len());
                all.extend((number == all.len()).then(|| new.clone()));
                computed.insert(inst, number);
            })
        };
        terms.extend(new.map(|new| (inst, new)));
    }
    (all, computed)
}

fn combine(opcode: Opcode, a: Term, b: Term) -> Option<Term> {
    let (sign, binding) = operator(opcode)?;
    let text = match (sign, a.text.as_str(), b.text.strip_prefix('-')) {
        ("-", "0", _) => format!("-{}", b.within(ATOM)),
        ("+", _, Some(magnitude)) if b.variables.is_empty() => {
            format!("{} - {magnitude}", a.within(binding))
        }
        _ => format!("{} {sign} {}", a.within(binding), b.within(binding + 1)),
    };
    let mut keys = [a.key, b.key];
    if opcode.swapped() == Some(opcode) {
        keys.sort();
    }
    let key = format!("{}({}, {})", opcode.name(), keys[0], keys[1]);
    Some(Term { text, key, binding, variables: [a.variables, b.variables].concat() })
}

pub(super) fn report(body: &Body, request: &Request) -> Result<FunctionReport, Error> {
    let (all, computed) = expressions(body);
    let mut users = vec![FxHashSet::default(); body.variables.all.len()];
    for (number, term) in all.iter().enumerate() {
        term.variables.iter().for_each(|&(variable, _)| _ = users[variable].insert(number));
    }
    let direction = if request.analysis == Analysis::AvailableExpressions {
        Direction::Forward
    } else {
        Direction::Backward
    };
    let mut problem = gen_kill(body, direction, Confluence::Intersection, all.len())?;
    for point in body.points.all() {
        let mut insts = body.points.insts(point).to_vec();
        if direction == Direction::Backward {
            insts.reverse();
        }
        for inst in insts {
            computed.get(&inst).into_iter().for_each(|&number| problem.generate(point, number));
            for &(effect, variable) in body.variables.effects(inst) {
                if effect.writes() || effect == Effect::Declare {
                    users[variable as usize].iter().for_each(|&number| problem.kill(point, number));
                }
            }
        }
    }
    Ok(solve(body, request, &problem, |set| {
        sorted(set.iter().map(|number| all[number].text.clone()))
    })?
    .0)
}
