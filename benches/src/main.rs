//! Prints compile time, run time and code size beside LLVM's. `docs/testing.md` has the method.

mod checks;
mod contenders;
mod measure;
mod riscv;
mod routes;
mod search;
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
    /// Instead, compare the two back ends on the same optimised IR
    #[arg(long, conflicts_with_all = ["with", "riscv"])]
    routes: bool,
    /// Instead, show the size of RISC-V code, and the cycles that the scheduler saves in its loops
    #[arg(long, conflicts_with = "with")]
    riscv: bool,
    /// Instead, run this experiment with the search, on functions drawn from the real programs
    #[arg(long, value_name = "NAME", conflicts_with_all = ["with", "riscv", "routes"])]
    search: Option<search::Experiment>,
    /// How many functions that draws [default: as many as the paper did]
    #[arg(long, value_name = "N", requires = "search")]
    functions: Option<usize>,
    /// Instead, count the bounds checks of toy programs that each compiler removes
    #[arg(long, conflicts_with_all = ["with", "routes", "riscv"])]
    checks: bool,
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
    /// The seed of the generated program, or of the draw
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
        contenders: [&[Contender::Llvm, Contender::Sinopia, Contender::Cranelift], &args.with[..]]
            .concat(),
        rounds: args.rounds,
        fresh: args.fresh,
        scratch: tempfile::tempdir()?,
    };
    if let Some(experiment) = args.search {
        return bench.search(experiment, args.functions, args.seed);
    }
    let (mut files, real) = chosen(&args.programs)?;
    if args.checks {
        files.retain(|file| !is_c(file));
        return checks::compare(&bench.sinopia, &files, bench.scratch.path());
    }
    // Both compilers get a C program as the same IR.
    let unit = |file: &Path, architecture| -> Result<PathBuf> {
        if !is_c(file) {
            return Ok(file.into());
        }
        let ir = bench.scratch.path().join(format!("{}-{architecture}.ll", name_of(file)));
        run(real::front_end(architecture).arg(file).arg("-o").arg(&ir)).map(|_| ir)
    };
    let units = |architecture| -> Result<Vec<_>> {
        let small = files.iter().map(|file| Ok((name_of(file), vec![unit(file, architecture)?])));
        small
            .chain(real.iter().map(|program| Ok((program.name.into(), program.ir(architecture)?))))
            .collect()
    };
    if args.riscv {
        return bench.riscv(&units("riscv64")?);
    }
    if args.routes {
        let both = units("x86_64")?.into_iter().zip(units("riscv64")?);
        return bench
            .routes(&Vec::from_iter(both.map(|((name, x86), (_, riscv))| (name, [x86, riscv]))));
    }
    let mut table = Table::start(&bench.contenders);
    for file in &files {
        table.row(&name_of(file), &bench.measure(&[unit(file, "x86_64")?], false)?);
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
    for program in real {
        table.row(program.name, &bench.measure(&program.ir("x86_64")?, true)?);
    }
    table.means();
    Ok(())
}

/// The files and the real programs that `places` name, or all of them.
fn chosen(places: &[PathBuf]) -> Result<(Vec<PathBuf>, Vec<&'static real::Program>)> {
    let usual = [Path::new(env!("CARGO_MANIFEST_DIR")).join("programs"), "real".into()];
    let (mut files, mut real) = (Vec::new(), Vec::new());
    for place in if places.is_empty() { &usual[..] } else { places } {
        let count = real.len();
        real.extend(
            real::PROGRAMS.iter().filter(|program| place == program.name || place == "real"),
        );
        if real.len() == count {
            files.extend(programs_in(place)?);
        }
    }
    Ok((files, real))
}

fn is_c(program: &Path) -> bool {
    program.extension() == Some("c".as_ref())
}

fn name_of(program: &Path) -> String {
    program.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn programs_in(place: &Path) -> Result<Vec<PathBuf>> {
    if !place.is_dir() {
        return Ok(vec![place.into()]);
    }
    let mut paths =
        fs::read_dir(place)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| is_c(path) || path.extension() == Some("toy".as_ref()));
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
