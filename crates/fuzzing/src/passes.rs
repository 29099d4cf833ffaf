//! Any order of passes gives valid IR that refines its input.

use sinopia_ir::text;
use sinopia_opt::{Goal, Level, Options, PASSES, Pipeline, REVERSE_PASSES, Step, optimize};
use target_lexicon::HOST;

use crate::emulated::riscv;
use crate::{Behaviour, Checked, Choices, Features, Subject};

/// A level, a part of one, or passes in any order; and up to two reverse passes among them.
pub fn random_pipeline(choices: &mut Choices<'_>) -> Pipeline {
    let mut steps = Vec::new();
    if choices.one_in(3) {
        steps = choices.pick(&Level::ALL[1..]).pipeline().steps;
        if choices.one_in(2) {
            steps.truncate(choices.below(steps.len()));
        }
    }
    for _ in 0..=choices.below(12) {
        let repeats = choices.one_in(16);
        let mut pass = || Step::Pass(&PASSES[choices.below(PASSES.len())]);
        steps.push(if repeats {
            Step::Repeat(Pipeline { steps: vec![pass(), pass(), pass()] })
        } else {
            pass()
        });
    }
    // More would make the programs too large and slow.
    for _ in 0..choices.below(6).saturating_sub(3) {
        let pass = &REVERSE_PASSES[choices.below(REVERSE_PASSES.len())];
        let site = choices.below(16);
        let step = if choices.one_in(4) { Step::Site(pass, site) } else { Step::Pass(pass) };
        steps.insert(choices.below(steps.len() + 1), step);
    }
    Pipeline { steps }
}

/// Optimises a generated program under the verifier, and compares the two in the interpreter.
/// A finding comes with the reduced program.
pub fn check_passes(bytes: &[u8]) -> Result<Checked, String> {
    let choices = &mut Choices::new(bytes);
    let (pipeline, goal) =
        (random_pipeline(choices), if choices.one_in(8) { Goal::Size } else { Goal::Speed });
    let options =
        Options { goal, wide_vectors: choices.one_in(4), verify: true, ..Options::default() };
    let through_text = choices.one_in(8);
    // The passes make other choices for RISC-V.
    let triple = if choices.one_in(4) { riscv() } else { HOST };
    let Some(subject) = Subject::new(choices, Features::ALL) else { return Ok(Checked::Discarded) };
    subject.check(pipeline, &options, |case, runs| {
        let mut optimized = case.module.clone();
        optimized.triple = triple.clone();
        optimize(&mut optimized, &case.pipeline, &options).map_err(|fault| fault.to_string())?;
        optimized.triple = HOST;
        if through_text {
            optimized = text::parse(&optimized.to_string())
                .map_err(|error| format!("its text does not parse: {error:?}"))?;
        }
        runs.iter().try_for_each(|run| {
            run.admits(
                &Behaviour::of_transformed(&optimized, &run.args)
                    .map_err(|stop| stop.to_string())?,
            )
        })
    })
}
