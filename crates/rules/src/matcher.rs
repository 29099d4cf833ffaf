//! Generates the Rust that applies the rules.
//!
//! The output is `fn apply_rules(&mut Combiner, Value) -> Option<Rewrite>`, for `combine` to
//! include. It selects on the opcodes of the root and of its operands, and only then calls the
//! function of a rule, which checks the rest and builds the result.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use sinopia_ir::{Flags, Opcode, Type};

use crate::variants::commutations;
use crate::{Constraint, Leaf, Measure, Node, Rule, Term, TypeVar};

macro_rules! line {
    ($out:expr, $($format:tt)*) => { writeln!($out, $($format)*).expect("a string takes any text") };
}

/// The source of the matcher for `rules`.
pub fn generate_matcher(rules: &[Rule]) -> String {
    let mut out = String::new();
    let mut by_root = BTreeMap::<Opcode, String>::new();
    let spellings = rules.iter().flat_map(|rule| {
        commutations(&rule.pattern).into_iter().map(move |pattern| (rule, pattern))
    });
    for (number, (rule, pattern)) in spellings.enumerate() {
        let Node::Operation(root, _, operands) = &pattern.node else {
            unreachable!("a pattern is an operation")
        };
        let filters: String = operands.iter().enumerate().filter_map(operand_filter).collect();
        let attempt = format!("let done @ Some(_) = rule_{number}(m, root)");
        line!(
            by_root.entry(*root).or_default(),
            "        if {filters}{attempt} {{ return done; }}"
        );
        line!(out, "// {}\n#[inline(never)]", rule.origin);
        line!(out, "fn rule_{number}(m: &mut Combiner<'_>, root: Value) -> Option<Rewrite> {{");
        line!(out, "{}}}", RuleWriter::write(rule, &pattern));
    }
    line!(
        out,
        "pub(super) fn apply_rules(m: &mut Combiner<'_>, root: Value) -> Option<Rewrite> {{"
    );
    line!(out, "    let (opcode, operands) = m.opcodes(root);\n    match opcode {{");
    for (root, attempts) in by_root {
        line!(out, "    Opcode::{root:?} => {{\n{attempts}    }}");
    }
    line!(out, "    _ => {{}}\n    }}\n    None\n}}");
    out
}

fn operand_filter((index, operand): (usize, &Term)) -> Option<String> {
    let opcode = match operand.node {
        Node::Operation(opcode, ..) => opcode,
        Node::Leaf(Leaf::Variable(_)) => return None,
        Node::Leaf(_) => Opcode::Const,
    };
    Some(format!("operands[{index}] == Opcode::{opcode:?} && "))
}

fn flags_source(flags: Flags) -> String {
    format!("Flags::from_bits_retain({})", flags.bits())
}

fn type_source(ty: Type) -> String {
    format!("Type::{}", ty.to_string().to_uppercase())
}

/// Writes the body of one rule's function. In it `tN` is a type variable, a pattern's name stands
/// for the value that it matched, and other locals are numbered.
struct RuleWriter<'a> {
    rule: &'a Rule,
    out: String,
    locals: usize,
    bound: HashMap<&'a str, String>,
    known_types: Vec<TypeVar>,
}

impl<'a> RuleWriter<'a> {
    fn write(rule: &'a Rule, pattern: &'a Term) -> String {
        let mut writer = Self {
            rule,
            out: String::new(),
            locals: 0,
            bound: HashMap::new(),
            known_types: Vec::new(),
        };
        writer.match_term(pattern, "root");
        writer.check_types();
        if let Some(guard) = &rule.guard {
            let truth = writer.bits(guard);
            writer.require(&format!("{truth} != 0"));
        }
        // Constants come first, since they can fail and nothing may be built before that.
        let rewrite = match &rule.result.node {
            Node::Operation(opcode, flags, operands) if !rule.result.is_constant() => {
                format!(
                    "Rewrite::Compute({})",
                    writer.expr(*opcode, *flags, rule.result.ty, operands)
                )
            }
            _ => format!("Rewrite::Use({})", writer.value(&rule.result)),
        };
        writer.out + &format!("    Some({rewrite})\n")
    }

    fn local(&mut self, source: &str) -> String {
        self.locals += 1;
        line!(self.out, "    let v{} = {source};", self.locals);
        format!("v{}", self.locals)
    }

    fn require(&mut self, condition: &str) {
        line!(self.out, "    if !({condition}) {{ return None; }}");
    }

    fn require_type(&mut self, ty: TypeVar, source: &str) {
        if self.known_types.contains(&ty) {
            self.require(&format!("t{ty} == {source}"));
        } else {
            self.known_types.push(ty);
            line!(self.out, "    let t{ty} = {source};");
        }
    }

