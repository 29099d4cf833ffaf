//! The reference interpreter, which is the specification of the IR.
//!
//! It tracks poison and the bits that were never initialised, checks each access against its
//! object, and stops at the first undefined behaviour. Objects live in the host's memory, so C
//! functions can be given their addresses, and can call back.

mod execute;
mod foreign;
mod isolated;
mod memory;
mod scalar;
mod stop;
mod world;

use std::ffi::CString;

use cranelift_entity::SecondaryMap;
use sinopia_ir::{Module, Symbol, SymbolData, Type};

pub use crate::execute::Moment;
use crate::execute::{Observer, Stack};
use crate::foreign::Foreign;
pub use crate::isolated::{Mismatch, cross_check};
use crate::memory::{Memory, Origin};
pub use crate::scalar::Scalar;
pub use crate::stop::{Cause, Stop};

/// How to interpret.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How many instructions may run in all.
    pub step_limit: u64,
    /// Follow the bits that could be anything, from uninitialised memory or from `freeze`, and
    /// stop where they decide what happens. Without this they are just some fixed bits.
    pub track_arbitrary_bits: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { step_limit: u64::MAX, track_arbitrary_bits: true }
    }
}

/// A running program: a valid module, and the memory that it has.
pub struct Interpreter<'m> {
    module: &'m Module,
    options: Options,
    steps: u64,
    memory: Memory<'m>,
    stack: Stack<'m>,
    foreign: Foreign,
    observer: Option<Observer<'m>>,
    /// The addresses of the symbols that have one yet.
    addresses: SecondaryMap<Symbol, Option<Scalar>>,
}

impl<'m> Interpreter<'m> {
    /// Gives the data of `module` their first contents.
    pub fn new(module: &'m Module, options: Options) -> Result<Self, Stop> {
        let mut interpreter = Self::without_data(module, options);
        interpreter.load_data().map_err(|cause| interpreter.stop(cause))?;
        Ok(interpreter)
    }

    fn without_data(module: &'m Module, options: Options) -> Self {
        Self {
            module,
            options,
            steps: 0,
            memory: Memory::new(options.track_arbitrary_bits),
            stack: Stack::default(),
            foreign: Foreign::default(),
            observer: None,
            addresses: SecondaryMap::new(),
        }
    }

    fn load_data(&mut self) -> Result<(), Cause> {
        let data = || {
            self.module
                .symbols
                .keys()
                .filter_map(|symbol| Some((symbol, self.module.data_of(symbol)?)))
        };
        let data: Vec<_> = data().collect();
        for &(symbol, contents) in &data {
            let address = self.memory.allocate(contents.size, contents.align, Origin::Data)?;
            self.memory.write_bytes(address, &contents.bytes)?;
            self.addresses[symbol] = Some(address);
        }
        for (symbol, contents) in data {
            let address = self.address_of(symbol)?;
            for relocation in &contents.relocations {
                let target = self.address_of(relocation.symbol)?.offset(relocation.addend as u64);
                self.memory.store(address.offset(relocation.offset), Type::PTR, target)?;
            }
            if !contents.writable {
                self.memory.protect(address);
            }
        }
        Ok(())
    }

    /// Calls a function, with the bits of each argument.
    pub fn call(&mut self, function: Symbol, args: &[u128]) -> Result<Vec<Scalar>, Stop> {
        let args: Vec<_> = args.iter().copied().map(Scalar::new).collect();
        let results = self.invoke(function, &args).map_err(|cause| self.stop(cause));
        self.unwind();
        results
    }

    /// Runs `main` as a C program would, and gives its exit status. `args` starts with its name.
    pub fn run_main(&mut self, args: &[CString]) -> Result<i32, Stop> {
        let main =
            self.module.find_symbol("main").and_then(|main| self.module.bodies[main].as_deref());
        let main = main.ok_or_else(|| self.stop(Cause::Missing("main".into())))?;
        let argv: Vec<_> = args.iter().map(|arg| arg.as_ptr()).chain([std::ptr::null()]).collect();
        let all = [args.len() as u128, argv.as_ptr() as u128, argv[args.len()..].as_ptr() as u128];
        foreign::die_of_closed_pipes();
        let started = self.call_listed(".init_array", false, &all);
        let results = started.and_then(|()| self.call(main.symbol, &all));
        if matches!(results, Ok(_) | Err(Stop { cause: Cause::Exit(_), .. })) {
            self.call_listed(".fini_array", true, &[])?;
        }
        foreign::flush_output();
        match results {
            Ok(results) => results
                .first()
                .map_or(Ok(0), |status| status.certain("the exit status"))
                .map(|bits| bits as i32)
                .map_err(|cause| self.stop(cause)),
            Err(Stop { cause: Cause::Exit(status), .. }) => Ok(status),
            Err(stop) => Err(stop),
        }
    }

    /// Calls the constructors or the destructors in the sections that start with `prefix`.
    fn call_listed(&mut self, prefix: &str, backward: bool, args: &[u128]) -> Result<(), Stop> {
        let priority = |section: &str| {
            Some(section.strip_prefix(prefix)?.trim_start_matches('.').parse().unwrap_or(u32::MAX))
        };
        let list =
            |data: &'m SymbolData| Some((priority(data.section.as_ref()?)?, data.kind.mentions()));
        let mut lists: Vec<_> = self.module.symbols.values().filter_map(list).collect();
        lists.sort_by_key(|&(priority, _)| priority);
        let mut functions: Vec<_> =
            lists.into_iter().flat_map(|(_, functions)| functions).collect();
        if backward {
            functions.reverse();
        }
        functions.into_iter().try_for_each(|function| self.call(function, args).map(drop))
    }

    /// The bytes that a datum of the module holds now, each as an `i8`.
    pub fn contents(&self, datum: Symbol) -> Option<Vec<Scalar>> {
        let (address, size) = (self.addresses[datum]?, self.module.data_of(datum)?.size);
        (0..size).map(|offset| self.memory.load(address.offset(offset), Type::I8).ok()).collect()
    }

    /// How many instructions have run.
    pub fn steps(&self) -> u64 {
        self.steps
    }
}
