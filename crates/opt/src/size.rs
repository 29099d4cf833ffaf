//! Rough sizes of code, for the passes that copy it.

use sinopia_ir::{Function, Opcode, Value};

/// What a call costs besides its arguments: the jump, and the registers that it clobbers.
const CALL: usize = 4;

/// About how many machine instructions `inst` becomes.
#[inline]
pub(crate) fn of_inst(func: &Function, inst: Value) -> usize {
    use Opcode::*;
    match func.opcode(inst) {
        Jump | Return | Unreachable | LifetimeStart | LifetimeEnd | Trunc | Freeze | Ptrtoint | Inttoptr => 0,
        Ptradd if func.as_constant(func.arg(inst, 1)).is_some() => 0,
        Call | Memcpy | Memmove | Memset => CALL + func.args(inst).len() - 1,
        Switch => 1 + func.args(inst).len(),
        _ => 1,
    }
}
