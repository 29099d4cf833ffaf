//! Checks that IR is well formed, in time linear in its size.
//!
//! Types are checked against the opcode table, edges against their targets' parameters, and each
//! use against dominance. Dominance means nothing in an unreachable block, so there an operand
//! need only exist.

use std::fmt;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;
use sinopia_flow::{DepthFirst, Dominators};

use crate::{
    Align, Block, Class, Data, Function, Linkage, Module, Opcode, Param, Passing, Shape, Signature,
    Symbol, SymbolKind, Type, Value,
};

/// The bytes of one datum, and of all of them together: code reaches them by 32-bit offsets.
const DATA_LIMIT: u64 = 2040 << 20;
/// The bytes of one function's slots, and of one signature's by-value parameters.
const STACK_LIMIT: u64 = 1 << 30;
const PARAM_LIMIT: usize = 1 << 14;
const RESULT_LIMIT: usize = 255;

/// A way in which IR is not well formed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyError {
    /// The function or datum at fault.
    pub symbol: Symbol,
    /// The instruction at fault, if it is one.
    pub inst: Option<Value>,
    /// The rule that is broken.
    pub message: String,
    /// The symbol's name and the instruction, as text.
    context: String,
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, in {}", self.message, self.context)
    }
}

impl std::error::Error for VerifyError {}

type Verdict = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}

fn fault(module: &Module, symbol: Symbol, message: String) -> VerifyError {
    let context = format!("@{}", module.symbols[symbol].name);
    VerifyError { symbol, inst: None, message, context }
}

/// Checks every symbol and every function of `module`.
pub fn verify_module(module: &Module) -> Result<(), VerifyError> {
    verify_symbols(module)?;
    module.functions().try_for_each(|func| verify_function(module, func))
}

/// Checks all of `module` but the bodies of its functions.
pub fn verify_symbols(module: &Module) -> Result<(), VerifyError> {
    let mut names = FxHashSet::default();
    let mut data_size = [0; 2];
    for (symbol, data) in module.live_symbols() {
        let mut check = || {
            require!(names.insert(&data.name), "two symbols have one name");
            let is_legal = !data.name.is_empty() && !data.name.contains('\0');
            require!(is_legal, "a symbol's name is empty or holds a NUL");
            let is_complete = data.linkage != Linkage::Internal || module.defines(symbol);
            require!(is_complete, "an internal symbol has no definition");
            match &data.kind {
                SymbolKind::Function { signature, .. } => {
                    check_signature(module.signature(*signature))
                }
                SymbolKind::Data(Some(data)) => check_data(module, data, &mut data_size),
                &SymbolKind::Alias { target, .. } => {
                    require!(
                        is_live(module, target)
                            && (module.bodies[target].is_some()
                                || module.data_of(target).is_some()),
                        "an alias names nothing that is defined here"
                    );
                    Ok(())
                }
                _ => Ok(()),
            }
        };
        check().map_err(|message| fault(module, symbol, message))?;
    }
    Ok(())
}

fn check_align(align: Align) -> Verdict {
    require!(align.bytes() <= Align::LIMIT, "an alignment exceeds {}", Align::LIMIT);
    Ok(())
}

fn is_live(module: &Module, symbol: Symbol) -> bool {
    module.symbols.get(symbol).is_some_and(|data| !matches!(data.kind, SymbolKind::Removed))
}

fn check_data(module: &Module, data: &Data, [total, stored]: &mut [u64; 2]) -> Verdict {
    *total = total.saturating_add(data.size);
    require!(*total <= DATA_LIMIT, "the data exceed {} MiB", DATA_LIMIT >> 20);
    *stored += if data.is_blank() { 0 } else { data.size };
    require!(
        *stored <= Data::STORED_LIMIT,
        "the data that are constant or not all zeros exceed {} MiB",
        Data::STORED_LIMIT >> 20
    );
    require!(data.bytes.len() as u64 <= data.size, "a datum has more bytes than its size");
    let mut end = 0;
    for relocation in &data.relocations {
        require!(relocation.offset >= end, "addresses overlap or are out of order");
        end = relocation.offset.saturating_add(8);
        require!(end <= data.size, "an address lies outside its datum");
        require!(is_live(module, relocation.symbol), "a datum refers to a removed symbol");
    }
    check_align(data.align)
}

