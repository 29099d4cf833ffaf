//! Reads without a value, and values without a read.

use sinopia_analysis::numeric::{Invariants, Unrelated};
use sinopia_flow::{Confluence, Direction, GenKill, Graph, Letter, Node, solve, witness};
use sinopia_ir::{Opcode, Value};

use super::{Finding, Rule};
use crate::Error;
use crate::across::{Fact, Lent, Mark, Marks, Object, Site, Supergraph};
use crate::analyze::liveness_problem;
use crate::model::{Body, Effect, Variable};

/// Whether the program depends on what `inst` reads. It does not where that is thrown away, or only
/// put back around a bit-field or a lane, or where a copy may be empty.
fn is_real_read(body: &Body, inst: Value) -> bool {
    let func = body.func;
    let keeps_neighbours = || {
        let mut later = std::iter::successors(func.next(inst), |&inst| func.next(inst));
        let store = later
            .find(|&inst| !func.opcode(inst).is_pure())
            .filter(|&store| func.opcode(store) == Opcode::Store)?;
        let operand_of = |value, opcode| (func.opcode(value) == opcode).then(|| func.arg(value, 0));
        let kept = operand_of(operand_of(func.arg(store, 1), Opcode::Or)?, Opcode::And)?;
        Some(
            kept == inst
                && func.arg(store, 0) == func.arg(inst, 0)
                && func.position(store) == func.position(inst),
        )
    };
    let is_assignment = || {
        let text = body.sources.around(body.module, func, func.position(inst));
        text.is_some_and(|(_, text)| text.starts_with('='))
    };
    match func.opcode(inst) {
        Opcode::Load => {
            body.use_counts[inst] > 0 && keeps_neighbours() != Some(true) && !is_assignment()
        }
        Opcode::Memcpy | Opcode::Memmove => {
            func.as_int(func.arg(inst, 2)).is_some_and(|length| length > 0)
        }
        _ => true,
    }
}

/// Whether an effect leaves its variable without a value that has yet to be reported, if it decides.
fn leaves_unset(body: &Body, inst: Value, effect: Effect) -> Option<bool> {
    match effect {
        Effect::Declare => Some(true),
        Effect::Define | Effect::DefinePart | Effect::Escape => Some(false),
        Effect::Use if is_real_read(body, inst) => Some(false),
        _ => None,
    }
}

fn uninitialized_read(body: &Body, inst: Value, name: &str, is_certain: bool) -> Finding {
    let (rule, verb) =
        if is_certain { (Rule::Uninitialized, "is") } else { (Rule::MaybeUninitialized, "may be") };
    body.finding(rule, body.func.position(inst), format!("`{name}` {verb} uninitialised here"))
}

/// Reports each read that can be the first of a variable without a value. Taking a variable's
/// address counts as setting it here, and is noted in `lent` for [`uninitialized_by_address`].
pub(super) fn uninitialized(
    body: &Body,
    invariants: &Invariants<Unrelated>,
    lent: &mut Lent,
    found: &mut Vec<Finding>,
) {
    let (graph, count) = (&body.points.graph, body.variables.all.len());
    // Two facts for each variable: it is unset on some path, and it is set on some path.
    let set = |variable: usize| count + variable;
    let mut problem =
        GenKill::new(Direction::Forward, Confluence::Union, graph.node_count(), 2 * count);
    (0..count).for_each(|variable| _ = problem.boundary.insert(variable));
    let changes = |inst, effect: Effect, variable| {
        let is_set = if effect.writes() && effect != Effect::MayDefine || effect == Effect::Escape {
            Some(true)
        } else {
            (effect == Effect::Declare).then_some(false)
        };
        [(variable, leaves_unset(body, inst, effect)), (set(variable), is_set)]
            .into_iter()
            .filter_map(|(fact, holds)| Some((fact, holds?)))
    };

    for point in body.points.all() {
        for (inst, effect, variable) in body.effects(point) {
            changes(inst, effect, variable).for_each(|(fact, holds)| {
                if holds { problem.generate(point, fact) } else { problem.kill(point, fact) }
            });
        }
    }
    let solution = solve(&problem, graph, &body.order);
    for &point in body.order.reverse_postorder() {
        let mut facts = solution.on_entry(point).clone();
        for (inst, effect, variable) in body.effects(point) {
            let is_certain = !facts.contains(set(variable))
                && !body.variables.can_resume
                && invariants.entering(body.func.block_of(inst)).is_some();
            if effect == Effect::Escape
                && facts.contains(variable)
                && body.variables[variable].scalar.is_some()
            {
                let (function, slot) = (body.func.symbol, body.variables[variable].slot);
                lent.entry(Site { function, inst: Some(inst) })
                    .or_default()
                    .push(Object::Local(function, slot));
            }
            // A loop that fills an array may not run, as far as the graph shows.
            if effect == Effect::Use
                && facts.contains(variable)
                && is_real_read(body, inst)
                && (is_certain || !body.variables[variable].declared.is_array)
            {
                let path = unset_path(body, variable, inst)
                    .into_iter()
                    .filter_map(|point| body.points.position(point));
                found.push(
                    uninitialized_read(
                        body,
                        inst,
                        body.variables[variable].written_name(),
                        is_certain,
                    )
                    .along(path.map(|position| body.place(position))),
                );
            }
            changes(inst, effect, variable).for_each(|(fact, holds)| {
                _ = if holds { facts.insert(fact) } else { facts.remove(fact) }
            });
        }
    }
}

