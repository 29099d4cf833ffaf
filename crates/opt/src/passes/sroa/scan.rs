//! Finds what touches each slot.

use sinopia_analysis::Table;
use sinopia_flow::{Dominators, Groups};
use sinopia_ir::{Block, Function, Opcode, Slot, Type, Value};

/// An instruction that uses an address in a slot.
#[derive(Clone, Copy, Debug)]
pub(super) struct Touch {
    pub inst: Value,
    /// Zero for address arithmetic and lifetime markers.
    pub size: u32,
    pub offset: u64,
}

impl Touch {
    pub(super) fn end(&self) -> u64 {
        self.offset + u64::from(self.size)
    }

    /// The type that a load or a store moves.
    #[inline]
    pub(super) fn scalar_type(&self, func: &Function) -> Option<Type> {
        match func.opcode(self.inst) {
            Opcode::Load => Some(func.ty(self.inst)),
            Opcode::Store => Some(func.ty(func.arg(self.inst, 1))),
            _ => None,
        }
    }
}

pub(super) struct Scan {
    /// In the dominator tree's preorder.
    pub touches: Groups<Slot, Touch>,
    /// Whether a slot's address is stored into this one.
    pub holds_address: Table<Slot, bool>,
    escaped: Table<Slot, bool>,
    slot_count: usize,
    /// For each address in a slot, its place in `origins`; zero for other values.
    origin_of: Table<Value, u32>,
    origins: Vec<(Slot, u64)>,
}

impl Scan {
    pub(super) fn new(func: &mut Function, tree: &Dominators<Block>) -> Self {
        let slot_count = func.slots.len();
        let addresses: Vec<_> =
            func.slots.keys().map(|slot| (slot, func.slot_address(slot))).collect();
        let mut scan = Self {
            touches: Groups::default(),
            holds_address: Table::new(slot_count, false),
            escaped: Table::new(slot_count, false),
            slot_count,
            origin_of: Table::new(func.value_count(), 0),
            origins: Vec::with_capacity(2 * slot_count),
        };
        for (slot, address) in addresses {
            scan.derive(address, slot, 0);
        }
        let mut touches = Vec::with_capacity(func.inst_count());
        for &block in tree.preorder() {
            for inst in func.insts(block) {
                let mut index = 0;
                func.for_each_use(
                    inst,
                    #[inline(always)]
                    |used| {
                        if let Some((slot, offset)) = scan.origin(used) {
                            scan.touch(func, inst, index, (slot, offset), &mut touches);
                        }
                        index += 1;
                    },
                );
            }
        }
        scan.touches = Groups::new(slot_count, touches.iter().copied());
        scan
    }

    /// The slot that `address` is in, and how far.
    #[inline]
    pub(super) fn origin(&self, address: Value) -> Option<(Slot, u64)> {
        Some(self.origins[self.origin_of.get(address)?.checked_sub(1)? as usize])
    }

    #[inline(never)]
    fn touch(
        &mut self,
        func: &Function,
        inst: Value,
        index: usize,
        (slot, offset): (Slot, u64),
        touches: &mut Vec<(Slot, Touch)>,
    ) {
        match self.size_touched(func, inst, index, slot, offset) {
            Some(size) => touches.push((slot, Touch { inst, size, offset })),
            None => self.escaped[slot] = true,
        }
    }

    fn derive(&mut self, address: Value, slot: Slot, offset: u64) {
        self.origins.push((slot, offset));
        self.origin_of[address] = self.origins.len() as u32;
    }

    /// How many bytes `inst` touches through its operand at `index`; none if the slot must stay.
    #[inline]
    fn size_touched(
        &mut self,
        func: &Function,
        inst: Value,
        index: usize,
        slot: Slot,
        offset: u64,
    ) -> Option<u32> {
        let expr = func.expr(inst);
        let size = match (expr.opcode, index) {
            (Opcode::Load, _) => expr.ty.bytes(),
            (Opcode::Store, 0) => func.ty(expr.args[1]).bytes(),
            (Opcode::Store, _) => {
                let (holder, _) = self.origin(expr.args[0])?;
                self.holds_address[holder] = true;
                return None;
            }
            (Opcode::Memcpy | Opcode::Memmove | Opcode::Memset, _) => {
                u32::try_from(func.as_constant(expr.args[2])?).ok().filter(|&length| length > 0)?
            }
            (Opcode::Ptradd, _) => {
                self.derive(
                    inst,
                    slot,
                    offset.wrapping_add(func.as_constant(expr.args[1])? as u64),
                );
                return Some(0);
            }
            (Opcode::LifetimeStart | Opcode::LifetimeEnd, _) => return Some(0),
            _ => return None,
        };
        let is_inside = offset.checked_add(size.into())? <= func.slots[slot].size;
        (is_inside && !func.is_volatile(inst)).then_some(size)
    }

    /// The slots that are used, and only in ways that can be followed.
    pub(super) fn candidates(&self) -> impl Iterator<Item = Slot> {
        (0..self.slot_count as u32)
            .map(Slot::from_u32)
            .filter(|&slot| !self.escaped[slot] && !self.touches[slot].is_empty())
    }

    /// Whether only loads and stores touch `slot`, and no two of them partly overlap.
    pub(super) fn is_regular(&self, func: &Function, slot: Slot) -> bool {
        let mut ranges = smallvec::SmallVec::<[(u64, u64); 8]>::new();
        for touch in self.touches[slot].iter().filter(|touch| touch.size > 0) {
            if touch.scalar_type(func).is_none() {
                return false;
            }
            if ranges.last() != Some(&(touch.offset, touch.end())) {
                ranges.push((touch.offset, touch.end()));
            }
        }
        ranges.sort_unstable();
        ranges.windows(2).all(|pair| pair[0] == pair[1] || pair[0].1 <= pair[1].0)
    }
}
