//! The language's types, interned, with their C layout.

use crate::syntax::ast::ItemId;
use crate::syntax::names::Name;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use sinopia_abi::{CType, Layout};
use sinopia_ir as ir;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
pub(crate) struct TypeId(u32);
entity_impl!(TypeId);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Type<'a> {
    /// The type of what has been reported as wrong. It fits everywhere, so errors do not multiply.
    Error,
    /// What a function without a result returns.
    Nothing,
    /// A literal whose context has not yet given it a type.
    AnyInteger,
    AnyFloat,
    AnyPointer,
    Bool,
    Integer {
        bits: u8,
        signed: bool,
    },
    Float {
        bits: u8,
    },
    Pointer(TypeId),
    Array(TypeId, u64),
    Struct(ItemId, &'a str),
    Function(FunctionType<'a>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FunctionType<'a> {
    pub(crate) params: &'a [TypeId],
    pub(crate) result: TypeId,
    pub(crate) variadic: bool,
}

/// The types that every program has, in the order of the constants below.
const BUILT_IN: [(&str, Type); 17] = [
    ("{error}", Type::Error),
    ("{nothing}", Type::Nothing),
    ("{integer}", Type::AnyInteger),
    ("{float}", Type::AnyFloat),
    ("null", Type::AnyPointer),
    ("bool", Type::Bool),
    ("u8", Type::Integer { bits: 8, signed: false }),
    ("*u8", Type::Pointer(TypeId::U8)),
    ("i32", Type::Integer { bits: 32, signed: true }),
    ("i64", Type::Integer { bits: 64, signed: true }),
    ("u64", Type::Integer { bits: 64, signed: false }),
    ("f32", Type::Float { bits: 32 }),
    ("f64", Type::Float { bits: 64 }),
    ("i8", Type::Integer { bits: 8, signed: true }),
    ("i16", Type::Integer { bits: 16, signed: true }),
    ("u16", Type::Integer { bits: 16, signed: false }),
    ("u32", Type::Integer { bits: 32, signed: false }),
];

impl TypeId {
    pub(crate) const ERROR: Self = Self(0);
    pub(crate) const NOTHING: Self = Self(1);
    pub(crate) const ANY_INTEGER: Self = Self(2);
    pub(crate) const ANY_FLOAT: Self = Self(3);
    pub(crate) const ANY_POINTER: Self = Self(4);
    pub(crate) const BOOL: Self = Self(5);
    pub(crate) const U8: Self = Self(6);
    pub(crate) const TEXT: Self = Self(7);
    pub(crate) const I32: Self = Self(8);
    pub(crate) const I64: Self = Self(9);
    pub(crate) const U64: Self = Self(10);
    pub(crate) const F32: Self = Self(11);
    pub(crate) const F64: Self = Self(12);

    /// The built-in type called `name`.
    pub(crate) fn named(name: &str) -> Option<Self> {
        BUILT_IN.iter().position(|entry| entry.0 == name).map(|index| Self(index as u32))
    }
}

impl Type<'_> {
    pub(crate) fn is_integer(self) -> bool {
        matches!(self, Type::Integer { .. } | Type::AnyInteger)
    }

    pub(crate) fn is_signed(self) -> bool {
        matches!(self, Type::Integer { signed: true, .. })
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Type::Float { .. } | Type::AnyFloat)
    }

    pub(crate) fn is_number(self) -> bool {
        self.is_integer() || self.is_float()
    }

    pub(crate) fn is_pointer(self) -> bool {
        matches!(self, Type::Pointer(_) | Type::Function(_) | Type::AnyPointer)
    }

    pub(crate) fn is_aggregate(self) -> bool {
        matches!(self, Type::Array(..) | Type::Struct(..))
    }

    /// The IR type of a scalar, or of the address that stands for an aggregate.
    pub(crate) fn in_register(self) -> ir::Type {
        match self {
            Type::Bool => ir::Type::I1,
            Type::Integer { bits, .. } => ir::Type::int(bits.into()),
            Type::Float { bits: 32 } => ir::Type::F32,
            Type::Float { .. } => ir::Type::F64,
            _ => ir::Type::PTR,
        }
    }

    /// The IR type that a scalar has in memory.
    pub(crate) fn in_memory(self) -> ir::Type {
        if self == Type::Bool { ir::Type::I8 } else { self.in_register() }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub(crate) ty: TypeId,
    pub(crate) offset: u64,
}

pub(crate) struct Types<'a> {
    types: PrimaryMap<TypeId, Type<'a>>,
    ids: FxHashMap<Type<'a>, TypeId>,
    depths: SecondaryMap<TypeId, u16>,
    pub(crate) struct_layouts: SecondaryMap<ItemId, Layout>,
    pub(crate) fields: FxHashMap<(ItemId, Name), Field>,
}

