//! Reads the body of a function, a line at a time.

mod arithmetic;
mod assembly;
mod calls;
mod control;
mod float_intrinsics;
mod int_intrinsics;
mod intrinsics;
mod lanes;
mod locals;
mod memory;

use std::sync::{Mutex, MutexGuard};

use rustc_hash::FxHashMap;
use sinopia_ir::debug::{Binding, Home};
use sinopia_ir::{
    AliasTag, Align, Block, Builder, File, Frame, FrameData, Function, Module, Opcode, Position,
    Sig, Signature, Value,
};
use smallvec::SmallVec;

use self::control::PhiArgument;
pub(super) use self::float_intrinsics::library_functions;
use self::locals::Locals;
use super::cursor::{Cursor, Parsed, within};
use super::metadata::Location;
use super::symbols::{Definition, Symbols};
use super::types::{Ty, Types};

/// The values of ours that one LLVM value is.
type Values = SmallVec<[Value; 4]>;

/// What one thread keeps from one function to the next.
pub(super) struct BodyReader<'t> {
    symbols: &'t Symbols<'t>,
    module: &'t Mutex<Module>,
    types: Types<'t>,
    signatures: FxHashMap<Signature, Sig>,
    locals: Locals<'t>,
}

/// The state of reading one function.
struct Body<'r, 't> {
    reader: &'r mut BodyReader<'t>,
    cursor: Cursor<'t>,
    builder: Builder<'r>,
    name: &'t str,
    result: Ty,
    /// The block that the current label started. An instruction may have split it since.
    label: Block,
    /// For each block that ends an LLVM block, the block that starts it, where they differ.
    split_from: FxHashMap<Block, Block>,
    phi_arguments: Vec<PhiArgument>,
    /// Whether every backward branch so far is that of a loop which must make progress.
    must_progress: bool,
    /// The latest value that `llvm.expect` named, and what it is expected to be.
    expectation: Option<(Value, Value)>,
    frames: FxHashMap<(File, Option<u64>), Frame>,
}

/// The metadata after an instruction.
#[derive(Default)]
struct Attachments {
    align: Option<Align>,
    tag: Option<AliasTag>,
    weights: Option<u64>,
    loop_options: Option<u64>,
}

impl<'t> BodyReader<'t> {
    pub(super) fn new(symbols: &'t Symbols<'t>, module: &'t Mutex<Module>) -> Self {
        Self {
            symbols,
            module,
            types: Types::new(symbols.outline),
            signatures: FxHashMap::default(),
            locals: Locals::default(),
        }
    }

    fn module(&self) -> MutexGuard<'t, Module> {
        self.module.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    /// The body of `definition`, and whether its loops must all make progress.
    pub(super) fn read(&mut self, definition: &Definition<'t>) -> Parsed<(Function, bool)> {
        let mut func = self.module().start_body(definition.symbol);
        // A line of IR is about fifty bytes.
        let bytes = self.symbols.outline.lengths[definition.name];
        func.reserve(bytes / 40, bytes / 320);
        self.locals.clear();
        let label = func.entry();
        let mut body = Body {
            reader: self,
            cursor: definition.head,
            builder: Builder::at_end(&mut func, label),
            name: definition.name,
            result: Ty::VOID,
            label,
            split_from: FxHashMap::default(),
            phi_arguments: Vec::new(),
            must_progress: true,
            expectation: None,
            frames: FxHashMap::default(),
        };
        let must_progress = body.read().map_err(within(definition.name))?;
        Ok((func, must_progress))
    }
}

impl Body<'_, '_> {
    fn read(&mut self) -> Parsed<bool> {
        self.head()?;
        loop {
            self.cursor.skip_blank_lines();
            if self.cursor.eat(b'}') {
                break;
            }
            self.line()?;
            if !self.cursor.is_at_line_end() {
                return self.cursor.expected("the end of the line");
            }
        }
        self.finish_block()?;
        self.reader.locals.check_all_defined()?;
        self.reader.locals.check_circles(self.builder.func)?;
        self.connect_phis();
        self.builder.func.resolve_all();
        Ok(self.must_progress)
    }

