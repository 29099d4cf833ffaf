//! Writes modules and functions as text.

use std::fmt::{self, Display, Formatter, Write, from_fn};

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use sinopia_flow::DepthFirst;

use super::{VERSION, is_name_byte, words};
use crate::{
    Align, Block, Data, Edge, Function, Linkage, Module, Opcode, Param, Passing, Position, Shape,
    Signature, Slot, Symbol, SymbolKind, Type, Value,
};

fn quoted(bytes: &[u8]) -> impl Display {
    from_fn(move |f| {
        f.write_char('"')?;
        bytes.iter().try_for_each(|&byte| match byte {
            b'"' | b'\\' => write!(f, "\\{}", char::from(byte)),
            b'\n' => f.write_str("\\n"),
            b' '..=b'~' => f.write_char(byte.into()),
            _ => write!(f, "\\{byte:02x}"),
        })?;
        f.write_char('"')
    })
}

fn name(text: &str) -> impl Display {
    from_fn(move |f| match !text.is_empty() && text.bytes().all(is_name_byte) {
        true => f.write_str(text),
        false => quoted(text.as_bytes()).fmt(f),
    })
}

fn symbol(module: &Module, symbol: Symbol) -> impl Display {
    from_fn(move |f| write!(f, "@{}", name(&module.symbols[symbol].name)))
}

fn list<T: Display>(items: impl Iterator<Item = T> + Clone) -> impl Display {
    from_fn(move |f| {
        let mut items = items.clone().enumerate();
        items.try_for_each(|(index, item)| write!(f, "{}{item}", if index > 0 { ", " } else { "" }))
    })
}

fn marks(set: impl bitflags::Flags + Copy) -> impl Display {
    from_fn(move |f| words(set).try_for_each(|word| write!(f, " {word}")))
}

fn param(Param { ty, passing, noalias }: Param) -> impl Display {
    from_fn(move |f| {
        write!(f, "{ty}")?;
        match passing {
            Passing::Plain => {}
            Passing::SignExtended => f.write_str(" signext")?,
            Passing::ZeroExtended => f.write_str(" zeroext")?,
            Passing::StructReturn => f.write_str(" sret")?,
            Passing::ByValue { size, align } => write!(f, " byval {size} align {}", align.bytes())?,
        }
        f.write_str(if noalias { " noalias" } else { "" })
    })
}

/// Writes `(…) -> …`, where `each` writes the parameter with an index.
fn signature(
    f: &mut Formatter,
    signature: &Signature,
    each: impl Fn(&mut Formatter, usize, Param) -> fmt::Result,
) -> fmt::Result {
    let count = signature.params.len();
    let fixed = signature.fixed_params.map_or(count, |fixed| count.min(fixed as usize));
    let dots = signature.fixed_params.map(|_| None);
    let entries = (0..fixed).map(Some).chain(dots).chain((fixed..count).map(Some));
    let each = &each;
    let entry = |index: Option<usize>| {
        from_fn(move |f| match index {
            Some(index) => each(f, index, signature.params[index]),
            None => f.write_str("..."),
        })
    };
    write!(f, "({})", list(entries.map(entry)))?;
    match &signature.results[..] {
        [] => Ok(()),
        results => write!(f, " -> {}", list(results.iter().copied().map(param))),
    }
}

fn position(Position { line, column, frame }: Position) -> impl Display {
    from_fn(move |f| match (line, frame.as_u32()) {
        (0, _) => Ok(()),
        (_, 0) => write!(f, " !{line}:{column}"),
        (_, frame) => write!(f, " !{line}:{column}:{frame}"),
    })
}

fn constant(f: &mut Formatter, ty: Type, bits: u128) -> fmt::Result {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits as u64));
    match ty {
        Type::I1 => write!(f, "{}", bits == 1),
        Type::PTR if bits == 0 => f.write_str("null"),
        Type::F32 if !single.is_nan() => write!(f, "{single:?}"),
        Type::F64 if !double.is_nan() => write!(f, "{double:?}"),
        _ if ty.is_int() => write!(f, "{}", ty.signed(bits)),
        _ => write!(f, "{bits:#x}"),
    }
}

