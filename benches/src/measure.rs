//! Takes the figures for one program. The compilers take turns, so that drift hits them alike.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use object::{Object, ObjectSection, SectionKind};
use tempfile::TempDir;

use crate::Result;
use crate::contenders::Contender;

pub(crate) struct Bench {
    pub(crate) sinopia: PathBuf,
    /// The first is the baseline.
    pub(crate) contenders: Vec<Contender>,
    pub(crate) rounds: u32,
    pub(crate) scratch: TempDir,
}

#[derive(Clone, Copy)]
pub(crate) struct Figures {
    pub(crate) compile_seconds: f64,
    pub(crate) run_seconds: f64,
    pub(crate) code_bytes: u64,
}

/// Runs `command`, which must succeed, and gives its time and its output.
pub(crate) fn run(command: &mut Command) -> Result<(f64, Vec<u8>)> {
    let start = Instant::now();
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let seconds = start.elapsed().as_secs_f64();
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{command:?} ended with {}\n{stderr}", output.status).into());
    }
    Ok((seconds, output.stdout))
}

fn code_size(object: &Path) -> Result<u64> {
    let bytes = fs::read(object)?;
    let file = object::File::parse(&*bytes)?;
    Ok(file
        .sections()
        .filter(|section| section.kind() == SectionKind::Text)
        .map(|s| s.size())
        .sum())
}

impl Bench {
    /// The figures of each contender.
    pub(crate) fn measure(&self, program: &Path) -> Result<Vec<Figures>> {
        let mut entries = Vec::new();
        for (index, contender) in self.contenders.iter().enumerate() {
            let executable = self.scratch.path().join(format!("program{index}"));
            let object = executable.with_extension("o");
            let mut recipe = contender.recipe(&self.sinopia, program, &object);
            recipe.prepare.as_mut().map(run).transpose()?;
            let (compile_seconds, _) = run(&mut recipe.compile)?;
            run(Command::new("cc").arg(&object).args(["-lm", "-o"]).arg(&executable))?;
            let figures = Figures {
                compile_seconds,
                run_seconds: f64::INFINITY,
                code_bytes: code_size(&object)?,
            };
            entries.push((recipe.compile, Command::new(executable), figures));
        }
        for _ in 1..self.rounds {
            for (compile, _, figures) in &mut entries {
                figures.compile_seconds = figures.compile_seconds.min(run(compile)?.0);
            }
        }
        let mut expected = None;
        for _ in 0..self.rounds {
            for ((_, execute, figures), contender) in entries.iter_mut().zip(&self.contenders) {
                let (seconds, output) = run(execute)?;
                figures.run_seconds = figures.run_seconds.min(seconds);
                if *expected.get_or_insert_with(|| output.clone()) != output {
                    let (program, name) = (program.display(), contender.name());
                    return Err(format!("{program} gives another output with {name}").into());
                }
            }
        }
        Ok(entries.into_iter().map(|entry| entry.2).collect())
    }
}
