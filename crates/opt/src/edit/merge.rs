//! Making one value stand for several.

use sinopia_ir::{Block, Function, Opcode, Value};

/// Weakens what `kept` promises to what `dropped` promises too, so that it can replace that.
/// `kept` may be any equal value; only an instruction of the same kind can promise too much.
#[inline]
pub(crate) fn absorb(func: &mut Function, kept: Value, dropped: Value) {
    let opcode = func.opcode(kept);
    if opcode == func.opcode(dropped) {
        func.set_flags(
            kept,
            func.flags(kept) & (func.flags(dropped) | sinopia_ir::Flags::VOLATILE),
        );
        if opcode == Opcode::Store || opcode == Opcode::Load {
            func.set_access(kept, func.access(kept).merge(func.access(dropped)));
        }
    }
}

/// Replaces each parameter of `block` that only ever gets one value, and tells how many there were.
#[inline]
pub(crate) fn replace_trivial_params(func: &mut Function, block: Block) -> usize {
    if func.params(block).is_empty() { 0 } else { replace_among_params(func, block) }
}

fn replace_among_params(func: &mut Function, block: Block) -> usize {
    let mut replaced = 0;
    for index in 0..func.params(block).len() {
        let param = func.params(block)[index];
        let mut others =
            func.incoming(param).map(|(_, arg)| func.resolve(arg)).filter(|&arg| arg != param);
        let only = others.next().filter(|&first| others.all(|arg| arg == first));
        drop(others);
        if let Some(only) = only {
            func.replace(param, only);
            replaced += 1;
        }
    }
    if replaced > 0 {
        func.retain_params(block, |_| true);
    }
    replaced
}
