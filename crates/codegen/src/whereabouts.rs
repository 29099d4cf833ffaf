//! Follows values through the allocated code, from register to register and into spill slots.
//!
//! A *fact* says that a place holds a value, and holds at a block if it does along every edge into
//! it. It does not end with the value's last use, but only when the place is overwritten.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use sinopia_ir::Value;

use crate::describe::Placed;
use crate::mir::{Place, Step, VReg};
use crate::{Compiler, Located, Shelter, Target};

/// Past this many facts the oldest is forgotten, which keeps the time linear.
const MAX_FACTS: usize = 64;

type Fact = (Place, VReg);

struct Follower<'a, T: Target> {
    compiler: &'a Compiler<T>,
    /// The values of the IR that each register stands for, if they are wanted.
    values: SecondaryMap<VReg, Vec<Value>>,
}

impl<T: Target> Compiler<T> {
    /// Where each of `wanted`, which is in its virtual register, can be found and when.
    pub(crate) fn follow(&self, wanted: Vec<(VReg, Value)>, blocks: &[Placed]) -> Vec<Located> {
        let mut found = Vec::new();
        if !wanted.is_empty() {
            let mut follower = Follower { compiler: self, values: SecondaryMap::new() };
            wanted.into_iter().for_each(|(reg, value)| follower.values[reg].push(value));
            follower.list(blocks, &mut found);
        }
        found
    }
}

impl<T: Target> Follower<'_, T> {
    fn learn(&self, facts: &mut Vec<Fact>, fact: Fact) {
        if !self.values[fact.1].is_empty() && !facts.contains(&fact) {
            facts.drain(..usize::from(facts.len() == MAX_FACTS));
            facts.push(fact);
        }
    }

    fn enter(&self, block: usize, facts: &mut Vec<Fact>) {
        let func = &self.compiler.selection.func;
        facts.retain(|(_, value)| !func.params(block).contains(value));
        for (reg, param) in self.compiler.allocator.resident_params(func, block) {
            self.learn(facts, (Place::Reg(reg), param));
        }
    }

    fn step(&self, step: Step, facts: &mut Vec<Fact>) {
        let func = &self.compiler.selection.func;
        match step {
            Step::Move(copy) => {
                let moved = facts.iter().filter(|fact| fact.0 == copy.from).map(|fact| fact.1);
                let moved: Vec<_> = moved.collect();
                facts.retain(|fact| fact.0 != copy.to);
                moved.into_iter().for_each(|value| self.learn(facts, (copy.to, value)));
            }
            Step::Inst(inst) => {
                let results =
                    || func.operands_of(inst as usize).iter().filter(|each| each.is_def());
                let lost = results()
                    .fold(func.insts[inst as usize].clobbers, |lost, each| lost | each.reg);
                facts.retain(|&(place, value)| {
                    !matches!(place, Place::Reg(reg) if lost.has(reg))
                        && results().all(|each| each.value != value)
                });
                results().for_each(|each| self.learn(facts, (Place::Reg(each.reg), each.value)));
            }
        }
    }

    /// The facts that come into each block.
    fn solve(&self) -> Vec<Option<Vec<Fact>>> {
        let Compiler { selection, allocation, .. } = self.compiler;
        let mut incoming = vec![None; selection.func.blocks.len()];
        incoming[0] = Some(Vec::new());
        let mut pending = BTreeSet::from([0]);
        while let Some(block) = pending.pop_first() {
            let mut facts = incoming[block].clone().unwrap_or_default();
            self.enter(block, &mut facts);
            allocation.steps_of(block).iter().for_each(|&step| self.step(step, &mut facts));
            for next in selection.func.edges_of(block).iter().map(|edge| edge.to as usize) {
                let before = incoming[next].as_ref().map(Vec::len);
                let known = incoming[next].get_or_insert_with(|| facts.clone());
                known.retain(|fact| facts.contains(fact));
                pending.extend((Some(known.len()) != before).then_some(next));
            }
        }
        incoming
    }

    fn list(&self, blocks: &[Placed], found: &mut Vec<Located>) {
        let mut incoming = self.solve();
        // Each fact that holds, and since when.
        let mut open = Vec::<(Fact, u32)>::new();
        let mut update = |facts: &[Fact], lost_at: u32, learnt_at: u32| {
            for ((place, reg), since) in open.extract_if(.., |(fact, _)| !facts.contains(fact)) {
                let shelter = match place {
                    Place::Reg(reg) => Shelter::Register(T::describe(reg).1),
                    Place::Slot(slot) => Shelter::Frame(self.compiler.frame.spills[slot as usize]),
                    Place::Constant(_) => unreachable!("nothing is moved into a constant"),
                };
                let values = self.values[reg].iter().filter(|_| since < lost_at);
                found.extend(values.map(|&value| Located {
                    value,
                    shelter,
                    range: Some(since..lost_at),
                }));
            }
            for &fact in facts {
                if open.iter().all(|&(known, _)| known != fact) {
                    open.push((fact, learnt_at));
                }
            }
        };
        for &Placed { block, ref bytes, ref offsets } in blocks {
            let mut facts = incoming[block].take().unwrap_or_default();
            self.enter(block, &mut facts);
            update(&facts, bytes.start, bytes.start);
            for (&step, span) in
                self.compiler.allocation.steps_of(block).iter().zip(offsets.windows(2))
            {
                self.step(step, &mut facts);
                // A step may be several instructions, and a caller is seen in the middle of its call.
                // The parameters are in place before the prologue.
                let is_entry = block == 0 && span[1] == offsets[0];
                update(&facts, (span[0] + 1).min(span[1]), if is_entry { 0 } else { span[1] });
            }
        }
        let end = blocks.last().map_or(0, |last| last.bytes.end);
        update(&[], end, end);
    }
}
