//! What constants decide: operations, loads and branches.

use sinopia_ir::{Block, Data, Edge, Function, Module, Opcode, Operation, Type, Value, evaluate};

/// The constant that a pure `operation` gives on `operands`, if they decide it. An operation that
/// would be undefined is left alone.
#[inline]
pub(crate) fn fold_operation(
    func: &mut Function,
    module: &Module,
    operation: Operation,
    operands: &[Value],
) -> Option<Value> {
    let mut bits = [None; 3];
    for (bits, &operand) in bits.iter_mut().zip(operands) {
        match func.opcode(operand) {
            Opcode::Const => *bits = func.as_constant(operand),
            Opcode::Poison => {}
            Opcode::Symbol | Opcode::Slot => {
                return fold_addresses(func, module, operation.opcode, operands);
            }
            _ => return None,
        }
    }
    Some(match evaluate(operation, &bits[..operands.len()]).ok()? {
        Some(bits) => func.constant(operation.ty, bits),
        None => func.poison(operation.ty),
    })
}

/// The address of a slot is never null, nor that of a symbol that is not weak.
fn fold_addresses(
    func: &mut Function,
    module: &Module,
    opcode: Opcode,
    operands: &[Value],
) -> Option<Value> {
    let is_address = |value| {
        func.as_slot(value).is_some()
            || func.as_symbol(value).is_some_and(|symbol| module.is_strong(symbol))
    };
    match (opcode, operands) {
        (Opcode::Freeze, &[address]) => Some(address),
        (Opcode::Eq | Opcode::Ne, &[a, b]) if is_address(a) && func.as_constant(b) == Some(0) => {
            Some(func.bool(opcode == Opcode::Ne))
        }
        _ => None,
    }
}

/// What a load of `ty` reads at a distance from `anchor`, if that is in constant data.
#[inline]
pub(crate) fn constant_in_data(
    func: &mut Function,
    module: &Module,
    (anchor, distance): (Value, i64),
    ty: Type,
) -> Option<Value> {
    read_data(func, module.constant_data(func.as_symbol(anchor)?)?, distance, ty)
}

fn read_data(func: &mut Function, data: &Data, distance: i64, ty: Type) -> Option<Value> {
    let start = u64::try_from(distance).ok()?;
    let end = Some(start + u64::from(ty.bytes())).filter(|&end| end <= data.size)?;
    let first = data.relocations.partition_point(|relocation| relocation.offset + 8 <= start);
    if let Some(relocation) =
        data.relocations.get(first).filter(|relocation| relocation.offset < end)
    {
        let is_whole = ty == Type::PTR && relocation.offset == start && relocation.addend == 0;
        return is_whole.then(|| func.symbol_address(relocation.symbol));
    }
    let byte = |offset: u64| u128::from(data.bytes.get(offset as usize).copied().unwrap_or(0));
    Some(func.constant(ty, (start..end).rfold(0, |high, offset| high << 8 | byte(offset))))
}

/// The edge that the branch or switch of `block` takes when its operand is `selector`, if that is
/// a constant.
pub(crate) fn decided_edge(func: &Function, block: Block, selector: Value) -> Option<Edge> {
    let bits = func.as_constant(selector)?;
    let terminator = func.terminator(block);
    let place = match func.opcode(terminator) {
        Opcode::Branch => usize::from(bits == 0),
        Opcode::Switch => func.args(terminator)[1..]
            .iter()
            .position(|&case| case == selector)
            .map_or(0, |case| case + 1),
        _ => return None,
    };
    Some(func.succs(block)[place])
}
