//! The choices that a compilation takes.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;

use sinopia_abi::Abi;
use sinopia_ir::diagnostic::suggestion;
use target_lexicon::{BinaryFormat, Environment, OperatingSystem, Triple};

use crate::{Error, Level, Pipeline};

/// A route from optimised IR to machine code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// Sinopia's own selection, allocation and scheduling.
    #[default]
    Native,
    /// Cranelift's.
    Cranelift,
}

/// How to compile.
#[derive(Clone, Debug)]
pub struct Options {
    /// Chooses the passes, and how hard the back end works.
    pub level: Level,
    /// Replaces the level's passes.
    pub passes: Option<Pipeline>,
    /// By default the host, or the target that an IR file names.
    pub target: Option<Triple>,
    /// The processor to compile for; by default the target's baseline.
    pub cpu: Option<String>,
    /// The route to machine code.
    pub backend: Backend,
    /// Further arguments for clang, such as `-I` and `-D`, when it reads C.
    pub c_flags: Vec<OsString>,
    /// On Cranelift's route, run its own optimiser after the passes.
    pub cranelift_opt: bool,
    /// Count branches and calls, and append the counts to this file when the program ends.
    pub profile_generate: Option<PathBuf>,
    /// Optimise by the counts in this file.
    pub profile_use: Option<PathBuf>,
    /// Describe the source in DWARF. The code is the same.
    pub debug: bool,
    /// At a plain `-O0`, keep even unchanging and unused variables in memory, where a debugger can
    /// always find them. Clear it if the IR is to be optimised later.
    pub keep_variables: bool,
    /// Read toy for analysis: every variable is in a slot, unreachable code stays, and a read of
    /// an uninitialised variable is no error.
    pub as_written: bool,
    /// Link the frames by frame pointers, for profilers that walk them. Cranelift always does.
    pub frame_pointers: bool,
    /// Run the instruction scheduler.
    pub schedule: bool,
    /// The most threads to use; by default one for each core. The output does not depend on it.
    pub threads: Option<NonZero<usize>>,
    /// Verify the IR after each stage and pass, and check each register allocation.
    pub verify: bool,
    /// Record the time of each stage and pass in the report.
    pub time_passes: bool,
    /// Record what each pass did in the report.
    pub stats: bool,
    /// Record the IR after each pass that changes it in the report.
    pub print_changed: bool,
}

impl Options {
    /// Whether this is a plain `-O0`, whose code is for debugging and not for passes to work on.
    pub(crate) fn runs_no_passes(&self) -> bool {
        self.level == Level::O0 && self.passes.is_none()
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            level: Level::default(),
            passes: None,
            target: None,
            cpu: None,
            backend: Backend::default(),
            c_flags: Vec::new(),
            cranelift_opt: false,
            profile_generate: None,
            profile_use: None,
            debug: false,
            keep_variables: true,
            as_written: false,
            frame_pointers: false,
            schedule: true,
            threads: None,
            verify: false,
            time_passes: false,
            stats: false,
            print_changed: false,
        }
    }
}

/// The usual spellings of the targets.
const TARGETS: &str = "x86_64 x86_64-linux x86_64-linux-gnu x86_64-unknown-linux-gnu \
    riscv64 riscv64-linux riscv64-linux-gnu riscv64gc-unknown-linux-gnu";

/// The supported target called `name`: a triple, or a short form such as `x86_64-linux` or `x86_64`.
pub fn parse_target(name: &str) -> Result<Triple, Error> {
    let spelled = name.replace("x86-64", "x86_64").replace("amd64", "x86_64");
    let spelled = spelled.replace("rv64", "riscv64");
    let hint = || suggestion(name, TARGETS.split(' '));
    let mut triple: Triple = spelled
        .parse()
        .map_err(|_| Error::Usage(format!("`{name}` is not a target triple{}", hint())))?;
    if !spelled.contains('-') {
        (triple.operating_system, triple.binary_format) =
            (OperatingSystem::Linux, BinaryFormat::Elf);
    }
    if (triple.operating_system, triple.environment)
        == (OperatingSystem::Linux, Environment::Unknown)
    {
        triple.environment = Environment::Gnu;
    }
    Abi::of(&triple).map_err(|error| Error::Usage(format!("{error}{}", hint())))?;
    Ok(triple)
}
