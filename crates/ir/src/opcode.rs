//! The table of operations. The parser, the printer, the verifier and the passes all read it.

use crate::{Effects, Flags, Type};

/// A family of types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Integers.
    Int,
    /// Floating-point numbers.
    Float,
    /// Pointers.
    Ptr,
    /// Integers and pointers.
    IntOrPtr,
    /// Integers, floating-point numbers and vectors.
    Number,
    /// The vectors that the opcode [`Opcode::works_on`].
    Vector,
    /// Every type but `void`.
    Any,
}

impl Class {
    /// Whether `ty` is of this family.
    #[inline]
    pub fn admits(self, ty: Type) -> bool {
        match self {
            Self::Int => ty.is_int(),
            Self::Float => ty.is_float(),
            Self::Ptr => ty == Type::PTR,
            Self::IntOrPtr => ty.is_int() || ty == Type::PTR,
            Self::Number => ty.is_int() || ty.is_float() || ty.is_vector(),
            Self::Vector => ty.is_vector(),
            Self::Any => ty != Type::VOID,
        }
    }
}

/// How the width of a cast's result relates to its operand's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resize {
    /// Strictly narrower.
    Narrower,
    /// Equal.
    Same,
    /// Strictly wider.
    Wider,
    /// Unrelated.
    Free,
}

impl Resize {
    /// Whether a cast between these types resizes in this way.
    #[inline]
    pub fn admits(self, from: Type, to: Type) -> bool {
        match self {
            Self::Narrower => to.bits() < from.bits(),
            Self::Same => to.bits() == from.bits(),
            Self::Wider => to.bits() > from.bits(),
            Self::Free => true,
        }
    }
}

/// The operands of an operation and their types, with `T` for the type of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A constant: it is in no block, and usable everywhere.
    Floating,
    /// A value that is no instruction, but is defined at some place.
    Attached,
    /// `(T) -> T`.
    Unary(Class),
    /// `(T, T) -> T`.
    Binary(Class),
    /// `(U, U) -> i1`.
    Compare(Class),
    /// `(U) -> T`, with the classes of `U` and of `T`.
    Cast(Class, Class, Resize),
    /// `(i1, T, T) -> T`.
    Select,
    /// `(lane of T) -> T`, where `T` is a vector.
    Splat,
    /// `(U, i8) -> lane of U`, where `U` is a vector.
    ExtractLane,
    /// `(T, lane of T, i8) -> T`, where `T` is a vector.
    InsertLane,
    /// `(ptr, T, …) -> T` with this many `T`s, an integer of 8, 16, 32 or 64 bits or a pointer.
    Atomic(usize),
    /// `(ptr) -> T`, with an [`crate::Access`].
    Load,
    /// `(ptr, U)`, with an [`crate::Access`].
    Store,
    /// These operand types and this result type.
    Fixed(&'static [Type], Type),
    /// The callee, then the arguments of its signature.
    Call,
    /// An integer, then a distinct constant for each edge after the first, which is the default.
    Switch,
    /// The results of the function.
    Return,
}

impl Shape {
    /// The number of operands, unless it varies.
    pub const fn arity(self) -> Option<usize> {
        match self {
            Self::Floating | Self::Attached => Some(0),
            Self::Unary(_) | Self::Cast(..) | Self::Load | Self::Splat => Some(1),
            Self::Binary(_) | Self::Compare(_) | Self::Store | Self::ExtractLane => Some(2),
            Self::Select | Self::InsertLane => Some(3),
            Self::Atomic(values) => Some(1 + values),
            Self::Fixed(operands, _) => Some(operands.len()),
            Self::Call | Self::Switch | Self::Return => None,
        }
    }
}

struct Row {
    name: &'static str,
    shape: Shape,
    flags: Flags,
}

/// The columns that every pass reads for every instruction, kept apart so that they are dense.
#[derive(Clone, Copy)]
struct Brief {
    effects: Effects,
    arity: Arity,
}

