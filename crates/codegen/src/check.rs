//! A symbolic check of an allocation. It shares no code and no analysis with the allocator.
//!
//! Each operand makes a demand: "this place holds that value here". Demands travel backwards. A move
//! passes them from its destination to its source, and an edge from a parameter to its argument. A
//! demand is met when it reaches the definition of its value in its place. It fails if anything else
//! writes that place first, if the value is defined anew elsewhere, or if it reaches the entry.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::mir::{Allocation, Function, Operand, Origin, Place, Role, Step, VReg};
use crate::registers::{RegSet, RegisterFile};

type Demands = FxHashMap<Place, Vec<VReg>>;

/// How often demands on slots may cross an edge: so often, and so much more for each instruction.
/// Thousands of spilled values that live through thousands of blocks would take quadratic time.
const SLOT_CROSSINGS: [usize; 2] = [1 << 20, 16];

/// Checks that every operand is read from a place that holds its value, on every path, and that
/// every register obeys its instruction's constraints. `original` is `func` before allocation.
pub fn check(
    original: &Function,
    func: &Function,
    file: &RegisterFile,
    allocation: &Allocation,
) -> Result<(), String> {
    let blocks = func.blocks.len();
    let mut incoming = vec![Vec::new(); blocks];
    func.edges.iter().for_each(|edge| incoming[edge.to as usize].push(edge));
    for inst in 0..func.insts.len() {
        check_constraints(original.operands_of(inst), func, file, inst)
            .map_err(|why| format!("instruction {inst}: {why}"))?;
    }

    let mut seen = FxHashSet::default();
    let mut slot_crossings = SLOT_CROSSINGS[0] + SLOT_CROSSINGS[1] * func.insts.len();
    let mut at_exit = vec![Demands::default(); blocks];
    let mut visited = vec![false; blocks];
    let mut pending: std::collections::BTreeSet<usize> = (0..blocks).collect();
    while let Some(block) = pending.pop_last() {
        let mut demands = std::mem::take(&mut at_exit[block]);
        let first_visit = !std::mem::replace(&mut visited[block], true);
        pass_block(func, allocation, block, first_visit, &mut demands)
            .map_err(|why| format!("block {block}: {why}"))?;
        let params: FxHashMap<VReg, usize> = func.params(block).iter().copied().zip(0..).collect();
        for (place, value) in demands.iter().flat_map(|(&p, all)| all.iter().map(move |&v| (p, v)))
        {
            if block == 0 {
                return Err(format!("nothing puts {value} in {place:?}"));
            }
            if let Place::Slot(_) = place {
                let Some(left) = slot_crossings.checked_sub(incoming[block].len()) else {
                    continue;
                };
                slot_crossings = left;
            }
            for edge in &incoming[block] {
                let args = &func.lists[edge.args.range()];
                let value = params.get(&value).map_or(value, |&index| args[index]);
                if seen.insert((edge.from, place, value)) {
                    demand(&mut at_exit[edge.from as usize], place, value)?;
                    pending.insert(edge.from as usize);
                }
            }
        }
    }
    Ok(())
}

fn demand(demands: &mut Demands, place: Place, value: VReg) -> Result<(), String> {
    match place {
        Place::Constant(made) if made == value => {}
        Place::Constant(made) => return Err(format!("constant {made} is read as {value}")),
        _ => {
            let values = demands.entry(place).or_default();
            if !values.contains(&value) {
                values.push(value);
            }
        }
    }
    Ok(())
}

fn pass_block(
    func: &Function,
    allocation: &Allocation,
    block: usize,
    add_operands: bool,
    demands: &mut Demands,
) -> Result<(), String> {
    // A demand that is older than the definition it has just passed would read a stale value.
    let mut defined = FxHashSet::default();
    for step in allocation.steps_of(block).iter().rev() {
        match *step {
            Step::Move(copy) => {
                for value in demands.remove(&copy.to).unwrap_or_default() {
                    let (moved, wanted) = (func.values[copy.value], func.values[value]);
                    if moved.class != wanted.class || moved.bytes < wanted.bytes {
                        return Err(format!("{copy:?} carries only part of {value}"));
                    }
                    demand(demands, copy.from, value)?;
                }
            }
            Step::Inst(inst) => {
                let operands = func.operands_of(inst as usize);
                for result in operands.iter().filter(|operand| operand.is_def()) {
                    let wanted = demands.remove(&Place::Reg(result.reg)).unwrap_or_default();
                    if let Some(other) = wanted.iter().find(|&&value| value != result.value) {
                        return Err(format!("{} overwrites {other}", result.value));
                    }
                    defined.insert(result.value);
                }
                for reg in func.insts[inst as usize].clobbers {
                    if let Some(lost) = demands.get(&Place::Reg(reg)) {
                        return Err(format!("instruction {inst} clobbers {}", lost[0]));
                    }
                }
                for &input in operands.iter().filter(|operand| add_operands && !operand.is_def()) {
                    demand(demands, allocation.place(func, input), input.value)?;
                }
            }
        }
    }
    match demands.values().flatten().find(|value| defined.contains(value)) {
        Some(stale) => {
            Err(format!("{stale} is read from a place that its definition did not reach"))
        }
        None => Ok(()),
    }
}

fn check_constraints(
    asked: &[Operand],
    func: &Function,
    file: &RegisterFile,
    inst: usize,
) -> Result<(), &'static str> {
    let operands = func.operands_of(inst);
    let mut in_memory = 0;
    let mut results = RegSet::EMPTY;
    for (asked, given) in asked.iter().zip(operands) {
        let data = func.values[asked.value];
        if asked.value != given.value || (asked.fixed && asked.reg != given.reg) {
            return Err("an operand is not what was asked for");
        } else if !given.reg.is_some() {
            in_memory += 1;
            if !asked.foldable || data.origin == Origin::Constant || in_memory > 1 {
                return Err("an operand cannot be read from memory");
            }
        } else if !asked.fixed && !file.of(data.class).has(given.reg) {
            return Err("a register is of the wrong class");
        } else if given.is_def() {
            if results.has(given.reg) {
                return Err("two results share a register");
            }
            results |= given.reg;
        }
    }
    let with_role = |role| {
        let chosen = operands.iter().filter(|operand| operand.role == role);
        chosen.fold(RegSet::EMPTY, |regs, operand| regs | operand.reg)
    };
    let (tied, late) = (with_role(Role::Tied), with_role(Role::Late));
    if !((late - tied) & (results | func.insts[inst].clobbers)).is_empty() {
        return Err("a late input is overwritten before it is read");
    }
    if !(with_role(Role::Early) & (with_role(Role::Use) | tied | late)).is_empty() {
        return Err("an early result overwrites an input");
    }
    Ok(())
}
