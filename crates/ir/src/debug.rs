//! What a debugger is told of the source: its types, functions and variables.
//!
//! None of this is in the instruction stream, and none of it keeps a value alive, so it cannot
//! change the code. Passes may ignore it: a [`Binding`] follows its value through replacements and
//! inlining, and is dropped with it.

use std::ops::RangeInclusive;

use cranelift_entity::{EntityRef, PrimaryMap};

pub use crate::entities::{SourceFunction, SourceType, Variable};
use crate::{File, Frame, Relabelling, Symbol, Value};

/// The description of a module's source. It is empty unless a front end was asked for it.
#[derive(Clone, Debug, Default)]
pub struct DebugInfo {
    /// The folder that relative paths start from; by default the current one.
    pub directory: Option<String>,
    /// The types.
    pub types: PrimaryMap<SourceType, TypeData>,
    /// The functions, which [`crate::FrameData::source`] names.
    pub functions: PrimaryMap<SourceFunction, FunctionData>,
    /// The variables of the functions, and the globals.
    pub variables: PrimaryMap<Variable, VariableData>,
    /// The variables that belong to no function.
    pub globals: Vec<Variable>,
}

/// A type of the source.
#[derive(Clone, Debug)]
pub struct TypeData {
    /// Its name, if it has one.
    pub name: Option<String>,
    /// What it points to, qualifies, renames, holds or returns. `None` is `void`.
    pub inner: Option<SourceType>,
    /// What it is.
    pub kind: TypeKind,
}

/// The kinds of type.
#[derive(Clone, Debug)]
pub enum TypeKind {
    /// A number of this many bytes.
    Base(Encoding, u64),
    /// An address.
    Pointer,
    /// C's `const`.
    Const,
    /// C's `volatile`.
    Volatile,
    /// Another name.
    Alias,
    /// An array.
    Array(Length),
    /// A struct or a union.
    Record {
        /// Whether it is a union.
        is_union: bool,
        /// Its bytes; `None` if it is only declared.
        size: Option<u64>,
        /// Its fields.
        members: Vec<Member>,
    },
    /// An integer of this many bytes, with names for some values.
    Enum(u64, Vec<(String, i64)>),
    /// A function with these parameters, and whether it is variadic.
    Function(Vec<SourceType>, bool),
}

/// How the bits of a number are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// As a truth value.
    Boolean,
    /// As a signed integer.
    Signed,
    /// As an unsigned integer.
    Unsigned,
    /// As a signed character.
    SignedChar,
    /// As an unsigned character.
    UnsignedChar,
    /// As a float.
    Float,
    /// As two floats.
    Complex,
}

/// The number of elements of an array.
#[derive(Clone, Copy, Debug)]
pub enum Length {
    /// This number.
    Fixed(u64),
    /// What this variable holds.
    Variable(Variable),
    /// It is not known.
    Unknown,
}

/// A field of a struct or a union.
#[derive(Clone, Debug)]
pub struct Member {
    /// Its name, if it has one.
    pub name: Option<String>,
    /// Its type.
    pub ty: SourceType,
    /// Where it starts, in bits.
    pub bit_offset: u64,
    /// The width of a bit-field.
    pub bit_width: Option<u64>,
}

/// A name in the source, with its type and the place of its declaration.
#[derive(Clone, Debug)]
pub struct Declaration {
    /// The name.
    pub name: String,
    /// The type of a variable, or of a function's result. `None` is `void`.
    pub ty: Option<SourceType>,
    /// The file.
    pub file: File,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1; zero if unknown.
    pub column: u32,
}

/// A function of the source.
#[derive(Clone, Debug)]
pub struct FunctionData {
    /// Its name and its result. Code with exactly this position only receives the parameters.
    pub declaration: Declaration,
    /// Its variables, with the parameters in their order.
    pub variables: Vec<Variable>,
}

/// The first and the last line and column of a part of a function.
pub type Scope = RangeInclusive<(u32, u32)>;

/// A variable of the source.
#[derive(Clone, Debug)]
pub struct VariableData {
    /// Its name and its type.
    pub declaration: Declaration,
    /// How it is kept.
    pub storage: Storage,
    /// Where it is visible, if not in its whole function. Scopes nest or lie apart.
    pub scope: Option<Scope>,
}

/// The kinds of variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// A parameter, which a [`Binding`] finds.
    Parameter,
    /// A local variable, which a [`Binding`] finds.
    Local,
    /// This datum.
    Static(Symbol),
}

/// Says where a variable of one frame is. A variable without one has been optimised out.
#[derive(Clone, Copy, Debug)]
pub struct Binding {
    /// The variable.
    pub variable: Variable,
    /// The frame, since a function may be inlined several times.
    pub frame: Frame,
    /// Where it is.
    pub home: Home,
}

/// Where a local variable is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// In memory at this address.
    At(Value),
    /// In memory, at the address that is stored at this one.
    Behind(Value),
    /// It never changes, and is this value.
    In(Value),
    /// It never changes, and has these bits.
    Constant(u64),
    /// It has been optimised out.
    Lost,
}

impl Home {
    /// The value that it depends on.
    pub fn value(self) -> Option<Value> {
        match self {
            Self::At(value) | Self::Behind(value) | Self::In(value) => Some(value),
            Self::Constant(_) | Self::Lost => None,
        }
    }

    /// The same kind of home with what `map` makes of its value; lost if that is nothing.
    pub fn map(self, map: impl FnOnce(Value) -> Option<Value>) -> Self {
        match self {
            Self::At(value) => map(value).map_or(Self::Lost, Self::At),
            Self::Behind(value) => map(value).map_or(Self::Lost, Self::Behind),
            Self::In(value) => map(value).map_or(Self::Lost, Self::In),
            Self::Constant(_) | Self::Lost => self,
        }
    }
}

/// `key`, in a table that has had `count` entries put before it.
pub(crate) fn shift<K: EntityRef>(key: &mut K, count: usize) {
    *key = K::new(key.index() + count);
}

impl DebugInfo {
    /// Adds the description of another module, whose symbols and files `labels` has, and notes in
    /// `labels` where its functions and variables went.
    pub fn absorb(&mut self, other: Self, labels: &mut Relabelling) {
        let (types, variables) = (self.types.len(), self.variables.len());
        (labels.first_source, labels.first_variable) = (self.functions.len(), variables);
        let relabel = |declaration: &mut Declaration| {
            declaration.ty.iter_mut().for_each(|ty| shift(ty, types));
            declaration.file = labels.files[declaration.file];
        };
        for (_, mut data) in other.types {
            data.inner.iter_mut().for_each(|ty| shift(ty, types));
            match &mut data.kind {
                TypeKind::Array(Length::Variable(length)) => shift(length, variables),
                TypeKind::Record { members, .. } => {
                    members.iter_mut().for_each(|member| shift(&mut member.ty, types));
                }
                TypeKind::Function(params, _) => params.iter_mut().for_each(|ty| shift(ty, types)),
                _ => {}
            }
            self.types.push(data);
        }
        for (_, mut data) in other.functions {
            relabel(&mut data.declaration);
            data.variables.iter_mut().for_each(|variable| shift(variable, variables));
            self.functions.push(data);
        }
        for (_, mut data) in other.variables {
            relabel(&mut data.declaration);
            if let Storage::Static(symbol) = &mut data.storage {
                *symbol = labels.symbols[*symbol];
            }
            self.variables.push(data);
        }
        let globals = other.globals.iter().map(|global| Variable::new(global.index() + variables));
        self.globals.extend(globals);
        self.directory = self.directory.take().or(other.directory);
    }
}
