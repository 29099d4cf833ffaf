//! Random functions, irreducible ones among them, on register files as small as can work.

use sinopia_codegen::check::check;
use sinopia_codegen::mir::*;
use sinopia_codegen::regalloc::Allocator;
use sinopia_codegen::registers::{Class, Reg, RegSet, RegisterFile};

use crate::{Checked, Choices};

struct Generator<'c> {
    choices: Choices<'c>,
    file: RegisterFile,
    func: Function,
    constants: Vec<VReg>,
}

impl<'c> Generator<'c> {
    fn new(bytes: &'c [u8]) -> Self {
        let mut choices = Choices::new(bytes);
        let allocatable = [0, 16].map(|first| RegSet(((1 << choices.within(5..9)) - 1) << first));
        let callee_saved =
            RegSet(choices.bytes(4) as u64 & !0x7_0007) & (allocatable[0] | allocatable[1]);
        let mut func = Function::default();
        let origins = [Origin::Constant, Origin::ConstantInMemory];
        let constants = (0..4)
            .map(|i| {
                func.values
                    .push(VRegData { origin: origins[i / 2], ..VRegData::word(Class::ALL[i % 2]) })
            })
            .collect();
        Self { choices, file: RegisterFile { allocatable, callee_saved }, func, constants }
    }

    fn fresh(&mut self) -> VReg {
        let class = Class::ALL[usize::from(self.choices.one_in(4))];
        self.func.values.push(VRegData::word(class))
    }

    fn pick(&mut self, scope: &[VReg], class: Option<Class>) -> VReg {
        let fits =
            |value: &&VReg| class.is_none_or(|class| self.func.values[**value].class == class);
        let fitting: Vec<_> = scope.iter().chain(&self.constants).filter(fits).collect();
        *self.choices.pick(&fitting)
    }

    /// Register number `index` of the class of `operand`.
    fn fix(&self, operand: Operand, index: u8) -> Operand {
        let first = self.file.of(self.func.values[operand.value].class).first().unwrap();
        operand.at(Reg(first.0 + index))
    }

    fn inst(&mut self, scope: &mut Vec<VReg>, is_terminator: bool) {
        let kind = if is_terminator { 9 } else { self.choices.below(10) };
        let mut inputs: Vec<_> = (0..self.choices.below(4))
            .map(|_| Operand::new(self.pick(scope, None), Role::Use))
            .collect();
        let mut results: Vec<_> =
            (0..u8::from(!is_terminator)).map(|_| Operand::new(self.fresh(), Role::Def)).collect();
        let mut clobbers = RegSet::EMPTY;
        match kind {
            // A call, perhaps through a pointer.
            0 => {
                clobbers =
                    (self.file.allocatable[0] | self.file.allocatable[1]) - self.file.callee_saved;
                for (index, input) in (0..2).zip(&mut inputs) {
                    *input = self.fix(*input, 1 - index);
                }
                results[0] = self.fix(results[0], 0);
            }
            // A division.
            1 => {
                clobbers = Reg(1).into();
                inputs.iter_mut().skip(1).for_each(|input| input.role = Role::Late);
                inputs.iter_mut().take(1).for_each(|input| *input = self.fix(*input, 0));
                results[0] = self.fix(results[0], 0);
            }
            // A shift.
            2 if inputs.len() > 1 => {
                inputs[0].role = Role::Tied;
                inputs[1] = Operand { role: Role::Late, ..self.fix(inputs[1], 2) };
            }
            3 => results.push(Operand::new(self.fresh(), Role::Early)),
            _ => {
                for input in &mut inputs {
                    input.role = self.choices.pick(&[Role::Use, Role::Tied, Role::Late]);
                }
            }
        }
        inputs
            .iter_mut()
            .filter(|input| !input.fixed)
            .for_each(|input| input.foldable = self.choices.one_in(2));
        scope.extend(results.iter().map(|result| result.value));
        let operands = Span::append(&mut self.func.operands, results.into_iter().chain(inputs));
        self.func.insts.push(Inst { clobbers, ..Inst::new(0, operands) });
    }

    /// Each block is entered from an earlier one, and the other edges go anywhere but the entry.
    fn graph(&mut self, count: usize) -> Vec<Vec<usize>> {
        let mut successors = vec![Vec::new(); count];
        for block in 1..count {
            successors[self.choices.within(block.saturating_sub(3)..block)].push(block);
            if self.choices.one_in(2) {
                successors[self.choices.within(1..count)].push(block);
            }
        }
        successors
    }

