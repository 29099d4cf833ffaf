//! Takes the figures for one program. The compilers take turns, so that drift hits them alike.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use object::{Object, ObjectSection, SectionKind};
use sinopia_benches::real;
use tempfile::TempDir;
use wait4::Wait4;

use crate::Result;
use crate::contenders::{Contender, Unit};

/// Any argument gives a small program other data. This one gives a real program a corpus of another size.
const TRAINING_ARGUMENT: &str = "37";

pub(crate) struct Bench {
    pub(crate) sinopia: PathBuf,
    /// The first is the baseline.
    pub(crate) contenders: Vec<Contender>,
    pub(crate) rounds: u32,
    /// Whether to compile the real programs with the peers even if an earlier run has.
    pub(crate) fresh: bool,
    pub(crate) scratch: TempDir,
}

#[derive(Clone, Copy)]
pub(crate) struct Figures {
    pub(crate) compile_seconds: f64,
    pub(crate) peak_bytes: u64,
    pub(crate) run_seconds: f64,
    pub(crate) code_bytes: u64,
}

/// What a process took.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    pub(crate) seconds: f64,
    pub(crate) peak_bytes: u64,
}

/// Runs `command`, which must succeed, and gives its cost and its output.
pub(crate) fn run(command: &mut Command) -> Result<(Cost, Vec<u8>)> {
    // A child starts with the peak memory of its parent, unless that is forgotten.
    fs::write("/proc/self/clear_refs", "5")?;
    let (start, mut output) = (Instant::now(), Vec::new());
    let child = command.stdout(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| format!("cannot run {command:?}: {error}"))?;
    child.stdout.take().expect("it is piped").read_to_end(&mut output)?;
    let ended = child.wait4()?;
    let cost = Cost { seconds: start.elapsed().as_secs_f64(), peak_bytes: ended.rusage.maxrss };
    if !ended.status.success() {
        return Err(format!("{command:?} ended with {}", ended.status).into());
    }
    Ok((cost, output))
}

/// The cost of making `object` from `unit` by `compile`, which runs only if no run has noted that.
fn remembered(compile: &mut Command, unit: &Path, object: &Path, fresh: bool) -> Result<Cost> {
    let note = object.with_extension("cost");
    if fresh || !object.exists() || !real::is_current(&note, &[unit.into()]) {
        let Cost { seconds, peak_bytes } = run(compile)?.0;
        fs::write(&note, format!("{seconds} {peak_bytes}"))?;
    }
    let text = fs::read_to_string(&note)?;
    let (seconds, peak_bytes) = text.split_once(' ').ok_or("a note of a cost is damaged")?;
    Ok(Cost { seconds: seconds.parse()?, peak_bytes: peak_bytes.parse()? })
}

pub(crate) fn code_size(object: &Path) -> Result<u64> {
    let bytes = fs::read(object)?;
    let file = object::File::parse(&*bytes)?;
    Ok(file
        .sections()
        .filter(|section| section.kind() == SectionKind::Text)
        .map(|s| s.size())
        .sum())
}

/// Links `objects` to `executable`.
pub(crate) fn link(objects: &[PathBuf], executable: &Path) -> Result<()> {
    run(Command::new("cc").args(objects).args(["-lm", "-o"]).arg(executable)).map(drop)
}

/// Runs a program where its workload is.
pub(crate) fn run_program(command: &mut Command) -> Result<(Cost, Vec<u8>)> {
    run(command.current_dir(real::workloads()))
}

impl Bench {
    pub(crate) fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// The figures of each contender, for the program that is made of `units`.
    pub(crate) fn measure(&self, units: &[Unit], is_real: bool) -> Result<Vec<Figures>> {
        if self.contenders.contains(&Contender::Profiled) {
            self.train(units)?;
        }
        let blank = Figures {
            compile_seconds: f64::INFINITY,
            peak_bytes: 0,
            run_seconds: f64::INFINITY,
            code_bytes: 0,
        };
        let mut figures = vec![blank; self.contenders.len()];
        let executable = |contender: Contender| self.file(contender.name());
        for round in 0..self.rounds {
            for (&contender, figures) in self.contenders.iter().zip(&mut figures) {
                let (cost, objects) = self.compile(contender, units, is_real, round == 0)?;
                figures.compile_seconds = figures.compile_seconds.min(cost.seconds);
                figures.peak_bytes = figures.peak_bytes.max(cost.peak_bytes);
                if round == 0 {
                    figures.code_bytes =
                        objects.iter().map(|object| code_size(object)).sum::<Result<_>>()?;
                    link(&objects, &executable(contender))?;
                }
            }
        }
        let mut expected = None;
        for _ in 0..self.rounds {
            for (&contender, figures) in self.contenders.iter().zip(&mut figures) {
                let (cost, output) = run_program(&mut Command::new(executable(contender)))?;
                figures.run_seconds = figures.run_seconds.min(cost.seconds);
                if *expected.get_or_insert_with(|| output.clone()) != output {
                    let (program, name) = (units[0].input.display(), contender.name());
                    return Err(format!("{program} gives another output with {name}").into());
                }
            }
        }
        Ok(figures)
    }

    /// The objects of `units`, and their cost. A peer takes so long over a real program that it
    /// compiles once, unless `fresh` is set, and its objects and their costs are kept beside the units.
    fn compile(
        &self,
        contender: Contender,
        units: &[Unit],
        is_real: bool,
        is_first: bool,
    ) -> Result<(Cost, Vec<PathBuf>)> {
        let (mut total, mut objects) = (Cost { seconds: 0.0, peak_bytes: 0 }, Vec::new());
        let (is_kept, name) = (is_real && contender.is_peer(), contender.name().replace(' ', ""));
        for (number, unit) in units.iter().enumerate() {
            let object = match is_kept {
                true => unit.input.with_extension(format!("{name}.o")),
                false => self.file(format!("unit{number}{name}.o")),
            };
            let mut recipe = contender.recipe(&self.sinopia, unit, &object, &self.file("profile"));
            recipe.prepare.as_mut().filter(|_| is_first).map(run).transpose()?;
            let cost = match is_kept {
                true => remembered(&mut recipe.compile, &unit.input, &object, self.fresh)?,
                false => run(&mut recipe.compile)?.0,
            };
            total.seconds += cost.seconds;
            total.peak_bytes = total.peak_bytes.max(cost.peak_bytes);
            objects.push(object);
        }
        Ok((total, objects))
    }

    /// Makes the profile of `units`.
    fn train(&self, units: &[Unit]) -> Result<()> {
        let (profile, executable) = (self.file("profile"), self.file("training"));
        fs::write(&profile, "")?;
        let instrument = |(number, unit): (usize, &Unit)| {
            let (mut command, object) =
                (Command::new(&self.sinopia), self.file(format!("{number}.o")));
            command.args([
                "build",
                "-c",
                "-O1",
                &format!("--profile-generate={}", profile.display()),
            ]);
            run(command.arg(&unit.input).arg("-o").arg(&object)).map(|_| object)
        };
        link(&units.iter().enumerate().map(instrument).collect::<Result<Vec<_>>>()?, &executable)?;
        run_program(Command::new(executable).arg(TRAINING_ARGUMENT)).map(drop)
    }
}
