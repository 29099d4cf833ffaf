//! The compilers that are compared. To add one, add a variant and say how it is run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Contender {
    /// LLVM -O0. Like its other levels, it gets unoptimised IR, which is ours for a toy program
    LlvmO0,
    /// LLVM -O1
    LlvmO1,
    /// LLVM -O2
    LlvmO2,
    /// LLVM -O3
    LlvmO3,
    /// LLVM -Os
    LlvmOs,
    /// GCC -O2. It alone has to read C, and takes no toy program
    Gcc,
    /// Sinopia -O0
    O0,
    /// Sinopia -O1
    O1,
    /// Sinopia -O2
    O2,
    /// Sinopia -O3
    O3,
    /// Sinopia -Os
    Os,
    /// Sinopia -O3, with a profile from a run on other data
    Profiled,
    /// Our passes, then Cranelift's back end
    Cranelift,
    /// The same, with Cranelift's own optimiser too
    CraneliftOpt,
    /// Sinopia without its scheduler
    NoSchedule,
    /// Our passes, then LLVM's back end, which alone is timed
    LlvmBackEnd,
}

/// What one object is made from.
pub(crate) struct Unit {
    /// A toy program, or LLVM's IR.
    pub(crate) input: PathBuf,
    /// The C file that the IR is from, after its flags.
    pub(crate) c_arguments: Vec<OsString>,
}

/// How to make an object.
pub(crate) struct Recipe {
    /// Not timed.
    pub(crate) prepare: Option<Command>,
    pub(crate) compile: Command,
}

impl Contender {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::LlvmO0 => "LLVM -O0",
            Self::LlvmO1 => "LLVM -O1",
            Self::LlvmO2 => "LLVM -O2",
            Self::LlvmO3 => "LLVM -O3",
            Self::LlvmOs => "LLVM -Os",
            Self::Gcc => "GCC -O2",
            Self::O0 => "-O0",
            Self::O1 => "-O1",
            Self::O2 => "-O2",
            Self::O3 => "-O3",
            Self::Os => "-Os",
            Self::Profiled => "profiled",
            Self::Cranelift => "Cranelift",
            Self::CraneliftOpt => "with opt",
            Self::NoSchedule => "unsched",
            Self::LlvmBackEnd => "ours+llc",
        }
    }

    fn llvm_level(self) -> Option<&'static str> {
        self.name().strip_prefix("LLVM ")
    }

    /// Whether no part of Sinopia has a say in its figures for C.
    pub(crate) fn is_peer(self) -> bool {
        self.llvm_level().is_some() || self == Self::Gcc
    }

    pub(crate) fn recipe(
        self,
        sinopia: &Path,
        unit: &Unit,
        object: &Path,
        profile: &Path,
    ) -> Recipe {
        let ours = |flags: &[&str], output: &Path| {
            let mut command = Command::new(sinopia);
            command.args(["build", "-j1"]).args(flags).arg(&unit.input).arg("-o").arg(output);
            command
        };
        let peer = |name, flags: &[&str]| {
            let mut command = Command::new(name);
            command.args(flags).args(["-c", "-w", "-o"]).arg(object);
            command
        };
        let text = object.with_extension("ll");
        let llvm_after = |ours_first: &[&str], flags: &[&str]| {
            let prepare = ours(&[&["--emit", "llvm"], ours_first].concat(), &text);
            (Some(prepare), with(peer("clang-19", flags), [&text]))
        };
        let native = |flags: &[&str]| (None, ours(&[&["-c"], flags].concat(), object));
        let (prepare, compile) = match self {
            _ if let Some(level) = self.llvm_level() => {
                // LLVM's passes aim for size only in the functions that are marked so.
                let mut flags = vec![level];
                if self == Self::LlvmOs {
                    flags.extend(["-mllvm", "-force-attribute=optsize"]);
                }
                if unit.input.extension() == Some("ll".as_ref()) {
                    (None, with(peer("clang-19", &flags), [&unit.input]))
                } else {
                    llvm_after(&["-O0"], &flags)
                }
            }
            Self::Gcc => (None, with(peer("gcc", &["-O2"]), &unit.c_arguments)),
            Self::Profiled => {
                (None, with(native(&["-O3"]).1, [Path::new("--profile-use"), profile]))
            }
            Self::Cranelift => native(&["--backend=cranelift"]),
            Self::CraneliftOpt => native(&["--backend=cranelift", "--cranelift-opt"]),
            Self::NoSchedule => native(&["--no-schedule"]),
            Self::LlvmBackEnd => llvm_after(&["-O2"], &["-O2", "-Xclang", "-disable-llvm-passes"]),
            level => native(&[level.name()]),
        };
        Recipe { prepare, compile }
    }
}

fn with(mut command: Command, args: impl IntoIterator<Item: AsRef<std::ffi::OsStr>>) -> Command {
    command.args(args);
    command
}
