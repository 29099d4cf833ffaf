//! The laboratory for pass order: [`compare`] pipelines, and [`search`] for better ones.
//!
//! ```
//! use sinopia::lab::{self, Request, Strategy};
//! use sinopia::search::{Fibo, Progress};
//! use sinopia::{Compiler, Options, Source};
//!
//! let text = "pub fn to_bcd(v: u32) -> u32 { return (v / 10 << 4) + v % 10; }";
//! let mut compiler = Compiler::new(Options::default())?;
//! let module = compiler.read(&Source::new("bcd.toy", text)?)?;
//! let request = Request::new(Strategy::Fibo(Fibo::default()));
//! let found = lab::search(&mut compiler, &[module], &request, &Progress::default())?;
//! assert!(found[0].outcome.best.size < found[0].outcome.baseline.size);
//! # Ok::<(), sinopia::Error>(())
//! ```

mod compare;
mod search;
mod timing;

use object::{Object, ObjectSection, SectionKind};
use serde::{Deserialize, Serialize};
use sinopia_ir::Module;
use sinopia_search::Score;

pub use compare::{Comparison, Contender, Omission, Outputs, Row, Trial, compare};
pub(crate) use search::polish;
pub use search::{Found, Measure, Request, Strategy, find_opt, search};
pub use timing::{Estimate, RunTime};

use crate::Error;

/// The static measures of a compiled module.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Figures {
    /// Its instructions, and their cost.
    #[serde(flatten)]
    pub score: Score,
    /// The bytes of its machine code.
    pub bytes: u64,
}

/// The bytes of machine code in an object that Sinopia wrote.
fn code_bytes(object: &[u8]) -> Result<u64, Error> {
    let file = object::File::parse(object).map_err(|error| Error::Bug(error.to_string()))?;
    let code = file.sections().filter(|section| section.kind() == SectionKind::Text);
    Ok(code.map(|section| section.size()).sum())
}

fn has_main(module: &Module) -> bool {
    module.find_symbol("main").is_some_and(|main| module.defines(main))
}

impl From<sinopia_search::Error> for Error {
    fn from(error: sinopia_search::Error) -> Self {
        match error {
            sinopia_search::Error::Pass(fault) => Self::Bug(fault.to_string()),
            sinopia_search::Error::Llvm(why) => Self::Input(why),
            sinopia_search::Error::Judge(cause) => {
                cause.downcast().map_or_else(|other| Self::Input(other.to_string()), |own| *own)
            }
        }
    }
}
