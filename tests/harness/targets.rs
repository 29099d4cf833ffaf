//! What is particular to a target or to Cranelift's route: reach, frames, unwinding and tools.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use libtest_mimic::Trial;

use crate::support::{
    BACKENDS, Outcome, TARGETS, Target, Verdict, folder_with, same, sinopia, succeed,
};

pub(crate) fn trials() -> Vec<Trial> {
    let mut trials = vec![
        Trial::test("targets::branches_reach_any_distance", branches_reach_any_distance),
        Trial::test("targets::objects_state_their_abi", objects_state_their_abi),
        Trial::test("targets::missing_tools_are_named", missing_tools_are_named),
        Trial::test("targets::vectors_widen_with_avx2", vectors_widen_with_avx2),
    ];
    for target in TARGETS {
        let name = |test: &str| format!("targets::{test}::{}", target.name);
        trials.push(Trial::test(name("clif_is_printed"), move || clif_is_printed(target)));
        trials
            .push(Trial::test(name("last_calls_are_jumps"), move || last_calls_are_jumps(target)));
        for backend in BACKENDS {
            let name = format!("{}::{backend}", name("c_features"));
            trials.push(Trial::test(name, move || c_features(target, backend)));
        }
    }
    trials
}

/// Loops whose bodies pass the reach of each form of branch and jump on RISC-V.
fn branches_reach_any_distance() -> Verdict {
    let (mut source, mut expected) = (String::from("fn main() {\n"), String::new());
    let mut functions = String::from("extern fn labs(x: i64) -> i64;\n");
    // A call takes eight bytes.
    for calls in (28..34).chain(252..258).chain(508..514).chain([132_000]) {
        let body = "x = labs(x);\n".repeat(calls);
        _ = writeln!(
            functions,
            "fn f{calls}(n: i64) -> i64 {{
                 var x = 0;
                 for i in 0..n {{ if i & 1 == 0 {{ {body} x += 10; }} x += 1; }}
                 return x;
             }}"
        );
        _ = writeln!(source, "print(f{calls}(0), f{calls}(3));");
        expected += "0 23\n";
    }
    let folder = folder_with(&[("far.toy", &format!("{functions}{source}}}"))])?;
    let flags = ["run", "--target", "riscv64", "--passes", "sroa", "far.toy"];
    same("the output", &expected, &succeed(&mut sinopia(folder.path(), &flags))?)
}

fn objects_state_their_abi() -> Verdict {
    let folder = folder_with(&[("a.toy", "fn main() {}")])?;
    succeed(&mut sinopia(folder.path(), &["build", "-c", "--target", "riscv64gc", "a.toy"]))?;
    let header =
        succeed(Command::new("llvm-readelf-19").args(["-hA", "a.o"]).current_dir(&folder))?;
    let has_all =
        ["RVC, double-float ABI", "rv64i2p1_m2p0"].iter().all(|mark| header.contains(mark));
    if has_all { Ok(()) } else { Err(header.into()) }
}

fn missing_tools_are_named() -> Verdict {
    let folder = folder_with(&[("a.toy", "fn main() {}")])?;
    let complains_of = |package: &str| -> Verdict {
        let mut command = sinopia(folder.path(), &["run", "--target", "riscv64", "a.toy"]);
        let Outcome { stderr, .. } =
            Outcome::of(command.env("PATH", folder.path()))?.with_status(1)?;
        if stderr.contains(package) { Ok(()) } else { Err(stderr.into()) }
    };
    complains_of("install gcc-riscv64-linux-gnu")?;
    let linker = succeed(Command::new("sh").args(["-c", "command -v riscv64-linux-gnu-gcc"]))?;
    std::os::unix::fs::symlink(linker.trim(), folder.path().join("riscv64-linux-gnu-gcc"))?;
    complains_of("install qemu-user")
}

fn clif_is_printed(target: Target) -> Verdict {
    let source = "long sum(long a, long b) { return a + b; }
        void fill(char *);
        void grow(int n) { fill(__builtin_alloca(n)); }";
    let folder = folder_with(&[("a.c", source)])?;
    let build = |flags: &[&str]| {
        let mut command = sinopia(folder.path(), &["build", "--target", target.name, "a.c"]);
        Outcome::of(command.args(flags))?.with_status(0)
    };
    let text = build(&["--emit", "clif"])?.stdout;
    if !text.contains("iadd v0, v1") || !text.contains("natively: CLIF cannot express dynamic") {
        return Err(text.into());
    }
    let stats = build(&["-c", "--backend", "cranelift", "--stats"])?.stderr;
    let declined = stats.lines().find(|line| line.contains("left to the native route"));
    if declined.is_some_and(|line| line.split_whitespace().any(|word| word == "1")) {
        Ok(())
    } else {
        Err(stats.into())
    }
}

/// `features.c` prints what gcc's build of it does, from an object and from assembly.
fn c_features(target: Target, backend: &str) -> Verdict {
    let folder = folder_with(&[("features.c", include_str!("features.c"))])?;
    let gcc = |args: &[&str]| succeed(Command::new(target.gcc).args(args).current_dir(&folder));
    let ours = |args: &[&str]| {
        succeed(sinopia(folder.path(), args).args([
            "--verify",
            "--target",
            target.name,
            "--backend",
            backend,
        ]))
    };
    gcc(&["-c", "-w", "-funwind-tables", "features.c", "-o", "gcc.o"])?;
    let expected = ours(&["run", "gcc.o", "-latomic"])?;
    for flag in ["-O0", "-O2", "--cranelift-opt"] {
        same(flag, &expected, &ours(&["run", flag, "features.c"])?)?;
    }
    fs::write(folder.path().join("ours.s"), ours(&["build", "--emit", "asm", "features.c"])?)?;
    gcc(&["-c", "ours.s"])?;
    gcc(&["-shared", "ours.o", "-o", "ours.so"])?;
    same("the output from assembly", &expected, &ours(&["run", "ours.o"])?)
}

/// Ten million frames would overflow the stack.
fn last_calls_are_jumps(target: Target) -> Verdict {
    let source = "__attribute__((noinline)) int odd(int), even(int);
        int odd(int n) { return n ? even(n - 1) : 0; }
        int even(int n) { return n ? odd(n - 1) : 7; }
        int main(int n, char **v) { return even(10000000 * n); }";
    let folder = folder_with(&[("a.c", source)])?;
    Outcome::of(&mut sinopia(folder.path(), &["run", &target.flag(), "a.c"]))?
        .with_status(7)
        .map(drop)
}

fn vectors_widen_with_avx2() -> Verdict {
    let source = "void add(int *p, int n, int k) { for (int i = 0; i < n; i++) p[i] += k; }";
    let folder = folder_with(&[("a.c", source)])?;
    for (cpu, is_wide) in [("--cpu=x86-64-v2", false), ("--cpu=x86-64-v3", true)] {
        let code = succeed(&mut sinopia(folder.path(), &["build", "--emit=asm", cpu, "a.c"]))?;
        assert!(
            code.contains("paddd")
                && ["%ymm", "vzeroupper"].iter().all(|mark| code.contains(mark) == is_wide),
            "{code}"
        );
    }
    Ok(())
}
