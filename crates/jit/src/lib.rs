//! Loads an x86-64 object into the running process.
//!
//! It takes the same bytes that a linker would, so there is one way to write machine code and the
//! fuzzers that run it in memory test that way. Pages are filled while they are writable, and only
//! then made executable.

mod host;
mod layout;
mod process;
mod relocate;

use std::io::{self, Write};

use object::read::elf::ElfFile64;
use object::{Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};
use rustc_hash::FxHashMap;

pub use crate::host::find_in_process;
use crate::host::{Mapping, UnwindTables};
use crate::layout::Layout;
pub use crate::process::{end_with_this_thread, find_for_program};
use crate::relocate::Relocator;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// Why an object could not be loaded.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The bytes are not an object.
    #[error("this is not an ELF object: {0}")]
    Malformed(#[from] object::Error),
    /// Nothing supplies a symbol that the object uses.
    #[error("`{0}` is not defined, here or in the C library")]
    Undefined(String),
    /// The object has no public symbol of this name.
    #[error("`{0}` is not exported")]
    NotExported(String),
    /// The object needs a real linker.
    #[error("{0} cannot be loaded into memory")]
    Unsupported(String),
    /// The system refused.
    #[error("cannot map the code: {0}")]
    System(#[from] io::Error),
}

/// An object in memory, ready to run. Dropping it frees its code and its data.
#[derive(Debug)]
pub struct Image {
    // The tables are withdrawn before the memory that they describe goes.
    _unwind_tables: Option<UnwindTables>,
    _mapping: Mapping,
    exported: FxHashMap<String, usize>,
    /// The name, the address and the size of each function.
    functions: Vec<(String, usize, u64)>,
    constructors: Vec<usize>,
    destructors: Vec<usize>,
}

impl Image {
    /// Loads `object`. `resolve` gives the address of each symbol that it uses and does not define;
    /// [`find_in_process`] is the usual choice. Like any code that a process loads, it must be trusted:
    /// the unwinder is given its tables unchecked.
    pub fn load(object: &[u8], resolve: impl Fn(&str) -> Option<usize>) -> Result<Self, LoadError> {
        let elf = Elf::parse(object)?;
        if elf.architecture() != Architecture::X86_64 || !cfg!(target_arch = "x86_64") {
            return Err(LoadError::Unsupported("code for another processor".into()));
        }
        let layout = Layout::new(&elf)?;
        let mut mapping = Mapping::new(layout.size)?;
        let base = mapping.address();
        let addresses =
            Relocator::new(&elf, &layout, base, mapping.bytes_mut(), &resolve)?.finish()?;

        let (mut exported, mut functions) = (FxHashMap::default(), Vec::new());
        for symbol in elf.symbols().filter(|symbol| !symbol.is_undefined()) {
            let (name, Some(address)) = (symbol.name()?, addresses[symbol.index().0]) else {
                continue;
            };
            exported.extend(symbol.is_global().then(|| (name.into(), address)));
            functions.extend(
                (symbol.kind() == SymbolKind::Text).then(|| (name.into(), address, symbol.size())),
            );
        }
        let mut listed_in = |prefix: &str| {
            let priority = |name: &str| {
                Some(name.strip_prefix(prefix)?.trim_start_matches('.').parse().unwrap_or(u32::MAX))
            };
            let mut lists: Vec<_> = elf
                .sections()
                .filter_map(|section| {
                    Some((priority(section.name().ok()?)?, layout.range(&section)?))
                })
                .collect();
            lists.sort_by_key(|&(priority, _)| priority);
            let bytes: Vec<u8> = lists
                .into_iter()
                .flat_map(|(_, range)| mapping.bytes_mut()[range].to_vec())
                .collect();
            bytes.as_chunks().0.iter().map(|&entry| usize::from_le_bytes(entry)).collect::<Vec<_>>()
        };
        let (constructors, mut destructors) = (listed_in(".init_array"), listed_in(".fini_array"));
        destructors.reverse();

        mapping.protect(layout.code.clone(), libc::PROT_READ | libc::PROT_EXEC)?;
        mapping.protect(layout.constants.clone(), libc::PROT_READ)?;
        let frames = elf.section_by_name(".eh_frame").and_then(|section| layout.range(&section));
        let _unwind_tables = frames
            .filter(|range| !range.is_empty())
            .map(|range| UnwindTables::register(&mapping, range.start));
        Ok(Self {
            _unwind_tables,
            _mapping: mapping,
            exported,
            functions,
            constructors,
            destructors,
        })
    }

    /// The address of a function or a datum that the object exports. It is valid until the drop.
    pub fn address(&self, name: &str) -> Option<*const u8> {
        self.exported.get(name).map(|&address| address as *const u8)
    }

    /// The addresses of the functions to call first, in order.
    pub fn constructors(&self) -> &[usize] {
        &self.constructors
    }

    /// The addresses of the functions to call last, in order.
    pub fn destructors(&self) -> &[usize] {
        &self.destructors
    }

    /// Names the functions for `perf`, in `/tmp/perf-PID.map`.
    pub fn write_perf_map(&self) -> io::Result<()> {
        let line = |(name, address, size): &(String, usize, u64)| {
            format!("{address:x} {size:x} {}\n", name.escape_debug())
        };
        let mut map = std::fs::File::options()
            .create(true)
            .append(true)
            .open(format!("/tmp/perf-{}.map", std::process::id()))?;
        map.write_all(self.functions.iter().map(line).collect::<String>().as_bytes())
    }
}
