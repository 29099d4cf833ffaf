//! Faulty inputs, with their diagnostics pinned.

use std::path::Path;

use libtest_mimic::Trial;

use crate::support::{Outcome, Verdict, file_name, files, pinned, sinopia};

pub(crate) fn trials() -> Vec<Trial> {
    let paths = files("tests/errors", &["toy", "sir"]).into_iter();
    paths
        .map(|path| Trial::test(format!("errors::{}", file_name(&path)), move || check(&path)))
        .collect()
}

fn check(path: &Path) -> Verdict {
    let folder = path.parent().expect("a file is in a folder");
    let outcome = Outcome::of(&mut sinopia(folder, &["build", "--emit", "ir", file_name(path)]))?;
    pinned(&path.with_extension("err"), &outcome.with_status(1)?.stderr)
}
