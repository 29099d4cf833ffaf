//! Rough sizes of code, for the passes that copy it.

use sinopia_ir::{Block, Function, Opcode, Value};

/// What a call costs besides its arguments: the jump, and the registers that it clobbers.
const CALL: usize = 4;

/// About how many machine instructions `inst` becomes.
#[inline]
pub(crate) fn of_inst(func: &Function, inst: Value) -> usize {
    use Opcode::*;
    match func.opcode(inst) {
        Jump | Return | Unreachable | LifetimeStart | LifetimeEnd | Trunc | Freeze | Ptrtoint
        | Inttoptr => 0,
        Ptradd if func.as_constant(func.arg(inst, 1)).is_some() => 0,
        Call | Memcpy | Memmove | Memset => CALL + func.args(inst).len() - 1,
        Switch => 1 + func.args(inst).len(),
        _ => 1,
    }
}

/// About how many machine instructions `blocks` become, if that is at most `limit`.
pub(crate) fn within(func: &Function, blocks: &[Block], limit: usize) -> Option<usize> {
    // Even free instructions take time to copy.
    let mut sizes =
        blocks.iter().flat_map(|&block| func.insts(block)).map(|inst| of_inst(func, inst));
    let total = sizes
        .by_ref()
        .take(4 * limit + 8)
        .try_fold(0, |total, size| Some(total + size).filter(|&total| total <= limit))?;
    sizes.next().is_none().then_some(total)
}
