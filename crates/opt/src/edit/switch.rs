//! Giving a block another switch.

use sinopia_ir::{Block, Builder, Edge, Function, Opcode, Value};

/// All that there is to an edge besides its source.
pub(crate) struct Way {
    pub target: Block,
    pub args: Vec<Value>,
    pub weight: u32,
}

impl Way {
    pub(crate) fn of(func: &Function, edge: Edge) -> Self {
        Self {
            target: func.target(edge),
            args: func.edge_args(edge).into(),
            weight: func.weight(edge),
        }
    }
}

/// Replaces the terminator of `block` by a switch, or if there is one case by a branch.
pub(crate) fn end_with_switch(
    func: &mut Function,
    block: Block,
    selector: Value,
    default: Way,
    cases: Vec<(Value, Way)>,
) {
    let (mut operands, mut ways) = (vec![selector], vec![default]);
    for (case, way) in cases {
        operands.push(case);
        ways.push(way);
    }
    let position = func.position(func.terminator(block));
    func.remove_terminator(block);
    let mut builder = Builder { position, ..Builder::at_end(func, block) };
    if let [selector, case] = operands[..] {
        let is_case = builder.binary(Opcode::Eq, selector, case);
        builder.effect(Opcode::Branch, &[is_case]);
        ways.reverse();
    } else {
        builder.effect(Opcode::Switch, &operands);
    }
    for Way { target, args, weight } in ways {
        let edge = func.add_edge(block, target, &args);
        func.set_weight(edge, weight);
    }
}
