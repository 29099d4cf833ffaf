//! Turns a function's calls of itself into a loop, where nothing but a return follows them.
//!
//! One addition may follow too: a new parameter of the loop then collects what is still to add.

use sinopia_ir::{Block, Builder, Function, Opcode, Passing, Value};
use smallvec::SmallVec;

use crate::{Context, Outcome};

/// A recursive call, and what its result is added to before it is returned.
struct TailCall {
    call: Value,
    addend: Option<Value>,
}

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let calls: Vec<_> = func.blocks().filter_map(|block| tail_call(func, block)).collect();
    let signature = context.module.signature(func.signature);
    let copies_arguments = signature
        .params
        .iter()
        .any(|param| param.noalias || matches!(param.passing, Passing::ByValue { .. }));
    if calls.is_empty()
        || !context.module.is_strong(func.symbol)
        || copies_arguments
        || signature.fixed_params.is_some()
        || uses_slots(func)
        || func.all_insts().any(|inst| func.needs_own_frame(inst))
    {
        return Outcome::Unchanged;
    }
    let entry = func.entry();
    let header = func.split_block(func.first(entry).expect("a block has a terminator"));
    let mut initial = func.params(entry).to_vec();
    let params: Vec<_> =
        initial.iter().map(|&param| func.add_param(header, func.ty(param))).collect();
    let renew = |func: &Function, used| match func.defining_block(used) == Some(entry) {
        true => params[func.param_index(used)],
        false => used,
    };
    for inst in func.all_insts().collect::<Vec<_>>() {
        func.map_uses(inst, |func, used| renew(func, used));
    }
    func.rebind(|func, home| home.map(|value| Some(renew(func, value))));
    let total = calls.iter().find(|tail| tail.addend.is_some()).map(|tail| {
        initial.push(func.int(func.ty(tail.call), 0));
        func.add_param(header, func.ty(tail.call))
    });
    Builder::at_end(func, entry).jump(header, &initial);

    for &TailCall { call, addend } in &calls {
        let block = func.block_of(call);
        let mut args = SmallVec::<[Value; 8]>::from_slice(&func.args(call)[1..]);
        let addend = addend.map(|addend| {
            if func.defining_block(addend) == Some(entry) {
                params[func.param_index(addend)]
            } else {
                addend
            }
        });
        args.extend(total.map(|total| {
            addend.map_or(total, |addend| {
                Builder::before(func, call).binary(Opcode::Add, total, addend)
            })
        }));
        let position = func.position(call);
        func.remove_terminator(block);
        while func.is_placed(call) {
            func.remove(func.terminator(block));
        }
        func.add_jump(block, header, &args, position);
    }
    if let Some(total) = total {
        for ret in func
            .blocks()
            .map(|block| func.terminator(block))
            .filter(|&last| func.opcode(last) == Opcode::Return)
            .collect::<Vec<_>>()
        {
            let result = func.arg(ret, 0);
            func.args_mut(ret)[0] = Builder::before(func, ret).binary(Opcode::Add, total, result);
        }
    }
    context.count("calls made jumps", calls.len());
    Outcome::Control
}

/// A later trip would share the slots with the earlier ones, which may still point into them.
fn uses_slots(func: &Function) -> bool {
    let mut found = false;
    func.all_insts()
        .for_each(|inst| func.for_each_use(inst, |used| found |= func.as_slot(used).is_some()));
    found
}

fn tail_call(func: &Function, block: Block) -> Option<TailCall> {
    let terminator = func.terminator(block);
    let last = func.prev(terminator)?;
    let call = if func.opcode(last) == Opcode::Add { func.prev(last)? } else { last };
    if func.direct_callee(call)? != func.symbol || func.as_call(call)?.signature != func.signature {
        return None;
    }
    let addend = match *func.args(last) {
        _ if last == call => None,
        [a, b] if (a == call) != (b == call) && func.results(call).len() == 1 => {
            Some(if a == call { b } else { a })
        }
        _ => return None,
    };
    func.returned_after(block)?
        .into_iter()
        .eq(func.results(last))
        .then_some(TailCall { call, addend })
}
