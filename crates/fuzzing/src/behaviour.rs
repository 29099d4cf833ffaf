//! What a generated program does, in the interpreter.

use sinopia_interp::{Cause, Interpreter, Options, Scalar, Stop};
use sinopia_ir::{Linkage, Module};

use crate::ENTRY;

/// The steps that a generated program may take. An optimised one may take several times that.
const STEP_LIMIT: u64 = 20_000;

/// All that can be seen of one call of the entry function.
#[derive(Clone, Debug)]
pub struct Behaviour {
    /// What it returned, or the status that it exited with.
    pub end: Result<Scalar, i32>,
    /// The name and the final bytes of each datum that the module exports.
    pub data: Vec<(String, Vec<Scalar>)>,
}

impl Behaviour {
    fn with_options(module: &Module, args: &[u64; 3], options: Options) -> Result<Self, Stop> {
        let mut interpreter = Interpreter::new(module, options)?;
        let end = match interpreter
            .call(module.find_symbol(ENTRY).expect("the entry is exported"), &args.map(u128::from))
        {
            Ok(results) => Ok(results[0]),
            Err(Stop { cause: Cause::Exit(status), .. }) => Err(status),
            Err(stop) => return Err(stop),
        };
        let exported =
            module.live_symbols().filter(|(_, symbol)| symbol.linkage == Linkage::External);
        let data = exported
            .filter_map(|(datum, symbol)| Some((symbol.name.clone(), interpreter.contents(datum)?)))
            .collect();
        Ok(Self { end, data })
    }

    /// What a transformed program does. Its arbitrary bits are whatever they turn out to be.
    pub fn of_transformed(module: &Module, args: &[u64; 3]) -> Result<Self, Stop> {
        Self::with_options(
            module,
            args,
            Options { step_limit: 20 * STEP_LIMIT, track_arbitrary_bits: false },
        )
    }
}

/// A call of the entry function that has a meaning, and that meaning.
#[derive(Clone, Debug)]
pub struct Run {
    /// The arguments.
    pub args: [u64; 3],
    /// What the interpreter finds.
    pub expected: Behaviour,
}

impl Run {
    /// The run of `module` on `args`, unless it is undefined, too long, or can go several ways.
    pub(crate) fn new(module: &Module, args: [u64; 3]) -> Option<Self> {
        let options = Options { step_limit: STEP_LIMIT, track_arbitrary_bits: true };
        Some(Self { args, expected: Behaviour::with_options(module, &args, options).ok()? })
    }

    /// The name and the size of each datum that is compared.
    pub(crate) fn data(&self) -> impl Iterator<Item = (&str, usize)> {
        self.expected.data.iter().map(|(name, bytes)| (&**name, bytes.len()))
    }

    /// Checks what machine code reported: whether it exited, its result or status, and its data.
    pub(crate) fn admits_report(&self, report: &[u8]) -> Result<(), String> {
        let size: usize = self.data().map(|(_, size)| size).sum();
        let Some((&[exited, ref end @ ..], mut bytes)) =
            report.split_first_chunk::<9>().filter(|(_, bytes)| bytes.len() == size)
        else {
            return Err(format!("on {:?} the code crashes or does not end", self.args));
        };
        let end = u64::from_le_bytes(*end);
        let mut datum = |(name, size): (&str, usize)| {
            (
                name.into(),
                bytes
                    .split_off(..size)
                    .into_iter()
                    .flatten()
                    .map(|&byte| Scalar::new(byte.into()))
                    .collect(),
            )
        };
        self.admits(&Behaviour {
            end: if exited == 0 { Ok(Scalar::new(end.into())) } else { Err(end as i32) },
            data: self.data().map(&mut datum).collect(),
        })
    }

    /// Checks that `actual` is something that this allows, or says how it differs.
    pub fn admits(&self, actual: &Behaviour) -> Result<(), String> {
        let Self { args, expected } = self;
        match (expected.end, actual.end) {
            (Ok(expected), Ok(found)) if found.refines(expected) => {}
            (Err(expected), Err(found)) if expected == found => {}
            (expected, found) => {
                return Err(format!("on {args:?} it should end with {expected:?}, not {found:?}"));
            }
        }
        for ((name, expected), (_, found)) in expected.data.iter().zip(&actual.data) {
            if let Some(offset) =
                expected.iter().zip(found).position(|(&expected, found)| !found.refines(expected))
            {
                return Err(format!(
                    "on {args:?} byte {offset} of `{name}` should be {}, not {}",
                    expected[offset].bits, found[offset].bits
                ));
            }
        }
        Ok(())
    }
}
