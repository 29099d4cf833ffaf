//! What is fixed about a function while it is interpreted.

use cranelift_entity::EntityRef;
use sinopia_flow::BitSet;
use sinopia_ir::{Attrs, Effects, Flags, Function, Opcode, Slot, Type, Value};

use crate::range::Bounds;
use crate::{Liveness, Range, Table, Use};

/// The facts that the blocks of a function share, and the least and the most that each gets.
const FACTS: usize = 1 << 19;
const CAPACITY: (usize, usize) = (8, 256);

/// Which number some bits stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// Two's complement.
    Signed,
    /// Never negative.
    Unsigned,
}

impl Reading {
    pub(super) const BOTH: [Self; 2] = [Self::Signed, Self::Unsigned];

    /// How `opcode` reads its operands.
    pub(super) fn of(opcode: Opcode) -> Self {
        use Opcode::*;
        match opcode {
            Ult | Ule | Ugt | Uge | Udiv | Urem | Lshr | Umin | Umax | Zext => Self::Unsigned,
            _ => Self::Signed,
        }
    }

    /// The flag which says that a result does not wrap in this reading.
    pub(super) fn flag(self) -> Flags {
        if self == Self::Signed { Flags::NSW } else { Flags::NUW }
    }

    /// The ends of `range`.
    pub fn bounds(self, range: Range) -> Bounds {
        if self == Self::Signed { range.signed_bounds() } else { range.unsigned_bounds() }
    }

    pub(super) fn between(self, ty: Type, bounds: Bounds) -> Range {
        match self {
            Self::Signed => Range::signed_between(ty, bounds),
            Self::Unsigned => Range::unsigned_between(ty, bounds),
        }
    }
}

/// A function, with the slots whose contents can be followed, which are called cells.
#[derive(Debug)]
pub struct Subject<'f> {
    /// The function.
    pub func: &'f Function,
    /// For the address of each cell, how its contents are read.
    cells: Table<Value, Option<(Type, Reading)>>,
    /// The instructions whose flags are believed.
    trusted: BitSet,
    pub(super) liveness: Liveness,
    /// How many integers one state knows of.
    pub(super) capacity: usize,
    /// The branches that teach nothing, and can go either way.
    pub(super) ignored: BitSet,
}

/// Whether integers of type `ty` are followed.
pub(super) fn is_followed(ty: Type) -> bool {
    ty.is_int() && Range::tracks(ty)
}

impl<'f> Subject<'f> {
    /// Relations speak of each slot in its `reading`, and of each SSA value as signed.
    pub fn new(func: &'f Function, reading: impl Fn(Slot) -> Reading) -> Self {
        let mut cells = Table::new(func.value_count(), None);
        let (mut spoilt, mut returns_twice) = (Vec::new(), false);
        for inst in func.all_insts() {
            returns_twice |=
                func.as_call(inst).is_some_and(|call| call.attrs.contains(Attrs::RETURNSTWICE));
            Use::for_each(func, inst, |place, address| {
                let Some(slot) = func.as_slot(address) else { return };
                let ty = match (func.opcode(inst), place) {
                    (Opcode::LifetimeStart | Opcode::LifetimeEnd, _) => return,
                    _ if func.is_volatile(inst) => Type::VOID,
                    (Opcode::Load, _) => func.ty(inst),
                    (Opcode::Store, Use::Operand(_, 0)) => func.ty(func.arg(inst, 1)),
                    _ => Type::VOID,
                };
                if !is_followed(ty)
                    || cells[address].get_or_insert_with(|| (ty, reading(slot))).0 != ty
                {
                    spoilt.push(address);
                }
            });
        }
        spoilt.into_iter().for_each(|address| cells[address] = None);
        if returns_twice {
            cells = Table::new(func.value_count(), None);
        }
        let liveness = Liveness::new(func, |value| is_followed(func.ty(value)));
        Self {
            func,
            cells,
            trusted: never_poison(func, true),
            liveness,
            capacity: (FACTS / func.block_count()).clamp(CAPACITY.0, CAPACITY.1),
            ignored: BitSet::empty(func.value_count()),
        }
    }

    /// Learns nothing from a value's being stored. LLVM's IR, unlike C, may store poison.
    pub fn doubt_stores(&mut self) {
        self.trusted = never_poison(self.func, false);
    }

    /// Lets `branch` go either way, whatever is known of its condition.
    pub fn ignore(&mut self, branch: Value) {
        self.ignored.insert(branch.index());
    }

    /// The address of each cell.
    pub fn cells(&self) -> impl Iterator<Item = Value> {
        (0..self.func.value_count()).map(Value::new).filter(|&value| self.is_cell(value))
    }

    /// Whether `value` is the address of a cell.
    pub fn is_cell(&self, value: Value) -> bool {
        self.cells[value].is_some()
    }

    /// The type of an SSA value, or of a cell's contents.
    pub fn ty(&self, value: Value) -> Type {
        self.cells[value].map_or(self.func.ty(value), |(ty, _)| ty)
    }

    /// How relations read an SSA value or a cell.
    pub fn reading(&self, value: Value) -> Reading {
        self.cells[value].map_or(Reading::Signed, |(_, reading)| reading)
    }

    pub(super) fn flags(&self, inst: Value) -> Flags {
        if self.trusted.contains(inst.index()) { self.func.flags(inst) } else { Flags::empty() }
    }
}

/// The instructions whose poison would be an address, be branched on or, if `stores_count`, be stored,
/// before control can leave.
fn never_poison(func: &Function, stores_count: bool) -> BitSet {
    let mut found = BitSet::empty(func.value_count());
    // Instructions share a stretch if none that may not continue lies between them.
    let (mut needed_in, mut stretch) = (Table::new(func.value_count(), 0u32), 0);
    for inst in func.blocks().flat_map(|block| func.insts_backward(block)) {
        stretch += u32::from(
            func.opcode(inst).is_terminator()
                || func.effects(inst).contains(Effects::MAY_NOT_CONTINUE),
        );
        let is_needed = needed_in[inst] == stretch;
        let passes_poison = match func.opcode(inst) {
            Opcode::Load | Opcode::Store | Opcode::Branch | Opcode::Switch => true,
            Opcode::Select | Opcode::Freeze => false,
            opcode => is_needed && opcode.is_pure() && !func.ty(inst).is_vector(),
        };
        if passes_poison {
            found.insert(inst.index());
            let is_doubted = func.opcode(inst) == Opcode::Store && !stores_count;
            let needed = if is_doubted { &func.args(inst)[..1] } else { func.args(inst) };
            needed.iter().for_each(|&operand| needed_in[operand] = stretch);
        }
    }
    found
}
