//! Writes files whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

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
    let path = follow_links(path)?;
    let folder = path.parent().unwrap_or(&path);
    // The user has not heard of the temporary file, and `tempfile_in` would name it in errors.
    let mut options = File::options();
    options.write(true).create_new(true).mode(permissions as u32);
    let mut file =
        tempfile::Builder::new().prefix(".sinopia").make_in(folder, |path| options.open(path))?;
    file.as_file_mut().write_all(bytes)?;
    file.persist(&path)?;
    Ok(())
}

/// Where `path` leads, even if nothing is there yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    loop {
        // A circle of links is an error here, so the loop ends.
        match (fs::canonicalize(&path), fs::read_link(&path)) {
            (Err(error), Ok(target)) if error.kind() == io::ErrorKind::NotFound => {
                path.pop();
                path.push(target);
            }
            (Err(error), _) if error.kind() == io::ErrorKind::NotFound => return Ok(path),
            (found, _) => return found,
        }
    }
}
