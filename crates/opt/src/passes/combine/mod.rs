//! Simplifies instructions one at a time: folds constants, and applies the declared rules.
//!
//! One sweep in reverse postorder is enough for most, since operands are simplified before their
//! users, and whatever a rule builds is simplified as it is built. Exact use counts tell the rules
//! when a value will die with its user, and remove it when it does.

mod effects;
mod rules;

use sinopia_analysis::{KnownBits, Table};
use sinopia_ir::{Block, Effects, Expr, Flags, Function, Module, Opcode, Place, Type, Value};

use crate::edit::{fold_operation, replace_trivial_params};
use crate::{Context, Outcome};

/// The most rewrites that one instruction, with all that is built for it, may get in a sweep.
const FUEL: u32 = 24;

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let order = context.analyses.order(func).reverse_postorder();
    let mut combiner = Combiner {
        module: context.module,
        facts: Table::new(func.value_count(), Facts::default()),
        current: func.terminator(func.entry()),
        func,
        dying: Vec::new(),
        fuel: FUEL,
        rewrites: 0,
        removals: 0,
        outcome: Outcome::Unchanged,
    };
    order.iter().rev().for_each(|&block| combiner.count_uses(block));
    order.iter().for_each(|&block| combiner.block(block));
    combiner.func.assume_resolved();
    let changed = context.count("rewrites", combiner.rewrites)
        | context.count("dead instructions", combiner.removals);
    combiner.outcome | Outcome::Instructions.when(changed)
}

/// What becomes of an instruction.
enum Rewrite {
    /// This value replaces it.
    Use(Value),
    /// It computes this instead.
    Compute((Expr, Flags)),
}

#[derive(Clone, Copy, Default)]
struct Facts {
    known: KnownBits,
    /// Not kept for constants.
    uses: u32,
}

struct Combiner<'a> {
    func: &'a mut Function,
    module: &'a Module,
    facts: Table<Value, Facts>,
    /// New instructions go before this one.
    current: Value,
    dying: Vec<Value>,
    fuel: u32,
    rewrites: usize,
    removals: usize,
    outcome: Outcome,
}

