//! Profiles: how often each branch and call of a program ran. `docs/profiles.md` has the format.
//!
//! Counting and using both happen before any pass, so a profile does not depend on the pipeline.
//! What it leaves in the IR is weights on edges, and `hot` or `cold` on calls and functions.

mod instrument;

use rustc_hash::{FxHashMap, FxHashSet};
use sinopia_ir::{Attrs, Block, Edge, Function, Module, Opcode, SymbolKind, stable_hash};

pub use self::instrument::instrument;

/// What each part of a file starts with. The last byte is the version.
const MAGIC: u64 = u64::from_le_bytes(*b"sinprof1");
/// The hot counters are the largest ones that make up this share of all that was counted.
const HOT_SHARE: f64 = 0.98;
/// The greatest weight. Sums of many still fit in 32 bits.
const MAX_WEIGHT: u64 = 1 << 20;

/// A place that is counted.
#[derive(Clone, Copy)]
enum Counter {
    /// The entry, or a block with a call.
    Block(Block),
    /// An edge that has siblings.
    Edge(Edge),
}

fn counters(func: &Function) -> Vec<Counter> {
    let mut counters = Vec::new();
    for block in func.blocks() {
        if block == func.entry() || func.insts(block).any(|inst| func.opcode(inst) == Opcode::Call)
        {
            counters.push(Counter::Block(block));
        }
        if let edges @ [_, _, ..] = func.succs(block) {
            counters.extend(edges.iter().copied().map(Counter::Edge));
        }
    }
    counters
}

/// The hash of a function's name, that of where its `counters` are, and how many they are.
fn identity(module: &Module, func: &Function, counters: &[Counter]) -> [u64; 3] {
    let ends = counters.iter().flat_map(|&counter| match counter {
        Counter::Block(block) => [block, func.entry()],
        Counter::Edge(edge) => [func.source(edge), func.target(edge)],
    });
    [
        stable_hash(module.symbols[func.symbol].name.bytes()),
        stable_hash(ends.flat_map(|block| block.as_u32().to_le_bytes())),
        counters.len() as u64,
    ]
}

/// Bytes that are not a profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProfileError {
    /// They do not start as one does.
    #[error("it is not a profile that `--profile-generate` wrote, or is of a later version")]
    Foreign,
    /// They end in the middle of a run.
    #[error("the profile is cut short")]
    Truncated,
}

/// The counts of one run of a program or more, summed.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    counts: FxHashMap<[u64; 3], Vec<u64>>,
    names: FxHashSet<u64>,
    /// The least count that is hot.
    hot: u64,
}

impl Profile {
    /// Reads what the programs from [`instrument`] have written.
    pub fn parse(bytes: &[u8]) -> Result<Self, ProfileError> {
        let (words, odd) = bytes.as_chunks();
        let words: Vec<_> = words.iter().copied().map(u64::from_le_bytes).collect();
        let (mut profile, mut rest) = (Self::default(), &words[..]);
        loop {
            rest.split_off_first().filter(|&&word| word == MAGIC).ok_or(ProfileError::Foreign)?;
            profile
                .add_run(&mut rest)
                .filter(|()| odd.is_empty())
                .ok_or(ProfileError::Truncated)?;
            if rest.is_empty() {
                break;
            }
        }
        let mut all: Vec<_> = profile.counts.values().flatten().copied().collect();
        all.sort_unstable_by(|a, b| b.cmp(a));
        let mut wanted = HOT_SHARE * all.iter().map(|&count| count as f64).sum::<f64>();
        profile.hot = all
            .into_iter()
            .find(|&count| {
                wanted -= count as f64;
                wanted <= 0.0
            })
            .unwrap_or(0)
            .max(2);
        Ok(profile)
    }

    fn add_run(&mut self, words: &mut &[u64]) -> Option<()> {
        for _ in 0..*words.split_off_first()? {
            let identity @ [name, _, length] = *words.split_off(..3)?.first_chunk()?;
            let counts = words.split_off(..usize::try_from(length).ok()?)?;
            let sums = self.counts.entry(identity).or_insert_with(|| vec![0; counts.len()]);
            sums.iter_mut().zip(counts).for_each(|(sum, &count)| *sum = sum.saturating_add(count));
            self.names.insert(name);
        }
        Some(())
    }

    /// Marks `module`, which no pass has changed. Gives the names of the functions that are left as
    /// they were because they have changed since they were counted.
    pub fn apply(&self, module: &mut Module) -> Vec<String> {
        let mut stale = Vec::new();
        for symbol in module.symbols.keys() {
            let Some(mut func) = module.bodies[symbol].take() else { continue };
            let counters = counters(&func);
            let identity = identity(module, &func, &counters);
            let data = &mut module.symbols[symbol];
            match (self.counts.get(&identity), &mut data.kind) {
                (Some(counts), SymbolKind::Function { attrs, .. }) if counts[0] == 0 => {
                    *attrs |= Attrs::COLD
                }
                (Some(counts), SymbolKind::Function { attrs, .. }) => {
                    if counts.iter().any(|&count| count >= self.hot) {
                        *attrs |= Attrs::HOT;
                    }
                    self.mark(
                        &mut func,
                        &Vec::from_iter(counters.into_iter().zip(counts.iter().copied())),
                    )
                }
                _ => stale.extend(self.names.contains(&identity[0]).then(|| data.name.clone())),
            }
            module.bodies[symbol] = Some(func);
        }
        stale
    }

    fn mark(&self, func: &mut Function, counts: &[(Counter, u64)]) {
        let are_siblings = |a: &(Counter, u64), b: &(Counter, u64)| matches!((a.0, b.0), (Counter::Edge(a), Counter::Edge(b)) if func.source(a) == func.source(b));
        for group in counts.chunk_by(are_siblings).collect::<Vec<_>>() {
            let most = group.iter().map(|&(_, count)| count).max().unwrap_or(0);
            for &(counter, count) in group {
                match counter {
                    Counter::Edge(edge) if most > 0 => func.set_weight(
                        edge,
                        (u128::from(count) * u128::from(MAX_WEIGHT) / u128::from(most)) as u32 + 1,
                    ),
                    Counter::Block(block) if count == 0 => mark_calls(func, block, Attrs::COLD),
                    Counter::Block(block) if count >= self.hot => {
                        mark_calls(func, block, Attrs::HOT)
                    }
                    _ => {}
                }
            }
        }
    }
}

fn mark_calls(func: &mut Function, block: Block, mark: Attrs) {
    let mut cursor = func.cursor(block);
    while let Some(inst) = cursor.next(func) {
        if let Some(attrs) = func.as_call(inst).map(|call| call.attrs) {
            func.set_call_attrs(inst, attrs | mark);
        }
    }
}
