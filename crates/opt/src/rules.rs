//! Applies rules that are known only at run time: a user's own, and the reverses of `combine`'s.

use sinopia_analysis::{KnownBits, Table, use_counts};
use sinopia_ir::{Builder, Expr, Flags, Function, Opcode, Operation, Type, Value, evaluate};
use sinopia_rules::{
    Constraint, Leaf, Measure, Node, Rule, RuleError, Term, commutations, parse_rules,
};
use smallvec::SmallVec;

use crate::{Context, Outcome};

/// How many operands deep the known bits of a value are looked for.
const KNOWN_BITS_DEPTH: u32 = 3;

/// Rewrite rules, in the language of `docs/rules.md`. Nothing here proves them.
///
/// ```
/// use std::sync::LazyLock;
/// use sinopia_opt::{Action, Pass, Pipeline, Rules};
///
/// static RULES: LazyLock<Rules> =
///     LazyLock::new(|| Rules::parse("(x | y) - (x & y) => x ^ y").unwrap());
/// static MINE: Pass = Pass {
///     name: "mine",
///     summary: "applies my rules",
///     action: Action::Function(|func, context| RULES.apply(func, context)),
/// };
/// assert!(Pipeline::parse_with("sroa,mine,dce", &[&MINE]).is_ok());
/// ```
#[derive(Debug)]
pub struct Rules {
    /// Each rule, with the spellings of its pattern.
    rules: Vec<(Rule, Vec<Term>)>,
}

impl Rules {
    /// The rules that the lines of `text` declare.
    pub fn parse(text: &str) -> Result<Self, RuleError> {
        parse_rules("rules", text).map(Self::new)
    }

    pub(crate) fn new(rules: Vec<Rule>) -> Self {
        let with_spellings = |rule: Rule| {
            let spellings = commutations(&rule.pattern);
            (rule, spellings)
        };
        Self { rules: rules.into_iter().map(with_spellings).collect() }
    }

    /// Rewrites each instruction by the first rule that fits. Each rule that fits is a
    /// [site](Context::takes_site). What is left unused stays for `dce`.
    pub fn apply(&self, func: &mut Function, context: &mut Context<'_>) -> Outcome {
        let (uses, mut outcome) = (use_counts(func), Outcome::Unchanged);
        for &block in context.analyses.order(func).reverse_postorder() {
            let mut cursor = func.cursor(block);
            while let Some(inst) = cursor.next(func) {
                func.resolve_args(inst);
                let mut matches = self.rules.iter().filter_map(|(rule, spellings)| {
                    spellings
                        .iter()
                        .find_map(|pattern| Match::new(func, &uses, rule, pattern, inst))
                });
                if let Some(found) = matches.find(|_| context.takes_site()) {
                    let value = found.build(&mut Builder::before(func, inst), &found.rule.result);
                    func.replace(inst, value);
                    outcome = Outcome::Instructions;
                }
            }
        }
        outcome
    }
}

