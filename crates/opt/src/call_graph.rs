//! The order in which functions are optimised, and what each may know of the others.
//!
//! A function waits for those that it mentions. A depth-first search cuts each cycle at one edge,
//! so even a large recursive component has parallel work. A function sees exactly the bodies that
//! it waited for, which is why the result does not depend on the number of threads.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use cranelift_entity::EntityRef;
use sinopia_analysis::Table;
use sinopia_flow::{Adjacency, DepthFirst, Graph, Groups};
use sinopia_ir::{Attrs, Function, Module, Symbol, SymbolTraits};

use crate::Usages;

/// A function on which the current run of passes has finished.
#[derive(Debug)]
pub(crate) struct Callee {
    pub body: Box<Function>,
    pub attrs: Attrs,
    pub inline_depth: usize,
    /// Computed by the first caller that wants it.
    pub summary: OnceLock<crate::passes::InlineSummary>,
}

pub(crate) struct CallGraph {
    /// The defined functions, each after those that it waits for.
    pub order: Vec<Symbol>,
    /// Sorted.
    waits_for: Groups<Symbol, Symbol>,
    waiting: Groups<Symbol, Symbol>,
    /// How often code and data mention each symbol. Being retained counts as once.
    pub mentions: Table<Symbol, u32>,
    is_defined: Vec<bool>,
    /// Whether a cycle of mentions can be reached from each function.
    reaches_cycle: Table<Symbol, bool>,
    pub finished: Vec<OnceLock<Callee>>,
}

impl CallGraph {
    pub(crate) fn new(module: &Module, usages: &Usages) -> Self {
        let count = module.symbols.len();
        let root = Symbol::new(count);
        let mut mentions = Table::new(count, 0);
        let mut last_mentioned_by = Table::new(count, root);
        let mut edges = Vec::new();
        for (symbol, _) in module.live_symbols() {
            if module.bodies[symbol].is_some() {
                edges.push((root, symbol));
                for mentioned in usages[symbol].symbols() {
                    mentions[mentioned] += 1;
                    if std::mem::replace(&mut last_mentioned_by[mentioned], symbol) != symbol
                        && module.bodies[mentioned].is_some()
                    {
                        edges.push((symbol, mentioned));
                    }
                }
            }
            mentions[symbol] +=
                u32::from(module.symbols[symbol].traits.contains(SymbolTraits::RETAINED));
            module.symbols[symbol].kind.mentions().for_each(|mentioned| mentions[mentioned] += 1);
        }
        // The search takes the last edge first, and should start from the first function.
        edges.reverse();
        let graph = Adjacency::new(count + 1, root, &edges);
        let search = DepthFirst::new(&graph);
        let mut reaches_cycle = Table::new(count + 1, false);
        for &from in search.reverse_postorder().iter().rev() {
            let mut mentioned = graph.successors(from);
            reaches_cycle[from] =
                mentioned.any(|to| reaches_cycle[to] || search.retreats(from, to));
        }
        edges.retain(|&(from, to)| from != graph.entry() && !search.retreats(from, to));
        edges.sort_unstable_by_key(|&(_, to)| to);
        Self {
            order: search.reverse_postorder()[1..].iter().rev().copied().collect(),
            waits_for: Groups::new(count, edges.iter().copied()),
            waiting: Groups::new(count, edges.iter().map(|&(from, to)| (to, from))),
            mentions,
            is_defined: module.symbols.keys().map(|symbol| module.defines(symbol)).collect(),
            reaches_cycle,
            finished: std::iter::repeat_with(OnceLock::new).take(count).collect(),
        }
    }

    pub(crate) fn callees_of(&self, caller: Symbol) -> Callees<'_> {
        Callees { graph: self, caller }
    }

    /// Calls `work` on each function after those that it waits for, on rayon's current pool.
    pub(crate) fn for_each_parallel(&self, work: &(impl Fn(Symbol) + Sync)) {
        let unfinished = |index| AtomicUsize::new(self.waits_for[Symbol::new(index)].len());
        let unfinished: Vec<_> = (0..self.finished.len()).map(unfinished).collect();
        rayon::scope(|scope| {
            for &symbol in self.order.iter().filter(|&&symbol| self.waits_for[symbol].is_empty()) {
                self.spawn(scope, symbol, &unfinished, work);
            }
        });
    }

    fn spawn<'s>(
        &'s self,
        scope: &rayon::Scope<'s>,
        symbol: Symbol,
        unfinished: &'s [AtomicUsize],
        work: &'s (impl Fn(Symbol) + Sync),
    ) {
        scope.spawn(move |scope| {
            work(symbol);
            for &caller in &self.waiting[symbol] {
                if unfinished[caller.index()].fetch_sub(1, Ordering::AcqRel) == 1 {
                    self.spawn(scope, caller, unfinished, work);
                }
            }
        });
    }
}

/// One function's view of the others.
#[derive(Clone, Copy)]
pub(crate) struct Callees<'a> {
    graph: &'a CallGraph,
    caller: Symbol,
}

impl<'a> Callees<'a> {
    pub(crate) fn get(&self, symbol: Symbol) -> Option<&'a Callee> {
        self.graph.waits_for[self.caller].binary_search(&symbol).ok()?;
        self.graph.finished[symbol.index()].get()
    }

    /// Whether the module defines `symbol`. The module cannot tell while its bodies are out.
    pub(crate) fn is_defined(&self, symbol: Symbol) -> bool {
        self.graph.is_defined[symbol.index()]
    }

    /// How many functions the module defines.
    pub(crate) fn function_count(self) -> usize {
        self.graph.order.len()
    }

    /// Whether the calls by name might lead back to this function.
    pub(crate) fn may_recur(&self) -> bool {
        self.graph.reaches_cycle[self.caller]
    }

    /// How often the module mentioned `symbol` when this run of passes began.
    pub(crate) fn mentions(&self, symbol: Symbol) -> u32 {
        self.graph.mentions[symbol]
    }
}
