//! Blocks, their parameters, and the edges between them.

use std::iter::successors;

use sinopia_flow::{DepthFirst, Graph};
use smallvec::SmallVec;

use super::{BlockData, EdgeData, Function, List, Node, Place};
use crate::{Block, Edge, Opcode, Position, Type, Value};

/// Blocks.
impl Function {
    /// The block where the function starts.
    #[inline]
    pub fn entry(&self) -> Block {
        Block::from_u32(0)
    }

    /// The blocks that have not been removed, reachable or not, in order of index.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + Clone {
        (0..self.blocks.len() as u32).map(Block::from_u32).filter(|&block| !self.is_removed(block))
    }

    /// Whether `block` has been removed.
    #[inline]
    pub fn is_removed(&self, block: Block) -> bool {
        self.blocks[block].removed
    }

    /// A new, empty block.
    #[inline]
    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// Removes `block`, its instructions and its outgoing edges. Whatever leads to it, or uses its
    /// values, must go too.
    pub fn remove_block(&mut self, block: Block) {
        self.remove_succs(block);
        while let Some(inst) = self.last(block) {
            self.remove(inst);
        }
        for &param in self.blocks[block].params.take().of(&self.param_lists) {
            self.nodes[param].block = None.into();
        }
        self.blocks[block].removed = true;
    }

    /// Removes the blocks that `order`, a search of this function, did not reach.
    pub fn remove_unreachable(&mut self, order: &DepthFirst<Block>) {
        for block in self.blocks.keys() {
            if !order.is_reachable(block) && !self.is_removed(block) {
                self.remove_block(block);
            }
        }
    }

    /// Moves `inst` and all after it to a new block. The old one is left without a terminator.
    pub fn split_block(&mut self, inst: Value) -> Block {
        let tail = self.add_block();
        self.move_tail(inst, tail);
        tail
    }

    /// Appends the target of `edge` to its source. The edge is a jump, and the only way in.
    pub fn merge_blocks(&mut self, edge: Edge) {
        let EdgeData { from, to, .. } = self.edges[edge];
        debug_assert!(from != to && self.succs(from).len() == 1 && self.pred_count(to) == 1);
        for index in 0..self.params(to).len() {
            self.replace(self.params(to)[index], self.edge_args(edge)[index]);
        }
        self.remove_terminator(from);
        self.move_tail(self.first(to).expect("the block has a terminator"), from);
        self.remove_block(to);
    }
}

/// Block parameters.
impl Function {
    /// The parameters of `block`.
    #[inline]
    pub fn params(&self, block: Block) -> &[Value] {
        self.blocks[block].params.of(&self.param_lists)
    }

    /// The place of `param` among its block's parameters, and so among an edge's arguments.
    #[inline]
    pub fn param_index(&self, param: Value) -> usize {
        debug_assert_eq!(self.opcode(param), Opcode::Param);
        self.nodes[param].extra as usize
    }

    /// Adds a parameter to `block`. Each edge into it then needs a [`Function::push_edge_arg`].
    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let node = Node {
            block: block.into(),
            ..Node::leaf(Opcode::Param, ty, self.params(block).len() as u32)
        };
        let param = self.push_node(node, Position::unknown());
        self.blocks[block].params.push(param, &mut self.param_lists);
        param
    }

    /// The argument for `param` on each edge into its block.
    #[inline]
    pub fn incoming(&self, param: Value) -> impl Iterator<Item = (Edge, Value)> + Clone {
        let index = self.param_index(param);
        self.preds(self.block_of(param)).map(move |edge| (edge, self.edge_args(edge)[index]))
    }

    /// Drops the parameters of `block` that `keep` refuses or that were replaced, with their
    /// arguments. Tells whether any went.
    pub fn retain_params(&mut self, block: Block, mut keep: impl FnMut(Value) -> bool) -> bool {
        let kept: SmallVec<[bool; 32]> = self
            .params(block)
            .iter()
            .map(|&param| self.opcode(param) == Opcode::Param && keep(param))
            .collect();
        if !kept.contains(&false) {
            return false;
        }
        let mut place = 0;
        for (&param, &kept) in self.blocks[block].params.of(&self.param_lists).iter().zip(&kept) {
            let node = &mut self.nodes[param];
            (node.block, node.extra) = (kept.then_some(block).into(), place);
            place += u32::from(kept);
        }
        let filter = |list: &mut List, pool: &mut [Value]| {
            let values = list.of_mut(pool);
            for (to, from) in (0..kept.len()).filter(|&index| kept[index]).enumerate() {
                values[to] = values[from];
            }
            list.truncate(place);
        };
        filter(&mut self.blocks[block].params, &mut self.param_lists);
        let mut pred = self.blocks[block].first_pred;
        while let Some(edge) = pred.expand() {
            filter(&mut self.edges[edge].args, &mut self.argument_lists);
            pred = self.edges[edge].next_pred;
        }
        true
    }
}