/// What stands before the keyword of a symbol.
fn qualifiers(module: &Module, symbol: Symbol, is_defined: bool) -> impl Display {
    let data = &module.symbols[symbol];
    from_fn(move |f| {
        f.write_str(if is_defined { "" } else { "extern " })?;
        let needs_word = is_defined || data.linkage != Linkage::External;
        if let Some((_, word)) =
            super::LINKAGES.iter().find(|(linkage, _)| needs_word && *linkage == data.linkage)
        {
            write!(f, "{word} ")?;
        }
        if !data.traits.is_empty() {
            write!(f, "{} ", marks(data.traits).to_string().trim_start())?;
        }
        data.section
            .iter()
            .try_for_each(|section| write!(f, "section {} ", quoted(section.as_bytes())))?;
        if data.code_align == Align::ONE {
            Ok(())
        } else {
            write!(f, "align {} ", data.code_align.bytes())
        }
    })
}

fn datum(f: &mut Formatter, module: &Module, id: Symbol, data: &Data) -> fmt::Result {
    let (visibility, keyword) =
        (qualifiers(module, id, true), if data.writable { "var" } else { "const" });
    let (size, align) = (data.size, data.align.bytes());
    write!(f, "{visibility}{keyword} {}: {size} align {align}", symbol(module, id))?;
    if !data.bytes.is_empty() {
        write!(f, " {}", quoted(&data.bytes))?;
    }
    for relocation in &data.relocations {
        write!(f, ", {} => {}", relocation.offset, symbol(module, relocation.symbol))?;
        if relocation.addend != 0 {
            write!(f, " {:+}", relocation.addend)?;
        }
    }
    writeln!(f)
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "sinopia {VERSION}\ntarget \"{}\"", self.triple)?;
        for tag in self.alias_tags.values() {
            write!(f, "tag {}", quoted(tag.name.as_bytes()))?;
            if let Some(parent) = tag.parent {
                write!(f, ": {}", quoted(self.alias_tags[parent].name.as_bytes()))?;
            }
            writeln!(f)?;
        }
        for (id, data) in self.live_symbols().filter(|&(id, _)| self.bodies[id].is_none()) {
            match &data.kind {
                SymbolKind::Data(Some(data)) => datum(f, self, id, data)?,
                SymbolKind::Function { signature: sig, attrs } => {
                    write!(f, "{}fn {}", qualifiers(self, id, false), symbol(self, id))?;
                    signature(f, self.signature(*sig), |f, _, each| param(each).fmt(f))?;
                    writeln!(f, "{}", marks(*attrs))?;
                }
                &SymbolKind::Alias { target, offset } => {
                    writeln!(
                        f,
                        "{}alias {} = {} +{offset}",
                        qualifiers(self, id, true),
                        symbol(self, id),
                        symbol(self, target)
                    )?;
                }
                _ => writeln!(f, "{}var {}", qualifiers(self, id, false), symbol(self, id))?,
            }
        }
        self.functions().try_for_each(|func| write!(f, "\n{}", FunctionText::new(self, func)))
    }
}

/// A function with the names that its text gives to values, blocks and slots.
pub struct FunctionText<'a> {
    module: &'a Module,
    func: &'a Function,
    blocks: Vec<Block>,
    block_numbers: SecondaryMap<Block, u32>,
    value_numbers: SecondaryMap<Value, Option<u32>>,
    /// The slots that are used, in order of first use.
    slots: Vec<Slot>,
    /// How many slots before this one have its name.
    namesakes: SecondaryMap<Slot, Option<u32>>,
}

impl<'a> FunctionText<'a> {
    /// Names the parts of `func`, whose symbols and signatures are those of `module`.
    fn new(module: &'a Module, func: &'a Function) -> Self {
        let order = DepthFirst::new(func);
        let unreachable = func.blocks().filter(|&block| !order.is_reachable(block));
        let blocks: Vec<_> = order.reverse_postorder().iter().copied().chain(unreachable).collect();
        let (mut block_numbers, mut value_numbers) = (SecondaryMap::new(), SecondaryMap::new());
        let (mut slots, mut namesakes) = (Vec::new(), SecondaryMap::<_, Option<_>>::new());
        let mut counts = FxHashMap::<_, u32>::default();
        let mut numbers = 0..;
        for (number, &block) in (0..).zip(&blocks) {
            block_numbers[block] = number;
            let results = func.insts(block).flat_map(|inst| func.results(inst));
            for value in func.params(block).iter().copied().chain(results) {
                value_numbers[value] = numbers.next();
            }
            for inst in func.insts(block) {
                func.for_each_use(inst, |value| {
                    let slot = exists(func, value).then(|| func.as_slot(value)).flatten();
                    if let Some(slot) =
                        slot.filter(|&s| func.slots.is_valid(s) && namesakes[s].is_none())
                    {
                        let count = counts.entry(func.slots[slot].name.as_deref()).or_default();
                        namesakes[slot] = Some(std::mem::replace(count, *count + 1));
                        slots.push(slot);
                    }
                });
            }
        }
        Self { module, func, blocks, block_numbers, value_numbers, slots, namesakes }
    }

