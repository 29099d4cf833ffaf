//! The left sides of the rewrite rules, which chance alone would seldom build.

use std::collections::HashMap;
use std::sync::LazyLock;

use sinopia_ir::{Opcode, Type, Value};
use sinopia_rules::{Leaf, Node, Rule, Term, builtin_rules};

use super::Generator;

/// The rules on numbers alone; arithmetic on a pointer's bits would differ from run to run.
static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let mut rules = builtin_rules().expect("the rules parse");
    rules.retain(|rule| {
        !rule
            .instances(&[Type::I1, Type::I8, Type::I16, Type::I64, Type::F32, Type::F64])
            .is_empty()
    });
    rules.retain(|rule| {
        !rule
            .pattern
            .subterms()
            .iter()
            .any(|term| matches!(term.node, Node::Operation(Opcode::Bitcast, ..)))
    });
    rules
});

struct Instance<'r> {
    rule: &'r Rule,
    types: Vec<Type>,
    bound: HashMap<&'r str, Value>,
}

impl Generator<'_, '_> {
    pub(super) fn rule_pattern(&mut self) {
        let rule = &RULES[self.choices.below(RULES.len())];
        let mut instances =
            rule.instances(&[&self.world.types[..], &[Type::I1, Type::I16]].concat());
        if !instances.is_empty() {
            let types = instances.swap_remove(self.choices.below(instances.len()));
            let value = self.term(
                &mut Instance { rule, types, bound: HashMap::new() },
                &rule.pattern,
                None,
            );
            self.assign(value);
        }
    }

    /// A value that matches `term`, which is the right operand of `right_of` if that is given.
    fn term<'r>(
        &mut self,
        instance: &mut Instance<'r>,
        term: &'r Term,
        right_of: Option<Opcode>,
    ) -> Value {
        let ty = instance.types[term.ty];
        if let Some(&known) = term.binding().and_then(|name| instance.bound.get(name)) {
            return known;
        }
        let mut value = match &term.node {
            Node::Leaf(Leaf::Variable(_)) if ty.is_int() && self.choices.one_in(2) => {
                let mask = self.choices.pick(&[7, 0x3c, 0xff, i64::MAX]);
                self.small(ty, mask)
            }
            Node::Leaf(Leaf::Variable(_)) => self.operand(ty),
            Node::Leaf(leaf) => match leaf.fixed_bits(instance.rule, &instance.types, ty) {
                Some(bits) => self.builder.func.constant(ty, bits),
                None => self.constant(ty),
            },
            Node::Operation(opcode, flags, operands) => {
                let operand = |(index, operand)| {
                    self.term(instance, operand, (index == 1).then_some(*opcode))
                };
                let operands: Vec<_> = operands.iter().enumerate().map(operand).collect();
                self.builder.inst(*opcode, *flags, ty, &operands)
            }
        };
        if let Some(user) =
            right_of.filter(|_| matches!(term.node, Node::Leaf(_)) || !self.choices.one_in(4))
        {
            value = self.safe_right_operand(user, value);
        }
        instance.bound.extend(term.binding().map(|name| (name, value)));
        value
    }
}
