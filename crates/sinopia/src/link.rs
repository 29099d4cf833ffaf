//! Makes executables with the system's C compiler.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::{Error, Toolchain, Triple};

/// Collects objects and libraries, and links them with libc and libm.
#[derive(Debug)]
pub struct Linker {
    folder: TempDir,
    args: Vec<OsString>,
    toolchain: Toolchain,
}

impl Linker {
    /// A linker with nothing to link yet. Its files go when it is dropped.
    pub fn new() -> Result<Self, Error> {
        let folder = TempDir::with_prefix("sinopia");
        let folder = folder.map_err(Error::io("make a folder in", &std::env::temp_dir()))?;
        Ok(Self { folder, args: Vec::new(), toolchain: Toolchain::HOST })
    }

    /// Links for `target`, and not for the host.
    pub fn set_target(&mut self, target: &Triple) {
        self.toolchain = Toolchain::of(target);
    }

    /// The tools that link and run the program.
    pub fn toolchain(&self) -> Toolchain {
        self.toolchain
    }

    /// Adds the object with these bytes.
    pub fn add_object(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let path = self.folder.path().join(format!("{}.o", self.args.len()));
        fs::write(&path, bytes).map_err(Error::io("write", &path))?;
        self.add_file(&path)
    }

    /// Adds an object, an archive or a shared library.
    pub fn add_file(&mut self, path: &Path) -> Result<(), Error> {
        fs::metadata(path).map_err(Error::io("read", path))?;
        // A leading `./` keeps a name such as `@list` from being read as an option.
        self.args.push(Path::new(".").join(path).into());
        Ok(())
    }

    /// Adds the library that `-lNAME` finds.
    pub fn add_library(&mut self, name: &str) {
        self.args.push(format!("-l{name}").into());
    }

    /// Looks for libraries in `folder` too.
    pub fn search(&mut self, folder: &Path) {
        self.args.extend(["-L".into(), Path::new(".").join(folder).into()]);
    }

    /// Links, and gives the path of the executable, which lasts as long as the linker.
    pub fn link(&self) -> Result<PathBuf, Error> {
        let path = self.folder.path().join("program");
        let output =
            self.toolchain.linker().args(&self.args).args(["-lm", "-o"]).arg(&path).output();
        let output = output.map_err(|cause| self.toolchain.no_linker(cause))?;
        if !output.status.success() {
            return Err(Error::Link(String::from_utf8_lossy(&output.stderr).trim_end().into()));
        }
        Ok(path)
    }
}
