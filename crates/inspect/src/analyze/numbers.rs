//! The numeric domains, in terms of variables.

use rustc_hash::FxHashMap;
use sinopia_analysis::Range;
use sinopia_analysis::numeric::{
    Congruence, Invariants, Linear, Reading, Shape, State, Subject, Unrelated,
};
use sinopia_ir::{Opcode, Value};

use super::{Analysis, FunctionReport, LineFacts, Request, sorted};
use crate::model::Body;

/// How many instructions may be interpreted for each one of the function, and besides.
const BUDGET: (usize, usize) = (40, 100_000);

/// A function's integer variables, by their addresses.
struct Integers<'b> {
    subject: &'b Subject<'b>,
    names: FxHashMap<Value, &'b str>,
}

fn report<S: Shape>(
    body: &Body,
    request: &Request,
    show: impl Fn(&Integers, &State<S>) -> Vec<String>,
) -> FunctionReport {
    let (func, subject) = (body.func, &body.subject());
    let name = |cell| Some((cell, body.variables[body.variables.at(func, cell)?].name.as_str()));
    let integers = Integers { subject, names: subject.cells().filter_map(name).collect() };
    let invariants =
        Invariants::<S>::new(subject, &body.analyses, BUDGET.0 * func.inst_count() + BUDGET.1);

    let lines = body.lines();
    // The states before the first instruction of each line, and after its last ones.
    let mut wanted = FxHashMap::<Value, Vec<(usize, usize)>>::default();
    for (index, line) in lines.iter().enumerate() {
        wanted.entry(body.start_of(line)).or_default().push((index, 0));
        body.ends_of(line).for_each(|end| wanted.entry(end).or_default().push((index, 1)));
    }
    let mut states = vec![[None::<State<S>>, None]; lines.len()];
    for block in func.blocks() {
        invariants.walk(block, |inst, state| {
            for &(index, side) in wanted.get(&inst).into_iter().flatten() {
                match &mut states[index][side] {
                    Some(known) => known.join(state),
                    none => *none = Some(state.clone()),
                }
            }
        });
    }
    let mut report = FunctionReport::default();
    for (line, states) in lines.iter().zip(states) {
        let [before, after] = states.map(|state| {
            state.map_or_else(|| vec!["unreachable".into()], |state| show(&integers, &state))
        });
        report.points.push(LineFacts { line: line.number, before, after });
    }
    report.count_evaluations(
        request,
        invariants.evaluations(),
        "instructions and edges interpreted",
    );
    report
}

impl Integers<'_> {
    fn reading(&self, cell: Value) -> Reading {
        if self.subject.ty(cell).bits() == 1 {
            Reading::Unsigned
        } else {
            self.subject.reading(cell)
        }
    }

    /// The bounds of a variable, unless they are those of its type.
    fn interval<S: Shape>(&self, state: &State<S>, cell: Value) -> Option<String> {
        let (reading, name) = (self.reading(cell), self.names[&cell]);
        let (low, high) = state.bounds_of(cell, reading);
        let (least, most) = reading.bounds(Range::full(self.subject.ty(cell)));
        // The ends of the wide types are long numbers that say little.
        let word = |bound: i128| match (bound - least, most - bound) {
            _ if bound.abs() < 1 << 30 => bound.to_string(),
            (0, _) => "min".into(),
            (_, 0) => "max".into(),
            (above @ ..100, _) => format!("min + {above}"),
            (_, below @ ..100) => format!("max - {below}"),
            _ => bound.to_string(),
        };
        ((low, high) != (least, most)).then(|| format!("{name} in [{}, {}]", word(low), word(high)))
    }

    /// `formula SIGN 0`, with each term on the side where it is positive.
    fn comparison(&self, formula: &Linear, is_equality: bool) -> String {
        let side = |sign: i128| {
            let terms = formula.terms.iter().filter(|term| term.1.signum() == sign);
            sorted(terms.map(|(cell, factor)| match factor.abs() {
                1 => self.names[cell].into(),
                factor => format!("{factor} * {}", self.names[cell]),
            }))
            .join(" + ")
        };
        let with = |side: String, constant: i128| match constant {
            _ if side.is_empty() => constant.to_string(),
            0 => side,
            ..0 => format!("{side} - {}", -constant),
            _ => format!("{side} + {constant}"),
        };
        let (less, more) = (side(-1), side(1));
        // The simpler side of an equality comes first, and a constant last.
        let is_turned = less.is_empty()
            || is_equality
                && !more.is_empty()
                && (more.contains('*'), more.len(), &more)
                    < (less.contains('*'), less.len(), &less);
        match (is_turned, is_equality) {
            (true, _) => format!(
                "{more} {} {}",
                if is_equality { "==" } else { ">=" },
                with(less, -formula.constant)
            ),
            (false, true) => format!("{less} == {}", with(more, formula.constant)),
            (false, false) if formula.constant == -1 && !more.is_empty() => {
                format!("{less} < {more}")
            }
            (false, false) => format!("{less} <= {}", with(more, formula.constant)),
        }
    }
}

/// Signs, intervals or congruences.
pub(super) fn each_variable(body: &Body, request: &Request) -> FunctionReport {
    report::<Unrelated>(body, request, |integers, state| {
        sorted(integers.names.iter().filter_map(|(&cell, name)| {
            let (number, reading, ty) =
                (state.number(cell), integers.reading(cell), integers.subject.ty(cell));
            let (low, high) = number.bounds(reading);
            match (request.analysis, number.congruence(reading, ty)) {
                (Analysis::Intervals, _) => integers.interval(state, cell),
                (Analysis::Signs, _) => Some(number.signs(reading))
                    .filter(|signs| !signs.is_any())
                    .map(|signs| format!("{name} {signs}")),
                _ if low == high => Some(format!("{name} = {low}")),
                (_, Congruence { modulus, residue }) => {
                    (modulus > 1).then(|| format!("{name} = {residue} mod {modulus}"))
                }
            }
        }))
    })
}

/// Octagons or polyhedra: the relations between variables, and then the bounds of each.
pub(super) fn relations<S: Shape>(body: &Body, request: &Request) -> FunctionReport {
    report::<S>(body, request, |integers, state| {
        let is_variable =
            |value| body.func.opcode(value) == Opcode::Slot && integers.names.contains_key(&value);
        let constraints = state.constraints(is_variable);
        let related = constraints.iter().filter(|formula| formula.terms.len() > 1);
        let mut facts = sorted(related.map(|formula| {
            let opposite = formula.negated();
            let is_equality = constraints.contains(&opposite);
            integers.comparison(
                if is_equality && formula.terms[0].1 < 0 { &opposite } else { formula },
                is_equality,
            )
        }));
        facts.extend(sorted(
            integers.names.keys().filter_map(|&cell| integers.interval(state, cell)),
        ));
        facts
    })
}
