//! Prints compile time, run time and code size beside LLVM's. `docs/testing.md` has the method.

mod chart;
mod checks;
mod contenders;
mod measure;
mod riscv;
mod routes;
mod scaling;
mod search;
mod table;
mod threads;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use clap::Parser;
use sinopia_benches::real;

use contenders::{Contender, Unit};
use measure::{Bench, run};
use table::Table;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Compares Sinopia with LLVM -O2, as whole processes on one thread.
#[derive(Parser)]
struct Args {
    /// Programs, folders of them, `lua`, `sqlite`, `zlib`, `zstd`, or `real` for those four
    /// [default: benches/programs, a generated program, and `real`]
    programs: Vec<PathBuf>,
    /// The compilers, of which the first is the baseline
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        default_value = "llvm-o2,o2,cranelift"
    )]
    compilers: Vec<Contender>,
    /// Also draw the means of the real programs, as SVG
    #[arg(long, value_name = "PATH")]
    chart: Option<PathBuf>,
    /// Instead, compare the two back ends on the same optimised IR
    #[arg(long, group = "mode")]
    routes: bool,
    /// Instead, show the size of RISC-V code, and the cycles that the scheduler saves in its loops
    #[arg(long, group = "mode")]
    riscv: bool,
    /// Instead, count the instructions that RISC-V code executes
    #[arg(long, group = "mode")]
    riscv_executed: bool,
    /// Instead, compare one thread with two
    #[arg(long, group = "mode")]
    threads: bool,
    /// Instead, time generated programs of growing size; names choose among the shapes and tasks
    #[arg(long, group = "mode", value_name = "NAME", num_args = 0..)]
    scaling: Option<Vec<String>>,
    /// Instead, run this experiment with the search, on functions drawn from the real programs
    #[arg(long, group = "mode", value_name = "NAME")]
    search: Option<search::Experiment>,
    /// How many functions that draws [default: as many as the paper did]
    #[arg(long, value_name = "N", requires = "search")]
    functions: Option<usize>,
    /// Instead, count the bounds checks of toy programs that each compiler removes
    #[arg(long, group = "mode")]
    checks: bool,
    /// How often each time is taken; the least is shown
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Time LLVM and GCC on the real programs again, instead of using the figures of an earlier run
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
        contenders: args.compilers.clone(),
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
    if let Some(wanted) = &args.scaling {
        return bench.scaling(wanted);
    }
    let level = if bench.contenders[0] == Contender::LlvmOs { "-Os" } else { "-O2" };
    // Each compiler gets a C program as the same IR.
    let input = |file: &Path, architecture| -> Result<PathBuf> {
        if !is_c(file) {
            return Ok(file.into());
        }
        let ir = bench.file(format!("{}-{architecture}.ll", name_of(file)));
        run(real::front_end(architecture, level).arg(file).arg("-o").arg(&ir)).map(|_| ir)
    };
    let inputs = |architecture| -> Result<Vec<_>> {
        let small = files.iter().map(|file| Ok((name_of(file), vec![input(file, architecture)?])));
        small
            .chain(real.iter().map(|program| Ok((program.name.into(), program.ir(architecture)?))))
            .collect()
    };
    if args.riscv {
        return bench.riscv(&inputs("riscv64")?);
    } else if args.riscv_executed {
        return bench.riscv_executed(&inputs("riscv64")?);
    } else if args.threads {
        return bench.threads(&inputs("x86_64")?);
    } else if args.routes {
        let both = inputs("x86_64")?.into_iter().zip(inputs("riscv64")?);
        return bench
            .routes(&Vec::from_iter(both.map(|((name, x86), (_, riscv))| (name, [x86, riscv]))));
    }
    let measure = |file: &Path| {
        bench.measure(
            &[Unit { input: input(file, "x86_64")?, c_arguments: vec![file.into()] }],
            false,
        )
    };
    let mut table = Table::start(&bench.contenders);
    for file in &files {
        table.row(&name_of(file), &measure(file)?);
    }
    table.means();
    if args.programs.is_empty() {
        let program = bench.file("generated.toy");
        write_generated(&program)?;
        table.row_without_run_time(&format!("{} lines", args.lines), &measure(&program)?);
    }
    for program in real {
        let both = program.ir_at("x86_64", level)?.into_iter().zip(program.c_files());
        let units = both.map(|(input, file)| Unit {
            input,
            c_arguments: [program.c_flags(), vec![file.into()]].concat(),
        });
        table.row(program.name, &bench.measure(&Vec::from_iter(units), true)?);
    }
    let means = table.means();
    args.chart.map_or(Ok(()), |path| chart::draw(&path, &bench.contenders, &means))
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
