//! Whole programs, each of which must give one output by every route.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::{Failed, Trial};

use crate::support::{
    BACKENDS, Outcome, TARGETS, Target, Verdict, directives, file_name, files, same, sinopia,
    succeed,
};

#[derive(Clone, Copy, Debug)]
enum Route {
    Interpreter,
    Native,
    /// Printed, read back, printed again and interpreted.
    Text,
    /// Through `--emit llvm` and clang.
    Llvm,
    /// For this target, through this back end.
    Through(Target, &'static str),
}

const ROUTES: [Route; 4] = [Route::Interpreter, Route::Native, Route::Text, Route::Llvm];
const LEVELS: [&str; 2] = ["-O0", "-O2"];

pub(crate) fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    let suites: [(_, &[Route]); 3] =
        [("toy", &ROUTES), ("ir", &ROUTES), ("c", &[Route::Native, Route::Llvm])];
    for (suite, routes) in suites {
        for path in files(&format!("tests/{suite}"), &["toy", "sir", "ll"]) {
            // IR is lowered for one target already.
            let targets = &TARGETS[..if suite == "ir" { 1 } else { TARGETS.len() }];
            let pairs = targets
                .iter()
                .flat_map(|&target| BACKENDS.map(|backend| Route::Through(target, backend)));
            // The first pair is `Route::Native`.
            let usual = routes
                .iter()
                .copied()
                .chain(pairs.skip(1))
                .flat_map(|route| LEVELS.map(|level| (route, level)));
            for (route, level) in
                usual.chain(["-O1", "-O3", "-Os"].map(|level| (Route::Native, level)))
            {
                let way = match route {
                    Route::Through(target, backend) => format!("{}-{backend}", target.name),
                    _ => format!("{route:?}"),
                };
                let name = format!("{suite}::{}::{way}{level}", file_name(&path));
                let path = path.clone();
                trials.push(Trial::test(name, move || check(&path, route, level)));
            }
        }
    }
    for path in [
        files("examples", &["toy"]),
        files("benches/programs", &["toy"]),
        files("benches/programs/held_out", &["toy"]),
    ]
    .concat()
    {
        trials.push(Trial::test(format!("samples::{}", file_name(&path)), move || {
            agrees_with_llvm(&path)
        }));
    }
    trials.push(Trial::test("samples::generated", || {
        let folder =
            crate::support::folder_with(&[("generated.toy", &sinopia_benches::generate(7, 2000))])?;
        agrees_with_llvm(&folder.path().join("generated.toy"))
    }));
    trials
}

fn check(path: &Path, route: Route, level: &str) -> Verdict {
    let source = fs::read_to_string(path)?;
    let status = directives(&source, "status").next().map_or(Ok(0), str::parse)?;
    let outcome = run(path, route, level)?.with_status(status)?;
    same("the output", &fs::read_to_string(path.with_extension("out"))?, &outcome.stdout)?;
    let stderr: String = directives(&source, "stderr").flat_map(|line| [line, "\n"]).collect();
    same("standard error", &stderr, &outcome.stderr)
}

fn agrees_with_llvm(path: &Path) -> Verdict {
    let expected = run(path, Route::Llvm, "-O0")?.with_status(0)?;
    same("the output", &expected.stdout, &run(path, Route::Native, "-O2")?.with_status(0)?.stdout)
}

fn run(path: &Path, route: Route, level: &str) -> Result<Outcome, Failed> {
    let scratch = tempfile::tempdir()?;
    let folder = path.parent().expect("a file is in a folder");
    let compiler =
        |args: &[&str]| sinopia(folder, &[args, &["--verify", level, file_name(path)]].concat());
    let emit = |kind: &str, name: &str| -> Result<PathBuf, Failed> {
        let output = scratch.path().join(name);
        succeed(compiler(&["build", "--emit", kind]).arg("-o").arg(&output))?;
        Ok(output)
    };
    // A C file of the same name is the other half of the program.
    let other_half = Some(path.with_extension("c")).filter(|half| half.exists()).map(|half| {
        let object = scratch.path().join("half.o");
        let gcc = if let Route::Through(target, _) = route { target.gcc } else { "gcc" };
        succeed(Command::new(gcc).args(["-O2", "-c", "-o"]).args([&object, &half])).map(|_| object)
    });
    let other_half = other_half.transpose()?;
    match route {
        Route::Interpreter => Outcome::of(&mut compiler(&["run", "--interpret"])),
        Route::Native => Outcome::of(compiler(&["run"]).args(other_half)),
        Route::Through(target, backend) => Outcome::of(
            compiler(&["run", "--target", target.name, "--backend", backend]).args(other_half),
        ),
        Route::Text => {
            let first = fs::read_to_string(emit("ir", "first.sir")?)?;
            let second = succeed(&mut sinopia(
                scratch.path(),
                &["build", "-O0", "--emit", "ir", "first.sir"],
            ))?;
            same("the text read back", &first, &second)?;
            Outcome::of(&mut sinopia(scratch.path(), &["run", "--interpret", "-O0", "first.sir"]))
        }
        Route::Llvm => {
            let program = scratch.path().join("program");
            let mut clang = Command::new("clang-19");
            // LLVM's passes would expose a flag or an attribute that is claimed and untrue.
            clang
                .args(["-O2", "-w", "-fverify-intermediate-code"])
                .arg(emit("llvm", "program.ll")?);
            succeed(clang.args(other_half).args(["-lm", "-o"]).arg(&program))?;
            Outcome::of(&mut Command::new(program))
        }
    }
}
