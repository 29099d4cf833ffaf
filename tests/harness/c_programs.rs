//! C programs, each of which must print what clang's build of it prints.

use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::Trial;
use sinopia_benches::real;

use crate::support::{
    TARGETS, Target, Verdict, directives, file_name, files, same, sinopia, succeed,
};

/// When this is set, the two larger real programs are tested too.
const ALL_REAL: &str = "SINOPIA_ALL_REAL";
/// The size of a real program's work, in hundredths of the benchmark's.
const SCALE: &str = "5";

#[derive(Clone, Copy, Debug)]
enum Route {
    /// `sinopia build`, which sees the whole program.
    Whole,
    /// `sinopia cc`, which does not.
    Cc,
    Cranelift,
    /// Through `--emit asm` and the assembler.
    Assembly,
    /// Through `--emit llvm` and clang.
    Llvm,
    /// From the IR that LLVM's passes leave.
    Optimised,
}

pub(crate) fn trials() -> Vec<Trial> {
    use Route::*;
    let builds = || [(Whole, "-O0"), (Whole, "-O2"), (Cranelift, "-O2")].into_iter();
    let mut trials = Vec::new();
    for target in TARGETS {
        for path in files("tests/c_programs", &["c"]) {
            let text = std::fs::read_to_string(&path).unwrap_or_default();
            if directives(&text, "only").any(|name| name != target.name) {
                continue;
            }
            let others = directives(&text, "with").map(|name| path.with_file_name(name));
            let units: Vec<_> = [path.clone()].into_iter().chain(others).collect();
            let name = format!("c_programs::{}::{}", file_name(&path), target.name);
            let routes: Vec<_> = builds()
                .chain([Cc, Assembly, Llvm, Optimised].map(|route| (route, "-O2")))
                .collect();
            trials.push(Trial::test(name, move || check(&units, target, &routes)));
        }
        let is_wanted =
            |name| ["lua", "zlib"].contains(&name) || std::env::var_os(ALL_REAL).is_some();
        for program in real::PROGRAMS.iter().filter(|program| is_wanted(program.name)) {
            let (name, routes) =
                (format!("real::{}::{}", program.name, target.name), Vec::from_iter(builds()));
            trials
                .push(Trial::test(name, move || check(&program.ir(target.name)?, target, &routes)));
        }
    }
    trials
}

fn check(units: &[PathBuf], target: Target, routes: &[(Route, &str)]) -> Verdict {
    let scratch = tempfile::tempdir()?;
    let program = scratch.path().join("program");
    let output_of = |build: &mut Command| {
        succeed(build.args(["-lm", "-o"]).arg(&program))?;
        succeed(target.executable(&program).arg(SCALE).current_dir(real::workloads()))
    };
    let expected = output_of(target.clang().args(units))?;
    assert!(!expected.is_empty(), "the program prints nothing");
    for &(route, level) in routes {
        let found = command(route, level, units, target, scratch.path())
            .and_then(|mut build| output_of(&mut build));
        let verdict = found.and_then(|found| same("the output", &expected, &found));
        verdict.map_err(|why| format!("{route:?} {level}: {}", why.message().unwrap_or("")))?;
    }
    Ok(())
}

/// The last command that builds `units` by `route`, after those before it have run.
fn command(
    route: Route,
    level: &str,
    units: &[PathBuf],
    target: Target,
    scratch: &Path,
) -> Result<Command, libtest_mimic::Failed> {
    let ours = |args: &[&str], inputs: &[PathBuf]| {
        let mut command = sinopia(scratch, &[args, &["--verify", level, &target.flag()]].concat());
        command.args(inputs);
        command
    };
    let through = |kind, name| {
        succeed(&mut ours(&["build", "--emit", kind, "-o", name], units))?;
        let mut clang = target.clang();
        clang
            .args(["-O2", "-fno-integrated-as", "-fverify-intermediate-code"])
            .arg(scratch.join(name));
        Ok(clang)
    };
    match route {
        Route::Whole => Ok(ours(&["build"], units)),
        Route::Cc => Ok(ours(&["cc"], units)),
        Route::Cranelift => Ok(ours(&["build", "--backend", "cranelift"], units)),
        Route::Assembly => through("asm", "text.s"),
        Route::Llvm => through("llvm", "text.ll"),
        Route::Optimised => {
            succeed(
                target
                    .clang()
                    .current_dir(scratch)
                    .args(["-O2", "-g", "-S", "-emit-llvm"])
                    .args(units),
            )?;
            let ir: Vec<_> =
                units.iter().map(|unit| Path::new(file_name(unit)).with_extension("ll")).collect();
            Ok(ours(&["build"], &ir))
        }
    }
}
