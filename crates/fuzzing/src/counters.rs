//! Generates toy programs whose few integers are related, and often wrap.

use std::fmt::Write;

use crate::Choices;

const TYPES: [&str; 8] = ["i8", "u8", "i8", "i16", "i32", "u32", "i64", "u64"];
const NAMES: [&str; 4] = ["i", "j", "k", "n"];
const NUMBERS: [u8; 12] = [0, 0, 1, 1, 1, 2, 2, 3, 4, 10, 100, 127];
const MAX_DEPTH: usize = 3;

struct Writer<'c, 'b> {
    choices: &'c mut Choices<'b>,
    ty: &'static str,
    out: String,
}

/// The text of a program with `pub fn entry(a: i64, b: i64, c: i64) -> i64`. Its loops share a
/// store of fuel, so it always ends.
pub(crate) fn random_counters(choices: &mut Choices<'_>) -> String {
    let ty = choices.pick(&TYPES);
    let mut out =
        String::from("var fuel: i32 = 150;\nfn more() -> bool { fuel -= 1; return fuel > 0; }\n");
    out += "pub fn entry(a: i64, b: i64, c: i64) -> i64 {\n";
    for name in NAMES {
        let start = choices.pick(&["0", "0", "1", "100", "-1", "a", "b & 15", "c % 50"]);
        _ = writeln!(out, "var {name} = ({start}) as {ty};");
    }
    let mut writer = Writer { choices, ty, out };
    writer.statements(0);
    writer.out += "again:\n";
    writer.statements(0);
    writer.out += "inside:\n";
    writer.statements(1);
    let test = writer.test();
    writer.out
        + &format!("if {test} && more() {{ goto again; }}\nreturn (i + j + k + n) as i64;\n}}\n")
}

impl Writer<'_, '_> {
    fn expression(&mut self) -> String {
        let ([x, y], ty) = ([(); 2].map(|()| self.choices.pick(&NAMES)), self.ty);
        let number = self.choices.pick(&NUMBERS);
        match self.choices.below(12) {
            0 | 1 => number.to_string(),
            2..=4 => x.into(),
            5 => format!("{x} {} {y}", self.choices.pick(&["+", "-", "+", "-", "*", "&"])),
            6 => format!("{number} * {x} - {y}"),
            7 => format!("(({x} as {}) + {number}) as {ty}", self.choices.pick(&TYPES)),
            8 => format!(
                "{x} {} {}",
                self.choices.pick(&["/", "%", ">>", "<<", "&", "|"]),
                number.max(1)
            ),
            9 => format!("{x} % ({y} | 1)"),
            _ => format!("{x} {} {number}", self.choices.pick(&["+", "-", "*"])),
        }
    }

    fn test(&mut self) -> String {
        let left = if self.choices.one_in(3) {
            self.expression()
        } else {
            self.choices.pick(&NAMES).into()
        };
        let (sign, ty) = (self.choices.pick(&["<", "<", "<=", ">", ">=", "==", "!="]), self.ty);
        format!("(({left}) as {ty}) {sign} (({}) as {ty})", self.expression())
    }

    fn statements(&mut self, depth: usize) {
        for _ in 0..=self.choices.below(3) {
            let name = self.choices.pick(&NAMES);
            let line = match self.choices.below(if depth < MAX_DEPTH { 10 } else { 6 }) {
                0..=2 => format!(
                    "{name} {}= {};",
                    self.choices.pick(&["+", "+", "-"]),
                    self.choices.pick(&NUMBERS[2..])
                ),
                3 | 4 => format!("{name} = {};", self.expression()),
                5 => format!("if {} && more() {{ goto inside; }}", self.test()),
                kind => {
                    let test = self.test();
                    self.out += &if kind < 8 {
                        format!("if {test} {{\n")
                    } else {
                        format!("while {test} {{\nif !more() {{ break; }}\n")
                    };
                    self.statements(depth + 1);
                    "}".into()
                }
            };
            _ = writeln!(self.out, "{line}");
        }
    }
}
