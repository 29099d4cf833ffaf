//! The control graph on a grid, with what dataflow says of each block.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use serde::Serialize;
use sinopia_analysis::Analyses;
use sinopia_flow::{BitSet, Confluence, Direction, GenKill, solve};
use sinopia_ir::{Block, Function, Value};

use crate::names::Names;
use crate::{Line, line_of};

/// How many live values a block lists.
const MAX_LISTED: usize = 16;
/// Liveness is left out past this many blocks times values that leave their block.
const MAX_LIVENESS_BITS: usize = 1 << 28;

#[derive(Serialize)]
pub(crate) struct Node {
    name: u32,
    /// Its column and its row.
    at: (usize, usize),
    /// Its successors, by index.
    next: Vec<usize>,
    facts: Vec<String>,
    lines: BTreeSet<Line>,
}

/// The values that are used outside their blocks, and the problem of where they are live.
fn liveness(func: &Function, blocks: &[Block]) -> Option<(Vec<Value>, GenKill<Block>)> {
    let (mut values, mut numbers, mut uses) =
        (Vec::new(), SecondaryMap::<_, Option<_>>::new(), Vec::new());
    for &block in blocks {
        for inst in func.insts(block) {
            func.for_each_use(inst, |value| {
                if let Some(home) = func.defining_block(value).filter(|&home| home != block) {
                    let number = *numbers[value].get_or_insert_with(|| {
                        values.push(value);
                        values.len() - 1
                    });
                    uses.push((block, home, number));
                }
            });
        }
    }
    (func.block_count() * values.len() <= MAX_LIVENESS_BITS).then(|| {
        let mut problem =
            GenKill::new(Direction::Backward, Confluence::Union, func.block_count(), values.len());
        for (block, home, number) in uses {
            problem.generate(block, number);
            problem.kill(home, number);
        }
        (values, problem)
    })
}

pub(crate) fn control_graph(func: &Function, analyses: &Analyses, names: &Names) -> Vec<Node> {
    let (order, name) = (analyses.order(func), |block: Block| names.blocks[block].unwrap_or(0));
    let blocks = order.reverse_postorder();
    let live =
        liveness(func, blocks).map(|(values, problem)| (values, solve(&problem, func, order)));
    let mut indices = SecondaryMap::new();
    blocks.iter().enumerate().for_each(|(index, &block)| indices[block] = index);

    let (mut nodes, mut taken) = (Vec::<Node>::new(), FxHashSet::default());
    for &block in blocks {
        // A block goes below all that lead forward to it, in the first free column from theirs.
        let sources = func
            .preds(block)
            .map(|edge| func.source(edge))
            .filter(|&from| order.is_reachable(from));
        let above = sources.filter_map(|from| nodes.get(indices[from])).map(|node| node.at);
        let (column, row) =
            above.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).map_or((0, 0), |at| (at.0, at.1 + 1));
        let column = (column..).find(|&column| taken.insert((column, row))).unwrap_or(column);

        let mut shape = format!("b{} ×{:.1}", name(block), analyses.frequencies(func).block(block));
        if let Some(dominator) = analyses.dominators(func).parent(block) {
            shape += &format!(" idom b{}", name(dominator));
        }
        if let depth @ 1.. = analyses.loops(func).depth(block) {
            shape += &format!(" loop {depth}");
        }
        let mut facts = vec![shape];
        if let Some((values, solution)) = &live {
            let list = |side: &str, set: &BitSet| {
                let listed =
                    set.iter().take(MAX_LISTED).filter_map(|number| names.values[values[number]]);
                let listed: String = listed.map(|name| format!(" %{name}")).collect();
                format!("{side} {}:{listed}", set.iter().count())
            };
            facts.extend([
                list("in", solution.on_entry(block)),
                list("out", solution.on_exit(block)),
            ]);
        }
        nodes.push(Node {
            name: name(block),
            at: (column, row),
            next: func.succs(block).iter().map(|&edge| indices[func.target(edge)]).collect(),
            facts,
            lines: func
                .insts(block)
                .filter_map(|inst| line_of(func, func.position(inst)))
                .collect(),
        });
    }
    nodes
}
