//! The stages of a compilation, in order.

use std::cell::OnceCell;
use std::num::NonZero;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Instant;

use rayon::{ThreadPool, ThreadPoolBuilder};
use sinopia_abi::Abi;
use sinopia_ir::{Function, Module, verify_module};

use sinopia_opt::{Observer, Profile};

use target_lexicon::HOST;

use crate::backend::{Job, Spare, pass_options};
use crate::lower::{is_lowered, lower};
use crate::source::Language;
use crate::{Error, Level, Options, Report, Source, clang, variables};

/// With fewer instructions than this, starting threads costs more than they save.
const WORTH_THREADS: usize = 4000;
/// About how long an instruction of LLVM's IR is.
const BYTES_PER_LINE: usize = 50;

/// A way to write a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A position-independent ELF object.
    Object,
    /// Assembly.
    Assembly,
    /// Sinopia's IR.
    Ir,
    /// LLVM's IR.
    Llvm,
    /// Cranelift's IR, as its route is given it.
    Clif,
}

impl Format {
    fn needs_back_end(self) -> bool {
        matches!(self, Self::Object | Self::Assembly | Self::Clif)
    }
}

/// Compiles modules with one set of options.
#[derive(Debug)]
pub struct Compiler {
    options: Options,
    profile: Option<Profile>,
    report: Report,
    pool: OnceCell<Option<ThreadPool>>,
    spare: Spare,
}

impl Compiler {
    /// A compiler with these options, if they are valid.
    pub fn new(options: Options) -> Result<Self, Error> {
        if let Some(target) = &options.target {
            Abi::of(target).map_err(|error| Error::Usage(error.to_string()))?;
        }
        let profile = options.profile_use.as_deref().map(read_profile).transpose()?;
        Ok(Self { options, profile, report: Report::default(), pool: OnceCell::new(), spare: None })
    }

    /// The options that it was made with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The times, counts and changes that the options asked for, over all work so far.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Translates `source` to unoptimised IR.
    pub fn read(&mut self, source: &Source) -> Result<Module, Error> {
        if source.language != Language::C {
            return self.read_text(source);
        }
        let start = Instant::now();
        let translated = clang::translate(source, &self.options, &[])?;
        if self.options.time_passes {
            *self.report.times.entry("(clang)").or_default() += start.elapsed();
        }
        self.read_text(&translated).map_err(|error| match error {
            Error::Source(found) => clang::refusal(source, &self.options, &found.faults[0]),
            other => other,
        })
    }

    fn read_text(&mut self, source: &Source) -> Result<Module, Error> {
        let start = Instant::now();
        let threads = self.may_use_threads()
            && source.language == Language::Llvm
            && source.text.len() >= WORTH_THREADS * BYTES_PER_LINE;
        let keeps_variables = self.options.keep_variables && self.options.runs_no_passes();
        let module = self.stage(threads, |options, parallel, _| match source.language {
            Language::Toy => {
                let &Options { debug, as_written, .. } = options;
                let variables_in_slots = as_written || keeps_variables;
                let how = sinopia_toy::Options { debug, as_written, variables_in_slots };
                let target = options.target.as_ref().unwrap_or(&HOST);
                sinopia_toy::compile_with(&source.text, &source.path, target, how)
            }
            Language::Ir => sinopia_ir::text::parse(&source.text).map_err(|fault| vec![fault]),
            Language::Llvm | Language::C => {
                let read = if options.debug {
                    sinopia_llvm::read_for_debugging
                } else {
                    sinopia_llvm::read
                };
                let mut module = read(&source.text, parallel).map_err(|fault| vec![fault])?;
                if keeps_variables && !options.as_written {
                    module.bodies.values_mut().flatten().for_each(|func| variables::keep(func));
                }
                Ok(module)
            }
        });
        let target = self.options.target.as_ref();
        let mut module = module.map_err(|faults| source.error(faults))?;
        let refuse = |why: String| Error::Input(format!("{}: {why}", source.path));
        let abi = Abi::of(&module.triple).map_err(|error| refuse(error.to_string()))?;
        if target.is_some_and(|target| Abi::of(target).ok() != Some(abi)) {
            return Err(refuse(format!("its signatures are lowered for {}", module.triple)));
        }
        if self.options.time_passes {
            *self.report.times.entry("(read)").or_default() += start.elapsed();
        }
        self.prepare(&mut module)?;
        if self.options.verify {
            verify_module(&module).map_err(|fault| Error::Bug(format!("invalid IR: {fault}")))?;
        }
        Ok(module)
    }

