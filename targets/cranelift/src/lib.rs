//! The route through Cranelift's back end.
//!
//! A function is translated to CLIF, compiled by `cranelift-codegen`, and handed back as the same
//! [`MachineCode`] that the native route makes. One that CLIF cannot express is declined, and the
//! caller compiles it natively.

mod finish;
mod names;
mod order;
mod preserve;
mod translate;

use std::fmt::Write;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{CodegenError, Context};
use sinopia_abi::Abi;
use sinopia_codegen::MachineCode;
use sinopia_codegen::cpu::CpuModel;
use sinopia_ir::{Function, Module};
use target_lexicon::Triple;

use crate::names::Names;

/// Why Cranelift gave no code.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// CLIF cannot express this.
    #[error("CLIF cannot express {0}")]
    Declined(&'static str),
    /// Cranelift refused what it was given. This is a bug in the translation.
    #[error("Cranelift failed: {0}")]
    Failed(String),
}

fn failed(error: impl ToString) -> Error {
    Error::Failed(error.to_string())
}

/// How Cranelift is run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Run Cranelift's own optimiser.
    pub optimize: bool,
    /// Order each block for this processor first, if it does not reorder instructions itself.
    pub schedule_for: Option<CpuModel>,
    /// Run Cranelift's verifier and its allocation checker.
    pub verify: bool,
    /// Keep Cranelift's listing of the code.
    pub listing: bool,
    /// Note which instruction each piece of the code is for.
    pub debug: bool,
}

/// Cranelift, set up for one processor.
pub struct Cranelift {
    isa: OwnedTargetIsa,
    abi: Abi,
    options: Options,
}

impl Cranelift {
    /// Cranelift for `triple`, with these extensions of the instruction set.
    pub fn new(triple: &Triple, extensions: &[&str], options: Options) -> Result<Self, Error> {
        let mut shared = settings::builder();
        let switches = [
            ("is_pic", true),
            ("use_colocated_libcalls", true),
            ("enable_probestack", true),
            // It would merge volatile accesses, which CLIF cannot mark.
            ("enable_alias_analysis", false),
            ("enable_verifier", options.verify),
            ("regalloc_checker", options.verify),
        ];
        for (name, is_on) in switches {
            shared.set(name, &is_on.to_string()).map_err(failed)?;
        }
        shared.set("probestack_strategy", "inline").map_err(failed)?;
        shared.set("opt_level", if options.optimize { "speed" } else { "none" }).map_err(failed)?;
        let mut builder = isa::lookup(triple.clone()).map_err(failed)?;
        for extension in extensions {
            builder.enable(&format!("has_{extension}")).map_err(failed)?;
        }
        let isa = builder.finish(settings::Flags::new(shared)).map_err(failed)?;
        Ok(Self { isa, abi: Abi::of(triple).map_err(failed)?, options })
    }
}

/// Compiles functions one after another, reusing its memory.
pub struct Compiler<'c> {
    cranelift: &'c Cranelift,
    context: Context,
}

impl<'c> Compiler<'c> {
    /// A compiler that uses `cranelift`.
    pub fn new(cranelift: &'c Cranelift) -> Self {
        Self { cranelift, context: Context::new() }
    }

    fn translate(&mut self, module: &Module, func: &Function) -> Result<Names, Error> {
        let Cranelift { abi, options, .. } = *self.cranelift;
        self.context.clear();
        let cpu = options.schedule_for.as_ref().filter(|cpu| !cpu.out_of_order);
        translate::function(module, func, abi, options.debug, cpu, &mut self.context.func)
    }

    /// The CLIF of `func`, after a comment for each name that it uses.
    pub fn text(&mut self, module: &Module, func: &Function) -> Result<String, Error> {
        let mut text = String::new();
        for (index, name) in self.translate(module, func)?.list().iter().enumerate() {
            _ = writeln!(text, "; u0:{index} is {}", name.describe(module));
        }
        Ok(format!("{text}{}", self.context.func.display()))
    }

    /// Compiles `func`, which is a valid function of `module` with no wide scalars.
    pub fn compile(&mut self, module: &Module, func: &Function) -> Result<MachineCode, Error> {
        let names = self.translate(module, func)?;
        let Cranelift { isa, abi, options } = self.cranelift;
        self.context.set_disasm(options.listing);
        match self.context.compile(&**isa, &mut ControlPlane::default()).map_err(|e| e.inner) {
            Ok(compiled) => {
                let mut code = finish::machine_code(func.symbol, compiled, &names, &**isa, *abi)?;
                if *abi == Abi::Lp64d {
                    preserve::preserve_fs1(module, func, &mut code)?;
                }
                Ok(code)
            }
            Err(CodegenError::ImplLimitExceeded | CodegenError::CodeTooLarge) => {
                Err(Error::Declined("a function this large"))
            }
            Err(error) => Err(failed(format!("{error:?}"))),
        }
    }
}