fn check_signature(Signature { params, results, fixed_params }: &Signature) -> Verdict {
    require!(params.len() <= PARAM_LIMIT, "more than {PARAM_LIMIT} parameters");
    require!(results.len() <= RESULT_LIMIT, "more than {RESULT_LIMIT} results");
    let fixed = fixed_params.unwrap_or(0) as usize;
    require!(fixed <= params.len(), "the `...` lies beyond the parameters");
    let mut copied = 0;
    for (index, &Param { ty, passing, noalias }) in params.iter().chain(results).enumerate() {
        require!(ty != Type::VOID, "a parameter or result is `void`");
        require!(!noalias || ty == Type::PTR, "only a `ptr` can be `noalias`");
        let is_pointer_param = ty == Type::PTR && index < params.len();
        match passing {
            Passing::Plain => {}
            Passing::SignExtended | Passing::ZeroExtended => {
                require!(ty.is_int(), "only an integer can be extended");
            }
            Passing::StructReturn => {
                let is_alone = index == 0 && is_pointer_param && results.is_empty();
                require!(
                    is_alone,
                    "`sret` marks a first `ptr` parameter, where there is no result"
                );
            }
            Passing::ByValue { size, align } => {
                require!(
                    is_pointer_param && size > 0,
                    "`byval` needs a `ptr` parameter and a size"
                );
                copied += u64::from(size);
                require!(copied <= STACK_LIMIT, "the parameters exceed {} MiB", STACK_LIMIT >> 20);
                check_align(align)?;
            }
        }
    }
    Ok(())
}

/// Checks one function. It need not be in `module`, but its symbols and signatures must.
pub fn verify_function(module: &Module, func: &Function) -> Result<(), VerifyError> {
    let whole = |message| fault(module, func.symbol, message);
    check_outline(module, func).map_err(whole)?;
    let order = DepthFirst::new(func);
    let dominators = Dominators::new(func, &order);
    let passed = vec![false; func.value_count()];
    let mut verifier = Verifier { module, func, order, dominators, passed };
    for block in func.blocks() {
        for inst in func.insts(block) {
            verifier.inst(block, inst).map_err(|message| {
                let mut error = VerifyError { inst: Some(inst), ..whole(message) };
                error.context += &format!(": {}", func.display(module).inst(inst));
                error
            })?;
            verifier.passed[inst.index()] = true;
        }
    }
    Ok(())
}

/// What must hold before the graph can be walked.
fn check_outline(module: &Module, func: &Function) -> Verdict {
    let is_own = module.signature_of(func.symbol) == Some(func.signature);
    require!(is_own, "the body's signature is not its symbol's");
    let entry = func.entry();
    require!(!func.is_removed(entry), "the entry block was removed");
    require!(func.pred_count(entry) == 0, "the entry block has a predecessor");
    let declared = module.signature(func.signature).params.iter().map(|param| param.ty);
    let is_received = func.params(entry).iter().map(|&param| func.ty(param)).eq(declared);
    require!(is_received, "the entry block's parameters are not the signature's");
    for block in func.blocks() {
        require!(func.is_terminated(block), "a block has no terminator");
        for (index, &param) in func.params(block).iter().enumerate() {
            let is_param = func.opcode(param) == Opcode::Param && func.param_index(param) == index;
            require!(is_param, "a replaced parameter is still in its block");
            require!(func.ty(param) != Type::VOID, "a parameter is `void`");
        }
        let is_connected =
            func.succs(block).iter().all(|&edge| !func.is_removed(func.target(edge)));
        require!(is_connected, "an edge leads to a removed block");
    }
    let mut frame_size: u64 = 0;
    for slot in func.slots.values() {
        frame_size = frame_size.saturating_add(slot.size);
        check_align(slot.align)?;
    }
    require!(frame_size <= STACK_LIMIT, "the slots exceed {} MiB", STACK_LIMIT >> 20);
    for (frame, data) in &func.frames {
        let is_known = module.files.is_valid(data.file) && module.symbols.is_valid(data.function);
        require!(is_known, "a frame names no file or no function");
        let is_ordered = !data.called_at.is_known() || data.called_at.frame < frame;
        require!(is_ordered, "a frame is not called from an earlier one");
    }
    Ok(())
}

