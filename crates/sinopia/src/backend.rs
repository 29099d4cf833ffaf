//! From optimised IR to machine code: the one place that picks a target.

use rayon::prelude::*;
use sinopia_codegen::{Compiler, MachineCode, Target};
use sinopia_ir::{Function, Module};
use sinopia_riscv64::Riscv64;
use sinopia_x86_64::X86_64;
use target_lexicon::Architecture;

use crate::{Error, Level, Options, Report};

/// Compiled functions, and the way to print them.
struct Compiled {
    functions: Vec<MachineCode>,
    assembly: fn(&Module, &[MachineCode]) -> String,
}

/// `module` as an ELF object. If `parallel`, the work is spread over rayon's current pool.
pub(crate) fn object(
    module: &Module,
    options: &Options,
    parallel: bool,
    report: &mut Report,
) -> Result<Vec<u8>, Error> {
    let compiled = compile(module, options, parallel, report)?;
    let start = std::time::Instant::now();
    let object = sinopia_emit::write_object(module, &compiled.functions);
    if options.time_passes {
        *report.times.entry("(write object)").or_default() += start.elapsed();
    }
    object.map_err(|error| Error::Backend(error.to_string()))
}

/// `module` as assembly text.
pub(crate) fn assembly(
    module: &Module,
    options: &Options,
    parallel: bool,
    report: &mut Report,
) -> Result<String, Error> {
    let compiled = compile(module, options, parallel, report)?;
    Ok((compiled.assembly)(module, &compiled.functions))
}

fn compile(
    module: &Module,
    options: &Options,
    parallel: bool,
    report: &mut Report,
) -> Result<Compiled, Error> {
    match module.triple.architecture {
        Architecture::X86_64 => {
            let target = match options.cpu.as_deref() {
                Some(name) => {
                    X86_64::named(name).ok_or_else(|| unknown_cpu(name, X86_64::cpu_names()))?
                }
                None => X86_64::default(),
            };
            let functions = compile_for(&target, module, options, parallel, report)?;
            Ok(Compiled { functions, assembly: sinopia_x86_64::assembly })
        }
        Architecture::Riscv64(_) => {
            let target = match options.cpu.as_deref() {
                Some(name) => {
                    Riscv64::named(name).ok_or_else(|| unknown_cpu(name, Riscv64::cpu_names()))?
                }
                None => Riscv64::default(),
            };
            let functions = compile_for(&target, module, options, parallel, report)?;
            Ok(Compiled { functions, assembly: sinopia_riscv64::assembly })
        }
        _ => Err(Error::Backend(format!("there is no back end for {}", module.triple))),
    }
}

fn unknown_cpu(name: &str, known: impl Iterator<Item = &'static str>) -> Error {
    let known = known.collect::<Vec<_>>().join(", ");
    Error::Usage(format!("there is no CPU `{name}`; the CPUs are: {known}"))
}

fn compile_for<T: Target>(
    target: &T,
    module: &Module,
    options: &Options,
    parallel: bool,
    report: &mut Report,
) -> Result<Vec<MachineCode>, Error> {
    let how = sinopia_codegen::Options {
        schedule: options.schedule && options.level != Level::O0,
        verify: options.verify,
        align_loops: !matches!(options.level, Level::O0 | Level::Os),
        time: options.time_passes,
    };
    let start = || Compiler::new(target, how);
    let compile = |compiler: &mut Compiler<T>, func: &&Function| compiler.compile(module, func);
    let bodies: Vec<&Function> = module.functions().collect();
    let results: Vec<_> = if parallel {
        bodies.par_iter().map_init(start, compile).collect()
    } else {
        let mut compiler = start();
        bodies.iter().map(|func| compile(&mut compiler, func)).collect()
    };

    let mut total = sinopia_codegen::Report::default();
    let mut functions = Vec::with_capacity(bodies.len());
    for (func, result) in bodies.iter().zip(results) {
        let (code, done) = result.map_err(|error| {
            let message = format!("in `{}`: {error}", module.symbols[func.symbol].name);
            match error {
                sinopia_codegen::Error::Unsupported(_) => Error::Backend(message),
                sinopia_codegen::Error::Allocation(_) => Error::Bug(message),
            }
        })?;
        total.merge(&done);
        functions.push(code);
    }
    for (stage, time) in total.times().filter(|(_, time)| !time.is_zero()) {
        *report.times.entry(stage).or_default() += time;
    }
    for (what, count) in total.counts().filter(|_| options.stats) {
        *report.counts.entry(("(back end)", what)).or_default() += count as usize;
    }
    Ok(functions)
}
