//! Long chains compile; what is past a limit is refused.

use std::process::Command;

use libtest_mimic::{Failed, Trial};

use crate::support::{Outcome, folder_with, same, sinopia, succeed};

/// A program whose `body` can use `n`, which is 1 but not known to be.
fn program(items: &str, body: &str) -> String {
    format!("{items}\nfn main(n: i32, argv: **u8) -> i32 {{ {body} return 0; }}\n")
}

fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

fn nest(depth: usize, open: &str, core: &str, close: &str) -> String {
    open.repeat(depth) + core + &close.repeat(depth)
}

fn accepted() -> Vec<(&'static str, String, &'static str)> {
    let constants =
        each(20_000, |i| format!("const C{i}: i64 = C{} + 1;\n", i + 1)) + "const C20000: i64 = 0;";
    let structs =
        each(20_000, |i| format!("struct S{i} {{ s: S{} }}\n", i + 1)) + "struct S20000 { x: i16 }";
    let arms = each(3000, |i| format!("if n + 2998 == {i} {{ print({i}); }} else "));
    let unset = each(1500, |i| {
        format!("var v{i}: i32; if n > {i} {{ v{i} = 1; }} else {{ v{i} = 2; }} n += v{i};")
    });
    let own_variables = each(3000, |i| format!("var v{i} = 0;"))
        + &each(3000, |i| format!("if n == {i} {{ v{i} = 5; }} else "))
        + &format!("{{}} print(0{});", each(3000, |i| format!(" + v{i}")));
    let big = "var big: [u8; 1_500_000_000] = [0; 1_500_000_000];";
    vec![
        ("sum", program("", &format!("print(n{});", " + n".repeat(19_999))), "20000"),
        (
            "literal_sum",
            program("", &format!("let x: u8 = 1{}; print(x);", " + 1".repeat(19_999))),
            "32",
        ),
        (
            "conjunction",
            program("", &format!("if n > 0{} {{ print(1); }}", " && n > 0".repeat(5000))),
            "1",
        ),
        ("else_if", program("", &(arms + "{}")), "2999"),
        ("own_variables", program("", &own_variables), "5"),
        ("constants", program(&constants, "print(C0);"), "20000"),
        (
            "structs",
            program(&(structs + "fn f(s: S0) {}"), "var s: S0; f(s); print(sizeof(S0));"),
            "2",
        ),
        ("unset_variables", program("", &(unset + "print(n);")), "1501"),
        ("zeroed_global", program(big, "big[n] = 7; print(big[1] + big[1_499_999_999]);"), "7"),
        ("parentheses", program("", &format!("print({});", nest(250, "(", "n", ")"))), "1"),
        ("blocks", program("", &nest(250, "if n > 0 {", "print(n);", "}")), "1"),
    ]
}

fn refused() -> Vec<(&'static str, String, &'static str)> {
    const DEEP: usize = 100_000;
    let pointers = each(1000, |i| format!("var p{} = &p{i};", i + 1));
    let levels = "levels deep";
    vec![
        ("parentheses", program("", &format!("print({});", nest(DEEP, "(", "n", ")"))), levels),
        ("blocks", program("", &nest(DEEP, "{", "", "}")), levels),
        ("negations", program("", &format!("print({}n);", "-".repeat(DEEP))), levels),
        ("casts", program("", &format!("print(n{});", " as i8".repeat(DEEP))), levels),
        (
            "fields",
            program("", &format!("print({});", nest(200, "(", "n", &(".f".repeat(200) + ")")))),
            levels,
        ),
        ("arrays", program("", &format!("let a = {};", nest(DEEP, "[", "n", "]"))), levels),
        ("types", program(&format!("var p: {}u8;", "*".repeat(DEEP)), ""), levels),
        ("inferred_types", program("", &format!("var p0 = n; {pointers}")), levels),
        ("type_size", program("var a: [[u64; 1 << 40]; 1 << 40];", ""), "larger than"),
        ("globals", program("var a: [u8; 1 << 30]; var b: [u8; 1 << 30];", ""), "globals exceed"),
        ("initialised", program("var a: [u8; 1 << 30] = [1; 1 << 30];", ""), "not all zeros"),
        ("frame", program("", "var a: [u8; 1_500_000_000];"), "of stack"),
        ("arguments", program("", &format!("print({});", "n,".repeat(DEEP))), "arguments"),
        ("errors", "? ".repeat(DEEP), "unexpected character"),
    ]
}

fn refused_ir() -> [(&'static str, &'static str); 3] {
    [
        ("constant.sir", "sinopia 1\npub const @a: 1500000000"),
        ("initialised.sir", "sinopia 1\npub var @a: 1500000000 \"x\""),
        (
            "initialised.ll",
            "@a = global {[1500000000 x i8], i8} {[1500000000 x i8] zeroinitializer, i8 1}",
        ),
    ]
}

/// Builds `file` in 1 GiB of address space.
fn build_in_little_memory(file: &str, source: &str) -> Result<Outcome, Failed> {
    let folder = folder_with(&[(file, source)])?;
    Outcome::of(
        Command::new("sh")
            .args(["-c", "ulimit -v 1048576 && exec \"$0\" build -c \"$1\""])
            .args([sinopia(folder.path(), &[]).get_program(), file.as_ref()])
            .current_dir(&folder),
    )
}

fn refusal(name: &str, file: &'static str, source: String, complaint: &'static str) -> Trial {
    Trial::test(format!("limits::refuses_{name}"), move || {
        let stderr = build_in_little_memory(file, &source)?.with_status(1)?.stderr;
        assert!(stderr.contains(complaint) && stderr.len() < 100_000, "{stderr:.500}");
        Ok(())
    })
}

/// Each counter is zero on its first trip, which the solver must not carry through the later loops.
fn loops_in_a_row() -> Result<(), Failed> {
    let loops = each(3000, |_| "for i in 0..n { n ^= i; }\n".into());
    let folder = folder_with(&[("a.toy", &program("", &format!("var k = 7;\n{loops}print(k);")))])?;
    let facts =
        succeed(&mut sinopia(folder.path(), &["analyze", "--analysis", "constants", "a.toy"]))?;
    assert!(facts.matches("k = 7").count() > 3000, "{facts:.500}");
    Ok(())
}

pub(crate) fn trials() -> Vec<Trial> {
    let accepted = accepted().into_iter().map(|(name, source, output)| {
        Trial::test(format!("limits::accepts_{name}"), move || {
            build_in_little_memory("a.toy", &source)?.with_status(0)?;
            let folder = folder_with(&[("a.toy", &source)])?;
            ["-O0", "-O2"].iter().try_for_each(|level| {
                same(
                    "the output",
                    output,
                    succeed(&mut sinopia(folder.path(), &["run", level, "a.toy"]))?.trim(),
                )
            })
        })
    });
    let refused = refused()
        .into_iter()
        .map(|(name, source, complaint)| refusal(name, "a.toy", source, complaint));
    let refused_ir =
        refused_ir().map(|(file, source)| refusal(file, file, source.into(), "not all zeros"));
    let analysed = Trial::test("limits::analyses_loops_in_a_row", loops_in_a_row);
    accepted.chain(refused).chain(refused_ir).chain([analysed]).collect()
}
