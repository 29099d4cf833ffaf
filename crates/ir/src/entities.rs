//! The 32-bit indices that name things in a module or a function.

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name, $prefix);
    )*};
}

entities! {
    /// An instruction, a block parameter or a constant of one function.
    Value "%";
    /// A basic block of one function.
    Block "b";
    /// A control-flow edge of one function, with the arguments that it passes.
    Edge "edge";
    /// A stack slot of one function.
    Slot "$";
    /// A source function whose code one function holds: its own, or one inlined into it.
    Frame "frame";
    /// A function or a datum of a module, defined there or not.
    Symbol "symbol";
    /// A signature of a module. Equal signatures have equal indices.
    Sig "sig";
    /// A source file of a module.
    File "file";
    /// A type of a module, for type-based alias analysis.
    AliasTag "tag";
    /// A type of the source language, as a debugger shows it.
    SourceType "type";
    /// A function of the source, whether or not any symbol is left of it.
    SourceFunction "source";
    /// A variable of the source.
    Variable "variable";
}
