//! Programs of one shape at any size, each of which has made some compiler quadratic.

use std::fmt::Write;

/// A family of programs. None can be folded away, since `n` comes from the command line.
pub struct Shape {
    /// What it has many of.
    pub name: &'static str,
    /// The extension of its language.
    pub extension: &'static str,
    /// The program with that many.
    pub text: fn(usize) -> String,
}

const fn toy(name: &'static str, text: fn(usize) -> String) -> Shape {
    Shape { name, extension: "toy", text }
}

/// All of them.
pub const SHAPES: [Shape; 11] = [
    toy("branches", |count| {
        main_of(
            "",
            &each(count, |i| format!("if (x & {}) > {} {{ x += labs(x ^ {i}); }}", i | 3, i % 3)),
        )
    }),
    toy("live-values", |count| {
        let made = each(count, |i| format!("let v{i} = labs(x + {i});"));
        main_of("", &(made + &each(count, |i| format!("x = x * 3 ^ v{i};"))))
    }),
    Shape { name: "state-machine", extension: "sir", text: state_machine },
    toy("loops", |count| {
        main_of(
            "",
            &each(count, |i| format!("for i in 0..n + 2 {{ x = x * 3 + (i as i64 ^ {i}); }}")),
        )
    }),
    Shape { name: "nests", extension: "sir", text: nests },
    toy("block", |count| {
        main_of("", &each(count, |i| format!("x = (x ^ {i}) * 5 + (x >> {});", i % 31)))
    }),
    toy("switch", |count| {
        let arms =
            each(count, |i| format!("{} => {{ x = labs(x ^ {i}) + {}; }}", 2 * i + 1, i % 97));
        main_of("", &format!("match n {{ {arms} _ => {{}} }}"))
    }),
    toy("stores", |count| {
        let stores =
            each(count, |i| format!("cells[{}] = x + {i}; x ^= cells[{}];", i * 7 % count, i / 2));
        main_of(&format!("var cells: [i64; {count}];"), &stores)
    }),
    toy("functions", |count| {
        main_of(
            &each(count, |i| {
                format!("pub fn f{i}(x: i64) -> i64 {{ return x * {i} + (x >> 3); }}")
            }),
            "",
        )
    }),
    toy("calls", |count| {
        let link = |i| {
            format!(
                "fn f{}(x: i64) -> i64 {{ if x < 0 {{ return f{i}(x * 3 + {i}) ^ x; }} return x; }}",
                i + 1
            )
        };
        let chain = each(count, link) + "fn f0(x: i64) -> i64 { return labs(x); }";
        main_of(&chain, &format!("x = f{count}(x);"))
    }),
    toy("data", |count| {
        let rows = each(count, |i| format!("[{i}, {}, {}, {}],", i * 3, i ^ 5, i % 7));
        main_of(&format!("var rows: [[i64; 4]; {count}] = [{rows}];"), "x += rows[n][1];")
    }),
];

fn each(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|i| line(i) + "\n").collect()
}

fn main_of(items: &str, body: &str) -> String {
    format!(
        "extern fn labs(x: i64) -> i64;\n{items}
fn main(n: i32, argv: **u8) -> i32 {{ var x = n as i64;\n{body}\nprint(x); return 0; }}\n"
    )
}

/// Each state goes on to the next or to a distant one, so that cycles have many ways in.
fn state_machine(count: usize) -> String {
    let state = |i| {
        format!(
            "s{i}(%x{i}: i32, %left{i}: i32):
    %y{i} = xor i32 %x{i}, {i}
    %z{i} = mul i32 %y{i}, 5
    %less{i} = add i32 %left{i}, -1
    %on{i} = slt i32 %z{i}, %less{i}
    %far{i} = sgt i32 %less{i}, 0
    %both{i} = and i1 %on{i}, %far{i}
    branch %both{i}, s{}(%z{i}, %less{i}), s{}(%z{i}, %less{i})",
            (i * 7919 + 13) % count,
            i + 1
        )
    };
    format!(
        "sinopia 1\npub fn @main(%n: i32) -> i32 {{\n    jump s0(%n, 1000)\n{}s{count}(%x: i32, %left: i32):
    %is_odd = eq i32 %x, %left\n    %result = zext i1 %is_odd to i32\n    return %result\n}}\n",
        each(count, state)
    )
}

/// Loops within loops, each of which runs `n` times.
fn nests(count: usize) -> String {
    let mut text = String::from("sinopia 1\nvar @sum: 4 align 4\npub fn @main(%n: i32) -> i32 {\n");
    for i in 0..count {
        _ = writeln!(text, "    jump head{i}(0)\nhead{i}(%i{i}: i32):");
        _ = writeln!(text, "    %old{i} = load i32 @sum\n    %new{i} = xor i32 %old{i}, %i{i}");
        _ = writeln!(text, "    store i32 @sum, %new{i}");
    }
    for i in (0..count).rev() {
        _ = writeln!(
            text,
            "    %next{i} = add nsw i32 %i{i}, 1\n    %more{i} = slt i32 %next{i}, %n"
        );
        _ = writeln!(text, "    branch %more{i}, head{i}(%next{i}), after{i}\nafter{i}:");
    }
    text + "    %sum = load i32 @sum\n    return %sum\n}\n"
}
