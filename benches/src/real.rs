//! The real C programs. Their sources come from the crates that `benches/real/Cargo.toml` pins, and
//! their workloads lie beside that file. What is fetched and made is kept under `target/real`.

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
}

/// All of them.
pub const PROGRAMS: [Program; 4] = [
    Program { name: "lua", sources: "lua-src/lua-5.4.9", units: "", flags: "-DLUA_USE_POSIX" },
    Program { name: "sqlite", sources: "libsqlite3-sys/sqlite3", units: "", flags: "" },
    Program {
        name: "zlib",
        sources: "libz-sys/src/zlib",
        units: "adler32 compress crc32 deflate inffast inflate inftrees trees uncompr zutil",
        flags: "",
    },
    Program {
        name: "zstd",
        sources: "zstd-sys/zstd/lib",
        units: "",
        flags: "-DZSTD_NO_INTRINSICS -DZSTD_DISABLE_ASM -DDYNAMIC_BMI2=0 -DZSTD_TRACE=0 -fgnuc-version=0",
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

/// Clang, printing the IR that it would give to LLVM's passes at `-O2`.
pub fn front_end(architecture: &str) -> Command {
    let mut clang = Command::new("clang-19");
    clang.args(["-O2", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-w"]);
    clang.arg(format!("--target={architecture}-linux-gnu"));
    clang
}

impl Program {
    /// The IR of each of its units for `architecture`, as clang prints it before LLVM's passes.
    pub fn ir(&self, architecture: &str) -> io::Result<Vec<PathBuf>> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock();
        let cache = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/real");
        let (crates, manifest) = (cache.join("sources"), workloads().join("Cargo.toml"));
        let fetched = cache.join("fetched");
        if !is_current(&fetched, std::slice::from_ref(&manifest)) {
            let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
            cargo.args([
                "vendor",
                "--quiet",
                "--locked",
                "--respect-source-config",
                "--manifest-path",
            ]);
            succeed(cargo.args([&manifest, &crates]))?;
            fs::write(&fetched, "")?;
        }
        let (sources, folder) =
            (crates.join(self.sources), cache.join(architecture).join(self.name));
        fs::create_dir_all(&folder)?;
        let others = self.units.split_whitespace().map(|unit| (&sources, unit));
        let translate = |(place, unit): (&PathBuf, &str)| {
            let (source, ir) = (place.join(format!("{unit}.c")), folder.join(format!("{unit}.ll")));
            if !is_current(&ir, &[source.clone(), workloads().join("corpus.h"), fetched.clone()]) {
                let mut clang = front_end(architecture);
                clang.args(self.flags.split_whitespace());
                succeed(clang.arg("-I").args([&sources, &source]).arg("-o").arg(&ir))?;
            }
            Ok(ir)
        };
        [(&workloads(), self.name)].into_iter().chain(others).map(translate).collect()
    }
}
