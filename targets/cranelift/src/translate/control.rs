//! Terminators.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, TrapCode};
use sinopia_codegen::lower::switch::{Cases, Range, clusters};
use sinopia_ir::{Block, Edge, Opcode, Value};
use smallvec::SmallVec;

use super::Translator;
use crate::Error;

pub(super) const TRAP: TrapCode = TrapCode::unwrap_user(1);

impl Translator<'_> {
    fn exit(&mut self, edge: Edge) -> (clif::Block, SmallVec<[BlockArg; 8]>) {
        let args = self.ir.edge_args(edge).iter().map(|&arg| self.value(arg).into()).collect();
        (self.blocks[self.ir.target(edge)].unwrap(), args)
    }

    fn jump(&mut self, edge: Edge) {
        let (to, args) = self.exit(edge);
        self.at.ins().jump(to, &args);
    }

    pub(super) fn terminator(&mut self, inst: Value) -> Result<(), Error> {
        let ir = self.ir;
        let block = ir.block_of(inst);
        match ir.opcode(inst) {
            Opcode::Jump => self.jump(ir.succs(block)[0]),
            Opcode::Branch => {
                let [yes, no] = [0, 1].map(|index| self.exit(ir.succs(block)[index]));
                let condition = self.value(ir.arg(inst, 0));
                self.at.ins().brif(condition, yes.0, &yes.1, no.0, &no.1);
            }
            Opcode::Switch => self.switch(block),
            Opcode::Return => self.ret(ir.args(inst))?,
            _ => _ = self.at.ins().trap(TRAP),
        }
        Ok(())
    }

    fn switch(&mut self, block: Block) {
        let Cases { edges, ranges, signed } = Cases::of(self.ir, block, |_| 0.0);
        let selector = self.extended(self.ir.arg(self.ir.terminator(block), 0), I64, signed);
        let exits: Vec<_> = edges.iter().map(|_| self.new_block()).collect();
        self.search(selector, &exits, &clusters(&ranges));
        for (edge, exit) in edges.into_iter().zip(exits) {
            self.at.goto_bottom(exit);
            self.jump(edge);
        }
    }

    fn branch_on(&mut self, condition: IntCC, a: clif::Value, b: i64, sides: [clif::Block; 2]) {
        let b = self.integer(I64, b as u64);
        let holds = self.at.ins().icmp(condition, a, b);
        self.at.ins().brif(holds, sides[0], &[], sides[1], &[]);
    }

    /// Ends the current block with a binary search. The first of `exits` is the default.
    fn search(&mut self, selector: clif::Value, exits: &[clif::Block], clusters: &[&[Range]]) {
        let cluster = match clusters {
            [] => {
                self.at.ins().jump(exits[0], &[]);
                return;
            }
            [only] => only,
            _ => {
                let (below, above) = clusters.split_at(clusters.len() / 2);
                let sides = [(); 2].map(|()| self.new_block());
                self.branch_on(IntCC::SignedLessThan, selector, above[0][0].low, sides);
                for (side, clusters) in sides.into_iter().zip([below, above]) {
                    self.at.goto_bottom(side);
                    self.search(selector, exits, clusters);
                }
                return;
            }
        };
        let (low, high) = (cluster[0].low, cluster[cluster.len() - 1].high);
        let inside = if cluster.len() > 1 { self.new_block() } else { exits[cluster[0].exit] };
        if low == high {
            return self.branch_on(IntCC::Equal, selector, low, [inside, exits[0]]);
        }
        let first = self.integer(I64, low as u64);
        let index = if low == 0 { selector } else { self.at.ins().isub(selector, first) };
        self.branch_on(
            IntCC::UnsignedLessThanOrEqual,
            index,
            high.wrapping_sub(low),
            [inside, exits[0]],
        );
        if cluster.len() > 1 {
            self.at.goto_bottom(inside);
            let mut targets = vec![exits[0]; high.abs_diff(low) as usize + 1];
            for range in *cluster {
                let (from, to) = (range.low.abs_diff(low), range.high.abs_diff(low));
                targets[from as usize..=to as usize].fill(exits[range.exit]);
            }
            let mut call = |block| self.at.func.dfg.block_call(block, &[]);
            let (default, entries) =
                (call(exits[0]), Vec::from_iter(targets.into_iter().map(call)));
            let table = self.at.func.create_jump_table(clif::JumpTableData::new(default, &entries));
            let index = self.at.ins().ireduce(I32, index);
            self.at.ins().br_table(index, table);
        }
    }
}
