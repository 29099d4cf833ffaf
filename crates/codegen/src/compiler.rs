//! The stages of the back end, in order.

use std::time::{Duration, Instant};

use sinopia_ir::Module;

use crate::buffer::{CodeBuffer, Label};
use crate::frame::Frame;
use crate::layout::Layout;
use crate::lower::{Lower, Selection};
use crate::mir::{Allocation, Place, Step};
use crate::regalloc::Allocator;
use crate::schedule::{EarlyScheduler, Scheduler};
use crate::{Emission, MachineCode, Referent, Relocation, RelocationKind, Target};

/// Why a function could not be compiled.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input uses something that the back end cannot compile.
    #[error("{0} is not supported by the back end")]
    Unsupported(String),
    /// A check of the allocation failed. This is a bug in the compiler.
    #[error("the register allocation is wrong: {0}")]
    Allocation(String),
}

/// Choices that hold for every target.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Run the list scheduler.
    pub schedule: bool,
    /// Check each allocation.
    pub verify: bool,
    /// Spend bytes on speed: pad hot loops, and copy the dispatch of a switch to the jumps to it.
    pub for_speed: bool,
    /// Let a function's last call be a jump.
    pub tail_calls: bool,
    /// Give every frame a frame pointer.
    pub frame_pointers: bool,
    /// Time the stages.
    pub time: bool,
    /// Fill [`MachineCode::map`]. The code is the same.
    pub debug: bool,
}

/// A stage of the back end.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Stage {
    /// Instruction selection.
    Select,
    /// Register allocation.
    Allocate,
    /// List scheduling.
    Schedule,
    /// Checking the allocation.
    Check,
    /// Block layout and the frame.
    Layout,
    /// Encoding and branch relaxation.
    Encode,
}

impl Stage {
    const NAMES: [&str; 6] =
        ["(select)", "(allocate)", "(schedule)", "(check allocation)", "(layout)", "(encode)"];
}

/// Times and counts, summed over functions.
#[derive(Clone, Copy, Default, Debug)]
pub struct Report {
    times: [Duration; Stage::NAMES.len()],
    counts: [u64; Report::COUNTS.len()],
}

impl Report {
    const COUNTS: [&str; 7] = [
        "instructions",
        "copies",
        "spills",
        "reloads",
        "constants",
        "reordered runs",
        "code bytes",
    ];

    /// Adds `other` to this.
    pub fn merge(&mut self, other: &Report) {
        self.times.iter_mut().zip(other.times).for_each(|(sum, time)| *sum += time);
        self.counts.iter_mut().zip(other.counts).for_each(|(sum, count)| *sum += count);
    }

    /// The time of each [`Stage`], by name.
    pub fn times(&self) -> impl Iterator<Item = (&'static str, Duration)> + use<> {
        Stage::NAMES.into_iter().zip(self.times)
    }

    /// What was emitted, by name.
    pub fn counts(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        Self::COUNTS.into_iter().zip(self.counts)
    }

    fn count(&mut self, steps: &[Step], reordered: u64, bytes: usize) {
        let [instructions, copies, spills, reloads, constants, runs, size] = &mut self.counts;
        for step in steps {
            *match step {
                Step::Inst(_) => &mut *instructions,
                Step::Move(copy) => match (copy.from, copy.to) {
                    (Place::Constant(_), _) => &mut *constants,
                    (Place::Slot(_), _) => &mut *reloads,
                    (_, Place::Slot(_)) => &mut *spills,
                    _ => &mut *copies,
                },
            } += 1;
        }
        (*runs, *size) = (reordered, bytes as u64);
    }
}

/// Compiles functions one after another, reusing its memory. The result for a function does not
/// depend on those before it.
pub struct Compiler<T: Target> {
    /// What the next function is compiled for.
    pub target: T,
    /// How it is compiled.
    pub options: Options,
    pub(crate) selection: Selection<T::Op>,
    pub(crate) allocator: Allocator,
    pub(crate) allocation: Allocation,
    early_scheduler: EarlyScheduler,
    scheduler: Scheduler,
    pub(crate) layout: Layout,
    pub(crate) frame: Frame,
    pub(crate) code: CodeBuffer,
}

impl<T: Target> Compiler<T> {
    /// A compiler for `target`.
    pub fn new(target: T, options: Options) -> Self {
        Compiler {
            target,
            options,
            selection: Selection::default(),
            allocator: Allocator::default(),
            allocation: Allocation::default(),
            early_scheduler: EarlyScheduler::default(),
            scheduler: Scheduler::default(),
            layout: Layout::default(),
            frame: Frame::default(),
            code: CodeBuffer::default(),
        }
    }

