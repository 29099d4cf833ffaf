//! Marks each call with what is known of its callee, then works out the same of this function.
//!
//! Other passes read only the marks on a call, so they need not look at the rest of the module.

use sinopia_analysis::{Location, LoopView};
use sinopia_ir::{Attrs, Builder, Effects, Function, Module, Opcode, Symbol, Type, Value};

use crate::{Context, Outcome, libc};

/// What is true of every call if it is true of the callee.
const INHERITED: Attrs = PROMISES.union(Attrs::NORETURN).union(Attrs::COLD).union(Attrs::ALLOCATES);
/// Broken by an access to memory that no argument leads to.
const CONFINED: Attrs = Attrs::ARGMEMONLY.union(Attrs::ERRNOMEMONLY);
/// What the body of a function can show.
const PROMISES: Attrs = Attrs::NOREAD
    .union(Attrs::NOWRITE)
    .union(Attrs::WILLRETURN)
    .union(CONFINED)
    .union(Attrs::NOCAPTURE);

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let marked = mark_calls(func, context);
    let outcome = context.settle(func, marked);
    // The linker may choose another body for a weak function.
    let new = if context.module.is_strong(func.symbol) {
        infer(func, context) - context.attrs
    } else {
        Attrs::empty()
    };
    context.attrs |= new;
    outcome | Outcome::Instructions.when(context.count("attributes inferred", new.iter().count()))
}

fn mark_calls(func: &mut Function, context: &Context<'_>) -> Outcome {
    let mut outcome = Outcome::Unchanged;
    for &block in context.analyses.order(func).reverse_postorder() {
        let mut cursor = func.cursor(block);
        while let Some(inst) = cursor.next(func) {
            let Some(call) = func.as_call(inst) else { continue };
            let of_callee = |symbol| {
                context
                    .callee(symbol)
                    .map_or_else(|| declared(context, symbol), |callee| callee.attrs)
            };
            let attrs = call.attrs
                | func.as_symbol(call.callee).map_or(Attrs::empty(), of_callee) & INHERITED;
            if attrs != call.attrs {
                func.set_call_attrs(inst, attrs);
                outcome |= Outcome::Instructions;
            }
            if let Some(next) = func.next(inst).filter(|&next| {
                attrs.contains(Attrs::NORETURN) && func.opcode(next) != Opcode::Unreachable
            }) {
                func.split_block(next);
                Builder::at_end(func, block).unreachable();
                outcome = Outcome::Control;
                break;
            }
        }
    }
    outcome
}

/// What the module says of `symbol`, and what the C standard does.
fn declared(context: &Context<'_>, symbol: Symbol) -> Attrs {
    context.module.attrs_of(symbol) | libc::attrs(context, symbol)
}

fn infer(func: &Function, context: &Context<'_>) -> Attrs {
    let analyses = &context.analyses;
    let mut attrs = PROMISES | Attrs::NORETURN;
    for block in func.blocks() {
        let terminator = func.terminator(block);
        attrs.set(
            Attrs::NORETURN,
            attrs.contains(Attrs::NORETURN) && func.opcode(terminator) != Opcode::Return,
        );
        for inst in func.insts(block).filter(|&inst| inst != terminator) {
            let effects = func.effects(inst);
            attrs.set(
                Attrs::WILLRETURN,
                attrs.contains(Attrs::WILLRETURN) && !effects.contains(Effects::MAY_NOT_CONTINUE),
            );
            // What leads only to a trap is not seen by a caller that goes on.
            let is_trap = func.opcode(terminator) == Opcode::Unreachable
                && func.next(inst) == Some(terminator);
            if effects.intersects(Effects::READS | Effects::WRITES)
                && !is_trap
                && attrs.intersects(Attrs::NOREAD | Attrs::NOWRITE | CONFINED)
            {
                attrs -= broken_by(func, context.module, inst);
            }
        }
    }
    let pointers =
        || func.params(func.entry()).iter().filter(|&&param| func.ty(param) == Type::PTR);
    let is_variadic = context.module.signature(func.signature).fixed_params.is_some();
    if is_variadic
        || pointers().any(|&pointer| analyses.aliasing(func, context.module).escapes(pointer))
    {
        attrs -= Attrs::NOCAPTURE;
    }
    if attrs.contains(Attrs::WILLRETURN)
        && analyses.has_cycle(func)
        && !context.attrs.contains(Attrs::MUSTPROGRESS)
    {
        let loops = analyses.loops(func);
        let all_end = !loops.is_irreducible()
            && LoopView::inner_first(loops)
                .all(|view| view.is_finite(func, analyses.dominators(func)));
        attrs.set(Attrs::WILLRETURN, all_end);
    }
    if attrs.contains(Attrs::NORETURN) { Attrs::NORETURN } else { attrs }
}

/// The promises about memory that `inst` breaks.
fn broken_by(func: &Function, module: &Module, inst: Value) -> Attrs {
    let effects = func.effects(inst);
    let promise =
        |effect, attr: Attrs| if effects.contains(effect) { attr } else { Attrs::empty() };
    let (reading, writing) =
        (promise(Effects::READS, Attrs::NOREAD), promise(Effects::WRITES, Attrs::NOWRITE));
    let through = |pointer: Value, broken: Attrs| {
        let object = Location::whole_object(func, pointer).object;
        let is_constant =
            func.as_symbol(object).and_then(|symbol| module.constant_data(symbol)).is_some();
        match func.opcode(object) {
            _ if is_constant || broken.is_empty() => Attrs::empty(),
            Opcode::Slot => Attrs::empty(),
            Opcode::Param if func.block_of(object) == func.entry() => broken,
            _ => broken | CONFINED,
        }
    };
    match (func.opcode(inst), func.as_call(inst)) {
        (_, Some(call)) if call.attrs.intersects(CONFINED) => {
            // It may also have effects that the module cannot name, such as output.
            let pointers = call.args.iter().filter(|&&arg| func.ty(arg) == Type::PTR);
            pointers
                .map(|&pointer| through(pointer, reading | writing))
                .fold(reading | writing | (Attrs::ARGMEMONLY - call.attrs), Attrs::union)
        }
        // Recursion adds no kind of access, but may pass other pointers.
        (_, Some(call)) if func.as_symbol(call.callee) == Some(func.symbol) => CONFINED,
        _ if func.is_volatile(inst) => reading | writing | CONFINED,
        (Opcode::Memcpy | Opcode::Memmove, _) => {
            through(func.arg(inst, 0), writing) | through(func.arg(inst, 1), reading)
        }
        (opcode, _) if opcode.has_access() || opcode.is_lifetime_marker() => {
            through(func.arg(inst, 0), reading | writing)
        }
        _ => reading | writing | CONFINED,
    }
}
