//! The time of each stage and pass on a generated program, on one thread.

use std::num::NonZero;

use criterion::{BatchSize, Criterion, Throughput};
use sinopia::ir::{Module, verify_module};
use sinopia::{Compiler, Format, Level, Options, PASSES, Source};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LINES: usize = 5000;

fn compiler(level: Level, passes: Option<&str>) -> Compiler {
    let passes = passes.map(|passes| passes.parse().expect("the passes exist"));
    let options = Options { level, passes, threads: NonZero::new(1), ..Options::default() };
    Compiler::new(options).expect("the options are valid")
}

fn optimized(compiler: &mut Compiler, mut module: Module) -> Module {
    compiler.optimize(&mut module).expect("the passes succeed");
    module
}

fn main() -> Result<(), sinopia::Error> {
    let toy = Source::new("generated.toy", sinopia_benches::generate(1, LINES))?;
    let mut usual = compiler(Level::O2, None);
    let raw = usual.read(&toy)?;
    let text = Source::new("generated.sir", raw.to_string())?;
    let promoted = optimized(&mut compiler(Level::O2, Some("sroa")), raw.clone());
    let finished = optimized(&mut usual, raw.clone());

    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let mut group = criterion.benchmark_group("stages");
    group.throughput(Throughput::Elements(LINES as u64));
    for (name, source) in [("read/toy", &toy), ("read/sir", &text)] {
        group.bench_function(name, |b| b.iter(|| usual.read(source).expect("it is valid")));
    }
    group.bench_function("verify", |b| b.iter(|| verify_module(&raw).expect("it is valid")));
    let levels = Level::ALL[1..].iter().map(|&level| (level.name(), compiler(level, None), &raw));
    let passes = PASSES.iter().map(|pass| {
        let input = if pass.name == "sroa" { &raw } else { &promoted };
        (pass.name, compiler(Level::O2, Some(pass.name)), input)
    });
    for (name, mut compiler, input) in levels.chain(passes) {
        group.bench_function(format!("optimize/{name}"), |b| {
            b.iter_batched(
                || input.clone(),
                |module| optimized(&mut compiler, module),
                BatchSize::LargeInput,
            );
        });
    }
    for format in [Format::Object, Format::Ir, Format::Llvm] {
        let name = format!("emit/{format:?}").to_lowercase();
        group.bench_function(name, |b| {
            b.iter(|| usual.emit(&finished, format).expect("it is valid"))
        });
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}
