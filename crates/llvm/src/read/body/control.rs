//! Labels, terminators and `phi`.

use rustc_hash::FxHashSet;
use sinopia_ir::{Block, Builder, Opcode, Place, Type, Value, evaluate};
use smallvec::SmallVec;

use super::{Body, Values};
use crate::read::cursor::Parsed;
use crate::read::types::Ty;

/// The weights of the edge that `llvm.expect` favours, and of the other.
const EXPECTED_WEIGHTS: [u32; 2] = [2000, 1];

/// What a `phi` gives one parameter on the way from one label.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PhiArgument {
    to: Block,
    from: Block,
    param: Value,
    value: Value,
}

impl Body<'_, '_> {
    pub(super) fn finish_block(&mut self) -> Parsed<()> {
        let last = self.builder.block();
        if last != self.label {
            self.split_from.insert(last, self.label);
        }
        if self.builder.func.is_terminated(last) {
            Ok(())
        } else {
            self.cursor.fail("the block before this has no terminator")
        }
    }

    pub(super) fn start_block(&mut self) -> Parsed<()> {
        self.finish_block()?;
        let (start, place) = (self.cursor, self.label_place()?);
        self.label = self.reader.locals.block(self.builder.func, place, true, start)?.0;
        self.builder.switch_to(self.label);
        Ok(())
    }

    /// Reads `%label`, and tells whether that is behind.
    #[inline]
    fn block(&mut self) -> Parsed<(Block, bool)> {
        let (start, place) = (self.cursor.at, self.reader.locals.place(&mut self.cursor)?);
        self.reader.locals.block(self.builder.func, place, false, self.cursor.back_at(start))
    }

    /// Reads `label %label`, and adds the edge there.
    #[inline]
    fn edge(&mut self) -> Parsed<bool> {
        self.cursor.expect_word("label")?;
        let (target, is_behind) = self.block()?;
        self.builder.func.add_edge(self.builder.block(), target, &[]);
        Ok(is_behind)
    }

    /// Reads the metadata of a terminator.
    #[inline]
    fn annotate_edges(&mut self, goes_back: bool) -> Parsed<()> {
        let (attachments, metadata) = (self.attachments()?, &self.reader.symbols.metadata);
        self.must_progress &= !goes_back
            || attachments.loop_options.is_some_and(|options| metadata.loop_must_progress(options));
        if let Some(weights) = attachments.weights {
            self.weigh(&metadata.branch_weights(weights));
        }
        Ok(())
    }

    fn weigh(&mut self, weights: &[u32]) {
        let edges = self.builder.func.succs(self.builder.block()).to_vec();
        if edges.len() == weights.len() {
            edges
                .into_iter()
                .zip(weights)
                .for_each(|(edge, &weight)| self.builder.func.set_weight(edge, weight.max(1)));
        }
    }

    pub(super) fn branch(&mut self) -> Parsed<()> {
        if self.cursor.peek() == b'l' {
            self.builder.effect(Opcode::Jump, &[]);
            return self.edge().and_then(|goes_back| self.annotate_edges(goes_back));
        }
        let condition = self.typed_scalar()?;
        self.builder.effect(Opcode::Branch, &[condition]);
        let mut goes_back = false;
        for _ in 0..2 {
            self.cursor.expect(b',')?;
            goes_back |= self.edge()?;
        }
        if let Some(is_likely) = self
            .expectation
            .take()
            .and_then(|expectation| self.expected_truth(condition, expectation))
        {
            let [heavy, light] = EXPECTED_WEIGHTS;
            self.weigh(&if is_likely { [heavy, light] } else { [light, heavy] });
        }
        self.annotate_edges(goes_back)
    }

    fn expected_truth(&self, condition: Value, (value, expected): (Value, Value)) -> Option<bool> {
        let func = &*self.builder.func;
        let expected = func.as_constant(expected)?;
        match *func.args(condition) {
            _ if condition == value => Some(expected != 0),
            [left, right]
                if left == value
                    && func.opcode(condition).is_int_compare()
                    && func.ty(left).is_int() =>
            {
                Some(
                    evaluate(func.operation(condition), &[Some(expected), func.as_constant(right)])
                        .ok()??
                        != 0,
                )
            }
            _ => None,
        }
    }

