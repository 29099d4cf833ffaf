//! Intrinsics on memory and the stack, and those that are only hints.

use sinopia_ir::{Access, Align, Attrs, CONSTANT_QUERY, Flags, Opcode, Signature, Type, Value};

use super::{Body, Values, one};
use crate::read::attributes::value_attributes;
use crate::read::cursor::Parsed;
use crate::read::types::Ty;

pub(super) struct Argument {
    pub ty: Ty,
    pub align: Align,
    pub values: Values,
}

/// The name of an intrinsic without `llvm.` and without the types at its end.
pub(super) fn base_name(name: &str) -> &str {
    let mut name = name.strip_prefix("llvm.").unwrap_or(name);
    while let Some(dot) = name.bytes().rposition(|byte| byte == b'.')
        && matches!(name.as_bytes()[dot..], [_, b'i' | b'f' | b'p' | b'v', b'0'..=b'9', ..])
    {
        name = &name[..dot];
    }
    name
}

impl Body<'_, '_> {
    pub(super) fn intrinsic(&mut self, result: Ty) -> Parsed<Values> {
        let (start, name) = (self.cursor, base_name(self.cursor.marked(b'@')?));
        if name == "lifetime.start" {
            return self.lifetime_marker(Opcode::LifetimeStart);
        } else if name == "lifetime.end" {
            return self.lifetime_marker(Opcode::LifetimeEnd);
        } else if name.starts_with("dbg.")
            || matches!(
                name,
                "assume"
                    | "donothing"
                    | "prefetch"
                    | "experimental.noalias.scope.decl"
                    | "var.annotation"
                    | "fake.use"
            )
        {
            while !self.cursor.is_at_line_end() {
                self.cursor.skip_group()?;
            }
            return Ok(Values::new());
        }
        let arguments = self.arguments()?;
        let scalars: Values =
            arguments.iter().filter_map(|argument| argument.values.first().copied()).collect();
        let builder = &mut self.builder;
        match (name, &scalars[..]) {
            (
                "memcpy" | "memcpy.inline" | "memmove" | "memset" | "memset.inline",
                &[to, source, length, is_volatile],
            ) => {
                let opcode =
                    Opcode::from_name(name.trim_end_matches(".inline")).unwrap_or(Opcode::Memmove);
                let align =
                    arguments[0].align.min(arguments[usize::from(opcode != Opcode::Memset)].align);
                let length = builder.resize(length, Type::I64, false);
                let inst = builder.memory(
                    opcode,
                    Type::VOID,
                    &[to, source, length],
                    Access::aligned(align),
                );
                builder.func.set_flags(
                    inst,
                    if builder.func.as_constant(is_volatile) == Some(0) {
                        Flags::empty()
                    } else {
                        Flags::VOLATILE
                    },
                );
            }
            ("va_start", &[list]) => _ = builder.effect(Opcode::VaStart, &[list]),
            ("va_copy", &[to, from]) => {
                let size = if self.reader.symbols.outline.is_x86_64() { 24 } else { 8 };
                builder.memcpy(to, from, size, Access::aligned(Align::natural(Type::PTR)));
            }
            ("va_end", _) => {}
            ("clear_cache", _) if self.reader.symbols.outline.is_x86_64() => {}
            ("x86.sse2.mfence" | "x86.sse2.lfence" | "x86.sse.sfence", []) => {
                _ = builder.effect(Opcode::Fence, &[])
            }
            ("sideeffect" | "x86.sse2.pause", []) => _ = builder.effect(Opcode::Barrier, &[]),
            ("trap" | "debugtrap" | "ubsantrap", _) => _ = builder.effect(Opcode::Trap, &[]),
            ("stackrestore", &[mark]) => _ = builder.effect(Opcode::StackRestore, &[mark]),
            _ => {
                if let Some(value) = self.scalar_intrinsic(name, result, &scalars) {
                    return Ok(one(value));
                }
                let computed = self.numeric_intrinsic(name, result, &arguments)?;
                return computed
                    .map_or_else(|| start.refuse(format_args!("the intrinsic `llvm.{name}`")), Ok);
            }
        }
        Ok(Values::new())
    }

    /// Reads the rest of a call of `llvm.lifetime.start` or its end, which every variable has.
    fn lifetime_marker(&mut self, opcode: Opcode) -> Parsed<Values> {
        self.cursor.expect(b'(')?;
        // Before LLVM 22, a size comes first.
        if self.cursor.eat_word("i64") {
            value_attributes(&mut self.cursor, &mut self.reader.types)?;
            self.constants().scalar(Type::I64, 0)?;
            self.cursor.expect(b',')?;
        }
        self.cursor.expect_word("ptr")?;
        value_attributes(&mut self.cursor, &mut self.reader.types)?;
        let address = self.scalar(Type::PTR)?;
        self.cursor.expect(b')')?;
        self.call_attributes()?;
        if self.builder.func.as_slot(address).is_some() {
            self.builder.effect(opcode, &[address]);
        }
        Ok(Values::new())
    }

