//! Writes files whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::Error;

/// Who may do what with a new file, before the umask applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permissions {
    /// Read and write.
    Data = 0o666,
    /// Read, write and run.
    Executable = 0o777,
}

/// Puts `bytes` at `path`. On failure, a file that was there is as it was.
pub fn write_output(path: &Path, bytes: &[u8], permissions: Permissions) -> Result<(), Error> {
    replace(path, bytes, permissions).map_err(Error::io("write", path))
}

fn replace(path: &Path, bytes: &[u8], permissions: Permissions) -> io::Result<()> {
    // A device, a pipe or an open descriptor must be written to, since it cannot be replaced.
    let is_descriptor =
        ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|d| path.starts_with(d));
    if is_descriptor || fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
        return File::options().append(true).open(path)?.write_all(bytes);
    }
    // A symbolic link stays, and its target is replaced.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    // The user has not heard of the temporary file, so errors do not name it.
    let without_path = |error: io::Error| io::Error::from(error.kind());
    let mut file = tempfile::Builder::new()
        .prefix(".sinopia")
        .permissions(fs::Permissions::from_mode(permissions as u32))
        .tempfile_in(folder)
        .map_err(without_path)?;
    file.as_file_mut().write_all(bytes)?;
    file.persist(&path)?;
    Ok(())
}
