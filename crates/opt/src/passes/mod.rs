//! The passes. Each has one entry point, `run`.

mod arguments;
mod combine;
mod constant_queries;
mod dce;
mod dse;
mod early_cse;
mod float_tests;
mod global_dce;
mod globals;
mod gvn;
mod gvn_hoist;
mod if_convert;
mod infer_attrs;
mod inline;
mod libc_calls;
mod licm;
mod loop_idioms;
mod merge_bytes;
mod ranges;
mod reassociate;
mod reduce_strength;
mod relations;
mod rotate;
mod sccp;
mod simplify_cfg;
mod sink;
mod slp;
mod sroa;
mod switches;
mod tail_recursion;
mod thread_jumps;
mod unroll;
mod unroll_twice;
mod unswitch;
mod vectorize;

pub(crate) use inline::Summary as InlineSummary;
pub(crate) use reassociate::family;

use crate::Action::{Function, Module};
use crate::Pass;

macro_rules! passes {
    ($($name:literal $action:expr, $summary:literal;)*) => {
        &[$(Pass { name: $name, summary: $summary, action: $action },)*]
    };
}

pub(crate) use passes;

/// Every pass.
pub static PASSES: &[Pass] = passes! {
    "sroa" Function(sroa::run), "splits stack slots into scalars, and turns those into SSA values";
    "simplify-cfg" Function(simplify_cfg::run), "folds decided branches, merges blocks and bypasses empty ones";
    "combine" Function(combine::run), "folds constants and applies the declared rewrite rules";
    "sccp" Function(sccp::run), "propagates constants along the edges that can run";
    "early-cse" Function(early_cse::run), "reuses available expressions, and loads while memory is unchanged";
    "gvn" Function(gvn::run), "numbers values through parameters and memory, and removes partial redundancies";
    "gvn-hoist" Function(gvn_hoist::run), "hoists very busy expressions, loads and stores above their branch";
    "dce" Function(dce::run), "removes the instructions, cycles and branches that no effect depends on";
    "dse" Function(dse::run), "removes the stores that nothing reads";
    "licm" Function(licm::run), "hoists invariant code out of loops, and sinks stores out of them";
    "inline" Function(inline::run), "replaces calls by their callees, where that pays";
    "inline-small" Function(inline::run_on_small), "does the same, for small callees only";
    "reassociate" Function(reassociate::run), "regroups sums and products, to cancel terms and expose invariant ones";
    "ranges" Function(ranges::run), "decides comparisons, bounds checks among them, from intervals and earlier tests";
    "relations" Function(relations::run), "decides comparisons and branches from octagons and convex polyhedra";
    "float-tests" Function(float_tests::run), "decides branches on floats, from NaNs and earlier tests of the same pair";
    "thread-jumps" Function(thread_jumps::run), "sends edges past the branches that they decide";
    "switches" Function(switches::run), "makes one switch of a chain of tests, or of a computed `goto` and its table";
    "merge-bytes" Function(merge_bytes::run), "loads, stores and swaps a word at once, and not a byte at a time";
    "if-convert" Function(if_convert::run), "replaces short branches by selects";
    "sink" Function(sink::run), "moves computations down to the arm that uses them";
    "rotate" Function(rotate::run), "moves a loop's test from its top to its bottom";
    "unswitch" Function(unswitch::run), "takes invariant branches out of loops";
    "unroll" Function(unroll::run), "unrolls small loops with a constant number of trips";
    "unroll-twice" Function(unroll_twice::run), "makes a small counted loop do two trips for each test";
    "loop-idioms" Function(loop_idioms::run), "replaces loops that fill or copy arrays by block operations";
    "reduce-strength" Function(reduce_strength::run), "steps addresses round a loop, instead of computing them on each trip";
    "slp" Function(slp::run), "does like operations on neighbouring data at once, in vector registers";
    "vectorize" Function(vectorize::run), "runs several trips of a loop at once, in vector registers";
    "tail-recursion" Function(tail_recursion::run), "turns a function's last calls of itself into a loop";
    "libc-calls" Function(libc_calls::run), "replaces calls of standard C functions by instructions";
    "constant-queries" Function(constant_queries::run), "answers C's `__builtin_constant_p`";
    "infer-attrs" Function(infer_attrs::run), "works out the effects of functions, and marks calls with them";
    "arguments" Module(arguments::run), "drops the parameters of internal functions that are unused or constant";
    "globals" Module(globals::run), "finds the internal data that no pointer reaches, or that nothing writes";
    "global-dce" Module(global_dce::run), "removes the internal functions and data that nothing uses";
};
