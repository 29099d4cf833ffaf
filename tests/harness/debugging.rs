//! `reduce` and `bisect`. The compiler has no known fault to find, so scripts play that part.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use libtest_mimic::{Failed, Trial};
use tempfile::TempDir;

use crate::support::{Outcome, Verdict, folder_with, same, sinopia, succeed};

const PROGRAM: &str = "
fn mix(x: u64) -> u64 { return x * 31 + x / 7; }
fn spin(x: u32) -> u32 { var y = x; return y << 5 | y >> 27; }
fn main(argc: i32, argv: **u8) -> i32 {
    for i in 0..argc { print(mix(i as u64), spin(i as u32)); }
    return 0;
}";

pub(crate) fn trials() -> Vec<Trial> {
    vec![
        Trial::test("debugging::reduce_keeps_what_fails", reduce_keeps_what_fails),
        Trial::test(
            "debugging::bisect_names_the_pass_and_the_function",
            bisect_names_the_pass_and_the_function,
        ),
        Trial::test("debugging::a_sound_program_is_refused", a_sound_program_is_refused),
    ]
}

/// The program, and a script that takes any rotation after the passes for a fault.
fn folder() -> Result<TempDir, Failed> {
    let script =
        "#!/bin/sh\n! \"$SINOPIA\" build --emit ir --passes \"$2\" \"$1\" | grep -q rotl\n";
    let folder = folder_with(&[("a.toy", PROGRAM), ("check", script)])?;
    fs::set_permissions(folder.path().join("check"), fs::Permissions::from_mode(0o755))?;
    Ok(folder)
}

fn with_script(folder: &TempDir, args: &[&str]) -> Result<String, Failed> {
    let mut command = sinopia(folder.path(), args);
    let program = command.get_program().to_owned();
    succeed(command.args(["a.toy", "--test", "./check", "--timeout", "60"]).env("SINOPIA", program))
}

fn reduce_keeps_what_fails() -> Verdict {
    let reduced = with_script(&folder()?, &["reduce"])?;
    let insts =
        reduced.lines().filter(|line| line.starts_with("    ") && !line.contains("frame")).count();
    assert!(reduced.contains("rotl") && insts <= 4, "{reduced}");
    Ok(())
}

fn bisect_names_the_pass_and_the_function() -> Verdict {
    let verdict = with_script(&folder()?, &["bisect", "--passes", "dce,sroa,combine,gvn,combine"])?;
    same(
        "the verdict",
        "it first fails after `combine`, pass 3 of the pipeline, on the function `spin`\n",
        &verdict,
    )
}

fn a_sound_program_is_refused() -> Verdict {
    let folder = folder()?;
    let outcome =
        Outcome::of(&mut sinopia(folder.path(), &["reduce", "a.toy", "--timeout", "60"]))?;
    assert!(outcome.with_status(1)?.stderr.contains("does not fail"));
    Ok(())
}
