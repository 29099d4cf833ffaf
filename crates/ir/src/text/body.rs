//! Reads the body of a function.
//!
//! Every instruction states the types of its operands, so a value may be used before its
//! definition. An edge's arguments take their types from its target, so edges are made last.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::lexer::{Parsed, Token, Tokens};
use super::parse::{Scope, param, signature};
use crate::diagnostic::Span;
use crate::{
    Access, Align, Block, Call, FrameData, Function, Opcode, Place, Position, Shape, Slot,
    SlotData, Symbol, Type, Value,
};

struct PendingEdge<'a> {
    from: Block,
    to: Block,
    label: Token<'a>,
    /// Its arguments in `Body::edge_args`.
    args: Range<usize>,
    weight: u32,
}

struct Body<'a, 's> {
    scope: &'s mut Scope,
    func: Function,
    block: Block,
    blocks: FxHashMap<&'a str, Block>,
    slots: FxHashMap<&'a str, Slot>,
    /// Each named value, or a placeholder for one that is not yet defined.
    values: FxHashMap<&'a str, Value>,
    /// The first use of each such placeholder.
    undefined: FxHashMap<Value, Token<'a>>,
    edges: Vec<PendingEdge<'a>>,
    edge_args: Vec<Token<'a>>,
    spans: SecondaryMap<Value, Span>,
}

/// Reads `{ … }`, and gives the function with the place of each instruction in the text.
pub(super) fn parse<'a>(
    tokens: &mut Tokens<'a>,
    scope: &mut Scope,
    symbol: Symbol,
    params: &[Token<'a>],
) -> Parsed<(Function, SecondaryMap<Value, Span>)> {
    let func = scope.module.start_body(symbol);
    let (blocks, slots, values, undefined, edges, edge_args, spans) = Default::default();
    let mut body = Body {
        scope,
        block: func.entry(),
        func,
        blocks,
        slots,
        values,
        undefined,
        edges,
        edge_args,
        spans,
    };
    for (index, &name) in params.iter().enumerate() {
        body.define(name, body.func.params(body.block)[index])?;
    }
    tokens.expect("{")?;
    while body.declaration(tokens)? {}
    body.collect_labels(tokens)?;
    while !tokens.eat("}") {
        if tokens.at_label() {
            body.label(tokens)?;
        } else {
            body.inst(tokens)?;
        }
        let ends_block = tokens.at_label() || tokens.peek().text == "}";
        match (ends_block, body.func.is_terminated(body.block)) {
            (true, false) => return tokens.peek().fail("the block before this has no terminator"),
            (false, true) => return tokens.peek().expected("a label or `}` after a terminator"),
            _ => {}
        }
    }
    body.finish()
}

fn constant_bits(text: &str, ty: Type) -> Option<u128> {
    let bits = match (text, ty) {
        ("true", Type::I1) => 1,
        ("false", Type::I1) | ("null", Type::PTR) => 0,
        _ if let Some(digits) = text.strip_prefix("0x") => u128::from_str_radix(digits, 16).ok()?,
        (_, Type::F32) => text.parse::<f32>().ok()?.to_bits().into(),
        (_, Type::F64) => text.parse::<f64>().ok()?.to_bits().into(),
        _ if let Ok(negative @ ..0) = text.parse::<i128>() => {
            Some(negative as u128 & ty.mask()).filter(|&bits| ty.signed(bits) == negative)?
        }
        _ => text.parse().ok()?,
    };
    (bits <= ty.mask()).then_some(bits)
}

