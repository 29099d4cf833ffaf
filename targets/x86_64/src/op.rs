//! Selected operations.
//!
//! An operation has a result or none, up to two inputs of any [`Form`], and then further registers.
//! Its register operands are listed in that order, an address giving its base and then its index.

use sinopia_codegen::Referent;
use sinopia_codegen::cpu::Timing;
use sinopia_codegen::registers::Reg;
use sinopia_ir::{Opcode, Slot, Symbol, Type};

/// The size of an operand. For floats, `Long` is single and `Quad` double precision.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) enum Size {
    Byte,
    Word,
    Long,
    Quad,
    /// A whole `xmm` register.
    Octa,
    /// A whole `ymm` register, which holds a pair of vectors.
    Pair,
}

impl Size {
    /// The size that has exactly this many bits.
    pub(crate) fn exactly(bits: u32) -> Option<Size> {
        [Size::Byte, Size::Word, Size::Long, Size::Quad, Size::Octa]
            .into_iter()
            .find(|size| size.bits() == bits)
    }

    /// The size at which values of type `ty` are computed.
    pub(crate) fn holding(ty: Type) -> Size {
        match ty.bits() {
            ..=32 => Size::Long,
            128 => Size::Octa,
            _ => Size::Quad,
        }
    }

    pub(crate) fn bits(self) -> u32 {
        8 << self as u32
    }
}

/// A condition code, as encoded, or one of the two that take a pair of them.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Cond(pub(crate) u8);

impl Cond {
    pub(crate) const BELOW: Cond = Cond(2);
    pub(crate) const EQUAL: Cond = Cond(4);
    pub(crate) const UNEQUAL: Cond = Cond(5);
    pub(crate) const ABOVE: Cond = Cond(7);
    pub(crate) const SIGN: Cond = Cond(8);
    pub(crate) const PARITY: Cond = Cond(10);
    pub(crate) const LESS: Cond = Cond(12);
    pub(crate) const GREATER: Cond = Cond(15);
    pub(crate) const EQUAL_AND_ORDERED: Cond = Cond(16);
    pub(crate) const UNEQUAL_OR_UNORDERED: Cond = Cond(17);

    /// The condition after `cmp` or `ucomis`, for a comparison that needs no exchange of operands.
    pub(crate) fn of(opcode: Opcode) -> Option<Cond> {
        let direct = |opcode| match opcode {
            Opcode::Eq | Opcode::Fueq => Some(Cond::EQUAL),
            Opcode::Slt => Some(Cond::LESS),
            Opcode::Sgt => Some(Cond::GREATER),
            Opcode::Ult | Opcode::Fult => Some(Cond::BELOW),
            Opcode::Ugt | Opcode::Fogt => Some(Cond::ABOVE),
            Opcode::Funo => Some(Cond::PARITY),
            Opcode::Foeq => Some(Cond::EQUAL_AND_ORDERED),
            _ => None,
        };
        direct(opcode).or_else(|| direct(opcode.inverse()?).map(Cond::inverse))
    }

    pub(crate) fn inverse(self) -> Cond {
        Cond(self.0 ^ 1)
    }

    pub(crate) fn is_pair(self) -> bool {
        self.0 >= 16
    }
}

/// An instruction that only sets the flags.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Probe {
    Compare,
    Test,
    BitTest,
    FloatCompare,
    /// Compares the top of the x87's stack with the next, or the next with the top, and pops both.
    X87 {
        top_first: bool,
    },
}

