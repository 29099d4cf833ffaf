//! Puts a variable with several definitions into SSA form.
//!
//! Its definitions meet at their iterated dominance frontier, as in Cytron et al. Those points,
//! sorted in the dominator tree's preorder, answer "which one reaches here" by a binary search, so
//! a variable costs time for its own definitions and uses and not for the whole function. A meet
//! becomes a block parameter only when a use reaches it, which prunes without needing liveness.

use sinopia_analysis::Analyses;
use sinopia_flow::{Dominators, IteratedFrontier};
use sinopia_ir::{Block, Function, Type, Value};

/// One variable at a time: [`Variable::start`] it, then ask for its values.
pub(crate) struct Variable<'a> {
    analyses: &'a Analyses,
    tree: &'a Dominators<Block>,
    frontier: Option<IteratedFrontier<'a, Block>>,
    ty: Type,
    points: Vec<Point>,
    has_meets: bool,
    /// The meets whose new parameter has no arguments yet.
    unfilled: Vec<Block>,
    /// How many arguments all the variables so far have added to edges.
    pub(crate) arguments: usize,
}

/// A block that defines the variable, or where definitions meet, or both.
#[derive(Clone, Copy)]
struct Point {
    block: Block,
    is_meet: bool,
    param: Option<Value>,
    /// The last definition in the block.
    defined: Option<Value>,
    /// The nearest point that strictly dominates it.
    above: Option<u32>,
}

impl<'a> Variable<'a> {
    pub(crate) fn new(func: &Function, analyses: &'a Analyses) -> Self {
        let tree = analyses.dominators(func);
        Self {
            analyses,
            tree,
            frontier: None,
            ty: Type::VOID,
            points: Vec::new(),
            has_meets: false,
            unfilled: Vec::new(),
            arguments: 0,
        }
    }

    /// Begins a variable of type `ty`, which is zero where no definition reaches.
    pub(crate) fn start(&mut self, ty: Type) {
        self.ty = ty;
        self.points.clear();
        self.has_meets = false;
    }

    /// Notes that the variable is `value` at the end of `block`. All definitions come before any
    /// question, and those of one block come together, in order.
    #[inline]
    pub(crate) fn define(&mut self, block: Block, value: Value) {
        self.points.pop_if(|last| last.block == block);
        self.points.push(Point {
            block,
            is_meet: false,
            param: None,
            defined: Some(value),
            above: None,
        });
    }

    /// The value of the variable at the start of `block`.
    #[inline]
    pub(crate) fn on_entry(&mut self, func: &mut Function, block: Block) -> Value {
        if let [Point { block: only, defined: Some(value), .. }] = self.points[..]
            && !self.has_meets
            && self.tree.strictly_dominates(only, block)
        {
            return value;
        }
        if !self.has_meets {
            self.place_meets(func);
        }
        let value = self.reaching(func, block, true);
        let mut filled = 0;
        while let Some(&meet) = self.unfilled.get(filled) {
            let edges: smallvec::SmallVec<[_; 8]> = func.preds(meet).collect();
            self.arguments += edges.len();
            for edge in edges {
                let arg = self.reaching(func, func.source(edge), false);
                func.push_edge_arg(edge, arg);
            }
            filled += 1;
        }
        self.unfilled.clear();
        value
    }

    fn place_meets(&mut self, func: &Function) {
        self.has_meets = true;
        let frontier = self
            .frontier
            .get_or_insert_with(|| IteratedFrontier::new(self.analyses.frontiers(func)));
        let meets = frontier.of(self.points.iter().map(|point| point.block), |_| true);
        self.points.extend(meets.iter().map(|&block| Point {
            block,
            is_meet: true,
            param: None,
            defined: None,
            above: None,
        }));
        self.points
            .sort_unstable_by_key(|point| (self.tree.preorder_rank(point.block), point.is_meet));
        self.points.dedup_by(|meet, definition| {
            definition.is_meet |= meet.block == definition.block;
            meet.block == definition.block
        });
        for index in 1..self.points.len() {
            self.points[index].above = self.climb(Some(index as u32 - 1), self.points[index].block);
        }
    }

    /// The first point that dominates `block`, among `from` and those above it.
    fn climb(&self, mut from: Option<u32>, block: Block) -> Option<u32> {
        while let Some(point) = from.map(|index| &self.points[index as usize])
            && !self.tree.dominates(point.block, block)
        {
            from = point.above;
        }
        from
    }

    fn reaching(&mut self, func: &mut Function, block: Block, at_start: bool) -> Value {
        let rank = self.tree.preorder_rank(block);
        let before =
            self.points.partition_point(|point| self.tree.preorder_rank(point.block) <= rank);
        let mut nearest = self.climb((before as u32).checked_sub(1), block);
        while let Some(index) = nearest {
            let point = &mut self.points[index as usize];
            if let Some(value) = point.defined.filter(|_| !(at_start && point.block == block)) {
                return value;
            }
            if point.is_meet {
                return *point.param.get_or_insert_with(|| {
                    self.unfilled.push(point.block);
                    func.add_param(point.block, self.ty)
                });
            }
            nearest = point.above;
        }
        func.constant(self.ty, 0)
    }
}
