//! A function as its author sees it: variables, and a graph of statements that use and set them.

mod dropped;
mod points;
mod sources;
mod variables;

use sinopia_analysis::numeric::{Reading, Subject};
use sinopia_analysis::{Analyses, Table, use_counts};
use sinopia_flow::{DepthFirst, Node};
use sinopia_ir::{Block, Function, Module, Opcode, Position, Value};

pub(crate) use self::points::{Line, Points};
pub use self::sources::Sources;
pub(crate) use self::variables::{Effect, Variable, Variables, root};

/// One of the checks that the toy language has, and that [`crate::CLANG_FLAGS`] adds to C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trap {
    Division,
    Index,
}

impl Trap {
    fn named(name: &str) -> Option<Self> {
        let kinds = [
            ("trap.division", Self::Division),
            ("trap.index", Self::Index),
            ("__ubsan_handle_divrem_overflow", Self::Division),
            ("__ubsan_handle_out_of_bounds", Self::Index),
        ];
        kinds.into_iter().find_map(|(start, kind)| name.starts_with(start).then_some(kind))
    }

    /// The check whose failure `block` reports.
    pub(crate) fn of(module: &Module, func: &Function, block: Block) -> Option<Self> {
        let call = func.first(block).filter(|&first| func.opcode(first) == Opcode::Call)?;
        Self::named(&module.symbols[func.direct_callee(call)?].name)
    }
}

/// The functions that the program's author wrote, in the order of the source.
pub(crate) fn bodies<'m>(module: &'m Module, sources: &'m Sources) -> Vec<Body<'m>> {
    let is_written = |func: &&Function| {
        let name = &module.symbols[func.symbol].name;
        Trap::named(name).is_none() && !name.starts_with("sinopia.")
    };
    let mut bodies: Vec<_> = module
        .functions()
        .filter(is_written)
        .map(|func| Body::new(module, sources, func))
        .collect();
    bodies.sort_by_cached_key(|body| {
        let first = body
            .func
            .all_insts()
            .map(|inst| body.func.position(inst))
            .find(|position| position.is_known());
        first.map(|position| (body.file(position), position.line))
    });
    bodies
}

/// A function, with what every analysis needs of it.
pub(crate) struct Body<'m> {
    pub module: &'m Module,
    pub sources: &'m Sources,
    pub func: &'m Function,
    pub analyses: Analyses,
    pub variables: Variables,
    pub points: Points,
    pub order: DepthFirst<Node>,
    pub use_counts: Table<Value, u32>,
}

impl<'m> Body<'m> {
    fn new(module: &'m Module, sources: &'m Sources, func: &'m Function) -> Self {
        let points = Points::new(module, sources, func);
        Self {
            module,
            sources,
            func,
            analyses: Analyses::default(),
            variables: Variables::new(module, func),
            order: DepthFirst::new(&points.graph),
            points,
            use_counts: use_counts(func),
        }
    }

    pub(crate) fn name(&self) -> &'m str {
        &self.module.symbols[self.func.symbol].name
    }

    /// The file that `position` is in.
    pub(crate) fn file(&self, position: Position) -> &'m str {
        self.func.frames.get(position.frame).map_or("", |frame| &self.module.files[frame.file])
    }

    /// Each effect of `point` on a variable, in order, with its instruction.
    pub(crate) fn effects(
        &self,
        point: Node,
    ) -> impl DoubleEndedIterator<Item = (Value, Effect, usize)> {
        let of = |&inst: &Value| {
            self.variables
                .effects(inst)
                .iter()
                .map(move |&(effect, variable)| (inst, effect, variable as usize))
        };
        self.points.insts(point).iter().flat_map(of)
    }

    /// The lines that the entry reaches.
    pub(crate) fn lines(&self) -> Vec<Line> {
        self.points.lines(self.order.reverse_postorder().iter().copied())
    }

    /// The first instruction of `line`.
    pub(crate) fn start_of(&self, line: &Line) -> Value {
        self.points.insts(line.points[0])[0]
    }

    /// The instructions before which `line` has done all its work, on each way out of it.
    pub(crate) fn ends_of(&self, line: &Line) -> impl Iterator<Item = Value> {
        let last = self
            .points
            .last_of(line)
            .into_iter()
            .filter_map(|point| self.points.insts(point).last());
        last.map(|&last| self.func.next(last).unwrap_or(last))
    }

    /// Whether `point` is more than a closing brace, or a mark that control does not come there.
    pub(crate) fn is_statement(&self, point: Node) -> bool {
        self.points.position(point).is_some_and(|position| {
            let text =
                self.sources.around(self.module, self.func, position).map_or("", |(_, text)| text);
            !text.starts_with('}')
                && self.func.opcode(self.points.insts(point)[0]) != Opcode::Unreachable
        })
    }

    /// The check that `inst` is the branch of.
    pub(crate) fn check_at(&self, inst: Value) -> Option<Trap> {
        let func = self.func;
        let edges =
            (func.opcode(inst) == Opcode::Branch).then(|| func.succs(func.block_of(inst)))?;
        Trap::of(self.module, func, func.target(edges[1]))
    }

    /// The function, for the numeric domains. Every check may pass, so that one fault hides no other.
    pub(crate) fn subject(&self) -> Subject<'m> {
        let reading = |slot| {
            self.variables.of(slot).map_or(Reading::Signed, |number| self.variables[number].reading)
        };
        let mut subject = Subject::new(self.func, reading);
        self.func
            .all_insts()
            .filter(|&inst| self.check_at(inst).is_some())
            .for_each(|check| subject.ignore(check));
        subject
    }

    /// What was stored in the variable that `value` is a load of, if it is only ever set once.
    pub(crate) fn origin(&self, value: Value) -> Value {
        let store = self
            .variables
            .loaded_by(self.func, value)
            .and_then(|number| self.variables[number].only_store);
        store.map_or(value, |store| self.func.arg(store, 1))
    }

    /// Whether `inst` is the one use of `value`, which is made anew before `inst` runs again.
    pub(crate) fn is_last_use(&self, value: Value, inst: Value) -> bool {
        let is_local = self.func.defining_block(value) == Some(self.func.block_of(inst));
        self.use_counts[value] == 1 && is_local && self.func.args(inst).contains(&value)
    }

    /// The name of the function that `inst` calls directly.
    pub(crate) fn callee_name(&self, inst: Value) -> Option<&'m str> {
        self.func.direct_callee(inst).map(|callee| self.module.symbols[callee].name.as_str())
    }
}
