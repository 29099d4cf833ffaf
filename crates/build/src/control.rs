//! Blocks, and the instructions that end them.

use cranelift_entity::EntityRef;
use sinopia_ir::{self as ir, Opcode, Type};

use crate::function::Site;
use crate::{Block, Checked, FunctionBuilder, Ty, Value};

impl Site<'_> {
    fn block(&self, block: Block) -> Checked<ir::Block> {
        self.body.owner.check(block.owner, "block").map(|()| ir::Block::new(block.index as usize))
    }
}

impl FunctionBuilder<'_> {
    /// A new, empty block. The current one stays current.
    pub fn new_block(&mut self) -> Block {
        self.attempt("new_block", |site| {
            Ok(Block { index: site.body.func.add_block().as_u32(), owner: site.body.owner })
        })
    }

    /// Makes `block` the current one. Blocks may be filled in any order.
    #[track_caller]
    pub fn switch_to(&mut self, block: Block) {
        self.attempt("switch_to", |site| site.block(block).map(|block| site.body.block = block));
    }

    /// Ends the block by going to another.
    #[track_caller]
    pub fn jump(&mut self, to: Block) {
        self.append("jump", |site| site.block(to).map(|to| _ = site.builder().jump(to, &[])));
    }

    /// Ends the block by going to one of two, by a [`Ty::BOOL`].
    #[track_caller]
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        self.append("branch", |site| {
            let (condition, yes, no) =
                (site.unwrap(condition, Ty::BOOL)?, site.block(if_true)?, site.block(if_false)?);
            site.builder().branch(condition, (yes, &[]), (no, &[]));
            Ok(())
        });
    }

    /// Ends the block by going to that of the case which equals the integer `selector`.
    #[track_caller]
    pub fn switch(&mut self, selector: Value, cases: &[(i64, Block)], otherwise: Block) {
        self.append("switch", |site| {
            let ty = site.module.expect_kind(selector.ty(), "an integer", Type::is_int)?;
            let (selector, otherwise) =
                (site.unwrap(selector, selector.ty())?, site.block(otherwise)?);
            let case = |&(number, block)| {
                Ok((site.body.func.int(ty, number), (site.block(block)?, &[][..])))
            };
            let cases = cases.iter().map(case).collect::<Checked<Vec<_>>>()?;
            site.builder().switch(selector, (otherwise, &[]), &cases);
            Ok(())
        });
    }

    /// Ends the block by stopping the program with an illegal instruction.
    #[track_caller]
    pub fn trap(&mut self) {
        self.append("trap", |site| {
            site.builder().effect(Opcode::Trap, &[]);
            site.builder().unreachable();
            Ok(())
        });
    }

    /// Ends the block with a promise that control never comes here.
    #[track_caller]
    pub fn unreachable(&mut self) {
        self.append("unreachable", |site| {
            site.builder().unreachable();
            Ok(())
        });
    }
}
