//! `-g`: gdb follows the scripts in `tests/debug`, and the code is the same without it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use libtest_mimic::{Failed, Trial};

use crate::support::{Outcome, TARGETS, Target, Verdict, file_name, files, sinopia, succeed};

pub(crate) fn trials() -> Vec<Trial> {
    let mut trials = vec![Trial::test("dwarf::several_inputs", several_inputs)];
    for target in TARGETS {
        for script in files("tests/debug", &["gdb"]) {
            let name = format!("dwarf::{}::{}", target.name, file_name(&script));
            trials.push(Trial::test(name, move || follow(&script, target)));
        }
        let name = format!("dwarf::{}::the_code_is_the_same", target.name);
        trials.push(Trial::test(name, move || the_code_is_the_same(target)));
    }
    trials
}

/// What gdb prints for `commands`, once `program` has been started and stopped.
fn gdb(program: &Path, target: Target, commands: &[&str]) -> Result<String, Failed> {
    let mut gdb = Command::new("gdb-multiarch");
    gdb.args(["-batch", "-nx", "-iex", "set debuginfod enabled off"]).arg(program);
    let socket = program.with_extension("socket");
    let mut emulator = target
        .debug_server(program, &socket)
        .map(|mut server| server.stdout(Stdio::null()).stderr(Stdio::null()).spawn())
        .transpose()?;
    let start = match &mut emulator {
        Some(emulator) => {
            while !socket.exists() && emulator.try_wait()?.is_none() {
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
            gdb.args(["-iex", "set sysroot /usr/riscv64-linux-gnu"]);
            format!("target remote {}", socket.display())
        }
        None => "starti".into(),
    };
    gdb.args([&*start].iter().chain(commands).flat_map(|command| ["-ex", command]));
    let outcome = Outcome::of(&mut gdb);
    if let Some(mut emulator) = emulator {
        emulator.kill()?;
        emulator.wait()?;
    }
    outcome.map(|outcome| outcome.stdout + &outcome.stderr)
}

fn shows_in_order<'a>(output: &str, expected: impl IntoIterator<Item = &'a str>) -> Verdict {
    let mut rest = output;
    for text in expected {
        rest = rest.split_once(text).ok_or_else(|| format!("`{text}` is missing:\n{output}"))?.1;
    }
    Ok(())
}

fn follow(script: &Path, target: Target) -> Verdict {
    let (text, source) = (fs::read_to_string(script)?, script.with_extension(""));
    let marked = |mark| text.lines().filter_map(move |line| line.strip_prefix(mark));
    let is_command = |line: &&str| !line.starts_with("> ") && !line.starts_with("flags ");
    let commands: Vec<_> = text.lines().filter(is_command).collect();
    for flags in marked("flags ") {
        let (folder, name) = (tempfile::tempdir()?, file_name(&source));
        fs::copy(&source, folder.path().join(name))?;
        let verb = if name.ends_with(".c") { "cc" } else { "build" };
        succeed(
            sinopia(folder.path(), &[verb, "-g", name, &target.flag()]).args(flags.split(' ')),
        )?;
        shows_in_order(&gdb(&folder.path().join("a.out"), target, &commands)?, marked("> "))?;
    }
    Ok(())
}

fn several_inputs() -> Verdict {
    let folder = crate::support::folder_with(&[
        (
            "main.c",
            "struct A { char c; };\nint f(int);\nint main() { struct A a = {7}; return f(a.c); }",
        ),
        (
            "f.toy",
            "struct B { n: i32 }\npub fn f(n: i32) -> i32 {\nlet b = B { n: n };\nreturn b.n; }",
        ),
    ])?;
    succeed(&mut sinopia(folder.path(), &["build", "-g", "-O0", "main.c", "f.toy"]))?;
    let commands = ["break f.toy:4", "continue", "print b", "up", "print/d a"];
    let output = gdb(&folder.path().join("a.out"), TARGETS[0], &commands)?;
    shows_in_order(&output, ["{n = 7}", "main.c:3", "{c = 7}"])
}

fn the_code_is_the_same(target: Target) -> Verdict {
    let folder = tempfile::tempdir()?;
    let sources = [files("tests/debug", &["c", "toy"]), files("examples", &["toy"])];
    let check = |source: &PathBuf, level: &str| {
        let build = |flags: &[&str]| {
            succeed(
                sinopia(folder.path(), &["build", level, &target.flag()]).arg(source).args(flags),
            )
        };
        let described = build(&["--emit=asm", "-g"])?;
        let is_code = |line: &&str| !line.starts_with("\t.loc ") && !line.starts_with("\t.file ");
        let is_same = described.lines().filter(is_code).eq(build(&["--emit=asm"])?.lines());
        assert!(is_same && described.contains(".loc "), "{} {level}", source.display());
        build(&["-g", "-c", "-o", "a.o"])?;
        succeed(Command::new("llvm-dwarfdump-19").arg("--verify").arg(folder.path().join("a.o")))
    };
    for source in sources.iter().flatten() {
        ["-O0", "-O2"].into_iter().try_for_each(|level| check(source, level).map(drop))?;
    }
    Ok(())
}
