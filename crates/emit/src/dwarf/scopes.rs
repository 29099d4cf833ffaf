//! The entry of a function, and the tree of inlined calls and blocks under it.
//!
//! An instruction knows only its position. The frames of that say which calls it was inlined
//! through, and in each frame its line and column say which scopes it is in.

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use gimli::write::{self, AttributeValue, Expression, RangeList, UnitEntryId};
use rustc_hash::FxHashMap;
use sinopia_codegen::MachineCode;
use sinopia_ir::debug::{DebugInfo, Declaration, Scope, Variable};
use sinopia_ir::{Frame, FrameData, Function, Linkage, Position};

use super::{Writer, address};

/// Past this depth a scope joins the one around it, since readers of DWARF recurse.
const MAX_DEPTH: usize = 128;

/// The frame of the code that `func` was written with.
pub(super) fn own_frame(func: &Function) -> Option<(Frame, &FrameData)> {
    let outermost = || func.frames.iter().filter(|(_, frame)| !frame.called_at.is_known());
    outermost().find(|(_, frame)| frame.function == func.symbol).or(outermost().next())
}

/// The function, an inlined call or a block.
struct Node<'a> {
    parent: usize,
    depth: usize,
    frame: Frame,
    /// What a block covers.
    scope: Option<&'a Scope>,
    variables: Vec<Variable>,
    code: Vec<Range<u32>>,
}

#[derive(Default)]
struct Tree<'a> {
    /// The function is the first, and each comes after its parent.
    nodes: Vec<Node<'a>>,
    /// The node of each frame, and after it those of its blocks, in the order of their starts.
    frames: SecondaryMap<Frame, Range<usize>>,
}

impl<'a> Tree<'a> {
    fn new(debug: &'a DebugInfo, func: &Function, own: Frame) -> Self {
        let mut tree = Self::default();
        tree.add_frame(debug, func, own, 0);
        for (frame, data) in func.frames.iter().filter(|(_, data)| data.called_at.is_known()) {
            let parent = tree.node_at(data.called_at);
            if tree.nodes[parent].depth < 2 * MAX_DEPTH {
                tree.add_frame(debug, func, frame, parent);
            }
        }
        tree
    }

    fn add(&mut self, parent: usize, frame: Frame, scope: Option<&'a Scope>) -> usize {
        let depth = self.nodes.get(parent).map_or(0, |parent| parent.depth + 1);
        self.nodes.push(Node {
            parent,
            depth,
            frame,
            scope,
            variables: Vec::new(),
            code: Vec::new(),
        });
        self.nodes.len() - 1
    }

    fn add_frame(&mut self, debug: &'a DebugInfo, func: &Function, frame: Frame, parent: usize) {
        let source = func.frames[frame].source.map(|source| &debug.functions[source]);
        let mut variables = source.map_or_else(Vec::new, |source| source.variables.clone());
        let scope = |variable: Variable| debug.variables[variable].scope.as_ref();
        variables.sort_by_key(|&variable| {
            scope(variable).map(|scope| (scope.start(), Reverse(scope.end())))
        });
        let first = self.add(parent, frame, None);
        let mut node = first;
        for variable in variables {
            if let Some(scope) = scope(variable) {
                node = self.around(node, *scope.start());
                if self.nodes[node].scope != Some(scope) && self.nodes[node].depth < MAX_DEPTH {
                    node = self.add(node, frame, Some(scope));
                }
            }
            self.nodes[node].variables.push(variable);
        }
        self.frames[frame] = first..self.nodes.len();
    }

    /// The first of `node` and those above it that covers `point`.
    fn around(&self, mut node: usize, point: (u32, u32)) -> usize {
        while self.nodes[node].scope.is_some_and(|scope| !scope.contains(&point)) {
            node = self.nodes[node].parent;
        }
        node
    }

    fn node_at(&self, position: Position) -> usize {
        let (nodes, point) =
            (self.frames[position.frame].clone(), (position.line, position.column));
        let has_begun = |node: &Node| node.scope.is_none_or(|scope| *scope.start() <= point);
        let begun = self.nodes[nodes.clone()].partition_point(has_begun);
        self.around(nodes.start + begun.saturating_sub(1), point)
    }

