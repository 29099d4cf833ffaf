//! Tries a rule on every value of its variables, poison included.

use sinopia_ir::{Operation, Type, UndefinedBehaviour, evaluate};
use sinopia_rules::{Leaf, Measure, Node, Rule, Term};

/// Why a term has no value.
enum Stop {
    Undefined,
    DoesNotApply,
}

struct Case<'a> {
    rule: &'a Rule,
    types: &'a [Type],
    /// Each free leaf, with its type and its value.
    unknowns: Vec<(&'a Leaf, Type, Option<u128>)>,
    named: Vec<&'a Term>,
}

/// Whether all cases were tried, which they are if there are at most `max_cases`.
pub(crate) fn check(rule: &Rule, types: &[Type], max_cases: u128) -> Result<bool, String> {
    let named = rule.pattern.subterms().into_iter().filter(|term| term.name.is_some()).collect();
    let mut case = Case { rule, types, unknowns: Vec::new(), named };
    for term in
        [&rule.pattern, &rule.result].into_iter().chain(&rule.guard).flat_map(Term::subterms)
    {
        if let Node::Leaf(
            leaf @ (Leaf::Variable(_)
            | Leaf::Constant(_)
            | Leaf::Measure(Measure::Zeros | Measure::Ones, _)),
        ) = &term.node
            && !case.named.iter().any(|named| named.binding() == term.binding())
            && !case.unknowns.iter().any(|known| known.0 == leaf)
        {
            case.unknowns.push((leaf, types[term.ty], None));
        }
    }
    let choices = |&(leaf, ty, _): &(&Leaf, Type, _)| {
        ty.mask().saturating_add(1 + u128::from(matches!(leaf, Leaf::Variable(_))))
    };
    let count = case.unknowns.iter().map(choices).fold(1, u128::saturating_mul);
    if count > max_cases {
        return Ok(false);
    }
    for mut number in 0..count {
        for unknown in &mut case.unknowns {
            unknown.2 = Some(number % choices(unknown)).filter(|&bits| bits <= unknown.1.mask());
            number /= choices(unknown);
        }
        if case.is_counterexample() {
            return Err(format!("it is wrong for {:?}", case.unknowns));
        }
    }
    Ok(true)
}

impl Case<'_> {
    fn is_counterexample(&self) -> bool {
        if self.rule.guard.as_ref().is_some_and(|guard| !matches!(self.value(guard), Ok(Some(1)))) {
            return false;
        }
        match (self.value(&self.rule.pattern), self.value(&self.rule.result)) {
            (Err(_), _) | (_, Err(Stop::DoesNotApply)) => false,
            (Ok(before), Ok(after)) => before.is_some() && before != after,
            (Ok(_), Err(Stop::Undefined)) => true,
        }
    }

    fn variable(&self, name: &str) -> Result<Option<u128>, Stop> {
        match self.named.iter().find(|term| term.binding() == Some(name)) {
            Some(term) => self.value(term),
            None => Ok(self.unknowns.iter().find(|known| matches!(known.0, Leaf::Variable(known) | Leaf::Constant(known) if known == name)).unwrap().2),
        }
    }

    fn value(&self, term: &Term) -> Result<Option<u128>, Stop> {
        let ty = self.types[term.ty];
        match &term.node {
            Node::Leaf(Leaf::Variable(name) | Leaf::Constant(name)) => self.variable(name),
            Node::Leaf(leaf @ Leaf::Measure(measure @ (Measure::Zeros | Measure::Ones), name)) => {
                let claimed = self
                    .unknowns
                    .iter()
                    .find(|known| known.0 == leaf)
                    .and_then(|known| known.2)
                    .unwrap();
                let expected = if *measure == Measure::Ones { claimed } else { 0 };
                self.variable(name)?
                    .is_none_or(|bits| bits & claimed == expected)
                    .then_some(Some(claimed))
                    .ok_or(Stop::DoesNotApply)
            }
            Node::Leaf(leaf) => {
                leaf.fixed_bits(self.rule, self.types, ty).map(Some).ok_or(Stop::DoesNotApply)
            }
            Node::Operation(opcode, flags, operands) => {
                let mut values = [None; 3];
                for (value, operand) in values.iter_mut().zip(operands) {
                    *value = self.value(operand)?;
                }
                let operation = Operation {
                    opcode: *opcode,
                    flags: *flags,
                    ty,
                    operand_ty: self.types[operands[0].ty],
                };
                match evaluate(operation, &values[..operands.len()]) {
                    Ok(None) | Err(_) if term.is_constant() => Err(Stop::DoesNotApply),
                    result => result.map_err(|_: UndefinedBehaviour| Stop::Undefined),
                }
            }
        }
    }
}
