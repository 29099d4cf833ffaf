//! Computing, before a loop, how many trips it makes and where its addresses go.

use sinopia_analysis::{Evolution, ExitTest, Extension, LoopView, Orders};
use sinopia_flow::Dominators;
use sinopia_ir::{Block, Builder, Expr, Flags, Function, Opcode, Type, Value};

/// With fewer trips than this, setting up a faster way costs more than it saves.
const FEW_TRIPS: f32 = 9.0;

/// Whether the weights of a loop say that it soon ends.
pub(crate) fn has_few_trips(func: &Function, view: LoopView<'_>) -> bool {
    view.expected_trips(func).is_some_and(|trips| trips < FEW_TRIPS)
}

/// The test at the bottom of a loop, when it gives the exact number of trips.
#[derive(Clone, Copy)]
pub(crate) struct Trips {
    pub test: ExitTest,
}

impl Trips {
    /// The test of `view`, if that is the only way round. The loop may have other exits.
    pub(crate) fn of(
        func: &Function,
        view: LoopView<'_>,
        tree: &Dominators<Block>,
    ) -> Option<Self> {
        let latch = func.source(view.only_back_edge(func)?);
        let test =
            view.exit_tests(func, tree).next().filter(|test| func.source(test.exit) == latch)?;
        let (step, flags) = (test.induction.step, func.flags(test.induction.next));
        let counts = match (test.opcode, step) {
            (Opcode::Ne, 1 | -1) => true,
            (Opcode::Slt | Opcode::Sle, 1) | (Opcode::Sgt | Opcode::Sge, -1) => {
                flags.contains(Flags::NSW)
            }
            (Opcode::Ult | Opcode::Ule, 1) => flags.contains(Flags::NUW),
            _ => false,
        };
        let is_constant = test.passes(func).is_some_and(|passes| passes < u64::MAX);
        (is_constant || counts && test.tests_next).then_some(Self { test })
    }

    /// The number of trips as an `i64`, unless another exit is taken. It is zero for 2⁶⁴.
    pub(crate) fn build(self, builder: &mut Builder<'_>) -> Value {
        let ExitTest { induction, opcode, bound, .. } = self.test;
        if let Some(passes) = self.test.passes(builder.func) {
            return builder.func.constant(Type::I64, u128::from(passes) + 1);
        }
        let start = builder.func.resolve(induction.start);
        let distance = distance_to_bound(builder, &self.test, start);
        let is_guarded = is_known(builder, opcode, start, bound);
        if opcode == Opcode::Ne && !is_guarded {
            // A counter that starts at its bound goes all the way round.
            let passes = builder.binary_imm(Opcode::Sub, distance, 1);
            let passes = builder.resize(passes, Type::I64, false);
            return builder.binary_imm(Opcode::Add, passes, 1);
        }
        let mut trips = builder.resize(distance, Type::I64, false);
        if matches!(opcode, Opcode::Sle | Opcode::Sge | Opcode::Ule) {
            trips = builder.binary_imm(Opcode::Add, trips, 1);
        }
        if is_guarded {
            return trips;
        }
        let (holds, one) = (builder.binary(opcode, start, bound), builder.func.int(Type::I64, 1));
        builder.select(holds, trips, one)
    }
}

/// Whether the branch that leads to the builder's block shows that a comparison holds.
fn is_known(builder: &Builder<'_>, opcode: Opcode, a: Value, b: Value) -> bool {
    let (func, wanted) = (&*builder.func, Expr::new(opcode, Type::I1, &[a, b]).normalized());
    let decided = || {
        let edge = func.single_pred(builder.block())?;
        let branch = Some(func.expr(func.terminator(func.source(edge))))
            .filter(|it| it.opcode == Opcode::Branch)?;
        let test = Some(func.expr(branch.args[0]))
            .filter(|test| test.opcode.is_int_compare())?
            .normalized();
        let holds = if func.succs(func.source(edge))[0] == edge {
            test.opcode
        } else {
            test.opcode.inverse()?
        };
        Orders::of(holds).decide(wanted.opcode).filter(|_| test.args == wanted.args)
    };
    decided() == Some(true)
}

/// How far the counter of `test` has to go from `start`, as an integer of its width.
pub(crate) fn distance_to_bound(builder: &mut Builder<'_>, test: &ExitTest, start: Value) -> Value {
    let [from, to] = [start, test.bound]
        .map(|end| builder.reinterpret(end, Type::int(builder.func.ty(end).bits())));
    if test.induction.step > 0 {
        builder.binary(Opcode::Sub, to, from)
    } else {
        builder.binary(Opcode::Sub, from, to)
    }
}

/// `start` after the `i64` number of `trips`.
pub(crate) fn advance(builder: &mut Builder<'_>, start: Value, trips: Value, step: i64) -> Value {
    let (ty, distance) = (builder.func.ty(start), builder.binary_imm(Opcode::Mul, trips, step));
    if ty == Type::PTR {
        return builder.binary(Opcode::Ptradd, start, distance);
    }
    let distance = builder.resize(distance, ty, false);
    builder.binary(Opcode::Add, start, distance)
}

/// The value of `evolution` on the first trip, and what each trip adds.
pub(crate) fn expand(builder: &mut Builder<'_>, evolution: &Evolution) -> [Value; 2] {
    let mut leaf = |value, extension, step| {
        let value = builder.func.resolve(value);
        [
            builder.resize(value, Type::I64, extension == Extension::Signed),
            builder.func.int(Type::I64, step),
        ]
    };
    match evolution {
        &Evolution::Invariant(value, extension) => leaf(value, extension, 0),
        &Evolution::Counter(counter, extension) => leaf(counter.start, extension, counter.step),
        Evolution::Operation(opcode, operands) => {
            let ([a, a_step], [b, b_step]) =
                (expand(builder, &operands[0]), expand(builder, &operands[1]));
            let step = match opcode {
                Opcode::Mul | Opcode::Shl => builder.binary(*opcode, a_step, b),
                Opcode::Sub => builder.binary(Opcode::Sub, a_step, b_step),
                _ => builder.binary(Opcode::Add, a_step, b_step),
            };
            [builder.binary(*opcode, a, b), step]
        }
    }
}
