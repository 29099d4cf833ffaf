//! The command line.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use sinopia::lab::Contender;
use sinopia::{Backend, Format, Level, Options, Triple, parse_target};

/// An optimising compiler for .c, .ll, .toy and .sir files.
#[derive(Parser)]
#[command(name = "sinopia", version, args_override_self = true)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Compile to an executable, an object or text
    Build(Build),
    /// Compile and run, and exit with the program's status
    Run(Run),
    /// Stand in for the C compiler in make, CMake and Cargo builds
    #[command(disable_help_flag = true)]
    Cc {
        /// What `cc` would be given
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        args: Vec<OsString>,
    },
    /// List the passes
    Passes {
        /// List the reverse passes instead
        #[arg(long)]
        reverse: bool,
    },
    /// Show every stage of a compilation on one HTML page
    Explain(Explain),
    #[command(flatten)]
    Search(crate::search::Command),
    #[command(flatten)]
    Inspect(crate::inspect::Command),
    /// Shrink an input and its passes while they still fail
    Reduce(Reduce),
    /// Name the first pass, and the function, at fault in a failure
    Bisect(Investigate),
    /// Print a script that completes these commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub(crate) struct Explain {
    /// A .c, .ll, .toy or .sir file, or `-` for standard input
    pub(crate) input: PathBuf,
    /// Where to write the page; `-` is standard output [default: INPUT.html]
    #[arg(short, value_name = "PAGE")]
    pub(crate) output: Option<PathBuf>,
    /// Show this function; it may be repeated [default: all that fit]
    #[arg(long = "function", value_name = "NAME")]
    pub(crate) functions: Vec<String>,
    #[command(flatten)]
    pub(crate) settings: Settings,
}

#[derive(Args)]
pub(crate) struct Reduce {
    #[command(flatten)]
    pub(crate) case: Investigate,
    /// Where to write the reduced IR [default: standard output]
    #[arg(short, value_name = "OUT")]
    pub(crate) output: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Investigate {
    /// The input that crashes the compiler, or that runs otherwise than in the interpreter
    pub(crate) input: PathBuf,
    /// Decide by this script instead. It gets a .sir file and a pipeline, and fails if they do
    #[arg(long, value_name = "SCRIPT")]
    pub(crate) test: Option<PathBuf>,
    /// How long one trial may take
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = clap::value_parser!(u64).range(1..100_000))]
    pub(crate) timeout: u64,
    #[command(flatten)]
    pub(crate) settings: Settings,
}

#[derive(Args)]
pub(crate) struct Build {
    #[command(flatten)]
    pub(crate) inputs: Inputs,
    /// Where to write; `-` is standard output [default: a.out, INPUT.o, or standard output for text]
    #[arg(short, value_name = "OUT")]
    pub(crate) output: Option<PathBuf>,
    /// Write an object, and do not link
    #[arg(short = 'c')]
    pub(crate) object: bool,
    /// Write text after the passes, and do not link
    #[arg(long, value_name = "KIND", conflicts_with = "object")]
    pub(crate) emit: Option<Emit>,
    #[command(flatten)]
    pub(crate) settings: Settings,
}

impl Build {
    pub(crate) fn options(&self) -> Options {
        let keep_variables = !matches!(self.emit, Some(Emit::Ir | Emit::Llvm));
        Options { keep_variables, ..self.settings.options() }
    }
}

#[derive(Args)]
pub(crate) struct Run {
    #[command(flatten)]
    pub(crate) inputs: Inputs,
    /// Run the optimised IR in the interpreter, which stops on undefined behaviour
    #[arg(long, conflicts_with_all = ["libraries", "folders"])]
    pub(crate) interpret: bool,
    /// Stop the interpreter after this many instructions
    #[arg(long, value_name = "N", requires = "interpret")]
    pub(crate) max_steps: Option<u64>,
    /// Name the functions for `perf`, in /tmp/perf-PID.map, if they run from memory
    #[arg(long, conflicts_with = "interpret")]
    pub(crate) perf_map: bool,
    #[command(flatten)]
    pub(crate) settings: Settings,
    /// The program's arguments
    #[arg(last = true)]
    pub(crate) args: Vec<OsString>,
}

