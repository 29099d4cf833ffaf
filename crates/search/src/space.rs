//! The programs that orders of passes make of one function, remembered so that orders share work.
//!
//! An order is a walk through this graph. It runs a pass only on an edge that no walk has taken:
//! not on a prefix that it shares, nor after it has come to a known program by another way.

use rustc_hash::FxHashMap;
use sinopia_ir::{Function, Module};
use sinopia_opt::FunctionRun;

use crate::search::size_limit;
use crate::{Error, Score, Search, structural_hash};

/// An edge that has not been taken.
const UNKNOWN: u32 = u32::MAX;
/// An edge to a program that has grown past the limit.
const BLOATED: u32 = u32::MAX - 1;

struct Program {
    func: Function,
    score: Option<Score>,
    /// The program that each move leads to.
    next: Box<[u32]>,
}

pub(crate) struct Space<'a> {
    search: &'a Search<'a>,
    module: &'a Module,
    programs: Vec<Program>,
    by_hash: FxHashMap<u64, u32>,
    /// Past this many programs, all but the first are forgotten.
    room: usize,
}

impl<'a> Space<'a> {
    pub(crate) fn new(
        search: &'a Search<'a>,
        module: &'a Module,
        start: &Function,
        room: usize,
    ) -> Self {
        let mut space =
            Self { search, module, programs: Vec::new(), by_hash: FxHashMap::default(), room };
        space.intern(start);
        space
    }

    fn intern(&mut self, func: &Function) -> u32 {
        *self.by_hash.entry(structural_hash(func)).or_insert_with(|| {
            let next = vec![UNKNOWN; self.search.moves.len()].into();
            self.programs.push(Program { func: func.clone(), score: None, next });
            self.programs.len() as u32 - 1
        })
    }

    /// The score of what the moves with these numbers make of the start.
    pub(crate) fn follow(&mut self, order: &[usize]) -> Result<Score, Error> {
        if self.programs.len() > self.room {
            *self = Self::new(self.search, self.module, &self.programs[0].func, self.room);
        }
        let (search, module) = (self.search, self.module);
        let mut at = 0;
        // While the walk is on new edges, one copy of the function goes along with it.
        let mut run: Option<FunctionRun<'_>> = None;
        for &step in order {
            let mut next = self.programs[at].next[step];
            if next == UNKNOWN {
                let here =
                    || FunctionRun::alone(self.programs[at].func.clone(), module, &search.options);
                let running = run.get_or_insert_with(here);
                let changed = running.steps(&search.moves[step..=step])?;
                let is_bloated =
                    running.function().inst_count() > size_limit(&self.programs[0].func);
                next = if is_bloated {
                    BLOATED
                } else if changed {
                    self.intern(running.function())
                } else {
                    at as u32
                };
                self.programs[at].next[step] = next;
            } else if next != at as u32 {
                run = None;
            }
            if next == BLOATED {
                return Ok(Score::WORST);
            }
            at = next as usize;
        }
        let Program { func, score, .. } = &mut self.programs[at];
        Ok(*score.get_or_insert_with(|| Score::of(func, &search.cpu)))
    }
}
