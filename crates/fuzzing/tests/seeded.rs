//! The fuzzers' checks, on fixed seeds. `SINOPIA_SEEDS=FROM..TO` runs others.

use std::collections::BTreeSet;
use std::ops::Range;

use sinopia::{Compiler, Format, Options};
use sinopia_fuzzing::*;
use sinopia_ir::{Flags, Opcode};

fn seeds(count: u64) -> Range<u64> {
    let parse = |text: String| {
        text.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?))
    };
    std::env::var("SINOPIA_SEEDS")
        .map_or(0..count, |text| parse(text).expect("SINOPIA_SEEDS is FROM..TO"))
}

/// Runs `check` on each seed. Most must give it something to compare.
fn run(count: u64, check: fn(&[u8]) -> Result<Checked, String>) {
    let mut agreed = 0;
    for seed in seeds(count) {
        let result = std::panic::catch_unwind(|| check(&seeded_bytes(seed)))
            .unwrap_or_else(|_| Err("a panic".into()));
        agreed += usize::from(
            result.unwrap_or_else(|finding| panic!("seed {seed}:\n{finding}")) == Checked::Agreed,
        );
    }
    println!("{agreed} of {} agreed, and the rest were discarded", seeds(count).count());
    assert!(4 * agreed >= 3 * seeds(count).count());
}

#[test]
fn passes() {
    run(8000, check_passes);
}

#[test]
fn codegen() {
    run(1500, check_codegen);
}

#[test]
fn pressure() {
    run(500, check_pressure);
}

#[test]
fn allocation() {
    run(4000, check_allocation);
}

#[test]
fn toy() {
    run(150, check_toy);
}

#[test]
fn soundness() {
    run(200, check_soundness);
}

#[test]
fn riscv() {
    let inputs: Vec<_> = seeds(400).map(seeded_bytes).collect();
    let agreed: usize = inputs
        .chunks(200)
        .map(|batch| check_riscv(batch).unwrap_or_else(|finding| panic!("{finding}")))
        .sum();
    assert!(4 * agreed >= 3 * inputs.len());
}

/// `text` with a few bytes changed, dropped or repeated.
fn damaged(text: &str, choices: &mut Choices<'_>) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..choices.below(3) {
        let [at, from] = [(); 2].map(|()| choices.below(bytes.len()));
        let copied = bytes[from..].iter().copied().take(choices.below(12)).collect::<Vec<_>>();
        bytes.splice(at..bytes.len().min(at + choices.below(6)), copied);
    }
    bytes
}

#[test]
fn parsers() {
    run(600, |bytes| {
        let choices = &mut Choices::new(bytes);
        let mut damage = *choices;
        let module =
            random_module(&mut Choices::new(&bytes[..bytes.len().min(300)]), Features::ALL);
        let llvm = Compiler::new(Options::default())
            .and_then(|mut compiler| compiler.emit(&module, Format::Llvm))
            .unwrap();
        check_ir_parser(&damaged(&module.to_string(), &mut damage))?;
        check_llvm_parser(&damaged(&String::from_utf8_lossy(&llvm), &mut damage))?;
        check_pipeline_parser(&damaged(
            &random_pipeline(choices).to_string().repeat(8),
            &mut damage,
        ))?;
        check_profile_parser(&damaged(&"sinprof1\0\0\0\0\0\0\0\0".repeat(4), &mut damage))?;
        check_toy_parser(&damaged(&random_toy(choices), &mut damage))
    });
}

#[test]
fn every_opcode_and_flag_is_generated() {
    let mut seen = BTreeSet::new();
    for subject in (0..3000)
        .filter_map(|seed| Subject::new(&mut Choices::new(&seeded_bytes(seed)), Features::ALL))
    {
        for (func, inst) in subject
            .module
            .functions()
            .flat_map(|func| func.all_insts().map(move |inst| (func, inst)))
        {
            seen.extend(
                func.flags(inst)
                    .iter()
                    .chain([Flags::empty()])
                    .map(|flag| (func.opcode(inst), flag.bits())),
            );
            func.for_each_use(inst, |used| _ = seen.insert((func.opcode(used), 0)));
        }
    }
    for &opcode in Opcode::ALL.iter().filter(|&&opcode| opcode != Opcode::Forward) {
        for flag in opcode.allowed_flags().iter().chain([Flags::empty()]) {
            assert!(
                seen.contains(&(opcode, flag.bits())),
                "{opcode:?} is never generated with {flag:?}"
            );
        }
    }
}
