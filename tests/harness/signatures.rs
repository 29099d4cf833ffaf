//! Generated C signatures, called in both directions between our code and gcc's.
//!
//! Each type has a `given` and a `seen` array, with an element for each position. A caller passes the
//! given values, a callee stores what it sees, and the result goes back the same way. `signatures.c`
//! then compares the two, field by field.

use std::fmt::Write;
use std::process::Command;

use fastrand::Rng;
use libtest_mimic::Trial;

use crate::support::{BACKENDS, TARGETS, Target, Verdict, folder_with, same, sinopia, succeed};

const BATCHES: u64 = 8;
const SIGNATURES_IN_BATCH: usize = 250;
const STRUCTS: usize = 70;
/// Parameters come before this position, which is the result's.
const RESULT: usize = 23;

/// Each scalar in the toy language, in C, and as C's `...` takes it.
const SCALARS: [[&str; 3]; 12] = [
    ["f32", "float", "double"],
    ["f64", "double", "double"],
    ["*u8", "void *", "void *"],
    ["bool", "_Bool", "int"],
    ["i8", "int8_t", "int"],
    ["u8", "uint8_t", "int"],
    ["i16", "int16_t", "int"],
    ["u16", "uint16_t", "int"],
    ["i32", "int32_t", "int32_t"],
    ["u32", "uint32_t", "uint32_t"],
    ["i64", "int64_t", "int64_t"],
    ["u64", "uint64_t", "uint64_t"],
];
const FIRST_INTEGER: usize = 3;

pub(crate) fn trials() -> Vec<Trial> {
    let trial = |target: Target, seed| {
        Trial::test(format!("signatures::{}::{seed}", target.name), move || check(target, seed))
    };
    TARGETS
        .into_iter()
        .flat_map(|target| (0..BATCHES).map(move |seed| trial(target, seed)))
        .collect()
}

fn check(target: Target, seed: u64) -> Verdict {
    let Generator { toy, c, .. } = Generator::run(seed);
    let folder = folder_with(&[("ours.toy", &toy), ("theirs.c", &c)])?;
    // Optimised code relies on the extension of narrow integers. It is slow to make, so little is.
    let (theirs, ours) = (if seed < 2 { "-O1" } else { "-O0" }, ["-O2", "-O0"][seed as usize % 2]);
    succeed(Command::new(target.gcc).args([theirs, "-w", "-c", "theirs.c"]).current_dir(&folder))?;
    BACKENDS.into_iter().try_for_each(|backend| {
        let flags = ["run", ours, "--target", target.name, "--backend", backend];
        let output = succeed(sinopia(folder.path(), &flags).args(["ours.toy", "theirs.o"]))?;
        same(backend, &format!("{SIGNATURES_IN_BATCH} signatures\n"), &output)
    })
}

/// Writes the two halves of a program. Types are numbered: the scalars, and then the structs.
struct Generator {
    rng: Rng,
    toy: String,
    c: String,
    /// How many scalars each type holds.
    sizes: Vec<usize>,
}

