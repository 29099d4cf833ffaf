//! What the reader of LLVM's IR refuses is named, with its function and its line.

use std::fs;
use std::process::Command;

use libtest_mimic::Trial;

use crate::support::{Outcome, Verdict, folder_with, sinopia, succeed};

/// A word of the message, and C whose third line is at fault, in `culprit`.
const CASES: [(&str, &str); 11] = [
    ("strictfp", "#pragma STDC FENV_ACCESS ON\n\ndouble culprit(double x) { return x + 1; }"),
    ("ms_abi", "\n\n__attribute__((ms_abi)) int culprit(int x) { return x; }"),
    ("win64cc", "\n\n__attribute__((ms_abi)) void culprit(void); void f(void) { culprit(); }"),
    ("half", "float culprit(float x) {\nx++;\n_Float16 h = x;\nreturn h; }"),
    ("_Float16", "struct S { _Float16 h; };\nvoid culprit(void) {\nvolatile struct S s; }"),
    ("the type", "\n\n_Float16 culprit;"),
    (
        "llvm.x86.sse.rcp.ps",
        "typedef float V __attribute__((vector_size(16)));\nV culprit(V v) {\n\
         return __builtin_ia32_rcpps(v); }",
    ),
    ("8192", "void use(char *);\nvoid culprit(void) {\n_Alignas(8192) char a[4];\nuse(a); }"),
    ("16384", "\n\n_Alignas(16384) char culprit[4];"),
    ("128 bits", "\n\nint culprit(_BitInt(200) *p) { return *p; }"),
    ("naked", "\n\n__attribute__((naked)) void culprit(void) {}"),
];

pub(crate) fn trials() -> Vec<Trial> {
    let trial = |(word, text)| Trial::test(format!("refusals::{word}"), move || named(word, text));
    let circles = Trial::test("refusals::casts_that_define_each_other", circles);
    CASES.into_iter().map(trial).chain([circles]).collect()
}

fn named(word: &str, text: &str) -> Verdict {
    let folder = folder_with(&[("a.c", text)])?;
    succeed(Command::new("clang-19").current_dir(&folder).args(["-S", "-emit-llvm", "a.c"]))?;
    let ir = fs::read_to_string(folder.path().join("a.ll"))?;
    for input in ["a.c", "a.ll"] {
        let outcome = Outcome::of(&mut sinopia(folder.path(), &["build", "-c", input]))?;
        let stderr = outcome.with_status(1)?.stderr;
        assert!(stderr.contains(word) && stderr.contains("in `culprit`"), "{stderr}");
        let place = stderr.split_once(&format!("{input}:")).ok_or("no file is named")?.1;
        let line: usize = place.split(':').next().unwrap_or_default().parse()?;
        let is_use = |text: &str| text.starts_with("  ") || text.contains("@culprit");
        let is_right = match input {
            "a.c" => line == 3,
            _ => ir.lines().nth(line - 1).is_some_and(is_use),
        };
        assert!(is_right, "{stderr}");
    }
    Ok(())
}

fn circles() -> Verdict {
    let build = |entry: &str| {
        let casts = "%a = bitcast i32 %b to i32\n%b = bitcast i32 %a to i32\nret i32 %a";
        let text = format!("define i32 @f() {{\n{entry}\nnext:\n{casts}\n}}\n");
        Outcome::of(&mut sinopia(folder_with(&[("a.ll", &text)])?.path(), &["build", "-c", "a.ll"]))
    };
    let stderr = build("br label %next")?.with_status(1)?.stderr;
    assert!(stderr.contains("itself, in `f`") && stderr.contains("a.ll:5"), "{stderr}");
    build("ret i32 0")?.with_status(0).map(drop)
}
