//! Runs instructions, on a call stack of its own.

mod observe;
mod special;

use rustc_hash::FxHashMap;
use sinopia_ir::{Align, Edge, Flags, Function, Opcode, Passing, Slot, Symbol, Value};
use smallvec::SmallVec;

pub use self::observe::Moment;
pub(crate) use self::observe::Observer;
use crate::memory::Origin;
use crate::scalar::compute;
use crate::{Cause, Interpreter, Scalar, Stop};

/// The most bytes that the calls in progress may take, in slots and in values.
const STACK_BYTES: u64 = 1 << 30;

pub(crate) type Scalars = SmallVec<[Scalar; 4]>;

#[derive(Default)]
pub(crate) struct Stack<'m> {
    frames: Vec<Frame<'m>>,
    /// The values of each frame, one after another. A constant is there once it has been used.
    values: Vec<Option<Scalar>>,
    /// The addresses of the frames' slots and copied arguments.
    objects: Vec<u64>,
    /// The addresses that `alloca` has given.
    allocas: Vec<u64>,
    bytes: u64,
    /// For each function that has run, the slots that are dead until a marker starts them.
    marked_slots: FxHashMap<Symbol, Vec<Slot>>,
    /// For each switch that has run, the edge of each case.
    cases: FxHashMap<(Symbol, Value), FxHashMap<u128, Edge>>,
}

#[derive(Clone, Copy)]
struct Frame<'m> {
    func: &'m Function,
    /// The instruction that is running.
    inst: Value,
    /// Where its part of each of the stack's lists starts.
    first_value: usize,
    first_object: usize,
    first_alloca: usize,
    /// Where the arguments after the `...` are.
    variadic: Option<Scalar>,
    bytes_below: u64,
}

impl<'m> Interpreter<'m> {
    /// Runs `function` to its end. After an error its frames stay, to tell where that was.
    pub(crate) fn invoke(
        &mut self,
        function: Symbol,
        args: &[Scalar],
    ) -> Result<Vec<Scalar>, Cause> {
        let func = self.module.bodies[function].as_deref();
        let missing = || Cause::Missing(self.module.symbols[function].name.clone());
        self.run(func.ok_or_else(missing)?, args)
    }

    /// Like [`Interpreter::invoke`], for a body that need not be in the module.
    pub(crate) fn run(
        &mut self,
        func: &'m Function,
        args: &[Scalar],
    ) -> Result<Vec<Scalar>, Cause> {
        let depth = self.stack.frames.len();
        self.enter(func, args)?;
        loop {
            if self.steps == self.options.step_limit {
                return Err(Cause::StepLimit(self.steps));
            }
            self.steps += 1;
            self.notify();
            if let Some(results) = self.step()? {
                self.leave();
                if self.stack.frames.len() == depth {
                    return Ok(results.into_vec());
                }
                self.finish(&results);
            }
        }
    }

    /// `cause`, at the instruction that is running.
    pub(crate) fn stop(&self, cause: Cause) -> Stop {
        let place = self.stack.frames.last().map(|&Frame { func, inst, .. }| {
            let (name, position) = (&self.module.symbols[func.symbol].name, func.position(inst));
            let line = position.is_known().then(|| {
                format!(
                    " at {}:{}",
                    self.module.files[func.frames[position.frame].file], position.line
                )
            });
            format!("`{name}`{}", line.unwrap_or_default())
        });
        Stop { cause, place }
    }

    pub(crate) fn unwind(&mut self) {
        while !self.stack.frames.is_empty() {
            self.leave();
        }
    }

    fn enter(&mut self, func: &'m Function, args: &[Scalar]) -> Result<(), Cause> {
        let params = func.params(func.entry());
        if params.len() > args.len() {
            return Err(Cause::undefined("a function is called with too few arguments"));
        }
        let stack = &mut self.stack;
        let inst = func.first(func.entry()).expect("a block has a terminator");
        stack.frames.push(Frame {
            func,
            inst,
            first_value: stack.values.len(),
            first_object: stack.objects.len(),
            first_alloca: stack.allocas.len(),
            variadic: None,
            bytes_below: stack.bytes,
        });
        self.grow_stack((func.value_count() * size_of::<Option<Scalar>>()) as u64)?;
        self.stack.values.resize(self.stack.values.len() + func.value_count(), None);
        for ((&param, &arg), declared) in
            params.iter().zip(args).zip(&self.module.signature(func.signature).params)
        {
            let mut arg = Scalar { bits: arg.bits & declared.ty.mask(), ..arg };
            if let Passing::ByValue { size: size @ 1.., align } = declared.passing {
                let copy = self.allocate_on_stack(size.into(), align)?;
                self.memory.copy(copy, std::mem::replace(&mut arg, copy), size.into())?;
            }
            self.set(param, arg);
        }
        Ok(())
    }

