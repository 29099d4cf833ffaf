//! Every value that the interpreter sees lies inside what each numeric domain claims.

use std::cell::RefCell;
use std::collections::HashMap;

use sinopia::{Compiler, Options, Source};
use sinopia_analysis::Analyses;
use sinopia_analysis::numeric::{
    self, Invariants, Linear, Number, Octagon, Polyhedron, Reading, Shape, Unrelated,
};
use sinopia_interp::{Interpreter, Moment};
use sinopia_ir::{Flags, Module, Opcode, Slot, Symbol, Value};
use sinopia_opt::optimize;

use crate::counters::random_counters;
use crate::{Behaviour, Checked, Choices, ENTRY, Features, Run, Subject, random_toy};

/// What a domain says holds before one instruction.
struct Claims {
    numbers: Vec<(Value, Number)>,
    constraints: Vec<Linear>,
}

/// Interprets a generated program, with its variables in slots or in SSA form, and compares every
/// step with each domain. The `relations` pass must also keep its meaning.
pub fn check_soundness(bytes: &[u8]) -> Result<Checked, String> {
    let choices = &mut Choices::new(bytes);
    let passes =
        choices.pick(&["", "", "sroa", "sroa,combine,simplify-cfg,ranges,if-convert,rotate"]);
    let (budget, unsigned) =
        (choices.pick(&[0, 500, 20_000, 20_000]), choices.pick(&[0, u32::MAX, 0x5555_5555]));
    let subject = match choices.below(8) {
        0 | 1 => Subject::new(choices, Features::ALL),
        2 => from_toy(choices, random_toy)?,
        _ => from_toy(choices, random_counters)?,
    };
    let Some(subject) = subject else { return Ok(Checked::Discarded) };
    let options = sinopia_opt::Options { verify: true, ..Default::default() };
    let pipeline = passes.parse().expect("the passes exist");
    subject.check(pipeline, &options, |case, runs| {
        let mut module = case.module.clone();
        optimize(&mut module, &case.pipeline, &options).map_err(|fault| fault.to_string())?;
        let reading = |slot: Slot| {
            if unsigned >> (slot.as_u32() % 32) & 1 == 0 {
                Reading::Signed
            } else {
                Reading::Unsigned
            }
        };
        let subjects = module
            .functions()
            .map(|func| (func.symbol, numeric::Subject::new(func, reading)))
            .collect();
        watch::<Unrelated>(&module, &subjects, budget, runs)?;
        watch::<Octagon>(&module, &subjects, budget, runs)?;
        watch::<Polyhedron>(&module, &subjects, budget, runs)?;
        optimize(&mut module, &"relations".parse().expect("the pass exists"), &options)
            .map_err(|fault| fault.to_string())?;
        runs.iter().try_for_each(|run| {
            run.admits(
                &Behaviour::of_transformed(&module, &run.args).map_err(|stop| stop.to_string())?,
            )
        })
    })
}

