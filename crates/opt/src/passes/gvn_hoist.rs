//! Hoists an expression to the branch where it is very busy: every path from there evaluates it.
//!
//! Values are first numbered regardless of dominance, so that a whole chain that two arms share is
//! seen at once. Only the numbers with several instructions get a bit in the dataflow problem.
//! Nothing moves past a side effect if it can fault or touches memory, a store does not move past
//! any access or fault, and nothing moves past the head of a cycle, which might never be left.

use rustc_hash::FxHashMap;
use sinopia_analysis::{Key, MemorySsa, Table};
use sinopia_flow::{BitSet, Confluence, DepthFirst, Direction, Dominators, GenKill, solve};
use sinopia_ir::{Block, Effects, Function, Opcode, Place, Value};
use smallvec::SmallVec;

use crate::edit::absorb;
use crate::{Context, Outcome};

/// The most blocks times expressions in the dataflow problem.
const BIT_BUDGET: usize = 1 << 21;
/// A hoisted access can free the store after it, for another round.
const MAX_ROUNDS: usize = 3;

/// Instructions that compute the same value or make the same store, in dominator-tree preorder.
type Class = SmallVec<[Value; 2]>;

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let mut outcome = Outcome::Unchanged;
    for _ in 0..MAX_ROUNDS {
        let (order, tree) = (context.analyses.order(func), context.analyses.dominators(func));
        if order.len() < 3 {
            break;
        }
        let memory = context.analyses.memory_ssa(func);
        let mut classes = repeated_expressions(func, tree, memory);
        classes.truncate((BIT_BUDGET / func.block_count()).max(64));
        if classes.is_empty() {
            break;
        }
        let busy = solve(&very_busy(func, order, &classes), func, order);
        let (mut values, mut stores) = (0, 0);
        for &branch in tree
            .preorder()
            .iter()
            .rev()
            .filter(|&&block| has_private_arms(func, block))
            .collect::<Vec<_>>()
        {
            for class in busy.on_exit(branch).iter() {
                if let Some(hoisted) = hoist(func, tree, memory, &mut classes[class], branch) {
                    *if func.opcode(hoisted) == Opcode::Store {
                        &mut stores
                    } else {
                        &mut values
                    } += 1;
                }
            }
        }
        let changed =
            context.count("values hoisted", values) | context.count("stores hoisted", stores);
        outcome |= context.settle(func, Outcome::Instructions.when(changed));
        let is_waiting_store =
            |class: &Class| class.len() > 1 && func.opcode(class[0]) == Opcode::Store;
        if !changed || !classes.iter().any(is_waiting_store) {
            break;
        }
    }
    outcome
}

/// Whether `block` has several successors, and is the only way into each.
fn has_private_arms(func: &Function, block: Block) -> bool {
    func.succs(block).len() > 1
        && func.succs(block).iter().all(|&edge| func.pred_count(func.target(edge)) == 1)
}

/// The classes with instructions in several blocks, each after those of its operands.
fn repeated_expressions(
    func: &Function,
    tree: &Dominators<Block>,
    memory: &MemorySsa,
) -> Vec<Class> {
    let mut leaders = Table::new(func.value_count(), None);
    let mut numbers = FxHashMap::<Key, (u32, Value)>::with_capacity_and_hasher(
        func.inst_count(),
        Default::default(),
    );
    let mut repeats = Vec::new();
    for &block in &tree.preorder()[1..] {
        for inst in func.insts(block) {
            let expr = func.expr(inst);
            let state = match expr.opcode {
                _ if func.is_volatile(inst) => continue,
                Opcode::Load | Opcode::Store => {
                    memory.before(inst).map_or(0, |state| state.as_u32())
                }
                opcode if opcode.is_pure() => 0,
                _ => continue,
            };
            let numbered = expr.map(|operand| leaders[operand].unwrap_or(operand));
            let (key, next_number) = (Key::in_state(numbered, state), numbers.len() as u32);
            let (number, leader) = *numbers.entry(key).or_insert((next_number, inst));
            if leader != inst {
                leaders[inst] = Some(leader);
                repeats.push((number, leader, inst));
            }
        }
    }
    repeats.sort_by_key(|&(number, ..)| number);
    let class = |members: &[(u32, Value, Value)]| {
        std::iter::once(members[0].1).chain(members.iter().map(|member| member.2)).collect()
    };
    let is_spread = |class: &Class| {
        class.iter().any(|&inst| !tree.dominates(func.block_of(class[0]), func.block_of(inst)))
    };
    repeats.chunk_by(|a, b| a.0 == b.0).map(class).filter(is_spread).collect()
}

