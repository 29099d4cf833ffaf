//! The commands that the README shows.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use libtest_mimic::Trial;

use crate::support::{Verdict, sinopia, succeed};

/// `tests/install` runs the first, which takes minutes. The second is what runs this test.
const RUN_ELSEWHERE: [&str; 2] = ["cargo install --locked --path crates/cli", "tests/run"];

pub(crate) fn trials() -> Vec<Trial> {
    vec![Trial::test("readme::every_command_runs", every_command_runs)]
}

fn every_command_runs() -> Verdict {
    let (repository, folder) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), tempfile::tempdir()?);
    succeed(Command::new("cp").arg("-r").arg(repository.join("examples")).arg(folder.path()))?;
    std::os::unix::fs::symlink(
        sinopia(folder.path(), &[]).get_program(),
        folder.path().join("sinopia"),
    )?;
    let path = format!("{}:{}", folder.path().display(), env::var("PATH")?);

    let readme = fs::read_to_string(repository.join("README.md"))?;
    let blocks = readme.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let commands =
        blocks.flat_map(str::lines).filter_map(|line| Some(line.split(" #").next()?.trim()));
    for command in commands.filter(|command| !RUN_ELSEWHERE.contains(command)) {
        let mut shell = Command::new("sh");
        let outcome = succeed(shell.args(["-ec", command]).current_dir(&folder).env("PATH", &path));
        outcome.map_err(|error| format!("{command}: {}", error.message().unwrap_or_default()))?;
    }
    assert_eq!(succeed(&mut Command::new(folder.path().join("examples/c/main")))?, "21\n");
    Ok(())
}