/// A shortest path from the entry on which `variable` has no value at `read`.
fn unset_path(body: &Body, variable: usize, read: Value) -> Vec<Node> {
    let graph = &body.points.graph;
    let recognise = |mut is_unset: bool, point| {
        for (inst, effect, _) in body.effects(point).filter(|effect| effect.2 == variable) {
            if inst == read && is_unset {
                return Letter::Accept;
            }
            is_unset = leaves_unset(body, inst, effect).unwrap_or(is_unset);
        }
        Letter::Continue(is_unset)
    };
    witness(graph, [graph.entry()], true, recognise).unwrap_or_default()
}

/// Follows the variables whose addresses are taken, through pointers and into callees.
pub(super) fn uninitialized_by_address(
    graph: &Supergraph,
    lent: &Lent,
    found: &mut Vec<Finding>,
) -> Result<(), Error> {
    let marks = Marks::new(graph, Mark::Lent(lent))?;
    let table = marks.solve()?;
    let is_read = |site: Site, object| {
        let body = graph.body(site.function);
        site.inst.is_some_and(|inst| {
            body.func.opcode(inst) == Opcode::Load
                && marks.may_point(body, body.func.arg(inst, 0), object)
                && is_real_read(body, inst)
        })
    };
    for (number, site, fact, ()) in table.facts() {
        let (Fact::Held(object @ Object::Local(owner, _)), Some(inst)) = (fact, site.inst) else {
            continue;
        };
        let body = graph.body(site.function);
        if !is_read(site, object) {
            continue;
        }
        let mut history: Vec<_> =
            table.history(number).take_while(|step| step.1 == fact).map(|step| step.0).collect();
        if history[1..].iter().any(|&earlier| is_read(earlier, object)) {
            continue;
        }
        history.reverse();
        let is_certain = !marks.initialized.contains(&object)
            && Object::at(body.func, body.origin(body.func.arg(inst, 0))) == Some(object);
        let name = graph.variable(object).map_or("", Variable::written_name);
        let mut finding = uninitialized_read(body, inst, name, is_certain)
            .along(super::taint::places(graph, history));
        if owner != site.function {
            finding.message +=
                &format!(", where `{}` has passed its address", graph.body(owner).name());
        }
        found.push(finding);
    }
    Ok(())
}

pub(super) fn dead_stores(body: &Body, found: &mut Vec<Finding>) {
    let (func, graph) = (body.func, &body.points.graph);
    let live = solve(&liveness_problem(body), graph, &body.order);
    for &point in body
        .order
        .reverse_postorder()
        .iter()
        .filter(|&&point| point != graph.entry() && !body.variables.can_resume)
    {
        let mut live = live.on_exit(point).clone();
        for (inst, effect, number) in body.effects(point).rev() {
            let variable = &body.variables[number];
            // Clang reads a `const` variable's constant without a load.
            let is_meant = variable.name.starts_with('_')
                || variable.declared.is_const
                    && func.opcode(inst) == Opcode::Store
                    && func.opcode(func.arg(inst, 1)).is_floating()
                || func.is_volatile(inst)
                || !func.position(inst).is_known();
            if effect == Effect::Define
                && variable.scalar.is_some()
                && !live.contains(number)
                && !is_meant
            {
                found.push(body.finding(
                    Rule::DeadStore,
                    func.position(inst),
                    format!("the value given to `{}` here is never read", variable.written_name()),
                ));
            }
            if effect.reads() {
                live.insert(number);
            } else if effect.overwrites() {
                live.remove(number);
            }
        }
    }
}
