//! Gathers a function's bytes, and gives each branch its shortest form.
//!
//! Everything but branches and padding is encoded once, straight away. Those two are kept as gaps of
//! unknown size. Branches start short and only ever grow, so the sizes settle; a function that is
//! slow to settle has its remaining branches made long enough for any distance within it.

use crate::{Relocation, UnwindRule};

const MAX_ROUNDS: usize = 12;
const CACHE_LINE: u32 = 64;

/// A place in the code. The first labels are the starts of the blocks, by number; then their ends.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Label(pub u32);

/// How a target encodes what has no size until the layout is known.
pub trait BranchEncoding {
    /// The condition of an unconditional jump. Other conditions mean what the target likes.
    const ALWAYS: u32;

    /// The size of a branch to `distance` bytes from its own start.
    fn branch_size(condition: u32, distance: i64) -> u32;
    /// Appends a branch of this size, which is at least what [`Self::branch_size`] asked for.
    fn encode_branch(condition: u32, distance: i64, size: u32, text: &mut Vec<u8>);
    /// Appends instructions that do nothing.
    fn encode_padding(size: u32, text: &mut Vec<u8>);
}

/// A position among the fixed bytes, after this many gaps.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mark {
    offset: u32,
    gaps: u32,
}

#[derive(Clone, Copy)]
enum Filling {
    Branch(u32, Label),
    /// Aligns a loop that ends at the label.
    Align(u32, Label),
}

struct Gap {
    offset: u32,
    size: u32,
    filling: Filling,
}

/// Code that is being written.
#[derive(Default)]
pub struct CodeBuffer {
    /// The bytes, without branches and padding.
    pub bytes: Vec<u8>,
    gaps: Vec<Gap>,
    /// The total size of the first so many gaps.
    growth: Vec<u32>,
    labels: Vec<Mark>,
    relocations: Vec<(Mark, Relocation)>,
    unwind: Vec<(Mark, UnwindRule)>,
    /// Where each step starts, if anyone asked.
    pub(crate) steps: Option<Vec<Mark>>,
}

impl CodeBuffer {
    pub(crate) fn start(&mut self, blocks: usize, notes_steps: bool) {
        self.steps = notes_steps.then(Vec::new);
        self.bytes.clear();
        self.gaps.clear();
        self.relocations.clear();
        self.unwind.clear();
        crate::table::reset(&mut self.labels, 2 * blocks, Mark::default());
    }

    fn mark(&self) -> Mark {
        Mark { offset: self.bytes.len() as u32, gaps: self.gaps.len() as u32 }
    }

    /// Notes that the code of a [`Step`](crate::mir::Step) starts here.
    #[inline]
    pub fn start_step(&mut self) {
        let mark = self.mark();
        self.steps.iter_mut().for_each(|steps| steps.push(mark));
    }

    /// Where each step started, once the branches are relaxed.
    pub(crate) fn step_offsets(&self) -> impl Iterator<Item = u32> {
        self.steps.iter().flatten().map(|&mark| self.offset(mark))
    }

    /// A label that is yet to be bound.
    pub fn new_label(&mut self) -> Label {
        self.labels.push(Mark::default());
        Label(self.labels.len() as u32 - 1)
    }

