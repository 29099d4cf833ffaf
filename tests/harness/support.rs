//! What the kinds of test share.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::Failed;

pub(crate) type Verdict = Result<(), Failed>;

/// When this is set, pinned output is rewritten instead of compared.
const BLESS: &str = "SINOPIA_BLESS";

pub(crate) const BACKENDS: [&str; 2] = ["native", "cranelift"];

/// The files in `folder`, which is relative to the repository, with one of these extensions.
pub(crate) fn files(folder: &str, extensions: &[&str]) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder);
    let mut paths: Vec<_> = fs::read_dir(&folder)
        .unwrap_or_else(|error| panic!("cannot list {}: {error}", folder.display()))
        .map(|entry| entry.expect("the folder can be read").path())
        .filter(|path| extensions.iter().any(|&wanted| path.extension() == Some(wanted.as_ref())))
        .collect();
    assert!(!paths.is_empty(), "{} has no tests", folder.display());
    paths.sort();
    paths
}

pub(crate) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).expect("a test's name is text")
}

/// The rest of each line of `text` that starts with `// KEY:`.
pub(crate) fn directives<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| {
        Some(line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(':')?.trim())
    })
}

/// What a process left.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Outcome {
    /// `None` after a signal.
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Outcome {
    pub(crate) fn of(command: &mut Command) -> Result<Self, Failed> {
        let output = command.output().map_err(|error| {
            format!(
                "cannot run {:?}: {error}; tests/run installs what is needed",
                command.get_program()
            )
        })?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Self {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        })
    }

    /// The same outcome, if it has this status.
    pub(crate) fn with_status(self, status: i32) -> Result<Self, Failed> {
        if self.status != Some(status) {
            return Err(
                format!("the status is {:?}, not {status}:\n{}", self.status, self.stderr).into()
            );
        }
        Ok(self)
    }
}

/// Runs `command`, which must succeed, and gives its standard output.
pub(crate) fn succeed(command: &mut Command) -> Result<String, Failed> {
    Ok(Outcome::of(command)?.with_status(0)?.stdout)
}

/// The command, to run in `folder`.
pub(crate) fn sinopia(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sinopia-under-test"));
    command.current_dir(folder).args(args);
    command
}

/// A new folder that has these files.
pub(crate) fn folder_with(files: &[(&str, &str)]) -> Result<tempfile::TempDir, Failed> {
    let folder = tempfile::tempdir()?;
    files.iter().try_for_each(|(name, text)| fs::write(folder.path().join(name), text))?;
    Ok(folder)
}

pub(crate) fn same(what: &str, expected: &str, found: &str) -> Verdict {
    if expected == found {
        return Ok(());
    }
    let line = 1 + expected.lines().zip(found.lines()).take_while(|(a, b)| a == b).count();
    Err(format!("{what} differs at line {line}\n--- expected\n{expected}--- found\n{found}").into())
}

/// Checks that the file at `path` holds `found`, or makes it so.
pub(crate) fn pinned(path: &Path, found: &str) -> Verdict {
    if std::env::var_os(BLESS).is_some() {
        return Ok(fs::write(path, found)?);
    }
    let what = format!("{} (set {BLESS}=1 to rewrite it)", file_name(path));
    same(&what, &fs::read_to_string(path).unwrap_or_default(), found)
}

/// A target, and how programs for it are built by others and run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub(crate) name: &'static str,
    pub(crate) gcc: &'static str,
    emulator: &'static [&'static str],
}

pub(crate) const TARGETS: [Target; 2] = [
    Target { name: "x86_64", gcc: "gcc", emulator: &[] },
    Target {
        name: "riscv64",
        gcc: "riscv64-linux-gnu-gcc",
        emulator: &["qemu-riscv64", "-L", "/usr/riscv64-linux-gnu"],
    },
];

impl Target {
    pub(crate) fn flag(self) -> String {
        format!("--target={}-linux-gnu", self.name)
    }

    pub(crate) fn clang(self) -> Command {
        let mut command = Command::new("clang-19");
        command.args(["-w", &self.flag()]);
        command
    }

    /// If there is an emulator, the command that holds `program` for a debugger at `socket`.
    pub(crate) fn debug_server(self, program: &Path, socket: &Path) -> Option<Command> {
        let (emulator, args) = self.emulator.split_first()?;
        let mut command = Command::new(emulator);
        command.args(args).arg("-g").args([socket, program]);
        Some(command)
    }

    /// The command that runs `program`.
    pub(crate) fn executable(self, program: &Path) -> Command {
        let [emulator, args @ ..] = self.emulator else { return Command::new(program) };
        let mut command = Command::new(emulator);
        command.args(args).arg(program);
        command
    }
}

/// A trial for each function, under the name of their group.
macro_rules! trials {
    ($group:literal: $($test:ident),* $(,)?) => {
        vec![$(libtest_mimic::Trial::test(concat!($group, "::", stringify!($test)), $test)),*]
    };
}
pub(crate) use trials;
