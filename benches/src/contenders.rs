//! The compilers that are compared. To add one, add a variant and say how it is run.

use std::path::Path;
use std::process::Command;

use clap::ValueEnum;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Contender {
    /// LLVM -O2 on unoptimised IR, which is ours for a toy program: the baseline
    #[value(skip)]
    Llvm,
    #[value(skip)]
    Sinopia,
    /// Our passes, then Cranelift's back end
    #[value(skip)]
    Cranelift,
    /// The same, with Cranelift's own optimiser too
    CraneliftOpt,
    /// Sinopia at -O1
    O1,
    /// Sinopia without its scheduler
    NoSchedule,
    /// Our passes, then LLVM's back end, which alone is timed
    LlvmBackEnd,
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
            Self::Llvm => "LLVM",
            Self::Sinopia => "Sinopia",
            Self::Cranelift => "Cranelift",
            Self::CraneliftOpt => "with opt",
            Self::O1 => "-O1",
            Self::NoSchedule => "unsched",
            Self::LlvmBackEnd => "ours+llc",
        }
    }

    pub(crate) fn recipe(self, sinopia: &Path, program: &Path, object: &Path) -> Recipe {
        let ours = |flags: &[&str], output: &Path| {
            let mut command = Command::new(sinopia);
            command.args(["build", "-j1"]).args(flags).arg(program).arg("-o").arg(output);
            command
        };
        let native = |flag| Recipe { prepare: None, compile: ours(&["-c", flag], object) };
        let llvm = |text: &Path, flags: &[&str]| {
            let mut command = Command::new("clang-19");
            command.args(["-O2", "-c", "-w"]).args(flags).arg(text).arg("-o").arg(object);
            command
        };
        let through_llvm = |level, flags: &[&str]| {
            let text = object.with_extension("ll");
            Recipe {
                prepare: Some(ours(&["--emit", "llvm", level], &text)),
                compile: llvm(&text, flags),
            }
        };
        match self {
            Self::Llvm if program.extension() == Some("ll".as_ref()) => {
                Recipe { prepare: None, compile: llvm(program, &[]) }
            }
            Self::Llvm => through_llvm("-O0", &[]),
            Self::Sinopia => native("-O2"),
            Self::Cranelift => native("--backend=cranelift"),
            Self::CraneliftOpt => Recipe {
                prepare: None,
                compile: ours(&["-c", "--backend=cranelift", "--cranelift-opt"], object),
            },
            Self::O1 => native("-O1"),
            Self::NoSchedule => native("--no-schedule"),
            Self::LlvmBackEnd => through_llvm("-O2", &["-Xclang", "-disable-llvm-passes"]),
        }
    }
}