impl<'a> Body<'a, '_> {
    /// Reads a frame or a slot, if one is next.
    fn declaration(&mut self, tokens: &mut Tokens<'a>) -> Parsed<bool> {
        if tokens.eat("frame") {
            let file = self.scope.file(tokens.marked('"', "a path in quotes")?.string()?);
            let function = self.scope.source_function(tokens.marked('@', "a function")?)?;
            self.func.frames.push(FrameData {
                file,
                function,
                source: None,
                called_at: tokens.position()?,
            });
        } else if tokens.eat("slot") {
            let token = tokens.marked('$', "a name that starts with `$`")?;
            let name = Some(token.string()?).filter(|name| !name.is_empty()).map(Into::into);
            tokens.expect(":")?;
            let (size, align) = (tokens.number("a size")?, tokens.align_or(Align::ONE)?);
            let slot = self.func.slots.push(SlotData { size, align, name });
            if self.slots.insert(token.text, slot).is_some() {
                return token.fail(format!("`{}` is declared twice", token.text));
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Makes the blocks in the order of their labels. A label before any instruction is the entry's.
    fn collect_labels(&mut self, tokens: &Tokens<'a>) -> Parsed<()> {
        for (index, token) in tokens.rest().take_while(|(_, token)| token.text != "}") {
            if tokens.has_label(index) {
                let block = if index == 0 { self.func.entry() } else { self.func.add_block() };
                if self.blocks.insert(token.text, block).is_some() {
                    return token.fail(format!("the label `{}` appears twice", token.text));
                }
            }
        }
        Ok(())
    }

    fn block_named(&self, label: Token) -> Parsed<Block> {
        self.blocks.get(label.text).copied().map_or_else(|| label.expected("a known label"), Ok)
    }

    fn label(&mut self, tokens: &mut Tokens<'a>) -> Parsed<()> {
        self.block = self.block_named(tokens.next())?;
        if tokens.peek().text == "(" {
            tokens.list(|tokens| {
                let name = tokens.marked('%', "a parameter")?;
                tokens.expect(":")?;
                let param = self.func.add_param(self.block, tokens.ty()?);
                self.define(name, param)
            })?;
        }
        tokens.expect(":")
    }

    fn define(&mut self, name: Token<'a>, value: Value) -> Parsed<()> {
        let Some(placeholder) = self.values.insert(name.text, value) else { return Ok(()) };
        let Some(first_use) = self.undefined.remove(&placeholder) else {
            return name.fail(format!("`{}` is defined twice", name.text));
        };
        self.check_type(first_use, value, self.func.ty(placeholder))?;
        self.func.replace(placeholder, value);
        Ok(())
    }

    fn check_type(&self, token: Token, value: Value, wanted: Type) -> Parsed<Value> {
        match self.func.ty(value) {
            found if found == wanted => Ok(value),
            found => {
                token.fail(format!("`{}` has type {found}, but {wanted} is needed", token.text))
            }
        }
    }

    fn operand(&mut self, token: Token<'a>, ty: Type) -> Parsed<Value> {
        let func = &mut self.func;
        let value = match token.text.bytes().next() {
            Some(b'%') => *self.values.entry(token.text).or_insert_with(|| {
                let placeholder = func.placeholder(ty);
                self.undefined.insert(placeholder, token);
                placeholder
            }),
            Some(b'@') => func.symbol_address(self.scope.symbol(token)?),
            Some(b'$') => match self.slots.get(token.text) {
                Some(&slot) => func.slot_address(slot),
                None => return token.fail(format!("`{}` is not declared", token.text)),
            },
            _ if token.text == "poison" => func.poison(ty),
            _ => match constant_bits(token.text, ty) {
                Some(bits) => func.constant(ty, bits),
                None => return token.expected(&format!("an operand of type {ty}")),
            },
        };
        self.check_type(token, value, ty)
    }

    fn operands(
        &mut self,
        tokens: &mut Tokens<'a>,
        types: &[Type],
    ) -> Parsed<SmallVec<[Value; 3]>> {
        let read = |(index, &ty): (usize, &Type)| {
            if index > 0 {
                tokens.expect(",")?;
            }
            self.operand(tokens.next(), ty)
        };
        types.iter().enumerate().map(read).collect()
    }

    fn inst(&mut self, tokens: &mut Tokens<'a>) -> Parsed<()> {
        let mut names = SmallVec::<[Token; 2]>::new();
        while tokens.peek().text.starts_with('%') {
            names.push(tokens.next());
            if !tokens.eat(",") {
                tokens.expect("=")?;
                break;
            }
        }
        let word = tokens.next();
        let is_inst =
            |opcode: &Opcode| !matches!(opcode.shape(), Shape::Floating | Shape::Attached);
        let Some(opcode) = Opcode::from_name(word.text).filter(is_inst) else {
            return word.expected("an instruction");
        };
        let flags = tokens.marks();
        let inst = if opcode == Opcode::Call {
            self.call(tokens)?
        } else {
            self.operation(tokens, opcode)?
        };
        self.func.set_flags(inst, flags);
        self.func.set_position(inst, tokens.position()?);
        self.func.insert(inst, Place::End(self.block));
        self.spans[inst] = word.span();
        let results = self.func.results(inst);
        if !names.is_empty() && names.len() != results.len() {
            return names[0].fail(format!("the instruction has {} results", results.len()));
        }
        names.into_iter().zip(results).try_for_each(|(name, result)| self.define(name, result))
    }

    fn call(&mut self, tokens: &mut Tokens<'a>) -> Parsed<Value> {
        let callee = self.operand(tokens.next(), Type::PTR)?;
        let mut args = Vec::new();
        let signature = signature(tokens, |tokens| {
            let param = param(tokens)?;
            args.push(self.operand(tokens.next(), param.ty)?);
            Ok(param)
        })?;
        let results: Vec<_> = signature.results.iter().map(|result| result.ty).collect();
        let signature = self.scope.module.intern_signature(signature);
        let call = Call { callee, args: &args, signature, attrs: tokens.marks() };
        Ok(self.func.create_call(call, results.into_iter(), Position::unknown()))
    }

    fn operation(&mut self, tokens: &mut Tokens<'a>, opcode: Opcode) -> Parsed<Value> {
        let shape = opcode.shape();
        let is_typed = !matches!(shape, Shape::Fixed(..) | Shape::Return);
        let stated = if is_typed { tokens.ty()? } else { Type::VOID };
        let (mut args, ty) = match shape {
            Shape::Binary(_) => (self.operands(tokens, &[stated; 2])?, stated),
            Shape::Compare(_) => (self.operands(tokens, &[stated; 2])?, Type::I1),
            Shape::Select => (self.operands(tokens, &[Type::I1, stated, stated])?, stated),
            Shape::Splat => (self.operands(tokens, &[stated.lane()])?, stated),
            Shape::ExtractLane => (self.operands(tokens, &[stated, Type::I8])?, stated.lane()),
            Shape::InsertLane => {
                (self.operands(tokens, &[stated, stated.lane(), Type::I8])?, stated)
            }
            Shape::Atomic(values) => {
                (self.operands(tokens, &[Type::PTR, stated, stated][..=values])?, stated)
            }
            Shape::Load => (self.operands(tokens, &[Type::PTR])?, stated),
            Shape::Store => (self.operands(tokens, &[Type::PTR, stated])?, Type::VOID),
            Shape::Fixed(operands, result) => (self.operands(tokens, operands)?, result),
            Shape::Switch => (self.operands(tokens, &[stated])?, Type::VOID),
            Shape::Cast(..) => {
                (self.operands(tokens, &[stated])?, tokens.expect("to").and_then(|()| tokens.ty())?)
            }
            Shape::Return => {
                let results = &self.scope.module.signature(self.func.signature).results;
                let types: Vec<_> = results.iter().map(|result| result.ty).collect();
                (self.operands(tokens, &types)?, Type::VOID)
            }
            _ => (self.operands(tokens, &[stated])?, stated),
        };
        if opcode == Opcode::Jump {
            self.edge(tokens)?;
        } else if matches!(opcode, Opcode::Branch | Opcode::Switch) {
            tokens.expect(",")?;
            self.edge(tokens)?;
            while tokens.eat(",") {
                if opcode == Opcode::Switch {
                    args.push(self.operand(tokens.next(), stated)?);
                    tokens.expect("=>")?;
                }
                self.edge(tokens)?;
            }
        }
        let inst = self.func.create(opcode, ty, &args, Position::unknown());
        if opcode.has_access() {
            let align =
                tokens.align_or(if is_typed { Align::natural(stated) } else { Align::ONE })?;
            let tag = tokens.eat("as").then(|| self.scope.tag(tokens)).transpose()?;
            self.func.set_access(inst, Access { align, tag });
        }
        Ok(inst)
    }

    fn edge(&mut self, tokens: &mut Tokens<'a>) -> Parsed<()> {
        let label = tokens.next();
        let (to, start) = (self.block_named(label)?, self.edge_args.len());
        if tokens.peek().text == "(" {
            tokens.list(|tokens| {
                self.edge_args.push(tokens.next());
                Ok(())
            })?;
        }
        let weight = if tokens.eat("weight") { tokens.number("a weight")? } else { 0 };
        let args = start..self.edge_args.len();
        self.edges.push(PendingEdge { from: self.block, to, label, args, weight });
        Ok(())
    }

    fn finish(mut self) -> Parsed<(Function, SecondaryMap<Value, Span>)> {
        for PendingEdge { from, to, label, args, weight } in std::mem::take(&mut self.edges) {
            let count = self.func.params(to).len();
            if to == self.func.entry() {
                return label.fail("no edge may lead to the entry block");
            } else if args.len() != count {
                return label.fail(format!(
                    "`{}` takes {count} arguments, not {}",
                    label.text,
                    args.len()
                ));
            }
            let edge = self.func.add_edge(from, to, &[]);
            self.func.set_weight(edge, weight);
            for (index, place) in args.enumerate() {
                let arg =
                    self.operand(self.edge_args[place], self.func.ty(self.func.params(to)[index]))?;
                self.func.push_edge_arg(edge, arg);
            }
        }
        if let Some(token) = self.undefined.values().min_by_key(|token| token.span().start) {
            return token.fail(format!("`{}` is not defined", token.text));
        }
        self.func.resolve_all();
        Ok((self.func, self.spans))
    }
}
