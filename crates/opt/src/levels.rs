//! The pipeline of each optimisation level.

use std::sync::OnceLock;

use crate::{Goal, Pipeline};

/// All of -O1.
const QUICK: &[&str] =
    &["inline-small", "sroa", "constant-queries", "simplify-cfg", "combine", "global-dce"];

/// Runs callees first, so that the inliner sees each at its true size. What is inlined passes
/// through here again in each caller, so only cheap passes belong.
const SIMPLIFY: &[&str] = &[
    "libc-calls", // A slot that is only given to `memcpy` can then be promoted.
    "inline-small",
    "sroa", // With the slots whose addresses went only to inlined calls.
    "simplify-cfg",
    "early-cse",
    "combine",
    "simplify-cfg",
    "tail-recursion",
    "infer-attrs", // For the callers.
    "global-dce",  // What was inlined everywhere is optimised no further.
];

/// Carries constants from callers to callees, now that each call shows what it passes.
const SPECIALIZE: &[&str] = &[
    "arguments",
    "globals", // Some addresses are no longer passed.
    "inline",  // Alone in its run, so that a chain of functions with one use each is only copied.
    "global-dce",
];

/// Runs once on each function that is left.
const OPTIMIZE: &[&str] = &[
    "sroa",
    "constant-queries", // Inlining has shown all the constants that it can.
    "float-tests",
    "sccp",
    "thread-jumps",
    "simplify-cfg",
    "switches",
    "ranges", // A loop's test bounds its body only while it is at the top.
    "if-convert",
    "rotate",
    "simplify-cfg",
    "unroll",
    "combine",
    "reassociate", // Groups the invariant terms for `licm`.
    "licm",
    "unswitch", // Its conditions are outside the loop by now.
    "gvn",
    "ranges", // Tests of values that were loaded twice.
    "simplify-cfg",
    "thread-jumps",
    "rotate", // The second test of a loop that had two.
    "unroll", // Bounds that were in memory.
    "licm",   // What a decided branch no longer guards.
    "dse",
    "merge-bytes", // `gvn` has given neighbouring addresses one base.
    "if-convert",
    "loop-idioms",
    "combine",
    "dce",
    "simplify-cfg",
];

/// Saves more bytes than time, so -O2 does without.
const HOIST: &[&str] = &["gvn-hoist", "simplify-cfg"];

/// Shapes the code for the machine, which hides what it means from the other passes.
const FINISH: &[&str] = &[
    "vectorize", // Only now is a loop's body as simple as it gets.
    "slp",
    "unroll-twice",
    "reduce-strength",
    "sink",
    "global-dce",
];

/// Takes the place of those three at -Os. A search for the least size found this order.
#[rustfmt::skip]
const SHRINK: &[&str] = &[
    "sroa", "constant-queries", "float-tests", "gvn-hoist", "gvn", "thread-jumps", "gvn-hoist",
    "sccp", "ranges", "simplify-cfg", "slp", "if-convert", "licm", "switches",
    "combine", "thread-jumps", "ranges", "rotate", "gvn", "simplify-cfg", "loop-idioms",
    "early-cse", "gvn-hoist", "sccp", "thread-jumps", "sink", "merge-bytes", "rotate",
    "dse", "ranges", "combine", "thread-jumps", "dce", "simplify-cfg", "if-convert",
    "global-dce",
];

/// Optimises again a function whose expressions the search has respelled. Its loops stay as they are.
const CLEAN_UP: &[&str] = &[
    "early-cse",
    "reassociate",
    "combine",
    "early-cse",
    "simplify-cfg",
    "licm",
    "combine",
    "sink",
];

/// Runs before each round of -O3: once while loops have their tests at the top, and once when loads
/// that repeat have become one value.
const RELATE: &[&str] = &["relations", "simplify-cfg"];

/// A standard pipeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Level {
    /// No pass.
    O0,
    /// Inlining and cheap clean-up.
    O1,
    /// Fast code.
    #[default]
    O2,
    /// Fast code, from more rounds.
    O3,
    /// Small code.
    Os,
}

impl Level {
    /// Every level.
    pub const ALL: [Self; 5] = [Self::O0, Self::O1, Self::O2, Self::O3, Self::Os];

    /// How pipelines name it, such as `O2`.
    pub fn name(self) -> &'static str {
        ["O0", "O1", "O2", "O3", "Os"][self as usize]
    }

    /// The level that pipelines call `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|level| level.name() == name)
    }

    /// What its passes aim for.
    pub fn goal(self) -> Goal {
        if self == Self::Os { Goal::Size } else { Goal::Speed }
    }

    /// Its passes.
    pub fn pipeline(self) -> Pipeline {
        let stages: &[&[&str]] = match self {
            Self::O0 => &[],
            Self::O1 => &[QUICK],
            Self::O2 => &[SIMPLIFY, SPECIALIZE, OPTIMIZE, FINISH],
            Self::Os => &[SIMPLIFY, SPECIALIZE, SHRINK],
            Self::O3 => &[SIMPLIFY, SPECIALIZE, RELATE, OPTIMIZE, HOIST, RELATE, OPTIMIZE, FINISH],
        };
        static PIPELINES: [OnceLock<Pipeline>; Level::ALL.len()] = [const { OnceLock::new() }; _];
        PIPELINES[self as usize].get_or_init(|| pipeline_of(&stages.concat())).clone()
    }

    /// The forward step of the search that `-O3` and `-Os` end with.
    pub fn clean_up() -> Pipeline {
        pipeline_of(CLEAN_UP)
    }
}

fn pipeline_of(names: &[&str]) -> Pipeline {
    names.join(",").parse().expect("the levels name only passes that exist")
}