#[derive(Args)]
pub(crate) struct Inputs {
    /// .c, .ll, .toy and .sir files, which are optimised as one program, or `-` for standard input; .o, .a and .so files go to the linker
    #[arg(required = true, value_name = "INPUT")]
    pub(crate) paths: Vec<PathBuf>,
    /// Link with this library
    #[arg(short = 'l', value_name = "NAME")]
    pub(crate) libraries: Vec<String>,
    /// Look for libraries here
    #[arg(short = 'L', value_name = "FOLDER")]
    pub(crate) folders: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Emit {
    Ir,
    Asm,
    Llvm,
    Clif,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Route {
    Native,
    Cranelift,
}

impl From<Emit> for Format {
    fn from(emit: Emit) -> Self {
        match emit {
            Emit::Ir => Self::Ir,
            Emit::Asm => Self::Assembly,
            Emit::Llvm => Self::Llvm,
            Emit::Clif => Self::Clif,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Compilation")]
pub(crate) struct Settings {
    /// The optimisation level: 0, 1, 2, 3, or s for size
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = parse_level)]
    level: Level,
    /// Run these passes instead of the level's, as in 'sroa,sccp,repeat(gvn,dce)'
    #[arg(long, value_name = "LIST")]
    pub(crate) passes: Vec<Contender>,
    /// Describe the source for debuggers, in DWARF; the code stays the same
    #[arg(short = 'g')]
    debug: bool,
    /// Keep frame pointers, for profilers that walk them
    #[arg(long)]
    frame_pointers: bool,
    /// The target [default: the host]
    #[arg(long, value_name = "TRIPLE", value_parser = parse_target)]
    target: Option<Triple>,
    /// The processor [default: the target's baseline]
    #[arg(long, value_name = "NAME")]
    cpu: Option<String>,
    /// Make the program count its branches and calls, and append the counts to FILE
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true, default_missing_value = "default.profile")]
    profile_generate: Option<PathBuf>,
    /// Optimise by the counts in FILE
    #[arg(long, value_name = "FILE")]
    profile_use: Option<PathBuf>,
    /// Look for C headers here
    #[arg(short = 'I', value_name = "FOLDER")]
    includes: Vec<OsString>,
    /// Define a C macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    macros: Vec<OsString>,
    /// Give clang this argument when it reads C, as in --c-flag=-std=c99
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    c_flag: Vec<OsString>,
    /// The route to machine code
    #[arg(long, value_name = "NAME", default_value = "native")]
    backend: Route,
    /// With Cranelift's back end, run its own optimiser too
    #[arg(long)]
    cranelift_opt: bool,
    /// Skip the instruction scheduler
    #[arg(long)]
    no_schedule: bool,
    /// The most threads to use [default: one for each core]
    #[arg(short = 'j', value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// Verify the IR after each pass, and check the register allocation
    #[arg(long)]
    verify: bool,
    /// Print the time of each stage and pass
    #[arg(long)]
    time_passes: bool,
    /// Print what each pass did
    #[arg(long)]
    stats: bool,
    /// Print the IR after each pass that changes it
    #[arg(long)]
    print_changed: bool,
}

fn parse_level(suffix: &str) -> Result<Level, &'static str> {
    Level::from_name(&format!("O{suffix}")).ok_or("the levels are -O0, -O1, -O2, -O3 and -Os")
}

impl Settings {
    fn c_flags(&self) -> Vec<OsString> {
        let includes = self.includes.iter().flat_map(|folder| ["-I".into(), folder.clone()]);
        let macros = self.macros.iter().flat_map(|name| ["-D".into(), name.clone()]);
        // An object may end up in a shared library, and an executable's symbols are made near later.
        ["-fPIC".into()]
            .into_iter()
            .chain(includes)
            .chain(macros)
            .chain(self.c_flag.clone())
            .collect()
    }

    /// The flags that give another `sinopia` the same back end and checks.
    pub(crate) fn back_end_flags(&self) -> Vec<OsString> {
        let flags = [
            Some(format!("-{}", self.level.name())),
            self.target.as_ref().map(|target| format!("--target={target}")),
            self.cpu.as_ref().map(|cpu| format!("--cpu={cpu}")),
            (self.backend == Route::Cranelift).then(|| "--backend=cranelift".into()),
            self.cranelift_opt.then(|| "--cranelift-opt".into()),
            self.no_schedule.then(|| "--no-schedule".into()),
            self.debug.then(|| "-g".into()),
            self.frame_pointers.then(|| "--frame-pointers".into()),
            self.verify.then(|| "--verify".into()),
        ];
        flags.into_iter().flatten().map(Into::into).collect()
    }

    pub(crate) fn options(&self) -> Options {
        Options {
            level: self.level,
            passes: self.passes.last().map(|last| last.pipeline.clone()),
            target: self.target.clone(),
            cpu: self.cpu.clone(),
            c_flags: self.c_flags(),
            backend: if self.backend == Route::Native {
                Backend::Native
            } else {
                Backend::Cranelift
            },
            cranelift_opt: self.cranelift_opt,
            profile_generate: self.profile_generate.clone(),
            profile_use: self.profile_use.clone(),
            debug: self.debug,
            keep_variables: true,
            as_written: false,
            frame_pointers: self.frame_pointers,
            schedule: !self.no_schedule,
            threads: self.threads,
            verify: self.verify,
            time_passes: self.time_passes,
            stats: self.stats,
            print_changed: self.print_changed,
        }
    }
}
