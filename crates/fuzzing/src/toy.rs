//! Generates well-typed toy programs, and compares every level and back end on them.

use std::fmt::Write;

use sinopia::{Compiler, Level, Options, Source};
use sinopia_ir::Type;

use crate::codegen::check_on_host;
use crate::{Checked, Choices, Subject};

const INTEGERS: [&str; 8] = ["i64", "i32", "u8", "u32", "u64", "i8", "i16", "u16"];
const FLOATS: [&str; 2] = ["f64", "f32"];
/// The length of every array.
const LENGTH: usize = 5;
const MAX_DEPTH: usize = 4;

/// Compiles a generated program at each level with each back end, and runs it.
pub fn check_toy(bytes: &[u8]) -> Result<Checked, String> {
    let choices = &mut Choices::new(bytes);
    let (inputs, text) = (choices.inputs(), random_toy(choices));
    let module = Source::new("random.toy", &*text)
        .and_then(|source| Compiler::new(Options::default())?.read(&source));
    let Some(subject) = Subject::of(module.map_err(|error| format!("{error}\n{text}"))?, &inputs)
    else {
        return Ok(Checked::Discarded);
    };
    for level in Level::ALL {
        let options = Options { level, ..Options::default() };
        let verdict = subject.clone().check(level.pipeline(), &Default::default(), |case, runs| {
            check_on_host(case, runs, &options)
        });
        verdict.map_err(|finding| format!("{finding}\n{text}"))?;
    }
    Ok(Checked::Agreed)
}

/// The text of a program with `pub fn entry(a: i64, b: i64, c: i64) -> i64`, and `pub` data.
pub fn random_toy(choices: &mut Choices<'_>) -> String {
    let types = [
        choices.pick(&INTEGERS),
        choices.pick(&INTEGERS),
        choices.pick(&INTEGERS),
        choices.pick(&FLOATS),
    ];
    let [first, second, third, float] = types;
    let mut writer = Writer {
        choices,
        types,
        out: String::new(),
        places: Vec::new(),
        functions: Vec::new(),
        names: 0,
        loops: 0,
        budget: 0,
    };
    _ = writeln!(
        writer.out,
        "struct Record {{ x: {first}, y: {float}, z: {second}, cells: [{third}; {LENGTH}] }}"
    );
    _ = writeln!(
        writer.out,
        "struct Pair {{ x: {second}, y: {float} }}\npub var trace: u64;\npub var table: [{first}; {LENGTH}];\nvar shared: Record;"
    );
    for index in 0..writer.choices.below(4) {
        let [param, result] = [(); 2].map(|()| writer.choices.pick(&types));
        _ = writeln!(
            writer.out,
            "fn f{index}(n: {param}, pair: Pair, copy: Record, p: *Record) -> {result} {{"
        );
        writer.body(&[("n", param)], 10, result);
        writer.functions.push((param, result));
    }
    writer.out += "pub fn entry(a: i64, b: i64, c: i64) -> i64 {\nvar pair: Pair; var copy: Record; let p = &shared;\n";
    writer.body(&[("a", "i64"), ("b", "i64"), ("c", "i64")], 40, "i64");
    writer.out
}

