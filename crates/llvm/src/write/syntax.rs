//! How LLVM spells names, types, constants and attributes.

use std::fmt::{Display, Write, from_fn};

use sinopia_ir::{Attrs, Flags, Module, Param, Passing, Signature, Symbol, Type};

pub(super) fn joined<T: Display>(items: impl Iterator<Item = T>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub(super) fn bytes(bytes: &[u8]) -> impl Display {
    from_fn(move |f| {
        f.write_char('"')?;
        bytes.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(byte.into()),
            _ => write!(f, "\\{byte:02X}"),
        })?;
        f.write_char('"')
    })
}

pub(super) fn global(module: &Module, symbol: Symbol) -> impl Display {
    let name = &module.symbols[symbol].name;
    let is_plain = !name.starts_with(|first: char| first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.'));
    from_fn(
        move |f| {
            if is_plain { write!(f, "@{name}") } else { write!(f, "@{}", bytes(name.as_bytes())) }
        },
    )
}

pub(super) fn ty(ty: Type) -> impl Display {
    from_fn(move |f| match ty {
        Type::F32 => f.write_str("float"),
        Type::F64 => f.write_str("double"),
        Type::F80 => f.write_str("x86_fp80"),
        Type::F128 => f.write_str("fp128"),
        _ if ty.is_vector() => f.write_str(&shaped_like(ty, self::ty(ty.lane()).to_string())),
        _ => ty.fmt(f),
    })
}

/// The type with as many of `lane` as `ty` has lanes.
pub(super) fn shaped_like(ty: Type, lane: String) -> String {
    if ty.is_vector() { format!("<{} x {lane}>", ty.lanes()) } else { lane }
}

pub(super) fn constant(ty: Type, bits: u128) -> impl Display {
    from_fn(move |f| match ty {
        Type::I1 => (bits == 1).fmt(f),
        Type::PTR if bits == 0 => f.write_str("null"),
        Type::PTR => write!(f, "inttoptr (i64 {} to ptr)", bits as i64),
        // A conversion would make a signalling NaN quiet.
        Type::F32 if ty.float_value(bits).is_nan() => {
            write!(f, "0x{:016X}", bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29)
        }
        Type::F32 => write!(f, "0x{:016X}", ty.float_value(bits).to_bits()),
        Type::F64 => write!(f, "0x{bits:016X}"),
        Type::F80 => write!(f, "0xK{bits:020X}"),
        Type::F128 => write!(f, "0xL{:032X}", bits.rotate_left(64)),
        _ if ty.is_vector() => {
            let lane = ty.lane();
            let lanes = (0..ty.lanes()).map(|index| bits >> (index * lane.bits()) & lane.mask());
            let typed = |bits| format!("{} {}", self::ty(lane), constant(lane, bits));
            write!(f, "<{}>", joined(lanes.map(typed)))
        }
        _ => ty.signed(bits).fmt(f),
    })
}

fn extension(passing: Passing) -> &'static str {
    match passing {
        Passing::SignExtended => " signext",
        Passing::ZeroExtended => " zeroext",
        _ => "",
    }
}

pub(super) fn param(param: Param) -> impl Display {
    from_fn(move |f| {
        let noalias = if param.noalias { " noalias" } else { "" };
        write!(f, "{}{noalias}{}", ty(param.ty), extension(param.passing))?;
        match param.passing {
            Passing::ByValue { size, align } => {
                write!(f, " byval([{size} x i8]) align {}", align.bytes())
            }
            Passing::StructReturn => f.write_str(" nonnull returned"),
            _ => Ok(()),
        }
    })
}

/// LLVM's `sret` states a size, which the IR does not have, so the convention is spelled out
/// instead: the function returns the pointer that it was given.
pub(super) fn returns_first_param(signature: &Signature) -> bool {
    signature.params.first().is_some_and(|param| param.passing == Passing::StructReturn)
}

/// The type of all the results together.
pub(super) fn result_type(signature: &Signature) -> String {
    match &signature.results[..] {
        [] if returns_first_param(signature) => "ptr".into(),
        [] => "void".into(),
        [only] => ty(only.ty).to_string(),
        several => format!("{{ {} }}", joined(several.iter().map(|result| ty(result.ty)))),
    }
}

/// [`result_type`], with its attribute.
pub(super) fn result(signature: &Signature) -> String {
    let extension = if let [only] = &signature.results[..] { extension(only.passing) } else { "" };
    format!("{extension} {}", result_type(signature)).trim_start().into()
}

pub(super) fn flags(flags: Flags) -> impl Display {
    from_fn(move |f| {
        flags.iter_names().try_for_each(|(name, _)| write!(f, " {}", name.to_lowercase()))
    })
}

pub(super) fn attributes(mut attrs: Attrs) -> impl Display {
    const WORDS: [(Attrs, &str); 9] = [
        (Attrs::WILLRETURN, "willreturn"),
        (Attrs::NORETURN, "noreturn"),
        (Attrs::COLD, "cold"),
        (Attrs::NOINLINE, "noinline"),
        (Attrs::ALWAYSINLINE, "alwaysinline"),
        (Attrs::INLINEHINT, "inlinehint"),
        (Attrs::MUSTPROGRESS, "mustprogress"),
        (Attrs::RETURNSTWICE, "returns_twice"),
        (Attrs::NOBUILTIN, "nobuiltin"),
    ];
    if attrs.contains(Attrs::NOINLINE) {
        attrs -= Attrs::ALWAYSINLINE;
    }
    from_fn(move |f| {
        let mut words = WORDS.iter().filter(|(attr, _)| attrs.contains(*attr));
        words.try_for_each(|(_, word)| write!(f, " {word}"))?;
        // Our promises about memory cover only the calls that come back; LLVM's cover all.
        let access = match (attrs.contains(Attrs::NOREAD), attrs.contains(Attrs::NOWRITE)) {
            _ if !attrs.contains(Attrs::WILLRETURN) => return Ok(()),
            (true, true) => return f.write_str(" memory(none)"),
            (true, false) => "write",
            (false, true) => "read",
            (false, false) => "readwrite",
        };
        if attrs.contains(Attrs::ARGMEMONLY) {
            write!(f, " memory(argmem: {access}, inaccessiblemem: {access})")
        } else {
            write!(f, " memory({access})")
        }
    })
}