struct Verifier<'a> {
    module: &'a Module,
    func: &'a Function,
    order: DepthFirst<Block>,
    dominators: Dominators<Block>,
    /// The instructions that have been checked.
    passed: Vec<bool>,
}

impl Verifier<'_> {
    fn inst(&self, block: Block, inst: Value) -> Verdict {
        let func = self.func;
        let opcode = func.opcode(inst);
        let is_last = func.next(inst).is_none();
        require!(opcode.is_terminator() == is_last, "a terminator is not at the end of its block");
        let is_allowed = opcode.allowed_flags().contains(func.flags(inst));
        require!(is_allowed, "`{}` cannot have these flags", opcode.name());
        let position = func.position(inst);
        let has_frame = !position.is_known() || func.frames.is_valid(position.frame);
        require!(has_frame, "the position names no frame");
        if let Some(tag) = opcode.has_access().then(|| func.access(inst).tag).flatten() {
            require!(self.module.alias_tags.is_valid(tag), "the alias tag does not exist");
        }
        let mut verdict = Ok(());
        func.for_each_use(inst, |value| {
            verdict = verdict.and_then(|()| self.operand(block, value))
        });
        verdict?;
        self.types(inst)?;
        if is_last { self.edges(block, inst) } else { Ok(()) }
    }

    #[inline]
    fn operand(&self, block: Block, value: Value) -> Result<(), &'static str> {
        let func = self.func;
        let demand = |holds: bool, fault| if holds { Ok(()) } else { Err(fault) };
        demand(value.index() < func.value_count(), "an operand does not exist")?;
        demand(func.ty(value) != Type::VOID, "an operand has no value")?;
        if let Some(symbol) = func.as_symbol(value) {
            return demand(is_live(self.module, symbol), "an operand is a removed symbol");
        } else if let Some(slot) = func.as_slot(value) {
            return demand(func.slots.is_valid(slot), "an operand is no slot of this function");
        } else if func.opcode(value).is_floating() {
            return Ok(());
        }
        demand(func.opcode(value) != Opcode::Forward, "an operand was replaced")?;
        let home = func.defining_block(value).ok_or("an operand was removed")?;
        let is_available = if home == block {
            self.passed[func.producer(value).index()] || func.opcode(value) == Opcode::Param
        } else {
            self.dominators.dominates(home, block)
        };
        let holds = is_available || !self.order.is_reachable(block);
        demand(holds, "an operand's definition does not dominate its use")
    }

    #[inline(always)]
    fn have_types(&self, values: &[Value], types: impl ExactSizeIterator<Item = Type>) -> bool {
        values.len() == types.len()
            && values.iter().zip(types).all(|(&value, ty)| self.func.ty(value) == ty)
    }

    fn types(&self, inst: Value) -> Verdict {
        let func = self.func;
        let (opcode, ty, args) = (func.opcode(inst), func.ty(inst), func.args(inst));
        let first = args.first().map_or(Type::VOID, |&arg| func.ty(arg));
        let typed = |types: &[Type]| self.have_types(args, types.iter().copied());
        let fits = match opcode.shape() {
            Shape::Floating | Shape::Attached => false,
            Shape::Unary(_) | Shape::Binary(_) if opcode.works_on(ty) => {
                let is_shift = matches!(opcode, Opcode::Shl | Opcode::Lshr | Opcode::Ashr);
                let is_uniform = |count: u128| count.rotate_left(ty.lane().bits()) == count;
                require!(
                    !is_shift || func.as_constant(args[1]).is_some_and(is_uniform),
                    "a vector is shifted by one constant"
                );
                func.flags(inst).is_empty() && typed(&[ty, ty][..args.len()])
            }
            Shape::Binary(Class::Vector) => false,
            Shape::Cast(..) if opcode.works_on(ty) => first == Type::VECTORS[2],
            Shape::Splat => ty.is_vector() && typed(&[ty.lane()]),
            Shape::ExtractLane => {
                first.is_vector()
                    && typed(&[first, Type::I8])
                    && ty == first.lane()
                    && func.as_constant(args[1]).is_some()
            }
            Shape::InsertLane => {
                ty.is_vector()
                    && typed(&[ty, ty.lane(), Type::I8])
                    && func.as_constant(args[2]).is_some()
            }
            Shape::Atomic(values) => {
                matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::PTR)
                    && typed(&[Type::PTR, ty, ty][..=values])
            }
            Shape::Unary(_) if opcode == Opcode::Sqrt && ty.bits() > 64 => false,
            Shape::Unary(class) => class.admits(ty) && typed(&[ty]),
            Shape::Binary(class) => class.admits(ty) && typed(&[ty, ty]),
            Shape::Compare(class) => {
                class.admits(first) && typed(&[first, first]) && ty == Type::I1
            }
            Shape::Cast(from, to, resize) => {
                from.admits(first) && to.admits(ty) && resize.admits(first, ty)
            }
            Shape::Select => typed(&[Type::I1, ty, ty]),
            Shape::Load => typed(&[Type::PTR]) && ty != Type::VOID,
            Shape::Store => first == Type::PTR && ty == Type::VOID,
            Shape::Fixed(operands, result) => typed(operands) && ty == result,
            Shape::Call => return self.call(inst),
            Shape::Switch => return self.switch(args, first),
            Shape::Return => {
                let results = &self.module.signature(func.signature).results;
                ty == Type::VOID && self.have_types(args, results.iter().map(|result| result.ty))
            }
        };
        require!(fits, "`{}` does not take or give these types", opcode.name());
        let is_swappable = opcode != Opcode::Bswap || ty.bits().is_multiple_of(16);
        require!(is_swappable, "`bswap` needs a multiple of 16 bits");
        let is_variadic = self.module.signature(func.signature).fixed_params.is_some();
        require!(opcode != Opcode::VaStart || is_variadic, "`va_start` needs a variadic function");
        let marks_slot = !opcode.is_lifetime_marker() || func.as_slot(args[0]).is_some();
        require!(marks_slot, "a lifetime marker needs a slot");
        Ok(())
    }

    fn call(&self, inst: Value) -> Verdict {
        let func = self.func;
        let Some(call) = func.as_call(inst) else { return Ok(()) };
        let signature = self.module.signature(call.signature);
        check_signature(signature)?;
        require!(func.ty(call.callee) == Type::PTR, "the callee is not a `ptr`");
        let params = signature.params.iter().map(|param| param.ty);
        require!(self.have_types(call.args, params), "the arguments do not fit the signature");
        let results = signature.results.iter().map(|result| result.ty);
        let fits = func.results(inst).map(|result| func.ty(result)).eq(results);
        require!(fits, "the results do not fit the signature");
        Ok(())
    }

    fn switch(&self, args: &[Value], ty: Type) -> Verdict {
        require!(ty.is_int(), "`switch` needs an integer");
        let mut seen = FxHashSet::default();
        for &case in &args[1..] {
            let is_constant = self.func.as_constant(case).is_some() && self.func.ty(case) == ty;
            require!(is_constant, "a case is not a constant of the selector's type");
            require!(seen.insert(case), "two cases have one value");
        }
        Ok(())
    }

    fn edges(&self, block: Block, terminator: Value) -> Verdict {
        let func = self.func;
        let expected = match func.opcode(terminator) {
            Opcode::Jump => 1,
            Opcode::Branch => 2,
            Opcode::Switch => func.args(terminator).len(),
            _ => 0,
        };
        let edges = func.succs(block);
        require!(edges.len() == expected, "the terminator has {} edges", edges.len());
        for &edge in edges {
            require!(func.source(edge) == block, "an edge has the wrong source");
            let params = func.params(func.target(edge)).iter().map(|&param| func.ty(param));
            let fits = self.have_types(func.edge_args(edge), params);
            require!(fits, "an edge's arguments do not fit its target's parameters");
        }
        Ok(())
    }
}