fn very_busy(func: &Function, order: &DepthFirst<Block>, classes: &[Class]) -> GenKill<Block> {
    let mut class_of = Table::new(func.value_count(), None);
    let [mut guarded, mut stores] = [(); 2].map(|()| BitSet::empty(classes.len()));
    for (index, class) in classes.iter().enumerate() {
        class.iter().for_each(|&inst| class_of[inst] = Some(index as u32));
        if !func.effects(class[0]).is_empty() {
            guarded.insert(index);
        }
        if func.opcode(class[0]) == Opcode::Store {
            stores.insert(index);
        }
    }
    let everything = BitSet::full(classes.len());
    let mut problem = GenKill::new(
        Direction::Backward,
        Confluence::Intersection,
        func.block_count(),
        classes.len(),
    );
    for &block in order.reverse_postorder() {
        for inst in func.insts_backward(block).skip(1) {
            let effects = func.effects(inst);
            if effects.is_observable() {
                problem.kill_all(block, &guarded);
            } else if effects.intersects(Effects::READS | Effects::MAY_FAULT) {
                problem.kill_all(block, &stores);
            }
            if let Some(class) = class_of[inst] {
                problem.generate(block, class as usize);
            }
        }
        if func.preds(block).any(|edge| order.retreats(func.source(edge), block)) {
            problem.kill_all(block, &everything);
        }
    }
    problem
}

/// Merges the members of `class` below `branch` into one there, if each arm has one of its own.
fn hoist(
    func: &mut Function,
    tree: &Dominators<Block>,
    memory: &MemorySsa,
    class: &mut Class,
    branch: Block,
) -> Option<Value> {
    let below = |block: Block| {
        let (first, count) = (tree.preorder_rank(block), tree.subtree(block).len());
        let before = |rank: usize| {
            class.partition_point(|&inst| tree.preorder_rank(func.block_of(inst)) < rank)
        };
        before(first + usize::from(block == branch))..before(first + count)
    };
    if func.succs(branch).iter().any(|&edge| below(func.target(edge)).is_empty()) {
        return None;
    }
    let members = below(branch);
    let kept = class[members.start];
    func.resolve_args(kept);
    let is_ready = |&operand: &Value| {
        func.defining_block(operand).is_none_or(|block| tree.dominates(block, branch))
    };
    let sees_same_memory =
        !func.opcode(kept).has_access() || memory.before(kept) == Some(memory.leaving(branch));
    // Operands with one number may differ in their flags, until they have been merged themselves.
    let spelling = |inst| func.expr(inst).map(|operand| func.resolve(operand)).normalized();
    let are_alike = class[members.clone()].iter().all(|&other| spelling(other) == spelling(kept));
    if !func.args(kept).iter().all(is_ready) || !sees_same_memory || !are_alike {
        return None;
    }
    func.move_to(kept, Place::Before(func.terminator(branch)));
    for dropped in class.drain(members.start + 1..members.end) {
        absorb(func, kept, dropped);
        if func.opcode(kept) == Opcode::Store {
            func.remove(dropped)
        } else {
            func.replace(dropped, kept)
        }
    }
    Some(kept)
}