/// Edges.
impl Function {
    /// The edges that leave `block`, in the order that its terminator gives them meaning.
    #[inline]
    pub fn succs(&self, block: Block) -> &[Edge] {
        self.blocks[block].succs.of(&self.edge_lists)
    }

    /// The edges that enter `block`, from unreachable blocks too.
    #[inline]
    pub fn preds(&self, block: Block) -> impl Iterator<Item = Edge> + Clone {
        successors(self.blocks[block].first_pred.expand(), |&edge| {
            self.edges[edge].next_pred.expand()
        })
    }

    /// The number of edges that enter `block`.
    #[inline]
    pub fn pred_count(&self, block: Block) -> usize {
        self.blocks[block].pred_count as usize
    }

    /// The edge into `block`, if there is exactly one.
    #[inline]
    pub fn single_pred(&self, block: Block) -> Option<Edge> {
        self.blocks[block].first_pred.expand().filter(|_| self.pred_count(block) == 1)
    }

    /// The block that `edge` leaves.
    #[inline]
    pub fn source(&self, edge: Edge) -> Block {
        self.edges[edge].from
    }

    /// The block that `edge` enters.
    #[inline]
    pub fn target(&self, edge: Edge) -> Block {
        self.edges[edge].to
    }

    /// The values that `edge` gives to its target's parameters.
    #[inline]
    pub fn edge_args(&self, edge: Edge) -> &[Value] {
        self.edges[edge].args.of(&self.argument_lists)
    }

    /// The argument of `edge` for `value`, if that is a parameter of its target, and else `value`.
    #[inline]
    pub fn before_edge(&self, edge: Edge, value: Value) -> Value {
        let is_bound = self.opcode(value) == Opcode::Param
            && self.defining_block(value) == Some(self.target(edge));
        if is_bound { self.edge_args(edge)[self.param_index(value)] } else { value }
    }

    /// The function's results, if it does nothing but return them after `edge`.
    pub fn returned_along(&self, edge: Edge) -> Option<SmallVec<[Value; 2]>> {
        let ret =
            self.first(self.target(edge)).filter(|&first| self.opcode(first) == Opcode::Return)?;
        Some(self.args(ret).iter().map(|&result| self.before_edge(edge, result)).collect())
    }

    /// The function's results, if `block` returns them, or jumps to a block that only does that.
    pub fn returned_after(&self, block: Block) -> Option<SmallVec<[Value; 2]>> {
        let terminator = self.terminator(block);
        match self.opcode(terminator) {
            Opcode::Return => Some(self.args(terminator).into()),
            Opcode::Jump => self.returned_along(self.succs(block)[0]),
            _ => None,
        }
    }

    /// Whether `edge` leads straight to `unreachable`, and so is never taken.
    #[inline]
    pub fn is_impossible(&self, edge: Edge) -> bool {
        self.first(self.target(edge)).is_some_and(|first| self.opcode(first) == Opcode::Unreachable)
    }

    /// The arguments of `edge`, to change.
    #[inline]
    pub fn edge_args_mut(&mut self, edge: Edge) -> &mut [Value] {
        self.edges[edge].args.of_mut(&mut self.argument_lists)
    }

    /// Adds an argument to `edge`.
    #[inline]
    pub fn push_edge_arg(&mut self, edge: Edge, arg: Value) {
        self.edges[edge].args.push(arg, &mut self.argument_lists);
    }

    /// How often `edge` is taken, relative to the other edges of its source; zero if unknown.
    #[inline]
    pub fn weight(&self, edge: Edge) -> u32 {
        self.edges[edge].weight
    }