    /// Compiles `source`, which is a valid function of `module`.
    pub fn compile(
        &mut self,
        module: &Module,
        source: &sinopia_ir::Function,
    ) -> Result<(MachineCode, Report), Error> {
        let mut report = Report::default();
        let mut clock = self.options.time.then(Instant::now);
        let mut finished = |stage: Stage| {
            if let Some(start) = &mut clock {
                report.times[stage as usize] += std::mem::replace(start, Instant::now()).elapsed();
            }
        };

        self.selection.is_traced = self.options.debug;
        self.selection.allows_tail_calls = self.options.tail_calls;
        Lower::run(&self.target, module, source, &mut self.selection)?;
        finished(Stage::Select);

        let Selection { func, needs, .. } = &mut self.selection;
        let mut reordered = 0;
        if self.options.schedule {
            reordered = self.early_scheduler.run(func, self.target.cpu());
            finished(Stage::Schedule);
        }

        let file = self.frame.reserve_registers(&self.target, needs, self.options.frame_pointers);
        let (blocks, original) = (func.blocks.len(), self.options.verify.then(|| func.clone()));
        self.allocator.allocate(func, &file, &mut self.allocation);
        finished(Stage::Allocate);

        if self.options.schedule {
            reordered += self.scheduler.run(func, self.target.cpu(), &mut self.allocation);
            finished(Stage::Schedule);
        }
        if let Some(original) = original {
            self.allocator.check_colours(func, &self.allocation).map_err(Error::Allocation)?;
            crate::check::check(&original, func, &file, &self.allocation)
                .map_err(Error::Allocation)?;
            finished(Stage::Check);
        }

        self.layout.compute(func, &self.allocator.regions, blocks, &self.allocation);
        self.frame.place_slots(needs, &self.allocation)?;
        self.frame.calls =
            self.frame.shrink_wrap::<T>(func, &file, needs, &self.allocation, &self.layout);
        if self.frame.calls {
            self.frame.align = self.frame.align.max(T::STACK_ALIGN);
        }
        finished(Stage::Layout);

        let code = self.encode(source);
        finished(Stage::Encode);
        report.count(&self.allocation.steps, reordered, code.text.len());
        Ok((code, report))
    }

    fn encode(&mut self, source: &sinopia_ir::Function) -> MachineCode {
        let Selection { func, ops, pool, .. } = &self.selection;
        self.code.start(func.blocks.len(), self.options.debug);
        let end_of = |block: usize| Label((func.blocks.len() + block) as u32);
        let mut cx = Emission {
            target: &self.target,
            func,
            ops,
            allocation: &self.allocation,
            frame: &self.frame,
            code: &mut self.code,
            block: 0,
            next: None,
            framed: false,
            epilogue: None,
        };
        let aligns_loops = self.options.for_speed && self.target.cpu().loop_align > 1;
        let mut blocks = self.layout.blocks().peekable();
        while let Some(block) = blocks.next() {
            (cx.block, cx.next) = (block, blocks.peek().map(|&next| Label(next as u32)));
            if let Some(last) = self.layout.hot_loop_end(block).filter(|_| aligns_loops) {
                cx.code.align_loop(self.target.cpu().loop_align, end_of(last));
            }
            cx.code.bind(Label(block as u32));
            if cx.framed != self.frame.is_framed_on_entry(block) {
                cx.framed = !cx.framed;
                T::restate_unwind(&mut cx);
            }
            if self.frame.has_prologue(block) {
                T::prologue(&mut cx);
                cx.framed = true;
            }
            T::encode_block(&mut cx);
            // The jump onward counts as a last step.
            cx.code.start_step();
            let onward = func.ends_in_jump(block).then(|| Label(func.edges_of(block)[0].to));
            if let Some(onward) = onward.filter(|&onward| cx.next != Some(onward)) {
                let is_wanted = self.options.for_speed && !pool.tables.is_empty();
                match is_wanted
                    .then(|| self.layout.dispatch_from(func, &self.allocation, onward.0))
                    .flatten()
                {
                    Some(blocks)
                        if blocks.iter().all(|&block| !self.frame.has_prologue(block as usize)) =>
                    {
                        encode_again(&mut cx, blocks)
                    }
                    _ => cx.code.branch(T::ALWAYS, onward),
                }
            }
            cx.code.bind(end_of(block));
        }

        let frame_base = self.options.debug.then(|| T::frame_base(&mut cx));
        let text = self.code.finish::<T>();
        let mut pool_relocations = Vec::new();
        for table in &pool.tables {
            let edges = func.edges_of(table.block as usize);
            for (index, &edge) in (0..).zip(&pool.entries[table.entries.range()]) {
                let target = self.code.label_offset(Label(edges[edge as usize].to));
                pool_relocations.push(Relocation {
                    offset: table.offset + 4 * index,
                    kind: RelocationKind::Relative,
                    referent: Referent::Text,
                    addend: i64::from(target) + 4 * i64::from(index),
                });
            }
        }
        MachineCode {
            symbol: source.symbol,
            text,
            align: self.code.alignment().max(T::FUNCTION_ALIGN),
            relocations: self.code.final_relocations(),
            pool: pool.bytes.clone(),
            pool_align: pool.align,
            pool_relocations,
            unwind: self.code.final_unwind(),
            listing: None,
            map: frame_base.map(|base| self.source_map(source, base)).unwrap_or_default(),
        }
    }
}

/// Encodes a copy of `blocks`, each of which falls into the next.
fn encode_again<T: Target>(cx: &mut Emission<T>, blocks: &[u32]) {
    let steps = cx.code.steps.take();
    for (index, &block) in blocks.iter().enumerate() {
        (cx.block, cx.next) = (block as usize, blocks.get(index + 1).copied().map(Label));
        T::encode_block(cx);
    }
    cx.code.steps = steps;
}
