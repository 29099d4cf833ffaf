//! Variables that step evenly round a loop, and the tests on them that end it.

use sinopia_flow::{Dominators, Loop, Loops};
use sinopia_ir::{Block, Edge, Flags, Function, Opcode, Type, Value};

/// A header parameter that grows by a constant on every trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Induction {
    /// The parameter: an integer of at most 64 bits, or a pointer.
    pub param: Value,
    /// Its value on the first trip.
    pub start: Value,
    /// What each trip adds; not zero.
    pub step: i64,
    /// The `add` or `ptradd` that gives its value on the next trip.
    pub next: Value,
}

/// A branch that runs on every trip, and stays in the loop while `tested OP bound`.
#[derive(Clone, Copy, Debug)]
pub struct ExitTest {
    /// The edge that leaves the loop.
    pub exit: Edge,
    /// The variable that is tested.
    pub induction: Induction,
    /// Whether the test reads the next value instead of this trip's.
    pub tests_next: bool,
    /// The comparison that keeps the loop going.
    pub opcode: Opcode,
    /// A value from outside the loop.
    pub bound: Value,
}

/// One natural loop of a function.
#[derive(Clone, Copy, Debug)]
pub struct LoopView<'a> {
    /// All the loops.
    pub loops: &'a Loops<Block>,
    /// This one.
    pub id: Loop,
}

impl<'a> LoopView<'a> {
    /// Each loop of `loops`, before those that hold it.
    pub fn inner_first(loops: &'a Loops<Block>) -> impl DoubleEndedIterator<Item = Self> {
        loops.inner_first().map(move |id| Self { loops, id })
    }

    /// The block that every trip starts in.
    pub fn header(self) -> Block {
        self.loops.header(self.id)
    }

    /// Its blocks, each after its dominators.
    pub fn body(self) -> &'a [Block] {
        self.loops.body(self.id)
    }

    /// Whether `block` is one of them.
    #[inline]
    pub fn contains(self, block: Block) -> bool {
        self.loops.contains(self.id, block)
    }

    /// Whether `value` is defined outside.
    #[inline]
    pub fn is_invariant(self, func: &Function, value: Value) -> bool {
        func.defining_block(value).is_none_or(|block| !self.contains(block))
    }

    /// The edges from outside to the header.
    pub fn entries(self, func: &Function) -> impl Iterator<Item = Edge> {
        func.preds(self.header()).filter(move |&edge| !self.contains(func.source(edge)))
    }

    /// The edges from inside to the header.
    pub fn back_edges(self, func: &Function) -> impl Iterator<Item = Edge> {
        func.preds(self.header()).filter(move |&edge| self.contains(func.source(edge)))
    }

    /// The edges that leave.
    pub fn exits(self, func: &Function) -> impl Iterator<Item = Edge> {
        self.body()
            .iter()
            .flat_map(|&block| func.succs(block))
            .copied()
            .filter(move |&edge| !self.contains(func.target(edge)))
    }

    /// Its instructions.
    pub fn insts(self, func: &Function) -> impl Iterator<Item = Value> + Clone {
        self.body().iter().flat_map(|&block| func.insts(block))
    }

    /// Its instructions that are neither pure nor terminators.
    pub fn effects(self, func: &Function) -> impl Iterator<Item = Value> + Clone {
        self.insts(func)
            .filter(|&inst| !func.opcode(inst).is_pure() && !func.opcode(inst).is_terminator())
    }

    /// The edge back to the header, if there is only one.
    pub fn only_back_edge(self, func: &Function) -> Option<Edge> {
        let mut edges = self.back_edges(func);
        edges.next().filter(|_| edges.next().is_none())
    }

    /// The trips that the weights promise, if the one way round is a branch that has any.
    pub fn expected_trips(self, func: &Function) -> Option<f32> {
        let back = self.only_back_edge(func)?;
        let &[a, b] = func.succs(func.source(back)) else { return None };
        let exit = if a == back { b } else { a };
        (func.weight(exit) > 0 && !self.contains(func.target(exit)))
            .then(|| 1.0 + func.weight(back) as f32 / func.weight(exit) as f32)
    }

    /// `value` as an induction variable, if it is a parameter of the header that is one.
    pub fn induction(self, func: &Function, param: Value) -> Option<Induction> {
        if func.opcode(param) != Opcode::Param
            || func.defining_block(param) != Some(self.header())
            || func.ty(param).bits() > 64
        {
            return None;
        }
        let (mut start, mut next) = (None, None);
        for (edge, arg) in func.incoming(param) {
            let known = if self.contains(func.source(edge)) { &mut next } else { &mut start };
            if *known.get_or_insert(arg) != arg {
                return None;
            }
        }
        let (start, next) = (start?, next?);
        let increment = func.expr(next);
        let steps =
            matches!(increment.opcode, Opcode::Add | Opcode::Ptradd) && increment.args[0] == param;
        let step =
            steps.then(|| func.as_int(increment.args[1])).flatten().filter(|&step| step != 0)?;
        Some(Induction { param, start, step, next })
    }

    /// The tests of induction variables that run on every trip, last first.
    pub fn exit_tests(
        self,
        func: &Function,
        tree: &Dominators<Block>,
    ) -> impl Iterator<Item = ExitTest> {
        let last = self
            .back_edges(func)
            .map(|edge| func.source(edge))
            .reduce(|a, b| tree.common_ancestor(a, b));
        std::iter::successors(last, |&block| tree.parent(block))
            .take_while(move |&block| self.contains(block))
            .filter_map(move |block| self.exit_test(func, block))
    }

    fn exit_test(self, func: &Function, block: Block) -> Option<ExitTest> {
        let branch = func.terminator(block);
        let test =
            (func.opcode(branch) == Opcode::Branch).then(|| func.expr(func.arg(branch, 0)))?;
        let &[if_true, if_false] = func.succs(block) else { return None };
        let (exit, opcode) =
            match (self.contains(func.target(if_true)), self.contains(func.target(if_false))) {
                _ if !test.opcode.is_int_compare() => return None,
                (true, false) => (if_false, test.opcode),
                (false, true) => (if_true, test.opcode.inverse()?),
                _ => return None,
            };
        let [a, b, _] = test.args;
        let (tested, opcode, bound) =
            if self.is_invariant(func, b) { (a, opcode, b) } else { (b, opcode.swapped()?, a) };
        let param = func.args(tested).first().copied().unwrap_or(tested);
        let induction = self
            .induction(func, param)
            .filter(|induction| tested == param || tested == induction.next)?;
        self.is_invariant(func, bound).then_some(ExitTest {
            exit,
            induction,
            tests_next: tested != param,
            opcode,
            bound,
        })
    }

    /// Whether the header is certain to run only so many times in a row.
    pub fn is_finite(self, func: &Function, tree: &Dominators<Block>) -> bool {
        self.exit_tests(func, tree).any(|test| test.must_fail(func))
    }
}