    pub(super) fn switch(&mut self) -> Parsed<()> {
        let mut operands = vec![self.typed_scalar()?];
        self.cursor.expect(b',')?;
        let mut goes_back = self.edge()?;
        self.cursor.expect(b'[')?;
        self.cursor.skip_blank_lines();
        while !self.cursor.eat(b']') {
            operands.push(self.typed_scalar()?);
            self.cursor.expect(b',')?;
            goes_back |= self.edge()?;
            self.cursor.skip_blank_lines();
        }
        self.builder.effect(Opcode::Switch, &operands);
        self.annotate_edges(goes_back)
    }

    /// The address of a label is a small number, so `indirectbr` is a switch with no default.
    pub(super) fn computed_goto(&mut self) -> Parsed<()> {
        let address = self.typed_scalar()?;
        let mut operands = vec![self.builder.reinterpret(address, Type::I64)];
        let (block, nowhere) = (self.builder.block(), self.builder.func.add_block());
        Builder::at_end(self.builder.func, nowhere).unreachable();
        self.builder.func.add_edge(block, nowhere, &[]);
        self.cursor.expect(b',')?;
        self.cursor.expect(b'[')?;
        let (mut seen, mut is_first) = (FxHashSet::default(), true);
        while self.cursor.more(b']', std::mem::take(&mut is_first))? {
            self.cursor.expect_word("label")?;
            let (name, target) = (self.cursor.clone().marked(b'%')?, self.block()?.0);
            if let Some(&number) = self
                .reader
                .symbols
                .outline
                .label_addresses
                .get(&(self.name, name))
                .filter(|&&number| seen.insert(number))
            {
                operands.push(self.builder.func.constant(Type::I64, number.into()));
                self.builder.func.add_edge(block, target, &[]);
            }
        }
        self.builder.effect(Opcode::Switch, &operands);
        self.must_progress = false;
        Ok(())
    }

    pub(super) fn ret(&mut self) -> Parsed<()> {
        let mut results = Values::new();
        if self.reader.types.parse(&mut self.cursor)? != Ty::VOID && self.result != Ty::VOID {
            let values = self.operand(self.result)?;
            self.send(self.result, &values, &mut results)?;
        }
        self.builder.ret(&results);
        Ok(())
    }

    pub(super) fn phi(&mut self) -> Parsed<Values> {
        self.flags();
        let (ty, to, func) = (self.ty()?, self.label, &*self.builder.func);
        let Some(entry_end) = func.last(func.entry()).filter(|_| to != func.entry()) else {
            return self.cursor.fail("the entry block has no `phi`");
        };
        let params: Values = self
            .part_types(ty)?
            .into_iter()
            .map(|part| self.builder.func.add_param(to, part))
            .collect();
        // What a constant expression needs must be computed before the edge.
        let place = std::mem::replace(&mut self.builder.place, Place::Before(entry_end));
        while self.cursor.eat(b'[') {
            let values = self.operand(ty)?;
            self.cursor.expect(b',')?;
            let from = self.block()?.0;
            self.cursor.expect(b']')?;
            self.phi_arguments.extend(
                params.iter().zip(values).map(|(&param, value)| PhiArgument {
                    to,
                    from,
                    param,
                    value,
                }),
            );
            self.eat_operand_comma();
        }
        self.builder.place = place;
        Ok(params)
    }

    /// Gives the edges their arguments. One that lacks some is left for the verifier.
    pub(super) fn connect_phis(&mut self) {
        self.phi_arguments.sort_unstable();
        self.phi_arguments.dedup_by_key(|argument| (argument.to, argument.from, argument.param));
        let func = &mut *self.builder.func;
        for arguments in self.phi_arguments.chunk_by(|a, b| a.to == b.to) {
            for edge in func.preds(arguments[0].to).collect::<SmallVec<[_; 4]>>() {
                let from =
                    self.split_from.get(&func.source(edge)).copied().unwrap_or(func.source(edge));
                let first = arguments.partition_point(|argument| argument.from < from);
                arguments[first..]
                    .iter()
                    .take_while(|argument| argument.from == from)
                    .for_each(|argument| func.push_edge_arg(edge, argument.value));
            }
        }
    }
}