impl Combiner<'_> {
    /// Going backward meets every use of a value before the value, so dead chains go at once.
    fn count_uses(&mut self, block: Block) {
        let mut cursor = self.func.cursor_backward(block);
        while let Some(inst) = cursor.next(self.func) {
            if self.is_dead(inst) {
                self.func.remove(inst);
                self.removals += 1;
            } else {
                let count = |value, is_used| self.facts[value].uses += u32::from(is_used);
                self.func.for_each_field(inst, count);
            }
        }
    }

    #[inline]
    fn is_dead(&self, inst: Value) -> bool {
        self.facts[inst].uses == 0
            && !self.func.effects(inst).intersects(Effects::WRITES | Effects::MAY_NOT_CONTINUE)
            && self.func.results(inst).all(|result| self.facts[result].uses == 0)
    }

    fn block(&mut self, block: Block) {
        if !self.func.params(block).is_empty() && block != self.func.entry() {
            self.params(block);
        }
        let mut cursor = self.func.cursor(block);
        while let Some(inst) = cursor.next(self.func) {
            self.func.resolve_args(inst);
            (self.current, self.fuel) = (inst, FUEL);
            if self.func.opcode(inst).is_pure() {
                self.simplify(inst);
            } else {
                self.simplify_effect(inst);
            }
        }
    }

    fn params(&mut self, block: Block) {
        let params = smallvec::SmallVec::<[Value; 8]>::from_slice(self.func.params(block));
        self.rewrites += replace_trivial_params(self.func, block);
        for param in params {
            let value = self.func.resolve(param);
            if value == param && self.func.ty(param).is_int() {
                let incoming = self
                    .func
                    .incoming(param)
                    .map(|(_, arg)| self.known_bits(self.func.resolve(arg)));
                self.facts[param].known = incoming.reduce(KnownBits::join).unwrap_or_default();
            } else if value != param {
                // The arguments that went stay counted, which errs on the safe side.
                self.acquire(value, self.facts[param].uses);
            }
        }
    }

    /// Rewrites a pure `inst` as far as it goes, and gives the value that stands for it.
    fn simplify(&mut self, inst: Value) -> Value {
        while self.fuel > 0 {
            let Some(rewrite) = self.canonicalize(inst).or_else(|| rules::apply_rules(self, inst))
            else {
                break;
            };
            self.fuel = self.fuel.saturating_sub(1);
            self.rewrites += 1;
            match rewrite {
                Rewrite::Use(value) => return self.replace(inst, value),
                Rewrite::Compute((expr, flags)) => {
                    let old = self.func.expr(inst);
                    self.func.rewrite(inst, expr, flags);
                    expr.operands().iter().for_each(|&operand| self.acquire(operand, 1));
                    self.release(old.operands());
                }
            }
        }
        let ty = self.func.ty(inst);
        if !ty.is_int() {
            return inst;
        }
        let known = KnownBits::of(self.func, inst, |operand| self.known_bits(operand));
        if u128::from(known.zeros | known.ones) == ty.mask() {
            self.rewrites += 1;
            let constant = self.func.constant(ty, known.ones.into());
            return self.replace(inst, constant);
        }
        self.facts[inst].known = known;
        inst
    }

    /// Folds constants, and puts a constant operand on the right, where the rules look for it.
    #[inline]
    fn canonicalize(&mut self, inst: Value) -> Option<Rewrite> {
        let expr = self.func.expr(inst);
        let [a, b, _] = expr.args;
        if !self.func.opcode(a).is_floating() && expr.opcode != Opcode::Fdiv {
            return None;
        }
        if let Some(constant) =
            fold_operation(self.func, self.module, self.func.operation(inst), expr.operands())
        {
            return Some(Rewrite::Use(constant));
        }
        if self.func.opcode(a) == Opcode::Const
            && self.func.opcode(*expr.operands().last()?) != Opcode::Const
        {
            let swapped = Expr::new(expr.opcode.swapped()?, expr.ty, &[b, a]);
            return Some(Rewrite::Compute((swapped, self.func.flags(inst))));
        }
        (expr.opcode == Opcode::Fdiv && matches!(expr.ty, Type::F32 | Type::F64))
            .then(|| self.divide_by_reciprocal(expr))
            .flatten()
    }

    /// A power of two has an exact reciprocal. The rules cannot say that, for want of a type.
    fn divide_by_reciprocal(
        &mut self,
        Expr { ty, args: [dividend, divisor, _], .. }: Expr,
    ) -> Option<Rewrite> {
        let divisor = ty.float_value(self.func.as_constant(divisor)?);
        let is_power_of_two = divisor.to_bits() << 12 == 0;
        (is_power_of_two && (1e-30..1e30).contains(&divisor.abs())).then(|| {
            let reciprocal = self.func.float(ty, divisor.recip());
            Rewrite::Compute((Expr::new(Opcode::Fmul, ty, &[dividend, reciprocal]), Flags::empty()))
        })
    }

    /// A simplified value for `expr`, before the current instruction. The caller must use it.
    fn build(&mut self, (expr, flags): (Expr, Flags)) -> Value {
        let inst = self.func.create(
            expr.opcode,
            expr.ty,
            expr.operands(),
            self.func.position(self.current),
        );
        self.func.set_flags(inst, flags);
        self.func.insert(inst, Place::Before(self.current));
        self.facts.grow(self.func.value_count(), Facts::default());
        expr.operands().iter().for_each(|&operand| self.acquire(operand, 1));
        // The use that is about to be made keeps it, or what replaces it, alive meanwhile.
        self.acquire(inst, 1);
        let outer = std::mem::replace(&mut self.current, inst);
        let value = self.simplify(inst);
        self.current = outer;
        if !self.func.opcode(value).is_floating() {
            self.facts[value].uses -= 1;
        }
        value
    }

    fn replace(&mut self, inst: Value, value: Value) -> Value {
        let old = self.func.expr(inst);
        self.acquire(value, self.facts[inst].uses);
        self.func.replace(inst, value);
        self.release(old.operands());
        value
    }

    #[inline]
    fn acquire(&mut self, value: Value, uses: u32) {
        if !self.func.opcode(value).is_floating() {
            self.facts[value].uses += uses;
        }
    }

    /// Takes one use from each of `values`, and removes what that leaves dead.
    fn release(&mut self, values: &[Value]) {
        self.dying.extend(values);
        while let Some(value) = self.dying.pop() {
            let value = self.func.resolve(value);
            if !self.func.opcode(value).is_floating() {
                self.facts[value].uses -= 1;
                if self.func.is_placed(value) && self.is_dead(value) {
                    self.dying.extend(self.func.args(value));
                    self.func.remove(value);
                }
            }
        }
    }

    #[inline]
    fn known_bits(&self, value: Value) -> KnownBits {
        match self.func.opcode(value).is_floating() {
            true => KnownBits::of(self.func, value, |_| KnownBits::default()),
            false => self.facts[value].known,
        }
    }
}
