//! Replaces calls of standard C functions by the instructions that do the same.

use sinopia_ir::{Access, Attrs, Builder, Call, Function, Opcode, Signature, Type, Value};
use smallvec::SmallVec;

use crate::edit::in_order_of_code;
use crate::{Context, Outcome, libc};

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let name_of = |(inst, _)| Some((inst, libc::name(context, func.direct_callee(inst)?)?));
    let calls = func.calls().filter_map(name_of).collect();
    let calls = in_order_of_code(func, &context.analyses, calls, |&(call, _)| call);
    let mut outcome = Outcome::Unchanged;
    // Last first, so that splitting a block never moves an instruction twice.
    for (call, name) in calls.into_iter().rev() {
        let replaced = replace(func, call, name);
        context.count("calls replaced", usize::from(replaced != Outcome::Unchanged));
        outcome |= replaced;
    }
    outcome
}

fn replace(func: &mut Function, call: Value, name: &str) -> Outcome {
    let args = SmallVec::<[Value; 4]>::from_slice(&func.args(call)[1..]);
    let types: SmallVec<[Type; 4]> =
        args.iter().chain([&call]).map(|&value| func.ty(value)).collect();
    if func.results(call).len() > 1 {
        return Outcome::Unchanged;
    }
    let builder = &mut Builder::before(func, call);
    let mut block_operation = |opcode, source| {
        builder.memory(opcode, Type::VOID, &[args[0], source, args[2]], Access::default());
        args[0]
    };
    let result = match (name, &types[..]) {
        ("memcpy", [Type::PTR, Type::PTR, Type::I64, Type::PTR | Type::VOID]) => {
            block_operation(Opcode::Memcpy, args[1])
        }
        ("memmove", [Type::PTR, Type::PTR, Type::I64, Type::PTR | Type::VOID]) => {
            block_operation(Opcode::Memmove, args[1])
        }
        ("memset", [Type::PTR, Type::I32, Type::I64, Type::PTR | Type::VOID]) => {
            let byte = builder.cast(Opcode::Trunc, Type::I8, args[1]);
            builder.memory(
                Opcode::Memset,
                Type::VOID,
                &[args[0], byte, args[2]],
                Access::default(),
            );
            args[0]
        }
        ("memcmp" | "bcmp", [Type::PTR, Type::PTR, Type::I64, Type::I32]) => {
            let ty = match builder.func.as_int(args[2]) {
                Some(2) => Type::I16,
                Some(4) => Type::I32,
                Some(8) => Type::I64,
                _ => return Outcome::Unchanged,
            };
            compare_words(builder, ty, [args[0], args[1]])
        }
        ("abs", [Type::I32, Type::I32]) | ("labs" | "llabs", [Type::I64, Type::I64]) => {
            builder.unary(Opcode::Abs, args[0])
        }
        ("fabs", [Type::F64, Type::F64]) | ("fabsf", [Type::F32, Type::F32]) => {
            builder.unary(Opcode::Fabs, args[0])
        }
        ("sqrt", [Type::F64, Type::F64]) | ("sqrtf", [Type::F32, Type::F32]) => {
            return inline_square_root(func, call, args[0]);
        }
        _ => return Outcome::Unchanged,
    };
    if func.ty(call) == Type::VOID {
        func.remove(call)
    } else {
        func.replace(call, result)
    }
    Outcome::Instructions
}

/// `memcmp` of the bytes of one `ty`, in a form of which a test against zero leaves one comparison.
fn compare_words(builder: &mut Builder<'_>, ty: Type, addresses: [Value; 2]) -> Value {
    let words = addresses.map(|address| builder.load(ty, address, Access::default()));
    let [a, b] = words.map(|word| builder.unary(Opcode::Bswap, word));
    let is_less = builder.binary(Opcode::Ult, a, b);
    let sign = builder.cast(Opcode::Sext, Type::I32, is_less);
    let order = builder.binary_imm(Opcode::Or, sign, 1);
    let (are_equal, zero) =
        (builder.binary(Opcode::Eq, words[0], words[1]), builder.func.int(Type::I32, 0));
    builder.select(are_equal, zero, order)
}

/// The call is still made for a negative operand, only to set `errno`.
fn inline_square_root(func: &mut Function, call: Value, operand: Value) -> Outcome {
    let parts = func.as_call(call).expect("it is a call");
    if parts.attrs.contains(Attrs::COLD) {
        return Outcome::Unchanged;
    }
    let (callee, signature, attrs) = (parts.callee, parts.signature, parts.attrs | Attrs::COLD);
    let (ty, before, position) = (func.ty(call), func.block_of(call), func.position(call));
    let root = Builder::before(func, call).unary(Opcode::Sqrt, operand);
    let after = func.split_block(call);
    func.replace(call, root);
    let (slow, zero) = (func.add_block(), func.float(ty, 0.0));
    let mut builder = Builder { position, ..Builder::at_end(func, before) };
    let is_negative = builder.binary(Opcode::Folt, operand, zero);
    builder.branch(is_negative, (slow, &[]), (after, &[]));
    builder.switch_to(slow);
    builder
        .call(Call { callee, args: &[operand], signature, attrs }, &Signature::new(&[ty], &[ty]));
    builder.jump(after, &[]);
    Outcome::Control
}
