//! Drives instruction selection, and lowers what every target lowers alike.
//!
//! Blocks and instructions are visited last to first, so each value is met after all its uses. An
//! instruction is selected only if it has an effect or something has asked for its register. A
//! pattern therefore folds an operand simply by not asking, and what is folded into every user
//! disappears.

mod block_copy;
mod control;
mod division;
mod output;
mod pairs;
mod patterns;
mod pool;
mod queries;
mod stores;
pub mod switch;
mod tail_calls;

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::FxHashMap;
use sinopia_analysis::{Analyses, Frequencies};
use sinopia_flow::{DepthFirst, Loops};
use sinopia_ir::{Attrs, Block, Function, Module, Opcode, Type, Value};

pub use self::block_copy::{chunks, small_length};
use self::control::Draft;
pub use self::pairs::Twin;
pub use self::patterns::count_ones;
pub(crate) use self::pool::Pool;
pub use self::queries::{class_of, is_near, is_thread_local};
use crate::frame::Needs;
use crate::mir::{self, VReg};
use crate::table::reset;
use crate::{Error, Shelter, Target};

#[derive(Clone, Copy, Default)]
struct ValueInfo {
    reg: PackedOption<VReg>,
    uses: u32,
    /// Changes at each block and after each write, so equal epochs see the same memory.
    epoch: u32,
    /// Whether it is passed round a loop.
    carried: bool,
    /// Whether it is passed along an edge, or a use has demanded its extension.
    demanded: bool,
    selected: bool,
}

/// A selected function, and the memory that selection reuses.
pub(crate) struct Selection<Op> {
    pub(crate) func: mir::Function,
    pub(crate) ops: Vec<Op>,
    pub(crate) pool: Pool,
    pub(crate) needs: Needs,
    values: Vec<ValueInfo>,
    /// For each register, another that turned out to hold the same value, or itself.
    aliases: Vec<VReg>,
    /// Remainders that are yet to be selected, and the registers in which their quotients are awaited.
    quotients: Vec<(Value, VReg)>,
    twins: FxHashMap<Value, Twin>,
    draft: Draft,
    pub(crate) allows_tail_calls: bool,
    /// Whether to fill the next two, which a debugger needs.
    pub(crate) is_traced: bool,
    /// For each of `ops`, the instruction that it was selected for.
    pub(crate) origins: Vec<Option<Value>>,
    /// The parameters that arrive on the stack.
    pub(crate) stack_params: Vec<(Value, Shelter)>,
}

impl<Op> Selection<Op> {
    /// The register that holds `value`, if it was given one.
    pub(crate) fn reg_of(&self, value: Value) -> Option<VReg> {
        let alias = |&reg: &VReg| Some(self.aliases[reg.index()]).filter(|&alias| alias != reg);
        std::iter::successors(self.values[value.index()].reg.expand(), alias).last()
    }

    /// The block that the code of `block` starts in, if it has any.
    pub(crate) fn number_of(&self, block: Block) -> Option<usize> {
        Some(self.draft.numbers[block.index()] as usize)
            .filter(|&number| number < self.func.blocks.len())
    }
}

impl<Op> Default for Selection<Op> {
    fn default() -> Self {
        Selection {
            func: mir::Function::default(),
            ops: Vec::new(),
            pool: Pool::default(),
            needs: Needs::default(),
            values: Vec::new(),
            aliases: Vec::new(),
            quotients: Vec::new(),
            draft: Draft::default(),
            twins: FxHashMap::default(),
            allows_tail_calls: false,
            is_traced: false,
            origins: Vec::new(),
            stack_params: Vec::new(),
        }
    }
}

/// The selection of one function's instructions: what a [`Target`] reads and emits through.
pub struct Lower<'a, T: Target> {
    /// The target.
    pub target: &'a T,
    /// The module.
    pub module: &'a Module,
    /// The function.
    pub ir: &'a Function,
    order: &'a DepthFirst<Block>,
    loops: &'a Loops<Block>,
    frequencies: &'a Frequencies,
    out: &'a mut Selection<T::Op>,
    block: Block,
    epoch: u32,
    last_temporary: Option<VReg>,
    /// Whether no callee can be looking at the frame, so that it may go before a last call.
    may_jump: bool,
}

