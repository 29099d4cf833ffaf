//! Reads one rule.

use sinopia_ir::{Flags, Opcode};

use crate::{Leaf, Measure, Node, Rule, Term};

/// The infix operators, loosest first. Comparisons and `>>` are unsigned.
const OPERATORS: [&[(&str, Opcode)]; 9] = [
    &[("||", Opcode::Or)],
    &[("&&", Opcode::And)],
    &[
        ("==", Opcode::Eq),
        ("!=", Opcode::Ne),
        ("<", Opcode::Ult),
        ("<=", Opcode::Ule),
        (">", Opcode::Ugt),
        (">=", Opcode::Uge),
    ],
    &[("|", Opcode::Or)],
    &[("^", Opcode::Xor)],
    &[("&", Opcode::And)],
    &[("<<", Opcode::Shl), (">>", Opcode::Lshr)],
    &[("+", Opcode::Add), ("-", Opcode::Sub)],
    &[("*", Opcode::Mul)],
];

const MEASURES: [(&str, Measure); 4] = [
    ("width", Measure::Width),
    ("mask", Measure::Mask),
    ("zeros", Measure::Zeros),
    ("ones", Measure::Ones),
];

/// The words, numbers and signs of `line`, up to any `#`.
pub(crate) fn tokenize(line: &str) -> Vec<&str> {
    let mut rest = line.split('#').next().unwrap_or_default().trim_start();
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let run = |part: fn(char) -> bool| rest.find(|c| !part(c)).unwrap_or(rest.len());
        let is_pair = ["=>", "||", "&&", "==", "!=", "<=", ">=", "<<", ">>"]
            .iter()
            .any(|pair| rest.starts_with(pair));
        let length = match first {
            '0'..='9' => run(|c| c.is_ascii_digit() || c == '.'),
            'a'..='z' | 'A'..='Z' => run(|c| c.is_ascii_alphanumeric() || c == '_'),
            _ if rest.starts_with("<=>") => 3,
            _ if is_pair => 2,
            _ => first.len_utf8(),
        };
        tokens.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    tokens
}

/// The rule that `tokens` spell, as yet without types.
pub(crate) fn rule(origin: &str, tokens: &[&str]) -> Result<Rule, String> {
    let mut parser = Parser { tokens };
    let pattern = parser.term(0)?;
    let is_reversible = parser.take("<=>");
    if !is_reversible {
        parser.expect("=>")?;
    }
    let result = parser.term(0)?;
    let guard = parser.take("if").then(|| parser.term(0)).transpose()?;
    if let Some(extra) = parser.tokens.first() {
        return Err(format!("unexpected `{extra}`"));
    }
    if !matches!(pattern.node, Node::Operation(..)) {
        return Err("a pattern is an operation".into());
    }
    if guard.as_ref().is_some_and(|guard| !guard.is_constant()) {
        return Err("a guard uses only constants".into());
    }
    Ok(Rule {
        origin: origin.into(),
        pattern,
        result,
        guard,
        is_reversible,
        type_count: 0,
        constraints: Vec::new(),
    })
}

struct Parser<'a> {
    tokens: &'a [&'a str],
}

fn operation(opcode: Opcode, operands: Vec<Term>) -> Term {
    Term::new(Node::Operation(opcode, Flags::empty(), operands))
}

fn leaf(leaf: Leaf) -> Term {
    Term::new(Node::Leaf(leaf))
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Result<&'a str, String> {
        self.tokens.split_off_first().copied().ok_or_else(|| "the rule ends too soon".into())
    }

    fn take(&mut self, token: &str) -> bool {
        self.tokens.first() == Some(&token) && self.next().is_ok()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.take(token) { Ok(()) } else { Err(format!("expected `{token}`")) }
    }

    fn term(&mut self, level: usize) -> Result<Term, String> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut term = self.term(level + 1)?;
        while let Some(&(_, opcode)) = operators.iter().find(|(sign, _)| self.take(sign)) {
            term = operation(opcode, vec![term, self.term(level + 1)?]);
        }
        Ok(term)
    }

    fn parenthesised(&mut self) -> Result<Term, String> {
        let term = self.term(0)?;
        self.expect(")").map(|()| term)
    }

    fn operand(&mut self) -> Result<Term, String> {
        let token = self.next()?;
        if let Some(opcode) = Opcode::from_name(token).filter(|opcode| opcode.is_pure()) {
            return self.application(opcode);
        }
        if let Some(&(_, measure)) = MEASURES.iter().find(|(name, _)| *name == token) {
            self.expect("(")?;
            let name = self.next()?.into();
            return self.expect(")").map(|()| leaf(Leaf::Measure(measure, name)));
        }
        Ok(match token {
            "(" => self.parenthesised()?,
            "~" => operation(Opcode::Xor, vec![self.operand()?, leaf(Leaf::Integer(-1))]),
            "-" => match self.operand()? {
                Term { node: Node::Leaf(Leaf::Integer(number)), .. } => {
                    leaf(Leaf::Integer(-number))
                }
                Term { node: Node::Leaf(Leaf::Float(number)), .. } => leaf(Leaf::Float(-number)),
                negated => operation(Opcode::Sub, vec![leaf(Leaf::Integer(0)), negated]),
            },
            "once" => Term { once: true, ..self.operand()? },
            "MIN" => leaf(Leaf::Min),
            "MAX" => leaf(Leaf::Max),
            _ if self.take("@") => Term { name: Some(token.into()), ..self.operand()? },
            _ if token.starts_with(char::is_lowercase) => {
                let annotation =
                    self.take(":").then(|| self.next().map(String::from)).transpose()?;
                Term { annotation, ..leaf(Leaf::Variable(token.into())) }
            }
            _ if token.starts_with(char::is_uppercase) => leaf(Leaf::Constant(token.into())),
            _ => match token.parse() {
                Ok(number) => leaf(Leaf::Integer(number)),
                Err(_) => {
                    leaf(Leaf::Float(token.parse().map_err(|_| format!("unexpected `{token}`"))?))
                }
            },
        })
    }

    /// What follows the name in `add.nsw(x, y)`.
    fn application(&mut self, opcode: Opcode) -> Result<Term, String> {
        let mut flags = Flags::empty();
        while self.take(".") {
            let name = self.next()?;
            let flag = Flags::from_name(&name.to_uppercase())
                .filter(|&flag| opcode.allowed_flags().contains(flag));
            flags |= flag.ok_or_else(|| format!("`{}` has no flag `{name}`", opcode.name()))?;
        }
        self.expect("(")?;
        let mut operands = Vec::new();
        for _ in 1..opcode.arity().unwrap_or_default() {
            operands.push(self.term(0)?);
            self.expect(",")?;
        }
        operands.push(self.parenthesised()?);
        Ok(Term::new(Node::Operation(opcode, flags, operands)))
    }
}