    fn cover(&mut self, position: Position, bytes: Range<u32>) {
        let mut node = self.node_at(position);
        while node != 0 {
            let Node { parent, code, .. } = &mut self.nodes[node];
            match code.last_mut() {
                Some(last) if last.end == bytes.start => last.end = bytes.end,
                _ => code.push(bytes.clone()),
            }
            node = *parent;
        }
    }
}

impl Writer<'_> {
    pub(super) fn function(
        &mut self,
        func: &Function,
        own: &Declaration,
        rows: &[(u32, Position)],
        code: &MachineCode,
    ) {
        let (size, root) = (code.text.len() as u32, self.dwarf.unit.root());
        let entry = self.declare(root, gimli::DW_TAG_subprogram, own);
        self.set(entry, gimli::DW_AT_low_pc, AttributeValue::Address(address(code.symbol)));
        self.set_number(entry, gimli::DW_AT_high_pc, size);
        self.set(entry, gimli::DW_AT_prototyped, AttributeValue::FlagPresent);
        if self.module.symbols[code.symbol].linkage != Linkage::Internal {
            self.set(entry, gimli::DW_AT_external, AttributeValue::FlagPresent);
        }
        if let Some((register, offset)) = code.map.frame_base {
            let mut base = Expression::new();
            base.op_breg(gimli::Register(register), offset.into());
            self.set(entry, gimli::DW_AT_frame_base, AttributeValue::Exprloc(base));
        }

        let Some((own_frame, _)) = own_frame(func) else { return };
        let mut tree = Tree::new(&self.module.debug, func, own_frame);
        let ends = rows.iter().skip(1).map(|row| row.0).chain([size]);
        for (&(start, position), end) in rows.iter().zip(ends).filter(|(row, end)| row.0 < *end) {
            tree.cover(position, start..end);
        }
        let homes = func.bindings.iter().map(|each| ((each.frame, each.variable), func.home(each)));
        let homes: FxHashMap<_, _> = homes.collect();
        let mut entries = vec![entry; tree.nodes.len()];
        for (index, node) in tree.nodes.iter().enumerate() {
            if index > 0 && node.code.is_empty() {
                continue;
            } else if index > 0 {
                entries[index] = self.scope(entries[node.parent], func, node);
            }
            for &variable in &node.variables {
                let entry = self.variable(entries[index], variable);
                if let Some(&home) = homes.get(&(node.frame, variable)) {
                    self.locate(entry, func, code, home);
                }
            }
        }
    }

    fn scope(&mut self, parent: UnitEntryId, func: &Function, node: &Node) -> UnitEntryId {
        let entry = match node.scope {
            Some(_) => self.add(parent, gimli::DW_TAG_lexical_block, None),
            None => self.inlined_call(parent, func, &func.frames[node.frame]),
        };
        let pair = |code: &Range<u32>| write::Range::OffsetPair {
            begin: code.start.into(),
            end: code.end.into(),
        };
        let base = write::Range::BaseAddress { address: address(func.symbol) };
        let ranges = RangeList([base].into_iter().chain(node.code.iter().map(pair)).collect());
        let ranges = self.dwarf.unit.ranges.add(ranges);
        self.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
        entry
    }

    fn inlined_call(
        &mut self,
        parent: UnitEntryId,
        func: &Function,
        frame: &FrameData,
    ) -> UnitEntryId {
        let (module, root, key) =
            (self.module, self.dwarf.unit.root(), (frame.source, frame.function));
        let origin = self.inlined.get(&key).copied().unwrap_or_else(|| {
            let tag = gimli::DW_TAG_subprogram;
            let origin = match frame.source {
                Some(source) => {
                    self.declare(root, tag, &module.debug.functions[source].declaration)
                }
                None => self.add(root, tag, Some(&module.symbols[frame.function].name)),
            };
            self.set(origin, gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
            *self.inlined.entry(key).or_insert(origin)
        });
        let entry = self.add(parent, gimli::DW_TAG_inlined_subroutine, None);
        self.set(entry, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
        self.set_file(entry, gimli::DW_AT_call_file, func.frames[frame.called_at.frame].file);
        self.set_number(entry, gimli::DW_AT_call_line, frame.called_at.line);
        self.set_number(entry, gimli::DW_AT_call_column, frame.called_at.column);
        entry
    }
}