impl<T: Target> Lower<'_, T> {
    pub(crate) fn run(
        target: &T,
        module: &Module,
        ir: &Function,
        out: &mut Selection<T::Op>,
    ) -> Result<(), Error> {
        out.func.clear();
        out.ops.clear();
        out.pool.clear();
        out.aliases.clear();
        out.quotients.clear();
        out.twins.clear();
        out.origins.clear();
        out.stack_params.clear();
        out.needs.slots.clear();
        out.needs.recipes.clear();
        (out.needs.outgoing, out.needs.align) = (0, 1);
        (out.needs.save_area, out.needs.dynamic) = (0, false);
        reset(&mut out.values, ir.value_count(), ValueInfo::default());
        let analyses = Analyses::default();
        let (loops, frequencies) = (analyses.loops(ir), analyses.frequencies(ir));
        let block = ir.entry();
        let mut cx = Lower {
            target,
            module,
            ir,
            order: analyses.order(ir),
            loops,
            frequencies,
            may_jump: out.allows_tail_calls,
            out,
            block,
            epoch: 0,
            last_temporary: None,
        };
        cx.out.draft.start(ir);
        cx.survey()?;
        cx.spread_calls();
        if target.pairs_vectors() {
            loops.nested_order().iter().for_each(|&block| cx.find_twins(block));
        }

        // Dead ends go last, so that they leave no holes in the lives of values.
        let is_dead_end = |block: &&Block| {
            **block != ir.entry() && ir.opcode(ir.terminator(**block)) == Opcode::Unreachable
        };
        let blocks = loops.nested_order().iter().rev();
        for &block in blocks.clone().filter(is_dead_end).chain(blocks.filter(|b| !is_dead_end(b))) {
            if !cx.is_jumped_over(block) {
                cx.lower_block(block)?;
            }
        }
        cx.finish();
        let needs = &mut cx.out.needs;
        needs.slots.sort_unstable();
        needs.slots.dedup();
        needs.rooms = crate::rooms::assign(ir, loops.nested_order(), &needs.slots);
        Ok(())
    }

    /// Counts uses, numbers the states of memory, and refuses what cannot be compiled.
    fn survey(&mut self) -> Result<(), Error> {
        let (ir, target) = (self.ir, self.target);
        let values = &mut self.out.values;
        let (mut unsupported, mut needs_frame) = (None, false);
        let mut check = |value| {
            let ty = ir.ty(value);
            if !target.supports(ty) && ty != Type::VOID {
                unsupported = Some(ty);
            }
        };
        let mut epoch = 0;
        for &block in self.loops.nested_order() {
            epoch += 1;
            ir.params(block).iter().for_each(|&param| check(param));

            for inst in ir.insts(block) {
                check(inst);
                values[inst.index()].epoch = epoch;
                ir.for_each_use(inst, |used| {
                    let uses = &mut values[used.index()].uses;
                    *uses += 1;
                    if *uses == 1 {
                        check(used);
                        needs_frame |= ir.opcode(used) == Opcode::Slot;
                    }
                });
                if !ir.opcode(inst).is_pure() {
                    epoch += u32::from(ir.effects(inst).is_observable());
                    needs_frame |= ir.needs_own_frame(inst);
                    if let Some(call) = ir.as_call(inst) {
                        self.out.draft.note_call(block);
                        self.out.func.returns_twice |= call.attrs.contains(Attrs::RETURNSTWICE);
                    }
                }
            }

            for &edge in ir.succs(block) {
                let header = self.loops.headed_by(ir.target(edge));
                let goes_round = header.is_some_and(|l| self.loops.contains(l, block));
                for arg in ir.edge_args(edge) {
                    let info = &mut values[arg.index()];
                    (info.carried, info.demanded) = (info.carried | goes_round, true);
                }
            }
        }
        self.may_jump &= !needs_frame;
        unsupported.map_or(Ok(()), |ty| Err(Error::Unsupported(format!("the type `{ty}`"))))
    }

    fn lower_block(&mut self, block: Block) -> Result<(), Error> {
        let ir = self.ir;
        let terminator = ir.terminator(block);
        (self.block, self.epoch) = (block, self.out.values[terminator.index()].epoch);
        if let Some(call) = self.tail_call(block) {
            T::tail_call(self, call)?;
            self.end_with(&[]);
            self.attribute(Some(call));
            self.absorb(call);
        } else {
            self.lower_terminator(terminator)?;
            self.attribute(Some(terminator));
            self.sink_increments(terminator)?;
        }
        for inst in ir.insts_backward(block).skip(1) {
            let info = self.out.values[inst.index()];
            let is_needed = match ir.opcode(inst) {
                opcode if opcode.is_pure() => info.reg.is_some() && !info.selected,
                Opcode::LifetimeStart | Opcode::LifetimeEnd => false,
                Opcode::Load => info.reg.is_some() || ir.is_volatile(inst),
                _ => !info.selected,
            };
            if is_needed {
                self.epoch = info.epoch;
                self.select(inst)?;
            }
        }
        if block == ir.entry() {
            let first = self.out.draft.insts.len();
            T::entry(self);
            self.attribute(None);
            self.out.draft.insts[first..].reverse();
        }
        self.close_source_block();
        Ok(())
    }

    /// Notes that the latest operations are for `inst`.
    #[inline]
    fn attribute(&mut self, inst: Option<Value>) {
        if self.out.is_traced {
            self.out.origins.resize(self.out.ops.len(), inst);
        }
    }

    /// Notes that `param` is this far into the arguments on the stack, or if it `is_copy`, points there.
    pub fn note_stack_param(&mut self, param: Value, offset: u32, is_copy: bool) {
        if self.out.is_traced {
            let shelter = if is_copy { Shelter::ArgumentAddress } else { Shelter::Argument };
            self.out.stack_params.push((param, shelter(offset)));
        }
    }

    fn select(&mut self, inst: Value) -> Result<(), Error> {
        let (first_inst, first_operand) =
            (self.out.draft.insts.len(), self.out.func.operands.len());
        self.last_temporary = None;
        let result = if self.join_stores(inst) { None } else { T::select(self, inst)? };
        self.out.draft.insts[first_inst..].reverse();
        self.attribute(Some(inst));
        self.out.values[inst.index()].selected = true;
        let (Some(result), Some(wanted)) = (result, self.out.values[inst.index()].reg.expand())
        else {
            return Ok(());
        };
        let func = &mut self.out.func;
        if self.last_temporary == Some(result) && result.index() + 1 == func.values.len() {
            // The usual case: the temporary is new, and can give way to the wanted register.
            let operands = func.operands[first_operand..].iter_mut();
            operands
                .filter(|operand| operand.value == result)
                .for_each(|operand| operand.value = wanted);
            self.out.aliases.pop();
            let mut values: Vec<_> = std::mem::take(&mut func.values).into();
            values.pop();
            func.values = values.into();
        } else {
            self.out.aliases[wanted.index()] = result;
        }
        Ok(())
    }

    /// Selects a loop's `i + 1` just before the branch, if nothing else uses it. The old and the new
    /// value then need only one register.
    fn sink_increments(&mut self, terminator: Value) -> Result<(), Error> {
        let ir = self.ir;
        let edges = ir.succs(self.block);
        let test = ir.args(terminator).first().copied().filter(|&test| {
            ir.opcode(test).is_int_compare()
                && self.uses(test) == 1
                && ir.opcode(terminator) == Opcode::Branch
        });
        let args = edges.iter().flat_map(|&edge| ir.edge_args(edge));
        if edges.len() > 2 || args.clone().count() > 32 {
            return Ok(());
        }
        for &arg in args.clone() {
            let info = self.out.values[arg.index()];
            let steps = matches!(ir.opcode(arg), Opcode::Add | Opcode::Ptradd)
                && ir.opcode(ir.arg(arg, 0)) == Opcode::Param
                && ir.opcode(ir.arg(arg, 1)) == Opcode::Const;
            if info.carried && steps && !info.selected && self.can_sink(arg) {
                let users = args.clone().chain(test.map_or(&[][..], |test| ir.args(test)));
                let splits = self.out.draft.has_split();
                if !splits && users.filter(|&&used| used == arg).count() == info.uses as usize {
                    self.select(arg)?;
                }
            }
        }
        Ok(())
    }

    /// Says that the effect of `inst`, which comes earlier in the block, has been seen to.
    pub fn absorb(&mut self, inst: Value) {
        self.out.values[inst.index()].selected = true;
    }
}
