//! Inline assembly that does nothing. It is a barrier, and each output is the input in its place.

use sinopia_ir::{Access, Align, Flags, Opcode, SlotData, Type};

use super::intrinsics::Argument;
use super::{Body, Values};
use crate::read::cursor::{Parsed, unescape_text};
use crate::read::types::Ty;

fn does_nothing(line: &str) -> bool {
    line.split_whitespace().next().is_none_or(|word| {
        matches!(word, "nop" | ".align" | ".p2align" | ".balign") || word.starts_with('#')
    })
}

/// The register that a constraint such as `={ax}` insists on.
fn fixed_register(constraint: &str) -> Option<&str> {
    constraint.trim_start_matches(['=', '&']).strip_prefix('{')
}

/// Whether the constraint `input` puts its value where `output`, which has this `number`, is.
fn shares_place(input: &str, output: &str, number: usize) -> bool {
    let first = input.split('|').next().unwrap_or_default();
    first.trim_start_matches('%').parse() == Ok(number)
        || fixed_register(output).is_some_and(|register| fixed_register(input) == Some(register))
}

impl Body<'_, '_> {
    pub(super) fn assembly(&mut self, result: Ty) -> Parsed<Values> {
        while self.cursor.peek() != b'"' {
            self.cursor.skip_group()?;
        }
        let (start, template) = (self.cursor, unescape_text(self.cursor.name()?));
        if !template.split(['\n', ';']).all(does_nothing) {
            return start.refuse("inline assembly, unless it is empty, a `nop` or an alignment");
        }
        self.cursor.expect(b',')?;
        let constraints = unescape_text(self.cursor.name()?);
        let arguments = self.arguments()?;

        // An output in memory takes an argument, as each input does. The others are results.
        let (outputs, inputs): (Vec<_>, Vec<_>) = constraints
            .split(',')
            .filter(|constraint| !constraint.starts_with('~'))
            .partition(|constraint| constraint.starts_with('='));
        let in_memory = outputs.iter().filter(|output| output.contains('*')).count();
        let (addresses, given) = arguments.split_at(in_memory.min(arguments.len()));
        let inputs: Vec<_> = inputs.into_iter().zip(given).collect();
        let sees_memory = constraints.contains("~{memory}");
        let seen = inputs.iter().filter(|(input, _)| sees_memory || input.contains('*'));
        self.expose(addresses.iter().chain(seen.map(|&(_, argument)| argument)));
        self.builder.effect(Opcode::Barrier, &[]);

        let (mut addresses, mut results) = (addresses.iter(), Values::new());
        let mut fields = self.reader.types.fields(result, &start)?.into_iter();
        for (number, output) in outputs.into_iter().enumerate() {
            let source = inputs.iter().find(|(input, _)| shares_place(input, output, number));
            let source = source.map(|&(_, argument)| argument);
            if output.contains('*') {
                if let Some((address, source)) = addresses.next().zip(source) {
                    self.write_output(address, source)?;
                }
            } else if source.is_none() && fixed_register(output).is_some() {
                return start.refuse("inline assembly that reads a register");
            } else if let Some((_, field)) = fields.next() {
                let types = self.part_types(field)?;
                results.extend(self.repack(source.map_or(&[], |source| &source.values), &types));
            }
        }
        Ok(results)
    }

    /// Lets the addresses among `arguments` escape, so that the barrier covers what they point to.
    fn expose<'a>(&mut self, arguments: impl Iterator<Item = &'a Argument>) {
        for &value in arguments.flat_map(|argument| &argument.values) {
            let func = &mut *self.builder.func;
            if matches!(func.ty(value), Type::PTR | Type::I64) && func.as_constant(value).is_none()
            {
                let align = Align::natural(Type::PTR);
                let slot = func.slots.push(SlotData { size: align.bytes(), align, name: None });
                let slot = func.slot_address(slot);
                self.store_part(slot, (0, value), Access::aligned(align), Flags::VOLATILE);
            }
        }
    }

    fn write_output(&mut self, address: &Argument, source: &Argument) -> Parsed<()> {
        let &[address] = &address.values[..] else { return self.cursor.expected("an address") };
        let parts = self.reader.types.parts(source.ty, &self.cursor)?;
        for ((offset, _), &value) in parts.into_iter().zip(&source.values) {
            self.store_part(address, (offset, value), Access::default(), Flags::empty());
        }
        Ok(())
    }
}
