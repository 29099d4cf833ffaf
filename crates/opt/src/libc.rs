//! What the C standard promises of its functions.

use sinopia_ir::{Attrs, Linkage, Symbol};

use crate::Context;

/// The name of `symbol`, if it is a function from outside the module.
pub(crate) fn name<'m>(context: &Context<'m>, symbol: Symbol) -> Option<&'m str> {
    let module = context.module;
    let data = &module.symbols[symbol];
    (data.linkage == Linkage::External
        && !context.is_defined(symbol)
        && !module.attrs_of(symbol).contains(Attrs::NOBUILTIN))
    .then_some(&*data.name)
}

/// The attributes that `symbol` has for being a standard function.
pub(crate) fn attrs(context: &Context<'_>, symbol: Symbol) -> Attrs {
    let contained = Attrs::WILLRETURN | Attrs::ARGMEMONLY;
    let sets_errno = Attrs::WILLRETURN | Attrs::ERRNOMEMONLY;
    let inspects = contained | Attrs::NOWRITE;
    match name(context, symbol).unwrap_or_default() {
        "abort" | "exit" | "_Exit" | "longjmp" => Attrs::NORETURN,
        "malloc" | "calloc" => sets_errno | Attrs::ALLOCATES,
        "sqrt" | "sqrtf" | "sin" | "sinf" | "cos" | "cosf" | "tan" | "tanf" | "atan" | "atanf"
        | "atan2" | "atan2f" | "exp" | "expf" | "log" | "logf" | "pow" | "powf" | "fmod"
        | "fmodf" => sets_errno | Attrs::NOREAD,
        "free" => sets_errno | Attrs::NOCAPTURE,
        "strlen" | "strnlen" | "strcmp" | "strncmp" | "memcmp" | "bcmp" | "strspn" | "strcspn" => {
            inspects | Attrs::NOCAPTURE
        }
        "strchr" | "strrchr" | "memchr" | "strstr" | "strpbrk" => inspects,
        "memcpy" | "memmove" | "memset" | "strcpy" | "strncpy" | "strcat" => contained,
        "abs" | "labs" | "llabs" | "fabs" | "fabsf" | "floor" | "floorf" | "ceil" | "ceilf"
        | "trunc" | "truncf" | "round" | "roundf" | "fmin" | "fminf" | "fmax" | "fmaxf" => {
            inspects | Attrs::NOREAD
        }
        _ => Attrs::empty(),
    }
}