    /// Applies the profile of the options to `module`, and adds the counters that they ask for.
    /// [`Compiler::read`] does this; a module from a builder needs it before any pass.
    pub fn prepare(&mut self, module: &mut Module) -> Result<(), Error> {
        let stale = self.profile.iter().flat_map(|profile| profile.apply(module));
        self.report.warnings.extend(stale.map(|name| {
            format!("`{name}` has changed since the profile was made, which is not used for it")
        }));
        if let Some(path) = &self.options.profile_generate {
            let path = std::path::absolute(path).map_err(Error::io("find", path))?;
            sinopia_opt::instrument(module, path.as_os_str().as_bytes());
        }
        Ok(())
    }

    /// Runs the passes on `module`, which must be valid.
    pub fn optimize(&mut self, module: &mut Module) -> Result<(), Error> {
        self.optimize_observed(module, None)
    }

    pub(crate) fn optimize_observed(
        &mut self,
        module: &mut Module,
        observer: Option<Observer>,
    ) -> Result<(), Error> {
        let threads = self.threads_for(module);
        self.stage(threads, |options, parallel, report| {
            let how = pass_options(module, options, parallel);
            let pipeline = options.passes.clone().unwrap_or_else(|| options.level.pipeline());
            let done = sinopia_opt::optimize_observed(module, &pipeline, &how, observer);
            report.absorb(done.map_err(|fault| Error::Bug(fault.to_string()))?);
            crate::lab::polish(module, options, parallel, report)
        })
    }

    /// Writes `module` as it is.
    pub fn emit(&mut self, module: &Module, format: Format) -> Result<Vec<u8>, Error> {
        if format.needs_back_end() && !is_lowered(module) {
            return self.emit_in_place(&mut module.clone(), format);
        }
        self.write(module, format)
    }

    /// Like [`Compiler::emit`], but rewrites what no back end takes in `module`, and not in a copy.
    pub fn emit_in_place(&mut self, module: &mut Module, format: Format) -> Result<Vec<u8>, Error> {
        if format.needs_back_end() {
            lower(module)?;
        }
        self.write(module, format)
    }

    fn write(&mut self, module: &Module, format: Format) -> Result<Vec<u8>, Error> {
        let threads =
            self.threads_for(module) && matches!(format, Format::Object | Format::Assembly);
        let mut spare = self.spare.take();
        let written = self.stage(threads, |options, parallel, report| match format {
            Format::Object | Format::Assembly | Format::Clif => {
                Job { module, options, format, parallel, report, spare: &mut spare, exhibits: None }
                    .run()
            }
            Format::Ir => Ok(module.to_string().into()),
            Format::Llvm => {
                let (cpu, small) = (options.cpu.as_deref(), options.level == Level::Os);
                Ok(sinopia_llvm::write(module, &sinopia_llvm::Options { cpu, small }).into())
            }
        });
        self.spare = spare;
        written
    }

    /// Reads, optimises and writes `source`.
    pub fn compile(&mut self, source: &Source, format: Format) -> Result<Vec<u8>, Error> {
        let mut module = self.read(source)?;
        self.optimize(&mut module)?;
        self.emit_in_place(&mut module, format)
    }

    pub(crate) fn may_use_threads(&self) -> bool {
        self.options.threads != Some(NonZero::<usize>::MIN)
    }

    fn threads_for(&self, module: &Module) -> bool {
        self.may_use_threads()
            && module.functions().nth(1).is_some()
            && module.functions().map(Function::inst_count).sum::<usize>() >= WORTH_THREADS
    }

    /// Runs `work`, in the pool if `threads` are wanted and the system grants them.
    pub(crate) fn stage<T: Send>(
        &mut self,
        threads: bool,
        work: impl FnOnce(&Options, bool, &mut Report) -> T + Send,
    ) -> T {
        let Self { options, report, pool, .. } = self;
        let start = || {
            let cores = std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN);
            let count = options.threads.map_or(cores, |wanted| wanted.min(cores));
            ThreadPoolBuilder::new().num_threads(count.get()).build().ok()
        };
        match threads.then(|| pool.get_or_init(start).as_ref()).flatten() {
            Some(pool) => pool.install(|| work(options, true, report)),
            None => work(options, false, report),
        }
    }
}

fn read_profile(path: &Path) -> Result<Profile, Error> {
    let bytes = std::fs::read(path).map_err(Error::io("read", path))?;
    Profile::parse(&bytes).map_err(|fault| Error::Input(format!("{}: {fault}", path.display())))
}