    fn generate(mut self) -> (Function, RegisterFile) {
        let count = self.choices.within(1..24);
        let successors = self.graph(count);
        let mut dominators = vec![u32::MAX; count];
        dominators[0] = 1;
        for from in (0..count * count).map(|step| step % count) {
            for &to in &successors[from] {
                dominators[to] &= dominators[from] | 1 << to;
            }
        }
        let params: Vec<Vec<_>> = (0..count)
            .map(|b| (0..self.choices.below(b.min(9) + 1)).map(|_| self.fresh()).collect())
            .collect();
        let mut defined: Vec<Vec<VReg>> = Vec::new();
        for block in 0..count {
            let above = (0..block).filter(|other| dominators[block] >> other & 1 != 0);
            let mut scope: Vec<_> = above.flat_map(|other| defined[other].clone()).collect();
            let (inherited, first_inst, first_edge) =
                (scope.len(), self.func.insts.len(), self.func.edges.len());
            scope.extend(&params[block]);
            (0..self.choices.below(8)).for_each(|_| self.inst(&mut scope, false));
            if successors[block].len() == 1 && self.choices.below(8) != 0 {
                self.func.insts.push(Inst::new(Inst::JUMP, Span::default()));
            } else {
                self.inst(&mut scope, true);
            }
            let frequency = 2f32.powi(self.choices.below(12) as i32 - 4);
            for &to in &successors[block] {
                let args: Vec<_> = params[to]
                    .iter()
                    .map(|&p| self.pick(&scope, Some(self.func.values[p].class)))
                    .collect();
                let args = Span::append(&mut self.func.lists, args);
                let frequency = frequency * self.choices.below(64) as f32 / 64.0;
                self.func.edges.push(Edge { from: block as u32, to: to as u32, args, frequency });
            }
            self.func.blocks.push(Block {
                insts: Span::new(first_inst, self.func.insts.len()),
                params: Span::append(&mut self.func.lists, params[block].iter().copied()),
                edges: Span::new(first_edge, self.func.edges.len()),
                frequency,
            });
            defined.push(scope.split_off(inherited));
        }
        (self.func, self.file)
    }
}

/// Allocates a generated function, and runs both checks of the result.
pub fn check_allocation(bytes: &[u8]) -> Result<Checked, String> {
    let (mut allocator, mut allocation) = (Allocator::default(), Allocation::default());
    let (original, file) = Generator::new(bytes).generate();
    let mut func = original.clone();
    allocator.allocate(&mut func, &file, &mut allocation);
    check(&original, &func, &file, &allocation)?;
    allocator.check_colours(&func, &allocation).map(|()| Checked::Agreed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeded_bytes;

    #[test]
    fn the_checker_notices_a_lost_store() {
        let (mut allocator, mut allocation) = (Allocator::default(), Allocation::default());
        let (mut tried, mut noticed) = (0, 0);
        for seed in 0..200 {
            let (original, file) = Generator::new(&seeded_bytes(seed)).generate();
            let mut func = original.clone();
            allocator.allocate(&mut func, &file, &mut allocation);
            let reads_slot =
                func.operands.iter().any(|&o| matches!(allocation.place(&func, o), Place::Slot(_)));
            let stores = allocation.steps.iter_mut().filter_map(|step| match step {
                Step::Move(copy @ Move { to: Place::Slot(_), .. }) => Some(copy),
                _ => None,
            });
            stores.for_each(|store| store.to = store.from);
            if reads_slot {
                tried += 1;
                noticed += u32::from(check(&original, &func, &file, &allocation).is_err());
            }
        }
        assert!(tried > 100 && noticed == tried, "{noticed} of {tried}");
    }

    #[test]
    fn the_colour_check_notices_neighbours_in_one_register() {
        let mut func = Function::default();
        let values = [(); 2].map(|()| func.values.push(VRegData::word(Class::Int)));
        for role in [Role::Def, Role::Use] {
            let operands =
                Span::append(&mut func.operands, values.map(|value| Operand::new(value, role)));
            func.insts.push(Inst::new(0, operands));
        }
        func.blocks.push(Block { insts: Span::new(0, 2), frequency: 1.0, ..Block::default() });
        let file =
            RegisterFile { allocatable: [RegSet(3), RegSet(4)], callee_saved: RegSet::EMPTY };
        let (mut allocator, mut allocation) = (Allocator::default(), Allocation::default());
        allocator.allocate(&mut func, &file, &mut allocation);
        assert_eq!(allocator.check_colours(&func, &allocation), Ok(()));
        func.operands.iter_mut().for_each(|operand| operand.reg = Reg(0));
        assert!(allocator.check_colours(&func, &allocation).is_err());
    }
}
