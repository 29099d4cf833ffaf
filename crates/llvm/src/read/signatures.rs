//! How LLVM's values cross calls, and the heads of functions.

use sinopia_ir::{Attrs, Param, Passing, Signature, Type};
use smallvec::{Array, SmallVec};

use super::attributes::{ValueAttributes, value_attributes};
use super::cursor::{Cursor, Parsed};
use super::types::{Ty, Types};

/// The type of each parameter, and where its name is if it has one.
type Parameters<'t> = SmallVec<[(Ty, Option<Cursor<'t>>); 4]>;

impl<'t> Types<'t> {
    /// The one register that holds `ty` across a call, if it is a vector that is otherwise in lanes.
    pub(super) fn packed(&self, ty: Ty) -> Option<Type> {
        let Ty::Vector { lane, lanes } = ty else { return None };
        let register = self.register(Ty::Vector { lane, lanes: 16 })?;
        (lanes > 1 && u32::from(lanes) < register.lanes())
            .then(|| if self.size(ty) <= 8 { Type::F64 } else { register })
    }

    /// Adds the parameters or results that a value of `ty` becomes.
    #[inline(always)]
    pub(super) fn lower(
        &self,
        ty: Ty,
        attributes: ValueAttributes,
        cursor: &Cursor<'t>,
        list: &mut SmallVec<impl Array<Item = Param>>,
    ) -> Parsed<()> {
        if let Ty::Scalar(ty) = ty {
            let ValueAttributes { passing, noalias, .. } = attributes;
            // There is nothing to copy of an empty struct.
            let passing = if matches!(passing, Passing::ByValue { size: 0, .. }) {
                Passing::Plain
            } else {
                passing
            };
            if ty != Type::VOID {
                list.push(Param { ty, passing, noalias });
            }
            return Ok(());
        }
        self.lower_fields(ty, cursor, list)
    }

    fn lower_fields(
        &self,
        ty: Ty,
        cursor: &Cursor<'t>,
        list: &mut impl Extend<Param>,
    ) -> Parsed<()> {
        for (_, field) in self.fields(ty, cursor)? {
            if self.outline.has_avx && matches!(field, Ty::Vector { .. }) && self.size(field) > 16 {
                return cursor.refuse("vectors that are passed in AVX registers");
            }
            match self.packed(field) {
                Some(register) => list.extend([register.into()]),
                None => {
                    list.extend(self.parts(field, cursor)?.into_iter().map(|(_, part)| part.into()))
                }
            }
        }
        Ok(())
    }

    /// Reads the attributes and the type of a result, as a signature without parameters.
    pub(super) fn result(&mut self, cursor: &mut Cursor<'t>) -> Parsed<(Ty, Signature, Attrs)> {
        let attributes = value_attributes(cursor, self)?;
        let (ty, mut signature) = (self.parse(cursor)?, Signature::default());
        self.lower(
            ty,
            ValueAttributes { noalias: false, ..attributes },
            cursor,
            &mut signature.results,
        )?;
        if signature.results.len() > u8::MAX.into() {
            return cursor.refuse("a result this large");
        }
        Ok((ty, signature, if attributes.noalias { Attrs::ALLOCATES } else { Attrs::empty() }))
    }

    /// Reads a list of parameters into `signature`.
    pub(super) fn parameters(
        &mut self,
        cursor: &mut Cursor<'t>,
        signature: &mut Signature,
    ) -> Parsed<Parameters<'t>> {
        let mut params = SmallVec::new();
        cursor.expect(b'(')?;
        while cursor.more(b')', params.is_empty())? {
            if cursor.eat_word("...") {
                signature.fixed_params = Some(signature.params.len() as u32);
                cursor.expect(b')')?;
                break;
            }
            let ty = self.parse_sized(cursor)?;
            let attributes = value_attributes(cursor, self)?;
            self.lower(ty, attributes, cursor, &mut signature.params)?;
            let name = *cursor;
            params.push((
                ty,
                (cursor.peek() == b'%').then(|| cursor.marked(b'%').map(|_| name)).transpose()?,
            ));
        }
        Ok(params)
    }
}
