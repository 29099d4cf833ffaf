//! Calls.

use sinopia_ir::{Attrs, Call, Passing, Signature, Type, Value};
use smallvec::SmallVec;

use super::intrinsics::Argument;
use super::{Body, Values};
use crate::read::attributes::{function_attributes, value_attributes};
use crate::read::cursor::Parsed;

/// What a call may assume because its callee is declared so.
const FROM_CALLEE: Attrs = Attrs::NORETURN.union(Attrs::COLD).union(Attrs::RETURNSTWICE);

impl Body<'_, '_> {
    pub(super) fn call(&mut self) -> Parsed<Values> {
        let (result, mut signature, mut attrs) = self.reader.types.result(&mut self.cursor)?;
        if self.cursor.peek() == b'(' {
            self.reader.types.parameters(&mut self.cursor, &mut signature)?;
            signature.params.clear();
        }
        if self.cursor.rest().starts_with(b"@llvm.") {
            return self.intrinsic(result);
        } else if self.cursor.eat_word("asm") {
            return self.assembly(result);
        }
        let callee = if self.cursor.peek() == b'@' {
            let global = self.reader.symbols.lookup(&mut self.cursor)?;
            // An inline definition that calls its own name means the real one.
            let symbol = global
                .inline_copy
                .filter(|&copy| copy != self.builder.func.symbol)
                .unwrap_or(global.symbol);
            attrs |= self.reader.symbols.attrs[symbol] & FROM_CALLEE;
            self.builder.func.symbol_address(symbol)
        } else {
            self.scalar(Type::PTR)?
        };

        let mut args = SmallVec::<[Value; 8]>::new();
        let mut is_first = true;
        self.cursor.expect(b'(')?;
        while self.cursor.more(b')', std::mem::take(&mut is_first))? {
            let ty = self.ty()?;
            let attributes = value_attributes(&mut self.cursor, &mut self.reader.types)?;
            self.reader.types.lower(ty, attributes, &self.cursor, &mut signature.params)?;
            let values = self.operand(ty)?;
            self.send(ty, &values, &mut args)?;
        }
        attrs |= self.call_attributes()?;
        if self.cursor.peek() == b'[' {
            return self.cursor.refuse("operand bundles");
        }
        if signature.params.iter().any(|param| matches!(param.passing, Passing::ByValue { .. })) {
            attrs -= Attrs::NOREAD;
        }
        let results = self.emit_call(callee, &args, signature, attrs);
        self.received(result, &mut &results[..])
    }

    #[inline]
    pub(super) fn call_attributes(&mut self) -> Parsed<Attrs> {
        function_attributes(&mut self.cursor, &self.reader.symbols.outline.attribute_groups)
    }

    pub(super) fn emit_call(
        &mut self,
        callee: Value,
        args: &[Value],
        signature: Signature,
        attrs: Attrs,
    ) -> Values {
        let interned = self.reader.signatures.get(&signature).copied().unwrap_or_else(|| {
            let interned = self.reader.module().intern_signature(signature.clone());
            self.reader.signatures.insert(signature.clone(), interned);
            interned
        });
        let call = self.builder.call(Call { callee, args, signature: interned, attrs }, &signature);
        self.builder.func.results(call).collect()
    }

    /// Reads the arguments of an intrinsic or of assembly, and the attributes after them.
    #[inline]
    pub(super) fn arguments(&mut self) -> Parsed<SmallVec<[Argument; 4]>> {
        let mut arguments = SmallVec::<[Argument; 4]>::new();
        self.cursor.expect(b'(')?;
        while self.cursor.more(b')', arguments.is_empty())? {
            let ty = self.ty()?;
            let align = value_attributes(&mut self.cursor, &mut self.reader.types)?.align;
            arguments.push(Argument { ty, align, values: self.operand(ty)? });
        }
        self.call_attributes().map(|_| arguments)
    }
}
