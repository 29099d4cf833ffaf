//! The system's tools for a target: the C compiler that links, and the emulator that runs.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::{env, io};

use target_lexicon::{Architecture, HOST, Triple};

use crate::Error;

/// The tools for the host, or for a foreign architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Toolchain {
    /// A foreign architecture as GNU's tools name it, and the Debian packages that link for it.
    foreign: Option<(&'static str, &'static str)>,
}

impl Toolchain {
    /// The host's own.
    pub const HOST: Self = Self { foreign: None };

    /// The tools for `target`.
    pub fn of(target: &Triple) -> Self {
        let describe = |architecture| match architecture {
            Architecture::Riscv64(_) => {
                Some(("riscv64", "gcc-riscv64-linux-gnu and libc6-dev-riscv64-cross"))
            }
            Architecture::X86_64 => {
                Some(("x86_64", "gcc-x86-64-linux-gnu and libc6-dev-amd64-cross"))
            }
            _ => None,
        };
        let foreign = describe(target.architecture);
        Self { foreign: foreign.filter(|_| foreign != describe(HOST.architecture)) }
    }

    /// Whether programs run under an emulator.
    pub fn emulates(self) -> bool {
        self.foreign.is_some()
    }

    /// The C compiler that links.
    pub fn linker(self) -> Command {
        Command::new(self.foreign.map_or("cc".into(), |(name, _)| format!("{name}-linux-gnu-gcc")))
    }

    /// The error for a [`Toolchain::linker`] that could not be started.
    pub fn no_linker(self, cause: io::Error) -> Error {
        let (linker, packages) =
            (self.linker(), self.foreign.map_or("gcc", |(_, packages)| packages));
        let linker = linker.get_program().display();
        Error::Io {
            action: format!("run the linker `{linker}` (on Debian, install {packages})"),
            cause,
        }
    }

    /// Starts the executable `program`, which is told that it is called `name`. It is killed if
    /// the calling thread ends first.
    pub fn start(self, program: &Path, name: &OsStr, args: &[OsString]) -> Result<Child, Error> {
        sinopia_jit::end_with_this_thread(self.command(program, name).args(args))
            .spawn()
            .map_err(|cause| self.no_start(program, cause))
    }

    pub(crate) fn command(self, program: &Path, name: &OsStr) -> Command {
        let Some((architecture, _)) = self.foreign else {
            let mut command = Command::new(program);
            command.arg0(name);
            return command;
        };
        let libraries = env::var_os("QEMU_LD_PREFIX");
        let libraries =
            libraries.unwrap_or_else(|| format!("/usr/{architecture}-linux-gnu").into());
        let mut command = Command::new(format!("qemu-{architecture}"));
        command.arg("-L").arg(libraries).arg("-0").arg(name).arg(program);
        command
    }

    /// The error for a [`Toolchain::command`] that could not be started.
    pub(crate) fn no_start(self, program: &Path, cause: io::Error) -> Error {
        let Some((architecture, _)) = self.foreign else { return Error::io("run", program)(cause) };
        let action =
            format!("run the emulator `qemu-{architecture}` (on Debian, install qemu-user)");
        Error::Io { action, cause }
    }
}