    /// The same text, with these numbers for its values and blocks.
    pub fn renumbered(
        mut self,
        value: impl Fn(Value) -> u32,
        block: impl Fn(Block) -> u32,
    ) -> Self {
        self.value_numbers
            .iter_mut()
            .for_each(|(key, number)| *number = number.map(|_| value(key)));
        self.blocks.iter().for_each(|&key| self.block_numbers[key] = block(key));
        self
    }

    /// The first line, up to its brace.
    pub fn head(&self) -> impl Display {
        let Self { module, func, .. } = *self;
        from_fn(move |f| {
            write!(
                f,
                "{}fn {}",
                qualifiers(module, func.symbol, true),
                symbol(module, func.symbol)
            )?;
            signature(f, module.signature(func.signature), |f, index, each| {
                let received = func.params(func.entry()).get(index..=index).unwrap_or(&[]);
                write!(f, "{}: {}", self.values(received), param(each))
            })?;
            write!(f, "{} {{", marks(module.attrs_of(func.symbol)))
        })
    }

    /// The line that starts `block`, unless it is the entry.
    pub fn label(&self, block: Block) -> impl Display {
        let typed = move |&value| {
            from_fn(move |f| write!(f, "{}: {}", self.value(value), self.func.ty(value)))
        };
        from_fn(move |f| match (self.block_numbers[block], self.func.params(block)) {
            (number, []) => write!(f, "b{number}:"),
            (number, params) => write!(f, "b{number}({}):", list(params.iter().map(typed))),
        })
    }

    /// How `value` is written as an operand. What invalid IR has lost is written `%?`.
    pub fn value(&self, value: Value) -> impl Display {
        let func = self.func;
        from_fn(move |f| {
            if !exists(func, value) {
                f.write_str("%?")
            } else if let Some(number) = self.value_numbers[value] {
                write!(f, "%{number}")
            } else if let Some(bits) = func.as_constant(value) {
                constant(f, func.ty(value), bits)
            } else if let Some(id) =
                func.as_symbol(value).filter(|&s| self.module.symbols.is_valid(s))
            {
                symbol(self.module, id).fmt(f)
            } else if let Some(slot) = func.as_slot(value) {
                self.slot(slot).fmt(f)
            } else {
                f.write_str(if func.opcode(value) == Opcode::Poison { "poison" } else { "%?" })
            }
        })
    }

    fn slot(&self, slot: Slot) -> impl Display {
        from_fn(move |f| {
            let Some(namesakes) = self.namesakes[slot] else { return f.write_str("$?") };
            match (self.func.slots[slot].name.as_deref(), namesakes) {
                (None, _) => write!(f, "$#{namesakes}"),
                (Some(text), 0) => write!(f, "${}", name(text)),
                (Some(text), _) => write!(f, "${}#{namesakes}", name(text)),
            }
        })
    }

    fn values(&self, values: &[Value]) -> impl Display {
        list(values.iter().map(|&value| self.value(value)))
    }

    fn edge(&self, edge: Edge) -> impl Display {
        from_fn(move |f| {
            write!(f, "b{}", self.block_numbers[self.func.target(edge)])?;
            if let args @ [_, ..] = self.func.edge_args(edge) {
                write!(f, "({})", self.values(args))?;
            }
            match self.func.weight(edge) {
                0 => Ok(()),
                weight => write!(f, " weight {weight}"),
            }
        })
    }

    fn ty(&self, value: Value) -> Type {
        if exists(self.func, value) { self.func.ty(value) } else { Type::VOID }
    }