    /// Puts `label` here.
    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.mark();
    }

    /// Appends a branch.
    pub fn branch(&mut self, condition: u32, to: Label) {
        self.gap(Filling::Branch(condition, to));
    }

    /// Aligns the loop that runs from here to `end`, and keeps it within a cache line if it fits one.
    pub(crate) fn align_loop(&mut self, bytes: u32, end: Label) {
        self.gap(Filling::Align(bytes, end));
    }

    fn gap(&mut self, filling: Filling) {
        self.gaps.push(Gap { offset: self.bytes.len() as u32, size: 0, filling });
    }

    /// Notes a relocation, whose offset is counted from here.
    pub fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push((self.mark(), relocation));
    }

    /// Notes a rule that holds from here on.
    pub fn unwind(&mut self, rule: UnwindRule) {
        self.unwind.push((self.mark(), rule));
    }

    fn offset(&self, mark: Mark) -> u32 {
        mark.offset + self.growth[mark.gaps as usize]
    }

    /// Where `label` is, once the branches are relaxed.
    pub(crate) fn label_offset(&self, label: Label) -> u32 {
        self.offset(self.labels[label.0 as usize])
    }

    fn distance(&self, gap: usize, to: Label) -> i64 {
        i64::from(self.label_offset(to)) - i64::from(self.gaps[gap].offset + self.growth[gap])
    }

    /// The size of the loop from the padding `gap` to `end`, if a cache line can hold it.
    fn short_loop(&self, gap: usize, end: Label) -> Option<u32> {
        let end = self.labels[end.0 as usize];
        let fixed = Some(end.offset - self.gaps[gap].offset).filter(|&size| size <= CACHE_LINE)?;
        let inner = self.gaps[gap + 1..end.gaps as usize].iter().take(CACHE_LINE as usize);
        let branches = inner.filter(|gap| matches!(gap.filling, Filling::Branch(..)));
        Some(fixed + branches.map(|gap| gap.size).sum::<u32>()).filter(|&size| size <= CACHE_LINE)
    }

    /// The alignment that the padding takes for granted.
    pub(crate) fn alignment(&self) -> u32 {
        let assumed = |(index, gap): (usize, &Gap)| match gap.filling {
            Filling::Align(_, end) if self.short_loop(index, end).is_some() => CACHE_LINE,
            Filling::Align(align, _) => align,
            Filling::Branch(..) => 1,
        };
        self.gaps.iter().enumerate().map(assumed).fold(1, u32::max)
    }

    fn relax<T: BranchEncoding>(&mut self) {
        for gap in &mut self.gaps {
            if let Filling::Branch(condition, _) = gap.filling {
                gap.size = T::branch_size(condition, 0);
            }
        }
        for round in 0.. {
            self.growth.clear();
            let mut growth = 0;
            for index in 0..self.gaps.len() {
                self.growth.push(growth);
                if let Filling::Align(align, end) = self.gaps[index].filling {
                    let here = self.gaps[index].offset + growth;
                    let start = here.next_multiple_of(align);
                    let straddles = self
                        .short_loop(index, end)
                        .is_some_and(|size| start % CACHE_LINE + size > CACHE_LINE);
                    self.gaps[index].size =
                        if straddles { start.next_multiple_of(CACHE_LINE) } else { start } - here;
                }
                growth += self.gaps[index].size;
            }
            self.growth.push(growth);
            let mut settled = true;
            for index in 0..self.gaps.len() {
                let Filling::Branch(condition, to) = self.gaps[index].filling else { continue };
                let mut distance = self.distance(index, to);
                if round == MAX_ROUNDS {
                    distance = self.bytes.len() as i64 + i64::from(growth);
                }
                let size = T::branch_size(condition, distance);
                if size > self.gaps[index].size {
                    self.gaps[index].size = size;
                    settled = false;
                }
            }
            if settled {
                break;
            }
        }
    }

    /// Relaxes the branches and returns the text.
    pub(crate) fn finish<T: BranchEncoding>(&mut self) -> Vec<u8> {
        self.relax::<T>();
        let mut text = Vec::with_capacity(self.offset(self.mark()) as usize);
        let mut copied = 0;
        for (index, gap) in self.gaps.iter().enumerate() {
            text.extend_from_slice(&self.bytes[copied..gap.offset as usize]);
            copied = gap.offset as usize;
            match gap.filling {
                Filling::Align(..) => T::encode_padding(gap.size, &mut text),
                Filling::Branch(condition, to) => {
                    T::encode_branch(condition, self.distance(index, to), gap.size, &mut text);
                }
            }
        }
        text.extend_from_slice(&self.bytes[copied..]);
        text
    }

    pub(crate) fn final_relocations(&self) -> Vec<Relocation> {
        let settle =
            |&(mark, r): &(_, Relocation)| Relocation { offset: self.offset(mark) + r.offset, ..r };
        self.relocations.iter().map(settle).collect()
    }

    pub(crate) fn final_unwind(&self) -> Vec<(u32, UnwindRule)> {
        self.unwind.iter().map(|&(mark, rule)| (self.offset(mark), rule)).collect()
    }
}