/// A number of operands. That it is at most three spares a check on each slice of them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Arity {
    Zero,
    One,
    Two,
    Three,
    Varies,
}

impl Arity {
    const fn of(shape: Shape) -> Self {
        match shape.arity() {
            Some(count) => [Self::Zero, Self::One, Self::Two, Self::Three][count],
            None => Self::Varies,
        }
    }
}

macro_rules! opcodes {
    ($($(#[$doc:meta])* $opcode:ident $name:literal $shape:expr, [$($flag:ident)*], [$($effect:ident)*];)*) => {
        /// What a value is, or what an instruction does.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Opcode { $($(#[$doc])* $opcode,)* }

        const TABLES: (&[Row; Opcode::ALL.len()], &[Brief; Opcode::ALL.len()]) = {
            use {Class::*, Resize::*, Shape::*};
            const PTR: Type = Type::PTR;
            const VOID: Type = Type::VOID;
            (
                &[$(Row { name: $name, shape: $shape, flags: Flags::empty()$(.union(Flags::$flag))* },)*],
                &[$(Brief {
                    effects: Effects::empty()$(.union(Effects::$effect))*,
                    arity: Arity::of($shape),
                },)*],
            )
        };

        impl Opcode {
            /// Every opcode.
            pub const ALL: &[Self] = &[$(Self::$opcode,)*];

            /// The opcode that is written `name`.
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$opcode),)* _ => None }
            }
        }
    };
}

