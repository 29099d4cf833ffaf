//! Tests of passes. A file names its passes and pins what they leave. It is also executed before
//! and after them, so that a pinned mistake cannot pass.

use std::fs;
use std::path::Path;

use libtest_mimic::{Failed, Trial};
use sinopia::interp::{self, Cause, Interpreter, Scalar};
use sinopia::ir::{Function, Linkage, Module, Symbol, Type};
use sinopia::{Compiler, Options, Source};

use crate::support::{Verdict, directives, file_name, files, pinned};

/// The line between the input and the pinned output.
const DIVIDER: &str = "// result:\n";
const CALLS_PER_FUNCTION: usize = 200;
const STEP_LIMIT: u64 = 100_000;

pub(crate) fn trials() -> Vec<Trial> {
    let paths = files("tests/passes", &["sir"]).into_iter();
    paths
        .map(|path| Trial::test(format!("passes::{}", file_name(&path)), move || check(&path)))
        .collect()
}

fn check(path: &Path) -> Verdict {
    let text = fs::read_to_string(path)?;
    let input = text.split(DIVIDER).next().unwrap_or_default().trim_end();
    let passes = directives(input, "passes").next().ok_or("the file has no `// passes:` line")?;
    let options = Options { passes: Some(passes.parse()?), verify: true, ..Options::default() };
    let mut compiler = Compiler::new(options)?;
    let before = compiler.read(&Source::new(file_name(path), input)?)?;
    let mut after = before.clone();
    compiler.optimize(&mut after)?;
    compare_runs(&before, &after, input)?;
    let printed = after.to_string();
    let without_header = printed.splitn(3, '\n').last().unwrap_or_default().trim_start();
    pinned(path, &format!("{input}\n\n{DIVIDER}{without_header}"))
}

/// Calls each public function that takes only numbers. Each must finish at least once.
fn compare_runs(before: &Module, after: &Module, input: &str) -> Verdict {
    let mut random = fastrand::Rng::with_seed(1);
    let numbers: Vec<i128> = input.split([' ', ',', '(', ')', '\n']).flat_map(str::parse).collect();
    let is_entry = |func: &&Function| {
        before.symbols[func.symbol].linkage == Linkage::External
            && func.params(func.entry()).iter().all(|&param| func.ty(param) != Type::PTR)
    };
    let entries: Vec<_> = before.functions().filter(is_entry).collect();
    for func in &entries {
        let (name, params) = (&before.symbols[func.symbol].name, func.params(func.entry()));
        let mut finished = false;
        for _ in 0..if params.is_empty() { 1 } else { CALLS_PER_FUNCTION } {
            let args: Vec<_> =
                params.iter().map(|&p| argument(&mut random, func.ty(p), &numbers)).collect();
            // A run that is undefined, or does not end, allows anything.
            let Ok(expected) = observe(before, func.symbol, &args, true) else { continue };
            finished = true;
            let found = observe(after, func.symbol, &args, false)
                .map_err(|stop| format!("after the passes, @{name}{args:?} stops: {stop}"))?;
            if found.len() != expected.len()
                || !found.iter().zip(&expected).all(|(a, b)| a.refines(*b))
            {
                return Err(
                    format!("@{name}{args:?} gave {expected:?}, and now gives {found:?}").into()
                );
            }
        }
        if !finished {
            return Err(format!("no call of @{name} finishes, so nothing is tested").into());
        }
    }
    entries
        .first()
        .map(drop)
        .ok_or(Failed::from("no `pub fn` takes only numbers, so nothing is run"))
}

/// A small number, an extreme one, a neighbour of one that the test mentions, or any.
fn argument(random: &mut fastrand::Rng, ty: Type, mentioned: &[i128]) -> u128 {
    if ty.is_float() {
        let floats = [0.0, -0.0, 1.0, -1.5, 3.0, 1e30, f64::INFINITY, f64::NAN];
        return ty.float_bits(floats[random.usize(..floats.len())]);
    }
    let centre = match random.u8(..8) {
        0..4 => random.u128(..8),
        4..6 => random.choice(mentioned).map_or(0, |&number| number as u128),
        6 => ty.sign_bit(),
        _ => random.u128(..),
    };
    centre.wrapping_add_signed(random.i128(-1..=1)) & ty.mask()
}

/// The results of a call or its exit status, then the bytes of the public data.
fn observe(
    module: &Module,
    function: Symbol,
    args: &[u128],
    is_original: bool,
) -> Result<Vec<Scalar>, interp::Stop> {
    let step_limit = if is_original { STEP_LIMIT } else { 10 * STEP_LIMIT };
    let options = interp::Options { step_limit, track_arbitrary_bits: is_original };
    let mut interpreter = Interpreter::new(module, options)?;
    let results =
        &module.signature(module.signature_of(function).expect("it is a function")).results;
    // Neither an address nor the payload of a NaN is the same from run to run.
    let comparable = |(mut scalar, ty): (Scalar, Type)| {
        if ty == Type::PTR {
            scalar.bits = (scalar.bits != 0).into();
        } else if ty.is_float() && ty.float_value(scalar.bits).is_nan() {
            scalar.bits = ty.mask();
        }
        scalar
    };
    let mut seen: Vec<_> = match interpreter.call(function, args) {
        Err(interp::Stop { cause: Cause::Exit(status), .. }) => {
            // One more value than any return has, so that the two cannot be confused.
            vec![Scalar::new(status as u128); results.len() + 1]
        }
        values => values?
            .into_iter()
            .zip(results.iter().map(|result| result.ty))
            .map(comparable)
            .collect(),
    };
    for (symbol, _) in module.live_symbols().filter(|(_, data)| data.linkage == Linkage::External) {
        seen.extend(interpreter.contents(symbol).unwrap_or_default());
    }
    Ok(seen)
}