impl ExitTest {
    /// Whether some trip fails the test, if the loop gets so far.
    pub fn must_fail(&self, func: &Function) -> bool {
        let Induction { step, next, param, .. } = self.induction;
        // A variable that cannot wrap would become poison, and the branch on it undefined.
        let cannot_wrap = func.flags(next).intersects(Flags::NSW | Flags::NUW);
        cannot_wrap
            || self.passes(func).is_some()
            || match self.opcode {
                // An odd step visits every value, and for these some value fails.
                Opcode::Ne | Opcode::Slt | Opcode::Sgt | Opcode::Ult | Opcode::Ugt => {
                    step % 2 != 0 && func.ty(param) != Type::PTR
                }
                _ => self.opcode == Opcode::Eq,
            }
    }

    /// How many times the test passes before it first fails, if that is a constant.
    pub fn passes(&self, func: &Function) -> Option<u64> {
        let Induction { param, start, step, .. } = self.induction;
        let ty = func.ty(param);
        let first =
            func.as_constant(start)?.wrapping_add(if self.tests_next { step as u128 } else { 0 })
                & ty.mask();
        let bound = func.as_constant(self.bound)?;
        let stride = u128::from(step.unsigned_abs());
        // Map every comparison to an unsigned count upward, from `first` to `bound`.
        let signed = matches!(self.opcode, Opcode::Slt | Opcode::Sle | Opcode::Sgt | Opcode::Sge);
        let flip = if signed { ty.sign_bit() } else { 0 } ^ if step < 0 { ty.mask() } else { 0 };
        let (first, bound) = (first ^ flip, bound ^ flip);
        let end = match if step < 0 { self.opcode.swapped()? } else { self.opcode } {
            Opcode::Ne => {
                let distance = bound.wrapping_sub(first) & ty.mask();
                return distance.is_multiple_of(stride).then_some((distance / stride) as u64);
            }
            Opcode::Slt | Opcode::Ult => bound,
            Opcode::Sle | Opcode::Ule => bound + 1,
            _ => return None,
        };
        let passes = end.saturating_sub(first).div_ceil(stride);
        (first + passes * stride <= ty.mask()).then_some(passes as u64)
    }
}