opcodes! {
    /// An integer, the bits of a float, or an absolute address such as null.
    Const "const" Floating, [], [];
    /// The result of a broken promise. Most operations pass it on. Branching on it, dividing by
    /// it, using it as an address and storing it are undefined, so memory never holds it.
    Poison "poison" Floating, [], [];
    /// The address of a symbol.
    Symbol "symbol" Floating, [], [];
    /// The address of a stack slot.
    Slot "slot" Floating, [], [];
    /// A parameter of a block.
    Param "param" Attached, [], [];
    /// A result of a call, other than the first.
    Result "result" Attached, [], [];
    /// A value that was replaced; see [`crate::Function::replace`]. Valid IR uses none.
    Forward "forward" Attached, [], [];

    /// Wrapping addition.
    Add "add" Binary(Int), [NSW NUW], [];
    /// Wrapping subtraction.
    Sub "sub" Binary(Int), [NSW NUW], [];
    /// Wrapping multiplication.
    Mul "mul" Binary(Int), [NSW NUW], [];
    /// The high half of the unsigned product.
    Umulh "umulh" Binary(Int), [], [];
    /// The high half of the signed product.
    Smulh "smulh" Binary(Int), [], [];
    /// Unsigned division; undefined by zero.
    Udiv "udiv" Binary(Int), [EXACT], [MAY_FAULT];
    /// Signed division toward zero; undefined by zero, and for the least value by -1.
    Sdiv "sdiv" Binary(Int), [EXACT], [MAY_FAULT];
    /// The remainder of `udiv`.
    Urem "urem" Binary(Int), [], [MAY_FAULT];
    /// The remainder of `sdiv`, undefined where that is.
    Srem "srem" Binary(Int), [], [MAY_FAULT];
    /// Bitwise and.
    And "and" Binary(Int), [], [];
    /// Bitwise or.
    Or "or" Binary(Int), [DISJOINT], [];
    /// Bitwise exclusive or.
    Xor "xor" Binary(Int), [], [];
    /// Shift left; poison unless the count is below the width.
    Shl "shl" Binary(Int), [NSW NUW], [];
    /// Shift right, filling with zeros; poison unless the count is below the width.
    Lshr "lshr" Binary(Int), [EXACT], [];
    /// Shift right, filling with the sign; poison unless the count is below the width.
    Ashr "ashr" Binary(Int), [EXACT], [];
    /// Rotate left, by the count modulo the width.
    Rotl "rotl" Binary(Int), [], [];
    /// Rotate right, by the count modulo the width.
    Rotr "rotr" Binary(Int), [], [];
    /// The signed minimum.
    Smin "smin" Binary(Int), [], [];
    /// The signed maximum.
    Smax "smax" Binary(Int), [], [];
    /// The unsigned minimum.
    Umin "umin" Binary(Int), [], [];
    /// The unsigned maximum.
    Umax "umax" Binary(Int), [], [];
    /// The magnitude; the least value gives itself.
    Abs "abs" Unary(Int), [NSW], [];
    /// The number of leading zeros; the width for zero.
    Clz "clz" Unary(Int), [], [];
    /// The number of trailing zeros; the width for zero.
    Ctz "ctz" Unary(Int), [], [];
    /// The number of ones.
    Popcnt "popcnt" Unary(Int), [], [];
    /// The bytes reversed. The width is a multiple of 16.
    Bswap "bswap" Unary(Int), [], [];

    /// Equal.
    Eq "eq" Compare(IntOrPtr), [], [];
    /// Unequal.
    Ne "ne" Compare(IntOrPtr), [], [];
    /// Less, signed.
    Slt "slt" Compare(IntOrPtr), [], [];
    /// Less or equal, signed.
    Sle "sle" Compare(IntOrPtr), [], [];
    /// Greater, signed.
    Sgt "sgt" Compare(IntOrPtr), [], [];
    /// Greater or equal, signed.
    Sge "sge" Compare(IntOrPtr), [], [];
    /// Less, unsigned.
    Ult "ult" Compare(IntOrPtr), [], [];
    /// Less or equal, unsigned.
    Ule "ule" Compare(IntOrPtr), [], [];
    /// Greater, unsigned.
    Ugt "ugt" Compare(IntOrPtr), [], [];
    /// Greater or equal, unsigned.
    Uge "uge" Compare(IntOrPtr), [], [];

    /// IEEE 754 addition. Here and below, the sign and payload of a NaN result are unspecified.
    Fadd "fadd" Binary(Float), [], [];
    /// IEEE 754 subtraction.
    Fsub "fsub" Binary(Float), [], [];
    /// IEEE 754 multiplication.
    Fmul "fmul" Binary(Float), [], [];
    /// IEEE 754 division.
    Fdiv "fdiv" Binary(Float), [], [];
    /// IEEE 754 square root, of `f32` and `f64` only.
    Sqrt "sqrt" Unary(Float), [], [];
    /// The sign bit flipped, even of a NaN.
    Fneg "fneg" Unary(Float), [], [];
    /// The sign bit cleared, even of a NaN.
    Fabs "fabs" Unary(Float), [], [];

    /// Ordered and equal: C's `==`.
    Foeq "foeq" Compare(Float), [], [];
    /// Ordered and unequal.
    Fone "fone" Compare(Float), [], [];
    /// Ordered and less: C's `<`.
    Folt "folt" Compare(Float), [], [];
    /// Ordered and less or equal.
    Fole "fole" Compare(Float), [], [];
    /// Ordered and greater.
    Fogt "fogt" Compare(Float), [], [];
    /// Ordered and greater or equal.
    Foge "foge" Compare(Float), [], [];
    /// Ordered: neither is a NaN.
    Ford "ford" Compare(Float), [], [];
    /// Unordered or equal.
    Fueq "fueq" Compare(Float), [], [];
    /// Unordered or unequal: C's `!=`.
    Fune "fune" Compare(Float), [], [];
    /// Unordered or less.
    Fult "fult" Compare(Float), [], [];
    /// Unordered or less or equal.
    Fule "fule" Compare(Float), [], [];
    /// Unordered or greater.
    Fugt "fugt" Compare(Float), [], [];
    /// Unordered or greater or equal.
    Fuge "fuge" Compare(Float), [], [];
    /// Unordered: either is a NaN.
    Funo "funo" Compare(Float), [], [];

    /// The low bits.
    Trunc "trunc" Cast(Int, Int, Narrower), [NSW NUW], [];
    /// Extension with zeros.
    Zext "zext" Cast(Int, Int, Wider), [NNEG], [];
    /// Extension with the sign.
    Sext "sext" Cast(Int, Int, Wider), [], [];
    /// Rounding to a narrower float.
    Fptrunc "fptrunc" Cast(Float, Float, Narrower), [], [];
    /// The same number as a wider float.
    Fpext "fpext" Cast(Float, Float, Wider), [], [];
    /// Rounding toward zero to a signed integer; poison if that does not fit.
    Fptosi "fptosi" Cast(Float, Int, Free), [], [];
    /// Rounding toward zero to an unsigned integer; poison if that does not fit.
    Fptoui "fptoui" Cast(Float, Int, Free), [], [];
    /// The float nearest to a signed integer.
    Sitofp "sitofp" Cast(Int, Float, Free), [], [];
    /// The float nearest to an unsigned integer.
    Uitofp "uitofp" Cast(Int, Float, Free), [], [];
    /// An address as an `i64`. The object escapes.
    Ptrtoint "ptrtoint" Cast(Ptr, Int, Same), [], [];
    /// An `i64` as the address of an object that has escaped.
    Inttoptr "inttoptr" Cast(Int, Ptr, Same), [], [];
    /// The same bits as another type.
    Bitcast "bitcast" Cast(Number, Number, Same), [], [];

    /// The vector with the operand in every lane.
    Splat "splat" Splat, [], [];
    /// One lane of a vector. The index is a constant, and wraps.
    ExtractLane "extract_lane" ExtractLane, [], [];
    /// A vector with one lane replaced. The index is a constant, and wraps.
    InsertLane "insert_lane" InsertLane, [], [];

    /// The lanes of the first halves of two vectors, taken from each in turn.
    InterleaveLow "interleave_low" Binary(Vector), [], [];
    /// The same of their second halves.
    InterleaveHigh "interleave_high" Binary(Vector), [], [];
    /// Lanes 0, 2 and so on of one vector, and then of another.
    EvenLanes "even_lanes" Binary(Vector), [], [];
    /// Every bit set in the lanes that are equal, and none in the others.
    LanesEqual "lanes_equal" Binary(Vector), [], [];
    /// The same for the lanes where the first is greater, as a signed number or a float.
    LanesGreater "lanes_greater" Binary(Vector), [], [];
    /// The unsigned product of the low halves of each pair of lanes.
    MulLowHalves "mul_low_halves" Binary(Vector), [], [];

    /// The second operand if the first is true, else the third. The other may be poison.
    Select "select" Select, [], [];
    /// The operand, or some fixed value if it is poison.
    Freeze "freeze" Unary(Any), [], [];
    /// An address some bytes on. It can reach only the object that the first operand can.
    Ptradd "ptradd" Fixed(&[PTR, Type::I64], PTR), [INBOUNDS], [];

    /// Reads memory. Bytes that were never written hold arbitrary bits, not poison.
    Load "load" Load, [VOLATILE], [MAY_FAULT READS];
    /// Writes the second operand to the address in the first.
    Store "store" Store, [VOLATILE], [MAY_FAULT WRITES];
    /// Copies `(to, from, length)`. The ranges are equal or do not overlap.
    Memcpy "memcpy" Fixed(&[PTR, PTR, Type::I64], VOID), [VOLATILE], [MAY_FAULT READS WRITES];
    /// Copies `(to, from, length)`, however the ranges overlap.
    Memmove "memmove" Fixed(&[PTR, PTR, Type::I64], VOID), [VOLATILE], [MAY_FAULT READS WRITES];
    /// Fills `(to, byte, length)`.
    Memset "memset" Fixed(&[PTR, Type::I8, Type::I64], VOID), [VOLATILE], [MAY_FAULT WRITES];
    /// Makes a slot usable, with arbitrary contents. A slot that has no such marker always is.
    LifetimeStart "lifetime_start" Fixed(&[PTR], VOID), [], [WRITES];
    /// Makes a slot unusable until its lifetime starts again.
    LifetimeEnd "lifetime_end" Fixed(&[PTR], VOID), [], [WRITES];
    /// That many more bytes of stack, aligned to 16, until the function returns or restores it.
    Alloca "alloca" Fixed(&[Type::I64], PTR), [], [READS WRITES MAY_NOT_CONTINUE];
    /// A mark for `stack_restore`.
    StackSave "stack_save" Fixed(&[], PTR), [], [READS WRITES];
    /// Frees what `alloca` has given since the mark was made.
    StackRestore "stack_restore" Fixed(&[PTR], VOID), [], [READS WRITES];
    /// The frame pointer, beside which the target's ABI keeps the caller's, and the return address.
    FrameAddress "frame_address" Fixed(&[], PTR), [], [READS];
    /// Fills the target's `va_list` at this address, in a variadic function.
    VaStart "va_start" Fixed(&[PTR], VOID), [], [MAY_FAULT READS WRITES];
    /// Adds to an aligned integer in memory, and gives its old value. Like the next two, it is
    /// indivisible and sequentially consistent.
    AtomicAdd "atomic_add" Atomic(1), [], [MAY_FAULT READS WRITES MAY_NOT_CONTINUE];
    /// Writes a value, and gives the old one.
    AtomicSwap "atomic_swap" Atomic(1), [], [MAY_FAULT READS WRITES MAY_NOT_CONTINUE];
    /// `(address, expected, new)`: writes `new` if the old value is `expected`, and gives the old.
    AtomicCas "atomic_cas" Atomic(2), [], [MAY_FAULT READS WRITES MAY_NOT_CONTINUE];
    /// Other threads see every access before it as earlier than every access after it.
    Fence "fence" Fixed(&[], VOID), [], [READS WRITES MAY_NOT_CONTINUE];
    /// Acquire and release: like `fence`, except that a later load may pass an earlier store.
    LightFence "light_fence" Fixed(&[], VOID), [], [READS WRITES MAY_NOT_CONTINUE];
    /// No code, but the compiler assumes that it reads and writes all memory that has escaped.
    Barrier "barrier" Fixed(&[], VOID), [], [READS WRITES MAY_NOT_CONTINUE];
    /// Stops the program with an illegal instruction.
    Trap "trap" Fixed(&[], VOID), [], [READS WRITES MAY_NOT_CONTINUE];
    /// Calls a function. Its [`crate::Attrs`] take effects away.
    Call "call" Call, [], [MAY_FAULT READS WRITES MAY_NOT_CONTINUE];

    /// Takes the one edge.
    Jump "jump" Fixed(&[], VOID), [], [MAY_NOT_CONTINUE];
    /// Takes the first edge if the operand is true, else the second.
    Branch "branch" Fixed(&[Type::I1], VOID), [], [MAY_NOT_CONTINUE];
    /// Takes the edge of the case that equals the first operand, else the first edge.
    Switch "switch" Switch, [], [MAY_NOT_CONTINUE];
    /// Leaves the function.
    Return "return" Return, [], [MAY_NOT_CONTINUE];
    /// Undefined behaviour: control never comes here.
    Unreachable "unreachable" Fixed(&[], VOID), [], [MAY_NOT_CONTINUE];
}