/// What the names and the types of a rule stand for at one instruction.
struct Match<'r> {
    rule: &'r Rule,
    types: SmallVec<[Type; 4]>,
    values: SmallVec<[(&'r str, Value, KnownBits); 4]>,
    constants: SmallVec<[(&'r str, u128); 4]>,
    /// The constant parts of the pattern, with the bits that each must come to.
    equations: SmallVec<[(&'r Term, u128); 4]>,
}

impl<'r> Match<'r> {
    fn new(
        func: &Function,
        uses: &Table<Value, u32>,
        rule: &'r Rule,
        pattern: &'r Term,
        inst: Value,
    ) -> Option<Self> {
        if !matches!(pattern.node, Node::Operation(root, ..) if root == func.opcode(inst)) {
            return None;
        }
        let (values, constants, equations) = Default::default();
        let types = SmallVec::from_elem(Type::VOID, rule.type_count);
        let mut this = Self { rule, types, values, constants, equations };
        this.descend(func, uses, pattern, inst)?;
        for &constraint in &rule.constraints {
            if let Constraint::Is(variable, ty) = constraint {
                this.bind_type(variable, ty)?;
            }
        }
        let is_typed = rule.constraints.iter().all(|constraint| constraint.allows(&this.types));
        (is_typed && this.solve()).then_some(this)
    }

    fn bind_type(&mut self, variable: usize, ty: Type) -> Option<()> {
        let earlier = std::mem::replace(&mut self.types[variable], ty);
        (earlier == Type::VOID || earlier == ty).then_some(())
    }

    fn descend(
        &mut self,
        func: &Function,
        uses: &Table<Value, u32>,
        term: &'r Term,
        value: Value,
    ) -> Option<()> {
        self.bind_type(term.ty, func.ty(value))?;
        if term.is_constant() {
            let bits = func.as_constant(value)?;
            self.constants.extend(term.binding().map(|name| (name, bits)));
            self.equations.push((term, bits));
            return Some(());
        }
        if let Some(name) = term.binding() {
            self.values.push((name, value, KnownBits::within(func, value, KNOWN_BITS_DEPTH)));
            (self.value(name)?.0 == value).then_some(())?;
        }
        let Node::Operation(opcode, flags, operands) = &term.node else { return Some(()) };
        let fits = func.opcode(value) == *opcode
            && func.flags(value).contains(*flags)
            && (!term.once || uses.get(value) == Some(&1));
        fits.then_some(())?;
        let mut pairs = operands.iter().zip(func.args(value));
        pairs.try_for_each(|(term, &operand)| self.descend(func, uses, term, operand))
    }

    fn value(&self, name: &str) -> Option<(Value, KnownBits)> {
        self.values.iter().find(|bound| bound.0 == name).map(|&(_, value, known)| (value, known))
    }

    /// Looks for constants that make the rule apply. One that the pattern has only inside a
    /// computation, as a reverse's may, is guessed from the constants that were met.
    fn solve(&mut self) -> bool {
        let rule = self.rule;
        let mut terms = [&rule.pattern, &rule.result].into_iter().flat_map(Term::subterms);
        let unknown = terms.find_map(|term| match &term.node {
            Node::Leaf(Leaf::Constant(name)) if self.bits(term).is_none() => Some((name, term.ty)),
            _ => None,
        });
        let Some((name, ty)) = unknown else {
            return self.equations.iter().all(|&(term, bits)| self.bits(term) == Some(bits))
                && rule.guard.as_ref().is_none_or(|guard| self.bits(guard) == Some(1))
                && self.can_build(&rule.result);
        };
        let guesses: Vec<_> =
            self.equations.iter().flat_map(|&(_, met)| self.guesses(met)).collect();
        guesses.into_iter().any(|guess| {
            self.constants.push((name, guess & self.types[ty].mask()));
            self.solve() || self.constants.pop().is_none()
        })
    }

    /// What the usual computations on constants could have made `met` from.
    fn guesses(&self, met: u128) -> impl Iterator<Item = u128> {
        let (power, zeros) = (1u128.unbounded_shl(met as u32), met.trailing_zeros());
        let (before, after) = (met.wrapping_sub(1), met.wrapping_add(1));
        let logarithms = [zeros, before.trailing_zeros()].map(u128::from);
        let clear_bits = self.types.iter().map(move |ty| (!met & ty.mask()).count_ones().into());
        let others = self.equations.iter().map(|&(_, other)| other);
        let quotients =
            others.flat_map(move |other| [met.checked_div(other), met.checked_shr(other as u32)]);
        let simple = [met, met.wrapping_neg(), !met, before, after, power];
        simple.into_iter().chain(logarithms).chain(clear_bits).chain(quotients.flatten())
    }

    /// The value of a constant term; none if it is unknown, poison or undefined.
    fn bits(&self, term: &Term) -> Option<u128> {
        let ty = self.types[term.ty];
        match &term.node {
            Node::Operation(opcode, flags, operands) => {
                let operand_ty = self.types[operands[0].ty];
                let bits = operands.iter().map(|operand| self.bits(operand).map(Some));
                let bits: SmallVec<[_; 3]> = bits.collect::<Option<_>>()?;
                evaluate(Operation { opcode: *opcode, flags: *flags, ty, operand_ty }, &bits)
                    .ok()?
            }
            Node::Leaf(Leaf::Constant(name)) => {
                self.constants.iter().find(|bound| bound.0 == name).map(|bound| bound.1)
            }
            Node::Leaf(Leaf::Measure(Measure::Zeros, name)) => {
                Some(self.value(name)?.1.zeros.into())
            }
            Node::Leaf(Leaf::Measure(Measure::Ones, name)) => Some(self.value(name)?.1.ones.into()),
            Node::Leaf(leaf) => leaf.fixed_bits(self.rule, &self.types, ty),
        }
    }

    fn can_build(&self, term: &Term) -> bool {
        match &term.node {
            _ if term.is_constant() => self.bits(term).is_some(),
            Node::Operation(_, _, operands) => operands.iter().all(|each| self.can_build(each)),
            Node::Leaf(_) => true,
        }
    }

    fn build(&self, builder: &mut Builder<'_>, term: &Term) -> Value {
        let ty = self.types[term.ty];
        match &term.node {
            _ if term.is_constant() => {
                builder.func.constant(ty, self.bits(term).expect("`can_build` computed it"))
            }
            Node::Operation(opcode, flags, operands) => {
                let operands: SmallVec<[_; 3]> =
                    operands.iter().map(|operand| self.build(builder, operand)).collect();
                let expr = Expr::new(*opcode, ty, &operands);
                nearby(builder, expr, *flags).unwrap_or_else(|| builder.expr(expr, *flags))
            }
            Node::Leaf(_) => {
                term.binding().and_then(|name| self.value(name)).expect("it is bound").0
            }
        }
    }
}

/// An instruction shortly before the builder's place that can stand for `expr` with `flags`.
fn nearby(builder: &Builder<'_>, expr: Expr, flags: Flags) -> Option<Value> {
    let (func, sinopia_ir::Place::Before(inst)) = (&*builder.func, builder.place) else {
        return None;
    };
    std::iter::successors(func.prev(inst), |&later| func.prev(later)).take(32).find(|&other| {
        func.expr(other) == expr
            && flags.contains(func.flags(other))
            && expr.opcode != Opcode::Freeze
    })
}
