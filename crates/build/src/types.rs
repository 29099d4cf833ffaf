//! Types, with C's layout.

use cranelift_entity::EntityRef;
use sinopia_abi::{CType, Layout};
use sinopia_ir::Type;
use sinopia_ir::debug::{Encoding, Length, Member, SourceType, TypeData, TypeKind};

use crate::{Checked, ModuleBuilder, Owner, require};

/// A type: one of the constants here, or a pointer, an array or a struct from a [`ModuleBuilder`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ty {
    index: u32,
    owner: Owner,
}

macro_rules! built_in {
    ($($(#[$doc:meta])* $index:literal $constant:ident $name:literal $ty:ident $encoding:expr;)*) => {
        impl Ty {
            $($(#[$doc])* pub const $constant: Self = Self { index: $index, owner: Owner(0) };)*
        }

        const BUILT_IN: &[(&str, Type, Option<Encoding>)] = &[$(($name, Type::$ty, $encoding)),*];
    };
}

built_in! {
    /// The result of a function that has none.
    0 VOID "void" VOID None;
    /// A truth value, which comparisons give and branches take.
    1 BOOL "bool" I1 Some(Encoding::Boolean);
    /// A signed 8-bit integer.
    2 I8 "i8" I8 Some(Encoding::SignedChar);
    /// A signed 16-bit integer.
    3 I16 "i16" I16 Some(Encoding::Signed);
    /// A signed 32-bit integer: C's `int`.
    4 I32 "i32" I32 Some(Encoding::Signed);
    /// A signed 64-bit integer.
    5 I64 "i64" I64 Some(Encoding::Signed);
    /// An unsigned 8-bit integer.
    6 U8 "u8" I8 Some(Encoding::UnsignedChar);
    /// An unsigned 16-bit integer.
    7 U16 "u16" I16 Some(Encoding::Unsigned);
    /// An unsigned 32-bit integer.
    8 U32 "u32" I32 Some(Encoding::Unsigned);
    /// An unsigned 64-bit integer: C's `size_t`.
    9 U64 "u64" I64 Some(Encoding::Unsigned);
    /// C's `float`.
    10 F32 "f32" F32 Some(Encoding::Float);
    /// C's `double`.
    11 F64 "f64" F64 Some(Encoding::Float);
    /// The address of anything. Any pointer may stand for any other.
    12 PTR "ptr" PTR None;
}

impl Ty {
    /// What a debugger is told of it. Each type has the same index there.
    pub(crate) fn described(self) -> Option<SourceType> {
        (self != Self::VOID).then(|| SourceType::new(self.index as usize))
    }

    pub(crate) fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }
}

#[derive(Debug)]
pub(crate) enum Shape {
    Scalar(Type),
    Array(Ty, u64),
    /// The type and the offset of each field.
    Struct(Vec<(Ty, u64)>),
}

#[derive(Debug)]
pub(crate) struct About {
    pub(crate) name: String,
    pub(crate) shape: Shape,
    pub(crate) layout: Layout,
}

impl ModuleBuilder {
    pub(crate) fn add_built_in_types(&mut self) {
        for &(name, ty, encoding) in BUILT_IN {
            let base = encoding.map(|encoding| TypeKind::Base(encoding, ty.bytes().into()));
            let layout = Layout::scalar(if ty == Type::I1 { Type::I8 } else { ty });
            let about = About { name: name.into(), shape: Shape::Scalar(ty), layout };
            self.add_type(about, Ty::VOID, base.unwrap_or(TypeKind::Pointer));
        }
    }

    fn add_type(&mut self, about: About, inner: Ty, kind: TypeKind) -> Ty {
        let is_named = matches!(kind, TypeKind::Base(..) | TypeKind::Record { .. });
        let name = is_named.then(|| about.name.clone());
        let index = self.module.debug.types.push(TypeData { name, inner: inner.described(), kind });
        self.types.push(about);
        Ty { index: index.as_u32(), owner: self.owner }
    }

    /// A struct with these fields, laid out as C would. Each call makes a distinct type.
    #[track_caller]
    pub fn structure(&mut self, name: &str, fields: &[(&str, Ty)]) -> Ty {
        self.attempt("structure", |this| {
            let layouts = fields.iter().map(|&(_, ty)| Ok(this.about(ty)?.layout.clone()));
            let (layout, offsets) = Layout::structure(layouts.collect::<Checked<Vec<_>>>()?);
            let member = |(&(name, ty), offset): (&(&str, Ty), &u64)| {
                let (name, bit_offset) = (Some(name.into()), offset.saturating_mul(8));
                Some(Member { name, ty: ty.described()?, bit_offset, bit_width: None })
            };
            let members = fields.iter().zip(&offsets).filter_map(member).collect();
            let kind = TypeKind::Record { is_union: false, size: Some(layout.size()), members };
            let shape = Shape::Struct(fields.iter().map(|field| field.1).zip(offsets).collect());
            Ok(this.add_type(About { name: name.into(), shape, layout }, Ty::VOID, kind))
        })
    }

    /// `length` elements in a row. It crosses a call as a struct that holds it would.
    #[track_caller]
    pub fn array(&mut self, element: Ty, length: u64) -> Ty {
        self.derived("array", element, Some(length))
    }

    /// The same as [`Ty::PTR`], but a debugger knows what it points to.
    #[track_caller]
    pub fn pointer(&mut self, to: Ty) -> Ty {
        self.derived("pointer", to, None)
    }

    #[track_caller]
    fn derived(&mut self, method: &'static str, inner: Ty, length: Option<u64>) -> Ty {
        self.attempt(method, |this| {
            if let Some(&known) = this.derived_types.get(&(inner, length)) {
                return Ok(known);
            }
            let About { name, layout, .. } = this.about(inner)?;
            let (name, shape, layout, kind) = match length {
                None => (
                    format!("*{name}"),
                    Shape::Scalar(Type::PTR),
                    Layout::scalar(Type::PTR),
                    TypeKind::Pointer,
                ),
                Some(length) => (
                    format!("[{name}; {length}]"),
                    Shape::Array(inner, length),
                    Layout::array(layout, length),
                    TypeKind::Array(Length::Fixed(length)),
                ),
            };
            let ty = this.add_type(About { name, shape, layout }, inner, kind);
            Ok(*this.derived_types.entry((inner, length)).or_insert(ty))
        })
    }

    /// The bytes that a `ty` takes.
    #[track_caller]
    pub fn size_of(&mut self, ty: Ty) -> u64 {
        self.attempt("size_of", |this| Ok(this.about(ty)?.layout.size()))
    }

    /// How far into the struct or the array `ty` the member at `index` is.
    #[track_caller]
    pub fn offset_of(&mut self, ty: Ty, index: usize) -> u64 {
        self.attempt("offset_of", |this| Ok(this.member(ty, index)?.1))
    }

    /// What is known of a type that values can have.
    #[inline]
    pub(crate) fn about(&self, ty: Ty) -> Checked<&About> {
        require(ty != Ty::VOID, || "expected a value, found void".into())?;
        if ty.owner != Owner::default() {
            self.owner.check(ty.owner, "type")?;
        }
        Ok(&self.types[ty.index as usize])
    }

    /// The type of the IR, unless `ty` is an array or a struct.
    #[inline]
    pub(crate) fn scalar(&self, ty: Ty) -> Checked<Option<Type>> {
        Ok(if let Shape::Scalar(scalar) = self.about(ty)?.shape { Some(scalar) } else { None })
    }

    /// The type of the IR, if `ty` is of the kind that `fits` accepts and `kind` names.
    pub(crate) fn expect_kind(
        &self,
        ty: Ty,
        kind: &str,
        fits: impl Fn(Type) -> bool,
    ) -> Checked<Type> {
        let name = &self.about(ty)?.name;
        self.scalar(ty)?
            .filter(|&scalar| fits(scalar))
            .ok_or_else(|| format!("expected {kind}, found {name}"))
    }

    #[inline]
    pub(crate) fn expect(&self, expected: Ty, found: Ty) -> Checked<()> {
        let (wanted, given) = (self.about(expected)?, self.about(found)?);
        let are_pointers =
            [wanted, given].iter().all(|each| matches!(each.shape, Shape::Scalar(Type::PTR)));
        require(expected == found || are_pointers, || {
            format!("expected {}, found {}", wanted.name, given.name)
        })
    }

    /// The type and the offset of a field or an element.
    pub(crate) fn member(&self, ty: Ty, index: usize) -> Checked<(Ty, u64)> {
        let about = self.about(ty)?;
        let member = match about.shape {
            Shape::Struct(ref fields) => fields.get(index).copied(),
            Shape::Array(element, length) if (index as u64) < length => {
                Some((element, self.about(element)?.layout.size().saturating_mul(index as u64)))
            }
            _ => None,
        };
        member.ok_or_else(|| format!("{} has no member {index}", about.name))
    }

    pub(crate) fn c_type(&self, ty: Ty) -> Checked<CType> {
        Ok(match self.scalar(ty)? {
            Some(scalar) => CType::Scalar { ty: scalar, signed: ty.is_signed() },
            None => CType::Aggregate(self.about(ty)?.layout.clone()),
        })
    }
}
