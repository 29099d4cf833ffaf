//! Prints compile time, run time and code size beside LLVM's. `docs/testing.md` has the method.

mod contenders;
mod measure;
mod table;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use clap::Parser;
use sinopia_benches::real;

use contenders::Contender;
use measure::{Bench, run};
use table::Table;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Compares Sinopia with LLVM -O2, as whole processes on one thread.
#[derive(Parser)]
struct Args {
    /// Programs, folders of them, `lua`, `sqlite`, `zlib`, `zstd`, or `real` for those four
    /// [default: benches/programs, a generated program, and `real`]
    programs: Vec<PathBuf>,
    /// Further compilers to show
    #[arg(long, value_name = "NAME")]
    with: Vec<Contender>,
    /// How often each time is taken; the least is shown
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Time LLVM on the real programs again, instead of using the figures of an earlier run
    #[arg(long)]
    fresh: bool,
    /// The binary to measure [default: a fresh release build]
    #[arg(long, value_name = "PATH")]
    sinopia: Option<PathBuf>,
    /// The length of the generated program
    #[arg(long, value_name = "N", default_value_t = 20_000)]
    lines: usize,
    /// The seed of the generated program
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Write the generated program here, and measure nothing
    #[arg(long, value_name = "PATH")]
    write_generated: Option<PathBuf>,
}

fn main() -> ExitCode {
    let Err(error) = compare(Args::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

fn compare(args: Args) -> Result<()> {
    let write_generated =
        |path: &Path| fs::write(path, sinopia_benches::generate(args.seed, args.lines));
    if let Some(path) = &args.write_generated {
        return Ok(write_generated(path)?);
    }
    let bench = Bench {
        sinopia: args.sinopia.clone().map_or_else(build_sinopia, Ok)?,
        contenders: [&[Contender::Llvm, Contender::Sinopia], &args.with[..]].concat(),
        rounds: args.rounds,
        fresh: args.fresh,
        scratch: tempfile::tempdir()?,
    };
    let usual = [Path::new(env!("CARGO_MANIFEST_DIR")).join("programs")];
    let mut table = Table::start(&bench.contenders);
    let names = |place: &PathBuf, program: &real::Program| {
        [program.name, "real"].iter().any(|name| place == name)
    };
    for place in if args.programs.is_empty() { &usual[..] } else { &args.programs } {
        if real::PROGRAMS.iter().any(|program| names(place, program)) {
            continue;
        }
        for program in programs_in(place)? {
            let name = program.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            table.row(&name, &bench.measure(&[program], false)?);
        }
    }
    table.means();
    if args.programs.is_empty() {
        let program = bench.scratch.path().join("generated.toy");
        write_generated(&program)?;
        table.row_without_run_time(
            &format!("{} lines", args.lines),
            &bench.measure(&[program], false)?,
        );
    }
    for program in &real::PROGRAMS {
        if args.programs.is_empty() || args.programs.iter().any(|place| names(place, program)) {
            table.row(program.name, &bench.measure(&program.ir("x86_64")?, true)?);
        }
    }
    table.means();
    Ok(())
}

fn programs_in(place: &Path) -> Result<Vec<PathBuf>> {
    if !place.is_dir() {
        return Ok(vec![place.into()]);
    }
    let mut paths =
        fs::read_dir(place)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension() == Some("toy".as_ref()));
    paths.sort();
    Ok(paths)
}

fn build_sinopia() -> Result<PathBuf> {
    eprintln!("building sinopia");
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    run(cargo.current_dir(env!("CARGO_MANIFEST_DIR")).args([
        "build",
        "--release",
        "-p",
        "sinopia-cli",
    ]))?;
    let this = env::current_exe()?;
    Ok(this
        .ancestors()
        .nth(2)
        .ok_or("this program is not in a target folder")?
        .join("release/sinopia"))
}
