//! Infers the types in a rule from the shapes of its operations.
//!
//! A rule applies only where it is well typed. So `trunc(zext(x)) => x` needs no guard to say that
//! the two types are equal, nor `trunc(zext(x)) => zext(x)` to say that `x` is the narrower.

use std::collections::HashMap;

use sinopia_ir::{Class, Resize, Shape, Type};

use crate::{Leaf, Measure, Node, Rule, Term, TypeVar};

/// A condition on the types of a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    /// The type is this one.
    Is(TypeVar, Type),
    /// The type is of this class.
    In(TypeVar, Class),
    /// The second type has this relation to the first.
    Resized(TypeVar, TypeVar, Resize),
}

impl Constraint {
    /// Whether it can hold when the first type variables stand for `types`.
    pub fn allows(self, types: &[Type]) -> bool {
        match self {
            Self::Is(ty, expected) => types.get(ty).is_none_or(|&ty| ty == expected),
            Self::In(ty, class) => types.get(ty).is_none_or(|&ty| class.admits(ty)),
            Self::Resized(from, to, resize) => types
                .get(from)
                .zip(types.get(to))
                .is_none_or(|(&from, &to)| resize.admits(from, to)),
        }
    }
}

/// Gives each term of `rule` its type, and the rule its constraints.
pub(crate) fn infer(mut rule: Rule) -> Result<Rule, String> {
    let mut inference = Inference { binding: true, ..Inference::default() };
    let ty = inference.fresh();
    inference.check(&mut rule.pattern, ty)?;
    inference.binding = false;
    inference.check(&mut rule.result, ty)?;
    if let Some(guard) = &mut rule.guard {
        let truth = inference.exactly(Type::I1);
        inference.check(guard, truth)?;
    }

    // Where nothing else decides the type of `width(x)`, it is that of `x`.
    for (ty, measured) in std::mem::take(&mut inference.measures) {
        let is_same = |other: TypeVar| inference.root(other) == inference.root(ty);
        if !rule.pattern.subterms().iter().any(|term| is_same(term.ty)) {
            inference.unify(ty, measured);
        }
    }

    let mut roots = Vec::new();
    let mut number = |ty: TypeVar| {
        let root = inference.root(ty);
        roots.iter().position(|&known| known == root).unwrap_or_else(|| {
            roots.push(root);
            roots.len() - 1
        })
    };
    for term in [&mut rule.pattern, &mut rule.result].into_iter().chain(&mut rule.guard) {
        renumber(term, &mut number);
    }
    for &constraint in &inference.constraints {
        let constraint = match constraint {
            Constraint::Is(ty, expected) => Constraint::Is(number(ty), expected),
            Constraint::In(ty, class) => Constraint::In(number(ty), class),
            Constraint::Resized(from, to, resize) => {
                Constraint::Resized(number(from), number(to), resize)
            }
        };
        if !rule.constraints.contains(&constraint) {
            rule.constraints.push(constraint);
        }
    }
    rule.type_count = roots.len();

    let is_fixed = |ty| {
        rule.constraints
            .iter()
            .any(|constraint| matches!(*constraint, Constraint::Is(fixed, _) if fixed == ty))
    };
    let is_matched = |ty| rule.pattern.subterms().iter().any(|term| term.ty == ty);
    if (0..rule.type_count).all(|ty| is_fixed(ty) || is_matched(ty)) {
        Ok(rule)
    } else {
        Err("the pattern does not decide every type".into())
    }
}

fn renumber(term: &mut Term, number: &mut impl FnMut(TypeVar) -> TypeVar) {
    term.ty = number(term.ty);
    if let Node::Operation(_, _, operands) = &mut term.node {
        operands.iter_mut().for_each(|operand| renumber(operand, number));
    }
}

#[derive(Default)]
struct Inference {
    /// A union-find forest of the type variables that must be equal.
    parents: Vec<TypeVar>,
    constraints: Vec<Constraint>,
    names: HashMap<String, TypeVar>,
    /// The type of each measure, and of what it measures.
    measures: Vec<(TypeVar, TypeVar)>,
    /// Whether an unknown name is introduced, as in a pattern, or is a mistake.
    binding: bool,
}

