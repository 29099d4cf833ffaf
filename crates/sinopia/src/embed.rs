//! From a module to an object, or to code in this process, in one call.

use sinopia_ir::{Module, verify_module};
use sinopia_jit::{Image, LoadError, find_for_program, find_in_process};

use crate::program::WANTED_BY_THE_SYSTEM;
use crate::{Compiler, Error, Format};

impl Compiler {
    /// Verifies, optimises and compiles `module` to an ELF object that any `cc` links.
    pub fn object(&mut self, mut module: Module) -> Result<Vec<u8>, Error> {
        verify_module(&module).map_err(|fault| Error::Input(fault.to_string()))?;
        self.optimize(&mut module)?;
        self.emit_in_place(&mut module, Format::Object)
    }

    /// Compiles `module` into this process, which must be an x86-64 one. A symbol that it does not
    /// define is looked for in `symbols`, and then in the process and the C library.
    ///
    /// ```
    /// use sinopia::{Compiler, Options, Source};
    ///
    /// extern "C" fn base() -> i32 {
    ///     40
    /// }
    ///
    /// let text = "extern fn base() -> i32; pub fn answer() -> i32 { return base() + 2; }";
    /// let mut compiler = Compiler::new(Options::default())?;
    /// let module = compiler.read(&Source::new("answer.toy", text)?)?;
    /// let image = compiler.jit(module, &[("base", base as *const ())])?;
    /// // SAFETY: that is its signature, and `image` outlives the call.
    /// let answer = unsafe { image.function::<extern "C" fn() -> i32>("answer")? };
    /// assert_eq!(answer(), 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn jit(&mut self, module: Module, symbols: &[(&str, *const ())]) -> Result<Image, Error> {
        let given: std::collections::HashMap<_, _> = symbols.iter().copied().collect();
        let resolve = |name: &str| {
            given.get(name).map(|&address| address as usize).or_else(|| find_in_process(name))
        };
        Ok(Image::load(&self.object(module)?, resolve)?)
    }
}

/// Loads the `object` of a whole program for [`Image::run_main`], unless that needs a linker.
pub fn load_program(object: &[u8]) -> Result<Image, LoadError> {
    let image = Image::load(object, find_for_program)?;
    // The C library is bound already, and would not see the program's own `malloc`.
    let is_replaced = |&name: &&str| name != "main" && image.address(name).is_some();
    match WANTED_BY_THE_SYSTEM.split(' ').find(is_replaced) {
        Some(name) => Err(LoadError::Unsupported(format!("a program with its own `{name}`"))),
        None => Ok(image),
    }
}