struct Writer<'w, 'c> {
    choices: &'w mut Choices<'c>,
    /// Three integer types and a float type.
    types: [&'static str; 4],
    out: String,
    /// The scalar variables in scope, with their types and whether they can be assigned.
    places: Vec<(String, &'static str, bool)>,
    /// The types of each function's first parameter and result.
    functions: Vec<(&'static str, &'static str)>,
    names: usize,
    loops: usize,
    budget: usize,
}

impl Writer<'_, '_> {
    fn body(&mut self, params: &[(&str, &'static str)], budget: usize, result: &'static str) {
        (self.places, self.budget) =
            (params.iter().map(|&(name, ty)| (name.into(), ty, true)).collect(), budget);
        while self.budget > 0 && !self.choices.is_exhausted() {
            self.statement(0);
        }
        for (name, ..) in &self.places {
            _ = writeln!(self.out, "trace = trace * 31 + {name} as u64;");
        }
        let value = self.expression(result, 0);
        _ = writeln!(self.out, "return {value};\n}}");
    }

    fn fresh(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn block(&mut self, head: &str, counter: Option<(String, &'static str)>, depth: usize) {
        let scope = self.places.len();
        _ = writeln!(self.out, "{head} {{");
        self.loops += usize::from(counter.is_some());
        self.places.extend(counter.clone().map(|(name, ty)| (name, ty, false)));
        for _ in 0..self.choices.within(1..4).min(self.budget) {
            self.statement(depth + 1);
        }
        self.loops -= usize::from(counter.is_some());
        self.places.truncate(scope);
        self.out += "}\n";
    }

    fn statement(&mut self, depth: usize) {
        self.budget = self.budget.saturating_sub(1);
        let (ty, integer, name) =
            (self.choices.pick(&self.types), self.choices.pick(&self.types[..3]), self.fresh());
        let line = match self.choices.below(if depth < MAX_DEPTH { 16 } else { 9 }) {
            0..=1 => {
                let line = format!("var {name}: {ty} = {};", self.expression(ty, 0));
                self.places.push((name, ty, true));
                line
            }
            2..=6 => {
                let (place, ty) = self.place(true, 0);
                let operators = ["=", "=", "+=", "-=", "*=", "^=", "|=", "&=", "<<=", ">>="];
                format!(
                    "{place} {} {};",
                    self.choices.pick(&operators[..if FLOATS.contains(&ty) { 5 } else { 10 }]),
                    self.expression(ty, 0)
                )
            }
            7 => self
                .choices
                .pick(&[
                    "copy = *p;",
                    "*p = copy;",
                    "shared.cells = copy.cells;",
                    "pair = Pair { y: p.y, x: copy.z };",
                ])
                .into(),
            8 if self.loops > 0 => format!(
                "if {} {{ {}; }}",
                self.condition(0),
                self.choices.pick(&["break", "continue"])
            ),
            8 => format!("trace ^= {};", self.expression("u64", 0)),
            9..=11 => {
                let head = format!("if {}", self.condition(0));
                self.block(&head, None, depth);
                if self.choices.one_in(2) {
                    self.block("else", None, depth);
                }
                return;
            }
            12..=13 => {
                let bound = if self.choices.one_in(2) {
                    format!("{LENGTH} as {integer}")
                } else {
                    format!("({} & 3)", self.expression(integer, 2))
                };
                return self.block(
                    &format!("for {name} in 0..{bound}"),
                    Some((name, integer)),
                    depth,
                );
            }
            14 => {
                let selector = self.expression(integer, 1);
                _ = writeln!(self.out, "match {selector} & 7 {{");
                ["0 =>", "1 | 5 =>", "2 =>", "3 =>", "_ =>"][self.choices.below(4)..]
                    .iter()
                    .for_each(|arm| self.block(arm, None, depth));
                "}".into()
            }
            // A loop with two ways in.
            _ => {
                let condition = self.condition(1);
                _ = writeln!(
                    self.out,
                    "var {name} = 3;\nif {condition} {{ goto {name}_middle; }}\n{name}_top:"
                );
                self.block("", None, depth);
                self.block(&format!("{name}_middle:"), None, depth);
                format!("{name} -= 1;\nif {name} > 0 {{ goto {name}_top; }}")
            }
        };
        _ = writeln!(self.out, "{line}");
    }

    /// A variable, a field or an element, and its type.
    fn place(&mut self, is_written: bool, depth: usize) -> (String, &'static str) {
        let [first, second, third, float] = self.types;
        let record = self.choices.pick(&["p", "copy", "shared"]);
        let (name, ty, is_mutable) = self.places[self.choices.below(self.places.len())].clone();
        match self.choices.below(10) {
            0..=4 if is_mutable || !is_written => (name, ty),
            5 => (format!("{record}.cells[{}]", self.index(depth)), third),
            6 => (format!("table[{}]", self.index(depth)), first),
            7 => {
                if self.choices.one_in(2) {
                    ("pair.x".into(), second)
                } else {
                    ("pair.y".into(), float)
                }
            }
            _ => {
                let (field, ty) = self.choices.pick(&[("x", first), ("y", float), ("z", second)]);
                (format!("{record}.{field}"), ty)
            }
        }
    }

    /// An index that is nearly always in range.
    fn index(&mut self, depth: usize) -> String {
        match self.places.iter().rfind(|(.., is_mutable)| !is_mutable) {
            Some((counter, ..)) if self.choices.one_in(2) => counter.clone(),
            _ => format!(
                "{} % {}",
                self.expression("u32", depth + 2),
                LENGTH + usize::from(self.choices.one_in(200))
            ),
        }
    }

    fn condition(&mut self, depth: usize) -> String {
        if depth < MAX_DEPTH && self.choices.one_in(3) {
            return format!(
                "({} {} !{})",
                self.condition(depth + 2),
                self.choices.pick(&["&&", "||", "^"]),
                self.condition(depth + 2)
            );
        }
        let ty = self.choices.pick(&self.types);
        format!(
            "({} {} {})",
            self.expression(ty, depth + 2),
            self.choices.pick(&["<", "<=", "==", "!=", ">", ">="]),
            self.expression(ty, depth + 2)
        )
    }

    fn expression(&mut self, ty: &'static str, depth: usize) -> String {
        let is_float = FLOATS.contains(&ty);
        match self.choices.below(if depth < MAX_DEPTH { 12 } else { 5 }) {
            0 => format!("({} as u64 as {ty})", self.choices.edge_value(Type::I64) as i64),
            1..=4 => format!("({} as {ty})", self.place(false, depth).0),
            5 if !is_float => format!("({} as {ty})", self.condition(depth + 1)),
            6 if !is_float => format!(
                "({} {} ({} | 1))",
                self.expression(ty, depth + 1),
                self.choices.pick(&["/", "%"]),
                self.expression(ty, depth + 1)
            ),
            7 if !self.functions.is_empty() => {
                let index = self.choices.below(self.functions.len());
                format!(
                    "(f{index}({}, pair, copy, {}) as {ty})",
                    self.expression(self.functions[index].0, depth + 2),
                    self.choices.pick(&["p", "&copy"])
                )
            }
            _ => {
                let operators: &[_] = if is_float {
                    &["+", "-", "*", "/"]
                } else {
                    &["+", "-", "*", "&", "|", "^", "<<", ">>"]
                };
                format!(
                    "({} {} {})",
                    self.expression(ty, depth + 1),
                    self.choices.pick(operators),
                    self.expression(ty, depth + 1)
                )
            }
        }
    }
}
