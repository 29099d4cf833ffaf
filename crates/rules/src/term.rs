//! Rules and their terms.

use sinopia_ir::{Class, Flags, Opcode, Shape, Type};

use crate::Constraint;

/// One of the types that a rule is generic over.
pub type TypeVar = usize;

/// `pattern => result if guard`: wherever the guard is true, the result refines the pattern.
///
/// The rule does not apply where the guard, or a constant part of the result, is poison or undefined.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// The file and line of its declaration.
    pub origin: String,
    /// What it looks for.
    pub pattern: Term,
    /// What that becomes.
    pub result: Term,
    /// A constant of type `i1`.
    pub guard: Option<Term>,
    /// Whether it was declared with `<=>`, which claims that its [reverse](Self::reversed) holds too.
    pub is_reversible: bool,
    /// The type variables are `0..type_count`.
    pub type_count: usize,
    /// What its operations demand of those types.
    pub constraints: Vec<Constraint>,
}

/// A typed tree of operations.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    /// Its root.
    pub node: Node,
    /// Its type.
    pub ty: TypeVar,
    /// In a pattern, `name@term`: the variable that stands for this value.
    pub name: Option<String>,
    /// In a pattern, `once(term)`: the rule pays only if nothing else uses this value.
    pub once: bool,
    /// In a pattern, `x:i1` or `x:int`: a limit on its type, which inference makes a constraint.
    pub(crate) annotation: Option<String>,
}

/// The root of a term.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// An operation. In a pattern the instruction has at least these flags.
    Operation(Opcode, Flags, Vec<Term>),
    /// Something without operands.
    Leaf(Leaf),
}

/// A term without operands.
#[derive(Clone, Debug, PartialEq)]
pub enum Leaf {
    /// Any value; its name starts in lower case.
    Variable(String),
    /// Any constant; its name starts in upper case.
    Constant(String),
    /// An integer, wrapped to its type.
    Integer(i64),
    /// A float.
    Float(f64),
    /// The least signed value.
    Min,
    /// The greatest signed value.
    Max,
    /// A constant that describes the variable with this name.
    Measure(Measure, String),
}

/// What a rule can ask of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The width of its type, as any integer type that holds that.
    Width,
    /// The greatest unsigned value of its type, as any integer type that holds that.
    Mask,
    /// Some of the bits that are clear in it.
    Zeros,
    /// Some of the bits that are set in it.
    Ones,
}

impl Leaf {
    /// The bits that it has as a `ty`, where the type variables of `rule` stand for `types`. None
    /// if they depend on what is matched, or do not fit.
    pub fn fixed_bits(&self, rule: &Rule, types: &[Type], ty: Type) -> Option<u128> {
        let bits = match self {
            Self::Integer(number) => *number as u128 & ty.mask(),
            Self::Float(number) => ty.float_bits(*number),
            Self::Min => ty.sign_bit(),
            Self::Max => ty.sign_bit() - 1,
            Self::Measure(Measure::Width, name) => types[rule.type_of(name)].bits().into(),
            Self::Measure(Measure::Mask, name) => types[rule.type_of(name)].mask(),
            _ => return None,
        };
        (bits <= ty.mask()).then_some(bits)
    }
}

impl Term {
    pub(crate) fn new(node: Node) -> Self {
        Self { node, ty: 0, name: None, once: false, annotation: None }
    }

    /// Whether its value is known once the pattern has matched.
    pub fn is_constant(&self) -> bool {
        match &self.node {
            Node::Operation(_, _, operands) => operands.iter().all(Self::is_constant),
            Node::Leaf(leaf) => !matches!(leaf, Leaf::Variable(_)),
        }
    }

    /// The term and all below it, parents first.
    pub fn subterms(&self) -> Vec<&Self> {
        match &self.node {
            Node::Operation(_, _, operands) => {
                std::iter::once(self).chain(operands.iter().flat_map(Self::subterms)).collect()
            }
            Node::Leaf(_) => vec![self],
        }
    }

    /// Whether it is float arithmetic, which may give any NaN where it gives one.
    pub fn has_unspecified_nan(&self) -> bool {
        let Node::Operation(opcode, ..) = self.node else { return false };
        opcode.shape() == Shape::Binary(Class::Float)
            || matches!(opcode, Opcode::Sqrt | Opcode::Fptrunc | Opcode::Fpext)
    }

    /// The name that this term binds, if it stands in a pattern.
    pub fn binding(&self) -> Option<&str> {
        match &self.node {
            Node::Leaf(Leaf::Variable(name) | Leaf::Constant(name)) => Some(name),
            _ => self.name.as_deref(),
        }
    }
}

impl Rule {
    /// Each way to choose its types from `candidates` so that it is well typed.
    pub fn instances(&self, candidates: &[Type]) -> Vec<Vec<Type>> {
        let extend = |chosen: Vec<Vec<Type>>, _| {
            let longer = chosen
                .iter()
                .flat_map(|types| candidates.iter().map(move |&ty| [&types[..], &[ty]].concat()));
            longer
                .filter(|types| self.constraints.iter().all(|constraint| constraint.allows(types)))
                .collect()
        };
        let swaps_bytes = |term: &&Term| matches!(term.node, Node::Operation(Opcode::Bswap, ..));
        let swapped: Vec<_> =
            self.pattern.subterms().into_iter().filter(swaps_bytes).map(|term| term.ty).collect();
        let mut instances: Vec<Vec<Type>> = (0..self.type_count).fold(vec![Vec::new()], extend);
        instances.retain(|types| swapped.iter().all(|&ty| types[ty].bits().is_multiple_of(16)));
        instances
    }

    /// The type of the variable or constant called `name`.
    pub fn type_of(&self, name: &str) -> TypeVar {
        self.pattern
            .subterms()
            .iter()
            .find(|term| term.binding() == Some(name))
            .expect("the pattern binds the name")
            .ty
    }
}
