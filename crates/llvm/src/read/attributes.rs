//! The attributes of functions, calls and parameters. Those that only inform are skipped.

use rustc_hash::FxHashMap;
use sinopia_ir::{Align, Attrs, Passing};

use super::cursor::{Cursor, Parsed, named};
use super::types::{Types, common_type};

/// Each group by its number. One that is refused is so only where it is used.
pub(super) type Groups = FxHashMap<u64, Parsed<Attrs>>;

/// Reads attributes and `#N` groups, up to whatever else follows them.
pub(super) fn function_attributes(cursor: &mut Cursor<'_>, groups: &Groups) -> Parsed<Attrs> {
    let mut attrs = Attrs::empty();
    loop {
        let start = *cursor;
        if cursor.eat(b'#') {
            match groups.get(&cursor.number()?) {
                Some(Ok(group)) => attrs |= *group,
                Some(Err(fault)) => return Err(start.blame(fault)),
                None => {}
            }
            continue;
        }
        if matches!(cursor.peek(), b'"' | b'=' | b'(') {
            // `-fno-builtin` and `-ffreestanding` mark definitions so.
            if [&b"\"no-builtins\""[..], b"\"no-builtin-mem"]
                .iter()
                .any(|name| cursor.rest().starts_with(name))
            {
                attrs |= Attrs::NOBUILTIN;
            }
            cursor.skip_group()?;
            continue;
        }
        attrs |= match cursor.word() {
            "" | "section" | "align" | "comdat" | "personality" | "prefix" | "prologue" | "to" => {
                *cursor = start;
                return Ok(attrs);
            }
            "noreturn" => Attrs::NORETURN,
            "willreturn" => Attrs::WILLRETURN,
            "mustprogress" => Attrs::MUSTPROGRESS,
            "cold" => Attrs::COLD,
            "noinline" => Attrs::NOINLINE,
            "alwaysinline" => Attrs::ALWAYSINLINE,
            "inlinehint" => Attrs::INLINEHINT,
            "returns_twice" => Attrs::RETURNSTWICE,
            "nobuiltin" => Attrs::NOBUILTIN,
            "memory" => memory_effects(cursor)?,
            word @ ("naked" | "strictfp" | "sanitize_address" | "sanitize_thread"
            | "sanitize_memory") => {
                return start.refuse(format_args!("the attribute {}", named(word)));
            }
            _ => Attrs::empty(),
        };
    }
}

/// Reads the list in `memory(read, argmem: readwrite)`.
fn memory_effects(cursor: &mut Cursor<'_>) -> Parsed<Attrs> {
    let mut attrs = Attrs::NOREAD | Attrs::NOWRITE | Attrs::ARGMEMONLY | Attrs::ERRNOMEMONLY;
    cursor.expect(b'(')?;
    let mut is_first = true;
    while cursor.more(b')', std::mem::take(&mut is_first))? {
        let first = cursor.word();
        let (place, access) = if cursor.eat(b':') { (first, cursor.word()) } else { ("", first) };
        attrs -= match access {
            "none" => continue,
            "read" => Attrs::NOREAD,
            "write" => Attrs::NOWRITE,
            _ => Attrs::NOREAD | Attrs::NOWRITE,
        };
        attrs -= match place {
            "argmem" | "inaccessiblemem" => Attrs::empty(),
            "errnomem" => Attrs::ARGMEMONLY,
            _ => Attrs::ARGMEMONLY | Attrs::ERRNOMEMONLY,
        };
    }
    Ok(attrs)
}

/// What is said of a parameter, an argument or a result.
#[derive(Clone, Copy)]
pub(super) struct ValueAttributes {
    pub passing: Passing,
    pub noalias: bool,
    pub align: Align,
}

#[inline(always)]
pub(super) fn alignment(cursor: &mut Cursor<'_>) -> Parsed<Align> {
    let start = *cursor;
    Align::new(cursor.number()?).map_or_else(|| start.expected("a power of two below 2³²"), Ok)
}

/// `align`, if a variable or an argument can have it.
pub(super) fn storable(align: Align, at: &Cursor<'_>) -> Parsed<Align> {
    let (bytes, limit) = (align.bytes(), Align::LIMIT);
    if bytes > limit {
        return at.refuse(format_args!("an alignment of {bytes}, or any over {limit}"));
    }
    Ok(align)
}

/// Reads them, and with them the fast-math flags and the calling convention before a result.
#[inline]
pub(super) fn value_attributes<'t>(
    cursor: &mut Cursor<'t>,
    types: &mut Types<'t>,
) -> Parsed<ValueAttributes> {
    let (mut passing, mut noalias, mut stated) = (Passing::Plain, false, None);
    // No attribute starts as `void` does.
    while cursor.peek().is_ascii_lowercase()
        && cursor.peek() != b'v'
        && common_type(cursor).is_none()
    {
        if cursor.eat_word("noundef") {
            continue;
        }
        let start = *cursor;
        match cursor.word() {
            "signext" => passing = Passing::SignExtended,
            "zeroext" => passing = Passing::ZeroExtended,
            "noalias" => noalias = true,
            "align" => stated = Some(alignment(cursor)?),
            "sret" => passing = cursor.skip_group().map(|()| Passing::StructReturn)?,
            "byval" => {
                cursor.expect(b'(')?;
                let ty = types.parse_sized(cursor)?;
                cursor.expect(b')')?;
                passing = Passing::ByValue {
                    size: types
                        .size(ty)
                        .try_into()
                        .or_else(|_| start.refuse("an argument this large"))?,
                    align: types.align(ty),
                };
            }
            "nonnull" | "nocapture" | "readonly" | "readnone" | "writeonly" | "returned"
            | "immarg" | "nofree" | "writable" | "dead_on_unwind" | "allocalign" | "allocptr"
            | "noext" => {}
            "dereferenceable"
            | "dereferenceable_or_null"
            | "range"
            | "nofpclass"
            | "captures"
            | "initializes"
            | "elementtype"
            | "dead_on_return" => {
                _ = cursor.peek() == b'(' && cursor.skip_group().map(|()| true)?;
            }
            // Only this module calls a function with one of the last two.
            "ccc" | "fastcc" | "coldcc" => {}
            word if is_fast_math_flag(word) => {}
            word if word.ends_with("cc")
                || matches!(
                    word,
                    "inreg" | "nest" | "inalloca" | "preallocated" | "byref" | "alignstack"
                ) =>
            {
                return start.refuse(format_args!("the calling convention {}", named(word)));
            }
            _ => {
                *cursor = start;
                break;
            }
        }
    }
    if let (Passing::ByValue { align, .. }, Some(stated)) = (&mut passing, stated) {
        *align = storable(stated, cursor)?;
    }
    Ok(ValueAttributes { passing, noalias, align: stated.unwrap_or_default() })
}

/// These only allow other results, so exact arithmetic honours them.
pub(super) fn is_fast_math_flag(word: &str) -> bool {
    matches!(word, "fast" | "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn" | "reassoc")
}
