//! From optimised IR to machine code: the one place that picks a target and a route.

use std::any::Any;
use std::time::Instant;

use rayon::prelude::*;
use sinopia_codegen::cpu::CpuModel;
use sinopia_codegen::{Compiler, MachineCode, Target};
use sinopia_emit::{Assembly, write_object, write_object_for_debugging};
use sinopia_ir::diagnostic::suggestion;
use sinopia_ir::{Function, Module};
use sinopia_riscv64::Riscv64;
use sinopia_x86_64::X86_64;
use target_lexicon::Architecture;

use crate::explain::Exhibits;
use crate::{Backend, Error, Format, Level, Options, Report, cranelift};

/// About the code that one instruction of the IR becomes.
const BYTES_PER_INSTRUCTION: u64 = 5;

/// The native back end that compiled the last module, whose buffers serve the next.
pub(crate) type Spare = Option<Box<dyn Any + Send>>;

/// A module that is being compiled.
pub(crate) struct Job<'a> {
    /// It has no wide scalars.
    pub(crate) module: &'a Module,
    pub(crate) options: &'a Options,
    /// An object, assembly or CLIF.
    pub(crate) format: Format,
    /// Whether the work is spread over rayon's current pool.
    pub(crate) parallel: bool,
    pub(crate) report: &'a mut Report,
    pub(crate) spare: &'a mut Spare,
    /// If it is there, it takes the assembly of the functions that it wants.
    pub(crate) exhibits: Option<&'a mut Exhibits>,
}

fn target<T: Target>(options: &Options) -> Result<T, Error> {
    let name = options.cpu.as_deref().or(T::cpu_names().next()).unwrap_or_default();
    T::named(name).ok_or_else(|| {
        let (hint, known) =
            (suggestion(name, T::cpu_names()), T::cpu_names().collect::<Vec<_>>().join(", "));
        Error::Usage(format!("there is no CPU `{name}`{hint}\nthe CPUs are: {known}"))
    })
}

/// The latencies of the processor that `module` is compiled for.
pub(crate) fn cpu_model(module: &Module, options: &Options) -> Result<CpuModel, Error> {
    match module.triple.architecture {
        Architecture::Riscv64(_) => Ok(*target::<Riscv64>(options)?.cpu()),
        _ => Ok(*target::<X86_64>(options)?.cpu()),
    }
}

/// How the passes are run on `module`, by `options`.
pub(crate) fn pass_options(
    module: &Module,
    options: &Options,
    parallel: bool,
) -> sinopia_opt::Options {
    let &Options { level, verify, time_passes, stats, print_changed, .. } = options;
    let is_native_x86 =
        options.backend == Backend::Native && module.triple.architecture == Architecture::X86_64;
    let wide_vectors =
        is_native_x86 && target::<X86_64>(options).is_ok_and(|target| target.pairs_vectors());
    sinopia_opt::Options {
        goal: level.goal(),
        wide_vectors,
        parallel,
        verify,
        time_passes,
        stats,
        print_changed,
        only_below: None,
    }
}