fn toy_type(ty: usize) -> String {
    SCALARS.get(ty).map_or(format!("T{ty}"), |names| names[0].into())
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

impl Generator {
    fn run(seed: u64) -> Generator {
        let (rng, c) = (Rng::with_seed(seed), include_str!("signatures.c").into());
        let mut this = Generator { rng, toy: String::new(), c, sizes: vec![1; SCALARS.len()] };
        for (ty, [_, name, _]) in SCALARS.iter().enumerate() {
            _ = writeln!(this.c, "typedef {name} T{ty}; SCALAR({ty})");
        }
        (0..STRUCTS).for_each(|_| this.structure());
        _ = writeln!(this.toy, "pub var wide: [i64; {}];", RESULT + 1);
        for ty in 0..this.sizes.len() {
            let array = format!("[{}; {}]", toy_type(ty), RESULT + 1);
            _ = writeln!(this.toy, "pub var given{ty}: {array}; pub var seen{ty}: {array};");
        }
        let rows = list((0..SIGNATURES_IN_BATCH).map(|index| this.signature(index)));
        let types = list((0..this.sizes.len()).map(|ty| format!("TYPE({ty})")));
        _ = writeln!(this.c, "const struct type types[] = {{ {types}, {{ 0 }} }};");
        _ = writeln!(this.c, "const struct signature signatures[] = {{ {rows}, {{ 0 }} }};");
        this
    }

    /// A scalar, which is a float `floats` times in eight.
    fn scalar(&mut self, floats: u8) -> usize {
        if self.rng.u8(..8) < floats {
            self.rng.usize(..2)
        } else {
            self.rng.usize(2..SCALARS.len())
        }
    }

    /// Most are small, since that is where the conventions have their rules.
    fn structure(&mut self) {
        let (ty, floats) = (self.sizes.len(), self.rng.u8(..=8));
        let (mut toy, mut c, mut visits, mut size) =
            (String::new(), String::new(), String::new(), 0);
        for field in 0..[1, 1, 2, 2, 2, 2, 3, 3, 4, 6][self.rng.usize(..10)] {
            let nested = Some(self.rng.usize(..ty)).filter(|&inner| self.sizes[inner] < 4);
            let inner =
                nested.filter(|_| self.rng.u8(..3) == 0).unwrap_or_else(|| self.scalar(floats));
            let length =
                (self.rng.u8(..5) == 0).then(|| [1, 1, 2, 2, 3, 5, 17][self.rng.usize(..7)]);
            let (name, count) = (toy_type(inner), length.unwrap_or(1));
            _ = write!(
                toy,
                "f{field}: {}, ",
                length.map_or(name.clone(), |n| format!("[{name}; {n}]"))
            );
            _ = write!(
                c,
                "T{inner} f{field}{}; ",
                length.map_or(String::new(), |n| format!("[{n}]"))
            );
            _ = write!(visits, "FIELD({inner}, f{field}, {count}) ");
            size += count * self.sizes[inner];
        }
        _ = writeln!(self.toy, "struct T{ty} {{ {toy} }}");
        _ = writeln!(self.c, "typedef struct {{ {c} }} T{ty}; STRUCT({ty}, {visits})");
        self.sizes.push(size);
    }

    /// Writes a callee and a caller in each language, and returns their row of the table.
    fn signature(&mut self, index: usize) -> String {
        let (floats, structs) = (self.rng.u8(..=8), self.rng.u8(..=8));
        let longest = if self.rng.bool() { 6 } else { RESULT };
        let count = self.rng.usize(1..=longest);
        let pick = |position| match self.rng.u8(..8) < structs {
            true => (position, self.rng.usize(SCALARS.len()..self.sizes.len())),
            false => (position, self.scalar(floats)),
        };
        let values: Vec<_> = (0..count).chain([RESULT]).map(pick).collect();
        let (params, result) = (&values[..count], values[count].1);
        // Only C can define a variadic function.
        let fixed = if self.rng.u8(..4) == 0 { self.rng.usize(1..=count) } else { count };
        let (named, rest) = (&params[..fixed], if fixed < count { ", ..." } else { "" });

        let in_toy = |params: &[(usize, usize)]| {
            list(params.iter().map(|&(at, ty)| format!("a{at}: {}", toy_type(ty))))
        };
        let in_c =
            |params: &[(usize, usize)]| list(params.iter().map(|(at, ty)| format!("T{ty} a{at}")));
        let args = list(params.iter().map(|(at, ty)| format!("given{ty}[{at}]")));
        let keep = |values: &[(usize, usize)], widen: &str| -> String {
            let keep = |&(at, ty): &(usize, usize)| match ty {
                FIRST_INTEGER.. if ty < SCALARS.len() => {
                    format!("seen{ty}[{at}] = a{at}; wide[{at}] = a{at}{widen}; ")
                }
                _ => format!("seen{ty}[{at}] = a{at}; "),
            };
            values.iter().map(keep).collect()
        };
        let fetch = |&(at, ty): &(usize, usize)| {
            let promoted = SCALARS.get(ty).map_or(format!("T{ty}"), |names| names[2].into());
            format!("T{ty} a{at} = va_arg(rest, {promoted}); ")
        };
        let mut fetches: String = params[fixed..].iter().map(fetch).collect();
        if fixed < count {
            fetches = format!("va_list rest; va_start(rest, a{}); {fetches}", fixed - 1);
        }
        let (returned, give) = (toy_type(result), format!("return given{result}[{RESULT}];"));
        let [toy_params, toy_result] = [params, &values[count..]].map(|part| keep(part, " as i64"));
        let [c_params, c_result] = [params, &values[count..]].map(|part| keep(part, ""));
        _ = writeln!(
            self.toy,
            "extern fn theirs{index}({}{rest}) -> {returned};
             pub fn ours{index}({}) -> {returned} {{ {toy_params}{give} }}
             pub fn call_theirs{index}() {{ let a{RESULT} = theirs{index}({args}); {toy_result}}}",
            in_toy(named),
            in_toy(params),
        );
        _ = writeln!(
            self.c,
            "T{result} ours{index}({}); void call_theirs{index}(void);
             T{result} theirs{index}({}{rest}) {{ {fetches}{c_params}{give} }}
             void call_ours{index}(void) {{ T{result} a{RESULT} = ours{index}({args}); {c_result}}}",
            in_c(params),
            in_c(named),
        );
        let values = list(values.iter().map(|(at, ty)| format!("{{ {at}, {ty} }}")));
        format!("{{ {{ call_theirs{index}, call_ours{index} }}, {}, {{ {values} }} }}\n", count + 1)
    }
}