impl Inference {
    fn fresh(&mut self) -> TypeVar {
        self.parents.push(self.parents.len());
        self.parents.len() - 1
    }

    fn exactly(&mut self, expected: Type) -> TypeVar {
        let known = self.constraints.iter().find_map(|constraint| match *constraint {
            Constraint::Is(ty, fixed) if fixed == expected => Some(ty),
            _ => None,
        });
        known.unwrap_or_else(|| {
            let ty = self.fresh();
            self.constraints.push(Constraint::Is(ty, expected));
            ty
        })
    }

    fn root(&self, ty: TypeVar) -> TypeVar {
        if self.parents[ty] == ty { ty } else { self.root(self.parents[ty]) }
    }

    fn unify(&mut self, a: TypeVar, b: TypeVar) {
        let (a, b) = (self.root(a), self.root(b));
        self.parents[a] = b;
    }

    fn within(&mut self, ty: TypeVar, class: Class) -> TypeVar {
        self.constraints.push(Constraint::In(ty, class));
        ty
    }

    fn named(&mut self, name: &str) -> Result<TypeVar, String> {
        if self.binding && !self.names.contains_key(name) {
            let ty = self.fresh();
            self.names.insert(name.into(), ty);
        }
        self.names.get(name).copied().ok_or_else(|| format!("the pattern does not bind `{name}`"))
    }

    fn check(&mut self, term: &mut Term, ty: TypeVar) -> Result<(), String> {
        term.ty = ty;
        if let Some(name) = term.binding() {
            let named = self.named(name)?;
            self.unify(ty, named);
        }
        match term.annotation.as_deref() {
            None => {}
            Some("int") => _ = self.within(ty, Class::Int),
            Some(name) => {
                let stated =
                    self.exactly(name.parse().map_err(|()| format!("`{name}` is not a type"))?);
                self.unify(ty, stated);
            }
        }
        match &mut term.node {
            Node::Operation(opcode, _, operands) => {
                for (ty, operand) in
                    self.operand_types(opcode.shape(), ty).into_iter().zip(operands)
                {
                    self.check(operand, ty)?;
                }
            }
            Node::Leaf(Leaf::Variable(_) | Leaf::Constant(_)) => {}
            Node::Leaf(Leaf::Float(_)) => _ = self.within(ty, Class::Float),
            Node::Leaf(Leaf::Integer(_) | Leaf::Min | Leaf::Max) => {
                _ = self.within(ty, Class::IntOrPtr)
            }
            Node::Leaf(Leaf::Measure(measure, name)) => {
                let measured = self.named(name)?;
                if matches!(measure, Measure::Zeros | Measure::Ones) {
                    self.unify(ty, measured);
                }
                self.measures.push((ty, measured));
                self.within(ty, Class::Int);
            }
        }
        Ok(())
    }

    fn operand_types(&mut self, shape: Shape, result: TypeVar) -> Vec<TypeVar> {
        let mut fix_result = |expected| {
            let fixed = self.exactly(expected);
            self.unify(result, fixed);
        };
        match shape {
            Shape::Unary(class) | Shape::Binary(class) => vec![self.within(result, class); 2],
            Shape::Compare(class) => {
                fix_result(Type::I1);
                let operand = self.fresh();
                vec![self.within(operand, class); 2]
            }
            Shape::Cast(from, to, resize) => {
                let operand = self.fresh();
                self.constraints.extend([
                    Constraint::In(result, to),
                    Constraint::Resized(operand, result, resize),
                ]);
                vec![self.within(operand, from)]
            }
            Shape::Select => vec![self.exactly(Type::I1), result, result],
            Shape::Fixed(operands, fixed) => {
                fix_result(fixed);
                operands.iter().map(|&operand| self.exactly(operand)).collect()
            }
            _ => unreachable!("the parser admits only pure operations"),
        }
    }
}
