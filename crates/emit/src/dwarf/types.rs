//! The entries of types. Only those that something has get one.

use gimli::write::{AttributeValue, UnitEntryId};
use sinopia_ir::debug::{Encoding, Length, Member, SourceType, TypeData, TypeKind};

use super::Writer;

/// How many unnamed aliases in a row are looked through. They may form a circle.
const MAX_ALIASES: usize = 8;

fn encoding(encoding: Encoding) -> gimli::DwAte {
    match encoding {
        Encoding::Boolean => gimli::DW_ATE_boolean,
        Encoding::Signed => gimli::DW_ATE_signed,
        Encoding::Unsigned => gimli::DW_ATE_unsigned,
        Encoding::SignedChar => gimli::DW_ATE_signed_char,
        Encoding::UnsignedChar => gimli::DW_ATE_unsigned_char,
        Encoding::Float => gimli::DW_ATE_float,
        Encoding::Complex => gimli::DW_ATE_complex_float,
    }
}

fn tag(kind: &TypeKind) -> gimli::DwTag {
    match kind {
        TypeKind::Base(..) => gimli::DW_TAG_base_type,
        TypeKind::Pointer => gimli::DW_TAG_pointer_type,
        TypeKind::Const => gimli::DW_TAG_const_type,
        TypeKind::Volatile => gimli::DW_TAG_volatile_type,
        TypeKind::Alias => gimli::DW_TAG_typedef,
        TypeKind::Array(_) => gimli::DW_TAG_array_type,
        TypeKind::Record { is_union: true, .. } => gimli::DW_TAG_union_type,
        TypeKind::Record { .. } => gimli::DW_TAG_structure_type,
        TypeKind::Enum(..) => gimli::DW_TAG_enumeration_type,
        TypeKind::Function(..) => gimli::DW_TAG_subroutine_type,
    }
}

impl Writer<'_> {
    /// Gives `entry` a type, which [`Self::finish_types`] describes.
    pub(super) fn set_type(&mut self, entry: UnitEntryId, ty: Option<SourceType>) {
        let types = &self.module.debug.types;
        let is_shown = |&ty: &SourceType| {
            !matches!(types[ty], TypeData { name: None, kind: TypeKind::Alias, .. })
        };
        let Some(ty) =
            std::iter::successors(ty, |&ty| types[ty].inner).take(MAX_ALIASES).find(is_shown)
        else {
            return;
        };
        let described = self.types[ty].unwrap_or_else(|| {
            self.unfinished.push(ty);
            self.add(self.dwarf.unit.root(), tag(&types[ty].kind), types[ty].name.as_deref())
        });
        self.types[ty] = Some(described);
        self.set(entry, gimli::DW_AT_type, AttributeValue::UnitRef(described));
    }

    pub(super) fn finish_types(&mut self) {
        while let Some(ty) = self.unfinished.pop() {
            let (entry, data) =
                (self.types[ty].expect("it has an entry"), &self.module.debug.types[ty]);
            self.set_type(entry, data.inner);
            let size = self.contents(entry, &data.kind);
            size.into_iter().for_each(|size| self.set_number(entry, gimli::DW_AT_byte_size, size));
        }
    }

    /// Fills the `entry` of a type, and gives its size if that must be stated.
    fn contents(&mut self, entry: UnitEntryId, kind: &TypeKind) -> Option<u64> {
        match *kind {
            TypeKind::Base(how, size) => {
                self.set(entry, gimli::DW_AT_encoding, AttributeValue::Encoding(encoding(how)));
                return Some(size);
            }
            TypeKind::Pointer => return Some(8),
            TypeKind::Const | TypeKind::Volatile | TypeKind::Alias => {}
            TypeKind::Array(length) => {
                let count = match length {
                    Length::Fixed(count) => Some(AttributeValue::Udata(count)),
                    Length::Variable(count) => self.variables[count].map(AttributeValue::UnitRef),
                    Length::Unknown => None,
                };
                let range = self.add(entry, gimli::DW_TAG_subrange_type, None);
                count.into_iter().for_each(|count| self.set(range, gimli::DW_AT_count, count));
            }
            TypeKind::Record { size: None, .. } => {
                self.set(entry, gimli::DW_AT_declaration, AttributeValue::FlagPresent)
            }
            TypeKind::Record { size, ref members, .. } => {
                members.iter().for_each(|member| self.member(entry, member));
                return size;
            }
            TypeKind::Enum(size, ref values) => {
                for (name, value) in values {
                    let named = self.add(entry, gimli::DW_TAG_enumerator, Some(name));
                    self.set(named, gimli::DW_AT_const_value, AttributeValue::Sdata(*value));
                }
                return Some(size);
            }
            TypeKind::Function(ref params, is_variadic) => {
                self.set(entry, gimli::DW_AT_prototyped, AttributeValue::FlagPresent);
                for &ty in params {
                    let param = self.add(entry, gimli::DW_TAG_formal_parameter, None);
                    self.set_type(param, Some(ty));
                }
                if is_variadic {
                    self.add(entry, gimli::DW_TAG_unspecified_parameters, None);
                }
            }
        }
        None
    }

    fn member(&mut self, record: UnitEntryId, member: &Member) {
        let entry = self.add(record, gimli::DW_TAG_member, member.name.as_deref());
        self.set_type(entry, Some(member.ty));
        if let Some(width) = member.bit_width {
            self.set_number(entry, gimli::DW_AT_bit_size, width);
            self.set_number(entry, gimli::DW_AT_data_bit_offset, member.bit_offset);
        } else {
            self.set_number(entry, gimli::DW_AT_data_member_location, member.bit_offset / 8);
        }
    }
}
