//! Decides the branches and comparisons that take a relation between integers, such as `i < j`.
//!
//! It interprets the function with octagons, and then with polyhedra. Both cost far more than the
//! intervals of `ranges`, so a large function gets them only if it has checks to remove.

use sinopia_analysis::Analyses;
use sinopia_analysis::numeric::{Invariants, Octagon, Polyhedron, Reading, Shape, Subject};
use sinopia_ir::{Function, Opcode, Value};

use crate::edit::decided_edge;
use crate::{Context, Outcome};

/// The most instructions of a function for each domain: without checks, and with them.
const OCTAGON_SIZES: [usize; 2] = [100, 5000];
const POLYHEDRON_SIZES: [usize; 2] = [40, 1500];
/// How many instructions may be interpreted for each one of the function.
const EFFORT: usize = 60;

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let mut outcome = Outcome::Unchanged;
    for (sizes, decide) in [
        (OCTAGON_SIZES, decided::<Octagon> as fn(&_, &_) -> _),
        (POLYHEDRON_SIZES, decided::<Polyhedron>),
    ] {
        if func.inst_count() > sizes[usize::from(has_check(func))] {
            break;
        }
        let decisions = decide(func, &context.analyses);
        for &(inst, truth) in &decisions {
            let truth = func.bool(truth);
            if func.opcode(inst) == Opcode::Branch {
                func.keep_only_edge(
                    decided_edge(func, func.block_of(inst), truth).expect("it is a branch"),
                );
            } else {
                func.replace(inst, truth);
            }
        }
        outcome |= context
            .settle(func, Outcome::Control.when(context.count("tests decided", decisions.len())));
    }
    outcome
}

/// Whether some test of integers leads to giving up, as a bounds check or an assertion does.
fn has_check(func: &Function) -> bool {
    let gives_up = |edge| func.opcode(func.terminator(func.target(edge))) == Opcode::Unreachable;
    func.blocks().any(|block| {
        let branch = func.terminator(block);
        func.opcode(branch) == Opcode::Branch
            && is_test(func, func.arg(branch, 0))
            && func.succs(block).iter().any(|&edge| gives_up(edge))
    })
}

fn is_test(func: &Function, inst: Value) -> bool {
    func.opcode(inst).is_int_compare() && func.ty(func.arg(inst, 0)).is_int()
}

/// Each comparison and branch that always goes one way, with that way.
fn decided<S: Shape>(func: &Function, analyses: &Analyses) -> Vec<(Value, bool)> {
    // A relation comes from one test or a loop, and serves another test.
    if func.all_insts().filter(|&inst| is_test(func, inst)).nth(1).is_none() {
        return Vec::new();
    }
    let mut subject = Subject::new(func, |_| Reading::Signed);
    subject.doubt_stores();
    let invariants = Invariants::<S>::new(&subject, analyses, EFFORT * func.inst_count());
    let mut decisions = Vec::new();
    for block in func.blocks() {
        invariants.walk(block, |inst, state| {
            let test = func.prev(inst).filter(|&test| func.opcode(test).is_int_compare());
            decisions.extend(
                test.and_then(|test| Some((test, state.number(test).range.single()? != 0))),
            );
        });
        if let (Opcode::Branch, &[yes, no]) =
            (func.opcode(func.terminator(block)), func.succs(block))
            && invariants.is_feasible(yes) != invariants.is_feasible(no)
        {
            decisions.push((func.terminator(block), invariants.is_feasible(yes)));
        }
    }
    decisions
}