    /// How `inst` is written, with its position.
    pub fn inst(&self, inst: Value) -> impl Display {
        let func = self.func;
        from_fn(move |f| {
            if func.results(inst).len() > 0 {
                let results: Vec<_> = func.results(inst).collect();
                write!(f, "{} = ", self.values(&results))?;
            }
            write!(f, "{}{}", func.opcode(inst).name(), marks(func.flags(inst)))?;
            self.operands(f, inst)?;
            if func.opcode(inst).has_access() {
                self.access(f, inst)?;
            }
            position(func.position(inst)).fmt(f)
        })
    }

    fn operands(&self, f: &mut Formatter, inst: Value) -> fmt::Result {
        let func = self.func;
        let (opcode, ty, args) = (func.opcode(inst), func.ty(inst), func.args(inst));
        let edges = if opcode.is_terminator() { func.succs(func.block_of(inst)) } else { &[] };
        let all = self.values(args);
        match (opcode.shape(), args) {
            (
                Shape::Unary(_)
                | Shape::Binary(_)
                | Shape::Select
                | Shape::Load
                | Shape::Splat
                | Shape::InsertLane
                | Shape::Atomic(_),
                _,
            ) => {
                write!(f, " {ty} {all}")
            }
            (Shape::Compare(_) | Shape::ExtractLane, &[first, _]) => {
                write!(f, " {} {all}", self.ty(first))
            }
            (Shape::Cast(..), &[first]) => write!(f, " {} {all} to {ty}", self.ty(first)),
            (Shape::Store, &[_, value]) => write!(f, " {} {all}", self.ty(value)),
            (Shape::Switch, &[selector, ref cases @ ..]) => {
                write!(f, " {} {}", self.ty(selector), self.value(selector))?;
                let cases = std::iter::once(None).chain(cases.iter().map(Some));
                cases.zip(edges).try_for_each(|(case, &edge)| match case {
                    Some(&case) => write!(f, ", {} => {}", self.value(case), self.edge(edge)),
                    None => write!(f, ", {}", self.edge(edge)),
                })
            }
            _ if let Some(call) = func.as_call(inst) => {
                write!(f, " {}", self.value(call.callee))?;
                signature(f, self.module.signature(call.signature), |f, index, each| {
                    write!(
                        f,
                        "{} {}",
                        param(each),
                        self.values(call.args.get(index..=index).unwrap_or(&[]))
                    )
                })?;
                marks(call.attrs).fmt(f)
            }
            _ => {
                let edge_list = list(edges.iter().map(|&edge| self.edge(edge)));
                match (args, edges) {
                    ([], []) => Ok(()),
                    (_, []) => write!(f, " {all}"),
                    ([], _) => write!(f, " {edge_list}"),
                    _ => write!(f, " {all}, {edge_list}"),
                }
            }
        }
    }

    fn access(&self, f: &mut Formatter, inst: Value) -> fmt::Result {
        let access = self.func.access(inst);
        let usual = match self.func.opcode(inst) {
            Opcode::Load => Align::natural(self.func.ty(inst)),
            Opcode::Store => Align::natural(self.ty(self.func.arg(inst, 1))),
            _ => Align::ONE,
        };
        if access.align != usual {
            write!(f, " align {}", access.align.bytes())?;
        }
        match access.tag.and_then(|tag| self.module.alias_tags.get(tag)) {
            Some(tag) => write!(f, " as {}", quoted(tag.name.as_bytes())),
            None => Ok(()),
        }
    }
}

fn exists(func: &Function, value: Value) -> bool {
    (value.as_bits() as usize) < func.value_count()
}

impl Display for FunctionText<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self { module, func, .. } = *self;
        writeln!(f, "{}", self.head())?;
        for frame in func.frames.values() {
            let (file, function) =
                (module.files[frame.file].as_bytes(), symbol(module, frame.function));
            writeln!(f, "    frame {} {function}{}", quoted(file), position(frame.called_at))?;
        }
        for &slot in &self.slots {
            let data = &func.slots[slot];
            writeln!(
                f,
                "    slot {}: {} align {}",
                self.slot(slot),
                data.size,
                data.align.bytes()
            )?;
        }
        for &block in &self.blocks {
            if block != func.entry() {
                writeln!(f, "{}", self.label(block))?;
            }
            func.insts(block).try_for_each(|inst| writeln!(f, "    {}", self.inst(inst)))?;
        }
        writeln!(f, "}}")
    }
}

impl Function {
    /// The function as text, with the symbols and signatures of `module`.
    pub fn display<'a>(&'a self, module: &'a Module) -> FunctionText<'a> {
        FunctionText::new(module, self)
    }
}