impl<'a> std::ops::Index<TypeId> for Types<'a> {
    type Output = Type<'a>;

    fn index(&self, id: TypeId) -> &Type<'a> {
        &self.types[id]
    }
}

impl<'a> Types<'a> {
    pub(crate) fn new() -> Self {
        let types: PrimaryMap<_, _> = BUILT_IN.iter().map(|entry| entry.1).collect();
        Self {
            ids: types.iter().map(|(id, &ty)| (ty, id)).collect(),
            types,
            depths: SecondaryMap::new(),
            struct_layouts: SecondaryMap::new(),
            fields: FxHashMap::default(),
        }
    }

    pub(crate) fn intern(&mut self, ty: Type<'a>) -> TypeId {
        *self.ids.entry(ty).or_insert_with(|| {
            let id = self.types.push(ty);
            if let Type::Pointer(inner) | Type::Array(inner, _) = ty {
                self.depths[id] = self.depths[inner] + 1;
            }
            id
        })
    }

    pub(crate) fn ids(&self) -> impl ExactSizeIterator<Item = TypeId> {
        self.types.keys()
    }

    /// How many pointers and arrays enclose the innermost type.
    pub(crate) fn depth(&self, id: TypeId) -> u16 {
        self.depths[id]
    }

    /// The size in bytes. It saturates, so that an oversized type can be measured and refused.
    pub(crate) fn size(&self, id: TypeId) -> u64 {
        match self[id] {
            Type::Array(element, length) => self.size(element).saturating_mul(length),
            Type::Struct(item, _) => self.struct_layouts[item].size(),
            scalar => scalar.in_memory().bytes().into(),
        }
    }

    pub(crate) fn align(&self, id: TypeId) -> ir::Align {
        match self[id] {
            Type::Array(element, _) => self.align(element),
            Type::Struct(item, _) => self.struct_layouts[item].align(),
            scalar => ir::Align::natural(scalar.in_memory()),
        }
    }

    pub(crate) fn layout(&self, id: TypeId) -> Layout {
        match self[id] {
            Type::Array(element, length) => Layout::array(&self.layout(element), length),
            Type::Struct(item, _) => self.struct_layouts[item].clone(),
            scalar => Layout::scalar(scalar.in_memory()),
        }
    }

    pub(crate) fn c_type(&self, id: TypeId) -> CType {
        match self[id] {
            ty if ty.is_aggregate() => CType::Aggregate(self.layout(id)),
            ty => CType::Scalar { ty: ty.in_register(), signed: ty.is_signed() },
        }
    }

    /// The type as a program would spell it.
    pub(crate) fn spelling(&self, id: TypeId) -> String {
        match self[id] {
            Type::Pointer(target) => format!("*{}", self.spelling(target)),
            Type::Array(element, length) => format!("[{}; {length}]", self.spelling(element)),
            Type::Struct(_, name) => name.into(),
            Type::Function(FunctionType { params, result, variadic }) => {
                let params = params.iter().map(|&param| self.spelling(param));
                let params: Vec<_> = params.chain(variadic.then(|| "...".into())).collect();
                match result {
                    TypeId::NOTHING => format!("fn({})", params.join(", ")),
                    _ => format!("fn({}) -> {}", params.join(", "), self.spelling(result)),
                }
            }
            _ => BUILT_IN[id.0 as usize].0.into(),
        }
    }

    /// The type as a message names it.
    pub(crate) fn describe(&self, id: TypeId) -> String {
        match self[id] {
            Type::AnyInteger => "an integer literal".into(),
            Type::AnyFloat => "a float literal".into(),
            _ => format!("`{}`", self.spelling(id)),
        }
    }
}
