//! A generated program under test.

use std::panic::{AssertUnwindSafe, catch_unwind};

use sinopia_ir::{Flags, Module, verify_module};
use sinopia_opt::{Options, Pipeline};
use sinopia_reduce::{Case, reduce};

use crate::{Checked, Choices, Features, Run, random_module};

/// A generated program, with calls of it that have a meaning.
#[derive(Clone, Debug)]
pub struct Subject {
    /// The program.
    pub module: Module,
    /// At least one run.
    pub runs: Vec<Run>,
}

impl Subject {
    /// `module` on some arguments, if any give it a meaning.
    pub(crate) fn of(module: Module, inputs: &[[u64; 3]]) -> Option<Self> {
        let runs: Vec<_> = inputs.iter().filter_map(|&args| Run::new(&module, args)).collect();
        (!runs.is_empty()).then_some(Self { module, runs })
    }

    /// Generates one. Flags are set at random, so they are thinned out until the program runs.
    pub fn new(choices: &mut Choices<'_>, features: Features) -> Option<Self> {
        let inputs = choices.inputs();
        let mut module = random_module(choices, features);
        verify_module(&module).expect("the generator makes valid IR");
        for kept_one_in in [2, 3, usize::MAX, usize::MAX] {
            if let Some(subject) = Self::of(module.clone(), &inputs) {
                return Some(subject);
            }
            for func in module.bodies.values_mut().flatten() {
                let flagged: Vec<_> = func
                    .all_insts()
                    .filter(|&inst| func.opcode(inst).is_pure() && !func.flags(inst).is_empty())
                    .collect();
                for (_, inst) in flagged
                    .into_iter()
                    .enumerate()
                    .filter(|(index, _)| (index + 1) % kept_one_in != 0)
                {
                    func.set_flags(inst, Flags::empty());
                }
            }
        }
        None
    }

    /// Applies `test` to the program and its runs. If that fails or panics, the finding is the text
    /// of a reduced program on which it still does.
    pub fn check(
        self,
        pipeline: Pipeline,
        options: &Options,
        test: impl Fn(&Case, &[Run]) -> Result<(), String>,
    ) -> Result<Checked, String> {
        let failure = |case: &Case, runs: &[Run]| {
            catch_unwind(AssertUnwindSafe(|| test(case, runs).err()))
                .unwrap_or(Some("a panic".into()))
        };
        let case = Case { module: self.module, pipeline };
        if failure(&case, &self.runs).is_none() {
            return Ok(Checked::Agreed);
        }
        let failure = |case: &Case| {
            failure(
                case,
                &Vec::from_iter(
                    self.runs.iter().filter_map(|run| Run::new(&case.module, run.args)),
                ),
            )
        };
        let reduced = reduce(case, options, |case| failure(case).is_some());
        Err(format!(
            "// {}\n// passes: {}\n{}",
            failure(&reduced).unwrap_or_default(),
            reduced.pipeline,
            reduced.module
        ))
    }
}
