//! The back end's part: the interference graph, the schedule and the assembly.

use serde::Serialize;
use sinopia_codegen::trace::{Scheduled, Trace};
use sinopia_emit::Assembly;
use sinopia_ir::{Function, Value};

use crate::names::Names;
use crate::{Row, line_of};

/// How many nodes of an interference graph can be drawn legibly.
pub const MAX_NODES: usize = 48;
/// The cycles that the bars of a schedule span before they wrap round.
const BAR_CYCLES: u32 = 12;

#[derive(Serialize)]
pub(crate) struct Machine {
    /// Each node's value with the name of its register, its colour, and whether it is ever spilled.
    nodes: Vec<(Row, Option<u16>, bool)>,
    node_count: usize,
    edges: Vec<(usize, usize)>,
    schedule: Vec<Row>,
    assembly: Vec<Row>,
}

fn timing(step: &Scheduled) -> String {
    let start = step.cycles.start % BAR_CYCLES;
    let busy = start..start + step.cycles.len().max(1) as u32;
    let bar: String =
        (0..BAR_CYCLES).map(|cycle| if busy.contains(&cycle) { '■' } else { '·' }).collect();
    let moved = match step.shift {
        0 => String::new(),
        ..0 => format!("↑{}", -step.shift),
        _ => format!("↓{}", step.shift),
    };
    format!("{:>3} {bar} {moved:3}", step.cycles.start)
}

impl Machine {
    pub(crate) fn new(func: &Function, names: &Names, trace: &Trace, listing: &Assembly) -> Self {
        let row = |text: String, value: Option<Value>| {
            let line = value.and_then(|value| line_of(func, func.position(value)));
            Row(text, value.and_then(|value| names.values[value]), line)
        };
        let node = |node: &sinopia_codegen::trace::Node| {
            let (register, colour) = node.register.clone().unzip();
            (row(register.unwrap_or_else(|| "stack".into()), node.value), colour, node.is_spilled)
        };

        let (mut schedule, mut assembly) = (Vec::new(), Vec::new());
        let mut steps = trace
            .blocks
            .iter()
            .flat_map(|steps| steps.iter().map(move |step| (steps, step)))
            .peekable();
        let (mut last_step, mut last_block) = (None, None);
        for &(_, offset, start) in listing.instructions.iter().filter(|each| each.0 == func.symbol)
        {
            let before = listing.text[..start].lines().rev().find(|line| !line.starts_with("\t."));
            let label = before.filter(|line| line.ends_with(':'));
            assembly.extend(label.map(Row::plain));
            let text = listing.text[start..].lines().next().unwrap_or_default().replace('\t', "  ");
            while steps.next_if(|(_, step)| step.bytes.end <= offset).is_some() {}
            let current = steps.peek().filter(|(_, step)| step.bytes.start <= offset);
            assembly.push(row(text.clone(), current.and_then(|(_, step)| step.origin)));

            let Some(&(block, step)) = current else { continue };
            if last_block.replace(block.as_ptr()) != Some(block.as_ptr()) {
                let cycles = block.iter().map(|step| step.cycles.end).max().unwrap_or(0);
                schedule.push(Row::plain(format!(
                    "{} done by cycle {cycles}",
                    label.unwrap_or("next block:")
                )));
            }
            let mut lead = timing(step);
            if last_step.replace(step.bytes.start) == Some(step.bytes.start) {
                lead = " ".repeat(lead.chars().count());
            }
            let role = step.role.map(|role| format!("  # {role}")).unwrap_or_default();
            schedule.push(row(format!("{lead}{}{role}", text.trim_start()), step.origin));
        }
        let (nodes, edges) = (trace.nodes.iter().map(node).collect(), trace.edges.clone());
        Self { nodes, node_count: trace.node_count, edges, schedule, assembly }
    }
}
