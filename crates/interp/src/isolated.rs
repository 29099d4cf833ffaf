//! Checks one version of a function against another, in invented worlds.
//!
//! Both must make the same calls with effects, give the same results and leave the same memory.

use std::cell::RefCell;

use sinopia_ir::{Attrs, Call, Function, Module, Passing, Type};

use crate::execute::Scalars;
use crate::world::World;
use crate::{Cause, Interpreter, Options, Scalar};

/// How many worlds are tried at most, and in how many the original should finish.
const WORLDS: u64 = 96;
const ENOUGH: usize = 24;
/// The steps that the original may take. The other may take several times that.
const STEP_LIMIT: u64 = 3000;
/// If it finishes in none, it gets this many worlds with this many steps.
const LONG_RUNS: (u64, u64) = (2, 400_000);
/// How much of a stack slot is compared when a callee gets its address.
const SHOWN_BYTES: u64 = 64;

/// A world in which the two versions differ.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("on the arguments {args:?} {difference}")]
pub struct Mismatch {
    /// The bits of each argument.
    pub args: Vec<u128>,
    /// What the transformed function does otherwise.
    pub difference: String,
}

/// Runs two bodies for one function of `module` on generated arguments, memory and results of
/// calls. Gives the number of runs in which `original` had a meaning, and `transformed` refined it.
pub fn cross_check(
    module: &Module,
    original: &Function,
    transformed: &Function,
) -> Result<usize, Mismatch> {
    let mut mentioned = Vec::new();
    for inst in original.all_insts() {
        original.for_each_use(inst, |used| mentioned.extend(original.as_constant(used)));
    }
    let compare = |seed, step_limit: u64| {
        let world = World::new(module, seed, &mentioned);
        let params = original.params(original.entry()).iter().enumerate();
        let args: Vec<_> = params.map(|(n, &param)| world.value(n, original.ty(param))).collect();
        let options = Options { step_limit, track_arbitrary_bits: true };
        let expected = Run::new(module, original, &args, world, options).ok()?;
        let options = Options { step_limit: 20 * step_limit, track_arbitrary_bits: false };
        let difference = match Run::new(module, transformed, &args, expected.world.again(), options)
        {
            Ok(found) => found.difference(&expected).map(String::from),
            Err(cause) => Some(format!("it stops: {cause}")),
        };
        Some(difference.map_or(Ok(1), |difference| Err(Mismatch { args, difference })))
    };
    match (0..WORLDS).filter_map(|seed| compare(seed, STEP_LIMIT)).take(ENOUGH).sum() {
        Ok(0) => (0..LONG_RUNS.0).filter_map(|seed| compare(seed, LONG_RUNS.1)).sum(),
        verdict => verdict,
    }
}

struct Run<'m> {
    /// None if it ended in a trap, or in a call that does not return.
    results: Option<Vec<Scalar>>,
    world: World<'m>,
}

impl<'m> Run<'m> {
    fn new(
        module: &'m Module,
        func: &'m Function,
        args: &[u128],
        world: World<'m>,
        options: Options,
    ) -> Result<Self, Cause> {
        let mut interpreter = Interpreter::without_data(module, options);
        interpreter.memory.world = Some(RefCell::new(world));
        let args: Vec<_> = args.iter().copied().map(Scalar::new).collect();
        let types = module.signature(func.signature).results.iter().map(|result| result.ty);
        let results = match interpreter.run(func, &args) {
            Ok(results) => Some(results.into_iter().zip(types).map(comparable).collect()),
            Err(Cause::Abort) => None,
            Err(cause) => return Err(cause),
        };
        interpreter.unwind();
        let world = interpreter.memory.world.take().expect("it was put there").into_inner();
        Ok(Self { results, world })
    }

