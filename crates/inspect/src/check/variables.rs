//! Reads without a value, and values without a read.

use sinopia_analysis::numeric::{Invariants, Unrelated};
use sinopia_flow::{Direction, Graph, Letter, Node, witness};
use sinopia_ir::{Opcode, Value};

use super::chains::{Chains, Event};
use super::{Finding, Rule};
use crate::Error;
use crate::across::{Fact, Lent, Mark, Marks, Object, Site, Supergraph};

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
    chains: &Chains,
    invariants: &Invariants<Unrelated>,
    lent: &mut Lent,
    found: &mut Vec<Finding>,
) {
    let unset = chains
        .reached(Direction::Forward, true, |event| leaves_unset(body, event.inst, event.effect));
    let set = chains.reached(Direction::Forward, false, |event| match event.effect {
        Effect::Define | Effect::DefinePart | Effect::Escape => Some(true),
        Effect::Declare => Some(false),
        Effect::Use | Effect::MayUse | Effect::MayDefine => None,
    });
    for (number, event) in chains.events().filter(|&(number, _)| unset.contains(number)) {
        let (Event { inst, effect, .. }, variable) = (event, &body.variables[event.variable]);
        if effect == Effect::Escape && variable.scalar.is_some() {
            let function = body.func.symbol;
            let site = Site { function, inst: Some(inst) };
            lent.entry(site).or_default().push(Object::Local(function, variable.slot));
        }
        let is_certain = !set.contains(number)
            && !body.variables.can_resume
            && invariants.entering(body.func.block_of(inst)).is_some();
        // A loop that fills an array may not run, as far as the graph shows.
        let is_believed = is_certain || !variable.declared.is_array;
        if effect == Effect::Use && is_believed && is_real_read(body, inst) {
            let path = unset_path(body, event.variable, inst).into_iter();
            let places = path.filter_map(|point| Some(body.place(body.points.position(point)?)));
            found.push(
                uninitialized_read(body, inst, variable.written_name(), is_certain).along(places),
            );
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

pub(super) fn dead_stores(body: &Body, chains: &Chains, found: &mut Vec<Finding>) {
    let (func, entry) = (body.func, body.points.graph.entry());
    let live = chains.reached(Direction::Backward, false, |Event { effect, .. }| {
        (effect.reads() || effect.overwrites()).then_some(effect.reads())
    });
    for (number, Event { point, inst, effect, variable }) in chains.events() {
        let variable = &body.variables[variable];
        let is_dead =
            effect == Effect::Define && variable.scalar.is_some() && !live.contains(number);
        if !is_dead || point == entry || body.variables.can_resume {
            continue;
        }
        // Clang reads a `const` variable's constant without a load.
        let is_constant = variable.declared.is_const
            && func.opcode(inst) == Opcode::Store
            && func.opcode(func.arg(inst, 1)).is_floating();
        let is_meant = variable.name.starts_with('_') || is_constant || func.is_volatile(inst);
        if !is_meant && func.position(inst).is_known() {
            let message =
                format!("the value given to `{}` here is never read", variable.written_name());
            found.push(body.finding(Rule::DeadStore, func.position(inst), message));
        }
    }
}
