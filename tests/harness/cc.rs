//! `sinopia cc` as build systems use it, and what it and `build` refuse of C.

use std::fs;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;

use crate::support::{Outcome, TARGETS, Verdict, folder_with, same, sinopia, succeed};

pub(crate) fn trials() -> Vec<Trial> {
    let tests = [
        ("make", make as fn() -> Verdict),
        ("cmake", cmake),
        ("queries", queries),
        ("refusals", refusals),
        ("whole_program", whole_program),
        ("frames", frames),
        ("frame_pointers", frame_pointers),
    ];
    tests.map(|(name, test)| Trial::test(format!("cc::{name}"), test)).into()
}

const LIBRARY: [(&str, &str); 3] = [
    ("count.h", "extern int count; int bump(void);\n"),
    (
        "count.c",
        "#include \"count.h\"\nint count; static _Thread_local int calls;\nint bump(void) { return count += STEP + calls++; }\n",
    ),
    (
        "main.c",
        "#include <stdio.h>\n#include \"count.h\"\nint main(void) { count = 10; bump(); bump(); printf(\"%d\\n\", count); }\n",
    ),
];

/// Runs a build tool in `folder`, with `sinopia cc` as its compiler.
fn tool(folder: &Path, name: &str, args: &[&str]) -> Result<String, libtest_mimic::Failed> {
    let cc = concat!(env!("CARGO_BIN_EXE_sinopia-under-test"), " cc");
    succeed(Command::new(name).current_dir(folder).env("CC", cc).args(args))
}

fn make() -> Verdict {
    let rules = "CFLAGS = -O2 -g -Wall -std=c11 -fPIC -MMD -MP @flags\n\
        main: main.o extra.o libcount.so\n\t$(CC) main.o extra.o -L. -l count -Wl,-rpath,'$$ORIGIN' -o $@\n\
        libcount.so: count.o\n\t$(CC) -shared $^ -o $@\n";
    let others = [
        ("Makefile", rules),
        ("flags", "-D 'STEP=(1 + 2)'\r\n"),
        ("extra.S", ".section .note.GNU-stack\n"),
    ];
    let folder = folder_with(&[LIBRARY, others].concat())?;
    tool(folder.path(), "make", &[])?;
    same("the output", "17\n", &succeed(&mut Command::new(folder.path().join("main")))?)?;
    same(
        "the dependencies",
        "count.o: count.c count.h\ncount.h:\n",
        &fs::read_to_string(folder.path().join("count.d"))?,
    )
}

fn cmake() -> Verdict {
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(count C)\n\
        add_library(count SHARED count.c)\ntarget_compile_definitions(count PRIVATE STEP=2)\n\
        add_executable(main main.c)\ntarget_link_libraries(main count)\n";
    let folder = folder_with(&[&LIBRARY[..], &[("CMakeLists.txt", lists)]].concat())?;
    tool(folder.path(), "cmake", &["-B", "out", "-DCMAKE_BUILD_TYPE=RelWithDebInfo"])?;
    tool(folder.path(), "cmake", &["--build", "out"])?;
    same("the output", "15\n", &succeed(&mut Command::new(folder.path().join("out/main")))?)
}

fn queries() -> Verdict {
    let folder = folder_with(&LIBRARY)?;
    let cases: [(&[&str], &str); 6] = [
        (&["--version"], "sinopia "),
        (&["-dumpmachine", "--target=riscv64gc-unknown-linux-gnu"], "riscv64-"),
        (&["-print-file-name=libc.so"], "/libc.so"),
        (&["-E", "-DSTEP=77", "count.c"], "count += 77"),
        (&["-MM", "main.c"], "main.o: main.c count.h"),
        (&["-S", "-x", "c", "-o-", "main.c"], "main:"),
    ];
    for (args, wanted) in cases {
        let output = succeed(sinopia(folder.path(), &["cc"]).args(args))?;
        assert!(output.contains(wanted), "{args:?} gives {output}");
    }
    Ok(())
}