    fn difference(&self, expected: &Self) -> Option<&'static str> {
        let refine = |found: &[Scalar], expected: &[Scalar]| {
            found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| a.refines(*b))
        };
        let (ours, theirs) = (&self.world, &expected.world);
        let written = ours.written.keys().chain(theirs.written.keys());
        let mut words = written.filter(|&&at| !World::is_on_stack(at.into())).map(|at| at & !7);
        if ours.calls.len() != theirs.calls.len()
            || !ours.calls.iter().zip(&theirs.calls).all(|(a, b)| refine(a, b))
        {
            Some("it makes other calls")
        } else if self.results.is_some() != expected.results.is_some()
            || !self.results.iter().zip(&expected.results).all(|(a, b)| refine(a, b))
        {
            Some("it gives another result")
        } else if !words.all(|at| word(ours, at).refines(word(theirs, at))) {
            Some("it leaves other bytes in memory")
        } else {
            None
        }
    }
}

fn word(world: &World<'_>, address: u64) -> Scalar {
    let bytes = (address..address + 8).map(|at| world.byte(at));
    let whole = bytes.rfold(Scalar::default(), |high, (bits, arbitrary)| Scalar {
        arbitrary: high.arbitrary << 8 | u128::from(arbitrary),
        ..Scalar::new(high.bits << 8 | u128::from(bits))
    });
    comparable((whole, Type::PTR))
}

/// `scalar` without what may rightly differ: its place on the stack, or its payload as a NaN.
fn comparable((scalar, ty): (Scalar, Type)) -> Scalar {
    let is_nan = ty.is_float() && ty.float_value(scalar.bits).is_nan();
    Scalar {
        bits: if is_nan || World::is_on_stack(scalar.bits) { ty.mask() } else { scalar.bits },
        ..scalar
    }
}

impl Interpreter<'_> {
    /// Stands in for any callee: notes the call if it has effects, and makes up its results.
    pub(crate) fn pretend_call(
        &mut self,
        func: &Function,
        call: Call<'_>,
        callee: Scalar,
        args: &[Scalar],
    ) -> Result<Scalars, Cause> {
        let declared = func.as_symbol(call.callee).map(|symbol| self.module.attrs_of(symbol));
        let (attrs, signature) =
            (call.attrs | declared.unwrap_or_default(), self.module.signature(call.signature));
        let mut seen = vec![Scalar::new(callee.certain("a callee")?)];
        for (&arg, param) in args.iter().zip(&signature.params) {
            let shown = match param.passing {
                Passing::ByValue { size, .. } => u64::from(size).min(SHOWN_BYTES),
                _ => {
                    seen.push(comparable((arg, param.ty)));
                    let is_read = World::is_on_stack(arg.bits) && !attrs.contains(Attrs::NOREAD);
                    if is_read { SHOWN_BYTES } else { 0 }
                }
            };
            // The slot ends where a load fails.
            let load = |offset| {
                let mut sizes = [Type::I64, Type::I32, Type::I8].into_iter();
                sizes.find_map(|ty| Some((self.memory.load(arg.offset(offset), ty).ok()?, ty)))
            };
            seen.extend((0..shown).step_by(8).map_while(load).map(comparable));
            self.memory.expose(arg);
        }
        let has_effects = !attrs.contains(Attrs::NOWRITE | Attrs::WILLRETURN);
        if has_effects {
            self.memory.trust_exposed();
        }
        let world = self.memory.world.as_mut().expect("calls are pretended only there").get_mut();
        // A call without effects may be moved or merged, so its results depend on its arguments.
        let given = args.iter().zip(&signature.params).filter(|_| !has_effects);
        let given: Vec<_> = given.map(|(&arg, param)| comparable((arg, param.ty)).bits).collect();
        let key = (callee.bits, given, has_effects.then_some(world.calls.len()));
        let results = signature.results.iter().enumerate();
        let results =
            results.map(|(n, each)| Scalar::new(world.value((&key, n), each.ty))).collect();
        world.calls.extend(has_effects.then_some(seen));
        if attrs.contains(Attrs::NORETURN) { Err(Cause::Abort) } else { Ok(results) }
    }
}