    fn leave(&mut self) {
        let frame = self.stack.frames.pop().expect("a function is running");
        self.stack.values.truncate(frame.first_value);
        self.stack
            .objects
            .drain(frame.first_object..)
            .for_each(|start| _ = self.memory.release(start, Origin::Stack));
        self.free_allocas(frame.first_alloca);
        self.stack.bytes = frame.bytes_below;
    }

    fn grow_stack(&mut self, bytes: u64) -> Result<(), Cause> {
        self.stack.bytes = self.stack.bytes.saturating_add(bytes);
        if self.stack.bytes > STACK_BYTES { Err(Cause::Exhausted("stack")) } else { Ok(()) }
    }

    fn allocate_on_stack(&mut self, size: u64, align: Align) -> Result<Scalar, Cause> {
        self.grow_stack(size)?;
        let address = self.memory.allocate(size, align, Origin::Stack)?;
        self.stack.objects.push(address.bits as u64);
        Ok(address)
    }

    #[inline]
    fn frame(&mut self) -> &mut Frame<'m> {
        self.stack.frames.last_mut().expect("a function is running")
    }

    #[inline]
    fn cell(&mut self, value: Value) -> &mut Option<Scalar> {
        let place = self.frame().first_value + value.as_u32() as usize;
        &mut self.stack.values[place]
    }

    #[inline]
    fn set(&mut self, value: Value, scalar: Scalar) {
        *self.cell(value) = Some(scalar);
    }

    #[inline]
    fn get(&mut self, value: Value) -> Result<Scalar, Cause> {
        match *self.cell(value) {
            Some(scalar) => Ok(scalar),
            None => self.constant(value).inspect(|&scalar| self.set(value, scalar)),
        }
    }

    #[inline]
    fn get_all(&mut self, values: &[Value]) -> Result<Scalars, Cause> {
        let mut scalars = Scalars::new();
        for &value in values {
            scalars.push(self.get(value)?);
        }
        Ok(scalars)
    }

    fn constant(&mut self, value: Value) -> Result<Scalar, Cause> {
        let func = self.frame().func;
        if let Some(symbol) = func.as_symbol(value) {
            return self.address_of(symbol);
        }
        let Some(slot) = func.as_slot(value) else {
            return Ok(func.as_constant(value).map_or(Scalar::POISON, Scalar::new));
        };
        let address = self.allocate_on_stack(func.slots[slot].size, func.slots[slot].align)?;
        let marked = self.stack.marked_slots.entry(func.symbol).or_insert_with(|| {
            let starts =
                func.all_insts().filter(|&inst| func.opcode(inst) == Opcode::LifetimeStart);
            let mut slots: Vec<_> =
                starts.filter_map(|start| func.as_slot(func.arg(start, 0))).collect();
            slots.sort_unstable();
            slots
        });
        if marked.binary_search(&slot).is_ok() {
            self.memory.set_lifetime(address, false)?;
        }
        Ok(address)
    }

    /// Gives the running instruction its results, and moves on.
    #[inline]
    fn finish(&mut self, results: &[Scalar]) {
        let Frame { func, inst, .. } = *self.frame();
        for (index, value) in func.results(inst).enumerate() {
            let result = results.get(index).copied().unwrap_or(Scalar::POISON);
            self.set(value, Scalar { bits: result.bits & func.ty(value).mask(), ..result });
        }
        self.frame().inst = func.next(inst).expect("a block ends in a terminator");
    }

    /// Runs one instruction, and gives the function's results if that returned.
    #[inline]
    fn step(&mut self) -> Result<Option<Scalars>, Cause> {
        let Frame { func, inst, .. } = *self.frame();
        match func.opcode(inst) {
            Opcode::Return => return self.get_all(func.args(inst)).map(Some),
            Opcode::Call => self.call_instruction(func, inst)?,
            opcode if opcode.is_terminator() => self.branch(func, inst)?,
            opcode => {
                let mut operands = [Scalar::POISON; 3];
                let operands = &mut operands[..func.args(inst).len()];
                for (operand, &arg) in operands.iter_mut().zip(func.args(inst)) {
                    *operand = self.get(arg)?;
                }
                let result = if opcode > Opcode::LifetimeEnd {
                    self.special(opcode, func.ty(inst), operands)?
                } else {
                    self.operate(func, inst, operands)?
                };
                self.finish(&[result]);
            }
        }
        Ok(None)
    }

    #[inline]
    fn operate(
        &mut self,
        func: &Function,
        inst: Value,
        operands: &[Scalar],
    ) -> Result<Scalar, Cause> {
        let (opcode, first) = (func.opcode(inst), operands[0]);
        if opcode.is_pure() {
            let result = compute(
                func.operation(inst),
                operands,
                if self.options.track_arbitrary_bits { u128::MAX } else { 0 },
            )?;
            if opcode == Opcode::Ptrtoint {
                self.memory.expose(first);
            }
            let strays = func.flags(inst).contains(Flags::INBOUNDS)
                && !(self.memory.is_in_bounds(first) && self.memory.is_in_bounds(result));
            return Ok(if strays { Scalar::POISON } else { result });
        }
        let length = operands.get(2).map_or(Ok(1), |length| length.certain("a length"))? as u64;
        let copies = matches!(opcode, Opcode::Memcpy | Opcode::Memmove);
        let is_misaligned = |address: &Scalar| {
            !address.poison && !address.bits.is_multiple_of(func.access(inst).align.bytes().into())
        };
        match opcode {
            Opcode::LifetimeStart | Opcode::LifetimeEnd => {
                self.memory.set_lifetime(first, opcode == Opcode::LifetimeStart)?
            }
            _ if length == 0 => {}
            _ if operands[..1 + usize::from(copies)].iter().any(is_misaligned) => {
                return Err(Cause::undefined("an access is misaligned"));
            }
            Opcode::Load => return self.memory.load(first, func.ty(inst)),
            Opcode::Store => self.memory.store(first, func.ty(func.arg(inst, 1)), operands[1])?,
            Opcode::Memset => self.memory.fill(first, operands[1], length)?,
            Opcode::Memcpy
                if (1..length.into()).contains(&first.bits.abs_diff(operands[1].bits)) =>
            {
                return Err(Cause::undefined("the ranges of `memcpy` overlap"));
            }
            _ => self.memory.copy(first, operands[1], length)?,
        }
        Ok(Scalar::default())
    }

    #[inline]
    fn branch(&mut self, func: &'m Function, inst: Value) -> Result<(), Cause> {
        let edges = func.succs(func.block_of(inst));
        let edge = match func.opcode(inst) {
            Opcode::Jump => edges[0],
            Opcode::Branch => {
                edges[usize::from(self.get(func.arg(inst, 0))?.certain("a branch")? == 0)]
            }
            Opcode::Switch => {
                let selector = self.get(func.arg(inst, 0))?.certain("a switch")?;
                let cases = func
                    .args(inst)
                    .iter()
                    .zip(edges)
                    .skip(1)
                    .filter_map(|(&case, &edge)| Some((func.as_constant(case)?, edge)));
                *self
                    .stack
                    .cases
                    .entry((func.symbol, inst))
                    .or_insert_with(|| cases.collect())
                    .get(&selector)
                    .unwrap_or(&edges[0])
            }
            _ => return Err(Cause::undefined("`unreachable` is reached")),
        };
        let (args, target) = (self.get_all(func.edge_args(edge))?, func.target(edge));
        func.params(target).iter().zip(args).for_each(|(&param, arg)| self.set(param, arg));
        self.frame().inst = func.first(target).expect("a block has a terminator");
        Ok(())
    }

    fn call_instruction(&mut self, func: &'m Function, inst: Value) -> Result<(), Cause> {
        let call = func.as_call(inst).expect("it is a call");
        let args = self.get_all(call.args)?;
        if self.memory.world.is_some() {
            let callee = self.get(call.callee)?;
            let results = self.pretend_call(func, call, callee, &args)?;
            self.finish(&results);
            return Ok(());
        }
        let callee = match func.as_symbol(call.callee) {
            Some(symbol) if self.module.signature_of(symbol).is_some() => Ok(symbol),
            _ => {
                let address = self.get(call.callee)?.certain("a callee")? as u64;
                self.foreign.symbol_at(address).ok_or(address)
            }
        };
        if let Some(body) = callee.ok().and_then(|symbol| self.module.bodies[symbol].as_deref()) {
            self.enter(body, &args)?;
            if let Some(fixed) = self.module.signature(body.signature).fixed_params {
                let params = self
                    .module
                    .signature(call.signature)
                    .params
                    .iter()
                    .zip(args)
                    .skip(fixed as usize);
                self.frame().variadic = Some(self.spill_variadic(&params.collect::<Vec<_>>())?);
            }
            return Ok(());
        }
        let results = self.call_c(callee, self.module.signature(call.signature), &args)?;
        self.finish(&results);
        Ok(())
    }
}
