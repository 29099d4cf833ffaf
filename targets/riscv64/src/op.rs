//! Selected operations.
//!
//! An operation has a result or none, up to four inputs, and then any fixed registers of a call or a
//! return. Its register operands are listed in that order.

use sinopia_codegen::Referent;
use sinopia_ir::{Opcode, Slot, Symbol};

use crate::isa::Mnemonic;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Kind {
    /// No code: it defines the parameters, or only keeps its neighbours apart.
    Marker,
    /// One instruction, whose sources are the inputs.
    Plain(Mnemonic),
    /// A load, a store or an `addi` at any offset from the base. The second input is what is stored.
    Access(Mnemonic),
    /// The immediate.
    Integer,
    /// The immediate, moved to a float register by this instruction.
    FloatBits(Mnemonic),
    /// The third input if this branch on the first two would be taken, else the fourth.
    Choose(Mnemonic),
    Branch(Mnemonic),
    /// A loop of `lr` and `sc`. The inputs are the address, the operand, the value that `atomic_cas`
    /// expects, and the mask of the bits to change, unless all do.
    Atomic {
        opcode: Opcode,
        double: bool,
    },
    /// Takes as many bytes of stack as the input says, which is a multiple of 16.
    Allocate,
    /// The address above the saved `ra` and frame pointer.
    FrameAddress,
    SaveStack,
    RestoreStack,
    /// Calls the base, which may be the first input.
    Call {
        /// Whether `jal` reaches the base.
        is_short: bool,
        /// Whether to undo the prologue and jump instead.
        is_last: bool,
    },
    Return,
}

/// What an address is counted from.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Base {
    /// The first input.
    Reg,
    Slot(Slot),
    /// The arguments that the caller put on the stack.
    Incoming,
    /// The arguments of the next call.
    Outgoing,
    /// Something at a distance from the code that the linker knows.
    Near(Referent),
    /// The symbol's entry in the global offset table.
    Got(Symbol),
    /// The entry there that has the symbol's distance from the thread pointer, which is then added.
    Thread(Symbol),
}

/// A RISC-V operation, without its registers.
#[derive(Clone, Copy, Debug)]
pub struct Op {
    pub(crate) kind: Kind,
    /// Each input that is a number and not a register operand. Zero is the register `zero`; only the
    /// arms of [`Kind::Choose`] may be others.
    pub(crate) numbers: [Option<i16>; 4],
    pub(crate) base: Base,
    pub(crate) immediate: i64,
}

impl Op {
    pub(crate) fn new(kind: Kind, immediate: i64) -> Op {
        Op { kind, numbers: [Some(0); 4], base: Base::Reg, immediate }
    }

    pub(crate) fn access(mnemonic: Mnemonic, base: Base, offset: i64) -> Op {
        Op { base, ..Op::new(Kind::Access(mnemonic), offset) }
    }
}