    fn head(&mut self) -> Parsed<()> {
        self.result = self.reader.types.result(&mut self.cursor)?.0;
        self.cursor.marked(b'@')?;
        let params = self.reader.types.parameters(&mut self.cursor, &mut Signature::default())?;
        let received = Values::from_slice(self.builder.func.params(self.label));
        let mut received = &received[..];
        let mut unnamed = 0;
        for (ty, name) in params {
            let values = self.received(ty, &mut received)?;
            let place = match name {
                Some(mut name) => self.reader.locals.place(&mut name)?,
                None => self.reader.locals.numbered(unnamed),
            };
            unnamed += usize::from(place == self.reader.locals.numbered(unnamed));
            self.reader.locals.define(&mut self.builder, place, &values, || self.cursor)?;
        }
        self.cursor.skip_line();
        self.cursor.skip_blank_lines();
        let place = if self.cursor.is_at_label() {
            self.label_place()?
        } else {
            self.reader.locals.numbered(unnamed)
        };
        self.reader.locals.define_entry(place, self.label, &self.cursor)
    }

    /// Reads `name:`.
    fn label_place(&mut self) -> Parsed<usize> {
        let place = self.reader.locals.bare_place(&mut self.cursor)?;
        self.cursor.expect(b':').map(|()| place)
    }

    #[inline]
    fn line(&mut self) -> Parsed<()> {
        let start = self.cursor.at;
        let place = match self.cursor.peek() {
            b'%' => {
                let place = self.reader.locals.place(&mut self.cursor)?;
                self.cursor.expect(b'=')?;
                Some(place)
            }
            b'#' => return self.debug_record(),
            _ if self.cursor.is_at_label() => return self.start_block(),
            _ => None,
        };
        let (block, previous) =
            (self.builder.block(), self.builder.func.last(self.builder.block()));
        if previous.is_some_and(|last| self.builder.func.opcode(last).is_terminator()) {
            return self.cursor.back_at(start).expected("a label");
        }
        let values = self.instruction()?;
        self.attachments()?;
        if self.builder.position.is_known() {
            self.stamp_position(previous.map_or(self.builder.func.first(block), |previous| {
                self.builder.func.next(previous)
            }));
        }
        let Some(place) = place else { return Ok(()) };
        self.reader.locals.define(&mut self.builder, place, &values, || self.cursor.back_at(start))
    }

    /// Five in six are one of these, which are known without looking for the end of the word.
    #[inline(always)]
    fn instruction(&mut self) -> Parsed<Values> {
        match self.cursor.peek() {
            b'l' if self.cursor.eat_word("load") => self.load(),
            b's' if self.cursor.eat_word("store") => self.store().map(nothing),
            b'g' if self.cursor.eat_word("getelementptr") => self.element_addresses(),
            b'b' if self.cursor.eat_word("br") => self.branch().map(nothing),
            b'c' if self.cursor.eat_word("call") => self.call(),
            b'a' if self.cursor.eat_word("alloca") => self.alloca().map(one),
            b'i' if self.cursor.eat_word("icmp") => self.compare(false),
            _ => self.other_instruction(),
        }
    }

    fn other_instruction(&mut self) -> Parsed<Values> {
        let (start, word) = (self.cursor, self.cursor.word());
        match word {
            "fcmp" => self.compare(true),
            "phi" => self.phi(),
            "ret" => self.ret().map(nothing),
            "switch" => self.switch().map(nothing),
            "indirectbr" => self.computed_goto().map(nothing),
            "unreachable" => {
                self.builder.unreachable();
                Ok(Values::new())
            }
            "tail" | "notail" => self.cursor.expect_word("call").and_then(|()| self.call()),
            "select" => self.select(),
            "extractvalue" | "insertvalue" => self.aggregate_member(word == "insertvalue"),
            "extractelement" | "insertelement" => self.vector_element(word == "insertelement"),
            "shufflevector" => self.shuffle(),
            "atomicrmw" => self.atomic_update().map(one),
            "cmpxchg" => self.compare_exchange(),
            "fence" => self.fence().map(nothing),
            "frem" => self.float_remainder(),
            "invoke" | "landingpad" | "resume" | "catchswitch" | "cleanuppad" => {
                start.refuse("exceptions")
            }
            "callbr" => start.refuse("`asm goto`"),
            "musttail" | "va_arg" | "addrspacecast" => start.refuse(format_args!("`{word}`")),
            "ptrtoaddr" => self.operation(Opcode::Ptrtoint),
            _ => Opcode::from_name(word)
                .filter(|opcode| opcode.is_pure())
                .map_or_else(|| start.expected("an instruction"), |opcode| self.operation(opcode)),
        }
    }

    /// Reads what is left of a list such as `, align 4, !tbaa !7, !dbg !9`.
    #[inline(always)]
    fn attachments(&mut self) -> Parsed<Attachments> {
        if self.cursor.peek() == b',' {
            self.some_attachments()
        } else {
            Ok(Attachments::default())
        }
    }

