//! The rewrite rules of `combine`, each declared once, as a line of `rules/*.rules`.
//!
//! ```text
//! (x + A) + B => x + (A + B)
//! x * A => x << ctz(A)  if popcnt(A) == 1
//! op(x, x) => x  for op in and or
//! ```
//!
//! Patterns, results and guards are all terms over the IR's own operations, so the IR's one
//! evaluator gives them their meaning. `docs/rules.md` describes the language.

mod matcher;
mod parse;
mod reverse;
mod smt;
mod term;
mod typing;
mod variants;

pub use matcher::generate_matcher;
pub use reverse::reverse_rules;
pub use smt::Obligation;
pub use term::{Leaf, Measure, Node, Rule, Term, TypeVar};
pub use typing::Constraint;
pub use variants::commutations;

/// The rule files, by name. Earlier rules are tried first.
const FILES: [(&str, &str); 7] = [
    ("arithmetic.rules", include_str!("../rules/arithmetic.rules")),
    ("bits.rules", include_str!("../rules/bits.rules")),
    ("shifts.rules", include_str!("../rules/shifts.rules")),
    ("casts.rules", include_str!("../rules/casts.rules")),
    ("compare.rules", include_str!("../rules/compare.rules")),
    ("select.rules", include_str!("../rules/select.rules")),
    ("float.rules", include_str!("../rules/float.rules")),
];

/// A declaration that is not a rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{origin}: {cause}")]
pub struct RuleError {
    /// The file and line.
    pub origin: String,
    /// What is wrong.
    pub cause: String,
}

/// The rules that `text` declares, with `for` clauses and optional flags spelled out.
pub fn parse_rules(file: &str, text: &str) -> Result<Vec<Rule>, RuleError> {
    let mut rules = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let origin = format!("{file}:{}", index + 1);
        let fault = |cause| RuleError { origin: origin.clone(), cause };
        let tokens = parse::tokenize(line);
        if !tokens.is_empty() {
            for tokens in variants::spell_out(&tokens).map_err(fault)? {
                let rule = parse::rule(&origin, &tokens).and_then(typing::infer).map_err(fault)?;
                if rule.is_reversible {
                    rule.reversed().map_err(fault)?;
                }
                rules.push(rule);
            }
        }
    }
    Ok(rules)
}

/// Sinopia's own rules.
pub fn builtin_rules() -> Result<Vec<Rule>, RuleError> {
    let files =
        FILES.iter().map(|(file, text)| parse_rules(file, text)).collect::<Result<Vec<_>, _>>()?;
    Ok(files.concat())
}
