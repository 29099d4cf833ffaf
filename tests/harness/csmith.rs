//! Csmith's random C programs, at two levels and with a random order of passes, against clang's
//! build. Each program, its IR and its right output are made once, and kept under `target/tmp`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::{Failed, Trial};

use crate::support::{Outcome, TARGETS, Target, Verdict, same, succeed};

/// Names the programs to try, as in `0..3000`.
const SETTING: &str = "SINOPIA_CSMITH";
/// These keep a program to a few hundred lines.
const OPTIONS: &str = "--max-funcs 5 --max-block-depth 4 --max-block-size 3 --max-expr-complexity 6 \
    --max-array-dim 2 --max-array-len-per-dim 5 --max-struct-fields 6 --no-argc --concise";
/// A program that is trivial, or does not end, gives way to the next of its seeds.
const SEEDS_EACH: u64 = 64;
const LEAST_BYTES: usize = 2500;

pub(crate) fn trials() -> Vec<Trial> {
    let range = std::env::var(SETTING).unwrap_or("0..4".into());
    let bounds =
        range.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    let numbers = bounds.unwrap_or_else(|| panic!("{SETTING} is not a range such as 0..3000"));
    let trial = |target: Target, number| {
        Trial::test(format!("csmith::{}::{number}", target.name), move || check(target, number))
    };
    TARGETS
        .into_iter()
        .flat_map(|target| numbers.clone().map(move |number| trial(target, number)))
        .collect()
}

/// `program`, which is stopped after this many seconds of processor time.
fn limited(seconds: u32, program: impl AsRef<Path>) -> Command {
    let mut command = Command::new("prlimit");
    command.arg(format!("--cpu={seconds}")).arg("--core=0").arg(program.as_ref());
    command
}

/// The IR of the program `number`, and what clang's build of it prints.
fn prepare(target: Target, number: u64) -> Result<(PathBuf, String), Failed> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("csmith").join(target.name);
    fs::create_dir_all(&folder)?;
    let [source, ir, program, output] =
        ["c", "ll", "clang", "out"].map(|kind| folder.join(format!("{number}.{kind}")));
    for seed in (number * SEEDS_EACH..).take(SEEDS_EACH as usize).take_while(|_| !output.exists()) {
        let mut csmith = Command::new("csmith");
        csmith.current_dir(&folder).args(OPTIONS.split(' ')).args(["--seed", &seed.to_string()]);
        let text = succeed(&mut csmith)?;
        if text.len() < LEAST_BYTES {
            continue;
        }
        fs::write(&source, text)?;
        let front_end =
            ["-O2", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-I/usr/include/csmith"];
        succeed(target.clang().args(front_end).arg(&source).arg("-o").arg(&ir))?;
        succeed(target.clang().arg(&ir).arg("-o").arg(&program))?;
        let run = target.executable(&program);
        let outcome = Outcome::of(limited(1, run.get_program()).args(run.get_args()))?;
        fs::remove_file(&program)?;
        if outcome.status == Some(0) {
            fs::write(&output, outcome.stdout)?;
        }
    }
    Ok((ir, fs::read_to_string(output)?))
}

fn check(target: Target, number: u64) -> Verdict {
    let (ir, expected) = prepare(target, number)?;
    let mut random = fastrand::Rng::with_seed(number);
    let count = random.usize(1..40);
    let all: Vec<_> = sinopia::PASSES.iter().chain(sinopia::REVERSE_PASSES).collect();
    let passes: Vec<_> = (0..count).map(|_| all[random.usize(..all.len())].name).collect();
    for how in ["-O0", "-O2", &format!("--passes={}", passes.join(","))] {
        let mut command = limited(60, env!("CARGO_BIN_EXE_sinopia-under-test"));
        let found = succeed(command.args(["run", "-j1", "--verify", how]).arg(&ir));
        let verdict = found.and_then(|found| same("the output", &expected, &found));
        verdict.map_err(|why| {
            format!("sinopia run {how} {}: {}", ir.display(), why.message().unwrap_or(""))
        })?;
    }
    Ok(())
}
