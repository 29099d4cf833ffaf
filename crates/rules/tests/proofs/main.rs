//! Every rule is right: proved by Z3, and tried on all operands by the IR's own evaluator.
//!
//! `SINOPIA_ALL_WIDTHS=1` proves each rule at every width instead of a few.

mod exhaustive;
mod z3;

use rayon::prelude::*;
use sinopia_ir::Type;
use sinopia_rules::{Rule, builtin_rules, parse_rules, reverse_rules};

use crate::z3::Verdict;

fn types(widths: impl IntoIterator<Item = u32>) -> Vec<Type> {
    widths.into_iter().map(Type::int).chain([Type::PTR, Type::F32, Type::F64]).collect()
}

/// Sinopia's rules, and the reverses that they declare.
fn both_ways() -> Vec<Rule> {
    let rules = builtin_rules().unwrap();
    let named = |rule: Rule| Rule { origin: format!("{}, reversed", rule.origin), ..rule };
    let reverses = reverse_rules(&rules);
    rules.into_iter().chain(reverses.into_iter().map(named)).collect()
}

fn widest(types: &[Type]) -> u32 {
    types.iter().map(|ty| ty.bits()).max().unwrap_or_default()
}

/// How many instances of `rule` were proved, of how many; or what is wrong with it.
fn check(rule: &Rule, candidates: &[Type]) -> Result<(usize, usize), String> {
    let fault = |what: String| format!("{}: {what}", rule.origin);
    let mut instances = rule.instances(candidates);
    instances.sort_by_key(|types| widest(types));
    let proved = match z3::prove(rule, &instances) {
        Verdict::Proved(count) => count,
        Verdict::NeverApplies => return Err(fault("it never applies".into())),
        Verdict::Refuted(types, model) => {
            return Err(fault(format!("it is wrong for {types:?}\n{model}")));
        }
    };
    // What Z3 gave up on must at least hold for bytes, or for the narrowest types that it takes.
    let narrowest = instances.first().map_or(8, |types| widest(types).max(8));
    for types in instances[proved..].iter().filter(|types| widest(types) <= narrowest) {
        if !exhaustive::check(rule, types, 1 << 27).map_err(fault)? {
            return Err(fault(format!("for {types:?} it is neither proved nor tried in full")));
        }
    }
    Ok((proved, instances.len()))
}

#[test]
fn every_rule_is_proved() {
    let all_widths = std::env::var_os("SINOPIA_ALL_WIDTHS").is_some();
    let candidates =
        if all_widths { types((1..=64).chain([128])) } else { types([1, 5, 8, 32, 64]) };
    let rules = both_ways();
    let results: Vec<_> = rules.par_iter().map(|rule| check(rule, &candidates)).collect();
    let faults: Vec<_> = results.iter().filter_map(|result| result.clone().err()).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    let counts = || results.iter().flatten();
    println!(
        "{} rules, {} proved at every type tried; {} of {} instances proved",
        rules.len(),
        counts().filter(|(proved, all)| proved == all).count(),
        counts().map(|count| count.0).sum::<usize>(),
        counts().map(|count| count.1).sum::<usize>(),
    );
}

#[test]
fn the_evaluator_agrees_on_narrow_integers() {
    both_ways().par_iter().for_each(|rule| {
        for types in rule.instances(&[1, 2, 3].map(Type::int)) {
            let result = exhaustive::check(rule, &types, 1 << 13);
            assert!(result.is_ok(), "{}: {result:?}", rule.origin);
        }
    });
}

#[test]
fn wrong_rules_are_refuted_both_ways() {
    let wrong = [
        "add.nsw(add.nsw(x, A), B) => add.nsw(x, A + B)",
        "select(c, x, 0) => c & x",
        "sdiv(x, A) => ashr(x, ctz(A))  if popcnt(A) == 1",
        "x & A => x  if A | ones(x) == -1",
        "x >> y => udiv(x, 1 << y)",
    ];
    for text in wrong {
        let rule = &parse_rules("test", text).unwrap()[0];
        let instances = rule.instances(&[1, 4].map(Type::int));
        assert!(matches!(z3::prove(rule, &instances), Verdict::Refuted(..)), "{text}");
        assert!(
            instances.iter().any(|types| exhaustive::check(rule, types, 1 << 16).is_err()),
            "{text}"
        );
    }
    for text in ["fadd(x, 0.0) => x", "x + A => x  if A < 0"] {
        assert!(check(&parse_rules("test", text).unwrap()[0], &types([8])).is_err(), "{text}");
    }
}

#[test]
fn a_reverse_needs_a_proof_of_its_own() {
    let rules = parse_rules("test", "select(c, x, 0) <=> c & x").unwrap();
    assert!(check(&rules[0], &types([1])).is_err());
    assert!(check(&rules[0].reversed().unwrap(), &types([1])).is_ok());
    let rule = &parse_rules("test", "udiv(x, 1 << y) <=> x >> y").unwrap()[0];
    assert!(check(rule, &types([8])).is_ok());
    assert!(check(&rule.reversed().unwrap(), &types([8])).is_err());
    assert!(parse_rules("test", "(x + y) - x <=> -(-y)").is_err());
}