    /// Sets the weight of `edge`. Give one to every edge of a block, or to none.
    pub fn set_weight(&mut self, edge: Edge, weight: u32) {
        self.edges[edge].weight = weight;
    }

    /// Adds an edge after those that `from` has.
    pub fn add_edge(&mut self, from: Block, to: Block, args: &[Value]) -> Edge {
        let args = List::new(args, &mut self.argument_lists);
        let edge = self.edges.push(EdgeData {
            from,
            to,
            args,
            weight: 0,
            prev_pred: None.into(),
            next_pred: None.into(),
        });
        self.blocks[from].succs.push(edge, &mut self.edge_lists);
        self.attach(edge, to);
        edge
    }

    /// Makes `edge` lead to `to` instead, with these arguments.
    pub fn redirect(&mut self, edge: Edge, to: Block, args: &[Value]) {
        self.detach(edge);
        self.edges[edge].args = List::new(args, &mut self.argument_lists);
        self.attach(edge, to);
    }

    /// Puts a new block on `edge`, which then leads there. The arguments move to the new jump.
    pub fn split_edge(&mut self, edge: Edge) -> Block {
        let (args, position) =
            (self.edges[edge].args.take(), self.position(self.terminator(self.source(edge))));
        let middle = self.add_block();
        let onward = self.add_jump(middle, self.target(edge), &[], position);
        self.edges[onward].args = args;
        self.redirect(edge, middle, &[]);
        middle
    }

    /// Ends `from` with a jump.
    pub fn add_jump(&mut self, from: Block, to: Block, args: &[Value], position: Position) -> Edge {
        let jump = self.create(Opcode::Jump, Type::VOID, &[], position);
        self.insert(jump, Place::End(from));
        self.add_edge(from, to, args)
    }

    /// Exchanges the two edges of a branch.
    pub fn swap_succs(&mut self, block: Block) {
        self.blocks[block].succs.of_mut(&mut self.edge_lists).swap(0, 1);
    }

    /// Turns the terminator of the source of `edge` into a jump along it.
    pub fn keep_only_edge(&mut self, edge: Edge) {
        let block = self.source(edge);
        for index in 0..self.succs(block).len() {
            let other = self.succs(block)[index];
            if other != edge {
                self.detach(other);
            }
        }
        self.blocks[block].succs = List::new(&[edge], &mut self.edge_lists);
        self.edges[edge].weight = 0;
        self.rewrite(
            self.terminator(block),
            crate::Expr::new(Opcode::Jump, Type::VOID, &[]),
            crate::Flags::empty(),
        );
    }

    /// Removes the terminator of `block` and its edges.
    pub fn remove_terminator(&mut self, block: Block) {
        self.remove_succs(block);
        self.remove(self.terminator(block));
    }

    fn remove_succs(&mut self, block: Block) {
        for index in 0..self.succs(block).len() {
            self.detach(self.succs(block)[index]);
        }
        self.blocks[block].succs.take();
    }

    fn attach(&mut self, edge: Edge, to: Block) {
        self.edges[edge].to = to;
        self.link_preds(to, self.blocks[to].last_pred.expand(), Some(edge));
        self.link_preds(to, Some(edge), None);
        self.blocks[to].pred_count += 1;
    }

    fn detach(&mut self, edge: Edge) {
        let EdgeData { to, prev_pred, next_pred, .. } = self.edges[edge];
        self.link_preds(to, prev_pred.expand(), next_pred.expand());
        self.edges[edge].args.take();
        self.blocks[to].pred_count -= 1;
    }

    fn link_preds(&mut self, block: Block, prev: Option<Edge>, next: Option<Edge>) {
        match prev {
            Some(prev) => self.edges[prev].next_pred = next.into(),
            None => self.blocks[block].first_pred = next.into(),
        }
        match next {
            Some(next) => self.edges[next].prev_pred = prev.into(),
            None => self.blocks[block].last_pred = prev.into(),
        }
    }
}

impl Graph for Function {
    type Node = Block;

    fn node_count(&self) -> usize {
        self.block_count()
    }

    fn entry(&self) -> Block {
        Function::entry(self)
    }

    #[inline]
    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.succs(block).iter().map(|&edge| self.target(edge))
    }

    #[inline]
    fn predecessors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.preds(block).map(|edge| self.source(edge))
    }
}