impl Opcode {
    #[inline]
    fn row(self) -> &'static Row {
        &TABLES.0[self as usize]
    }

    /// How the opcode is written.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// Its operands and their types.
    #[inline]
    pub fn shape(self) -> Shape {
        self.row().shape
    }

    /// The number of operands, unless it varies.
    #[inline]
    pub fn arity(self) -> Option<usize> {
        let arity = TABLES.1[self as usize].arity;
        (arity != Arity::Varies).then_some(arity as usize)
    }

    /// The flags that it may carry.
    #[inline]
    pub fn allowed_flags(self) -> Flags {
        self.row().flags
    }

    /// The most that it can do. [`crate::Function::effects`] knows better for one instruction.
    #[inline]
    pub fn effects(self) -> Effects {
        TABLES.1[self as usize].effects
    }

    /// Whether it is a constant, in no block.
    #[inline]
    pub fn is_floating(self) -> bool {
        self <= Self::Slot
    }

    /// Whether its result depends on its operands alone, so that [`crate::evaluate`] defines it.
    #[inline]
    pub fn is_pure(self) -> bool {
        (Self::Add..=Self::Ptradd).contains(&self)
    }

    /// Whether it compares integers or pointers.
    #[inline]
    pub fn is_int_compare(self) -> bool {
        (Self::Eq..=Self::Uge).contains(&self)
    }

    /// Whether it carries an [`crate::Access`].
    #[inline]
    pub fn has_access(self) -> bool {
        (Self::Load..=Self::Memset).contains(&self)
    }

    /// Whether it marks the start or the end of a slot's lifetime.
    #[inline]
    pub fn is_lifetime_marker(self) -> bool {
        matches!(self, Self::LifetimeStart | Self::LifetimeEnd)
    }

    /// Whether it ends a block.
    #[inline]
    pub fn is_terminator(self) -> bool {
        self >= Self::Jump
    }

    /// Whether it also works on `vector`, lane by lane, with no flags. These are what every x86-64
    /// processor does in a step or two, and `sitofp` takes an `i32x4`. A shift's count must be the same constant in each lane.
    pub fn works_on(self, vector: Type) -> bool {
        use Opcode::*;
        let lane = vector.lane();
        vector.is_vector()
            && match self {
                Add | Sub | And | Or | Xor => lane.is_int(),
                Mul | Smin | Smax | Umulh | Smulh => lane == Type::I16,
                Umin | Umax => lane == Type::I8,
                Shl | Lshr => matches!(lane, Type::I16 | Type::I32 | Type::I64),
                Ashr => matches!(lane, Type::I16 | Type::I32),
                Fadd | Fsub | Fmul | Fdiv | Sqrt => lane.is_float(),
                Sitofp => lane == Type::F32,
                InterleaveLow | InterleaveHigh | EvenLanes => {
                    matches!(lane, Type::I8 | Type::I16 | Type::I32)
                }
                LanesEqual | LanesGreater => lane != Type::I64,
                MulLowHalves => lane == Type::I64,
                _ => false,
            }
    }

    /// Whether it is an integer operation that may be regrouped and reordered at will.
    pub fn is_associative(self) -> bool {
        use Opcode::*;
        matches!(self, Add | Mul | And | Or | Xor | Smin | Smax | Umin | Umax)
    }

    /// The opcode that gives the same result from its two operands exchanged.
    #[inline]
    pub fn swapped(self) -> Option<Self> {
        use Opcode::*;
        Some(match self {
            Add | Mul | And | Or | Xor | Smin | Smax | Umin | Umax | Umulh | Smulh => self,
            Eq | Ne | Fadd | Fmul | Foeq | Fone | Ford | Fueq | Fune | Funo => self,
            _ => {
                return partner!(self, Slt Sgt, Sle Sge, Ult Ugt, Ule Uge, Folt Fogt, Fole Foge, Fult Fugt, Fule Fuge);
            }
        })
    }

    /// The comparison that is true exactly when this one is false.
    #[inline]
    pub fn inverse(self) -> Option<Self> {
        use Opcode::*;
        partner!(
            self, Eq Ne, Slt Sge, Sle Sgt, Ult Uge, Ule Ugt,
            Foeq Fune, Fone Fueq, Folt Fuge, Fole Fugt, Fogt Fule, Foge Fult, Ford Funo
        )
    }
}

/// The other opcode of the pair that holds `$opcode`.
macro_rules! partner {
    ($opcode:expr, $($a:ident $b:ident),*) => {
        match $opcode { $($a => Some($b), $b => Some($a),)* _ => None }
    };
}
use partner;