/// A toy program with its variables in slots. Where it still has a meaning, its arithmetic promises
/// not to wrap, as C's does.
fn from_toy(
    choices: &mut Choices<'_>,
    generate: fn(&mut Choices<'_>) -> String,
) -> Result<Option<Subject>, String> {
    let (mut inputs, promises, text) =
        (choices.inputs().to_vec(), choices.one_in(3), generate(choices));
    inputs.push([5, 9, 30]);
    let read =
        |source| Compiler::new(Options { as_written: true, ..Options::default() })?.read(&source);
    let mut module = Source::new("random.toy", &*text)
        .and_then(read)
        .map_err(|error| format!("{error}\n{text}"))?;
    for func in module.bodies.values_mut().flatten() {
        let analyses = Analyses::default();
        func.remove_unreachable(analyses.order(func));
    }
    let mut promising = module.clone();
    for func in promising.bodies.values_mut().flatten().filter(|_| promises) {
        let sums: Vec<_> = func
            .all_insts()
            .filter(|&inst| matches!(func.opcode(inst), Opcode::Add | Opcode::Sub | Opcode::Mul))
            .collect();
        sums.into_iter().for_each(|inst| func.set_flags(inst, Flags::NSW));
    }
    Ok(Subject::of(promising, &inputs).or_else(|| Subject::of(module, &inputs)))
}

type Subjects<'m> = HashMap<Symbol, numeric::Subject<'m>>;

fn claims<S: Shape>(subject: &numeric::Subject<'_>, budget: usize) -> HashMap<Value, Claims> {
    let func = subject.func;
    let invariants = Invariants::<S>::new(subject, &Analyses::default(), budget);
    let (cells, mut all) = (Vec::from_iter(subject.cells()), HashMap::new());
    for block in func.blocks() {
        invariants.walk(block, |inst, state| {
            let latest = func.prev(inst).into_iter().chain(func.params(block).iter().copied());
            let values = latest
                .chain(func.args(inst).iter().copied())
                .filter(|&value| func.ty(value).is_int() && func.ty(value).bits() <= 64);
            let numbers = values
                .chain(cells.iter().copied())
                .map(|value| (value, state.number(value)))
                .collect();
            all.insert(inst, Claims { numbers, constraints: state.constraints(|_| true) });
        });
    }
    all
}

fn watch<S: Shape>(
    module: &Module,
    subjects: &Subjects<'_>,
    budget: usize,
    runs: &[Run],
) -> Result<(), String> {
    let all: HashMap<_, _> =
        subjects.iter().map(|(&symbol, subject)| (symbol, claims::<S>(subject, budget))).collect();
    let finding = RefCell::new(Ok(()));
    for run in runs {
        let mut interpreter =
            Interpreter::new(module, Default::default()).map_err(|stop| stop.to_string())?;
        interpreter.observe(|moment| {
            let symbol = moment.func.symbol;
            let verdict =
                all[&symbol].get(&moment.inst).map_or(Err("it is unreachable".into()), |claims| {
                    compare(&subjects[&symbol], claims, moment)
                });
            if let (Err(claim), true) = (verdict, finding.borrow().is_ok()) {
                let (domain, name) = (std::any::type_name::<S>(), &module.symbols[symbol].name);
                *finding.borrow_mut() = Err(format!(
                    "on {:?}, before {} in `{name}`, {domain} wrongly claims {claim}",
                    run.args,
                    moment.func.opcode(moment.inst).name()
                ));
            }
        });
        _ = interpreter.call(
            module.find_symbol(ENTRY).expect("the entry is exported"),
            &run.args.map(u128::from),
        );
    }
    finding.into_inner()
}

fn compare(
    subject: &numeric::Subject<'_>,
    claims: &Claims,
    moment: &Moment<'_, '_>,
) -> Result<(), String> {
    // Poison, and bits that were never written, are inside every claim.
    let seen = |value: Value, reading: Reading| {
        let ty = subject.ty(value);
        let scalar =
            if subject.is_cell(value) { moment.load(value, ty) } else { moment.value(value) };
        let bits = scalar.filter(|scalar| !scalar.poison && scalar.arbitrary == 0)?.bits;
        Some(if reading == Reading::Signed { ty.signed(bits) } else { bits as i128 })
    };
    for (&(value, number), reading) in claims
        .numbers
        .iter()
        .flat_map(|claim| [(claim, Reading::Signed), (claim, Reading::Unsigned)])
    {
        let Some(actual) = seen(value, reading) else { continue };
        let (low, high) = number.bounds(reading);
        if !((low..=high).contains(&actual)
            && number.signs(reading).contains(actual)
            && number.congruence(reading, subject.ty(value)).contains(actual))
        {
            return Err(format!("{number:?} of {value}, which is {actual}"));
        }
    }
    for formula in &claims.constraints {
        let terms = formula
            .terms
            .iter()
            .map(|&(value, factor)| Some(factor * seen(value, subject.reading(value))?));
        if terms.sum::<Option<i128>>().is_some_and(|sum| sum + formula.constant < 0) {
            return Err(format!("that {formula:?} is not negative"));
        }
    }
    Ok(())
}
