//! Sparse conditional constant propagation, after Wegman and Zadeck (1991).
//!
//! Every value starts unknown and every edge dead. Values only move down the lattice, and only
//! executable edges feed a parameter, so constants are found round loops and through the branches
//! that they themselves decide.

use sinopia_analysis::{Table, Use, split_constant_offset, users};
use sinopia_ir::{Block, Edge, Function, Module, Opcode, Value};

use crate::edit::{constant_in_data, decided_edge, fold_operation};
use crate::{Context, Outcome};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fact {
    /// Nothing that runs has given it a value yet.
    Unknown,
    /// A constant, such as a number or an address.
    Is(Value),
    Varies,
}

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let blocks = context.analyses.order(func).reverse_postorder();
    let mut solver = Solver {
        module: context.module,
        facts: Table::new(func.value_count(), Fact::Unknown),
        reached: Table::new(func.block_count(), false),
        executable: Table::new(func.edge_count(), false),
        new_blocks: vec![func.entry()],
        lowered: Vec::new(),
        once_constant: Vec::new(),
        func,
    };
    solver.solve(blocks);
    let Solver { facts, reached, executable, once_constant, .. } = solver;

    let (mut constants, mut branches) = (0, 0);
    let mut with_params = Vec::new();
    for value in once_constant {
        if let Fact::Is(constant) = facts[value] {
            with_params.extend((func.opcode(value) == Opcode::Param).then(|| func.block_of(value)));
            func.replace(value, constant);
            constants += 1;
        }
    }
    with_params.sort_unstable();
    with_params.dedup();
    with_params.into_iter().for_each(|block| _ = func.retain_params(block, |_| true));
    for &block in blocks.iter().filter(|&&block| reached[block]) {
        if func.succs(block).iter().any(|&edge| !executable[edge]) {
            let taken = func.succs(block).iter().find(|&&edge| executable[edge]);
            func.keep_only_edge(*taken.expect("a block that runs has a known selector"));
            branches += 1;
        }
    }
    Outcome::Instructions.when(context.count("constants", constants))
        | Outcome::Control.when(context.count("branches decided", branches))
}

struct Solver<'a> {
    func: &'a mut Function,
    module: &'a Module,
    facts: Table<Value, Fact>,
    reached: Table<Block, bool>,
    executable: Table<Edge, bool>,
    new_blocks: Vec<Block>,
    /// Values that moved down after their users may have seen them.
    lowered: Vec<Value>,
    /// The values that have been constants, if only for a while.
    once_constant: Vec<Value>,
}

impl Solver<'_> {
    fn solve(&mut self, blocks: &[Block]) {
        for index in 0..self.func.params(self.func.entry()).len() {
            self.facts[self.func.params(self.func.entry())[index]] = Fact::Varies;
        }
        let mut uses = None;
        loop {
            if let Some(block) = self.new_blocks.pop() {
                if !std::mem::replace(&mut self.reached[block], true) {
                    let mut cursor = self.func.cursor(block);
                    while let Some(inst) = cursor.next(self.func) {
                        self.visit(inst);
                    }
                }
            } else if let Some(value) = self.lowered.pop() {
                // By now every block has usually been seen, and most values are known to vary.
                let func = &*self.func;
                let uses = uses.get_or_insert_with(|| {
                    users(func, blocks, |used| !func.opcode(used).is_floating())
                });
                for &place in &uses[value] {
                    match place {
                        Use::Operand(inst, _) if self.reached[self.func.block_of(inst)] => {
                            self.visit(inst)
                        }
                        Use::Argument(edge, index) if self.executable[edge] => {
                            self.pass_argument(edge, index as usize)
                        }
                        _ => {}
                    }
                }
            } else {
                break;
            }
        }
    }

    #[inline]
    fn fact(&self, value: Value) -> Fact {
        if self.func.opcode(value).is_floating() { Fact::Is(value) } else { self.facts[value] }
    }

    /// A definition runs before its uses, so no user has seen a value that is still unknown.
    #[inline]
    fn lower(&mut self, value: Value, fact: Fact) {
        match self.facts[value] {
            Fact::Unknown => {
                self.facts[value] = fact;
                if fact != Fact::Varies {
                    self.once_constant.push(value);
                }
            }
            old @ Fact::Is(_) if old != fact => {
                self.facts[value] = Fact::Varies;
                self.lowered.push(value);
            }
            _ => {}
        }
    }

    fn visit(&mut self, inst: Value) {
        if self.facts[inst] == Fact::Varies {
            return;
        }
        let opcode = self.func.opcode(inst);
        if opcode.is_terminator() {
            return self.visit_terminator(inst);
        }
        let constant = if opcode.is_pure() { self.evaluate(inst) } else { self.load(inst) };
        self.lower(inst, constant.map_or(Fact::Varies, Fact::Is));
        for further in self.func.results(inst).skip(1) {
            self.facts[further] = Fact::Varies;
        }
    }

    /// `value`, or the constant that it is so far.
    #[inline]
    fn assumed(&self, value: Value) -> Value {
        if let Fact::Is(constant) = self.fact(value) { constant } else { value }
    }

    fn evaluate(&mut self, inst: Value) -> Option<Value> {
        let expr = self.func.expr(inst).map(|operand| self.assumed(operand));
        let func = &*self.func;
        let absorbing = |bits| {
            expr.operands().iter().copied().find(|&operand| func.as_constant(operand) == Some(bits))
        };
        let decided = match (expr.opcode, expr.args) {
            (Opcode::And | Opcode::Mul, _) => absorbing(0),
            (Opcode::Or, _) => absorbing(expr.ty.mask()),
            (Opcode::Select, [_, a, b]) if a == b => Some(a),
            (Opcode::Select, [condition, a, b]) => {
                func.as_constant(condition).map(|bits| if bits != 0 { a } else { b })
            }
            _ => None,
        };
        let decided = decided.filter(|&value| func.opcode(value).is_floating());
        decided.or_else(|| {
            fold_operation(self.func, self.module, self.func.operation(inst), expr.operands())
        })
    }

    fn load(&mut self, inst: Value) -> Option<Value> {
        if self.func.opcode(inst) != Opcode::Load || self.func.is_volatile(inst) {
            return None;
        }
        let address = split_constant_offset(self.func, self.assumed(self.func.arg(inst, 0)));
        constant_in_data(self.func, self.module, address, self.func.ty(inst))
    }

    fn visit_terminator(&mut self, terminator: Value) {
        let block = self.func.block_of(terminator);
        let selector = self.func.args(terminator).first().map(|&selector| self.assumed(selector));
        match selector.and_then(|selector| decided_edge(self.func, block, selector)) {
            Some(edge) => self.take(edge),
            None => {
                self.facts[terminator] = Fact::Varies;
                (0..self.func.succs(block).len())
                    .rev()
                    .for_each(|index| self.take(self.func.succs(block)[index]));
            }
        }
    }

    fn take(&mut self, edge: Edge) {
        if !std::mem::replace(&mut self.executable[edge], true) {
            (0..self.func.edge_args(edge).len()).for_each(|index| self.pass_argument(edge, index));
            self.new_blocks.push(self.func.target(edge));
        }
    }

    fn pass_argument(&mut self, edge: Edge, index: usize) {
        self.lower(
            self.func.params(self.func.target(edge))[index],
            self.fact(self.func.edge_args(edge)[index]),
        );
    }
}