/// How an operation's two inputs decide a condition.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Test {
    pub(crate) probe: Probe,
    pub(crate) size: Size,
    pub(crate) cond: Cond,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Alu {
    Add,
    Sub,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Shift {
    Left,
    Right,
    RightSigned,
    RotateLeft,
    RotateRight,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Count {
    LeadingZeros,
    TrailingZeros,
    Ones,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Float {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    /// All ones or all zeros, by this predicate of `cmpsd`.
    Mask(u8),
    And,
    /// The second input, where the first has zeros.
    AndNot,
    Or,
    Xor,
}

impl Float {
    pub(crate) fn commutes(self) -> bool {
        matches!(self, Float::Add | Float::Mul | Float::And | Float::Or | Float::Xor)
    }
}

/// An operation on the x87's stack. A float in an `xmm` register has the operation's size.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum X87 {
    Load,
    Store,
    FromXmm,
    ToXmm,
    /// Replaces the top two values. The top is the second operand.
    Binary(Opcode),
}

/// An operation on vectors with lanes of some type. An index or a count is the immediate.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Packed {
    /// One that [`Opcode::works_on`] the vector.
    Lanewise(Opcode),
    /// Fills the vector with the input's first lane.
    Splat,
    /// Picks each lane of 32 bits by two bits of the immediate.
    Shuffle,
    /// Puts the first lanes of two registers, of 32 or 64 bits, side by side.
    Join,
    /// Repeats the low vector of a pair in the high one.
    Repeat,
    /// Puts the second half of the low vector of a pair at the start of the high one.
    Spread,
    /// Extends the lanes of a vector to fill a pair.
    Extend { signed: bool },
    /// The high vector of a pair.
    High,
    /// The 16-bit lane, to a general register.
    ExtractWord,
    /// Replaces a lane of 16 bits from a general register, or one of 64 from an `xmm` register.
    Insert,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Atomic {
    Add,
    Swap,
    /// Expects `rax`, and leaves the old value there.
    CompareAndSwap,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Kind {
    /// Defines the parameters that arrive in registers.
    Entry,
    /// As `Entry`, and saves the argument registers of each class from this one on.
    VariadicEntry([u8; 2]),
    /// Copies or loads an input of the operation's size, extending it with zeros.
    Move,
    /// Extends an input of this size with its sign.
    SignExtend(Size),
    Store,
    LoadAddress,
    Alu(Alu),
    /// Applies the operation to memory, in place.
    Update(Alu),
    Multiply,
    /// The high half of `rax` times the input.
    MultiplyHigh {
        signed: bool,
    },
    /// Divides `rax` by the input.
    Divide {
        signed: bool,
    },
    Shift(Shift),
    /// A shift of BMI2, whose count is in any register.
    ShiftAny(Shift),
    Negate,
    Not,
    SwapBytes,
    Count(Count),
    /// The index of the highest or the lowest one, or the second input if there is none.
    Scan {
        highest: bool,
    },
    Set(Test),
    /// The first further register if the test holds, else the second.
    Choose(Test),
    FloatMove,
    FloatStore,
    Float(Float),
    SquareRoot,
    /// To the operation's precision, from the other.
    Reprecise,
    /// From a signed integer of this size.
    IntToFloat(Size),
    /// From a float of this size, to a signed integer.
    FloatToInt(Size),
    BitsToFloat,
    FloatToBits,
    X87(X87),
    Packed(Packed, Type),
    /// Exchanges the first input with memory, which is the second.
    Atomic(Atomic),
    Fence,
    /// No code.
    Barrier,
    /// The thread pointer plus the input.
    ThreadAddress,
    /// Lowers the stack pointer by the input, a multiple of 16, and gives the room that this makes.
    Allocate,
    /// Copies the stack pointer or the frame pointer.
    CopyOf(Reg),
    RestoreStack,
    /// Calls the first input, or the base of the address if there is no input.
    Call,
    /// Undoes the prologue, and jumps where `Call` would call.
    TailCall,
    Branch(Test),
    JumpIndirect,
    Return,
    Trap,
}

impl Kind {
    pub(crate) fn timing(self) -> Timing {
        match self {
            Kind::Store | Kind::FloatStore | Kind::Update(_) => Timing::Store,
            Kind::Multiply | Kind::MultiplyHigh { .. } | Kind::Count(_) | Kind::Scan { .. } => {
                Timing::Multiply
            }
            Kind::Divide { .. } => Timing::Divide,
            Kind::Shift(_) | Kind::ShiftAny(_) | Kind::Set(_) | Kind::Choose(_) => Timing::Shift,
            Kind::FloatMove | Kind::Float(Float::And | Float::AndNot | Float::Or | Float::Xor) => {
                Timing::FloatMove
            }
            Kind::Float(Float::Mul) => Timing::FloatMultiply,
            Kind::Float(Float::Div) | Kind::SquareRoot => Timing::FloatDivide,
            Kind::Float(_) | Kind::Packed(..) => Timing::FloatAdd,
            Kind::Reprecise | Kind::IntToFloat(_) | Kind::FloatToInt(_) => Timing::Convert,
            Kind::BitsToFloat | Kind::FloatToBits => Timing::Convert,
            _ => Timing::Alu,
        }
    }
}

/// What an address is counted from.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Base {
    Reg,
    Slot(Slot),
    /// The arguments that the caller put on the stack.
    Incoming,
    /// The arguments of the next call.
    Outgoing,
    /// Where a variadic function saves its argument registers.
    SaveArea,
    Symbol(Symbol),
    /// The symbol's entry in the global offset table.
    Got(Symbol),
    /// The entry there that holds the symbol's distance from the thread pointer.
    ThreadOffset(Symbol),
    Library(Library),
    Pool,
}

/// A function of the C library that selection may call.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Library {
    Memcpy,
    Memmove,
    Memset,
}

impl Base {
    /// What the linker must find, for a base that is counted from the instruction pointer.
    pub(crate) fn referent(self) -> Option<Referent> {
        match self {
            Base::Symbol(symbol) | Base::Got(symbol) | Base::ThreadOffset(symbol) => {
                Some(Referent::Symbol(symbol))
            }
            Base::Library(Library::Memcpy) => Some(Referent::Library("memcpy")),
            Base::Library(Library::Memmove) => Some(Referent::Library("memmove")),
            Base::Library(Library::Memset) => Some(Referent::Library("memset")),
            Base::Pool => Some(Referent::Pool),
            Base::Reg | Base::Slot(_) | Base::Incoming | Base::Outgoing | Base::SaveArea => None,
        }
    }

    /// Whether it exists only once the prologue has run.
    pub(crate) fn is_in_frame(self) -> bool {
        matches!(self, Base::Slot(_) | Base::Outgoing | Base::SaveArea)
    }
}

/// An address, less its registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory {
    pub(crate) base: Base,
    /// The logarithm of the index's scale, if there is an index.
    pub(crate) shift: Option<u8>,
    pub(crate) offset: i32,
}

impl Memory {
    pub(crate) fn at(base: Base, offset: i32) -> Memory {
        Memory { base, shift: None, offset }
    }
}

/// Where an input is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Form {
    Absent,
    Reg,
    Imm,
    Memory,
}

/// An x86-64 operation, without its registers.
#[derive(Clone, Copy, Debug)]
pub struct Op {
    pub(crate) kind: Kind,
    pub(crate) size: Size,
    pub(crate) forms: [Form; 2],
    pub(crate) imm: i64,
    pub(crate) memory: Memory,
}

impl Op {
    pub(crate) fn new(kind: Kind, size: Size) -> Op {
        Op { kind, size, forms: [Form::Absent; 2], imm: 0, memory: Memory::at(Base::Reg, 0) }
    }
}
