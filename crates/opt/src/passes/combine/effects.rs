//! Simplifies the instructions that rules cannot describe: memory and control.

use sinopia_analysis::split_constant_offset;
use sinopia_ir::{Builder, Opcode, Type, Value};

use super::{Combiner, Facts};
use crate::Outcome;
use crate::edit::constant_in_data;

impl Combiner<'_> {
    #[inline]
    pub(super) fn simplify_effect(&mut self, inst: Value) {
        let changed = match self.func.opcode(inst) {
            _ if self.func.is_volatile(inst) => None,
            Opcode::Load => self.fold_load(inst),
            Opcode::Memcpy | Opcode::Memmove | Opcode::Memset => self.shrink_block_operation(inst),
            Opcode::Branch => self.branch_on_opposite(inst),
            Opcode::Switch => self.switch_without_offset(inst),
            _ => None,
        };
        self.rewrites += usize::from(changed.is_some());
    }

    fn fold_load(&mut self, load: Value) -> Option<()> {
        let address = split_constant_offset(self.func, self.func.arg(load, 0));
        let constant = constant_in_data(self.func, self.module, address, self.func.ty(load))?;
        self.replace(load, constant);
        Some(())
    }

    /// An empty copy or fill goes, and one of a register's size becomes a store.
    fn shrink_block_operation(&mut self, inst: Value) -> Option<()> {
        let (expr, access) = (self.func.expr(inst), self.func.access(inst));
        let [to, source, length] = expr.args;
        let length = self.func.as_constant(length);
        if length == Some(0) || to == source {
            self.func.remove(inst);
            self.release(expr.operands());
            return Some(());
        }
        let ty = Type::int(8 * length.filter(|length| matches!(length, 1 | 2 | 4 | 8))? as u32);
        let builder = &mut Builder::before(self.func, inst);
        let value = match expr.opcode {
            Opcode::Memset => {
                builder.func.as_constant(source).map(|_| crate::edit::splat(builder, source, ty))?
            }
            _ => builder.load(ty, source, access),
        };
        let store = builder.store(to, value, access);
        self.func.remove(inst);
        self.facts.grow(self.func.value_count(), Facts::default());
        self.acquire(value, 1);
        if expr.opcode != Opcode::Memset {
            self.fold_load(value);
            self.func.resolve_args(store);
        }
        Some(())
    }

    fn branch_on_opposite(&mut self, branch: Value) -> Option<()> {
        let not = self.func.expr(self.func.arg(branch, 0));
        (not.opcode == Opcode::Xor && self.func.as_constant(not.args[1]) == Some(1)).then(|| {
            self.func.swap_succs(self.func.block_of(branch));
            self.set_selector(branch, not.args[0]);
            self.outcome = Outcome::Control;
        })
    }

    /// A switch on `x + k` is one on `x` with other cases.
    fn switch_without_offset(&mut self, switch: Value) -> Option<()> {
        let sum = self.func.expr(self.func.arg(switch, 0));
        let offset =
            (sum.opcode == Opcode::Add).then(|| self.func.as_constant(sum.args[1])).flatten()?;
        for index in 1..self.func.args(switch).len() {
            let case = self.func.as_constant(self.func.arg(switch, index))?;
            self.func.args_mut(switch)[index] =
                self.func.constant(sum.ty, case.wrapping_sub(offset));
        }
        self.set_selector(switch, sum.args[0]);
        Some(())
    }

    fn set_selector(&mut self, terminator: Value, selector: Value) {
        let old = std::mem::replace(&mut self.func.args_mut(terminator)[0], selector);
        self.acquire(selector, 1);
        self.release(&[old]);
    }
}