    fn match_term(&mut self, term: &'a Term, value: &str) {
        self.require_type(term.ty, &format!("m.func.ty({value})"));
        if let Some(name) = term.binding() {
            let first = self.bound.entry(name).or_insert_with(|| value.into()).clone();
            if first != value {
                self.require(&format!("{value} == {first}"));
            }
        }
        match &term.node {
            Node::Operation(opcode, flags, operands) => {
                let expr = self.local(&format!(
                    "m.matching({value}, Opcode::{opcode:?}, {})?",
                    flags_source(*flags)
                ));
                for (index, operand) in operands.iter().enumerate() {
                    self.match_term(operand, &format!("{expr}[{index}]"));
                }
            }
            Node::Leaf(Leaf::Variable(_)) => {}
            Node::Leaf(Leaf::Constant(_)) => {
                self.require(&format!("m.func.opcode({value}) == Opcode::Const"))
            }
            Node::Leaf(_) => {
                let expected = self.bits(term);
                self.require(&format!("m.func.as_constant({value}) == Some({expected})"));
            }
        }
        if term.once {
            self.require(&format!("m.is_used_once({value})"));
        }
    }

    fn check_types(&mut self) {
        for &constraint in &self.rule.constraints {
            if let Constraint::Is(ty, expected) = constraint {
                self.require_type(ty, &type_source(expected));
            }
        }
        for &constraint in &self.rule.constraints {
            match constraint {
                Constraint::Is(..) => {}
                Constraint::In(ty, class) => {
                    self.require(&format!("Class::{class:?}.admits(t{ty})"))
                }
                Constraint::Resized(from, to, resize) => {
                    self.require(&format!("Resize::{resize:?}.admits(t{from}, t{to})"))
                }
            }
        }
    }

    /// A local that holds the bits of a constant term.
    fn bits(&mut self, term: &Term) -> String {
        let ty = format!("t{}", term.ty);
        let source = match &term.node {
            Node::Operation(opcode, flags, operands) => {
                let bits: Vec<_> = operands
                    .iter()
                    .map(|operand| format!("Some({})", self.bits(operand)))
                    .collect();
                format!(
                    "fold::<{{ Opcode::{opcode:?} as usize }}>({}, {ty}, t{}, &[{}])?",
                    flags_source(*flags),
                    operands[0].ty,
                    bits.join(", ")
                )
            }
            Node::Leaf(Leaf::Variable(name) | Leaf::Constant(name)) => {
                format!("m.func.as_constant({})?", self.bound[&**name])
            }
            Node::Leaf(Leaf::Integer(number)) => format!("{number}i64 as u128 & {ty}.mask()"),
            Node::Leaf(Leaf::Float(number)) => format!("{ty}.float_bits({number:?})"),
            Node::Leaf(Leaf::Min) => format!("{ty}.sign_bit()"),
            Node::Leaf(Leaf::Max) => format!("{ty}.sign_bit() - 1"),
            Node::Leaf(Leaf::Measure(measure, name)) => match (measure, &self.bound[&**name]) {
                (Measure::Width, value) => {
                    format!("fitted({ty}, m.func.ty({value}).bits().into())?")
                }
                (Measure::Mask, value) => format!("fitted({ty}, m.func.ty({value}).mask())?"),
                (Measure::Zeros, value) => format!("u128::from(m.known_bits({value}).zeros)"),
                (Measure::Ones, value) => format!("u128::from(m.known_bits({value}).ones)"),
            },
        };
        self.local(&source)
    }

    /// Source that builds a result term, once its constants have been computed.
    fn value(&mut self, term: &Term) -> String {
        match &term.node {
            Node::Leaf(Leaf::Variable(name) | Leaf::Constant(name)) => self.bound[&**name].clone(),
            Node::Operation(opcode, flags, operands) if !term.is_constant() => {
                format!(
                    "{{ let built = {}; m.build(built) }}",
                    self.expr(*opcode, *flags, term.ty, operands)
                )
            }
            _ => format!("m.func.constant(t{}, {})", term.ty, self.bits(term)),
        }
    }

    fn expr(&mut self, opcode: Opcode, flags: Flags, ty: TypeVar, operands: &[Term]) -> String {
        let operands: Vec<_> = operands.iter().map(|operand| self.value(operand)).collect();
        format!(
            "(Expr::new(Opcode::{opcode:?}, t{ty}, &[{}]), {})",
            operands.join(", "),
            flags_source(flags)
        )
    }
}
