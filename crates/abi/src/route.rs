//! How each C value crosses a call, and the code that moves it.

use sinopia_ir::{Access, Align, Builder, Opcode, Param, Passing, Signature, Type, Value};
use smallvec::SmallVec;

use crate::Layout;

/// A signature as the IR has it, with the way there for each C parameter and the result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lowered {
    /// The signature. A result that goes by [`Route::Memory`] is its first parameter.
    pub signature: Signature,
    /// A route for each C parameter.
    pub params: Vec<Route>,
    /// The route of the C result.
    pub result: Option<Route>,
}

/// How one C value crosses a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    /// A scalar, as itself.
    Direct(Param),
    /// An aggregate, as one value for each piece.
    Pieces(SmallVec<[Piece; 2]>),
    /// An aggregate, as its address. The receiver may change what it is given.
    Memory(Param),
}

/// The bytes of an aggregate that travel in one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// The type of the register's value.
    pub ty: Type,
    /// Where the bytes start in the aggregate.
    pub offset: u32,
    /// How many there are. An integer may be wider than that.
    pub size: u32,
    /// The alignment of the aggregate.
    pub align: Align,
}

impl Lowered {
    pub(crate) fn new(params: Vec<Route>, result: Option<Route>, fixed: Option<usize>) -> Self {
        let mut signature = Signature::default();
        match &result {
            Some(route @ Route::Memory(_)) => signature.params.extend(route.values()),
            Some(route) => signature.results.extend(route.values()),
            None => {}
        }
        let (named, rest) = params.split_at(fixed.unwrap_or(params.len()));
        signature.params.extend(named.iter().flat_map(Route::values));
        signature.fixed_params = fixed.map(|_| signature.params.len() as u32);
        signature.params.extend(rest.iter().flat_map(Route::values));
        Self { signature, params, result }
    }
}

impl Route {
    /// A result that is written where a hidden first parameter points.
    pub(crate) const STRUCT_RETURN: Self =
        Self::Memory(Param { ty: Type::PTR, passing: Passing::StructReturn, noalias: true });

    pub(crate) fn extended(ty: Type, signed: bool) -> Self {
        let passing = if signed { Passing::SignExtended } else { Passing::ZeroExtended };
        Self::Direct(Param { passing, ..ty.into() })
    }

    /// An aggregate that the call copies.
    pub(crate) fn copied(layout: &Layout) -> Self {
        let (size, align) = (layout.size().try_into().unwrap_or(u32::MAX), layout.align());
        Self::Memory(Param { passing: Passing::ByValue { size, align }, ..Type::PTR.into() })
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = Param> {
        let (whole, pieces) = match self {
            Self::Direct(param) | Self::Memory(param) => (Some(*param), &[][..]),
            Self::Pieces(pieces) => (None, &pieces[..]),
        };
        whole.into_iter().chain(pieces.iter().map(|piece| piece.ty.into()))
    }

    /// Appends the lowered values of `value`, which is a scalar or the address of an aggregate.
    pub fn send(&self, builder: &mut Builder, value: Value, lowered: &mut impl Extend<Value>) {
        match self {
            Self::Direct(_) | Self::Memory(_) => lowered.extend([value]),
            Self::Pieces(pieces) => lowered.extend(pieces.iter().map(|p| p.load(builder, value))),
        }
    }
}

impl Piece {
    /// Cuts the piece into accesses of natural widths, each with its start within the piece.
    fn parts(self) -> impl Iterator<Item = (Type, u32)> {
        [8, 4, 2, 1].into_iter().filter(move |bytes| self.size & bytes != 0).map(move |bytes| {
            let ty = if bytes == self.ty.bytes() { self.ty } else { Type::int(8 * bytes) };
            (ty, self.size & !(2 * bytes - 1))
        })
    }

    fn locate(self, builder: &mut Builder, aggregate: Value, start: u32) -> (Value, Access) {
        let offset = self.offset + start;
        let access = Access::aligned(self.align.at_offset(offset.into()));
        (builder.offset(aggregate, offset.into()), access)
    }

    /// Reads the piece from the aggregate at `aggregate`.
    pub fn load(self, builder: &mut Builder, aggregate: Value) -> Value {
        let mut whole = None;
        for (ty, start) in self.parts() {
            let (address, access) = self.locate(builder, aggregate, start);
            let part = builder.load(ty, address, access);
            let part = builder.resize(part, self.ty, false);
            whole = Some(whole.map_or(part, |low| {
                let high = builder.binary_imm(Opcode::Shl, part, (8 * start).into());
                builder.binary(Opcode::Or, low, high)
            }));
        }
        whole.expect("a piece is not empty")
    }

    /// Writes `value` as this piece of the aggregate at `aggregate`.
    pub fn store(self, builder: &mut Builder, aggregate: Value, value: Value) {
        for (ty, start) in self.parts() {
            let part = match start {
                0 => value,
                _ => builder.binary_imm(Opcode::Lshr, value, (8 * start).into()),
            };
            let part = builder.resize(part, ty, false);
            let (address, access) = self.locate(builder, aggregate, start);
            builder.store(address, part, access);
        }
    }
}
