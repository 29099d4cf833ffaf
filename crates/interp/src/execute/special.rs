//! The dynamic stack, variadic arguments and atomics. There is only ever one thread.

use sinopia_ir::{Align, Opcode, Param, Passing, Type};
use target_lexicon::Architecture;

use crate::memory::Origin;
use crate::{Cause, Interpreter, Scalar};

const STACK_ALIGN: Align = Align::natural(Type::I128);
/// The two offsets of an x86-64 `va_list` whose registers are all used up.
const NO_REGISTERS_LEFT: u128 = 176 << 32 | 48;

impl Interpreter<'_> {
    pub(super) fn special(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Scalar],
    ) -> Result<Scalar, Cause> {
        match opcode {
            Opcode::Alloca => {
                let size = operands[0].certain("the size of an `alloca`")? as u64;
                self.grow_stack(size)?;
                let address = self.memory.allocate(size, STACK_ALIGN, Origin::Stack)?;
                self.stack.allocas.push(address.bits as u64);
                return Ok(address);
            }
            Opcode::StackSave => return Ok(Scalar::new(self.stack.allocas.len() as u128)),
            Opcode::StackRestore => {
                let mark =
                    (operands[0].certain("a stack mark")? as usize).max(self.frame().first_alloca);
                self.free_allocas(mark);
            }
            Opcode::VaStart => {
                let arguments = self
                    .frame()
                    .variadic
                    .ok_or(Cause::Unsupported("be called from C with variadic arguments"))?;
                let is_x86 = self.module.triple.architecture == Architecture::X86_64;
                let fields = [Scalar::new(NO_REGISTERS_LEFT), arguments, Scalar::new(0)];
                for (offset, &field) in
                    (0..).step_by(8).zip(if is_x86 { &fields } else { &fields[1..2] })
                {
                    self.memory.store(operands[0].offset(offset), Type::PTR, field)?;
                }
            }
            Opcode::AtomicAdd | Opcode::AtomicSwap | Opcode::AtomicCas => {
                return self.atomic(opcode, ty, operands);
            }
            Opcode::FrameAddress => {
                // There are no frames here, so all that is known of one is its alignment.
                let unknown = if self.options.track_arbitrary_bits { u64::MAX << 3 } else { 0 };
                return Ok(Scalar { arbitrary: unknown.into(), ..Scalar::new(0) });
            }
            Opcode::Trap => return Err(Cause::Abort),
            _ => {}
        }
        Ok(Scalar::default())
    }

    pub(super) fn free_allocas(&mut self, kept: usize) {
        while let Some(start) =
            self.stack.allocas.get(kept).copied().and_then(|_| self.stack.allocas.pop())
        {
            self.stack.bytes -= self.memory.release(start, Origin::Stack);
        }
    }

    fn atomic(&mut self, opcode: Opcode, ty: Type, operands: &[Scalar]) -> Result<Scalar, Cause> {
        const PURPOSE: &str = "an atomic operation";
        let (address, old) = (operands[0], self.memory.load(operands[0], ty)?);
        if !address.bits.is_multiple_of(ty.bytes().into()) {
            return Err(Cause::undefined("an access is misaligned"));
        }
        let new = match opcode {
            Opcode::AtomicSwap => operands[1],
            Opcode::AtomicAdd => {
                Scalar::new((old.certain(PURPOSE)? + operands[1].certain(PURPOSE)?) & ty.mask())
            }
            _ if old.certain(PURPOSE)? == operands[1].certain(PURPOSE)? => operands[2],
            _ => old,
        };
        self.memory.store(address, ty, new).map(|()| old)
    }

    /// Lays out the arguments after a `...` as both targets do on the stack.
    pub(super) fn spill_variadic(&mut self, args: &[(&Param, Scalar)]) -> Result<Scalar, Cause> {
        let mut end = 0u64;
        let mut place = |param: &Param| {
            let (size, align) = match param.passing {
                Passing::ByValue { size, align } => (size, align),
                _ => (param.ty.bytes(), Align::natural(param.ty)),
            };
            let start = end.next_multiple_of(align.bytes());
            end = start + u64::from(size).next_multiple_of(8);
            start
        };
        let offsets: Vec<_> = args.iter().map(|(param, _)| place(param)).collect();
        let area = self.allocate_on_stack(end, STACK_ALIGN)?;
        for (&(param, arg), offset) in args.iter().zip(offsets) {
            match param.passing {
                Passing::ByValue { size, .. } => {
                    self.memory.copy(area.offset(offset), arg, size.into())?
                }
                _ => self.memory.store(area.offset(offset), param.ty, arg)?,
            }
        }
        Ok(area)
    }
}
