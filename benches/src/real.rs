//! The real C programs. Their sources come from the crates that `benches/real/Cargo.toml` pins, and
//! their workloads lie beside that file. What is fetched and made is kept under `target/real`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs, io};

/// A C program, whose one argument scales its work; 100 takes a few tenths of a second.
pub struct Program {
    /// Also the name of its workload.
    pub name: &'static str,
    /// Its folder among the crates.
    sources: &'static str,
    /// The files there that its workload does not include.
    units: &'static str,
    flags: &'static str,
    clang_flags: &'static [&'static str],
}

/// All of them.
pub const PROGRAMS: [Program; 4] = [
    Program {
        name: "lua",
        sources: "lua-src/lua-5.4.9",
        units: "",
        flags: "-DLUA_USE_POSIX",
        clang_flags: &[],
    },
    Program {
        name: "sqlite",
        sources: "libsqlite3-sys/sqlite3",
        units: "",
        flags: "",
        clang_flags: &[],
    },
    Program {
        name: "zlib",
        sources: "libz-sys/src/zlib",
        units: "adler32 compress crc32 deflate inffast inflate inftrees trees uncompr zutil",
        flags: "",
        clang_flags: &[],
    },
    Program {
        name: "zstd",
        sources: "zstd-sys/zstd/lib",
        units: "",
        flags: "-DZSTD_NO_INTRINSICS -DZSTD_DISABLE_ASM -DDYNAMIC_BMI2=0  -DZSTD_TRACE=0",
        clang_flags: &["-fgnuc-version=0"],
    },
];

/// Where the workloads are, and where the programs must run.
pub fn workloads() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("real")
}

/// Whether the file `made` exists, and is newer than each of `inputs`.
pub fn is_current(made: &Path, inputs: &[PathBuf]) -> bool {
    let time = |path: &Path| fs::metadata(path).and_then(|about| about.modified()).ok();
    time(made).is_some_and(|made| inputs.iter().all(|input| time(input) <= Some(made)))
}

fn succeed(command: &mut Command) -> io::Result<()> {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(io::Error::other(format!("{command:?} ended with {status}"))),
        Err(error) => Err(io::Error::other(format!("cannot run {command:?}: {error}"))),
    }
}

/// Clang, printing the IR that it would give to LLVM's passes at `level`, such as `-O2`.
pub fn front_end(architecture: &str, level: &str) -> Command {
    let mut clang = Command::new("clang-19");
    clang.args([level, "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-w"]);
    clang.arg(format!("--target={architecture}-linux-gnu"));
    clang
}

fn cache() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/real")
}

/// Fetches the sources if need be. Gives a file that is as old as they are.
fn fetch() -> io::Result<PathBuf> {
    let (fetched, manifest) = (cache().join("fetched"), workloads().join("Cargo.toml"));
    if !is_current(&fetched, std::slice::from_ref(&manifest)) {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.args(["vendor", "--quiet", "--locked", "--respect-source-config", "--manifest-path"]);
        succeed(cargo.args([manifest, cache().join("sources")]))?;
        fs::write(&fetched, "")?;
    }
    Ok(fetched)
}

impl Program {
    fn folder(&self) -> PathBuf {
        cache().join("sources").join(self.sources)
    }

    /// The C file of each of its units. They are there once [`Program::ir`] has run.
    pub fn c_files(&self) -> Vec<PathBuf> {
        let others = self.units.split_whitespace().map(|unit| self.folder().join(unit));
        let all = [workloads().join(self.name)].into_iter().chain(others);
        all.map(|path| path.with_extension("c")).collect()
    }

    /// What any C compiler needs to be told of those files.
    pub fn c_flags(&self) -> Vec<OsString> {
        let flags = self.flags.split_whitespace().chain(["-I"]).map(Into::into);
        flags.chain([self.folder().into()]).collect()
    }

    /// The IR of each of its units for `architecture`, as clang prints it before LLVM's passes.
    pub fn ir(&self, architecture: &str) -> io::Result<Vec<PathBuf>> {
        self.ir_at(architecture, "-O2")
    }

    /// The same for another `level`, which clang notes in the IR.
    pub fn ir_at(&self, architecture: &str, level: &str) -> io::Result<Vec<PathBuf>> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock();
        let fetched = fetch()?;
        let kind =
            if level == "-O2" { architecture.into() } else { [architecture, level].concat() };
        let folder = cache().join(kind).join(self.name);
        fs::create_dir_all(&folder)?;
        let translate = |source: PathBuf| {
            let ir = folder.join(source.file_name().unwrap_or_default()).with_extension("ll");
            if !is_current(&ir, &[source.clone(), workloads().join("corpus.h"), fetched.clone()]) {
                let mut clang = front_end(architecture, level);
                clang.args(self.c_flags()).args(self.clang_flags);
                succeed(clang.arg(source).arg("-o").arg(&ir))?;
            }
            Ok(ir)
        };
        self.c_files().into_iter().map(translate).collect()
    }
}
