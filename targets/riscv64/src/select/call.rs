//! Calls, parameters and results, by the LP64D convention. Aggregates are already split.

use sinopia_abi::lp64d::{Location, Locator};
use sinopia_codegen::Source::Reg;
use sinopia_codegen::lower::{class_of, is_near, is_thread_local};
use sinopia_codegen::mir::{Effects, Operand, Role, VReg};
use sinopia_codegen::registers::{self, Class};
use sinopia_codegen::{Error, Referent};
use sinopia_ir::{Param, Passing, Symbol, Type, Value};
use smallvec::SmallVec;

use super::float::precision;
use super::{Address, Selector};
use crate::isa::Mnemonic::*;
use crate::op::{Base, Kind, Op};
use crate::registers::{ARGUMENTS, CALLER_SAVED, TAIL_CALLEE, float_argument};

type Operands = SmallVec<[Operand; 8]>;

/// A value that has arrived in a register, and must yet be put in its own form.
type Arrivals = SmallVec<[(Value, VReg, Location); 8]>;

fn register(location: Location) -> (registers::Reg, Class) {
    match location {
        Location::General(index) => (ARGUMENTS[index], Class::Int),
        Location::Float(index) => (float_argument(index), Class::Float),
        Location::Stack(_) => unreachable!("the stack is no register"),
    }
}

/// A frame of this size is refused before any offset is encoded.
fn stack_offset(offset: u64) -> i64 {
    offset.min(1 << 30) as i64
}

/// Where an unnamed argument is once the registers have been saved below those on the stack.
fn variadic_offset(location: Location) -> i64 {
    match location {
        Location::Stack(offset) => stack_offset(offset),
        Location::General(index) | Location::Float(index) => -8 * (ARGUMENTS.len() - index) as i64,
    }
}

fn result_locations(results: &[Param]) -> Result<SmallVec<[Location; 2]>, Error> {
    Locator::results(results)
        .ok_or_else(|| Error::Unsupported("a third integer or float result".into()))
}

impl Selector<'_, '_> {
    /// Defines `value` in the register at `location`.
    fn arrive(&mut self, value: Value, location: Location, arrivals: &mut Arrivals) -> Operand {
        let (reg, class) = register(location);
        let arrival = self.temporary(class);
        arrivals.push((value, arrival, location));
        Operand::new(arrival, Role::Def).at(reg)
    }

    fn receive(&mut self, arrivals: Arrivals) {
        for (value, mut reg, location) in arrivals {
            let ty = self.ir.ty(value);
            if ty.is_float() && matches!(location, Location::General(_)) {
                reg = self.float_unary(ty, [FmvWX, FmvDX], reg);
            }
            let reg = self.settle(value, reg);
            self.bind(value, reg);
        }
    }

    pub(crate) fn entry(&mut self) {
        let ir = self.ir;
        let (mut operands, mut arrivals) = (Operands::new(), Arrivals::new());
        let mut locator = Locator::default();
        for &value in ir.params(ir.entry()) {
            let ty = ir.ty(value);
            match locator.next(ty, true) {
                _ if !self.is_wanted(value) => {}
                location @ Location::Stack(offset) => {
                    let load = if ty.is_float() { precision(ty, [Flw, Fld]) } else { Ld };
                    let op = Op::access(load, Base::Incoming, stack_offset(offset));
                    arrivals.push((value, self.recipe(class_of(ty), op), location));
                }
                location => operands.push(self.arrive(value, location, &mut arrivals)),
            }
        }
        let mut unnamed = SmallVec::<[_; 8]>::new();
        while let Location::General(index) = locator.next(Type::I64, false)
            && self.has_save_area()
        {
            let reg = self.temporary(Class::Int);
            operands.push(Operand::new(reg, Role::Def).at(ARGUMENTS[index]));
            unnamed.push((reg, variadic_offset(Location::General(index))));
        }
        self.emit(Op::new(Kind::Marker, 0), operands).effects = Effects::BARRIER;
        for (reg, offset) in unnamed {
            self.write(Sd, Address::at(Base::Incoming, offset), Reg(reg));
        }
        self.receive(arrivals);
    }

    /// A `va_list` is the address of the first unnamed argument.
    pub(super) fn start_variadic(&mut self, inst: Value) {
        let (ir, mut locator) = (self.ir, Locator::default());
        ir.params(ir.entry()).iter().for_each(|&param| _ = locator.next(ir.ty(param), true));
        let offset = variadic_offset(locator.next(Type::I64, false));
        self.use_save_area(offset.min(0).unsigned_abs());
        let first = self.address_value(Address::at(Base::Incoming, offset));
        let list = self.address(ir.arg(inst, 0), true);
        self.write(Sd, list, Reg(first));
    }