    fn some_attachments(&mut self) -> Parsed<Attachments> {
        let mut found = Attachments::default();
        while self.cursor.eat(b',') {
            if self.cursor.eat_word("align") {
                found.align = Some(super::attributes::alignment(&mut self.cursor)?);
                continue;
            }
            if self.cursor.eat_word("!tbaa") {
                let node = self.attached_node()?;
                found.tag = node.and_then(|node| self.reader.symbols.metadata.tag(node));
                continue;
            }
            match (self.cursor.marked(b'!')?, self.attached_node()?) {
                ("dbg", Some(node)) => self.builder.position = self.position(node, 0),
                ("llvm.loop", node @ Some(_)) => found.loop_options = node,
                ("prof", node @ Some(_)) => found.weights = node,
                _ => {}
            }
        }
        Ok(found)
    }

    /// Reads `!7`, or skips a node that is written out.
    #[inline(always)]
    fn attached_node(&mut self) -> Parsed<Option<u64>> {
        self.cursor.expect(b'!')?;
        let number = self.cursor.eat_number();
        if number.is_none() {
            self.cursor.skip_group()?;
        }
        Ok(number)
    }

    /// Whether an operand follows, and not metadata or the end of the line.
    #[inline]
    fn eat_operand_comma(&mut self) -> bool {
        let mut after = self.cursor;
        let found = after.eat(b',') && after.peek() != b'!' && !after.clone().eat_word("align");
        if found {
            self.cursor = after;
        }
        found
    }

    fn position(&mut self, node: u64, depth: usize) -> Position {
        let Some(location) = self
            .reader
            .symbols
            .metadata
            .location(node)
            .filter(|_| depth < super::types::MAX_NESTING)
        else {
            return Position::unknown();
        };
        Position {
            line: location.line,
            column: location.column,
            frame: self.frame(&location, depth),
        }
    }

    fn frame(&mut self, location: &Location, depth: usize) -> Frame {
        let key = (location.file, location.inlined_at);
        self.frames.get(&key).copied().unwrap_or_else(|| {
            let called_at = location
                .inlined_at
                .map_or(Position::unknown(), |call| self.position(call, depth + 1));
            let frame = self.builder.func.frames.push(FrameData {
                file: location.file,
                function: self.builder.func.symbol,
                source: location
                    .scope
                    .and_then(|scope| self.reader.symbols.described.functions.get(&scope).copied()),
                called_at,
            });
            *self.frames.entry(key).or_insert(frame)
        })
    }

    /// Gives the position at the end of a line to the instructions that the line made.
    fn stamp_position(&mut self, mut next: Option<Value>) {
        let position = std::mem::replace(&mut self.builder.position, Position::unknown());
        while let Some(inst) = next {
            self.builder.func.set_position(inst, position);
            next = self.builder.func.next(inst);
        }
    }

    /// `#dbg_declare` names a slot and binds a variable. The other records have no counterpart.
    fn debug_record(&mut self) -> Parsed<()> {
        if self.cursor.marked(b'#')? == "dbg_declare" {
            self.declare();
        }
        self.cursor.skip_group()
    }

    fn declare(&mut self) -> Option<()> {
        let (mut fields, symbols) = (self.cursor, self.reader.symbols);
        let next_node =
            |fields: &mut Cursor<'_>| (fields.eat(b',') && fields.eat(b'!')).then_some(());
        (fields.eat(b'(') && fields.eat_word("ptr")).then_some(())?;
        let place = self.reader.locals.place(&mut fields).ok()?;
        let address = self.reader.locals.defined(place)?;
        let node = next_node(&mut fields).and_then(|()| fields.eat_number())?;
        if let Some(slot) = self.builder.func.as_slot(address) {
            self.builder.func.slots[slot].name =
                symbols.metadata.text_field(node, "name").map(Into::into);
        }

        let variable = *symbols.described.variables.get(&node)?;
        next_node(&mut fields)?;
        (fields.eat_word("DIExpression") && fields.eat(b'(')).then_some(())?;
        let home =
            if fields.eat_word("DW_OP_deref") { Home::Behind(address) } else { Home::At(address) };
        fields.eat(b')').then_some(())?;
        let location = next_node(&mut fields).and_then(|()| fields.eat_number())?;
        let frame = self.frame(&symbols.metadata.location(location)?, 0);
        self.builder.func.bindings.push(Binding { variable, frame, home });
        Some(())
    }
}

#[inline]
fn nothing((): ()) -> Values {
    Values::new()
}

#[inline]
fn one(value: Value) -> Values {
    Values::from_buf_and_len([value; 4], 1)
}
