//! What is known at one point of the walk, with a log to undo it when the walk moves on.

use rustc_hash::FxHashMap;
use sinopia_analysis::{Orders, Range, Table};
use sinopia_ir::{Edge, Expr, Flags, Function, Opcode, Type, Value};

/// How many `and`s and `or`s deep a condition is taken apart.
const MAX_DEPTH: usize = 3;

pub(super) struct Facts {
    ranges: Table<Value, Option<Range>>,
    /// How the lesser value of each pair compares with the other.
    orders: FxHashMap<(Value, Value), Orders>,
    log: Vec<Undo>,
}

enum Undo {
    Range(Value, Option<Range>),
    Orders((Value, Value), Orders),
}

impl Facts {
    pub(super) fn new(func: &Function) -> Self {
        Self {
            ranges: Table::new(func.value_count(), None),
            orders: FxHashMap::with_capacity_and_hasher(func.block_count() / 4, Default::default()),
            log: Vec::with_capacity(func.block_count()),
        }
    }

    pub(super) fn mark(&self) -> usize {
        self.log.len()
    }

    pub(super) fn forget_since(&mut self, mark: usize) {
        for undo in self.log.drain(mark..).rev() {
            match undo {
                Undo::Range(value, range) => self.ranges[value] = range,
                Undo::Orders(pair, Orders::ANY) => _ = self.orders.remove(&pair),
                Undo::Orders(pair, orders) => _ = self.orders.insert(pair, orders),
            }
        }
    }

    /// Sets the range that `value` has wherever it is used.
    pub(super) fn define(&mut self, value: Value, range: Range) {
        self.ranges.grow(value.as_u32() as usize + 1, None);
        self.ranges[value] = Some(range);
    }

    #[inline]
    pub(super) fn range(&self, func: &Function, value: Value) -> Range {
        let ty = func.ty(value);
        self.ranges.get(value).copied().flatten().unwrap_or_else(|| match func.as_constant(value) {
            Some(bits) if Range::tracks(ty) => Range::exactly(ty, bits as u64),
            _ => Range::full(ty),
        })
    }

    /// The range of `value`, with what has been learnt of its operands since it was computed.
    fn fresh_range(&self, func: &Function, value: Value) -> Range {
        let known = self.range(func, value);
        if func.opcode(value).is_pure() {
            known
                .meet(Range::of(func, value, |operand| self.range(func, operand)).0, func.ty(value))
        } else {
            known
        }
    }

    /// The result of comparing `a` with `b`, if it is known.
    pub(super) fn decide(
        &self,
        func: &Function,
        opcode: Opcode,
        a: Value,
        b: Value,
    ) -> Option<bool> {
        let Expr { opcode, args: [a, b, _], .. } =
            Expr::new(opcode, Type::I1, &[a, b]).normalized();
        let mut orders = self.orders.get(&(a, b)).copied().unwrap_or(Orders::ANY);
        if Range::tracks(func.ty(a)) {
            orders =
                orders.and(Orders::between(self.fresh_range(func, a), self.fresh_range(func, b)));
        }
        orders.decide(opcode)
    }

    /// Learns what taking `edge` shows.
    pub(super) fn assume_taken(&mut self, func: &Function, edge: Edge) {
        let block = func.source(edge);
        let terminator = func.terminator(block);
        let first = func.succs(block)[0];
        match func.opcode(terminator) {
            Opcode::Branch => self.assume(func, func.arg(terminator, 0), edge == first, MAX_DEPTH),
            Opcode::Switch if edge != first => {
                // A switch's edges are made in order.
                if let Ok(case) = func.succs(block).binary_search(&edge) {
                    self.assume_comparison(
                        func,
                        Opcode::Eq,
                        func.arg(terminator, 0),
                        func.arg(terminator, case),
                    );
                }
            }
            _ => {}
        }
    }

    fn assume(&mut self, func: &Function, condition: Value, truth: bool, depth: usize) {
        self.assign(func, condition, Range::exactly(Type::I1, truth.into()));
        let Expr { opcode, args: [a, b, _], .. } = func.expr(condition);
        if opcode.is_int_compare() {
            self.assume_comparison(
                func,
                if truth { opcode } else { opcode.inverse().unwrap_or(opcode) },
                a,
                b,
            );
        } else if depth > 0 && opcode == if truth { Opcode::And } else { Opcode::Or } {
            self.assume(func, a, truth, depth - 1);
            self.assume(func, b, truth, depth - 1);
        }
    }

    fn assume_comparison(&mut self, func: &Function, opcode: Opcode, a: Value, b: Value) {
        let test = Expr::new(opcode, Type::I1, &[a, b]).normalized();
        let pair = (test.args[0], test.args[1]);
        let orders = self.orders.entry(pair).or_insert(Orders::ANY);
        self.log.push(Undo::Orders(pair, *orders));
        *orders = orders.and(Orders::of(test.opcode));

        let ty = func.ty(a);
        if ty.is_int() && Range::tracks(ty) {
            let (left, right) = (self.range(func, a), self.range(func, b));
            self.narrow_with_operand(func, a, left.given(opcode, right, ty));
            if !func.opcode(b).is_floating() {
                let swapped = opcode.swapped().unwrap_or(opcode);
                self.narrow_with_operand(func, b, right.given(swapped, left, ty));
            }
        }
    }

    /// Gives `value` a narrower `range`, and narrows what it extends or is a constant away from.
    fn narrow_with_operand(&mut self, func: &Function, value: Value, range: Range) {
        self.assign(func, value, range);
        let Expr { opcode, ty, args: [operand, offset, _] } = func.expr(value);
        match opcode {
            Opcode::Zext | Opcode::Sext => {
                self.narrow(func, operand, range.before_extension(opcode, func.ty(operand)))
            }
            Opcode::Add if func.as_constant(offset).is_some() => {
                self.narrow(
                    func,
                    operand,
                    range.binary(Opcode::Sub, Flags::empty(), self.range(func, offset), ty).0,
                );
            }
            _ => {}
        }
    }

    fn narrow(&mut self, func: &Function, value: Value, range: Range) {
        self.assign(func, value, self.range(func, value).meet(range, func.ty(value)));
    }

    #[inline]
    fn assign(&mut self, func: &Function, value: Value, range: Range) {
        if let Some(&old) = self.ranges.get(value).filter(|_| !func.opcode(value).is_floating()) {
            self.log.push(Undo::Range(value, old));
            self.ranges[value] = Some(range);
        }
    }
}