    /// `value`, extended as its receiver may assume. C assumes it of every `i32`.
    fn outgoing(&mut self, param: &Param, value: Value) -> VReg {
        match param.passing {
            Passing::ZeroExtended => self.extend(value, false),
            Passing::SignExtended => self.extend(value, true),
            _ if param.ty == Type::I32 => self.extend(value, true),
            _ => self.reg(value),
        }
    }

    pub(crate) fn ret(&mut self, values: &[Value]) -> Result<(), Error> {
        let results = &self.module.signature(self.ir.signature).results;
        let mut operands = Operands::new();
        for ((result, &value), location) in
            results.iter().zip(values).zip(result_locations(results)?)
        {
            let reg = self.outgoing(result, value);
            operands.push(Operand::new(reg, Role::Use).at(register(location).0));
        }
        self.emit(Op::new(Kind::Return, 0), operands);
        Ok(())
    }

    pub(crate) fn call(&mut self, inst: Value, is_last: bool) -> Result<(), Error> {
        let ir = self.ir;
        let call = ir.as_call(inst).expect("a call");
        let signature = self.module.signature(call.signature);
        let (locations, mut end) = Locator::params(signature);

        // Copies lie above the arguments, and are made first since that can take a call.
        let mut copies = SmallVec::<[Address; 2]>::new();
        for (param, &value) in signature.params.iter().zip(call.args) {
            if let Passing::ByValue { size, align } = param.passing {
                let start = end.next_multiple_of(align.bytes().max(8));
                end = start + u64::from(size);
                self.use_outgoing(end, align.bytes());
                copies.push(Address::at(Base::Outgoing, stack_offset(start)));
                self.copy(copies[copies.len() - 1], value, size, align.bytes());
            }
        }
        self.use_outgoing(end, 8);

        let (mut op, mut operands) =
            (Op::new(Kind::Call { is_short: false, is_last }, 0), Operands::new());
        match ir.as_symbol(call.callee).filter(|&symbol| !is_thread_local(self.module, symbol)) {
            Some(symbol) => {
                op.base = Base::Near(Referent::Symbol(symbol));
                op.kind = Kind::Call { is_short: self.is_in_reach(symbol), is_last };
            }
            None => {
                op.numbers[0] = None;
                let callee = Operand::new(self.reg(call.callee), Role::Use);
                operands.push(if is_last { callee.at(TAIL_CALLEE) } else { callee });
            }
        }
        let mut copies = copies.into_iter();
        for ((param, &value), location) in signature.params.iter().zip(call.args).zip(locations) {
            let (ty, mut reg) = match param.passing {
                Passing::ByValue { .. } => {
                    (Type::PTR, self.address_value(copies.next().expect("one was made")))
                }
                _ => (param.ty, self.outgoing(param, value)),
            };
            if let Location::Stack(offset) = location {
                let store = if ty.is_float() { precision(ty, [Fsw, Fsd]) } else { Sd };
                self.write(store, Address::at(Base::Outgoing, stack_offset(offset)), Reg(reg));
                continue;
            }
            if ty.is_float() && matches!(location, Location::General(_)) {
                reg = self.float_unary(ty, [FmvXW, FmvXD], reg);
            }
            operands.push(Operand::new(reg, Role::Use).at(register(location).0));
        }
        if is_last {
            self.emit(op, operands);
            return Ok(());
        }
        let mut arrivals = Arrivals::new();
        for (value, location) in ir.results(inst).zip(result_locations(&signature.results)?) {
            if self.is_wanted(value) {
                operands.push(self.arrive(value, location, &mut arrivals));
            }
        }
        self.finish_call(op, operands);
        self.receive(arrivals);
        Ok(())
    }

    /// Whether `callee` is certain to be a function in the same small section as this one.
    fn is_in_reach(&self, callee: Symbol) -> bool {
        let module = self.module;
        let is_own =
            module.bodies[callee].is_some() && module.is_strong(callee) && is_near(module, callee);
        let shares_section =
            module.symbols[callee].section == module.symbols[self.ir.symbol].section;
        self.target.short_calls && is_own && shares_section
    }

    fn copy(&mut self, to: Address, from: Value, size: u32, align: u64) {
        if self.is_small_copy(size.into(), align) {
            let from = self.address(from, false);
            return self.copy_chunks(to, from, size, align);
        }
        let args = [self.address_value(to), self.reg(from), self.integer(size.into())];
        self.call_library("memcpy", args);
    }

    pub(super) fn call_library(&mut self, name: &'static str, args: [VReg; 3]) {
        let op = Op {
            base: Base::Near(Referent::Library(name)),
            ..Op::new(Kind::Call { is_short: false, is_last: false }, 0)
        };
        let args = args.into_iter().zip(ARGUMENTS);
        self.finish_call(op, args.map(|(arg, reg)| Operand::new(arg, Role::Use).at(reg)).collect());
    }

    fn finish_call(&mut self, op: Op, operands: Operands) {
        let inst = self.emit(op, operands);
        (inst.effects, inst.clobbers) = (Effects::CALL, CALLER_SAVED);
    }
}
