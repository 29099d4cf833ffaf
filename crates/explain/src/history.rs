//! What one pipeline made of one function, stage by stage.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::Serialize;
use sinopia_analysis::Analyses;
use sinopia_codegen::trace::Trace;
use sinopia_emit::Assembly;
use sinopia_ir::{Function, Module};

use crate::diff::{Edit, edits};
use crate::graph::{Node, control_graph};
use crate::machine::Machine;
use crate::names::Names;
use crate::{Line, Row, line_of};

/// A function with more blocks than this has its graph drawn only as the back end gets it.
const MAX_BLOCKS_AT_EACH_STAGE: usize = 300;

/// The stages of one function.
#[derive(Default, Serialize)]
pub struct History {
    /// Every row that any stage has.
    rows: Vec<Row>,
    stages: Vec<Stage>,
    /// There is none if the function was inlined everywhere and dropped.
    pub(crate) machine: Option<Machine>,
    /// The paths of the module's files.
    pub(crate) files: Vec<String>,
    #[serde(skip)]
    names: Names,
    #[serde(skip)]
    indices: FxHashMap<Row, usize>,
    #[serde(skip)]
    listing: Vec<usize>,
}

#[derive(Serialize)]
struct Stage {
    name: &'static str,
    edits: Vec<Edit>,
    graph: Option<Vec<Node>>,
}

impl History {
    /// The history of `func` before any pass.
    pub fn new(module: &Module, func: &Function) -> Self {
        let mut history =
            Self { files: module.files.values().cloned().collect(), ..Self::default() };
        history.record("input", module, func);
        history
    }

    /// Adds `func` as the pass `name` left it, with its indices as they were before that.
    pub fn record(&mut self, name: &'static str, module: &Module, func: &Function) {
        let analyses = Analyses::default();
        let order = analyses.order(func);
        self.names.update(func, order);
        let Names { values, blocks, .. } = &self.names;
        let text = func.display(module);
        let text =
            text.renumbered(|value| values[value].unwrap_or(0), |block| blocks[block].unwrap_or(0));
        let mut rows = vec![Row::plain(text.head())];
        for &block in order.reverse_postorder() {
            rows.extend((block != func.entry()).then(|| Row::plain(text.label(block))));
            for inst in func.insts(block) {
                let (line, written) =
                    (line_of(func, func.position(inst)), text.inst(inst).to_string());
                let bare = written
                    .rsplit_once(" !")
                    .filter(|_| line.is_some())
                    .map_or(&*written, |parts| parts.0);
                rows.push(Row(format!("  {bare}"), values[inst], line));
            }
        }
        rows.push(Row::plain("}"));

        let index = |row: Row| {
            *self.indices.entry(row).or_insert_with_key(|new| {
                self.rows.push(new.clone());
                self.rows.len() - 1
            })
        };
        let listing: Vec<_> = rows.into_iter().map(index).collect();
        let edits = edits(&std::mem::replace(&mut self.listing, listing), &self.listing);
        if !edits.is_empty() {
            let graph = (order.len() <= MAX_BLOCKS_AT_EACH_STAGE)
                .then(|| control_graph(func, &analyses, &self.names));
            self.stages.push(Stage { name, edits, graph });
        }
    }

    /// Meets `func` again, when its indices may have changed. If more has, that is the stage `name`.
    pub fn resume(&mut self, name: &'static str, module: &Module, func: &Function) {
        if !self.names.recover(func, Analyses::default().order(func)) {
            self.record(name, module, func);
        }
    }

    /// Adds what the back end did with `func`, which has been [resumed](Self::resume).
    pub fn finish(&mut self, func: &Function, trace: &Trace, assembly: &Assembly) {
        if let Some(last) = self.stages.last_mut() {
            last.graph
                .get_or_insert_with(|| control_graph(func, &Analyses::default(), &self.names));
        }
        self.machine = Some(Machine::new(func, &self.names, trace, assembly));
    }

    /// The source lines that any stage has code for.
    pub(crate) fn lines(&self) -> BTreeSet<Line> {
        self.rows.iter().filter_map(|row| row.2).collect()
    }
}
