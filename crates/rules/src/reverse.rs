//! Rules backwards, for the search.
//!
//! The reverse looks for the result and builds the pattern, without its flags. A constant part of
//! the result, such as `ctz(A)`, then stands in a pattern: it matches a constant if there is an `A`
//! that gives it and satisfies the guard. The proof covers every such `A`.

use sinopia_ir::Flags;

use crate::{Constraint, Leaf, Node, Rule, Term};

impl Rule {
    /// The rule from its result back to its pattern, or why that cannot be matched. Whether it is
    /// right is for a proof of its own to say.
    pub fn reversed(&self) -> Result<Self, String> {
        let (pattern, result) = (self.result.clone(), plain(&self.pattern));
        if pattern.is_constant() || matches!(pattern.node, Node::Leaf(_)) {
            return Err("the reverse would match everything".into());
        }
        if variables(&pattern) != variables(&result) {
            return Err("the reverse would have to invent a variable".into());
        }
        let is_fixed = |ty| {
            self.constraints.iter().any(|each| matches!(*each, Constraint::Is(it, _) if it == ty))
        };
        if !(0..self.type_count).all(|ty| is_fixed(ty) || meets_type(&pattern, ty)) {
            return Err("the reverse would have to invent a type".into());
        }
        Ok(Self { pattern, result, is_reversible: false, ..self.clone() })
    }
}

/// The reverses of those `rules` that are declared to have one. A variant that only adds flags
/// gives none, since the reverse of the plain one covers it.
pub fn reverse_rules(rules: &[Rule]) -> Vec<Rule> {
    let mut reverses: Vec<Rule> = Vec::new();
    for reverse in rules.iter().filter(|rule| rule.is_reversible).flat_map(Rule::reversed) {
        reverses
            .retain(|other| (&other.origin, &other.result) != (&reverse.origin, &reverse.result));
        reverses.push(reverse);
    }
    reverses
}

/// `term` without what only a pattern may have, and without flags.
fn plain(term: &Term) -> Term {
    let node = match &term.node {
        Node::Operation(opcode, _, operands) => {
            Node::Operation(*opcode, Flags::empty(), operands.iter().map(plain).collect())
        }
        leaf => leaf.clone(),
    };
    Term { ty: term.ty, ..Term::new(node) }
}

fn variables(term: &Term) -> std::collections::BTreeSet<&str> {
    let is_variable = |term: &&Term| matches!(term.node, Node::Leaf(Leaf::Variable(_)));
    term.subterms().into_iter().filter(is_variable).filter_map(Term::binding).collect()
}

/// Whether matching `pattern` meets a value of type `ty`. The inside of a constant is not met.
fn meets_type(pattern: &Term, ty: usize) -> bool {
    pattern.ty == ty
        || matches!(&pattern.node, Node::Operation(_, _, operands)
            if !pattern.is_constant() && operands.iter().any(|operand| meets_type(operand, ty)))
}
