//! `--profile-generate` and `--profile-use`.

use std::fs;
use std::path::Path;

use libtest_mimic::{Failed, Trial};

use crate::support::{Outcome, TARGETS, Target, Verdict, folder_with, same, sinopia, succeed};

const PROGRAM: &str = include_str!("../profiles/counted.sir");
/// One run of that program, as the first release counted it. It must always open.
const FIRST_PROFILE: &[u8] = include_bytes!("../profiles/counted-1.profile");
/// One trip in ten takes the rare way.
const WEIGHTS: &str = "weight 116509, b3 weight 1048577";

pub(crate) fn trials() -> Vec<Trial> {
    let counts = |target: Target| {
        Trial::test(format!("profiles::runs_add_up::{}", target.name), move || runs_add_up(target))
    };
    let others = [
        Trial::test("profiles::the_first_format_opens", the_first_format_opens),
        Trial::test("profiles::faults_are_named", faults_are_named),
    ];
    TARGETS.into_iter().map(counts).chain(others).collect()
}

/// The unoptimised IR of `input`, with what the profile `counts` says of it.
fn marked(folder: &Path, input: &str) -> Result<Outcome, Failed> {
    Outcome::of(&mut sinopia(folder, &["build", "-O0", "--emit=ir", "--profile-use=counts", input]))
}

fn runs_add_up(target: Target) -> Verdict {
    let source = "void unused(void) {} int main(int n, char **v) { int s = 0; for (int i = 0; i < 10 * n; i++) s += i; return !s; }";
    let folder = folder_with(&[("a.c", source)])?;
    let common = [&*target.flag(), "a.c"];
    succeed(sinopia(folder.path(), &["run", "--profile-generate=counts"]).args(common))?;
    succeed(sinopia(folder.path(), &["cc", "-O1", "--profile-generate=counts"]).args(common))?;
    succeed(target.executable(&folder.path().join("a.out")).args(["two", "more"]))?;
    let mut build =
        sinopia(folder.path(), &["build", "--passes=", "--emit=ir", "--profile-use=counts"]);
    let text = succeed(build.args(common))?;
    // The loop's test passed 40 times, and failed twice.
    assert!(text.contains("weight 1048577") && text.contains("weight 52429"), "{text}");
    assert!(text.lines().any(|line| line.contains("@unused") && line.contains("cold")), "{text}");
    Ok(())
}

fn the_first_format_opens() -> Verdict {
    let folder = folder_with(&[("a.sir", PROGRAM)])?;
    fs::write(folder.path().join("counts"), FIRST_PROFILE)?;
    let Outcome { stdout, stderr, .. } = marked(folder.path(), "a.sir")?.with_status(0)?;
    assert!(stdout.contains(WEIGHTS), "{stdout}");
    same("the warnings", "", &stderr)
}

fn faults_are_named() -> Verdict {
    let changed = "sinopia 1 pub fn @main() -> i32 { return 0 }";
    let folder = folder_with(&[("a.sir", PROGRAM), ("changed.sir", changed)])?;
    let cases = [
        (FIRST_PROFILE, "changed.sir", 0, "`main` has changed"),
        (&FIRST_PROFILE[..FIRST_PROFILE.len() - 8], "a.sir", 1, "cut short"),
        (b"sinprof2 is later", "a.sir", 1, "later version"),
    ];
    for (profile, input, status, complaint) in cases {
        fs::write(folder.path().join("counts"), profile)?;
        let stderr = marked(folder.path(), input)?.with_status(status)?.stderr;
        assert!(stderr.contains(complaint), "{stderr}");
    }
    let mut nowhere = sinopia(folder.path(), &["run", "--profile-generate=absent/counts", "a.sir"]);
    let stderr = Outcome::of(&mut nowhere)?.stderr;
    assert!(stderr.contains("absent/counts: No such file"), "{stderr}");
    Ok(())
}
