//! Damaged copies of the test programs must give an error or compile, and never a panic or a bug.

use std::fs;
use std::panic::catch_unwind;

use libtest_mimic::Trial;
use sinopia::{Compiler, Error, Format, Options, Source};

use crate::support::{TARGETS, Verdict, file_name, files, succeed};

const MUTANTS_PER_FILE: usize = 150;

pub(crate) fn trials() -> Vec<Trial> {
    let paths = [files("tests/toy", &["toy"]), files("tests/ir", &["sir"])].concat().into_iter();
    let trial = |path: std::path::PathBuf| {
        Trial::test(format!("mutations::{}", file_name(&path)), move || {
            let (name, text) = (file_name(&path), fs::read_to_string(&path)?);
            survive(name, &text)?;
            let module = Compiler::new(Options::default())?.read(&Source::new(name, text)?)?;
            survive("printed.sir", &module.to_string())
        })
    };
    paths.map(trial).chain([Trial::test("mutations::debug_metadata", debug_metadata)]).collect()
}

fn debug_metadata() -> Verdict {
    files("tests/debug", &["c"]).into_iter().try_for_each(|path| {
        let flags = ["-g", "-S", "-emit-llvm", "-o", "-"];
        survive("described.ll", &succeed(TARGETS[0].clang().args(flags).arg(path))?)
    })
}

fn survive(name: &str, text: &str) -> Verdict {
    let is_word =
        |byte: &u8| byte.is_ascii_alphanumeric() || b"_%@$".contains(byte) || !byte.is_ascii();
    let tokens = text.as_bytes().chunk_by(|a, b| is_word(a) && is_word(b));
    let tokens: Vec<_> = tokens.flat_map(str::from_utf8).collect();
    let solid: Vec<_> = (0..tokens.len()).filter(|&at| !tokens[at].trim().is_empty()).collect();
    let mut random = fastrand::Rng::with_seed(text.len() as u64);
    for debug in [true, false].into_iter().cycle().take(MUTANTS_PER_FILE) {
        let mut mutant = tokens.clone();
        let at = solid[random.usize(..solid.len())];
        let mut others =
            std::iter::repeat_with(|| tokens[solid[random.usize(..solid.len())]]).take(20);
        // A token that starts alike more often gets past the parser.
        let first = others.next().unwrap_or_default();
        let alike = others.find(|other| other.as_bytes()[0] / 16 == tokens[at].as_bytes()[0] / 16);
        mutant[at] = ["", first, alike.unwrap_or(first), alike.unwrap_or(first)][random.usize(..4)];
        let mutant = mutant.concat();
        let outcome = catch_unwind(|| {
            let mut compiler =
                Compiler::new(Options { verify: true, debug, ..Options::default() })?;
            compiler.compile(&Source::new(name, &mutant)?, Format::Object)
        });
        match outcome {
            Ok(Err(error @ Error::Bug(_))) => return Err(format!("{error}, for:\n{mutant}").into()),
            Ok(Err(error)) => assert!(!error.to_string().is_empty()),
            Ok(Ok(object)) => assert!(object.starts_with(b"\x7fELF")),
            Err(_) => return Err(format!("a panic, for:\n{mutant}").into()),
        }
    }
    Ok(())
}
