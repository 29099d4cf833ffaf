//! Names the files that commands write, and writes them.

use std::fs;
use std::path::{Path, PathBuf};

use sinopia::{Error, Permissions, write_output};

use crate::terminal::write_stdout;

/// The name of `path` in the current folder, with another extension. Standard input is called `a`.
pub(crate) fn local_name(path: &Path, extension: &str) -> PathBuf {
    Path::new(path.file_name().filter(|&name| name != "-").unwrap_or("a".as_ref()))
        .with_extension(extension)
}

pub(crate) fn refuse_to_overwrite(output: &Path, inputs: &[PathBuf]) -> Result<(), Error> {
    if let Ok(existing) = fs::canonicalize(output)
        && existing.is_file()
        && inputs.iter().flat_map(fs::canonicalize).any(|input| input == existing)
    {
        return Err(Error::Usage(format!("{} is both an input and the output", output.display())));
    }
    Ok(())
}

/// Writes to `output`, where `-` is standard output.
pub(crate) fn deliver(output: &Path, bytes: &[u8], permissions: Permissions) -> Result<(), Error> {
    if output == Path::new("-") {
        write_stdout(bytes)
    } else {
        write_output(output, bytes, permissions)
    }
}