fn refusals() -> Verdict {
    let folder = folder_with(&[
        ("asm.c", "int f(void) {\n  __asm__(\"cpuid\");\n  return 1;\n}\n"),
        ("one.c", "int f(void) { return 1; }\n"),
        ("stack.c", "long f(void) { long sp; __asm__(\"\" : \"=a\"(sp)); return sp; }\n"),
        ("up.c", "void *f(void) { return __builtin_return_address(1); }\n"),
        ("wide.c", "typedef float V __attribute__((vector_size(32)));\nV f(V a) { return a; }\n"),
        ("wrong.c", "int f(void) { return x; }\n"),
        ("out", "as it was"),
    ])?;
    succeed(Command::new("clang-19").current_dir(&folder).args([
        "-c",
        "-emit-llvm",
        "one.c",
        "-o",
        "code.ll",
    ]))?;
    let cases: [(&[&str], &[&str]); 11] = [
        (&["cc", "-c", "-mavx2", "wide.c"], &["AVX registers"]),
        (&["cc", "-c", "--target=riscv64", "-mabi=lp64", "one.c"], &["`-mabi=lp64`"]),
        (&["cc", "-c", "up.c"], &["up.c:1:", "returnaddress"]),
        (&["cc", "one.c"], &["undefined reference to `main'"]),
        (&["cc", "-c", "asm.c"], &["asm.c:2:3", "inline assembly", "in `f`"]),
        (&["cc", "-c", "stack.c"], &["reads a register"]),
        (&["cc", "-c", "wrong.c"], &["wrong.c:1:22"]),
        (&["cc", "-c", "-fsanitize=address", "one.c"], &["`-fsanitize=address`"]),
        (&["cc", "-c", "one.cpp"], &["only C"]),
        (&["build", "-c", "code.ll"], &["bitcode"]),
        (&["build", "-c", "one.c", "one.c"], &["`f` is already defined"]),
    ];
    for (args, words) in cases {
        let Outcome { stderr, .. } =
            Outcome::of(sinopia(folder.path(), args).args(["-o", "out"]))?.with_status(1)?;
        assert!(words.iter().all(|word| stderr.contains(word)), "{args:?} gives {stderr}");
    }
    same("the old output", "as it was", &fs::read_to_string(folder.path().join("out"))?)
}

/// A function of one input is inlined into another, unless an object might need it too.
fn whole_program() -> Verdict {
    let folder = folder_with(&[&LIBRARY[..], &[("empty.c", "")]].concat())?;
    succeed(&mut sinopia(folder.path(), &["cc", "-c", "empty.c"]))?;
    for (more, stays) in [(None, false), (Some("empty.o"), true)] {
        succeed(sinopia(folder.path(), &["build", "-DSTEP=1", "main.c", "count.c"]).args(more))?;
        same("the output", "13\n", &succeed(&mut Command::new(folder.path().join("a.out")))?)?;
        let symbols = succeed(Command::new("nm").arg(folder.path().join("a.out")))?;
        assert_eq!(symbols.contains(" bump\n"), stays, "{symbols}");
    }
    Ok(())
}

/// Disjoint scopes share room, and a frame that is larger than the stack's guard cannot jump it.
fn frames() -> Verdict {
    let text = "void use(char *);\n\
        void scopes(void) { { char a[1000]; use(a); } { char b[1000]; use(b); } }\n\
        void large(void) { char c[100000]; use(c); }\n";
    let folder = folder_with(&[("frames.c", text)])?;
    let code = succeed(&mut sinopia(folder.path(), &["build", "--emit", "asm", "frames.c"]))?;
    assert!(code.contains("$0x3e8, %rsp") && code.contains("$0x1000, %rsp"), "{code}");
    Ok(())
}

/// A walk of the frame pointers, as a profiler makes it, finds each caller, a variadic one too.
fn frame_pointers() -> Verdict {
    let text = r#"#include <stdarg.h>
        #include <stdio.h>
        #ifdef __riscv
        enum { LINK = -2 };
        #else
        enum { LINK = 0 };
        #endif
        #define APART __attribute__((noinline))
        APART int distance(void **goal) {
            int depth = 0;
            for (void **frame = __builtin_frame_address(0); frame != goal; depth++) frame = frame[LINK];
            return depth;
        }
        APART int variadic(int count, ...) {
            va_list rest;
            va_start(rest, count);
            return distance(va_arg(rest, void **)) + count;
        }
        APART int plain(void **goal) { return variadic(10, goal) + 100; }
        int main(void) { printf("%d\n", plain(__builtin_frame_address(0))); }"#;
    let folder = folder_with(&[("walk.c", text)])?;
    for target in TARGETS {
        let args = ["cc", "-O2", "-fno-omit-frame-pointer", &target.flag(), "walk.c"];
        succeed(&mut sinopia(folder.path(), &args))?;
        same(
            "the output",
            "113\n",
            &succeed(&mut target.executable(&folder.path().join("a.out")))?,
        )?;
    }
    Ok(())
}