    fn scalar_intrinsic(&mut self, name: &str, result: Ty, operands: &[Value]) -> Option<Value> {
        let (Ty::Scalar(ty), builder) = (result, &mut self.builder) else { return None };
        Some(match (name, operands) {
            // Callers need keep no frame pointers, so only the function's own frame can be found.
            ("frameaddress" | "returnaddress", &[depth])
                if builder.func.as_constant(depth) == Some(0) =>
            {
                let frame = builder.inst(Opcode::FrameAddress, Flags::empty(), Type::PTR, &[]);
                if name == "frameaddress" {
                    return Some(frame);
                }
                let offset = if self.reader.symbols.outline.is_x86_64() { 8 } else { -8 };
                let link = builder.offset(frame, offset);
                builder.load(Type::PTR, link, Access::aligned(Align::natural(Type::PTR)))
            }
            ("stacksave", []) => builder.inst(Opcode::StackSave, Flags::empty(), Type::PTR, &[]),
            (
                "threadlocal.address"
                | "ptr.annotation"
                | "annotation"
                | "expect.with.probability"
                | "arithmetic.fence",
                &[value, ..],
            ) => value,
            ("expect", &[value, expected]) => self.expectation.insert((value, expected)).0,
            ("is.constant", &[value, ..]) => {
                let query = *self.reader.symbols.library.get(CONSTANT_QUERY)?;
                let (query, bits) =
                    (builder.func.symbol_address(query), builder.func.ty(value).bits());
                let bits = builder.reinterpret(value, Type::int(bits));
                let bits = builder.resize(bits, Type::I64, false);
                let attrs = Attrs::NOREAD | Attrs::NOWRITE | Attrs::WILLRETURN;
                self.emit_call(query, &[bits], Signature::new(&[Type::I64], &[Type::I1]), attrs)[0]
            }
            // The answer for an object that is not known.
            ("objectsize", &[_, wants_least, ..]) => builder
                .func
                .int(ty, if builder.func.as_constant(wants_least) == Some(0) { -1 } else { 0 }),
            ("ptrmask", &[pointer, mask]) => {
                let address = builder.reinterpret(pointer, Type::I64);
                let masked = builder.binary(Opcode::And, address, mask);
                let distance = builder.binary(Opcode::Sub, masked, address);
                builder.binary(Opcode::Ptradd, pointer, distance)
            }
            // The table was read with entries of twice the size.
            ("load.relative", &[table, offset]) => {
                let offset = builder.resize(offset, Type::I64, true);
                let offset = builder.binary_imm(Opcode::Shl, offset, 1);
                let entry = builder.binary(Opcode::Ptradd, table, offset);
                builder.load(Type::PTR, entry, Access::aligned(Align::natural(Type::PTR)))
            }
            _ => return None,
        })
    }

    /// An intrinsic on numbers, or on the lanes of vectors; none if it is not known.
    fn numeric_intrinsic(
        &mut self,
        name: &str,
        result: Ty,
        arguments: &[Argument],
    ) -> Parsed<Option<Values>> {
        let operands: Vec<_> =
            arguments.iter().map(|argument| self.scatter(&argument.values)).collect();
        if operands.is_empty()
            || arguments.iter().any(|argument| matches!(argument.ty, Ty::Aggregate(_)))
        {
            return Ok(None);
        }
        if let ("experimental.cttz.elts", Ty::Scalar(ty)) = (name, result) {
            let none = self.builder.func.int(ty, operands[0].len() as i64);
            let first_set = operands[0].iter().enumerate().rfold(none, |later, (index, &lane)| {
                let (is_set, index) = (
                    self.builder.binary_imm(Opcode::Ne, lane, 0),
                    self.builder.func.int(ty, index as i64),
                );
                self.builder.select(is_set, index, later)
            });
            return Ok(Some(one(first_set)));
        }
        if let Some(operation) = name.strip_prefix("vector.reduce.") {
            let opcode = Opcode::from_name(operation)
                .filter(|opcode| opcode.is_pure() && opcode.arity() == Some(2));
            return Ok(opcode
                .and_then(|opcode| {
                    operands.concat().into_iter().reduce(|a, b| self.builder.binary(opcode, a, b))
                })
                .map(one));
        }
        let Some(&(_, first_part)) = self.reader.types.parts(result, &self.cursor)?.first() else {
            return Ok(None);
        };
        // Each lane gives one value for each field of the result.
        let mut fields = Vec::<Values>::new();
        for index in 0..operands[0].len() {
            let lane: Values =
                operands.iter().map(|lanes| lanes[index.min(lanes.len() - 1)]).collect();
            let results = if self.builder.func.ty(lane[0]).is_int() {
                self.int_intrinsic(name, first_part.lane(), &lane)
            } else {
                self.float_intrinsic(name, first_part.lane(), &lane)
            };
            let Some(results) = results else { return Ok(None) };
            fields.resize(results.len(), Values::new());
            fields.iter_mut().zip(results).for_each(|(field, result)| field.push(result));
        }
        self.gather_as(result, &fields.concat()).map(Some)
    }
}
