//! The fuzzers' checks, on fixed seeds. `SINOPIA_SEEDS=FROM..TO` runs others.

use std::collections::BTreeSet;
use std::ops::Range;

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
    run(5000, check_passes);
}

#[test]
fn every_opcode_and_flag_is_generated() {
    let mut seen = BTreeSet::new();
    for subject in (0..1500)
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