impl Job<'_> {
    pub(crate) fn run(self) -> Result<Vec<u8>, Error> {
        match self.module.triple.architecture {
            Architecture::X86_64 => self.run_for::<X86_64>(sinopia_x86_64::assembly),
            Architecture::Riscv64(_) => self.run_for::<Riscv64>(sinopia_riscv64::assembly),
            _ => Err(Error::Backend(format!("there is no back end for {}", self.module.triple))),
        }
    }

    fn run_for<T: Target>(
        mut self,
        assembly: fn(&Module, &[MachineCode]) -> Assembly,
    ) -> Result<Vec<u8>, Error> {
        let target = target::<T>(self.options)?;
        let bodies: Vec<&Function> = self.module.functions().collect();
        if self.format == Format::Clif {
            return cranelift::text(&self, &target, &bodies).map(Into::into);
        }
        let mut functions = match self.options.backend {
            Backend::Native => self.with_shortest_calls(&target, &bodies)?,
            Backend::Cranelift => cranelift::compile(&mut self, &target, &bodies)?,
        };
        if let Some(exhibits) = self.exhibits {
            functions.retain(|code| exhibits.traces.contains_key(&code.symbol));
            exhibits.assembly = Some(assembly(self.module, &functions));
            return Ok(Vec::new());
        } else if self.format == Format::Assembly {
            return Ok(assembly(self.module, &functions).text.into());
        }
        let start = Instant::now();
        let write = if self.options.debug { write_object_for_debugging } else { write_object };
        let object = write(self.module, &functions);
        self.record_time("(write object)", start);
        object.map_err(|error| Error::Backend(error.to_string()))
    }

    pub(crate) fn schedules(&self) -> bool {
        self.options.schedule && self.options.level != Level::O0
    }

    pub(crate) fn record_time(&mut self, stage: &'static str, start: Instant) {
        if self.options.time_passes {
            *self.report.times.entry(stage).or_default() += start.elapsed();
        }
    }

    pub(crate) fn record_count(&mut self, stage: &'static str, what: &'static str, count: usize) {
        if self.options.stats {
            *self.report.counts.entry((stage, what)).or_default() += count;
        }
    }

    /// `error`, with the name of the function that it is in.
    pub(crate) fn locate(&self, func: &Function, error: impl std::fmt::Display) -> String {
        format!("in `{}`: {error}", self.module.symbols[func.symbol].name)
    }

    /// Applies `compile` to each of `bodies`, with a compiler from `start` for each thread.
    pub(crate) fn each<C, R: Send>(
        &self,
        bodies: &[&Function],
        start: impl Fn() -> C + Send + Sync,
        compile: impl Fn(&mut C, &Module, &Function) -> R + Send + Sync,
    ) -> Vec<R> {
        let module = self.module;
        let compile = |compiler: &mut C, func: &&Function| compile(compiler, module, func);
        if self.parallel {
            return bodies.par_iter().map_init(start, compile).collect();
        }
        let mut compiler = start();
        bodies.iter().map(|func| compile(&mut compiler, func)).collect()
    }

    /// Tries the target's short calls if the module looks small enough, and starts again if it is not.
    fn with_shortest_calls<T: Target>(
        &mut self,
        target: &T,
        bodies: &[&Function],
    ) -> Result<Vec<MachineCode>, Error> {
        let estimate =
            BYTES_PER_INSTRUCTION * bodies.iter().map(|func| func.inst_count() as u64).sum::<u64>();
        if let Some((short, reach)) = target.with_short_calls().filter(|short| estimate < short.1) {
            let functions = self.natively(&short, bodies)?;
            let room = |code: &MachineCode| {
                let align = self.module.symbols[code.symbol].code_align.bytes();
                code.text.len() as u64 + align.max(code.align.into())
            };
            if functions.iter().map(room).sum::<u64>() < reach {
                return Ok(functions);
            }
        }
        self.natively(target, bodies)
    }

    pub(crate) fn natively<T: Target>(
        &mut self,
        target: &T,
        bodies: &[&Function],
    ) -> Result<Vec<MachineCode>, Error> {
        let how = sinopia_codegen::Options {
            schedule: self.schedules(),
            verify: self.options.verify,
            for_speed: !matches!(self.options.level, Level::O0 | Level::Os),
            tail_calls: !matches!(self.options.level, Level::O0 | Level::O1),
            frame_pointers: self.options.frame_pointers,
            time: self.options.time_passes,
            debug: self.options.debug,
        };
        let traces = self.exhibits.as_ref().map(|exhibits| &exhibits.traces);
        let compile = |compiler: &mut Compiler<T>, module: &Module, func: &Function| {
            let (code, done) = compiler.compile(module, func)?;
            let is_wanted = traces.is_some_and(|traces| traces.contains_key(&func.symbol));
            Ok((code, done, is_wanted.then(|| compiler.trace(func, sinopia_explain::MAX_NODES))))
        };
        let start = || Compiler::new(*target, how);
        let results = if self.parallel {
            self.each(bodies, start, compile)
        } else {
            let spare = self.spare.take().and_then(|spare| spare.downcast().ok());
            let mut compiler: Box<Compiler<T>> = spare.unwrap_or_else(|| Box::new(start()));
            (compiler.target, compiler.options) = (*target, how);
            let results = bodies.iter().map(|func| compile(&mut compiler, self.module, func));
            let results = results.collect();
            *self.spare = Some(compiler);
            results
        };
        let mut total = sinopia_codegen::Report::default();
        let mut functions = Vec::with_capacity(bodies.len());
        for (func, result) in bodies.iter().zip(results) {
            let (code, done, trace) = result.map_err(|error| match error {
                sinopia_codegen::Error::Unsupported(_) => Error::Backend(self.locate(func, error)),
                sinopia_codegen::Error::Allocation(_) => Error::Bug(self.locate(func, error)),
            })?;
            if let Some((exhibits, trace)) = self.exhibits.as_mut().zip(trace) {
                exhibits.traces.insert(func.symbol, trace);
            }
            total.merge(&done);
            functions.push(code);
        }
        for (stage, time) in total.times().filter(|(_, time)| !time.is_zero()) {
            *self.report.times.entry(stage).or_default() += time;
        }
        for (what, count) in total.counts() {
            self.record_count("(back end)", what, count as usize);
        }
        Ok(functions)
    }
}
