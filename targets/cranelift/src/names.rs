//! What a function refers to outside itself. CLIF knows each as `u0:N`.

use cranelift_codegen::ir::{self as clif, ExternalName, UserExternalName};
use rustc_hash::FxHashMap;
use sinopia_ir::{Module, Symbol};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Name {
    Callee(Symbol),
    Address(Symbol),
    /// The distance of a thread-local from the thread pointer, which is loaded as an address is.
    ThreadOffset(Symbol),
    Library(&'static str),
    Thunk(Thunk),
}

/// A few instructions that CLIF cannot express. They follow the function that calls them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Thunk {
    /// Sets `al` for a variadic function of x86-64, and goes on to it.
    Variadic(Symbol),
    /// The same, for the function whose address is this far into the arguments on the stack.
    VariadicIndirect(u32),
    /// Returns the thread pointer.
    ThreadPointer,
}

impl Name {
    pub(crate) fn describe(self, module: &Module) -> String {
        let quoted = |symbol| format!("{:?}", module.symbols[symbol].name);
        match self {
            Self::Callee(symbol) | Self::Address(symbol) => quoted(symbol),
            Self::ThreadOffset(symbol) => format!("the offset of {} in its thread", quoted(symbol)),
            Self::Library(name) => format!("{name:?}"),
            Self::Thunk(Thunk::Variadic(symbol)) => format!("{}, with %al set", quoted(symbol)),
            Self::Thunk(Thunk::VariadicIndirect(_)) => "its last argument, with %al set".into(),
            Self::Thunk(Thunk::ThreadPointer) => "the thread pointer".into(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Names {
    list: Vec<Name>,
    known: FxHashMap<Name, clif::UserExternalNameRef>,
}

impl Names {
    /// `name`, as `func` knows it. The index of the reference is that in [`Names::list`].
    pub(crate) fn declare(&mut self, func: &mut clif::Function, name: Name) -> ExternalName {
        ExternalName::User(*self.known.entry(name).or_insert_with(|| {
            self.list.push(name);
            func.declare_imported_user_function(UserExternalName::new(
                0,
                self.list.len() as u32 - 1,
            ))
        }))
    }

    pub(crate) fn list(&self) -> &[Name] {
        &self.list
    }
}
