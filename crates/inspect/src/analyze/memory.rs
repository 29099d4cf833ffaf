//! MemorySSA, by line.

use cranelift_entity::EntityRef;
use serde_json::json;
use sinopia_analysis::{Definition, Location, MemoryState};
use sinopia_ir::{Effects, Opcode, Value};

use super::{FunctionReport, LineFacts, sorted};
use crate::model::{Body, root};

fn name(state: MemoryState) -> String {
    format!("m{}", state.index())
}

/// What `inst` touches, in words.
fn describe(body: &Body, inst: Value) -> String {
    let (func, verb) = (body.func, body.func.opcode(inst).name());
    let object = func.args(inst).first().map(|&address| root(func, address));
    let variable = |address| {
        body.variables.at(func, address).map(|variable| body.variables[variable].name.clone())
    };
    let symbol =
        |address| func.as_symbol(address).map(|symbol| body.module.symbols[symbol].name.clone());
    let pointer = |address| {
        (func.opcode(address) == Opcode::Load)
            .then(|| variable(func.arg(address, 0)))?
            .map(|name| format!("*{name}"))
    };
    object
        .and_then(|object| variable(object).or_else(|| symbol(object)).or_else(|| pointer(object)))
        .map_or(verb.into(), |object| format!("{verb} {object}"))
}

pub(super) fn report(body: &Body) -> FunctionReport {
    let (func, analyses) = (body.func, &body.analyses);
    let (memory, aliasing, tree) = (
        analyses.memory_ssa(func),
        analyses.aliasing(func, body.module),
        analyses.dominators(func),
    );
    let after = |inst: Value| memory.before(func.next(inst)?);
    let mut report = FunctionReport::default();
    for line in body.lines() {
        let before = memory.before(body.start_of(&line)).map(name);
        let last = body.ends_of(&line).filter_map(|end| memory.before(end));
        report.points.push(LineFacts {
            line: line.number,
            before: Vec::from_iter(before),
            after: sorted(last.map(name)),
        });
    }
    // Each access, as its instruction, its kind, the state that it makes, and those that it sees.
    let mut accesses = Vec::new();
    for &block in tree.preorder() {
        if memory.definition(memory.entering(block)) == Definition::Meet(block) {
            let sources = func
                .preds(block)
                .map(|edge| func.source(edge))
                .filter(|&from| tree.dominates(from, from));
            accesses.push((
                func.first(block),
                "MemoryPhi",
                Some(memory.entering(block)),
                sources.map(|from| memory.leaving(from)).collect(),
            ));
        }
        for (inst, seen) in func.insts(block).filter_map(|inst| Some((inst, memory.before(inst)?)))
        {
            if func.effects(inst).contains(Effects::WRITES) {
                accesses.push((Some(inst), "MemoryDef", after(inst), vec![seen]));
            } else if func.effects(inst).contains(Effects::READS) {
                let clobber = Location::read_by(func, inst).map_or(seen, |location| {
                    memory.clobber(func, &aliasing, tree, seen, location).state
                });
                accesses.push((Some(inst), "MemoryUse", None, vec![clobber]));
            }
        }
    }
    let mut entries = Vec::new();
    for (inst, kind, made, seen) in accesses {
        let (Some(inst), seen) = (inst, Vec::from_iter(seen.into_iter().map(name))) else {
            continue;
        };
        let (line, what) = (
            func.position(inst).line,
            if kind == "MemoryPhi" { "paths meet".into() } else { describe(body, inst) },
        );
        let (place, result) = (
            if line == 0 { "entry".into() } else { format!("line {line}") },
            made.map_or(String::new(), |made| name(made) + " = "),
        );
        report.summary.push(format!("{place}: {result}{kind}({})  // {what}", seen.join(", ")));
        entries.push(json!({ "line": line, "kind": kind, "state": made.map(name), "operands": seen, "access": what }));
    }
    report.detail("accesses", entries);
    report
}
